"""Models of one node, and holding what is inferred for them against onnxruntime."""

import numpy as np

import onnxmodel as om
from tests import oracle
from tests.inference import claims

SIZES = [
    {"batch": 1, "seq": 1, "past": 0},
    {"batch": 1, "seq": 5, "past": 0},
    {"batch": 3, "seq": 1, "past": 6},
    {"batch": 1, "seq": 7, "past": 2},
]


def given(*shape, dtype="float32", fill=1):
    """An input. `fill`, like each dimension, may be an expression."""
    return om.TensorType(dtype, shape), fill


def model_of(op, operands, outputs=1, domain="", opsets=None, **attributes):
    """An operand is from `given`, an array for a constant, or `None` to leave it out."""
    names = ["" if x is None else f"x{place}" for place, x in enumerate(operands)]
    pairs = list(zip(names, operands, strict=True))
    inputs = [om.ValueInfo(name, x[0]) for name, x in pairs if isinstance(x, tuple)]
    arrays = [(name, x) for name, x in pairs if isinstance(x, np.ndarray | np.generic)]
    made = [f"y{place}" for place in range(outputs)] if isinstance(outputs, int) else outputs
    graph = om.Graph(
        name="single",
        nodes=[om.Node(op, names, made, attributes, domain=domain)],
        inputs=inputs,
        outputs=[om.ValueInfo(name) for name in made if name],
        initializers=[om.Tensor.from_numpy(np.asarray(x), name) for name, x in arrays],
    )
    return om.Model(graph=graph, opset_imports={domain: 1, "": 21, **(opsets or {})}, ir_version=10)


def feeds_for(operands, sizes):
    feeds = {}
    for place, operand in enumerate(operands):
        if isinstance(operand, tuple):
            known, fill = operand
            shape = [claims.evaluate(extent, sizes) for extent in known.shape]
            if known.dtype == "string":
                feeds[f"x{place}"] = np.full(shape, fill, object)
            else:
                value = claims.evaluate(fill, sizes)
                feeds[f"x{place}"] = np.full(shape, value, known.dtype.numpy())
    return feeds


def inferred_and_true(model, operands, all_sizes=SIZES):
    """The outputs' inferred types, once runs at several sizes have borne them out."""
    found, session = claims.claims_of(model), oracle.session(model)
    names = [info.name for info in model.graph.outputs]
    for sizes in all_sizes:
        feeds = feeds_for(operands, sizes)
        values = dict(zip(names, session.run(names, feeds), strict=True))
        assert claims.wrong_claims(found, values, claims.input_sizes(model, feeds)) == []
    return [found[name] for name in names]


def assert_exact(op, operands, **options):
    model = model_of(op, operands, **options)
    for known in inferred_and_true(model, operands):
        assert claims.is_exact(known, SIZES[0]), known
