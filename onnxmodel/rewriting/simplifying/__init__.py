"""`simplify`, with one file for each pass, or for a few that are alike.

Theory of operation
-------------------
A round types the model, opens a workspace, and takes each node through the passes that look at its
operator. Rounds go on until one changes nothing. Two things hold the passes back. A change must
fit the `SizeBudget`, so that the file grows by no more than it may. The model is measured after
each round, and the result is that of the last round that fits. And the nodes that
`workarounds.kept_nodes` and `workarounds.fused_patterns` name are left alone.
"""

from __future__ import annotations

import math
import numbers
from collections.abc import Iterable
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
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.traversal import walk
from onnxmodel.operator_table.current import current_table
from onnxmodel.ops import signatures, special
from onnxmodel.rewriting.simplifying.base import Pass
from onnxmodel.rewriting.simplifying.branches import Branches
from onnxmodel.rewriting.simplifying.casts import Casts
from onnxmodel.rewriting.simplifying.channel_factors import BatchNorms, Biases, Scales
from onnxmodel.rewriting.simplifying.constants import Constants
from onnxmodel.rewriting.simplifying.equal_nodes import EqualNodes
from onnxmodel.rewriting.simplifying.equal_weights import EqualWeights
from onnxmodel.rewriting.simplifying.gemms import Gemms
from onnxmodel.rewriting.simplifying.layouts import Layouts
from onnxmodel.rewriting.simplifying.listed_weights import listed_again, lists_weights, unlisted
from onnxmodel.rewriting.simplifying.no_ops import NoOps
from onnxmodel.rewriting.simplifying.pads import Pads
from onnxmodel.rewriting.simplifying.reshapes import Reshapes
from onnxmodel.rewriting.simplifying.sequences import Sequences
from onnxmodel.rewriting.simplifying.shape_arithmetic import ShapeArithmetic
from onnxmodel.rewriting.simplifying.size_budget import SizeBudget, stored_size
from onnxmodel.rewriting.simplifying.slices import Slices
from onnxmodel.rewriting.simplifying.static_shapes import StaticShapes
from onnxmodel.rewriting.simplifying.transposes import Transposes
from onnxmodel.rewriting.simplifying.wide_outputs import WIDE, settle_outputs
from onnxmodel.workarounds.fused_patterns import steps_in_patterns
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
    "static_shapes": StaticShapes,
    "layouts": Layouts,
    "sequences": Sequences,
    "pads": Pads,
    "gemms": Gemms,
    "scales": Scales,
    "biases": Biases,
    "batch_norms": BatchNorms,
    "equal_weights": EqualWeights,
    "equal_nodes": EqualNodes,
}
PASS_NAMES = (*PASSES, "prune")

_MOST_ROUNDS = 100


def simplify(model: Model, *, skip: Iterable[str] = (), grow: int = 0) -> Model:
    """Return a model that computes the same with fewer nodes, and is no larger.

    It keeps the inputs, the outputs and the opset, and leaves random and quantizing nodes alone.
    With nothing to do, it returns the model itself. Up to IR version 3, where each weight is
    listed as an input, that list follows the weights.

    Args:
        model: The model, which may have symbolic sizes, subgraphs and functions.
        skip: The names of passes to leave out, from `no_ops`, `constants`, `branches`, `shapes`,
            `casts`, `transposes`, `slices`, `reshapes`, `static_shapes`, `layouts`, `sequences`,
            `pads`, `gemms`, `scales`, `biases`, `batch_norms`, `equal_weights`, `equal_nodes`
            and `prune`.
        grow: The bytes by which the file may grow. They pay for constants that take more room
            than the nodes that compute them, such as a mask.

    Returns:
        The simpler model.

    Raises:
        BuildError: A pass is unknown, `grow` is negative, the graph has a cycle or a missing
            value, or the model is an outline.

    Examples:
        >>> g = om.GraphBuilder()
        >>> x = g.input("x", "float32", [2])
        >>> g.output(g.op.Relu(g.op.Identity(x) * 1), "y")
        >>> [node.op_type for node in om.simplify(g.model()).graph.nodes]
        ['Relu']
    """
    if not isinstance(model, Model):
        raise TypeError(f"expected a Model, got {type(model).__name__}")
    if isinstance(grow, bool) or not isinstance(grow, numbers.Integral):
        raise TypeError(f"grow must be a whole number of bytes, such as 2**20, not {grow!r:.60}")
    if grow < 0:
        raise BuildError(f"grow must be 0 bytes or more, not {grow}")
    skipped = {skip} if isinstance(skip, str) else set(skip)
    if unknown := skipped.difference(PASS_NAMES):
        name = min(unknown)
        hint = signatures.nearest(name, PASS_NAMES) or f"; there are {', '.join(PASS_NAMES)}"
        raise BuildError(f"there is no pass {name!r}{hint}")
    _refuse_outline(model)
    if _is_trained(model):
        skipped.update(PASSES)
    with paused_collector():
        return _within(model, int(grow), skipped, current_table())


