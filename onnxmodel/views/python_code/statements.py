"""The nodes of a main graph or a function, with their subgraphs, as statements."""

from __future__ import annotations

import collections
import contextlib
import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from attrs import Factory, define

from onnxmodel.analysis import scopes
from onnxmodel.builder.naming import Naming
from onnxmodel.errors import BuildError
from onnxmodel.ir.attribute import Attribute
from onnxmodel.ir.graph import Graph, Node
from onnxmodel.ir.model import Function
from onnxmodel.ir.sparse import SparseTensor
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.traversal import walk
from onnxmodel.views.python_code import node_calls
from onnxmodel.views.python_code.corrections import node_key
from onnxmodel.views.python_code.expressions import INDENT, Code, listed, literal, mapping
from onnxmodel.views.python_code.plain_classes import PlainClasses, is_bare
from onnxmodel.views.python_code.scope_blocks import NamedScope, arranged
from onnxmodel.views.python_code.variables import Variables, as_word, word_for_output

_DEEPEST_INDENT = 60 * len(INDENT)  # Python allows 100 levels


@define
class Script:
    """What all the statements of one piece of code share.

    Attributes:
        g: The builder.
        traces_subgraphs: Whether subgraphs are Python functions, and not plain graphs.
        node_keys: How many nodes a correction with each key would reach.
        functions: The model's functions that are defined so far, by domain and name.
    """

    g: Code
    plain: PlainClasses
    traces_subgraphs: bool
    node_keys: collections.Counter[tuple[str, ...]]
    functions: dict[tuple[str, str], Code] = Factory(dict)
    lines: list[str] = Factory(list)
    indent: str = ""

    def write(self, code: Code, end: str = "") -> None:
        self.lines += code.lines(self.indent, end)

    def skip_line(self) -> None:
        if self.lines and self.lines[-1] and not self.lines[-1].endswith(":"):
            self.lines.append("")

    @contextlib.contextmanager
    def block(self, header: Code) -> Iterator[None]:
        if len(self.indent) > _DEEPEST_INDENT:
            raise BuildError("the subgraphs nest too deeply for Python")
        self.write(header, ":")
        outer, self.indent = self.indent, self.indent + INDENT
        yield
        self.indent = outer


def with_parameters(
    function: Callable[..., Any], names: Iterable[str], keywords: Iterable[inspect.Parameter] = ()
) -> Callable[..., Any]:
    """Have a function show the builder the parameters that its `def` has in the code."""
    inputs = [inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in names]
    vars(function)["__signature__"] = inspect.Signature([*inputs, *keywords])
    return function


