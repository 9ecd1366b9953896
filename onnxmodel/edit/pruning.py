"""Removing what no output depends on."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Any, cast

from onnxmodel.analysis import scopes
from onnxmodel.analysis.functions import called_functions, function_key, functions_of
from onnxmodel.analysis.scopes import B, Editable
from onnxmodel.edit.sorting import dependency_order, refuse_missing
from onnxmodel.ir.graph import Graph
from onnxmodel.ir.model import Model
from onnxmodel.ir.record import replace
from onnxmodel.ir.sharing import changed, each
from onnxmodel.ir.traversal import transform


def live_part(body: B, also: Iterable[str] = (), cut: Collection[str] = ()) -> B:
    """What the outputs and `also` need, not looking behind the values in `cut`."""
    made = scopes.producers(body)
    for name in cut:
        made.pop(name, None)
    wanted = [*scopes.results(body), *also]
    live = sorted(dependency_order(body, [made[n] for n in wanted if n in made], made))
    nodes = [body.nodes[index] for index in live]
    kept: dict[str, list[Any]] = {"nodes": nodes}
    if isinstance(body, Graph):
        used = {name for node in nodes for name in scopes.reads(node)}
        used.update(wanted, (info.name for info in body.inputs))
        used.update(name for node in nodes for name in node.outputs)
        notes = [note for note in body.quantization_annotations if note.tensor_name in used]
        used.update(entry.value for note in notes for entry in note.quant_parameter_tensor_names)
        kept["quantization_annotations"] = notes
        for name in ("initializers", "sparse_initializers", "value_infos"):
            kept[name] = [item for item in getattr(body, name) if item.name in used]
    else:
        used = {*body.inputs, *(name for node in nodes for name in node.outputs)}
        kept["value_infos"] = [info for info in body.value_infos if info.name in used]
    return replace(body, **{k: v for k, v in kept.items() if len(v) < len(getattr(body, k))})


def without_unused_functions(model: Model) -> Model:
    called = called_functions(
        [scopes.main_graph(model), *model.training_infos], functions_of(model)
    )
    used = [function for function in model.functions if function_key(function) in called]
    return replace(model, functions=used) if len(used) < len(model.functions) else model


def _pruned(body: B, also: Iterable[str] = ()) -> B:
    nodes = each(body.nodes, lambda n: transform(n, Graph, live_part) if scopes.subgraphs(n) else n)
    body = live_part(changed(body, nodes=nodes), also)
    refuse_missing(body)
    return body


def prune(obj: Editable) -> Editable:
    """Remove the nodes, initializers, value info and functions that no output depends on.

    Subgraphs and function bodies are pruned too. Inputs stay, and so does what training uses.

    Raises:
        BuildError: What is left has a cycle, or a value that nothing defines.
    """
    if not isinstance(obj, Model):
        return cast(Editable, _pruned(scopes.body_of(obj)))
    graph = _pruned(scopes.main_graph(obj), scopes.needed_by_training(obj))
    model = changed(obj, graph=graph, functions=each(obj.functions, _pruned))
    return cast(Editable, without_unused_functions(model))
