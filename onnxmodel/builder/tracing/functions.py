"""Python functions as local ONNX functions."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from onnxmodel.analysis.functions import function_key
from onnxmodel.builder.calling import node_inputs, node_parts
from onnxmodel.builder.scope import State
from onnxmodel.builder.tracing import bodies
from onnxmodel.builder.tracing.references import AttributeRef
from onnxmodel.errors import BuildError
from onnxmodel.inference.facts import UNKNOWN
from onnxmodel.ir.attribute import Attribute
from onnxmodel.ir.graph import Node
from onnxmodel.ir.model import Function
from onnxmodel.ir.sparse import SparseTensor
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.traversal import walk
from onnxmodel.operator_table.keyword_attributes import keyword_attributes
from onnxmodel.ops import signatures


def _constant_node(tensor: Tensor | SparseTensor) -> Node:
    attribute = "value" if isinstance(tensor, Tensor) else "sparse_value"
    return Node("Constant", [], [tensor.name], {attribute: tensor})


def register(state: State, function: Function) -> None:
    if state.functions.setdefault(function_key(function), function) != function:
        raise BuildError(f"another function is named {function.name!r} in {function.domain!r}")
    state.opsets.fix(function.domain, None)


class LocalFunction:
    """A function of the model. Calling it adds a node."""

    def __init__(
        self,
        state: State,
        fn: Callable[..., Any],
        name: str,
        domain: str,
        inputs: Sequence[str] | None = None,
    ) -> None:
        self._state = state
        parameters = inspect.signature(fn).parameters.values()
        if any(p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in parameters):
            raise BuildError("an ONNX function cannot take *args or **kwargs")
        self._kinds, self._required, defaults = keyword_attributes(fn, node_parts.attribute)
        input_names = [p.name for p in parameters if p.kind is not p.KEYWORD_ONLY]
        if inputs is not None:
            if isinstance(inputs, str) or len(inputs) != len(input_names):
                raise BuildError(f"inputs takes a name for each of {input_names}; got {inputs!r}")
            input_names = list(inputs)
        self._function = self._built(fn, name, domain, input_names, defaults)
        register(state, self._function)
        state.callables[domain, name] = self

    def _built(
        self,
        fn: Callable[..., Any],
        name: str,
        domain: str,
        input_names: list[str],
        defaults: dict[str, Attribute],
    ) -> Function:
        """Run the Python function once, on values of no type."""
        state = self._state
        with state.entering(None) as scope:
            inputs = [state.define(state.check_free(key), UNKNOWN) for key in input_names]
            references = {key: AttributeRef(key, kind) for key, kind in self._kinds.items()}
            outputs = bodies.finish_results(state, fn(*inputs, **references), inputs)
        # A function has no initializers.
        constants = map(_constant_node, scope.unit.used_constants(scope.nodes, ()))
        return Function(
            name,
            input_names,
            [value.name for value in outputs],
            [*constants, *scope.nodes],
            domain=domain,
            opset_imports=state.opsets.imports(scope.nodes),
            attribute_names=[key for key in self._kinds if key not in defaults],
            attribute_defaults=defaults.values(),
            value_infos=scope.written_infos(input_names),
        )

    def __call__(
        self, *inputs: Any, name: str = "", outputs: node_parts.Outputs = None, **attributes: Any
    ) -> Any:
        try:
            return self._add(inputs, name, outputs, attributes)
        except BuildError as error:
            error.args = (f"{self._state.naming.label(self._function.name)}: {error}",)
            raise

    def _refuse_absent(self, absent: set[str]) -> None:
        """An input may be left out only if the body passes it on to optional ones."""
        if not absent:
            return
        for node in walk(self._function, Node):
            definition = self._state.main.context.definition(node)
            if definition is None:
                continue
            signature = definition.signature
            for index, name in enumerate(node.inputs):
                if name in absent and signatures.at(signature.inputs, index).mark != "?":
                    raise BuildError(f"the input {name!r} is required, by {node.op_type}")

    def _add(
        self, inputs: Any, name: str, outputs: node_parts.Outputs, keywords: dict[str, Any]
    ) -> Any:
        state, function = self._state, self._function
        metadata = node_parts.taken_metadata(keywords)
        by_name = [keywords.pop(key) for key in function.inputs[len(inputs) :] if key in keywords]
        inputs = [*inputs, *by_name]
        if len(inputs) != len(function.inputs):
            raise BuildError(f"takes {len(function.inputs)} inputs, but has {len(inputs)}")
        self._refuse_absent({n for n, x in zip(function.inputs, inputs, strict=True) if x is None})
        keywords = {key: value for key, value in keywords.items() if value is not None}
        node_parts.check_attributes(keywords, self._kinds, self._required)
        attributes = [node_parts.attribute(k, v, self._kinds[k]) for k, v in keywords.items()]
        # Not every consumer looks a default up, so the call spells it out.
        attributes += [a for a in function.attribute_defaults if a.name not in keywords]
        values = node_inputs.as_values(state, inputs, None)
        name = node_parts.node_name(state, function.name, name)
        names = node_parts.output_names(state, function.name, name, outputs, len(function.outputs))
        if len(names) != len(function.outputs):
            raise BuildError(f"gives {len(function.outputs)} outputs, not {len(names)}")
        node = node_parts.make_node(function.name, function.domain, name, values, names, attributes)
        node = node_parts.with_metadata(node, metadata)
        facts = node_parts.typed(state, node)
        node = state.generics.specialized(state.scope.context, node)
        return node_parts.append(state, node, facts)
