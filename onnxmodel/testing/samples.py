"""Fixed objects for the conformance suite: one for each field of ONNX, and some awkward ones."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

from onnxmodel.codec.layout import STRUCT_CODES, Field, Layout, Scalar
from onnxmodel.codec.table import LAYOUTS, ROOTS
from onnxmodel.ir.attribute import Attribute
from onnxmodel.ir.blob import Blob, MemoryBlob
from onnxmodel.ir.elements import floats, storage
from onnxmodel.ir.graph import Graph, Node, ValueInfo
from onnxmodel.ir.model import Model
from onnxmodel.ir.record import Message, replace
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.types import TensorType


def assemble(layout: Layout, given: dict[Field, Any], unknown: bytes = b"") -> Any:
    """Make an object from the items of some of its fields."""

    def value(field: Field) -> Any:
        if field.packed and field in given:
            return storage.numbers(given[field], STRUCT_CODES[field.type])
        return given.get(field)

    return layout.lift(*map(value, layout.fields), unknown)


def _scalar(field: Field) -> object:
    """A value for a field that holds no message, other than its default."""
    if field.is_text:
        return "a"
    if field.type in (Scalar.STRING, Scalar.BYTES):
        return MemoryBlob(b"a") if field.holds is Blob else b"a"
    return 1.5 if field.type in (Scalar.FLOAT, Scalar.DOUBLE) else 1


def _items(field: Field) -> Iterator[tuple[str, Any]]:
    """Values for a field, each with what to add to the field's name to label it."""
    if not field.is_message:
        yield "", _scalar(field)
        return
    layout = LAYOUTS[field.type]
    yield "", assemble(layout, {})
    if "." in layout.name or layout.cls is None:  # a part of its holder, so cover it from here
        yield from ((f".{name}", obj) for name, obj in _single_fields(layout))


def _single_fields(layout: Layout) -> Iterator[tuple[str, Any]]:
    for field in layout.fields:
        for suffix, item in _items(field):
            given = {field: [item, item] if field.repeated else item}
            obj = assemble(layout, given)
            yield field.wire_name + suffix, obj
            if field.oneof and field.is_message and not suffix:  # each kind is a class of its own
                yield f"{field.wire_name}.denotation", replace(obj, denotation="a")


def every_field() -> dict[str, Message]:
    """For each field, an object that has only that one."""
    return {f"{x.name}.{name}": obj for x in ROOTS.values() for name, obj in _single_fields(x)}


def written_defaults() -> dict[str, Message]:
    """For each field that has a default, an object that writes it out."""
    objects: dict[str, Message] = {
        f"{layout.name}.{field.wire_name}": assemble(layout, {field: _default(field)})
        for layout in ROOTS.values()
        for field in layout.fields
        if not field.is_message and not field.repeated
    }
    return objects | {"TypeProto.tensor_type.elem_type": TensorType(0)}


def _default(field: Field) -> object:
    item = _scalar(field)
    return MemoryBlob(b"") if isinstance(item, Blob) else type(item)()


def ordinary_model() -> Model:
    matrix = TensorType("float32", ["batch", 2])
    nodes = [Node("MatMul", ["x", "w"], ["h"]), Node("LeakyRelu", ["h"], ["y"], {"alpha": 0.1})]
    weights = Tensor.from_numpy([[1, 2], [3, 4]], "w", dtype="float32")
    graph = Graph(nodes, "g", [ValueInfo("x", matrix)], [ValueInfo("y", matrix)], [weights])
    return Model(graph, opset_imports={"": 21}, ir_version=10)


def awkward() -> dict[str, Message]:
    """What formats most often damage."""
    shapes: tuple[Any, ...] = (None, [], [0], [-1], [None], ["1"], [2**63 - 1])
    return {
        "floats": Attribute(
            "a", [math.nan, math.inf, -math.inf, -0.0, 3.4028234663852886e38, 1e-45]
        ),
        "NaN payloads": Attribute("a", floats.unpack(bytes.fromhex("0100807f0100c0ff"))),
        "integers": Attribute("a", [2**63 - 1, -(2**63), 2**53 + 1]),
        "bytes in a string": Attribute("a", [b"\xff", b"\0"]),
        "bytes in a name": Node(name="\udcff", doc_string='é\n"\\\U0001f600'),
        "unknown fields": Node("Relu", unknown_fields=b"\xf8\x07\x01"),
        "an unknown data type": Tensor(99, [1], raw_data=b"\x01"),
        "shapes": Graph(inputs=[ValueInfo("x", TensorType("int8", shape)) for shape in shapes]),
        "a large tensor": Tensor("uint8", [256, 4099], raw_data=bytes(range(256)) * 4099),
    }


def nested_ifs(count: int) -> Model:
    result = [ValueInfo("y", TensorType("float32", [1]))]
    graph = Graph([Node("Identity", ["x"], ["y"])], "g", outputs=result)
    for _ in range(count):
        graph = Graph([Node("If", ["c"], ["y"], {"then_branch": graph})], "g", outputs=result)
    return Model(graph)
