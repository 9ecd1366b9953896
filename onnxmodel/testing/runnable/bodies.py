"""Recipes with nodes inside them: control flow, and functions."""

from __future__ import annotations

import numpy as np

from onnxmodel.builder.value import Value
from onnxmodel.testing.runnable.sketch import Held, Sketch, recipe

_MOST_DEPTH = 2


def _body(s: Sketch, start: Held) -> Value:
    """From a value to another of its type and shape, by the next few strokes.

    They come from the one list, so that dropping the node around them leaves them outside.
    """
    with s.inside():
        s.held.append(result := start)
        for _ in range(s.rng.randint(1, 3)):
            if not s.pending or (s.depth >= _MOST_DEPTH and s.pending[0][0].has_body):
                break
            for made in s.next_stroke():
                is_alike = (made.value.dtype, made.shape) == (start.value.dtype, start.shape)
                if is_alike and made.bound <= 2 * start.bound + 2:
                    result = made
    return result.value


def _branch(s: Sketch, x: Held, condition: Value) -> Held:
    result = s.op.If(condition, then_branch=lambda: _body(s, x), else_branch=lambda: _body(s, x))
    return Held(result, 2 * x.bound + 2)


@recipe("If", since=11, weight=4, has_body=True)
def _if(s: Sketch) -> Held:
    x = s.pick()
    condition = s.constant("bool", []) if s.flag() else s.pick("bool", lambda c: not c.shape, [])
    return _branch(s, x, condition.value)


@recipe("Shape Gather Greater If", since=11, has_body=True)
def _if_large(s: Sketch) -> Held:
    x = s.ranked(1)
    return _branch(s, x, x.value.dim(0) > s.rng.randrange(3))


@recipe("Loop", since=11, weight=4, has_body=True)
def _loop(s: Sketch) -> list[Held]:
    # What holds of the first turn must hold of the rest.
    x = s.pick(suits=lambda held: held.bound <= 4)
    is_stacked = s.flag()

    def turn(_: Value, going: Value, carried: Value) -> tuple[Value, ...]:
        carried.type = x.value.type  # the builder cannot know that the body keeps the shape
        result = _body(s, Held(carried, 4 * x.bound + 6))
        return (going, result, result) if is_stacked else (going, result)

    results = s.g.call("Loop", s.rng.randint(1, 3), True, x.value, body=turn)
    return [Held(value, 50) for value in (results if is_stacked else [results])]


@recipe("", since=13, weight=4)
def _function(s: Sketch) -> Held:
    x, name = s.pick(), f"F{len(s.pending)}"
    other, combine = s.beside(x), s.rng.choice(["Add", "Sub", "Max"])
    shift = np.float32(s.flag())

    def inner(a: Value, *, alpha: float = 0.25) -> Value:
        return s.op.LeakyRelu(a + s.op.Abs(shift), alpha=alpha)

    leaky = s.g.function(inner, name=f"{name}_inner")

    def outer(a: Value, b: Value, *, slope: float) -> Value:
        return s.call(combine, leaky(a, alpha=slope), leaky(b))

    result = s.g.function(outer, name=name)(x.value, other.value, slope=s.rng.choice([0.5, 1.0]))
    return Held(result, x.bound + other.bound + 2)


@recipe("", since=13, weight=3)
def _function_with_optional_inputs(s: Sketch) -> list[Held]:
    """Two calls of one function, each of which may leave inputs out."""
    x = s.ranked(2, 2)

    def limited(a: Value, least: Value | None, most: Value | None, bias: Value | None) -> Value:
        clipped = s.op.Clip(a, least, most)
        return s.op.Gemm(clipped, clipped, bias, transB=1)

    function = s.g.function(limited, name=f"F{len(s.pending)}")
    operands = np.float32(-1), np.float32(1.5), np.full(1, 0.5, np.float32)
    calls = [function(x.value, *(y if s.flag() else None for y in operands)) for _ in range(2)]
    return [Held(value, 4 * x.bound**2 + 1) for value in calls]
