"""The calls to Windows that Python lacks. Nothing else imports this on other systems."""

from __future__ import annotations

import ctypes
import errno
import os
import stat
import struct
import sys
from ctypes import wintypes

assert sys.platform == "win32"
import msvcrt  # noqa: E402

_READ, _DELETE, _ATTRIBUTES = 0x8000_0000, 0x1_0000, 0x180
_SHARE_ALL, _OPEN_EXISTING = 7, 3
_SET_ATTRIBUTES, _RENAME_WITH_FLAGS = 0, 22  # FileBasicInfo, FileRenameInfoEx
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
        if isinstance(error, FileNotFoundError):  # worded as by `open`, on any system
            error.strerror = os.strerror(errno.ENOENT)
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


def remove_stubborn(path: str) -> None:
    """Remove a file that is read-only or mapped. Its other hard links stay read-only."""
    descriptor = open_shared(path, _ATTRIBUTES)
    try:
        # Four times, where 0 means no change, and then the attributes.
        before = struct.pack("4qI4x", 0, 0, 0, 0, os.stat(path).st_file_attributes)
        is_shared = os.fstat(descriptor).st_nlink > 1
        os.chmod(path, stat.S_IREAD | stat.S_IWRITE)
        try:
            os.close(os.open(path, os.O_RDONLY | os.O_TEMPORARY))
        finally:
            if is_shared:
                handle = msvcrt.get_osfhandle(descriptor)
                _set_information(handle, _SET_ATTRIBUTES, before, len(before))
    finally:
        os.close(descriptor)
