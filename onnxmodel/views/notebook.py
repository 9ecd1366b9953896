"""Graphs, functions and nodes as a notebook shows them: the start of their listing."""

from __future__ import annotations

import html
import itertools
from collections.abc import Iterable, Iterator

from onnxmodel.ir.graph import Graph, Node
from onnxmodel.ir.model import Function
from onnxmodel.views import text
from onnxmodel.views.listing import Listing

_MOST_CONSTANTS, _MOST_LINES, _LONGEST_LINE = 10, 60, 300


def as_html(obj: Graph | Function | Node) -> str:
    listing = Listing(hashes=False)
    if isinstance(obj, Graph):
        lines = listing.graph(obj, "")
    elif isinstance(obj, Function):
        lines = listing.function(obj)
    else:
        lines = listing.node(obj, {})
    kept = _shortened(list(_few_constants(lines)), _MOST_LINES)
    shown = "\n".join(text.clipped(line, _LONGEST_LINE) for line in kept)
    # Notebooks typeset text between dollar signs, except inside <code>.
    return f"<pre><code>{html.escape(shown)}</code></pre>"


def _few_constants(lines: Iterable[str]) -> Iterator[str]:
    """Weights come first in a listing, and would leave no room for the nodes."""
    for is_constant, run in itertools.groupby(lines, lambda x: x.lstrip().startswith("const ")):
        group = list(run)
        yield from _shortened(group, _MOST_CONSTANTS) if is_constant else group


def _shortened(lines: list[str], most: int) -> list[str]:
    if len(lines) <= most + 1:
        return lines
    tail = most // 5
    return [*lines[: most - tail], f"  ... {len(lines) - most} more lines", *lines[-tail:]]
