"""Numbered names in place of a model's own."""

from __future__ import annotations

from collections.abc import Iterable


class Aliases(dict[str, str]):
    """Numbers names as they are first asked for. The empty name means "none", and stays."""

    def __init__(self, stem: str) -> None:
        super().__init__({"": ""})
        self.stem = stem

    def __missing__(self, name: str) -> str:
        self[name] = f"{self.stem}{len(self) - 1}"
        return self[name]

    def each(self, names: Iterable[str]) -> list[str]:
        return [self[name] for name in names]
