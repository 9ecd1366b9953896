"""Changing the declared shapes of a model's inputs and outputs."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar, cast

import numpy as np

from onnxmodel.analysis import scopes
from onnxmodel.edit.editor import Editor
from onnxmodel.edit.inner_shapes import forget_inner_shapes, without_shape
from onnxmodel.errors import BuildError
from onnxmodel.inference import declared
from onnxmodel.inference.annotation import refreshed
from onnxmodel.inference.data_types import is_fixed, map_dims, shapes_clash
from onnxmodel.inference.declared import Extent, with_extent
from onnxmodel.inference.sizes.spelling import is_made_up
from onnxmodel.ir.graph import Graph, ValueInfo
from onnxmodel.ir.model import Function, Model
from onnxmodel.ir.record import replace
from onnxmodel.ir.sharing import changed, each
from onnxmodel.ir.traversal import transform, walk
from onnxmodel.ir.types import ShapedType, TensorType, plain
from onnxmodel.ops import signatures

T = TypeVar("T", bound=Model | Graph)
Change = Mapping[int, Extent] | Sequence[Extent]
_WORD = re.compile(r"[^\W\d]\w*")
_RANK = object()  # stands for the rank among the extents that no longer hold


def set_dims(obj: T, dims: Mapping[str, Change | Extent]) -> T:
    """Set dimensions, by symbol or by place.

    `{"batch": 2}` puts a number or another symbol wherever a symbol stands. `{"x": {0: "batch"}}`
    sets axes of an input or an output, and `{"x": [1, 3]}` its whole shape.

    The shapes of outputs and inner values that follow from the old dimensions are inferred
    again. A lone `Graph` has no opset to infer by, so in one they are cleared.

    Raises:
        BuildError: A name or an axis is unknown, or an input's initializer no longer fits.
    """
    places = {name: cast(Change, x) for name, x in dims.items() if _is_by_place(x)}
    symbols = {name: cast(Extent, x) for name, x in dims.items() if name not in places}
    _check_names(scopes.main_graph(obj), places, symbols)
    obj = _with_symbols(obj, symbols) if symbols else obj
    obj = _with_places(obj, places) if places else obj
    _check_initializers(scopes.main_graph(obj), dims.keys() if not symbols else None)
    if isinstance(obj, Graph):
        return obj
    model = refreshed(cast(Model, obj))
    graph = scopes.main_graph(model)
    # What the caller gave for an output goes before what was inferred.
    outputs = each(graph.outputs, lambda info: _as_placed(info, places))
    return cast(T, changed(model, graph=changed(graph, outputs=outputs)))


def _is_by_place(change: object) -> bool:
    return isinstance(change, Iterable) and not isinstance(change, str)


def _symbols_in(infos: Iterable[ValueInfo]) -> set[str]:
    extents = (extent for info in infos for extent in declared.extents(info.type) or ())
    return {extent for extent in extents if isinstance(extent, str)}


def _check_names(graph: Graph, places: Mapping[str, Change], symbols: Mapping[str, Extent]) -> None:
    if unknown := places.keys() - {info.name for info in (*graph.inputs, *graph.outputs)}:
        raise BuildError(f"there is no input or output named {scopes.listing(sorted(unknown))}")
    known = _symbols_in(walk(graph, ValueInfo)) if symbols else set()
    if unknown := symbols.keys() - known:
        hint = signatures.nearest(min(unknown), known)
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


def _mentions(extent: object, symbols: Iterable[object], given: set[str]) -> bool:
    """Whether a dimension may follow from some symbols. An input's own is only a name."""
    if not isinstance(extent, str) or extent in given:
        return False
    # A new symbol may stand for any expression. An extracted input may be called `a+b`.
    names = " ".join(symbol for symbol in symbols if isinstance(symbol, str))
    words = set(_WORD.findall(extent))
    return any(map(is_made_up, words - given)) or not words.isdisjoint(_WORD.findall(names))


