import random

import numpy as np
import pytest

import onnxmodel as om
from tests import oracle
from tests.edit import scoped_graphs
from tests.rewriting.test_cost import calls_in

X = np.array([[-1, 2, -3], [4, -5, 6]], np.float32)


def small(opset=21):
    g = om.GraphBuilder(opset=opset)
    x, z = g.input("x", "float32", [2, 3]), g.input("z", "float32", [2, 3])
    a = g.op.Neg(x, outputs="a")
    g.op.Sin(x, outputs="idle")
    b = g.op.Mul(z, g.initializer(X, "w"), outputs="b", name="scale")
    g.output(a + b, "y")
    return g


def opened():
    return om.GraphBuilder.from_model(om.infer_shapes(small().model()))


@pytest.mark.corpus
def test_opening_and_finishing_gives_the_same_bytes():
    for path in oracle.corpus("*.onnx"):
        model = om.load(path)
        assert om.dumps(om.GraphBuilder.from_model(model).model()) == om.dumps(model), path


@pytest.mark.parametrize("start", [small, opened])
def test_what_an_edit_leaves_unread_goes_and_an_output_keeps_its_name(start):
    g = start()
    with pytest.raises(om.BuildError, match="still read by Mul 'scale'"):
        g.remove_input("z")
    g.replace(g["b"], 1)
    g.remove_input("z")
    g.replace(g["y"], g.op.Relu(g["y"]))
    model = g.model()
    assert [node.op_type for node in model.graph.nodes] == ["Neg", "Sin", "Add", "Relu"]
    assert "w" not in [tensor.name for tensor in model.graph.initializers]
    assert [info.name for info in model.graph.outputs] == ["y"]
    np.testing.assert_array_equal(oracle.checked_run(model, x=X)[0], np.maximum(1 - X, 0))
    assert g.model() == model
    g.replace(g["y"], g["y"] + g.input("z", "float32", [3]))
    found = oracle.checked_run(g.model(), x=X, z=X[0])[0]
    np.testing.assert_array_equal(found, np.maximum(1 - X, 0) + X[0])


def test_shapes_follow_a_replacement():
    g = opened()
    doubled = g["y"] * 2
    g.replace(g["x"], g.input("wide", "float32", ["n", 2, 3]))
    g.remove_input("x")
    assert doubled.shape == g["a"].shape == ("n", 2, 3)
    model = g.model()
    assert model.graph.outputs[0].type.shape == ("n", 2, 3)
    assert oracle.checked_run(model, wide=X[None], z=X)[0].shape == (1, 2, 3)


def test_mistakes_are_named():
    g = opened()
    with pytest.raises(om.BuildError, match="did you mean 'idle'"):
        g["idel"]
    with pytest.raises(om.BuildError, match="add a Cast"):
        g.replace(g["a"], X.astype(np.int64))
    b = g["b"]
    g.replace(b, np.ones(5, np.float32))
    with pytest.warns(om.ShapeWarning, match="after a replacement"):
        g.model()
    g.remove_input("z")
    with pytest.raises(om.BuildError, match="no longer in the graph"):
        b + 1


def test_ir_version_3_rises_only_if_it_must():
    model = small(8).model()
    inputs = [*model.graph.inputs, om.ValueInfo("w", om.TensorType("float32", [2, 3]))]
    model = om.replace(model, ir_version=3, graph=om.replace(model.graph, inputs=inputs))
    g = om.GraphBuilder.from_model(model)
    g.replace(g["w"], X * 2)
    assert g.model().ir_version == 3
    assert "w" not in [info.name for info in g.model().graph.inputs]
    np.testing.assert_array_equal(oracle.checked_run(g.model(), x=X, z=X)[0], X * X * 2 - X)
    g = om.GraphBuilder.from_model(model)
    g.remove_input("w")
    assert g.model().ir_version == 4
    np.testing.assert_array_equal(oracle.checked_run(g.model(), x=X, z=X)[0], X * X - X)


def test_functions_control_flow_and_inlining_work_on_an_opened_model():
    g = opened()
    g.replace(g["a"], g.function(lambda v: (v + v, -v), name="Both")(g["a"])[0])
    g = om.GraphBuilder.from_model(g.model())
    _, minus = g.call("Both", g["y"], domain="local")
    inner = g.inline(small().model(), minus, g["z"], prefix="again")
    g.remove_output("y")
    g.output(
        g.op.If(True, then_branch=lambda: inner + g["again/a"], else_branch=lambda: minus), "y"
    )
    y = X * X - 2 * X
    np.testing.assert_array_equal(oracle.checked_run(g.model(), x=X, z=X)[0], 2 * y + X * X)


def test_inline_keeps_free_names_and_an_input_may_be_called_prefix():
    g = om.GraphBuilder()
    g.output(g.op.Neg(g.input("prefix", "float32", [2])), "minus")
    model, g = g.model(), om.GraphBuilder()
    x = g.input("x", "float32", [2])
    assert g.inline(model, prefix=x).name == "inlined_0/minus"
    assert [g.inline(model, x, prefix=None).name for _ in range(2)] == ["minus", "minus_0"]


@pytest.mark.parametrize("seed", range(25))
def test_replacing_reaches_subgraphs_and_respects_shadowing(seed):
    case, results = scoped_graphs.scoped_case(seed), []
    for model in (case.model, case.twin):
        g, chance = om.GraphBuilder.from_model(model), random.Random(seed)
        for _ in range(3):
            old, other = (g[chance.choice([*case.values, "a", "b"])] for _ in range(2))
            g.replace(old, g.op.Cos(other) if seed % 2 else X)
        assert om.check(g.model()) == []
        assert g.model() == g.model()
        results.append(oracle.run(g.model(), **scoped_graphs.feeds(seed)))
    np.testing.assert_allclose(*results, rtol=1e-5)


