"""How the operators with subgraphs pass types into and out of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from onnxmodel.errors import BuildError
from onnxmodel.inference import data_types
from onnxmodel.inference.data_types import Known
from onnxmodel.ir.types import SequenceType, TensorType

OPERATORS = ("If", "Loop", "Scan", "SequenceMap")
Get = Callable[[str], Any]


def body_inputs(op_type: str, since: int, inputs: Sequence[Known], get: Get) -> list[Known]:
    """The types of a subgraph's inputs, given those of its node's. `get` reads an attribute."""
    if op_type == "Loop":
        counters = [TensorType("int64", []), TensorType("bool", [])]
        return [*counters, *map(data_types.shapeless, inputs[2:])]
    if op_type == "SequenceMap":
        return [t.elem_type if isinstance(t, SequenceType) else t for t in inputs]
    if op_type != "Scan":
        return []
    if since < 9:  # that version has sequence lengths first, and a batch axis
        return [data_types.shapeless(known) for known in inputs[1:]]
    scanned = get("num_scan_inputs")
    if not isinstance(scanned, int) or not 0 < scanned <= len(inputs):
        raise BuildError(f"num_scan_inputs must be from 1 to {len(inputs)}, the number of inputs")
    axes = [*(get("scan_input_axes") or ()), *[0] * scanned]
    return [*inputs[:-scanned], *map(_slice_of, inputs[-scanned:], axes)]


def _slice_of(known: Known, axis: int) -> Known:
    if not isinstance(known, TensorType) or not known.shape:
        return known
    axis %= len(known.shape)
    return TensorType(known.dtype, known.shape[:axis] + known.shape[axis + 1 :])


def node_outputs(
    op_type: str, given: Sequence[Known], results: Sequence[Sequence[Known]], get: Get
) -> list[Known]:
    """The types of a node's outputs, given those that its subgraphs take and give."""
    first = [data_types.shapeless(known) for known in results[0]]
    if op_type == "SequenceMap":
        return [known and SequenceType(known) for known in first]
    if op_type == "If":
        if len(first) != len(results[-1]):
            raise BuildError(
                f"one branch gives {len(first)} values and the other {len(results[-1])}"
            )
        _agree(first, results[-1], "in one branch", "in the other")
        return [a or data_types.shapeless(b) for a, b in zip(first, results[-1], strict=True)]
    is_loop = op_type == "Loop"
    carried = given[1:] if is_loop else given[: len(given) - (get("num_scan_inputs") or 0)]
    if len(first) < len(carried):
        what = "the condition and each carried value" if is_loop else "each state"
        raise BuildError(
            f"the body must return {what}, {len(carried)} in all, but gives {len(first)}"
        )
    tensors = [known if isinstance(known, TensorType) else None for known in carried]
    _agree(tensors, first, "going into the body", "coming out")
    return first[1:] if is_loop else first


def _agree(left: Sequence[Known], right: Sequence[Known], here: str, there: str) -> None:
    for index, pair in enumerate(map(data_types.clash, left, right)):
        if pair:
            raise BuildError(f"result {index} is {pair[0]} {here} but {pair[1]} {there}")