class Statements:
    """Writes one main graph or function.

    Attributes:
        values: The expression for each value, by its name in the model.
        references: The parameter for each attribute of the function.
    """

    def __init__(self, script: Script, body: Graph | Function, variables: Variables) -> None:
        self.script, self.variables = script, variables
        self.values: dict[str, Code] = {}
        self.references: dict[str, Code] = {}
        # These two follow the builder's own, to tell which names it makes up by itself.
        self._naming = Naming()
        self._node_names: set[str] = set()
        self._reads = collections.Counter(name for x in walk(body, Node) for name in x.inputs)
        self._reads.update(x.name for graph in walk(body, Graph) for x in graph.outputs)
        self._reads.update(scopes.results(body))
        self._held: list[tuple[Node, Code]] = []  # constants that may go inside the next call

    def assign(self, name: str, code: Code) -> None:
        """Put an input or an initializer in a variable."""
        variable = self.variables.new(as_word(name))
        self.values[name] = Code(code.value, variable)
        self.script.write(code.after(f"{variable} = "))

    def initializers(self, tensors: Iterable[Tensor | SparseTensor]) -> None:
        plain = self.script.plain
        for tensor in tensors:
            data = plain.operand(tensor) if isinstance(tensor, Tensor) else plain.code(tensor)
            name = [] if isinstance(data.value, Tensor | SparseTensor) else [literal(tensor.name)]
            self.assign(tensor.name, self.script.g.member("initializer").call(data, *name))
        self.script.skip_line()

    def nodes(self, nodes: Iterable[Node]) -> None:
        self._items(arranged(nodes, self._naming.path))

    def returned(self, names: Sequence[str]) -> tuple[Any, ...]:
        results = [self.values[name] for name in names]
        if len(results) == 1:
            self.script.write(results[0].after("return "))
        else:
            self.script.write(Code(None, "return (", results, ")"))
        return tuple(code.value for code in results)

    def _items(self, items: Iterable[Node | NamedScope]) -> None:
        for item in items:
            if isinstance(item, Node):
                self._node(item)
                continue
            self._release()
            scope = self.script.g.member("scope").call(literal(item.name))
            header = Code(None, f"with {scope}")
            with self.script.block(header), scope.value, self._naming.inside(item.name):
                self._items(item.items)
        self._release()

    def _node(self, node: Node) -> None:
        has_bodies = bool(scopes.subgraphs(node))
        if has_bodies:
            self._release()
        elif node.op_type != "Constant":
            self._take_held(node)
        attributes = {x.name: self._attribute(node, x) for x in node.attributes}
        names = self._names(node, has_bodies)
        script = self.script
        if node.metadata_props and script.node_keys[node_key(node)] > 1:
            # Other nodes have theirs among the corrections, where it is out of the way.
            names["metadata_props"] = mapping((k, literal(v)) for k, v in node.metadata_props)
        inputs = self._inputs(node)
        code = node_calls.call(script.g, script.functions, node, inputs, attributes, names)
        made_up = "" if "name" in names else self._naming.node(node.op_type, self._node_names)
        self._node_names.add(made_up or node.name)
        is_constant = node.op_type == "Constant" and len(node.outputs) == 1
        if is_constant and not names and self._reads[node.outputs[0]] == 1:
            self._held.append((node, code))
        else:
            self._release()
            self._assign_outputs(node, code)

    def _take_held(self, node: Node) -> None:
        """Move constants into a call, as far as Python then makes them in the same order."""
        for name in reversed(node.inputs):
            if self._held and self._held[-1][0].outputs == (name,):
                self.values[name] = self._held.pop()[1]
        self._release()

    def _release(self) -> None:
        for node, code in self._held:
            self._assign_outputs(node, code)
        self._held.clear()

    def _assign_outputs(self, node: Node, code: Code) -> None:
        results = code.value if isinstance(code.value, tuple) else (code.value,)
        targets = []
        for name, value in zip(node.outputs, results, strict=True):
            targets.append(self.variables.new(word_for_output(node, name)) if name else "_")
            self.values[name] = Code(value, targets[-1])
        self.script.write(code.after(f"{', '.join(targets)} = ") if targets else code)

    def _inputs(self, node: Node) -> list[Code]:
        inputs = [self.values[name] if name else literal(None) for name in node.inputs]
        if inputs and not node.inputs[-1] and node_calls.is_standard(node):
            inputs[-1] = literal("")  # a last `None` would be dropped
        return inputs

    def _names(self, node: Node, has_bodies: bool) -> dict[str, Code]:
        """`name=` and `outputs=`, unless the open scope gives the same."""
        keywords = {}
        # A node is named later than those in its subgraphs, so its turn is not known yet.
        name = "" if has_bodies else self._naming.node(node.op_type, self._node_names)
        # The builder refuses a second node of one name. That one is renamed by a correction.
        if node.name not in ("", name) and node.name not in self._node_names:
            name = node.name
            keywords["name"] = literal(name)
        count, path = len(node.outputs), self._naming.path
        made_up = tuple(f"{name}_output_{place}" for place in range(count))
        if not path or not name.startswith(path) or node.outputs != made_up:
            keywords["outputs"] = literal(node.outputs[0] if count == 1 else [*node.outputs])
        elif count != 1:
            keywords["outputs"] = literal(count)
        return keywords

    def _attribute(self, node: Node, attribute: Attribute) -> Code:
        if attribute.ref_attr_name in self.references:
            return self.references[attribute.ref_attr_name]
        is_subgraph = isinstance(attribute.value, Graph) and is_bare(attribute)
        if is_subgraph and self.script.traces_subgraphs:
            return self._subgraph(attribute.name, attribute.value)
        return node_calls.attribute_value(self.script.plain, node, attribute)

    def _subgraph(self, key: str, graph: Graph) -> Code:
        """The `def` is written when the builder runs it, which is before the call is written."""
        script, plain = self.script, self.script.plain
        variable = self.variables.new(as_word(key))
        parameters = [self.variables.new(as_word(x.name)) for x in graph.inputs]
        ports = {"output_types": listed(plain.code(x.type) for x in graph.outputs)}
        if graph.inputs:
            ports = {"inputs": mapping((x.name, plain.code(x.type)) for x in graph.inputs), **ports}
        decorator = script.g.member("subgraph").call(literal(graph.name or key), **ports)

        def body(*inputs: Any) -> Any:
            script.skip_line()
            script.write(decorator.after("@"))
            codes = [*map(Code, inputs, parameters)]
            self.values.update(zip((x.name for x in graph.inputs), codes, strict=True))
            with script.block(Code(None, f"def {variable}(", codes, ")")):
                self.initializers(graph.initializers)
                self.nodes(graph.nodes)
                results = self.returned(scopes.results(graph))
            script.skip_line()
            return results

        return Code(decorator.value(with_parameters(body, parameters)), variable)
