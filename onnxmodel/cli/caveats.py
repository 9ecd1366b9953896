"""Warnings for an option that could not take effect, and for what a command left out.

They leave the exit code alone, since a script may pass the same options for every model.
"""

from __future__ import annotations

import collections
import os

from onnxmodel import BuildError, infer_shapes
from onnxmodel.analysis.functions import function_key, functions_of
from onnxmodel.cli.messages import report
from onnxmodel.files.options import ExternalData
from onnxmodel.ir.graph import Node
from onnxmodel.ir.model import Model
from onnxmodel.ir.record import Message
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.traversal import walk
from onnxmodel.operator_table.current import current_table
from onnxmodel.ops.opsets import canonical_domain
from onnxmodel.views import text

_MOST_NAMED = 5


def _warn(message: str) -> None:
    report("warning", message)


def _external(obj: Message) -> list[Tensor]:
    return [tensor for tensor in walk(obj, Tensor) if tensor.data_location]


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more


def unused_data(obj: Message, path: str) -> None:
    if not _external(obj):
        _warn("--data has no effect: the input has no external data")
    elif not os.path.exists(path):
        _warn(f"--data has no effect: there is no {path!r}")


def nothing_to_verify(obj: Message) -> None:
    if not _external(obj):
        _warn("--verify-checksums verified nothing: the input has no data files")


def nothing_to_move(obj: Message, layout: ExternalData) -> None:
    if layout.location or layout.checksum:
        return  # `save` warns of these itself
    sizes = (x.nbytes for x in walk(obj, Tensor) if x.dtype.bits and not x.omitted)
    if max(sizes, default=0) < max(layout.threshold, 1):
        _warn(f"no data file is written: there is no weight of {layout.threshold:,} bytes or more")


def weights_left_behind(obj: Message) -> None:
    if _external(obj):
        _warn("the output only refers to its data files; pass --inline, or --keep if you mean that")


def wrong_declared_shapes(sound: Model) -> None:
    """Runtimes overlook these, so they are no problems, but silence would vouch for them."""
    try:
        infer_shapes(sound, strict=True)
    except BuildError as error:
        _warn(f"{error}; convert --shapes corrects what is declared")


def unchecked(model: Model, shapes: bool) -> None:
    """Say which nodes `check` had no rules for."""
    functions, nodes = functions_of(model), list(walk(model, Node))
    plain = (node for node in nodes if function_key(node) not in functions)
    counts = collections.Counter((canonical_domain(node.domain), node.op_type) for node in plain)
    table = current_table()
    known = {operator: table.newest(*operator) for operator in counts}
    unknown = [operator for operator, found in known.items() if found is None]

    def listed(operators: list[tuple[str, str]]) -> str:
        return _some([f"{counts[x]:,} {'.'.join(filter(None, x))}" for x in operators])

    if unknown:
        _warn(f"not checked against a signature, as none is known: {listed(unknown)}")
    if not shapes:
        return
    if without_rule := [key for key, x in known.items() if not (x and (x.rule or x.control))]:
        _warn(f"--shapes could not follow shapes through {listed(without_rule)}")
    called = set(map(function_key, nodes))
    if idle := [text.operator(each) for key, each in functions.items() if key not in called]:
        _warn(f"--shapes left out the functions that nothing calls: {_some(idle)}")
    if model.training_infos:
        _warn("--shapes left out the training graphs")
