"""Keeping the cyclic garbage collector away from objects that cannot be in a cycle.

A frozen object can only refer to older ones. Yet the collector rescans all that have piled up
at every full pass, which on a large graph takes longer than making them.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import sys
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def paused_collector() -> Iterator[None]:
    """Pause collection while one call makes many objects."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@functools.cache
def untracker() -> Callable[[object], object]:
    """A function that hides one object from the collector, for loops that are the caller's.

    CPython does the same to a tuple of strings. Reference counting still frees the object.
    """
    if sys.implementation.name != "cpython":
        return id
    import ctypes

    return ctypes.PYFUNCTYPE(None, ctypes.py_object)(("PyObject_GC_UnTrack", ctypes.pythonapi))
