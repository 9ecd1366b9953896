"""A summary names what changed, and a gate passes only on what it compared."""

import json
import random
import re
import shutil

import attrs
import numpy as np
import pytest

import onnxmodel as om
from tests import models, oracle
from tests.cli.running import run
from tests.comparing.test_structure import renumbered
from tests.texts import parse

PARTS = ("interface", "opsets", "nodes", "weights", "metadata")
OUT = om.ExternalData("data", threshold=0)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def layers(axes=(1, 1, 1), weight=1.0, dtype="float32"):
    nodes, weights, x = [], [], "x"
    for i, axis in enumerate(axes):
        weights.append(om.Tensor.from_numpy(np.full(512, weight + i, dtype), f"layer.{i}.bias"))
        nodes.append(om.Node("Add", [x, weights[-1].name], [f"s{i}"], name=f"layer.{i}/Add"))
        x = f"p{i}"
        nodes.append(om.Node("Softmax", [f"s{i}"], [x], {"axis": axis}, name=f"layer.{i}/Softmax"))
    return models.model_of(nodes, [models.info("x")], [models.info(x)], weights)


def with_graph(model, **fields):
    return om.replace(model, graph=om.replace(model.graph, **fields))


def command(a, b, flags):
    om.save(a, "a.onnx")
    om.save(b, "b.onnx")
    return run(f"diff a.onnx b.onnx {flags}")


def test_a_change_in_each_layer_is_said_once():
    summary = om.diff_summary(layers(), layers((0, 0, 0)))
    names = tuple(f"layer.{i}/Softmax" for i in range(3))
    assert summary.findings == [om.Finding("nodes", "Softmax", "axis", "1", "0", names)]
    assert "  Softmax axis: 1 -> 0 (3 times, in layer.{0-2}/Softmax)\n" in str(summary)
    assert command(layers(), layers((0, 0, 0)), "--summary") == (1, f"{summary}\n", "")


def test_only_the_layers_that_changed_alike_are_named_together():
    printed = str(om.diff_summary(layers((1, 1, 1, 1)), layers((0, 1, 0, -1))))
    assert "axis: 1 -> 0 (2 times, in layer.{0,2}/Softmax)" in printed
    assert "axis: 1 -> -1 (in layer.3/Softmax)" in printed


def test_value_info_and_order_are_counted_and_trip_no_gate():
    a = layers()
    b = with_graph(a, value_infos=[models.info("s0")], initializers=a.graph.initializers[::-1])
    summary = om.diff_summary(a, b)
    assert (summary.findings, summary.left_out) == ([], {"value_info": 1, "order": 2})
    assert command(a, b, "--summary")[0] == 1
    assert command(a, b, f"--fail-on {','.join(PARTS)}")[0] == 0


def test_weights_with_nan_stand_first_and_leave_the_others_their_bound():
    a, b = layers((1,) * 4), layers((1,) * 4, weight=1.5)
    broken = {f"layer.{i}.bias": np.full(512, np.nan, np.float32) for i in (1, 3)}
    printed = str(om.diff_summary(a, om.set_weights(b, broken)))
    assert re.findall("layer.*differ.*", printed) == [
        "layer.{1,3}.bias: 1024 of 1024 values differ, with NaN in each tensor",
        "layer.{0,2}.bias: 1024 of 1024 values differ, by at most 0.5",
    ]


def test_weights_are_compared_across_types():
    a, b = layers(weight=0.1), layers(weight=0.1, dtype="float16")
    summary = om.diff_summary(a, b)
    errors = [abs(float(np.float32(0.1 + i)) - float(np.float16(0.1 + i))) for i in range(3)]
    assert [x.max_error for x in summary.weights] == sorted(errors, reverse=True)
    assert "dtype float32 -> float16 (3 times" in str(summary)
    assert f"layer.{{0-2}}.bias: 1536 of 1536 values differ, by at most {max(errors):.6g}" in str(
        summary
    )
    assert om.diff_summary(a, b, atol=0.01, ignore="Tensor.dtype").passes("weights")
    assert not om.diff_summary(a, b, atol=1e-6, ignore="Tensor.dtype").passes("weights")


