"""`verify`.

Theory of operation
-------------------
`_Check.result` has the steps, and any of them may end the check by raising a `_Verdict`. The ports
are paired, and both models run at up to three sets of feeds. A difference counts only once chance
and a close choice have been ruled out; then `causes` looks for its node. Agreement counts only if
real numbers were compared, and the second model also loads with onnxruntime's default options.

In a pair of names, `a` is the first model's and `b` the second's. So are `ours` and `theirs`.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import numbers
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from onnxmodel.analysis import scopes
from onnxmodel.errors import BuildError, RunError
from onnxmodel.inference import data_types, declared
from onnxmodel.inference.definitions import OperatorTable
from onnxmodel.ir.graph import ValueInfo
from onnxmodel.ir.model import Model
from onnxmodel.ir.record import patch
from onnxmodel.operator_table.current import current_table
from onnxmodel.running import closeness, pairing, precision
from onnxmodel.running.branches import branches_not_taken
from onnxmodel.running.causes import Cause, Search, Side
from onnxmodel.running.choices import tipped_choice
from onnxmodel.running.closeness import Errors, Tolerance, errors_of, mismatched, tolerance_for
from onnxmodel.running.failures import label
from onnxmodel.running.feeds.drawing import Dims, FeedSource, check_seed, unlike_sizes
from onnxmodel.running.feeds.shapes import Sizes
from onnxmodel.running.parts import Parts
from onnxmodel.running.runtime import load_optimized, loader, run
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
        rtol: By default it suits the narrowest float type that either model rounds to on the way
            to an output, and is 0 for integers.
        atol: By default, that same number times the size of an output's typical element.
        seed: For the feeds that are drawn.
        runners: A function `(model, feeds) -> dict` for each model, to compare two engines.

    Returns:
        A `Verification`. It is not `ok` if the second model fails, or if nothing was proved.

    Raises:
        RunError: The first model does not run, or no valid feeds can be told for it.
        ImportError: onnxruntime is not installed.

    Examples:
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
    for bound in (rtol, atol):
        if bound is not None and not (isinstance(bound, numbers.Real) and bound >= 0):
            raise ValueError(f"rtol and atol must be zero or more, and not {bound!r}")
    check_seed(seed)
    with Stage() as stage:
        check = _Check(before, after, current_table(), (rtol, atol), runners, stage)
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
        bounds: tuple[float | None, float | None],
        runners: Sequence[Runner],
        stage: Stage,
    ) -> None:
        self.before, self.after, self.table = before, after, table
        self.stage, self.uses_onnxruntime = stage, runners[1] is run
        self.has_one_engine = runners[0] is runners[1]
        self.loaders = [loader(_with_our_errors(runner), stage) for runner in runners]
        self.inputs = pairing.of_ports(required_inputs(before), required_inputs(after))
        self.outputs = pairing.of_ports(before.graph.outputs, after.graph.outputs)
        self.errors = {info.name: Errors() for info in before.graph.outputs}
        floats = precision.roundings(before, after, self.outputs, table)
        self.tolerances = {x: tolerance_for(floats.get(x, ()), *bounds) for x in self.errors}
        self.largest = dict.fromkeys(self.errors, 0.0)
        self.runs: list[tuple[Values, Values]] = []  # the feeds of each model
        self.dims: list[Sizes] = []
        self.feeds: Values = {}
        self.notes: list[str] = []
        self.omissions: list[str] = []

    def result(self, feeds: Mapping[str, Any], dims: Dims, seed: int) -> Verification:
        try:
            self._compare_ports()
            source = FeedSource(self._suiting_both(), self.table, dims, feeds)
            self._compare_runs(source, seed)
            self._refuse_empty_proof(are_drawn=bool(source.wanted))
            self._load_as_users_will()
            self._note_what_was_not_tried(source.given)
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
            tolerance=_all_in_words(self.tolerances),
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
        count = len(starts) if source.wanted else 1  # with nothing to draw, all runs are the same
        for number, start in enumerate(starts[:count]):
            yield functools.partial(source.draw, seed + number, start, at_edges=number == 2)

    def _compare_runs(self, source: FeedSource, seed: int) -> None:
        with _in_the_first_model():
            run_first = self.loaders[0](self.before)
        with self._failing_is_a_difference():
            run_second = self.loaders[1](self.after)
        failures: list[Exception] = []
        for draw in self._draws(source, seed):
            sizes: Sizes = {}
            try:
                feeds, sizes = draw()
                ours, theirs = self._for_each_model(feeds, source.given)
                with _in_the_first_model():
                    expected = run_first(ours)
            except RunError as error:
                failures.append(error)
                self._leave_out(sizes, error)
                continue
            self.feeds = ours
            self.dims.append(sizes)
            self.runs.append((ours, theirs))
            with self._failing_is_a_difference():
                actual = run_second(theirs)
            so_far = dict(self.errors), dict(self.largest)
            wrong = self._note_errors(expected, actual)
            if wrong or len(self.dims) == 1:
                self._refuse_chance("first", expected, run_first(ours))
            if not wrong:
                continue
            self._refuse_chance("second", actual, run_second(theirs))
            del expected, actual
            if tipped := self._tipped_by_rounding(wrong):
                self.errors, self.largest = so_far
                del self.dims[-1], self.runs[-1]
                failures.insert(0, _Verdict("not verified", tipped))
                self._leave_out(sizes, tipped)
                continue
            del run_first, run_second  # the search loads parts of both, and needs the memory
            verb = "differs" if len(wrong) == 1 else "differ"
            raise _Verdict("different", f"{scopes.listing(wrong)} {verb}", self._cause(wrong))
        if not self.dims:
            raise failures[0]

    def _leave_out(self, sizes: Sizes, why: object) -> None:
        where = f" at {spelled_sizes(sizes)}" if sizes else ""
        self.omissions.append(f"a run{where} was left out: {why}")

    def _tipped_by_rounding(self, wrong: list[str]) -> str | None:
        """A sentence, if the last run differs only by close choices in a narrow type."""
        tolerance = self._strictest(wrong)
        if not (tolerance.is_for_narrow_type and self.has_one_engine):
            return None
        try:
            node = tipped_choice(
                *self._sides(), self.inputs, self.outputs, self.tolerances, tolerance
            )
        except (RunError, BuildError):  # then the difference stands
            return None
        if node is None:
            return None
        return (
            f"rounding to {tolerance.dtype} tips a close choice of {label(node)}; all else agrees"
        )

    def _strictest(self, outputs: list[str]) -> Tolerance:
        return min((self.tolerances[name] for name in outputs), key=lambda x: x.usual)

    def _sides(self) -> tuple[Side, Side]:
        """The two models, each with its feeds of the last run."""
        ours, theirs = self.runs[-1]
        first = Side(Parts(self.before, self.table), self.loaders[0], ours)
        return first, Side(Parts(self.after, self.table), self.loaders[1], theirs)

    def _for_each_model(self, feeds: Values, given: Values) -> tuple[Values, Values]:
        """If the second takes a narrower type, both get the numbers that it can hold."""
        types = {x.name: x.type for x in self.before.graph.inputs}
        defaults = {x.name: x.name for x in self.after.graph.inputs if x.name in feeds}
        pairs = defaults | self.inputs
        theirs = {b: converted(feeds[a], self.ports[b].type) for b, a in pairs.items()}
        rounded = {a: converted(theirs[b], types[a]) for b, a in pairs.items() if a not in given}
        return feeds | rounded, theirs

    def _note_errors(self, expected: Values, actual: Values) -> list[str]:
        for b, a in self.outputs.items():
            self.errors[a] += errors_of(expected[a], actual[b], self.tolerances[a])
            self.largest[a] = max(self.largest[a], closeness.largest(expected[a]))
        return [name for name, errors in self.errors.items() if not errors.ok]

    def _refuse_chance(self, which: str, once: Values, again: Values) -> None:
        """A model that gives other results for the same feeds cannot be compared."""
        tolerances = self.tolerances
        if which == "second":
            tolerances = {b: tolerances[a] for b, a in self.outputs.items()}
        names = [x for x, each in tolerances.items() if not errors_of(once[x], again[x], each).ok]
        if names:
            reason = f"the {which} model differs from itself in {scopes.listing(names)}"
            raise _Verdict("not verified" if which == "first" else "different", reason)

    def _refuse_empty_proof(self, are_drawn: bool) -> None:
        if blank := [name for name, errors in self.errors.items() if not errors.compared]:
            reason = f"in every run, {scopes.listing(blank)} was empty or all NaN; pass real feeds"
            raise _Verdict("not verified", reason)
        if not self.errors:
            raise _Verdict("not verified", "the first model has no outputs")
        for name, size in self.largest.items():
            if closeness.is_too_faint(size, self.errors[name], self.tolerances[name]):
                reason = f"{name!r} differs, but is so near to 0 that rounding may be the cause"
                raise _Verdict("not verified", f"{reason}; pass atol")
        if flat := [name for name, size in self.largest.items() if not size]:
            reason = f"in every run, {scopes.listing(flat)} held no finite number but 0"
            if are_drawn and len(flat) == len(self.errors):
                raise _Verdict("not verified", f"{reason}; pass real feeds")
            self.omissions.append(reason)

    def _note_what_was_not_tried(self, given: Values) -> None:
        taken = {x.name for x in required_inputs(self.before)} | given.keys()
        defaults = [x.name for x in self.before.graph.inputs if x.name not in taken]
        if defaults and self.before.ir_version >= 4:  # until then, every weight was an input
            self.omissions.append(f"only the default was tried for {scopes.listing(defaults)}")
        missed: list[str] = []
        for side, model in enumerate((self.before, self.after)):
            feeds = [each[side] for each in self.runs]
            missed += branches_not_taken(Parts(model, self.table), self.loaders[side], feeds)
        self.omissions += dict.fromkeys(missed)

    def _load_as_users_will(self) -> None:
        """onnxruntime's optimizer refuses some models that run without it."""
        if not self.uses_onnxruntime:
            return
        # Some float16 models make the optimizer crash, which would end the caller's program.
        may_crash = any(x.is_for_narrow_type for x in self.tolerances.values())
        try:
            load_optimized(self.after, self.stage, may_crash)
        except RunError as error:
            with contextlib.suppress(RunError):
                load_optimized(self.before, self.stage, may_crash)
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

    def _cause(self, wrong: list[str]) -> Cause | None:
        # The search has one tolerance, so it leaves out the outputs that are allowed more.
        tolerance = self._strictest(wrong)
        strict = {name for name, x in self.tolerances.items() if x.usual <= tolerance.usual}
        outputs = {b: a for b, a in self.outputs.items() if a in strict}
        try:
            return Search(*self._sides(), self.inputs, outputs, tolerance).cause()
        except (RunError, BuildError) as error:
            self.notes.append(f"the cause was not found, as inner values cannot be had: {error}")
            return None


