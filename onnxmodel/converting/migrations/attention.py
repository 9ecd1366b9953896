"""Attention."""

from __future__ import annotations

from onnxmodel.converting.migrations.registry import down, up
from onnxmodel.converting.moving_node import Draft, NoFormError

_KEYS, _MASK, _PAST_KEYS = 1, 3, 4


def _mask_covers_the_keys(d: Draft) -> bool:
    mask, keys = d.fact(_MASK).shape, d.fact(_KEYS).shape
    past = d.fact(_PAST_KEYS).shape if d.has(_PAST_KEYS) else (0, 0)
    return bool(mask and keys and past and mask[-1] == keys[-2] + past[-2])


@up(24, "Attention")
def mask_is_broadcast(d: Draft) -> None:
    """A mask whose last axis is 1 served for every key. From now on it would be padded."""
    if not d.has(_MASK) or _mask_covers_the_keys(d):
        return
    shape = d.fact(_MASK).shape
    if shape and isinstance(shape[-1], int) and shape[-1] != 1:
        return
    past = d.op("Unsqueeze", d.size(-2, _PAST_KEYS), [0]) if d.has(_PAST_KEYS) else [0]
    total = d.op("Add", d.size(-2, _KEYS), past)
    known = d.fact_of(total).constant()
    d.feed(_MASK, d.op("Expand", d.inputs[_MASK], total if known is None else known))


@down(24, "Attention")
def mask_is_not_padded(d: Draft) -> None:
    if d.has(_MASK) and not _mask_covers_the_keys(d):
        raise NoFormError("its mask may be shorter than its keys, which needs opset 24")
