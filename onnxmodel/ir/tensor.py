"""Dense tensors.

A tensor keeps its values as its file did: in `raw_data`, in a typed field, or behind a reference
to another file. So it is written back as it was read. `elements.storage` reduces all three to the
bytes of `raw_data`, and `numpy`, equality and the hash work from those.

Two slots are no part of the message. `_external` is the *link*: the bytes that a reference leads
to, or the reason why they cannot be had. `_origin` names the files that the tensor came from.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from typing import TYPE_CHECKING, Any, TypeAlias

from attrs import field, frozen

from onnxmodel.errors import TensorError
from onnxmodel.ir.blob import Blob, Origin, Unavailable
from onnxmodel.ir.class_tools import convert
from onnxmodel.ir.class_tools.hints import MaybeNone, opaque
from onnxmodel.ir.data_types import DataType, DataTypeLike, data_type, of_numpy_dtype
from onnxmodel.ir.elements import storage
from onnxmodel.ir.elements.lazy import ComputedBlob, FunctionBlob, naming_failures
from onnxmodel.ir.enums import DataLocation, data_location
from onnxmodel.ir.metadata import Entry, entries
from onnxmodel.ir.record import Message, Record, clear, flip, patch, put

if TYPE_CHECKING:
    import numpy.typing as npt

    DataField: TypeAlias = Blob | None
else:
    DataField = opaque("bytes | None")

PLACE_FIELDS = ("external_data", "data_location")
STORAGE_FIELDS = (*storage.DATA_FIELDS, *PLACE_FIELDS, "omitted")
"""The fields that say where the values are, rather than what the tensor is."""
_STORAGE = frozenset(STORAGE_FIELDS)


@frozen(eq=False, repr=False, getstate_setstate=False)
class Segment(Message):
    """The part of a larger tensor that a tensor holds.

    Attributes:
        begin: Where the part starts in the larger tensor.
        end: Where it ends.

    Examples:
        >>> om.Tensor("float32", [100], segment=om.Segment(0, 50)).segment.end
        50
    """

    begin: int = field(default=0, converter=convert.int64)
    end: int = field(default=0, converter=convert.int64)


@frozen(eq=False, repr=False, getstate_setstate=False)
class Omitted(Record):
    """What `strip_weights` leaves of a tensor's values: their size in bytes, and maybe a hash.

    Attributes:
        size: How many bytes were left out.
        sha256: Their hash in hexadecimal, or empty.

    Examples:
        >>> om.strip_weights(om.Tensor.from_numpy(np.ones(512, "float32"))).omitted.size
        2048
    """

    size: int = field(default=0, converter=convert.int64)
    sha256: str = field(default="", converter=convert.text)


def _omitted(value: Omitted | None) -> Omitted | None:
    return convert.optional(Omitted, value)


class _TypedField:
    """Shows a typed field as a flat, read-only array."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, tensor: Tensor | None, owner: type | None = None) -> npt.NDArray[Any]:
        if tensor is None:
            return self  # type: ignore[return-value]
        import numpy as np

        blob = storage.stored(tensor, self.name)
        return np.frombuffer(blob.view() if blob else b"", f"<{storage.NUMBER_FIELDS[self.name]}")


