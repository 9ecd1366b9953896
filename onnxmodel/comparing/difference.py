"""What a comparison finds."""

from __future__ import annotations

from typing import Any

from attrs import field, frozen

from onnxmodel.ir.reprs import short_repr


@frozen
class Difference:
    """One way in which two objects differ.

    Attributes:
        path: The field. Indices are those of the first object, except for an added item.
        a: The first object's value, or `None` for an added item.
        b: The second object's value, or `None` for a removed item.
        message: The difference in words.
        count: For numbers in bulk, how many differ.
        max_error: For those, the largest absolute difference; NaN if one of a pair is NaN.
    """

    path: str
    a: Any = field(repr=short_repr)
    b: Any = field(repr=short_repr)
    message: str
    count: int | None = None
    max_error: float | None = None

    def __str__(self) -> str:
        return f"{self.path}: {self.message}" if self.path else self.message
