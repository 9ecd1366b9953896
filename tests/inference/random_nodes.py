"""Random single nodes, most of which are valid, with odd attributes and sizes of 0 and 1."""

import random

import numpy as np

MAKERS = {}
FAR = [2**31 - 1, -(2**31), 2**63 - 1, -(2**63)]


class Draw(random.Random):
    """The choices for one node. A maker gives its inputs, and sets the rest here."""

    def __init__(self, seed, op, opset):
        super().__init__(seed)
        self.op, self.opset, self.attributes, self.outputs = op, opset, {}, 1
        self.is_careful = False

    def chance(self, share=0.5):
        return self.random() < share

    def size(self):
        return self.choice([0, 1, 1, 1, 2, 2, 2, 3, 3, 4, 5, 6, 7])

    def shape(self, least=0, most=4):
        return [self.size() for _ in range(self.randint(least, most))]

    def near(self, shape):
        """The shape, or now and then one that is a little off."""
        shape, roll = list(shape), 1 if self.is_careful else self.random()
        if roll < 0.05 and shape:
            shape[self.randrange(len(shape))] = self.size()
        elif roll < 0.08:
            shape.insert(self.choice([0, len(shape)]), 1)
        elif roll < 0.1:
            shape = shape[1:]
        return shape

    def stretchable(self, shape):
        return [self.choice([n, n, 1]) for n in shape[self.randint(0, len(shape)) :]]

    def data(self, shape, dtype="float32", least=-3, most=6):
        shape = self.near(shape)
        numbers = [self.randint(least, most) for _ in range(int(np.prod(shape)))]
        return np.array(numbers).reshape(shape).astype(dtype)

    def any_data(self, shape):
        return self.data(shape, self.choice(["float32", "int64"]))

    def ints(self, values):
        array = np.array(values, np.int64)
        return (
            array.reshape(self.choice([-1, (1, -1)])) if array.size and self.chance(0.05) else array
        )

    def several(self, count, least, most):
        return [self.randint(least, most) for _ in range(count)]

    def axis(self, rank):
        return self.randint(-rank, max(rank - 1, 0))

    def axes(self, rank):
        if self.chance(0.1):
            return [self.axis(rank) for _ in range(2)]
        return [x - rank * self.chance() for x in self.sample(range(rank), self.randint(0, rank))]

    def set(self, **attributes):
        self.attributes.update(attributes)

    def maybe(self, **attributes):
        self.set(**{name: value for name, value in attributes.items() if self.chance(0.6)})

    def flags(self, *names):
        self.maybe(**{name: self.choice([0, 1] * 4 + [2]) for name in names})

    def optional(self, value):
        return value if self.chance(0.6) else None

    def listed(self, name, values, since):
        """An input from the opset `since`, and before that an attribute."""
        if values is not None and self.opset < since:
            self.set(**{name: values})
        return None if values is None or self.opset < since else self.ints(values)


def makes(names):
    return lambda maker: MAKERS.update(dict.fromkeys(names.split(), maker))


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
    r.is_careful = True  # symbolic operands are taken to agree, even if they turn out empty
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


@makes("MatMul")
def _(r):
    batch, (rows, inner, columns) = r.shape(0, 2), r.shape(3, 3)
    a, b = [*r.stretchable(batch), rows, inner], [*r.stretchable(batch), inner, columns]
    return r.data(r.choice([a, a, [inner]])), r.data(r.choice([b, b, [inner]]))


@makes("Gemm")
def _(r):
    (rows, inner, columns), a, b = r.shape(3, 3), r.choice([1, -1]), r.choice([1, -1])
    r.set(transA=int(a < 0), transB=int(b < 0))
    r.maybe(beta=0.0)
    bias = r.optional(r.data(r.stretchable([rows, columns])))
    return r.data([rows, inner][::a]), r.data([inner, columns][::b]), bias


@makes("Einsum")
def _(r):
    sizes, batch = dict(zip("abC", r.shape(3, 3), strict=True)), r.shape(0, 2)
    dots = r.choice(["", "..."])
    terms = ["".join(r.choices("abC", k=r.randint(0, 3))) for _ in range(r.randint(1, 2))]
    used = sorted(set("".join(terms)))
    right = r.choice(["", "->" + dots + "".join(r.sample(used, r.randint(0, len(used))))])
    r.set(equation=", ".join(dots + term for term in terms) + right)
    shapes = [batch * bool(dots) + [sizes[x] for x in term] for term in terms]
    return [r.data([1 if r.chance(0.1) else n for n in shape]) for shape in shapes]


def window(r):
    """Set a window's attributes, and give its size."""
    rank = r.randint(1, 2)
    r.maybe(strides=r.several(rank, 1, 3), dilations=r.several(rank, 1, 3))
    r.flags("ceil_mode", "count_include_pad")
    if r.chance():
        r.set(auto_pad=r.choice(["SAME_UPPER", "SAME_LOWER", "VALID"]))
    if "auto_pad" not in r.attributes or r.chance(0.1):
        r.maybe(pads=r.several(2 * rank, 0, 2))
    return r.several(rank, 1, 4)


@makes("MaxPool AveragePool LpPool")
def _(r):
    kernel = window(r)
    r.set(kernel_shape=kernel)
    r.outputs = 1 + (r.op == "MaxPool" and r.opset > 7 and r.chance())
    return [r.data([r.size(), r.size(), *r.several(len(kernel), 1, 9)])]


