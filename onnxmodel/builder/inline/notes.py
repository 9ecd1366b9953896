"""The doc strings, metadata and denotations of an inlined model's values."""

from __future__ import annotations

from onnxmodel.analysis import scopes
from onnxmodel.builder.scope import Scope
from onnxmodel.inference import data_types, declared
from onnxmodel.ir.graph import Graph, ValueInfo
from onnxmodel.ir.record import patch, replace
from onnxmodel.ir.traversal import walk
from onnxmodel.ir.types import Dim


def take_notes(scope: Scope, copy: Graph) -> None:
    """Keep the value info and the quantization annotations of a graph that is being inlined."""
    unit = scope.unit
    described = [x for x in copy.outputs if _has_notes(x) and unit.values.get(x.name) is None]
    scope.value_infos += {info.name: info for info in (*copy.value_infos, *described)}.values()
    if scope.context.in_function and not scope.context.parent:
        return  # a function has no field for annotations
    annotated = {note.tensor_name for note in scope.annotations}
    for note in copy.quantization_annotations:
        if note.tensor_name not in annotated:
            scope.annotations.append(note)
            unit.declared.update(entry.value for entry in note.quant_parameter_tensor_names)


def _has_notes(info: ValueInfo) -> bool:
    """Whether value info says more than inference would."""
    denotations = [info.type and info.type.denotation, *(dim.denotation for dim in walk(info, Dim))]
    return bool(info.doc_string or info.metadata_props or any(denotations))


def with_notes_on_outputs(graph: Graph) -> Graph:
    """Where an inlined value has become an output, move its notes there from its value info."""
    inner, names = {info.name: info for info in graph.value_infos}, set(scopes.results(graph))

    def noted(port: ValueInfo) -> ValueInfo:
        info = inner.get(port.name)
        if info is None:
            return port
        is_alike = declared.extents(info.type) == declared.extents(port.type)
        if info.type and is_alike and not data_types.clash(info.type, port.type):
            return info
        return patch(info, type=port.type)

    infos = [info for info in graph.value_infos if info.name not in names]
    return replace(graph, outputs=map(noted, graph.outputs), value_infos=infos)
