"""The symbolic integer. A `Size` is an `int`, or an `Expr` over symbols.

An `Expr` takes `+ - * // %` with Python's meaning. `==` compares normal forms: if it is true
the sizes are equal in every run, and if it is false they may or may not be.
"""

from onnxmodel.inference.sizes.algebra import (
    ceil_divide,
    differs,
    exact_quotient,
    is_at_most,
    is_positive,
    maximum,
    minimum,
    substitute,
    truncate_divide,
)
from onnxmodel.inference.sizes.broadcasting import broadcast
from onnxmodel.inference.sizes.expression import (
    Expr,
    Size,
    Symbol,
    bounded,
    high,
    is_new_since,
    low,
    moment,
    new_size,
    symbol_of,
)
from onnxmodel.inference.sizes.spelling import Speller

__all__ = [
    "Expr",
    "Size",
    "Speller",
    "Symbol",
    "bounded",
    "broadcast",
    "ceil_divide",
    "differs",
    "exact_quotient",
    "high",
    "is_at_most",
    "is_new_since",
    "is_positive",
    "low",
    "maximum",
    "minimum",
    "moment",
    "new_size",
    "substitute",
    "symbol_of",
    "truncate_divide",
]
