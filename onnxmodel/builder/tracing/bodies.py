"""Running a Python function to build the body of a subgraph or of a function."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

from attrs import frozen

from onnxmodel.builder.calling import literals, operands
from onnxmodel.builder.scope import State
from onnxmodel.builder.value import Value
from onnxmodel.errors import BuildError
from onnxmodel.inference import data_types, declared
from onnxmodel.inference.data_types import Known
from onnxmodel.inference.declared import Extent
from onnxmodel.inference.definitions import Definition
from onnxmodel.inference.facts import UNKNOWN, Fact
from onnxmodel.inference.node_site import Site, UnknownError, vagueness
from onnxmodel.inference.sizes import Speller
from onnxmodel.ir.graph import Graph, Node, ValueInfo
from onnxmodel.ir.types import ValueType


class Input(NamedTuple):
    """An input of a subgraph: what is known of it, and the type to declare."""

    fact: Fact
    stated: Known


@frozen
class DescribedBody:
    """A subgraph's Python function, with what `GraphBuilder.subgraph` was told about it."""

    function: Callable[..., Any]
    name: str
    inputs: Mapping[str, ValueType | None] | None
    output_types: Sequence[ValueType | None] | None

    def __call__(self, *inputs: Value) -> Any:
        return self.function(*inputs)


def several(result: Any) -> list[Any]:
    """What a Python function returned, as a list of operands."""
    if result is None:
        raise BuildError("the function returned nothing; return a value or a tuple of values")
    is_list = isinstance(result, list) and any(not literals.is_literal(item) for item in result)
    return list(result) if is_list or isinstance(result, tuple) else [result]


def finish_results(state: State, result: Any, given: Sequence[Value]) -> list[Value]:
    """Values for a body's results. ONNX wants each made by a node of that body, and only once."""
    values: list[Value] = []
    taken = {value.name for value in given}
    for operand in several(result):
        value = operands.as_value(state, operand)
        is_constant = value.name in state.scope.unit.constants
        if value._scope is not state.scope or value.name in taken or is_constant:
            original, value = value, state.scope.call("Identity", value)
            value._stated = original._stated
        taken.add(value.name)
        values.append(value)
    return values


def subgraph(
    state: State, name: str, body: Callable[..., Any], given: Sequence[Input] | None
) -> Graph:
    """Run a Python function to build a subgraph. `given` is `None` for a custom operator's."""
    parameters = inspect.signature(body.function if isinstance(body, DescribedBody) else body)
    if given is None:
        given = [Input(UNKNOWN, None)] * len(parameters.parameters)
    try:
        parameters.bind(*given)
    except TypeError:
        raise BuildError(f"{name} must be a function of {len(given)} arguments") from None
    if isinstance(body, DescribedBody):
        return _described(state, name, body, given)
    with state.entering(state.scope) as scope:
        inputs = [state.define(state.fresh(f"{name}_input"), x.fact, x.stated) for x in given]
        outputs = finish_results(state, body(*inputs), inputs)
    return Graph(
        scope.nodes,
        state.fresh(name),
        map(_port, inputs),
        map(_port, outputs),
        value_infos=scope.written_infos({value.name for value in inputs}),
        quantization_annotations=scope.annotations,
    )


def _described(state: State, key: str, body: DescribedBody, given: Sequence[Input]) -> Graph:
    with state.entering(state.scope) as scope:
        scope.is_described = True
        if body.inputs is None:
            ports = [ValueInfo(state.fresh(f"{key}_input"), x.stated) for x in given]
        else:
            ports = _declared(f"the inputs of {key}", body.inputs.values(), [*body.inputs], given)
        inputs = [
            state.define(state.check_free(port.name), x.fact, x.stated)
            for port, x in zip(ports, given, strict=True)
        ]
        outputs = finish_results(state, body(*inputs), ())
    results = [*map(_port, outputs)]
    if body.output_types is not None:
        names, found = [x.name for x in outputs], [Input(x._fact, None) for x in outputs]
        results = _declared(f"the results of {key}", body.output_types, names, found)
    return Graph(
        scope.nodes,
        body.name,
        ports,
        results,
        scope.initializers,
        value_infos=scope.written_infos({value.name for value in inputs}),
        quantization_annotations=scope.annotations,
    )


def _declared(
    what: str, types: Collection[Known], names: Sequence[str], found: Sequence[Input]
) -> list[ValueInfo]:
    """Ports with the types that the caller states, which must fit those that were found."""
    if len(types) != len(found):
        raise BuildError(f"{what} are {len(found)}, but {len(types)} are described")
    for name, known, actual in zip(names, types, found, strict=True):
        if not isinstance(known, ValueType | None):
            raise BuildError(f"{what} need types such as TensorType, not {known!r:.60}")
        if pair := data_types.clash(actual.fact.type, known):
            raise BuildError(f"among {what}, {name!r} is {pair[0]}, not {pair[1]}")
    return [*map(ValueInfo, names, types)]


def _port(value: Value) -> ValueInfo:
    # Shapes that were worked out are written only with `infer=True`, once the model is whole.
    return ValueInfo(value.name, value._stated or value._fact.type)


def inputs_from(
    state: State, node: Node, definition: Definition, operands: Sequence[Value | None]
) -> list[Input]:
    """What a standard operator passes to its bodies. `node` does not have them yet."""
    context = state.scope.context
    known = [UNKNOWN if x is None else x._fact for x in operands]
    data_types.bind(definition.signature, [fact.type for fact in known])
    facts = _passed(Site(context, node, definition, known))
    # Only shapes that the caller gave are declared, so the same is done with those alone.
    given = [UNKNOWN if x is None else declared.stated(_port(x).type) for x in operands]
    shown = _passed(Site(context, node, definition, given))
    types = [declared.with_shape(x.type, _named_only(x, state.world.speller)) for x in shown]
    return [Input(*pair) for pair in zip(facts, types, strict=True)]


def _passed(site: Site) -> list[Fact]:
    """The facts of a body's inputs. A `Scan` must keep its states' shapes, so they are known."""
    rule = site.definition and site.definition.body_inputs
    facts = rule(site) if rule else []
    if site.node.op_type == "Scan" and site.since >= 9:
        with contextlib.suppress(UnknownError):  # a function may leave the number to its calls
            states = site.facts[: -site.need("num_scan_inputs")]
            facts[: len(states)] = [Fact(state.type, state.shape) for state in states]
    return facts


def _named_only(fact: Fact, speller: Speller) -> list[Extent] | None:
    """A shape with `None` for each dimension that the caller did not give."""
    if fact.shape is None:
        return None
    return [None if vagueness(size)[0] else speller.spell(size) for size in fact.shape]
