"""`to_python`: the code is run, and must give the model again."""

import ast
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import onnxmodel as om
from onnxmodel.ops.opsets import newest_opset
from onnxmodel.testing import samples, strategies
from onnxmodel.testing.runnable import runnable_models
from tests import models, oracle
from tests.models import info, model_of

ODD_NAMES = [
    *('"', "'", "'\"", '"""', "\\", "a\nb", "a\rb", "\0", "\udcff", "\u2028", "\u202e", "ﬁ", "名"),
    *("class", "None", "__debug__", "g", "om", "np", "model", "weights", "list", "GRAPH_1", "1"),
    *("name", "outputs", "self", "{x}", "/", "//a//b", "/a b/\n/c", '"); raise SystemExit #'),
]


def run(code):
    scope = {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", om.ShapeWarning)
        exec(compile(code.encode(), "code.py", "exec"), scope)
    return scope["model"]


def checked(model, **options):
    code = om.to_python(model, **options)
    assert run(code) == model
    return code


def built(model, **options):
    """The code, in which the builder must make every node."""
    code = checked(model, **options)
    assert "om.GraphBuilder(" in code
    assert "om.Node(" not in code
    return code


def holding(obj):
    """A model with the object in it, or `None` if a model has no place for one."""
    match obj:
        case om.Model():
            return obj
        case om.Graph():
            return om.Model(obj)
        case om.Function():
            return om.Model(functions=[obj])
        case om.TrainingInfo():
            return om.Model(training_infos=[obj])
        case om.Node():
            return holding(om.Graph([obj]))
        case om.ValueInfo():
            return holding(om.Graph(inputs=[obj]))
        case om.Attribute():
            return holding(om.Node("Op", attributes=[obj]))
        case om.Tensor() | om.SparseTensor() | om.ValueType():
            return holding(om.Attribute("a", obj))
    return None


def test_every_field_comes_back():
    objects = {**samples.every_field(), **samples.awkward()}.values()
    held = [*filter(None, map(holding, [*objects, *samples.written_defaults().values()]))]
    assert len(held) > 100
    for model in [*held, models.everywhere(), models.branching(), samples.nested_ifs(70)]:
        checked(model)


def test_graphs_nest_deeper_than_python_recurses():
    graph = run(om.to_python(samples.nested_ifs(1000))).graph
    assert len([*om.walk(graph, om.Graph)]) == 1001


@settings(max_examples=60)
@given(strategies.models())
def test_any_model_comes_back(model):
    checked(model)


@settings(max_examples=60)
@given(st.one_of([strategies.messages(x) for x in (om.Tensor, om.Attribute, om.Node)]))
def test_any_part_comes_back(part):
    checked(holding(part))


@settings(max_examples=60)
@given(strategies.tensors())
def test_any_tensor_is_an_initializer_and_a_constant_of_the_builder(tensor):
    outputs = [info(name, tensor.shape, tensor.dtype) for name in "wc"]
    constant = om.Node("Constant", [], ["c"], {"value": tensor})
    model = model_of([constant], [], outputs, [om.replace(tensor, name="w")])
    model = om.replace(model, opset_imports={"": newest_opset("")})
    if tensor.dtype.bits == 6:  # which no opset lets a Constant hold
        model = om.replace(model, graph=om.replace(model.graph, nodes=[], outputs=outputs[:1]))
    built(model)


@settings(max_examples=40)
@given(st.sampled_from([9, 13, 21]).flatmap(runnable_models))
def test_a_runnable_model_is_builder_code(case):
    built(case[0])


@pytest.mark.parametrize("bits", ["00000080", "0000c07f", "0100c0ff", "000080ff", "01000000"])
@pytest.mark.parametrize("count", [1, 12])
def test_floats_keep_their_bits(bits, count):
    data = bytes.fromhex(bits) * count
    weight = om.Tensor("float32", [count], name="w", raw_data=data)
    node = om.Node("Elu", ["w"], ["y"], {"alpha": weight.numpy()[0].item()})
    code = built(model_of([node], [], [info("y", [count])], [weight]))
    assert run(code).graph.initializers[0].numpy().tobytes() == data


@pytest.mark.parametrize("name", ODD_NAMES, ids=ascii)
def test_names_stay_text(name):
    g = om.GraphBuilder(name)

    @g.function(name=name, domain=name, inputs=[name])
    def function(x):
        return -x

    @g.subgraph(name)
    def branch():
        return function(x)

    x = g.input(name, "float32", [name])
    with g.scope(f"{name}."):
        y = g.op.If(g.input("flag", "bool", []), then_branch=branch, else_branch=branch, name=name)
        z = g.call(f"{name}.", y, domain=name, attributes={name: name}, output_types=["float32"])
    g.output(z)
    model = g.model(doc_string=name, metadata_props={name: name})
    tree = ast.parse(built(model))
    assert all(node.id.isascii() for node in ast.walk(tree) if isinstance(node, ast.Name))
    assert "om.Node(" in checked(om.replace(model, opset_imports={"": 999}))


def layered():
    g = om.GraphBuilder()
    x = g.input("x", "float32", [2])
    with g.scope("encoder/layer.0"):
        with g.scope("query"):
            x = x * g.op.Constant(value=2.0)
        x = g.op.Cast(g.op.Relu(g.op.Relu(x)), to="int32")
    g.output(x)
    return g.model()


def test_scopes_stand_for_the_names_that_they_give():
    expected = """
with g.scope("encoder/layer.0"):
    with g.scope("query"):
        query_mul = x * g.op.Constant(value=2.0)
    layer_0_relu = g.op.Relu(query_mul)
    layer_0_relu_2 = g.op.Relu(layer_0_relu)
    layer_0_cast = g.op.Cast(layer_0_relu_2, to="int32")
"""
    assert expected in built(layered())


def test_an_edit_of_the_code_changes_the_model():
    edited = run(built(layered()).replace("g.op.Relu(query_mul)", "g.op.Abs(-query_mul)"))
    assert om.check(edited) == []
    (result,) = oracle.run(edited, x=np.array([-1, 2], "float32"))
    assert result.tolist() == [2, 4]


def test_constants_keep_their_order():
    g = om.GraphBuilder()
    with g.scope("a"):
        first, second = g.op.Constant(value=1), g.op.Constant(value=2)
        g.output(second - first)
    assert "= g.op.Constant(value=2) - a_constant" in built(g.model())


def test_scopes_nest_deeper_than_python_does():
    nodes = [om.Node("Neg", [f"v{i}"], [f"v{i + 1}"], name="/a" * i + "/Neg") for i in range(120)]
    built(model_of(nodes, [info("v0")], [info("v120")]))


def test_subgraphs_and_functions_are_python_functions():
    g = om.GraphBuilder()

    @g.function
    def Scaled(x, *, alpha: float, axis: int | None = None, gain=2.0):
        return g.op.LeakyRelu(x, alpha=alpha) * gain

    def inner(i, going, total):
        return going, Scaled(total, alpha=0.1)

    def outer(i, going, total):
        return going, g.op.Loop(2, True, total, body=inner)

    with g.scope("a"):
        g.output(g.op.Loop(3, True, g.input("x", "float32", [2]), body=outer), "y", shape=[2])
    code = built(g.model())
    assert "def Scaled(x, *, alpha: float, axis: int | None = None, gain: float = 2.0):" in code
    assert code.count("@g.subgraph(") == 2
    assert "om.replace" not in code


def test_only_the_subgraph_that_the_builder_refuses_is_plain():
    hiding = om.Graph([om.Node("Neg", ["y0"], ["x"])], "b", outputs=[info("x")])
    branches = {"then_branch": hiding, "else_branch": hiding}
    nodes = [om.Node("Relu", ["x"], ["y0"]), om.Node("If", ["c"], ["y"], branches)]
    code = checked(model_of(nodes, [info("x"), info("c", [], "bool")], [info("y")]))
    assert "g.op.If(" in code
    assert "om.Graph(" in code


def test_what_the_builder_cannot_say_is_set_afterwards():
    nodes = [
        om.Node("Add", ["x", "w"], ["h"], name="twice", doc_string="adds"),
        om.Node("Relu", ["h"], ["y"], name="twice", domain="ai.onnx", metadata_props={"k": "v"}),
    ]
    weight = om.Tensor.from_numpy(np.ones(1, "float32"), "w")
    model = model_of(nodes, [info("x"), info("w")], [info("y", None)], [weight])
    graph = om.replace(model.graph, name="", value_infos=[info("h", ["n"])], doc_string="text")
    assert "*model.graph.inputs" in built(om.replace(model, graph=graph))


def test_inferred_shapes_are_inferred_again():
    code = built(om.infer_shapes(layered()))
    assert "om.infer_shapes(model)" in code
    assert "ValueInfo" not in code


def weighty():
    g, random = om.GraphBuilder(), np.random.default_rng(0)
    first, second, third = random.random((3, 64, 64), "float32")
    constant = g.op.Constant(value=third)
    g.output(g.initializer(first, "a") + g.initializer(second, "b") + constant, "y")
    return g.model()


@pytest.mark.parametrize("external", [None, om.ExternalData("m.data")])
def test_large_tensors_are_read_from_the_file_of_the_model(tmp_path, external):
    om.save(weighty(), path := tmp_path / "it's.onnx", external_data=external)
    model = om.load(path)
    for form in model, om.rename(model, {"a": "c"}), om.replace(model, opset_imports={"": 999}):
        code = checked(form)
        assert path.name in code
        assert len(code) < 1500


def test_a_changed_weight_is_not_read_from_the_file(tmp_path):
    om.save(weighty(), tmp_path / "m.onnx")
    code = built(om.set_weights(om.load(tmp_path / "m.onnx"), {"a": np.eye(64, dtype="float32")}))
    assert 'weights["b"]' in code
    assert 'weights["a"]' not in code


def test_without_a_file_the_code_stands_alone(tmp_path):
    om.save(weighty(), tmp_path / "m.onnx", external_data=om.ExternalData("m.data"))
    loaded = om.load(tmp_path / "m.onnx", mmap=False)
    (tmp_path / "m.onnx").unlink()
    assert "om.load" not in built(weighty()) + built(loaded)


def test_the_file_can_be_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    om.save(weighty(), "m.onnx")
    assert 'om.load("m.onnx")' in built(weighty(), weights="m.onnx")
    om.save(layered(), "other.onnx")
    with pytest.raises(ValueError, match="holds none of the large tensors"):
        om.to_python(weighty(), weights="other.onnx")
    with pytest.raises(FileNotFoundError):
        om.to_python(weighty(), weights="missing.onnx")


def test_an_outline_comes_back():
    built(om.strip_weights(weighty()))


def test_only_a_model_is_taken():
    with pytest.raises(TypeError, match="expected a Model, got Graph"):
        om.to_python(om.Graph())


@pytest.mark.corpus
def test_the_corpus_comes_back():
    for path in oracle.corpus("*.onnx"):
        checked(om.load(path))


@pytest.mark.corpus
def test_exports_are_builder_code():
    for path in oracle.exports():
        assert "base64" not in built(om.load(path))
