"""A random model under construction, and the table of recipes that add to it."""

from __future__ import annotations

import collections
import contextlib
import functools
import math
import random
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt

from onnxmodel.builder.graph_builder import GraphBuilder
from onnxmodel.builder.value import Value
from onnxmodel.ir.model import Model
from onnxmodel.ops import signatures

Feeds: TypeAlias = dict[str, npt.NDArray[Any]]
Shape: TypeAlias = Sequence[Any]

SYMBOLS = {"batch": 2, "seq": 3}
_MOST_ELEMENTS, _MOST_RANK, _LARGEST = 3000, 5, 100


class Held(NamedTuple):
    """A value that later strokes may read.

    Attributes:
        bound: No element is much larger than this. Tracking it keeps results finite.
        is_positive: Whether all elements are well above 0.
    """

    value: Value
    bound: float = 2
    is_positive: bool = False

    @property
    def shape(self) -> list[Any]:
        return list(self.value.shape)

    def moved(self, value: Value) -> Held:
        """Another value, made of the same elements."""
        return self._replace(value=value)


class Recipe(NamedTuple):
    """One way to add nodes, and the operators that it uses."""

    add: Callable[[Sketch], Held | list[Held]]
    ops: tuple[str, ...]
    since: int
    weight: int
    has_body: bool

    def fits(self, opset: int) -> bool:
        return opset >= self.since and all(signatures.find("", op, opset) for op in self.ops)

    def __repr__(self) -> str:
        return "+".join(self.ops) or "function"


RECIPES: list[Recipe] = []
Add: TypeAlias = Callable[..., Held | list[Held]]


def recipe(
    ops: str, since: int = 1, weight: int = 1, has_body: bool = False
) -> Callable[[Add], Add]:
    def register(add: Add) -> Add:
        RECIPES.append(Recipe(add, tuple(ops.split()), since, weight, has_body))
        return add

    return register


def recipe_for_each(ops: str, since: int = 1, weight: int = 1) -> Callable[[Add], Add]:
    """A recipe for each operator. The function takes the operator's name too."""

    def register(add: Add) -> Add:
        for op in ops.split():
            recipe(op, since, weight)(functools.partial(add, name=op))
        return add

    return register


