"""Attention.

Written out, it is two matrix products around a Softmax, on values of the shape (batch, heads,
length, head size). Whatever hides a key from a query goes into one bias, which is added to the
scores. No Reshape has a -1, which would go wrong beside an empty axis.
"""

from __future__ import annotations

import functools
import math

import numpy as np

from onnxmodel.converting.migrations.registry import down, up
from onnxmodel.converting.moving_node import MovingNode, NoFormError
from onnxmodel.ir.data_types import DataType

_QUERIES, _KEYS, _VALUES, _MASK, _PAST_KEYS, _PAST_VALUES, _LENGTHS = range(7)
_SCORES_OUTPUT = 3
_SHORT_MASKS_SINCE = 24
_SWAP_HEADS_AND_LENGTH = 0, 2, 1, 3


def _mask_covers_the_keys(m: MovingNode) -> bool:
    mask, keys = m.fact(_MASK).shape, m.fact(_KEYS).shape
    past = m.fact(_PAST_KEYS).shape if m.has(_PAST_KEYS) else (0, 0)
    return bool(mask and keys and past and mask[-1] == keys[-2] + past[-2])


@up(24, "Attention")
def mask_is_broadcast(m: MovingNode) -> None:
    """A mask whose last axis is 1 served for every key. From now on it would be padded."""
    if not m.has(_MASK) or _mask_covers_the_keys(m):
        return
    shape = m.fact(_MASK).shape
    if shape and isinstance(shape[-1], int) and shape[-1] != 1:
        return
    past = m.op("Unsqueeze", m.size(-2, _PAST_KEYS), [0]) if m.has(_PAST_KEYS) else [0]
    total = m.op("Add", m.size(-2, _KEYS), past)
    known = m.fact_of(total).constant()
    m.feed(_MASK, m.op("Expand", m.inputs[_MASK], total if known is None else known))


@up(25, "Attention")
def heads_are_counted_once(m: MovingNode) -> None:
    """Inputs with an axis of heads may no longer have the attributes too."""
    if len(m.fact(_QUERIES).shape or ()) == 4:
        m.drop("q_num_heads", "kv_num_heads")


@down(25, "Attention")
def no_windows(m: MovingNode) -> None:
    if max(m.get("left_window_size"), m.get("right_window_size")) >= 0:
        attention(m)


@down(24, "Attention")
def no_padding(m: MovingNode) -> None:
    if m.has(_LENGTHS):
        attention(m)
    else:
        _pad_mask(m)


def _pad_mask(m: MovingNode) -> None:
    """A mask that is too short hides the keys that it does not reach."""
    if not m.has(_MASK) or _mask_covers_the_keys(m) or not m.rank(_MASK):
        return
    total = m.size(-2, _KEYS)
    if m.has(_PAST_KEYS):
        total = m.folded("Add", total, m.size(2, _PAST_KEYS))
    rank, dtype = m.rank(_MASK), m.dtype(_MASK)
    pads = m.vector([0] * (2 * rank - 1), m.folded("Sub", total, m.size(rank - 1, _MASK)))
    if dtype is DataType.BOOL:  # which Pad takes only from opset 13
        padded = m.op("Pad", m.cast(m.inputs[_MASK], DataType.UINT8), pads)
        m.feed(_MASK, m.cast(padded, dtype))
    else:
        m.feed(_MASK, m.op("Pad", m.cast_like(m.inputs[_MASK]), pads, m.like(-math.inf)))


@down(23, "Attention")
def attention(m: MovingNode) -> None:
    if m.rank() not in (3, 4):
        raise NoFormError(f"its queries must have rank 3 or 4, not {m.rank()}")
    if m.has(_PAST_KEYS) != m.has(_PAST_VALUES):
        raise NoFormError("it has only one of past_key and past_value")
    if m.has(_PAST_KEYS) and m.has(_LENGTHS):
        raise NoFormError("it has both a past and nonpad_kv_seqlen")
    if m.opset >= _SHORT_MASKS_SINCE:
        _pad_mask(m)
    queries = _by_heads(m, _QUERIES, "q_num_heads")
    keys, values = _present(m, _KEYS, _PAST_KEYS), _present(m, _VALUES, _PAST_VALUES)
    m.give(1, keys)
    m.give(2, values)
    bias = _bias(m, queries, keys)
    keys, values = _for_each_query_head(m, queries, keys, m.cast_like(values))

    scores = _scores(m, queries, keys)
    capped = _capped(m, scores)
    biased = _shaped_like(m, m.op("Add", capped, bias), capped) if bias else capped
    weights = _softmax(m, biased)
    is_blind = _sees_nothing(m, bias)

    def zeroed(key: str) -> str:
        return _shaped_like(m, m.op("Where", is_blind, m.like(0), key), key) if is_blind else key

    stages = dict(enumerate((scores, capped, biased, zeroed(weights))))
    if (mode := m.get("qk_matmul_output_mode")) not in stages:
        raise NoFormError(f"its qk_matmul_output_mode must be 0 to 3, not {mode}")
    m.give(_SCORES_OUTPUT, stages[mode])
    result = zeroed(m.op("MatMul", weights, values))
    if m.rank() == 3:
        width = m.folded("Mul", m.size_of(values, 3), m.get("q_num_heads"))
        by_length = m.op("Transpose", result, perm=_SWAP_HEADS_AND_LENGTH)
        result = m.op("Reshape", by_length, m.vector([0, 0], width))
    m.end_with(result)


def _shaped_like(m: MovingNode, key: str, other: str) -> str:
    """Tell inference that the mask widened nothing, where it has other names for its sizes."""
    is_plain = m.fact_of(key).shape == m.fact_of(other).shape
    return key if is_plain else m.op("Reshape", key, m.op("Shape", other))


