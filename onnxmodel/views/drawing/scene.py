"""What a drawing holds, in no language yet.

Identifiers are numbers of our own, so that a model's text appears only in labels.
"""

from __future__ import annotations

import itertools
import re
from typing import NamedTuple

from attrs import Factory, define

from onnxmodel.analysis.functions import FunctionKey
from onnxmodel.ir.graph import Node

_MODULES_KEY = "pkg.torch.onnx.name_scopes"


class Box(NamedTuple):
    """A node, an input, an output, or what stands for several nodes."""

    lines: tuple[str, ...]
    family: str
    frame: int | None
    values: tuple[str, ...] = ()  # the names that it makes, and the constants that it shows
    node: Node | None = None


class Frame(NamedTuple):
    """The border around a subgraph, which has an owner, or around a function."""

    title: str
    owner: int | None = None
    function: FunctionKey | None = None


class Edge(NamedTuple):
    source: int
    target: int
    label: str = ""
    dashed: bool = False


@define
class Scene:
    """A box that owns a frame comes before the boxes in that frame."""

    boxes: dict[int, Box] = Factory(dict)
    frames: list[Frame] = Factory(list)
    edges: list[Edge] = Factory(list)

    def add(self, box: Box) -> int:
        number = next(reversed(self.boxes), -1) + 1
        self.boxes[number] = box
        return number

    def owner(self, box: Box) -> int | None:
        """The node in whose subgraph a box lies."""
        return None if box.frame is None else self.frames[box.frame].owner


def segments(path: str) -> tuple[str, ...]:
    return tuple(filter(None, path.split("/")))


def path_of(box: Box) -> tuple[str, ...]:
    """`("encoder", "layer.0")` for a node named `/encoder/layer.0/Add`."""
    if box.node is None:
        return ()
    return segments(box.node.name)[:-1] or _module_path(box.node)


def _module_path(node: Node) -> tuple[str, ...]:
    """PyTorch's dynamo exporter lists a node's modules in its metadata.

    That is the text of a Python list, as in `['', 'encoder', 'encoder.layer.0', 'add']`: the whole
    model, each module with the path of those around it, and last the node itself.
    """
    listed = next((x.value for x in node.metadata_props if x.key == _MODULES_KEY), "")
    modules = re.findall(r"'([^']*)'", listed)[:-1]
    pairs = itertools.pairwise(["", *filter(None, modules)])
    return tuple(inner.removeprefix(f"{outer}.") for outer, inner in pairs)
