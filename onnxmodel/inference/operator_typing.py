"""Typing a node that has no body: data types from its signature, then shapes, then contents."""

from __future__ import annotations

from typing import Any

from onnxmodel.errors import BuildError
from onnxmodel.inference import contents, data_types, declared, sizes
from onnxmodel.inference.context import Clash
from onnxmodel.inference.data_types import Known
from onnxmodel.inference.definitions import Definition, Outcome, Source
from onnxmodel.inference.facts import UNKNOWN, Dims, Fact
from onnxmodel.inference.node_site import MOST_RANK, ShapeError, Site, UnknownError
from onnxmodel.ir.graph import Node
from onnxmodel.ops.signatures import at
from onnxmodel.workarounds import refused_nodes

_INFIX = {"MatMul": "@", "Add": "+", "Sub": "-", "Mul": "*", "Div": "/"}
_MOST_SHOWN = 8

MALFORMED = (ArithmeticError, IndexError, ValueError)
"""What a rule meets on a node that is not valid, as with a stride of 0 or too few pads."""


def type_operator(site: Site, given: Node) -> list[Fact]:
    """`given` is the node as it stands in its body, which a clash names."""
    definition = site.definition
    if definition is None:
        return [UNKNOWN] * len(given.outputs)
    try:
        types = _types(site, definition)
    except BuildError as error:
        unknown = refuse(site, given, str(error), is_of_types=True)
        if definition.source is not Source.RUNTIME:
            return unknown
        types = _types(site, definition, is_strict=False)  # a later release may take more types
    facts = None
    try:
        outcome: Any = definition.rule(site) if definition.rule else None
        if isinstance(outcome, tuple) and len(types) == 1:  # as nearly every rule gives
            facts = [Fact(types[0], checked(outcome))]
        else:
            facts = _facts(types, outcome if isinstance(outcome, list) else [outcome])
    except ShapeError as error:
        refuse(site, given, shape_reason(site, error), is_of_types=False)
        return list(map(Fact, types))
    except UnknownError:
        pass
    except MALFORMED:
        if definition.source is Source.USER:  # a fault in the rule, which its author must see
            raise
    if given.op_type in refused_nodes.OPERATORS and refused_nodes.is_refused_on_loading(site):
        site.context.frail.append(given)
    return list(map(Fact, types)) if facts is None else contents.follow(site, facts)


def refuse(site: Site, given: Node, reason: str, *, is_of_types: bool) -> list[Fact]:
    """Record a clash, and give the facts of outputs of which nothing is known."""
    site.context.clashes.append(Clash(given, "", reason, is_of_types))
    if site.context.parent and not is_of_types:  # a run may get by, if it keeps out of here
        site.context.frail.append(given)
    return [UNKNOWN] * len(given.outputs)


def shape_reason(site: Site, error: ShapeError) -> str:
    """The operands' types, and what is wrong with them."""
    speller = site.context.world.speller.for_a_message()
    present = [fact for index, fact in enumerate(site.facts) if site.has(index)]
    shown = [declared.describe(fact, speller) for fact in present[:_MOST_SHOWN]]
    if len(present) > _MOST_SHOWN:
        shown.append("...")
    sign = _INFIX.get(site.node.op_type) if site.is_standard else None
    separator = f" {sign} " if sign else ", "
    return f"{separator.join(shown)}: {error}"


def _types(site: Site, definition: Definition, is_strict: bool = True) -> list[Known]:
    """The types of a node's outputs, except for those that a subgraph or a user's rule decides."""
    signature, count = definition.signature, len(site.node.outputs)
    inputs = [fact.type for fact in site.facts]
    if (inputs and not signature.inputs) or not signature.outputs:
        return [None] * count
    if count == 1 and (known := data_types.remembered(signature, inputs)):
        return [known]
    bound = data_types.bind(signature, inputs, is_strict)
    found: list[Known] = []
    for index in range(count):
        output = at(signature.outputs, index)
        known = None if output.mark == "**" else bound.get(output.variable)
        found.append(known or _open_type(site, definition, index, is_strict))
    if count == 1 and inputs:
        data_types.remember(signature, inputs, found[0])
    return found


def _open_type(site: Site, definition: Definition, index: int, is_strict: bool) -> Known:
    """The type of an output that no input's type gives."""
    output = at(definition.signature.outputs, index)
    if len(output.allowed) == 1 and (only := data_types.TENSOR_DTYPES.get(*output.allowed)):
        return data_types.tensor(only)
    given = (at(definition.signature.inputs, i) for i in range(len(site.facts)) if site.has(i))
    if output.mark != "**" and any(each.variable == output.variable for each in given):
        return None  # it has the type of an input, which is not known
    try:
        known = definition.types(site) if definition.types else None
    except UnknownError:
        return None
    if isinstance(known, list):
        known = known[index] if index < len(known) else None
    if is_strict and (spelling := data_types.spell(known)) and spelling not in output.allowed:
        raise BuildError(f"output {output.name} cannot be {data_types.show(spelling)}")
    return known


def _facts(types: list[Known], outcomes: list[Outcome]) -> list[Fact]:
    """Join each output's type with what the rule said of it."""
    facts = []
    for place, known in enumerate(types):
        outcome = outcomes[place] if place < len(outcomes) else None
        if not isinstance(outcome, Fact):
            facts.append(Fact(known, outcome and checked(outcome)))
        elif known is not None and (outcome.type is known or outcome.type == known):
            facts.append(outcome)
        else:
            shape, values = outcome.shape and checked(outcome.shape), outcome.values
            items, length = outcome.items, outcome.length
            facts.append(Fact(known or outcome.type, shape, values, items=items, length=length))
    return facts


def checked(shape: Dims) -> Dims | None:
    """A rule's shape, knowing that a run which has such a tensor has no negative size in it."""
    if len(shape) > MOST_RANK:
        return None
    for size in shape:
        if not (0 <= size < 2**63 if isinstance(size, int) else size.low >= 0):
            return tuple(map(_checked_size, shape))
    return shape


def _checked_size(size: sizes.Size) -> sizes.Size:
    if isinstance(size, int) and size < 0:
        raise ShapeError(f"the result would have a size of {size}")
    if sizes.high(size) < 0 or sizes.low(size) >= 2**63:
        return sizes.new_size()
    return sizes.bounded(size, 0)
