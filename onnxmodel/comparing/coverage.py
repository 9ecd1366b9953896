"""Which weights a comparison looked at, so that it can say what it left out."""

from __future__ import annotations

from collections.abc import Iterator

from onnxmodel.comparing.wording import full_name
from onnxmodel.files.external.data_file import FileBlob
from onnxmodel.ir.elements import storage
from onnxmodel.ir.internals import link_of, origin_of
from onnxmodel.ir.tensor import Tensor

TensorPair = tuple[Tensor, Tensor]


class Coverage:
    """What became of the pairs of tensors that a comparison met.

    Attributes:
        compared: How many had their values, or their hashes, compared.
        retyped: Those that could be compared across their data types, each after its path.
        unread: Those with external data that could not be had.
        unhashed: Those that an outline left out, with no hash.
        shared_files: The data files that two different model files both read.
    """

    def __init__(self) -> None:
        self.compared = 0
        self.retyped: list[tuple[str, Tensor, Tensor]] = []
        self.unread: list[TensorPair] = []
        self.unhashed: list[TensorPair] = []
        self.shared_files: dict[str, None] = {}

    def add(self, a: Tensor, b: Tensor) -> bool:
        """Note what stands in the way of comparing two tensors, and tell whether both are there."""
        if _reason_unread(a) or _reason_unread(b):
            self.unread.append((a, b))
            return False
        if any(tensor.omitted and not tensor.omitted.sha256 for tensor in (a, b)):
            self.unhashed.append((a, b))
            return False
        if path := shared_file(a, b):
            self.shared_files[path] = None
        return True

    def failure(self) -> str:
        """What to say of the weights that could not be read, if there are any."""
        if not self.unread:
            return ""
        reason = next(filter(None, map(_reason_unread, self.unread[0])))
        return f"{_weights(len(self.unread))} could not be read, and so not compared; {reason}"

    def cautions(self) -> Iterator[str]:
        """The other reasons why equal weights may not be what they seem."""
        if self.unhashed:
            count, first = _weights(len(self.unhashed)), full_name(self.unhashed[0][0].name)
            yield f"{count} could not be compared, such as {first}: an outline has no hash of it"
        for path in self.shared_files:
            yield (
                f"both models read the same data file, {path!r}, so a change to its weights "
                "cannot show; keep each version in a folder of its own, with its data"
            )

    def remarks(self) -> list[str]:
        return [*filter(None, [self.failure()]), *self.cautions()]


def _weights(count: int) -> str:
    return "1 weight" if count == 1 else f"{count:,} weights"


def _reason_unread(tensor: Tensor) -> str:
    error = storage.external_problem(tensor) if tensor.data_location else None
    return str(error or "").partition("; ")[0]  # what follows is advice for `load`


def shared_file(a: Tensor, b: Tensor) -> str:
    """The data file of both, unless they come from one model file, which is its own equal."""
    ours, theirs = link_of(a), link_of(b)
    if not (isinstance(ours, FileBlob) and isinstance(theirs, FileBlob)):
        return ""
    first, second = origin_of(a), origin_of(b)
    is_one_model = first is second or (first and second and first.stamp == second.stamp != ())
    return ours.file.path if ours.file.stamp == theirs.file.stamp and not is_one_model else ""
