"""A Python function as a pattern. It is traced for each opset, as operators differ between them."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

from onnxmodel.analysis import scopes
from onnxmodel.builder.fragments import Trace, trace
from onnxmodel.builder.tracing.references import OTHER_ATTRIBUTES, AttributeRef
from onnxmodel.builder.versions import MissingOperatorError
from onnxmodel.errors import BuildError
from onnxmodel.inference.definitions import OperatorTable
from onnxmodel.ir.enums import AttributeType
from onnxmodel.ir.graph import Node


class Pattern:
    """A pattern's parameters, and its nodes at each opset.

    Attributes:
        keywords: The parameters that are bound to attributes and constants.
        others: That of them which stands as `**others`, if there is one.
        optional_inputs: Those that also match an input which is left out.
    """

    def __init__(self, fn: Callable[..., Any], table: OperatorTable) -> None:
        self.table = table
        parameters = list(inspect.signature(fn).parameters.values())
        if not parameters or any(p.kind is p.VAR_POSITIONAL for p in parameters):
            raise BuildError("a pattern takes op and then its inputs, with no *args")
        inputs = [p for p in parameters[1:] if p.kind not in (p.KEYWORD_ONLY, p.VAR_KEYWORD)]
        self.inputs = [p.name for p in inputs]
        self.keywords = [p.name for p in parameters if p.kind is p.KEYWORD_ONLY]
        self.others = next((p.name for p in parameters if p.kind is p.VAR_KEYWORD), None)
        self.optional_inputs = {p.name for p in inputs if self.others and p.default is None}
        references = {name: AttributeRef(name, AttributeType.UNDEFINED) for name in self.keywords}
        if self.others:
            references[OTHER_ATTRIBUTES] = AttributeRef(self.others, AttributeType.UNDEFINED)
            self.keywords.append(self.others)
        self._fn = functools.partial(fn, **references)
        self._traces: dict[object, Trace | None] = {}

    def at(self, opsets: Mapping[str, int]) -> Trace | None:
        """`None` if these opsets lack one of its operators, so that nothing can match."""
        key = frozenset(opsets.items())
        if key not in self._traces:
            try:
                self._traces[key] = self._checked(trace(self._fn, self.inputs, opsets, self.table))
            except MissingOperatorError:
                self._traces[key] = None
        return self._traces[key]

    def _checked(self, traced: Trace) -> Trace:
        makers = {name: node for node in traced.nodes for name in node.outputs}
        if any(name not in makers for name in traced.results):
            raise BuildError("a pattern must return the values that its nodes make")
        if any(map(scopes.subgraphs, traced.nodes)):
            raise BuildError(
                "a pattern cannot have a subgraph; bind it with a keyword-only parameter"
            )
        reached = _reached(traced.results, makers)
        traced = traced._replace(nodes=[x for x in traced.nodes if reached & set(x.outputs)])
        self._check_all_used(traced, reached)
        return traced

    def _check_all_used(self, traced: Trace, reached: set[str]) -> None:
        """A parameter that no node reads could never be given a value."""
        bound = keywords_in(traced, reached)
        unused = [name for name in self.inputs if name not in reached]
        unused += [name for name in self.keywords if name not in bound]
        if unused:
            raise BuildError(f"the pattern does not use {scopes.listing(unused)}")


def keywords_in(traced: Trace, names: set[str]) -> set[str]:
    """The keyword-only parameters that get their values where these names are matched."""
    nodes = (node for node in traced.nodes if not names.isdisjoint(node.outputs))
    found = {attribute.ref_attr_name for node in nodes for attribute in node.attributes}
    literals = (literal for name, literal in traced.literals.items() if name in names)
    return (found - {""}) | {x.name for x in literals if isinstance(x, AttributeRef)}


def _reached(results: list[str], makers: Mapping[str, Node]) -> set[str]:
    """All that the results come from. They must hang together, as a match grows from the first."""
    reached: set[str] = set()
    for result in results:
        own = upstream(result, makers)
        if reached and reached.isdisjoint(own):
            raise BuildError("each result of a pattern must share a value with one before it")
        reached |= own
    return reached


def upstream(name: str, makers: Mapping[str, Node]) -> set[str]:
    found, pending = {name}, [name]
    while pending:
        node = makers.get(pending.pop())
        new = set(node.inputs if node else ()) - found - {""}
        found |= new
        pending += new
    return found
