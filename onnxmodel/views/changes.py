"""How many nodes and bytes a model has, before and after a change."""

from __future__ import annotations

import collections
from collections.abc import Iterator

from onnxmodel.ir.graph import Node
from onnxmodel.ir.model import Model
from onnxmodel.ir.traversal import walk
from onnxmodel.rewriting.simplifying.size_budget import stored_size
from onnxmodel.views import text


def changes(before: Model, after: Model) -> Iterator[str]:
    """A table of the operators whose counts differ, and of the totals."""
    old, new = (collections.Counter(map(text.operator, walk(x, Node))) for x in (before, after))
    differing = sorted(
        (op for op in old | new if old[op] != new[op]), key=lambda op: new[op] - old[op]
    )
    rows = [(text.name(op), old[op], new[op]) for op in differing]
    rows += [
        ("nodes", old.total(), new.total()),
        ("bytes", stored_size(before), stored_size(after)),
    ]
    width = max(len(label) for label, _, _ in rows)
    yield f"{'':{width}} {'before':>14} {'after':>14}"
    yield from (f"{label:{width}} {a:14,} {b:14,}" for label, a, b in rows)
