"""One edit that needs facts, applied to a model's main graph and to each of its functions."""

from __future__ import annotations

from collections.abc import Callable
from typing import cast

from onnxmodel.collector import paused_collector
from onnxmodel.edit.editor import Editor
from onnxmodel.edit.editor.error_places import located_in
from onnxmodel.edit.sorting import sort
from onnxmodel.edit.workspace import Workspace
from onnxmodel.inference.definitions import OperatorTable
from onnxmodel.inference.model_typing import function_world, type_function, type_model
from onnxmodel.ir.model import Function, Model
from onnxmodel.ir.sharing import changed, each


def edit_typed(
    model: Model,
    edit: Callable[[Workspace], object],
    table: OperatorTable,
    needs_coverage: bool = False,
) -> Model:
    """Declared shapes are not used, and a function's inputs are of any type.

    Raises:
        BuildError: The nodes have no order in which they can run.
    """
    if not isinstance(model, Model):
        raise TypeError(f"expected a Model, got {type(model).__name__}")
    world = function_world(model, table, needs_coverage)

    def edited(obj: Model | Function, is_sorted: bool = False) -> Model | Function:
        if isinstance(obj, Model):
            typed = type_model(obj, table, trusts_declared=False, needs_coverage=needs_coverage)
        else:
            typed = type_function(obj, world, model.opsets)
        if (typed.world.missed_a_name or not typed.world.is_sorted) and not is_sorted:
            # An edit that changes nothing leaves the nodes in the order that they had.
            result = edited(ordered := sort(obj), is_sorted=True)
            return obj if result is ordered else result
        workspace = Workspace(Editor(obj), typed, model.ir_version)
        edit(workspace)
        return workspace.finished()

    with paused_collector(), located_in(model):
        main = cast(Model, edited(model))
        return changed(main, functions=each(main.functions, lambda f: cast(Function, edited(f))))