@pytest.mark.real
def test_an_input_of_minilm_is_computed_instead(minilm):
    model = om.load(minilm)
    name = model.graph.outputs[0].name
    g = om.GraphBuilder.from_model(model)
    g.replace(g["token_type_ids"], g["input_ids"] * 0)
    g.remove_input("token_type_ids")
    g.remove_output(name)
    g.output(g.op.Tanh(g[name]), "squashed")
    feeds = dict(oracle.MINILM_FEEDS)
    zeros = feeds.pop("token_type_ids") * 0
    expected = np.tanh(oracle.run(minilm, **feeds, token_type_ids=zeros)[0])
    np.testing.assert_allclose(oracle.run(g.model(), **feeds)[0], expected, atol=1e-5)


def test_the_name_of_a_removed_input_can_be_given_to_a_constant():
    g = opened()
    g.replace(g["b"], 0)
    g.remove_input("z")
    g.replace(g["a"], g.initializer(X, "z"))
    np.testing.assert_array_equal(oracle.checked_run(g.model(), x=X)[0], X)


def test_contents_follow_the_replacement_of_a_large_weight():
    g = om.GraphBuilder()
    g.output(g.op.Identity(g.initializer(np.zeros(2000, np.float32), "w")), "y")
    g = om.GraphBuilder.from_model(g.model())
    assert not g["y"].constant.any()
    g.replace(g["w"], np.ones(2000, np.float32))
    assert g["y"].constant.all()


def test_shapes_declared_in_a_subgraph_do_not_outlive_a_replacement():
    g = om.GraphBuilder(infer=True)
    x = g.input("x", "float32", [2, 3])
    g.output(g.op.Loop(2, True, x, body=lambda turn, going, v: (going, v + x)), "y")
    g = om.GraphBuilder.from_model(g.model())
    g.replace(g["x"], g["x"][:1])
    assert g.model().graph.outputs[0].type.shape == (1, 3)
    np.testing.assert_array_equal(oracle.checked_run(g.model(), x=X)[0], X[:1] * 3)


def test_notes_and_training_survive_and_a_new_domain_is_imported():
    model = small().model(
        doc_string="kept", metadata_props={"k": "v"}, unknown_fields=b"\xf8\x07\x01"
    )
    step = om.Graph([om.Node("Neg", ["w"], ["next"])], "step", [], [om.ValueInfo("next")])
    training = om.TrainingInfo(algorithm=step, update_bindings={"w": "next"})
    model = om.replace(model, training_infos=[training])
    g = om.GraphBuilder.from_model(model)
    g.replace(g["w"], g.op.Binarizer(g["x"]))
    result = g.model()
    assert set(result.opsets) == {"", "ai.onnx.ml"}
    assert result.graph.initializers == model.graph.initializers
    assert om.replace(result, graph=model.graph, opset_imports=model.opset_imports) == model


def test_external_weights_are_not_read(tmp_path):
    g = om.GraphBuilder()
    g.output(g.input("x", "float32", [2000]) + np.ones(2000, np.float32), "y")
    om.save(g.model(), tmp_path / "m.onnx", external_data=om.ExternalData("m.data"))
    model = om.load(tmp_path / "m.onnx")
    (tmp_path / "m.data").unlink()
    g = om.GraphBuilder.from_model(model)
    g.replace(g["x"], g["x"][None])
    assert g.model().graph.initializers[0] is model.graph.initializers[0]
    assert g["y"].shape == (1, 2000)


@pytest.mark.parametrize("seed", range(12, 28))
def test_inputs_of_another_size_reach_every_subgraph(seed):
    case = scoped_graphs.scoped_case(seed, rows=2)
    g = om.GraphBuilder.from_model(case.model)
    for name in scoped_graphs.INPUTS:
        g.replace(g[name], g.input(f"new_{name}", "float32", [5, 3]))
        g.remove_input(name)
    model, feeds = g.model(), scoped_graphs.feeds(seed, rows=5)
    assert g.model() == model
    found = oracle.checked_run(model, **{f"new_{name}": x for name, x in feeds.items()})
    twin = om.transform(
        case.twin,
        om.TensorType,
        lambda t: om.replace(t, shape=[5, 3]) if t.shape == (2, 3) else t,
    )
    np.testing.assert_allclose(found, oracle.run(twin, **feeds), rtol=1e-5)


@pytest.mark.parametrize("seed", range(10))
def test_random_replacements_make_no_cycle(seed):
    rng, g = random.Random(seed), om.GraphBuilder()
    x = g.input("x", "float32", [2])
    chains = [[-x] for _ in range(8)]
    for chain in chains:
        chain += [-chain[-1]]
        chain += [-chain[-1]]
    g.output(g.op.Sum(*(chain[-1] for chain in chains)), "y")
    g = om.GraphBuilder.from_model(g.model())
    for _ in range(12):  # each has the head of one chain read the end of another
        old, new = rng.sample(chains, 2)
        g.replace(g[old[0].name], end := -g[new[-1].name])
        old[0] = end
    oracle.checked_run(g.model(), x=X[0, :2])


def test_many_replacements_under_a_wide_node_take_linear_work():
    def replace_a_tenth(count):
        g = om.GraphBuilder()
        x = g.input("x", "float32", [2])
        parts = [-x for _ in range(count)]
        for value in (g.op.Concat(*parts, axis=0), *parts):
            g.output(value)
        return calls_in(
            lambda: [g.replace(v, np.float32([i, i])) for i, v in enumerate(parts[::10])]
        )

    assert replace_a_tenth(2000) < 11 * replace_a_tenth(200)
