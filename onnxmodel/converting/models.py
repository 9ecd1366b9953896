"""`convert_opset`: the main graph, then each function, with the types that its calls give it."""

from __future__ import annotations

import numbers
from collections.abc import Iterator
from typing import TypeVar, cast

from onnxmodel.analysis import scopes
from onnxmodel.analysis.functions import FunctionKey, function_key, functions_of
from onnxmodel.analysis.names import FreshNames
from onnxmodel.collector import paused_collector
from onnxmodel.converting import calls
from onnxmodel.converting.ir_version import with_ir_version, with_lowest_ir_version
from onnxmodel.converting.moving_node import DependsOnCallError, NoFormError
from onnxmodel.converting.nodes import Converter, differs
from onnxmodel.converting.specializing import specialized
from onnxmodel.edit.editor import Block, Editor
from onnxmodel.edit.editor.error_places import described, located_in
from onnxmodel.edit.sorting import sort
from onnxmodel.edit.stale_shapes import symbols_of
from onnxmodel.edit.workspace import Workspace
from onnxmodel.errors import BuildError
from onnxmodel.inference import declared
from onnxmodel.inference.annotation import refreshed
from onnxmodel.inference.context import Context
from onnxmodel.inference.definitions import OperatorTable
from onnxmodel.inference.model_typing import function_world, type_function, type_model
from onnxmodel.ir.graph import Graph, Node, ValueInfo
from onnxmodel.ir.metadata import OpsetImport
from onnxmodel.ir.model import Function, Model
from onnxmodel.ir.record import replace
from onnxmodel.ir.sharing import changed, each, shared
from onnxmodel.ir.traversal import walk
from onnxmodel.operator_table.current import current_table
from onnxmodel.ops.opsets import canonical_domain, newest_opset, opsets_of, release_of

Owner = TypeVar("Owner", Model, Function)

_WINDOWS_DROPPED_SINCE = 22
_SLICES_KEEP_SYMBOLS_AT = 10


def convert_opset(model: Model, opset: int) -> Model:
    """The same model for another opset of the standard domain, in subgraphs and functions too.

    The IR version rises if the opset needs that. Going down, it falls as far as the model allows.

    Args:
        model: The model. If it has that opset already, it is returned itself.
        opset: The opset to convert to, higher or lower.

    Returns:
        A model that computes the same, and imports that opset.

    Raises:
        BuildError: An opset is unknown or not stated, or a node has no equal form in the new one.

    Examples:
        >>> g = om.GraphBuilder()
        >>> g.output(g.op.Relu(g.input("x", "float32", [2])), "y")
        >>> om.convert_opset(g.model(), 13).opsets
        {'': 13}
    """
    if not isinstance(model, Model):
        raise TypeError(f"expected a Model, got {type(model).__name__}")
    if isinstance(opset, bool) or not isinstance(opset, numbers.Integral):
        raise TypeError(f"expected an integer for the opset, got {type(opset).__name__}")
    result = _at_opset(model, int(opset), current_table())
    if result is model:
        return model
    if opset < opsets_of(model).get("", opset):
        result = with_lowest_ir_version(result)
    return with_ir_version(result, release_of("", opset).ir_version)


def fit_to_opset(model: Model, opset: int, table: OperatorTable) -> Model:
    """The model, converted only if one of its operators may not be the same in that opset."""
    source = opsets_of(model).get("", opset)
    if source == opset:
        return model
    may_differ = source > newest_opset("") or any(
        differs(node, source, opset) for node in walk(model, Node)
    )
    return _at_opset(model, opset, table) if may_differ else model


