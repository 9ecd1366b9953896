"""The symbolic integer. A `Size` is an `int`, or an `Expr` over symbols.

An `Expr` takes `+ - * // %` with Python's meaning. `==` compares normal forms: if it is true
the sizes are equal in every run, and if it is false they may or may not be.

Theory of operation
-------------------
An `Expr` is a sum of terms. A term is an integer times a *monomial*, which is a product of *atoms*.
An atom is a `Symbol`, or a `Compound` that cannot be multiplied out: a quotient, a minimum or a
broadcast. So `2*h*w + n//2` has the monomials `(h, w)` and `(n//2,)`.

`expression` adds and multiplies. `algebra` and `broadcasting` make the compounds, and move all that
they can out of them, so that equal sizes tend to get one form. `spelling` writes a size as text.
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
