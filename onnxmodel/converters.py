"""Hooks that take the model's classes through a user's cattrs converter."""

from __future__ import annotations

import types
import typing
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from onnxmodel.codec.plain import from_dict, to_dict
from onnxmodel.errors import DecodeError, with_article
from onnxmodel.files.external.placement import with_weights_at_hand
from onnxmodel.ir.class_tools.fields import defaults, hints, is_ours, our_base
from onnxmodel.ir.internals import slots_of
from onnxmodel.ir.record import Record, replace, restore

if TYPE_CHECKING:
    import cattrs

C = TypeVar("C", bound="cattrs.BaseConverter")
Tree = dict[str, Any]

_ADDED = "added_fields"  # the key for the fields of a user's subclass
_SUBCLASS = "subclass"  # the key for its name, where a union leaves a choice


def configure_converter(converter: C) -> C:
    """Teach a cattrs converter every class of the model, and return it.

    Objects take the form of `to_dict`, which each of cattrs' presets can write. No data file
    goes with the result, so the weights of external tensors are put in it.

    Args:
        converter: A converter of cattrs, such as one of its presets. It is changed in place.

    Returns:
        The same converter.

    Examples:
        >>> import cattrs.preconf.json
        >>> converter = om.configure_converter(cattrs.preconf.json.make_converter())
        >>> text = converter.dumps([om.Node("Relu", ["x"], ["y"])])
        >>> converter.loads(text, list[om.Node])[0].op_type
        'Relu'
    """
    converter.register_unstructure_hook_func(_is_record, _unstructure)
    converter.register_structure_hook_func(_is_record, from_dict)
    converter.register_unstructure_hook_factory(
        _is_union_of_records, lambda union: _union_writer(union, converter)
    )
    converter.register_structure_hook_func(
        _is_union_of_records, lambda tree, union: _structure_union(tree, union, converter)
    )
    converter.register_unstructure_hook_factory(
        _is_subclass, lambda cls: _subclass_writer(cls, converter)
    )
    converter.register_structure_hook_func(
        _is_subclass, lambda tree, cls: _structure_subclass(tree, cls, converter)
    )
    return converter


def _is_record(hint: Any) -> bool:
    return isinstance(hint, type) and issubclass(hint, Record)


def _is_subclass(hint: Any) -> bool:
    return _is_record(hint) and not is_ours(hint)


def _options(union: Any) -> tuple[Any, ...]:
    return tuple(option for option in typing.get_args(union) if option is not types.NoneType)


def _is_union_of_records(hint: Any) -> bool:
    """These need a hook: cattrs tells classes apart by required fields, and ours have none."""
    if typing.get_origin(hint) not in (typing.Union, types.UnionType):
        return False
    return all(_is_record(option) for option in _options(hint))


def _unstructure(obj: Record) -> Tree:
    return to_dict(with_weights_at_hand(obj))


def _union_writer(union: Any, converter: cattrs.BaseConverter) -> Callable[[Any], Tree | None]:
    subclasses = [option for option in _options(union) if _is_subclass(option)]

    def write(obj: Record | None) -> Tree | None:
        if obj is None:
            return None
        nearest = next((cls for cls in type(obj).__mro__ if cls in subclasses), None)
        if nearest is None:
            return _unstructure(obj)
        return _subclass_writer(nearest, converter)(obj) | {_SUBCLASS: nearest.__qualname__}

    return write


def _subclass_named(name: object, options: tuple[type[Record], ...]) -> type[Record]:
    found = [option for option in options if option.__qualname__ == name]
    if len(found) != 1:
        raise DecodeError(f"expected one class named {name!r} in the union, found {len(found)}")
    return found[0]


def _structure_union(tree: Any, union: Any, converter: cattrs.BaseConverter) -> Record | None:
    if tree is None and types.NoneType in typing.get_args(union):
        return None
    options: tuple[type[Record], ...] = _options(union)
    if isinstance(tree, Mapping) and _SUBCLASS in tree:
        rest = {key: tree[key] for key in tree if key != _SUBCLASS}
        return _structure_subclass(rest, _subclass_named(tree[_SUBCLASS], options), converter)
    if len(options) == 1:
        return converter.structure(tree, options[0])
    obj = from_dict(tree, Record)
    if not isinstance(obj, options):
        names = " or ".join(option.__name__ for option in options)
        raise DecodeError(
            f"expected {with_article(names)}, found {with_article(type(obj).__name__)}"
        )
    return obj


def _added_fields(cls: type[Record]) -> dict[str, Any]:
    """The annotation of each field that a subclass adds."""
    return {name: hint for name, hint in hints(cls).items() if name not in slots_of(our_base(cls))}


def _subclass_writer(cls: type[Record], converter: cattrs.BaseConverter) -> Callable[[Any], Tree]:
    def write(obj: Record) -> Tree:
        added = {
            name: converter.unstructure(getattr(obj, slots_of(cls)[name].storage), hint)
            for name, hint in _added_fields(cls).items()
        }
        return _unstructure(obj) | {_ADDED: added}

    return write


def _structure_subclass(tree: Tree, cls: type[Record], converter: cattrs.BaseConverter) -> Record:
    base = from_dict({key: tree[key] for key in tree if key != _ADDED}, our_base(cls))
    added = {
        name: converter.structure(tree[_ADDED][name], hint)
        for name, hint in _added_fields(cls).items()
    }
    # `restore` keeps which defaults were written out, where a constructor would mark them all.
    inherited = {name: getattr(base, name) for name, _ in defaults(type(base))}
    return replace(restore(cls, inherited), **added)
