"""The pure decoder's short cuts give what the official runtime gives."""

import gc
import weakref

import attrs
import pytest

import onnxmodel as om
from onnxmodel_backends.pure import short_cuts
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
    taken, draft = [], short_cuts.nodes._NodeDraft
    monkeypatch.setattr(short_cuts.nodes, "_NodeDraft", lambda: taken.append(1) or draft())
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
    taken, draft = [], short_cuts.value_infos._InfoDraft
    monkeypatch.setattr(short_cuts.value_infos, "_InfoDraft", lambda: taken.append(1) or draft())
    data = om.dumps(om.Graph(value_infos=[om.ValueInfo("a", TYPE), info]))
    found = om.loads(data, type=om.Graph).value_infos[1]
    assert slots(found) == slots(info)
    if INFOS[info]:
        assert slots(found.type) == slots(om.loads(om.dumps(info.type), type=om.ValueType))
    assert len(taken) == INFOS[info]
    assert assert_lawful(data, om.Graph)


def test_a_large_graph_is_hidden_from_the_collector_and_still_freed():
    nodes = [om.Node("Elu", [f"v{i}"], [f"v{i + 1}"], {"alpha": i / 8}) for i in range(20_002)]
    loaded = om.loads(om.dumps(om.Graph(nodes)), type=om.Graph)
    assert loaded.nodes == tuple(nodes)
    assert not gc.is_tracked(loaded.nodes[-1])
    last = weakref.ref(loaded.nodes[-1].attributes[0])
    del loaded
    assert last() is None
