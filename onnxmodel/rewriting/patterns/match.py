"""What `find` gives."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from attrs import field, frozen

from onnxmodel.edit.editor import name_in
from onnxmodel.edit.workspace import Workspace
from onnxmodel.ir.graph import Node
from onnxmodel.rewriting.patterns.matching import Binding


@frozen
class Match:
    """One place where a model has a pattern.

    `match["x"]` is the name of the value that the parameter `x` matched. For a keyword-only
    parameter it is the attribute's value, and for `**attributes` a dict of the node's other
    attributes. An optional input that is left out gives `None`.

    Attributes:
        nodes: The model's nodes, in the order in which the pattern makes them.
    """

    nodes: tuple[Node, ...]
    _bound: Mapping[str, Any] = field(alias="bound")

    def __getitem__(self, parameter: str) -> Any:
        return self._bound[parameter]


def published(workspace: Workspace, binding: Binding) -> Match:
    editor = workspace.editor
    nodes = tuple(editor.as_given.get(step, editor.nodes[step]) for step in binding.steps)
    names = {parameter: name_in(key) or None for parameter, key in binding.inputs.items()}
    return Match(nodes, names | binding.attributes)
