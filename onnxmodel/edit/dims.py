"""Changing the declared shapes of a model's inputs and outputs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar, cast

import numpy as np

from onnxmodel.analysis import scopes
from onnxmodel.edit import baked_sizes, stale_shapes
from onnxmodel.edit.editor.error_places import described, located_in
from onnxmodel.edit.stale_shapes import follows_from, symbols_of, without_shape
from onnxmodel.errors import BuildError, ShapeWarning, warn
from onnxmodel.inference.annotation import refreshed
from onnxmodel.inference.data_types import map_dims, shapes_clash
from onnxmodel.inference.declared import Extent, extents, with_extent
from onnxmodel.inference.definitions import OperatorTable
from onnxmodel.inference.model_typing import type_model
from onnxmodel.ir.graph import Graph, Node, ValueInfo
from onnxmodel.ir.model import Model
from onnxmodel.ir.record import replace
from onnxmodel.ir.sharing import changed, each
from onnxmodel.ir.traversal import transform, walk
from onnxmodel.ir.types import ShapedType, TensorType, plain
from onnxmodel.operator_table.current import current_table
from onnxmodel.ops import signatures

T = TypeVar("T", bound=Model | Graph)
Change = Mapping[int, Extent] | Sequence[Extent]


def set_dims(obj: T, dims: Mapping[str, Change | Extent], *, reshapes: bool = False) -> T:
    """Set dimensions, by symbol or by place.

    The shapes of outputs and inner values that follow from the old dimensions are inferred
    again. A lone `Graph` has no opset to infer by, so in one they are cleared.

    Args:
        obj: A model or a graph.
        dims: `{"batch": 2}` puts a number or another symbol wherever a symbol stands.
            `{"x": {0: "batch"}}` sets axes of an input or an output, and `{"x": [1, 3]}` its
            whole shape.
        reshapes: Where an input's size was a number, also rewrite the constants that hold that
            number, such as the target of a `Reshape`. A size that was 1 is taken for a batch:
            each row then gives what it would give alone. Without this, a node that holds to the
            old number gives a `ShapeWarning`.

    Returns:
        The model or graph with the new dimensions.

    Raises:
        BuildError: A name or an axis is unknown, or an input's initializer no longer fits. With
            `reshapes`, a size cannot be traced through a node, which the error names.

    Examples:
        >>> g = om.GraphBuilder()
        >>> g.output(g.op.Reshape(g.input("x", "float32", [1, 2, 2]), [1, 4]), "y")
        >>> om.set_dims(g.model(), {"x": {0: "batch"}}, reshapes=True).graph.outputs[0].shape
        ('batch', 4)
    """
    table, placed = current_table(), _placed(obj, dims)
    if isinstance(placed, Model):
        placed = cast(T, _with_constants_seen_to(cast(Model, obj), placed, table, reshapes))
    elif reshapes:
        raise TypeError("reshapes=True needs a Model, since a lone Graph has no opset")
    result = _inferred(placed, dims, table)
    _warn_of_lost_symbols(scopes.main_graph(obj), scopes.main_graph(result), dims)
    if isinstance(obj, Model):
        _warn_of_disputed_sizes(obj, cast(Model, result), table)
    return result


def _with_constants_seen_to(old: Model, new: Model, table: OperatorTable, reshapes: bool) -> Model:
    changes = baked_sizes.new_sizes(old.graph.inputs, new.graph.inputs)
    if changes and reshapes:
        with located_in(old):
            return baked_sizes.freed(new, changes, table)
    if reshapes:
        warn("reshapes=True has no effect, as no axis of an input loses a number", UserWarning)
    elif changes and (pin := baked_sizes.pin_of(new, changes, table)):
        warn(f"{pin}; reshapes=True rewrites such constants where it can", ShapeWarning)
    return new


def _warn_of_lost_symbols(old: Graph, new: Graph, dims: Mapping[str, Change | Extent]) -> None:
    """An output's size follows from the inputs, whatever its symbol is set to."""
    free = symbols_of(old.inputs)
    for before, after in zip(old.outputs, new.outputs, strict=True):
        for symbol, found in zip(
            extents(before.type) or (), extents(after.type) or (), strict=False
        ):
            wanted = dims.get(symbol) if isinstance(symbol, str) and symbol not in free else None
            if isinstance(wanted, int) and found != wanted:
                reason = f"that size of {after.name!r} is {found}; set the inputs' sizes"
                warn(f"{symbol!r} does not become {wanted}, as {reason}", UserWarning)


def _warn_of_disputed_sizes(old: Model, new: Model, table: OperatorTable) -> None:
    """onnxruntime's own inference errs on a few windows, but only once their size is a number."""

    def disputed(model: Model) -> list[Node]:
        return type_model(model, table, assumes_nonempty=False).world.disputed

    # Typing takes time, and few models have such a window.
    at_risk = any(x.get("ceil_mode") or x.get("output_padding") for x in walk(new, Node))
    if at_risk and (nodes := disputed(new)) and not disputed(old):
        cure = "; convert to opset 22 first" if nodes[0].get("ceil_mode") else ""
        warn(
            f"at this size, onnxruntime infers another shape for {described(nodes[0])} than it "
            f"computes, and may refuse the model{cure}",
            ShapeWarning,
        )


