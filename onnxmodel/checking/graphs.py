"""Rules for graphs and functions: names, order, single assignment and known operators."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping, Sequence

from onnxmodel.analysis import scopes
from onnxmodel.analysis.functions import FunctionKey, function_key
from onnxmodel.checking.problem import Findings, repeats, under
from onnxmodel.checking.signature_rules import check_signature, misspelling
from onnxmodel.inference.definitions import OperatorTable, Source
from onnxmodel.ir.graph import Graph, Node, ValueInfo
from onnxmodel.ir.model import Function
from onnxmodel.ir.traversal import locate
from onnxmodel.ir.types import OpaqueType, ShapedType, ValueType
from onnxmodel.ops import signatures, special
from onnxmodel.ops.ir_versions import FREE_INITIALIZERS_SINCE
from onnxmodel.ops.opsets import CLOSED_DOMAINS, PREVIEW_DOMAINS, STANDARD_DOMAINS, canonical_domain


class BodyChecker:
    """Checks a main graph or a function, and the subgraphs in it.

    Args:
        opsets: The imports, or `None` for a graph that stands alone and so has none.
        references: The attributes that may be referred to, or `None` if that is not known.
    """

    def __init__(
        self,
        table: OperatorTable,
        opsets: Mapping[str, int] | None,
        ir_version: int,
        functions: Mapping[FunctionKey, Function],
        references: Collection[str] | None,
    ) -> None:
        self.table = table
        self.opsets = opsets
        self.ir_version = ir_version
        self.functions = functions
        self.references = references
        self.visible: set[str] = {""}
        self._sound_forms: set[Hashable] = set()

    def graph(self, graph: Graph, is_main: bool) -> Findings:
        if not graph.name:
            yield "name", "the graph has no name"
        for field in ("inputs", "outputs"):
            for index, info in enumerate(getattr(graph, field)):
                yield from under(f"{field}[{index}]", _port(info, is_main))
        yield from repeats("inputs", (info.name for info in graph.inputs), "input")
        yield from self._initializers(graph)
        yield from self.body(graph)

    def _initializers(self, graph: Graph) -> Findings:
        inputs, seen = {info.name for info in graph.inputs}, set()
        for field in ("initializers", "sparse_initializers"):
            for index, tensor in enumerate(getattr(graph, field)):
                path, name = f"{field}[{index}]", tensor.name
                if not name:
                    yield path, "the initializer has no name"
                elif name in seen:
                    yield path, f"the initializer {name!r} is given more than once"
                elif self.ir_version < FREE_INITIALIZERS_SINCE and name not in inputs:
                    when = f"before IR version {FREE_INITIALIZERS_SINCE}"
                    yield path, f"{when}, the initializer {name!r} must be an input too"
                seen.add(name)

    def body(self, body: scopes.Body) -> Findings:
        # All scopes share one set of visible names. What this one adds is taken out at its end.
        visible, own = self.visible, set(scopes.given(body))
        added = list(own - visible)
        visible.update(added)
        made: dict[str, int] | None = None
        for index, node in enumerate(body.nodes):
            found = self.node(node)
            if not visible.issuperset(node.inputs):
                made = scopes.producers(body) if made is None else made
                found += self._unready(node, made)
            for place, name in enumerate(node.outputs):
                if name and name in visible:
                    found.append((f"outputs[{place}]", f"the value {name!r} is assigned twice"))
                    own.add(name)
                elif name:
                    visible.add(name)
                    added.append(name)
            if found:
                yield from under(f"nodes[{index}]", found)
        yield from _node_names(body.nodes)
        own.update(added)
        yield from self._results(body, own)
        visible.difference_update(added)

    def _results(self, body: scopes.Body, own: set[str]) -> Findings:
        for index, name in enumerate(scopes.results(body)):
            if name and name not in own:
                hint = "; pass an outer value through Identity" if name in self.visible else ""
                message = f"nothing in {body.name!r} makes the output {name!r}{hint}"
                yield f"outputs[{index}]", message

    def _unready(self, node: Node, made: Mapping[str, int]) -> Findings:
        for place, name in enumerate(node.inputs):
            if name not in self.visible:
                why = f"is made later, by nodes[{made[name]}]" if name in made else "is not defined"
                yield f"inputs[{place}]", f"the value {name!r} {why}"

    def node(self, node: Node) -> list[tuple[str, str]]:
        # A model has few forms of node, each many times over, so a sound one is checked once.
        attributes = [(a.name, a.type, a.ref_attr_name) for a in node.attributes]
        form = function_key(node), len(node.inputs), len(node.outputs), *attributes
        is_plain = "" not in node.inputs and "" not in node.outputs
        if is_plain and form in self._sound_forms:
            return []
        found = [*self._operator(node), *self._attributes(node)]
        if any(attribute.type in scopes.HOLD_GRAPHS for attribute in node.attributes):
            found += self._subgraphs(node)
        elif is_plain and not found:
            self._sound_forms.add(form)
        return found

    def _attributes(self, node: Node) -> Findings:
        yield from repeats("attributes", (a.name for a in node.attributes), "attribute")
        for index, attribute in enumerate(node.attributes):
            name = attribute.ref_attr_name
            if name and self.references is not None and name not in self.references:
                yield f"attributes[{index}]", f"no enclosing function has an attribute {name!r}"

    def _subgraphs(self, node: Node) -> Findings:
        for path, graph in locate(node, Graph, nested=False):
            yield from under(path, self.graph(graph, is_main=False))
            if not node.domain and self.ir_version >= FREE_INITIALIZERS_SINCE:
                yield from under(path, _initialized_inputs(graph))

    def _operator(self, node: Node) -> Findings:
        domain = canonical_domain(node.domain)
        if not node.inputs and not node.outputs:
            yield "", "the node has no inputs and no outputs"
        if not node.op_type:
            yield "op_type", "the node has no operator"
        elif node.domain == "ai.onnx":
            yield "domain", "a node of the standard domain must have '' as its domain"
        elif self.opsets is None:
            return
        elif domain not in self.opsets:
            yield "domain", f"no opset is imported for the domain {domain!r}"
        else:
            yield from self._against_the_table(node, self.opsets[domain])

    def _against_the_table(self, node: Node, opset: int) -> Findings:
        domain, op_type = node.domain, node.op_type
        definition = self.table.find(domain, op_type, opset)
        source = definition and definition.source
        is_call = source is not Source.STANDARD and function_key(node) in self.functions
        if source not in (Source.STANDARD, Source.USER) and self._must_be_specified(node):
            yield "op_type", _why_unknown(domain, op_type, opset, source is Source.RUNTIME)
        elif is_call or (source is Source.RUNTIME and not domain):
            return  # the old experimental operators differ from one exporter to the next
        elif definition:
            yield from check_signature(node, definition.signature)
        elif domain and (problem := misspelling(self.table, domain, op_type, opset)):
            yield "op_type", problem

    def _must_be_specified(self, node: Node) -> bool:
        if node.domain in PREVIEW_DOMAINS:
            return function_key(node) not in self.functions
        is_experimental = not node.domain and node.op_type in special.EXPERIMENTAL
        return node.domain in CLOSED_DOMAINS and not is_experimental


def _why_unknown(domain: str, op_type: str, opset: int, is_of_runtime: bool) -> str:
    if is_of_runtime:
        later = signatures.exists(domain, op_type)
        start = (
            signatures.why_missing(domain, op_type, opset)
            if later
            else f"{op_type} is not standard"
        )
        return f"{start}; it is onnxruntime's own, and other runtimes may refuse it"
    if domain in STANDARD_DOMAINS or signatures.exists(domain, op_type):
        return signatures.why_missing(domain, op_type, opset)
    return f"there is no operator {op_type!r} in {domain}"


def _node_names(nodes: Sequence[Node]) -> Findings:
    first: dict[str, int] = {}
    for index, node in enumerate(nodes):
        if node.name and first.setdefault(node.name, index) != index:
            yield f"nodes[{index}].name", f"nodes[{first[node.name]}] is named {node.name!r} too"


def _initialized_inputs(graph: Graph) -> Findings:
    """A standard operator feeds every input of its subgraphs, so none can have a default."""
    constants = {tensor.name for tensor in scopes.constants(graph)}
    for index, info in enumerate(graph.inputs):
        if info.name in constants:
            yield f"inputs[{index}]", f"the subgraph's input {info.name!r} is an initializer too"


def _port(info: ValueInfo, is_main: bool) -> Findings:
    if not info.name:
        yield "name", "the value has no name"
    if not is_main:
        return
    if info.type is None or type(info.type) is ValueType:
        yield "type", f"{info.name!r} needs a type, as it enters or leaves the main graph"
    elif isinstance(info.type, OpaqueType) and not info.type.name:
        yield "type.name", f"{info.name!r} has an opaque type with no name"
    elif isinstance(info.type, ShapedType) and info.type.shape is None:
        yield "type.shape", f"{info.name!r} needs a shape, as it enters or leaves the main graph"
