"""Folding a batch norm into the convolution before it."""

from __future__ import annotations

import numpy as np

from onnxmodel.edit.editor import name_in
from onnxmodel.inference.facts import Array, Fact
from onnxmodel.inference.node_site import Site, UnknownError
from onnxmodel.ir.record import patch
from onnxmodel.rewriting.simplifying.base import Pass
from onnxmodel.rewriting.simplifying.constants import LARGEST, stored


def _array(fact: Fact) -> Array:
    array = None if fact.tensor and fact.tensor.nbytes > LARGEST else fact.constant()
    if array is None or array.dtype.kind != "f":
        raise UnknownError
    return array


def _scaled(convolution: Site, weight: Array, factors: Array) -> Array:
    """The weight, with what makes each output channel multiplied by that channel's factor."""
    if convolution.node.op_type == "Conv":
        return np.asarray(weight * factors.reshape(len(weight), *[1] * (weight.ndim - 1)))
    groups = convolution.get("group")
    grouped = weight.reshape(groups, len(weight) // groups, weight.shape[1], -1)
    return np.reshape(grouped * factors.reshape(groups, 1, weight.shape[1], 1), weight.shape)


class BatchNorms(Pass):
    operators = frozenset({"BatchNormalization"})

    def visit(self, step: int, site: Site) -> bool:
        workspace, middle = self.workspace, site.node.inputs[0]
        convolution = workspace.source(middle, "Conv", "ConvTranspose")
        is_training = site.since < 7 or site.get("training_mode") or len(site.node.outputs) > 1
        if is_training or not site.get("spatial", 1) or convolution is None:
            return False
        maker = workspace.producers[middle]
        in_one_block = self.editor.homes[maker] is self.editor.homes[step]
        if not in_one_block or not workspace.has_one_reader(middle):
            return False
        weight, bias = self._folded(site, convolution)
        if not self.budget.affords(
            weight.nbytes + bias.nbytes + 32,
            step,
            maker,
            staying=maker,
            kept=convolution.node.inputs[:1],
        ):
            return False
        inputs = convolution.node.inputs
        old_bias = inputs[2] if convolution.has(2) else site.node.inputs[2]
        names = name_in(inputs[1]), name_in(old_bias)
        constants = [
            workspace.constant(stored(array, self.budget.scratch), name)
            for array, name in zip((weight, bias), names, strict=True)
        ]
        read = workspace.take_out(step)
        fused = patch(convolution.node, inputs=(inputs[0], *constants), outputs=site.node.outputs)
        workspace.update(maker, fused)
        workspace.release(read)
        for key, name in zip(constants, names, strict=True):
            workspace.reclaim(key, name)
        return True

    def _folded(self, norm: Site, convolution: Site) -> tuple[Array, Array]:
        scale, shift, mean, variance = (_array(x).astype(np.float64) for x in norm.facts[1:])
        weight = _array(convolution.fact(1))
        bias = _array(convolution.fact(2)) if convolution.has(2) else 0
        with np.errstate(all="ignore"):
            factors = scale / np.sqrt(variance + norm.get("epsilon"))
            results = [
                _scaled(convolution, weight, factors).astype(weight.dtype),
                ((bias - mean) * factors + shift).astype(weight.dtype),
            ]
        if not all(np.isfinite(result).all() for result in results):
            raise UnknownError
        return results[0], results[1]
