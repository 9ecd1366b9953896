"""`value[...]`, with numpy's meaning, as a `Slice`, a `Gather` for each index, an `Unsqueeze`."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from onnxmodel.builder.calling.operands import as_value
from onnxmodel.builder.expressions.dimensions import size_named, why_no_size
from onnxmodel.builder.scope import State
from onnxmodel.builder.value import Value
from onnxmodel.errors import BuildError
from onnxmodel.ir.data_types import DataType, facts_of
from onnxmodel.operator_table.standard.slicing import is_open_end
from onnxmodel.ops.special import BEFORE_THE_START, PAST_THE_END

Position = int | Value


class _Cut(NamedTuple):
    axis: int
    start: Position
    end: Position
    step: int


def subscript(state: State, value: Value, key: Sequence[Any]) -> Value:
    state.check_reach(value)
    key = [_as_indices(state, item) if _is_array(item) else item for item in key]
    _check_arrays(key)
    shape = value._fact.shape
    rank = None if shape is None else len(shape)
    taken = _numbered([item for item in key if item is not None], rank)
    cuts, picks = list[_Cut](), list[tuple[int, Position]]()
    for axis, item in taken:
        if isinstance(item, slice):
            cuts += _cuts(state, value, axis, item)
        elif _is_array(item):
            _check_mask(value, axis, item)
            picks.append((axis, item))
        else:
            index = _position(state, value, item)
            _check_index(value, axis, index)
            picks.append((axis, index))
    value = _sliced(state, value, cuts)
    # From the middle outwards, so that the axes still to go keep their numbers.
    for axis, index in sorted(picks, key=lambda pick: -abs(pick[0])):
        is_mask = isinstance(index, Value) and index.dtype == "bool"
        value = state.call("Compress" if is_mask else "Gather", value, index, axis=axis)
    # Each `None` adds an axis. Its number counts the axes of the result, and not of the operand.
    left = [each for item in key for each in _leaves(item)]
    is_new = (item is None or _is_array(item) for item in left)
    new_rank = None if rank is None else rank - len(picks) + sum(is_new)
    axes = [axis for axis, item in _numbered(left, new_rank) if item is None]
    return state.call("Unsqueeze", value, axes=axes) if axes else value


def _is_array(item: Any) -> bool:
    if isinstance(item, Value):
        return bool(item._fact.shape)
    return isinstance(item, list | tuple | range) or len(getattr(item, "shape", ())) > 0


def _as_indices(state: State, item: Any) -> Value:
    """Integers of any rank, or a mask for one axis."""
    is_empty_list = isinstance(item, list | tuple | range) and not item
    indices = as_value(state, item, DataType.INT64 if is_empty_list else None)
    dtype = indices.dtype
    if dtype in (None, "int32", "int64") or (dtype == "bool" and len(indices.shape) == 1):
        return indices
    if dtype is None or not facts_of(dtype).is_integer:
        raise BuildError(
            f"{indices!r} is neither integers nor a mask for one axis; see op.Compress"
        )
    return indices.astype("int64")


def _check_arrays(key: Sequence[Any]) -> None:
    """Refuse the cases in which numpy pairs indices up, or moves their axes to the front."""
    arrays = sum(map(_is_array, key))
    if arrays > 1:
        raise BuildError("an index can have only one array; for more use op.GatherND")
    places = [i for i, x in enumerate(key) if not (x is None or x is ... or isinstance(x, slice))]
    if arrays and places[-1] - places[0] >= len(places):
        raise BuildError("a slice stands between an integer and an array; index in two steps")


def _check_mask(value: Value, axis: int, mask: Value) -> None:
    """`Compress` takes a mask that is too short, and drops the rest of the axis."""
    if mask.dtype == "bool" and value.shape and mask.shape:
        sizes = value.shape[axis], mask.shape[0]
        if all(isinstance(size, int) for size in sizes) and sizes[0] != sizes[1]:
            raise BuildError(f"a mask of {sizes[1]} does not fit axis {axis} of {value!r}")


def _leaves(item: Any) -> list[Any]:
    """The item once for each axis of the result that it stands for."""
    if _is_array(item):
        return [item] * len(item.shape)
    return [item] if item is None or item is ... or isinstance(item, slice) else []


def _check_index(value: Value, axis: int, index: Position) -> None:
    shape = value._fact.shape
    size = shape[axis] if shape else None
    if isinstance(index, int) and isinstance(size, int) and not -size <= index < size:
        raise BuildError(f"axis {axis} of {value!r} has size {size}, so no index {index}")


def _numbered(items: Sequence[Any], rank: int | None) -> list[tuple[int, Any]]:
    """Each item with its axis. If the rank is unknown, those after `...` count from the back."""
    gaps = [place for place, item in enumerate(items) if item is ...]
    if len(gaps) > 1:
        raise BuildError("an index can have only one ellipsis")
    if rank is not None and len(items) - len(gaps) > rank:
        raise BuildError(f"there are {len(items) - len(gaps)} indices for rank {rank}")
    gap = gaps[0] if gaps else len(items)
    before, after = items[:gap], items[gap + 1 :]
    return [*enumerate(before), *enumerate(after, (rank or 0) - len(after))]


def _position(state: State, indexed: Value, item: Any) -> Position:
    if isinstance(item, str):
        if (size := size_named(state, item, [indexed])) is None:
            raise BuildError(why_no_size(state, item))
        return size
    if isinstance(item, Value):
        is_integer = item.dtype is None or facts_of(item.dtype).is_integer
        if is_integer and not item._fact.shape:
            return item if item.dtype == "int64" else item.astype("int64")
    elif not isinstance(item, bool | np.bool_) and hasattr(item, "__index__") and not np.ndim(item):
        return max(BEFORE_THE_START, min(operator.index(item), PAST_THE_END))
    raise BuildError(
        f"{item!r:.60} is not an integer, an array, a slice, None or ...; for others use "
        "op.Gather or op.Compress"
    )


def _cuts(state: State, indexed: Value, axis: int, item: slice) -> list[_Cut]:
    """The slices that together give one of numpy's: none, one, or two in turn."""
    start, end, step = (
        None if x is None else _position(state, indexed, x)
        for x in (item.start, item.stop, item.step)
    )
    step = 1 if step is None else step
    if not isinstance(step, int) or step == 0:
        raise BuildError("a slice's step must be a number other than 0; for others use op.Slice")
    if step != 1 and state.opsets[""] < 10:
        raise BuildError(f"a slice with a step needs opset 10, not {state.opsets['']}")
    if step > 0:
        if start is None and end is None and step == 1:
            return []
        start = 0 if start is None else start
        end = PAST_THE_END if end is None else end
        return [_Cut(axis, start, end, step)]
    start = -1 if start is None else start
    end = BEFORE_THE_START if end is None else end
    if isinstance(start, int) and start >= -1 and isinstance(end, int) and not is_open_end(end):
        return [_Cut(axis, start, end, step)]
    # Going backwards, ONNX clamps a start before the axis to its first element, where numpy
    # gives nothing. Forwards they agree, so the axis is turned round first.
    return [
        _Cut(axis, -1, BEFORE_THE_START, -1),
        _Cut(axis, -1 - start, -1 - end, min(-step, PAST_THE_END)),
    ]


def _sliced(state: State, value: Value, cuts: list[_Cut]) -> Value:
    """One `Slice` for all axes, after another for those that must first be turned round."""
    last = {cut.axis: cut for cut in cuts}
    turning = [cut for cut in cuts if cut is not last[cut.axis]]
    for together in (turning, list(last.values())):
        if together:
            axes, starts, ends, steps = map(list, zip(*together, strict=True))
            needed = steps if set(steps) != {1} else None  # opsets before 10 have no steps
            value = state.call("Slice", value, starts=starts, ends=ends, axes=axes, steps=needed)
    return value
