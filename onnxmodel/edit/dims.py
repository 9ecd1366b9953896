"""Changing the declared shapes of a model's inputs and outputs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar, cast

from onnxmodel.analysis import scopes
from onnxmodel.edit.index import GraphIndex
from onnxmodel.errors import BuildError
from onnxmodel.inference.data_types import map_dims, shapeless
from onnxmodel.ir.graph import Graph, ValueInfo
from onnxmodel.ir.model import Function, Model
from onnxmodel.ir.record import replace
from onnxmodel.ir.traversal import transform
from onnxmodel.ir.types import Dim, ShapedType, plain

T = TypeVar("T", bound=Model | Graph)
_RANK = object()  # stands for the rank among the extents that no longer hold
Extent = int | str | None
Change = Mapping[int, Extent] | Sequence[Extent]


def set_dims(obj: T, dims: Mapping[str, Change]) -> T:
    """Set dimensions of inputs and outputs: `{"x": {0: "batch"}}`, or a whole shape as a list.

    Shapes that were worked out from the old dimensions would now be wrong. So those of the
    inner values downstream are cleared, and outputs downstream keep only their rank, their
    other symbols and what `dims` gives them; after a change of rank, only the last.
    `infer_shapes` fills them in again.
    """
    graph = scopes.main_graph(obj)
    if unknown := dims.keys() - {info.name for info in (*graph.inputs, *graph.outputs)}:
        raise BuildError(f"there is no input or output named {scopes.listing(sorted(unknown))}")

    def apply(info: ValueInfo) -> ValueInfo:
        return _with_dims(info, dims[info.name]) if info.name in dims else info

    inputs = [apply(info) for info in graph.inputs]
    dropped = {new.name: _dropped(old, new) for old, new in zip(graph.inputs, inputs, strict=True)}
    stale = _downstream(graph, [name for name, extents in dropped.items() if extents])
    gone = set().union(*dropped.values())
    by_name = {info.name: info for info in inputs}
    graph = replace(
        graph,
        inputs=inputs,
        outputs=[
            replace(x, type=by_name[x.name].type)
            if x.name in by_name and x.name in dims
            else apply(_loosened(x, gone) if x.name in stale else x)
            for x in graph.outputs
        ],
        value_infos=[
            _cleared(x) if x.name in stale or x.name in dims else x for x in graph.value_infos
        ],
        nodes=[
            transform(n, ValueInfo, _cleared) if scopes.subgraphs(n) and stale & {*n.outputs} else n
            for n in graph.nodes
        ],
    )
    if isinstance(obj, Graph):
        return cast(T, graph)
    model = replace(obj, graph=graph)
    return (
        transform(model, Function, lambda f: transform(f, ValueInfo, _cleared)) if stale else model
    )


def _with_dims(info: ValueInfo, change: Change) -> ValueInfo:
    if not isinstance(info.type, ShapedType):
        raise BuildError(f"{info.name!r} is not a tensor")
    if not isinstance(change, Mapping):
        return replace(info, type=replace(info.type, shape=change))
    if info.type.shape is None:
        raise BuildError(f"the rank of {info.name!r} is unknown; give its whole shape as a list")
    shape = list(info.type.shape)
    for axis, extent in change.items():
        if not -len(shape) <= axis < len(shape):
            raise BuildError(f"{info.name!r} has rank {len(shape)}, so it has no axis {axis}")
        shape[axis] = _set(shape[axis], extent)
    return replace(info, type=replace(info.type, shape=shape))


def _set(dim: Any, extent: Extent) -> Any:
    return replace(dim, value=extent) if isinstance(dim, Dim) else extent


def _dropped(old: ValueInfo, new: ValueInfo) -> set[object]:
    """The numbers and symbols that other shapes may rest on, and that no longer hold."""
    shapes = [getattr(info.type, "shape", None) for info in (old, new)]
    before, after = ([*map(plain, shape or ())] for shape in shapes)
    if shapes[0] is not None and len(before) != len(after):
        return {_RANK}
    return {a for a, b in zip(before, after, strict=False) if a is not None and a != b}


def _downstream(graph: Graph, names: list[str]) -> set[str]:
    index, found = GraphIndex(graph), set(names)
    seen: set[int] = set()
    while names:
        for node in index.consumers(names.pop()):
            if id(node) not in seen:
                seen.add(id(node))
                names += filter(None, node.outputs)
                found.update(node.outputs)
    return found


def _cleared(info: ValueInfo) -> ValueInfo:
    return replace(info, type=shapeless(info.type) or info.type) if info.type else info


def _loosened(info: ValueInfo, gone: set[object]) -> ValueInfo:
    if _RANK in gone:
        return _cleared(info)
    numbers_too = any(isinstance(extent, int) for extent in gone)

    def loosen(dim: Any) -> Any:
        is_stale = plain(dim) in gone or (numbers_too and isinstance(plain(dim), int))
        return _set(dim, None) if is_stale else dim

    return map_dims(info, loosen)
