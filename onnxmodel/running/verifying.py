"""`verify`."""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from onnxmodel.analysis import scopes
from onnxmodel.errors import BuildError, RunError
from onnxmodel.inference import data_types, declared
from onnxmodel.inference.definitions import OperatorTable
from onnxmodel.ir.graph import ValueInfo
from onnxmodel.ir.model import Model
from onnxmodel.ir.record import patch
from onnxmodel.operator_table.current import current_table
from onnxmodel.running import pairing
from onnxmodel.running.causes import Cause, Search, Side
from onnxmodel.running.closeness import Errors, Tolerance, errors_of, mismatched, tolerance_for
from onnxmodel.running.feeds.drawing import Dims, FeedSource, unlike_sizes
from onnxmodel.running.feeds.shapes import Sizes
from onnxmodel.running.parts import Parts
from onnxmodel.running.runtime import Session, loader, run
from onnxmodel.running.staging import Stage
from onnxmodel.running.values import Runner, Values, converted, required_inputs
from onnxmodel.running.verification import Verdict, Verification, spelled_sizes
from onnxmodel.views import text


def verify(
    before: Model,
    after: Model,
    feeds: Mapping[str, Any] | None = None,
    *,
    dims: Dims | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    seed: int = 0,
    runners: Sequence[Runner] = (run, run),
) -> Verification:
    """Run two models on the same inputs, and if they differ, find the node where that begins.

    It draws feeds as `random_feeds` does, three times, at other sizes each time. An element agrees
    if `abs(after - before) <= atol + rtol * abs(before)`.

    Args:
        before: The model that is taken to be right.
        after: The other. Inputs and outputs are paired by name, or else by their order.
        feeds: Inputs to use in every run. The rest are drawn.
        dims: Sizes to use in every run, as for `random_feeds`.
        rtol: By default it suits the narrowest float type in either model, and is 0 for integers.
        atol: By default, that same number times the size of an output's typical element.
        seed: For the feeds that are drawn.
        runners: A function `(model, feeds) -> dict` for each model, to compare two engines.

    Returns:
        A `Verification`. It is not `ok` if the second model fails, or if nothing was proved.

    Raises:
        RunError: The first model does not run, or no valid feeds can be told for it.
        ImportError: onnxruntime is not installed.

    Example:
        >>> def model(gain):
        ...     g = om.GraphBuilder()
        ...     g.output(g.op.Tanh(g.input("x", "float32", ["batch", 4]) * gain), "y")
        ...     return g.model()
        >>> result = om.verify(model(2), model(3))
        >>> result.ok, result.cause.node.op_type
        (False, 'Mul')
    """
    if not isinstance(before, Model) or not isinstance(after, Model):
        names = f"{type(before).__name__} and {type(after).__name__}"
        raise TypeError(f"expected two Models, got {names}")
    if not isinstance(runners, Sequence) or len(runners) != 2 or not all(map(callable, runners)):
        raise TypeError("runners must be two functions, one for each model")
    table, tolerance = current_table(), tolerance_for((before, after), rtol, atol)
    with Stage() as stage:
        check = _Check(before, after, table, tolerance, runners, stage)
        return check.result({} if feeds is None else feeds, dims or {}, seed)


class _Verdict(Exception):
    """Ends a check early."""

    def __init__(self, verdict: Verdict, reason: str, cause: Cause | None = None) -> None:
        self.verdict, self.reason, self.cause = verdict, reason, cause


