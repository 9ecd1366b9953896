"""Handing large weights to onnxruntime through a temporary folder.

The bytes of a model end at 2 GiB, and would be one more copy of it in memory. A stage serves many
parts of one model, so each weight is written, and a lazy one computed, only once.
"""

from __future__ import annotations

import contextlib
import tempfile
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Self

from onnxmodel.files.external import placement
from onnxmodel.files.loading import loads
from onnxmodel.files.options import ExternalData
from onnxmodel.files.saving import save
from onnxmodel.ir.elements import storage
from onnxmodel.ir.graph import Graph
from onnxmodel.ir.model import Model
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.traversal import walk
from onnxmodel.workarounds.inline_tensors import must_stay_inline

_LARGE_WEIGHT, _MOST_INLINE = 16 << 10, 8 << 20  # bytes


class Stage:
    """A context manager. `folder` is `None` until a weight has been written."""

    def __init__(self) -> None:
        self.folder: str | None = None
        self._cleanup = contextlib.ExitStack()
        # By id. The original is kept too, so that no other tensor gets that id.
        self._references: dict[int, tuple[Tensor, Tensor]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def on_close(self, method: Callable[[], None]) -> None:
        """Call a method before the folder goes, if its object is still there."""
        weak = weakref.WeakMethod(method)

        def call_if_alive() -> None:
            if alive := weak():
                alive()

        self._cleanup.callback(call_if_alive)

    def staged(self, model: Model) -> Model:
        """The model with references into `folder` for its large weights, and the others inline."""
        tensors = list(walk(model, Tensor))
        for tensor in tensors:
            if (tensor.omitted or tensor.data_location) and (why := storage.value_problem(tensor)):
                raise why
        fixed = must_stay_inline(model, tensors) | self._references.keys()
        new = {id(x): x for x in tensors if x.nbytes >= _LARGE_WEIGHT and id(x) not in fixed}
        if sum(tensor.nbytes for tensor in new.values()) > _MOST_INLINE:
            self._write(list(new.values()))
        return placement.with_tensors(model, self._placed)

    def _placed(self, tensor: Tensor) -> Tensor:
        found = self._references.get(id(tensor))
        return found[1] if found else placement.inline(tensor)

    def _write(self, tensors: list[Tensor]) -> None:
        self.folder = self.folder or self._cleanup.enter_context(tempfile.TemporaryDirectory())
        path = Path(self.folder, f"{len(self._references)}.onnx")
        save(Graph(initializers=tensors), path, "pure", external_data=ExternalData(threshold=0))
        references = loads(path.read_bytes(), "pure", type=Graph).initializers
        self._references |= {id(a): (a, b) for a, b in zip(tensors, references, strict=True)}
