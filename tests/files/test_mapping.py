"""A loaded model gives the values that it was loaded with, or our error."""

import concurrent.futures
import multiprocessing
import os

import numpy as np
import pytest

import onnxmodel as om
from onnxmodel.files.external import data_file
from tests import models, oracle, systems

SIZE = 100_000
MODEL = models.adder(size=SIZE)
DAMAGE = {
    "truncated": "os.truncate(path, 10)",
    "rewritten": "open(path, 'r+b').write(bytes(os.path.getsize(path)))",
    "rewritten, keeping its times": (
        "s = os.stat(path); open(path, 'r+b').write(bytes(s.st_size)); "
        "os.utime(path, ns=(s.st_atime_ns, s.st_mtime_ns))"
    ),
    "renamed, then truncated": "os.rename(path, path + '2'); os.truncate(path + '2', 0)",
    "deleted": "os.unlink(path)",
    "replaced": "open(path + '2', 'wb').write(bytes(10**6)); os.replace(path + '2', path)",
}
if systems.WINDOWS:  # where `os.replace` refuses a file that is open
    DAMAGE["replaced"] = "os.rename(path, path + '2'); open(path, 'wb').write(bytes(10**6))"
USES = [
    lambda m, _: np.array_equal(m.graph.initializers[1].numpy(), models.weights(1, SIZE)),
    lambda m, _: (
        m.graph.initializers[1].raw_data in (None, models.weights(1, SIZE).tobytes()) and m == MODEL
    ),
    lambda m, _: om.diff(m, MODEL) == [],
    lambda m, _: om.loads(om.dumps(m, "json", external_data=False), "json") == MODEL,
    lambda m, path: om.save(m, path) or om.load(path) == MODEL,
]


def crowd_out(folder):
    """Load enough other models to take every descriptor that the library keeps."""
    paths = [folder / f"other{i}.onnx" for i in range(data_file.MAX_DESCRIPTORS)]
    for path in paths:
        om.save(models.adder(), path, external_data=True)
    return [om.load(path) for path in paths]


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("external", [False, True])
@pytest.mark.parametrize("crowded", [False, True])
def test_another_process_cannot_change_a_value_or_crash_us(tmp_path, damage, external, crowded):
    if systems.WINDOWS and "keeping its times" in damage:
        pytest.skip("on Windows, `stat` lacks the time of the last change")
    om.save(MODEL, tmp_path / "m.onnx", external_data=external)
    model = om.load(tmp_path / "m.onnx")
    assert all(use(model, tmp_path / "n.onnx") for use in USES)
    _others = crowd_out(tmp_path) if crowded else None
    victim = tmp_path / ("m.onnx.data" if external else "m.onnx")
    oracle.python(f"import os, sys; path = sys.argv[1]; {DAMAGE[damage]}", victim)
    for use in USES:
        if damage in ("deleted", "replaced") and not crowded:
            assert use(model, tmp_path / "n.onnx")
        else:
            with pytest.raises(om.OnnxModelError, match="after it was loaded"):
                use(model, tmp_path / "n.onnx")
    assert hash(model) == hash(MODEL)


def test_truncation_in_the_middle_of_a_save_is_an_error(tmp_path):
    om.save(models.adder(size=10**6), tmp_path / "m.onnx")
    model = om.load(tmp_path / "m.onnx")

    def truncate(done, total):
        if done > 10**6:
            os.truncate(tmp_path / "m.onnx", 0)

    with pytest.raises(om.ExternalDataError, match="changed"):
        om.save(model, tmp_path / "n.onnx", progress=truncate)
    assert os.listdir(tmp_path) == ["m.onnx"]


def test_harmless_changes_do_not_disturb_a_model(tmp_path):
    om.save(MODEL, path := tmp_path / "m.onnx")
    model = om.load(path)
    for change in (
        lambda: path.chmod(0o400),
        lambda: os.link(path, tmp_path / "l"),
        lambda: path.rename(tmp_path / "r"),
    ):
        change()
        assert model == MODEL


