"""Dropping a reshape and the one that undoes it, with only elementwise nodes between them.

An activation between two `Gemm` nodes is often exported so.
"""

from __future__ import annotations

from onnxmodel.inference.definitions import Trait
from onnxmodel.inference.node_site import Site, UnknownError
from onnxmodel.ir.record import patch
from onnxmodel.rewriting.simplifying.base import Pass
from onnxmodel.workarounds.fused_patterns import is_product_of_a_norm, touches_quantizing

_MOST_NODES = 16


def undo_round_trip(caller: Pass, step: int, site: Site) -> bool:
    """`site` is the second reshape. Say whether the nodes before it now work in its shape."""
    workspace, editor = caller.workspace, caller.editor
    target, last = site.result(), site.node.inputs[0]
    between, entering = _nodes_before(caller, step, last, len(target))
    first = workspace.source(entering)
    if first is None or not first.has_trait(Trait.RESHAPES) or first.fact(0).shape != target:
        return False
    if is_product_of_a_norm(workspace, first.node.inputs[0]):
        return False
    made = [editor.outputs(each)[0] for each in between]
    for key in made:
        readers = editor.readers(key, _MOST_NODES + 2)
        if key in workspace.pinned or key in workspace.annotated:
            return False
        if not set(readers) <= {step, *between}:
            return False
    # The values get new keys, since what is declared of the old ones no longer holds.
    keys = {entering: first.node.inputs[0], **{key: editor.fresh(key) for key in made[:-1]}}
    keys[last] = site.node.outputs[0]
    nodes = [editor.nodes[each] for each in between]
    places = [*between[:-1], step]
    for place, node in zip(places, nodes, strict=True):
        inputs = tuple(keys.get(key, key) for key in node.inputs)
        moved = patch(node, inputs=inputs, outputs=(keys[node.outputs[0]],))
        if place == step:
            workspace.update(step, moved)
        else:
            workspace.insert(moved, place)
    return True


def _nodes_before(caller: Pass, step: int, last: str, rank: int) -> tuple[list[int], str]:
    """The elementwise nodes that make a value, in order, and the one tensor that they start from.

    Their other operands have one element, and at most `rank` axes.
    """
    workspace, editor = caller.workspace, caller.editor
    ordered, met, entering = list[int](), set[str](), set[str]()

    def follow(key: str) -> None:
        if key in met:
            return
        met.add(key)
        site = workspace.source(key)
        if site is None or not site.has_trait(Trait.ELEMENTWISE):
            entering.add(key)
            return
        maker, broadcasts = workspace.producers[key], site.has_trait(Trait.BROADCASTS)
        is_far = len(met) > _MOST_NODES or editor.homes[maker] is not editor.homes[step]
        if is_far or (broadcasts and site.since < 7) or site.node.device_configurations:
            raise UnknownError
        operands = [
            site.node.inputs[place]
            for place in range(len(site.facts) if broadcasts else 1)
            if set(site.shape(place)) - {1} or len(site.shape(place)) > rank
        ]
        if not operands or touches_quantizing(workspace, maker):
            raise UnknownError
        for operand in operands:
            follow(operand)
        ordered.append(maker)

    follow(last)
    if len(entering) != 1:
        raise UnknownError
    return ordered, entering.pop()
