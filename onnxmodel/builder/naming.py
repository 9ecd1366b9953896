"""The names that `GraphBuilder.scope` gives, which follow those of PyTorch's exporter."""

from __future__ import annotations

import collections
import contextlib
from collections.abc import Container, Iterator

from onnxmodel.errors import BuildError
from onnxmodel.ir.class_tools import convert


class Naming:
    """`path` is that of the open scopes, such as `/layers.0/mlp`, or empty outside all."""

    def __init__(self) -> None:
        self.path = ""
        self._counts = collections.Counter[str]()

    @contextlib.contextmanager
    def at(self, path: str) -> Iterator[None]:
        outer, self.path = self.path, path
        try:
            yield
        finally:
            self.path = outer

    @contextlib.contextmanager
    def inside(self, name: str) -> Iterator[None]:
        if not isinstance(name, str) or not name.strip("/"):
            raise BuildError(f"a scope needs a name as text, not {name!r:.60}")
        with self.at(f"{self.path}/{convert.text(name).strip('/')}"):
            yield

    def stem(self, word: str) -> str:
        return f"{self.path}/{word}" if self.path else word

    def node(self, op_type: str, taken: Container[str]) -> str:
        """The first free one of `MatMul`, `MatMul_1` and so on. Outside a scope nodes have none."""
        if not self.path:
            return ""
        stem = self.stem(op_type)
        while True:
            count = self._counts[stem]
            name = f"{stem}_{count}" if count else stem
            if name not in taken:
                return name
            self._counts[stem] += 1

    def label(self, op_type: str) -> str:
        """How a message names a node that is being made."""
        return f"{op_type} in {self.path}" if self.path else op_type
