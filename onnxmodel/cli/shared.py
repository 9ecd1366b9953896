"""What the commands have in common: some options, reading a model, and printing."""

from __future__ import annotations

import contextlib
import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import click

from onnxmodel import DecodeError, Model, load
from onnxmodel.cli import caveats, remote, urls
from onnxmodel.files.external.linking import check_checksums, warn_of_missing_checksums

F = TypeVar("F", bound=Callable[..., Any])
Dims = dict[str, Any]
"""For a symbol, a number or another symbol. For an input, a list of those."""

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
from_option = click.option(
    "--from", "source_codec", metavar="CODEC", help="Read with this codec, whatever the suffix."
)


def with_options(command: F, options: Sequence[Callable[[F], F]]) -> F:
    """Decorate a command as if the options stood above it in this order."""
    for option in reversed(options):
        command = option(command)
    return command


def input_options(command: F) -> F:
    data_help = "The input's data file, or the folder of its data files, if not beside it."
    data_option = click.option("--data", metavar="PATH", callback=local_path, help=data_help)
    return from_option(data_option(command))


def local_path(_context: object, _option: object, path: str | None) -> str | None:
    """Refuse a URL. Taken for a path, it would reach messages in a form that hides no secrets."""
    if path is not None and urls.is_url(path):
        raise click.BadParameter("it must be a local path, not a URL")
    return path


def dim_option(help: str) -> Callable[[F], F]:
    return click.option(
        "--dim", "dims", multiple=True, metavar="SYMBOL=SIZE", callback=_dims, help=help
    )


def _dims(_context: object, _option: object, given: Iterable[str]) -> Dims:
    dims: Dims = {}
    for text in given:
        name, _, sizes = (part.strip() for part in text.rpartition("="))
        # A comma makes it an input's shape, so that of a vector is written `x=5,`.
        extents = [_extent(size.strip()) for size in sizes.removesuffix(",").split(",")]
        if not name or None in extents:
            raise click.BadParameter(f"{text!r} is not like batch=1, batch=rows or x=1,3,224,224")
        change = extents if "," in sizes else extents[0]
        if dims.setdefault(name, change) != change:
            raise click.BadParameter(f"{name!r} is given two sizes")
    return dims


def _extent(text: str) -> int | str | None:
    if re.fullmatch(r"[0-9]{1,18}", text):
        return int(text)
    return text if text.replace(".", "_").isidentifier() and not text.startswith(".") else None


def refuse_url(path: str) -> None:
    if urls.is_url(path):
        raise click.UsageError("only info, show and convert --no-weights take a URL")


def read(
    path: str, codec: str | None, data: str | None = None, cls: Any = Model, **options: Any
) -> Any:
    refuse_url(path)
    with _naming(path):
        file = sys.stdin.buffer if path == "-" else path
        obj = load(file, codec, type=cls, external_data=data, **options)
    _warn_of_idle_options(obj, data, options.get("verify_checksums", False))
    return obj


def _warn_of_idle_options(obj: Any, data: str | None, verify_checksums: bool) -> None:
    if data is not None:
        caveats.unused_data(obj, data)
    if verify_checksums:
        caveats.nothing_to_verify(obj)


def read_anywhere(
    path: str,
    codec: str | None,
    data: str | None = None,
    cls: Any = Model,
    *,
    verify_checksums: bool = False,
    mmap: bool = True,
) -> Any:
    """`read`, for the commands that need few weights or none, and so take a URL too."""
    if not urls.is_url(path):
        return read(path, codec, data, cls, verify_checksums=verify_checksums, mmap=mmap)
    if verify_checksums and data is None:
        raise click.UsageError("with a URL, --verify-checksums needs local files; pass --data")
    with _naming(path):
        obj = remote.read_url(path, codec, data, cls)
    if verify_checksums:
        check_checksums(obj)
        warn_of_missing_checksums(obj)
    _warn_of_idle_options(obj, data, verify_checksums)
    return obj


@contextlib.contextmanager
def _naming(path: str) -> Iterator[None]:
    try:
        yield
    except DecodeError as error:
        name = "standard input" if path == "-" else path
        raise click.ClickException(f"{name}: {error}") from None


def print_lines(lines: Iterable[str]) -> None:
    sys.stdout.writelines(f"{line}\n" for line in lines)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))
