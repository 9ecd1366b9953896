"""Files that are mistaken for models: how each starts, what it is, and what to do with it."""

from __future__ import annotations

import re

LFS_POINTER = b"version https://git-lfs"
_EXPORT = "export the model with torch.onnx.export"

# The first pattern that matches wins.
_BINARY = (
    (
        rb'.{4}\0{4}\{\s*["}]',
        "a safetensors checkpoint, which has weights but no graph; load_tensors reads its tensors",
    ),
    (rb".{4}ORTM", "a model in onnxruntime's .ort format; use the .onnx file it was made from"),
    (rb".{4}TFL3", "a TFLite model; convert it to ONNX first, as with tf2onnx --tflite"),
    (rb".{4}ET\d\d", f"an ExecuTorch program; {_EXPORT}"),
    (rb"GGUF", "a GGUF file, which has weights but no graph; export the original model to ONNX"),
    # PyTorch's zip has one folder, and these are the entries that come first in it.
    (
        rb"PK\x03\x04.{26}[^/\0]*/(data\.pkl|data/|code/|\.data/|byteorder)",
        f"a PyTorch checkpoint; load it in PyTorch, and {_EXPORT}",
    ),
    (rb"PK\x03\x04", "a zip archive, such as a PyTorch checkpoint; unpack or export it first"),
    # Before the zip, a checkpoint began with a pickle of this number.
    (
        rb"\x80[\x02-\x05](\x95.{8})?\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19",
        f"a PyTorch checkpoint; load it in PyTorch, and {_EXPORT}",
    ),
    (rb"\x80[\x02-\x05]", "a Python pickle; export the model from the library that saved it"),
    (rb"\x89HDF\r\n", "an HDF5 file, such as a Keras model; convert it to ONNX first"),
    (rb"\x93NUMPY", "a NumPy array; numpy.load reads it"),
    (rb"\x1f\x8b", "compressed with gzip; decompress it first"),
)
_TEXT = (
    (LFS_POINTER, "a Git LFS pointer, not the file itself; run 'git lfs pull'"),
    (rb"(?i)<(!doctype|html|head|body|\?xml|!--|h1)", "an HTML or XML page; download it again"),
)
_JSON = rb'\{\s*"', "JSON; name the file .json or use the json codec"


def what_it_is(head: bytes, expects_binary: bool) -> str | None:
    """What a file that starts with `head` is, with advice, if it is a well-known other thing."""
    text = head.removeprefix(b"\xef\xbb\xbf").lstrip()
    for start, kinds in (head, _BINARY), (text, (*_TEXT, _JSON) if expects_binary else _TEXT):
        for pattern, what in kinds:
            if re.match(pattern, start, re.DOTALL):
                return what
    return None
