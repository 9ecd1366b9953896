import hashlib
import itertools
import json
from pathlib import Path

import attrs
import jsonschema
import numpy as np
import pytest
from hypothesis import given

import onnxmodel as om
from onnxmodel.testing import samples, strategies
from onnxmodel_backends.json.readable import reader
from tests import models, oracle

STORED = sorted(Path(__file__).with_name("stored").glob("*.json"))
SCHEMA = om.get_codec("readable").schema()
VALIDATOR = jsonschema.Draft202012Validator(SCHEMA)


def tree_of(obj):
    return json.loads(om.dumps(obj, "readable"), parse_constant=pytest.fail)


def from_tree(tree, cls=om.Model):
    return om.loads(json.dumps({"format": "onnxmodel/1", **tree}), "readable", type=cls)


def as_javascript_would_save_it(text):
    def number(digits):
        value = float(digits)
        return int(value) if value.is_integer() and abs(value) < 1e21 else value

    return json.dumps(json.loads(text, parse_int=number, parse_float=number), sort_keys=True)


@given(strategies.messages() | strategies.tensors())
@pytest.mark.slow
def test_any_object_is_valid_and_survives_javascript_byte_for_byte(obj):
    text = om.dumps(obj, "readable")
    VALIDATOR.validate(json.loads(text, parse_constant=pytest.fail))
    back = om.loads(as_javascript_would_save_it(text), "readable", type=type(obj))
    assert om.dumps(back) == om.dumps(obj)


def test_every_field_is_in_the_schema():
    jsonschema.Draft202012Validator.check_schema(SCHEMA)
    for obj in (*samples.every_field().values(), *samples.awkward().values()):
        VALIDATOR.validate(tree_of(obj))


@pytest.mark.corpus
def test_the_schema_holds_for_the_corpus():
    for path in oracle.corpus("*.onnx"):
        VALIDATOR.validate(tree_of(om.strip_weights(om.load(path), hash=True)))
        VALIDATOR.validate(tree_of(om.load(path)))
    for path in oracle.corpus("*.pb"):
        VALIDATOR.validate(tree_of(om.load(path, type=om.Tensor)))


def test_it_is_shaped_like_the_object_model():
    matrix = {"kind": "tensor", "dtype": "float32", "shape": ["batch", 2]}
    alpha = {"name": "alpha", "type": "float", "value": 0.1}
    assert tree_of(samples.ordinary_model()) == {
        "format": "onnxmodel/1",
        "ir_version": 10,
        "opset_imports": [{"domain": "", "version": 21}],
        "graph": {
            "name": "g",
            "inputs": [{"name": "x", "type": matrix}],
            "outputs": [{"name": "y", "type": matrix}],
            "initializers": [
                {"name": "w", "dtype": "float32", "shape": [2, 2], "values": [1, 2, 3, 4]}
            ],
            "nodes": [
                {"op_type": "MatMul", "inputs": ["x", "w"], "outputs": ["h"]},
                {"op_type": "LeakyRelu", "inputs": ["h"], "outputs": ["y"], "attributes": [alpha]},
            ],
        },
    }


@pytest.mark.parametrize("dtype", list(om.DataType)[1:], ids=str)
def test_small_tensors_of_every_type_are_numbers_however_they_are_stored(dtype):
    array = np.array(["a"] * 3 if dtype is om.DataType.STRING else [1, 1, 1]).astype(dtype.numpy())
    typed = om.from_proto(oracle.onnx.helper.make_tensor("t", dtype, [3], array))
    for tensor in (typed, om.Tensor.from_numpy(array)):
        assert tree_of(tensor)["values"][0] == array[0]


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.name)
def test_files_that_earlier_releases_saved_still_open(path):
    expected = om.load(path.with_name(path.name.split(".")[0] + ".onnx"))
    if ".stripped." in path.name:
        assert om.load(path) == om.strip_weights(expected, hash=True)
    else:
        assert om.dumps(om.load(path)) == om.dumps(expected)


def test_load_knows_the_format_under_any_name(tmp_path):
    assert len(STORED) >= 3
    for name in ("m.json", "m.onnx", "m"):
        om.save(models.adder(), tmp_path / name, "readable")
        assert om.load(tmp_path / name) == models.adder()


def test_a_newer_version_is_refused():
    with pytest.raises(om.DecodeError, match=r"version 2 .*upgrade"):
        om.loads('{"format": "onnxmodel/2", "novelty": 1}', "json")


def test_a_model_can_be_typed_by_hand():
    vector = {"dtype": "float32", "shape": [1, 2]}
    graph = {
        "name": "g",
        "outputs": [{"name": "y", "type": vector}],
        "initializers": [{"name": "w", "dtype": "float32", "values": [[-2, 4]]}],
        "nodes": [
            {
                "op_type": "LeakyRelu",
                "inputs": ["w"],
                "outputs": ["y"],
                "attributes": {"alpha": 0.5},
            }
        ],
    }
    tree = {"format": "onnxmodel/1", "ir_version": 10, "opset_imports": {"": 21}, "graph": graph}
    VALIDATOR.validate(tree)
    assert oracle.checked_run(from_tree(tree))[0].tolist() == [[-1, 4]]