def test_weights_of_other_names_are_not_compared_by_position():
    summary = om.diff_summary(layers(), om.rename(layers(), {"layer.0.bias": "other"}))
    assert (summary.compared, summary.uncompared) == (2, [1, 1])


def test_the_hint_comes_only_if_names_explain_most():
    a = layers()
    assert om.diff_summary(a, om.rename(a, {f"s{i}": f"t{i}" for i in range(3)})).without_names == 0
    renamed = om.rename(layers((1, 1, 0)), {f"s{i}": f"t{i}" for i in range(3)})
    assert "--ignore-names (names=False) leaves 1 of 7 changes" in str(om.diff_summary(a, renamed))
    assert om.diff_summary(a, om.rename(layers((0, 0, 0), 5), {"s0": "t"})).without_names is None


def test_a_node_that_hands_its_output_to_a_new_one_is_not_called_replaced():
    a = models.model_of([om.Node("Relu", ["x"], ["y"], name="r")])
    nodes = [om.Node("Relu", ["x"], ["t"], name="r"), om.Node("Abs", ["t"], ["y"])]
    found = {(x.subject, x.what) for x in om.diff_summary(a, models.model_of(nodes)).findings}
    assert found == {("Relu", "output 0"), ("Abs", "added")}


BASE = """g (float[2] x, float[2] z, bool c) => (float[2] y, float[2] u)
    <float[2] v = {1, 2}, float[2] w = {3, 4}> {
    k = Constant<value = float[1] {5}>()  f = Constant<value_float = 6.0>()
    a = Sub(x, v)  b = Mul(z, w)  y = Add(a, k)  e = Elu<alpha = 0.5>(b)
    s = ai.onnx.ml.Scaler<scale = [7.0]>(e)
    u = If(c) <then_branch = t () => (float[2] p) <float[1] i = {8}> { p = Pow(s, i) },
               else_branch = o () => (float[2] q) { q = Div(s, f) }> }"""


@pytest.mark.parametrize("names", [True, False])
@pytest.mark.parametrize(
    ("edits", "parts", "row"),
    [
        ({"float[2] x": "float[3] x"}, "interface", "x: float32[2] -> float32[3]"),
        ({"bool c": "bool c, bool d"}, "interface", "d: added (bool[])"),
        ({"float[2] x, float[2] z": "float[2] z, float[2] x"}, "interface", "moved to index"),
        ({"{3, 4}>": "{3, 4}, bool c = {1}>"}, "interface weights", "c: required -> optional"),
        ({"alpha = 0.5": "alpha = 0.25"}, "nodes", "Elu alpha: 0.5 -> 0.25 (in e)"),
        ({"<alpha = 0.5>": ""}, "nodes", "Elu alpha: 0.5 -> none (in e)"),
        ({"Elu<": "Celu<"}, "nodes", "Elu -> Celu (in e)"),
        ({"Div(s, f)": "Div(f, s)"}, "nodes", "Div input 0: s -> f (in q)"),
        ({"y = Add": "u = Add", "u = If": "y = If"}, "nodes", None),
        ({"{1, 2}": "{1, 9}"}, "weights", "v: [1.0, 2.0] -> [1.0, 9.0]"),
        ({"{8}": "{9}"}, "weights", "i: [8.0] -> [9.0]"),
        ({"{5}": "{9}"}, "nodes weights", "Constant value: [5.0] -> [9.0] (in k)"),
        ({"6.0": "9.0"}, "nodes weights", "Constant value_float: 6.0 -> 9.0 (in f)"),
        ({"7.0": "9.0"}, "nodes weights", "Scaler scale: [7.0] -> [9.0] (in s)"),
        ({"(x, v)": "(x, w)", "(z, w)": "(z, v)"}, "weights", None),
    ],
)
def test_each_edit_trips_its_parts(edits, parts, row, names):
    text = BASE
    for old, new in edits.items():
        text = text.replace(old, new)
    summary = om.diff_summary(parse(BASE), parse(text), names=names)
    assert set(parts.split()) <= set(summary.changed)
    assert not any(map(summary.passes, parts.split()))
    if row:
        assert row in str(summary)
        assert summary.changed == parts.split() or (not names and parts == "interface")


