"""`diff_summary` itself."""

from __future__ import annotations

import collections
import math
from collections.abc import Iterable, Mapping
from typing import Any

from attrs import evolve, frozen

from onnxmodel.collector import paused_collector
from onnxmodel.comparing.bulk import Tolerance
from onnxmodel.comparing.coverage import Coverage
from onnxmodel.comparing.difference import Difference
from onnxmodel.comparing.entry import checked_options
from onnxmodel.comparing.renaming import Renamed
from onnxmodel.comparing.summing import gaps, interface, layout
from onnxmodel.comparing.summing.findings import Findings, is_of_names
from onnxmodel.comparing.summing.parts import PARTS, Change, Facts, Finding, checked_parts
from onnxmodel.comparing.summing.tracing import Tracing, TracingByStructure
from onnxmodel.ir.graph import Node
from onnxmodel.ir.model import Model
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.traversal import walk
from onnxmodel.views import text


@frozen(kw_only=True)
class DiffSummary(Facts):
    """How two models differ. `str` gives what `diff --summary` prints.

    Attributes:
        changed: Which of `interface`, `opsets`, `nodes`, `weights` and `metadata` differ.
        unchecked: For each of those parts that was not compared in full, the reason.
        findings: Each change once, with all its places.
        inputs: The `name`, and the types `a` and `b`, of each that came, went or has a new type.
        outputs: The same for outputs.
        opsets: The versions of each domain that differs.
        operators: The counts of each operator that differs.
        bytes_by_type: The bytes stored of each data type that differs.
        weights: The differences in tensors' values, largest error first.
        compared: How many pairs of tensors had their values compared.
        uncompared: For each model, how many of its tensors were not compared with another.
        kinds: How many single differences of each kind were found.
        left_out: How many of those are of `value_info`, and how many of mere `order`.
        ignored: The fields that were skipped on request.
        rtol: The relative tolerance that was allowed.
        atol: The absolute one.
        names: Whether nodes and values were matched by name.
        without_names: How many changes `names=False` would leave, if fewer than half; else `None`.

    Examples:
        >>> g = om.GraphBuilder()
        >>> g.output(g.op.Relu(g.input("x", "float32", [2])), "y")
        >>> changes = om.diff_summary(g.model(), g.model(producer_name="me"))
        >>> changes.changed, changes.unchecked
        (['metadata'], {})
    """

    def passes(self, *parts: str) -> bool:
        """Tell whether the parts were compared in full and are the same, as `--fail-on` does.

        Args:
            *parts: Any of `interface`, `opsets`, `nodes`, `weights` and `metadata`.

        Returns:
            `False` if one of them has changed, or could not be compared in full.

        Raises:
            ValueError: There is no such part, or none is given.

        Examples:
            >>> g = om.GraphBuilder()
            >>> g.output(g.op.Relu(g.input("x", "float32", [2])), "y")
            >>> changes = om.diff_summary(g.model(), om.rename(g.model(), {"x": "image"}))
            >>> changes.passes("opsets", "weights"), changes.passes("interface")
            (True, False)
        """
        return not any(x in self.changed or x in self.unchecked for x in checked_parts(parts))

    def markdown(self) -> str:
        """Write the summary as a comment for a pull request.

        Returns:
            Markdown, in which all text from the models is in code blocks.

        Examples:
            >>> g = om.GraphBuilder()
            >>> g.output(g.op.Relu(g.input("x", "float32", [2])), "y")
            >>> changes = om.diff_summary(g.model(), om.rename(g.model(), {"x": "image"}))
            >>> "image" in changes.markdown()
            True
        """
        return layout.as_markdown(self)

    def __str__(self) -> str:
        return layout.as_text(self)


def diff_summary(
    a: Model,
    b: Model,
    rtol: float = 0,
    atol: float = 0,
    *,
    names: bool = True,
    ignore: Iterable[str] = (),
) -> DiffSummary:
    """Return what changed between two models, with a change that repeats said once.

    Value info and mere order are only counted. Weights are compared across data types. Where
    `diff` warns of weights that it could not compare, the summary has them in `unchecked`.

    Args:
        a: The first model.
        b: The second.
        rtol: The relative tolerance, as in `diff`.
        atol: The absolute tolerance.
        names: With `False`, nodes and values are matched by structure. The names of the models'
            inputs and outputs still count, since callers use them.
        ignore: Fields to skip, as in `diff`.

    Returns:
        The summary. Print it, or ask its `passes`.

    Raises:
        TypeError: `a` or `b` is not a model.
        ValueError: A tolerance is negative, or there is no such field.

    Examples:
        >>> g = om.GraphBuilder()
        >>> g.output(g.op.Relu(g.input("x", "float32", [2])), "y")
        >>> om.diff_summary(g.model(), om.convert_opset(g.model(), 22)).changed
        ['opsets']
    """
    return sum_up(a, b, rtol, atol, names=names, ignore=ignore)[0]


