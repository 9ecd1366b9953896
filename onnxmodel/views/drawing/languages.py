"""A scene as Graphviz or Mermaid source. Every label passes through one escape for each."""

from __future__ import annotations

import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator

from onnxmodel.views import text
from onnxmodel.views.drawing.families import COLOURS
from onnxmodel.views.drawing.scene import Box, Scene

_LONGEST_LINE = 80
_DOT_STYLE = (
    'graph [fontname="Helvetica", fontsize=11, ranksep=0.25, nodesep=0.3, color="#999999"]',
    'node [fontname="Helvetica", fontsize=11, shape=box, style="rounded,filled", height=0.3,'
    ' color="#666666"]',
    'edge [fontname="Helvetica", fontsize=9, color="#666666", arrowsize=0.7]',
)
_DOT_SHAPES = {"port": ", shape=ellipse, margin=0.02", "rest": ", shape=plaintext"}
# Mermaid reads labels as Markdown and HTML, so only what neither can act on stays as it is.
_ACTS_IN_MERMAID = re.compile(r"[^\w ./,\-\x80-\U0010ffff]|\b_|_\b|^[ -]|\.(?= |$)|(?<=www)\.")
# Line breaks, formulas and icons are found even in entities. An invisible joiner splits them.
_ACTS_WHEN_DECODED = re.compile(r"\\(?=n)|\$(?=\$)|:(?=fa-)")


def _fitted(lines: Iterable[str]) -> Iterator[str]:
    for line in map(text.printable, filter(None, lines)):
        if len(line) <= _LONGEST_LINE:
            yield line
            continue
        # A hash stands for the middle, since the names of layers often differ only there.
        middle = f"...{zlib.crc32(line.encode()):08x}..."
        half = _LONGEST_LINE // 2
        yield line[: half - len(middle)] + middle + line[-half:]


def _entities(pattern: re.Pattern[str] | str, start: str, line: str) -> str:
    return re.sub(pattern, lambda match: f"{start}{ord(match[0])};", line)


def _dot_label(*lines: str) -> str:
    # Graphviz reads its backslash escapes after its entities.
    escaped = (_entities('["&<>`]', "&#", line.replace("\\", "\\\\")) for line in _fitted(lines))
    return "\\n".join(escaped)


def _mermaid_label(*lines: str) -> str:
    inert = (_ACTS_WHEN_DECODED.sub("\\g<0>\N{WORD JOINER}", line) for line in _fitted(lines))
    label = "<br>".join(_entities(_ACTS_IN_MERMAID, "#", line) for line in inert) or " "
    return label.replace("\N{WORD JOINER}", "#8288;")  # so that the source has nothing invisible


def _nested(
    scene: Scene, box_line: Callable[[int, Box], str], opening: Callable[[int, str], str], end: str
) -> Iterator[str]:
    """The boxes, each inside its frame, and each frame inside that of its owner."""
    boxes, frames = defaultdict(list), defaultdict(list)
    for number, box in scene.boxes.items():
        boxes[box.frame].append(box_line(number, box))
    for number, frame in enumerate(scene.frames):
        if number in boxes:
            frames[None if frame.owner is None else scene.boxes[frame.owner].frame].append(number)

    def inside(frame: int | None) -> Iterator[str]:
        yield from boxes[frame]
        for inner in frames[frame]:
            yield opening(inner, scene.frames[inner].title)
            yield from (f"  {line}" for line in inside(inner))
            yield end

    return inside(None)


def as_dot(scene: Scene, marked: Collection[int]) -> str:
    def box_line(number: int, box: Box) -> str:
        look = f'fillcolor="{COLOURS[box.family]}"{_DOT_SHAPES.get(box.family, "")}'
        mark = ", penwidth=2.5, color=black" if number in marked else ""
        return f'n{number} [label="{_dot_label(*box.lines)}", {look}{mark}]'

    def opening(number: int, title: str) -> str:
        return f'subgraph cluster_{number} {{ label="{_dot_label(title)}"; labeljust=l'

    lines = [*_DOT_STYLE, *_nested(scene, box_line, opening, "}")]
    for edge in scene.edges:
        label = f' [label=" {_dot_label(edge.label)}"]' if edge.label else ""
        style = " [style=dashed]" if edge.dashed else ""
        lines.append(f"n{edge.source} -> n{edge.target}{label}{style}")
    return "digraph model {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def as_mermaid(scene: Scene, marked: Collection[int]) -> str:
    def box_line(number: int, box: Box) -> str:
        label = f'["{_mermaid_label(*box.lines)}"]'
        outline = f"({label})" if box.family in ("port", "rest") else label
        return f"n{number}{outline}:::{box.family}"

    def opening(number: int, title: str) -> str:
        return f'subgraph frame{number} ["{_mermaid_label(title)}"]'

    lines = list(_nested(scene, box_line, opening, "end"))
    for edge in scene.edges:
        label = f'|"{_mermaid_label(edge.label)}"|' if edge.label else ""
        lines.append(f"n{edge.source} {'-.->' if edge.dashed else '-->'}{label} n{edge.target}")
    for family in sorted({box.family for box in scene.boxes.values()}):
        lines.append(f"classDef {family} fill:{COLOURS[family]},stroke:#666666,color:#000000")
    lines += [f"style n{number} stroke-width:3px" for number in sorted(marked)]
    return "flowchart TD\n" + "".join(f"  {line}\n" for line in lines)
