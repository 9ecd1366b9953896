"""Following the elements of small tensors, so that shapes which are computed become known.

Theory of operation
-------------------
Exporters compute a `Reshape`'s target with chains such as `Shape`, `Gather`, `Mul` and `Concat`.
The elements on the way are numbers, symbolic sizes, or `None` where they are not known. An array
with any but numbers has numpy's type `object`.

An operator's kernel runs as it is on numbers. It also runs on objects that it only moves, as
`Gather` and `Concat` do. Arithmetic on objects goes to `kernels.symbolic`, one element at a time.
Whatever cannot be followed leaves the outputs with their shapes alone.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from onnxmodel.errors import OnnxModelError
from onnxmodel.inference import sizes
from onnxmodel.inference.facts import MOST_VALUES, Array, Fact
from onnxmodel.inference.kernels import Call, symbolic
from onnxmodel.inference.node_site import ShapeError, Site, UnknownError
from onnxmodel.inference.ratios import Ratio
from onnxmodel.inference.sizes import Expr
from onnxmodel.ops import signatures
from onnxmodel.ops.signatures import Signature

_MOST_SYMBOLIC = 64  # elements; each takes a call of its own
_SYMBOLIC_TYPES = tuple(map(np.dtype, ("bool", "int32", "int64", "float32", "float64")))
_REDUCTIONS = {"ReduceSum": "Add", "ReduceProd": "Mul", "ReduceMax": "Max", "ReduceMin": "Min"}
_LARGEST_FACTOR = 2**31  # with a larger one, a size of ordinary magnitude could overflow
_LARGEST_NARROW_FACTOR = 2**16  # the same, for int32 and for the exact range of a float


def follow(site: Site, outputs: list[Fact]) -> list[Fact]:
    """The outputs' facts with their elements added, where those follow from the inputs."""
    kernel = site.definition.kernel if site.definition else None
    if kernel is None or site.signature is None or not outputs:
        return outputs
    for fact in site.facts:  # which is quicker than `any`, and every node comes here
        if fact.has_values:
            break
    else:
        return outputs
    shapes = []
    for fact in outputs:
        if (shape := _small_shape(fact, MOST_VALUES)) is None:
            return outputs
        shapes.append(shape)
    if not (dtype := outputs[0].dtype) or not dtype.bits:
        return outputs
    if not _has_its_inputs(site, site.signature):
        return outputs
    places = range(len(site.facts))
    try:
        arrays = _arrays(site, places[kernel.reads], places[kernel.moves])
        call = Call(site, arrays, shapes, dtype.numpy())
        is_symbolic = any(
            array is not None and array.dtype == object and place not in places[kernel.moves]
            for place, array in enumerate(arrays)
        )
        with np.errstate(all="ignore"):
            found = _symbolically(call) if is_symbolic else kernel.compute(call)
            results = found if isinstance(found, list) else [found]
            return [
                Fact(fact.type, fact.shape, _settled(np.asarray(array).reshape(shape), call.dtype))
                for fact, array, shape in zip(outputs, results, shapes, strict=True)
            ]
    except (UnknownError, ShapeError, OnnxModelError, ArithmeticError, IndexError, ValueError):
        return outputs  # numpy's complaints are about nodes that would fail in a run too


def _has_its_inputs(site: Site, signature: Signature) -> bool:
    """Whether a kernel can count on its operands: numpy takes one too many for its output."""
    if signatures.input_count_problem(signature, len(site.facts)):
        return False
    left_out = (place for place, name in enumerate(site.node.inputs) if not name)
    return all(signatures.at(signature.inputs, place).mark == "?" for place in left_out)


def _small_shape(fact: Fact, most: int) -> tuple[int, ...] | None:
    if fact.shape is None:
        return None
    count = 1
    for size in fact.shape:
        # An empty axis counts as 1, since the others may yet be too long for numpy.
        if not isinstance(size, int) or (count := count * (size or 1)) > most:
            return None
    return cast(tuple[int, ...], fact.shape)


def _arrays(site: Site, read: range, moved: range) -> list[Array | None]:
    """The inputs that a kernel reads. One that it only moves may be unknown, if it is small."""
    if any(site.has(i) and not site.facts[i].has_values for i in read if i not in moved):
        raise UnknownError
    if moved and not any(site.facts[place].has_values for place in moved):
        raise UnknownError
    arrays: list[Array | None] = [None] * len(site.facts)
    for place in filter(site.has, read):
        fact = site.facts[place]
        arrays[place] = fact.values
        if arrays[place] is None:
            if (shape := _small_shape(fact, _MOST_SYMBOLIC)) is None:
                raise UnknownError
            arrays[place] = np.full(shape, None)
    if read and arrays[0] is None:
        raise UnknownError
    return arrays


