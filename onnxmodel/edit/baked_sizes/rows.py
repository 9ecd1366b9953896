"""The proof that a node computes each row of a batch as it did the only one."""

from __future__ import annotations

from collections.abc import Sequence

from onnxmodel.analysis import scopes
from onnxmodel.edit.baked_sizes.operands import batch_axes, picks_from_the_batch
from onnxmodel.edit.baked_sizes.trace import Trace, UntracedError, mentions
from onnxmodel.inference.definitions import Source, Trait
from onnxmodel.inference.facts import Fact
from onnxmodel.inference.node_site import Site, axes_in, axis_in
from onnxmodel.inference.sizes import Symbol
from onnxmodel.ir.graph import Graph
from onnxmodel.ops.special import names

# These cannot work along an axis and leave its size as it was, so their results show if they do.
_ANY_AXIS = names(
    """
    ArgMax ArgMin Concat ConcatFromSequence Dropout Expand Resize SequenceAt SequenceConstruct
    Split SplitToSequence Squeeze Tile Transpose Unsqueeze Upsample ReduceL1 ReduceL2 ReduceLogSum
    ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare
    """
)
_FIRST_AXIS = names(
    """
    AffineGrid AveragePool BatchNormalization Col2Im Conv ConvInteger ConvTranspose Crop
    DepthToSpace FusedConv GlobalAveragePool GlobalLpPool GlobalMaxPool GroupNormalization
    ImageScaler InstanceNormalization LRN LpPool MaxPool QLinearConv STFT SpaceToDepth
    """
)
_BUT_THE_LAST = names("BiasGelu FastGelu Gelu MatMulNBits QuickGelu")
_BUT_ONE_AXIS = names("GatherElements Hardmax LogSoftmax LpNormalization ScatterElements Softmax")
_UP_TO_AN_AXIS = names("LayerNormalization RMSNormalization SimplifiedLayerNormalization")
_SECOND_FACTOR = {"MatMul": 1, "MatMulInteger": 1, "QLinearMatMul": 3}
_READ_SHAPES = names("Shape Size")
_SIZE_INPUTS = {
    "ConstantOfShape": (0,),
    "Expand": (1,),
    "Reshape": (1,),
    "Resize": (3,),
    "Slice": (1, 2),
    "Tile": (1,),
}


