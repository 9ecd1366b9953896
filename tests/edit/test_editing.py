import numpy as np
import onnx
import pytest

import onnxmodel as om
from tests import models, oracle
from tests.edit.scoped_graphs import shuffled
from tests.models import info, model_of
from tests.oracle import checked_run

X = np.float32([[1, -2, 3], [-4, 5, 0]])


def both_branches(model, x="x", data=X):
    return [checked_run(model, **{x: data, "c": np.array(flag)})[0] for flag in (True, False)]


def assert_same_results(model, **options):
    np.testing.assert_array_equal(
        both_branches(model, **options), both_branches(models.branching())
    )


def backwards(obj):
    return om.replace(obj, nodes=obj.nodes[::-1])


def op_types(obj):
    return [node.op_type for node in om.walk(obj, om.Node)]


def test_rename_follows_captures_and_swaps_and_shares_the_rest():
    model = models.branching()
    renamed = om.rename(model, {"x": "input", "a": "b", "b": "a", "w": "weight", "n": "inner"})
    assert_same_results(renamed, x="input")
    assert renamed.graph.nodes[-1].get("then_branch").nodes[0].inputs == ("b", "weight")
    assert renamed.graph.nodes[-1].get("else_branch").value_infos[0].name == "inner"
    assert om.rename(model, {"dead": "gone"}).graph.nodes[-1] is model.graph.nodes[-1]


def test_rename_leaves_a_name_that_hides_the_outer_one():
    body = om.Graph([om.Node("Add", ["x", "z"], ["r"])], "body", [info("x")], [info("r")])
    function = om.Function("f", ["x"], ["x"])
    model = model_of(
        [om.Node("Op", ["x"], ["y"], {"g": body})], [info("x"), info("z")], functions=[function]
    )
    renamed = om.rename(model, {"x": "new"})
    assert renamed.graph.nodes[0].inputs == ("new",)
    assert renamed.graph.nodes[0].get("g") is body
    assert renamed.functions[0] is function
    assert (
        len(set(om.rename(model, {"x": "z", "z": "x"}).graph.nodes[0].get("g").nodes[0].inputs))
        == 2
    )


def test_rename_reaches_every_field_that_names_a_value():
    def build(name):
        sharding = om.NodeDeviceConfiguration("c", [om.ShardingSpec(name)])
        graph = om.Graph(
            [om.Node("Neg", [name], ["y"], device_configurations=[sharding])],
            sparse_initializers=[om.SparseTensor.from_numpy([1], name)],
            quantization_annotations=[om.TensorAnnotation(name, {"SCALE_TENSOR": name})],
        )
        step = om.Graph([om.Node("Neg", [name], ["next"])])
        return om.Model(graph, training_infos=[om.TrainingInfo(None, step, (), {name: "next"})])

    assert om.rename(build("old"), {"old": "new"}) == build("new")


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ({"q": "r"}, "no value named 'q'"),
        ({"x": "t"}, "named 't'"),
        ({"a": "k", "b": "k"}, "named 'k'"),
        ({"a": ""}, "empty"),
    ],
)
def test_rename_refuses_unknown_and_clashing_names(names, cause):
    with pytest.raises(om.BuildError, match=cause):
        om.rename(models.branching(), names)


def test_a_dynamic_batch_renews_stale_shapes_and_runs_at_another_size():
    model = om.set_dims(om.infer_shapes(models.branching()), {"x": {0: "batch"}})
    inner = [
        x
        for graph in om.walk(model.graph.nodes[-1], om.Graph)
        for x in om.walk(graph, om.ValueInfo)
    ]
    assert {x.type.shape for x in (*inner, *model.graph.value_infos)} == {("batch", 3)}
    assert model.graph.outputs[0].type.shape == ("batch", 3)
    assert both_branches(model, data=np.ones((5, 3), np.float32))[1].shape == (5, 3)