def _at_node(error: RunError) -> Cause | None:
    return Cause(error.node, error.path) if error.node and error.path else None


@contextlib.contextmanager
def _in_the_first_model() -> Iterator[None]:
    try:
        yield
    except RunError as error:
        error.args = (f"in the first model, {error}",)
        raise


def _with_our_errors(runner: Runner) -> Runner:
    def guarded(model: Model, feeds: Values) -> Mapping[str, Any]:
        try:
            # An engine may write into its feeds, or use its results' memory again.
            return _copied(runner(model, _copied(feeds)))  # type: ignore[no-any-return]
        except (RunError, ImportError):
            raise
        except Exception as error:  # an engine may raise anything
            raise RunError(f"the runner raised {type(error).__name__}: {error}") from error

    return runner if runner is run else guarded


def _copied(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _copied(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_copied(item) for item in value]
    return np.array(value) if hasattr(value, "__array__") else value


def _all_in_words(tolerances: Mapping[str, Tolerance]) -> str:
    groups: dict[str, list[str]] = {}
    for name, tolerance in tolerances.items():
        groups.setdefault(_in_words(tolerance), []).append(name)
    if len(groups) == 1:
        return next(iter(groups))
    return "; ".join(f"{words}, in {scopes.listing(names)}" for words, names in groups.items())


def _in_words(tolerance: Tolerance) -> str:
    usual, rtol, atol = tolerance.usual, tolerance.rtol, tolerance.atol
    relative = f"rtol={usual if rtol is None else rtol:g}"
    absolute = f"atol={usual:g} of a typical element" if atol is None else f"atol={atol:g}"
    if rtol is None or atol is None:
        return f"{relative}, {absolute}, as for {tolerance.dtype}"
    return f"{relative}, {absolute}"