def _settled(array: Array, dtype: np.dtype[Any]) -> Array | None:
    """The form that `Fact.values` promises."""
    if array.dtype != object:
        return array.astype(dtype, copy=False)
    elements = array.reshape(-1).tolist()
    if elements and all(element is None for element in elements):
        return None
    if any(element is None or isinstance(element, Expr | Ratio) for element in elements):
        return array if array.size <= _MOST_SYMBOLIC else None
    return array.astype(dtype)


def _symbolically(call: Call) -> Array:
    name, arrays = call.site.node.op_type, [array for array in call.arrays if array is not None]
    if call.dtype not in _SYMBOLIC_TYPES or math.prod(call.shapes[0]) > _MOST_SYMBOLIC:
        raise UnknownError
    if name in _REDUCTIONS:
        return _reduced(call, _REDUCTIONS[name], arrays[0])
    if name == "Clip":
        return _clipped(call)
    # An `axis` asks for the broadcasting of opsets before 7, which is not numpy's.
    if name not in symbolic.OPERATORS or call.site.get("axis") is not None:
        raise UnknownError
    if name == "Mod" and call.site.get("fmod"):
        name = "Remainder"
    return _each(call, name, arrays)


def _each(call: Call, name: str, arrays: Sequence[Array]) -> Array:
    columns = [np.broadcast_to(array, call.shapes[0]).reshape(-1).tolist() for array in arrays]
    return _objects([_element(call, name, row) for row in zip(*columns, strict=True)])


def _objects(elements: list[Any]) -> Array:
    return np.array(elements, object)


def _element(call: Call, name: str, operands: Sequence[Any]) -> Any:
    if name == "Where" and isinstance(operands[0], int):
        return operands[1] if operands[0] else operands[2]
    if any(operand is None for operand in operands):
        return None
    if any(isinstance(operand, Expr | Ratio) for operand in operands):
        return _checked(symbolic.compute(name, operands, call.dtype), call.dtype)
    return _plainly(call, name, operands)


def _plainly(call: Call, name: str, operands: Sequence[Any]) -> Any:
    """Plain numbers that stand beside symbols get their own type's arithmetic."""
    site = call.site
    if name in ("Remainder", site.node.op_type):
        dtypes = [fact.dtype.numpy() for fact in site.facts if fact.dtype]
        arrays = [np.array(x, dtype) for x, dtype in zip(operands, dtypes, strict=False)]
        kernel = site.definition and site.definition.kernel
        assert kernel
        result = kernel.compute(call._replace(arrays=arrays))
    else:  # a step of a reduction or of a Clip
        step = {"Add": np.add, "Mul": np.multiply, "Max": np.maximum, "Min": np.minimum}[name]
        result = step(*(np.array(x, call.dtype) for x in operands))
    return np.asarray(result).astype(call.dtype).item()


def _checked(element: Any, dtype: np.dtype[Any]) -> Any:
    """A symbolic result in its plainest form, or `None` if its type might not hold it."""
    size = element.numerator if isinstance(element, Ratio) else element
    if size is None:
        return None
    factors = size.terms.values() if isinstance(size, Expr) else [size]
    limit = _LARGEST_FACTOR if dtype == np.int64 else _LARGEST_NARROW_FACTOR
    if max(map(abs, factors)) >= limit:
        return None
    if isinstance(size, Expr):
        return sizes.bounded(size, 0, 1) if dtype.kind == "b" else element
    return np.array(size / element.denominator if dtype.kind == "f" else size, dtype).item()


def _reduced(call: Call, step: str, data: Array) -> Array:
    axes = call.site.reduced_axes(data.ndim)
    reduced_last = np.moveaxis(data, axes, range(-len(axes), 0))
    rows = reduced_last.reshape(math.prod(call.shapes[0]), -1)  # one for each element of the result
    if call.dtype.kind == "f" or not rows.size:
        raise UnknownError
    return _objects(
        [functools.reduce(lambda *pair: _element(call, step, pair), row) for row in rows.tolist()]
    )


def _clipped(call: Call) -> Array:
    if call.site.since < 11:  # the bounds were attributes then
        raise UnknownError
    data = call.arrays[0]
    for place, step in ((1, "Max"), (2, "Min")):
        if call.site.has(place):
            data = _each(call, step, [data, call.arrays[place].reshape(())]).reshape(data.shape)
    return np.asarray(data)
