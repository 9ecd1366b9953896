"""`random_feeds`."""

from __future__ import annotations

import contextlib
import itertools
import math
import numbers
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from attrs import frozen

from onnxmodel.analysis import scopes
from onnxmodel.edit.dims import Change, is_by_place, with_dims
from onnxmodel.errors import BuildError, RunError
from onnxmodel.inference import declared
from onnxmodel.inference.definitions import OperatorTable
from onnxmodel.ir.data_types import DataType, facts_of
from onnxmodel.ir.graph import Graph, ValueInfo
from onnxmodel.ir.model import Model
from onnxmodel.ir.types import MapType, OptionalType, SequenceType, TensorType, ValueType
from onnxmodel.operator_table.current import current_table
from onnxmodel.ops.signatures import nearest
from onnxmodel.rewriting.functions import with_functions_inlined
from onnxmodel.running.failures import label
from onnxmodel.running.feeds.shapes import Sizes, SizeSearch
from onnxmodel.running.feeds.uses import Needs, Uses
from onnxmodel.running.values import Values, checked_feeds, required_inputs
from onnxmodel.views import text

Dims = Mapping[str, int | Change]

_WORDS = ("one", "Two", "three words here", "4", "fünf")
_OUTLIER = 8.0  # past the bounds at which activations such as ReLU6 bend
_LENGTH_NAME = re.compile(r"length|(?:^|[_.]|seq)lens?(?:$|[_.\d])")


