"""One table says what each operator is, and each call into the library takes it once."""

import ast

import numpy as np
import onnx
import pytest

import onnxmodel as om
from onnxmodel.inference.definitions import OperatorTable, Source, Trait
from onnxmodel.operator_table import current, standard
from onnxmodel.operator_table.family import Family, Generated, families_in
from tests import oracle
from tests.operator_table.entries import TABLE
from tests.texts import noise, parse

SCHEMAS = [x for x in onnx.defs.get_all_schemas_with_history() if not x.deprecated]


def test_every_version_in_onnx_has_been_classified():
    """Compare a new version with its family's file, and then raise its number there."""
    found = (TABLE.find(x.domain, x.name, x.since_version) for x in SCHEMAS)
    unreviewed = [
        f"{x.name}-{x.since_version}"
        for x, definition in zip(SCHEMAS, found, strict=True)
        if not (definition and definition.is_reviewed and (definition.rule or definition.control))
        or definition.signature.since != x.since_version
    ]
    assert unreviewed == []


def test_what_takes_a_seed_is_random():
    for x in SCHEMAS:
        draws = "seed" in x.attributes or x.name == "Dropout"
        assert (Trait.RANDOM in TABLE.find(x.domain, x.name, x.since_version).traits) == draws


def test_each_operator_is_in_one_family():
    modules = [x for x in vars(standard).values() if type(x) is type(standard)]
    names = [(x.domain, name) for x in families_in(*modules) for name in x.reviewed]
    assert sorted(names) == sorted({(x.domain, x.name) for x in SCHEMAS})


def test_a_version_that_nobody_has_classified_is_left_alone(monkeypatch):
    text = "g (float[2] x) => (float[2] y) { a = Neg(c)  b = Neg(c)  y = Sum(x, a, b) }"
    old = Family("Neg-6")
    old.parts["Neg"] = standard.elementwise.family.parts["Neg"]
    table = OperatorTable(Generated(Source.STANDARD, [old]))
    monkeypatch.setattr(current, "_table", lambda *_: table)
    assert len(om.simplify(parse(text, 12, c=noise(2))).graph.nodes) == 1
    newer = parse(text, 13, c=noise(2))
    assert om.simplify(newer) is newer
    with pytest.raises(om.BuildError, match="only the signature of Neg is known in opset 13"):
        om.convert_opset(newer, 12)


def model():
    text = """g (float[n, 2] x) => (float[n, 2] y) { a = local.F(x)  y = Softmax(a) }
        FUNCTION F (v) => (w) <float[1, 2] t> { t = Relu(v)  w = Identity(t) }"""
    return parse(text, 12, s=np.int64([1]))


def inlined():
    g = om.GraphBuilder(infer=True)
    g.output(g.inline(model(), g.input("x", "float32", [3, 2])), "y")
    return g.model()


@pytest.mark.parametrize(
    "call",
    [
        lambda: om.infer_shapes(model()),
        lambda: om.check(model(), shapes=True),
        lambda: om.simplify(model()),
        lambda: om.convert_opset(model(), 21),
        lambda: om.inline_functions(model()),
        lambda: om.extract(model(), ["a"]),
        lambda: om.set_dims(model(), {"n": 1}),
        lambda: om.set_weights(model(), {"s": np.int64([2])}),
        lambda: om.summary(model(), {"n": 1}),
        lambda: om.draw(model()),
        lambda: om.rewrite(model(), lambda op, x: op.Relu(x), lambda op, x: op.Abs(x)),
        inlined,
    ],
)
def test_a_call_takes_the_table_once(call, monkeypatch):
    taken = []
    monkeypatch.setattr(current, "_table", lambda *_: taken.append(1) or TABLE)
    call()
    assert len(taken) == 1


def test_no_family_is_imported_for_its_table_entries():
    """Only `current` may join them, so that nothing goes round the table that it was given."""
    for path in (oracle.ROOT / "onnxmodel").rglob("*.py"):
        imports = [
            x for x in ast.walk(ast.parse(path.read_bytes())) if isinstance(x, ast.ImportFrom)
        ]
        names = {alias.name for x in imports if "operator_table" in x.module for alias in x.names}
        assert path.name == "current.py" or names.isdisjoint({"STANDARD", "RUNTIME", "family"}), (
            path
        )


def test_an_operator_is_described_as_onnx_has_it():
    for x in SCHEMAS:
        found = om.get_operator(x.name, x.since_version, domain=x.domain)
        assert (found.name, found.domain, found.since) == (x.name, x.domain, x.since_version)
        for ours, theirs in ((found.inputs, x.inputs), (found.outputs, x.outputs)):
            described = [(p.name, p.is_optional, p.is_variadic) for p in ours]
            options = [(p.name, p.option.name) for p in theirs]
            assert described == [(n, o == "Optional", o == "Variadic") for n, o in options]
        required = {name: a.required for name, a in x.attributes.items()}
        assert {name: a.is_required for name, a in found.attributes.items()} == required


def test_an_operator_is_found_by_its_name_alone():
    assert om.get_operator("Attention").domain == ""
    assert om.get_operator("Attention", domain="com.microsoft").attributes["num_heads"].is_required
    assert om.get_operator("MatMulNBits").domain == "com.microsoft"
    assert om.get_operator("Upsample").since == 9
    assert "float32" in om.get_operator("Conv").inputs[0].types


def test_an_operator_is_read_only():
    conv = om.get_operator("Conv")
    with pytest.raises(AttributeError):
        conv.since = 1
    with pytest.raises(TypeError):
        conv.attributes["group"] = None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["Covn"], "did you mean 'Conv'"),
        (["Gelu", 13], "Gelu is not in opset 13"),
        (["Conv", 999], "ai.onnx has opsets 1 to"),
        (["MatMulNBits", 0], "not in opset 0"),
    ],
)
def test_an_operator_that_is_not_there_is_an_error(arguments, message):
    with pytest.raises(om.BuildError, match=message):
        om.get_operator(*arguments)
