"""Putting together a new graph or model. `finishing` does that for one that was changed."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import SupportsIndex, TypedDict, cast

from onnxmodel.builder.inline.notes import with_notes_on_outputs
from onnxmodel.builder.ports import Ports
from onnxmodel.builder.scope import State
from onnxmodel.edit.editor import Editor
from onnxmodel.ir.devices import DeviceConfiguration
from onnxmodel.ir.graph import Graph
from onnxmodel.ir.metadata import Entry, OpsetImport
from onnxmodel.ir.model import Function, Model, TrainingInfo
from onnxmodel.ir.record import replace
from onnxmodel.ir.sparse import SparseTensor
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ops.ir_versions import lowest_ir_version


class ModelFields(TypedDict, total=False):
    """The fields of a `Model`, as keyword arguments."""

    graph: Graph | None
    ir_version: SupportsIndex
    opset_imports: Mapping[str, int] | Iterable[OpsetImport]
    producer_name: str
    producer_version: str
    domain: str
    model_version: SupportsIndex
    doc_string: str
    metadata_props: Mapping[str, str] | Iterable[Entry]
    functions: Iterable[Function]
    training_infos: Iterable[TrainingInfo]
    configurations: Iterable[DeviceConfiguration]
    unknown_fields: bytes


def new_graph(state: State, name: str, ports: Ports) -> Graph:
    main = state.main
    constants = main.unit.used_constants(main.nodes, ports.outputs)
    graph = Graph(
        main.nodes,
        name,
        ports.inputs.values(),
        ports.outputs.values(),
        [tensor for tensor in constants if isinstance(tensor, Tensor)],
        sparse_initializers=[t for t in constants if isinstance(t, SparseTensor)],
        value_infos=main.written_infos(ports.inputs),
        quantization_annotations=main.annotations,
    )
    if ports.renames:
        editor = Editor(graph, main.unit.values)
        for old, new in ports.renames.items():
            editor.rename(old, new)
        graph = cast(Graph, editor.freeze())
    return with_notes_on_outputs(graph) if graph.value_infos else graph


def new_model(state: State, graph: Graph, fields: ModelFields) -> Model:
    functions = [
        replace(function, opset_imports=state.opsets.imports([function]))
        for function in state.generics.needed_functions(graph)
    ]
    imports = state.opsets.imports([graph, *functions])
    imports |= {function.domain: state.opsets[function.domain] for function in functions}
    devices = state.configurations.values()
    model = Model(graph, opset_imports=imports, functions=functions, configurations=devices)
    model = replace(model, **fields)
    if "ir_version" not in fields:
        model = replace(model, ir_version=lowest_ir_version(model))
    return model
