"""Folding what scales or shifts each channel into the weight and the bias of the layer before.

A batch norm, and arithmetic with a constant, both give `x * scale + shift` along axis 1. So
there is one fold, and three passes that find their scale and shift.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from onnxmodel.edit.editor import name_in
from onnxmodel.inference.facts import Array, Fact
from onnxmodel.inference.node_site import Site, UnknownError
from onnxmodel.ir.record import patch
from onnxmodel.rewriting.simplifying.base import Pass
from onnxmodel.rewriting.simplifying.constants import is_constant, numbers_of, stored
from onnxmodel.rewriting.simplifying.gemms import FLOATS
from onnxmodel.rewriting.simplifying.jumps import leads_to_a_jump
from onnxmodel.workarounds.fused_patterns import touches_quantizing

_LAYERS = "Conv", "ConvTranspose", "Gemm", "MatMul", "BatchNormalization"
_WEIGHT, _BIAS = 1, 2  # among the inputs of each of them


class Factors(NamedTuple):
    """A number for each channel, in float64. `None` changes nothing."""

    scale: Array | None
    shift: Array | None


class Layer:
    """A node with a weight, and with or without a bias, whose result has channels on axis 1."""

    def __init__(self, site: Site) -> None:
        self.site, self.op_type = site, site.node.op_type
        self.rank = len(site.result())
        channels = site.result()[1] if self.rank > 1 else None
        is_batched = self.op_type == "MatMul" and (self.rank, len(site.shape(_WEIGHT))) != (2, 2)
        is_training = self.op_type == "BatchNormalization" and not _is_inferring(site)
        is_old = self.op_type == "Gemm" and site.since < 7  # whose bias need not broadcast
        if is_batched or is_training or is_old or not isinstance(channels, int):
            raise UnknownError
        self.channels = channels
        dtype = site.fact(_WEIGHT).dtype
        if dtype is None or dtype not in FLOATS or dtype is not site.fact(0).dtype:
            raise UnknownError
        self.dtype = dtype.numpy()

    def new_sizes(self, factors: Factors) -> dict[int, int]:
        """The bytes of the inputs that change, by their place. This reads no weight."""
        site, counts = self.site, dict[int, int]()
        if factors.scale is not None:
            counts[_WEIGHT] = _count(site.fact(_WEIGHT))
        if factors.shift is not None or site.has(_BIAS):
            counts[_BIAS] = max(self.channels, _count(site.fact(_BIAS)) if site.has(_BIAS) else 0)
        return {place: count * self.dtype.itemsize for place, count in counts.items()}

    def folded(self, factors: Factors) -> dict[int, Array]:
        """The inputs that change, by their place."""
        site, (scale, shift), new = self.site, factors, dict[int, Array]()
        if scale is not None:
            new[_WEIGHT] = _rounded(self._scaled(_floats(site.fact(_WEIGHT)), scale), self.dtype)
        if shift is not None or site.has(_BIAS):
            bias = _floats(site.fact(_BIAS)).astype(np.float64) if site.has(_BIAS) else np.zeros(())
            bias = bias * site.get("beta", 1) * (1 if scale is None else scale)
            new[_BIAS] = _rounded(bias if shift is None else bias + shift, self.dtype)
        return new

    def _scaled(self, weight: Array, scale: Array) -> Array:
        if self.op_type == "ConvTranspose":
            groups = self.site.get("group")
            grouped = weight.reshape(groups, len(weight) // groups, weight.shape[1], -1)
            return np.reshape(grouped * scale.reshape(groups, 1, weight.shape[1], 1), weight.shape)
        if self.op_type in ("Gemm", "MatMul") and not self.site.get("transB"):
            return np.asarray(weight * scale)
        return np.asarray(weight * scale.reshape(len(weight), *[1] * (weight.ndim - 1)))


def _is_inferring(norm: Site) -> bool:
    is_training = norm.since < 7 or norm.get("training_mode") or len(norm.node.outputs) > 1
    return not is_training and bool(norm.get("spatial", 1))


def _count(constant: Fact) -> int:
    if not is_constant(constant):
        raise UnknownError
    return constant.tensor.size if constant.tensor else _floats(constant).size


def _floats(fact: Fact) -> Array:
    return numbers_of(fact, kinds="f")


def _rounded(exact: Array, dtype: np.dtype[np.generic]) -> Array:
    """Values in the layer's type, unless they are too large for it, or too small."""
    result = exact.astype(dtype)
    if not np.isfinite(result).all():
        raise UnknownError
    if dtype == np.float16 and 0 < np.abs(exact).max(initial=0) < np.finfo(np.float16).tiny * 8:
        raise UnknownError
    return result