@pytest.mark.parametrize(
    ("fields", "part", "row"),
    [
        ({"opset_imports": {"": 9}}, "opsets", " -> 9\n"),
        ({"ir_version": 4}, "opsets", "ir_version: "),
        ({"producer_name": "p"}, "metadata", 'producer_name: "" -> "p"'),
        ({"metadata_props": {"k": "v"}}, "metadata", 'metadata_props k: none -> "v"'),
    ],
)
def test_a_gate_fails_on_its_own_parts_alone(fields, part, row):
    a, b = layers(), om.replace(layers(), **fields)
    status, printed, errors = command(a, b, f"--summary --fail-on nodes --fail-on {part}")
    assert (status, row in printed, errors) == (1, True, f"onnxmodel: failed: changes in {part}\n")
    others = ",".join(x for x in PARTS if x != part)
    assert command(a, b, f"--fail-on {others}") == (0, command(a, b, "")[1], "")


def test_a_renamed_input_trips_the_gate_though_names_are_ignored():
    b = om.rename(layers(), {"x": "pixels"})
    assert command(layers(), b, "--ignore-names --summary")[0] == 0
    assert command(layers(), b, "--ignore-names --fail-on interface")[0] == 1
    assert command(layers(), b, "--ignore-names --fail-on nodes,weights")[0] == 0


@pytest.mark.parametrize("gap", ["missing", "shared", "outline", "one outline"])
def test_a_gate_does_not_pass_on_weights_that_it_could_not_see(gap, tmp_path):
    om.save(layers(), "a.onnx", external_data=OUT)
    shutil.copy("a.onnx", "b.onnx")
    files = "a.onnx b.onnx"
    if gap == "missing":
        (tmp_path / "data").unlink()
    elif gap != "shared":
        om.save(om.strip_weights(layers()), "a.json", "readable")
        files = "a.json a.json" if gap == "outline" else "a.json a.onnx"
    status, printed, errors = run(f"diff {files} --format markdown --fail-on weights")
    assert (status, "--fail-on weights cannot pass" in errors) == (2, True)
    assert "| weights | **not compared in full** |" in printed
    status, _, errors = run(f"diff {files} --fail-on interface,nodes")
    assert (status, "warning" in errors) == (0, True)


@pytest.mark.parametrize(
    ("field", "parts"),
    [
        ("raw_data", "nodes weights"),
        ("initializers", "weights"),
        ("attributes", "nodes weights metadata"),
        ("inputs", "interface nodes"),
        ("dtype", "interface"),
        ("version", "opsets"),
        ("producer_version", ""),
        ("value_infos", ""),
    ],
)
def test_a_gate_does_not_pass_on_what_is_ignored(field, parts):
    summary = om.diff_summary(parse(BASE), parse(BASE), ignore=[field])
    assert [part for part in PARTS if not summary.passes(part)] == parts.split()


def test_what_two_models_share_counts_as_compared():
    model = parse(BASE)
    for names in (True, False):
        assert om.diff_summary(model, model, names=names).passes(*PARTS)
        assert om.diff_summary(model, om.replace(model, domain="d"), names=names).passes("weights")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--fail-on weight", "did you mean 'weights'"),
        ("--fail-on=", "is not one of interface"),
        ("--format markdown --json", "not both"),
    ],
)
def test_bad_options_are_refused(flags, message):
    status, printed, errors = command(layers(), layers(), flags)
    assert (status, printed, message in errors) == (2, "", True)


def test_a_gate_of_no_parts_is_refused():
    with pytest.raises(ValueError, match="at least one"):
        om.diff_summary(layers(), layers()).passes()


