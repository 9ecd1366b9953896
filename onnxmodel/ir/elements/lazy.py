"""Bytes that are computed whenever they are read.

A lazy blob keeps no result. Whoever reads one in several steps calls `opened` first, and what
that gives holds the work until it is dropped. A blob does not know its tensor, which may be
renamed at any time, so `naming_failures` adds the name to an error on its way out.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, Self

from onnxmodel.errors import TensorError
from onnxmodel.ir.blob import Blob
from onnxmodel.ir.data_types import DataType

if TYPE_CHECKING:
    from onnxmodel.ir.tensor import Tensor

_CULPRIT = "_failed_blob"  # an attribute of an error that has no tensor's name yet


class ComputedBlob(Blob):
    """The base of the blobs that compute their bytes."""

    is_lazy = True
    is_in_use = False
    """Whether any was ever made. Until then, a save need not search a large graph for them."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        ComputedBlob.is_in_use = True
        return super().__new__(cls)

    def opened(self) -> Blob:
        raise NotImplementedError

    def root(self) -> Blob:
        """The stored bytes, or the function, at the start of a chain of casts and transposes."""
        return self

    def with_root(self, root: Blob) -> Blob:
        """The same chain, from another start."""
        return root

    def read(self, start: int, stop: int) -> bytes | memoryview:
        return self.opened().read(start, stop)

    def view(self) -> memoryview:
        return self.opened().view()

    def chunks(self) -> Iterator[bytes | memoryview]:
        # Copies, since a view that lingers would hold the whole result.
        return map(bytes, self.opened().chunks())

    def failure(self, reason: str) -> TensorError:
        error = TensorError(reason)
        setattr(error, _CULPRIT, id(self.root()))
        return error


class FunctionBlob(ComputedBlob):
    """What the function of `Tensor.lazy` returns."""

    def __init__(
        self, function: Callable[[], Any], dtype: DataType, shape: tuple[int, ...], size: int
    ) -> None:
        self.function = function
        self.dtype = dtype
        self.shape = shape
        self.size = size

    def opened(self) -> Blob:
        # The function may fill an array that another one fills next.
        return self.result(copy=True)

    def result(self, *, copy: bool) -> Blob:
        """Without `copy`, the caller must be done with it before another function is called."""
        from onnxmodel.ir.elements import arrays, casting

        try:
            result = self.function()
            array = casting.as_array(result, None)
        except Exception as error:
            raise self.failure(f"its function raised {type(error).__name__}: {error}") from error
        if array.dtype.name != self.dtype.numpy().name or array.shape != self.shape:
            if array.dtype == object and not array.ndim:  # how numpy wraps what is no array
                found = type(result).__name__
            else:
                found = f"{array.dtype.name}{list(array.shape)}"
            raise self.failure(f"its function returned {found}, not {self.dtype}{list(self.shape)}")
        return arrays.to_raw(array, self.dtype, copy)


@contextlib.contextmanager
def naming_failures(tensors: Iterable[Tensor]) -> Iterator[None]:
    """Say which of `tensors` it was, if one cannot be computed in the block."""
    try:
        yield
    except TensorError as error:
        culprit = vars(error).pop(_CULPRIT, None)
        for tensor in tensors if culprit else ():
            if isinstance(data := tensor._raw_data, ComputedBlob) and id(data.root()) == culprit:
                error.args = (f"tensor {tensor.name!r}: {error}",)
                break
        raise
