"""The blobs of `Tensor.astype` and `Tensor.transpose`, which work a piece at a time.

Each gives a *reader*: a function from a range of elements to a flat array. A cast converts just
the range that is asked for. A transpose has to gather from all over its source, so its reader
makes a large piece and holds it until one outside it is asked for. The two commute, so a chain
is kept as at most one transpose with the casts after it.
"""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Hashable

import numpy as np

from onnxmodel.ir.blob import CHUNK, Blob, MemoryBlob
from onnxmodel.ir.data_types import DataType, of_numpy_dtype
from onnxmodel.ir.elements import arrays, casting, storage
from onnxmodel.ir.elements.arrays import IN_CACHE, Array
from onnxmodel.ir.elements.lazy import ComputedBlob
from onnxmodel.ir.elements.transposing import Reader, Transposition

_WHOLE_BYTES = 8  # so many elements fill whole bytes, at any width
_LARGEST_FLOAT16 = 0x477FE000  # 65504, as a float32's bits
# What takes an addend's exponent to a float16's, in the low 16 bits. It is even, so that ties
# round as they would without it.
_REBIAS = -((127 + 13 - 14) << 10) % (1 << 16)
_WORTH_A_TABLE = 1 << 18  # elements


class DerivedBlob(ComputedBlob):
    """`count` elements of `dtype`, which are made from those of `source`."""

    def __init__(self, source: Blob, dtype: DataType, count: int, is_lazy: bool) -> None:
        self.source = source
        self.dtype = dtype
        self.count = count
        self.size = storage.raw_size(dtype, (count,))
        self.is_lazy = is_lazy or source.is_lazy

    def reader(self) -> Reader:
        raise NotImplementedError

    def opened(self) -> Blob:
        return _Opened(self)

    def root(self) -> Blob:
        return self.source.root() if isinstance(self.source, ComputedBlob) else self.source

    def with_root(self, root: Blob) -> Blob:
        twin, source = copy.copy(self), self.source
        twin.source = source.with_root(root) if isinstance(source, ComputedBlob) else root
        return twin

    def __copy__(self) -> DerivedBlob:  # the default would go through a pickle's bytes
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        twin.size = self.size
        return twin