def sum_up(
    a: Model, b: Model, rtol: float, atol: float, *, names: bool, ignore: Iterable[str]
) -> tuple[DiffSummary, Coverage]:
    """`diff_summary`, for a caller that also warns of what was left out."""
    if not isinstance(a, Model) or not isinstance(b, Model):
        raise TypeError(f"expected two models, got {type(a).__name__} and {type(b).__name__}")
    ignored = [ignore] if isinstance(ignore, str) else list(ignore)
    tolerance, skipped = checked_options(rtol, atol, ignored)
    with paused_collector():
        summary, coverage = _summary(a, b, tolerance, skipped, names)
        if names and _may_be_renamed(summary.findings):
            left = _size(_summary(a, b, tolerance, skipped, names=False)[0].findings)
            if 2 * left < _size(summary.findings):
                summary = evolve(summary, without_names=left)
    return evolve(summary, ignored=ignored), coverage


def _summary(
    a: Model, b: Model, tolerance: Tolerance, skipped: set[tuple[str, str]], names: bool
) -> tuple[DiffSummary, Coverage]:
    of_ports = list(interface.findings(a, b, skipped))
    if names:
        comparison, sides = Tracing(tolerance, skipped), (a, b)
    else:
        renamed = Renamed(a, b)
        comparison, sides = TracingByStructure(tolerance, skipped, renamed), (renamed.a, renamed.b)
        of_ports += interface.reconnected(a, b, renamed, skipped)
    found, kinds = Findings(comparison, *sides), collections.Counter[str]()
    for difference in comparison.values("", *sides):
        found.add(difference)
        kinds[difference.kind] += 1
    findings = sorted(found.grouped(of_ports), key=lambda x: PARTS.index(x.part))
    missed = [gaps.uncompared(*each) for each in zip((a, b), comparison.compared, strict=True)]
    operators = _changes(_operators(a), _operators(b), absent=0)
    compared = comparison.compared[0].total()
    unchecked = gaps.unchecked(a, comparison, missed)
    if not names:
        unchecked = gaps.unplaced_weights(findings, compared) | unchecked
    summary = DiffSummary(
        changed=list(dict.fromkeys(x.part for x in findings)),
        unchecked=unchecked,
        findings=findings,
        inputs=interface.changes(a, b, "inputs", skipped),
        outputs=interface.changes(a, b, "outputs", skipped),
        opsets=_changes(a.opsets, b.opsets),
        operators=sorted(operators, key=lambda change: -abs(change.b - change.a)),
        bytes_by_type=_changes(_bytes_by_type(a), _bytes_by_type(b), absent=0),
        weights=sorted(found.weights, key=_badness, reverse=True),
        compared=compared,
        uncompared=list(map(len, missed)),
        kinds=dict(kinds),
        left_out={key: found.left_out[key] for key in ("value_info", "order")},
        ignored=[],
        rtol=tolerance.rtol,
        atol=tolerance.atol,
        names=names,
        without_names=None,
    )
    return summary, comparison.coverage


def _size(findings: Iterable[Finding]) -> int:
    return sum(len(x.names) for x in findings)


def _may_be_renamed(findings: list[Finding]) -> bool:
    """Whether names could explain most changes, which is worth a second comparison."""
    added, removed = (_size(x for x in findings if x.what == key) for key in ("added", "removed"))
    of_names = _size(x for x in findings if is_of_names(x) or x.what == "exchanged")
    return 2 * (2 * min(added, removed) + of_names) > _size(findings)


def _operators(model: Model) -> collections.Counter[str]:
    return collections.Counter(map(text.operator, walk(model, Node)))


def _bytes_by_type(model: Model) -> collections.Counter[str]:
    totals = collections.Counter[str]()
    for tensor in walk(model, Tensor):
        totals[str(tensor.dtype)] += tensor.nbytes
    return totals


def _changes(a: Mapping[str, Any], b: Mapping[str, Any], absent: int | None = None) -> list[Change]:
    pairs = (Change(name, a.get(name, absent), b.get(name, absent)) for name in {**a, **b})
    return [change for change in pairs if change.a != change.b]


def _badness(difference: Difference) -> float:
    """An error that is not a number, or could not be measured, may be the worst."""
    error = difference.max_error
    return math.inf if error is None or math.isnan(error) else error
