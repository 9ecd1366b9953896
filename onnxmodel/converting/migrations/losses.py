"""The losses."""

from __future__ import annotations

from onnxmodel.converting.migrations.registry import down
from onnxmodel.converting.moving_node import MovingNode
from onnxmodel.ir.data_types import DataType


@down(12, "NegativeLogLikelihoodLoss")
def negative_log_likelihood(m: MovingNode) -> None:
    m.end_with(_loss(m, m.inputs[0]))


@down(12, "SoftmaxCrossEntropyLoss")
def cross_entropy(m: MovingNode) -> None:
    logarithms = m.op("LogSoftmax", m.inputs[0], axis=1)
    m.give(1, logarithms)
    m.end_with(_loss(m, logarithms))


def _loss(m: MovingNode, logarithms: str) -> str:
    labels, is_ignored = m.cast(m.inputs[1], DataType.INT64), ""
    if (ignored := m.get("ignore_index")) is not None:
        is_ignored = m.op("Equal", labels, ignored)
        labels = m.op("Where", is_ignored, 0, labels)
    chosen = m.op("GatherElements", logarithms, m.op("Unsqueeze", labels, [1]), axis=1)
    losses, weights = m.op("Neg", m.op("Squeeze", chosen, [1])), ""
    if m.has(2):
        weights = m.op("Gather", m.inputs[2], labels)
        losses = m.op("Mul", losses, weights)
    if is_ignored:
        losses = m.op("Where", is_ignored, m.like(0), losses)
        weights = m.op("Where", is_ignored, m.like(0), weights or m.like(1))
    reduction = m.choice("reduction", "none", "sum", "mean")
    if reduction == "none":
        return losses
    if reduction == "sum":
        return m.op("ReduceSum", losses, keepdims=0)
    if not weights:
        return m.op("ReduceMean", losses, keepdims=0)
    return m.op("Div", *(m.op("ReduceSum", key, keepdims=0) for key in (losses, weights)))
