"""How much memory a piece of code asks Python for."""

import contextlib
import tracemalloc


@contextlib.contextmanager
def peak_below(size):
    """Fail if the block ever holds `size` bytes more than there were before it."""
    tracemalloc.start()
    try:
        yield
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < size
