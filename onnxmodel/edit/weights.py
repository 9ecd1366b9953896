"""Reading and exchanging the weights of a model, by name."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from onnxmodel.errors import BuildError
from onnxmodel.files.safetensors import file_format as safetensors
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.elements import storage
from onnxmodel.ir.internals import flips_of, with_flips
from onnxmodel.ir.model import Model
from onnxmodel.ir.record import patch
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.traversal import transform, walk

if TYPE_CHECKING:
    import numpy.typing as npt

_DESCRIPTION = ("name", "doc_string", "metadata_props", "unknown_fields")


def weights(model: Model) -> dict[str, Tensor]:
    """List the main graph's dense initializers. None of their values is read.

    Args:
        model: The model.

    Returns:
        A new dict of the tensors by name, in their order.

    Raises:
        TypeError: `model` is not a `Model`.

    Examples:
        >>> g = om.GraphBuilder()
        >>> w = g.initializer(np.ones((16, 16), "float32"), "w")
        >>> g.output(g.input("x", "float32", ["batch", 16]) @ w, "y")
        >>> om.weights(g.model())["w"].shape
        (16, 16)
    """
    if not isinstance(model, Model):
        raise TypeError(f"expected a Model, got {type(model).__name__}")
    if model.graph is None:
        return {}
    return {tensor.name: tensor for tensor in model.graph.initializers}


def set_weights(model: Model, values: Mapping[str, Tensor | npt.ArrayLike]) -> Model:
    """Return a model in which some of the main graph's initializers have new values.

    Each keeps its name, doc string and metadata, and the rest of the model is shared.
    Declared shapes that rested on a value, such as the target of a `Reshape`, are inferred again.
    An array, of numpy or of another library such as torch, is copied;
    a `Tensor` is not, and its data stays where it is.

    It takes all that a safetensors file of the model holds: the keys of the other stored
    tensors too, and packed bytes for a type which that format lacks.

    Args:
        model: The model.
        values: An array or a `Tensor` for each name, of the type and shape that the old one has.

    Returns:
        The changed model.

    Raises:
        BuildError: A name is unknown, or a value has another type or shape.

    Examples:
        >>> g = om.GraphBuilder()
        >>> w = g.initializer(np.ones((16, 16), "float32"), "w")
        >>> g.output(g.input("x", "float32", ["batch", 16]) @ w, "y")
        >>> zeroed = om.set_weights(g.model(), {"w": np.zeros((16, 16), "float32")})
        >>> float(om.weights(zeroed)["w"].numpy().max())
        0.0
    """
    current = weights(model)
    if not isinstance(values, Mapping):
        raise TypeError(f"expected a dict of names and arrays, got {type(values).__name__}")
    if not values:
        return model
    # Not at the top, since `weights` needs no operator data.
    from onnxmodel.edit.stale_shapes import after_new_tensors, renewed
    from onnxmodel.operator_table.current import current_table

    if values.keys() - current.keys():
        result = _set_anywhere(model, values)
    else:
        initializers = tuple(
            _with_values(old, values[old.name]) if old.name in values else old
            for old in model.graph.initializers
        )
        result = patch(model, graph=patch(model.graph, initializers=initializers))
    table = current_table()
    return renewed(result, after_new_tensors(model, result, table), table)


def _set_anywhere(model: Model, values: Mapping[str, Tensor | npt.ArrayLike]) -> Model:
    tensors = list(walk(model, Tensor))
    keys = safetensors.keys_for(model, tensors)
    known = set(keys)
    for name in values:
        if name not in known:
            raise BuildError(_why_unknown(model, name))
    pairs = zip(keys, tensors, strict=True)
    # `transform` meets the tensors in the order of `walk`.
    new = iter([_with_values(old, values[key]) if key in values else old for key, old in pairs])
    return transform(model, Tensor, lambda _: next(new))


def _why_unknown(model: Model, name: str) -> str:
    import difflib

    if model.graph and any(sparse.name == name for sparse in model.graph.sparse_initializers):
        return f"the initializer {name!r} is sparse, and only dense ones can be set"
    close = difflib.get_close_matches(str(name), weights(model), n=1)
    hint = f"; did you mean {close[0]!r}?" if close else ""
    return f"the main graph has no initializer named {name!r}{hint}"


def _with_values(old: Tensor, value: Tensor | npt.ArrayLike) -> Tensor:
    try:
        new = value if isinstance(value, Tensor) else Tensor.from_numpy(value)
    except (TypeError, ValueError) as error:
        raise BuildError(f"the new value of {old.name!r} is not a tensor: {error}") from None
    is_packed = (new.dtype, new.shape) == (DataType.UINT8, (old.nbytes,)) and old.dtype.bits
    if is_packed and safetensors.is_stored_as_bytes(old):
        new = patch(new, dtype=old.dtype, shape=old.shape)
    if (new.dtype, new.shape) != (old.dtype, old.shape):
        raise BuildError(
            f"the initializer {old.name!r} is {old.dtype}{list(old.shape)}, "
            f"but its new value is {new.dtype}{list(new.shape)}"
        )
    if problem := storage.value_problem(new):
        raise BuildError(f"the new value of {old.name!r} cannot be read: {problem}")
    # Which empty fields count as set goes with the fields themselves.
    flips = flips_of(new).difference(_DESCRIPTION) | flips_of(old).intersection(_DESCRIPTION)
    return with_flips(new, flips, **{name: getattr(old, name) for name in _DESCRIPTION})
