"""`diff` by structure, and what else a difference tells."""

import cProfile
import pstats
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import onnxmodel as om
from onnxmodel.testing.strategies import runnable_models
from tests import models, oracle
from tests.edit import scoped_graphs
from tests.texts import parse


def renumbered(model, seed=0):
    """The same model, in which every value and node has another name."""
    graph = model.graph
    names = [x.name for x in (*graph.inputs, *graph.initializers)]
    names = list(dict.fromkeys([*names, *(name for node in graph.nodes for name in node.outputs)]))
    model = om.rename(
        model, dict(zip(names, random.Random(seed).sample(names, len(names)), strict=True))
    )
    return om.transform(model, om.Node, lambda node: om.replace(node, name=f"n{node.outputs[0]}"))


def with_nodes(model, nodes):
    return om.replace(model, graph=om.replace(model.graph, nodes=nodes))


def with_one_more(model, index, op_type="Swirl"):
    """A node after the one at `index`, which every reader of that now reads."""
    nodes = list(model.graph.nodes)
    old = nodes[index].outputs
    inner = om.replace(nodes[index], outputs=[f"inner{index}", *old[1:]])
    nodes[index : index + 1] = inner, om.Node(op_type, [f"inner{index}"], old[:1])
    return with_nodes(model, nodes)


def kinds(a, b):
    return [difference.kind for difference in om.diff(a, b, names=False)]


