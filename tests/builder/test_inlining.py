"""What `inline` keeps of a model. `tests/edit/test_scopes.py` has its random models."""

import numpy as np
import pytest

import onnxmodel as om
from tests.builder.running import built, computed
from tests.models import info, model_of

X = np.float32([-2])


def test_one_value_given_twice_is_not_captured_by_a_loop_input():
    flags = [info("i", [], "int64"), info("c", [], "bool")]
    nodes = [om.Node("Identity", ["c"], ["c2"]), om.Node("Add", ["a", "b"], ["sum"])]
    body = om.Graph(nodes, "body", [*flags, info("a")], [info("c2", [], "bool"), info("sum")])
    count = om.Tensor.from_numpy(np.array(3), "n")
    loop = om.Node("Loop", ["n", "", "a"], ["y"], {"body": body})
    model = model_of([loop], [info("a"), info("b")], [info("y")], [count])
    assert computed(lambda g, x: g.inline(model, x, x), X) == 4 * X


def leaking(default):
    alpha = om.Attribute("alpha", None, "float", ref_attr_name="k")
    nodes = [om.Node("LeakyRelu", ["x"], ["y"], [alpha])]
    fields = {"domain": "d", "opset_imports": {"": 21}, "attribute_defaults": {"k": default}}
    functions = [om.Function("F", ["x"], ["y"], nodes, **fields)]
    call, opsets = om.Node("F", ["x"], ["y"], domain="d"), {"": 21, "d": 1}
    return model_of([call], [info("x")], [info("y")], functions=functions, opset_imports=opsets)


@pytest.mark.parametrize(("defaults", "count"), [((0.5, 0.25), 2), ((0.5, 0.5), 1)])
def test_functions_that_differ_only_in_a_default_are_kept_apart(defaults, count):
    def program(g, x):
        return tuple(g.inline(leaking(default), x) for default in defaults)

    np.testing.assert_array_equal(computed(program, X), [X * default for default in defaults])
    assert len(built(program, X).functions) == count


def described():
    notes = {"doc_string": "about it", "metadata_props": {"unit": "m"}}
    nodes = [om.Node("Neg", ["x"], ["t"], **notes), om.Node("Abs", ["t"], ["y"])]
    scale = om.replace(om.Tensor.from_numpy(np.float32(0.5), "scale"), **notes)
    graph = om.Graph(
        nodes,
        "g",
        [info("x")],
        [om.replace(info("y"), **notes)],
        [scale],
        value_infos=[om.replace(info("t"), **notes)],
        quantization_annotations=[om.TensorAnnotation("t", {"SCALE_TENSOR": "scale"})],
    )
    return om.Model(graph, ir_version=10, opset_imports={"": 21})


@pytest.mark.parametrize("infer", [False, True])
@pytest.mark.parametrize("is_output", [False, True])
def test_what_describes_values_is_kept(is_output, infer):
    def program(g, x):
        y = g.inline(described(), x)
        return y if is_output else -y

    graph = built(program, X, infer=infer).graph
    inner, result = (node.outputs[0] for node in graph.nodes[:2])
    infos = {x.name: x for x in (*graph.value_infos, *graph.outputs)}
    for item in (infos[inner], infos[result], graph.nodes[0], *graph.initializers):
        assert (item.doc_string, dict(item.metadata_props)) == ("about it", {"unit": "m"})
    (scale,) = graph.initializers
    expected = om.TensorAnnotation(inner, {"SCALE_TENSOR": scale.name})
    assert graph.quantization_annotations == (expected,)
    assert abs(computed(program, X, infer=infer)) == 2


def test_a_model_of_ir_2_has_opset_1():
    nodes = [om.Node("Softmax", ["x"], ["y"], {"axis": 0})]
    old = model_of(nodes, [info("x")], [info("y")], ir_version=2, opset_imports={})
    assert computed(lambda g, x: g.inline(old, x), X) == 1
    older = model_of(
        [om.Node("Relu", ["x"], ["y"])], [info("x")], [info("y")], ir_version=2, opset_imports={}
    )
    assert np.array_equal(computed(lambda g, x: g.inline(older, x), X), np.maximum(X, 0))
    assert computed(lambda g, x: g.inline(old, x), X, opset=10) == 1


@pytest.mark.parametrize("infer", [False, True])
@pytest.mark.parametrize("rows", [3, "n"])
def test_a_negative_dimension_stands_for_any_size(rows, infer):
    model = model_of([om.Node("Neg", ["x"], ["y"])], [info("x", [-1, 2])], [info("y", [-1, 2])])
    ones, options = np.ones((3, 2), np.float32), {"shapes": [[rows, 2]], "infer": infer}

    def program(g, x):
        y = g.inline(model, x)
        assert y.shape == (rows, 2)
        return y

    np.testing.assert_array_equal(computed(program, ones, **options), -ones)