@pytest.mark.parametrize("external", [False, True])
@pytest.mark.parametrize("linked", [False, True])
def test_a_model_and_its_arrays_outlive_our_saving_over_them(tmp_path, external, linked):
    om.save(MODEL, path := tmp_path / "m.onnx", external_data=external)
    for file in list(tmp_path.iterdir()) if linked else ():
        os.link(file, f"{file}.backup")
    model = om.load(path)
    held = model.graph.initializers[0].numpy()
    others = crowd_out(tmp_path)
    om.save(model, path, external_data=external)
    om.save(models.adder(5), path, external_data=external)
    others += crowd_out(tmp_path)
    assert model == MODEL
    np.testing.assert_array_equal(held, models.weights(0, SIZE))
    assert all(other == models.adder() for other in others)


@pytest.mark.parametrize("external", [False, True])
def test_without_mapping_a_model_needs_no_file(tmp_path, external):
    om.save(MODEL, tmp_path / "m.onnx", external_data=external)
    model = om.load(tmp_path / "m.onnx", mmap=False)
    for path in tmp_path.iterdir():
        os.truncate(path, 0)
    assert model == MODEL


def test_loading_and_hashing_read_no_weights(tmp_path, monkeypatch):
    om.save(MODEL, tmp_path / "m.onnx", external_data=True)
    monkeypatch.setattr(data_file.Descriptor, "read", pytest.fail)
    model = om.load(tmp_path / "m.onnx")
    assert (hash(model), om.check(model)) == (hash(MODEL), [])
    assert b"omitted" in om.dumps(om.strip_weights(model), "readable")


@systems.windows_lacks("a way to replace a mapped file, so its arrays are copies")
def test_arrays_are_views(tmp_path, monkeypatch):
    om.save(MODEL, tmp_path / "m.onnx", external_data=True)
    monkeypatch.setattr(data_file.Descriptor, "read", pytest.fail)
    tensor = om.load(tmp_path / "m.onnx").graph.initializers[0]
    assert np.shares_memory(tensor.numpy(), tensor.numpy())
    with pytest.raises(ValueError, match="WRITEABLE"):
        tensor.numpy().flags.writeable = True


FEW_DESCRIPTORS = """
import os, resource, sys, numpy as np, onnxmodel as om
resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
os.chdir(sys.argv[1])
count, size = 5000, int(sys.argv[2])
def graph(numbers):
    tensors = [om.Tensor.from_numpy(np.full(size, i)) for i in numbers]
    return om.Model(om.Graph(initializers=tensors))
om.save(graph(range(count)), "many.onnx", external_data=om.ExternalData(max_file_size=1))
assert len(os.listdir()) == count + 1
many = om.load("many.onnx")
arrays = [tensor.numpy() for tensor in many.graph.initializers]
om.save(many, "many.onnx", external_data=om.ExternalData(max_file_size=1))
for i in range(count):
    om.save(graph([i]), f"{i}.onnx", external_data=size < 1000)
loaded = [om.load(f"{i}.onnx") for i in range(count)]
arrays += [model.graph.initializers[0].numpy() for model in loaded]
arrays += [tensor.numpy() for tensor in many.graph.initializers]
print([array[-1] for array in arrays] == [*range(count)] * 3)
"""


@pytest.mark.parametrize(
    "size",
    [
        pytest.param(128, marks=pytest.mark.slow),
        pytest.param(data_file.SMALL_FILE // 8, marks=pytest.mark.large),
    ],
)
@systems.windows_lacks("a limit on descriptors that a test can set")
def test_thousands_of_files_and_models_need_few_descriptors(tmp_path, size):
    assert oracle.python(FEW_DESCRIPTORS, tmp_path, size) == "True\n"


@pytest.mark.parametrize("external", [False, True])
def test_a_model_passes_to_other_processes_and_threads(tmp_path, external):
    om.save(MODEL, tmp_path / "m.onnx", external_data=external)
    model = om.load(tmp_path / "m.onnx")
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(om.prune, [model]) == MODEL

    def work(turn):
        return USES[turn % 5](
            om.load(tmp_path / "m.onnx") if turn % 2 else model, tmp_path / f"{turn}"
        )

    with concurrent.futures.ThreadPoolExecutor(8) as threads:
        assert all(threads.map(work, range(80)))
