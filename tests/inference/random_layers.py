"""Random nodes of the layers of networks."""

import numpy as np

from tests.inference.draw import makes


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
