"""Models that an edit could easily leave invalid."""

import numpy as np
import pytest

import onnxmodel as om
from tests import oracle
from tests.models import info, model_of
from tests.oracle import checked_run

X, YES = np.float32([2]), np.array(True)
TRAINING = "ai.onnx.preview.training"


@pytest.mark.parametrize("change", [{"x": {0: 5}}, {"x": {0: "batch"}}])
def test_set_dims_takes_a_negative_dimension_as_unknown(change):
    custom = om.Node("Gelu", ["x"], ["y"], domain="com.microsoft")
    ports, opsets = ([info(x, [-1, 2])] for x in "xy"), {"": 21, "com.microsoft": 1}
    model = om.set_dims(model_of([custom], *ports, opset_imports=opsets), change)
    assert model.graph.outputs[0].shape[1] == 2
    assert checked_run(model, x=np.ones((5, 2), np.float32))[0].shape == (5, 2)


@pytest.mark.parametrize("infer", [False, True])
@pytest.mark.parametrize("shape", [["batch", 1], [5, 1], [5], [2, 5, 1]])
def test_set_dims_leaves_a_loop_that_runs(shape, infer):
    g = om.GraphBuilder(infer=infer)
    x = g.input("x", "float32", [1, 1])
    total, stacked = g.op.Loop(3, True, x, body=lambda i, going, a: (going, a + x, a))
    g.output(total, "total")
    g.output(stacked, "stacked")
    ones = np.ones([5 if size == "batch" else size for size in shape], np.float32)
    total, stacked = checked_run(om.set_dims(g.model(), {"x": shape}), x=ones)
    np.testing.assert_array_equal([*stacked, total], [ones * count for count in (1, 2, 3, 4)])


def with_default(**fields):
    default = om.Tensor.from_numpy(np.float32([10]), "w")
    inputs = [info("x"), info("w")]
    return model_of([om.Node("Add", ["x", "w"], ["y"])], inputs, [info("y")], [default], **fields)


def test_set_dims_keeps_an_initializer_that_still_fits():
    model = om.set_dims(with_default(), {"w": ["n"]})
    assert checked_run(model, x=X)[0].tolist() == [12]
    assert checked_run(model, x=X, w=np.float32([1, 2]))[0].tolist() == [3, 4]
    for change in ({"w": [3]}, {"w": [1, 1]}, {"n": 3}):
        with pytest.raises(om.BuildError, match="initializer of 'w' has the shape"):
            om.set_dims(model, change)


@pytest.mark.parametrize(("ir_version", "opset"), [(3, 8), (10, 21)])
def test_an_input_that_extract_is_given_can_be_fed(ir_version, opset):
    model = with_default(ir_version=ir_version, opset_imports={"": opset})
    assert checked_run(om.extract(model, ["x", "w"]), x=X, w=X)[0] == 4
    assert checked_run(om.extract(model, ["x"]), x=X)[0] == 12


def choice(source, name, output):
    branch = om.Graph([om.Node("Neg", [source], [name])], "branch", [], [info(name)])
    return om.Node("If", ["c"], [output], {"then_branch": branch, "else_branch": branch})


def choosing(nodes, shape=(1,)):
    return model_of(nodes, [info("x", shape), info("c", [], "bool")], [info("y")])


def test_an_outer_value_may_come_before_a_branch_that_had_its_name():
    first, later = choice("x", "t", "a"), om.Node("Abs", ["x"], ["t"])
    last = om.Node("Sub", ["t", "a"], ["y"])
    assert checked_run(om.sort(choosing([last, first, later])), x=X, c=YES)[0] == 4
    part = om.extract(choosing([first, later, last]), ["x", "c", "t"])
    assert checked_run(part, x=X, c=YES, t=np.float32([10]))[0] == 12


def test_the_name_for_an_unused_output_avoids_those_of_subgraphs():
    split = om.Node("Split", ["x"], ["a", "b"], {"num_outputs": 2})
    nodes = [split, choice("b", "a_unused", "n"), om.Node("Add", ["a", "n"], ["y"])]
    part = om.extract(choosing(nodes, [2]), ["x", "c", "a"])
    assert checked_run(part, x=np.float32([1, 3]), c=YES, a=X)[0] == -1


def with_gradient():
    names = {"xs": ["x"], "zs": ["z"], "y": "loss"}
    nodes = [
        om.Node("Mul", ["x", "z"], ["loss"]),
        om.Node("Neg", ["x"], ["dead"]),
        om.Node("Gradient", ["x", "z"], ["slope"], names, domain=TRAINING),
    ]
    opsets = {"": 21, TRAINING: 1}
    return model_of(nodes, [info("x"), info("z")], [info("slope")], opset_imports=opsets)


def test_rename_follows_the_names_in_a_gradients_attributes():
    node = om.rename(with_gradient(), {"x": "z", "z": "x", "loss": "cost"}).graph.nodes[-1]
    assert {a.name: a.value for a in node.attributes} == {"xs": ("z",), "zs": ("x",), "y": "cost"}


def test_prune_and_sort_know_what_a_gradient_names():
    model = with_gradient()
    product, _, gradient = model.graph.nodes
    assert om.prune(model).graph.nodes == (product, gradient)
    assert om.sort(om.replace(model.graph, nodes=[gradient, product])).nodes == (product, gradient)


@pytest.mark.real
@pytest.mark.parametrize("name", ["MiniLM", "MiniLM-quantized"])
def test_the_halves_of_a_split_model_are_valid_and_chain_to_the_same_result(name):
    model, feeds = om.load(oracle.real_model(name)), oracle.MINILM_FEEDS
    (expected,) = oracle.run(model, **feeds)
    middle = "/encoder/layer.2/output/LayerNorm/Add_1_output_0"
    head = om.extract(model, outputs=[middle])
    tail = om.extract(model, inputs=[middle, "attention_mask"])
    assert om.check(head, shapes=True) == om.check(tail, shapes=True) == []
    assert head.graph.outputs[0].shape == ("batch_size", "sequence_length", 384)
    (hidden,) = checked_run(head, **feeds)
    (found,) = checked_run(tail, **{middle: hidden}, attention_mask=feeds["attention_mask"])
    np.testing.assert_array_equal(found, expected)

    g = om.GraphBuilder(opset=model.opsets[""])
    inputs = {x.name: g.input(x.name, x.type) for x in model.graph.inputs}
    g.output(g.inline(tail, g.inline(head, **inputs), inputs["attention_mask"]), "y")
    np.testing.assert_array_equal(checked_run(g.model(), **feeds)[0], expected)


@pytest.mark.real
@pytest.mark.parametrize("name", ["MiniLM", "MiniLM-quantized"])
def test_a_real_model_runs_with_fixed_sizes_and_with_free_ones_again(name):
    model, feeds = om.infer_shapes(om.load(oracle.real_model(name))), oracle.MINILM_FEEDS
    fixed = om.set_dims(model, {"batch_size": 1, "sequence_length": 4})
    free = om.set_dims(fixed, {name: ["b", "s"] for name in feeds})
    larger = {name: np.tile(array, (2, 3)) for name, array in feeds.items()}
    for edited, given, shape in [(fixed, feeds, (1, 4, 384)), (free, larger, ("b", "s", 384))]:
        assert om.check(edited, shapes=True) == []
        assert edited.graph.outputs[0].shape == shape
        np.testing.assert_array_equal(checked_run(edited, **given), oracle.run(model, **given))