def split_heads(m: MovingNode, index: int, count: str) -> str:
    """An input of rank 3 as (batch, length, heads, head size). `count` names the attribute."""
    if (heads := m.get(count, 0)) < 1:
        raise NoFormError(f"with inputs of rank 3, it needs a positive {count}")
    head_size = m.folded("Div", m.size(2, index), heads)
    return m.op("Reshape", m.inputs[index], m.vector([0, 0, heads], head_size))


def _by_heads(m: MovingNode, index: int, count: str) -> str:
    if m.rank() == 4:
        return m.inputs[index]
    return m.op("Transpose", split_heads(m, index, count), perm=_SWAP_HEADS_AND_LENGTH)


def _present(m: MovingNode, index: int, past: int) -> str:
    new = _by_heads(m, index, "kv_num_heads")
    return m.op("Concat", m.inputs[past], new, axis=2) if m.has(past) else new


def _for_each_query_head(m: MovingNode, queries: str, keys: str, values: str) -> tuple[str, str]:
    """Repeat each head of the keys and the values for the group of queries that shares it."""
    wanted, given = ((m.fact_of(key).shape or [None] * 4)[1] for key in (queries, keys))
    if given == 1 or (given is not None and given == wanted):
        return keys, values
    heads = m.size_of(queries, 1)
    group = m.folded("Div", heads, m.size_of(keys, 1))
    places = m.folded("Div", m.folded("Range", 0, heads, 1), group)
    return m.op("Gather", keys, places, axis=1), m.op("Gather", values, places, axis=1)


def _scores(m: MovingNode, queries: str, keys: str) -> str:
    """The scale comes before the product, which could overflow in float16."""
    scale, size = m.get("scale"), m.size_of(queries, 3)
    if scale is None and (known := m.fact_of(size).constant()):
        scale = 1 / math.sqrt(known.item())
    if scale is None:
        wide = DataType.DOUBLE if m.fact(0).dtype is DataType.DOUBLE else DataType.FLOAT
        factor = m.cast_like(m.op("Reciprocal", m.op("Sqrt", m.cast(size, wide))))
    elif scale > 1 or 0 < scale < np.finfo(np.float16).tiny:  # too much for one side alone
        factor = m.like(math.sqrt(scale))
        keys = m.op("Mul", keys, factor)
    else:
        factor = m.like(scale)
    return m.op("MatMul", m.op("Mul", queries, factor), m.op("Transpose", keys, perm=[0, 1, 3, 2]))


def _capped(m: MovingNode, scores: str) -> str:
    if m.get("softcap") <= 0:
        return scores
    cap = m.like(m.get("softcap"))
    return m.op("Mul", m.op("Tanh", m.op("Div", scores, cap)), cap)


def _softmax(m: MovingNode, scores: str) -> str:
    if (precision := m.get("softmax_precision")) is None:
        return m.op("Softmax", scores, axis=3)
    floats = DataType.FLOAT16, DataType.BFLOAT16, DataType.FLOAT, DataType.DOUBLE
    if precision not in map(int, floats):
        raise NoFormError(f"its softmax_precision of {precision} is no type of float")
    return m.cast_like(m.op("Softmax", m.cast(scores, DataType(precision)), axis=3))


def _bias(m: MovingNode, queries: str, keys: str) -> str:
    """What to add to the scores, with minus infinity for each hidden key, or `""` for nothing."""
    bias = ""
    if m.has(_MASK) and m.dtype(_MASK) is DataType.BOOL:
        bias = m.op("Where", m.inputs[_MASK], m.like(0), m.like(-math.inf))
    elif m.has(_MASK):
        bias = m.cast_like(m.inputs[_MASK])
    if reasons := _hidden_by_place(m, queries, keys):
        hidden = functools.reduce(functools.partial(m.op, "Or"), reasons)
        bias = m.op("Where", hidden, m.like(-math.inf), bias or m.like(0))
    return bias


def _hidden_by_place(m: MovingNode, queries: str, keys: str) -> list[str]:
    """For the padding and each side of the window, which keys it hides from which queries."""
    left = m.get("left_window_size", -1)
    right = 0 if m.get("is_causal") else m.get("right_window_size", -1)
    if max(left, right) < 0 and not m.has(_LENGTHS):
        return []
    columns, count = m.op("Range", 0, m.size_of(keys, 2), 1), m.size_of(queries, 2)
    rows, reasons = m.op("Unsqueeze", m.op("Range", 0, count, 1), [1]), []
    if m.has(_PAST_KEYS):
        rows = m.op("Add", rows, m.size(2, _PAST_KEYS))
    elif m.has(_LENGTHS):  # the queries are the last of the tokens that are no padding
        lengths = m.op("Unsqueeze", m.inputs[_LENGTHS], [1, 2, 3])
        rows = m.op("Add", rows, m.op("Sub", lengths, count))
        reasons.append(m.op("GreaterOrEqual", columns, lengths))
    # The differences cannot overflow, as a place plus a very wide window could.
    if left >= 0:
        reasons.append(m.op("Greater", m.op("Sub", rows, columns), left))
    if right > 0:
        reasons.append(m.op("Greater", m.op("Sub", columns, rows), right))
    elif right == 0:
        reasons.append(m.op("Greater", columns, rows))
    return reasons


def _sees_nothing(m: MovingNode, bias: str) -> str:
    """Which queries have every key hidden, or `""` if none can. They give zeros, and not NaN."""
    if not (m.has(_MASK) or m.has(_LENGTHS) or m.get("left_window_size", -1) >= 0):
        return ""
    if m.fact_of(bias).shape != ():
        bias = m.op("ReduceMax", bias, [-1])
    return m.op("Equal", bias, m.like(-math.inf))
