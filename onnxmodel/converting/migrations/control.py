"""Operators with subgraphs, and optional values."""

from __future__ import annotations

import numpy as np

from onnxmodel.converting.migrations.axes import from_front
from onnxmodel.converting.migrations.registry import down, for_other_types, up
from onnxmodel.converting.moving_node import Draft, NoFormError
from onnxmodel.inference import data_types
from onnxmodel.ir.graph import Graph, Node, ValueInfo
from onnxmodel.ir.record import patch
from onnxmodel.ir.types import SequenceType, TensorType


@up(9, "Scan")
def scan_each_of_a_batch(d: Draft) -> None:
    """Scan had a batch axis in front, which an outer Scan now runs over."""
    if d.has(0):
        raise NoFormError("no later Scan has sequence lengths")
    d.inputs = d.inputs[1:]
    if directions := d.attributes.pop("directions", None):
        d.attributes["scan_input_directions"] = patch(directions, name="scan_input_directions")

    def row(key: str) -> ValueInfo:
        return ValueInfo(d.fresh("row"), d.fact_of(key).type)

    inputs, outputs = [*map(row, d.inputs)], [*map(row, d.outputs)]
    inner = Node("Scan", [x.name for x in inputs], [x.name for x in outputs], d.attributes.values())
    d.attributes = {}
    d.set(body=Graph([inner], "batch", inputs, outputs), num_scan_inputs=len(inputs))


@down(9, "Scan")
def scan_a_batch_of_one(d: Draft) -> None:
    for name in ("scan_input_axes", "scan_output_axes", "scan_output_directions"):
        if any(d.get(name, ())):
            raise d.refuse(name)
        d.drop(name)
    if directions := d.attributes.pop("scan_input_directions", None):
        d.attributes["directions"] = patch(directions, name="directions")
    d.inputs = ["", *(d.op("Unsqueeze", key, [0]) for key in d.inputs)]
    for place in range(len(d.outputs)):
        d.then(lambda made, wanted: d.op("Squeeze", made, [0], out=wanted), place)


@down(11, "Scan")
def scan_axes_from_front(d: Draft) -> None:
    scanned = d.get("num_scan_inputs")
    states = len(d.inputs) - scanned
    if axes := d.get("scan_input_axes"):
        d.set(scan_input_axes=[from_front(d, x, states + i) for i, x in enumerate(axes)])
    axes = list(d.get("scan_output_axes", ()))
    for place, key in enumerate(d.outputs[states:][: len(axes)]):
        if axes[place] < 0:
            if (shape := d.fact_of(key).shape) is None:
                raise NoFormError(f"the rank of output {states + place} is not known")
            axes[place] += len(shape)
            d.set(scan_output_axes=axes)


@down(11, "If")
def branches_of_one_shape(d: Draft) -> None:
    pairs = zip(d.get("then_branch").outputs, d.get("else_branch").outputs, strict=False)
    if any(data_types.shapes_clash(a.type, b.type) for a, b in pairs):
        raise NoFormError("its branches give different shapes")


@down(18, "OptionalHasElement")
def nothing_has_no_element(d: Draft) -> None:
    if not d.has(0):
        d.become("Identity", np.array(False))


@for_other_types("OptionalHasElement OptionalGetElement")
def not_an_optional(d: Draft) -> None:
    if isinstance(d.fact(0).type, TensorType | SequenceType):
        answer = np.array(True) if d.op_type == "OptionalHasElement" else d.inputs[0]
        d.become("Identity", answer)
