"""What `verify` returns."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Literal

from attrs import field, frozen

from onnxmodel.running.causes import Cause
from onnxmodel.running.closeness import Errors
from onnxmodel.views import text

Verdict = Literal["same", "different", "not verified"]


@frozen(eq=False)
class Verification:
    """What `verify` found. It is true if `ok`, and prints as a report.

    Attributes:
        verdict: `"same"`, `"different"`, or `"not verified"` if the runs prove nothing.
        reason: Why the verdict is not `"same"`.
        outputs: For each output of the first model, its `max_error` and `max_relative_error` in
            all the runs, how many elements were `compared` and how many were `wrong`, any
            `mismatch` of shapes, and whether it is `ok`.
        cause: Where the difference begins, if there is one and it lies at a node. It has that
            `node` of the second model, its `path`, its `counterpart` in the first, its `operands`
            and its `result`.
        dims: The sizes of the symbols in each run. The last is that which failed, if one did.
        feeds: Those of the last run, for the first model.
        tolerance: The tolerance that was used, in words.
        notes: What else there is to know, such as an output whose type has changed.
        omissions: What was not looked at, such as a size at which the first model fails.

    Examples:
        >>> g = om.GraphBuilder()
        >>> g.output(g.input("x", "float32", [4]) * 1, "y")
        >>> result = om.verify(g.model(), om.simplify(g.model()))
        >>> result.verdict, result.outputs["y"].max_error
        ('same', 0.0)
    """

    verdict: Verdict
    reason: str
    outputs: dict[str, Errors]
    cause: Cause | None
    dims: tuple[dict[str, int], ...]
    feeds: dict[str, Any] = field(repr=False)
    tolerance: str
    notes: tuple[str, ...]
    omissions: tuple[str, ...]

    @property
    def ok(self) -> bool:
        """Whether the two were shown to give the same results."""
        return self.verdict == "same"

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        return "\n".join(map(text.printable, self._lines()))

    def _lines(self) -> Iterator[str]:
        yield f"{self.verdict}: {self.reason}" if self.reason else "same results"
        yield from (f"  {text.name(name)}: {errors}" for name, errors in self.outputs.items())
        if self.cause:
            yield from str(self.cause).split("\n")
        if any(self.dims):
            yield f"sizes: {'; '.join(dict.fromkeys(map(spelled_sizes, self.dims)))}"
        yield f"tolerance: {self.tolerance}"
        yield from (f"note: {note}" for note in (*self.notes, *self.omissions))


def spelled_sizes(sizes: dict[str, int]) -> str:
    return ", ".join(f"{symbol}={size}" for symbol, size in sizes.items())
