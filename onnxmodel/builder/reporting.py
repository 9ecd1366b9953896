"""Warnings that point at the line of the builder's caller."""

from __future__ import annotations

import inspect
import warnings


def warn(message: str, category: type[Warning]) -> None:
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("onnxmodel."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
