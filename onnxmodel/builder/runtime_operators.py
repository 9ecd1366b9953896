"""`GraphBuilder.ort`. Editors and type checkers see the generated stubs instead."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from onnxmodel.builder.versions import UnknownOperatorError
from onnxmodel.ops import signatures
from onnxmodel.ops.opsets import MICROSOFT


class RuntimeOperators:
    """Has a method for each of onnxruntime's own operators, whichever domain that is in."""

    def __init__(self, call: Callable[..., Any]) -> None:
        self._call = call

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in (known := dir(self)):
            hint = signatures.nearest(name, known)
            if signatures.exists("", name):
                hint = f"; it is standard, so use op.{name}"
            raise UnknownOperatorError(f"onnxruntime has no operator {name!r} of its own{hint}")
        method = functools.partial(self._call, name)
        setattr(self, name, method)
        return method

    def __dir__(self) -> list[str]:
        return signatures.operator_names("", MICROSOFT, is_standard=False)
