"""Which value of one model stands for which of another."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from onnxmodel.analysis import scopes
from onnxmodel.comparing.matching import Matching
from onnxmodel.comparing.structure import Structure
from onnxmodel.edit.editor import Editor
from onnxmodel.ir.graph import ValueInfo
from onnxmodel.ir.model import Model

Pairs = dict[str, str]
"""For a name in the second model, that in the first."""


def of_ports(first: Sequence[ValueInfo], second: Sequence[ValueInfo]) -> Pairs:
    """By name. If the two have as many, those that are left go by their order."""
    ours, theirs = [x.name for x in first], [x.name for x in second]
    shared = set(ours) & set(theirs)
    if len(shared) < len(ours) == len(theirs) and _share_names_by_chance(first, second):
        shared = set()
    only_ours = [name for name in ours if name not in shared]
    only_theirs = [name for name in theirs if name not in shared]
    by_order = {}
    if len(only_ours) == len(only_theirs):
        by_order = dict(zip(only_theirs, only_ours, strict=True))
    return {name: by_order.get(name, name) for name in theirs if name in shared or name in by_order}


def _share_names_by_chance(first: Sequence[ValueInfo], second: Sequence[ValueInfo]) -> bool:
    """When names are dealt out anew, an old one may land on another port. Types give that away."""
    types = {x.name: x.type for x in first}
    fit_by_name = all(types.get(x.name, x.type) == x.type for x in second)
    return not fit_by_name and [x.type for x in first] == [x.type for x in second]


def by_name(first: Model, second: Model) -> Pairs:
    known = set(scopes.defined(first.graph))
    return {name: name for name in scopes.defined(second.graph) if name in known}


def by_structure(first: Model, second: Model, ports: Mapping[str, str]) -> Pairs:
    """As `diff` pairs them when it ignores names. The second's nodes must be in order."""
    sides = [Structure(Editor(model), inputs_by_place=True) for model in (first, second)]
    ours, theirs = set(scopes.defined(first.graph)), set(scopes.defined(second.graph))
    pairs: Pairs = {}
    for i, j in Matching(*sides).pairs.items():
        made = zip(sides[0].vertices[i].makes, sides[1].vertices[j].makes, strict=False)
        pairs |= {b: a for a, b in made if a in ours and b in theirs}
    pairs |= ports
    # A node that was exchanged for another has no twin, but what reads it has.
    makers, taken = scopes.producers(first.graph), set(pairs.values())
    for node in reversed(second.graph.nodes):
        twins = (makers[pairs[x]] for x in node.outputs if pairs.get(x) in makers)
        twin = next((first.graph.nodes[index] for index in twins), None)
        if twin and twin.op_type == node.op_type:
            operands = zip(twin.inputs, node.inputs, strict=False)
            pairs |= {b: a for a, b in operands if a and b and b not in pairs and a not in taken}
    return pairs
