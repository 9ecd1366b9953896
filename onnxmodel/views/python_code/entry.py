"""`to_python`."""

from __future__ import annotations

import contextlib
import itertools
import os
import re
import warnings
from collections.abc import Iterator

from onnxmodel.analysis import scopes
from onnxmodel.collector import paused_collector
from onnxmodel.ir.graph import Node
from onnxmodel.ir.model import Model
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.traversal import walk
from onnxmodel.views.python_code.builder_form import builder_lines
from onnxmodel.views.python_code.plain_classes import PlainClasses
from onnxmodel.views.python_code.weights_file import WeightsFile, is_large


def to_python(model: Model, *, weights: str | os.PathLike[str] | None = None) -> str:
    """Return Python code that defines `model`, equal to this one.

    The code uses the builder where it can, and the plain classes where it must. It reads tensors
    of more than 16 elements from a model file. Smaller ones, and those that the file does not
    hold, stand in the code. Nothing is written, and the code is not run.

    Args:
        model: The model. It need not be valid.
        weights: The model file for the code to read, named as it is given here. By default it
            is the one that the model was loaded from, if there is one.

    Returns:
        The source code.

    Raises:
        TypeError: It is not a `Model`, or holds an object of a subclass of your own.
        OSError, DecodeError: `weights` cannot be loaded.
        ValueError: The model has large tensors, and `weights` holds none of them.

    Examples:
        >>> g = om.GraphBuilder()
        >>> g.output(g.op.Relu(g.input("x", "float32", [4])), "y")
        >>> print(om.to_python(g.model()))
        import onnxmodel as om
        <BLANKLINE>
        g = om.GraphBuilder("graph", opset=21)
        x = g.input("x", "float32", [4])
        <BLANKLINE>
        y = g.op.Relu(x, outputs="y")
        <BLANKLINE>
        g.output(y, dtype="float32", shape=[4])
        model = g.model(ir_version=10)
        <BLANKLINE>
    """
    if not isinstance(model, Model):
        raise TypeError(f"expected a Model, got {type(model).__name__}")
    file = WeightsFile.behind(model) if weights is None else WeightsFile(os.fsdecode(weights))
    with paused_collector():
        plain, lines = _best_form(model, file)
    is_unused = weights is not None and file is not None and not file.is_used
    if is_unused and any(map(is_large, walk(model, Tensor))):
        raise ValueError(f"{weights!r} holds none of the large tensors; save the model there first")
    parts = [line for part in plain.parts for line in part.lines()]
    sections = [file.lines() if file else [], parts, lines]
    body = "\n\n".join("\n".join(section) for section in sections if section)
    return f"{_imports(body, plain.uses_base64)}\n{body}\n"


def _best_form(model: Model, file: WeightsFile | None) -> tuple[PlainClasses, list[str]]:
    for traces_functions, traces_subgraphs in _builder_forms(model):
        plain = PlainClasses(file)
        # The model may be broken in any way, and however the builder fails, a plainer form is left.
        # Its warnings are for whoever runs the code.
        with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):
            return plain, builder_lines(model, plain, traces_functions, traces_subgraphs)
    plain = PlainClasses(file)
    return plain, list(plain.code(model).after("model = ").lines())


def _builder_forms(model: Model) -> Iterator[tuple[bool, bool]]:
    """Whether to write functions, and subgraphs, as Python functions. The best comes first."""
    has_subgraphs = any(map(scopes.subgraphs, walk(model, Node)))
    for_functions = (True, False) if model.functions else (True,)
    return itertools.product(for_functions, (True, False) if has_subgraphs else (True,))


def _imports(body: str, uses_base64: bool) -> str:
    standard = "import base64\n\n" if uses_base64 else ""
    numpy = "import numpy as np\n" if re.search(r"\bnp\.", body) else ""
    return f"{standard}{numpy}import onnxmodel as om\n"
