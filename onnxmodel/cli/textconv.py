"""`show --git`: a listing that depends on one file's bytes alone, and exists for any bytes.

git lists the working copy where it lies, beside its data files, and other versions as lone
temporary files. It ends a whole `git log -p` at the first version that cannot be listed.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterator

import click

import onnxmodel as om
from onnxmodel.cli import urls
from onnxmodel.codec.foreign_files import LFS_POINTER
from onnxmodel.inference.annotation import with_every_shape
from onnxmodel.ir.internals import with_link
from onnxmodel.operator_table.current import current_table
from onnxmodel.views.listing import Listing
from onnxmodel.views.text import printable

_LONGEST_POINTER = 1024  # bytes, by the specification of Git LFS


def listing(path: str, codec: str | None, shapes: bool) -> Iterator[str]:
    if path == "-" or urls.is_url(path):
        raise click.UsageError("--git needs the path of a file, as git passes it")
    try:
        model = om.transform(om.load(path, codec), om.Tensor, _as_reference)
    except om.DecodeError as error:
        return _not_a_model(path, error)
    return Listing(hashes=True).model(with_every_shape(model, current_table()) if shapes else model)


def _as_reference(tensor: om.Tensor) -> om.Tensor:
    return with_link(tensor, None, None) if tensor.data_location else tensor


def _not_a_model(path: str, error: om.DecodeError) -> Iterator[str]:
    """The reason, and enough of the content that two such versions differ."""
    yield f"not a model: {printable(error.reason)}"
    with open(path, "rb") as stream:
        head = stream.read(_LONGEST_POINTER)
        if head.startswith(LFS_POINTER):
            yield from map(printable, head.decode(errors="replace").splitlines()[1:])
        elif head:
            stream.seek(0)
            yield f"sha256 {hashlib.file_digest(stream, 'sha256').hexdigest()}"
            yield f"size {stream.tell()}"
