"""Layers that carry a state of fixed size from one call to the next."""

from __future__ import annotations

from onnxmodel.inference.definitions import Trait
from onnxmodel.inference.facts import Dims
from onnxmodel.inference.node_site import Site, with_dim
from onnxmodel.inference.sizes import Size, new_size
from onnxmodel.operator_table.family import Family
from onnxmodel.operator_table.runtime.borrowing import first_type
from onnxmodel.operator_table.standard.recurrent import recurrent_cost, recurrent_outputs
from onnxmodel.ops.opsets import MICROSOFT

family = Family(
    """
    AttnLSTM-1 CausalConvWithState-1 ConvStateReplay-1 DynamicQuantizeLSTM-1 GatedDeltaNet-1
    GatedDeltaNetStateReplay-1 LinearAttention-1 Mamba2Verify-1 VarlenCausalConvWithState-1
    """,
    MICROSOFT,
)
_IN_PLACE = (
    "CausalConvWithState GatedDeltaNet LinearAttention Mamba2Verify VarlenCausalConvWithState"
)
family.mark(_IN_PLACE, Trait.EFFECTS)  # the old state and the new may share a buffer
family.mark("ConvStateReplay GatedDeltaNetStateReplay", Trait.EFFECTS)
family.uncounted(f"AttnLSTM GatedDeltaNetStateReplay {_IN_PLACE}")
family.cost("DynamicQuantizeLSTM")(recurrent_cost)

family.rule("ConvStateReplay GatedDeltaNetStateReplay")(lambda site: site.shape(2))
family.types("LinearAttention")(first_type)


@family.rule("DynamicQuantizeLSTM")
def _quantized_lstm(site: Site) -> list[Dims]:
    # The weights are transposed, against those of LSTM.
    weights, recurrence = site.shape(1, rank=3), site.shape(2, rank=3)
    site.agree(site.shape(0, rank=3)[2], weights[1], "the input sizes given and expected")
    hidden = site.agree(site.get("hidden_size", recurrence[1]), recurrence[1], "the hidden sizes")
    return recurrent_outputs(site, hidden)


@family.rule("AttnLSTM")
def _attending_lstm(site: Site) -> list[Dims]:
    return recurrent_outputs(site, site.need("hidden_size"))


def _window(site: Site) -> Dims:
    """The axis in front of a state, if those of the last few steps are kept."""
    return (steps,) if (steps := site.get("state_window")) else ()


@family.rule("CausalConvWithState")
def _causal_convolution(site: Site) -> list[Dims]:
    shape = site.shape_from(0, 3)
    if site.get("input_channels") or site.get("input_channel_offset"):
        return [(*shape[:-1], new_size())]
    if site.get("ndim") != 1 or site.get("state_length") or site.get("state_channels_last") != -1:
        return [shape]
    history = (site.shape(1, rank=3)[2] - 1) * site.get("dilation")
    state = with_dim(shape, 1 if site.get("channels_last") else 2, history)
    return [shape, (*_window(site), *state)]


@family.rule("VarlenCausalConvWithState")
def _packed_causal_convolution(site: Site) -> list[Dims]:
    shape, state = site.shape(0, rank=2), site.shape(4, rank=3)
    return [shape, state, (state[0], site.get("state_update_capacity"), shape[1])]


@family.rule("LinearAttention")
def _linear_attention(site: Site) -> list[Dims]:
    batch, length, packed = site.shape(0, rank=3)
    query_heads, heads = site.need("q_num_heads"), site.need("kv_num_heads")
    width = site.shape(2, rank=3)[2] // heads
    state = *_window(site), batch, heads, packed // query_heads, width
    return [(batch, length, max(query_heads, heads) * width), state]


@family.rule("GatedDeltaNet")
def _delta_net(site: Site) -> list[Dims]:
    """The tokens are on one axis, or on two: the batch and the length."""
    if site.has(6):
        state = site.shape(6, rank=4)
    else:
        query, value = site.shape_from(0, 3), site.shape_from(2, 3)
        state = _delta_batch(site, query), *value[-2:], query[-1]
    # Without a value, the query holds all three on its last axis.
    result = site.shape(2) if site.has(2) else (*site.shape_from(0, 2)[:-1], *state[1:3])
    return [result, state, (state[0], new_size())]


def _delta_batch(site: Site, query: Dims) -> Size:
    if site.has(3):
        return site.shape(3, rank=1)[0] - 1
    return query[0] if len(query) == 4 else new_size()


@family.rule("Mamba2Verify")
def _mamba(site: Site) -> list[Dims]:
    rows, history = site.shape(0, rank=2)[0], site.shape(1, rank=3)
    result = rows, site.need("heads") * site.need("head_dim")
    return [result, history, site.shape(2, rank=4), (rows, history[1]), result]