@frozen(eq=False, repr=False, getstate_setstate=False)
class Tensor(Message):
    """A dense tensor. Make one with `from_numpy` or `lazy`, and read it with `numpy`.

    Tensors are equal when their values are, wherever those are stored. The fields from `raw_data`
    to `omitted` show how they are stored, and few programs need them. Passing data to `replace`
    drops the storage that was there before.

    Attributes:
        dtype: The type of its elements.
        shape: The size of each axis; empty for a scalar.
        name: The name by which nodes read it, if it is an initializer.
        raw_data: The values as little-endian bytes, or `None`.
        float_data: The values of a float32 or complex64 tensor that has no `raw_data`. Like the
            next four fields, it reads as a flat, read-only array.
        int32_data: The same for int32, bool and the types of 16 bits or fewer.
        int64_data: The same for int64.
        double_data: The same for float64 and complex128.
        uint64_data: The same for uint32 and uint64.
        string_data: The values of a tensor of strings, as bytes.
        external_data: For values in another file, entries such as `location`, `offset` and
            `length`.
        data_location: Whether the values are in another file.
        omitted: What `strip_weights` left in place of the values, or `None`.
        segment: Which part of a larger tensor this is, or `None`.
        doc_string: Free text for people to read.
        metadata_props: Notes of your own, as `Entry` pairs. A dict may be passed.

    Examples:
        >>> w = om.Tensor.from_numpy([[1, 2, 3]], "w", dtype="float32")
        >>> w.shape, w.nbytes, w.numpy().tolist()
        ((1, 3), 12, [[1.0, 2.0, 3.0]])
    """

    dtype: DataType = field(default=DataType.UNDEFINED, converter=data_type)
    shape: tuple[int, ...] = field(default=(), converter=convert.int64s)
    name: str = field(default="", converter=convert.text, kw_only=True)
    _raw_data: DataField = field(
        default=None, converter=storage.raw_data, kw_only=True, alias="raw_data"
    )
    _float_data: DataField = field(
        default=None, converter=storage.float_data, kw_only=True, alias="float_data"
    )
    _int32_data: DataField = field(
        default=None, converter=storage.int32_data, kw_only=True, alias="int32_data"
    )
    _int64_data: DataField = field(
        default=None, converter=storage.int64_data, kw_only=True, alias="int64_data"
    )
    _double_data: DataField = field(
        default=None, converter=storage.double_data, kw_only=True, alias="double_data"
    )
    _uint64_data: DataField = field(
        default=None, converter=storage.uint64_data, kw_only=True, alias="uint64_data"
    )
    string_data: tuple[bytes, ...] = field(default=(), converter=storage.string_data, kw_only=True)
    external_data: tuple[Entry, ...] = field(default=(), converter=entries, kw_only=True)
    data_location: DataLocation = field(
        default=DataLocation.DEFAULT, converter=data_location, kw_only=True
    )
    omitted: Omitted | MaybeNone = field(default=None, converter=_omitted, kw_only=True)
    segment: Segment | None = field(default=None, kw_only=True)
    doc_string: str = field(default="", converter=convert.text, kw_only=True)
    metadata_props: tuple[Entry, ...] = field(default=(), converter=entries, kw_only=True)
    _external: Blob | Unavailable | None = field(default=None, init=False)
    _origin: Origin | None = field(default=None, init=False)

    float_data = _TypedField()
    int32_data = _TypedField()
    int64_data = _TypedField()
    double_data = _TypedField()
    uint64_data = _TypedField()

    @property
    def raw_data(self) -> memoryview | None:
        """The values as little-endian bytes, or `None` if they are stored in another way."""
        return None if self._raw_data is None else self._raw_data.view()

    @property
    def size(self) -> int:
        """The number of elements."""
        return storage.count(self.shape)

    @property
    def nbytes(self) -> int:
        """The size of the values as ONNX packs them. Reads no weights."""
        if self.omitted is not None:
            return self.omitted.size
        if self.dtype is DataType.STRING:
            return sum(map(len, self.string_data))
        return storage.raw_size(self.dtype, self.shape)

    @classmethod
    def from_numpy(
        cls,
        array: npt.ArrayLike,
        name: str = "",
        *,
        dtype: DataTypeLike | None = None,
        copy: bool = True,
    ) -> Tensor:
        """Make a tensor with the values of an array.

        Args:
            array: A list, or anything with `__array__` or DLPack, such as a parameter of torch.
            name: The tensor's name.
            dtype: A type to convert the values to. Floats of 8 bits or fewer saturate.
            copy: `False` shares the array's memory where its layout allows, and is your promise
                never to change the array.

        Returns:
            The tensor.

        Raises:
            OverflowError: A number is outside an integer `dtype`, or `dtype` has nothing
                that could stand for it.
            TypeError: The array is not on the CPU, or ONNX lacks its type.

        Examples:
            >>> om.Tensor.from_numpy([1, 2], "w", dtype="float16").numpy()
            array([1., 2.], dtype=float16)
        """
        from onnxmodel.ir.elements import arrays, casting

        values = casting.as_array(array, None if dtype is None else data_type(dtype))
        found = of_numpy_dtype(values.dtype)
        fields: dict[str, Any] = {"name": name} if name != "" else {}
        if found is DataType.STRING:
            return cls(found, values.shape, string_data=values.reshape(-1), **fields)
        return cls(found, values.shape, raw_data=arrays.to_raw(values, found, copy), **fields)

    @classmethod
    def lazy(
        cls, fn: Callable[[], Any], dtype: DataTypeLike, shape: Iterable[int], name: str = ""
    ) -> Tensor:
        """Return a tensor whose values are computed whenever they are needed, and are not kept.

        A save calls `fn` once. If it raises, or returns another type or shape, then whatever
        needed the values raises a `TensorError` with the tensor's name.

        Args:
            fn: Takes no arguments, and returns the same array each time.
            dtype: The type of that array. It cannot be strings.
            shape: Its shape.
            name: The tensor's name.

        Returns:
            A tensor like any other. `fn` has not been called yet.

        Raises:
            TypeError: `fn` cannot be called, or `dtype` is not a type of numbers.
            ValueError: A dimension is negative.

        Examples:
            >>> eye = om.Tensor.lazy(lambda: np.eye(2, dtype="float32"), "float32", [2, 2])
            >>> eye.numpy().tolist()
            [[1.0, 0.0], [0.0, 1.0]]
        """
        if not callable(fn):
            raise TypeError(f"expected a function that returns an array, got {type(fn).__name__}")
        fields: dict[str, Any] = {"name": name} if name != "" else {}
        blank = cls(data_type(dtype), convert.items(shape), **fields)
        if not blank.dtype.bits:
            raise TypeError(f"a lazy tensor holds numbers, not {blank.dtype}")
        if min(blank.shape, default=0) < 0 or blank.nbytes >= 2**63:
            raise ValueError(f"no tensor can have the shape {list(blank.shape[:16])}")
        return patch(blank, _raw_data=FunctionBlob(fn, blank.dtype, blank.shape, blank.nbytes))

    def astype(self, dtype: DataTypeLike, *, strict: bool = False) -> Tensor:
        """Return a lazy tensor with the same name, and the values converted to `dtype`.

        They are converted as by `from_numpy`, a piece at a time. A number outside an integer
        `dtype` is a `TensorError` when it is reached.

        Args:
            dtype: The new type.
            strict: Whether a finite number that would become infinite is such an error too.

        Returns:
            The converted tensor, or this one if it has that type already.

        Raises:
            TypeError: Either type is not one of numbers, or imaginary parts would be lost.
            TensorError: This tensor has no values.

        Examples:
            >>> om.Tensor.from_numpy([0.5, 2.0]).astype("float16").numpy()
            array([0.5, 2. ], dtype=float16)
        """
        from onnxmodel.ir.elements.derived import CastBlob

        old, new = self.dtype, data_type(dtype)
        if new is old:
            return self
        drops_imaginary = old._facts.kind == "complex" and new._facts.kind != "complex"
        if not (old.bits and new.bits) or drops_imaginary:
            raise TypeError(f"tensor {self.name!r}: {old} cannot be converted to {new}")
        data = CastBlob(self._values(), old, new, self.size, is_strict=strict)
        return self._with_data(data, new, self.shape)

    def transpose(self, *axes: int | Iterable[int] | None) -> Tensor:
        """Return a lazy tensor with the same name, and the axes in another order.

        The values are moved a piece at a time, so they need not fit in memory.

        Args:
            *axes: The new order, as numbers or as one list. By default the axes are reversed.

        Returns:
            The transposed tensor.

        Raises:
            ValueError: `axes` does not name each axis once.
            TensorError: This tensor has no values.

        Examples:
            >>> om.Tensor.from_numpy(np.zeros((2, 3, 4))).transpose(0, 2, 1).shape
            (2, 4, 3)
        """
        from onnxmodel.ir.elements.derived import transposed
        from onnxmodel.ir.elements.transposing import Transposition

        how = Transposition.of(self.shape, axes)
        if self.dtype is DataType.STRING:
            strings = storage.string_data(self.numpy().transpose(how.axes).reshape(-1))
            return patch(self, shape=how.result, string_data=strings)
        return self._with_data(transposed(self._values(), self.dtype, how), self.dtype, how.result)

    def _values(self) -> Blob:
        if error := storage.value_problem(self):
            raise error
        return storage.raw_values(self)

    def _with_data(self, data: Blob, dtype: DataType, shape: tuple[int, ...]) -> Tensor:
        """The origin stays, so that a save still spares the files that the values come from."""
        emptied = clear(self, *STORAGE_FIELDS)
        return patch(emptied, dtype=dtype, shape=shape, _raw_data=data, _external=None)

    def numpy(self) -> npt.NDArray[Any]:
        """Read the values.

        Returns:
            A read-only array, which is a view wherever the layout allows. Copy it to change it.

        Raises:
            TensorError: The data does not fit the type and shape, or cannot be computed.
            ExternalDataError: The file with the data is missing, unsafe or changed.

        Examples:
            >>> om.Tensor("float32", [2], float_data=[1, 2]).numpy()
            array([1., 2.], dtype=float32)
        """
        from onnxmodel.ir.elements import arrays

        raw = storage.whole_raw_data(self)
        if isinstance(raw, ComputedBlob):
            with naming_failures([self]):
                flat = arrays.from_raw(raw, self.dtype, self.size)
        elif raw:
            flat = arrays.from_raw(raw, self.dtype, self.size)
        elif error := storage.value_problem(self):
            raise error
        elif self.dtype is DataType.STRING:
            flat = arrays.from_strings(self.string_data)
        else:
            flat = arrays.from_raw(storage.raw_values(self), self.dtype, self.size)
        try:
            return flat.reshape(self.shape)
        except ValueError as refusal:
            raise TensorError(f"tensor {self.name!r}: numpy refuses its shape: {refusal}") from None

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> npt.NDArray[Any]:
        import numpy as np

        if copy is None:  # which numpy 1 does not take
            return np.asarray(self.numpy(), dtype)
        return np.array(self.numpy(), dtype, copy=copy)

    def _settle(self, given: Collection[str]) -> None:
        if _STORAGE.isdisjoint(given):  # as for a new name, which edits give to every constant
            return
        # The link belongs to the old reference.
        if any(name in given for name in PLACE_FIELDS):
            put(self, "_external", None)
        has_new_data = any(
            name in given and storage.stored(self, name) not in (None, ())
            for name in storage.DATA_FIELDS
        )
        if has_new_data:  # it takes the place of all the old storage
            put(self, "_external", None)
            for name in STORAGE_FIELDS:
                if name not in given:
                    put(self, self._slots[name].storage, self._slots[name].default)
                    flip(self, name, False)

    def _key(self) -> Any:
        described = self.name, self.dtype, self.shape, self.segment, self.doc_string
        return described, self.metadata_props, self.unknown_fields

    def _stored(self, names: Collection[str], skip: str = "") -> list[Any]:
        return [None if name == skip else storage.stored(self, name) or None for name in names]

    def _spare_data(self) -> list[Any]:
        """Data in fields that the values do not come from, which is content too."""
        return self._stored(storage.DATA_FIELDS, storage.value_field(self))

    def _stores_the_same(self, other: Tensor) -> bool:
        """For tensors with no values: compare bytes if both have them, or else references."""
        are_both_external = self.data_location and other.data_location
        if not (are_both_external or all(map(storage.value_problem, (self, other)))):
            return False  # only a reference can stand for the values that another tensor has
        links = [t._external for t in (self, other) if t.data_location]
        if not links or not all(isinstance(link, Blob) for link in links):
            return self._stored(STORAGE_FIELDS) == other._stored(STORAGE_FIELDS)
        return self._stored_anywhere() == other._stored_anywhere()

    def _stored_anywhere(self) -> tuple[Any, ...]:
        """What it stores, with external bytes in the place of `raw_data`."""
        data = self._external if self.data_location else self._raw_data
        return data or None, self.omitted, self._stored(storage.DATA_FIELDS, skip="raw_data")

    def __eq__(self, other: object) -> bool:
        if self is other:
            return True
        if not isinstance(other, Tensor):
            return NotImplemented
        if self._key() != other._key():
            return False
        if storage.value_problem(self) or storage.value_problem(other):
            return self._stores_the_same(other)
        return self._spare_data() == other._spare_data() and storage.same_values(self, other)

    def __hash__(self) -> int:
        return hash((self._key(), self.omitted, storage.small_values(self)))
