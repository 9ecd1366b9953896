"""The generated signatures, read on first use."""

from __future__ import annotations

import functools
import json
from importlib import resources
from typing import Any


@functools.cache
def table(is_standard: bool = True) -> Any:
    """What was generated from onnx, or else from onnxruntime."""
    name = "signatures.json" if is_standard else "runtime_signatures.json"
    return json.loads(resources.files(__package__).joinpath(name).read_bytes())
