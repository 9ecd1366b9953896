"""Files that are mistaken for models: how each starts, what it is, and what to do with it."""

from __future__ import annotations

import re
from typing import NamedTuple

LFS_POINTER = b"version https://git-lfs"
HEAD_SIZE = 512  # bytes, which hold every signature
_EXPORT = "export the model with torch.onnx.export"
_ZIP_ENTRY = rb"PK\x03\x04.{26}"  # the name of the first entry follows


class _Kind(NamedTuple):
    """A kind of file. It `is_checkpoint` if it keeps weights, and raw weights never start so."""

    start: bytes
    what: str
    advice: str
    is_checkpoint: bool = False


# The first pattern that matches wins.
_BINARY = (
    _Kind(
        rb'.{4}\0{4}\{\s*["}]',
        "a safetensors checkpoint, which has weights but no graph",
        "load_tensors reads its tensors",
    ),
    _Kind(
        rb".{4}ORTM", "a model in onnxruntime's .ort format", "use the .onnx file it was made from"
    ),
    _Kind(rb".{4}TFL3", "a TFLite model", "convert it to ONNX first, as with tf2onnx --tflite"),
    _Kind(rb".{4}ET\d\d", "an ExecuTorch program", _EXPORT),
    _Kind(
        rb"GGUF",
        "a GGUF file, which has weights but no graph",
        "export the original model to ONNX",
        is_checkpoint=True,
    ),
    # PyTorch's zip has one folder, and these are the entries that come first in it.
    _Kind(
        _ZIP_ENTRY + rb"[^/\0]*/(data\.pkl|data/|code/|\.data/|byteorder)",
        "a PyTorch checkpoint",
        f"load it in PyTorch, and {_EXPORT}",
        is_checkpoint=True,
    ),
    _Kind(
        _ZIP_ENTRY + rb"[^\0]*\.npy",
        "a zip archive of NumPy arrays",
        "numpy.load reads it",
        is_checkpoint=True,
    ),
    _Kind(
        rb"PK\x03\x04",
        "a zip archive, such as a PyTorch checkpoint",
        "unpack or export it first",
        is_checkpoint=True,
    ),
    # Before the zip, a checkpoint began with a pickle of this number.
    _Kind(
        rb"\x80[\x02-\x05](\x95.{8})?\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19",
        "a PyTorch checkpoint",
        f"load it in PyTorch, and {_EXPORT}",
        is_checkpoint=True,
    ),
    _Kind(
        rb"\x80[\x02-\x05]", "a Python pickle", "export the model from the library that saved it"
    ),
    _Kind(
        rb"\x89HDF\r\n",
        "an HDF5 file, such as a Keras model",
        "convert it to ONNX first",
        is_checkpoint=True,
    ),
    _Kind(rb"\x93NUMPY", "a NumPy array", "numpy.load reads it", is_checkpoint=True),
    _Kind(rb"\x1f\x8b", "compressed with gzip", "decompress it first"),
    _Kind(rb".{257}ustar(\x0000|  \0)", "a tar archive", "unpack it first"),
)
_TEXT = (
    _Kind(LFS_POINTER, "a Git LFS pointer, not the file itself", "run 'git lfs pull'"),
    _Kind(
        rb"(?i)<(!doctype|html|head|body|\?xml|!--|h1)", "an HTML or XML page", "download it again"
    ),
)
_JSON = _Kind(rb'\{\s*"', "JSON", "name the file .json or use the json codec")


def what_it_is(head: bytes, expects_binary: bool) -> str | None:
    """What a file that starts with `head` is, with advice, if it is a well-known other thing."""
    text = head.removeprefix(b"\xef\xbb\xbf").lstrip()
    texts = (*_TEXT, _JSON) if expects_binary else _TEXT
    kind = _first_match(_BINARY, head) or _first_match(texts, text)
    return f"{kind.what}; {kind.advice}" if kind else None


def other_checkpoint(head: bytes) -> str | None:
    """What a file that starts with `head` is, if it has weights in a format that we do not read."""
    kind = _first_match(_BINARY, head)
    return kind.what if kind and kind.is_checkpoint else None


def _first_match(kinds: tuple[_Kind, ...], head: bytes) -> _Kind | None:
    return next((kind for kind in kinds if re.match(kind.start, head, re.DOTALL)), None)