def test_set_dims_keeps_shapes_that_do_not_depend_on_the_change():
    nodes = [om.Node("Neg", ["a"], ["p"]), om.Node("Neg", ["b"], ["q"])]
    model = model_of(
        nodes, [info("a", ["n", 2]), info("b", [2])], [info("p", ["n", 2]), info("q", [2])]
    )
    fixed = om.set_dims(model, {"a": {-2: 4}})
    assert [x.type.shape for x in fixed.graph.outputs] == [(4, 2), (2,)]
    assert om.set_dims(model, {"a": [1, 2], "p": [1, 2]}).graph.outputs[0].type.shape == (1, 2)
    assert om.set_dims(model, {"a": [1, 2, 2]}).graph.outputs[0].type.shape == (1, 2, 2)
    for dims in ({"z": {0: 1}}, {"a": {2: 1}}):
        with pytest.raises(om.BuildError, match=r"'z'|no axis 2"):
            om.set_dims(model, dims)


def test_sort_orders_every_scope_and_leaves_order_alone():
    model = models.branching()
    assert om.sort(model) is model
    assert_same_results(om.sort(om.transform(model, om.Graph, backwards)))
    function = om.Function(
        "f", ["x"], ["z"], [om.Node("Neg", ["x"], ["y"]), om.Node("Abs", ["y"], ["z"])]
    )
    assert om.sort(om.replace(model, functions=[backwards(function)])).functions == (function,)


@pytest.mark.parametrize("edit", [om.sort, om.prune, om.extract])
def test_a_cycle_or_a_missing_input_names_the_values(edit):
    nodes = [om.Node("Neg", [a], [b]) for a, b in ("ab", "bc", "ca", "cy")]
    with pytest.raises(om.BuildError, match=r"^the values ('[abc]',? ){3}form a cycle"):
        edit(model_of(nodes, [], [info("y")]))
    with pytest.raises(om.BuildError, match="'b'"):
        edit(model_of(nodes[1:2] + nodes[3:], [], [info("y")]))


def test_prune_keeps_what_only_a_branch_reads():
    pruned = om.prune(models.branching())
    assert op_types(pruned) == ["Relu", "Exp", "If", "Add", "Neg", "Abs"]
    assert [tensor.name for tensor in pruned.graph.initializers] == ["w"]
    assert_same_results(pruned)
    assert om.prune(pruned) is pruned


def test_prune_looks_inside_subgraphs_and_functions():
    g = om.GraphBuilder()
    inner = g.function(lambda a: (g.op.Sin(a), -a)[1], name="inner")
    used, unused = (
        g.function(lambda a: inner(a), name="used"),
        g.function(lambda a: -a, name="unused"),
    )
    x = g.input("x", "float32", [])
    only_for_dead_code = g.op.Exp(x)
    y = g.op.If(
        x > 0, then_branch=lambda: (unused(only_for_dead_code), used(x))[1], else_branch=lambda: x
    )
    g.output(y, "y", shape=[])
    pruned = om.prune(g.model())
    assert op_types(pruned) == ["Greater", "If", "used", "Identity", "Neg", "inner"]
    assert checked_run(pruned, x=np.array(2, np.float32)) == [-2]


def test_prune_keeps_what_training_uses():
    step = om.Graph([om.Node("Neg", ["dead"], ["next"])], "step", [], [info("next")])
    model = om.replace(
        models.branching(), training_infos=[om.TrainingInfo(None, step, (), {"w": "next"})]
    )
    assert om.prune(model) is model


def test_extract_keeps_what_only_a_branch_reads():
    part = om.extract(om.infer_shapes(models.branching()), inputs=["a", "c"], outputs=["y"])
    assert op_types(part) == ["Exp", "If", "Add", "Neg", "Abs"]
    assert_same_results(part, x="a", data=np.maximum(X, 0))
    with pytest.raises(om.BuildError, match="also need 'c'"):
        om.extract(models.branching(), inputs=["a"], outputs=["y"])


def test_extract_works_out_data_types_and_needed_inputs():
    part = om.extract(models.branching(), outputs=["b"])
    assert (part.graph.inputs, part.graph.outputs) == ((info("x", [2, 3]),), (info("b", [2, 3]),))
    np.testing.assert_allclose(oracle.run(part, x=X)[0], np.exp(np.maximum(X, 0)), rtol=1e-6)


