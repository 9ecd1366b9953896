"""Random sequences of loads, edits and saves, against a plain dictionary of the weights.

The faults of saving lie in combinations. So each step draws its sizes, layout, codec and path, and
after it every model in memory and on disk must have the values that its dictionary says.
`ONNXMODEL_SEQUENCES` sets how many sequences are tried.
"""

import os
import random
from typing import NamedTuple

import numpy as np
import pytest
from safetensors.numpy import load_file

import onnxmodel as om
from onnxmodel.codec import wire
from onnxmodel.files import loading
from onnxmodel.files.external import data_file
from onnxmodel.files.writing import aligned_blocks
from tests import models

SEQUENCES, STEPS = int(os.environ.get("ONNXMODEL_SEQUENCES", "40")), 25
SMALL, LARGEST_MODEL = 64, 6000  # bytes
SIZES = 0, 4, SMALL - 4, SMALL, 1020, 1024, 1024, 1028, 2400  # bytes
CODECS = {
    "a.onnx": "pure",
    "b.onnx": "pure",
    "sub/a.onnx": "pure",
    "p.onnx": "protobuf",
    "j.json": "json",
    "r.json": "readable",
    "t.textproto": "textproto",
    "x.onnxtxt": "onnxtxt",
}


@pytest.fixture(autouse=True)
def small_thresholds(monkeypatch):
    monkeypatch.setattr(wire, "MAX_SIZE", LARGEST_MODEL)
    monkeypatch.setattr(aligned_blocks, "BLOCK", 512)
    monkeypatch.setattr(loading, "_TINY", SMALL)
    for module in (loading, data_file):
        monkeypatch.setattr(module, "SMALL_FILE", 2000)
    monkeypatch.setattr(data_file, "_CLOCK_TICK_NS", 0)  # nothing here writes a file in place
    monkeypatch.setattr(os, "fsync", lambda _: None)


class Held(NamedTuple):
    model: om.Model
    weights: dict
    path: str | None = None  # where it was loaded from


def named(model):
    """The weights of the graph and of its one branch."""
    return {tensor.name: tensor for tensor in om.walk(model, om.Tensor)}


def with_tensors(model, tensors):
    """`model` with just these weights. Those whose name starts with `inner` are in a branch."""
    inner = [tensor for tensor in tensors if tensor.name.startswith("inner")]
    outer = [tensor for tensor in tensors if not tensor.name.startswith("inner")]
    node = om.Node("If", ["c"], ["y"], {"then_branch": om.Graph(name="b", initializers=inner)})
    return om.replace(model, graph=om.replace(model.graph, nodes=[node], initializers=outer))


def assert_has(model, weights):
    found = {name: tensor.numpy().tobytes() for name, tensor in named(model).items()}
    assert found == {name: array.tobytes() for name, array in weights.items()}


