"""Annotations that read one way to a type checker and another at run time."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Generic, Self, TypeAlias, TypeVar

V = TypeVar("V")


class Opaque:
    """The annotation of a field that other libraries should pass on as it is.

    cattrs takes a field apart by its annotation, so it would drop whatever a `TensorType` has
    beyond a `ValueType`. What it does not know, it leaves whole. We go by `declared`.
    """

    declared: str


def opaque(declared: str) -> type[Opaque]:
    return type(declared, (Opaque,), {"declared": declared})


if TYPE_CHECKING:
    # As in typeshed, `X | MaybeNone` is checked as an X, and may still be tested for None.
    MaybeNone: TypeAlias = Any

    class Pair(tuple[str, V], Generic[V]):
        """Checkers let `dict()` take only tuples, though any object of two items will do."""

        def __new__(cls, *args: Any, **kwargs: Any) -> Self: ...

    TextPair: TypeAlias = Pair[str]
    NumberPair: TypeAlias = Pair[int]
else:
    MaybeNone = None
    TextPair = NumberPair = object
