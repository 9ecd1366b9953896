"""Titled tables of two columns, as text or as HTML."""

from __future__ import annotations

import html
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeAlias

from onnxmodel.views import text

Sections: TypeAlias = Mapping[str, Sequence[tuple[str, object]]]
_ROWS_IN_HTML, _LONGEST_CELL, _WIDEST_KEYS = 30, 300, 60


def _printable(sections: Sections) -> Iterator[tuple[str, list[tuple[str, str]]]]:
    for title, rows in sections.items():
        if rows:
            yield title, [(text.printable(key), text.printable(str(value))) for key, value in rows]


def as_text(sections: Sections) -> str:
    lines = []
    for title, rows in _printable(sections):
        width = min(max(len(key) for key, _ in rows), _WIDEST_KEYS)
        lines += [title, *(f"  {key:{width}}  {value}" for key, value in rows)]
    return "\n".join(lines)


def as_html(sections: Sections) -> str:
    def cell(content: str) -> str:
        escaped = html.escape(text.clipped(content, _LONGEST_CELL))
        # Notebooks typeset text between dollar signs, except inside <code>.
        return f'<td style="text-align:left"><code>{escaped}</code></td>'

    lines = []
    for title, rows in _printable(sections):
        lines.append(f'<tr><th colspan="2" style="text-align:left">{title}</th></tr>')
        lines += [f"<tr>{cell(key)}{cell(value)}</tr>" for key, value in rows[:_ROWS_IN_HTML]]
        if len(rows) > _ROWS_IN_HTML:
            lines.append(f"<tr>{cell(f'{len(rows) - _ROWS_IN_HTML} more')}</tr>")
    return "\n".join(["<table>", *lines, "</table>"])
