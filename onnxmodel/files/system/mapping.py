"""Mapping a file without holding its descriptor, so that thousands can be mapped at once.

`mmap` can do that from Python 3.13. Before, we call the C library where we safely can.
"""

from __future__ import annotations

import functools
import mmap
import os
import sys
import weakref
from collections.abc import Callable

assert sys.platform != "win32"  # where a mapped file cannot be replaced

_MAX_HOLDERS = 32
_LARGEST_READ = 1 << 30
_holders: weakref.WeakSet[mmap.mmap] = weakref.WeakSet()


def map_file(descriptor: int, size: int) -> memoryview:
    """A read-only view of a file. The mapping ends when the last view of it is gone."""
    if sys.version_info >= (3, 13):
        return memoryview(mmap.mmap(descriptor, size, access=mmap.ACCESS_READ, trackfd=False))
    mapper = _c_mapper() or _map_or_copy
    return mapper(descriptor, size)


@functools.cache
def _c_mapper() -> Callable[[int, int], memoryview] | None:
    # Only on 64-bit systems is the width of `off_t` certain, and a wrong guess is fatal.
    if sys.maxsize < 2**32:
        return None
    try:
        import ctypes

        libc = ctypes.CDLL(None, use_errno=True)
        c_map, c_unmap = libc.mmap, libc.munmap
    except (ImportError, OSError, AttributeError):
        return None
    c_map.restype = ctypes.c_void_p
    c_map.argtypes = (ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_int64)
    c_unmap.argtypes = (ctypes.c_void_p, ctypes.c_size_t)

    def mapper(descriptor: int, size: int) -> memoryview:
        address = c_map(None, size, mmap.PROT_READ, mmap.MAP_SHARED, descriptor, 0)
        if address == ctypes.c_void_p(-1).value:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        memory = (ctypes.c_ubyte * size).from_address(address)
        weakref.finalize(memory, c_unmap, address, size).atexit = False
        return memoryview(memory).cast("B").toreadonly()

    return mapper


def _map_or_copy(descriptor: int, size: int) -> memoryview:
    """Each of these mappings holds a descriptor, so past a few the file is read instead."""
    if len(_holders) < _MAX_HOLDERS:
        mapping = mmap.mmap(descriptor, size, access=mmap.ACCESS_READ)
        _holders.add(mapping)
        return memoryview(mapping)
    data = bytearray()
    while len(data) < size:
        part = os.pread(descriptor, min(size - len(data), _LARGEST_READ), len(data))
        if not part:
            raise OSError("the file was truncated while it was read")
        data += part
    return memoryview(data).toreadonly()