class Sequence:
    def __init__(self, seed, folder):
        self.rng, self.folder = random.Random(seed), folder
        self.names = (f"{number}" for number in range(10**6))
        self.paths = ["a.onnx", *self.rng.sample(sorted(CODECS), 2)]
        self.saved = {}
        self.streamed = set()
        self.held = []
        (folder / "sub").mkdir()
        self.create()

    def values(self, like):
        return np.frombuffer(self.rng.randbytes(like.nbytes), np.uint8)[: like.size].astype(
            like.dtype
        )

    def new_weight(self):
        dtype = np.dtype(self.rng.choice(["float32", "int32", "uint8"]))
        array = self.values(np.empty(self.rng.choice(SIZES) // dtype.itemsize, dtype))
        name = self.rng.choice(["w", "w", "inner"]) + next(self.names)
        if self.rng.random() < 0.2:
            field = "float_data" if dtype.kind == "f" else "int32_data"
            return om.Tensor(dtype, array.shape, name=name, **{field: array.tolist()}), array
        return om.Tensor.from_numpy(array, name), array

    def pick(self):
        return self.held[-1] if self.rng.random() < 0.7 else self.rng.choice(self.held)

    def hold(self, model, weights, path=None):
        self.held = [*self.held[-3:], Held(model, weights, path)]

    def create(self):
        pairs = [self.new_weight() for _ in range(self.rng.randint(1, 6))]
        model = with_tensors(models.model_of([]), [tensor for tensor, _ in pairs])
        self.hold(model, {tensor.name: array for tensor, array in pairs})

    def load(self):
        if not self.saved:
            return self.save()
        path = self.rng.choice([*self.saved, list(self.saved)[-1]])
        file, way = self.folder / path, self.rng.random()
        if way < 0.85:
            self.hold(om.load(file, mmap=way < 0.7), self.saved[path], path)
        else:
            self.streamed.add(path)
            with file.open("rb") as stream:
                self.hold(om.load(stream, external_data=file.parent), self.saved[path])

    def set_weights(self):
        model, weights, path = self.pick()
        names = self.rng.sample(sorted(weights), self.rng.randint(1, len(weights)))
        new = {name: self.values(weights[name]) for name in names}
        self.hold(om.set_weights(model, new), weights | new, path)

    def rearrange(self):
        """Drop, add, borrow, tie, rename or swap, and shuffle."""
        model, weights, path = self.pick()
        pairs = {name: (tensor, weights[name]) for name, tensor in named(model).items()}
        first, second = (self.rng.choice(sorted(pairs)) for _ in range(2))
        fresh, other = f"w{next(self.names)}", self.rng.choice(self.held)
        match self.rng.randrange(6):
            case 0 if len(pairs) > 1:
                pairs[second] = pairs[self.rng.choice([first, second])]
                del pairs[first]
            case 1:
                pairs[fresh] = self.new_weight()
            case 2:
                theirs = self.rng.choice(sorted(other.weights))
                name = self.rng.choice([first, fresh])
                pairs[name] = named(other.model)[theirs], other.weights[theirs]
            case 3:
                pairs[fresh] = pairs[first]
            case 4:
                pairs[fresh] = pairs.pop(first)
            case 5:
                pairs[first], pairs[second] = pairs[second], pairs[first]
        tensors = [om.replace(tensor, name=name) for name, (tensor, _) in pairs.items()]
        self.rng.shuffle(tensors)
        self.hold(with_tensors(model, tensors), {name: a for name, (_, a) in pairs.items()}, path)

    def layout(self, path):
        name = os.path.basename(path)
        location = self.rng.choice([None, f"d/{name}.bin", *[f"{name}.safetensors"] * 3])
        return om.ExternalData(
            location,
            threshold=self.rng.choice([0, SMALL, 1024]),
            alignment=self.rng.choice([1, 64, 4096]),
            max_file_size=self.rng.choice([None, None, 1, 2500]),
            checksum=self.rng.random() < 0.3,
        )

    def save(self, held=None, path=None):
        model, weights, source = held or self.pick()
        if path is None:
            path = source if source and self.rng.random() < 0.6 else self.rng.choice(self.paths)
        choice = self.rng.choice([None, None, None, True, False, *[self.layout(path)] * 3])
        try:
            om.save(model, self.folder / path, CODECS[path], external_data=choice)
        except om.EncodeError as error:
            # Only what the caller keeps inline can make a model too large.
            inline = sum(array.nbytes for array in weights.values() if array.nbytes < 1024)
            is_forced = choice is False or (choice is None and CODECS[path] == "protobuf")
            if "2 GiB" not in str(error) or not (is_forced or inline > LARGEST_MODEL / 6):
                raise
            return
        except om.ExternalDataError as error:
            # A stream has no path, so its files count as those of another model.
            if path not in self.streamed or "of the source model" not in str(error):
                raise
            return
        self.saved.pop(path, None)
        self.saved[path] = weights
        self.assert_safetensors_agree(path)

    def assert_safetensors_agree(self, path):
        references = {
            name: dict(tensor.external_data).get("location", "")
            for name, tensor in named(om.load(self.folder / path)).items()
        }
        for location in set(references.values()):
            if location.endswith(".safetensors"):
                stored = load_file((self.folder / path).parent / location)
                names = [name for name in references if references[name] == location]
                np.testing.assert_equal(stored, {name: self.saved[path][name] for name in names})

    def strip_and_restore(self):
        """Between the two, the model may be saved again, in another order and layout."""
        if not self.saved:
            return self.save()
        path, hashed = self.rng.choice(sorted(self.saved)), self.rng.random() < 0.5
        file, weights = self.folder / path, self.saved[path]
        if hashed or self.rng.random() < 0.5:
            threshold = self.rng.choice([SMALL, 1024])
            outline = om.strip_weights(om.load(file), hash=hashed, threshold=threshold)
        else:
            outline = om.load(file, weights=False)
        if not any(tensor.omitted for tensor in named(outline).values()):
            return None
        text, has_references = file.with_name("outline.json"), self.rng.random() < 0.4
        om.save(outline, text, "readable", external_data="keep" if has_references else None)
        if self.rng.random() < 0.5:
            model = om.load(file)
            self.hold(with_tensors(model, list(named(model).values())[::-1]), weights, path)
            self.save(self.held[-1], path)
        try:
            self.hold(om.restore_weights(om.load(text), om.load(file)), weights, path)
        except om.TensorError as error:
            # Two references that changed places look like two names that did.
            if hashed or not has_references or "another's external data" not in str(error):
                raise

    def step(self):
        steps = [self.create, self.strip_and_restore]
        steps += [self.set_weights, self.rearrange] * 2 + [self.load] * 4 + [self.save] * 6
        self.rng.choice(steps)()

    def assert_all_is_right(self):
        for model, weights, _ in self.held:
            assert_has(model, weights)
        for path, weights in self.saved.items():
            assert_has(om.load(self.folder / path, verify_checksums=True), weights)
        assert not list(self.folder.glob("**/.*"))


@pytest.mark.filterwarnings("ignore:no data file is written", "ignore:not verified")
@pytest.mark.parametrize("seed", range(SEQUENCES))
def test_every_weight_is_what_it_should_be_after_each_step(tmp_path, seed):
    sequence = Sequence(seed, tmp_path)
    for _ in range(STEPS):
        sequence.step()
        sequence.assert_all_is_right()
