"""Marks for the tests that need something which Windows or Wine lacks."""

import os
import shutil
import sys
import tempfile

import pytest

WINDOWS = sys.platform == "win32"


def windows_lacks(what):
    return pytest.mark.skipif(WINDOWS, reason=f"Windows lacks {what}")


def _has_symbolic_links():
    with tempfile.TemporaryDirectory() as folder:
        try:
            os.symlink(folder, link := os.path.join(folder, "link"))
        except OSError:
            return False
        return os.path.islink(link)  # Wine reports success, and makes nothing


HAS_LINKS = not WINDOWS or _has_symbolic_links()
needs_links = pytest.mark.skipif(not HAS_LINKS, reason="this Windows or Wine lacks symbolic links")
needs_fifo = windows_lacks("pipes in folders")
needs_fork = windows_lacks("fork")
needs_shell = windows_lacks("a POSIX shell")
needs_graphviz = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
