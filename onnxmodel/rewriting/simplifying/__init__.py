"""`simplify`, with one file for each pass.

Theory of operation
-------------------
A round types the model, opens a workspace, and takes each node through the passes that look at its
operator. Rounds go on until one changes nothing. Two things hold the passes back. A new constant
must fit the `SizeBudget`, so that the file does not grow; if it grows all the same, the work is
done again more cautiously. And the nodes that `workarounds.kept_nodes` names are left alone.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable
from functools import partial

from onnxmodel.analysis import scopes
from onnxmodel.collector import paused_collector
from onnxmodel.edit.pruning import prune
from onnxmodel.edit.typed_edits import edit_typed
from onnxmodel.edit.workspace import Workspace
from onnxmodel.errors import BuildError
from onnxmodel.inference.definitions import Definition, OperatorTable
from onnxmodel.inference.node_site import ShapeError, Site, UnknownError
from onnxmodel.inference.operator_typing import MALFORMED
from onnxmodel.ir.graph import Node
from onnxmodel.ir.model import Model
from onnxmodel.ir.traversal import walk
from onnxmodel.operator_table.current import current_table
from onnxmodel.ops import signatures, special
from onnxmodel.rewriting.simplifying.base import Pass
from onnxmodel.rewriting.simplifying.batch_norms import BatchNorms
from onnxmodel.rewriting.simplifying.branches import Branches
from onnxmodel.rewriting.simplifying.casts import Casts
from onnxmodel.rewriting.simplifying.constants import Constants
from onnxmodel.rewriting.simplifying.equal_nodes import EqualNodes
from onnxmodel.rewriting.simplifying.equal_weights import EqualWeights
from onnxmodel.rewriting.simplifying.no_ops import NoOps
from onnxmodel.rewriting.simplifying.reshapes import Reshapes
from onnxmodel.rewriting.simplifying.shape_arithmetic import ShapeArithmetic
from onnxmodel.rewriting.simplifying.size_budget import SizeBudget, stored_size
from onnxmodel.rewriting.simplifying.slices import Slices
from onnxmodel.rewriting.simplifying.transposes import Transposes
from onnxmodel.rewriting.simplifying.wide_outputs import WIDE, settle_outputs
from onnxmodel.workarounds.kept_nodes import KeptNodes
from onnxmodel.workarounds.shape_lists import with_shape_lists_inline

PASSES: dict[str, type[Pass]] = {
    "no_ops": NoOps,
    "constants": Constants,
    "branches": Branches,
    "shapes": ShapeArithmetic,
    "casts": Casts,
    "transposes": Transposes,
    "slices": Slices,
    "reshapes": Reshapes,
    "batch_norms": BatchNorms,
    "equal_weights": EqualWeights,
    "equal_nodes": EqualNodes,
}
PASS_NAMES = (*PASSES, "prune")

# What to do without, in turn, should the result come out larger. A small model can, since a pass
# may add a list of sizes, or have many nodes read a longer name.
_ADD_CONSTANTS = {"shapes", "slices", "reshapes"}
_CREDIT = 256  # bytes
_RETREATS = set[str](), set[str](), _ADD_CONSTANTS, set(PASSES) - {"constants"}, set(PASSES)
_MOST_ROUNDS = 100


def simplify(model: Model, *, skip: Iterable[str] = ()) -> Model:
    """Return a model that computes the same with fewer nodes, and is no larger.

    It keeps the inputs, the outputs and the opset, and leaves random and quantizing nodes alone.
    With nothing to do, it returns the model itself.

    Args:
        model: The model, which may have symbolic sizes, subgraphs and functions.
        skip: The names of passes to leave out, from `no_ops`, `constants`, `branches`, `shapes`,
            `casts`, `transposes`, `slices`, `reshapes`, `batch_norms`, `equal_weights`,
            `equal_nodes` and `prune`.

    Raises:
        BuildError: A pass is unknown, or the graph has a cycle or a missing value.
    """
    if not isinstance(model, Model):
        raise TypeError(f"expected a Model, got {type(model).__name__}")
    skipped = {skip} if isinstance(skip, str) else set(skip)
    for name in sorted(skipped.difference(PASS_NAMES)):
        hint = signatures.nearest(name, PASS_NAMES) or f"; there are {', '.join(PASS_NAMES)}"
        raise BuildError(f"there is no pass {name!r}{hint}")
    if _is_trained(model):
        skipped.update(PASSES)
    table = current_table()
    while True:
        with paused_collector():
            result, was_close = _no_larger(model, skipped, table)
        if result is model or not was_close:
            return result
        model = result


def _is_trained(model: Model) -> bool:
    """Training changes weights and differentiates by inner values, so none may be touched."""
    if model.training_infos:
        return True
    domains = model.opsets.keys() - {""}
    return bool(domains) and any(
        map(special.naming_attributes, walk(scopes.main_graph(model), Node))
    )


def _no_larger(model: Model, skipped: set[str], table: OperatorTable) -> tuple[Model, bool]:
    """The result, and whether it was a close thing, so that another run might do more."""
    for attempt, retreat in enumerate(_RETREATS):
        budget = SizeBudget(0 if attempt else _CREDIT)
        result = _settled(model, skipped | retreat, budget, table)
        if result is model:
            break
        result = with_shape_lists_inline(result, model)
        if stored_size(result) <= stored_size(model):
            break
    return result, attempt > 0 or budget.has_borrowed


def _settled(
    model: Model, skipped: Collection[str], budget: SizeBudget, table: OperatorTable
) -> Model:
    passes = [kind for name, kind in PASSES.items() if name not in skipped]
    model = model if "prune" in skipped else prune(model)
    start, failures = model, math.inf
    for _ in range(_MOST_ROUNDS if passes else 0):
        kept = KeptNodes()
        one_round = partial(_round, kinds=passes, budget=budget, kept=kept)
        result = edit_typed(model, one_round, table, needs_coverage=True)
        if kept.failures > failures and "constants" not in skipped:
            # A computed constant has shown that a branch fails, which a runtime must not see.
            return _settled(start, {*skipped, "constants"}, budget, table)
        failures = kept.failures
        if result is model:
            break
        model = result if "prune" in skipped else prune(result)
    return model


def _round(
    workspace: Workspace, kinds: list[type[Pass]], budget: SizeBudget, kept: KeptNodes
) -> None:
    budget.open(workspace)
    passes, editor = [kind(workspace, budget) for kind in kinds], workspace.editor
    for_operator: dict[Definition | None, list[Pass]] = {}
    staying = kept.staying(workspace)
    for step in workspace.sweep():
        is_pending = step not in staying
        while is_pending and editor.has(step):
            site = workspace.site(step)
            if site.definition not in for_operator:
                for_operator[site.definition] = [each for each in passes if each.looks_at(site)]
            is_pending = _visit(for_operator[site.definition], step, site)
        if editor.has(step) and len(editor.nodes[step].outputs) > WIDE:
            settle_outputs(workspace, step, drops_copies=NoOps in kinds)


def _visit(passes: list[Pass], step: int, site: Site) -> bool:
    if site.signature and signatures.input_count_problem(site.signature, len(site.facts)):
        return False
    for each in passes:
        try:
            if each.visit(step, site):
                return True
        except (UnknownError, ShapeError, *MALFORMED):
            continue
    return False