def test_names_stay_text():
    name = "@team <b>|\n```\n````\x1b[2J"
    node = om.Node(name, [name], [name], {name: name}, name=name)
    tensor = om.Tensor.from_numpy([1.0], name)
    a = models.model_of([om.replace(node, attributes={name: 1})])
    b = models.model_of([node], [models.info(name)], [], [tensor], metadata_props={name: name})
    summary = om.diff_summary(a, b)
    assert all(line.isprintable() for line in f"{summary}\n{summary.markdown()}".split("\n"))
    outside = re.sub(r"(?ms)^(`{3,})text\n.*?^ {0,3}\1`*$", "", summary.markdown())
    assert "@team" in summary.markdown()
    assert not set("@<`") & set(outside)


def test_any_number_of_changes_fits_a_screen_and_a_comment():
    def model(k):
        names = ["n" * i + "x" * 300 for i in range(60)]
        nodes = [om.Node(f"Op{i}{k * (i % 2)}", [], [x], {x: k}) for i, x in enumerate(names)]
        tensors = [om.Tensor.from_numpy(np.full((9, 1 + k * len(x) % 2), k), x) for x in names]
        ports = [models.info(x, [k + len(x)]) for x in names]
        return models.model_of(
            nodes, ports, ports, tensors, metadata_props=dict.fromkeys(names, str(k))
        )

    summary = om.diff_summary(model(0), model(1))
    assert len(str(summary).splitlines()) <= 40
    assert len(summary.markdown()) <= 65_536


def test_the_manual_has_every_key_of_the_json():
    manual = (oracle.ROOT / "docs" / "reviewing.md").read_text()
    summed = json.loads(command(layers(), layers((0, 0, 0), np.inf), "--json --summary")[1])
    assert summed["weights"][0]["max_error"] == "inf"
    for key in (*summed, *summed["findings"][0], *summed["weights"][0]):
        assert f"`{key}`" in manual.partition("## JSON")[2].partition("## diff")[0]


def mutated(obj, rng):
    """The object with one field changed, somewhere inside."""
    field = rng.choice([x.alias for x in attrs.fields(type(obj)) if x.init])
    value = getattr(obj, field)
    if isinstance(value, tuple) and value:
        i = rng.randrange(len(value))
        inner = (mutated(value[i], rng),) if isinstance(value[i], om.Message) else value[:1] * 2
        value = rng.choice([value[:i] + inner + value[i + 1 :]] * 6 + [value[1:], value[::-1]])
    elif isinstance(value, om.Message):
        value = mutated(value, rng)
    elif type(value) in (str, int, float):
        value += type(value)(1)
    try:
        return om.replace(obj, **{field: value})
    except (om.OnnxModelError, TypeError, ValueError):
        return obj


@pytest.mark.parametrize("names", [True, False])
@pytest.mark.parametrize("make", [models.everywhere, lambda: parse(BASE)])
def test_no_difference_slips_past_every_gate(make, names):
    rng, a, seen = random.Random(0), make(), 0
    for _ in range(400):
        b = mutated(a, rng) if rng.random() < 0.3 else om.replace(a, graph=mutated(a.graph, rng))
        found, summary = om.diff(a, b, names=names), om.diff_summary(a, b, names=names)
        assert bool(found) == bool(summary.kinds)
        assert all(f"| {part} | **changed**" in summary.markdown() for part in summary.changed)
        if any(x.kind != "moved" and "value_infos" not in x.path for x in found):
            seen += 1
            assert not summary.passes(*PARTS), found
        if a == b:
            assert not summary.changed
    assert seen > 50


@pytest.mark.real
def test_minilm_against_its_other_forms(minilm):
    model = om.load(minilm)
    half = om.diff_summary(model, om.convert_dtype(model, "float32", "float16"))
    assert (half.changed, half.uncompared) == (["nodes", "weights"], [0, 0])
    weights = [x.numpy() for x in model.graph.initializers if x.dtype == om.DataType("float32")]
    assert half.weights[0].max_error == max(np.abs(x - x.astype("f2")).max() for x in weights)
    simple = om.diff_summary(model, om.simplify(model))
    assert (simple.passes("interface", "opsets"), simple.weights) == (True, [])
    numbered = om.diff_summary(model, renumbered(model))
    assert "hint: --ignore-names" in str(numbered)
    for summary in (half, simple, numbered):
        lines = str(summary).splitlines()
        assert (len(lines) <= 40, max(map(len, lines)) <= 120) == (True, True)