def _refuse_outline(model: Model) -> None:
    if any(tensor.omitted is not None for tensor in walk(model, Tensor)):
        raise BuildError(
            "this is an outline, and simplify needs the weights, which it folds and merges by "
            "their values; simplify the whole model, or refill the outline with restore_weights"
        )


def _is_trained(model: Model) -> bool:
    """Training changes weights and differentiates by inner values, so none may be touched."""
    if model.training_infos:
        return True
    if model.opsets.keys() <= {""}:  # a `Gradient` needs the import of another domain
        return False
    return any(map(special.naming_attributes, walk(scopes.main_graph(model), Node)))


def _within(model: Model, grow: int, skipped: set[str], table: OperatorTable) -> Model:
    """Simplify round by round, and give the last result that is at most `grow` bytes larger."""
    passes = [kind for name, kind in PASSES.items() if name not in skipped]
    budget, limit = SizeBudget(grow, lists_weights(model)), stored_size(model) + grow
    start = unlisted(model) if budget.lists_weights else model
    present = start if "prune" in skipped else prune(start)
    best, failures = model, math.inf
    for _ in range(_MOST_ROUNDS):
        result = model if present is start else _finished(present, model)
        room = grow if result is model else limit - stored_size(result)
        if room >= 0:
            best = result
        budget.reset(room)
        kept = KeptNodes()
        one_round = partial(_round, kinds=passes, budget=budget, kept=kept)
        edited = edit_typed(present, one_round, table, needs_coverage=True) if passes else present
        if kept.failures > failures and "constants" not in skipped:
            # A computed constant has shown that a branch fails, which a runtime must not see.
            return _within(model, grow, {*skipped, "constants"}, table)
        failures = kept.failures
        if edited is present:
            break
        present = edited if "prune" in skipped else prune(edited)
    if best is result or best is model:
        return best
    # From an earlier result, less is afforded, which may lead to another that fits.
    return _within(best, min(grow, limit - stored_size(best)), skipped, table)


def _finished(model: Model, source: Model) -> Model:
    listed = listed_again(model, source) if lists_weights(source) else model
    return with_shape_lists_inline(listed, source)


def _round(
    workspace: Workspace, kinds: list[type[Pass]], budget: SizeBudget, kept: KeptNodes
) -> None:
    budget.open(workspace)
    staying = kept.staying(workspace) | steps_in_patterns(workspace)
    passes, editor = [kind(workspace, budget, staying) for kind in kinds], workspace.editor
    for_operator: dict[Definition | None, list[Pass]] = {}
    for each in passes:
        each.start()
    for step in workspace.sweep():
        # A node that a pass has changed goes through them all again, as it may be another by now.
        is_pending = step not in staying
        while is_pending and editor.has(step):
            site = workspace.site(step)
            if site.definition not in for_operator:
                for_operator[site.definition] = [each for each in passes if each.looks_at(site)]
            is_pending = _visit(for_operator[site.definition], step, site)
        if editor.has(step) and len(editor.nodes[step].outputs) > WIDE:
            settle_outputs(workspace, step, drops_copies=NoOps in kinds)
    for each in passes:
        each.finish()


def _visit(passes: list[Pass], step: int, site: Site) -> bool:
    """Whether some pass changed the node. One that knows too little leaves it to the next."""
    if site.signature and signatures.input_count_problem(site.signature, len(site.facts)):
        return False
    for each in passes:
        try:
            if each.visit(step, site):
                return True
        except (UnknownError, ShapeError, *MALFORMED):
            continue
    return False
