"""`GraphBuilder`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Self, Unpack, overload

from onnxmodel.analysis import scopes
from onnxmodel.builder.assembling import ModelFields, new_graph, new_model
from onnxmodel.builder.calling import literals, operands
from onnxmodel.builder.calling.lookup import adopted, named_definition, runtime_definition
from onnxmodel.builder.calling.node_parts import Outputs
from onnxmodel.builder.calling.operator_call import Call, restate, stated_types
from onnxmodel.builder.editing.draft import Draft
from onnxmodel.builder.editing.finishing import finished
from onnxmodel.builder.editing.opening import opened
from onnxmodel.builder.editing.requirements import with_requirements
from onnxmodel.builder.inline import copying
from onnxmodel.builder.operators import Operators
from onnxmodel.builder.ports import Ports, output_type, stated_type
from onnxmodel.builder.runtime_operators import RuntimeOperators
from onnxmodel.builder.scope import State, StoredArray
from onnxmodel.builder.tracing.bodies import DescribedBody
from onnxmodel.builder.tracing.functions import LocalFunction
from onnxmodel.builder.value import Operand, Value
from onnxmodel.builder.versions import DEFAULT_OPSET, Opsets
from onnxmodel.collector import paused_collector
from onnxmodel.errors import BuildError
from onnxmodel.inference import data_types, declared
from onnxmodel.inference.annotation import annotated
from onnxmodel.inference.definitions import Definition, OperatorTable
from onnxmodel.ir.data_types import DataTypeLike
from onnxmodel.ir.graph import Graph, ValueInfo
from onnxmodel.ir.model import Model
from onnxmodel.ir.record import replace
from onnxmodel.ir.sparse import SparseTensor
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.types import ShapeLike, ValueType
from onnxmodel.operator_table.current import current_table
from onnxmodel.ops import signatures
from onnxmodel.ops.opsets import STANDARD_DOMAINS, canonical_domain

Body = Callable[..., Any]


class GraphBuilder:
    """Builds a model by calling operators. A mistake raises `BuildError` at the call.

    Args:
        name: The graph's name.
        opset: The version of `ai.onnx`.
        opsets: The versions of other domains, such as `{"ai.onnx.ml": 3}`.
        infer: Raise where shapes clash, and write every value's shape into the model. Without
            it shapes are known all the same, but a clash is a `ShapeWarning`.

    Attributes:
        op: Has a method for each standard operator. Inputs go by position or by name, and
            attributes by name. `name=` names the node, and `outputs=` gives the number or
            the names of its outputs, and `metadata_props=` its metadata.
        ort: The same for onnxruntime's own operators.

    Examples:
        >>> g = om.GraphBuilder()
        >>> x = g.input("x", "float32", ["batch", 2])
        >>> g.output(g.op.Relu(x) + 1, "y")
        >>> [node.op_type for node in g.model().graph.nodes]
        ['Relu', 'Add']
    """

    def __init__(
        self,
        name: str = "graph",
        opset: int = DEFAULT_OPSET,
        *,
        opsets: Mapping[str, int] | None = None,
        infer: bool = False,
    ) -> None:
        if not name or not isinstance(name, str):
            advice = "; to change a model use from_model, and to copy it in, use inline"
            hint = advice if isinstance(name, Model | Graph) else ""
            raise BuildError(f"a graph needs a name as text, not {name!r:.60}{hint}")
        self._start(name, Opsets(opset, opsets or {}), current_table(), infer)

    def _start(self, name: str, opsets: Opsets, table: OperatorTable, infer: bool) -> None:
        self._name = name
        self._state = State(self, self.call, self._add_node, opsets, table, infer)
        self._ports = Ports(self._state)
        self._draft: Draft | None = None  # from the first change on, it holds the outputs
        self._opened: Model | None = None
        self.ort = RuntimeOperators(self._add_runtime_node)
        self.op = Operators(self.call, self.initializer, self.ort)

    @classmethod
    def from_model(cls, model: Model, *, infer: bool = False) -> Self:
        """Open a model to change it. `model()` keeps all that the changes do not touch.

        Args:
            model: The model, which itself stays as it is.
            infer: As for a new builder.

        Returns:
            A builder, in which `g["name"]` is any value of the main graph.

        Raises:
            BuildError: It is not a `Model`, or has no graph.

        Examples:
            >>> g = om.GraphBuilder()
            >>> g.output(g.op.Relu(g.input("x", "float32", [2])), "y")
            >>> opened = om.GraphBuilder.from_model(g.model())
            >>> opened.output(opened.op.Softmax(opened["y"]), "scores")
            >>> [info.name for info in opened.model().graph.outputs]
            ['y', 'scores']
        """
        if not isinstance(model, Model):
            raise BuildError(f"expected a Model to open, got {type(model).__name__}")
        builder = cls(infer=infer)
        with paused_collector():
            builder._draft = opened(builder._state, model, builder._ports.inputs)
        builder._opened = model
        return builder

    @property
    def opset(self) -> int:
        """The version of `ai.onnx` that is being built for."""
        return self._state.opsets[""]

    def scope(self, name: str) -> AbstractContextManager[None]:
        """Name the nodes, values and unnamed weights that are made inside a `with` block.

        Scopes nest. Errors, listings and drawings then speak of layers. Names that you give
        are kept.

        Args:
            name: One step of the path, such as `"layers.0"`.

        Returns:
            The context manager for the `with` statement.

        Raises:
            BuildError: The name is empty, or is not text.

        Examples:
            >>> g = om.GraphBuilder()
            >>> x = g.input("x", "float32", [4])
            >>> with g.scope("layers.0"), g.scope("mlp"):
            ...     g.output(g.op.Relu(x), "y")
            >>> g.model().graph.nodes[0].name
            '/layers.0/mlp/Relu'
        """
        return self._state.naming.inside(name)

    def __getitem__(self, name: str) -> Value:
        """Return the main graph's value of this name. An output's name gives its present value."""
        if not isinstance(name, str):
            raise BuildError(f"a value is looked up by its name, not by {name!r:.60}")
        if (value := self._find(name)) is None:
            known = [key for key in self._state.main.unit.values if key in self]
            raise BuildError(f"the graph has no value {name!r}{signatures.nearest(name, known)}")
        return value

    def __contains__(self, name: str) -> bool:
        return self._find(name) is not None

    def _find(self, name: str) -> Value | None:
        main = self._state.main
        if self._draft:
            name = self._draft.sources.get(name, name)
        elif main.unit.values.get(name) is None:
            name = self._ports.sources().get(name, name)
        value = main.unit.values.get(name)
        return value if value is not None and value._scope is main else None

    def replace(self, old: Value, new: Operand) -> None:
        """Make all that reads `old` read `new`.

        Readers that `new` itself depends on are left alone, so `g.replace(v, g.op.Relu(v))` inserts
        a node. An output keeps its name. What is left unread is dropped from the model.

        Args:
            old: A value of the main graph.
            new: A value, an array or a number to take its place.

        Raises:
            BuildError: The two have different data types, or a subgraph or function is being built.

        Examples:
            >>> g = om.GraphBuilder()
            >>> h = g.op.Neg(g.input("x", "float32", [2]), outputs="h")
            >>> g.output(g.op.Relu(h), "y")
            >>> g.replace(h, g.op.Abs(h))
            >>> [node.op_type for node in g.model().graph.nodes]
            ['Neg', 'Abs', 'Relu']
        """
        self._changing("a replacement").replace(old, new)

    def remove_input(self, name: str) -> None:
        """Remove an input that nothing reads. One with an initializer becomes a constant.

        Args:
            name: The input's name.

        Raises:
            BuildError: There is no such input, or it is still read and has no initializer.

        Examples:
            >>> g = om.GraphBuilder()
            >>> g.output(g.op.Relu(g.input("x", "float32", [2])), "y")
            >>> unused = g.input("mask", "bool", [2])
            >>> g.remove_input("mask")
            >>> [info.name for info in g.model().graph.inputs]
            ['x']
        """
        self._changing("an input").remove_input(name)

    def remove_output(self, name: str) -> None:
        """Remove an output. Its value can still be used, and is dropped if it is not.

        Args:
            name: The output's name.

        Raises:
            BuildError: There is no such output.

        Examples:
            >>> g = om.GraphBuilder()
            >>> h = g.op.Neg(g.input("x", "float32", [2]), outputs="h")
            >>> g.output(g.op.Relu(h), "y")
            >>> g.output(h)
            >>> g.remove_output("y")
            >>> [node.op_type for node in g.model().graph.nodes]
            ['Neg']
        """
        self._changing("an output").remove_output(name)

    def _changing(self, what: str) -> Draft:
        """The draft, which a new graph gets at its first change."""
        state = self._at_top(what)
        if self._draft is None:
            self._draft = Draft(state, Model(Graph(name=self._name)), self._ports.inputs)
            for name, key in self._ports.sources().items():
                self._draft.take_output(self._ports.outputs[name], key)
        return self._draft

    def _at_top(self, what: str) -> State:
        """The state, once it is clear that no subgraph or function is being built."""
        if self._state.scope is not self._state.main:
            raise BuildError(f"{what} belongs to the main graph, not to a subgraph or a function")
        return self._state

    def input(
        self, name: str, dtype: DataTypeLike | ValueType, shape: ShapeLike | None = None
    ) -> Value:
        """Add an input to the main graph.

        Args:
            name: What callers feed it by.
            dtype: A tensor's element type, such as `"float32"`, or a whole type such as a
                `SequenceType`.
            shape: For each axis a number, a symbol such as `"batch"`, or `None` if it is unknown.
                `[]` is a scalar.

        Returns:
            The value, to pass to operators.

        Raises:
            BuildError: The name is empty or taken, or the type is not valid.

        Examples:
            >>> om.GraphBuilder().input("x", "float32", ["batch", 4]).shape
            ('batch', 4)
        """
        state = self._at_top("an input")
        info = ValueInfo(state.check_free(name), stated_type(dtype, shape))
        self._ports.inputs[name] = info
        return state.define(name, declared.of_input(state.world, info.type), info.type)

    def initializer(
        self,
        data: Operand | SparseTensor,
        name: str | None = None,
        dtype: DataTypeLike | None = None,
    ) -> Value:
        """Add a constant with a name or a type of your choice. Operators take plain ones too.

        Args:
            data: An array, a tensor, a number or a list.
            name: Its name. By default the tensor's own, or else a new one.
            dtype: A type to convert it to.

        Returns:
            The value, to pass to operators.

        Raises:
            BuildError: The name is taken, or the data cannot be a tensor of that type.

        Examples:
            >>> w = om.GraphBuilder().initializer([1, 2], "w", "float16")
            >>> w.name, w.constant
            ('w', array([1., 2.], dtype=float16))
        """
        state = self._state
        wanted = None if dtype is None else data_types.known_dtype(dtype)
        if literals.is_literal(data):
            tensor: Tensor | SparseTensor = literals.literal_tensor(data, wanted)
        else:
            tensor = operands.as_tensor(data)
        name = name or tensor.name
        is_as_given = not literals.is_literal(data) and (not wanted or wanted is tensor.dtype)
        if wanted and wanted is not tensor.dtype:
            tensor = operands.converted(tensor, wanted)
        if state.scope.is_described and isinstance(tensor, Tensor):
            own_name = state.check_free(name) if name else state.fresh("const")
            return state.own_constant(tensor, own_name)
        value = state.constant(tensor, state.claim(name) if name else None)
        state.scope.unit.declared.add(value.name)
        if is_as_given:
            self._stand_for(StoredArray(value, data, tensor))
        return value

    def _stand_for(self, named: StoredArray) -> None:
        """Have an initializer serve wherever its array is an operand, so that it is stored once."""
        state, unit = self._state, self._state.scope.unit
        earlier = unit.arrays.get(key := operands.key_of(named.array))
        is_known = earlier is not None and earlier.tensor == named.tensor
        if earlier and is_known and earlier.value.name in unit.declared:
            return  # the caller asked for two initializers, and the first one serves
        unit.arrays[key] = named
        if earlier and is_known and state.scope is state.main:
            self.replace(earlier.value, named.value)

    def output(
        self,
        value: Operand,
        name: str | None = None,
        dtype: DataTypeLike | ValueType | None = None,
        shape: ShapeLike | None = None,
    ) -> None:
        """Make a value an output.

        `dtype` and `shape` are needed only where they cannot be inferred, as after a custom
        operator, or to give the dimensions names of your own.

        Args:
            value: A value of this builder, or a constant.
            name: What callers know it by. By default, the value's own name.
            dtype: Its element type, or a whole type.
            shape: Its shape.

        Raises:
            BuildError: The name is taken, or the value's type is unknown or is not the one stated.

        Examples:
            >>> g = om.GraphBuilder()
            >>> x = g.input("x", "float32", [2])
            >>> g.output(x * 2, "y")
            >>> [(info.name, info.shape) for info in g.model().graph.outputs]
            [('y', (2,))]
        """
        state = self._at_top("an output")
        value = operands.as_value(state, value)
        known = output_type(state, value, dtype, shape)
        info = ValueInfo(value.name if name is None else name, known)
        (self._draft or self._ports).add_output(value, info)

    def call(
        self,
        op_type: str,
        /,
        *inputs: Operand | None,
        domain: str = "",
        version: int | None = None,
        name: str = "",
        outputs: int | str | Sequence[str] | None = None,
        output_types: Sequence[DataTypeLike | ValueType] | None = (),
        attributes: Mapping[str, Any] | None = None,
        **keywords: Any,
    ) -> Any:
        """Add a node of any operator, by its name. For a standard one, `g.op` is shorter.

        Args:
            op_type: The operator.
            *inputs: Values, arrays or Python literals; `None` leaves one out.
            domain: The operator's domain.
            version: That domain's opset; 1 if it is never given.
            name: The node's name.
            outputs: How many outputs, or their names.
            output_types: The type of each output, which a custom operator does not tell.
            attributes: Attributes whose names clash with these arguments.
            **keywords: The other attributes, and a standard operator's inputs by name.

        Returns:
            The node's output, or a tuple if it has several.

        Raises:
            BuildError: The standard domain has no such operator, or the inputs or attributes do not
                fit it.

        Examples:
            >>> g = om.GraphBuilder()
            >>> x = g.input("x", "float32", [2])
            >>> y = g.call("Blur", x, domain="com.example", output_types=[x.type], radius=3)
            >>> g.output(y, "y")
            >>> g.model().opsets["com.example"]
            1
        """
        state, domain = self._state, canonical_domain(domain)
        if attributes:
            keywords.update(attributes)
        if version is not None:
            state.opsets.fix(domain, version)
        if function := state.callables.get((domain, op_type)):
            stated = stated_types(output_types)
            result = function(*inputs, name=name, outputs=outputs, **keywords)
            if stated:
                restate(state, result if isinstance(result, tuple) else (result,), stated)
            return result
        call = Call(state, op_type, domain, named_definition(state, op_type, domain))
        return call.run([*inputs], keywords, name, outputs, output_types)

    def _add_node(
        self,
        definition: Definition,
        /,
        *inputs: Operand | None,
        name: str = "",
        outputs: Outputs = None,
        **keywords: Any,
    ) -> Any:
        """Add a node of an operator that the caller holds. It need not be in the table."""
        signature = definition.signature
        call = Call(self._state, signature.name, signature.domain, adopted(self._state, definition))
        return call.run([*inputs], keywords, name, outputs, ())

    def _add_runtime_node(
        self,
        op_type: str,
        /,
        *inputs: Operand | None,
        name: str = "",
        outputs: Outputs = None,
        output_types: Sequence[DataTypeLike | ValueType] | None = (),
        **keywords: Any,
    ) -> Any:
        definition = runtime_definition(self._state, op_type)
        call = Call(self._state, op_type, definition.signature.domain, definition)
        return call.run([*inputs], keywords, name, outputs, output_types)

    def subgraph(
        self,
        name: str,
        *,
        inputs: Mapping[str, ValueType | None] | None = None,
        output_types: Sequence[ValueType | None] | None = None,
    ) -> Callable[[Body], Body]:
        """Choose the names and types of a subgraph. Use it as a decorator of the Python function.

        Such a subgraph keeps what `initializer` adds inside it, may return its own inputs as
        they are, and may use the names of another such subgraph that has ended.

        Args:
            name: The subgraph's name.
            inputs: The name and the declared type of each input. `None` declares no type.
            output_types: The declared type of each result.

        Returns:
            The decorator. Pass the function that it gives to `If`, `Loop` or `Scan`.

        Raises:
            BuildError: The name is empty. Or, at the operator's call, the inputs or the types
                do not fit what the subgraph takes and returns.

        Examples:
            >>> g = om.GraphBuilder()
            >>> x, flag = g.input("x", "float32", [2]), g.input("flag", "bool", [])
            >>> @g.subgraph("negated", output_types=[om.TensorType("float32", [2])])
            ... def negated():
            ...     return -x
            >>> g.output(g.op.If(flag, then_branch=negated, else_branch=lambda: x), "y")
            >>> g.model().graph.nodes[0].get("then_branch").name
            'negated'
        """
        if not name or not isinstance(name, str):
            raise BuildError(f"a subgraph needs a name as text, not {name!r:.60}")
        return lambda fn: DescribedBody(fn, name, inputs, output_types)

    @overload
    def function(
        self,
        fn: Body,
        /,
        *,
        name: str | None = ...,
        domain: str = ...,
        inputs: Sequence[str] | None = ...,
    ) -> Body: ...
    @overload
    def function(
        self, /, *, name: str | None = ..., domain: str = ..., inputs: Sequence[str] | None = ...
    ) -> Callable[[Body], Body]: ...
    def function(
        self,
        fn: Body | None = None,
        /,
        *,
        name: str | None = None,
        domain: str = "local",
        inputs: Sequence[str] | None = None,
    ) -> Any:
        """Turn a Python function into a function of the model. Use it as a decorator.

        Args:
            fn: Builder code, which runs once, now. Its positional parameters are inputs. Its
                keyword-only ones are attributes, typed by their annotation or their default.
            name: The function's name in the model. By default, that of `fn`.
            domain: Its domain.
            inputs: Other names for the inputs than the parameters have.

        Returns:
            A function that adds one node each time it is called. Without `fn`, a decorator that
            gives one.

        Raises:
            BuildError: The domain is a standard one, or `fn` does not make a valid function.

        Examples:
            >>> g = om.GraphBuilder()
            >>> x = g.input("x", "float32", [2])
            >>> @g.function
            ... def Twice(value):
            ...     return value + value
            >>> g.output(Twice(x), "y")
            >>> [node.op_type for node in g.model().graph.nodes]
            ['Twice']
        """
        if fn is None:
            return functools.partial(self.function, name=name, domain=domain, inputs=inputs)
        if canonical_domain(domain) in STANDARD_DOMAINS:
            raise BuildError("a function needs a domain of its own, such as 'local'")
        return LocalFunction(self._state, fn, name or fn.__name__, domain, inputs)

    def inline(self, model: Model, /, *inputs: Operand, **named_inputs: Operand | None) -> Any:
        """Copy another model's nodes in. This is how models are chained.

        Args:
            model: The model to copy.
            *inputs: What feeds its inputs, in their order.
            **named_inputs: The same by name. `prefix="encoder"` makes the copy's names
                `encoder/...`, and `prefix=None` keeps those that are free. If the model has an
                input called `prefix`, pass that by position to choose one.

        Returns:
            Its output, or a tuple if it has several.

        Raises:
            BuildError: The inputs do not fit the model's, or it cannot be converted to the
                builder's opset.

        Examples:
            >>> g = om.GraphBuilder()
            >>> g.output(g.op.Relu(g.input("x", "float32", [2])), "y")
            >>> outer = om.GraphBuilder()
            >>> outer.output(outer.inline(g.model(), -outer.input("a", "float32", [2])), "b")
            >>> [node.op_type for node in outer.model().graph.nodes]
            ['Neg', 'Relu']
        """
        return copying.inline(self._state, model, inputs, named_inputs)

    def graph(self) -> Graph:
        """Return the graph so far. Building can go on afterwards.

        Returns:
            The main graph, without the opset imports and functions that `model` adds.

        Raises:
            BuildError: A subgraph or function is being built.

        Examples:
            >>> g = om.GraphBuilder()
            >>> g.output(g.op.Relu(g.input("x", "float32", [2])), "y")
            >>> g.graph().nodes[0].op_type
            'Relu'
        """
        state = self._at_top("the finished graph")
        with paused_collector():
            if self._draft:
                return scopes.main_graph(finished(self._draft))
            return new_graph(state, self._name, self._ports)

    def model(self, **fields: Unpack[ModelFields]) -> Model:
        """Return the model so far, with its opset imports and the lowest IR version that fits.

        An opened model keeps its own, and gains only what the changes need.

        Args:
            **fields: Other fields of the `Model`, such as `producer_name`. They may override those
                two.

        Returns:
            The model. Building can go on afterwards.

        Raises:
            BuildError: There is no output yet, or a subgraph or function is being built. With
                `infer`, also if shapes clash.

        Examples:
            >>> g = om.GraphBuilder()
            >>> g.output(g.op.Relu(g.input("x", "float32", [2])), "y")
            >>> model = g.model(producer_name="me")
            >>> model.producer_name, model.opsets
            ('me', {'': 21})
        """
        state = self._at_top("the finished graph")
        self._check_has_outputs()
        with paused_collector():
            if self._opened and self._draft:
                model = with_requirements(state, self._opened, finished(self._draft))
                model = replace(model, **fields) if fields else model
            else:
                model = new_model(state, self.graph(), fields)
        return annotated(model, state.world.table, strict=True) if state.infer else model

    def _check_has_outputs(self) -> None:
        outputs = self._draft.outputs if self._draft else self._ports.outputs
        came_without = self._opened and not scopes.main_graph(self._opened).outputs
        if not outputs and not came_without:
            raise BuildError("the graph has no outputs; call output() first")
