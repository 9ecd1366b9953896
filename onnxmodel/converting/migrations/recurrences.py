"""Operators that carry a state along a sequence.

A new Scan's body is not converted. So it has only operators that are the same in every opset from 9
on, and reads nothing from outside. Runtimes fail on a Scan with no steps, or a Conv with no
results, so a sequence that may be empty gets one more element, whose result is cut off.
"""

from __future__ import annotations

import numpy as np

from onnxmodel.converting.migrations.attention import split_heads
from onnxmodel.converting.migrations.axes import exchanging
from onnxmodel.converting.migrations.registry import down
from onnxmodel.converting.moving_node import MovingNode, NoFormError
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.graph import Graph, Node, ValueInfo
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.types import TensorType
from onnxmodel.ops.special import PAST_THE_END

_QUERY, _KEY, _VALUE, _PAST_STATE, _DECAY, _BETA = range(6)
_STATES_OUTPUT = 2


class _Body:
    """The body of a Scan with one state, while it is written. Its values have one rank."""

    def __init__(self, m: MovingNode, state: str, rank: int) -> None:
        self.m, self.nodes = m, list[Node]()
        self._type = TensorType(m.wide_type(), [None] * rank)  # onnxruntime needs the rank
        self.state = m.fresh("state")
        self._operands, self._inputs = [state], [self.state]

    def element_of(self, sequence: str) -> str:
        """One step's part of a value, along its first axis."""
        self._operands.append(sequence)
        self._inputs.append(self.m.fresh("element"))
        return self._inputs[-1]

    def op(self, op_type: str, *keys: str) -> str:
        node = Node(op_type, keys, [self.m.fresh(op_type)])
        self.nodes.append(self.m.converter.named(node))
        return node.outputs[0]

    def scan(self, state: str, *results: str) -> list[str]:
        """Add the Scan, and return its last state and its stacked results."""
        m, kind = self.m, self._type
        keys = [state, *(self.op("Identity", key) if key == state else key for key in results)]
        inputs, outputs = ([ValueInfo(key, kind) for key in side] for side in (self._inputs, keys))
        body = Graph(self.nodes, "step", inputs, outputs)
        made = [m.fresh("Scan") for _ in keys]
        attributes = {"body": body, "num_scan_inputs": len(inputs) - 1}
        m.converter.add(Node("Scan", self._operands, made, attributes))
        return made


def _first(m: MovingNode, key: str, count: str, axis: int) -> str:
    """A result without the element that was added in case the sequence is empty."""
    return key if m.is_positive(count) else m.op("Slice", key, [0], m.vector(count), [axis])


def _steps(m: MovingNode, key: str, count: str, perm: list[int]) -> str:
    """A sequence to scan: in the wide type, transposed, and not empty."""
    key = m.cast(key, m.wide_type())
    if perm != sorted(perm):
        key = m.op("Transpose", key, perm=perm)
    if m.is_positive(count):
        return key
    is_empty = m.cast(m.op("Equal", count, 0), DataType.INT64)
    return m.op("Pad", key, m.vector([0] * len(perm), is_empty, [0] * (len(perm) - 1)))


@down(29, "LogCumSumExp")
def log_cum_sum_exp(m: MovingNode) -> None:
    perm, count = exchanging(m, m.get("axis"), 0), m.size(m.get("axis"))
    sequence = _steps(m, m.inputs[0], count, perm)
    nothing = Tensor.from_numpy(np.full(1, -np.inf, m.wide_type().numpy()))
    start = m.op("ConstantOfShape", m.op("Shape", sequence, start=1), value=nothing)
    body = _Body(m, start, rank=len(perm) - 1)
    old, new = body.state, body.element_of(sequence)
    # log(exp(a) + exp(b)) is max(a, b) + softplus(-|a - b|), which cannot overflow.
    gap = body.op("Sub", old, new)
    gain = body.op("Softplus", body.op("Neg", body.op("Abs", gap)))
    total = body.op("Add", body.op("Where", body.op("Greater", old, new), old, new), gain)
    # With a NaN, or the same infinity twice, the plain sum is the answer.
    total = body.op("Where", body.op("IsNaN", gap), body.op("Add", old, new), total)
    totals = _first(m, body.scan(total, total)[1], count, 0)
    m.become("Transpose", m.cast_like(totals), perm=perm)


@down(29, "LinearAttention")
def values_have_the_keys_heads(m: MovingNode) -> None:
    if m.get("v_num_heads") or any(m.outputs[_STATES_OUTPUT:]):
        linear_attention(m)


