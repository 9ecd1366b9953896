"""The pieces of a node, for calls of operators and of functions: attributes, names, types."""

from __future__ import annotations

import itertools
import numbers
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from onnxmodel.analysis import scopes
from onnxmodel.builder.calling import literals
from onnxmodel.builder.scope import State
from onnxmodel.builder.tracing.references import AttributeRef
from onnxmodel.builder.value import Value
from onnxmodel.errors import BuildError
from onnxmodel.inference import data_types
from onnxmodel.inference.context import Clash
from onnxmodel.inference.data_types import Known
from onnxmodel.inference.definitions import Definition
from onnxmodel.inference.facts import Fact
from onnxmodel.inference.nodes import type_node
from onnxmodel.ir.attribute import Attribute, inferred_attribute
from onnxmodel.ir.elements.attribute_values import PLAIN_CLASSES
from onnxmodel.ir.enums import AttributeType
from onnxmodel.ir.graph import Node
from onnxmodel.ir.record import patch, replace
from onnxmodel.ops import signatures
from onnxmodel.ops.special import DTYPE_ATTRIBUTES

Outputs = int | str | Sequence[str] | None
_LISTS_OF_NUMBERS = AttributeType.INTS, AttributeType.FLOATS


def attribute(name: str, value: Any, kind: AttributeType | None) -> Attribute:
    """An attribute of the type that a signature asks for, or else of the value's own."""
    if isinstance(value, Value):
        raise BuildError(f"{name!r} is an attribute, so it must be a constant and not {value!r}")
    try:
        made = _attribute(name, value, kind)
    except (TypeError, ValueError) as error:
        raise BuildError(str(error)) from None
    if kind and made.type is not kind:
        raise BuildError(f"attribute {name!r} must be of type {kind}, not {made.type}")
    return made


def _attribute(name: str, value: Any, kind: AttributeType | None) -> Attribute:
    if isinstance(value, AttributeRef):
        # A pattern's reference has no type of its own, and takes the one that is needed.
        return Attribute(name, None, value.type or kind or value.type, ref_attr_name=value.name)
    if isinstance(value, Attribute):
        return patch(value, name=name)
    if kind is None:
        return Attribute(name, value)
    if name in DTYPE_ATTRIBUTES and kind is AttributeType.INT:
        means_unset = value == 0 and name != "to"
        return Attribute(name, 0 if means_unset else int(data_types.known_dtype(value)))
    if kind is PLAIN_CLASSES.get(type(value)):
        return inferred_attribute(name, value)
    if kind is AttributeType.TENSOR and literals.is_literal(value):
        return Attribute(name, literals.literal_tensor(value))
    if kind in _LISTS_OF_NUMBERS and isinstance(value, numbers.Real):
        return Attribute(name, [value], kind)
    return Attribute(name, value, kind)


def check_attributes(
    given: Mapping[str, Any], known: Collection[str], required: Sequence[str]
) -> None:
    for name in given:
        if name not in known:
            hint = signatures.nearest(name, known) or f"; it has {', '.join(known) or 'none'}"
            raise BuildError(f"there is no attribute {name!r}{hint}")
    for name in required:
        if name not in given:
            raise BuildError(f"the attribute {name!r} is required")


def node_name(state: State, op_type: str, given: str) -> str:
    if given != "" or not state.naming.path:
        return given
    return state.naming.node(op_type, state.scope.unit.node_names)


def output_names(
    state: State, op_type: str, node: str, outputs: Outputs, default: int
) -> list[str]:
    """Check the names that the caller gave, or make up as many as are asked for."""
    # The usual case, which is kept quick.
    if outputs is None and default == 1 and not state.naming.path:
        return [state.fresh(op_type)]
    if outputs is None or isinstance(outputs, int):
        places = range(default if outputs is None else outputs)
        if not state.naming.path:
            return [state.fresh(op_type) for _ in places]
        stem = node if node.startswith(state.naming.path) else state.naming.stem(node)
        return [state.like(f"{stem}_output_{place}") for place in places]
    names = [outputs] if isinstance(outputs, str) else list(outputs)
    named = [state.check_free(name) for name in names if name != ""]
    if len(set(named)) < len(named):
        raise BuildError(f"the outputs {named} repeat a name")
    return names


def make_node(
    op_type: str, domain: str, name: str, inputs: Sequence[Any], outputs: list[str], attributes: Any
) -> Node:
    # A field that is passed counts as set even if it is empty, and would be written.
    extras: dict[str, Any] = {"domain": domain} if domain else {}
    if name != "":
        extras["name"] = name
    names = ["" if value is None else value.name for value in inputs]
    return Node(op_type, names, outputs, attributes, **extras)


def typed(state: State, node: Node, definition: Definition | None = None) -> list[Fact]:
    """The facts of a new node's outputs. A clash raises or warns, and only ever once."""
    context = state.scope.context
    state.world.allow_one_more_node()
    if state.stale:
        for name in scopes.reads(node):
            state.refresh(name)
    facts = type_node(context, node, definition)
    if context.clashes:
        clashes, context.clashes = context.clashes, []
        found = definition or context.definition(node)
        _report(state, node, clashes, is_lenient=not definition and found is not None)
    return facts


def _report(state: State, node: Node, clashes: list[Clash], is_lenient: bool) -> None:
    """`g.call` is lenient with onnxruntime's operators, to which a release may add types."""
    for clash in clashes:
        if clash.is_of_types and clash.node is node and not is_lenient:
            raise BuildError(clash.reason, node=node)
    for clash in clashes:
        # A node in a subgraph is met again when the node that holds the subgraph is typed.
        if id(clash.node) not in state.warned:
            gets_named = state.infer and clash.node is node  # by the caller, in an error
            place = "" if gets_named else f"{state.naming.label(clash.node.op_type)}: "
            state.report_shapes(place + clash.reason, node=clash.node)
            state.warned[id(clash.node)] = clash.node


def append(state: State, node: Node, facts: Sequence[Fact], stated: Sequence[Known] = ()) -> Any:
    """Add a finished node. Return its output, or a tuple if it has several."""
    if node.name:
        if node.name in state.scope.unit.node_names:
            raise BuildError(f"a node is already named {node.name!r}")
        state.scope.unit.node_names.add(node.name)
    state.scope.nodes.append(node)
    if len(node.outputs) == len(facts) == 1 and node.outputs[0] and not stated:  # nearly always
        return state.define(node.outputs[0], facts[0])
    outputs = itertools.zip_longest(node.outputs, facts, stated)
    values = [state.define(name, fact, known) if name else None for name, fact, known in outputs]
    return values[0] if len(values) == 1 else tuple(values)


def taken_metadata(keywords: dict[str, Any]) -> Mapping[str, str] | None:
    """Take the node's metadata out of a call's keywords. No attribute can be a mapping."""
    is_given = isinstance(keywords.get("metadata_props"), Mapping)
    return keywords.pop("metadata_props") if is_given else None


def with_metadata(node: Node, metadata: Mapping[str, str] | None) -> Node:
    try:
        return replace(node, metadata_props=metadata) if metadata else node
    except (TypeError, ValueError) as error:
        raise BuildError(str(error)) from None
