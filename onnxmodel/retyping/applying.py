"""Writing the chosen types into the model: constants, casts, attributes and declared types."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from typing import TypeVar, cast

import numpy as np

from onnxmodel.analysis import scopes
from onnxmodel.analysis.functions import function_key
from onnxmodel.edit.editor import Block
from onnxmodel.inference import data_types
from onnxmodel.ir.attribute import Attribute
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.graph import Graph, Node, ValueInfo
from onnxmodel.ir.metadata import OpsetImport
from onnxmodel.ir.model import Function, Model
from onnxmodel.ir.record import patch, replace
from onnxmodel.ir.sharing import changed, each
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.traversal import transform
from onnxmodel.ir.types import TensorType
from onnxmodel.ops.opsets import opsets_of
from onnxmodel.retyping.constraints import type_attribute
from onnxmodel.retyping.network import Body, Network, Use, Value
from onnxmodel.retyping.spans import Span, limits_of

Typed = TypeVar("Typed", ValueInfo, Attribute)
Owner = TypeVar("Owner", Model, Function)

CASTS_EVERY_TYPE_SINCE = 13  # bfloat16 was the last


def applied(network: Network, spans: Mapping[Value, Span]) -> Model:
    return assembled([_Writer(body, network, spans).result() for body in network.bodies])


def assembled(owners: list[Model | Function]) -> Model:
    """A model, with the functions that follow it in the list in place of its own."""
    model, *functions = cast("list[Function]", owners)
    assert isinstance(model, Model)
    opset = standard_opset(model)
    new = {function_key(function): _importing(function, opset) for function in functions}
    kept = each(model.functions, lambda function: new.get(function_key(function), function))
    return changed(_importing(model, opset), functions=kept)


def standard_opset(model: Model) -> int:
    """That of the nodes which we add. A model of other domains' operators may import none."""
    imported = opsets_of(model), *map(opsets_of, model.functions)
    return next((opsets[""] for opsets in imported if "" in opsets), CASTS_EVERY_TYPE_SINCE)


def _importing(owner: Owner, opset: int) -> Owner:
    if "" in opsets_of(owner) or all(node.domain for node in scopes.body_of(owner).nodes):
        return owner
    return patch(owner, opset_imports=(*owner.opset_imports, OpsetImport("", opset)))


