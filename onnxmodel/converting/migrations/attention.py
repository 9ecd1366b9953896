"""Attention."""

from __future__ import annotations

from onnxmodel.converting.migrations.registry import down, up
from onnxmodel.converting.moving_node import MovingNode, NoFormError

_KEYS, _MASK, _PAST_KEYS = 1, 3, 4


def _mask_covers_the_keys(m: MovingNode) -> bool:
    mask, keys = m.fact(_MASK).shape, m.fact(_KEYS).shape
    past = m.fact(_PAST_KEYS).shape if m.has(_PAST_KEYS) else (0, 0)
    return bool(mask and keys and past and mask[-1] == keys[-2] + past[-2])


@up(24, "Attention")
def mask_is_broadcast(m: MovingNode) -> None:
    """A mask whose last axis is 1 served for every key. From now on it would be padded."""
    if not m.has(_MASK) or _mask_covers_the_keys(m):
        return
    shape = m.fact(_MASK).shape
    if shape and isinstance(shape[-1], int) and shape[-1] != 1:
        return
    past = m.op("Unsqueeze", m.size(-2, _PAST_KEYS), [0]) if m.has(_PAST_KEYS) else [0]
    total = m.op("Add", m.size(-2, _KEYS), past)
    known = m.fact_of(total).constant()
    m.feed(_MASK, m.op("Expand", m.inputs[_MASK], total if known is None else known))


@down(24, "Attention")
def mask_is_not_padded(m: MovingNode) -> None:
    if m.has(_MASK) and not _mask_covers_the_keys(m):
        raise NoFormError("its mask may be shorter than its keys, which needs opset 24")
