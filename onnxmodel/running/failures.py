"""From onnxruntime's messages to errors that name a node."""

from __future__ import annotations

import itertools
import re

from onnxmodel.analysis import scopes
from onnxmodel.errors import RunError
from onnxmodel.ir.graph import Node
from onnxmodel.ir.model import Model
from onnxmodel.ir.record import patch
from onnxmodel.ir.traversal import locate, transform, walk
from onnxmodel.views import text

# The ways in which it quotes a node's name. One in a subgraph comes after the node around it.
_NAMED = re.compile(
    r"""Name:'(.*?)' Status|node with name '(.*?)'|Node \((.*?)\) Op|in node \((.*?)\)"""
    r"""|In Node, \("(.*?)",|Node:? ?\(?(<node \d+>)"""
)
_NOISE = re.compile(
    r"\[ONNXRuntimeError\] : \d+ : \w+ : "
    r"|Non-zero status code returned while running \S+ node\. Name:'.*?' Status Message: "
    r"|\S+\.(?:cc|cpp|h):\d+ .*?\)(?: const)?(?: \[with .*?\])? "  # the C++ function that failed
)
_MADE_UP = re.compile(r"<node \d+>")


def with_every_node_named(model: Model) -> Model:
    """onnxruntime tells of a node only by its name."""
    numbers = itertools.count()

    def named(node: Node) -> Node:
        return node if node.name else patch(node, name=f"<node {next(numbers)}>")

    return transform(model, Node, named)


def explained(message: str, verb: str, part: Model, whole: Model) -> RunError:
    """The error for what onnxruntime said when it was to `verb` a part of the model `whole`."""
    reason = " ".join(_NOISE.sub("", message).split())
    node = _culprit(message, part)
    if node is None:
        return RunError(f"onnxruntime cannot {verb} the model: {reason}")
    same = ((path, x) for path, x in locate(whole, Node) if _is_same(x, node))
    path, node = next(same, (None, node))
    reason = _MADE_UP.sub(lambda _: node.op_type, reason)
    place = f" (at {path})" if path else ""
    return RunError(
        f"onnxruntime cannot {verb} {label(node)}{place}: {reason}", node=node, path=path
    )


def label(node: Node) -> str:
    made = scopes.first_output(node)
    which = repr(node.name) if node.name else f"that makes {made!r}"
    return f"the {text.name(node.op_type)} {which}"


def _is_same(a: Node, b: Node) -> bool:
    """A part may hold a copy of a node, so its wiring tells it too."""
    is_wired_alike = a.inputs == b.inputs and a.outputs == b.outputs
    return is_wired_alike and a.name == b.name and a.op_type == b.op_type


def _culprit(message: str, model: Model) -> Node | None:
    pairs = zip(walk(with_every_node_named(model), Node), walk(model, Node), strict=True)
    nodes = {named.name: node for named, node in pairs}
    for found in reversed(list(_NAMED.finditer(message))):
        name = "".join(found.groups(""))
        # It copies a function's nodes to each call, under longer names.
        copied = [x for x in nodes if name.endswith(f"_{x}")] if name.startswith("_inl") else []
        if known := nodes.get(max(copied, key=len, default=name)):
            return known
    return None
