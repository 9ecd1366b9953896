"""A summary as text for one screen, or as Markdown. Both show the same sections."""

from __future__ import annotations

import math
import re
import textwrap
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from onnxmodel.comparing.difference import Difference
from onnxmodel.comparing.summing import phrases
from onnxmodel.comparing.summing.findings import is_of_names
from onnxmodel.comparing.summing.parts import PARTS, Change, Facts, Finding
from onnxmodel.views import text

_SCREEN = 40  # lines
_WIDTH = 120
_MOST_ROWS = 12  # of a section on a screen
_MOST_MARKDOWN_ROWS = 20
_LONGEST_MARKDOWN_ROW = 280  # so that the whole fits in the 65,536 characters of a comment
_MOST_NAMED = 3  # operators whose added, removed or reconnected nodes get a row each
_WHOLE = ("added", "removed")
_WORDS = {
    "exchanged": "another is read in its place",
    "attributes": "numbers in attributes differ",
    "connection": "is connected to another value",
}


class Section(NamedTuple):
    """`otherwise` is what to say if there are no rows. With neither, the section is left out."""

    title: str
    rows: list[str]
    otherwise: str = ""


def as_text(facts: Facts) -> str:
    sections, notes = list(_sections(facts)), list(_notes(facts))
    if not (facts.changed or facts.unchecked):
        sections = [Section("changes", [], "none")]
    for most in range(_MOST_ROWS, 0, -1):
        lines = [line for section in sections for line in _lines(section, most)] + notes
        if len(lines) <= _SCREEN:
            break
    return "\n".join(map(text.printable, lines))


def _lines(section: Section, most: int) -> Iterator[str]:
    if section.rows:
        yield f"{section.title}:"
        for row in _at_most(section.rows, most):
            yield from _wrapped(row)
    elif section.otherwise:
        yield f"{section.title}: {section.otherwise}"


def _wrapped(row: str) -> list[str]:
    return textwrap.wrap(
        text.printable(row),
        _WIDTH,
        initial_indent="  ",
        subsequent_indent="      ",
        break_on_hyphens=False,
    )


def as_markdown(facts: Facts) -> str:
    table = ["| Part | Result |", "| --- | --- |"]
    table += [f"| {part} | {_result(facts, part)} |" for part in PARTS]
    blocks = ["### Model changes", "\n".join(table)]
    for title, rows, _ in (*_sections(facts), Section("notes", list(_notes(facts)))):
        if rows:
            blocks += [f"**{title.capitalize()}**", _fenced(_at_most(rows, _MOST_MARKDOWN_ROWS))]
    return "\n\n".join(blocks)


def _result(facts: Facts, part: str) -> str:
    results = [("**changed**", facts.changed), ("**not compared in full**", facts.unchecked)]
    return ", ".join(words for words, parts in results if part in parts) or "the same"


def _fenced(rows: list[str]) -> str:
    """A code block that no row can end, so that a name is never a link, a mention or HTML."""
    body = "\n".join(text.clipped(text.printable(row), _LONGEST_MARKDOWN_ROW) for row in rows)
    fence = "`" * (max(map(len, re.findall("`{3,}", body)), default=2) + 1)
    return f"{fence}text\n{body}\n{fence}"


def _at_most(rows: list[str], most: int) -> list[str]:
    more = len(rows) - most
    return [*rows[:most], f"and {more:,} more"] if more > 1 else rows


def _sections(facts: Facts) -> Iterator[Section]:
    of = {part: [x for x in facts.findings if x.part == part] for part in PARTS}
    yield _ports(facts, "inputs", facts.inputs, of["interface"])
    yield _ports(facts, "outputs", facts.outputs, of["interface"])
    yield Section("opsets", list(map(_row, of["opsets"])), _verdict(facts, "opsets"))
    yield Section("nodes", list(_nodes(of["nodes"])), _verdict(facts, "nodes"))
    yield Section("operators", _totals(facts.operators, "{:,}".format))
    others = [_tensors(x) for x in of["weights"] if x.what != "values"]
    errors = list(_errors(facts.weights))
    yield Section("weights", others, "" if errors else _verdict(facts, "weights"))
    yield Section("values by largest error", errors)
    if facts.compared and not errors and (others or any(facts.uncompared)):
        yield Section("values", [f"the same in {phrases.counted(facts.compared, 'compared pair')}"])
    yield Section("stored", _totals(facts.bytes_by_type, text.size))
    yield Section("metadata", list(map(_row, of["metadata"])), _verdict(facts, "metadata"))


def _verdict(facts: Facts, part: str) -> str:
    return "not compared in full" if part in facts.unchecked else "the same"


def _notes(facts: Facts) -> Iterator[str]:
    if any(facts.uncompared):
        first, second = facts.uncompared
        yield f"not compared: {first:,} of the first's weights, and {second:,} of the second's"
        yield f"  {facts.unchecked['weights']}"
    for part, reason in facts.unchecked.items():
        if part != "weights" or not any(facts.uncompared):
            yield f"not compared in full: {part}; {reason}"
    if facts.ignored:
        yield f"ignored: {', '.join(facts.ignored)}"
    if facts.rtol or facts.atol:
        yield f"tolerance: rtol {facts.rtol:g}, atol {facts.atol:g}"
    if not facts.names:
        yield "matched by structure, not by name"
    counts = [(key.replace("_", " "), count) for key, count in facts.left_out.items() if count]
    if counts:
        listed = (f"{phrases.counted(count, 'difference')} in {key}" for key, count in counts)
        yield f"left out: {', '.join(listed)}"
    if facts.without_names is not None:
        total = phrases.counted(sum(len(x.names) for x in facts.findings), "change")
        left = f"{facts.without_names:,}" if facts.without_names else "none"
        yield f"hint: --ignore-names (names=False) leaves {left} of {total}"


