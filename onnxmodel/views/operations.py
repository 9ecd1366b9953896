"""Counting multiply-accumulates. Only products of matrices and convolutions count."""

from __future__ import annotations

import collections
import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from onnxmodel.errors import BuildError
from onnxmodel.inference import sizes
from onnxmodel.inference.context import Context
from onnxmodel.inference.facts import Dims
from onnxmodel.inference.node_site import ShapeError, Site, UnknownError, vagueness
from onnxmodel.inference.operators import MALFORMED
from onnxmodel.inference.sizes import Size, Speller
from onnxmodel.inference.whole import type_model
from onnxmodel.ir.graph import Graph, Node
from onnxmodel.ir.model import Model
from onnxmodel.ir.traversal import walk
from onnxmodel.ops.opsets import canonical_domain
from onnxmodel.rewriting.functions import inline_functions
from onnxmodel.views import text

_KNOWN_DOMAINS = ("", "com.microsoft")


def _result(site: Site) -> Dims:
    shape = site.context.fact(site.node.outputs[0]).shape
    if shape is None:
        raise UnknownError
    return shape


def _product(site: Site) -> Size:
    inner = site.shape(0)[-2 if site.get("transA") else -1]
    return math.prod(_result(site)) * inner


def _convolution(site: Site) -> Size:
    weight = site.shape(3 if site.node.op_type == "QLinearConv" else 1)
    places = site.shape(0) if site.node.op_type == "ConvTranspose" else _result(site)
    return math.prod(places) * math.prod(weight[1:])


def _recurrent(site: Site) -> Size:
    """Each weight is used once for each step and each sample."""
    weights = math.prod(site.shape(1)) + math.prod(site.shape(2))
    return math.prod(site.shape(0, rank=3)[:2]) * weights


def _einsum(site: Site) -> Size:
    terms = site.need("equation").replace(" ", "").partition("->")[0].split(",")
    if len(terms) == 1:
        return 0
    if len(terms) > 2:  # it depends on the order that a runtime chooses
        raise UnknownError
    extents: dict[object, Size] = {}
    for place, term in enumerate(terms):
        shape, (before, _, after) = site.shape(place), term.partition("...")
        # The axes under an ellipsis go by their place from its end, as they broadcast.
        labels = [*before, *range(len(before) + len(after) - len(shape), 0), *after]
        for label, size in zip(labels, shape, strict=True):
            extents[label] = sizes.broadcast(extents.get(label, 1), size)
    return math.prod(extents.values())


def _attention(site: Site) -> Size:
    """Two products: the queries with the keys, and the scores with the values."""
    if canonical_domain(site.node.domain):  # onnxruntime's kinds have other inputs and layouts
        raise UnknownError
    keys = site.shape(1)[-2] + (site.shape(4)[-2] if site.has(4) else 0)
    return (math.prod(site.shape(0)) + math.prod(_result(site))) * keys


_PRODUCTS = (
    "DynamicQuantizeMatMul FusedGemm FusedMatMul Gemm MatMul MatMulInteger MatMulIntegerToFloat "
    "MatMulNBits QGemm QLinearMatMul"
)
_CONVOLUTIONS = "Conv ConvInteger ConvTranspose DeformConv FusedConv QLinearConv"
_RULES: dict[str, Callable[[Site], Size]] = {
    **dict.fromkeys(_PRODUCTS.split(), _product),
    **dict.fromkeys(_CONVOLUTIONS.split(), _convolution),
    **dict.fromkeys(("DynamicQuantizeLSTM", "GRU", "LSTM", "RNN"), _recurrent),
    **dict.fromkeys(("Attention", "GroupQueryAttention", "MultiHeadAttention"), _attention),
    "Einsum": _einsum,
}


class Operations(NamedTuple):
    """Counts by operator, each a number or an expression, and the nodes that they leave out."""

    by_operator: dict[str, int | str]
    total: int | str
    uncounted: dict[str, int]


def _is_counted(node: Node) -> bool:
    return node.op_type in _RULES and canonical_domain(node.domain) in _KNOWN_DOMAINS


def operations(model: Model) -> Operations:
    counted = list(filter(_is_counted, walk(model, Node)))
    if not counted or model.graph is None:
        return Operations({}, 0, {})
    try:
        whole = inline_functions(model)
        context = type_model(whole)
    except BuildError:
        return Operations({}, 0, dict(collections.Counter(map(text.operator, counted))))
    tally = _Tally()
    tally.add(whole.graph, context, 1)
    speller = context.world.speller
    by_operator = {name: _spelled(terms, speller) for name, terms in sorted(tally.terms.items())}
    total = _spelled([term for terms in tally.terms.values() for term in terms], speller)
    return Operations(by_operator, total, dict(tally.uncounted))


class _Tally:
    def __init__(self) -> None:
        self.terms: dict[str, list[Size]] = {}
        self.uncounted = collections.Counter[str]()

    def add(self, graph: Graph, context: Context, runs: Size) -> None:
        """Count the nodes of a graph that runs `runs` times."""
        for index, node in enumerate(graph.nodes):
            site = Site(context, node, context.signature(node), [*map(context.fact, node.inputs)])
            if _is_counted(node):
                count = runs * _or_unknown(_RULES[node.op_type], site)
                if _is_unknown(count):
                    self.uncounted[text.operator(node)] += 1
                else:
                    self.terms.setdefault(text.operator(node), []).append(count)
            if context.inner:
                self._add_subgraphs(site, index, runs)

    def _add_subgraphs(self, site: Site, index: int, runs: Size) -> None:
        for attribute in site.node.attributes:
            inner = site.context.inner.get((index, attribute.name))
            if inner is None:
                continue
            turns = _or_unknown(partial(_turns, name=attribute.name, inner=inner), site)
            if turns != 0:
                self.add(attribute.value, inner, runs * turns)


def _is_unknown(size: Size) -> bool:
    """Whether a size has a symbol that is none of the inputs'."""
    has_new_symbol, _ = vagueness(size)
    return has_new_symbol


def _or_unknown(rule: Callable[[Site], Size], site: Site) -> Size:
    try:
        return rule(site)
    except (UnknownError, ShapeError, *MALFORMED):
        return sizes.new_size()


def _turns(site: Site, name: str, inner: Context) -> Size:
    """How often a subgraph runs for each run of its node."""
    op_type, first = site.node.op_type, site.scalar(0)
    if op_type == "If" and isinstance(first, int):
        return int(bool(first) == (name == "then_branch"))
    if op_type == "Loop" and isinstance(first, int | sizes.Expr):
        going = inner.fact(site.need("body").outputs[0].name).constant()
        starts = not site.has(1) or site.scalar(1) is True
        if starts and going is not None and going.all():
            return max(first, 0) if isinstance(first, int) else first
    if op_type == "Scan" and site.since >= 9:
        return _scanned(site)
    return sizes.new_size()


def _scanned(site: Site) -> Size:
    first = len(site.facts) - site.need("num_scan_inputs")
    axis: int = (site.get("scan_input_axes") or [0])[0]
    return site.shape(first)[axis]


def _spelled(terms: list[Size], speller: Speller) -> int | str:
    """A sum, which is written in parts if it is longer than one expression may be."""
    parts: list[Size] = [0]
    for term in terms:
        total = parts[-1] + term
        if _is_unknown(total):
            parts.append(term)
        else:
            parts[-1] = total
    if len(parts) == 1 and isinstance(parts[0], int):
        return parts[0]
    return "+".join(str(speller.spell(part)) for part in parts)
