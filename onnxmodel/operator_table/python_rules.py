"""Running a user's Python function as a shape rule.

Sizes go in as numbers, or as text that takes arithmetic. They come back as text inside a
`TensorType`, by which they are known again.

A rule may ask what cannot be told before a run, as in `if x.dim(1) != 4: raise ValueError`. It is
then run once for each answer. An answer that ends in a clash is that of no run which succeeds, and
what the other answers agree on holds in all of them.

A type, shape or constant that is not known goes in as `None`, which a rule may test for. But `None`
also answers `==` and `if`, with a guess. So the rule is run again with a `_Probe` in the place of
each `None`, which makes open questions of those.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any, NoReturn, SupportsIndex, TypeAlias, TypeVar

from onnxmodel.inference import data_types, declared, facts, sizes
from onnxmodel.inference.facts import Array, Fact
from onnxmodel.inference.node_site import ShapeError, Site, UnknownError
from onnxmodel.inference.sizes import Expr, Size
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.elements import arrays
from onnxmodel.ir.types import ValueType

MOST_RUNS = 64
"""A rule whose questions have more combinations of answers gives no shapes."""

_T = TypeVar("_T")
_Gap: TypeAlias = tuple[int, str]
"""An input's position, and its property that is not known."""


class PythonRule:
    def __init__(self, fn: Callable[..., Any]) -> None:
        self.fn = fn

    def __call__(self, site: Site) -> list[Fact]:
        results = self.results(site)
        if len(site.node.outputs) > len(results):
            raise ShapeError(f"it gives {len(results)} outputs, not {len(site.node.outputs)}")
        return results

    def results(self, site: Site) -> list[Fact]:
        """What the function returns, however many outputs the node has."""
        outcomes = [*self._outcomes(site)]
        passed = [outcome for outcome in outcomes if isinstance(outcome, list)]
        if not passed:
            raise ShapeError(str(outcomes[0]))
        if len(set(map(len, passed))) > 1:
            raise UnknownError
        return [_any_of(column) for column in zip(*passed, strict=True)]

    def _outcomes(self, site: Site) -> Iterator[list[Fact] | Exception]:
        # Each run still to be made, as its first answers and the gap that it probes.
        pending: list[tuple[list[bool], _Gap | None]] = [([], None)]
        for _ in range(MOST_RUNS):
            run = _Run(site, *pending.pop())
            if run.probed is None:
                yield run.outcome(self.fn)
                pending += [(list(run.answers), gap) for gap in run.gaps]
            else:
                yield from run.probed_outcome(self.fn)
            pending += [(answers, run.probed) for answers in run.other_answers]
            if not pending:
                return
        raise UnknownError


def _any_of(options: tuple[Fact, ...]) -> Fact:
    if any(data_types.clash(options[0].type, other.type) for other in options):
        return facts.UNKNOWN
    return functools.reduce(facts.either, options)