def _ports(facts: Facts, field: str, changes: list[Change], findings: list[Finding]) -> Section:
    types = {change.name: change for change in changes}
    rows = [_port(x, types) for x in findings if f"{x.subject}s" == field]
    is_ignored = {field, f"Graph.{field}", "graph", "Model.graph"}.intersection(facts.ignored)
    return Section(field, rows, "ignored" if is_ignored else _verdict(facts, "interface"))


def _port(finding: Finding, types: dict[str, Change]) -> str:
    where = phrases.places(finding.names)
    if finding.what == "position":
        return f"{where}: moved to index {finding.after}, from {finding.before}"
    if finding.what not in _WHOLE:
        return f"{where}: {finding.before} -> {finding.after}"
    change = types.get(finding.names[0]) if len(finding.names) == 1 else None
    known = f" ({text.value_type(change.a or change.b)})" if change else ""
    return f"{where}: {finding.what}{known}"


def _nodes(findings: list[Finding]) -> Iterator[str]:
    """First the edits of single nodes, which a crowd of added ones must not push off the screen."""
    edits = [x for x in findings if x.what not in _WHOLE and not is_of_names(x)]
    yield from map(_row, sorted(edits, key=lambda x: x.subject == "Constant"))
    crowds = {kind: [x for x in findings if x.what == kind] for kind in _WHOLE}
    crowds["reconnected"] = list(filter(is_of_names, findings))
    for kind, crowd in crowds.items():
        if len(crowd) <= _MOST_NAMED:
            yield from map(_row, crowd)
        else:
            # A node with two new inputs is in two findings.
            count = _distinct(crowd) if kind == "reconnected" else sum(len(x.names) for x in crowd)
            yield f"{count:,} {kind}: {_by_operator(crowd)}"


def _distinct(findings: Iterable[Finding]) -> int:
    return len({(x.subject, name) for x in findings for name in x.names})


def _by_operator(crowd: list[Finding]) -> str:
    groups: dict[str, list[Finding]] = {}
    for finding in crowd:
        groups.setdefault(finding.subject, []).append(finding)
    counts = {
        operator: _distinct(group) if is_of_names(group[0]) else len(group[0].names)
        for operator, group in groups.items()
    }
    ordered = sorted(counts, key=counts.__getitem__, reverse=True)
    listed = [f"{counts[x]:,} {phrases.name(x)}" for x in ordered[:6]]
    rest = sum(counts[x] for x in ordered[6:])
    return ", ".join(listed) + (f" and {rest:,} more" if rest else "")


def _row(finding: Finding) -> str:
    subject = "" if finding.subject == "model" else f"{phrases.name(finding.subject)} "
    if finding.what == "operator":
        change = f"{phrases.name(finding.before)} -> {phrases.name(finding.after)}"
    elif finding.before or finding.after:
        change = f"{subject}{finding.what}: {_arrow(finding)}"
    elif finding.what in _WHOLE or finding.what == "connection":
        change = subject + _WORDS.get(finding.what, finding.what)
    else:
        change = f"{subject}{finding.what} changed"
    return change + _where(finding.names)


def _arrow(finding: Finding) -> str:
    return " -> ".join(filter(None, (finding.before, finding.after)))


def _where(names: tuple[str, ...]) -> str:
    if not any(names):
        return ""
    times = f"{len(names):,} times, " if len(names) > 1 else ""
    return f" ({times}in {phrases.places(names)})"


def _tensors(finding: Finding) -> str:
    change = _WORDS.get(finding.what, finding.what)
    if finding.before or finding.after:
        change = f"{finding.what} {_arrow(finding)}"
    count = f"{len(finding.names):,} " if len(finding.names) > 1 else ""
    if finding.what in _WHOLE:
        return f"{count}{change}: {phrases.places(finding.names)}"
    return change + _where(finding.names)


def _errors(weights: list[Difference]) -> Iterator[str]:
    """A row for each weight, or for all those whose names differ only in numbers."""
    families: dict[tuple[Any, ...], list[Difference]] = {}
    for x in weights:
        sides = phrases.elements(x.a, x.b)
        # With no measured error, the message holds the reason, which must not be lost.
        reason = x.message if x.max_error is None else ""
        has_nan = math.isnan(x.max_error or 0)  # apart, so that the others keep their bound
        families.setdefault((sides, reason, has_nan, phrases.family(x.name)), []).append(x)
    for (sides, reason, has_nan, _), family in families.items():
        where, worst = phrases.places([x.name for x in family]), family[0]
        if any(sides):
            yield f"{where}: {sides[0]} -> {sides[1]}"
        elif reason or len(family) == 1:
            yield worst.message if worst.a.name == worst.name else f"{where}: {worst.message}"
        else:
            count, total = sum(x.count or 0 for x in family), sum(x.a.size for x in family)
            how = "with NaN in each tensor" if has_nan else f"by at most {worst.max_error:.6g}"
            yield f"{where}: {count} of {total} values differ, {how}"


def _totals(changes: list[Change], show: Callable[[Any], str]) -> list[str]:
    def sides(change: Change) -> str:
        a, b = show(change.a), show(change.b)
        if a != b:
            return f"{a} -> {b}"
        # Sizes are rounded, which can hide a small change.
        more = change.b - change.a
        return f"{a}, now {show(abs(more))} {'more' if more > 0 else 'less'}"

    return [f"{phrases.name(change.name)}: {sides(change)}" for change in changes]
