"""`GraphBuilder.op`. Editors and type checkers see the generated `operators.pyi` instead."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from onnxmodel.builder.versions import UnknownOperatorError  # pickles look for it here
from onnxmodel.ops import signatures
from onnxmodel.ops.opsets import MICROSOFT, STANDARD_DOMAINS


class Operators:
    """Has a method for each standard operator, and `ort` and `call` for others."""

    def __init__(self, call: Callable[..., Any], initializer: object, ort: object) -> None:
        self.call, self.initializer, self.ort = call, initializer, ort

    def __getattr__(self, name: str) -> Callable[..., Any]:
        for domain in STANDARD_DOMAINS:
            if signatures.exists(domain, name):
                method = functools.partial(self.call, name, domain=domain)
                setattr(self, name, method)
                return method
        if name in signatures.operator_names("", MICROSOFT, is_standard=False):
            raise UnknownOperatorError(
                f"there is no operator {name!r} in the standard; use ort.{name}"
            )
        raise UnknownOperatorError(signatures.why_missing("", name, 0))

    def __dir__(self) -> list[str]:
        return signatures.operator_names(*STANDARD_DOMAINS)
