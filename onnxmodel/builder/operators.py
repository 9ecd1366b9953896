"""`GraphBuilder.op`. Editors and type checkers see the generated `operators.pyi` instead."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from onnxmodel.errors import BuildError
from onnxmodel.ops import signatures
from onnxmodel.ops.opsets import STANDARD_DOMAINS


class UnknownOperatorError(BuildError, AttributeError):
    """An `AttributeError` as well, so that `hasattr` works."""


class Operators:
    """Has a method for each operator of `ai.onnx` and `ai.onnx.ml`, and `call` for others."""

    def __init__(self, call: Callable[..., Any]) -> None:
        self.call = call

    def __getattr__(self, name: str) -> Callable[..., Any]:
        for domain in STANDARD_DOMAINS:
            if signatures.exists(domain, name):
                method = functools.partial(self.call, name, domain=domain)
                setattr(self, name, method)
                return method
        raise UnknownOperatorError(signatures.why_missing("", name, 0))

    def __dir__(self) -> list[str]:
        return signatures.operator_names(*STANDARD_DOMAINS)
