"""What the library's other packages may know of the private parts of the classes.

They are functions, and not attributes, so that the public classes gain nothing. The slots
keep their names because pickles hold them. What runs once for each object of a load or a save
is an `attrgetter`, which costs no Python call.
"""

from __future__ import annotations

from collections.abc import Callable
from operator import attrgetter
from typing import TYPE_CHECKING, Any, TypeVar

from onnxmodel.ir.attribute import Attribute, StrayValue
from onnxmodel.ir.blob import Blob, Origin, Unavailable
from onnxmodel.ir.class_tools.fields import Slot, unfrozen
from onnxmodel.ir.enums import NamedCode
from onnxmodel.ir.model import Model
from onnxmodel.ir.record import Flips, Record, patch, put
from onnxmodel.ir.sparse import SparseTensor
from onnxmodel.ir.tensor import Tensor

if TYPE_CHECKING:
    import numpy.typing as npt

R = TypeVar("R", bound=Record)
C = TypeVar("C", bound=NamedCode)
Link = Blob | Unavailable | None

FLIPS_SLOT = "_flipped"
"""The name of the slot that `flips_of` reads, for generated source."""

flips_of: Callable[[Record], Flips] = attrgetter(FLIPS_SLOT)
"""The fields that are written though they hold their default, or the other way round."""

slots_of: Callable[[Record | type[Record]], dict[str, Slot]] = attrgetter("_slots")
"""The public fields of a class or an object, by name."""

raw_blob: Callable[[Tensor], Blob | None] = attrgetter("_raw_data")
"""A tensor's `raw_data`, unread."""

link_of: Callable[[Tensor], Link] = attrgetter("_external")
"""An external tensor's bytes, or why they cannot be had; `None` if its folder is not known."""

origin_of: Callable[[Tensor | Model], Origin | None] = attrgetter("_origin")
"""The files that a model, an initializer or an external tensor was loaded from."""


def with_flips(obj: R, flips: Flips, **slots: Any) -> R:
    """`patch`, which also replaces what `flips_of` gives."""
    return patch(obj, _flipped=flips, **slots)


def unfrozen_with_flips(cls: type[Record]) -> Any:
    """`unfrozen(cls)`, on which `flips` is a second name for that slot, and as fast to store to."""
    twin = unfrozen(cls)
    twin.flips = getattr(Record, FLIPS_SLOT)
    return twin


def with_link(tensor: Tensor, link: Link, origin: Origin | None) -> Tensor:
    return patch(tensor, _external=link, _origin=origin)


def with_raw_blob(tensor: Tensor, raw_data: Blob) -> Tensor:
    return patch(tensor, _raw_data=raw_data)


def set_origin(fresh: Tensor | Model, origin: Origin) -> None:
    """Mark an object that has just been decoded, and that nobody else has seen."""
    put(fresh, "_origin", origin)


def unlinked(tensor: Tensor, raw_data: Blob | None, **slots: Any) -> Tensor:
    """A copy with these bytes and no link. Its origin stays, so a save still spares those files."""
    return patch(tensor, _raw_data=raw_data, _external=None, **slots)


def spare_data(tensor: Tensor) -> list[Any]:
    """The data in fields that the values do not come from."""
    return tensor._spare_data()


def stores_the_same(a: Tensor, b: Tensor) -> bool:
    """Compare what two tensors store, when one of them has no values."""
    return a._stores_the_same(b)


def flat_positions(sparse: SparseTensor) -> npt.NDArray[Any]:
    """Where each value lies in the flattened tensor. Raises `TensorError` for bad indices."""
    return sparse._positions()


def telling_value(attribute: Attribute) -> Any:
    """The value, unless it is a default that a writer put beside a reference."""
    return attribute._telling_value()


def telling_strays(attribute: Attribute) -> tuple[StrayValue, ...]:
    """The stray values, but for defaults that were merely written out."""
    return attribute._telling_strays()


def to_code(cls: type[C], value: str | int) -> C:
    """The member of an enumeration, by the rules of a constructor's argument."""
    return cls._convert(value)
