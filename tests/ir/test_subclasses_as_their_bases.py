"""Tables that go by class treat a user's subclass as the class that it extends."""

import attrs
import pytest

import onnxmodel as om
from onnxmodel.ops.ir_versions import lowest_ir_version


@attrs.frozen(eq=False)
class MarkedNode(om.Node):
    mark: int = attrs.field(default=0, kw_only=True)


@attrs.frozen(eq=False)
class MarkedFunction(om.Function):
    mark: int = attrs.field(default=0, kw_only=True)


@attrs.frozen(eq=False)
class MarkedModel(om.Model):
    mark: int = attrs.field(default=0, kw_only=True)


@attrs.frozen(eq=False)
class MarkedTensor(om.Tensor):
    mark: int = attrs.field(default=0, kw_only=True)


def noted_model():
    node = MarkedNode("Relu", ["x"], ["y"], metadata_props={"layer": "1"})
    return om.Model(om.Graph([node], "g"))


def test_the_ir_version_has_room_for_what_a_subclass_holds():
    assert lowest_ir_version(noted_model()) == 10
    assert lowest_ir_version(om.Model(functions=[MarkedFunction("f")])) == 8


def test_onnxtxt_warns_of_what_a_subclass_loses():
    with pytest.warns(om.LossWarning, match="the metadata_props of a Node"):
        om.dumps(noted_model(), "onnxtxt")


def test_onnxtxt_writes_a_subclass_in_its_own_syntax():
    graph = om.Graph([om.Node("Relu", ["x"], ["y"])], "g")
    text = om.dumps(MarkedModel(graph, mark=1), "onnxtxt")
    assert om.loads(text, "onnxtxt") == om.Model(graph)


def test_a_sequence_or_an_optional_keeps_a_subclass_of_tensor_as_it_is():
    tensor = MarkedTensor("float32", [1], name="t", float_data=[1])
    assert om.SequenceValue.from_python([tensor]).tensors[0] is tensor
    assert om.OptionalValue.from_python(tensor).tensor is tensor


def test_check_knows_the_ir_version_that_a_subclass_of_a_type_needs():
    class MarkedOptional(om.OptionalType):
        pass

    def problems(cls):
        port = om.ValueInfo("x", cls(om.TensorType("float32", [1])))
        graph = om.Graph([], "g", inputs=[port], outputs=[port])
        return len(om.check(om.Model(graph, ir_version=7, opset_imports={"": 13})))

    assert problems(MarkedOptional) == problems(om.OptionalType) > 0
