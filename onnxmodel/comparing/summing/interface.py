"""Comparing what a caller sees. The names of inputs and outputs count even if others do not."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from onnxmodel.analysis import scopes
from onnxmodel.comparing.alignment import align
from onnxmodel.comparing.bulk import Tolerance
from onnxmodel.comparing.objects import Comparison
from onnxmodel.comparing.renaming import Renamed
from onnxmodel.comparing.summing import phrases
from onnxmodel.comparing.summing.parts import Change, Finding
from onnxmodel.ir.graph import Graph, ValueInfo
from onnxmodel.ir.model import Model

Skipped = set[tuple[str, str]]
FIELDS = ("inputs", "outputs")


def ports(model: Model, field: str) -> tuple[ValueInfo, ...]:
    graph = model.graph or Graph()
    return graph.inputs if field == "inputs" else graph.outputs


def is_ignored(field: str, skipped: Skipped) -> bool:
    return ("Model", "graph") in skipped or ("Graph", field) in skipped


def changes(a: Model, b: Model, field: str, skipped: Skipped) -> list[Change]:
    """The types of those inputs or outputs that were added, removed or given another type."""
    named = {x.names[0] for x in _of_field(a, b, field, skipped) if x.what != "position"}
    old, new = ({x.name: x.type for x in ports(model, field)} for model in (a, b))
    pairs = (Change(name, old.get(name), new.get(name)) for name in old | new if name in named)
    return [change for change in pairs if change.a != change.b]


def findings(a: Model, b: Model, skipped: Skipped) -> Iterator[Finding]:
    for field in FIELDS:
        yield from _of_field(a, b, field, skipped)
    if not is_ignored("inputs", skipped):
        yield from _of_defaults(a, b)


def _of_field(a: Model, b: Model, field: str, skipped: Skipped) -> Iterator[Finding]:
    if is_ignored(field, skipped):
        return
    old, new, subject = ports(a, field), ports(b, field), field.removesuffix("s")
    for i, j, moved in align(old, new):
        x, y = None if i is None else old[i], None if j is None else new[j]
        if x and y and (x.name == y.name or ("ValueInfo", "name") in skipped):
            if moved:
                yield Finding("interface", subject, "position", str(i), str(j), (x.name,))
            if _has_other_type(x, y, skipped):
                sides = phrases.sides(x.type, y.type)
                yield Finding("interface", subject, "type", *sides, (x.name,))
            continue
        if x:
            yield Finding("interface", subject, "removed", names=(x.name,))
        if y:
            yield Finding("interface", subject, "added", names=(y.name,))


def _has_other_type(a: ValueInfo, b: ValueInfo, skipped: Skipped) -> bool:
    if ("ValueInfo", "type") in skipped:
        return False
    return any(Comparison(Tolerance(0, 0), skipped).values("", a.type, b.type))


def _of_defaults(a: Model, b: Model) -> Iterator[Finding]:
    """An input that loses its initializer must now be fed."""
    old, new = _needs(a), _needs(b)
    for name, need in old.items():
        if new.get(name, need) != need:
            yield Finding("interface", "input", "is", need, new[name], (name,))


def _needs(model: Model) -> dict[str, str]:
    graph = model.graph or Graph()
    defaults = {tensor.name for tensor in scopes.constants(graph)}
    return {x.name: "optional" if x.name in defaults else "required" for x in graph.inputs}


def reconnected(a: Model, b: Model, renamed: Renamed, skipped: Skipped) -> Iterator[Finding]:
    """By structure, the inputs and outputs that stand for other values than before."""
    if (names := renamed.names.get(id(renamed.a))) is None:
        return
    for field in (x for x in FIELDS if not is_ignored(x, skipped)):
        old, new = ports(a, field), ports(b, field)
        common_old, common_new = ports(renamed.a, field), ports(renamed.b, field)
        for i, j in _counterparts(old, new):
            if not names.are_alike(common_old[i].name, common_new[j].name):
                subject = field.removesuffix("s")
                yield Finding("nodes", subject, "connection", names=(old[i].name,))


def _counterparts(a: Sequence[ValueInfo], b: Sequence[ValueInfo]) -> Iterator[tuple[int, int]]:
    return ((i, j) for i, j, _ in align(a, b) if i is not None and j is not None)
