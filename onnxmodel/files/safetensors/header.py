"""What a safetensors file says of itself, and whether a model's references agree with that.

A reference is an offset, and every ONNX runtime reads there without a look at the header. If
another program writes the file again, the tensors move, and the model silently gets other values.
"""

from __future__ import annotations

import bisect
import contextlib
import json
from typing import NamedTuple

from onnxmodel.errors import ExternalDataError
from onnxmodel.files.external.data_file import DataFile, FileBlob
from onnxmodel.files.safetensors import file_format as safetensors
from onnxmodel.files.system.descriptor import Descriptor
from onnxmodel.ir.blob import Blob
from onnxmodel.ir.tensor import Tensor

_LONGEST = 100_000_000  # bytes; the format's limit on a header


class Span(NamedTuple):
    """A range of a file."""

    offset: int
    size: int


class Reference(NamedTuple):
    """A tensor that reads from the file, and the key that a save would give it."""

    key: str
    tensor: Tensor
    span: Span


class Header(NamedTuple):
    spans: dict[str, Span]
    type_names: dict[str, str]
    has_metadata: bool
    is_ours: bool  # it is laid out as only `save` does

    def disagreement(self, references: list[Reference]) -> str | None:
        """Why the references cannot have been made for this file, if there is a reason.

        A name need not be a key, since a model may be renamed while its data stays.
        """
        references = [reference for reference in references if reference.span.size]
        keys_at = {span: key for key, span in self.spans.items() if span.size}
        keys_read = {keys_at.get(reference.span) for reference in references}
        # In a file that nobody else has written, a tensor may have taken a dropped one's name.
        trusts_offsets = self.is_ours and keys_read != {reference.key for reference in references}
        ordered = sorted(keys_at)
        for key, tensor, span in references:
            own = self.spans.get(key)
            if own and own != span and not (trusts_offsets and span in keys_at):
                return f"has {key!r} at {_shown(own)}, where the model expects {_shown(span)}"
            if own == span and not safetensors.can_hold(self.type_names[key], tensor):
                return f"has {key!r} as {self.type_names[key][:20]!r}, not as {tensor.dtype}"
            if not _lies_within_one(span, ordered):
                return f"has no tensor at {_shown(span)}, where the model expects {key!r}"
        return None


def _shown(span: Span) -> str:
    return f"bytes {span.offset} to {span.offset + span.size}"


def _lies_within_one(span: Span, ordered: list[Span]) -> bool:
    """A model may use a part of a tensor, as with the query's third of a fused matrix."""
    after = bisect.bisect_right(ordered, span.offset, key=lambda other: other.offset)
    if after == 0:
        return False
    around = ordered[after - 1]
    return span.offset + span.size <= around.offset + around.size


def header_text(file: Blob) -> bytes | None:
    """The JSON at the start of a file, if it starts as this format does."""
    if len(file) < 10:
        return None
    start = bytes(file.read(0, 9))
    length = int.from_bytes(start[:8], "little")
    if not start.endswith(b"{") or length > min(_LONGEST, len(file) - 8):
        return None
    return bytes(file.read(8, 8 + length))


def header_of(file: Blob) -> Header | None:
    """`None` for a file of another format, as the first release wrote under the suffix."""
    if (text := header_text(file)) is None:
        return None
    length = len(text)
    try:
        entries = json.loads(text)
        has_metadata = entries.pop(safetensors.RESERVED, None) is not None
        ranges = {key: map(int, entry["data_offsets"]) for key, entry in entries.items()}
        spans = {key: Span(8 + length + low, high - low) for key, (low, high) in ranges.items()}
        type_names = {key: str(entry["dtype"]) for key, entry in entries.items()}
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
        return None
    is_ours = not has_metadata and text.endswith(b" " * safetensors.OUR_PADDING)
    return Header(spans, type_names, has_metadata, is_ours)


def why_rewritten(file: Blob, name: str, references: list[Reference]) -> str | None:
    """The message for a safetensors file whose tensors are not where `references` expect them."""
    header = header_of(file)
    if not (header and (reason := header.disagreement(references))):
        return None
    return (
        f"{name} {reason}, so it was written again since; to use its values, "
        "read it with the safetensors package, pass them to set_weights, and save"
    )


def header_at(path: str) -> Header | None:
    with contextlib.suppress(OSError, ExternalDataError):
        file = DataFile(path, Descriptor(path))
        return header_of(FileBlob(file, 0, file.size))
    return None