def _at_opset(model: Model, opset: int, table: OperatorTable) -> Model:
    imported = opsets_of(model), *map(opsets_of, model.functions)
    sources = {opsets.get("", opset) for opsets in imported}
    for version in (opset, *sources):
        if not 1 <= version <= newest_opset(""):
            raise BuildError(f"ai.onnx has opsets 1 to {newest_opset('')}, not {version}")
    if sources == {opset} and "" in opsets_of(model):
        return model
    with paused_collector(), located_in(model):
        result = _converted(model, opset, table)
        if model.functions:
            _check_calls(model, result, opset, table)
        if min(sources) < _WINDOWS_DROPPED_SINCE <= opset:
            result = _with_windows_recounted(result, table)
        if opset == _SLICES_KEEP_SYMBOLS_AT:
            result = _with_slices_declared(result, table)
    return result


def _converted(model: Model, target: int, table: OperatorTable) -> Model:
    """Functions whose form depends on their calls are first copied for each use."""
    while True:
        conversion = _Conversion(model, target, table)
        result = conversion.result()
        if not conversion.to_copy:
            return result
        model = specialized(model, conversion.to_copy, conversion.calls.optional_inputs)


class _Conversion:
    """One try at a whole model. `to_copy` gathers the functions that depend on calls."""

    def __init__(self, model: Model, target: int, table: OperatorTable) -> None:
        self.model, self.target, self.table = model, target, table
        self.functions = functions_of(model)
        self.calls = calls.Calls(self.functions)
        self._world = function_world(model, table, needs_coverage=True)
        self.to_copy: set[FunctionKey] = set()

    def result(self) -> Model:
        main = self._owner(self.model)
        done = {key: self._function(self.functions[key]) for key in calls.callers_first(self.model)}
        return changed(main, functions=each(main.functions, lambda f: done[function_key(f)]))

    def _function(self, function: Function) -> Function:
        try:
            return self._owner(function)
        except DependsOnCallError:
            self.to_copy.add(function_key(function))
            return function

    def _typed(self, owner: Model | Function) -> Context:
        if isinstance(owner, Model):
            return type_model(owner, self.table, trusts_declared=False, needs_coverage=True)
        return type_function(owner, self._world, self.model.opsets, self.calls.inputs(owner))

    def _owner(self, owner: Owner) -> Owner:
        typed = self._typed(owner)
        if typed.world.missed_a_name or not typed.world.is_sorted:
            owner = sort(owner)
            typed = self._typed(owner)
        space = Workspace(Editor(owner), typed, self.model.ir_version)
        optional = set[str]()
        if isinstance(owner, Function):
            optional = self.calls.optional_inputs[function_key(owner)]
        for node in space.editor.nodes:
            self.calls.note(node, space, optional)
        if "" not in typed.opsets:
            self._refuse_standard_nodes(owner, space.editor)
            return _importing(owner, self.target)
        converter = Converter(space, self.target, self.calls.sure_attributes(owner), optional)
        for block in _outer_blocks(space.editor):
            for step in _inner_first(space.editor, block):
                self._convert(converter, step, owner, in_training=block is not space.editor.root)
        if isinstance(owner, Function):
            self._check_defaults(owner, converter.source)
        return _importing(cast(Owner, space.finished()), self.target)

    def _convert(
        self, converter: Converter, step: int, owner: Model | Function, in_training: bool
    ) -> None:
        node = converter.space.editor.nodes[step]
        try:
            converter.convert(step, in_training)
        except NoFormError as error:
            is_called = isinstance(owner, Function) and self.calls.is_called(owner)
            if isinstance(error, DependsOnCallError) and is_called:
                raise  # the next try has a copy of the function for each kind of call
            raise _refusal(node, owner, self.target, str(error)) from None

    def _refuse_standard_nodes(self, owner: Model | Function, editor: Editor) -> None:
        for node in editor.nodes:
            if not canonical_domain(node.domain) and function_key(node) not in self.functions:
                reason = "no opset of ai.onnx is imported, so its meaning is not known"
                raise _refusal(node, owner, self.target, reason)

    def _check_defaults(self, function: Function, source: int) -> None:
        """Refuse a default that holds a changed operator, since the editor does not reach it."""
        for default in function.attribute_defaults:
            for node in walk(default, Node):
                if differs(node, source, self.target):
                    reason = f"it is in the default of the attribute {default.name!r}"
                    raise _refusal(node, function, self.target, reason)