@pytest.mark.parametrize(
    ("graph", "path", "cause", "schema_sees_it"),
    [
        ({"node": []}, "graph", "did you mean 'nodes'", True),
        ({"nodes": [{"inputs": "x"}]}, "graph.nodes[0].inputs", "a list", True),
        (
            {"nodes": [{"attributes": [{"type": "ints", "value": [1, "a"]}]}]},
            "graph.nodes[0].attributes[0].value[1]",
            "integer",
            True,
        ),
        (
            {"nodes": [{"attributes": {"a": []}}]},
            "graph.nodes[0].attributes[0]",
            "add a 'type'",
            False,
        ),
        ({"inputs": [{"type": {"dtype": "flaot"}}]}, "graph.inputs[0].type.dtype", "float32", True),
        ({"inputs": [{"type": {"kind": "list"}}]}, "graph.inputs[0].type.kind", "sequence", True),
        (
            {"inputs": [{"type": {"shape": [1.5]}}]},
            "graph.inputs[0].type.shape[0]",
            "integer",
            True,
        ),
        (
            {"initializers": [{"dtype": "int8", "values": [1, 300]}]},
            "graph.initializers[0].values[1]",
            "127",
            False,
        ),
        (
            {"initializers": [{"dtype": "float16", "values": [1e9]}]},
            "graph.initializers[0].values[0]",
            "out of range",
            False,
        ),
        (
            {"initializers": [{"dtype": "int8", "shape": [2], "values": [1]}]},
            "graph.initializers[0].values",
            "needs 2",
            False,
        ),
        (
            {"initializers": [{"dtype": "int8", "values": [[1], []]}]},
            "graph.initializers[0].values",
            "differ in length",
            False,
        ),
    ],
)
def test_a_mistake_is_reported_with_its_path(graph, path, cause, schema_sees_it):
    with pytest.raises(om.DecodeError, match=cause) as caught:
        from_tree({"graph": graph})
    assert caught.value.path == path
    assert VALIDATOR.is_valid({"format": "onnxmodel/1", "graph": graph}) != schema_sees_it


@pytest.mark.parametrize(
    "tensor",
    [
        {"dtype": "int8", "shape": [3, 2], "values": [[1, 2, 3], [4, 5, 6]]},
        {"dtype": "float4_e2m1fn", "values": [1000]},
        {"dtype": "float4_e2m1fn", "values": ["NaN"]},
        {"dtype": "float8_e4m3fn", "values": ["Infinity"]},
    ],
)
def test_values_are_never_bent_to_fit(tensor):
    with pytest.raises(om.DecodeError, match="values"):
        from_tree(tensor, om.Tensor)


def test_an_edit_wins_over_a_note_that_the_value_was_left_off():
    tree = tree_of(om.Attribute("axis", None, "int"))
    assert (tree["value"], tree["left_off"]) == (0, ["value"])
    assert om.to_proto(from_tree({**tree, "value": 2}, om.Attribute)).i == 2


def test_an_export_without_weights_loads_but_is_not_a_whole_model(tmp_path):
    om.save(om.strip_weights(models.adder(), hash=True), tmp_path / "m.json", "readable")
    model = om.load(tmp_path / "m.json")
    tensor = model.graph.initializers[0]
    digest = hashlib.sha256(models.weights(0).tobytes()).hexdigest()
    assert (tensor.shape, tensor.omitted) == ((1024,), om.Omitted(4096, digest))
    with pytest.raises(om.TensorError, match="left out"):
        tensor.numpy()
    for codec in ("pure", "protobuf", "json", "textproto"):
        with pytest.raises(om.EncodeError, match=r"without weights.*graph.initializers\[0\]"):
            om.save(model, tmp_path / "m.onnx", codec)
    assert not (tmp_path / "m.onnx").exists()
    assert len(om.dumps(om.strip_weights(models.everywhere()), "readable")) < 8000


LEFT_OUT = object()
ODD_VALUES = [LEFT_OUT, None, "", "x", "é", "int", "floats", "\ud800", 0, 1.5, True, [], [""], [2]]
ODD_VALUES += [["é"], [None], [[]], {}, {"a": 1}, {"base64": "/w=="}, np.str_("x"), [np.str_("x")]]


def outcome(node):
    """Every slot of the node and its attributes, with its class; or else the error."""
    try:
        (made,) = om.from_dict({"nodes": [node]}, type=om.Graph).nodes
    except om.DecodeError as error:
        return str(error)
    parts = (made, *made.attributes)
    slots = [getattr(part, field.name) for part in parts for field in attrs.fields(type(part))]
    return [(value, type(value)) for value in (*slots, *made.inputs, *made.outputs)]


def with_each_odd_value(tree):
    for key, value in itertools.product(tree, ODD_VALUES):
        yield {name: item for name, item in (tree | {key: value}).items() if item is not LEFT_OUT}


@pytest.mark.parametrize(("kind", "value"), [("int", 0), ("string", "s"), ("floats", [0.1])])
def test_nearly_plain_nodes_read_as_they_do_through_the_constructor(monkeypatch, kind, value):
    attribute = {"name": "a", "type": kind, "value": value}
    node = {"name": "n", "op_type": "Op", "inputs": ["x"], "outputs": ["y"]}
    nodes = [*with_each_odd_value(node | {"attributes": [attribute]})]
    nodes += [node | {"attributes": [odd]} for odd in with_each_odd_value(attribute)]
    quick = [*map(outcome, nodes)]
    monkeypatch.setattr(reader, "_PLAIN_NODE_KEYS", set())
    monkeypatch.setattr(reader, "_PLAIN_ATTRIBUTE_KEYS", set())
    assert quick == [*map(outcome, nodes)]
    assert {type(found) for found in quick} == {str, list}
