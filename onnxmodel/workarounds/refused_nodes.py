"""Nodes that onnxruntime's kernels or our rules let pass, but that it refuses on loading.

It does so only if it knows their operands by then. The specification allows none of them.
"""

from __future__ import annotations

from collections.abc import Callable, Container

from onnxmodel.inference.node_site import MOST_RANK, Site

_SCALAR, _VECTOR, _MATRIX, _MATRIX_OR_MORE = [0], [1], [2], range(2, MOST_RANK + 1)

RANKS: dict[str, dict[int, Container[int]]] = {
    "AffineGrid": {1: _VECTOR},
    "Col2Im": {0: [3], 1: _VECTOR, 2: _VECTOR},
    "ConstantOfShape": {0: _VECTOR},
    "DFT": {2: _SCALAR},
    "Dropout": {1: _SCALAR, 2: _SCALAR},
    "Expand": {1: _VECTOR},
    "MaxUnpool": {1: _MATRIX_OR_MORE, 2: _VECTOR},
    "OneHot": {2: _VECTOR},
    "Pad": {1: _VECTOR},
    "Reshape": {1: _VECTOR},
    "Resize": {3: _VECTOR},
    "ReverseSequence": {0: _MATRIX_OR_MORE, 1: _VECTOR},
    "RotaryEmbedding": {0: [3, 4]},
    "STFT": {0: _MATRIX_OR_MORE, 3: _SCALAR},
    "TfIdfVectorizer": {0: [1, 2]},
    "TopK": {1: _VECTOR},
    "TreeEnsemble": {0: _MATRIX},
    "Trilu": {0: _MATRIX_OR_MORE},
}
"""The ranks that loading demands, by the input's place."""


def is_refused_on_loading(site: Site) -> bool:
    """Only a node whose operator is in `OPERATORS` can be, which is quicker to ask first."""
    op_type = site.node.op_type
    if not site.is_standard:
        return False
    for place, ranks in RANKS.get(op_type, {}).items():
        shape = site.fact(place).shape
        if shape is not None and len(shape) not in ranks:
            return True
    return op_type in _OTHER_FAULTS and _OTHER_FAULTS[op_type](site)


def _joins_unlike_shapes(concat: Site) -> bool:
    """Whether two operands differ in rank, or in a number on an axis that is not joined."""
    axis = concat.node.get("axis", 1)
    shapes = [fact.shape for fact in concat.facts if fact.shape is not None]
    numbers: dict[int, int] = {}
    for shape in shapes:
        if len(shape) != len(shapes[0]):
            return True
        for place, size in enumerate(shape):
            is_joined = axis in (place, place - len(shape))
            if isinstance(size, int) and not is_joined and numbers.setdefault(place, size) != size:
                return True
    return False


def _infers_beside_nothing(reshape: Site) -> bool:
    """Whether the target has a -1, and a 0 that stands for an empty axis."""
    target = reshape.fact(1).values if reshape.node.get("allowzero") else None
    return target is not None and {0, -1} <= set(target.reshape(-1).tolist())


def _takes_a_vector_for_a_row(gemm: Site) -> bool:
    return gemm.since < 29 and len(gemm.fact(0).shape or ()) == 1


def _reduces_an_axis_of_a_scalar(site: Site) -> bool:
    if site.fact(0).shape != ():
        return False
    lists_axes = site.has(1) and site.fact(1).shape != (0,)
    return lists_axes or bool(site.node.get("axes")) or site.node.op_type.startswith("Arg")


_REDUCTIONS = "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare"
_OTHER_FAULTS: dict[str, Callable[[Site], bool]] = {
    "Concat": _joins_unlike_shapes,
    "Gemm": _takes_a_vector_for_a_row,
    "Reshape": _infers_beside_nothing,
    **dict.fromkeys(("ArgMax", "ArgMin"), _reduces_an_axis_of_a_scalar),
    **{f"Reduce{kind}": _reduces_an_axis_of_a_scalar for kind in _REDUCTIONS.split()},
}
OPERATORS = frozenset({*RANKS, *_OTHER_FAULTS})