class Rows:
    """Follows the batches through the nodes of a trace.

    A node passes if the batch comes in only along axes that its operator leaves alone, and goes
    out whole. The size of the batch may shape a value, but must never be mixed into its elements.
    An operator that is not listed here is refused.

    Attributes:
        counted: The values that are computed from the size of a batch.
        read: Those that a node or the caller reads.
        indices: Those that are read only as the indices of a `Gather`.
        fed: Those that are computed from the elements of one.
    """

    def __init__(self, trace: Trace, graph: Graph) -> None:
        self.trace = trace
        self._outputs = set(scopes.results(graph))
        self.read = {*self._outputs, *(x for n in graph.nodes for x in scopes.reads(n))}
        self.read.discard("")
        self.indices = set(self.read)
        self.indices.difference_update(self._outputs)
        for node in graph.nodes:
            read = scopes.reads(node)
            self.indices.difference_update(read[:1] if node.op_type == "Gather" else read)
        self.counted: set[str] = set()
        self.fed = {name for name, fact in trace.context.facts.items() if self._has_batch(fact)}

    def _has_batch(self, fact: Fact) -> bool:
        return any(mentions(size, self.trace.batches) for size in fact.shape or ())

    def check(self, site: Site, given: Sequence[str], is_planned: bool) -> None:
        """For a node that has been entered in the trace. One with a plan keeps the rows apart.

        `given` are its inputs before it was mended, since the nodes that mend it are not followed.
        """
        node = site.node
        if site.is_standard and node.op_type in _READ_SHAPES:
            if self._has_batch(site.fact(0)):
                self._count(site)
            return
        picks = site.is_standard and picks_from_the_batch(self.trace, site)
        # The inputs that give only sizes, places or a type, and no elements of the result.
        sizing = (1,) if picks or node.op_type == "CastLike" else _SIZE_INPUTS.get(node.op_type, ())
        operands = [place for place in range(len(node.inputs)) if place not in sizing]
        is_fed = any(given[place] in self.fed for place in operands)
        if any(given[place] in self.counted for place in operands):
            if is_fed and not self._only_makes_indices(site):
                raise UntracedError("it computes with the size of the batch")
            self._count(site)
        if is_fed:
            self.fed.update(filter(None, node.outputs))
        if picks:
            if not self._has_batch(site.fact(1)):
                raise UntracedError("it picks some rows of the batch")
        elif any(self._has_batch(site.fact(x)) for x in _SIZE_INPUTS.get(node.op_type, ())):
            raise UntracedError("each row of the batch would give it other sizes")
        elif not is_planned:
            for batch in self.trace.batches:
                self._check_batch(site, operands, batch)
        for name in filter(self._outputs.__contains__, node.outputs):
            self._check_output(name)

    def _only_makes_indices(self, site: Site) -> bool:
        """As when the start of each row is added to a place within it."""
        return site.node.op_type == "Add" and site.node.outputs[0] in self.indices

    def _count(self, site: Site) -> None:
        for name in filter(None, site.node.outputs):
            values = self.trace.context.fact(name).values
            elements = [None] if values is None else values.reshape(-1).tolist()
            sizes = (getattr(element, "numerator", element) for element in elements)
            if any(size is None or mentions(size, self.trace.batches) for size in sizes):
                self.counted.add(name)

    def _check_batch(self, site: Site, operands: list[int], batch: Symbol) -> None:
        """The batch must come in along axes that the operator leaves alone, and go out whole."""
        found = set()
        for place in operands:
            for axis, size in enumerate(site.fact(place).shape or ()):
                if mentions(size, [batch]):
                    if not _leaves_alone(site, place, axis) or self._is_lost(site, place, axis):
                        raise UntracedError(_why_not(site, place, axis))
                    found.add((size, self.trace.layout(site.node.inputs[place], axis)))
        if len(found) > 1:
            raise UntracedError("its inputs hold the batch in different ways")
        for size, _ in found:
            for name in filter(self.read.__contains__, site.node.outputs):
                shape = self.trace.context.fact(name).shape
                if shape is not None and [x for x in shape if mentions(x, [batch])] != [size]:
                    raise UntracedError(f"{name!r} would not have one row for each of the batch")

    def _is_lost(self, site: Site, place: int, axis: int) -> bool:
        """Whether the batch meets another axis, over which it was broadcast while it was 1."""
        result = self.trace.context.fact(site.node.outputs[0]).shape
        if result is None or (back := _broadcast_to(site, place, axis, len(result))) is None:
            return False
        return result[-back] != site.shape(place)[axis]

    def _check_output(self, name: str) -> None:
        """A caller must be able to cut a result into its rows."""
        for axis in self.trace.free_axes(name):
            for outer, size in self.trace.layout(name, axis):
                if outer != 1 and mentions(size, self.trace.batches):
                    raise UntracedError(f"the rows of the batch would be interleaved in {name!r}")


def _broadcast_to(site: Site, place: int, axis: int, result_rank: int) -> int | None:
    """For an input that is broadcast, which axis of the result this one is. The last is 1."""
    op_type, rank = site.node.op_type, len(site.shape(place))
    if site.has_trait(Trait.ELEMENTWISE) or (op_type, place) in (("Expand", 0), ("Gemm", 2)):
        return rank - axis
    if op_type in _SECOND_FACTOR and place in (0, _SECOND_FACTOR[op_type]) and axis < rank - 2:
        has_a_vector = 1 in (len(site.shape(0)), len(site.shape(_SECOND_FACTOR[op_type])))
        return rank - axis - has_a_vector  # a product with a vector has one axis less
    if op_type == "Einsum":
        terms, result = _terms(site)
        labels, result = _labels(terms[place], rank), _labels(result, result_rank)
        later_ones = labels[axis + 1 :].count(".") if labels[axis] == "." else 0
        return result_rank - result.rindex(labels[axis]) + later_ones
    return None


