"""One node on its way to another opset, as a migration sees it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from onnxmodel.analysis.scopes import HOLD_GRAPHS
from onnxmodel.edit.editor import name_in
from onnxmodel.inference.facts import UNKNOWN, Array, Fact
from onnxmodel.ir.attribute import Attribute
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.enums import AttributeType
from onnxmodel.ir.graph import Node
from onnxmodel.ir.record import patch, replace
from onnxmodel.ir.sharing import changed
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ops import signatures

if TYPE_CHECKING:
    from onnxmodel.converting.nodes import Converter

Operand: TypeAlias = "str | int | Sequence[int] | Array | Tensor"
"""A value's key, or a constant. Python's integers become int64."""

HELPER_OPSET = 18
"""Migrations write their new nodes for this opset, and those are then converted like any other."""

_CONSTANT_ATTRIBUTES_SINCE = 12
_ALLOW_ZERO_SINCE = 14
_CAST_LIKE_SINCE = 15


class NoFormError(Exception):
    """The node has no equal form in the opset, as far as can be known."""


class DependsOnCallError(NoFormError):
    """The node's form depends on the attributes or the inputs that its function is given."""


class MovingNode:
    """A node that migrations change in place.

    Its inputs and outputs are the editor's keys, which name a value in every scope. A method that
    needs something that is not known, such as a rank, raises `NoFormError`.

    Attributes:
        given: The node as it was before the first migration.
        opset: The opset that the node is written for, until the present migration is done.
        followers: Each adds the nodes that must come after this one.
        is_replaced: Whether other nodes now make the outputs.
    """

    def __init__(self, converter: Converter, node: Node, opset: int) -> None:
        self.converter, self.given, self.opset = converter, node, opset
        self.op_type = node.op_type
        self.inputs, self.outputs = list(node.inputs), list(node.outputs)
        self.attributes = {attribute.name: attribute for attribute in node.attributes}
        self.followers: list[Callable[[], object]] = []
        self.is_replaced = False

    def node(self) -> Node:
        fields = {
            "inputs": tuple(self.inputs),
            "outputs": tuple(self.outputs),
            "attributes": tuple(self.attributes.values()),
        }
        new = {key: value for key, value in fields.items() if value != getattr(self.given, key)}
        return changed(self.given, op_type=self.op_type, **new)

    # Looking

    def has(self, index: int) -> bool:
        key = self.inputs[index] if index < len(self.inputs) else ""
        self.converter.require_given([key])
        return key != ""

    def fact(self, index: int) -> Fact:
        return self.fact_of(self.inputs[index]) if self.has(index) else UNKNOWN

    def fact_of(self, key: str) -> Fact:
        return self.converter.space.fact(key)

    def length(self, key: str) -> int | None:
        """How many elements a vector has, if that is known."""
        shape = self.fact_of(key).shape
        return shape[0] if shape and isinstance(shape[0], int) else None

    def is_read(self, output: int) -> bool:
        key = self.given.outputs[output] if output < len(self.given.outputs) else ""
        return key != "" and self.converter.space.is_needed(key)

    def rank(self, index: int = 0) -> int:
        if (shape := self.fact(index).shape) is None:
            raise NoFormError(f"the rank of input {index} is not known")
        return len(shape)

    def dtype(self, index: int = 0) -> DataType:
        if (dtype := self.fact(index).dtype) is None:
            raise NoFormError(f"the type of input {index} is not known")
        return dtype

    def wide_type(self) -> DataType:
        """The type to compute in: that of the first input, but at least float32."""
        return DataType.DOUBLE if self.dtype() is DataType.DOUBLE else DataType.FLOAT

    def is_positive(self, size: str) -> bool:
        """Whether a size is known not to be 0."""
        known = self.fact_of(size).constant()
        return known is not None and known.item() > 0

    def known_type(self) -> DataType | None:
        """The type of a node whose inputs all have one, if any of them tells it."""
        return next(filter(None, (self.fact_of(key).dtype for key in self.inputs if key)), None)

    def choice(self, name: str, *allowed: str) -> str:
        """An attribute's value, which must be one of these."""
        if (value := self.get(name)) not in allowed:
            raise NoFormError(f"its {name} must be one of {', '.join(allowed)}, not {value!r}")
        return str(value)

    def array(self, index: int, name: str) -> Array:
        if (array := self.fact(index).constant()) is None:
            raise NoFormError(f"its input {name!r} is not a constant")
        return array

    def get(self, name: str, otherwise: Any = None) -> Any:
        """An attribute's value, or its default, or else `otherwise`."""
        signature = signatures.find("", self.op_type, self.opset)
        attribute = self.attributes.get(name)
        if attribute is None:
            if signature and name in signature.required:
                raise NoFormError(f"it lacks the attribute {name!r}")
            return signature.defaults.get(name, otherwise) if signature else otherwise
        if attribute.ref_attr_name:
            # A graph cannot be written into a copy of the function, as other values can.
            kind = NoFormError if attribute.type in HOLD_GRAPHS else DependsOnCallError
            raise kind(f"its attribute {name!r} is not known")
        if signature and signature.attributes.get(name, attribute.type) is not attribute.type:
            raise NoFormError(f"its attribute {name!r} must be {signature.attributes[name]}")
        return attribute.value

    def refuse(self, name: str) -> NoFormError:
        """The error to raise for an attribute whose value the target lacks."""
        return NoFormError(f"that opset has no {name}={self.get(name)!r}")

    # Changing the node

    def set(self, **values: Any) -> None:
        for name, value in values.items():
            is_empty = isinstance(value, list | tuple) and not value
            # An empty list does not tell its type.
            new = Attribute(name, value, "ints") if is_empty else Attribute(name, value)
            old = self.attributes.get(name)
            self.attributes[name] = replace(new, doc_string=old.doc_string) if old else new

    def drop(self, *names: str) -> None:
        for name in names:
            self.attributes.pop(name, None)

    def feed(self, index: int, operand: Operand) -> None:
        """Set an input. `""` leaves it out."""
        self.inputs += [""] * (index + 1 - len(self.inputs))
        self.inputs[index] = self.key(operand)
        while self.inputs and not self.inputs[-1]:
            self.inputs.pop()

    def take(self, name: str) -> str:
        """Remove an attribute, and return a value that holds it, or `""` if it is absent."""
        attribute, converter = self.attributes.get(name), self.converter
        if attribute is None:
            return ""
        is_sure = attribute.type and attribute.ref_attr_name in converter.sure_attributes
        if is_sure and converter.target >= _CONSTANT_ATTRIBUTES_SINCE:
            # A Constant can refer to the function's attribute, so the function needs no copies.
            key = self.fresh(name)
            source = patch(attribute, name=f"value_{attribute.type}")
            converter.add(Node("Constant", [], [key], [source]))
        else:
            value = self.get(name)
            is_float = attribute.type in (AttributeType.FLOAT, AttributeType.FLOATS)
            key = self.key(np.array(value, np.float32 if is_float else np.int64), name)
        self.drop(name)
        return key

    def to_input(self, name: str, index: int) -> None:
        self.feed(index, self.take(name))

    def to_attribute(self, index: int, name: str) -> None:
        """Turn an input, which must be a constant, into an attribute that is a list."""
        if self.has(index):
            self.set(**{name: self.array(index, name).reshape(-1).tolist()})
        self.feed(index, "")

    # Adding nodes

    def fresh(self, name: str) -> str:
        """A key for a new value, which is named after the node's output."""
        stem = next(filter(None, self.given.outputs), self.op_type)
        return self.converter.space.editor.fresh(f"{name_in(stem)}/{name}")

    def key(self, operand: Operand, name: str = "constant") -> str:
        if isinstance(operand, str):
            return operand
        return self.converter.constant(self.fresh(name), operand)

    def op(self, op_type: str, *operands: Operand, out: str = "", **attributes: Any) -> str:
        """Add a node with one output, of `HELPER_OPSET` unless its operator is newer."""
        out = out or self.fresh(op_type)
        self.converter.add(Node(op_type, [*map(self.key, operands)], [out], attributes))
        return out

    def like(self, value: float | str, index: int = 0) -> str:
        """A number, or a float32 value, in the type of an input."""
        number = self.fact_of(value).constant() if isinstance(value, str) else np.array(value)
        dtype = self.fact(index).dtype
        # A function's body should go on serving other types than those of today's calls.
        may_vary = dtype is None or self.converter.space.context.in_function
        if number is not None and not may_vary and dtype is not DataType.BFLOAT16:
            with np.errstate(over="ignore"):
                return self.key(number.astype(self.dtype(index).numpy()))
        key = value if isinstance(value, str) else self.key(np.array(value, np.float32))
        if may_vary and self.converter.target >= _CAST_LIKE_SINCE:
            return self.op("CastLike", key, self.inputs[index])
        return self.cast(key, self.dtype(index))

    def cast(self, key: str, dtype: DataType) -> str:
        is_there = self.fact_of(key).dtype is dtype
        return key if is_there else self.op("Cast", key, to=int(dtype))

    def cast_like(self, key: str, index: int = 0) -> str:
        """A value of any type, in the type of an input."""
        dtype = self.fact(index).dtype
        return self.cast(key, dtype) if dtype else self.op("CastLike", key, self.inputs[index])

    def size(self, axis: int, index: int = 0) -> str:
        """The length of an input's axis, as a scalar."""
        self.converter.require_given([self.inputs[index]])
        return self.size_of(self.inputs[index], axis)

    def size_of(self, key: str, axis: int) -> str:
        """The length of a value's axis, as a scalar."""
        shape = self.fact_of(key).shape
        if shape and -len(shape) <= axis < len(shape) and isinstance(size := shape[axis], int):
            return self.key(size)
        return self.op("Gather", self.op("Shape", key), axis)

    def folded(self, op_type: str, *operands: Operand, **attributes: Any) -> str:
        """Like `op`, for arithmetic on sizes: a result that is known becomes a constant."""
        key = self.op(op_type, *operands, **attributes)
        known = self.fact_of(key).constant()
        return key if known is None else self.key(known)

    def vector(self, *parts: str | Sequence[int]) -> str:
        """Scalars and lists of integers, joined."""
        lists = [self.folded("Unsqueeze", x, [0]) if isinstance(x, str) else x for x in parts]
        return self.key(lists[0]) if len(lists) == 1 else self.folded("Concat", *lists, axis=0)

    def then(self, finish: Callable[[str, str], object], output: int = 0) -> None:
        """Have `finish(made, wanted)` add the nodes that turn a new output into the old one."""
        wanted, made = self.outputs[output], self.fresh(self.op_type)
        self.outputs[output] = made
        self.followers.insert(0, lambda: finish(made, wanted))

    def end_with(self, key: str) -> None:
        """Like `become`, with a value that is made already."""
        self.converter.give(key, self.outputs[0] or self.fresh("unused"), self.given)
        self.is_replaced = True

    def give(self, output: int, key: str) -> None:
        """Let a value be one of the further outputs, if the node has that."""
        if output < len(self.outputs) and self.outputs[output]:
            self.converter.give(key, self.outputs[output])

    def reshape_after(self, shape: str) -> None:
        """Give the first output this shape, by a Reshape that follows the node."""
        # Without allowzero, a size of 0 would mean "copy that axis". Older opsets can imitate
        # allowzero only if the rank is known.
        is_possible = self.converter.target >= _ALLOW_ZERO_SINCE or self.length(shape)
        exact = {"allowzero": 1} if is_possible else {}
        self.then(lambda made, wanted: self.op("Reshape", made, shape, out=wanted, **exact))

    def become(self, op_type: str, *operands: Operand, **attributes: Any) -> None:
        """Let a node of `HELPER_OPSET` make the first output, with this one's name and notes."""
        inputs = tuple(map(self.key, operands))
        node = replace(self.given, op_type=op_type, inputs=inputs, attributes=attributes)
        self.converter.add(replace(node, outputs=self.outputs[:1]))
        self.is_replaced = True
