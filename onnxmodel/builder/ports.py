"""The inputs and outputs of a main graph: their types, and the names of the outputs."""

from __future__ import annotations

from typing import Any

from onnxmodel.builder.scope import State
from onnxmodel.builder.value import Value
from onnxmodel.errors import BuildError
from onnxmodel.inference import data_types
from onnxmodel.ir.graph import ValueInfo
from onnxmodel.ir.record import replace
from onnxmodel.ir.types import ShapedType, ShapeLike, TensorType, ValueType


def stated_type(dtype: Any, shape: ShapeLike | None = None) -> ValueType:
    """The type that a caller gives as a data type and a shape, or as a whole type."""
    try:
        if not isinstance(dtype, ValueType):
            return TensorType(data_types.known_dtype(dtype), shape)
        return dtype if shape is None else replace(dtype, shape=shape)
    except (TypeError, ValueError) as error:
        raise BuildError(str(error)) from None


def output_type(state: State, value: Value, dtype: Any, shape: ShapeLike | None) -> ValueType:
    """The type to declare for an output. What the caller leaves out is taken from the value."""
    if dtype is None and not _is_typed(value):
        raise BuildError(f"the type of {value!r} does not follow from its operator; give dtype=")
    if shape is None and (not isinstance(dtype, ValueType) or _lacks_shape(dtype)):
        shape = value.shape
    known = stated_type(value.type if dtype is None else dtype, shape)
    if pair := data_types.clash(value.type, known):
        raise BuildError(f"{value!r} cannot be an output of {pair[1]}; add a Cast")
    if data_types.shapes_clash(value.type, known):
        message = f"{value!r} has the shape {value.shape}, which is not the one given"
        state.report_shapes(message, is_stated=value._stated is not None)
    return known


def _is_typed(value: Value) -> bool:
    known = value.type
    return bool(value.dtype if isinstance(known, ShapedType) else known)


def _lacks_shape(known: ValueType) -> bool:
    return isinstance(known, ShapedType) and known.shape is None


class Ports:
    """The ports of a graph that has only been added to. A `Draft` takes the outputs over.

    Attributes:
        renames: For a value that is an output under another name, that name. The value keeps
            its own until the graph is finished, so that nodes need no changing meanwhile.
    """

    def __init__(self, state: State) -> None:
        self._state = state
        self.inputs: dict[str, ValueInfo] = {}
        self.outputs: dict[str, ValueInfo] = {}
        self.renames: dict[str, str] = {}

    def add_output(self, value: Value, info: ValueInfo) -> None:
        name = info.name
        if name in self.outputs:
            raise BuildError(f"{name!r} is already an output")
        if name != value.name:
            self._name(value, self._state.check_free(name))
        elif name in self.renames:
            raise BuildError(f"{value!r} is already the output {self.renames[name]!r}; give a name")
        self.outputs[name] = info

    def _name(self, value: Value, name: str) -> None:
        """Rename a value, or copy it if its present name is still needed."""
        unit = self._state.main.unit
        keeping_names = self.inputs, self.outputs, self.renames, unit.constants
        if any(value.name in table for table in keeping_names):
            self._state.call("Identity", value, outputs=name)
        else:
            self.renames[value.name] = name
            unit.values[name] = None

    def sources(self) -> dict[str, str]:
        """The present name of the value behind each output."""
        renamed = {new: old for old, new in self.renames.items()}
        return {name: renamed.get(name, name) for name in self.outputs}
