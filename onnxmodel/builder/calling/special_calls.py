"""What the signatures of `Constant`, `ConstantOfShape` and `Split` do not say."""

from __future__ import annotations

from typing import Any

from onnxmodel.errors import BuildError
from onnxmodel.ir.attribute import Attribute
from onnxmodel.ir.record import replace
from onnxmodel.ops import special
from onnxmodel.ops.signatures import Signature

OPERATORS = special.names("Constant ConstantOfShape Split")


def settle(
    signature: Signature, attributes: dict[str, Attribute], values: list[Any], count: int
) -> None:
    """Check a call that has `count` outputs, and complete its attributes."""
    if signature.name == "Split":
        _settle_split(signature, attributes, values, count)
    elif signature.name == "Constant":
        if problem := special.constant_problem(attributes):
            raise BuildError(problem)
    elif "value" in attributes:
        attributes["value"] = _as_fill(attributes["value"])


def parts_asked_for(attributes: dict[str, Attribute], values: list[Any]) -> int:
    """How many parts the arguments of a `Split` ask for, or 0 if they do not say."""
    if "num_outputs" in attributes:
        return int(attributes["num_outputs"].value or 0)
    if "split" in attributes:
        return len(attributes["split"].value or ())
    shape = values[1].shape if len(values) > 1 and values[1] is not None else None
    return shape[0] if shape and isinstance(shape[0], int) else 0


def _settle_split(
    signature: Signature, attributes: dict[str, Attribute], values: list[Any], count: int
) -> None:
    if not count:
        raise BuildError("the number of parts is not known; pass outputs=<count>")
    if (parts := parts_asked_for(attributes, values)) not in (0, count):
        raise BuildError(f"its arguments ask for {parts} parts, not {count}")
    # Since opset 18, equal parts must be asked for by an attribute.
    if signature.since >= 18 and all(value is None for value in values[1:]):
        attributes.setdefault("num_outputs", Attribute("num_outputs", count))


def _as_fill(value: Attribute) -> Attribute:
    """The value of a `ConstantOfShape`, which is a vector of one element."""
    if value.value is not None and value.value.size != 1:
        raise BuildError(f"the value must have one element, not {value.value.size}")
    if value.value is None or len(value.value.shape) == 1:
        return value
    return replace(value, value=replace(value.value, shape=[1]))
