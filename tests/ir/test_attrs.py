"""The classes with the tools of attrs and cattrs, and as bases of a user's classes."""

import copy
import pickle

import attrs
import cattrs
import numpy as np
import pytest
from hypothesis import given

import onnxmodel as om
from onnxmodel.testing import strategies


def copy_replace(obj, **changes):
    if hasattr(copy, "replace"):
        return copy.replace(obj, **changes)
    return type(obj).__replace__(obj, **changes)


each_replace = pytest.mark.parametrize("change", [attrs.evolve, copy_replace])


@each_replace
@given(obj=strategies.messages())
def test_a_copy_has_the_bytes_that_replace_gives(change, obj):
    assert om.dumps(change(obj)) == om.dumps(obj)
    changes = {"unknown_fields": b"\xf8\x07\x01"}
    assert om.dumps(change(obj, **changes)) == om.dumps(om.replace(obj, **changes))


@each_replace
@pytest.mark.parametrize(
    ("obj", "changes"),
    [
        (om.Node("Relu", domain=""), {"name": "n"}),
        (om.Node("Relu", domain=""), {"domain": "mine"}),
        (om.Node("Relu", name="n"), {"name": ""}),
        (om.Attribute("a", 0.5), {"value": [1]}),
        (om.Tensor("float32", [1], raw_data=bytes(4)), {"float_data": [2]}),
        (om.Omitted(3), {"size": 4}),
    ],
)
def test_a_change_means_what_it_means_to_replace(change, obj, changes):
    assert pickle.dumps(change(obj, **changes)) == pickle.dumps(om.replace(obj, **changes))


@each_replace
def test_a_copy_of_an_external_tensor_keeps_its_weights(change, tmp_path):
    om.save(om.Tensor.from_numpy(np.arange(999), "w"), tmp_path / "t", external_data=True)
    tensor = om.load(tmp_path / "t", type=om.Tensor)
    assert tensor.data_location
    assert change(tensor, name="v").numpy()[-1] == 998


@given(strategies.messages())
def test_plain_cattrs_gives_back_an_equal_object(obj):
    assert cattrs.structure(cattrs.unstructure(obj), type(obj)) == obj


def test_plain_cattrs_leaves_whole_what_it_could_not_rebuild():
    sparse = om.SparseTensorType("float32", ["n"])
    assert cattrs.unstructure(om.ValueInfo("x", sparse))["type"] is sparse
    node = cattrs.unstructure(om.Node("Elu", attributes={"alpha": 0.5}))
    assert node["attributes"][0]["value"] == 0.5


@pytest.mark.parametrize("options", [{}, {"eq": False}, {"slots": False}])
def test_a_subclass_may_add_fields_validators_and_factories(options):
    @attrs.frozen(**options)
    class Costed(om.Node):
        cost: int = attrs.field(default=3, validator=attrs.validators.ge(0))
        tags: "Unseen" = attrs.field(factory=list, converter=tuple)  # noqa: F821
        cls: object = None
        double: int = attrs.field(init=False)

        def __attrs_post_init__(self):
            object.__setattr__(self, "double", self.cost * 2)

    node = Costed("Relu", ["x"], ["y"], {}, 5, cls=[])
    assert (node.inputs, node.cost, node.tags, node.cls, node.double) == (("x",), 5, (), [], 10)
    assert om.replace(node, cost=1).double == attrs.evolve(node, cost=1).double == 2
    assert Costed(cost=1) == Costed(cost=1, domain="") != Costed(cost=2)
    assert [om.has(Costed(**given), "cost") for given in ({}, {"cost": 3}, {"cost": 0})] == [
        False,
        True,
        True,
    ]
    for make in (Costed, lambda **changes: om.replace(node, **changes)):
        with pytest.raises(ValueError, match="'cost' must be >= 0"):
            make(cost=-1)
    graph = om.Graph([om.Node("Abs"), node])
    assert list(om.walk(graph, Costed)) == [node]
    assert om.dumps(node) == om.dumps(om.Node("Relu", ["x"], ["y"]))


def test_a_field_that_is_declared_again_is_still_checked():
    @attrs.frozen
    class Relu(om.Node):
        op_type: str = "Relu"

    assert om.loads(om.dumps(Relu()), type=om.Node) == om.Node("Relu")
    with pytest.raises(TypeError, match=r"Relu\.op_type"):
        Relu(op_type=1)


def test_an_added_field_counts_where_a_class_has_its_own_equality():
    @attrs.frozen(eq=False)
    class Tagged(om.Tensor):
        tag: str = ""

    assert Tagged(tag="a") == Tagged(tag="a") != Tagged(tag="b")


def test_a_subclass_keeps_its_own_constructor():
    @attrs.frozen
    class Relu(om.Node):
        def __init__(self, source):
            self.__attrs_init__("Relu", [source])

    assert om.dumps(Relu("x")) == om.dumps(om.Node("Relu", ["x"]))


@pytest.mark.parametrize(
    "options",
    [{"default": attrs.Factory(id, takes_self=True)}, {"converter": attrs.Converter(int)}],
)
def test_what_a_subclass_cannot_have_is_refused_where_it_is_defined(options):
    with pytest.raises(TypeError, match=r"Odd\.extra: .* not supported"):

        @attrs.frozen
        class Odd(om.Node):
            extra: int = attrs.field(kw_only=True, **options)
