"""The pure codec's short cuts give what the official runtime gives."""

import weakref

import attrs
import pytest

import onnxmodel as om
from onnxmodel_backends.pure import short_cuts
from onnxmodel_backends.pure.level import Level
from onnxmodel_backends.pure.short_cuts import writing
from tests.backends.test_law import assert_lawful
from tests.backends.wire_bytes import delimited

FIRST = om.Node("Neg", ["x"], ["a"])  # the short cut starts at the second node
PLAIN = [
    om.Node("Elu", ["a"], ["b"], {"alpha": -0.0}, name="n"),
    om.Node("Pad", ["b", "", "x"], ["c", ""], {"mode": "édge", "k": -3, "s": ""}),
    om.Node("Long", ["c" * 127], ["d" * 127], {"i": 300}),
    om.Node("Bare"),
]
OTHERS = [
    om.Node("Neg", ["é"], ["b"]),
    om.Node("Neg", ["a" * 128], ["b"]),
    om.Node("Neg", ["a"] * 400, ["b"]),
    om.Node("Neg", ["a"], ["b"], name=""),
    om.Node("", ["a"], ["b"]),
    om.Node("Neg", domain="d"),
    om.Node("Neg", attributes={"nan": float("nan")}),
    om.Node("Neg", attributes={"": 1}),
    om.Node("Neg", attributes={"bytes": b"\xff"}),
    om.Node("Neg", attributes={"long": "x" * 128}),
    om.Node("Neg", attributes=[om.Attribute("i", 1, doc_string="d")]),
    om.Node("Neg", attributes=[om.Attribute("i", 1, unknown_fields=b"\xf8\x01\x02")]),
]
TYPE = om.TensorType("float32", ["n", 2])
INFOS = {
    om.ValueInfo("b", TYPE): True,
    om.ValueInfo("é" * 63, TYPE): True,
    om.ValueInfo("b" * 128, TYPE): False,
    om.ValueInfo("", TYPE): False,
    om.ValueInfo("b"): False,
    om.ValueInfo("b", om.TensorType("int8")): True,
    om.ValueInfo("b", om.TensorType("bool", [])): True,
    om.ValueInfo("b", om.TensorType("int8", [None, 0, -1, 2**40, "", "é", None])): True,
    om.ValueInfo("b", om.TensorType("int8", ["n" * 128])): False,
    om.ValueInfo("b", om.TensorType("int8", [om.Dim(2, "DATA_BATCH")])): False,
    om.ValueInfo("b", om.TensorType("int8", [om.Dim("n", unknown_fields=b"\x20\x01")])): False,
    om.ValueInfo("b", om.TensorType("int8", [2], denotation="IMAGE")): False,
    om.ValueInfo("b", om.TensorType(0, [2])): False,
    om.ValueInfo("b", om.TensorType(99, [2])): False,
    om.ValueInfo("b", om.SparseTensorType("int8", [2])): False,
    om.ValueInfo("b", om.SequenceType(TYPE)): False,
    om.ValueInfo("b", TYPE, doc_string="d"): False,
}


def slots(obj):
    return {field.name: getattr(obj, field.name) for field in attrs.fields(type(obj))}


@pytest.mark.parametrize("cls", [om.Graph, om.Function])
@pytest.mark.parametrize("node", PLAIN + OTHERS, ids=range(len(PLAIN + OTHERS)))
def test_only_a_plain_node_takes_the_short_cut_and_any_comes_back_whole(cls, node, monkeypatch):
    taken, unfrozen = [], short_cuts.nodes._UnfrozenNode
    monkeypatch.setattr(short_cuts.nodes, "_UnfrozenNode", lambda: taken.append(1) or unfrozen())
    data = om.dumps(cls(nodes=[FIRST, node]))
    assert slots(om.loads(data, type=cls).nodes[1]) == slots(node)
    assert len(taken) == (node in PLAIN)
    assert assert_lawful(data, cls)


def test_a_change_to_any_byte_is_accepted_and_refused_alike():
    nodes = [FIRST, *PLAIN[:2], PLAIN[0], om.Node("Neg")]
    types = [TYPE, TYPE, om.TensorType("int8", ["m", 300, None]), om.TensorType("bool"), TYPE]
    data = om.dumps(om.Graph(nodes, "g", value_infos=[om.ValueInfo("v", x) for x in types]))
    verdicts = {
        assert_lawful(data[:at] + bytes([new % 256]) + data[at + 1 :], om.Graph)
        for at, old in enumerate(data)
        for new in (0, 8, 10, 18, 42, 255, old - 1, old + 1, old + 128)
    }
    assert verdicts == {True, False}


def test_an_attribute_past_the_depth_limit_is_refused():
    def nested(depth, last):
        data = om.dumps(om.Graph([FIRST, last]))
        for _ in range(depth):
            data = delimited(1, delimited(5, delimited(6, data)))
        return data

    assert assert_lawful(nested(33, om.Node("Bare")), om.Graph)
    assert not assert_lawful(nested(33, PLAIN[0]), om.Graph)


def test_a_type_past_the_depth_limit_is_refused():
    def nested(last):
        data = om.dumps(om.Graph(value_infos=[om.ValueInfo("a"), om.ValueInfo("b", last)]))
        for _ in range(32):
            data = delimited(1, delimited(5, delimited(6, data)))
        return data

    assert assert_lawful(nested(om.TensorType("int8", [])), om.Graph)
    assert not assert_lawful(nested(TYPE), om.Graph)


