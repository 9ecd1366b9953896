"""RotaryEmbedding, which turns pairs of features by an angle that depends on their position."""

from __future__ import annotations

from onnxmodel.converting.migrations.attention import split_heads
from onnxmodel.converting.migrations.registry import down
from onnxmodel.converting.moving_node import MovingNode, NoFormError
from onnxmodel.ops.special import PAST_THE_END

_POSITIONS = 3
_FEATURES = [3]


@down(23, "RotaryEmbedding")
def rotary_embedding(m: MovingNode) -> None:
    if m.rank() not in (3, 4):
        raise NoFormError(f"its input must have rank 3 or 4, not {m.rank()}")
    has_heads = m.rank() == 4
    x = m.inputs[0] if has_heads else split_heads(m, 0, "num_heads")
    head_size, asked = m.size_of(x, 3), m.get("rotary_embedding_dim")
    known = m.fact_of(head_size).constant()
    parts = _turned(m, x, m.key(asked) if asked else head_size, heads_axis=1 if has_heads else 2)
    if asked and (known is None or known.item() != asked):
        parts.append(m.op("Slice", x, [asked], [PAST_THE_END], _FEATURES))
    if has_heads and known is not None:
        m.become("Concat", *parts, axis=3)
        return
    # With a head size that is open, this also tells inference that the parts add up to it.
    shape = m.vector([0] * (m.rank() - 1), m.size(m.rank() - 1))
    m.become("Reshape", m.op("Concat", *parts, axis=3), shape)


def _turned(m: MovingNode, x: str, width: str, heads_axis: int) -> list[str]:
    """The first `width` features after the turn, in parts."""
    end = m.vector(width)
    if m.get("interleaved"):
        first, second = (m.op("Slice", x, [start], end, _FEATURES, [2]) for start in (0, 1))
    else:
        half = m.folded("Div", end, 2)
        first, second = (m.op("Slice", x, *ends, _FEATURES) for ends in (([0], half), (half, end)))
    if m.has(_POSITIONS):
        positions = m.op("Unsqueeze", m.inputs[_POSITIONS], [heads_axis])
        cos, sin = (m.op("Gather", table, positions) for table in m.inputs[1:3])
    else:
        cos, sin = (m.op("Unsqueeze", table, [heads_axis]) for table in m.inputs[1:3])
    parts = [
        m.op("Sub", m.op("Mul", first, cos), m.op("Mul", second, sin)),
        m.op("Add", m.op("Mul", first, sin), m.op("Mul", second, cos)),
    ]
    if not m.get("interleaved"):
        return parts
    pairs = m.op("Concat", *(m.op("Unsqueeze", part, [4]) for part in parts), axis=4)
    return [m.op("Reshape", pairs, m.vector([0, 0, 0], width))]
