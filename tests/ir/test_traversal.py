import pytest
from google.protobuf.message import Message
from hypothesis import given

import onnxmodel as om
from onnxmodel.testing import strategies
from tests import models


def count_in_proto(proto, name):
    total = proto.DESCRIPTOR.name == name
    for field, value in proto.ListFields():
        if field.message_type:
            items = [value] if isinstance(value, Message) else value
            total += sum(count_in_proto(item, name) for item in items)
    return total


@given(strategies.messages())
def test_walk_and_transform_meet_what_the_official_message_holds(obj):
    proto = om.to_proto(obj)
    for cls, name in [
        (om.Tensor, "TensorProto"),
        (om.Graph, "GraphProto"),
        (om.ValueType, "TypeProto"),
    ]:
        met = []
        assert om.transform(obj, cls, lambda item, met=met: met.append(item) or item) is obj
        assert len(met) == len(list(om.walk(obj, cls))) == count_in_proto(proto, name)


def test_walk_goes_in_order_and_can_stop_at_the_outermost():
    model = models.branching()
    outer = ["Relu", "Exp", "Mul", "If"]
    assert [n.op_type for n in om.walk(model, om.Node)] == [*outer, "Add", "Neg", "Abs"]
    assert [n.op_type for n in om.walk(model, om.Node, nested=False)] == outer


def test_transform_replaces_splits_and_removes_and_shares_the_rest():
    def edit(node):
        return {"Mul": None, "Neg": [node, om.Node("New")]}.get(node.op_type, node)

    model = models.branching()
    edited = om.transform(model, om.Node, edit)
    assert [n.op_type for n in om.walk(edited, om.Node)] == [
        "Relu",
        "Exp",
        "If",
        "Add",
        "Neg",
        "New",
        "Abs",
    ]
    assert edited.graph.nodes[0] is model.graph.nodes[0]
    assert edited.graph.nodes[-1].get("then_branch") is model.graph.nodes[-1].get("then_branch")
    assert edited.graph.initializers is model.graph.initializers


def test_transform_refuses_what_does_not_fit():
    with pytest.raises(TypeError, match="graph holds one object"):
        om.transform(models.adder(), om.Graph, lambda graph: [graph, graph])
    with pytest.raises(TypeError, match=r"Graph\.nodes"):
        om.transform(models.adder(), om.Node, lambda node: om.Tensor())


def test_a_denoted_dimension_is_found_among_plain_ones():
    known = om.TensorType("float32", [None, 3, om.Dim(4, "DATA_CHANNEL")])
    assert om.transform(known, om.Dim, lambda dim: dim.value).shape == (None, 3, 4)
