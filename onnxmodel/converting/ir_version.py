"""Raising and lowering a model's IR version, without changing what a caller can feed."""

from __future__ import annotations

from onnxmodel.analysis import scopes
from onnxmodel.ir.graph import Graph
from onnxmodel.ir.model import Model
from onnxmodel.ir.record import replace
from onnxmodel.ir.traversal import transform, walk
from onnxmodel.ops.ir_versions import FREE_INITIALIZERS_SINCE, NEWEST_IR, lowest_ir_version


def with_ir_version(model: Model, version: int) -> Model:
    """The model at this IR version, unless it has a later one."""
    if version <= model.ir_version:
        return model
    if 0 < model.ir_version < FREE_INITIALIZERS_SINCE <= version:
        model = transform(model, Graph, _without_listed_constants)
    return replace(model, ir_version=version)


def with_lowest_ir_version(model: Model) -> Model:
    """The model at the oldest IR version that has all that it holds, unless it has an older one."""
    if model.ir_version > NEWEST_IR:  # it may hold what is not known here
        return model
    version = lowest_ir_version(model)
    if version < FREE_INITIALIZERS_SINCE and any(map(scopes.constants, walk(model, Graph))):
        version = FREE_INITIALIZERS_SINCE  # before it, an input's default could not be overridden
    return replace(model, ir_version=version) if version < model.ir_version else model


def _without_listed_constants(graph: Graph) -> Graph:
    """Every initializer had to be listed as an input. From now on that would make it a default."""
    constants = {tensor.name for tensor in scopes.constants(graph)}
    listed = [info for info in graph.inputs if info.name in constants]
    if not listed:
        return graph
    described = [info for info in listed if info.doc_string or info.metadata_props]
    return replace(
        graph,
        inputs=[info for info in graph.inputs if info.name not in constants],
        value_infos=[*graph.value_infos, *described],
    )
