"""What a check finds."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator

from attrs import frozen

from onnxmodel.errors import join_path

Findings = Iterator[tuple[str, str]]
"""Paths, relative to what was checked, each with a message."""


@frozen
class Problem:
    """One broken rule: `message` says what is wrong with the field at `path`.

    Attributes:
        path: The field, such as `graph.nodes[12].inputs[0]`; empty for the object itself.
        message: What is wrong, in words.

    Examples:
        >>> (problem,) = om.check(om.Model(ir_version=10, opset_imports={"": 21}))
        >>> problem.path, problem.message
        ('graph', 'the model has no graph')
    """

    path: str
    message: str

    def __str__(self) -> str:
        joint = " " if self.message.startswith("(") else ": "  # a clash begins with its node
        return f"{self.path}{joint}{self.message}" if self.path else self.message


def under(step: str, findings: Iterable[tuple[str, str]]) -> Findings:
    return ((join_path(step, path), message) for path, message in findings)


def repeats(field: str, keys: Iterable[Hashable], what: str) -> Findings:
    seen = set()
    for index, key in enumerate(keys):
        if key in seen:
            yield f"{field}[{index}]", f"the {what} {key!r} is given more than once"
        seen.add(key)
