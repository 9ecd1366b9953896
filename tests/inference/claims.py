"""Holding what `infer_shapes` claims against the values of a run in onnxruntime."""

import re

import numpy as np

import onnxmodel as om
from onnxmodel.inference.annotation import Annotator
from onnxmodel.inference.model_typing import type_model
from tests import oracle
from tests.operator_table.entries import TABLE


def without_declared_shapes(model):
    """The model with nothing said of any shape but those of its inputs."""

    def bare(info):
        return om.transform(info, om.TensorType, lambda known: om.replace(known, shape=None))

    def clear(graph):
        return om.replace(graph, outputs=map(bare, graph.outputs), value_infos=())

    return om.transform(model, om.Graph, clear)


def run_every_value(model):
    """A function from feeds to each value that a node of the main graph makes."""
    names = [name for node in model.graph.nodes for name in node.outputs if name]
    graph = om.replace(model.graph, outputs=map(om.ValueInfo, names), value_infos=())
    session = oracle.session(om.replace(model, graph=graph))
    return lambda feeds: dict(zip(names, session.run(names, feeds), strict=True))


def input_sizes(model, feeds):
    tensors = [x for x in model.graph.inputs if isinstance(x.type, om.TensorType)]
    arrays = [(x.shape, feeds[x.name]) for x in tensors if x.name in feeds and x.shape]
    pairs = (pair for shape, array in arrays for pair in zip(shape, array.shape, strict=True))
    return {extent: size for extent, size in pairs if isinstance(extent, str)}


def claims_of(model):
    graph = om.infer_shapes(model, strict=True).graph
    return {info.name: info.type for info in (*graph.value_infos, *graph.outputs)}


def sure_claims_of(model):
    """What edits go by, which holds even if a pool has no room or a loop makes no turn."""
    context = type_model(model, TABLE, gets_annotated=False)
    graph = Annotator(model, context, adds=True).annotated().graph
    return {info.name: info.type for info in (*graph.value_infos, *graph.outputs)}


def evaluate(extent, sizes):
    if isinstance(extent, int) or extent in sizes:
        return sizes.get(extent, extent)
    return eval(extent, {"__builtins__": {}, "min": min, "max": max}, sizes)


def wrong_claims(claims, values, given):
    """Each claim that a run contradicts. A new symbol is bound where it is first met."""
    sizes, wrong = dict(given), []
    pairs = [pair for name, value in values.items() for pair in _tensors(name, claims, value)]
    for _, known, array in pairs:
        for extent, size in zip(known.shape or (), array.shape, strict=False):
            if isinstance(extent, str) and extent.isidentifier():
                sizes.setdefault(extent, size)
    for name, known, array in pairs:
        if not _fits(known, array, sizes):
            wrong.append(f"{name}: {known} is {array.dtype}{list(array.shape)} at {given}")
    return wrong


def _tensors(name, claims, value):
    known = claims.get(name)
    while isinstance(known, om.SequenceType | om.OptionalType):
        known = known.elem_type
    arrays = value if isinstance(value, list) else [value]
    if not isinstance(known, om.TensorType):
        return []
    return [(name, known, x) for x in arrays if isinstance(x, np.ndarray | np.generic)]


def _fits(known, array, sizes):
    is_native = known.dtype.bits and known.dtype.numpy().isbuiltin == 1
    if is_native and array.dtype != known.dtype.numpy():
        return False
    if known.shape is None:
        return True
    if len(known.shape) != array.ndim:
        return False
    pairs = zip(known.shape, array.shape, strict=True)
    return all(is_open(x, sizes) or evaluate(x, sizes) == size for x, size in pairs)


def is_open(extent, sizes):
    """Whether a dimension is unknown, or mentions a symbol that is not among `sizes`."""
    if not isinstance(extent, str) or extent in sizes:
        return extent is None
    return not set(re.findall(r"[^\W\d]\w*", extent)) <= {"min", "max", *sizes}


def is_exact(known, given):
    shape = getattr(known, "shape", None)
    return shape is not None and not any(is_open(x, given) for x in shape)


def computed_names(model):
    nodes = (node for node in model.graph.nodes if node.op_type != "Constant")
    return [name for node in nodes for name in node.outputs if name]
