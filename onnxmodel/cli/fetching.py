"""Opening a URL through fsspec, and putting its failures into one line."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from typing import Any

import click

from onnxmodel.cli import urls
from onnxmodel.codec.window import Window
from onnxmodel.files.reading.http_versions import HOOK, Versions
from onnxmodel.files.reading.stream_window import window_on


class FetchError(click.ClickException):
    """A URL cannot be read."""


class NotFoundError(FetchError):
    """There is nothing at a URL."""


def open_url(url: str) -> Window:
    """The window stays open until the command ends."""
    keep_open = click.get_current_context().with_resource
    with _failures_of(url):
        system, path = _file_system(url)
        keep_open(contextlib.nullcontext(system))  # an archive is closed once nothing holds this
        stream = keep_open(system.open(path, "rb"))
        window = keep_open(window_on(stream))
    window.fetch = _failures_of(url)(window.fetch)
    return window


def _file_system(url: str) -> Any:
    import fsspec

    *outer, last = urls.links(url)
    if not urls.is_http(last):
        return fsspec.url_to_fs(url)
    address = urls.as_sent(last)
    client = {
        "trust_env": True,  # http_proxy and its kin
        "requote_redirect_url": False,
        "headers": {"Accept-Encoding": "identity"},  # a compressed file has another ETag
    }
    options = {"encoded": True, "client_kwargs": client, "skip_instance_cache": True}
    options[HOOK] = Versions().check
    if not outer:
        return fsspec.filesystem("http", **options), address
    by_scheme = {address.partition(":")[0]: options}
    return fsspec.url_to_fs("::".join([*outer, address]), skip_instance_cache=True, **by_scheme)


@contextlib.contextmanager
def _failures_of(url: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each file system has errors of its own, with no common base
        kind, reason = _explained(error)
        if urls.is_garbled(url):  # the reason may quote a part of the password
            reason = "cannot be read; if it has a password, escape the signs in it, as %2F for /"
        # A query may be quoted without its URL, as that of a redirect is.
        reason = re.sub(r"\?[^\s'\"]+", "", urls.without_secrets(reason, [url]))
        raise kind(f"{urls.shown(url)}: {reason}") from None


def _explained(error: BaseException) -> tuple[type[FetchError], str]:
    while isinstance(error, FileNotFoundError) and error.__cause__:
        error = error.__cause__  # fsspec reports any failure to open over HTTP as a missing file
    status = getattr(error, "status", None)
    if isinstance(error, ImportError):
        advice = "for URLs, install 'onnxmodel[remote]' and any package that the scheme needs"
        return FetchError, f"{error}; {advice}"
    if isinstance(error, FileNotFoundError | KeyError) or status == 404:  # a key of an archive
        return NotFoundError, "no such file"
    if status:
        return FetchError, f"HTTP {status} {getattr(error, 'message', '')}"
    if status == 0:  # aiohttp's text would say nothing but the URL
        return FetchError, getattr(error, "message", "") or type(error).__name__
    return FetchError, str(error) or type(error).__name__
