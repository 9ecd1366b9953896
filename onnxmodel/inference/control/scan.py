"""`Scan`. Before opset 9 it takes sequence lengths first, and all else has a batch axis."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from onnxmodel.errors import BuildError
from onnxmodel.inference import sizes
from onnxmodel.inference.control.bodies import Bodies, check_carried, check_stackable
from onnxmodel.inference.facts import Fact, Renewal
from onnxmodel.inference.node_site import ShapeError, Site, UnknownError, axis_in, with_dim
from onnxmodel.inference.sizes import Size

if TYPE_CHECKING:
    from onnxmodel.inference.nodes import Task


def _operands(site: Site) -> list[Fact]:
    """The inputs that the body gets a part of, which leaves out the sequence lengths."""
    return site.facts[1:] if site.since < 9 else site.facts


def _split(site: Site) -> tuple[list[Fact], list[Fact]]:
    """The states and the scanned inputs."""
    given = _operands(site)
    scanned = site.need("num_scan_inputs")
    if not 0 < scanned <= len(given):
        raise BuildError(f"num_scan_inputs must be from 1 to {len(given)}, the number of inputs")
    return given[:-scanned], given[-scanned:]


def _axis(site: Site, name: str, place: int) -> int:
    axes: Sequence[int] = site.get(name, ())
    return axes[place] if place < len(axes) else 0


def _taken_apart(fact: Fact, axis: int) -> tuple[Size, Fact]:
    """The length of an axis, and one slice along it."""
    if fact.shape is None:
        return sizes.new_size(), Fact(fact.type)
    axis = axis_in(axis, len(fact.shape))
    return fact.shape[axis], Fact(fact.type, with_dim(fact.shape, axis))


def _put_together(fact: Fact, axis: int, length: Size) -> Fact:
    if fact.shape is None:
        return Fact(fact.type)
    axis = axis_in(axis, len(fact.shape) + 1)
    return Fact(fact.type, (*fact.shape[:axis], length, *fact.shape[axis:]))


def _slices(site: Site, whole: list[Fact], axes: str, what: str) -> tuple[Size, list[Fact]]:
    parts = [_taken_apart(fact, _axis(site, axes, place)) for place, fact in enumerate(whole)]
    length = parts[0][0]
    for other, _ in parts[1:]:
        length = site.agree(length, other, what)
    return length, [part for _, part in parts]


def _first_turn(site: Site) -> tuple[Size | None, Size, list[Fact], list[Fact]]:
    """The batch size if there is one, the number of turns, the states and the slices."""
    states, scanned = _split(site)
    batch = None
    if site.since < 9:
        batch, each = _slices(site, [*states, *scanned], "", "the batch sizes")
        states, scanned = each[: len(states)], each[len(states) :]
    turns, slices = _slices(site, scanned, "scan_input_axes", "the scanned lengths")
    return batch, turns, [Fact(state.type, state.shape) for state in states], slices


def any_turn(site: Site) -> list[Fact]:
    """The inputs of a body that has not been seen yet."""
    try:
        _, _, states, slices = _first_turn(site)
    except (ShapeError, UnknownError):  # reported when the finished node is typed
        return [Fact(fact.type) for fact in _operands(site)]
    return [*states, *slices]


def type_scan(site: Site, bodies: Bodies) -> Task[list[Fact]]:
    batch, turns, states, slices = _first_turn(site)
    renewal = Renewal(sizes.moment())
    # Unlike a loop's carried value, a state keeps its first shape in every run that succeeds.
    results = yield from bodies.run("body", [*states, *slices])
    check_carried(states, results, "each state")
    check_stackable(results, 0)
    outputs = [
        Fact(first.type or last.type, first.shape)
        for first, last in zip(states, results, strict=False)
    ]
    for place, result in enumerate(results[len(states) :]):
        axis = _axis(site, "scan_output_axes", place)
        outputs.append(_put_together(renewal.fact(result), axis, turns))
    return outputs if batch is None else [_put_together(fact, 0, batch) for fact in outputs]


def data_types_alone(site: Site, bodies: Bodies) -> Task[list[Fact]]:
    """The outputs of a `Scan` whose shapes clash."""
    inputs = [Fact(fact.type) for fact in _operands(site)]
    return [Fact(result.type) for result in (yield from bodies.run("body", inputs))]