def _why_not(site: Site, place: int, axis: int) -> str:
    return f"it may mix the rows of the batch, which is axis {axis} of {site.node.inputs[place]!r}"


def _leaves_alone(site: Site, place: int, axis: int) -> bool:
    """Whether an operator treats each place along this axis of an input by itself."""
    op_type, rank = site.node.op_type, len(site.shape(place))
    if site.definition is None or site.definition.source is Source.USER:
        return False
    if site.has_trait(Trait.ELEMENTWISE):
        return place not in site.definition.scalars
    if op_type in _ANY_AXIS:
        return place == 0 or op_type in ("Concat", "SequenceConstruct")
    if op_type == "Attention" and site.is_standard and place == 3:  # the mask
        return rank == 4 and axis == 0
    if axes := batch_axes(site):
        return axes.get(place) == axis
    if op_type in _FIRST_AXIS:
        # The indices of a MaxPool count through the batch, and training takes its mean.
        return (place, axis) == (0, 0) and not any(site.node.outputs[1:])
    if op_type in _BUT_THE_LAST:
        return place == 0 and axis < rank - 1
    if op_type in _UP_TO_AN_AXIS or (op_type.endswith("max") and site.since < 13):
        return place == 0 and axis < axis_in(site.get("axis"), rank)
    if op_type in _BUT_ONE_AXIS:
        return axis != axis_in(site.get("axis"), rank)
    if op_type in _SECOND_FACTOR:
        summed = {0: rank - 1, _SECOND_FACTOR[op_type]: max(rank - 2, 0)}
        return summed.get(place, axis) != axis
    return site.is_standard and _leaves_alone_by_name(site, place, axis, rank)


def _leaves_alone_by_name(site: Site, place: int, axis: int, rank: int) -> bool:
    match site.node.op_type, place:
        case "Gemm", 0:
            return axis == (1 if site.get("transA") else 0)
        case "Gemm", 1:
            return axis == (0 if site.get("transB") else 1)
        case ("Gemm", 2) | ("Gather", 1) | ("OneHot", 0):
            return True
        case "Gather" | "TopK", 0:
            return axis != axis_in(site.get("axis"), rank)
        case "GatherND", 0:
            depth = site.shape(1)[-1]
            return isinstance(depth, int) and axis >= depth
        case "GatherND", 1:
            return axis < rank - 1
        case "Trilu", 0:
            return axis < rank - 2
        case "CumSum", 0:
            return isinstance(along := site.scalar(1), int) and axis != axis_in(along, rank)
        case "DequantizeLinear" | "QuantizeLinear", 0:
            return site.shape(1) in ((), (1,)) or (
                not site.get("block_size") and axis != axis_in(site.get("axis"), rank)
            )
        case "Slice", 0:
            steps = site.listed(4, "steps") or []
            axes = axes_in(site.numbers(3, "axes") or range(len(steps)), rank)
            return dict(zip(axes, steps, strict=False)).get(axis, 1) == 1
        case "Pad", 0:
            pads = site.listed(1, "pads") or []
            axes = axes_in(site.numbers(3, "axes") or range(rank), rank)
            return dict(zip(axes, pads, strict=False)).get(axis, 0) == 0
        case "Einsum", _:
            terms, result = _terms(site)
            return _labels(terms[place], rank)[axis] in result
    return False


def _terms(einsum: Site) -> tuple[list[str], str]:
    terms, _, result = einsum.get("equation").replace(" ", "").partition("->")
    return terms.split(","), result


def _labels(term: str, rank: int) -> str:
    """A term of an `Einsum`, with one dot for each axis that its ellipsis stands for."""
    return term.replace("...", "." * (rank - len(term) + 3))
