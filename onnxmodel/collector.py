"""Putting off the cyclic garbage collector while one call makes many objects.

The collector rescans all that have piled up at every full pass, which on a large graph takes
longer than making them.

The collector's switch is the host's, and we never touch it: nobody could tell our
`gc.disable()` from one that another thread made meanwhile. We raise its first threshold
instead, to a number that we can recognize, and put back only what is still ours.
"""

from __future__ import annotations

import contextlib
import gc
import os
import sys
from collections.abc import Iterator

# Allocations between two passes. It is finite so that garbage is still collected in a program
# whose threads are always loading, or that reads this number and sets it again later.
_RARELY = 1_000_003
_host_threshold = _RARELY


@contextlib.contextmanager
def paused_collector() -> Iterator[None]:
    """Put off collection while one call makes many objects.

    Of calls that overlap, the first raises the threshold and lowers it, so none needs a lock.
    """
    global _host_threshold
    found = gc.get_threshold()[0] if sys.implementation.name == "cpython" else 0
    if not 0 < found < _RARELY:  # 0 means never
        yield
        return
    _host_threshold = found
    try:
        gc.set_threshold(_RARELY)
        yield
    finally:
        _resume()


def _resume() -> None:
    if gc.get_threshold()[0] == _RARELY:
        gc.set_threshold(_host_threshold)


if sys.implementation.name == "cpython" and hasattr(os, "register_at_fork"):
    # The thread that would have lowered the threshold does not exist in the child.
    os.register_at_fork(after_in_child=_resume)