@down(27, "LinearAttention")
def linear_attention(m: MovingNode) -> None:
    rule = m.choice("update_rule", "linear", "gated", "delta", "gated_delta")
    if m.has(_DECAY) != ("gated" in rule) or m.has(_BETA) != ("delta" in rule):
        raise NoFormError(f"its inputs decay and beta do not fit the update_rule {rule!r}")
    count, state_heads = m.size(1), "v_num_heads" if m.get("v_num_heads") else "kv_num_heads"
    queries, keys, values = (
        _tokens(m, index, heads, count)
        for index, heads in enumerate(("q_num_heads", "kv_num_heads", state_heads))
    )
    heads, key_size, value_size = m.get(state_heads), m.size_of(keys, 3), m.size_of(values, 3)
    if max(heads, m.get("q_num_heads")) % m.get("kv_num_heads"):
        raise NoFormError("its other heads must be a multiple of its kv_num_heads")
    if heads > m.get("kv_num_heads"):
        places = m.folded("Div", m.folded("Range", 0, heads, 1), heads // m.get("kv_num_heads"))
        queries, keys = (m.op("Gather", key, places, axis=2) for key in (queries, keys))
    group = max(m.get("q_num_heads") // heads, 1)
    queries = m.op("Reshape", queries, m.vector([0, 0, heads, group], key_size))
    if m.has(_PAST_STATE):
        start = m.cast(m.inputs[_PAST_STATE], DataType.FLOAT)
    else:
        start = m.op("ConstantOfShape", m.vector(m.size(0), [heads], key_size, value_size))

    body = _Body(m, start, rank=4)
    state = _updated(m, body, keys, values, state_heads)
    read = body.op("MatMul", body.element_of(queries), state)
    wants_states = any(m.outputs[_STATES_OUTPUT:])
    stacked = [read, state] if wants_states else [read]
    last, reads, *states = body.scan(state, *stacked)

    def by_batch(key: str) -> str:
        return m.op("Transpose", _first(m, key, count, 0), perm=[1, 0, 2, 3, 4])

    like = _PAST_STATE if m.has(_PAST_STATE) else _QUERY
    m.give(1, m.cast_like(last, like))
    if wants_states:
        m.give(_STATES_OUTPUT, m.cast_like(by_batch(states[0]), like))
    if m.get("scale"):
        scale = m.key(np.array(m.get("scale"), np.float32))
    else:
        scale = m.op("Reciprocal", m.op("Sqrt", m.cast(key_size, DataType.FLOAT)))
    shape = m.vector([0, 0], m.folded("Mul", value_size, heads * group))
    m.become("Reshape", m.cast_like(m.op("Mul", by_batch(reads), scale)), shape)


def _tokens(m: MovingNode, index: int, heads: str, count: str) -> str:
    """An input as (length, batch, heads, head size). `heads` names the attribute."""
    return _steps(m, split_heads(m, index, heads), count, [1, 0, 2, 3])


def _updated(m: MovingNode, body: _Body, keys: str, values: str, heads: str) -> str:
    """The state, of the shape (batch, heads, key size, value size), after one more token."""

    def element(sequence: str, *new_axes: int) -> str:
        return body.element_of(m.op("Unsqueeze", sequence, new_axes))

    state, update, count = body.state, element(values, 3), m.size(1)
    if m.has(_DECAY):
        state = body.op("Mul", state, element(m.op("Exp", _tokens(m, _DECAY, heads, count)), 4))
    if m.has(_BETA):
        error = body.op("Sub", update, body.op("MatMul", element(keys, 3), state))
        update = body.op("Mul", error, element(_steps(m, m.inputs[_BETA], count, [1, 0, 2]), 3, 4))
    return body.op("Add", state, body.op("Mul", element(keys, 4), update))


@down(29, "CausalConvWithState")
def no_dilation(m: MovingNode) -> None:
    if m.get("dilation") != 1:
        causal_convolution(m)


@down(27, "CausalConvWithState")
def causal_convolution(m: MovingNode) -> None:
    x, dilation, count = m.inputs[0], m.get("dilation", 1), m.size(2)
    if m.has(3):
        history = m.op("Concat", m.inputs[3], x, axis=2)
    else:
        reach = m.folded("Mul", m.folded("Sub", m.size(2, 1), 1), dilation)
        history = m.op("Pad", x, m.vector([0, 0], reach, [0, 0, 0]))
    m.give(1, m.op("Slice", history, m.vector(count), [PAST_THE_END], [2]))
    result = _convolved(m, history, count, dilation)
    is_plain = m.choice("activation", "none", "silu", "swish") == "none"
    m.end_with(result if is_plain else m.op("Swish", result))


def _convolved(m: MovingNode, history: str, count: str, dilation: int) -> str:
    weight, bias = m.inputs[1], m.inputs[2:3] if m.has(2) else []
    if channels := m.length(weight):
        pads = [0, 0 if m.is_positive(count) else 1]
        sums = m.op("Conv", history, weight, *bias, group=channels, dilations=[dilation], pads=pads)
        return _first(m, sums, count, 2)
    # Conv needs the number of channels, which is open in a function. So the windows are gathered.
    taps = m.op("Mul", m.op("Range", 0, m.size(2, 1), 1), dilation)
    places = m.op("Add", m.op("Unsqueeze", taps, [1]), m.op("Range", 0, count, 1))
    sums = m.op("Squeeze", m.op("MatMul", weight, m.op("Gather", history, places, axis=2)), [2])
    return m.op("Add", sums, m.op("Unsqueeze", bias[0], [1])) if bias else sums
