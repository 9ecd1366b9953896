import re

import numpy as np
import pytest

import onnxmodel as om
from onnxmodel.codec.layout import Scalar
from onnxmodel.codec.table import LAYOUTS
from onnxmodel.edit.anonymizing.public_words import SETTINGS
from onnxmodel.testing import samples
from tests import models, oracle
from tests.cli.running import run
from tests.models import info, model_of

SECRET = b"SECRET"


def field_bytes(number, payload):
    def varint(n):
        return bytes([n]) if n < 128 else bytes([n & 127 | 128]) + varint(n >> 7)

    return varint(number << 3 | 2) + varint(len(payload)) + payload


def planted(name="ModelProto", path=()):
    """A message for each way to a field of text or bytes, with the secret in that field."""
    if path.count(name) > (name in ("GraphProto", "TypeProto")):
        return
    yield f"{name}.unknown", field_bytes(999, SECRET)
    for field in LAYOUTS[name].fields:
        if field.type in (Scalar.STRING, Scalar.BYTES):
            inner = [(f"{name}.{field.wire_name}", SECRET)]
        else:
            inner = planted(field.type, (*path, name)) if field.is_message else ()
        for place, data in inner:
            yield place, field_bytes(field.number, data)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:the custom operators")
def test_a_secret_in_any_text_field_is_gone():
    places = set()
    for place, data in planted():
        for prefix in (b"", om.dumps(models.adder(size=2))):
            model = om.loads(prefix + field_bytes(7, b"") + data)
            assert SECRET in om.dumps(model), place
            assert SECRET not in om.dumps(om.anonymize(model)), place
        places.add(place)
    assert {
        "AttributeProto.strings",
        "TypeProto.Opaque.name",
        "ShardingSpecProto.tensor_name",
    } < places


def test_the_text_of_known_operators_is_gone_and_they_run():
    labels = {"keys_strings": ["SECRET a", "SECRET b"], "values_int64s": [5, 7], "__n": "SECRET"}
    nodes = [
        om.Node("Constant", [], ["SECRET"], {"value": np.array(["SECRET b", "SECRET a"])}),
        om.Node("LabelEncoder", ["SECRET"], ["y"], labels, domain="ai.onnx.ml", name="SECRET"),
    ]
    imports = {"": 21, "ai.onnx.ml": 2, "SECRET": 1}
    result = om.anonymize(model_of(nodes, [], [info("y", [2], "int64")], opset_imports=imports))
    assert SECRET not in om.dumps(result)
    assert oracle.checked_run(result)[0].tolist() == [7, 5]


@pytest.mark.filterwarnings("ignore:the custom operators")
def test_no_large_weight_survives_wherever_it_is():
    model = models.everywhere()
    data = om.dumps(om.anonymize(model))
    weights = [x for x in om.walk(model, om.Tensor) if x.dtype == "float32"]
    assert not any(x.numpy()[500:504].tobytes() in data for x in weights)


@pytest.mark.parametrize(
    ("dtype", "most"), [("int64", 64), ("int32", 64), ("float32", 8), ("uint8", 8), ("float16", 8)]
)
@pytest.mark.parametrize("opset", [8, 21])
@pytest.mark.parametrize("is_node", [False, True])
def test_only_small_constants_survive(dtype, most, opset, is_node):
    for size in (most, most + 1, 200):
        values = np.arange(2, size + 2).astype(dtype)
        nodes = [om.Node("Constant", [], ["w"], {"value": values})] if is_node else []
        weights = [] if is_node else [om.Tensor.from_numpy(values, "w")]
        nodes.append(om.Node("Identity", ["w"], ["y"]))
        model = model_of(nodes, [], [info("y", [size], dtype)], weights, opset_imports={"": opset})
        (found,) = oracle.run(om.anonymize(model))
        assert found.dtype == dtype
        assert (
            np.array_equal(found, values)
            if size == most
            else found.tolist() in ([0] * size, [1] * size)
        )


def test_many_lengths_and_divisors_still_run():
    outputs = [f"part{i}" for i in range(70)]
    nodes = [om.Node("Div", ["x", "ones"], ["q"]), om.Node("Split", ["q", "lengths"], outputs)]
    weights = [om.Tensor.from_numpy(np.ones(70, np.int64), x) for x in ("ones", "lengths")]
    model = model_of(nodes, [info("x", [70], "int64")], [info("part9", [1], "int64")], weights)
    assert oracle.checked_run(om.anonymize(model), v0=np.arange(70))[0] == 9


