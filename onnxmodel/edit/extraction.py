"""Cutting a part out of a model."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import cast

from onnxmodel.analysis import scopes
from onnxmodel.collector import paused_collector
from onnxmodel.edit import stale_shapes
from onnxmodel.edit.editor import Editor
from onnxmodel.edit.editor.error_places import located_in
from onnxmodel.edit.editor.ordering import first_reader
from onnxmodel.edit.pruning import keep_live, without_unused_functions
from onnxmodel.edit.sorting import sort
from onnxmodel.edit.stale_shapes import Doubt
from onnxmodel.edit.surroundings import ports_around, similar_name
from onnxmodel.edit.weights import weights
from onnxmodel.errors import BuildError
from onnxmodel.inference import declared, sizes
from onnxmodel.inference.annotation import Annotator, refreshed
from onnxmodel.inference.definitions import OperatorTable
from onnxmodel.inference.model_typing import type_model
from onnxmodel.ir.class_tools import convert
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.graph import Graph, ValueInfo
from onnxmodel.ir.model import Model
from onnxmodel.ir.record import patch
from onnxmodel.ir.sharing import changed, each
from onnxmodel.operator_table.current import current_table
from onnxmodel.ops.ir_versions import lists_initializers

Ports = Iterable[str | ValueInfo] | None
_RADIUS = 2


def extract(
    model: Model,
    inputs: Ports = None,
    outputs: Ports = None,
    *,
    around: str | None = None,
    radius: int | None = None,
) -> Model:
    """Cut out the part of a model that computes some values from some others.

    A value's type and shape are inferred; to state them, pass a `ValueInfo` in place of a name.
    Training info is left behind.

    Args:
        model: The whole model.
        inputs: The values of the main graph where the part starts. By default, those of the model's
            own inputs that are needed.
        outputs: The values where it ends. By default, the model's own outputs.
        around: In place of those two, the name of a node or of a value that it makes. The part has
            the nodes near it, and those that compute their constants and shapes.
        radius: How many steps before and after `around` to keep; 2 by default.

    Returns:
        A model with only the nodes and weights that lie between.

    Raises:
        BuildError: A name or a value's type is unknown, the outputs need a value that `inputs`
            lacks, or the arguments do not go together.

    Examples:
        >>> g = om.GraphBuilder()
        >>> h = g.op.Neg(g.input("x", "float32", [2]), outputs="h")
        >>> g.output(g.op.Exp(g.op.Relu(h)), "y")
        >>> [node.op_type for node in om.extract(g.model(), outputs=["h"]).graph.nodes]
        ['Neg']
        >>> [node.op_type for node in om.extract(g.model(), around="y", radius=1).graph.nodes]
        ['Relu', 'Exp']
    """
    if not isinstance(model, Model):
        raise TypeError(f"expected a Model, got {type(model).__name__}")
    if around is None:
        if radius is not None:
            raise BuildError("radius needs around, which names the node to count from")
        return extracted(model, current_table(), inputs, outputs)
    if inputs is not None or outputs is not None:
        raise BuildError("around chooses the inputs and outputs itself; give it or them")
    return _part_around(model, convert.text(around), _RADIUS if radius is None else radius)


def _part_around(model: Model, name: str, radius: int) -> Model:
    if convert.int64(radius) < 0:
        raise BuildError(f"radius must be at least 0, got {radius}")
    describer = Describer(sort(model), current_table(), "cut elsewhere, with another radius")

    def holds_sizes(value: str) -> bool:
        return describer.annotator.context.fact(value).dtype in (DataType.INT32, DataType.INT64)

    inputs, outputs = ports_around(describer.graph, name, radius, holds_sizes)
    return part_of(describer, inputs, outputs, keeps_inputs=True)


def extracted(
    model: Model, table: OperatorTable, inputs: Ports, outputs: Ports, keeps_inputs: bool = False
) -> Model:
    """With `keeps_inputs`, the model's own inputs are added to `inputs` as they are needed."""
    return part_of(Describer(model, table), inputs, outputs, keeps_inputs)


def part_of(describer: Describer, inputs: Ports, outputs: Ports, keeps_inputs: bool) -> Model:
    """The parts of one model can share a describer, so that it is typed once."""
    model, table = describer.model, describer.table
    starts = () if inputs is None else convert.items(inputs)
    ends = () if outputs is None else convert.items(outputs)
    ins = describer.all(starts)
    outs = describer.own_outputs() if outputs is None else describer.all(ends)
    with paused_collector(), located_in(model):
        editor = Editor(patch(model, training_infos=()))
        editor.reshell(editor.root, inputs=ins, outputs=outs)
        _cut(editor, model, {info.name for info in ins}, keeps_inputs or inputs is None)
        if missing := editor.captured(editor.root):
            message = f"the outputs also need {scopes.listing(missing)}; add that to the inputs"
            raise BuildError(message, node=first_reader(editor, missing[0]))
        part = without_unused_functions(cast(Model, editor.freeze()))
    doubt = describer.doubt(ins)
    if any(isinstance(start, ValueInfo) for start in starts):
        # What the caller says of an input may also tell more than the whole model did.
        return refreshed(stale_shapes.forgotten(part, doubt)[0], table)
    return _with_outputs(stale_shapes.renewed(part, doubt, table), ends)


