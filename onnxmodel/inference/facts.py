"""What is known of one value. Whatever a fact says holds in every run that succeeds."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from onnxmodel.errors import OnnxModelError
from onnxmodel.inference import data_types, sizes
from onnxmodel.inference.data_types import Known
from onnxmodel.inference.sizes import Size
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.elements import storage
from onnxmodel.ir.sparse import SparseTensor
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.types import SequenceType

if TYPE_CHECKING:
    import numpy.typing as npt

Array: TypeAlias = "npt.NDArray[Any]"
Dims: TypeAlias = tuple[Size, ...]

MOST_VALUES = 1024
"""The contents of a tensor with more elements are not followed, and it is not read for them."""
MOST_ITEMS = 256
"""The items of a longer sequence are not known one by one."""

VARIED = sizes.new_size(is_blank=True)
"""In a sequence's shape, a dimension that may differ from one item to the next."""


class Fact:
    """A value's type, shape and contents, each as far as it is known. It is never changed.

    Attributes:
        type: The type with no shapes in it, or `None`.
        shape: That of the tensor, or of the tensors inside a sequence, optional or map. It is
            `None` if the rank is unknown. A dimension that is unknown is a symbol of its own.
        tensor: The stored constant that the value is, of whatever size.
        items: A sequence's items, if each is known.
        length: A sequence's length.
    """

    __slots__ = ("_values", "items", "length", "shape", "tensor", "type")

    def __init__(
        self,
        type: Known = None,
        shape: Dims | None = None,
        values: Array | None = None,
        *,
        tensor: Tensor | None = None,
        items: tuple[Fact, ...] | None = None,
        length: Size | None = None,
    ) -> None:
        self.type, self.shape, self._values = type, shape, values
        self.tensor, self.items, self.length = tensor, items, length

    @property
    def dtype(self) -> DataType | None:
        return data_types.dtype_of(self.type)

    @property
    def has_values(self) -> bool:
        """Whether `values` may give anything. Asking this reads nothing."""
        return self._values is not None or self.tensor is not None

    @property
    def values(self) -> Array | None:
        """A small tensor's elements.

        If all are plain, the array has the tensor's own type. Otherwise it holds objects, and an
        element may be an `Expr`, a `Ratio`, or `None` if it is unknown. Strings are not followed.
        """
        if self._values is None and self.tensor and self.tensor.size <= MOST_VALUES:
            self._values = self.stored() if self.tensor.dtype.bits else None
        return self._values

    def stored(self) -> Array | None:
        """The stored constant's elements, if they can be had. A large lazy one is not computed."""
        if self.tensor and storage.is_large_and_lazy(self.tensor):
            return None
        try:
            return self.tensor.numpy() if self.tensor else None
        except OnnxModelError:
            return None

    def constant(self) -> Array | None:
        """The elements, if they are the same in every run."""
        if self.tensor is not None:
            return self.stored()
        return None if self._values is None or self._values.dtype == object else self._values

    def key(self) -> Hashable:
        """Something that two facts share only if they say the same."""
        values = self.values
        contents: Hashable = None
        if values is not None:
            contents = repr(values.tolist()) if values.dtype == object else values.tobytes()
        items = [item.key() for item in self.items or ()]
        return data_types.spell(self.type), self.shape, contents, *items, self.length


UNKNOWN = Fact()


def of_constant(tensor: Tensor | SparseTensor) -> Fact:
    shape = tensor.shape if min(tensor.shape, default=0) >= 0 else None
    stored = tensor if isinstance(tensor, Tensor) else None
    return Fact(data_types.tensor(tensor.dtype), shape, tensor=stored)


def new_dims(rank: int) -> Dims:
    return tuple(sizes.new_size() for _ in range(rank))


def is_sequence(fact: Fact) -> bool:
    """Whether the shape describes many tensors, even inside an optional."""
    return any(kind in data_types.spell(fact.type) for kind in ("seq(", "map("))


def common_shape(shapes: Sequence[Dims | None], otherwise: Callable[[], Size]) -> Dims | None:
    """What holds of each of some shapes. `otherwise` gives a dimension in which they differ."""
    known = [shape for shape in shapes if shape is not None]
    if len(known) < len(shapes) or len(set(map(len, known))) != 1:
        return None
    return tuple(_common_size(dims, otherwise) for dims in zip(*known, strict=True))


def _common_size(dims: Sequence[Size], otherwise: Callable[[], Size]) -> Size:
    if len(set(dims)) > 1:
        return otherwise()
    # Bounds that one branch learned need not hold if the other ran.
    return min(dims, key=lambda size: (sizes.low(size), -sizes.high(size)))


def either(a: Fact, b: Fact) -> Fact:
    """What holds of a value that is one of two."""
    if a is b:
        return a
    known = a.type or b.type
    is_many = is_sequence(a) or is_sequence(b)
    shapes = [fact.shape for fact in (a, b) if fact.length != 0]  # an empty sequence has none
    shape = common_shape(shapes, (lambda: VARIED) if is_many else sizes.new_size)
    length = a.length if a.length == b.length else None
    x, y = a.values, b.values
    if x is None or y is None or x.shape != y.shape or x.dtype != y.dtype or x.dtype == object:
        return Fact(known, shape, length=length)
    return Fact(known, shape, x if x.tobytes() == y.tobytes() else None)


def sequence_of(items: Sequence[Fact], known: Known = None) -> Fact:
    shape = common_shape([item.shape for item in items], lambda: VARIED)
    kept = tuple(items) if len(items) <= MOST_ITEMS else None
    return Fact(known, shape, items=kept, length=len(items))


def item_of(sequence: Fact) -> Fact:
    """Any one item of a sequence."""
    known = sequence.type.elem_type if isinstance(sequence.type, SequenceType) else None
    if sequence.shape is None:
        return Fact(known)
    return Fact(known, tuple(sizes.new_size() if d == VARIED else d for d in sequence.shape))


class Renewal:
    """Carries facts out of a body that runs many times, or that many nodes share.

    A symbol that was made in there since `mark` stands for another size each time.
    """

    def __init__(self, mark: int) -> None:
        self.mark = mark
        self._renewed: dict[Size, Size] = {}

    def size(self, size: Size) -> Size:
        if not sizes.is_new_since(size, self.mark):
            return size
        if size not in self._renewed:
            self._renewed[size] = sizes.new_size()
        return self._renewed[size]

    def fact(self, fact: Fact) -> Fact:
        shape = fact.shape and tuple(map(self.size, fact.shape))
        values = fact.values
        if values is not None and values.dtype == object:
            values = values.copy()
            values.flat[:] = [self._element(x) for x in values.flat]
        items = fact.items and tuple(map(self.fact, fact.items))
        length = None if fact.length is None else self.size(fact.length)
        return Fact(fact.type, shape, values, tensor=fact.tensor, items=items, length=length)

    def _element(self, element: Any) -> Any:
        """An element that has a symbol from inside is unknown, unless a shape has renewed it."""
        size = getattr(element, "numerator", element)  # that of a `Ratio`
        return self._renewed.get(element) if sizes.is_new_since(size, self.mark) else element


def known_values(fact: Fact) -> Array | None:
    """A small value's elements, if inference has worked them all out."""
    values = fact.values
    return None if values is None or values.dtype == object else values
