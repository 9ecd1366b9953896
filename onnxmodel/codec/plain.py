"""Objects as plain Python data, and back. The `readable` backend does the work."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Protocol, TypeVar, cast, overload

from onnxmodel.codec.built_in import Ability, codec_that
from onnxmodel.codec.registry import new_built_in
from onnxmodel.ir.model import Model
from onnxmodel.ir.record import Record

R = TypeVar("R", bound=Record)


class _PlainCodec(Protocol):
    def to_dict(self, obj: Record) -> dict[str, Any]: ...
    def from_dict(self, tree: object, cls: type[Record]) -> Record: ...
    def complete(self) -> _PlainCodec: ...


def _backend() -> _PlainCodec:
    # Not the registered one: a codec that takes its name may itself be built on `to_dict`.
    return cast(_PlainCodec, new_built_in(codec_that(Ability.MAKES_PLAIN_DATA)))


def to_dict(obj: Record, *, complete: bool = False) -> dict[str, Any]:
    """Return the readable form of any object of the model, as `json.loads` would give it.

    It holds only dicts, lists, valid Unicode, finite floats, integers within 53 bits, booleans
    and `None`. As with `dumps`, an external tensor keeps only its reference.

    Args:
        obj: A model, or any part of one.
        complete: Whether to give the form for tools, in which every key is there, all text is a
            string, and each graph has the `types` of its values by name.

    Returns:
        The object's fields by name.

    Raises:
        EncodeError: The object does not pass `Codec.check_limits`, or `complete` is asked of a
            model that has no graph.

    Examples:
        >>> node = om.Node("Relu", ["x"], ["y"])
        >>> "attributes" in om.to_dict(node), om.to_dict(node, complete=True)["attributes"]
        (False, [])
    """
    return (_backend().complete() if complete else _backend()).to_dict(obj)


@overload
def from_dict(tree: Mapping[str, object]) -> Model: ...
@overload
def from_dict(tree: Mapping[str, object], type: type[R]) -> R: ...
def from_dict(tree: Mapping[str, object], type: type[Record] = Model) -> Record:
    """Make an object from plain data, as `to_dict` gives it.

    Args:
        tree: The data, or a part of it. It may use the shorter forms for typing by hand, and
            `bytes` in place of base64.
        type: The class to make. With `om.Message`, the tree says which class it is.

    Returns:
        The object.

    Raises:
        DecodeError: The tree is not a `type`. The error has the path.

    Examples:
        >>> om.from_dict({"op_type": "Relu", "inputs": ["x"]}, om.Node).inputs
        ('x',)
    """
    return _backend().from_dict(tree, type)
