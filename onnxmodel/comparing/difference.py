"""What a comparison finds."""

from __future__ import annotations

from typing import Any, Literal

from attrs import asdict, field, frozen

from onnxmodel.ir.class_tools.reprs import short_repr

Kind = Literal["added", "removed", "moved", "values", "changed"]


@frozen(getstate_setstate=False)
class Difference:
    """One way in which two objects differ.

    Attributes:
        path: The field. Indices are those of the first object, except for an added item.
        a: The first object's value, or `None` for an added item.
        b: The second object's value, or `None` for a removed item.
        message: The difference in words.
        count: For numbers in bulk, how many differ.
        max_error: For those, the largest absolute difference; NaN if one of a pair is NaN.
        kind: `added`, `removed`, `moved`, `values` for the elements of a tensor, or `changed`.
        name: The node, tensor or value that it is in. A node with no name goes by its first output.

    Examples:
        >>> a, b = om.Tensor.from_numpy([1.0, 2.0]), om.Tensor.from_numpy([1.0, 2.5])
        >>> (difference,) = om.diff(a, b)
        >>> difference.kind, difference.count, difference.max_error
        ('values', 1, 0.5)
    """

    path: str
    a: Any = field(repr=short_repr)
    b: Any = field(repr=short_repr)
    message: str
    count: int | None = None
    max_error: float | None = None
    kind: Kind = field(default="changed", kw_only=True, eq=False)
    name: str = field(default="", kw_only=True, eq=False)

    def __getstate__(self) -> dict[str, Any]:
        return asdict(self, recurse=False)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A pickle of the first release lacks the last two fields.
        for name, value in ({"kind": "changed", "name": ""} | state).items():
            object.__setattr__(self, name, value)

    def __str__(self) -> str:
        return f"{self.path}: {self.message}" if self.path else self.message
