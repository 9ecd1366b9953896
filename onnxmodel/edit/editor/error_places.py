"""Giving an error the path of its node, and words for that node."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from onnxmodel.analysis import scopes
from onnxmodel.edit.editor.blocks import name_in
from onnxmodel.errors import BuildError
from onnxmodel.ir.graph import Node
from onnxmodel.ir.record import Record
from onnxmodel.ir.traversal import locate


@contextlib.contextmanager
def located_in(given: Record) -> Iterator[None]:
    """An edit knows only its own form of a node. The caller wants the one that it passed in."""
    try:
        yield
    except BuildError as error:
        if (edited := error.node) is not None:
            alike = [pair for pair in locate(given, Node) if _is_alike(pair[1], edited)]
            same = [pair for pair in alike if pair[1] is edited]
            if same or len(alike) == 1:
                error.path, error.node = (same or alike)[0]
        raise


def described(node: Node) -> str:
    """A node as an error calls it: by its name, or else by what it makes."""
    if node.name:
        return f"{node.op_type} {node.name!r}"
    return f"the {node.op_type} that makes {name_in(scopes.first_output(node))!r}"


def _is_alike(node: Node, edited: Node) -> bool:
    return node.op_type == edited.op_type and node.outputs == tuple(map(name_in, edited.outputs))