def test_extract_can_cut_at_a_weight_or_at_one_of_several_outputs():
    nodes = [
        om.Node("Split", ["w"], ["a", "b"], {"num_outputs": 2}),
        om.Node("Add", ["a", "b"], ["y"]),
    ]
    model = model_of(nodes, [], [info("y")], [om.Tensor.from_numpy(np.float32([1, 2]), "w")])
    assert checked_run(om.extract(model, [info("a")]), a=np.float32([10])) == [12]
    assert checked_run(om.extract(model, ["w"]), w=np.float32([3, 4])) == [7]


def test_the_index_counts_reads_from_subgraphs():
    index = om.GraphIndex(models.branching())
    assert (index.producer("a").op_type, index.producer("x")) == ("Relu", None)
    assert [node.op_type for node in index.consumers("a")] == ["Exp", "If"]
    with pytest.raises(om.BuildError, match="no value 't'"):
        index.producer("t")


@pytest.mark.slow
def test_a_long_chain_needs_no_recursion():
    nodes = [om.Node("Neg", [f"v{i}"], [f"v{i + 1}"]) for i in range(20_000)]
    model = model_of(nodes, [info("v0")], [info("v20000")])
    assert om.sort(om.replace(model, graph=backwards(model.graph))) == om.prune(model) == model
    assert len(om.extract(model, ["v5"], ["v19005"]).graph.nodes) == 19_000
    assert om.set_dims(model, {"v0": [2]}).graph.outputs[0].type.shape == (2,)


def test_shape_inference_agrees_with_onnx_and_leaves_weights_alone():
    for model in (models.branching(), models.adder(size=100_000)):
        expected = onnx.shape_inference.infer_shapes(om.to_proto(model), data_prop=True)
        assert om.infer_shapes(model) == om.from_proto(expected)
    assert om.infer_shapes(model).graph.initializers is model.graph.initializers


def test_the_parts_of_a_type_convert_from_their_protos():
    proto = onnx.helper.make_tensor_type_proto(1, ["n", 2])
    assert om.from_proto(proto.tensor_type) == om.TensorType("float32", ["n", 2])
    assert om.from_proto(proto.tensor_type.shape) == ("n", 2)
    with pytest.raises(TypeError, match="from_proto"):
        om.dumps(proto)
    with pytest.raises(TypeError, match="expected a Model"):
        om.infer_shapes(models.adder().graph)


@pytest.mark.real
def test_edits_of_a_real_model_keep_its_numbers(minilm):
    model, feeds = om.load(minilm), dict(oracle.MINILM_FEEDS)
    (expected,) = oracle.run(minilm, **feeds)
    extra = om.Model(om.Graph([om.Node("Neg", ["input_ids"], ["unused"])]))
    assert om.check(shuffled(model, 0))
    assert len(om.prune(om.merge(model, extra)).graph.nodes) == len(model.graph.nodes)
    for edited in (om.sort(shuffled(model, 0)), om.prune(om.merge(model, extra))):
        np.testing.assert_array_equal(checked_run(edited, **feeds)[0], expected)

    start, end = (
        f"/{part}/LayerNorm/Add_1_output_0" for part in ("embeddings", "encoder/layer.0/output")
    )
    proto = onnx.load(minilm)
    proto.graph.output.extend(onnx.ValueInfoProto(name=name) for name in (start, end))
    _, entering, leaving = oracle.run(om.from_proto(proto), **feeds)
    layer = om.extract(model, inputs=[start, "attention_mask"], outputs=[end])
    assert len(layer.graph.nodes) < len(model.graph.nodes) / 5
    found = oracle.run(layer, **{start: entering, "attention_mask": feeds["attention_mask"]})
    np.testing.assert_array_equal(found[0], leaving)

    feeds["tokens"] = feeds.pop("input_ids")
    np.testing.assert_array_equal(
        checked_run(om.rename(model, {"input_ids": "tokens"}), **feeds)[0], expected
    )
