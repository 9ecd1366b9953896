"""The two calls to Windows that Python lacks. Nothing else imports this on other systems."""

from __future__ import annotations

import ctypes
import os
import sys
from ctypes import wintypes

assert sys.platform == "win32"
import msvcrt  # noqa: E402

_READ, _DELETE = 0x8000_0000, 0x1_0000
_SHARE_ALL, _OPEN_EXISTING = 7, 3
_RENAME_WITH_FLAGS = 22  # FileRenameInfoEx
_REPLACE, _AS_POSIX = 1, 2

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_create, _set_information = _kernel.CreateFileW, _kernel.SetFileInformationByHandle
_DWORD, _HANDLE, _POINTER = wintypes.DWORD, wintypes.HANDLE, wintypes.LPVOID
_create.restype = _HANDLE
_create.argtypes = wintypes.LPCWSTR, _DWORD, _DWORD, _POINTER, _DWORD, _DWORD, _HANDLE
_set_information.argtypes = _HANDLE, ctypes.c_int, _POINTER, _DWORD


def open_shared(path: str, access: int = _READ) -> int:
    """A descriptor that, unlike Python's own, lets others rename and delete the file."""
    handle = _create(path, access, _SHARE_ALL, None, _OPEN_EXISTING, 0, None)
    if handle == _HANDLE(-1).value:
        error = ctypes.WinError(ctypes.get_last_error())
        raise OSError(error.errno, error.strerror, path, error.winerror)
    return msvcrt.open_osfhandle(handle, os.O_RDONLY | os.O_NOINHERIT)


def replace_open(source: str, destination: str, request: int = _RENAME_WITH_FLAGS) -> bool:
    """Rename over a file that is open, in one step. Only NTFS can, from Windows 10."""
    length = len(destination.encode("utf-16-le", "surrogatepass"))

    class Rename(ctypes.Structure):
        _fields_ = (
            ("flags", _DWORD),
            ("folder", _HANDLE),
            ("length", _DWORD),
            ("name", wintypes.WCHAR * (length // 2 + 1)),
        )

    rename = Rename(_REPLACE | _AS_POSIX, None, length, destination)
    descriptor = open_shared(source, _DELETE)
    try:
        handle = msvcrt.get_osfhandle(descriptor)
        return bool(_set_information(handle, request, ctypes.byref(rename), ctypes.sizeof(rename)))
    finally:
        os.close(descriptor)
