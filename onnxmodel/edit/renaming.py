"""Renaming values."""

from __future__ import annotations

import collections
from collections.abc import Mapping
from typing import cast

from onnxmodel.analysis import scopes
from onnxmodel.analysis.scopes import Editable
from onnxmodel.collector import paused_collector
from onnxmodel.edit.editor import Editor, name_in
from onnxmodel.errors import BuildError
from onnxmodel.ir.class_tools import convert


def rename(obj: Editable, names: Mapping[str, str]) -> Editable:
    """Rename values wherever they are used, in subgraphs and training graphs too.

    Names may be swapped. A subgraph's own value that merely hides an outer one keeps its
    name, and so do the values inside a model's functions.

    Args:
        obj: A model, a graph or a function.
        names: The new name for each old one.

    Returns:
        A copy with the new names.

    Raises:
        BuildError: An old name does not exist, or a new one is empty or taken.

    Examples:
        >>> g = om.GraphBuilder()
        >>> g.output(g.op.Relu(g.input("x", "float32", [2])), "y")
        >>> om.rename(g.model(), {"x": "image"}).graph.nodes[0].inputs
        ('image',)
    """
    names = {old: convert.text(new) for old, new in names.items()}
    targets = set(names.values())
    with paused_collector():
        editor = Editor(obj)
        values = [(editor.root, key) for key in editor.captured(editor.root)]
        values += [(block, key) for block in editor.blocks() for key in editor.defined(block)]
        _check(names, {name_in(key) for _, key in values})
        for block, key in values:
            old = name_in(key)
            # A name that hides an outer one stays, unless it would then hide a new name instead.
            if old in names and (old in targets or block.hidden_by(key) is None):
                editor.rename(key, names[old])
        return cast(Editable, editor.freeze())


def _check(names: Mapping[str, str], existing: set[str]) -> None:
    if unknown := [old for old in names if old not in existing]:
        raise BuildError(f"there is no value named {scopes.listing(unknown)}")
    counts = collections.Counter(names.values())
    if "" in counts:
        raise BuildError("a value's name cannot be empty")
    staying = existing - names.keys()
    if taken := [name for name, count in counts.items() if count > 1 or name in staying]:
        raise BuildError(f"two values would be named {scopes.listing(taken)}")
