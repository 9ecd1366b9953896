"""The text syntax beside `onnx.parser` and `onnx.printer`."""

import random
import re
import warnings

import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

import onnxmodel as om
from onnxmodel.testing import samples, strategies
from tests import oracle
from tests.backends.test_law import MUTATIONS

PARSERS = {
    om.Model: onnx.parser.parse_model,
    om.Graph: onnx.parser.parse_graph,
    om.Function: onnx.parser.parse_function,
    om.Node: onnx.parser.parse_node,
}
EVERY_RULE = r"""
# A comment, with "a quote
<ir_version: 10, opset_import: ["": 21], opset_import: ["my.ops": 1], producer_name: "p",
 producer_version: "1", domain: "d", model_version: -3, doc_string: "a \"b\" \\ \n # é",
 metadata_props: ["k": "v", "k": ""]>
"my graph" (float[N, ?, "a b", -1] x, int64[2] d = {1, -2}, bool c, untyped, float[] any,
    seq(map(int64, optional(double[1]))) s, sparse_tensor(float[2]) p, opaque(a.b, c) o,
    opaque(n) q, opaque() r, opaque("d",) t, seq() e, map(undefined,) m) => (undefined[] "y:0")
<float[3] w = {1, -2.5e-3, # inside
    -INF}, string[2] names = {"a", "\""}, uint64 big = {18446744073709551615},
 float16[1] h = {15360}, double[2] f = {1., nan}, complex64[1] z = {1, 2},
 int4[3] n = {33, 3}, float[2] v, uint8[0] no = {},
 float[4] far = ["location": "w.bin", "offset": "0"]>
{
  [first] a, , b, = my.ops.F:fast <i = 1, f = 2.0, g: float = -0, s = "t", n = -nan> (x, , "", d,)
  ["second one"] "y:0" = If(c) <then_branch = yes () => (float t) { t = Neg(x) },
    else_branch: graph = no => (u) <float k = {7.038531e-26}> { u = "odd op"(k) }>
  [] = Op <is = [1, 2], fs = [1.5, 2, Infinity], ss = ["a"], none: ints = [], one: int = [1],
    t = float[1] {1}, named = int32 n = {007}, bare = float[1] n,
    ty = seq(float), e = bool = ["a": "b"]> ()
}
<domain: "my.ops", overload: "fast", opset_import: ["": 21], doc_string: "f">
F <i, f: float = 1, "s t" = "u"> (float[2] a, seq, b) => (int64 c) <float[1] inner> {
  c = Op <k: ints = @i, j = @"s t"> (a)
}
G () => () {}
"""


def theirs(text, cls=om.Model):
    return om.from_proto(PARSERS[cls](text))


