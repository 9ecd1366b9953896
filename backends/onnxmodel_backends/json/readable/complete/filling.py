"""From the readable writer's tree to the complete one."""

from __future__ import annotations

import typing
from typing import Any

from onnxmodel.errors import EncodeError
from onnxmodel.ir import types
from onnxmodel.ir.attribute import Attribute, StrayValue
from onnxmodel.ir.enums import AttributeType
from onnxmodel.ir.graph import Graph
from onnxmodel.ir.model import Function, Model
from onnxmodel.ir.record import Record
from onnxmodel.ir.tensor import Tensor
from onnxmodel_backends.json.readable.complete import words
from onnxmodel_backends.json.readable.forms import FORMS, Extent, read_text
from onnxmodel_backends.json.readable.keys import KINDS, VALUE_HINTS, Axis, keys
from onnxmodel_backends.json.render import Inline

Tree = dict[str, Any]
Scopes = tuple[Tree, ...]
"""The types that the graphs around an object declare, by name. The nearest graph is first."""


def filled(value: Any, hint: Any, outer: Scopes = ()) -> Any:
    """The complete form of what the writer gave for a value of the type `hint`."""
    if hint is types.ValueType:
        return _type(value)
    if value is None:
        return None
    if hint is str:
        return words.escaped(value if isinstance(value, str) else read_text(dict(value)))
    if hint is Axis or hint is Extent:
        return _axis(value)
    if hint in FORMS:
        return value
    if typing.get_origin(hint) is tuple:
        return [filled(item, typing.get_args(hint)[0], outer) for item in value]
    if hint in (Graph, Function):
        return _body(value, hint, outer)
    if hint in (Attribute, StrayValue):
        return _attribute(value, hint, outer)
    if hint is Model and "graph" not in value:
        raise EncodeError("a model that has no graph has no complete form")
    return _tensor(value) if hint is Tensor else _fields(value, hint, outer)


def _fields(tree: Tree, cls: type[Record], outer: Scopes = ()) -> Tree:
    result, blanks = type(tree)(), words.blanks(cls)  # an object of one line stays one
    for key, hint in keys(cls).items():
        result[key] = filled(tree.get(key, blanks.get(key)), hint, outer)
        if is_count(cls, key) and result[key]:
            result[key] = int(result[key]) if hint is int else [*map(int, result[key])]
    return result


def is_count(cls: type[Record], key: str) -> bool:
    """Whether a key's integers are always numbers, since no true one comes near 53 bits."""
    return key in ("shape", "size", "version", "ir_version") and keys(cls)[key] in _INTEGERS


_INTEGERS = (int, tuple[int, ...])


def _axis(axis: Any) -> Any:
    if isinstance(axis, str) or (isinstance(axis, dict) and "base64" in axis):
        return filled(axis, str)
    if not isinstance(axis, dict) or "int" in axis:
        return axis
    if axis.get("denotation") or axis.get("unknown_fields"):
        return _fields(axis, types.Dim)
    return _axis(axis.get("value"))


def _type(tree: Tree | None) -> Tree:
    if tree is None:
        return Inline(kind=words.ABSENT, **words.NO_SHAPE)
    return Inline({"kind": tree["kind"]} | words.NO_SHAPE | _fields(tree, KINDS[tree["kind"]]))


def _tensor(tree: Tree) -> Tree:
    data = {key: tree.get(key, blank) for key, blank in words.DATA_BLANKS.items()}
    data["string_data"] = filled(data["string_data"], tuple[str, ...])
    if tree.get("dtype") == "string":
        data["values"] = filled(data["values"], tuple[str, ...])
    return _fields(tree, Tensor) | data


def _attribute(tree: Tree, cls: type[Record], outer: Scopes) -> Tree:
    result = _fields(tree, cls, outer)
    kind = AttributeType(result["type"])
    if "value" in tree:
        result["value"] = filled(tree["value"], VALUE_HINTS[kind], outer)
    elif kind:
        result["type"], result["value"] = words.REFERENCE, str(kind)
    else:
        result["value"] = None
    if cls is StrayValue:
        return result
    front = {key: result[key] for key in ("name", "type", "value")}
    return type(tree)(front | result | {"left_off": tree.get("left_off", [])})


def _body(tree: Tree, cls: type[Record], outer: Scopes) -> Tree:
    scopes = (_declared(tree, cls), *outer)
    result = _fields(tree, cls, scopes)
    read = [name for node in result["nodes"] for name in (*node["inputs"], *node["outputs"])]
    results = [x if cls is Function else x["name"] for x in result["outputs"]]
    result[words.TYPES] = {name: _lookup(name, scopes) for name in (*scopes[0], *read, *results)}
    return result


def _lookup(name: str, scopes: Scopes) -> Tree:
    return _type(next((scope[name] for scope in scopes if name in scope), None))


def _declared(tree: Tree, cls: type[Record]) -> Tree:
    """The type that a body gives each of its values, as the writer spelled it, or `None`."""
    is_graph = cls is Graph
    inputs = tree.get("inputs", [])
    # A name with no type is listed too, since it hides an outer value of that name.
    own = [x.get("name", "") for x in inputs] if is_graph else [*inputs]
    own += [name for node in tree.get("nodes", []) for name in node.get("outputs", [])]
    pairs: list[tuple[Any, Tree | None]] = [(name, None) for name in own]
    stored = [(tensor, tensor) for tensor in tree.get("initializers", [])]
    stored += [(x.get("values", {}), x) for x in tree.get("sparse_initializers", [])]
    infos = [*tree.get("value_infos", []), *(tree.get("outputs", []) if is_graph else [])]
    pairs += _typed(infos)
    pairs += [(values.get("name", ""), _type_of(values, whole)) for values, whole in stored]
    # An input goes before its initializer, which is only a default.
    pairs += _typed(inputs) if is_graph else []
    return {filled(name, str): known for name, known in pairs}


def _typed(infos: list[Tree]) -> list[tuple[Any, Any]]:
    return [(info.get("name", ""), info["type"]) for info in infos if "type" in info]


def _type_of(values: Tree, whole: Tree) -> Tree:
    shape = [FORMS[Extent].write(int(size)) for size in whole.get("shape", [])]
    return {"kind": "tensor", "dtype": values.get("dtype", "undefined"), "shape": shape}
