"""Nodes that make no sense: wrong ranks, arities and kinds of attribute, and huge numbers."""

import numpy as np

import onnxmodel as om
from onnxmodel.ops import signatures
from tests.operator_table.entries import TABLE

HUGE = [2**31, 10**12, 2**62, 2**63 - 1]
INTEGERS = [0, 0, 1, 1, 1, 2, 2, 3, 4, -1, -1, -2, 300, -(2**63), -(10**12), *HUGE]
FLOATS = [0.0, 1.0, 0.5, 2.0, -1.0, 1e-30, 3e38, float("inf"), float("nan")]
TEXTS = [
    "",
    "SAME_UPPER",
    "VALID",
    "not_larger",
    "tf_crop_and_resize",
    "ab,b->a",
    "...,...",
    b"\xff",
]
DTYPES = ["float32", "float64", "float16", "int64", "int32", "uint8", "uint64", "bool", "string"]


def shape(r, sizes):
    return r.choices(sizes, k=r.choice([0, 0, 1, 1, 1, 2, 2, 3, 3, 4, 4, 5]))


def tensor(r, dtype, name=""):
    if r.random() < 0.1:  # it claims elements that it does not have
        return om.Tensor(name=name, dtype=dtype, shape=shape(r, INTEGERS))
    sizes = r.choice([[], [1], [2], [4], shape(r, [0, 1, 2, 3])])
    pool = TEXTS[:-1] if dtype == "string" else FLOATS if "float" in dtype else INTEGERS
    elements = np.array(r.choices(r.choice([pool, pool[:9]]), k=int(np.prod(sizes))))
    with np.errstate(all="ignore"):
        array = elements.astype(object if dtype == "string" else dtype).reshape(sizes)
    return om.Tensor.from_numpy(array, name)


def attribute(r, name, kind):
    pools = {"int": INTEGERS, "float": FLOATS, "string": TEXTS}
    kind = (
        r.choice([*pools, "ints", "floats", "strings", "tensor"]) if r.random() < 0.1 else str(kind)
    )
    if kind == "tensor":
        value = tensor(r, r.choice(DTYPES))
    elif pool := pools.get(kind.removesuffix("s")):
        value = r.choices(pool, k=r.choice([0, 1, 2, 2, 4])) if kind[-1] == "s" else r.choice(pool)
    else:
        value = None
    return om.Attribute(name, None if r.random() < 0.03 else value, type=om.AttributeType(kind))


def operand(r, name, dtype):
    """An initializer or an input."""
    if r.random() < 0.45:
        return tensor(r, dtype, name)
    sizes = r.choice([None, *[shape(r, ["a", "b", None, 0, 1, 2, 3, 4, -1, *HUGE[1::2]])] * 6])
    known = om.TensorType(dtype, sizes)
    wrapped = [om.SequenceType(known), om.OptionalType(known), om.MapType("int64", known), None]
    return om.ValueInfo(name, r.choice(wrapped) if r.random() < 0.15 else known)


def _dtypes(r, signature, count):
    """Mostly those that the signature allows, so that the node gets as far as its rule."""
    bound = {}
    for place in range(count):
        if not signature or not signature.inputs or r.random() < 0.02:
            yield r.choice(DTYPES)
            continue
        parameter = signatures.at(signature.inputs, place)
        allowed = [
            x for x in DTYPES if f"tensor({om.DataType(x).name.lower()})" in parameter.allowed
        ]
        yield bound.setdefault(parameter.variable, r.choice(allowed or DTYPES))


def signature_of(*operator):
    definition = TABLE.find(*operator)
    return definition and definition.signature


def nonsense_model(r, domain, op, opset):
    signature = signature_of(domain, op, opset)
    kinds = signature.attributes if signature else {}
    attributes = [attribute(r, *pair) for pair in kinds.items() if r.random() < 0.6]
    count = (
        r.randint(signature.min_inputs, len(signature.inputs) + 1) if signature else r.randint(1, 9)
    )
    count = r.randint(0, count) if r.random() < 0.1 else count
    dtypes = enumerate(_dtypes(r, signature, count))
    operands = [operand(r, f"x{place}", dtype) for place, dtype in dtypes]
    names = ["" if r.random() < 0.05 else x.name for x in operands]
    outputs = [f"y{place}" for place in range(r.choice([1, 1, 1, 1, 0, 2, 3, 6]))]
    graph = om.Graph(
        name="g",
        nodes=[om.Node(op, names, outputs, attributes, domain=domain)],
        inputs=[x for x in operands if isinstance(x, om.ValueInfo)],
        initializers=[x for x in operands if isinstance(x, om.Tensor)],
        outputs=map(om.ValueInfo, outputs),
    )
    return om.Model(graph=graph, opset_imports={"": 12, domain: opset}, ir_version=10)


def spoiled(r, model):
    """A model with one thing changed at its last node, which takes a rule further than noise."""
    graph, node = model.graph, model.graph.nodes[-1]
    signature = signature_of(node.domain, node.op_type, model.opsets[node.domain])
    kinds = signature.attributes if signature else {}
    names, roll = list(node.inputs), r.random()
    if roll < 0.35 and kinds:
        new = attribute(r, *r.choice(list(kinds.items())))
        node = om.replace(
            node, attributes=[new, *(a for a in node.attributes if a.name != new.name)]
        )
    elif roll < 0.5 or not names:
        node = om.replace(node, inputs=r.choices([*names, ""], k=r.randint(0, len(names) + 1)))
    else:
        place = r.randrange(len(names))
        dtypes = {x.name: str(x.dtype) for x in (*graph.inputs, *graph.initializers)}
        dtype = dtypes.get(names[place])
        new = operand(r, f"new{r.random()}", dtype if dtype in DTYPES else "int64")
        field = "initializers" if isinstance(new, om.Tensor) else "inputs"
        graph = om.replace(graph, **{field: [*getattr(graph, field), new]})
        node = om.replace(node, inputs=[*names[:place], new.name, *names[place + 1 :]])
    return om.replace(model, graph=om.replace(graph, nodes=[*graph.nodes[:-1], node]))