def _with_outputs(part: Model, ends: Iterable[str | ValueInfo]) -> Model:
    """What the caller states of an output goes before what is inferred."""
    stated = {end.name: end for end in ends if isinstance(end, ValueInfo)}
    outputs = each(part.graph.outputs, lambda info: stated.get(info.name, info))
    return changed(part, graph=changed(part.graph, outputs=outputs))


def _cut(editor: Editor, model: Model, cut: set[str], keeps_inputs: bool) -> None:
    """Make the values in `cut` come from outside, and drop all that is then not needed."""
    root, graph = editor.root, scopes.main_graph(model)
    keep_live(editor, root, cut=cut)
    for step in editor.steps(root):
        # A node that is needed for one output must not also make a value that is now an input.
        node = editor.nodes[step]
        if not cut.isdisjoint(node.outputs):
            names = (editor.fresh(f"{x}_unused") if x in cut else x for x in node.outputs)
            editor.update(step, patch(node, outputs=tuple(names)))
    shell = cast(Graph, root.shell)
    # An input keeps its initializer as a default, in the IR versions where it can still be fed.
    can_be_fed = not lists_initializers(model.ir_version)
    fed = set(cut)
    if can_be_fed:
        fed -= {info.name for info in graph.inputs}
    needed = {tensor.name for tensor in scopes.constants(shell)}
    if keeps_inputs:
        needed.update(editor.captured(root))
    ins = [*shell.inputs, *(x for x in graph.inputs if x.name in needed and x.name not in cut)]
    ports = {info.name for info in (*ins, *shell.outputs)}
    editor.reshell(
        root,
        inputs=ins,
        initializers=[t for t in shell.initializers if t.name not in fed],
        sparse_initializers=[t for t in shell.sparse_initializers if t.name not in fed],
        value_infos=[info for info in shell.value_infos if info.name not in ports],
    )


def _is_expression(size: sizes.Size) -> bool:
    return isinstance(size, sizes.Expr) and sizes.symbol_of(size) is None


class Describer:
    """Finds the `ValueInfo` for a name. The model is typed only if that turns out to be needed."""

    def __init__(
        self, model: Model, table: OperatorTable, advice: str = "pass a ValueInfo for it"
    ) -> None:
        """`advice` says what to do about a value whose type is not known."""
        self.advice = advice
        self.model, self.graph, self.table = model, scopes.main_graph(model), table
        self.names = set(scopes.defined(self.graph))
        self.inner = {info.name: info for info in self.graph.value_infos}
        self.ports = {x.name: x for x in (*self.graph.outputs, *self.graph.inputs) if x.type}

    @functools.cached_property
    def annotator(self) -> Annotator:
        # Only the ends of a part get shapes, and those must hold in every run of the whole.
        typed = type_model(self.model, self.table, gets_annotated=False)
        annotator = Annotator(self.model, typed, adds=False)
        annotator.annotated()  # so that new symbols get the names that the model has for them
        return annotator

    def own_outputs(self) -> list[ValueInfo]:
        return [self._completed(info) for info in self.graph.outputs]

    def all(self, ports: Iterable[str | ValueInfo]) -> list[ValueInfo]:
        named = {x.name if isinstance(x, ValueInfo) else x: x for x in convert.items(ports)}
        if unknown := [name for name in named if name not in self.names]:
            hint = similar_name(unknown[0], self.names)
            raise BuildError(f"the main graph has no value named {scopes.listing(unknown)}{hint}")
        return [x if isinstance(x, ValueInfo) else self._one(x) for x in named.values()]

    def doubt(self, inputs: list[ValueInfo]) -> Doubt:
        """What no longer holds once these values come from outside."""
        model, own = self.model, {info.name: info for info in self.graph.inputs}
        doubt = stale_shapes.after_new_dims((own[x.name], x) for x in inputs if x.name in own)
        if lists_initializers(model.ir_version):  # its weights only look like inputs
            own = {name: own[name] for name in own.keys() - weights(model).keys()}
        cuts = [info for info in inputs if info.name not in own]
        if not cuts:
            return doubt
        typed = self.annotator.context
        pairs = [(self._inferred(self._as_declared(info.name)), info) for info in cuts]
        # A size such as `2*n` becomes a name, and no longer says anything of `n`.
        freed = [x.name for x in cuts if any(map(_is_expression, typed.fact(x.name).shape or ()))]
        fixed = [x.name for x in cuts if stale_shapes.may_give_sizes(typed.fact(x.name))]
        return (
            doubt.joined(stale_shapes.after_new_dims(pairs))
            .joined(stale_shapes.of_any_size(self.graph, freed))
            .joined(stale_shapes.after_new_contents(model, typed, fixed))
        )

    def _as_declared(self, name: str) -> ValueInfo:
        return self.ports.get(name) or self.inner.get(name) or ValueInfo(name)

    def _one(self, name: str) -> ValueInfo:
        if name in self.ports:
            return self._completed(self.ports[name])
        info = self._inferred(self._as_declared(name))
        if info.type is None:
            raise BuildError(f"the type of {name!r} is not known; {self.advice}")
        return info

    def _completed(self, port: ValueInfo) -> ValueInfo:
        return self._inferred(port) if declared.extents(port.type) is None else port

    def _inferred(self, info: ValueInfo) -> ValueInfo:
        return self.annotator.updated(info, self.annotator.context.fact(info.name))
