"""Telling a fault from a close choice that rounding has tipped.

Where two scores nearly tie, `ArgMax` may pick the other one in float16, and no tolerance covers
that. So the second model runs again with the first one's choices. If every choice then has
operands that agree, and the outputs agree too, rounding was all there was to it.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from onnxmodel.analysis import scopes
from onnxmodel.edit.sorting import sort
from onnxmodel.ir.data_types import facts_of
from onnxmodel.ir.graph import Node
from onnxmodel.running import pairing
from onnxmodel.running.causes import Side
from onnxmodel.running.closeness import Tolerance, errors_of
from onnxmodel.running.values import converted

_CHOOSERS = """
ArgMax ArgMin Greater GreaterOrEqual Less LessOrEqual NonMaxSuppression Round TopK
""".split()  # noqa: SIM905


def tipped_choice(
    first: Side,
    second: Side,
    inputs: pairing.Pairs,
    outputs: pairing.Pairs,
    tolerances: Mapping[str, Tolerance],
    inner: Tolerance,
) -> Node | None:
    """The first node of the second model that chose otherwise, if choices are all that differs.

    `tolerances` are those of the first model's outputs, and `inner` is that of other values.
    """
    twins = list(_twins(first, second, inputs | outputs))
    if not twins:
        return None
    # The last result is the choice. TopK's values before it move no further than its operand.
    choices = {node.outputs[-1]: twin.outputs[-1] for node, twin in twins}
    operands = [
        (b, a) for node, twin in twins for b, a in zip(node.inputs, twin.inputs, strict=True) if b
    ]
    expected = first.values([*choices.values(), *outputs.values(), *(a for _, a in operands)])
    healed = {b: converted(expected[a], second.parts.type_of(b)) for b, a in choices.items()}
    actual = second.values([*outputs, *(b for b, _ in operands)], healed)
    checks = [(b, a, inner) for b, a in operands]
    checks += [(b, a, tolerances[a]) for b, a in outputs.items()]
    if not all(errors_of(expected[a], actual[b], tolerance).ok for b, a, tolerance in checks):
        return None
    own, exact = second.values(list(choices)), inner._replace(rtol=0, atol=0)
    for node, _ in twins:
        choice = node.outputs[-1]
        if not errors_of(healed[choice], own[choice], exact).ok:
            return node
    return None


def _twins(first: Side, second: Side, ports: pairing.Pairs) -> Iterator[tuple[Node, Node]]:
    """Each node of the second model that chooses by floats, and its like in the first."""
    ordered = sort(second.parts.model)
    choosers = [node for node in ordered.graph.nodes if _chooses_by_floats(node, second)]
    if not choosers:
        return
    model, producers = first.parts.model, scopes.producers(first.parts.graph)
    pairings = pairing.by_name(model, ordered) | ports, pairing.by_structure(model, ordered, ports)
    for node in choosers:
        partners = (pairs.get(node.outputs[-1], "") for pairs in pairings)
        candidates = (model.graph.nodes[producers[x]] for x in partners if x in producers)
        if twin := next((x for x in candidates if _do_the_same(node, x)), None):
            yield node, twin


def _chooses_by_floats(node: Node, side: Side) -> bool:
    if node.op_type not in _CHOOSERS or node.domain not in ("", "ai.onnx"):
        return False
    dtype = side.parts.typed.fact(node.inputs[0]).dtype
    return dtype is not None and facts_of(dtype).kind == "float"


def _do_the_same(node: Node, other: Node) -> bool:
    names = {x.name for x in (*node.attributes, *other.attributes)}
    return (
        (node.op_type, node.domain) == (other.op_type, other.domain)
        and list(map(bool, node.inputs)) == list(map(bool, other.inputs))
        and all(node.get(name) == other.get(name) for name in names)
    )