class _Opened(Blob):
    def __init__(self, blob: DerivedBlob) -> None:
        self.blob = blob
        self.size = blob.size
        self._elements = blob.reader()

    def read(self, start: int, stop: int) -> bytes | memoryview:
        if stop - start <= 2 * CHUNK:
            return self._short(start, stop)
        whole = np.empty(stop - start, np.uint8).data
        for at in range(start, stop, CHUNK):
            part = self._short(at, min(at + CHUNK, stop))
            whole[at - start : at - start + len(part)] = part
        return whole.toreadonly()

    def _short(self, start: int, stop: int) -> bytes | memoryview:
        if start == stop:
            return b""
        dtype = self.blob.dtype
        # Widen the range of bytes to whole elements that start on a byte, and trim it afterwards.
        step = _WHOLE_BYTES if dtype.bits < 8 else 1
        first = start * 8 // dtype.bits // step * step
        last = min(-(-stop * 8 // dtype.bits), self.blob.count)
        skipped = first * dtype.bits // 8
        data = arrays.to_raw(self._elements(first, last), dtype, copy=False)
        return data.read(start - skipped, stop - skipped)

    def view(self) -> memoryview:
        return memoryview(self.read(0, self.size))


def _reader_of(data: Blob, dtype: DataType) -> Reader:
    if isinstance(data, DerivedBlob) and data.dtype is dtype:
        return data.reader()
    opened, bits = data.opened(), dtype.bits

    def read(start: int, stop: int) -> Array:
        first = start - start % _WHOLE_BYTES if bits < 8 else start
        part = MemoryBlob(opened.read(first * bits // 8, (stop * bits + 7) // 8))
        return arrays.from_raw(part, dtype, stop - first)[start - first :]

    return read


class CastBlob(DerivedBlob):
    """The elements of `source`, which are of the type `old`, converted to `dtype`."""

    def __init__(
        self,
        source: Blob,
        old: DataType,
        dtype: DataType,
        count: int,
        is_lazy: bool = True,
        is_strict: bool = False,
    ) -> None:
        super().__init__(source, dtype, count, is_lazy)
        self.old, self.is_strict = old, is_strict

    def identity(self) -> Hashable:
        return self.source.identity(), self.old, self.dtype, self.count

    def reader(self) -> Reader:
        source, convert = _reader_of(self.source, self.old), self._converter()

        def read(start: int, stop: int) -> Array:
            if stop - start <= IN_CACHE:
                return read_few(start, stop)
            result = np.empty(stop - start, self.dtype.numpy())
            for at in range(start, stop, IN_CACHE):
                few = read_few(at, min(at + IN_CACHE, stop))
                result[at - start : at - start + len(few)] = few
            return result

        def read_few(start: int, stop: int) -> Array:
            try:
                values = source(start, stop)
                result = convert(values)
                if self.is_strict and (lost := np.isinf(result) & np.isfinite(values)).any():
                    raise OverflowError(f"{values[lost][0]} is out of bounds for {self.dtype}")
                return result
            except OverflowError as error:
                raise self.failure(str(error)) from error

        return read

    def _converter(self) -> Callable[[Array], Array]:
        """numpy makes a float16 slowly, bit by bit. A table is faster, and so is `_halved`."""
        has_few_values = self.old.bits in (8, 16) and self.old is not DataType.BOOL
        if self.dtype is DataType.FLOAT16 and has_few_values and self.count >= _WORTH_A_TABLE:
            return functools.partial(_looked_up, _float16_table(self.old))
        if (self.old, self.dtype) == (DataType.FLOAT, DataType.FLOAT16):
            return _halved
        return functools.partial(_converted, dtype=self.dtype)


def _converted(values: Array, dtype: DataType) -> Array:
    with np.errstate(all="ignore"):
        if not of_numpy_dtype(values.dtype)._facts.in_numpy:
            values = values.astype(np.float32)  # exact, and ml_dtypes lacks some direct casts
        return casting.as_array(values, dtype)


def _halved(values: Array) -> Array:
    """float32 to float16. The processor rounds, as we add a number 2**13 times as large."""
    bits = values.astype(np.float32, copy=False).view(np.uint32)
    codes = bits & 0x7FFFFFFF  # with no sign, they are ordered as the sizes are, and NaN last
    if codes.max(initial=0) > _LARGEST_FLOAT16:
        return _converted(values, DataType.FLOAT16)
    # The addend has the value's exponent, or below the normal range the least exponent.
    addend = bits & 0x7F800000
    np.maximum(addend, _least_exponents()[: len(bits)], out=addend)
    addend += (13 << 23) + _REBIAS
    size = codes.view(np.float32)
    size += addend.view(np.float32)
    # The sum's low bits are the significand. With the exponent, they are the float16's code.
    addend >>= 13
    codes += addend
    signs = np.right_shift(bits, 16, out=addend)
    signs &= 0x8000
    codes |= signs
    return codes.astype(np.uint16).view(np.float16)


@functools.cache
def _least_exponents() -> Array:
    """That of float16, as a float32's bits. `maximum` takes an array faster than a scalar."""
    return np.full(IN_CACHE, (127 - 14) << 23, np.uint32)


@functools.cache
def _float16_table(dtype: DataType) -> Array:
    codes = np.arange(1 << dtype.bits, dtype=f"u{dtype.bits // 8}")
    return _converted(codes.view(dtype.numpy()), DataType.FLOAT16)


def _looked_up(table: Array, values: Array) -> Array:
    # Every code is in the table. The default mode would check that first.
    return table.take(values.view(f"u{values.itemsize}"), mode="wrap")


class TransposedBlob(DerivedBlob):
    """The elements of `source` with its axes in another order."""

    def __init__(self, source: Blob, dtype: DataType, how: Transposition, is_lazy: bool) -> None:
        super().__init__(source, dtype, storage.count(how.shape), is_lazy)
        self.how = how

    def identity(self) -> Hashable:
        return self.source.identity(), self.dtype, self.how

    def reader(self) -> Reader:
        return self.how.reader(_reader_of(self.source, self.dtype), self.dtype.numpy())


def transposed(data: Blob, dtype: DataType, how: Transposition, is_lazy: bool = True) -> Blob:
    """The bytes of a tensor whose axes are put in another order."""
    if how.moves_nothing():
        return data
    is_lazy = is_lazy or data.is_lazy
    if isinstance(data, CastBlob) and (data.dtype, data.count) == (dtype, storage.count(how.shape)):
        # Move the transpose before the cast, where it may meet another.
        inner = transposed(data.source, data.old, how, is_lazy)
        return CastBlob(inner, data.old, dtype, data.count, is_lazy, data.is_strict)
    if isinstance(data, TransposedBlob) and (data.dtype, data.how.result) == (dtype, how.shape):
        # Two transposes in a row are one.
        both = tuple(data.how.axes[axis] for axis in how.axes)
        return transposed(data.source, dtype, Transposition(data.how.shape, both), is_lazy)
    return TransposedBlob(data, dtype, how, is_lazy)