def written(obj):
    """The text, and whether a loss was warned of."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        data = om.get_codec("onnxtxt").encode(obj)
    assert all(warning.category is om.LossWarning for warning in caught)
    return data.decode(), bool(caught)


def survives(obj):
    """Both parsers read the text, and give the object back unless there was a warning."""
    text, warned = written(obj)
    ours = om.get_codec("onnxtxt").decode(text.encode(), type(obj))
    assert warned != (ours == obj == theirs(text, type(obj)))
    return not warned


def survives_in_onnx(proto):
    try:
        return theirs(onnx.printer.to_text(proto)) == om.from_proto(proto)
    except (onnx.parser.ParseError, UnicodeError):
        return False


def count_survivors(protos):
    """How many come back equal through this codec, and how many through onnx alone."""
    ours = onnx_alone = 0
    for proto in protos:
        kept, kept_by_onnx = survives(om.from_proto(proto)), survives_in_onnx(proto)
        assert kept or not kept_by_onnx
        if kept_by_onnx:
            assert om.loads(onnx.printer.to_text(proto), "onnxtxt") == om.from_proto(proto)
        ours, onnx_alone = ours + kept, onnx_alone + kept_by_onnx
    return ours, onnx_alone, len(protos)


def test_every_rule_is_read_as_onnx_reads_it():
    model = om.loads(EVERY_RULE, "onnxtxt")
    assert model == theirs(EVERY_RULE)
    for part in (model, model.graph, *model.functions, *model.graph.nodes):
        assert survives(part)


def test_a_field_is_warned_of_exactly_when_it_is_lost():
    holders = {
        om.Attribute: lambda part: om.Node(attributes=[part]),
        om.Tensor: lambda part: om.Graph(initializers=[part]),
        om.ValueInfo: lambda part: om.Graph(inputs=[part]),
        om.ValueType: lambda part: om.Graph(inputs=[om.ValueInfo("x", part)]),
    } | dict.fromkeys(PARSERS, lambda part: part)
    parts = [*samples.every_field().values(), *samples.awkward().values()]
    kept = [survives(hold(x)) for cls, hold in holders.items() for x in parts if isinstance(x, cls)]
    assert min(kept.count(True), kept.count(False)) > 30


@pytest.mark.parametrize("cls", PARSERS)
@given(data=st.data())
@pytest.mark.slow
def test_onnx_reads_whatever_is_written(cls, data):
    survives(data.draw(strategies.messages(cls) | strategies.messages(cls, plain=True)))


@pytest.mark.parametrize("dtype", [dtype for dtype in om.DataType if dtype], ids=str)
@pytest.mark.slow
def test_every_data_type_survives(dtype):
    if dtype == "string":
        tensor = om.Tensor.from_numpy(["", 'é"\\\r\n'])
    elif dtype == "bool":  # any other byte is no bool, and is written with a warning
        tensor = om.Tensor(dtype, [2, 20], raw_data=bytes(random.Random(0).choices([0, 1], k=40)))
    else:  # no byte with all its low bits set, and so no float32 or float64 NaN
        raw = bytes(random.Random(0).choices([b for b in range(256) if ~b & 127], k=5 * dtype.bits))
        tensor = om.Tensor(dtype, [2, 20], raw_data=raw)
    assert survives(om.Graph([om.Node(attributes={"a": tensor})], initializers=[tensor]))


@pytest.mark.slow
def test_mutated_text_that_onnx_reads_is_read_alike():
    chance, both = random.Random(5), 0
    tokens = re.findall(r'"(?:[^"\\\n]|\\.)*"|[\w.-]+|\s+|.', EVERY_RULE)
    for _ in range(MUTATIONS // 10):
        changed = list(tokens)
        at = chance.randrange(len(tokens))
        changed[at : at + chance.randrange(3)] = chance.choices(tokens, k=chance.randrange(3))
        text = "".join(changed)
        try:
            expected = theirs(text)
        except (onnx.parser.ParseError, UnicodeError):
            expected = None
        try:
            model = om.loads(text, "onnxtxt")
        except om.DecodeError as error:
            model, reason = None, str(error)
            assert re.match(r"line \d+, column \d+: expected ", reason)
        if expected is None or has_emptied_list(expected):
            continue
        if loses_part_of(text, expected):
            assert model is None, text
        else:
            assert model == expected, text
            both += 1
    assert both > MUTATIONS // 100


def loses_part_of(text, model):
    """`onnx.parser` takes a type among numbers, and an entry with more bits than int4s have."""
    for tensor in om.walk(model, om.Tensor):
        if tensor.dtype == "int4" and len(tensor.int32_data):
            ends_in_a_half = tensor.size == 2 * len(tensor.int32_data) - 1
            if max(tensor.int32_data) > 255 or (ends_in_a_half and tensor.int32_data[-1] > 15):
                return True
    return bool(re.search(r"= \[float, \d", text))


def has_emptied_list(model):
    """`onnx.parser` drops the tensors, graphs, types and references that are in a list."""
    return any(not (x.type or x.ref_attr_name) for x in om.walk(model, om.Attribute))


@pytest.mark.slow
def test_the_generated_models():
    assert count_survivors([case.model for case in oracle.generated_cases()]) == (2228,) * 3


@pytest.mark.corpus
def test_the_corpus():
    protos = [onnx.load(path, load_external_data=False) for path in oracle.corpus("*.onnx")]
    assert count_survivors(protos) == (698, 698, 701)
