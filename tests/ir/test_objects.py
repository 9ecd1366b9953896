import copy
import gc
import inspect
import math
import pickle
import weakref

import attrs
import numpy as np
import onnx
import pytest
from hypothesis import given

import onnxmodel as om
from onnxmodel.testing import strategies
from tests import models


def test_constructors_store_one_form():
    loose = om.Node(np.str_("Pad"), iter(["x"]), ["y"], {"pads": [np.int8(1), 2], "mode": b"edge"})
    exact = om.Node(
        "Pad", ("x",), ("y",), (om.Attribute("pads", (1, 2)), om.Attribute("mode", "edge"))
    )
    assert loose == exact
    assert hash(loose) == hash(exact)
    assert type(loose.op_type) is str
    assert [type(pad) for pad in loose.get("pads")] == [int, int]
    assert om.TensorType(np.float32, [np.int64(2), om.Dim("n")]).shape == (2, "n")
    assert dict(om.Model(opset_imports={"": 21}).opset_imports) == {"": 21}


@pytest.mark.parametrize(
    ("make", "place"),
    [
        (lambda: om.Node("Relu", "x"), "Node.inputs"),
        (lambda: om.Node("Relu", {"x"}), "Node.inputs"),
        (lambda: om.Node("Relu", [1]), "Node.inputs"),
        (lambda: om.Node("Relu", name=None), "Node.name"),
        (lambda: om.Node("Relu", attributes={"a": object()}), "attribute 'a'"),
        (lambda: om.Node("Relu", attributes={"a": [1, "b"]}), "attribute 'a'"),
        (lambda: om.Node("Relu", attributes={"a": None}), "attribute 'a'"),
        (lambda: om.Attribute("a", 1.5, "int"), "attribute 'a'"),
        (lambda: om.Graph([om.Tensor()]), "Graph.nodes"),
        (lambda: om.Model(om.Node()), "Model.graph"),
        (lambda: om.Model(ir_version=1.0), "Model.ir_version"),
        (lambda: om.TensorType("float32", [1.5]), "TensorType.shape"),
        (lambda: om.TensorType("float32", [True]), "TensorType.shape"),
        (lambda: om.Tensor("int64", [1], int64_data=[1.5]), "Tensor.int64_data"),
        (lambda: om.replace(om.Node(), inputs="x"), "Node.inputs"),
        (lambda: om.replace(om.Node(), nmae="x"), "no field 'nmae'"),
    ],
)
def test_a_wrong_type_raises_at_once_and_names_the_field(make, place):
    with pytest.raises(TypeError, match=place):
        make()


@pytest.mark.parametrize(
    "make",
    [
        lambda: om.Attribute("a", 2**63),
        lambda: om.Attribute("a", []),
        lambda: om.TensorType("flaot32"),
        lambda: om.Node(name="\ud800"),
        lambda: om.Tensor("int32", [1], int32_data=[2**31]),
    ],
)
def test_a_value_that_no_file_could_hold_is_refused(make):
    with pytest.raises(ValueError, match=r"Attribute|attribute|Type|Node|Tensor"):
        make()


@pytest.mark.parametrize(
    ("value", "kind", "stored"),
    [
        ([1, 2.5], "FLOATS", (1.0, 2.5)),
        (np.True_, "INT", 1),
        (np.float32(1), "FLOAT", 1.0),
        (np.int64(1), "INT", 1),
        (0.1, "FLOAT", float(np.float32(0.1))),
        (1e39, "FLOAT", math.inf),
        (range(2), "INTS", (0, 1)),
        (b"\xff", "STRING", "\udcff"),
        (np.array(1), "TENSOR", om.Tensor("int64", [], int64_data=[1])),
    ],
)
def test_an_attribute_takes_its_type_from_its_value(value, kind, stored):
    for attribute in (om.Attribute("a", value), om.Node(attributes={"a": value}).attributes[0]):
        assert (attribute.type.name, attribute.value) == (kind, stored)
        assert type(attribute.value) is type(stored)


def test_replacing_a_value_keeps_the_type_only_if_it_fits():
    alpha = om.Attribute("a", 0.5)
    assert om.replace(alpha, value=1) == om.Attribute("a", 1.0)
    assert om.replace(alpha, value=[1]) == om.Attribute("a", [1])