class _Writer:
    """Edits one body. A value keeps its key, and its form in the other type gets a new one."""

    def __init__(self, body: Body, network: Network, spans: Mapping[Value, Span]) -> None:
        self.body, self.space, self.editor = body, body.space, body.space.editor
        self.old, self.new, self.spans = network.old, network.new, spans
        self.is_main = body is network.bodies[0]
        self.twins: dict[Value, str] = {}
        self.converted: dict[str, Tensor] = {}
        self.copies: dict[Block, list[Tensor]] = {}
        self.dropped: set[str] = set()
        self.heirs: dict[Value, str] = {}  # what takes the place of a result whose cast is dropped
        self.results = {use for uses in body.results.values() for use in uses}
        self.following: dict[int, int] = {}
        for block in self.editor.blocks():
            self.following.update(itertools.pairwise(block.order))

    def result(self) -> Model | Function:
        values = [value for value in self.body.values.values() if value.is_old]
        for value in values:
            if value.tensor is not None:
                self._settle_constant(value, value.tensor)
        for value in values:
            if any(self._differs(use) for use in value.uses):
                self._add_twin(value)
        for step, uses in self.body.inputs.items():
            self._write_node(step, uses)
        for step, uses in self.body.inputs.items():
            self._drop_idle_cast(step, uses)
        for block, results in self.body.results.items():
            self._write_shell(block, results)
        return cast("Model | Function", self.editor.freeze())

    def _differs(self, use: Use) -> bool:
        return use.is_old and not use.takes_any and use.is_new != use.value.is_new

    def _key(self, use: Use) -> str:
        return self.twins[use.value] if self._differs(use) else self._own_key(use.value)

    def _own_key(self, value: Value) -> str:
        return self.heirs.get(value, value.key)

    def _settle_constant(self, value: Value, tensor: Tensor) -> None:
        """It is stored in the new type, unless some reader wants the old one."""
        fits = value not in self.spans or limits_of(self.new).nearly_holds(self.spans[value])
        fits = fits and not value.slot.reason
        wishes = [fits if use.takes_any else use.is_new for use in value.uses]
        value.slot.is_new = all(wishes) if wishes else fits
        if value.is_new:
            self.converted[value.key] = self._converted(tensor, self.spans.get(value))

    def _converted(self, tensor: Tensor, span: Span | None) -> Tensor:
        limits = limits_of(self.new)
        if span is None or limits.holds(span):
            return tensor.astype(self.new, strict=span is None)
        numbers = tensor.numpy()
        numbers = np.where(np.isfinite(numbers), np.clip(numbers, *limits.span), numbers)
        return replace(Tensor.from_numpy(numbers, dtype=self.new), name=tensor.name)

    def _add_twin(self, value: Value) -> None:
        """Give a value its form in the other type, by a `Cast` or as a second constant."""
        dtype = self.old if value.is_new else self.new
        if source := self._source_in(value, dtype):
            self.twins[value] = source.key
            return
        key = self.twins[value] = self.editor.fresh(f"{value.name}/{dtype}")
        block, maker = self.space.homes[value.key], self.editor.producers.get(value.key)
        # It goes right after the node that makes the value, or else at the start of the block.
        before = next(iter(block.order), None) if maker is None else self.following.get(maker)
        span = self.spans.get(value)
        is_cut_down = span is not None and not limits_of(self.new).holds(span)
        # A weight is cast and not stored twice, unless a cast would make some numbers infinite.
        if value.tensor is None or (value.is_weight and not is_cut_down):
            name = self.space.node_name(f"{key}/Cast")
            node = Node("Cast", [value.key], [key], {"to": int(dtype)}, name=name)
        elif self.space.takes_initializers:
            copy = replace(self._converted(value.tensor, span), name=key)
            self.copies.setdefault(block, []).append(copy)
            return
        else:
            node = Node("Constant", [], [key], {"value": self._converted(value.tensor, span)})
        self.editor.insert(node, block, before)

    def _source_in(self, value: Value, dtype: DataType) -> Value | None:
        """What a `Cast` of the model's own made a value from, if that has a type that we need."""
        cast = value.makers[0] if len(value.makers) == 1 else None
        source = cast.input(0) if cast and cast.operator == "Cast" else None
        if value.key in self.space.pinned:  # a graph must make its result under a name of its own
            return None
        return source if source and self._dtype(source) is dtype else None

    def _write_node(self, step: int, uses: list[Use | None]) -> None:
        node = self.editor.nodes[step]
        inputs = tuple(self._key(use) if use else "" for use in uses)
        attributes = node.attributes
        result = self.body.values.get(node.outputs[0]) if node.outputs else None
        if result and result.key in self.converted:
            attributes = (Attribute("value", self.converted[result.key]),)
        elif result and result.is_new and (definition := self.space.context.definition(node)):
            attributes = self._naming_new(node, type_attribute(definition.signature))
        if inputs != node.inputs or attributes is not node.attributes:
            self.editor.update(step, patch(node, inputs=inputs, attributes=attributes))

    def _naming_new(self, node: Node, name: str) -> tuple[Attribute, ...]:
        """A node's attributes, with the one that chooses its result's type saying the new one."""
        given = next((x for x in node.attributes if x.name == name), None)
        if not name or (name == "type" and given is None):
            return node.attributes
        if name == "type" and given:
            chosen = self._retyped(given)
        elif name == "value":
            fill = Tensor.from_numpy([0], dtype=self.old) if given is None else node.get(name)
            chosen = Attribute(name, fill.astype(self.new))
        else:
            chosen = Attribute(name, int(self.new))
        if given is None:
            return (*node.attributes, chosen)
        return tuple(chosen if x is given else x for x in node.attributes)

    def _drop_idle_cast(self, step: int, uses: list[Use | None]) -> None:
        """Remove a `Cast` of the model's own that now has the same type on both sides."""
        node = self.editor.nodes[step]
        if node.op_type != "Cast" or not uses or not uses[0] or not uses[0].takes_any:
            return
        source, result = uses[0].value, self.body.values[node.outputs[0]]
        is_idle = (source.is_new or result.is_new) and self._dtype(source) is self._dtype(result)
        is_bypassed = result in self.twins and not self.editor.count_readers(result.key)
        if not (is_idle or is_bypassed) or result.key in self.space.annotated:
            return
        key = node.inputs[0]
        if any(use in self.results and not self._differs(use) for use in result.uses):
            if not is_idle or not self._can_be_result(key, self.editor.homes[step]):
                return
            self.heirs[result] = key
            self.dropped.add(key)  # it is declared as a result now
        self.editor.redirect(result.key, key)
        self.editor.erase(step)
        self.dropped.add(result.key)

    def _can_be_result(self, key: str, block: Block) -> bool:
        """Whether a node of the block makes a value, and nothing else has a claim to its name."""
        maker = self.editor.producers.get(key)
        is_claimed = key in self.space.pinned or key in self.space.annotated or key in self.dropped
        return maker is not None and self.editor.homes[maker] is block and not is_claimed

    def _dtype(self, value: Value) -> DataType | None:
        return self.new if value.is_new else value.fact.dtype

    def _retyped(self, typed: Typed) -> Typed:
        def new(known: TensorType) -> TensorType:
            return replace(known, dtype=self.new) if known.dtype is self.old else known

        return transform(typed, TensorType, new)

    def _declared(self, info: ValueInfo) -> ValueInfo:
        value = self.body.values.get(info.name)
        if value is None or not value.is_new:
            return info
        if type(info.type) is TensorType and info.type.dtype is self.old:  # as nearly all are
            return patch(info, type=patch(info.type, dtype=self.new))
        return self._retyped(info)

    def _write_shell(self, block: Block, results: list[Use]) -> None:
        shell = block.shell
        infos = [self._declared(x) for x in shell.value_infos if x.name not in self.dropped]
        if not isinstance(shell, Graph):
            self.editor.reshell(block, value_infos=infos, outputs=[*map(self._key, results)])
            return
        outputs = [
            changed(self._retyped(info) if use.is_new else info, name=self._key(use))
            for info, use in zip(shell.outputs, results, strict=True)
        ]
        stored = [self._stored(tensor) for tensor in shell.initializers]
        self.editor.reshell(
            block,
            inputs=[*map(self._declared, shell.inputs)],
            outputs=outputs,
            value_infos=infos,
            initializers=[*stored, *self.copies.get(block, ())],
        )
        if self.is_main and block is self.editor.root:
            for value, key in {use.value: self._key(use) for use in results}.items():
                if key != value.key:
                    self._hand_name_over(value, key)

    def _stored(self, tensor: Tensor) -> Tensor:
        value = self.body.values.get(tensor.name)
        if tensor.name in self.converted:
            return self.converted[tensor.name]
        is_default = value is not None and value.is_new  # of an input that is converted
        return tensor.astype(self.new, strict=True) if is_default else tensor

    def _hand_name_over(self, value: Value, key: str) -> None:
        """An output of the model keeps its name, so the value before the cast gets another."""
        name, dtype = value.name, data_types.known_dtype(self._dtype(value))
        self.editor.rename(value.key, self.editor.fresh(f"{name}/{dtype}"))
        self.editor.rename(key, name)