class Sketch:
    """A builder, with the values so far and the strokes that are left.

    Attributes:
        rng: Seeded anew for each stroke, so that dropping one leaves the others' choices alone.
        held: The values that the next stroke may read.
        depth: How many subgraphs are open.
    """

    def __init__(self, opset: int, strokes: Sequence[tuple[Recipe, int]]) -> None:
        self.opset, self.pending = opset, collections.deque(strokes)
        self.g = GraphBuilder(opset=opset)
        self.op = self.g.op
        self.rng = random.Random(0)
        self.held: list[Held] = []
        self.feeds: Feeds = {}
        self.depth = 0
        self._results: dict[str, Value] = {}

    def next_stroke(self) -> list[Held]:
        recipe, seed = self.pending.popleft()
        self.rng = random.Random(f"{recipe!r}{seed}")
        result = recipe.add(self)
        made = [result] if isinstance(result, Held) else result
        self.held += filter(_is_handy, made)
        return made

    def finished(self) -> tuple[Model, Feeds]:
        while self.pending:
            made = self.next_stroke()
            self._results |= {held.value.name: held.value for held in made}
        for index, value in enumerate(self._results.values()):
            self.g.output(value, f"y{index}")
        return self.g.model(), self.feeds

    @contextlib.contextmanager
    def inside(self) -> Iterator[None]:
        """What the block makes is in a subgraph, and out of reach afterwards."""
        outer, self.held = self.held, [*self.held]
        self.depth += 1
        yield
        self.held = outer
        self.depth -= 1

    def call(self, name: str, *inputs: Any, **attributes: Any) -> Value:
        value: Value = self.g.call(name, *inputs, **attributes)
        return value

    def pick(
        self,
        dtype: str = "float32",
        suits: Callable[[Held], object] = lambda _: True,
        shape: Shape | None = None,
    ) -> Held:
        """A recent value that suits, or else a new one, which has `shape` if that is given."""
        fitting = [held for held in self.held if held.value.dtype == dtype and suits(held)]
        if not fitting or self.rng.random() < 0.1:
            return self.new(dtype, self._any_shape() if shape is None else shape)
        # Mostly one of the latest, so that nodes form chains.
        chosen = fitting[-min(len(fitting), 1 + int(self.rng.expovariate(1)))]
        if self.rng.random() < 0.9:  # otherwise it is an output as well
            self._results.pop(chosen.value.name, None)
        return chosen

    def ranked(self, least: int, most: int = _MOST_RANK - 1) -> Held:
        """A float32 value whose rank is from `least` to `most`."""
        shape = self._any_shape(self.rng.randint(least, min(most, max(least, 3))))
        return self.pick(suits=lambda held: least <= len(held.shape) <= most, shape=shape)

    def beside(self, first: Held, dtype: str = "float32", is_positive: bool = False) -> Held:
        """A value that broadcasts to the shape of another."""

        def suits(held: Held) -> bool:
            pairs = zip(held.shape[::-1], first.shape[::-1], strict=False)
            fits = len(held.shape) <= len(first.shape) and all(a in (1, b) for a, b in pairs)
            return fits and (held.is_positive or not is_positive)

        tail = first.shape[self.rng.randint(0, len(first.shape)) :]
        shape = [size if isinstance(size, int) or size in SYMBOLS else 1 for size in tail]
        if self.rng.random() < 0.4:
            return self.constant(dtype, shape, is_positive)
        return self.positive(suits, shape) if is_positive else self.pick(dtype, suits, shape)

    def positive(self, suits: Callable[[Held], object], shape: Shape | None = None) -> Held:
        fitting = [
            x for x in self.held if x.is_positive and x.value.dtype == "float32" and suits(x)
        ]
        shape = self._any_shape() if shape is None else shape
        return fitting[-1] if fitting else self.new("float32", shape, is_positive=True)

    def _any_shape(self, rank: int | None = None) -> Shape:
        rank = self.rng.choice([2, 3, 1, 4, 3, 0]) if rank is None else rank
        return [self.rng.choice([*SYMBOLS, *SYMBOLS, 1, 2, 3, 4, 6]) for _ in range(rank)]

    def new(self, dtype: str, shape: Shape, is_positive: bool = False) -> Held:
        if self.depth or (self.feeds and self.rng.random() < 0.2):
            return self.constant(dtype, shape, is_positive)
        name = f"x{len(self.feeds)}"
        self.feeds[name] = self.array([SYMBOLS.get(x, x) for x in shape], dtype, is_positive)
        self.held.append(Held(self.g.input(name, dtype, shape), 2, is_positive))
        return self.held[-1]

    def constant(self, dtype: str, shape: Shape, is_positive: bool = False) -> Held:
        array = self.array([x if isinstance(x, int) else 1 for x in shape], dtype, is_positive)
        if self.rng.random() < 0.3:  # all ones or all zeros, which passes treat specially
            array = np.full_like(array, is_positive or self.rng.randrange(2))
        return Held(self.g.initializer(array), 2, is_positive)

    def array(
        self, shape: Shape, dtype: str = "float32", is_positive: bool = False
    ) -> npt.NDArray[Any]:
        numbers = np.random.default_rng(self.rng.getrandbits(32))
        array = numbers.uniform(0.5 if is_positive else -2, 2, shape)
        return np.asarray(array > 0 if dtype == "bool" else array, dtype)

    def axis(self, held: Held, extra: int = 0) -> int:
        """An axis of a value, or of one with `extra` more. It may count from the back."""
        rank = len(held.shape) + extra
        return self.rng.randrange(-rank if self.opset >= 11 else 0, rank)

    def flag(self) -> int:
        return self.rng.randrange(2)


def _is_handy(held: Held) -> bool:
    """Whether a value is small enough in every way to build on."""
    # A size's spelling grows with the size, as in `4*seq+2`.
    count = math.prod(x if isinstance(x, int) else len(x) for x in held.shape)
    return count <= _MOST_ELEMENTS and len(held.shape) <= _MOST_RANK and held.bound <= _LARGEST
