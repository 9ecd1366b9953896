"""Recipes for the layers of networks, with their weights."""

from __future__ import annotations

from typing import Any

from onnxmodel.testing.runnable.sketch import Held, Sketch, recipe, recipe_for_each


def _rows(s: Sketch, least: int, most: int) -> Held:
    """A value whose last size is a number."""
    return s.pick(
        suits=lambda x: least <= len(x.shape) <= most and isinstance(x.shape[-1], int),
        shape=["batch", 4],
    )


def _image(s: Sketch, least: int = 3) -> Held:
    """A value with a number of channels."""
    return s.pick(
        suits=lambda x: least <= len(x.shape) <= 4 and isinstance(x.shape[1], int),
        shape=["batch", 2, "seq", 4],
    )


@recipe("MatMul", weight=3)
def _dense(s: Sketch) -> Held:
    x = _rows(s, 1, 4)
    weight = s.array([x.shape[-1], s.rng.randint(1, 4)]) / x.shape[-1]
    return Held(x.value @ weight, 2 * x.bound)


@recipe("Transpose MatMul")
def _scores(s: Sketch) -> Held:
    x = s.ranked(2, 3)
    order = [1, 0] if len(x.shape) == 2 else [0, 2, 1]
    return Held(x.value @ s.op.Transpose(x.value, perm=order), 4 * x.bound**2)


@recipe("Gemm")
def _gemm(s: Sketch) -> Held:
    x, is_turned = _rows(s, 2, 2), s.flag()
    weight = s.array([3, x.shape[1]] if is_turned else [x.shape[1], 3]) / x.shape[1]
    alpha = s.rng.choice([None, 0.5])
    return Held(
        s.op.Gemm(x.value, weight, s.array([3]), transB=is_turned, alpha=alpha), 2 * x.bound + 2
    )


@recipe("Einsum")
def _einsum(s: Sketch) -> Held:
    x = s.ranked(2, 2)
    equation = s.rng.choice(["ij,kj->ik", "ij,ij->i", "ij,ij->ji"])
    return Held(s.op.Einsum(x.value, x.value, equation=equation), 4 * x.bound**2)


def _window(s: Sketch, x: Held) -> dict[str, Any]:
    """A window that fits every size from 1 up."""
    axes, width = len(x.shape) - 2, s.rng.choice([1, 3])
    strides = [s.rng.choice([1, 2])] * axes
    return {"kernel_shape": [width] * axes, "pads": [width // 2] * 2 * axes, "strides": strides}


@recipe_for_each("Conv ConvTranspose", weight=2)
def _convolve(s: Sketch, name: str) -> Held:
    x = _image(s)
    window, channels = _window(s, x), s.rng.randint(1, 3)
    sides = [channels, x.shape[1]] if name == "Conv" else [x.shape[1], channels]
    weight = s.array([*sides, *window["kernel_shape"]]) / (3 * x.shape[1])
    bias = s.array([channels]) if s.flag() else None
    return Held(s.call(name, x.value, weight, bias, **window), 2 * x.bound + 2)


def _normalized(s: Sketch, x: Held) -> Held:
    scale, bias, mean = (s.array(x.shape[1:2]) for _ in range(3))
    variance = s.array(x.shape[1:2], is_positive=True)
    return Held(s.op.BatchNormalization(x.value, scale, bias, mean, variance), 3 * x.bound + 8)


@recipe("BatchNormalization")
def _batch_norm(s: Sketch) -> Held:
    return _normalized(s, _image(s))


@recipe("Conv BatchNormalization")
def _convolve_and_normalize(s: Sketch) -> Held:
    convolved = _convolve(s, "Conv")
    assert isinstance(convolved, Held)
    return _normalized(s, convolved)


@recipe("InstanceNormalization")
def _instance_norm(s: Sketch) -> Held:
    x = _image(s)
    scale, bias = s.array(x.shape[1:2]), s.array(x.shape[1:2])
    return Held(s.op.InstanceNormalization(x.value, scale, bias, epsilon=0.1), 10)


@recipe("LayerNormalization")
def _layer_norm(s: Sketch) -> Held:
    x = _rows(s, 1, 4)
    return Held(s.op.LayerNormalization(x.value, s.array(x.shape[-1:]), epsilon=0.1), 10)


@recipe_for_each("MaxPool AveragePool")
def _pool(s: Sketch, name: str) -> Held:
    x = s.ranked(3, 4)
    return x.moved(s.call(name, x.value, **_window(s, x)))


@recipe_for_each("GlobalAveragePool GlobalMaxPool")
def _global_pool(s: Sketch, name: str) -> Held:
    x = s.ranked(3, 4)
    return x.moved(s.call(name, x.value))


@recipe("Resize")
def _resize(s: Sketch) -> Held:
    x = s.ranked(4, 4)
    scales = [1.0, 1.0, s.rng.choice([1.0, 2.0]), s.rng.choice([1.0, 1.5])]
    unused: dict[str, Any] = {"roi": []} if s.opset in (11, 12) else {}
    mode = s.rng.choice(["nearest", "linear"])
    return x.moved(s.op.Resize(x.value, scales=scales, mode=mode, **unused))
