"""Any object of a model as calls of the plain classes."""

from __future__ import annotations

import enum
from collections.abc import Mapping
from typing import Any

from onnxmodel.ir.attribute import Attribute, StrayValue
from onnxmodel.ir.blob import Blob
from onnxmodel.ir.class_tools.fields import CLASSES
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.elements import storage
from onnxmodel.ir.graph import Graph
from onnxmodel.ir.internals import slots_of
from onnxmodel.ir.metadata import Entry, OpsetImport
from onnxmodel.ir.record import Record, clear, replace
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.traversal import walk
from onnxmodel.views.python_code.expressions import (
    Code,
    float32,
    listed,
    literal,
    mapping,
    written_call,
)
from onnxmodel.views.python_code.tensor_values import as_array, as_bytes
from onnxmodel.views.python_code.weights_file import WeightsFile, is_large

_DEEPEST = 24  # Python's parser gives up at 200 brackets, and a reader long before


def is_bare(attribute: Attribute) -> bool:
    """Whether its name and its value say all about it."""
    notes = attribute.doc_string, attribute.stray_values, attribute.unknown_fields
    return not (any(notes) or attribute.ref_attr_name) and attribute.value not in (None, ())


class PlainClasses:
    """Writes objects as expressions.

    Attributes:
        parts: Assignments of graphs and other bulky parts, which go before the code that uses them.
        uses_base64: Whether the code needs that module.
    """

    def __init__(self, file: WeightsFile | None) -> None:
        self.file = file
        self.parts: list[Code] = []
        self.uses_base64 = False
        self._graphs: dict[int, Code] = {}  # by id; each keeps its graph alive

    def code(self, value: Any) -> Code:
        if isinstance(value, Tensor):
            return self._tensor(value)
        if isinstance(value, Graph):
            return self._graph(value)
        if isinstance(value, Record):
            code = self._record(value)
            return self._apart(code) if code.depth > _DEEPEST else code
        if isinstance(value, tuple):
            return self._items(value)
        if isinstance(value, enum.Enum):
            is_named = getattr(value, "known", True)
            return literal(str(value) if is_named else value.value)
        if isinstance(value, bytes):
            return self._bytes(value)
        # The only floats outside tensors are those of attributes.
        return float32(value) if isinstance(value, float) else literal(value)

    def operand(self, tensor: Tensor) -> Code:
        """A tensor for the builder, which takes arrays and numbers too. Those have no name."""
        return self._stored(tensor) or as_array(tensor, may_be_literal=True) or self._whole(tensor)

    def _graph(self, graph: Graph) -> Code:
        """Inner graphs are written first, so that deep nesting needs no deep recursion."""
        if id(graph) not in self._graphs:
            for inner in reversed([*walk(graph, Graph)]):
                if id(inner) not in self._graphs:
                    self._graphs[id(inner)] = self._apart(self._record(inner))
        return self._graphs[id(graph)]

    def _apart(self, code: Code) -> Code:
        name = f"{type(code.value).__name__.upper()}_{len(self.parts) + 1}"
        self.parts.append(code.after(f"{name} = "))
        return Code(code.value, name)

    def _bytes(self, data: bytes) -> Code:
        code = as_bytes(data)
        if not code.head.startswith("base64"):
            return code
        self.uses_base64 = True
        return self._apart(code)

    def _items(self, items: tuple[Any, ...]) -> Code:
        """A list, or the dict that a field takes in its place."""
        kinds = set(map(type, items))
        if kinds in ({Entry}, {OpsetImport}) and not any(x.unknown_fields for x in items):
            pairs = dict(items)
        elif kinds == {Attribute} and all(map(is_bare, items)):
            pairs = {attribute.name: attribute.value for attribute in items}
        else:
            pairs = {}
        if pairs and len(pairs) == len(items):
            return mapping((key, self.code(value)) for key, value in pairs.items())
        return listed(map(self.code, items))

    def _record(self, obj: Record) -> Code:
        cls = type(obj)
        if CLASSES.get(cls.__name__) is not cls:
            raise TypeError(f"{cls.__name__} is not one of onnxmodel's classes, so it has no code")
        arguments: list[Code] = []
        keywords: dict[str, Code] = {}
        is_in_turn = not isinstance(obj, Graph)  # whose lists are too long to tell apart by place
        for slot in slots_of(obj).values():
            value = getattr(obj, slot.storage)
            is_default = value is None if slot.default is None else value == slot.default
            if is_default and not isinstance(obj, StrayValue):
                is_in_turn = is_in_turn and slot.kw_only
            elif is_in_turn and not slot.kw_only:
                arguments.append(self._field(slot.name, value))
            else:
                keywords[slot.name] = self._field(slot.name, value)
        return written_call(obj, f"om.{cls.__name__}", arguments, keywords)

    def _field(self, name: str, value: Any) -> Code:
        if not isinstance(value, Blob):
            return self.code(value)
        data = self._bytes(bytes(value))
        if name not in storage.NUMBER_FIELDS:
            return data
        layout = literal(f"<{storage.NUMBER_FIELDS[name]}")
        return written_call(value, "np.frombuffer", [data, layout], {})

    def _stored(self, tensor: Tensor) -> Code | None:
        return self.file.find(tensor) if self.file and is_large(tensor) else None

    def _tensor(self, tensor: Tensor) -> Code:
        if stored := self._stored(tensor):
            return stored
        if array := as_array(tensor):
            name = [literal(tensor.name)] if tensor.name else []
            return written_call(tensor, "om.Tensor.from_numpy", [array, *name], {})
        return self._whole(tensor)

    def _whole(self, tensor: Tensor) -> Code:
        """The constructor, with the values in it even if they now lie in a data file."""
        has_values = tensor.dtype is not DataType.STRING and not storage.value_problem(tensor)
        if tensor.data_location and has_values:
            unplaced = clear(tensor, "external_data", "data_location")
            inside = replace(unplaced, raw_data=bytes(storage.raw_values(tensor)))
            tensor = inside if inside == tensor else tensor
        return self._record(tensor)

    def fields(self, values: Mapping[str, Any]) -> dict[str, Code]:
        return {name: self.code(value) for name, value in values.items()}
