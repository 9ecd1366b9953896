"""The library's errors and warnings. All of them pickle."""

from __future__ import annotations

import inspect
import warnings
from typing import Any


def join_path(outer: str, inner: str) -> str:
    """Join two parts of a field path; either may be empty."""
    if outer and inner and not inner.startswith("["):
        return f"{outer}.{inner}"
    return outer + inner


class OnnxModelError(Exception):
    """The base of every error that onnxmodel raises about a model or a file."""


class PlacedError(OnnxModelError, ValueError):
    """An error that knows the field it is about.

    Attributes:
        reason: What was found.
        path: The field, such as `graph.nodes[12].attributes[0]`; empty at the root.
        offset: The byte offset in binary input, or `None`.
    """

    def __init__(self, reason: str, path: str = "", offset: int | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.path = path
        self.offset = offset

    def __str__(self) -> str:
        path = self.path if len(self.path) <= 200 else f"{self.path[:100]}...{self.path[-100:]}"
        places = [path] if path else []
        if self.offset is not None:
            places.append(f"byte {self.offset}")
        return f"{self.reason} (at {', '.join(places)})" if places else self.reason


class DecodeError(PlacedError):
    """The input is not what was asked for. Has `reason`, `path` and, for binary, `offset`."""


class EncodeError(PlacedError):
    """The object cannot be written as asked. Has `reason` and `path`."""


class ExternalDataError(OnnxModelError):
    """A tensor's bytes cannot be read from, or written to, a file."""


class MissingDataError(ExternalDataError, FileNotFoundError):
    """A data file does not exist."""

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.args


class TensorError(OnnxModelError, ValueError):
    """What a tensor stores does not give values of its type and shape."""


class BuildError(OnnxModelError, ValueError):
    """A graph cannot be built or edited as asked.

    Attributes:
        node: The `Node` that it is about, or `None`.
        path: Where that node is in the model that was passed, such as `graph.nodes[12]`. It is
            `None` for a node that is in no model yet.
    """

    # Errors that were pickled by an earlier release have neither.
    node: Any = None
    path: str | None = None

    def __init__(self, *args: object, node: Any = None, path: str | None = None) -> None:
        super().__init__(*args)
        self.node, self.path = node, path


class RunError(OnnxModelError, ValueError):
    """A model cannot be run: a feed is wrong or cannot be told, or the runtime fails.

    Attributes:
        node: The `Node` that it is about, or `None`.
        path: Where that node is, such as `graph.nodes[12]`, or `None`.

    Example:
        >>> g = om.GraphBuilder()
        >>> g.output(g.input("x", "float32", ["n"]).reshape(2, 2), "y")
        >>> try:
        ...     om.run(g.model(), {"x": [1, 2, 3]})
        ... except om.RunError as error:
        ...     print(error.node.op_type, error.path)
        Reshape graph.nodes[0]
    """

    def __init__(self, *args: object, node: Any = None, path: str | None = None) -> None:
        super().__init__(*args)
        self.node, self.path = node, path


class MissingRuntimeError(OnnxModelError, ImportError):
    """onnxruntime is not installed."""


class LossWarning(UserWarning):
    """A format cannot hold part of an object, or a data type cannot hold a literal's effect."""


class ShapeWarning(UserWarning):
    """The operands of a node under construction have shapes that do not fit together."""


class UnknownCodecError(OnnxModelError, LookupError, ValueError):
    """No codec has the name that was asked for."""


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the caller's line, however deep in the library the cause arose."""
    ours = "onnxmodel.", "onnxmodel_backends."
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith(ours):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
