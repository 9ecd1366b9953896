"""What a call needs when its operator is not a standard one."""

from __future__ import annotations

import contextlib

from onnxmodel.analysis.functions import function_key
from onnxmodel.builder.scope import State
from onnxmodel.checking.signature_rules import check_signature, misspelling
from onnxmodel.errors import warn
from onnxmodel.inference import data_types, facts
from onnxmodel.inference.definitions import Definition
from onnxmodel.inference.node_site import ShapeError, Site, UnknownError
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.graph import Node
from onnxmodel.operator_table.python_rules import PythonRule
from onnxmodel.ops import signatures
from onnxmodel.ops.opsets import MICROSOFT

_LIKELY_RANKS = (2, 3, 4, 1, 5, 0)


def warn_of_typos(state: State, node: Node) -> None:
    """`g.call` takes any node in another domain, but says where it is near to a known one."""
    if function_key(node) in state.functions:
        return
    table, opset = state.world.table, state.opsets[node.domain]
    if definition := table.find(node.domain, node.op_type, opset):
        problem = next((text for _, text in check_signature(node, definition.signature)), "")
    elif node.domain != MICROSOFT and node.op_type in table.names(MICROSOFT):
        hint = signatures.near_miss(node.domain, [MICROSOFT])
        problem = hint and f"there is no {node.op_type} in {node.domain!r}{hint}"
    else:
        problem = misspelling(table, node.domain, node.op_type, opset)
    if problem:
        warn(problem, UserWarning)


def output_count(state: State, node: Node, definition: Definition) -> int:
    """How many types a declared operator's rule returns.

    In a pattern or a function the operands are unknown, and the rule may need more than that. It is
    then tried on ordinary ones.
    """
    rule, context = definition.rule, state.scope.context
    assert isinstance(rule, PythonRule)
    given = [*map(context.fact, node.inputs)]
    with contextlib.suppress(UnknownError, ShapeError):  # a clash is reported with the node
        return len(rule.results(Site(context, node, definition, given)))
    if all(fact.shape is not None for fact in given):
        return 1  # there is nothing to guess
    for rank in _LIKELY_RANKS:
        guesses = [_ordinary(fact, rank) for fact in given]
        with contextlib.suppress(Exception):  # the guess may be at fault, and not the rule
            return len(rule.results(Site(context, node, definition, guesses)))
    return 1


def _ordinary(fact: facts.Fact, rank: int) -> facts.Fact:
    if fact.shape is not None:
        return fact
    return facts.Fact(fact.type or data_types.tensor(DataType.FLOAT), facts.new_dims(rank))
