"""From a model to its `Network`.

Each node becomes a `Link`, except for one with a subgraph and a call of a function. Those become
*passages*: a link like an `Identity` for each value that goes in or comes out. So the later steps
follow a value across such a border without knowing of it.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from onnxmodel.analysis import scopes
from onnxmodel.analysis.functions import FunctionKey, function_key, functions_of
from onnxmodel.converting.calls import Calls, callers_first
from onnxmodel.edit.editor import Block, Editor
from onnxmodel.edit.sorting import sort
from onnxmodel.edit.workspace import Workspace
from onnxmodel.errors import BuildError, with_article
from onnxmodel.inference.context import Context
from onnxmodel.inference.definitions import OperatorTable, Trait
from onnxmodel.inference.model_typing import function_world, type_function, type_model
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.graph import Graph, Node
from onnxmodel.ir.model import Function, Model
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.traversal import walk
from onnxmodel.ops.ir_versions import lists_initializers
from onnxmodel.ops.signatures import Signature
from onnxmodel.ops.special import DTYPE_ATTRIBUTES
from onnxmodel.retyping import constraints
from onnxmodel.retyping.network import Body, Link, Network, Port, Use, Value, join, keep
from onnxmodel.rewriting.functions import with_functions_inlined

Passage = tuple[list[Use | None], list[Value | None]]
"""Ports that hand a value on, and those that get it."""


def opened(model: Model, table: OperatorTable, old: DataType, new: DataType) -> Network:
    """One copy of a function serves all its calls. One for which that will not do is inlined."""
    while True:
        model = sort(model)
        spaces, unfit = workspaces(model, table)
        if not unfit:
            return _Opening(Network(old, new), spaces).finished()
        model = with_functions_inlined(model, table, [f"{x.domain}.{x.name}" for x in unfit])


def workspaces(model: Model, table: OperatorTable) -> tuple[list[Workspace], list[Function]]:
    """The main graph and each function that is called, and apart the functions to inline.

    What only those call is in neither list, since the types of such calls are not known yet.
    """
    functions, world = functions_of(model), function_world(model, table, needs_coverage=False)
    calls, spaces = Calls(functions), list[Workspace]()
    kinds: dict[FunctionKey, set[tuple[object, ...]]] = {}

    def add(owner: Model | Function, typed: Context) -> None:
        if clash := next((clash for clash in typed.clashes if clash.is_of_types), None):
            which = with_article(clash.node.op_type)
            reason = f"the types of {which} do not fit as it is: {clash.reason}"
            raise BuildError(reason, node=clash.node)
        spaces.append(space := Workspace(Editor(owner), typed, model.ir_version))
        if not functions:
            return
        for node in space.editor.nodes:
            if function_key(node) in functions and not space.context.definition(node):
                calls.note(node, space, ())
                types = tuple(space.fact(key).type for key in node.inputs)
                kinds.setdefault(function_key(node), set()).add(types)

    add(model, type_model(model, table))
    unfit = []
    for key in filter(kinds.__contains__, callers_first(model)):
        function = functions[key]
        if len(kinds[key]) > 1 or calls.optional_inputs[key] or _takes_numbers_or_types(function):
            unfit.append(function)
        else:
            add(function, type_function(function, world, model.opsets, calls.inputs(function)))
    return spaces, unfit


def _takes_numbers_or_types(function: Function) -> bool:
    """Whether its attributes give a constant, a data type or a subgraph."""
    return any(
        node.op_type.startswith("Constant")
        or attribute.name in (*DTYPE_ATTRIBUTES, "type")
        or attribute.type in scopes.HOLD_GRAPHS
        for node in walk(function, Node)
        for attribute in node.attributes
        if attribute.ref_attr_name
    )


class _Opening:
    def __init__(self, network: Network, spaces: list[Workspace]) -> None:
        self.network = network
        network.bodies = [Body(space) for space in spaces]
        owners = ((body.space.editor.given, body) for body in network.bodies)
        self.functions = {function_key(x): body for x, body in owners if isinstance(x, Function)}

    def finished(self) -> Network:
        network = self.network
        for body in network.bodies:
            self._open_ports(body)
        for body in network.bodies:
            for step in body.space.sweep():
                self._open_node(body, step)
        for value in network.values():
            if value.fact.dtype is None:  # `Cast` takes no sequence or optional
                join(value.ports())
        main = network.bodies[0]
        given = self._inputs(main, main.space.editor.root)
        network.inputs = [value for value in given if value and value.tensor is None]
        return network

    def _value(self, body: Body, key: str) -> Value:
        if key not in body.values:
            fact = body.space.fact(key)
            is_old = constraints.holds(fact, self.network.old)
            body.values[key] = Value(fact=fact, is_old=is_old, space=body.space, key=key)
        return body.values[key]

    def _use(self, body: Body, key: str) -> Use:
        value = self._value(body, key)
        value.uses.append(use := Use(fact=value.fact, is_old=value.is_old, value=value))
        return use

    def _open_ports(self, body: Body) -> None:
        editor, owner = body.space.editor, body.space.editor.given
        # In old files, every initializer is listed as an input too, and is a constant even so.
        are_listed = isinstance(owner, Model) and lists_initializers(owner.ir_version)
        for block in editor.blocks():
            shell = block.shell
            body.results[block] = [self._use(body, key) for key in scopes.results(shell)]
            if not isinstance(shell, Graph):
                continue
            for tensor in shell.initializers:
                if tensor.name in body.space.initializers or (are_listed and not block.parent):
                    self._value(body, tensor.name).tensor = tensor
                else:
                    self._value(body, tensor.name).default = tensor
            for sparse in shell.sparse_initializers:
                keep([self._value(body, sparse.name)], "a sparse constant is left as it is")

    def _inputs(self, body: Body, block: Block) -> list[Value | None]:
        names = (x if isinstance(x, str) else x.name for x in block.shell.inputs)
        return [self._value(body, name) for name in names]

    def _open_node(self, body: Body, step: int) -> None:
        node = body.space.editor.nodes[step]
        definition = body.space.context.definition(node)
        inputs = body.inputs[step] = [self._use(body, x) if x else None for x in node.inputs]
        outputs = [self._value(body, x) if x else None for x in node.outputs]
        operator = definition.signature.standard_name if definition else ""
        traits = definition.traits if definition else Trait.NONE
        link = Link(node, operator, traits, inputs, outputs)
        blocks = body.space.editor.inner.get(step, [])
        if operator == "Constant" and outputs[0]:
            self._open_constant(node, outputs[0])
        elif definition is None and (callee := self.functions.get(function_key(node))):
            root = callee.space.editor.root
            self._pass(node, _side_by_side([inputs], [self._inputs(callee, root)]))
            self._pass(node, _side_by_side([callee.results[root]], [outputs]))
        elif definition and operator in ("If", "Loop", "Scan", "SequenceMap"):
            self._open_control(body, link, blocks, definition.signature)
        elif definition is None or blocks:
            self._add(link)
            what = "what the operator gives its subgraph" if definition else "the operator"
            for ports in [link.ports(), *(self._ports(body, block) for block in blocks)]:
                keep(ports, f"{what} is not known")
        else:
            self._add(link)
            constraints.constrain(link, definition.signature, self.network)

    def _ports(self, body: Body, block: Block) -> list[Port]:
        return [*filter(None, self._inputs(body, block)), *body.results[block]]

    def _open_constant(self, node: Node, value: Value) -> None:
        if isinstance(tensor := node.get("value"), Tensor):
            value.tensor = tensor
        elif value.is_old and (numbers := _listed_numbers(node)) is not None:
            value.tensor = Tensor.from_numpy(numbers, dtype=self.network.old)
        else:
            keep([value], "a sparse constant is left as it is")

    def _open_control(
        self, body: Body, link: Link, blocks: list[Block], signature: Signature
    ) -> None:
        inputs, outputs = link.inputs, link.outputs
        results = [body.results[block] for block in blocks]
        if link.operator == "If":
            passages = [*_side_by_side(results, [outputs])]
        else:
            inner, (given,) = self._inputs(body, blocks[0]), results
            # A loop has a count and a condition first. `Scan` of opset 8 has lengths.
            skipped = 2 if link.operator == "Loop" else len(inputs) - len(inner)
            fixed: list[Port | None] = [*inputs[:skipped]]
            states = 0
            if link.operator == "Loop":
                fixed, inner, given = [*fixed, *inner[:2]], inner[2:], given[1:]
                states = len(inner)
            elif link.operator == "Scan":
                states = len(inner) - link.node.get("num_scan_inputs", 0)
            keep(filter(None, fixed), constraints.NOT_ALLOWED.format(self.network.new))
            inputs = inputs[skipped:]
            # A state has one type before, inside and after the loop. Then come the other inputs,
            # and the stacked outputs.
            passages = [
                *_side_by_side([inputs, given[:states]], [inner, outputs[:states]], states),
                *_side_by_side([inputs[states:]], [inner[states:]]),
                *_side_by_side([given[states:]], [outputs[states:]]),
            ]
        self._pass(link.node, iter(passages))
        for port in link.ports():
            parameter = (signature.outputs if isinstance(port, Value) else signature.inputs)[-1]
            if not constraints.allows_new(port, parameter, self.network):
                keep([port], constraints.NOT_ALLOWED.format(self.network.new))

    def _pass(self, node: Node, passages: Iterator[Passage]) -> None:
        for sources, targets in passages:
            self._add(link := Link(node, "Identity", Trait.MOVES, sources, targets))
            ports: list[Port] = [*filter(None, sources), *filter(None, targets)]
            join(link.ports())
            if not all(port.is_old for port in ports):
                keep(link.ports(), constraints.UNKNOWN_TYPE)

    def _add(self, link: Link) -> None:
        self.network.links.append(link)
        for value in {use.value: None for use in link.inputs if use}:
            value.readers.append(link)
        for value in filter(None, link.outputs):
            value.makers.append(link)


def _listed_numbers(constant: Node) -> Any:
    return next((x.value for x in constant.attributes if x.name.startswith("value_")), None)


def _side_by_side(
    sources: Sequence[Sequence[Use | None]],
    targets: Sequence[Sequence[Value | None]],
    count: int | None = None,
) -> Iterator[Passage]:
    """A passage for each position, from what some lists have there to what others have."""
    longest = max(map(len, [*sources, *targets]))
    for index in range(longest if count is None else count):
        yield (
            [row[index] for row in sources if index < len(row)],
            [row[index] for row in targets if index < len(row)],
        )
