"""Seeded random models that are full of what can be fused, and of what only looks so."""

import random

import numpy as np

import onnxmodel as om


class Draft:
    """A model that is being drawn. Its values come with their shapes at the sizes that are fed."""

    def __init__(self, seed, opset):
        self.random, self.opset = random.Random(seed), opset
        self.numbers = np.random.default_rng(seed)
        self.g = om.GraphBuilder(opset=opset)
        self.op, self.feeds, self.outputs = self.g.op, {}, []

    def pick(self, *choices):
        return self.random.choice(choices)

    def sometimes(self, chance=0.25):
        return self.random.random() < chance

    def weight(self, *shape):
        signs = self.numbers.choice([-1, 1], shape)
        return np.asarray(self.numbers.uniform(0.5, 1.5, shape) * signs, np.float32)

    def input(self, *shape, open_axis=None):
        name = f"x{len(self.feeds)}"
        self.feeds[name] = self.weight(*shape)
        declared = ["n" if axis == open_axis else size for axis, size in enumerate(shape)]
        return self.g.input(name, "float32", declared)

    def operand(self, shape):
        """One that broadcasts to a shape. It is most often a constant along one axis."""
        axis = self.pick(1, 1, 1, 0, len(shape) - 1, None)
        sizes = [n if i == axis or self.sometimes(0.1) else 1 for i, n in enumerate(shape)]
        while sizes[:1] == [1] and self.sometimes(0.6):
            del sizes[0]
        return self.input(*sizes) if self.sometimes(0.15) else self.weight(*sizes)

    def maybe_shown(self, value):
        """Give a value another reader, now and then."""
        if self.sometimes(0.12):
            self.outputs.append(self.pick(value, self.op.Abs(value)))
        return value

    def model(self):
        for index, value in enumerate(self.outputs):
            self.g.output(value, f"y{index}")
        return om.prune(self.g.model())


def _channel_steps(d, x, shape):
    for _ in range(d.pick(1, 2, 3)):
        x, name = d.maybe_shown(x), d.pick("Mul", "Div", "Add", "Add", "Sub", "norm")
        if name == "norm":
            gain, shift, mean, variance = (d.weight(shape[1]) for _ in range(4))
            x = d.op.BatchNormalization(x, gain, shift, mean, abs(variance), epsilon=0.25)
        else:
            is_swapped = name != "Div" and d.sometimes()
            x = getattr(d.op, name)(*[x, d.operand(shape)][:: -1 if is_swapped else 1])
    d.outputs.append(x)


def _padded(d, x, rank):
    pads = [d.pick(0, 1, 2) if axis % rank > 1 else 0 for axis in range(2 * rank)]
    if d.sometimes(0.1):
        pads[d.pick(0, 2)] = d.pick(-1, 1)
    options = {"mode": d.pick(*["constant"] * 6, "edge")}
    if d.sometimes():
        value = d.pick(0.0, 1.0)
        options |= {"value": value} if d.opset < 11 else {"constant_value": np.float32(value)}
    if d.opset >= 18 and d.sometimes():
        pads, options["axes"] = [d.pick(0, 1, 2) for _ in range(4)], [-1, d.pick(0, -2, -2)]
        pads, options["axes"] = (pads[:2], [-1]) if rank == 3 else (pads, options["axes"])
    return d.maybe_shown(d.op.Pad(x, pads=pads, **options))


