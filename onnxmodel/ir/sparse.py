"""Sparse tensors."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from attrs import field, frozen

from onnxmodel.errors import TensorError
from onnxmodel.ir.class_tools import convert
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.elements import storage
from onnxmodel.ir.record import Message
from onnxmodel.ir.tensor import Tensor

if TYPE_CHECKING:
    import numpy.typing as npt


@frozen(eq=False, repr=False, getstate_setstate=False)
class SparseTensor(Message):
    """A tensor that lists only the elements that are not zero (or the empty string).

    Attributes:
        values: Those elements, as a tensor of rank 1.
        indices: One flat position, or one row of coordinates, for each of `values`.
        shape: The shape of the dense tensor.

    Examples:
        >>> values, indices = om.Tensor.from_numpy([5.0]), om.Tensor.from_numpy([2])
        >>> om.SparseTensor(values, indices, [4]).numpy().tolist()
        [0.0, 0.0, 5.0, 0.0]
    """

    values: Tensor | None = None
    indices: Tensor | None = None
    shape: tuple[int, ...] = field(default=(), converter=convert.int64s)

    @property
    def name(self) -> str:
        """The name of `values`, by which a graph knows a sparse initializer."""
        return self.values.name if self.values else ""

    @property
    def dtype(self) -> DataType:
        """The element type of `values`."""
        return self.values.dtype if self.values else DataType.UNDEFINED

    @classmethod
    def from_numpy(cls, array: npt.ArrayLike, name: str = "") -> SparseTensor:
        """List the elements of a dense array that have any bit set, so `-0.0` is kept.

        Args:
            array: The dense values.
            name: The tensor's name.

        Returns:
            A sparse tensor with flat positions as its indices.

        Raises:
            TypeError: ONNX lacks the array's type.

        Examples:
            >>> om.SparseTensor.from_numpy([[0, 7], [0, 9]]).indices.numpy().tolist()
            [1, 3]
        """
        import numpy as np

        dense = Tensor.from_numpy(array, copy=False).numpy()
        flat = dense.reshape(-1)
        if flat.dtype == object:
            kept = np.flatnonzero(flat != "")
        else:
            kept = np.flatnonzero(flat.view(np.uint8).reshape(-1, flat.itemsize).any(axis=1))
        indices = Tensor.from_numpy(kept, dtype="int64")
        return cls(Tensor.from_numpy(flat[kept], name), indices, dense.shape)

    def numpy(self) -> npt.NDArray[Any]:
        """Read the values, with the zeros filled in.

        Returns:
            The dense array, read-only.

        Raises:
            TensorError: The values, indices and shape do not fit together, or the array is too
                large.

        Examples:
            >>> om.SparseTensor.from_numpy([0, 7, 0]).numpy().tolist()
            [0, 7, 0]
        """
        import numpy as np

        positions = self._positions()
        values = self.values.numpy() if self.values else np.empty(0)
        try:
            dense = np.zeros(self.shape, values.dtype)
        except (MemoryError, ValueError):
            raise self._error(f"its dense shape {list(self.shape)} is too large") from None
        if values.dtype == object:
            dense[...] = ""
        dense.reshape(-1)[positions] = values
        dense.flags.writeable = False
        return dense

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> npt.NDArray[Any]:
        import numpy as np

        if copy is None:  # which numpy 1 does not take
            return np.asarray(self.numpy(), dtype)
        return np.array(self.numpy(), dtype, copy=copy)

    def _error(self, reason: str) -> TensorError:
        return TensorError(f"sparse tensor {self.name!r}: {reason}")

    def _positions(self) -> npt.NDArray[Any]:
        """The flat position of each value."""
        import numpy as np

        size = storage.count(self.shape)
        if self.values is None or len(self.values.shape) != 1:
            raise self._error("its values must be a tensor of rank 1")
        if min(self.shape, default=0) < 0 or size >= 2**63:
            raise self._error("its shape is negative or too large")
        indices = self.indices.numpy() if self.indices else np.empty(0, np.int64)
        count = self.values.size
        if indices.dtype.kind != "i" or indices.shape not in ((count,), (count, len(self.shape))):
            raise self._error(f"its indices must be integers, one or one row for {count} values")
        limits = np.array(self.shape if indices.ndim == 2 else size, np.int64)
        if ((indices < 0) | (indices >= limits)).any():
            raise self._error(f"an index lies outside its shape {list(self.shape)}")
        if indices.ndim == 1:
            return indices
        # Rows of coordinates become positions in row-major order.
        positions = np.zeros(count, np.int64)
        for extent, column in zip(self.shape, indices.T, strict=True):
            positions = positions * extent + column
        return positions
