"""The doc strings, metadata and denotations of an inlined model's values."""

from __future__ import annotations

from onnxmodel.analysis import scopes
from onnxmodel.inference import data_types, declared
from onnxmodel.ir.graph import Graph, ValueInfo
from onnxmodel.ir.record import patch, replace
from onnxmodel.ir.traversal import walk
from onnxmodel.ir.types import Dim


def has_notes(info: ValueInfo) -> bool:
    """Whether value info says more than inference would."""
    dims = (dim for dim in walk(info, Dim) if dim.denotation)
    return bool(
        info.doc_string or info.metadata_props or (info.type and info.type.denotation) or any(dims)
    )


def with_notes_on_outputs(graph: Graph) -> Graph:
    """Where an inlined value has become an output, move its notes there from its value info."""
    inner, names = {info.name: info for info in graph.value_infos}, set(scopes.results(graph))

    def noted(port: ValueInfo) -> ValueInfo:
        info = inner.get(port.name)
        if info is None:
            return port
        is_alike = declared.extents(info.type) == declared.extents(port.type)
        return (
            info
            if is_alike and not data_types.clash(info.type, port.type) and info.type
            else patch(info, type=port.type)
        )

    infos = [info for info in graph.value_infos if info.name not in names]
    return replace(graph, outputs=map(noted, graph.outputs), value_infos=infos)
