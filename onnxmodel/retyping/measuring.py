"""How large each value gets in one run.

The model is given nodes that reduce each value to its greatest finite size, so no value has to
leave the runtime. Each graph joins its own sizes, and those that its nodes bring out of their
subgraphs and functions, into one vector. That is one more output of the graph.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, NamedTuple, cast

import numpy as np

from onnxmodel.analysis import scopes
from onnxmodel.analysis.functions import FunctionKey, function_key
from onnxmodel.edit.editor import Block
from onnxmodel.edit.workspace import Workspace
from onnxmodel.inference.definitions import OperatorTable
from onnxmodel.ir.attribute import Attribute
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.graph import Graph, Node, ValueInfo
from onnxmodel.ir.model import Function, Model
from onnxmodel.ir.record import patch
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.types import TensorType
from onnxmodel.retyping.applying import assembled, standard_opset
from onnxmodel.retyping.network import Body, Network, Value
from onnxmodel.retyping.opening import workspaces
from onnxmodel.running.runtime import Session
from onnxmodel.running.staging import Stage
from onnxmodel.running.values import checked_feeds

_WHERE_SINCE, _AXES_AS_INPUT_SINCE = 9, 18


class _Peaks(NamedTuple):
    """A vector in the model, and the value that each of its elements is about."""

    key: str
    values: list[Value | None]


def measured(
    network: Network, table: OperatorTable, feeds: Mapping[str, Any]
) -> dict[Value, float]:
    """The greatest finite size of each tensor that can be seen. It is 0 in a branch not taken."""
    model = cast(Model, network.bodies[0].space.editor.given)
    given = checked_feeds(model, feeds)
    spaces, _ = workspaces(model, table)  # their keys are those of the network
    in_functions: dict[FunctionKey, _Peaks] = {}
    owners: list[Model | Function] = []
    for body, space in zip(network.bodies[::-1], spaces[::-1], strict=True):
        opset = space.context.opsets.get("", standard_opset(model))
        peaks = _Probes(body, space, network.old, opset, in_functions).of_block(space.editor.root)
        owners.append(owner := cast("Model | Function", space.editor.freeze()))
        if isinstance(owner, Function):
            in_functions[function_key(owner)] = peaks
    with Stage() as stage:
        sizes = Session(assembled(owners[::-1]), stage, whole=model).run(given)[peaks.key]
    found: dict[Value, float] = {}
    for value, size in zip(peaks.values, sizes.tolist(), strict=True):
        if value:
            found[value] = max(size, found.get(value, 0))
    return found


class _Probes:
    def __init__(
        self,
        body: Body,
        space: Workspace,
        old: DataType,
        opset: int,
        callees: Mapping[FunctionKey, _Peaks],
    ) -> None:
        self.body, self.space, self.editor, self.callees = body, space, space.editor, callees
        self.opset = opset
        self.dtype = DataType.DOUBLE if old.bits == 64 else DataType.FLOAT
        self.constants: dict[tuple[Block, str], str] = {}

    def of_block(self, block: Block) -> _Peaks:
        """Add the vector as the block's last output."""
        steps = self.editor.steps(block)
        parts = [_Peaks(self._constant(block, [0.0]), [None])]  # so that it is never empty
        for key in scopes.given(block.shell):
            parts += self._of_value(block, key)
        for step in steps:
            for key in self.editor.outputs(step):
                parts += self._of_value(block, key)
            parts += self._from_inside(block, step)
        key = self._add(block, "Concat", *(part.key for part in parts), axis=0)
        self._add_output(block, key)
        return _Peaks(key, [value for part in parts for value in part.values])

    def _of_value(self, block: Block, key: str) -> list[_Peaks]:
        value = self.body.values.get(key)
        if not value or not value.is_old or value.tensor is not None or not value.fact.dtype:
            return []
        size = self._add(block, "Abs", self._add(block, "Cast", key, to=int(self.dtype)))
        if self.opset >= _WHERE_SINCE:
            is_finite = self._add(block, "Less", size, self._constant(block, math.inf))
            size = self._add(block, "Where", is_finite, size, self._constant(block, 0.0))
        return [self._greatest(block, size, [value])]

    def _greatest(self, block: Block, rows: str, values: list[Value | None]) -> _Peaks:
        """The greatest in each column. There may be no row, for which runtimes have no answer."""
        flat = self._add(block, "Reshape", rows, self._constant(block, [-1]))
        zeros = self._constant(block, [0.0] * len(values))
        filled = self._add(block, "Concat", flat, zeros, axis=0)
        table = self._add(block, "Reshape", filled, self._constant(block, [-1, len(values)]))
        if self.opset >= _AXES_AS_INPUT_SINCE:
            key = self._add(block, "ReduceMax", table, self._constant(block, [0]), keepdims=0)
        else:
            key = self._add(block, "ReduceMax", table, axes=[0], keepdims=0)
        return _Peaks(key, values)

    def _from_inside(self, block: Block, step: int) -> list[_Peaks]:
        node, inner = self.editor.nodes[step], self.editor.inner.get(step, [])
        definition = self.space.context.definition(node)
        operator = definition.signature.standard_name if definition else ""
        if definition is None and (callee := self.callees.get(function_key(node))):
            count = len(self.space.context.world.functions[function_key(node)].outputs)
            return [_Peaks(self._one_more_output(step, count), callee.values)]
        if operator == "If":
            # Both branches must give each vector, so the other one gives zeros.
            found = []
            for branch, other in (inner, inner[::-1]):
                count, peaks = len(branch.shell.outputs), self.of_block(branch)
                zeros = self._constant(other, [0.0] * len(peaks.values))
                self._add_output(other, self._add(other, "Identity", zeros))
                found.append(_Peaks(self._one_more_output(step, count), peaks.values))
            return found
        if operator in ("Loop", "Scan"):
            count = len(inner[0].shell.outputs)
            if operator == "Loop":  # the condition is no output of the node
                count -= 1
            values = self.of_block(inner[0]).values
            return [self._greatest(block, self._one_more_output(step, count), values)]
        return []

    def _one_more_output(self, step: int, place: int) -> str:
        node, key = self.editor.nodes[step], self.editor.fresh("peaks")
        unused = [self.editor.fresh("unused") for _ in range(len(node.outputs), place)]
        attributes = tuple(
            Attribute(x.name, [*node.get(x.name), 0]) if x.name.startswith("scan_output_") else x
            for x in node.attributes
        )
        outputs = (*node.outputs, *unused, key)
        self.editor.update(step, patch(node, outputs=outputs, attributes=attributes))
        return key

    def _add_output(self, block: Block, key: str) -> None:
        shell = block.shell
        output = ValueInfo(key, TensorType(self.dtype)) if isinstance(shell, Graph) else key
        self.editor.reshell(block, outputs=[*shell.outputs, output])

    def _constant(self, block: Block, numbers: Any) -> str:
        place = block, repr(numbers)
        if place not in self.constants:
            is_float = np.asarray(numbers).dtype.kind == "f"
            tensor = Tensor.from_numpy(numbers, dtype=self.dtype if is_float else DataType.INT64)
            self.constants[place] = self._add(block, "Constant", value=tensor)
        return self.constants[place]

    def _add(self, block: Block, op_type: str, *inputs: str, **attributes: Any) -> str:
        key = self.editor.fresh("peak")
        self.editor.insert(Node(op_type, inputs, [key], attributes), block)
        return key
