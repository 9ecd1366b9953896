"""A whole model as statements for a `GraphBuilder`."""

from __future__ import annotations

import collections
import contextlib

from onnxmodel.analysis import scopes
from onnxmodel.builder.graph_builder import GraphBuilder
from onnxmodel.edit.shapes import infer_shapes
from onnxmodel.errors import BuildError, OnnxModelError
from onnxmodel.ir.graph import Node, ValueInfo
from onnxmodel.ir.model import Model
from onnxmodel.ir.record import replace
from onnxmodel.ir.traversal import walk
from onnxmodel.ir.types import TensorType
from onnxmodel.views.python_code.corrections import Corrections, differences, node_key
from onnxmodel.views.python_code.expressions import Code, literal, mapping, written_call
from onnxmodel.views.python_code.functions import write_functions
from onnxmodel.views.python_code.plain_classes import PlainClasses
from onnxmodel.views.python_code.statements import Script, Statements
from onnxmodel.views.python_code.variables import Variables


def builder_lines(
    model: Model, plain: PlainClasses, traces_functions: bool, traces_subgraphs: bool
) -> list[str]:
    """Statements that define `model`. It raises if they would not give an equal one."""
    graph, start = scopes.main_graph(model), _new_builder(model)
    keys = collections.Counter(map(node_key, walk(model, Node)))
    script = Script(Code(start.value, "g"), plain, traces_subgraphs, keys)
    script.write(start.after("g = "))
    variables = Variables()
    if traces_functions and model.functions:
        script.skip_line()
        write_functions(script, model, variables)
        script.lines.append("")

    statements = Statements(script, graph, variables)
    constants = scopes.constants(graph)
    constant_names = {tensor.name for tensor in constants}
    for info in graph.inputs:
        if info.name not in constant_names:
            arguments = _type_arguments(plain, info).values()
            statements.assign(
                info.name, script.g.member("input").call(literal(info.name), *arguments)
            )
    script.skip_line()
    statements.initializers(constants)
    statements.nodes(graph.nodes)
    script.skip_line()
    for info in graph.outputs:
        value = statements.values[info.name]
        script.write(script.g.member("output").call(value, **_type_arguments(plain, info)))
    _finish(script, model, traces_functions)
    return script.lines


def _new_builder(model: Model) -> Code:
    others = model.opsets
    versions = {"opset": literal(others.pop(""))} if "" in others else {}
    if others:
        versions["opsets"] = mapping((domain, literal(x)) for domain, x in others.items())
    name = literal(model.graph.name or "graph")
    return Code(GraphBuilder, "om.GraphBuilder").call(name, **versions)


def _type_arguments(plain: PlainClasses, info: ValueInfo) -> dict[str, Code]:
    known = info.type
    if known is None:
        return {}
    if not isinstance(known, TensorType) or known != TensorType(known.dtype, known.shape):
        return {"dtype": plain.code(known)}
    shape = {} if known.shape is None else {"shape": plain.code(known.shape)}
    return {"dtype": plain.code(known.dtype), **shape}


def _finish(script: Script, wanted: Model, traces_functions: bool) -> None:
    model = script.g.value.model()
    skipped = ["graph", "functions"] if traces_functions else ["graph"]
    # The IR version is always stated, since the builder's own depends on the other fields.
    fields = {"ir_version": wanted.ir_version, **differences(model, wanted, skipped)}
    script.write(written_call(None, "model = g.model", (), script.plain.fields(fields)))
    model = replace(model, **fields)
    if wanted.graph.value_infos and _has_inferred_shapes(model, wanted):
        script.lines.append("model = om.infer_shapes(model)")
        return
    corrections = Corrections(script.plain, model, wanted)
    if corrections.model != wanted:
        raise BuildError("the builder gives another model")
    if corrections.lines:
        script.lines += ["", "# What the builder does not set as the original has it."]
        script.lines += corrections.lines


def _has_inferred_shapes(model: Model, wanted: Model) -> bool:
    with contextlib.suppress(OnnxModelError):
        return infer_shapes(model) == wanted
    return False