@pytest.mark.parametrize("info", INFOS, ids=range(len(INFOS)))
def test_only_plain_value_info_takes_the_short_cut_and_any_comes_back_whole(info, monkeypatch):
    taken, unfrozen = [], short_cuts.value_infos._UnfrozenInfo
    monkeypatch.setattr(
        short_cuts.value_infos, "_UnfrozenInfo", lambda: taken.append(1) or unfrozen()
    )
    data = om.dumps(om.Graph(value_infos=[om.ValueInfo("a", TYPE), info]))
    found = om.loads(data, type=om.Graph).value_infos[1]
    assert slots(found) == slots(info)
    if INFOS[info]:
        assert slots(found.type) == slots(om.loads(om.dumps(info.type), type=om.ValueType))
    assert len(taken) == INFOS[info]
    assert assert_lawful(data, om.Graph)


def test_a_large_graph_is_freed_at_once():
    nodes = [om.Node("Elu", [f"v{i}"], [f"v{i + 1}"], {"alpha": i / 8}) for i in range(20_002)]
    loaded = om.loads(om.dumps(om.Graph(nodes)), type=om.Graph)
    assert loaded.nodes == tuple(nodes)
    last = weakref.ref(loaded.nodes[-1].attributes[0])
    del loaded
    assert last() is None


def official(obj):
    return om.dumps(obj, "protobuf")


UNKNOWN = b"\xf8\x01\x02"
NOT_PLAIN_TO_WRITE = [
    om.Node("Neg", doc_string="d"),
    om.Node("Neg", overload="o"),
    om.Node("Neg", domain=""),
    om.Node("Neg", metadata_props={"k": "v"}),
    om.Node("Neg", device_configurations=[om.NodeDeviceConfiguration("c")]),
    om.Node("Neg", unknown_fields=UNKNOWN),
    om.Node(),
    om.Node("Neg", attributes=[om.Attribute("i", type="int", ref_attr_name="r")]),
    om.Node("Neg", attributes=[om.Attribute("i", 1, ref_attr_name="r")]),
    om.Node("Neg", attributes=[om.Attribute("i", 1, doc_string="")]),
    om.Node("Neg", attributes=[om.Attribute("i", 1, stray_values=[om.StrayValue(1.0, "float")])]),
    om.Node("Neg", attributes=[om.Attribute(value=1)]),
    om.Node("Neg", attributes={"ints": [1]}),
]


@pytest.mark.parametrize("index", range(len(PLAIN + OTHERS + NOT_PLAIN_TO_WRITE)))
def test_a_node_is_written_as_the_official_runtime_does_or_left_to_the_general_loop(index):
    node = [*PLAIN, *OTHERS, *NOT_PLAIN_TO_WRITE][index]
    is_plain = index < len(PLAIN) or len(node.inputs) == 400  # its size is no matter in writing
    found = writing.node_bytes(node, Level(None, om.EncodeError))
    assert found == (official(node) if is_plain else b"")
    assert om.dumps(om.Graph([node, node])) == official(om.Graph([node, node]))


INFOS_TO_WRITE = INFOS | {
    om.ValueInfo("c", TYPE, doc_string=""): False,
    om.ValueInfo("c", TYPE, metadata_props={"k": "v"}): False,
    om.ValueInfo("c", TYPE, unknown_fields=UNKNOWN): False,
    om.ValueInfo(type=om.TensorType("int8")): False,
    om.ValueInfo("c", om.TensorType("int8", [2], denotation="")): False,
    om.ValueInfo("c", om.TensorType("int8", [1] * 40)): False,
    **{
        om.ValueInfo("c", om.TensorType("int8", [2], **{name: UNKNOWN})): False
        for name in ("unknown_fields", "kind_unknown_fields", "shape_unknown_fields")
    },
}


@pytest.mark.parametrize("info", INFOS_TO_WRITE, ids=range(len(INFOS_TO_WRITE)))
def test_value_info_is_written_as_the_official_runtime_does_or_left_to_the_general_loop(info):
    found = writing.info_bytes(info, Level(None, om.EncodeError))
    assert found == (official(info) if INFOS_TO_WRITE[info] else b"")
    graph = om.Graph(value_infos=[info, info])
    assert om.dumps(graph) == official(graph)


@pytest.mark.parametrize(
    ("depth", "fits", "too_deep"),
    [
        (33, om.Graph([om.Node("Bare")]), om.Graph(PLAIN[:1])),
        (
            32,
            om.Graph(inputs=[om.ValueInfo("a", om.TensorType("int8", []))]),
            om.Graph(inputs=[om.ValueInfo("a", TYPE)]),
        ),
    ],
)
def test_nothing_plain_is_written_past_the_depth_limit(depth, fits, too_deep):
    def nested(graph):
        for _ in range(depth):
            graph = om.Graph([om.Node("If", attributes={"g": graph})])
        return graph

    assert assert_lawful(om.dumps(nested(fits)), om.Graph)
    with pytest.raises(om.EncodeError, match="deep"):
        om.dumps(nested(too_deep))