def random_feeds(
    model: Model,
    dims: Dims | None = None,
    seed: int = 0,
    *,
    feeds: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Draw inputs that suit a model. It runs nothing, and needs no onnxruntime.

    Indices lie within what they index, a divisor is not 0, and a mask hides nothing. Symbols get
    small sizes, unlike each other where the model allows it.

    Args:
        model: The model.
        dims: Sizes for some symbols, as in `{"batch": 2}`, or an input's whole shape, as in
            `{"x": [1, 3, 224, 224]}`.
        seed: The same seed gives the same feeds.
        feeds: Those that you have. They are kept, and their sizes hold for the rest.

    Returns:
        An array for each input that has no initializer, by name.

    Raises:
        RunError: No valid value can be told for an input, which it names, or a feed is wrong.
        BuildError: `dims` names something that the inputs lack.

    Examples:
        >>> g = om.GraphBuilder()
        >>> g.output(g.op.Gather([0.5, 1.5, 2.5], g.input("ids", "int64", ["batch", 8])), "y")
        >>> ids = om.random_feeds(g.model(), dims={"batch": 4})["ids"]
        >>> ids.shape, int(ids.min()), int(ids.max())
        ((4, 8), 0, 2)
    """
    if not isinstance(model, Model):
        raise TypeError(f"expected a Model, got {type(model).__name__}")
    check_seed(seed)
    source = FeedSource(model, current_table(), dims or {}, {} if feeds is None else feeds)
    return source.draw(seed, unlike_sizes(2))[0]


def check_seed(seed: object) -> None:
    if not isinstance(seed, numbers.Integral) or int(seed) < 0:
        raise ValueError(f"seed must be a whole number, zero or more, and not {seed!r}")


def unlike_sizes(first: int) -> Iterator[int]:
    """The sizes to start from. Few divide another, so that axes which are mixed up will show."""
    # 2, 3, 5, 7, ... or 3, 7, 9, 11, ..., so that each symbol has another size in the two.
    second = first + 4 if first % 2 else first + 1
    return itertools.chain([first], itertools.count(second, 2))


class FeedSource:
    """Draws feeds for one model.

    Attributes:
        given: The caller's own feeds.
        wanted: The inputs that are left to draw.
    """

    def __init__(
        self, model: Model, table: OperatorTable, dims: Dims, feeds: Mapping[str, Any]
    ) -> None:
        if not isinstance(dims, Mapping):
            raise TypeError(f"dims must be a dict such as {{'batch': 2}}, and not {dims!r}")
        self.given = checked_feeds(model, feeds)
        self.wanted = [x for x in required_inputs(model) if x.name not in self.given]
        places = {name: change for name, change in dims.items() if is_by_place(change)}
        inputs = with_dims(Graph(inputs=scopes.main_graph(model).inputs), places, table).inputs
        self.shapes = _shapes(inputs, {x.name for x in self.wanted}, self.given)
        fixed = self._fixed({name: size for name, size in dims.items() if name not in places})
        with contextlib.suppress(BuildError):  # then a call only hides how it uses its operands
            model = with_functions_inlined(model, table)
        self.model, self.search = model, SizeSearch(model, table, self.shapes, fixed)

    def _fixed(self, dims: Mapping[str, Any]) -> Sizes:
        symbols = {x for shape in self.shapes.values() for x in shape if isinstance(x, str)}
        fixed = {}
        for symbol, size in dims.items():
            if symbol not in symbols:
                raise BuildError(f"no input has the symbol {symbol!r}{nearest(symbol, symbols)}")
            if not isinstance(size, numbers.Integral) or size < 0:
                raise BuildError(f"{symbol!r} needs a size, not {size!r}")
            fixed[symbol] = int(size)
        for name, feed in self.given.items():
            if not isinstance(feed, np.ndarray):
                continue
            if len(self.shapes[name]) != feed.ndim:
                raise RunError(f"the feed for {name!r} has another rank than dims gives it")
            for extent, size in zip(self.shapes[name], feed.shape, strict=True):
                asked = dims.get(extent, size) if isinstance(extent, str) else extent
                if size != asked:
                    raise RunError(f"the feed for {name!r} has {size} where dims has another size")
                if isinstance(extent, str):
                    fixed[extent] = size
        return fixed

    def fix(self, sizes: Sizes) -> None:
        """Hold more symbols at one size. What the caller gave goes first."""
        self.search.fixed = sizes | self.search.fixed

    def draw(self, seed: int, start: Iterator[int], at_edges: bool = False) -> tuple[Values, Sizes]:
        """Feeds, and the sizes that their symbols have. Those are near the first few of `start`.

        With `at_edges`, the last row is padded, indices reach both ends of their tables, and
        floats have an outlier of each sign.
        """
        if not self.wanted:
            return dict(self.given), self.search.fixed
        choice = self.search.choice(list(itertools.islice(start, len(self.search.free))))
        uses, feeds = Uses(self.model.graph, choice.typed), dict(self.given)
        shapes = {
            name: [choice.sizes[x] if isinstance(x, str) else x for x in shape]
            for name, shape in self.shapes.items()
        }
        # Each condition changes with the seed, and two of them do so at different rates.
        truths = itertools.cycle([seed % 2 == 0, seed // 2 % 2 == 0])
        for place, info in enumerate(self.wanted):
            needs = _with_hints(uses.needs_of(info.name), info.name, self.shapes, choice.sizes)
            rng = np.random.default_rng([seed, place])
            drawer = _Drawer(info.name, needs, rng, truths, at_edges)
            feeds[info.name] = drawer.value(info.type, shapes.get(info.name))
        return feeds, choice.sizes


def _shapes(
    inputs: Sequence[ValueInfo], wanted: set[str], given: Values
) -> dict[str, list[int | str]]:
    """Each shape that is known. A size with no name gets one, such as `x[0]`."""
    shapes: dict[str, list[int | str]] = {}
    for info in inputs:
        extents = declared.extents(info.type)
        if extents is None and isinstance(given.get(info.name), np.ndarray):
            extents = list(given[info.name].shape)
        if extents is not None and (info.name in wanted or info.name in given):
            shapes[info.name] = [
                f"{info.name}[{axis}]" if x is None else x for axis, x in enumerate(extents)
            ]
    return shapes


def _with_hints(
    needs: Needs, name: str, shapes: Mapping[str, Sequence[int | str]], sizes: Sizes
) -> Needs:
    """Settle `best`. An input's name counts only where the graph has told nothing."""
    if "mask" in name.lower():
        if needs.best is None and not needs.is_index:
            needs.best = 1
    elif needs.is_index or needs.is_data:
        if needs.is_index and needs.best is not None and needs.highest > 1:
            needs.lowest = max(needs.lowest, 1)  # these are ids, of which 0 may be the padding
        needs.best = None
    is_open = needs.best is None and not needs.is_index and len(shapes.get(name, ())) <= 1
    if is_open and _LENGTH_NAME.search(name.lower()):
        axes = (x for shape in shapes.values() for x in shape[1:] if isinstance(x, str))
        if (symbol := next(axes, None)) is not None:
            needs.best, needs.highest = sizes[symbol], math.inf
    return needs


@frozen
class _Drawer:
    """Makes the feed of one input."""

    name: str
    needs: Needs
    rng: np.random.Generator
    truths: Iterator[bool]
    at_edges: bool

    def _refusal(self, why: str) -> RunError:
        message = f"no valid value can be told for the input {self.name!r}, {why}"
        return RunError(message, node=self.needs.riddle)

    def value(self, known: ValueType | None, shape: list[int] | None) -> Any:
        if isinstance(known, OptionalType):
            return self.value(known.elem_type, shape)
        if isinstance(known, SequenceType):
            return [self.value(known.elem_type, shape) for _ in range(3)]
        if isinstance(known, MapType):
            keys = _WORDS[:3] if known.key_type is DataType.STRING else range(3)
            return dict(zip(keys, self.value(known.value_type, [3]).tolist(), strict=True))
        if not isinstance(known, TensorType) or not facts_of(known.dtype).kind:
            raise self._refusal(f"whose type is {text.value_type(known)}; pass it in feeds")
        if shape is None:
            raise self._refusal("whose rank is unknown; pass its shape in dims")
        if self.needs.riddle:
            raise self._refusal(f"which {label(self.needs.riddle)} reads; pass it in feeds")
        return np.asarray(self._elements(known.dtype, shape)).astype(known.dtype.numpy())

    def _elements(self, dtype: DataType, shape: list[int]) -> Any:
        needs, kind = self.needs, facts_of(dtype).kind
        if kind == "string":
            return self.rng.choice(_WORDS, shape)
        if needs.exactly is not None:
            return np.resize(needs.exactly, shape)
        if needs.best is not None:
            return self._mask_or_lengths(needs.best, shape)
        if kind == "bool" and math.prod(shape) == 1 and needs.highest >= 1:
            return np.full(shape, next(self.truths))
        if kind in ("bool", "int", "uint") or needs.is_index:
            ends = self._integer_range(dtype)
            drawn = self.rng.integers(*ends, shape, endpoint=True)
            if self.at_edges and needs.is_index and drawn.size:
                drawn.flat[0], drawn.flat[-1] = ends
            return drawn
        normal = self.rng.standard_normal(shape, np.float64 if dtype.bits > 32 else np.float32)
        if kind == "complex":
            return normal + 1j * self.rng.standard_normal(shape)
        is_free = (needs.lowest, needs.highest) == (-math.inf, math.inf)
        if self.at_edges and is_free and normal.size > 2:
            normal.flat[0], normal.flat[-1] = _OUTLIER, -_OUTLIER
        if ((normal >= needs.lowest) & (normal <= needs.highest)).all():
            return normal
        lowest = max(needs.lowest, min(-2, needs.highest - 1))
        return self.rng.uniform(lowest, min(needs.highest, max(2, lowest + 1)), shape)

    def _mask_or_lengths(self, best: float, shape: list[int]) -> Any:
        elements = np.full(shape, best)
        if self.at_edges and elements.size > 1:
            if best > 1:
                elements.flat[-1] = best - 1
            elif best in (0, 1) and shape[-1] > 1:  # a row that is all hidden has no right result
                elements.flat[-1] = 1 - best
        return np.clip(elements, self.needs.lowest, self.needs.highest)

    def _integer_range(self, dtype: DataType) -> tuple[int, int]:
        needs, kind = self.needs, facts_of(dtype).kind
        is_narrow = dtype.bits <= 8 and kind != "float"
        sign_bits = 0 if kind == "uint" else 1
        largest = 1 if kind == "bool" else 2 ** (dtype.bits - sign_bits) - 1
        if needs.is_index:
            usual = min(largest, 2048) if kind == "float" else largest  # float16 is exact so far
        elif is_narrow:  # pixels and quantized numbers use their whole range
            usual = largest
        elif needs.is_lost:  # it may index a table of any size
            usual = 1
        else:
            usual = 9
        lowest = math.ceil(max(needs.lowest, min(0, needs.highest)))
        highest = math.floor(min(needs.highest, largest, max(usual, lowest + 1)))
        if lowest > highest:
            raise self._refusal("as no integer suits all its uses; pass it in feeds")
        return lowest, highest