@pytest.mark.slow
@settings(max_examples=settings().max_examples // 2)
@given(runnable_models(), st.integers(0, 999))
def test_a_renaming_is_no_difference_and_one_edit_is_one(case, number):
    model, index = case[0], number % len(case[0].graph.nodes)
    assert kinds(model, renumbered(model, number)) == []
    longer = renumbered(with_one_more(model, index), number)
    assert (kinds(model, longer), kinds(longer, model)) == (["added"], ["removed"])
    nodes = list(model.graph.nodes)
    nodes[index] = nodes[index].with_attributes(extra=1)
    (found,) = om.diff(model, renumbered(with_nodes(model, nodes)), names=False)
    assert found.b == om.Attribute("extra", 1)


@pytest.mark.parametrize("seed", range(10))
def test_shadowed_names_and_order_make_no_difference(seed):
    model, twin, _ = scoped_graphs.scoped_case(seed)
    assert kinds(model, twin) == kinds(twin, model) == kinds(model, renumbered(twin)) == []


def test_the_order_of_nodes_makes_none():
    model = models.branching()
    assert kinds(model, with_nodes(model, model.graph.nodes[::-1])) == []


@pytest.mark.parametrize(
    ("change", "path"),
    [
        ({"op_type": "Sin"}, "graph.nodes[1].op_type"),
        ({"inputs": ["x"]}, "graph.nodes[1].inputs"),
        ({"doc_string": "new"}, "graph.nodes[1].doc_string"),
    ],
)
def test_a_changed_node_is_one_difference_that_names_it(change, path):
    model = models.branching()
    other = om.transform(
        model, om.Node, lambda n: om.replace(n, **change) if n.op_type == "Exp" else n
    )
    (found,) = om.diff(model, renumbered(other), names=False)
    assert (found.path, found.kind, found.name) == (path, "changed", "b")


def test_swapped_operands_and_swapped_weights_are_found():
    def model(first, second, order):
        g = om.GraphBuilder()
        x = g.input("x", "float32", [2, 2])
        sides = [x @ np.full((2, 2), value, np.float32) for value in (first, second)]
        g.output(g.op.Sub(*[g.op.Relu(sides[0]), sides[1]][::order]), "y")
        return g.model()

    assert kinds(model(1, 2, 1), model(1, 2, -1)) == ["changed"]
    assert kinds(model(1, 2, 1), model(2, 1, 1)) != []
    assert kinds(model(1, 2, 1), model(3, 4, 1)) == ["values", "values"]


def test_functions_are_matched_too():
    def model(body):
        g = om.GraphBuilder()
        g.output(g.function(body, name="F")(g.input("x", "float32", [2])), "y")
        return g.model()

    assert kinds(model(lambda a: -abs(a)), model(lambda b: -abs(b))) == []
    assert kinds(model(lambda a: -abs(a)), model(lambda b: -abs(-b))) == ["added"]


def test_fields_are_ignored_wherever_they_stand():
    model = models.branching()
    noted = om.transform(om.infer_shapes(model), om.Node, lambda n: om.replace(n, doc_string="x"))
    assert om.diff(model, noted, ignore=["value_infos", "Node.doc_string"]) == []
    assert om.diff(model, noted, ignore=["value_infos", "Graph.doc_string"]) != []
    assert om.diff(models.adder(0), models.adder(5), ignore="raw_data") == []
    with pytest.raises(ValueError, match="did you mean 'value_infos'"):
        om.diff(model, noted, ignore=["value_info"])


def test_a_tensor_is_named_and_a_float_is_short():
    found = om.diff(models.adder(size=4, count=1), models.adder(size=5, count=1))
    assert "graph.initializers[0].shape: in 'w0', (4,) != (5,)" in map(str, found)
    assert str(*om.diff(om.Attribute("a", 0.1), om.Attribute("a", 0.2))) == "value: 0.1 != 0.2"


@pytest.mark.real
def test_insertions_into_real_models(real_path):
    model = om.load(real_path)
    assert kinds(model, renumbered(model)) == []
    count, longer = len(model.graph.nodes), model
    for done, index in enumerate((count * 3 // 4, count // 2, count // 5), 1):
        longer = with_one_more(longer, index, "Identity")
        assert kinds(model, renumbered(longer)) == ["added"] * done


@pytest.mark.real
def test_minilm_against_its_quantized_twin_fits_a_screen(minilm):
    code = "import onnxmodel.cli as c, contextlib\nwith contextlib.suppress(SystemExit): c.main()"
    lines = oracle.python(
        code, "diff", minilm, oracle.real_model("MiniLM-quantized"), "--summary"
    ).splitlines()
    assert "  MatMulInteger: 0 -> 36" in lines
    assert len(lines) <= 40
    assert max(map(len, lines)) <= 120


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ('s, a, "" = LSTM(x, x, x, "", "", x)', 's, "", a = LSTM(x, x, x, "", "", x)', "'a', '')"),
        ("a = Abs(x)", "b = Abs(x)", "!= ('a',)"),
        ("a, b = Split(x)", "b, a = Split(x)", "('a',) != ('b',)"),
    ],
)
def test_a_name_that_stands_for_another_value_is_a_difference(first, second, message):
    a, b = (parse(f"g (float[2] x) => (float[] y) {{ {x} y = Neg(a) }}") for x in (first, second))
    (difference,) = om.diff(a, b, names=False)
    assert message in difference.message


def test_shuffling_a_graph_full_of_twins_and_dead_nodes_makes_no_difference():
    for seed in range(400):
        rng, names, nodes = random.Random(seed), ["x"], []
        for index in range(rng.randint(3, 12)):
            op_type, count = rng.choice([("Neg", 1), ("Neg", 1), ("Sub", 2)])
            nodes.append(om.Node(op_type, rng.choices(names, k=count), [f"v{index}"]))
            names.append(f"v{index}")
        model = models.model_of(nodes, [models.info("x")], [models.info(names[-1])])
        other = with_nodes(model, rng.sample(nodes, len(nodes)))
        assert kinds(model, renumbered(other, seed)) == [], seed


def test_weights_that_start_alike_are_told_apart():
    arrays = [np.append(np.zeros(500), last) for last in range(3)]
    tensors = [om.Tensor.from_numpy(array, f"w{i}") for i, array in enumerate(arrays)]
    assert kinds(om.Graph(initializers=tensors), om.Graph(initializers=tensors[::-1])) == []


def around_a_hub(count, has_hub, shape):
    """Many inputs and as many readers, with or without one node between them all."""
    inputs = [f"x{i}" for i in range(count)]
    made = ["h"] if shape == "one output" else [f"h{i}" for i in range(count)]
    nodes = [om.Node("Hub", inputs, made)] if has_hub else []
    for i, name in enumerate(inputs):
        read = made[i % len(made)] if has_hub else name
        if shape == "subgraphs":
            body = om.Graph([om.Node("Neg", [read], ["r"])], outputs=[om.ValueInfo("r")])
            nodes.append(om.Node("Run", [], [f"y{i}"], {"body": body}))
        else:
            nodes.append(om.Node("Neg", [read], [f"y{i}"]))
    outputs = [om.ValueInfo(f"y{i}") for i in range(count)]
    return om.Graph(nodes, "g", map(om.ValueInfo, inputs), outputs)


@pytest.mark.parametrize("shape", ["one output", "many outputs", "subgraphs"])
def test_the_work_for_a_wide_added_node_grows_in_line(shape):
    def calls(count):
        a, b = (around_a_hub(count, has_hub, shape) for has_hub in (False, True))
        with cProfile.Profile() as profile:
            assert kinds(a, b) == ["added"]
        return pstats.Stats(profile).total_calls

    assert calls(600) < 4.4 * calls(150)
