"""Operators with subgraphs, and optional values."""

from __future__ import annotations

import numpy as np

from onnxmodel.converting.migrations.axes import from_front
from onnxmodel.converting.migrations.registry import down, for_other_types, up
from onnxmodel.converting.moving_node import MovingNode, NoFormError
from onnxmodel.inference import data_types
from onnxmodel.ir.graph import Graph, Node, ValueInfo
from onnxmodel.ir.record import patch, replace
from onnxmodel.ir.types import SequenceType, TensorType


@up(9, "Scan")
def scan_each_of_a_batch(m: MovingNode) -> None:
    """Scan had a batch axis in front, which an outer Scan now runs over."""
    if m.has(0):
        raise NoFormError("no later Scan has sequence lengths")
    m.inputs = m.inputs[1:]
    if directions := m.attributes.pop("directions", None):
        m.attributes["scan_input_directions"] = patch(directions, name="scan_input_directions")

    def row(key: str) -> ValueInfo:
        return ValueInfo(m.fresh("row"), m.fact_of(key).type)

    inputs, outputs = [*map(row, m.inputs)], [*map(row, m.outputs)]
    inner = Node("Scan", [x.name for x in inputs], [x.name for x in outputs], m.attributes.values())
    m.attributes = {}
    m.set(body=Graph([inner], "batch", inputs, outputs), num_scan_inputs=len(inputs))


@down(9, "Scan")
def scan_a_batch_of_one(m: MovingNode) -> None:
    for name in ("scan_input_axes", "scan_output_axes", "scan_output_directions"):
        if any(m.get(name, ())):
            raise m.refuse(name)
        m.drop(name)
    if directions := m.attributes.pop("scan_input_directions", None):
        m.attributes["directions"] = patch(directions, name="directions")
    m.inputs = ["", *(m.op("Unsqueeze", key, [0]) for key in m.inputs)]
    for place in range(len(m.outputs)):
        m.then(lambda made, wanted: m.op("Squeeze", made, [0], out=wanted), place)


@down(11, "Scan")
def scan_axes_from_front(m: MovingNode) -> None:
    scanned = m.get("num_scan_inputs")
    states = len(m.inputs) - scanned
    if axes := m.get("scan_input_axes"):
        m.set(scan_input_axes=[from_front(m, x, states + i) for i, x in enumerate(axes)])
    axes = list(m.get("scan_output_axes", ()))
    for place, key in enumerate(m.outputs[states:][: len(axes)]):
        if axes[place] < 0:
            if (shape := m.fact_of(key).shape) is None:
                raise NoFormError(f"the rank of output {states + place} is not known")
            axes[place] += len(shape)
            m.set(scan_output_axes=axes)


@down(11, "If")
def branches_of_one_shape(m: MovingNode) -> None:
    pairs = zip(m.get("then_branch").outputs, m.get("else_branch").outputs, strict=False)
    if any(data_types.shapes_clash(a.type, b.type) for a, b in pairs):
        raise NoFormError("its branches give different shapes")


@down(18, "OptionalHasElement")
def nothing_has_no_element(m: MovingNode) -> None:
    if not m.has(0):
        m.become("Identity", np.array(False))


@for_other_types("OptionalHasElement OptionalGetElement")
def not_an_optional(m: MovingNode) -> None:
    if isinstance(m.fact(0).type, TensorType | SequenceType):
        answer = np.array(True) if m.op_type == "OptionalHasElement" else m.inputs[0]
        m.become("Identity", answer)


@down(17, "SequenceMap")
def map_by_a_loop(m: MovingNode) -> None:
    """The body is in the target opset already. What goes around it is the same in every opset."""
    body: Graph = m.get("body")
    step, going = m.fresh("step"), m.fresh("going")
    inputs = [ValueInfo(step, TensorType("int64", [])), ValueInfo(going, TensorType("bool", []))]
    outputs = [ValueInfo(m.fresh("going"), TensorType("bool", []))]
    nodes = [Node("Identity", [going], [outputs[0].name])]
    for key, element in zip(m.inputs, body.inputs, strict=False):
        if (kind := m.fact_of(key).type) is None and key != m.inputs[0]:
            raise NoFormError("it is not known which of its inputs are sequences")
        if isinstance(kind, TensorType):
            nodes.append(Node("Identity", [key], [element.name]))
        else:
            nodes.append(Node("SequenceAt", [key, step], [element.name]))
    nodes = [*map(m.converter.named, nodes), *body.nodes]
    empties = []
    for element in body.outputs:
        if (dtype := m.fact_of(element.name).dtype or element.dtype) is None:
            raise NoFormError("the type of its body's output is not known")
        empties.append(m.op("SequenceEmpty", dtype=int(dtype)))
        kind = SequenceType(TensorType(dtype))
        inputs.append(ValueInfo(m.fresh("so_far"), kind))
        outputs.append(ValueInfo(m.fresh("so_far"), kind))
        insert = Node("SequenceInsert", [inputs[-1].name, element.name], [outputs[-1].name])
        nodes.append(m.converter.named(insert))
    count = m.op("SequenceLength", m.inputs[0])
    loop = {"body": replace(body, inputs=inputs, nodes=nodes, outputs=outputs)}
    operands = count, m.key(np.array(True)), *empties
    m.converter.add(replace(m.given, op_type="Loop", inputs=operands, attributes=loop))
    m.is_replaced = True
