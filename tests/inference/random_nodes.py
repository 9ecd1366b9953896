"""Random nodes that compute with elements, or move them."""

import numpy as np

from tests.inference.draw import makes

FAR = [2**31 - 1, -(2**31), 2**63 - 1, -(2**63)]


@makes("Add Sub Mul Div Mod Pow Max Min Sum Mean Equal Less GreaterOrEqual PRelu")
def _(r):
    shape, dtype = r.shape(), r.choice(["float32", "int64", "int32"])
    r.flags("fmod")
    divisor = r.data(r.stretchable(shape), dtype, least=1) * np.array(r.choice([1, -1]), dtype)
    return r.data(r.stretchable(shape), dtype), np.asarray(divisor)


@makes("Where")
def _(r):
    shape = r.shape()
    return [r.data(r.stretchable(shape), x, 0, 1) for x in ("bool", "int64", "int64")]


@makes(
    "Abs Neg Sign Relu Sqrt Floor Softmax LogSoftmax Hardmax LpNormalization Size NonZero Flatten "
    "ArgMax ArgMin GlobalAveragePool GlobalMaxPool GlobalLpPool EyeLike Trilu Shape Cast"
)
def _(r):
    data = r.any_data(r.shape())
    r.flags("keepdims")
    r.maybe(axis=r.axis(data.ndim + 1), start=r.randint(-6, 6), end=r.randint(-6, 6))
    r.set(to=r.choice([1, 2, 6, 7, 9, 10]))
    return [data]


@makes("ReduceSum ReduceProd ReduceMax ReduceMin ReduceMean ReduceL2 ReduceLogSumExp")
def _(r):
    data = r.any_data(r.shape())
    r.flags("keepdims", "noop_with_empty_axes")
    return data, r.listed("axes", r.optional(r.axes(data.ndim)), 13 if r.op == "ReduceSum" else 18)


@makes("Squeeze Unsqueeze")
def _(r):
    data = r.any_data([r.choice([1, n]) for n in r.shape()])
    return data, r.listed("axes", r.optional(r.axes(data.ndim + (r.op != "Squeeze"))), 13)


@makes("Reshape")
def _(r):
    shape = r.shape()
    target = r.sample(shape, len(shape)) if r.chance() else list(shape)
    if len(target) > 1 and r.chance():
        target[-2:] = [target[-2] * target[-1]]
    r.flags("allowzero")
    return r.any_data(shape), r.ints(
        [r.choice([n, n, n, 0, -1]) for n in target + [1] * r.chance()]
    )


@makes("Transpose")
def _(r):
    data = r.any_data(r.shape())
    r.maybe(perm=r.sample(range(data.ndim), data.ndim))
    return [data]


@makes("Expand Tile")
def _(r):
    shape = r.shape(0, 3)
    return r.any_data(r.stretchable(shape)), r.ints(r.stretchable(shape))


@makes("ConstantOfShape")
def _(r):
    return [r.ints(r.shape())]


@makes("Concat")
def _(r):
    shape = r.shape(1)
    axis, parts = r.axis(len(shape)), []
    r.is_careful = True  # operands that disagree are a clash, even if one may turn out empty
    r.set(axis=axis)
    for _ in range(r.randint(1, 3)):
        shape[axis] = r.size()
        parts.append(r.data(shape, "int64"))
    return parts


@makes("Split SplitToSequence")
def _(r):
    shape, parts = r.shape(1), r.shape(1, 3)
    axis = r.axis(len(shape))
    shape[axis] = sum(parts)
    r.set(axis=axis)
    if r.op != "Split":
        r.flags("keepdims")
        return r.data(shape), r.optional(r.ints(r.choice([parts, r.randint(1, 3)])))
    r.outputs = len(parts)
    if r.chance():
        return r.any_data(shape), r.listed("split", parts, 13)
    r.set(num_outputs=len(parts))
    return [r.any_data(shape)]


@makes("Slice")
def _(r):
    data = r.any_data(r.shape(1))
    axes = r.axes(data.ndim)
    starts, ends = (
        [r.choice(FAR) if r.chance(0.2) else r.randint(-8, 8) for _ in axes] for _ in "se"
    )
    steps = [r.choice([1, 1, 2, 3, -1, -1, -2, -3, r.choice(FAR)]) for _ in axes]
    lists = {"starts": starts, "ends": ends, "axes": r.optional(axes), "steps": r.optional(steps)}
    return data, *(r.listed(name, values, 10) for name, values in lists.items())


@makes("Pad")
def _(r):
    data = r.any_data(r.shape(1))
    axes = r.optional(r.axes(data.ndim)) if r.opset >= 18 else None
    r.maybe(mode=r.choice(["constant", "edge", "reflect", "wrap"]))
    pads = r.several(2 * (data.ndim if axes is None else len(axes)), r.choice([0, -2]), 2)
    return data, r.listed("pads", pads, 11), None, r.listed("axes", axes, 18)


@makes("CenterCropPad")
def _(r):
    data = r.data(r.shape(1))
    r.maybe(axes=r.axes(data.ndim))
    return data, r.ints(r.several(len(r.attributes.get("axes", data.shape)), 0, 6))


@makes("Gather GatherElements Scatter ScatterElements")
def _(r):
    data = r.any_data(r.shape(1, 3))
    shape = r.shape(0, 2) if r.op == "Gather" else [r.randint(0, n) for n in data.shape]
    r.maybe(axis=r.axis(data.ndim))
    updates = [r.data(shape, data.dtype)] if "Scatter" in r.op else []
    return data, r.data(shape, "int64", -1, r.randint(0, 1)), *updates


@makes("GatherND ScatterND")
def _(r):
    shape = r.shape(1)
    batch = r.randrange(len(shape)) if r.op == "GatherND" else 0
    outer, depth = shape[:batch] + r.shape(0, 2), r.randint(0, len(shape) - batch)
    r.set(batch_dims=batch)
    updates = [r.data(outer + shape[depth:])] if r.op == "ScatterND" else []
    return r.data(shape), r.data([*outer, depth], "int64", -1, 0), *updates


@makes("TopK Unique Compress CumSum OneHot")
def _(r):
    data = r.any_data(r.shape(0, 3))
    r.maybe(axis=r.axis(data.ndim))
    r.flags("exclusive", "reverse")
    r.outputs = {"TopK": 2, "Unique": 4}.get(r.op, 1)
    return data, *{
        "TopK": [r.listed("k", [r.randint(0, 3)], 10) if r.opset >= 10 else r.set(k=r.size())],
        "Compress": [r.data([r.size()], "bool", 0, 1)],
        "CumSum": [r.ints(r.axis(data.ndim))],
        "OneHot": [r.data([], data.dtype, 1), r.data([2])],
    }.get(r.op, [])


@makes("Range")
def _(r):
    if r.chance():
        return [r.data([], "int64", -6) for _ in range(3)]
    return [np.float32(r.randint(-20, 20) / r.choice([1, 2, 10])) for _ in range(3)]
