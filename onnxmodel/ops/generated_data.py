"""The generated table, read on first use."""

from __future__ import annotations

import functools
import json
from importlib import resources
from typing import Any


@functools.cache
def table() -> Any:
    return json.loads(resources.files(__package__).joinpath("signatures.json").read_bytes())
