"""The model file that the code reads its large tensors from."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Hashable

from onnxmodel.edit.weights import weights
from onnxmodel.errors import OnnxModelError
from onnxmodel.files.loading import load
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.elements import storage
from onnxmodel.ir.internals import origin_of
from onnxmodel.ir.model import Model
from onnxmodel.ir.record import replace
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.traversal import walk
from onnxmodel.views.python_code.expressions import Code, literal, written_call

MOST_ELEMENTS = 16
"""A tensor with more is large."""


def is_large(tensor: Tensor) -> bool:
    return not storage.value_problem(tensor) and tensor.size > MOST_ELEMENTS


class WeightsFile:
    """Finds tensors in a file. It compares their values, since the model may have been edited."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._source = load(path)
        self._weights = weights(self._source)
        self._uses_names = self._uses_places = False

    @classmethod
    def behind(cls, model: Model) -> WeightsFile | None:
        """The file that a model or its large tensors were loaded from, if it still opens."""
        large = [*filter(is_large, walk(model, Tensor))]
        if not large:
            return None
        origins = [origin_of(model), *map(origin_of, large)]
        for path in dict.fromkeys(origin.model for origin in origins if origin):
            if path and os.path.isfile(path):
                with contextlib.suppress(OSError, OnnxModelError):
                    return cls(path)
        return None

    @property
    def is_used(self) -> bool:
        return self._uses_names or self._uses_places

    def find(self, tensor: Tensor) -> Code | None:
        named = self._weights.get(tensor.name)
        if named is not None and is_large(named) and named == tensor:
            self._uses_names = True
            return Code(tensor, f"weights[{literal(tensor.name)}]")
        place, found = self._by_content.get(_content(tensor), (0, None))
        if found is None or replace(found, name=tensor.name) != tensor:
            return None
        self._uses_places = True
        code = Code(found, f"tensors[{place}]")
        if found.name == tensor.name:
            return code
        return written_call(tensor, "om.replace", [code], {"name": literal(tensor.name)})

    @functools.cached_property
    def _by_content(self) -> dict[Hashable, tuple[int, Tensor]]:
        tensors = enumerate(walk(self._source, Tensor))
        return {_content(x): (place, x) for place, x in tensors if is_large(x)}

    def lines(self) -> list[str]:
        """The statements that define what `find` has referred to."""
        lines = [f"source = om.load({literal(self.path)})"] if self.is_used else []
        if self._uses_names:
            lines.append("weights = om.weights(source)")
        if self._uses_places:
            lines.append("tensors = list(om.walk(source, om.Tensor))")
        return lines


def _content(tensor: Tensor) -> Hashable:
    if tensor.dtype is DataType.STRING:
        return tensor.shape, tensor.string_data
    return tensor.dtype, tensor.shape, storage.raw_values(tensor).digest("sha256")
