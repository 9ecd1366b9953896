"""Recipes that move elements, and those that compute shapes as exporters do."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from onnxmodel.ops.special import PAST_THE_END
from onnxmodel.testing.runnable.sketch import Held, Sketch, recipe


@recipe("Transpose", weight=5)
def _transpose(s: Sketch) -> Held:
    x = s.ranked(1, 5)
    order = s.rng.sample(range(len(x.shape)), len(x.shape))
    return x.moved(s.op.Transpose(x.value, perm=s.rng.choice([order, order, None])))


@recipe("Reshape", weight=4)
def _reshape(s: Sketch) -> Held:
    x = s.pick()
    kept = s.rng.randint(0, len(x.shape))
    rest = x.shape[kept:]
    count = math.prod(size for size in rest if isinstance(size, int))
    divisors = [d for d in (2, 3) if count % d == 0]
    parts = [-1, *s.rng.choice([[], [1], divisors[:1]])]
    s.rng.shuffle(parts)
    return x.moved(s.op.Reshape(x.value, [0] * kept + parts))


@recipe("Flatten")
def _flatten(s: Sketch) -> Held:
    x = s.ranked(1, 5)
    return x.moved(s.op.Flatten(x.value, axis=s.axis(x)))


@recipe("Unsqueeze", weight=3)
def _unsqueeze(s: Sketch) -> Held:
    x = s.pick()
    return x.moved(s.op.Unsqueeze(x.value, axes=[s.axis(x, 1)]))


@recipe("Squeeze", weight=2)
def _squeeze(s: Sketch) -> Held:
    x = s.pick(suits=lambda held: 1 in held.shape, shape=["batch", 1, 3])
    return x.moved(s.op.Squeeze(x.value, axes=[x.shape.index(1)]))


@recipe("Slice", weight=5)
def _slice(s: Sketch) -> Held:
    x = s.ranked(1, 5)
    axis = s.axis(x)
    # None of these leaves an axis empty.
    cuts = [(0, 2, 1), (0, PAST_THE_END, 1), (-2, PAST_THE_END, 1), (-1, PAST_THE_END, 1)]
    if isinstance(size := x.shape[axis], int) and size > 1:
        cuts += [(1, PAST_THE_END, 1), (0, -1, 1), (1, 3, 1)]
    if s.opset >= 10:
        cuts += [(0, PAST_THE_END, 2), (-1, -PAST_THE_END, -1)]
    start, end, step = s.rng.choice(cuts)
    steps = {"steps": [step]} if step != 1 else {}
    return x.moved(s.call("Slice", x.value, starts=[start], ends=[end], axes=[axis], **steps))


@recipe("Concat", weight=3)
def _concat(s: Sketch) -> Held:
    x = s.ranked(1, 5)
    twins = [held for held in s.held if held.value.dtype == "float32" and held.shape == x.shape]
    parts = [x, *s.rng.choices([x, *twins], k=s.rng.randrange(3))]
    joined = s.op.Concat(*(part.value for part in parts), axis=s.axis(x))
    return Held(joined, max(part.bound for part in parts))


@recipe("Split")
def _split(s: Sketch) -> list[Held]:
    def suits(held: Held) -> bool:
        return any(isinstance(size, int) and size > 1 for size in held.shape[-1:])

    x = s.pick(suits=suits, shape=["seq", 4])
    first = s.rng.randrange(1, x.shape[-1])
    parts = s.op.Split(
        x.value, split=[first, x.shape[-1] - first], axis=len(x.shape) - 1, outputs=2
    )
    return list(map(x.moved, parts))


@recipe("Gather", weight=2)
def _gather(s: Sketch) -> Held:
    x = s.ranked(1)
    last = -1 if s.opset >= 11 else 0
    indices: Any = s.rng.choice([0, last, [0], [last, 0], [[0], [last]]])
    return x.moved(s.op.Gather(x.value, indices, axis=s.axis(x)))


@recipe("Expand", weight=2)
def _expand(s: Sketch) -> Held:
    x = s.pick()
    shape = [s.rng.choice([1, 2]) if size == 1 else 1 for size in [1, *x.shape]]
    if x.shape and s.flag():  # add no axis
        shape = shape[1:]
    return x.moved(s.op.Expand(x.value, shape))


@recipe("Tile")
def _tile(s: Sketch) -> Held:
    x = s.ranked(1, 3)
    return x.moved(s.op.Tile(x.value, [s.rng.choice([1, 1, 2]) for _ in x.shape]))


@recipe("Pad", weight=2)
def _pad(s: Sketch) -> Held:
    x = s.ranked(1, 4)
    pads = [s.rng.choice([0, 0, 0, 1]) for _ in 2 * x.shape]
    return Held(s.op.Pad(x.value, pads=pads, mode=s.rng.choice([None, "edge"])), x.bound)


@recipe("Trilu")
def _triangle(s: Sketch) -> Held:
    x = s.ranked(2)
    return Held(s.op.Trilu(x.value, upper=s.flag()), x.bound)


@recipe("TopK")
def _largest(s: Sketch) -> list[Held]:
    x = s.ranked(1)
    values, indices = s.op.TopK(x.value, [1]) if s.opset >= 10 else s.g.call("TopK", x.value, k=1)
    return [x.moved(values), Held(indices, 10)]


@recipe("Constant", weight=2)
def _constant(s: Sketch) -> Held:
    return Held(s.op.Constant(value=s.array(s.rng.choice([[], [3], [2, 4]]))))


@recipe("Shape")
def _shape(s: Sketch) -> Held:
    return Held(s.op.Shape(s.ranked(1).value), 10)


@recipe("Size")
def _size(s: Sketch) -> Held:
    return Held(s.op.Size(s.pick().value), 100)


@recipe("Shape Gather Unsqueeze Concat Reshape Mul", weight=5)
def _reshape_to_computed_sizes(s: Sketch) -> Held:
    x = s.ranked(2)
    dims = [x.value.dim(axis) for axis in range(len(x.shape))]
    if s.flag():
        s.rng.shuffle(dims)
    if s.flag():
        place = s.rng.randrange(len(dims) - 1)
        dims[place : place + 2] = [dims[place] * dims[place + 1]]
    shape: list[object] = [*dims]
    if s.flag():
        shape.append(1)
    if s.flag():
        shape[s.rng.randrange(len(shape))] = -1
    return x.moved(s.op.Reshape(x.value, shape))


@recipe("Shape ConstantOfShape")
def _filled(s: Sketch) -> Held:
    fill = np.full(1, s.flag(), np.float32)
    return Held(s.op.ConstantOfShape(s.op.Shape(s.ranked(1).value), value=fill))


@recipe("Shape Expand")
def _expand_like(s: Sketch) -> Held:
    like = s.ranked(1)
    x = s.beside(like)
    return x.moved(s.op.Expand(x.value, s.op.Shape(like.value)))


@recipe("Shape Gather Range", weight=2)
def _positions(s: Sketch) -> Held:
    x = s.ranked(1)
    return Held(s.op.Range(0, x.value.dim(s.axis(x)), s.rng.choice([1, 1, 2])), 10)


@recipe("Shape Gather Add Div Unsqueeze Slice", since=10, weight=2)
def _first_half(s: Sketch) -> Held:
    x = s.ranked(1, 5)
    axis = s.axis(x)
    return x.moved(s.op.Slice(x.value, [0], [(x.value.dim(axis) + 1) / 2], [axis]))
