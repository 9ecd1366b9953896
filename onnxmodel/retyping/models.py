"""`convert_dtype`, step by step."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from onnxmodel.collector import paused_collector
from onnxmodel.edit.editor.error_places import located_in
from onnxmodel.errors import BuildError, with_article
from onnxmodel.inference.definitions import OperatorTable, Trait
from onnxmodel.ir.data_types import DataType, DataTypeLike, data_type
from onnxmodel.ir.model import Model
from onnxmodel.operator_table.current import current_table
from onnxmodel.retyping import fewest_casts, large_numbers, reasons
from onnxmodel.retyping.applying import CASTS_EVERY_TYPE_SINCE, applied, standard_opset
from onnxmodel.retyping.epsilons_and_sums import keep_statistics
from onnxmodel.retyping.masks import keep_added_masks
from onnxmodel.retyping.measuring import measured
from onnxmodel.retyping.network import Network, Value, keep, keep_whole
from onnxmodel.retyping.opening import opened
from onnxmodel.retyping.precision import keep_exact_arithmetic
from onnxmodel.retyping.spans import Span, limits_of, numbers_of, span_of

_FLOATS = DataType.DOUBLE, DataType.FLOAT, DataType.FLOAT16, DataType.BFLOAT16
_CAST_SINCE = 6  # before, it names types in words


def convert_dtype(
    model: Model,
    old: DataTypeLike,
    new: DataTypeLike,
    *,
    keep: Iterable[str] = (),
    feeds: Mapping[str, Any] | None = None,
    keep_io: bool = True,
    report: Callable[[str], object] | None = None,
) -> Model:
    """The same model, computing in another data type, in subgraphs and functions too.

    A node keeps the old type if its operator needs that, or if the new one cannot hold its
    values, as with a mask of -1e9 or an epsilon of 1e-12. Casts are added around such nodes.

    Args:
        model: The model. Its new weights are lazy, so it may be larger than memory.
        old: The type to convert: float64, float32, float16, bfloat16 or int64.
        new: Another of those floats, or int32 for int64.
        keep: What keeps the old type: operators, and nodes by their name or by an output's.
        feeds: Inputs for one run of the model in onnxruntime. The nodes whose values the new type
            could not hold in that run keep the old one.
        keep_io: Whether the model's inputs and outputs keep their types.
        report: Is called with a line of text for each reason why something stayed.

    Returns:
        The new model, or the same one if it has nothing to convert.

    Raises:
        BuildError: There is no conversion between the two types, an int64 constant does not fit,
            a name in `keep` is unknown, an input or output cannot be converted as asked, or the
            opset is too old for the new type.
        RunError: The run with `feeds` fails.

    Examples:
        >>> g = om.GraphBuilder()
        >>> x = g.input("x", "float32", ["n", 4])
        >>> g.output(g.op.Softmax(x @ np.ones((4, 2), "float32"), name="last"), "y")
        >>> half = om.convert_dtype(g.model(), "float32", "float16", keep=["last"], report=print)
        1 node keeps float32, as it was asked for: Softmax last
        >>> [node.op_type for node in half.graph.nodes]
        ['Cast', 'MatMul', 'Cast', 'Softmax']
    """
    if not isinstance(model, Model):
        raise TypeError(f"expected a Model, got {type(model).__name__}")
    names = [keep] if isinstance(keep, str) else list(keep)
    if strangers := [name for name in names if not isinstance(name, str)]:
        raise TypeError(f"keep takes names, not {with_article(type(strangers[0]).__name__)}")
    source, target, table = data_type(old), data_type(new), current_table()
    _check_request(model, source, target)
    with paused_collector(), located_in(model):
        network = opened(model, table, source, target)
        lines = [*reasons.keep_named(network, names, table)]
        if any(network.values()):
            _check_opset(standard_opset(model), target)
            spans = _spans(network)
            _decide(network, spans, table, feeds, keep_io)
            result = applied(network, spans)
            lines += reasons.what_stayed(network)
        else:
            result = model
            lines.append(f"the model has no {source} to convert")
    if report:
        for line in lines:
            report(line)
    return result


def _check_request(model: Model, old: DataType, new: DataType) -> None:
    are_floats = old in _FLOATS and new in _FLOATS and old is not new
    if not are_floats and (old, new) != (DataType.INT64, DataType.INT32):
        raise BuildError(
            f"cannot convert {old} to {new}, only one of float64, float32, float16 and bfloat16 "
            "to another, or int64 to int32"
        )
    if model.training_infos:
        raise BuildError("cannot convert the types of a model that has training information")


def _check_opset(opset: int, new: DataType) -> None:
    needed = CASTS_EVERY_TYPE_SINCE if new is DataType.BFLOAT16 else _CAST_SINCE
    if opset < needed:
        raise BuildError(
            f"converting to {new} needs opset {needed}, and the model has {opset}; "
            "convert the opset first"
        )


def _spans(network: Network) -> dict[Value, Span]:
    """The span of each value whose numbers are known. Weights are read only if they may not fit."""
    if limits_of(network.new).covers(limits_of(network.old)):
        return {}
    numbers = ((value, numbers_of(value)) for value in network.values())
    return {value: span_of(tensor) for value, tensor in numbers if tensor is not None}


def _decide(
    network: Network,
    spans: Mapping[Value, Span],
    table: OperatorTable,
    feeds: Mapping[str, Any] | None,
    keep_io: bool,
) -> None:
    data = fewest_casts.from_data(network)
    if keep_io:
        keep([*network.inputs, *network.outputs], "the inputs and outputs of the model do")
    if network.old is DataType.INT64:
        large = large_numbers.keep_large_integers(network, spans, data)
    else:
        large = _keep_delicate_floats(network, spans, keep_io)
    if feeds is not None:
        large = [*large, *_keep_measured(network, measured(network, table, feeds))]
    if not keep_io:
        _convert_interface(network, set(large))
    fewest_casts.choose(network, data)


def _keep_delicate_floats(
    network: Network, spans: Mapping[Value, Span], keep_io: bool
) -> Collection[Value]:
    counts: Collection[Value] = ()
    if network.new.bits == 16:
        _keep_quantized_groups(network)
        counts = keep_exact_arithmetic(network, keep_io)
    if limits_of(network.new).covers(limits_of(network.old)):
        return ()
    statistics = keep_statistics(network, spans, counts)
    foreseen = large_numbers.foreseen_peaks(network, spans)
    large = large_numbers.keep_large_floats(network, spans, foreseen, statistics)
    if network.new.bits == 16:
        keep_added_masks(network, foreseen, keep_io)
    return large


def _keep_quantized_groups(network: Network) -> None:
    """A rounded scale changes the quantization, and a cast hides a group from a runtime."""
    for link in network.links:
        if link.has_trait(Trait.QUANTIZING):
            makers = (maker for value in link.operands() for maker in value.makers)
            readers = (reader for value in link.results() for reader in value.readers)
            for member in (link, *makers, *readers):
                keep(member.ports(), "quantizing nodes and those beside them belong together")


def _keep_measured(network: Network, peaks: Mapping[Value, float]) -> list[Value]:
    """Returns the values that were too large."""
    limits = limits_of(network.new)
    for value in network.values():
        if value in peaks and not (peaks[value] == 0 or peaks[value] >= limits.smallest):
            keep_whole(value, f"the values in the run were too small for {network.new}")
        elif value not in peaks and value.tensor is None and value.fact.dtype:
            keep_whole(value, "the run cannot show the values")
    large = [value for value, peak in peaks.items() if peak > limits.span.high]
    for value in large:
        keep_whole(value, f"the values in the run were too large for {network.new}")
    return large


def _convert_interface(network: Network, large: Collection[Value]) -> None:
    """Inputs and outputs get the new type, even if the nodes beside them do not."""
    for port, value in network.interface():
        reason = port.slot.reason
        if value in large and not reason:
            reason = f"the values may be too large for {network.new}"
        if port.is_old and reason and reason != reasons.ASKED:
            raise BuildError(
                f"{value.name!r} cannot become {network.new}, as {reason}; "
                "keep it by its name, or keep all inputs and outputs"
            )
        port.slot.is_wanted = True
