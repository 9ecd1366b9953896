"""How two models differ, on one screen."""

from __future__ import annotations

import collections
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from onnxmodel.comparing.bulk import Tolerance
from onnxmodel.comparing.coverage import Coverage
from onnxmodel.comparing.difference import Difference
from onnxmodel.comparing.objects import value_differences, within
from onnxmodel.ir.graph import Graph, Node
from onnxmodel.ir.model import Model
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.traversal import walk


class Change(NamedTuple):
    """Something that the two models have differently. `None` is for the one that lacks it."""

    name: str
    a: Any
    b: Any


class Overview(NamedTuple):
    """The interface first, then what the models are made of, then their weights.

    Attributes:
        uncompared: For each model, how many of its tensors were not compared with another.
    """

    inputs: list[Change]
    outputs: list[Change]
    opsets: list[Change]
    operators: list[Change]
    bytes_by_type: list[Change]
    weights: list[Difference]
    kinds: dict[str, int]
    uncompared: list[int]


def overview(
    a: Model, b: Model, differences: list[Difference], coverage: Coverage, tolerance: Tolerance
) -> Overview:
    operators = _changes(_operators(a), _operators(b), absent=0)
    operators.sort(key=lambda change: -abs(change.b - change.a))
    weights = [difference for difference in differences if difference.kind == "values"]
    for path, x, y in coverage.retyped:
        weights += [within(x, x.name, found) for found in value_differences(path, x, y, tolerance)]
    return Overview(
        inputs=_ports("inputs", a, b, differences),
        outputs=_ports("outputs", a, b, differences),
        opsets=_changes(a.opsets, b.opsets),
        operators=operators,
        bytes_by_type=_changes(_bytes_by_type(a), _bytes_by_type(b), absent=0),
        weights=sorted(weights, key=_badness, reverse=True),
        kinds=dict(collections.Counter[str](difference.kind for difference in differences)),
        uncompared=[sum(1 for _ in walk(x, Tensor)) - coverage.compared for x in (a, b)],
    )


def _ports(field: str, a: Model, b: Model, differences: list[Difference]) -> list[Change]:
    """Empty if `diff` found nothing there, as when only names differ and those are ignored."""
    if not any(x.path == "graph" or x.path.startswith(f"graph.{field}") for x in differences):
        return []
    old, new = (getattr(model.graph or Graph(), field) for model in (a, b))
    return _changes({x.name: x.type for x in old}, {x.name: x.type for x in new})


def _operators(model: Model) -> collections.Counter[str]:
    return collections.Counter(map(_operator, walk(model, Node)))


def _operator(node: Node) -> str:
    name = ".".join(filter(None, (node.domain, node.op_type)))
    return f"{name}:{node.overload}" if node.overload else name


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