class _Check:
    def __init__(
        self,
        before: Model,
        after: Model,
        table: OperatorTable,
        tolerance: Tolerance,
        runners: Sequence[Runner],
        stage: Stage,
    ) -> None:
        self.before, self.after, self.table, self.tolerance = before, after, table, tolerance
        self.stage, self.uses_onnxruntime = stage, runners[1] is run
        self.loaders = [loader(_with_our_errors(runner), stage) for runner in runners]
        self.inputs = pairing.of_ports(required_inputs(before), required_inputs(after))
        self.outputs = pairing.of_ports(before.graph.outputs, after.graph.outputs)
        self.errors = {info.name: Errors() for info in before.graph.outputs}
        self.dims: list[Sizes] = []
        self.feeds: Values = {}
        self.notes: list[str] = []
        self.omissions: list[str] = []

    def result(self, feeds: Mapping[str, Any], dims: Dims, seed: int) -> Verification:
        try:
            self._compare_ports()
            self._compare_runs(FeedSource(self._suiting_both(), self.table, dims, feeds), seed)
            self._refuse_empty_proof()
            self._load_as_users_will()
        except _Verdict as end:
            return self._report(end.verdict, end.reason, end.cause)
        return self._report("same", "", None)

    def _report(self, verdict: Verdict, reason: str, cause: Cause | None) -> Verification:
        return Verification(
            verdict=verdict,
            reason=reason,
            outputs=self.errors if self.dims else {},
            cause=cause,
            dims=tuple(self.dims),
            feeds=self.feeds,
            tolerance=_in_words(self.tolerance),
            notes=tuple(self.notes),
            omissions=tuple(self.omissions),
        )

    def _compare_ports(self) -> None:
        if new := [x.name for x in required_inputs(self.after) if x.name not in self.inputs]:
            raise _Verdict("different", f"only the second model needs {scopes.listing(new)}")
        if lost := [name for name in self.errors if name not in self.outputs.values()]:
            raise _Verdict("different", f"only the first model gives {scopes.listing(lost)}")
        if extra := [x.name for x in self.after.graph.outputs if x.name not in self.outputs]:
            self.omissions.append(f"only the second model gives {scopes.listing(extra)}")
        if renamed := [a for b, a in (self.inputs | self.outputs).items() if a != b]:
            self.notes.append(f"paired by order, not by name: {scopes.listing(renamed)}")
        self.ports = {x.name: x for x in (*self.after.graph.outputs, *self.after.graph.inputs)}
        ours = {x.name: x for x in (*self.before.graph.outputs, *self.before.graph.inputs)}
        for b, a in (self.inputs | self.outputs).items():
            was, now = (
                text.value_type(data_types.shapeless(x.type)) for x in (ours[a], self.ports[b])
            )
            if was != now and "?" not in (was, now):
                self.notes.append(f"{a!r} was {was}, and is {now}")

    def _suiting_both(self) -> Model:
        """The first model, with the sizes that the second has fixed."""
        theirs = {a: declared.extents(self.ports[b].type) for b, a in self.inputs.items()}
        graph, fixed = self.before.graph, dict[str, int]()
        for info in graph.inputs:
            pairs = zip(
                declared.extents(info.type) or (), theirs.get(info.name) or (), strict=False
            )
            fixed |= {a: b for a, b in pairs if isinstance(a, str) and isinstance(b, int)}
        if fixed:
            self.omissions.append(f"the second model takes only {spelled_sizes(fixed)}")

        def narrowed(info: ValueInfo) -> ValueInfo:
            own, other = declared.extents(info.type), theirs.get(info.name)
            if own is not None and other is not None and len(own) == len(other):
                own = [b if a is None else a for a, b in zip(own, other, strict=True)]
            return patch(info, type=declared.with_shape(info.type, other if own is None else own))

        self.fixed = fixed
        return patch(self.before, graph=patch(graph, inputs=tuple(map(narrowed, graph.inputs))))

    def _draws(self, source: FeedSource, seed: int) -> Iterator[Callable[[], tuple[Values, Sizes]]]:
        """Sizes of 1 find wrong broadcasts and squeezes, and larger ones what was baked in."""
        source.fix(self.fixed)
        starts = unlike_sizes(2), itertools.repeat(1), unlike_sizes(3)
        for number, start in enumerate(starts if source.wanted else starts[:1]):
            yield functools.partial(source.draw, seed + number, start)

    def _compare_runs(self, source: FeedSource, seed: int) -> None:
        with _as_that_of("first"):
            run_first = self.loaders[0](self.before)
        with self._failing_is_a_difference():
            run_second = self.loaders[1](self.after)
        failures = []
        for draw in self._draws(source, seed):
            sizes: Sizes = {}
            try:
                feeds, sizes = draw()
                ours, theirs = self._for_each_model(feeds, source.given)
                with _as_that_of("first"):
                    expected = run_first(ours)
            except RunError as error:
                failures.append(error)
                where = f" at {spelled_sizes(sizes)}" if sizes else ""
                self.omissions.append(f"a run{where} was left out: {error}")
                continue
            self.feeds = ours
            self.dims.append(sizes)
            with self._failing_is_a_difference():
                actual = run_second(theirs)
            wrong = self._note_errors(expected, actual)
            if wrong or len(self.dims) == 1:
                self._refuse_chance("first", expected, run_first(ours))
            if wrong:
                self._refuse_chance("second", actual, run_second(theirs))
                del run_first, run_second, expected, actual
                verb = "differs" if len(wrong) == 1 else "differ"
                raise _Verdict("different", f"{scopes.listing(wrong)} {verb}", self._cause(theirs))
        if not self.dims:
            raise failures[0]

    def _for_each_model(self, feeds: Values, given: Values) -> tuple[Values, Values]:
        """If the second takes a narrower type, both get the numbers that it can hold."""
        types = {x.name: x.type for x in self.before.graph.inputs}
        defaults = {x.name: x.name for x in self.after.graph.inputs if x.name in given}
        pairs = defaults | self.inputs
        theirs = {b: converted(feeds[a], self.ports[b].type) for b, a in pairs.items()}
        rounded = {a: converted(theirs[b], types[a]) for b, a in pairs.items() if a not in given}
        return feeds | rounded, theirs

    def _note_errors(self, expected: Values, actual: Values) -> list[str]:
        for b, a in self.outputs.items():
            self.errors[a] += errors_of(expected[a], actual[b], self.tolerance)
        return [name for name, errors in self.errors.items() if not errors.ok]

    def _refuse_chance(self, which: str, once: Values, again: Values) -> None:
        if names := [x for x in once if not errors_of(once[x], again[x], self.tolerance).ok]:
            reason = f"the {which} model differs from itself in {scopes.listing(names)}"
            raise _Verdict("not verified" if which == "first" else "different", reason)

    def _refuse_empty_proof(self) -> None:
        if blank := [name for name, errors in self.errors.items() if not errors.compared]:
            reason = f"in every run, {scopes.listing(blank)} was empty or all NaN; pass real feeds"
            raise _Verdict("not verified", reason)
        if not self.errors:
            raise _Verdict("not verified", "the first model has no outputs")

    def _load_as_users_will(self) -> None:
        """onnxruntime's optimizer refuses some models that run without it."""
        if not self.uses_onnxruntime:
            return
        try:
            Session(self.after, self.stage, optimize=True)
        except RunError as error:
            with contextlib.suppress(RunError):
                Session(self.before, self.stage, optimize=True)
                reason = f"with its default options, in the second model, {error}"
                raise _Verdict("different", reason, _at_node(error)) from None
            self.notes.append(f"neither model loads with the default options: {error}")

    @contextlib.contextmanager
    def _failing_is_a_difference(self) -> Iterator[None]:
        try:
            yield
        except RunError as error:
            if self.dims:
                self.errors = dict.fromkeys(self.errors, mismatched("not computed"))
            raise _Verdict("different", f"in the second model, {error}", _at_node(error)) from None

    def _cause(self, theirs: Values) -> Cause | None:
        first = Side(Parts(self.before, self.table), self.loaders[0], self.feeds)
        second = Side(Parts(self.after, self.table), self.loaders[1], theirs)
        try:
            return Search(first, second, self.inputs, self.outputs, self.tolerance).cause()
        except (RunError, BuildError) as error:
            self.notes.append(f"the cause was not found, as inner values cannot be had: {error}")
            return None


def _at_node(error: RunError) -> Cause | None:
    return Cause(error.node, error.path) if error.node and error.path else None


@contextlib.contextmanager
def _as_that_of(which: str) -> Iterator[None]:
    try:
        yield
    except RunError as error:
        error.args = (f"in the {which} model, {error}",)
        raise


def _with_our_errors(runner: Runner) -> Runner:
    def guarded(model: Model, feeds: Values) -> Mapping[str, Any]:
        try:
            return runner(model, feeds)
        except (RunError, ImportError):
            raise
        except Exception as error:  # an engine may raise anything
            raise RunError(f"the runner raised {type(error).__name__}: {error}") from error

    return runner if runner is run else guarded


def _in_words(tolerance: Tolerance) -> str:
    usual, rtol, atol = tolerance.usual, tolerance.rtol, tolerance.atol
    relative = f"rtol={usual if rtol is None else rtol:g}"
    absolute = f"atol={usual:g} of a typical element" if atol is None else f"atol={atol:g}"
    return f"{relative}, {absolute}" + (
        f", as for {tolerance.dtype}" if None in (rtol, atol) else ""
    )