def convolutions(d):
    space, groups = d.pick(1, 2), d.pick(1, 2)
    x = d.input(2, 4, *[5] * space)
    x = _padded(d, x, space + 2) if d.sometimes(0.6) else x
    for _ in range(d.pick(1, 1, 2)):
        options = {"group": groups, "strides": [d.pick(1, 2)] * space}
        options |= d.pick({}, {"pads": [d.pick(0, 1) for _ in range(2 * space)]})
        kernel, bias = [d.pick(1, 2, 3)] * space, d.pick(None, d.weight(4))
        if d.sometimes():
            y = d.op.ConvTranspose(x, d.weight(4, 4 // groups, *kernel), bias, **options)
        else:
            options |= {} if "pads" in options else d.pick({}, {"auto_pad": "VALID"})
            options |= {"auto_pad": "SAME_UPPER"} if len(options) == 2 and d.sometimes() else {}
            y = d.op.Conv(x, d.weight(4, 4 // groups, *kernel), bias, **options)
        _channel_steps(d, y, y.shape)


def products(d):
    rows, inner, columns = d.pick(1, 3), d.pick(2, 3), d.pick(1, 3)
    if d.sometimes(0.5):
        batch = d.pick((), (), (), (3,))
        x = d.input(*batch, rows, inner, open_axis=d.pick(None, 0))
        y = x @ (d.input(inner, columns) if d.sometimes() else d.weight(inner, columns))
        shape = (*batch, rows, columns)
    else:
        flips, shape = (d.pick(0, 1), d.pick(0, 1)), (rows, columns)
        x = d.input(*(rows, inner)[:: 1 - 2 * flips[0]])
        w = d.weight(*(inner, columns)[:: 1 - 2 * flips[1]])
        bias = None if d.opset >= 11 and d.sometimes() else d.operand(shape)
        factors = {"alpha": d.pick(1.0, 0.5), "beta": d.pick(1.0, 2.0, 0.0)}
        y = d.op.Gemm(x, w, bias, transA=flips[0], transB=flips[1], **factors)
    if d.sometimes(0.1):  # an operand that makes the result larger
        shape = tuple(2 if size == 1 else size for size in shape) if x.shape[0] != "n" else shape
        y = y + d.weight(*shape)
    _channel_steps(d, y, shape)


def transposes(d):
    rank, is_cube = d.pick(2, 3, 4), d.sometimes(0.5)
    shape = [2 if is_cube else 2 + axis for axis in range(rank)]
    order = d.random.sample(range(rank), rank)

    def entering():
        own = d.random.sample(range(rank), rank) if d.sometimes(0.15) else order
        return d.op.Transpose(d.input(*(shape[own.index(i)] for i in range(rank))), perm=own)

    values = [entering()]
    for _ in range(d.pick(1, 2, 3, 5)):
        x = d.maybe_shown(d.pick(*values[-2:]))
        others = entering, lambda: d.pick(*values), lambda: d.operand(shape)
        if is_cube and d.sometimes(0.15):
            values.append(x + d.op.Transpose(x, perm=order))
        elif d.sometimes(0.4):
            values.append(d.pick(d.op.Relu, d.op.Tanh, d.op.Sigmoid, d.op.Softmax)(x))
        elif d.opset >= 9 and d.sometimes(0.15):
            values.append(d.op.Where(x > d.weight(), x, d.pick(*others)()))
        elif d.sometimes(0.15):
            values.append(d.op.PRelu(x, d.operand(shape)))
        else:
            values.append(d.pick(d.op.Add, d.op.Mul, d.op.Sub)(x, d.pick(*others)()))
    back = [order.index(axis) for axis in range(rank)]
    for value in values[-d.pick(1, 1, 2) :]:
        turned = d.op.Transpose(value, perm=d.pick(back, back, back, order))
        d.outputs.append(d.pick(turned, turned, d.op.Abs(turned), value))


def reshapes(d):
    shape = d.pick((2, 3, 4), (1, 6), (4, 1, 2))
    x = d.input(*shape, open_axis=d.pick(None, 0))
    if d.sometimes():
        axis = d.random.randrange(-len(shape), len(shape))
        part = d.maybe_shown(d.op.Gather(x, np.array(d.pick(0, -1, [0], [[-1]])), axis=axis))
        d.outputs.append(d.op.Unsqueeze(part, axes=[d.random.randrange(len(part.shape) + 1)]))
        return
    values = [d.op.Reshape(x, d.pick([-1], [-1, 2], [1, 1, 1, -1]))]
    for _ in range(d.pick(1, 2, 4)):
        value = d.maybe_shown(d.pick(*values[-2:]))
        other = d.pick(*values, d.weight(), d.weight(1), d.weight(1, 1, 1, 1))
        other = d.weight(2) if value.shape[-1] == 2 and d.sometimes() else other
        values.append(
            d.op.Tanh(value) if d.sometimes() else d.pick(d.op.Add, d.op.Mul)(value, other)
        )
    back = d.op.Reshape(values[-1], d.pick(d.op.Shape(x), d.op.Shape(x), [2, -1]))
    d.outputs.append(d.pick(back, d.op.Abs(back)))


def sequences(d):
    axis = d.pick(0, 1, -1)
    x = d.input(5, 5, open_axis=d.pick(None, 0))
    split = d.pick(None, None, np.array(2), np.array(5), np.array([2, 0, 3]), np.int32([4, 1]))
    count = 5 if split is None else len(split) if split.ndim else -(-5 // int(split))
    keeps = 1 if split is not None else d.pick(0, 1)
    parts = d.op.SplitToSequence(x, split, axis=axis, keepdims=keeps)
    positions = [d.random.randrange(-count, count) for _ in range(d.pick(1, 2, 4))]
    items = [d.op.SequenceAt(parts, np.array(position)) for position in positions]
    if d.sometimes(0.15):
        d.outputs.append(d.op.SequenceLength(parts))
    if d.sometimes(0.5):
        d.outputs += [d.pick(item, d.op.Abs(item)) for item in items]
        return
    joined = d.op.SequenceConstruct(items[0])
    for item in items[1:]:
        joined = d.op.SequenceInsert(joined, -item, np.array(0) if d.sometimes(0.15) else None)
    d.outputs.append(d.op.SequenceAt(joined, np.array(d.pick(0, -1))))
    stacks = int(split is None and d.sometimes())
    d.outputs.append(d.op.ConcatFromSequence(joined, axis=axis if keeps else 0, new_axis=stacks))


def drawn(kind, seed, opset):
    """A model of one of the kinds here, and inputs for it."""
    draft = Draft(seed, opset)
    kind(draft)
    return draft.model(), draft.feeds