def _with_symbols(obj: T, symbols: Mapping[str, Extent]) -> T:
    given = _symbols_in(scopes.main_graph(obj).inputs)

    def change(dim: Any) -> Any:
        extent = plain(dim)
        if isinstance(extent, str) and extent in symbols:
            return with_extent(dim, symbols[extent])
        return with_extent(dim, None) if _mentions(extent, symbols, given) else dim

    def restate(info: ValueInfo) -> ValueInfo:
        new = map_dims(info, change)
        return info if new == info else new

    return transform(obj, ValueInfo, restate)


def _with_places(obj: T, places: Mapping[str, Change]) -> T:
    editor, graph = Editor(obj), scopes.main_graph(obj)

    inputs = {info.name: _as_placed(info, places) for info in graph.inputs}
    dropped = {info.name: _dropped(info, inputs[info.name]) for info in graph.inputs}
    gone = set().union(*dropped.values())
    stale, steps = _downstream(editor, [name for name, extents in dropped.items() if extents])
    given = _symbols_in(inputs.values())

    def output(info: ValueInfo) -> ValueInfo:
        if info.name in inputs and info.name in places:
            return replace(info, type=inputs[info.name].type)
        return _as_placed(_loosened(info, gone, given) if info.name in stale else info, places)

    editor.reshell(
        editor.root,
        inputs=[_as_placed(info, places) for info in graph.inputs],
        outputs=[output(info) for info in graph.outputs],
        value_infos=[
            without_shape(x) if x.name in stale or x.name in places else x
            for x in graph.value_infos
        ],
    )
    for step in steps:  # runtimes need the ranks of a subgraph's ports
        forget_inner_shapes(editor, step, without_shape if _RANK in gone else _rank_only)
    result = cast(T, editor.freeze())
    if not stale or isinstance(result, Graph):
        return result
    # A function's value info may have been written for the old sizes of its calls.
    return transform(result, Function, lambda f: transform(f, ValueInfo, without_shape))


def _downstream(editor: Editor, names: list[str]) -> tuple[set[str], set[int]]:
    """The values of the main graph that depend on some others, and the nodes that make them."""
    readers: dict[str, list[int]] = {}
    for step in editor.steps(editor.root) if names else ():
        for name in editor.reads(step):
            readers.setdefault(name, []).append(step)
    found, steps = set(names), set[int]()
    while names:
        for step in readers.pop(names.pop(), ()):
            if step not in steps:
                steps.add(step)
                names += filter(None, editor.nodes[step].outputs)
                found.update(editor.nodes[step].outputs)
    return found, steps


def _as_placed(info: ValueInfo, places: Mapping[str, Change]) -> ValueInfo:
    return _with_dims(info, places[info.name]) if info.name in places else info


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
        shape[axis] = with_extent(shape[axis], extent)
    return replace(info, type=replace(info.type, shape=shape))


def _dropped(old: ValueInfo, new: ValueInfo) -> set[object]:
    """The numbers and symbols that other shapes may rest on, and that no longer hold."""
    shapes = [getattr(info.type, "shape", None) for info in (old, new)]
    before, after = ([*map(plain, shape or ())] for shape in shapes)
    if shapes[0] is not None and len(before) != len(after):
        return {_RANK}
    replaced = (a for a, b in zip(before, after, strict=False) if a != b)
    return {extent for extent in replaced if isinstance(extent, str) or is_fixed(extent)}


def _rank_only(info: ValueInfo) -> ValueInfo:
    return map_dims(info, lambda dim: with_extent(dim, None))


def _loosened(info: ValueInfo, gone: set[object], given: set[str]) -> ValueInfo:
    if _RANK in gone:
        return without_shape(info)
    # Any number in the shape may have been computed from a number that is gone.
    numbers_too = any(isinstance(extent, int) for extent in gone)

    def loosen(dim: Any) -> Any:
        extent = plain(dim)
        is_stale = extent in gone or _mentions(extent, gone, given)
        return (
            with_extent(dim, None) if is_stale or (numbers_too and isinstance(extent, int)) else dim
        )

    return map_dims(info, loosen)
