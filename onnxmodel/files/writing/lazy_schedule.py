"""Calling the functions of a save's lazy tensors once each, and in the model's order.

A save writes data files before the model, and may write the model twice. So the order in which
it asks for bytes is not quite the model's. When it asks for a result, the functions before that
one are called first, and their results are set aside. So is a result that is needed again. What
is set aside goes to a temporary file once there is much of it. As a rule that is very little.
"""

from __future__ import annotations

import collections
import contextlib
from collections.abc import Iterator

from onnxmodel.files.external.placement import with_tensors
from onnxmodel.files.system.scratch import Scratch
from onnxmodel.ir.blob import Blob
from onnxmodel.ir.elements import storage
from onnxmodel.ir.elements.lazy import ComputedBlob, FunctionBlob, naming_failures
from onnxmodel.ir.internals import raw_blob, with_raw_blob
from onnxmodel.ir.record import Message
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.traversal import walk


class _Call(ComputedBlob):
    """Stands for one function during one save. `waiting` has those that are not called yet."""

    def __init__(
        self, function: FunctionBlob, waiting: collections.deque[_Call], scratch: Scratch
    ) -> None:
        self.function, self.waiting, self.scratch = function, waiting, scratch
        self.size = function.size
        self.is_needed_again = self.size < storage.LARGE  # the text formats look twice at those
        self.is_called = False
        self.result: Blob | None = None

    def opened(self) -> Blob:
        while not self.is_called:
            call = self.waiting.popleft()
            call.is_called = True
            if call is not self or call.is_needed_again:
                call.result = self.scratch.copy_of(call.function.result(copy=False))
        return self.function.result(copy=False) if self.result is None else self.result


def _computed_tensors(obj: Message) -> list[tuple[Tensor, ComputedBlob]]:
    tensors = walk(obj, Tensor) if ComputedBlob.is_in_use else ()
    return [(t, data) for t in tensors if isinstance(data := raw_blob(t), ComputedBlob)]


@contextlib.contextmanager
def scheduled(obj: Message) -> Iterator[Message]:
    """An equal object to write in the block. An error in computing a tensor gets its name."""
    computed = _computed_tensors(obj)
    waiting, scratch = collections.deque[_Call](), Scratch()
    calls: dict[int, _Call] = {}
    stand_ins: dict[int, Tensor] = {}
    for tensor, data in computed:
        if not isinstance(function := data.root(), FunctionBlob):
            continue
        if id(function) in calls:
            calls[id(function)].is_needed_again = True
        else:
            calls[id(function)] = _Call(function, waiting, scratch)
            waiting.append(calls[id(function)])
        stand_ins[id(tensor)] = with_raw_blob(tensor, data.with_root(calls[id(function)]))
    try:
        with naming_failures([*(tensor for tensor, _ in computed), *stand_ins.values()]):
            yield with_tensors(obj, lambda t: stand_ins.get(id(t), t)) if calls else obj
    finally:
        waiting.clear()  # a cycle, which would hold the results until the next collection


def expect_second_writing(obj: Message) -> None:
    """Have the results that are inline in a scheduled object set aside."""
    for _, data in _computed_tensors(obj):
        if isinstance(call := data.root(), _Call):
            call.is_needed_again = True
