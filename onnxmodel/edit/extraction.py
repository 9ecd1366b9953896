"""Cutting a part out of a model."""

from __future__ import annotations

import functools
from collections.abc import Iterable

from onnxmodel.analysis import scopes
from onnxmodel.analysis.functions import functions_of
from onnxmodel.edit.pruning import live_part, without_unused_functions
from onnxmodel.edit.sorting import sorted_body
from onnxmodel.errors import BuildError
from onnxmodel.inference import data_types
from onnxmodel.inference.propagation import Propagator, Types
from onnxmodel.ir import convert
from onnxmodel.ir.graph import Graph, Node, ValueInfo
from onnxmodel.ir.model import Model
from onnxmodel.ir.record import replace
from onnxmodel.ir.types import TensorType
from onnxmodel.ops import signatures
from onnxmodel.ops.opsets import opsets_of

Ports = Iterable[str | ValueInfo] | None


def extract(model: Model, inputs: Ports = None, outputs: Ports = None) -> Model:
    """Return the model that computes `outputs` from `inputs`, which are values of the main graph.

    Without `outputs` the model's own are used, and without `inputs` those of its own that
    are needed. A value's type comes from the model's value info, or else its data type is
    worked out from the operators; call `infer_shapes` first to have shapes too, or pass a
    `ValueInfo` in place of a name. Training info is left behind.

    Raises:
        BuildError: A name is unknown, or the outputs need a value that `inputs` lacks.
    """
    if not isinstance(model, Model):
        raise TypeError(f"expected a Model, got {type(model).__name__}")
    graph, describe = scopes.main_graph(model), _Describer(model)
    ins = [] if inputs is None else describe.all(inputs)
    outs = list(graph.outputs) if outputs is None else describe.all(outputs)
    cut = {info.name for info in ins}
    part = live_part(replace(graph, inputs=ins, outputs=outs), cut=cut)
    needed = {*scopes.captured(part), *(tensor.name for tensor in scopes.constants(part))}
    own = [info for info in graph.inputs if info.name in needed and info.name not in cut]
    ins += [info for info in own if inputs is None or info.name in describe.constants]
    ports = {info.name for info in (*ins, *outs)}
    overridden = cut - {info.name for info in graph.inputs}
    part = replace(
        part,
        inputs=ins,
        nodes=[_without_outputs(node, cut, describe.names) for node in part.nodes],
        initializers=[t for t in part.initializers if t.name not in overridden],
        sparse_initializers=[t for t in part.sparse_initializers if t.name not in overridden],
        value_infos=[info for info in part.value_infos if info.name not in ports],
    )
    if missing := scopes.captured(part):
        raise BuildError(f"the outputs also need {scopes.listing(missing)}; add that to the inputs")
    return without_unused_functions(replace(model, graph=part, training_infos=()))


def _without_outputs(node: Node, cut: set[str], taken: set[str]) -> Node:
    """A node that is needed for one output must not also make a value that is now an input."""
    if cut.isdisjoint(node.outputs):
        return node

    def unused(name: str) -> str:
        while name in taken:
            name += "_unused"
        return name

    return replace(node, outputs=[unused(name) if name in cut else name for name in node.outputs])


class _Describer:
    """Finds the `ValueInfo` for a name."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.graph: Graph = scopes.main_graph(model)
        graph = self.graph
        self.names = set(scopes.defined(graph))
        self.constants = {tensor.name: tensor for tensor in scopes.constants(graph)}
        self.declared = {
            x.name: x for x in (*graph.value_infos, *graph.outputs, *graph.inputs) if x.type
        }

    @functools.cached_property
    def derived(self) -> Types:
        opsets, functions = opsets_of(self.model), functions_of(self.model)
        propagator = Propagator(opsets, functions, strict=False)
        return propagator.through_graph(sorted_body(self.graph), {})

    def all(self, ports: Iterable[str | ValueInfo]) -> list[ValueInfo]:
        named = {x.name if isinstance(x, ValueInfo) else x: x for x in convert.items(ports)}
        if unknown := [name for name in named if name not in self.names]:
            hint = signatures.nearest(unknown[0], self.names) if len(self.names) < 20_000 else ""
            raise BuildError(f"the main graph has no value named {scopes.listing(unknown)}{hint}")
        return [x if isinstance(x, ValueInfo) else self.one(x) for x in named.values()]

    def one(self, name: str) -> ValueInfo:
        if name in self.declared:
            return self.declared[name]
        if tensor := self.constants.get(name):
            return ValueInfo(name, TensorType(tensor.dtype, tensor.shape))
        if not data_types.spell(self.derived.get(name)):
            raise BuildError(f"the type of {name!r} is not known; pass a ValueInfo for it")
        return ValueInfo(name, self.derived[name])
