"""Adding up a model's multiply-accumulates, and listing the nodes whose count is not known."""

from __future__ import annotations

import collections
from collections.abc import Callable, Container, Mapping
from functools import partial
from typing import NamedTuple

from onnxmodel.analysis import scopes
from onnxmodel.analysis.functions import FunctionKey, function_key, functions_of
from onnxmodel.errors import BuildError
from onnxmodel.inference import sizes
from onnxmodel.inference.context import Context
from onnxmodel.inference.definitions import OperatorTable
from onnxmodel.inference.model_typing import type_model
from onnxmodel.inference.node_site import ShapeError, Site, UnknownError, vagueness
from onnxmodel.inference.operator_typing import MALFORMED
from onnxmodel.inference.sizes import Size, Speller
from onnxmodel.ir.graph import Graph, Node
from onnxmodel.ir.model import Model
from onnxmodel.ir.record import Message
from onnxmodel.ir.traversal import walk
from onnxmodel.ops.opsets import canonical_domain, opsets_of
from onnxmodel.rewriting.functions import with_functions_inlined
from onnxmodel.views import text


class Operations(NamedTuple):
    """Counts by operator, each a number or an expression, and the nodes that they leave out."""

    by_operator: dict[str, int | str]
    total: int | str
    uncounted: dict[str, int]


def operations(model: Model, table: OperatorTable) -> Operations:
    tally = _Tally(table, opsets_of(model), functions_of(model))
    if not any(map(tally.has_work, walk(model, Node))):
        return Operations({}, 0, {})
    try:
        whole = with_functions_inlined(model, table)
        context = type_model(whole, table)
    except BuildError:
        tally.leave_out(model)
        return Operations({}, 0, dict(tally.uncounted))
    tally = _Tally(table, opsets_of(whole), {})  # a call that is still there hides its body's work
    tally.add(whole.graph, context, 1)
    for training in whole.training_infos:
        tally.leave_out(training)
    speller = context.world.speller
    by_operator = {name: _spelled(terms, speller) for name, terms in sorted(tally.terms.items())}
    total = _spelled([term for terms in tally.terms.values() for term in terms], speller)
    return Operations(by_operator, total, dict(tally.uncounted))


class _Tally:
    def __init__(
        self, table: OperatorTable, opsets: Mapping[str, int], functions: Container[FunctionKey]
    ) -> None:
        self.table, self.opsets, self.functions = table, opsets, functions
        self.terms: dict[str, list[Size]] = {}
        self.uncounted = collections.Counter[str]()

    def has_work(self, node: Node) -> bool:
        """False for a call, and for an operator that is known to have no multiply-accumulates."""
        if function_key(node) in self.functions:
            return False
        domain = canonical_domain(node.domain)
        found = self.table.find(domain, node.op_type, self.opsets.get(domain, 0))
        return found is None or not found.is_reviewed or found.cost is not None

    def leave_out(self, part: Message) -> None:
        self.uncounted.update(map(text.operator, filter(self.has_work, walk(part, Node))))

    def add(self, graph: Graph, context: Context, runs: Size) -> None:
        """Count the nodes of a graph that runs `runs` times."""
        for index, node in enumerate(graph.nodes):
            site = Site(context, node, context.definition(node), [*map(context.fact, node.inputs)])
            if self.has_work(node):
                count = runs * _or_unknown(_cost, site)
                if _is_unknown(count):
                    self.uncounted[text.operator(node)] += 1
                else:
                    self.terms.setdefault(text.operator(node), []).append(count)
            self._add_subgraphs(site, index, runs)

    def _add_subgraphs(self, site: Site, index: int, runs: Size) -> None:
        for attribute in site.node.attributes:
            inner = site.context.inner.get((index, attribute.name))
            if inner is None:
                if attribute.type in scopes.HOLD_GRAPHS:
                    self.leave_out(attribute)
                continue
            turns = _or_unknown(partial(_turns, name=attribute.name, inner=inner), site)
            if turns != 0:
                self.add(attribute.value, inner, runs * turns)


def _cost(site: Site) -> Size:
    if site.definition is None or site.definition.cost is None:
        raise UnknownError
    return site.definition.cost(site)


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