@makes("MaxUnpool")
def _(r):
    kernel = window(r)
    r.set(kernel_shape=kernel)
    shape = r.several(2 + len(kernel), 1, 3)
    wanted = r.optional(r.ints(shape[:2] + r.several(len(kernel), 6, 12)))
    return r.data(shape), r.data(shape, "int64", 0, 0), wanted


@makes("Conv ConvTranspose ConvInteger")
def _(r):
    kernel, (groups, ins, outs) = window(r), r.several(3, 1, 2)
    r.set(group=groups)
    r.maybe(kernel_shape=kernel, output_padding=r.several(len(kernel), 0, 1))
    if r.chance(0.2):
        r.set(output_shape=r.choice([[], [1, 1]]) + r.several(len(kernel), 1, 9))
    weights = [groups * ins, outs] if r.op == "ConvTranspose" else [groups * outs, ins]
    dtype = "uint8" if r.op == "ConvInteger" else "float32"
    data = r.data([r.size(), groups * ins, *r.several(len(kernel), 0, 9)], dtype)
    bias = r.optional(r.data([groups * outs])) if dtype == "float32" else None
    return data, r.data(weights + kernel, dtype), bias


@makes("Resize Upsample")
def _(r):
    data = r.data(r.shape(1))
    r.maybe(mode=r.choice(["nearest", "linear"]), axes=r.axes(data.ndim))
    count = len(r.attributes.get("axes", data.shape)) if r.opset >= 18 else data.ndim
    scales = r.choices([1.0, 1.0, 2.0, 0.5, 1.5, 0.6, 1 / 3, 2.3], k=count)
    if r.op == "Upsample" and r.opset < 9:
        r.set(scales=scales)
        return [data]
    if r.opset < 11:
        return data, np.float32(scales)
    r.maybe(
        keep_aspect_ratio_policy=r.choice(["stretch", "not_larger", "not_smaller"]),
        coordinate_transformation_mode=r.choice(["align_corners", "tf_crop_and_resize"]),
    )
    region = np.float32(r.choices([0, 0.25], k=count) + r.choices([1, 0.75], k=count))
    if r.chance():
        return data, region, np.float32(scales), r.optional(r.ints([]))
    return data, region, r.optional(np.float32([])), r.ints(r.several(count, 0, 7))


@makes("DepthToSpace SpaceToDepth")
def _(r):
    r.set(blocksize=r.randint(1, 2))
    return [r.data([r.size(), 4 * r.size(), 2 * r.size(), 2 * r.size()])]


@makes("BatchNormalization InstanceNormalization GroupNormalization")
def _(r):
    shape = r.shape(1)
    r.set(num_groups=1)
    count = 4 if r.op == "BatchNormalization" else 2
    return r.data(shape), *(r.data(shape[1:2] or [1]) for _ in range(count))


@makes("LayerNormalization RMSNormalization")
def _(r):
    shape = r.shape(1)
    r.set(axis=r.axis(len(shape)))
    r.outputs = 3 if r.op == "LayerNormalization" else 1
    return r.data(shape), r.data(r.choice([shape[r.attributes["axis"] :], r.stretchable(shape)]))


@makes("QuantizeLinear DequantizeLinear")
def _(r):
    shape = r.shape(1)
    axis = r.axis(len(shape))
    r.maybe(axis=axis)
    scales = r.choice([[], [1], [shape[axis]]])
    data = r.data(shape, "float32" if r.op == "QuantizeLinear" else "int8")
    return data, r.data(scales, least=1), r.optional(r.data(scales, "int8"))


@makes("RNN GRU LSTM")
def _(r):
    # Empty data ends the process in onnxruntime, as it does with STFT.
    r.is_careful = True
    (steps, batch, width), hidden, ways = r.several(3, 1, 4), r.randint(1, 3), r.randint(1, 2)
    r.set(hidden_size=hidden, direction=["reverse", "bidirectional"][ways - 1])
    r.outputs, rows = 2 + (r.op == "LSTM"), hidden * {"RNN": 1, "GRU": 3, "LSTM": 4}[r.op]
    return r.data([steps, batch, width]), r.data([ways, rows, width]), r.data([ways, rows, hidden])


@makes("DFT")
def _(r):
    data = r.data([*r.several(r.randint(1, 3), 1, 5), r.randint(1, 2)])
    r.flags("inverse", "onesided")
    axis = r.optional(r.axis(data.ndim))
    if axis is not None and r.opset < 20:
        axis = r.set(axis=axis)
    return data, r.optional(r.ints(r.size())), None if axis is None else r.ints(axis)


@makes("STFT")
def _(r):
    r.is_careful, frame = True, r.randint(1, 6)
    r.flags("onesided")
    signal = r.data([r.randint(1, 2), r.randint(1, 12), *r.choice([[], [1], [2]])])
    return signal, r.ints(r.randint(1, 4)), r.optional(r.data([frame])), r.optional(r.ints(frame))


@makes("Attention")
def _(r):
    (batch, length, keys, past), (groups, share, width) = r.shape(4, 4), r.several(3, 1, 2)
    shapes = [
        [batch, groups * share, length, width],
        *([batch, groups, keys, n] for n in (width, 3)),
    ]
    if r.chance():
        r.set(q_num_heads=groups * share, kv_num_heads=groups)
        shapes = [[b, n, heads * size] for b, heads, n, size in shapes]
    caches = [r.data([batch, groups, past, n]) for n in (width, 3)] * r.chance()
    r.outputs = r.choice([1, 3, 4])
    return *map(r.data, shapes), None, *caches