def _outer_blocks(editor: Editor) -> Iterator[Block]:
    yield editor.root
    for training in editor.training:
        yield from filter(None, (training.initialization, training.algorithm))


def _inner_first(editor: Editor, block: Block) -> Iterator[int]:
    for step in editor.steps(block):
        for inner in editor.inner.get(step, ()):
            yield from _inner_first(editor, inner)
        yield step


def _importing(owner: Owner, target: int) -> Owner:
    """The owner with its import of the standard domain set to the target."""

    def moved(entry: OpsetImport) -> OpsetImport:
        is_kept = canonical_domain(entry.domain) or entry.version == target
        return entry if is_kept else replace(entry, version=target)

    imports: tuple[OpsetImport, ...] = each(owner.opset_imports, moved)
    if isinstance(owner, Model) and all(canonical_domain(entry.domain) for entry in imports):
        imports = (*imports, OpsetImport("", target))
    return changed(owner, opset_imports=imports)


def _with_windows_recounted(model: Model, table: OperatorTable) -> Model:
    """Correct the shapes that onnx wrote when it counted a window of a pool that no run has."""
    if not any(node.get("ceil_mode") for node in walk(model, Node) if "Pool" in node.op_type):
        return model
    graph, typed = scopes.main_graph(model), type_model(model, table, trusts_declared=False)
    infos = *graph.value_infos, *graph.outputs
    is_false = any(declared.contradicts(typed.fact(info.name), info.type) for info in infos)
    return refreshed(model, table) if is_false else model


def _with_slices_declared(model: Model, table: OperatorTable) -> Model:
    """Declare the results of `Slice`, since here onnx takes a sliced axis to keep its symbol.

    onnxruntime would then reuse the result's memory for a value as large as the whole.
    """
    if not symbols_of(walk(model, ValueInfo)):
        return model
    model = changed(model, graph=_with_inner_slices(scopes.main_graph(model)))
    sliced = {x for node in walk(model, Node) if node.op_type == "Slice" for x in node.outputs}
    sliced.difference_update(scopes.results(model.graph))  # the interface stays
    return refreshed(model, table, only=sliced, adds=True) if sliced else model


def _with_inner_slices(graph: Graph) -> Graph:
    """Put an `Identity` before each sliced output that is read too, so that it can be declared."""
    read = {name for node in graph.nodes for name in scopes.reads(node)}
    read_outputs = read.intersection(scopes.results(graph))
    taken = {name for inner in walk(graph, Graph) for name in scopes.defined(inner)}
    names, nodes = FreshNames(), []
    for node in graph.nodes:
        if node.op_type == "Slice" and not read_outputs.isdisjoint(node.outputs):
            name = names.numbered("slice", taken)
            nodes += [replace(node, outputs=[name]), Node("Identity", [name], node.outputs)]
        else:
            nodes.append(node)
    return changed(graph, nodes=shared(graph.nodes, nodes))


def _check_calls(before: Model, after: Model, target: int, table: OperatorTable) -> None:
    """Refuse new clashes of types, which show only when a function is typed for each call."""
    clashes = [clash for clash in type_model(after, table).clashes if clash.is_of_types]
    if clashes and not any(clash.is_of_types for clash in type_model(before, table).clashes):
        raise _refusal(clashes[0].node, after, target, clashes[0].reason)


def _refusal(node: Node, owner: Model | Function, target: int, reason: str) -> BuildError:
    what = described(node)
    where = f" in the function {owner.name!r}" if isinstance(owner, Function) else ""
    return BuildError(f"cannot convert {what}{where} to opset {target}: {reason}", node=node)