class _IntoTheLayer(Pass):
    def factors(self, step: int, site: Site, place: int, layer: Layer) -> Factors:
        """What a node does to the layer's result, which is its input at `place`."""
        raise NotImplementedError

    def visit(self, step: int, site: Site) -> bool:
        workspace = self.workspace
        # Where the node reads the layer's result. Only these two may have their constant first.
        place = int(site.node.op_type in ("Add", "Mul") and is_constant(site.fact(0)))
        middle = site.node.inputs[place]
        source = workspace.source(middle, *_LAYERS)
        if source is None or site.since < 7 or not workspace.has_one_reader(middle):
            return False
        maker = workspace.producers[middle]
        if self.editor.homes[maker] is not self.editor.homes[step]:
            return False
        layer = Layer(source)
        if not is_constant(source.fact(_WEIGHT)) and touches_quantizing(workspace, maker):
            return False
        with np.errstate(all="ignore"):
            factors = self.factors(step, site, place, layer)
            sizes, inputs = layer.new_sizes(factors), source.node.inputs
            # A new bias is named for the constant that it comes of.
            origin = site.node.inputs[_BIAS if len(site.facts) > _BIAS else 1 - place]
            names = {i: name_in(inputs[i] if source.has(i) else origin) for i in sizes}
            size = sum(self.budget.price(sizes[i], name) for i, name in names.items())
            kept = [key for i, key in enumerate(inputs) if i not in sizes]
            if not self.budget.affords(size, step, maker, staying=maker, kept=kept):
                return False
            self._fuse(step, maker, layer.folded(factors), names)
        return True

    def _fuse(self, step: int, maker: int, arrays: dict[int, Array], names: dict[int, str]) -> None:
        workspace, node = self.workspace, self.editor.nodes[maker]
        inputs = dict(enumerate(node.inputs))
        for place, array in arrays.items():
            inputs[place] = workspace.constant(stored(array, self.budget.scratch), names[place])
        fused = patch(
            node,
            op_type="Gemm" if node.op_type == "MatMul" and _BIAS in inputs else node.op_type,
            inputs=tuple(inputs.values()),
            outputs=self.editor.nodes[step].outputs,
            attributes=tuple(a for a in node.attributes if a.name != "beta"),  # now in the bias
        )
        read = workspace.take_out(step)
        workspace.update(maker, fused)
        workspace.release(read)
        for place, name in names.items():
            workspace.reclaim(inputs[place], name)


class BatchNorms(_IntoTheLayer):
    operators = frozenset({"BatchNormalization"})

    def factors(self, step: int, site: Site, place: int, layer: Layer) -> Factors:
        if not _is_inferring(site):
            raise UnknownError
        gain, shift, mean, variance = (_floats(x).astype(np.float64) for x in site.facts[1:])
        if {x.shape for x in (gain, shift, mean, variance)} != {(layer.channels,)}:
            raise UnknownError
        scale = gain / np.sqrt(variance + site.get("epsilon"))
        return Factors(scale, shift - mean * scale)


class Scales(_IntoTheLayer):
    operators = frozenset({"Mul", "Div"})

    def factors(self, step: int, site: Site, place: int, layer: Layer) -> Factors:
        scale = _by_channel(site.fact(1 - place), layer)
        if leads_to_a_jump(self.workspace, step):
            raise UnknownError
        return Factors(scale if site.node.op_type == "Mul" else 1 / scale, None)


class Biases(_IntoTheLayer):
    operators = frozenset({"Add", "Sub"})

    def factors(self, step: int, site: Site, place: int, layer: Layer) -> Factors:
        if layer.op_type == "MatMul":  # which is for the pass that makes a `Gemm`
            raise UnknownError
        shift = _by_channel(site.fact(1 - place), layer)
        return Factors(None, shift if site.node.op_type == "Add" else -shift)


def _by_channel(operand: Fact, layer: Layer) -> Array:
    """A constant as one number for each channel, if it is the same along every other axis."""
    if operand.shape is None or len(operand.shape) > layer.rank or not is_constant(operand):
        raise UnknownError
    array = _floats(operand)
    broadcast_shape = (1,) * (layer.rank - array.ndim) + array.shape
    channels = broadcast_shape[1]
    if channels not in (1, layer.channels) or math.prod(array.shape) != channels:
        raise UnknownError
    return np.broadcast_to(array.astype(np.float64).reshape(-1), (layer.channels,))
