"""A Python function as a pattern. It is traced for each opset, as operators differ between them."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

from onnxmodel.analysis import scopes
from onnxmodel.builder.fragments import Trace, trace
from onnxmodel.builder.references import AttributeRef
from onnxmodel.builder.versions import MissingOperatorError
from onnxmodel.errors import BuildError
from onnxmodel.ir.enums import AttributeType
from onnxmodel.ir.graph import Node


class Pattern:
    def __init__(self, fn: Callable[..., Any]) -> None:
        parameters = list(inspect.signature(fn).parameters.values())
        if not parameters or any(p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in parameters):
            raise BuildError("a pattern takes op and then its inputs, with no *args or **kwargs")
        self.inputs = [p.name for p in parameters[1:] if p.kind is not p.KEYWORD_ONLY]
        self._attributes = [p.name for p in parameters if p.kind is p.KEYWORD_ONLY]
        references = {
            name: AttributeRef(name, AttributeType.UNDEFINED) for name in self._attributes
        }
        self._fn = functools.partial(fn, **references)
        self._traces: dict[object, Trace | None] = {}

    def at(self, opsets: Mapping[str, int]) -> Trace | None:
        """`None` if these opsets lack one of its operators, so that nothing can match."""
        if (key := frozenset(opsets.items())) not in self._traces:
            try:
                self._traces[key] = self._checked(trace(self._fn, self.inputs, opsets))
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
        reached: set[str] = set()
        for result in traced.results:
            own = _upstream(result, makers)
            if reached and reached.isdisjoint(own):
                raise BuildError("each result of a pattern must share a value with one before it")
            reached |= own
        nodes = [node for node in traced.nodes if not reached.isdisjoint(node.outputs)]
        bound = {a.ref_attr_name for node in nodes for a in node.attributes}
        literals = (x for name, x in traced.literals.items() if name in reached)
        bound |= {x.name for x in literals if isinstance(x, AttributeRef)}
        unused = [x for x in self.inputs if x not in reached]
        if unused := [*unused, *(x for x in self._attributes if x not in bound)]:
            raise BuildError(f"the pattern does not use {scopes.listing(unused)}")
        return traced._replace(nodes=nodes)


def _upstream(name: str, makers: Mapping[str, Node]) -> set[str]:
    found, pending = {name}, [name]
    while pending:
        node = makers.get(pending.pop())
        new = set(node.inputs if node else ()) - found - {""}
        found |= new
        pending += new
    return found