class _Run:
    """One run of a rule.

    Attributes:
        answers: To the open questions, in their order. Those past its end get "no".
        other_answers: The beginnings of the runs in which one of those gets "yes".
        gaps: What the rule has read that is not known.
        probed: The one of those that it gets as a `_Probe`.
    """

    def __init__(self, site: Site, answers: list[bool], probed: _Gap | None) -> None:
        self.site, self.answers, self.probed = site, answers, probed
        self.other_answers: list[list[bool]] = []
        self.gaps: dict[_Gap, None] = {}
        self._probe = _Probe(self)
        self._decided: dict[object, bool] = {}
        self._speller = site.context.world.speller.for_a_message()
        self._sizes: dict[str, Size] = {}

    def outcome(self, fn: Callable[..., Any]) -> list[Fact] | Exception:
        inputs, attributes = self._arguments()
        try:
            returned = fn(*inputs, **attributes)
        except ValueError as error:
            # A rule need not expect an unknown type, as in a function's body.
            if any(name != "constant" for _, name in self.gaps):
                raise UnknownError from None
            return error
        except (TypeError, AttributeError):
            if self.gaps:
                raise UnknownError from None
            raise
        except AssertionError as error:
            if self.gaps:
                raise UnknownError from None
            if not self._decided:
                raise
            return error  # it may follow from an answer that was only tried
        items = returned if isinstance(returned, tuple | list) else [returned]
        if not items or not all(isinstance(item, ValueType) for item in items):
            name = self.site.node.op_type
            raise TypeError(f"{name} must return a type or a tuple of types, not {returned!r:.60}")
        return [*map(self._fact, items)]

    def probed_outcome(self, fn: Callable[..., Any]) -> list[list[Fact]]:
        """Nothing if the rule leaves the probe unasked: its run with `None` was then no guess."""
        try:
            outcome = self.outcome(fn)
        except Exception as error:  # a probe can stand in for very little
            outcome = error
        if not self._probe.is_asked:
            return []
        if isinstance(outcome, Exception):
            raise UnknownError
        return [outcome]

    def missing(self, gap: _Gap) -> Any:
        self.gaps[gap] = None
        return self._probe if gap == self.probed else None

    def _arguments(self) -> tuple[list[Operand | None], dict[str, Any]]:
        site, signature = self.site, self.site.signature
        assert signature is not None
        inputs = [Operand(self, i) if site.has(i) else None for i in range(len(site.facts))]
        is_variadic = bool(signature.inputs) and signature.inputs[-1].mark == "**"
        is_missing = len(inputs) < signature.min_inputs or None in inputs[: signature.min_inputs]
        if is_missing or (len(inputs) > len(signature.inputs) and not is_variadic):
            raise UnknownError  # `check` reports it
        given = {a.name for a in site.node.attributes}.union(signature.required)
        # For the others, Python's own defaults serve.
        return inputs, {name: site.need(name) for name in signature.attributes if name in given}

    def shown(self, size: Size) -> int | OpenSize:
        if not isinstance(size, Expr):
            return size
        text = self._speller.spell(size)
        if not isinstance(text, str) or self._sizes.setdefault(text, size) != size:
            text = f"?{size.key}"
            self._sizes[text] = size
        return OpenSize(text, size, self)

    def is_zero(self, size: Size) -> bool:
        if size == 0 or sizes.differs(size, 0):
            return size == 0
        return self.answer(("zero", frozenset({size, -size})))

    def is_negative(self, size: Size) -> bool:
        if sizes.is_at_most(0, size) or sizes.is_at_most(size, -1):
            return sizes.is_at_most(size, -1)
        return self.answer(("negative", size))

    def answer(self, question: object) -> bool:
        if question not in self._decided:
            place = len(self._decided)
            if place == len(self.answers):
                self.other_answers.append([*self.answers, True])
                self.answers.append(False)
            self._decided[question] = self.answers[place]
        return self._decided[question]

    def _fact(self, known: ValueType) -> Fact:
        fact, extents = declared.stated(known), declared.extents(known)
        if extents is None or facts.is_sequence(fact):
            return fact
        return Fact(fact.type, tuple(map(self._size, extents)))

    def _size(self, extent: declared.Extent) -> Size:
        """`None`, and a name of the rule's own, stand for a size that depends on data."""
        if not isinstance(extent, str):
            return sizes.new_size() if extent is None else extent
        extent = str(extent)  # an `OpenSize` has no hash
        if extent not in self._sizes:
            is_given = extent in self._speller.given
            self._sizes[extent] = sizes.new_size(extent if is_given else None)
        return self._sizes[extent]


class _Probe:
    """Stands for what is not known, in the uses that `None` would get through without an error."""

    def __init__(self, run: _Run) -> None:
        self._run, self.is_asked = run, False

    def __bool__(self) -> bool:
        self.is_asked = True
        return self._run.answer(object())  # a new question each time

    def __eq__(self, other: object) -> bool:
        return bool(self)

    def __hash__(self) -> int:
        self.is_asked = True
        raise UnknownError


