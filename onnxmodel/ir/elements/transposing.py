"""Transposing a tensor that need not fit in memory.

The result is made in pieces, each a run of its elements. In the source a piece is a box: a range
along each axis. The box is halved until a part lies in a short stretch of the source, which is
read and copied to its place. Those parts fit the processor's cache, so this is also about twice
as fast as numpy's copy of a whole transposed matrix.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from onnxmodel.errors import warn
from onnxmodel.ir.elements.arrays import Array

Reader = Callable[[int, int], Array]
"""Gives the elements from a start to a stop, in row-major order."""

PIECE = 128 << 20
"""The most bytes of the result that are held. Each piece takes a pass over the source."""
STRETCH = 1 << 20
"""The most bytes of the source that are read at once."""
GAP = 1 << 15
"""Reading past so many unwanted bytes costs as much as another read."""
_CACHE_LINE = 64  # bytes


class Transposition(NamedTuple):
    """The source's shape, and for each axis of the result the source's axis that it is."""

    shape: tuple[int, ...]
    axes: tuple[int, ...]

    @classmethod
    def of(cls, shape: tuple[int, ...], given: tuple[Any, ...]) -> Transposition:
        """From the arguments of `Tensor.transpose`, which are those of numpy's method."""
        rank = len(shape)
        if not given or (len(given) == 1 and given[0] is None):
            return cls(shape, tuple(reversed(range(rank))))
        is_one_list = len(given) == 1 and isinstance(given[0], Iterable)
        numbers = list(map(operator.index, given[0] if is_one_list else given))
        axes = tuple(axis + rank if axis < 0 else axis for axis in numbers)
        if sorted(axes) != list(range(rank)):
            raise ValueError(f"{numbers} does not name each of the tensor's {rank} axes once")
        warn_if_meant_as_swap(given, axes)
        return cls(shape, axes)

    @property
    def result(self) -> tuple[int, ...]:
        return tuple(self.shape[axis] for axis in self.axes)

    def moves_nothing(self) -> bool:
        long = [axis for axis in self.axes if self.shape[axis] != 1]
        return 0 in self.shape or long == sorted(long)

    def reader(self, source: Reader, dtype: np.dtype[Any]) -> Reader:
        return _Pieces(self, source, dtype).read


def warn_if_meant_as_swap(given: Sequence[Any], axes: Sequence[int]) -> None:
    """torch's `transpose(0, 1)` swaps the axes that numpy's keeps, and a square matrix hides it."""
    if len(given) == 2 and tuple(axes) == (0, 1):
        call = f"transpose({given[0]}, {given[1]})"
        advice = "to swap the axes write transpose(), or to keep them transpose([0, 1])"
        warn(
            f"{call} leaves a matrix as it is, as in numpy and unlike torch; {advice}", UserWarning
        )


def _strides(shape: tuple[int, ...]) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


class _Pieces:
    def __init__(self, how: Transposition, source: Reader, dtype: np.dtype[Any]) -> None:
        self.how, self.source, self.dtype = how, source, dtype
        # Elements are only moved, so they are handled as unsigned integers of their width.
        self.codes = np.dtype(f"u{dtype.itemsize}") if dtype.itemsize <= 8 else dtype
        self.strides = _strides(how.shape)
        self.start = 0
        self.piece: Array = np.empty(0, self.codes)

    def read(self, start: int, stop: int) -> Array:
        parts = []
        while start < stop:
            if not self.start <= start < self.start + len(self.piece):
                self._make_piece(start, stop)
            # A copy, so that no piece outlives its turn.
            parts.append(self.piece[start - self.start : stop - self.start].copy())
            start += len(parts[-1])
        return (parts[0] if len(parts) == 1 else np.concatenate(parts)).view(self.dtype)

    def _make_piece(self, start: int, stop: int) -> None:
        """Make the longest run that has `start`, is a box, and is not too large."""
        most = PIECE // self.dtype.itemsize
        if not len(self.piece) and (stop - start) * self.dtype.itemsize <= GAP:
            most = min(most, stop - start)  # a look at a few should not cost a whole piece
        shape, strides = self.how.result, _strides(self.how.result)
        # A piece has one index on each axis before `cut`, a range on `cut`, and all of the rest.
        cut = next(axis for axis, stride in enumerate(strides) if stride <= most)
        corner = [start // strides[axis] % shape[axis] for axis in range(cut + 1)]
        length = min(most // strides[cut], shape[cut] - corner[cut])

        self.piece = np.empty(0, self.codes)  # first, so that two are never held
        piece = np.empty((*[1] * cut, length, *shape[cut + 1 :]), self.codes)
        offset = sum(at * self.strides[self.how.axes[axis]] for axis, at in enumerate(corner))
        self._fill(piece.transpose(np.argsort(self.how.axes)), offset)
        self.start, self.piece = start - start % strides[cut], piece.reshape(-1)

    def _fill(self, box: Array, offset: int) -> None:
        """Fill a box, whose axes are the source's, and which starts at `offset` there."""
        width = self.dtype.itemsize
        reaches = [(size - 1) * step for size, step in zip(box.shape, self.strides, strict=True)]
        span = sum(reaches) + 1
        if span * width > STRETCH:
            axis = next(axis for axis, size in enumerate(box.shape) if size > 1)
            parts, step = np.moveaxis(box, axis, 0), self.strides[axis]
            row = span - reaches[axis]
            are_far_apart = (step - row) * width > GAP
            are_unbroken = row * len(parts) == box.size
            if are_far_apart and are_unbroken and row * width <= GAP:
                self._fill_by_rows(parts, offset, step)
            else:
                first, second = np.split(box, [len(parts) // 2], axis)
                self._fill(first, offset)
                self._fill(second, offset + len(parts) // 2 * step)
            return
        stretch = self.source(offset, offset + span).view(self.codes)
        steps = [step * width for step in self.strides]
        _copy(box, np.lib.stride_tricks.as_strided(stretch, box.shape, steps, writeable=False))

    def _fill_by_rows(self, rows: Array, offset: int, step: int) -> None:
        """For short rows that lie far apart: read each by itself, and copy many at once."""
        length = rows[0].size
        batch = max(1, STRETCH // (length * self.dtype.itemsize))
        for first in range(0, len(rows), batch):
            target = rows[first : first + batch]
            starts = range(offset + first * step, offset + (first + len(target)) * step, step)
            read = np.concatenate([self.source(at, at + length) for at in starts])
            _copy(target, read.view(self.codes).reshape(target.shape))


def _copy(target: Array, source: Array) -> None:
    """Rows whose distance is a large power of two evict each other from the cache. Pad them."""
    if source.shape[-1] * source.itemsize >= 8 * _CACHE_LINE:
        spare = _CACHE_LINE // source.itemsize
        padded = np.empty((*source.shape[:-1], source.shape[-1] + spare), source.dtype)
        padded[..., :-spare] = source
        source = padded[..., :-spare]
    target[...] = source
