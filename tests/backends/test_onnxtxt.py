"""The text syntax: files, errors, limits and numbers."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest

import onnxmodel as om
from onnxmodel.testing import samples
from tests import models
from tests.backends.wire_bytes import delimited


def node_from(text):
    return om.loads(text, "onnxtxt", type=om.Node)


def back(obj):
    return om.loads(om.dumps(obj, "onnxtxt"), "onnxtxt", type=type(obj))


@pytest.mark.parametrize("suffix", [".onnxtxt", ".onnxtext"])
@pytest.mark.filterwarnings("ignore:The onnxtxt format is experimental")
def test_the_suffix_chooses_the_syntax(suffix, tmp_path):
    model, path = samples.ordinary_model(), tmp_path / f"m{suffix}"
    om.save(model, path)
    assert om.from_proto(onnx.load(path)) == om.load(path) == model
    om.save(om.load(path), path, external_data=om.ExternalData(threshold=0))
    assert '"location"' in path.read_text()
    om.save(om.load(path), tmp_path / f"again{suffix}")
    assert om.load(tmp_path / f"again{suffix}") == model


def test_comments_crlf_and_a_byte_order_mark_change_nothing():
    model = models.branching()
    data = om.dumps(model, "onnxtxt").replace(b"\n", b' # \xc3\xa9 "}\r\n')
    assert om.loads(b"\xef\xbb\xbf" + data + b"# the end", "onnxtxt") == model


def test_binary_that_a_release_saved_under_the_suffix_opens():
    assert om.load(Path(__file__).parent / "stored/binary.onnxtxt") == samples.ordinary_model()


def test_every_class_is_read_from_binary():
    for obj in [*samples.every_field().values(), om.Node(), om.Node("Relu", ["x" * 32])]:
        assert om.loads(om.dumps(obj, "pure"), "onnxtxt", type=type(obj)) == obj


def test_classes_that_the_syntax_lacks_lose_nothing():
    for obj in samples.every_field().values():
        if not isinstance(obj, om.Model | om.Graph | om.Function | om.Node):
            assert om.dumps(back(obj)) == om.dumps(obj)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"g () => () {\n  y = Relu(x\n}", "line 3, column 1: expected ',' or ')', found '}'"),
        (b"\xef\xbb\xbfg () -> () {}", "line 1, column 6: expected '=>', found '-'"),
        (b"g () => () {\r\n", "line 2, column 1: expected a node or '}', found the end"),
        (b"<version: 1>", "column 2: expected one of ir_version, opset_import"),
        (b'<domain: "a>', "column 10: expected a string in double quotes, found a string that is"),
        (b"g (float32[2] x)", "column 4: expected a data type"),
        (b"g (float[N] x = {1})", "column 17: expected a tensor type of fixed shape"),
        (b"g (float[2] x = {1, 1e39})", "column 21: expected a number within the range of float32"),
        (b"g (int32[2] x = {1, 2147483648})", "column 21: expected an integer from -2147483648"),
        (b"g (int64 x = {" + b"9" * 5000 + b"})", "column 15: expected an integer from"),
        (b"g (float16 x = {1.5})", "column 17: expected the bits of a float16 as an integer"),
        (b"g () => () { y = A<a = []>() }", "column 25: expected a value; an empty list needs"),
        (b"g () => () { y = A<a = [1, 2.5]>() }", "column 28: expected an integer, found '2.5'"),
        (b"g\n# caf\xe9", "line 2, column 6: expected UTF-8"),
        (b"g \x1b[2J", r"column 3: expected '=>', found '\x1b'"),
        (b"<!DOCTYPE html><html>", "HTML"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_error_has_the_place_and_what_was_expected(text, message):
    with pytest.raises(om.DecodeError, match=re.escape(message)):
        om.loads(text, "onnxtxt")


def test_text_after_the_end_is_not_passed_over():
    with pytest.raises(om.DecodeError, match="column 11: expected the end of the text"):
        node_from("y = A(x)  z = B(y)")


@pytest.mark.parametrize(
    ("node", "place"),
    [
        (om.Node(doc_string="a"), "doc_string"),
        (om.Node(attributes={"a": om.Graph(name="my-body")}), "attributes[0].value.name"),
        (om.Node(attributes={"a": om.Tensor(1, [2], raw_data=b"a")}), "value.raw_data"),
    ],
)
def test_a_loss_is_named(node, place):
    with pytest.warns(om.LossWarning, match=rf"graph\.nodes\[0\]\S*\.{re.escape(place)};"):
        om.dumps(models.model_of([node]), "onnxtxt")


def test_lists_that_onnx_empties_are_kept():
    lists = [om.Tensor.from_numpy([1])], [om.Graph(name="g")], [om.TensorType("int8", [])]
    node = om.Node("A", attributes=dict(zip("abc", lists, strict=True)))
    with pytest.warns(om.LossWarning, match=r"onnx\.parser"):
        assert back(node) == node


def test_names_that_are_not_identifiers_are_quoted():
    names = ["/block.0/in:0", "17", 'say "hi" \\ twice', "float", "", "# \0\n"]
    ports = [om.ValueInfo(name, om.TensorType("float32", [name])) for name in names]
    nodes = [om.Node(x, names, names, {x: x}, name=x, domain=x, overload=x) for x in names]
    graph = om.Graph(nodes, "my-graph", ports, [om.ValueInfo(name) for name in names])
    assert back(graph) == graph
    assert om.from_proto(onnx.parser.parse_graph(om.dumps(graph, "onnxtxt").decode())) == graph


def test_floats_keep_their_type_and_bits():
    odd = [-np.inf, np.nan, -np.nan, -0.0, 16777216.0, 1.0000001, 1e-45, 7.038531e-26]
    values = np.random.default_rng(0).integers(0, 0x7F800000, 40_000, np.uint32).view(np.float32)
    node = om.Node("A", attributes={"whole": 3.0, "odd": odd, "many": values})
    with np.printoptions(legacy="1.13"):
        assert back(node) == node


@pytest.mark.parametrize(
    "digits",
    [
        "1.00000005960464477539062500001",
        "1.000000059604644775390625",
        "-1.00000017881393432617187499999",
        "3.4028235677973366e38",
        "7.0064923216240853546186479164495807e-46",
        "1e-999",
    ],
)
def test_digits_are_rounded_once(digits):
    text = f"y = A <a = {digits}, b = float[1] {{{digits}}}> ()"
    assert node_from(text) == om.from_proto(onnx.parser.parse_node(text))


def is_read(data, codec):
    try:
        om.loads(data, codec, type=om.Node)
    except om.DecodeError as error:
        reason = str(error)
    else:
        return True
    assert "nested more than 100" in reason
    return False


@pytest.mark.parametrize(
    "inside",
    [
        "g () => () {}",
        "g (x) => () {}",
        "g (float[] x) => () {}",
        "g (float x) => () {}",
        "g () => (float[1] x) {}",
        "g () => () <float[1] x = {1}> {}",
        'g () => () <float[1] x = ["a": "b"]> {}',
        "g () => () { = A() }",
        "g (seq(seq()) x) => () {}",
        "seq(float[1])",
        "float[1] {1}",
    ],
)
@pytest.mark.slow
def test_the_depth_limit_is_that_of_binary(inside):
    text, outcomes = f"= A <a = {inside}> ()", set()
    data = om.dumps(node_from(text))
    for _ in range(34):
        text = f"= A <a = g () => () {{ {text} }}> ()"
        data = delimited(5, delimited(6, delimited(1, data)))
        outcomes.add(accepted := is_read(text, "onnxtxt"))
        assert accepted == is_read(data, "pure")
    assert outcomes == {True, False}


@pytest.mark.parametrize("opening", ["seq(", "g () => () { y = A <a = [", "map(int8, "])
def test_endless_nesting_is_refused(opening):
    assert not is_read("y = A <a = " + opening * 100_000, "onnxtxt")
