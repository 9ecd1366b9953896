"""How two models differ, on one screen."""

from __future__ import annotations

import collections
import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from onnxmodel.comparing.difference import Difference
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
    """The interface first, then what the models are made of, then their weights."""

    inputs: list[Change]
    outputs: list[Change]
    opsets: list[Change]
    operators: list[Change]
    bytes_by_type: list[Change]
    weights: list[Difference]
    kinds: dict[str, int]


def overview(a: Model, b: Model, differences: list[Difference]) -> Overview:
    graphs = [model.graph or Graph() for model in (a, b)]
    ports = [
        _changes(*({x.name: x.type for x in getattr(graph, field)} for graph in graphs))
        if any(d.path.startswith(f"graph.{field}") for d in differences)
        else []
        for field in ("inputs", "outputs")
    ]
    operators = _changes(*(collections.Counter(_operators(model)) for model in (a, b)))
    operators.sort(key=lambda change: -abs(change.b - change.a))
    weights = sorted((d for d in differences if d.kind == "values"), key=_badness, reverse=True)
    kinds = collections.Counter[str](difference.kind for difference in differences)
    sizes = _changes(_bytes_by_type(a), _bytes_by_type(b))
    return Overview(
        ports[0], ports[1], _changes(a.opsets, b.opsets), operators, sizes, weights, dict(kinds)
    )


def _operators(model: Model) -> Iterator[str]:
    return (".".join(filter(None, (node.domain, node.op_type))) for node in walk(model, Node))


def _bytes_by_type(model: Model) -> collections.Counter[str]:
    totals = collections.Counter[str]()
    for tensor in walk(model, Tensor):
        totals[str(tensor.dtype)] += tensor.nbytes
    return totals


def _changes(*sides: Mapping[str, Any]) -> list[Change]:
    a, b = sides
    absent = 0 if isinstance(a, collections.Counter) else None
    pairs = (Change(name, a.get(name, absent), b.get(name, absent)) for name in {**a, **b})
    return [change for change in pairs if change.a != change.b]


def _badness(difference: Difference) -> float:
    """An error that is not a number, or could not be measured, may be the worst."""
    error = difference.max_error
    return math.inf if error is None or math.isnan(error) else error