def with_dims(obj: T, dims: Mapping[str, Change | Extent], table: OperatorTable) -> T:
    """`set_dims` for a model that is only looked at, so its constants do not matter."""
    return _inferred(_placed(obj, dims), dims, table)


def _places(dims: Mapping[str, Change | Extent]) -> dict[str, Change]:
    return {name: cast(Change, x) for name, x in dims.items() if is_by_place(x)}


def _placed(obj: T, dims: Mapping[str, Change | Extent]) -> T:
    """With the new dimensions, and without the shapes that rested on the old."""
    places = _places(dims)
    symbols = {name: cast(Extent, x) for name, x in dims.items() if name not in places}
    _check_names(scopes.main_graph(obj), places, symbols)
    obj = _with_symbols(obj, symbols) if symbols else obj
    obj = _with_places(obj, places) if places else obj
    # A symbol may stand in any input, so then all of them are checked.
    _check_initializers(scopes.main_graph(obj), None if symbols else dims.keys())
    return obj


def _inferred(obj: T, dims: Mapping[str, Change | Extent], table: OperatorTable) -> T:
    if isinstance(obj, Graph):
        return obj
    model, places = refreshed(cast(Model, obj), table), _places(dims)
    graph = scopes.main_graph(model)
    # What the caller gave for an output goes before what was inferred.
    outputs = each(graph.outputs, lambda info: _as_placed(info, places))
    return cast(T, changed(model, graph=changed(graph, outputs=outputs)))


def takes_dim(model: Model, name: str, change: Change | Extent) -> bool:
    """Whether the model has the symbol, input or output that this entry of `dims` names."""
    graph = model.graph or Graph()
    if is_by_place(change):
        return any(info.name == name for info in (*graph.inputs, *graph.outputs))
    return name in symbols_of(walk(graph, ValueInfo))


def is_by_place(change: object) -> bool:
    return isinstance(change, Iterable) and not isinstance(change, str)


def _check_names(graph: Graph, places: Mapping[str, Change], symbols: Mapping[str, Extent]) -> None:
    if unknown := places.keys() - {info.name for info in (*graph.inputs, *graph.outputs)}:
        raise BuildError(f"there is no input or output named {scopes.listing(sorted(unknown))}")
    known = symbols_of(walk(graph, ValueInfo)) if symbols else frozenset()
    if unknown := symbols.keys() - known:
        hint = signatures.nearest(min(unknown), known)
        if "=" in min(unknown):
            hint = "; give each symbol by itself, on the command line with a --dim of its own"
        raise BuildError(f"no shape has the symbol {scopes.listing(sorted(unknown))}{hint}")
    for symbol, extent in symbols.items():
        if isinstance(extent, int | np.integer) and extent < 0:
            raise BuildError(f"{symbol!r} cannot be {extent}; use None for any size")


def _check_initializers(graph: Graph, names: Iterable[str] | None) -> None:
    inputs = {info.name: info for info in graph.inputs if names is None or info.name in names}
    for tensor in scopes.constants(graph):
        info = inputs.get(tensor.name)
        if info and shapes_clash(info.type, TensorType(tensor.dtype, tensor.shape)):
            raise BuildError(
                f"the initializer of {tensor.name!r} has the shape {list(tensor.shape)}, which "
                "does not fit the new dimensions"
            )


def _with_symbols(obj: T, symbols: Mapping[str, Extent]) -> T:
    given = symbols_of(scopes.main_graph(obj).inputs)

    def change(dim: Any) -> Any:
        extent = plain(dim)
        if isinstance(extent, str) and extent in symbols:
            return with_extent(dim, symbols[extent])
        return with_extent(dim, None) if follows_from(extent, symbols, given) else dim

    def restate(info: ValueInfo) -> ValueInfo:
        new = map_dims(info, change)
        return info if new == info else new

    return transform(obj, ValueInfo, restate)


def _with_places(obj: T, places: Mapping[str, Change]) -> T:
    before = scopes.main_graph(obj).inputs
    inputs = each(before, lambda info: _as_placed(info, places))
    doubt = stale_shapes.after_new_dims(zip(before, inputs, strict=True))
    obj, _ = stale_shapes.forgotten(_with_graph(obj, inputs=inputs), doubt)
    graph, types = scopes.main_graph(obj), {info.name: info.type for info in inputs}

    def output(info: ValueInfo) -> ValueInfo:
        if info.name in types and info.name in places:
            return replace(info, type=types[info.name])
        return _as_placed(info, places)

    infos = each(graph.value_infos, lambda x: without_shape(x) if x.name in places else x)
    return _with_graph(obj, outputs=each(graph.outputs, output), value_infos=infos)


def _with_graph(obj: T, **fields: object) -> T:
    graph = changed(scopes.main_graph(obj), **fields)
    return cast(T, changed(obj, graph=graph) if isinstance(obj, Model) else graph)


def _as_placed(info: ValueInfo, places: Mapping[str, Change]) -> ValueInfo:
    return _resized(info, places[info.name]) if info.name in places else info


def _resized(info: ValueInfo, change: Change) -> ValueInfo:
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
        shape[axis] = with_extent(shape[axis], extent)
    return replace(info, type=replace(info.type, shape=shape))
