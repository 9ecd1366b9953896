"""What the caller asks to keep, and what we tell the caller has stayed."""

from __future__ import annotations

from collections.abc import Iterator

from onnxmodel.analysis import scopes
from onnxmodel.analysis.functions import function_key
from onnxmodel.edit.editor import name_in
from onnxmodel.errors import BuildError
from onnxmodel.inference.definitions import OperatorTable
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.graph import Node
from onnxmodel.ir.model import Function
from onnxmodel.ops import signatures
from onnxmodel.retyping.network import Body, Network, Port, keep
from onnxmodel.views import text

ASKED = "it was asked for"
_MOST_NAMED = 3


def keep_named(network: Network, names: list[str], table: OperatorTable) -> Iterator[str]:
    """Keep the nodes that some names stand for, with all inside them. Yields what to tell."""
    if not names:
        return
    wanted, known = set(names), set[str]()
    kept_functions = set()
    for body in network.bodies:
        editor, owner = body.space.editor, body.space.editor.given
        is_kept = isinstance(owner, Function) and function_key(owner) in kept_functions
        kept_blocks = {editor.root} if is_kept else set()
        for step in body.space.sweep():
            node = editor.nodes[step]
            own = {node.op_type, node.name, *map(name_in, node.outputs)} - {""}
            known |= own
            if own & wanted or editor.homes[step] in kept_blocks:
                keep(_ports(body, step), ASKED)
                kept_blocks.update(editor.inner.get(step, ()))
                kept_functions.add(function_key(node))
    interface = network.interface()
    keep((port for port, value in interface if value.name in wanted), ASKED)
    known.update(value.name for _, value in interface)
    for name in (name for name in names if name not in known):
        if not any(name in table.names(domain) for domain in table.domains()):
            hint = signatures.nearest(name, known)
            raise BuildError(f"cannot keep {name!r}: no operator, node or output is so named{hint}")
        yield f"the model has no {name} to keep"


def _ports(body: Body, step: int) -> list[Port]:
    outputs = (body.values[key] for key in body.space.editor.outputs(step) if key)
    return [*filter(None, body.inputs[step]), *outputs]


def what_stayed(network: Network) -> Iterator[str]:
    """A line for each reason, with the first few nodes that it holds for."""
    told: dict[int, tuple[Node, str]] = {}  # a loop or a call has several links, and is told once
    for link in network.links:
        stayed = [port.slot.reason for port in link.ports() if not port.is_new]
        # A `Resize` is converted, though its scales are always float32.
        has_a_new_result = any(value.is_new for value in link.results())
        is_converted = has_a_new_result and network.old is not DataType.INT64
        if stayed and not is_converted:
            _, earlier = told.get(id(link.node), (None, ""))
            told[id(link.node)] = link.node, earlier or next(filter(None, stayed), "")
    nodes: dict[str, list[Node]] = {}
    for node, reason in told.values():
        nodes.setdefault(reason or "converting would only add casts", []).append(node)
    for reason, each in nodes.items():
        count = "1 node keeps" if len(each) == 1 else f"{len(each):,} nodes keep"
        yield f"{count} {network.old}, as {reason}: {_some(each)}"
    defaults = [x for x in network.inputs if x.is_old and not x.is_new and x.default]
    if defaults:
        yield (
            f"{len(defaults):,} of the initializers are inputs too, and so keep {network.old} "
            "unless inputs and outputs are converted"
        )


def _some(nodes: list[Node]) -> str:
    shown = []
    for node in nodes[:_MOST_NAMED]:
        name = node.name or name_in(scopes.first_output(node))
        shown.append(f"{text.name(node.op_type)} {text.name(name)}")
    listing, others = ", ".join(shown), len(nodes) - len(shown)
    return f"{listing} and {others:,} more" if others else listing
