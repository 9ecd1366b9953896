"""The library's errors and warnings. All of them pickle."""

from __future__ import annotations

import inspect
import warnings
from typing import Any


def with_article(word: object) -> str:
    """`a Node` or `an int`, for the name of a class, an operator or a data type."""
    name = str(word)
    starts_with_a_vowel = name.lower().startswith(("a", "e", "i", "o", "uns", "up"))
    return f"an {name}" if starts_with_a_vowel else f"a {name}"


def join_path(outer: str, inner: str) -> str:
    """Join two parts of a field path; either may be empty."""
    if outer and inner and not inner.startswith("["):
        return f"{outer}.{inner}"
    return outer + inner


class OnnxModelError(Exception):
    """The base of every error that onnxmodel raises about a model or a file.

    Examples:
        >>> try:
        ...     om.loads(b"not a model")
        ... except om.OnnxModelError as error:
        ...     print(type(error).__name__)
        DecodeError
    """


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
    """The input is damaged, or is not what was asked for. It is a `ValueError` too.

    Attributes:
        reason (str): What was found.
        path (str): The field, such as `graph.nodes[12].attributes[0]`; empty at the root.
        offset (int | None): The byte offset in binary input, or `None`.

    Examples:
        >>> try:
        ...     om.from_dict({"op_type": 5}, om.Node)
        ... except om.DecodeError as error:
        ...     print(error.path)
        op_type
    """


class EncodeError(PlacedError):
    """The object cannot be written as asked. It is a `ValueError` too.

    Attributes:
        reason (str): What stands in the way.
        path (str): The field, such as `graph.initializers[0]`; empty at the root.
        offset (None): Always `None`, since nothing has been written.

    Examples:
        >>> stripped = om.strip_weights(om.Tensor.from_numpy(np.ones(512), "w"))
        >>> om.dumps(stripped)
        Traceback (most recent call last):
        onnxmodel.errors.EncodeError: ...
    """


class ExternalDataError(OnnxModelError):
    """A tensor's bytes cannot be read from, or written to, a file.

    Examples:
        >>> place = {"location": "w.data"}
        >>> om.Tensor("float32", [2], external_data=place, data_location="external").numpy()
        Traceback (most recent call last):
        onnxmodel.errors.ExternalDataError: ...
    """


class MissingDataError(ExternalDataError, FileNotFoundError):
    """A data file does not exist."""

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.args


class TensorError(OnnxModelError, ValueError):
    """What a tensor stores does not give values of its type and shape.

    Examples:
        >>> om.Tensor("float32", [3], float_data=[1, 2]).numpy()
        Traceback (most recent call last):
        onnxmodel.errors.TensorError: ...
    """


class BuildError(OnnxModelError, ValueError):
    """A graph cannot be built or edited as asked.

    Attributes:
        node: The `Node` that it is about, or `None`.
        path: Where that node is in the model that was passed, such as `graph.nodes[12]`. It is
            `None` for a node that is in no model yet.

    Examples:
        >>> om.GraphBuilder().model()
        Traceback (most recent call last):
        onnxmodel.errors.BuildError: the graph has no outputs; call output() first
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

    Examples:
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
    """A format cannot hold part of an object, or a data type cannot hold a literal's effect.

    Examples:
        >>> import warnings
        >>> with warnings.catch_warnings(record=True, action="always") as caught:
        ...     text = om.dumps(om.Node("Relu", unknown_fields=bytes([248, 7, 1])), "json")
        >>> caught[0].category.__name__
        'LossWarning'
    """


class ShapeWarning(UserWarning):
    """The operands of a node under construction have shapes that do not fit together.

    With `GraphBuilder(infer=True)` it is a `BuildError` instead.

    Examples:
        >>> import warnings
        >>> g = om.GraphBuilder()
        >>> x = g.input("x", "float32", [2])
        >>> with warnings.catch_warnings(record=True, action="always") as caught:
        ...     y = x + g.input("z", "float32", [3])
        >>> caught[0].category.__name__
        'ShapeWarning'
    """


class UnknownCodecError(OnnxModelError, LookupError, ValueError):
    """No codec has the name that was asked for."""


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the caller's line, however deep in the library the cause arose."""
    ours = "onnxmodel.", "onnxmodel_backends."
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith(ours):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
