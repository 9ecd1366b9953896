"""`minimize`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from onnxmodel.analysis import scopes
from onnxmodel.edit.extraction import extracted
from onnxmodel.edit.sorting import sort
from onnxmodel.errors import RunError, warn
from onnxmodel.inference import declared
from onnxmodel.inference.annotation import annotated
from onnxmodel.inference.definitions import OperatorTable
from onnxmodel.ir.graph import Node, ValueInfo
from onnxmodel.ir.model import Model
from onnxmodel.operator_table.current import current_table
from onnxmodel.running.parts import Parts
from onnxmodel.running.runtime import loader, run
from onnxmodel.running.staging import Stage
from onnxmodel.running.values import Runner, Values, checked_feeds, required_inputs, type_of


def minimize(
    model: Model,
    feeds: Mapping[str, Any],
    fails: Callable[[Model, dict[str, Any]], object],
    *,
    runner: Runner = run,
) -> tuple[Model, dict[str, Any]]:
    """Cut a failing model down to the few nodes that still fail.

    Where nodes are cut off, the rest is fed the values that they really gave. One bad node among
    a thousand takes about twenty tries. Subgraphs and functions stay whole.

    Args:
        model: The model.
        feeds: Inputs at which it fails.
        fails: Takes a model and its feeds, and returns true if the fault shows.
        runner: Computes the values at the cuts, as for `verify`.

    Returns:
        A small model and its feeds, of which `fails` is true.

    Raises:
        RunError: The model does not fail at the start, or a feed is wrong or missing.

    Examples:
        >>> g = om.GraphBuilder()
        >>> g.output(g.op.Relu(g.op.Log(-g.input("x", "float32", [1]))) + 1, "y")
        >>> def makes_nan(model, feeds):
        ...     is_fed = any(x != x for x in feeds.values())
        ...     return not is_fed and any(x != x for x in om.run(model, feeds).values())
        >>> small, feeds = om.minimize(g.model(), {"x": [2]}, makes_nan)
        >>> [node.op_type for node in small.graph.nodes], feeds
        (['Log'], {'Neg_0': array([-2.], dtype=float32)})
    """
    if not isinstance(model, Model):
        raise TypeError(f"expected a Model, got {type(model).__name__}")
    given = checked_feeds(model, feeds)
    if missing := [info.name for info in required_inputs(model) if info.name not in given]:
        raise RunError(f"no feed is given for {scopes.listing(missing)}")
    if not fails(model, dict(given)):
        raise RunError("the model does not fail at these feeds, so there is nothing to minimize")
    with Stage() as stage:
        cutter = _Cutter(sort(model), current_table(), given, loader(runner, stage))
        return _smallest(cutter, fails) or (model, given)


def _smallest(
    cutter: _Cutter, fails: Callable[[Model, Values], object]
) -> tuple[Model, Values] | None:
    """Try to drop each half of the nodes, then each quarter, and so on down to single ones."""
    kept, best = list(cutter.parts.graph.nodes), None
    size, obstacle = len(kept), None
    while len(kept) > 1:
        size, count, obstacle = (min(size, len(kept)) + 1) // 2, len(kept), None
        # From the back, since no value can be had behind a node that stops the run.
        for start in reversed(range(0, count, size)):
            if not (rest := kept[:start] + kept[start + size :]):
                continue
            try:
                part, feeds = cutter.with_only(rest)
            except RunError as error:
                obstacle = error
                continue
            if fails(part, dict(feeds)):
                kept, best = rest, (part, feeds)
        if size == 1 and len(kept) == count:
            break
    if obstacle and len(kept) > 1:
        warn(f"some nodes stay only because their values cannot be had: {obstacle}", UserWarning)
    return best


class _Cutter:
    def __init__(
        self,
        model: Model,
        table: OperatorTable,
        feeds: Values,
        load: Callable[[Model], Callable[[Values], Values]],
    ) -> None:
        self.parts, self.feeds, self.load = Parts(model, table), feeds, load
        self.made = scopes.producers(model.graph)
        typed = annotated(model, table, strict=False).graph
        self.infos: dict[str, ValueInfo] = {x.name: x for x in (*typed.value_infos, *typed.outputs)}

    def with_only(self, nodes: Sequence[Node]) -> tuple[Model, Values]:
        """A model of these nodes, and its feeds."""
        own = {name for node in nodes for name in node.outputs}
        read = dict.fromkeys(name for node in nodes for name in scopes.reads(node))
        cuts = [name for name in read if name in self.made and name not in own]
        values = self.load(self.parts.giving(cuts))(self.feeds) if cuts else {}
        inputs = [self._described(name, values[name]) for name in cuts]
        outputs = [self.infos.get(name) or ValueInfo(name) for name in self._ends(nodes, set(read))]
        part = extracted(self.parts.model, self.parts.table, inputs, outputs, keeps_inputs=True)
        feeds = self.feeds | values
        return part, {x.name: feeds[x.name] for x in part.graph.inputs if x.name in feeds}

    def _ends(self, nodes: Sequence[Node], read: set[str]) -> list[str]:
        """What the rest of the model took from these nodes, and what nothing takes at all."""
        graph, kept = self.parts.graph, set(map(id, nodes))
        wanted = {x for node in graph.nodes if id(node) not in kept for x in scopes.reads(node)}
        wanted.update(scopes.results(graph))
        ends = []
        for node in nodes:
            names = [name for name in node.outputs if name]
            is_idle = wanted.isdisjoint(names) and read.isdisjoint(names)
            ends += names[:1] if is_idle else [name for name in names if name in wanted]
        return ends

    def _described(self, name: str, value: Any) -> ValueInfo:
        """Symbols stay, since a fault may need them."""
        info = self.infos.get(name)
        is_sequence = isinstance(value, list)  # an empty one would not tell its type
        if info and (is_sequence or declared.extents(info.type) is not None):
            return info
        return ValueInfo(name, type_of(value))
