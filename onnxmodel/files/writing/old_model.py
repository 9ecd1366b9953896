"""The model that a save is about to replace. It is read only if a decision depends on it."""

from __future__ import annotations

import contextlib
import functools
from collections import defaultdict

from onnxmodel.codec.base import Codec
from onnxmodel.codec.source import Source
from onnxmodel.errors import ExternalDataError, OnnxModelError
from onnxmodel.files.external.linking import references_by_file
from onnxmodel.files.external.locations import Folder
from onnxmodel.files.loading import decode_file
from onnxmodel.files.safetensors import file_format as safetensors
from onnxmodel.files.safetensors.header import Header, Reference
from onnxmodel.files.system.descriptor import open_stream
from onnxmodel.ir.record import Message
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.traversal import walk


class OldModel:
    """What is at `path` now. `codec` and `cls` are those of the new model."""

    def __init__(self, path: str, codec: Codec, cls: type[Message]) -> None:
        self.path = path
        self.codec = codec
        self.cls = cls

    @functools.cached_property
    def content(self) -> Message | None:
        """The model, whose weights cannot be read; `None` if none is there or can be decoded."""
        from onnxmodel.files.reading.stream_window import window_on

        # `None` goes by the file's content and suffix.
        for codec in (None, self.codec, "pure"):
            with (
                contextlib.suppress(OSError, OnnxModelError),
                open_stream(self.path) as stream,
                window_on(stream) as window,
            ):
                return decode_file(Source(window), self.path, codec, self.cls)
        return None

    @functools.cached_property
    def references(self) -> dict[str, list[Reference]]:
        """Its external tensors, by the real path of their file."""
        if self.content is None:
            return {}
        folder = Folder.of_model(self.path)
        found: dict[str, list[Reference]] = defaultdict(list)
        for location, references in references_by_file(self.content).items():
            with contextlib.suppress(ExternalDataError):
                found[folder.resolve(location)] += references
        return dict(found)

    def lacks_any_of(self, header: Header, real_path: str) -> bool:
        """Whether a safetensors file has a tensor that this model neither reads nor names."""
        read = {reference.span for reference in self.references.get(real_path, ())}
        named = self._keys if read else set()
        return any(key not in named and span not in read for key, span in header.spans.items())

    @functools.cached_property
    def _keys(self) -> set[str]:
        assert self.content
        return set(safetensors.keys_for(self.content, list(walk(self.content, Tensor))))
