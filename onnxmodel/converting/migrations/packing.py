"""Pack and Unpack, as arithmetic in int64 along the last axis.

Codes are the digits of a group's number, and the bits of those numbers are the digits of a word.
"""

from __future__ import annotations

import numpy as np

from onnxmodel.converting.migrations.axes import exchanging
from onnxmodel.converting.migrations.registry import down
from onnxmodel.converting.moving_node import MovingNode, NoFormError
from onnxmodel.ir.data_types import DataType

_WORD_BITS = {int(DataType.UINT8): 8, int(DataType.UINT32): 32}


@down(29, "Pack")
def pack(m: MovingNode) -> None:
    radix, group, width = _coding(m)
    word = m.get("output_type")
    if word not in _WORD_BITS:
        raise NoFormError(f"its output_type must be uint8 or uint32, not {word}")
    bits = _digits(m, _numbers(m, _axis_last(m), radix, group), 2, width)
    m.end_with(_swapped(m, m.cast(_numbers(m, bits, 2, _WORD_BITS[word]), DataType(word))))


@down(29, "Unpack")
def unpack(m: MovingNode) -> None:
    radix, group, width = _coding(m)
    if (word := int(m.dtype())) not in _WORD_BITS:
        raise NoFormError(f"its input must be uint8 or uint32, not {m.dtype()}")
    bits = _digits(m, _axis_last(m), 2, _WORD_BITS[word])
    codes = _digits(m, _numbers(m, bits, 2, width), radix, group)
    wanted = m.op("Slice", codes, [0], m.vector(m.inputs[1]), [m.rank() - 1])
    m.end_with(_swapped(m, m.cast(wanted, DataType.UINT8)))


def _coding(m: MovingNode) -> tuple[int, int, int]:
    """The radix, the number of codes in a group, and the number of bits that a group takes."""
    bits, radix, group = m.get("bits"), m.get("radix"), m.get("group_size")
    if bits in range(1, 9) and radix is None and group is None:
        return 2**bits, 1, bits
    if bits is None and radix in range(2, 257) and group in range(1, 63) and radix**group < 2**63:
        return radix, group, (radix**group - 1).bit_length()
    raise NoFormError("it needs bits from 1 to 8, or a radix and a group_size that fit in 63 bits")


def _axis_last(m: MovingNode) -> str:
    return m.cast(_swapped(m, m.inputs[0]), DataType.INT64)


def _swapped(m: MovingNode, key: str) -> str:
    """A value with the node's axis and the last one exchanged."""
    perm = exchanging(m, m.get("axis"), -1)
    return key if perm == sorted(perm) else m.op("Transpose", key, perm=perm)


def _numbers(m: MovingNode, digits: str, radix: int, count: int) -> str:
    """Each run of `count` digits as one number. Zeros fill the last run."""
    if count == 1:
        return digits
    last = m.rank() - 1
    size = m.size_of(digits, last)
    runs = m.folded("Div", m.folded("Add", size, count - 1), count)
    missing = m.folded("Sub", m.folded("Mul", runs, count), size)
    filled = m.op("Pad", digits, m.vector([0] * (2 * last + 1), missing))
    rows = m.op("Reshape", filled, m.vector([0] * last, runs, [count]))
    # ReduceSum may add integers as floats, which cannot hold 63 bits.
    column = m.op("MatMul", rows, np.array([[radix**place] for place in range(count)], np.int64))
    return m.op("Squeeze", column, [last + 1])


def _digits(m: MovingNode, numbers: str, radix: int, count: int) -> str:
    """Each number as `count` digits, the lowest first."""
    if count == 1:
        return numbers
    last, powers = m.rank() - 1, [radix**place for place in range(count)]
    digits = m.op("Mod", m.op("Div", m.op("Unsqueeze", numbers, [last + 1]), powers), radix)
    size = m.folded("Mul", m.size_of(numbers, last), count)
    return m.op("Reshape", digits, m.vector([0] * last, size))