def test_floats_compare_by_bits():
    assert om.Attribute("a", math.nan) == om.Attribute("a", float("nan"))
    assert hash(om.Attribute("a", [math.nan])) == hash(om.Attribute("a", [float("nan")]))
    assert om.Attribute("a", 0.0) != om.Attribute("a", -0.0)
    assert om.Attribute("a", math.nan) != om.Attribute("a", -math.nan)
    assert om.Attribute("a", 1) != om.Attribute("a", 1.0)


def test_presence_is_kept_but_is_not_part_of_equality():
    written, left_off = om.Node("Relu", domain=""), om.Node("Relu")
    assert written == left_off
    assert [om.has(node, "domain") for node in (written, left_off)] == [True, False]
    assert om.to_proto(om.replace(written, name="n")).HasField("domain")
    assert not om.to_proto(left_off).HasField("domain")
    proto3 = om.from_proto(onnx.AttributeProto(name="axis", type=onnx.AttributeProto.INT))
    assert proto3 == om.Attribute("axis", 0)
    assert not om.has(proto3, "value")
    assert not om.has(om.replace(proto3, name="other"), "value")


def test_unknown_fields_are_part_of_equality():
    assert om.Node("Relu", unknown_fields=b"\xf8\x07\x01") != om.Node("Relu")


def test_replace_shares_the_rest():
    model = models.branching()
    changed = om.replace(model, doc_string="new")
    assert changed.graph is model.graph
    assert (model.doc_string, changed.doc_string) == ("", "new")


@given(strategies.messages())
def test_objects_are_frozen_and_survive_pickling(obj):
    back = pickle.loads(pickle.dumps(obj))
    assert back == obj
    assert hash(back) == hash(obj)
    assert om.dumps(back) == om.dumps(obj)
    assert copy.deepcopy(obj) is obj
    assert not hasattr(obj, "__dict__")
    with pytest.raises(attrs.exceptions.FrozenInstanceError):
        obj.unknown_fields = b""


@pytest.mark.parametrize(
    "error",
    [om.DecodeError("bad", "graph", 3), om.EncodeError("bad", "graph"), om.BuildError("bad")],
)
def test_errors_pickle(error):
    back = pickle.loads(pickle.dumps(error))
    assert (type(back), str(back), vars(back)) == (type(error), str(error), vars(error))


def test_objects_are_freed_though_the_collector_does_not_track_them():
    node = om.Node("Relu", attributes={"a": 1})
    references = [weakref.ref(node), weakref.ref(node.attributes[0])]
    cycle = [node]
    cycle.append(cycle)
    del node, cycle
    gc.collect()
    assert [reference() for reference in references] == [None, None]


def test_objects_can_be_matched():
    match om.Node("Relu", ["x"], ["y"]):
        case om.Node("Relu", [source], name=""):
            assert source == "x"
        case _:
            pytest.fail("no match")


def test_constructors_show_their_signature():
    assert list(inspect.signature(om.Node).parameters)[:3] == ["op_type", "inputs", "outputs"]


def test_a_repr_is_short_whatever_the_size():
    node = om.Node("x" * 10**5, ["y"] * 10**5, attributes={"a": range(10**5), "b": np.zeros(10**6)})
    model = models.model_of([node] * 3, doc_string="z" * 10**5)
    assert all(len(repr(obj)) < 700 for obj in (model, model.graph, node, *node.attributes))


@pytest.mark.parametrize("code", range(1, 29))
def test_data_types_convert_as_onnx_does(code):
    dtype, expected = om.DataType(code), onnx.helper.tensor_dtype_to_np_dtype(code)
    assert dtype.name == onnx.TensorProto.DataType.Name(code)
    assert dtype.numpy() == expected
    assert om.DataType(dtype.name) is om.DataType(expected) is om.DataType(str(dtype)) is dtype


def test_an_unknown_data_type_keeps_its_code():
    tensor = om.loads(onnx.TensorProto(data_type=99).SerializeToString(), type=om.Tensor)
    assert (int(tensor.dtype), tensor.dtype.known) == (99, False)
    assert om.to_proto(tensor).data_type == 99
