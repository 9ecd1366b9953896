"""Making up names. They come from counting, so they are the same on every run."""

from __future__ import annotations

import collections
from collections.abc import Container


class FreshNames:
    """Remembers where each stem's count stands, so that a name takes constant time."""

    def __init__(self) -> None:
        self._counts: collections.Counter[str] = collections.Counter()

    def numbered(self, stem: str, taken: Container[str]) -> str:
        """The next of `stem_0`, `stem_1` and so on that is not taken."""
        while True:
            name = f"{stem}_{self._counts[stem]}"
            self._counts[stem] += 1
            if name not in taken:
                return name

    def like(self, name: str, taken: Container[str]) -> str:
        """The name itself if it is free, or else a numbered one."""
        return self.numbered(name, taken) if name in taken else name
