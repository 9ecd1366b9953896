"""What is sure of the shape of an input that has a default.

A caller who feeds two inputs keeps to the symbols that they share. A default does not: it is
`[1, 4]` whatever the `N` of the other inputs is.
"""

from __future__ import annotations

import collections

from onnxmodel.analysis import scopes
from onnxmodel.ir.graph import ValueInfo
from onnxmodel.ir.model import Model
from onnxmodel.ir.record import patch, replace
from onnxmodel.ir.sharing import changed, each
from onnxmodel.ir.types import ShapedType, plain


def with_sure_inputs(model: Model) -> Model:
    """The model, with no size declared for an input that its default could belie."""
    graph = scopes.main_graph(model)
    defaults = {tensor.name: tensor.shape for tensor in scopes.constants(graph)}
    uses = collections.Counter(size for info in graph.inputs for size in _sizes(info) or ())

    def is_sure(size: int | str | None, own: int) -> bool:
        return uses[size] == 1 if isinstance(size, str) else size in (own, None)

    def loosened(info: ValueInfo) -> ValueInfo:
        declared, default = _sizes(info), defaults.get(info.name)
        if declared is None or default is None:
            return info
        shape = None
        if len(declared) == len(default):
            pairs = zip(declared, default, strict=True)
            shape = [size if is_sure(size, own) else None for size, own in pairs]
        assert isinstance(info.type, ShapedType)
        return info if shape == declared else patch(info, type=replace(info.type, shape=shape))

    return changed(model, graph=changed(graph, inputs=each(graph.inputs, loosened)))


def with_inputs_of(source: Model, edited: Model) -> Model:
    """Undo `with_sure_inputs`, after an edit that left the inputs alone."""
    graph = changed(scopes.main_graph(edited), inputs=scopes.main_graph(source).inputs)
    return changed(edited, graph=graph)


def _sizes(info: ValueInfo) -> list[int | str | None] | None:
    if not isinstance(info.type, ShapedType) or info.type.shape is None:
        return None
    return [plain(dim) for dim in info.type.shape]
