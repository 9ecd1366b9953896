"""Keeping an edited model loadable when some of its constants are in a data file.

An edit can hand an external tensor to an operator such as `Reshape`, for which onnxruntime must
find it inline. A plain `save` leaves external tensors external, so the edit has to bring it in.
"""

from __future__ import annotations

from onnxmodel.files.external.placement import inline, with_tensors
from onnxmodel.ir.elements import storage
from onnxmodel.ir.model import Model
from onnxmodel.ir.record import replace
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.traversal import walk
from onnxmodel.workarounds.inline_tensors import must_stay_inline


def with_shape_lists_inline(edited: Model, source: Model) -> Model:
    """Put inline the external tensors that have to be, unless the edit left `source` as it was."""
    if edited is source or not (needed := _misplaced(edited)):
        return edited
    return with_tensors(edited, lambda t: _in_memory(t) if id(t) in needed else t)


def _in_memory(tensor: Tensor) -> Tensor:
    """A copy, since a save does not replace a file that an inline tensor still reads from."""
    return replace(inline(tensor), raw_data=bytes(storage.raw_values(tensor)))


def _misplaced(model: Model) -> set[int]:
    tensors = list(walk(model, Tensor))
    external = {id(t) for t in tensors if t.data_location and not storage.value_problem(t)}
    if not external:  # which spares the search
        return set()
    return external & must_stay_inline(model, tensors)
