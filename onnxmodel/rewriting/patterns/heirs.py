"""Which node of a replacement takes the name and the notes of which node of the match."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from onnxmodel.analysis.functions import function_key
from onnxmodel.ir.graph import Node


def heirs(old: Sequence[Node], new: Sequence[Node], results: Mapping[str, str]) -> dict[int, Node]:
    """The old node for each index of `new` that has one. `results` maps old keys to new ones.

    A node that is made again keeps its name. Otherwise the name goes with the result.
    """
    makers = {key: index for index, node in enumerate(new) for key in node.outputs}
    free = [index for index, node in enumerate(new) if not node.name]
    found: dict[int, Node] = {}
    remade: dict[str, str] = {}
    left: list[tuple[Node, list[int]]] = []
    for node in old:
        # Its heir is the free node of the same operator that shares most of its inputs.
        successors = [makers[key] for key in map(results.get, node.outputs) if key in makers]
        inputs = {remade.get(key, key) for key in node.inputs} - {""}
        alike = [i for i in free if i not in found and function_key(new[i]) == function_key(node)]
        shared = {index: len(inputs.intersection(new[index].inputs)) for index in alike}
        best = max(alike, key=lambda index: (shared[index], index in successors), default=None)
        if best is not None and shared[best]:
            found[best] = node
            remade.update(zip(node.outputs, new[best].outputs, strict=False))
        else:
            left.append((node, successors))
    for node, successors in left:
        if open_ones := [index for index in successors if index in free and index not in found]:
            found[open_ones[0]] = node
    return found