class Operand:
    """An input as a rule sees it. What is not known is `None`, as for a builder's value."""

    def __init__(self, run: _Run, index: int) -> None:
        self._run, self._index, self._fact = run, index, run.site.facts[index]
        self._guessed: dict[int, Size] = {}

    @property
    def dtype(self) -> DataType | None:
        return self._known("dtype", self._fact.dtype)

    @property
    def shape(self) -> tuple[int | OpenSize, ...] | None:
        shape = self._tensor_shape()
        return self._known("shape", None if shape is None else tuple(map(self._run.shown, shape)))

    @property
    def type(self) -> ValueType | None:
        shape = None if self._tensor_shape() is None else self.shape
        return self._known("type", declared.with_shape(self._fact.type, shape))

    @property
    def constant(self) -> Array | None:
        array = self._fact.constant()
        return self._known("constant", None if array is None else arrays.frozen(array.view()))

    def _known(self, name: str, value: _T | None) -> _T | None:
        return self._run.missing((self._index, name)) if value is None else value

    def dim(self, axis: int) -> int | OpenSize:
        shape = self._tensor_shape()
        if shape is None:
            return self._run.shown(self._guessed.setdefault(axis, sizes.new_size()))
        if not -len(shape) <= axis < len(shape):
            raise ValueError(f"there is no axis {axis} in rank {len(shape)}")
        return self._run.shown(shape[axis])

    def _tensor_shape(self) -> facts.Dims | None:
        return None if facts.is_sequence(self._fact) else self._fact.shape

    def __repr__(self) -> str:
        return declared.describe(self._fact, self._run._speller)


def _size_of(operand: object) -> Size | None:
    if isinstance(operand, OpenSize):
        return operand.size
    return operator.index(operand) if isinstance(operand, SupportsIndex) else None


def _arithmetic(combine: Callable[[Any, Any], Size], is_reflected: bool = False) -> Any:
    def method(self: OpenSize, other: object) -> int | OpenSize:
        if (size := _size_of(other)) is None:
            raise TypeError(f"a size takes integers and other sizes, not {other!r:.60}")
        pair = (size, self.size) if is_reflected else (self.size, size)
        return self.run.shown(combine(*pair))

    return method


def _comparison(decide: Callable[[_Run, Size], bool], otherwise: Callable[..., Any]) -> Any:
    """`decide` gets the difference. With plain text, a size compares as its spelling."""

    def method(self: OpenSize, other: object) -> Any:
        size = _size_of(other)
        return otherwise(self, other) if size is None else decide(self.run, self.size - size)

    return method


class OpenSize(str):
    """A size that is no fixed number: its spelling, which takes `+ - * // %` and comparisons."""

    __array_ufunc__ = None  # so that numpy's integers leave the operation to us
    size: Expr
    run: _Run

    def __new__(cls, text: str, size: Expr, run: _Run) -> OpenSize:
        made = super().__new__(cls, text)
        made.size, made.run = size, run
        return made

    __add__, __radd__ = _arithmetic(operator.add), _arithmetic(operator.add, True)
    __sub__, __rsub__ = _arithmetic(operator.sub), _arithmetic(operator.sub, True)
    __mul__, __rmul__ = _arithmetic(operator.mul), _arithmetic(operator.mul, True)
    __mod__, __rmod__ = _arithmetic(operator.mod), _arithmetic(operator.mod, True)
    __floordiv__ = _arithmetic(operator.floordiv)
    __rfloordiv__ = _arithmetic(operator.floordiv, True)
    __eq__ = _comparison(lambda run, gap: run.is_zero(gap), str.__eq__)
    __ne__ = _comparison(lambda run, gap: not run.is_zero(gap), str.__ne__)
    __lt__ = _comparison(lambda run, gap: run.is_negative(gap), str.__lt__)
    __ge__ = _comparison(lambda run, gap: not run.is_negative(gap), str.__ge__)
    __gt__ = _comparison(lambda run, gap: run.is_negative(-gap), str.__gt__)
    __le__ = _comparison(lambda run, gap: not run.is_negative(-gap), str.__le__)

    def __neg__(self) -> int | OpenSize:
        return self.run.shown(-self.size)

    def __abs__(self) -> int | OpenSize:
        return self.run.shown(sizes.maximum(self.size, -self.size))

    def __divmod__(self, other: object) -> tuple[int | OpenSize, int | OpenSize]:
        return self // other, self % other

    def __bool__(self) -> bool:
        return not self.run.is_zero(self.size)

    def _no_number(self, *_: object) -> NoReturn:
        raise UnknownError

    __int__ = __float__ = __truediv__ = __rtruediv__ = __pow__ = __rpow__ = _no_number
    __hash__ = _no_number  # a set or a dict would take it to differ from every number, unasked