def test_coefficients_in_attributes_are_gone():
    coefficients = np.linspace(3, 4, 20).tolist()
    node = om.Node(
        "LinearRegressor", ["x"], ["y"], {"coefficients": coefficients}, domain="ai.onnx.ml"
    )
    model = model_of(
        [node], [info("x", [1, 20])], [info("y", [1, 1])], opset_imports={"ai.onnx.ml": 1}
    )
    (found,) = oracle.run(om.anonymize(model), v0=np.ones((1, 20), np.float32))
    assert found == pytest.approx(10.5)


def test_a_setting_passes_through_functions():
    def function(name, node):
        imports = {"": 21, "SECRET": 1}
        own = {"domain": "SECRET", "opset_imports": imports, "attribute_names": ["SECRET", "note"]}
        return om.Function(name, ["a"], ["b"], [node], **own)

    def passed(name):
        return [om.Attribute(name, None, "string", ref_attr_name="SECRET")]

    inner = function("SECRET1", om.Node("Einsum", ["a"], ["b"], passed("equation")))
    outer = function("SECRET2", om.Node("SECRET1", ["a"], ["b"], passed("SECRET"), domain="SECRET"))
    call = om.Node("SECRET2", ["x"], ["y"], {"SECRET": "ij->ji", "note": "SECRET"}, domain="SECRET")
    fields = {"functions": [inner, outer], "opset_imports": {"": 21, "SECRET": 1}}
    result = om.anonymize(model_of([call], [info("x", [1, 2])], [info("y", [2, 1])], **fields))
    assert SECRET not in om.dumps(result)
    assert oracle.checked_run(result, v0=np.float32([[1, 2]]))[0].tolist() == [[1], [2]]


def test_subgraphs_keep_their_outer_values():
    model, x = models.branching(), np.ones((2, 3), np.float32)
    for c in map(np.array, (True, False)):
        found = oracle.checked_run(om.anonymize(model), v0=x, v1=c)
        np.testing.assert_array_equal(found, oracle.run(model, x=x, c=c))


def test_a_custom_operator_is_renamed_with_a_warning():
    model = model_of([om.Node("Mine", domain="acme")], opset_imports={"acme": 3})
    with pytest.warns(UserWarning, match="'Mine' lose their names"):
        assert om.anonymize(model).opsets == {"domain0": 3}


def test_an_outline_gives_the_same():
    assert om.anonymize(om.strip_weights(models.adder())) == om.anonymize(models.adder())


def test_the_manual_lists_the_text_that_is_kept():
    page = (oracle.ROOT / "docs/bug-reports.md").read_text("utf-8")
    listed = page.partition("whose text is kept are")[2].partition("\n\n")[0]
    assert set(re.findall(r"`(\w+)`", listed)) == SETTINGS


def test_convert_anonymizes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    om.save(samples.ordinary_model(), "m.onnx")
    assert run("convert m.onnx a.onnx --anonymize") == (0, "", "")
    assert om.load("a.onnx") == om.anonymize(samples.ordinary_model())
    assert "--verify" in run("convert m.onnx a.onnx --anonymize --verify")[2]


@pytest.mark.real
@pytest.mark.parametrize("name", ["MiniLM", "MiniLM-quantized"])
def test_a_real_model_still_runs(name):
    result = om.anonymize(om.load(oracle.real_model(name)))
    feeds = dict(zip(["v0", "v1", "v2"], oracle.MINILM_FEEDS.values(), strict=True))
    assert np.isfinite(oracle.checked_run(result, **feeds)[0]).all()
    assert b"layer" not in om.dumps(result)


@pytest.mark.real
def test_one_matmul_of_minilm_is_a_few_hundred_bytes_that_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    node = "/encoder/layer.0/intermediate/dense/MatMul"
    line = f"extract - bug.onnx --around {node} --radius 0 --anonymize"
    assert run(line, oracle.real_model("MiniLM").read_bytes()) == (0, "", "")
    assert (tmp_path / "bug.onnx").stat().st_size < 300
    (found,) = oracle.checked_run(om.load("bug.onnx"), v0=np.ones((1, 2, 384), np.float32))
    assert found.shape == (1, 2, 1536)
