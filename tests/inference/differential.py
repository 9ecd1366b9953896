"""Inferring a random node with more or less known of its inputs, and comparing with a run."""

import random

import numpy as np
import onnxruntime

import onnxmodel as om
from onnxmodel.inference import model_typing
from onnxmodel.ops import signatures
from tests import oracle
from tests.inference import claims, random_layers, random_nodes  # noqa: F401  (they register)
from tests.inference.draw import MAKERS, Draw
from tests.operator_table.entries import TABLE

OPSETS = range(7, 25)  # those that onnxruntime has kernels for
FORMS = ["constant", "constant", "fixed", "symbolic", "symbolic", "computed", "no rank"]
_QUIET = onnxruntime.RunOptions()
_QUIET.log_severity_level = 4


def random_node(op, seed):
    """A node, its feeds, and the source of further choices, which also has the opset."""
    opsets = [opset for opset in OPSETS if signatures.find("", op, opset)]
    draw = Draw(f"{op} {seed}", op, random.Random(f"{seed} {op}").choice(opsets))
    operands = list(MAKERS[op](draw))
    while operands[-1] is None:
        operands.pop()
    kinds = signatures.find("", op, draw.opset).attributes
    attributes = [
        om.Attribute(name, value, type=kinds[name])
        for name, value in draw.attributes.items()
        if name in kinds
    ]
    names = ["" if x is None else f"x{place}" for place, x in enumerate(operands)]
    feeds = {name: np.asarray(x) for name, x in zip(names, operands, strict=True) if name}
    outputs = [f"y{place}" for place in range(draw.outputs)]
    return om.Node(op, names, outputs, attributes), feeds, draw


def model_around(node, arrays, draw, forms):
    """A model in which each input of the node takes one of the forms, and its feeds."""
    inputs, tensors, nodes, feeds = [], [], [], {}
    for name, array in arrays.items():
        form = draw.choice(forms)
        if form == "constant":
            tensors.append(om.Tensor.from_numpy(array, name))
            continue
        if form == "computed" and _can_be_computed(node, array):
            # Each element is a symbolic size, less a constant.
            offset = np.minimum(array, 0) - draw.choice([0, 0, 2])
            tensors.append(om.Tensor.from_numpy(np.asarray(offset), f"{name}_offset"))
            tensors.append(om.Tensor.from_numpy(np.array(array.shape, np.int64), f"{name}_shape"))
            nodes.append(om.Node("Shape", [f"{name}_source"], [f"{name}_flat"]))
            nodes.append(om.Node("Reshape", [f"{name}_flat", f"{name}_shape"], [f"{name}_sizes"]))
            nodes.append(om.Node("Add", [f"{name}_sizes", f"{name}_offset"], [name]))
            name, array = f"{name}_source", np.zeros((array - offset).reshape(-1), bool)
        shape = [
            size if form == "fixed" else draw.choice([size, f"n{size}", f"{name}_{axis}"])
            for axis, size in enumerate(array.shape)
        ]
        inputs.append(
            om.ValueInfo(name, om.TensorType(array.dtype, None if form == "no rank" else shape))
        )
        feeds[name] = array
    outputs = map(om.ValueInfo, node.outputs)
    graph = om.Graph(
        name="g", nodes=[*nodes, node], inputs=inputs, outputs=outputs, initializers=tensors
    )
    return om.Model(graph=graph, opset_imports={"": draw.opset}, ir_version=10), feeds


def _can_be_computed(node, array):
    is_small = (
        array.dtype == np.int64 and 0 < array.size <= 4 and -20 < array.min() <= array.max() < 20
    )
    # A computed size that is given to Reshape is taken not to be 0.
    return is_small and (node.op_type != "Reshape" or array.all())


def outputs_of_run(model, feeds):
    """The outputs by name, or `None` if onnxruntime refuses the model or the feeds."""
    try:
        values = oracle.session(model).run(None, feeds, _QUIET)
    except Exception:  # its errors have no other base
        return None
    return {info.name: value for info, value in zip(model.graph.outputs, values, strict=True)}


def has_no_room(node, arrays):
    """Whether a node is a pool whose window is longer than an axis with its pads."""
    if node.op_type not in ("AveragePool", "LpPool", "MaxPool"):
        return False
    stated = {attribute.name: attribute.value for attribute in node.attributes}
    reach = (np.array(stated["kernel_shape"]) - 1) * stated.get("dilations", 1) + 1
    is_padded = "pads" in stated and stated.get("auto_pad") != "VALID"
    pads = np.reshape(stated["pads"], (2, -1)).sum(0) if is_padded else 0
    return bool(np.any(np.add(arrays["x0"].shape[2:], pads) < reach))


def faults(model, feeds, values, is_cramped=False):
    try:
        found = claims.claims_of(model)
    except om.BuildError as error:
        return [str(error)]
    if is_cramped:
        found = claims.sure_claims_of(model)
    wrong = claims.wrong_claims(found, values, claims.input_sizes(model, feeds))
    facts = model_typing.type_model(model, TABLE).facts
    for name, value in values.items():
        known = facts[name].constant()
        if known is not None and not np.array_equal(known, value, equal_nan=True):
            wrong.append(f"{name} is {value.tolist()}, not {known.tolist()}")
    return wrong


def trial(op, seed, tries=4):
    """What is wrong for one random node, or `None` if it does not run."""
    node, arrays, draw = random_node(op, seed)
    values = outputs_of_run(*model_around(node, arrays, draw, ["no rank"]))
    if values is None:
        return None
    for forms in [["constant"], *[FORMS] * tries]:
        model, feeds = model_around(node, arrays, draw, forms)
        # When it knows more of the inputs, onnxruntime refuses more as it loads a model.
        wrong = faults(model, feeds, values, has_no_room(node, arrays))
        if wrong and outputs_of_run(model, feeds):
            operands = {
                k: x.tolist() if x.size <= 8 and x.ndim < 2 else x.shape for k, x in arrays.items()
            }
            given = {info.name: info.shape for info in model.graph.inputs}
            stated = {attribute.name: attribute.value for attribute in node.attributes}
            return [f"{op}-{draw.opset}, seed {seed}: {stated} {operands} {given}: {wrong[0]}"]
    return []
