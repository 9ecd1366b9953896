"""Compiling the functions that we generate. Only our own tables, never input, go into them."""

from __future__ import annotations

import linecache
from collections.abc import Callable, Iterable
from typing import Any


def define(
    signature: str, body: Iterable[str], scope: dict[str, Any], owner: str
) -> Callable[..., Any]:
    """Compile one function of the class or message `owner`, with `scope` as its globals."""
    name = signature.partition("(")[0]
    lines = [f"def {signature}:\n", *(f" {line}\n" for line in body)]
    source, filename = "".join(lines), f"<{name} of {owner}>"
    # So that a traceback or a debugger can show the source. With no date it is never dropped.
    linecache.cache[filename] = len(source), None, lines, filename
    exec(compile(source, filename, "exec"), scope)
    function: Callable[..., Any] = scope[name]
    return function


def indented(lines: Iterable[str], by: int = 1) -> list[str]:
    return [" " * by + line for line in lines]
