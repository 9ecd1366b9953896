"""Models at a URL. Their weights stay there, and are fetched only if the command uses them."""

from __future__ import annotations

import contextlib
import os
import posixpath
import re
import urllib.parse
from collections.abc import Iterator

import click

from onnxmodel.codec.source import Source
from onnxmodel.codec.window import FetchedBlob, Window
from onnxmodel.errors import ExternalDataError
from onnxmodel.files.linking import extent, link, location_of
from onnxmodel.files.loading import M, decode_file
from onnxmodel.files.seeking import window_on
from onnxmodel.ir.blob import Blob, Origin, Unavailable
from onnxmodel.ir.internals import with_link
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.traversal import transform


def is_url(name: str) -> bool:
    """A scheme has two letters or more, which tells it from a drive."""
    return bool(re.match(r"[A-Za-z][A-Za-z0-9+.-]+://", name)) and not os.path.exists(name)


def read_url(url: str, codec: str | None, data: str | None, cls: type[M]) -> M:
    """`data` is a local path, as for a file."""
    source = Source(_open(url))
    name = urllib.parse.urlsplit(url).path if _is_http(url) else url
    obj = decode_file(source, name, codec, cls)
    return link(obj, source, Origin(None, frozenset()), data, True)


def with_data_beside(obj: M, url: str) -> M:
    """Tie the external tensors to the data files beside the model."""
    files: dict[str, Window | None] = {}

    def tie(tensor: Tensor) -> Tensor:
        if not tensor.data_location:
            return tensor
        location = location_of(tensor)
        data: Blob | Unavailable
        try:
            address = _beside(url, location)
            if address not in files:
                files[address] = _open_if_there(address)
            if (file := files[address]) is None:
                raise ExternalDataError(f"there is no {address}; name a copy of it with --data")
            data = FetchedBlob(file, *extent(tensor, address, len(file)))
        except ExternalDataError as error:
            data = Unavailable(ExternalDataError, str(error))
        return with_link(tensor, data, None)

    return transform(obj, Tensor, tie)


def _is_http(url: str) -> bool:
    return url.startswith(("http://", "https://"))


def _beside(url: str, location: str) -> str:
    """A model may lead to nothing outside its own folder."""
    relative = posixpath.normpath(location)
    if relative.split("/")[0] in ("", ".", "..") or re.search(r"[\\:\0]", relative):
        raise ExternalDataError(f"the location {location!r} is not in the model's folder")
    if _is_http(url):
        return urllib.parse.urljoin(url, urllib.parse.quote(os.fsencode(relative)))
    return f"{url.rpartition('/')[0]}/{relative}"


class _NotFound(click.ClickException):
    pass


def _open_if_there(url: str) -> Window | None:
    try:
        return _open(url)
    except _NotFound:
        return None


def _open(url: str) -> Window:
    """The window stays open until the command ends."""
    keep_open = click.get_current_context().with_resource
    with _failures_of(url):
        import fsspec

        system, path = fsspec.url_to_fs(url)
        window = keep_open(window_on(keep_open(system.open(path, "rb"))))
    window.fetch = _failures_of(url)(window.fetch)
    return window


@contextlib.contextmanager
def _failures_of(url: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        advice = "for URLs, install 'onnxmodel[remote]' and any package that the scheme needs"
        raise click.ClickException(f"{url}: {error}; {advice}") from None
    except Exception as error:  # each file system has errors of its own, with no common base
        raise _explained(error, url) from None


def _explained(error: BaseException, url: str) -> click.ClickException:
    if isinstance(error, FileNotFoundError):
        # fsspec reports any failure to open over HTTP as a missing file.
        error = error.__cause__ or error
    status = getattr(error, "status", None)
    if isinstance(error, FileNotFoundError) or status == 404:
        return _NotFound(f"{url}: no such file")
    if status:
        return click.ClickException(f"{url}: HTTP {status} {getattr(error, 'message', '')}")
    return click.ClickException(f"{url}: {str(error) or type(error).__name__}")
