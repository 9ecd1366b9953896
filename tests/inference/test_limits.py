"""Inference on input that is broken, or made to be expensive."""

import contextlib
import random
from itertools import pairwise

import numpy as np
import pytest

import onnxmodel as om
from onnxmodel.inference.context import World
from onnxmodel.inference.model_typing import type_model
from tests import models, oracle
from tests.operator_table.entries import TABLE
from tests.texts import parse


def shapes_of(model):
    graph = om.infer_shapes(model).graph
    return {info.name: info.shape for info in (*graph.value_infos, *graph.outputs)}


def test_a_constant_that_claims_terabytes_is_not_evaluated():
    model = parse("""g () => (float[?, ?] y)
        <int64[2] size = {1000000, 1000000}, int64 a = {0}, int64 b = {1000000000000},
         int64 one = {1}> {
        full = ConstantOfShape(size)  y = Tile(full, size)  r = Range(a, b, one)
        wide = Expand(one, size) }""")
    shapes = shapes_of(model)
    assert shapes["y"] == (10**12, 10**12)
    assert (shapes["r"], shapes["wide"]) == ((10**12,), (10**6, 10**6))


def test_a_tensor_with_less_data_than_it_claims_gives_its_shape():
    hollow = om.Tensor("int64", [10**12], name="w")
    model = models.model_of([om.Node("Neg", ["w"], ["y"])], [], [om.ValueInfo("y")], [hollow])
    assert shapes_of(model)["y"] == (10**12,)


def test_an_expression_that_grows_becomes_a_new_symbol():
    g = om.GraphBuilder()
    x = g.input("x", "float32", ["a", "b"])
    size = x.dim(0)
    for _ in range(200):
        size = size * (size + x.dim(1)) // 3 + 1
    g.output(g.op.ConstantOfShape([size]), "y")
    (extent,) = shapes_of(g.model())["y"]
    assert len(extent) < 500


@pytest.mark.parametrize("start", [0, 1, -7])
def test_an_expression_that_nests_becomes_a_new_symbol(start):
    g = om.GraphBuilder()
    y = g.input("x", "float32", ["n"])
    for _ in range(150):
        y = g.op.Tile(g.op.Slice(y, [start], [-1], [0], [5]), [2])
    g.output(y, "y")
    assert max(len(str(shape)) for shape in shapes_of(g.model()).values()) < 500


def nested_functions(depth, calls):
    def function(level):
        inner = f"F{level - 1}"
        names = ["x", *(f"t{i}" for i in range(calls - 1)), "y"]
        nodes = [om.Node(inner, [a], [b], domain="d") for a, b in pairwise(names)]
        nodes = nodes if level else [om.Node("Concat", ["x", "x"], ["y"], {"axis": 0})]
        imports = {"": 21, "d": 1}
        return om.Function(
            f"F{level}", domain="d", inputs=["x"], outputs=["y"], nodes=nodes, opset_imports=imports
        )

    return models.model_of(
        [om.Node(f"F{depth}", ["x"], ["y"], domain="d")],
        [models.info("x", ["n", 3])],
        [om.ValueInfo("y")],
        functions=map(function, range(depth + 1)),
        opset_imports={"": 21, "d": 1},
    )


def test_functions_may_nest_deeper_than_pythons_stack():
    assert shapes_of(nested_functions(5000, 1))["y"] == ("2*n", 3)


@pytest.mark.parametrize("change", [om.simplify, lambda model: om.convert_opset(model, 18)])
def test_nested_functions_are_not_typed_again_for_each_caller(change, monkeypatch):
    visits = []
    monkeypatch.setattr(World, "count_visit", lambda world, body: visits.append(body))
    change(nested_functions(100, 1))
    assert len(visits) < 1000


@pytest.mark.slow
def test_calls_that_multiply_take_bounded_work():
    model = nested_functions(80, 2)  # 2**80 nodes, if inlined
    assert type_model(model, TABLE).world.effort < 3
    assert om.infer_shapes(model).graph.outputs[0].dtype == "float32"


def broken(model, rng):
    """The model with one node's operator, inputs, outputs or attributes spoiled."""
    nodes = list(om.walk(model, om.Node))
    victim, other = rng.choice(nodes), rng.choice(nodes)
    odd = rng.choice([-1, 0, 2**62, [0], [-7, 2**40], 0.5, "x", om.Graph()])
    attributes = [om.Attribute(a.name, odd) for a in victim.attributes]
    change = rng.choice(
        [
            {"inputs": victim.inputs[1:]},
            {"inputs": victim.inputs[::-1]},
            {"inputs": ["", *victim.inputs[1:]]},
            {"inputs": victim.outputs},
            {"outputs": [*victim.outputs, "extra"]},
            {"outputs": []},
            {"op_type": rng.choice(["If", "Loop", "Scan", "Reshape", other.op_type])},
            {"attributes": []},
            {"attributes": [*attributes[:1], *victim.attributes[1:]]},
            {"attributes": [*victim.attributes[:-1], *attributes[-1:]]},
        ]
    )
    return om.transform(model, om.Node, lambda n: om.replace(n, **change) if n == victim else n)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.slow
def test_a_broken_model_gives_a_result_or_a_build_error(seed):
    rng, faulty = random.Random(seed), 0
    for case in oracle.generated_cases():
        model = broken(om.from_proto(case.model), rng)
        faulty += bool(om.check(model, shapes=True))
        with contextlib.suppress(om.BuildError):
            om.infer_shapes(model)
    assert faulty > 1000


def test_no_large_weight_is_read(tmp_path):
    g = om.GraphBuilder()
    g.output(g.input("x", "float32", ["n", 64]) @ np.ones((64, 64), np.float32), "y")
    om.save(g.model(), tmp_path / "m.onnx", external_data=True)
    (tmp_path / "m.onnx.data").unlink()
    assert shapes_of(om.load(tmp_path / "m.onnx"))["y"] == ("n", 64)


def test_it_needs_no_onnx_and_loading_needs_no_operators(tmp_path):
    om.save(models.branching(), tmp_path / "m.onnx")
    code = """import sys; sys.modules["onnx"] = None
import onnxmodel as om
om.save(model := om.load(sys.argv[1]), sys.argv[1])
print(*{name.removeprefix("onnxmodel.") for name in sys.modules if name.startswith("onnxmodel.")})
assert len(om.infer_shapes(model).graph.value_infos) == 3"""
    modules = set(oracle.python(code, tmp_path / "m.onnx").split())
    of_files = {"workarounds", "workarounds.inline_tensors"}
    layers = {name.split(".")[0] for name in modules - of_files}
    assert layers <= {"collector", "errors", "ir", "codec", "files"}