def two_branches(first, second, *, transposed, last="Relu"):
    g = om.GraphBuilder()
    x = g.input("x", "float32", [2, 2])
    weights = [g.initializer(np.full((2, 2), value, np.float32)) for value in (first, second)]
    left, right = (x @ (g.op.Transpose(w) if transposed else w) for w in weights)
    g.output(g.call(last, left - right), "y")
    return g.model()


@pytest.mark.parametrize("transposed", [False, True])
def test_weights_that_trade_places_differ_as_weights_without_names(transposed):
    a, b = (two_branches(*values, transposed=transposed) for values in ((1, 2), (2, 1)))
    summary = om.diff_summary(a, renumbered(b), names=False)
    assert [x.max_error for x in summary.weights] == [1, 1]
    assert "nodes" not in summary.changed


@pytest.mark.parametrize("transposed", [False, True])
def test_another_edit_does_not_get_traded_weights_through_the_gate(transposed):
    a = two_branches(1, 2, transposed=transposed)
    b = two_branches(2, 1, transposed=transposed, last="Exp")
    assert not om.diff_summary(a, b, names=False).passes("weights")
    assert command(a, b, "--ignore-names --fail-on weights")[0] != 0
    assert command(a, b, "--ignore-names --summary")[0] == 1
    edited = two_branches(1, 2, transposed=transposed, last="Exp")
    assert om.diff_summary(a, edited, names=False).passes("weights")


def test_to_read_the_transpose_of_another_weight_is_to_read_another_weight():
    def reading(name):
        nodes = [om.Node("Transpose", [w], [f"{w}.T"]) for w in ("v", "w")]
        nodes.append(om.Node("MatMul", ["x", name], ["y"]))
        weights = [om.Tensor.from_numpy(np.eye(2) * i, w) for i, w in enumerate("vw")]
        return models.model_of(nodes, [models.info("x")], [models.info("y")], weights)

    assert om.diff_summary(reading("v.T"), reading("w.T")).changed == ["nodes", "weights"]
    assert om.diff_summary(reading("v.T"), reading("v")).changed == ["nodes"]


def test_casts_between_layers_do_not_cut_the_matching_short():
    def stack(dtype, casts):
        g = om.GraphBuilder()
        x = g.input("x", "float32", [2])
        for layer in range(4):
            x = g.op.Cast(x, to=dtype) if casts else x
            x = g.op.Erf(x + np.full(2, layer + 0.1, dtype)) * np.full(2, layer + 0.2, dtype)
            x = g.op.Cast(x, to="float32") if casts else x
            x = g.op.Sqrt(x)
        g.output(x, "y")
        return g.model()

    summary = om.diff_summary(stack("float32", False), stack("float16", True), names=False)
    of_nodes = [(x.subject, x.what, len(x.names)) for x in summary.findings if x.part == "nodes"]
    assert of_nodes == [("Cast", "added", 8)]
    assert (summary.compared, summary.uncompared) == (8, [0, 0])


def test_a_cast_to_no_data_type_at_all_is_shown_as_a_number():
    a, b = (om.Model(om.Graph([om.Node("Cast", ["x"], ["y"], {"to": to})])) for to in (1, 2**40))
    (finding,) = om.diff_summary(a, b).findings
    assert (finding.before, finding.after) == ("float32", str(2**40))


def test_nodes_of_a_subclass_are_compared_as_nodes():
    @attrs.frozen
    class Costed(om.Node):
        cost: int = 0

    def model(cls, op_type, name):
        nodes = [cls(op_type, ["x"], [name], name=name, doc_string=name)]
        return om.Model(om.Graph(nodes, inputs=[om.ValueInfo("x")]))

    a, b = model(Costed, "Relu", "a"), model(Costed, "Relu", "b")
    assert om.diff(a, b, names=False, ignore="doc_string") == []
    plain, own = (
        om.diff_summary(model(cls, "Relu", "a"), model(cls, "Tanh", "b")).findings
        for cls in (om.Node, Costed)
    )
    assert own == plain
