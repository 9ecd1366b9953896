"""`infer_shapes`."""

from __future__ import annotations

from onnxmodel.inference.annotation import annotated
from onnxmodel.ir.model import Model
from onnxmodel.operator_table.current import current_table


def infer_shapes(model: Model, *, strict: bool = False) -> Model:
    """Return the model with the type and shape of every value, as far as they can be known.

    A dimension is a number or an expression in the inputs' symbols, such as `"past+seq"`. One
    that depends on data gets a new symbol. What is written holds in every run that succeeds.
    No large weight is read, so the model may be of any size.

    Args:
        model: The model.
        strict: Whether a clash of types or shapes is an error. Otherwise inference goes on past it.

    Returns:
        A copy with the types in the `value_infos` and outputs of its graphs.

    Raises:
        BuildError: With `strict`, types or shapes clash at some node, or the main graph declares
            a rank or a size that cannot be true.

    Examples:
        >>> g = om.GraphBuilder()
        >>> x = g.input("x", "float32", ["n", 4])
        >>> g.output(g.op.Relu(g.op.Concat(x, x, axis=0, outputs="h")), "y")
        >>> [(info.name, info.shape) for info in om.infer_shapes(g.model()).graph.value_infos]
        [('h', ('2*n', 4))]
    """
    if not isinstance(model, Model):
        raise TypeError(f"expected a Model, got {type(model).__name__}")
    return annotated(model, current_table(), strict)
