"""Work grows in line with the model, even around a node or a value that is very wide."""

import sys
import tracemalloc

import numpy as np
import pytest

import onnxmodel as om
from onnxmodel.edit.editor import wide_nodes
from tests.rewriting.law import counts, simplified
from tests.texts import noise, parse


def model_of(nodes, outputs, length=2, initializers=()):
    ports = [om.ValueInfo(name, om.TensorType("float32", [None])) for name in outputs]
    x = om.ValueInfo("x", om.TensorType("float32", [length]))
    graph = om.Graph(nodes, "g", [x], ports, initializers=initializers)
    return om.Model(graph, opset_imports={"": 13}, ir_version=8)


def names(stem, count):
    return [f"{stem}{n}" for n in range(count)]


def copied_parts(count, op_type="Identity", **attributes):
    parts, outputs = names("p", count), names("y", count)
    copies = [om.Node(op_type, [p], [y], attributes) for p, y in zip(parts, outputs, strict=True)]
    return model_of([om.Node("Split", ["x"], parts), *copies], outputs, count)


def cast_parts(count):
    return copied_parts(count, "Cast", to=1)


def equal_splits(count):
    first, second = names("p", count), names("q", count)
    nodes = [om.Node("Split", ["x"], parts) for parts in (first, second)]
    return model_of([*nodes, om.Node("Sum", first + second, ["y"])], ["y"], count)


def joined_copies(count):
    copies = [om.Node("Identity", ["x"], [name]) for name in names("c", count)]
    return model_of([*copies, om.Node("Concat", names("c", count), ["y"], {"axis": 0})], ["y"])


def joined_weights(count):
    weights = [om.Tensor.from_numpy(noise(2), name) for name in names("w", count)]
    return model_of([om.Node("Sum", ["x", *names("w", count)], ["y"])], ["y"], 2, weights)


def folds_before_a_fan(count):
    weights = [om.Tensor.from_numpy(noise(2, seed=n), f"w{n}") for n in range(count)]
    nodes = [om.Node("Exp", [f"w{n}"], [f"e{n}"]) for n in range(count)]
    nodes += [om.Node("Sum", ["x", *names("e", count)], ["s"])]
    nodes += [om.Node("Neg", ["s"], [name]) for name in names("n", count)]
    return model_of([*nodes, om.Node("Sum", names("n", count), ["y"])], ["y"], 2, weights)


def calls_in(work):
    count = 0

    def note(frame, event, arg):
        nonlocal count
        count += 1

    sys.setprofile(note)
    try:
        work()
    finally:
        sys.setprofile(None)
    return count


@pytest.mark.parametrize(
    ("make", "left"),
    [
        (copied_parts, 1),
        (cast_parts, 1),
        (equal_splits, 2),
        (joined_copies, 1),
        (joined_weights, 1),
        (folds_before_a_fan, 3),
    ],
)
def test_wide_nodes_are_simplified_in_linear_time(make, left):
    small, large = make(100), make(800)
    feeds = {"x": noise(*small.graph.inputs[0].shape)}
    assert counts(simplified(small, feeds)).total() == left
    assert calls_in(lambda: om.simplify(large)) < 9 * calls_in(lambda: om.simplify(small))


def test_a_wide_node_is_not_made_again_for_each_input(monkeypatch):
    made, patch = [], wide_nodes.patch
    monkeypatch.setattr(wide_nodes, "patch", lambda *a, **k: made.append(a) or patch(*a, **k))
    om.simplify(joined_copies(200))
    assert len(made) == 1


def fan(count, second):
    nodes = [om.Node("LeakyRelu", ["x"], [f"a{n}"], {"alpha": float(n)}) for n in range(count)]
    nodes += [om.Node(second, ["x"], [f"b{n}"], {"alpha": float(n)}) for n in range(count)]
    return model_of(nodes, names("a", count) + names("b", count))


@pytest.mark.parametrize(
    ("second", "pattern", "matches"),
    [
        ("Elu", lambda op, x, *, a, b: (op.LeakyRelu(x, alpha=a), op.Elu(x, alpha=b)), 1),
        ("Elu", lambda op, x, *, a: (op.LeakyRelu(x, alpha=a), op.Elu(x, alpha=a)), 1),
        ("Elu", lambda op, x, *, a: (op.LeakyRelu(x, alpha=a), op.Elu(x, alpha=-1.0)), 0),
        ("Celu", lambda op, x, *, a: (op.LeakyRelu(x, alpha=a), op.Elu(x)), 0),
    ],
)
def test_two_results_are_found_on_a_fan_in_linear_time(second, pattern, matches):
    small, large = fan(50, second), fan(400, second)
    assert len(om.find(small, pattern)) == 50 * matches
    for work in om.find, lambda *both: om.rewrite(*both, lambda op, x, **_: (-x, op.Abs(x))):
        assert calls_in(lambda w=work: w(large, pattern)) < 9 * calls_in(
            lambda w=work: w(small, pattern)
        )
    rewritten = om.rewrite(small, pattern, lambda op, x, **_: (-x, op.Abs(x)))
    assert counts(rewritten)["Abs"] == 50 * matches


@pytest.mark.parametrize("shape", [(0, 2**28), (2**28, 0), (0, 2**50)])
@pytest.mark.parametrize(
    "call",
    [
        "Slice(e, one, far, one)",
        "Slice(e, one, far, zero)",
        "Trilu(e)",
        "Tile(e, twice)",
        "CumSum(e, axis)",
        "Gather(e, none)",
        "ScatterElements(e, places, e)",
        "GatherElements(e, places)",
        "Softmax(e)",
        "ReduceSum(e)",
        "Transpose(e)",
    ],
)
def test_an_empty_constant_takes_no_room_to_fold(call, shape):
    arrays = {"e": np.zeros(shape, np.float32), "places": np.zeros(shape, np.int64)}
    arrays |= {"zero": np.array([0]), "one": np.array([1]), "far": np.array([2**60])}
    arrays |= {"twice": np.array([2, 2]), "axis": np.array(0), "none": np.zeros(0, np.int64)}
    model = parse(f"g () => (float[?, ?] y) {{ y = {call} }}", **arrays)
    om.simplify(copied_parts(2))  # so that imports are not counted
    tracemalloc.start()
    try:
        result = om.simplify(model)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (counts(result), peak < 2**22) == ({}, True)
