"""What operators demand of their operands, beyond a type and a shape.

`_GROUPS`, at the end, is the table. Each row names some operators and the places of their inputs,
and gives a `Demand`, or a rule that works one out from the node.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from onnxmodel.inference.facts import known_values
from onnxmodel.inference.node_site import Site

_MASK_FILL = -1e4  # BERT's, and the mildest in use


class Demand(NamedTuple):
    """Bounds for each element, and the value that hides nothing, if there is one.

    Attributes:
        is_special: Whether the elements must also fit each other. Then `exactly` may say how.
    """

    lowest: float = -math.inf
    highest: float = math.inf
    best: float | None = None
    is_index: bool = False
    is_special: bool = False
    exactly: tuple[int, ...] | None = None


Rule = Callable[[Site], Demand | None]

_POSITIVE, _FEW, _ZERO = Demand(lowest=0.5), Demand(1, 4), Demand(0, 0)
_ONE, _FRACTION = Demand(1, 1), Demand(0.1, 0.9)
_UNTOLD = Demand(is_special=True)


def is_mask_fill(number: float) -> bool:
    return number <= _MASK_FILL


def demand_of(site: Site, index: int) -> Demand | None:
    rule = _RULES.get((site.node.op_type, index))
    return rule(site) if callable(rule) else rule


def _size(site: Site, operand: int, axis: int) -> int:
    """1 if it is not known, since every table has a first row."""
    shape = site.fact(operand).shape
    size = shape[axis] if shape else None
    return size if isinstance(size, int) else 1


def _index(count: int) -> Demand:
    return Demand(0, max(count - 1, 0), is_index=True)


def _length(count: int) -> Demand:
    return Demand(1, max(count, 1), best=count)


def _row_of(operand: int, axis: int | str = 0) -> Rule:
    """An index into another operand, along an axis that an attribute may name."""

    def rule(site: Site) -> Demand:
        along = site.get(axis, 0) if isinstance(axis, str) else axis
        return _index(_size(site, operand, along))

    return rule


def _coordinates(site: Site) -> Demand:
    first = site.get("batch_dims", 0)
    return _index(min(_size(site, 0, first + axis) for axis in range(_size(site, 1, -1))))


def _class(site: Site) -> Demand:
    depth = site.scalar(1)
    return _index(int(depth) if isinstance(depth, int | float) else 1)


def _fills(site: Site, index: int) -> bool:
    values = known_values(site.fact(index))
    return values is not None and values.size > 0 and is_mask_fill(float(values.max()))


def _condition(site: Site) -> Demand | None:
    if _fills(site, 1) == _fills(site, 2):
        return None
    return Demand(best=0 if _fills(site, 1) else 1)


def _factor_of(other: int) -> Rule:
    """`(1 - mask) * -10000` hides nothing where the first factor is 0."""
    return lambda site: Demand(best=0) if _fills(site, other) else None


def _compared_with(other: int) -> Rule:
    """`positions < length` hides nothing where the length is that of the positions."""

    def rule(site: Site) -> Demand | None:
        values = known_values(site.fact(other))
        positions = [] if values is None else sorted(set(values.reshape(-1).tolist()))
        is_range = len(positions) > 1 and positions == list(range(len(positions)))
        return Demand(best=len(positions)) if is_range else None

    return rule


def _base(site: Site) -> Demand | None:
    power = site.scalar(1)
    is_natural = isinstance(power, int | float) and power >= 0 and power % 1 == 0
    return None if is_natural else _POSITIVE  # only such a power takes any base


def _new_shape(site: Site) -> Demand:
    """A target that any input fits: all its elements go on the last axis."""
    shape = site.fact(0).shape or ()
    count = math.prod(_size(site, 0, axis) for axis in range(len(shape)))
    is_known = bool(shape) and all(isinstance(size, int) for size in shape)
    ones = [1] * (_size(site, 1, 0) - 1)
    return Demand(is_special=True, exactly=(*ones, count if is_known else -1))


def _first_axes(operand: int) -> Rule:
    return lambda site: Demand(is_special=True, exactly=tuple(range(_size(site, operand, 0))))


def _parts(site: Site) -> Demand:
    whole, count = _size(site, 0, site.get("axis", 0)), len(site.node.outputs)
    sizes = tuple(len(range(part, whole, count)) for part in range(count))
    return Demand(is_special=True, exactly=sizes)


def _attention_mask(site: Site) -> Demand | None:
    """The standard's is true, or is added. onnxruntime's has a 1 for each token, or a length."""
    if site.is_standard:
        return Demand(best=1 if site.fact(3).dtype == "bool" else 0)
    return _padding_mask(3)(site)


def _padding_mask(operand: int) -> Rule:
    def rule(site: Site) -> Demand:
        is_lengths = len(site.shape(operand)) == 1
        return _length(_size(site, 0, 1)) if is_lengths else Demand(0, 1, best=1)

    return rule


def _rotary(is_standard: bool, table: int) -> Rule:
    def rule(site: Site) -> Demand | None:
        if site.is_standard != is_standard:
            return None
        # One position stands for that of the first token.
        is_start = not is_standard and len(site.shape(1)) < 2
        return _ZERO if is_start else _row_of(table)(site)

    return rule


def _steps(site: Site) -> Demand:
    return _length(_size(site, 0, site.get("layout", 0)))


def _each(operators: str, *operands: int) -> list[tuple[str, int]]:
    return [(name, operand) for name in operators.split() for operand in operands]


_REDUCTIONS = "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare"
_GROUPS: list[tuple[list[tuple[str, int]], Demand | Rule]] = [
    # Indices
    (_each("Gather GatherElements Scatter ScatterElements", 1), _row_of(0, "axis")),
    (_each("GatherBlockQuantized", 1), _row_of(0, "gather_axis")),
    (_each("GatherND ScatterND", 1), _coordinates),
    (_each("OneHot", 0), _class),
    (_each("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss", 1), _row_of(0, 1)),
    (_each("ArrayFeatureExtractor", 1), _row_of(0, -1)),
    (_each("RoiAlign", 2), _row_of(0)),
    (_each("EmbedLayerNormalization QEmbedLayerNormalization", 0), _row_of(2)),
    (_each("EmbedLayerNormalization QEmbedLayerNormalization", 1), _row_of(4)),
    (_each("EmbedLayerNormalization", 8), _row_of(3)),
    (_each("RotaryEmbedding", 3), _rotary(is_standard=True, table=1)),
    (_each("RotaryEmbedding", 1), _rotary(is_standard=False, table=2)),
    (_each("GroupQueryAttention", 9), _row_of(7)),
    (_each("SequenceAt SequenceErase CumSum Trilu", 1), _ZERO),
    (_each("SequenceInsert TensorScatter DFT", 2), _ZERO),
    # Lengths and counts
    (_each("RNN GRU LSTM DynamicQuantizeLSTM", 4), _steps),
    (_each("ReverseSequence", 1), lambda s: _length(_size(s, 0, s.get("time_axis")))),
    (_each("Less LessOrEqual Greater GreaterOrEqual", 0), _compared_with(1)),
    (_each("Less LessOrEqual Greater GreaterOrEqual", 1), _compared_with(0)),
    (_each("TopK", 1), lambda s: Demand(1, max(_size(s, 0, s.get("axis")), 1))),
    (_each("Loop ConstantOfShape", 0) + _each("Range Tile OneHot", 1), _FEW),
    (_each("NonMaxSuppression Slice", 2) + _each("Resize", 3), _FEW),
    (_each("Range", 0) + _each("Slice", 1), _ZERO),
    (_each("Pad", 1), Demand(0, 1)),
    (_each("Expand Upsample", 1) + _each("Range Resize", 2) + _each("Slice", 4), _ONE),
    (_each("Reshape", 1), _new_shape),
    (_each("Split", 1), _parts),
    (_each(" ".join(f"Reduce{x}" for x in _REDUCTIONS.split()), 1), _first_axes(1)),
    (_each("Unsqueeze", 1), _first_axes(1)),
    (_each("Slice Pad", 3), _first_axes(3)),
    (_each("Squeeze Col2Im AffineGrid", 1), _UNTOLD),
    # Numbers outside which an operator has no result
    (_each("Div Mod QuantizeLinear DequantizeLinear", 1), _POSITIVE),
    (_each("Log Sqrt Reciprocal ReduceLogSum", 0) + _each("BatchNormalization", 4), _POSITIVE),
    (_each("Pow", 0), _base),
    (_each("Acos Asin Atanh", 0), Demand(-0.9, 0.9)),
    (_each("Acosh", 0), Demand(lowest=1.1)),
    (_each("Bernoulli", 0) + _each("Dropout", 1) + _each("NonMaxSuppression", 3), _FRACTION),
    (_each("Dropout", 2), _ZERO),
    # Masks and conditions
    (_each("Loop", 1), Demand(best=1)),
    (_each("Where", 0), _condition),
    (_each("Mul", 0), _factor_of(1)),
    (_each("Mul", 1), _factor_of(0)),
    (_each("Attention", 3), _attention_mask),
    (_each("MultiHeadAttention", 4), _padding_mask(4)),
    (_each("QAttention", 5), _padding_mask(5)),
    (_each("EmbedLayerNormalization QEmbedLayerNormalization", 7), _padding_mask(7)),
]
_RULES = {place: rule for places, rule in _GROUPS for place in places}
