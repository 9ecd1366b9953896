"""Making `attrs.evolve` do what `replace` does.

attrs offers no hook: it calls the constructor with every public field. That would cut a tensor
off from its file, and write out every default. So a constructor that is given
`unknown_fields`, which is rare otherwise, looks at who called it.

The arguments alone do not tell a field that was changed to its default from one that was left
alone. A hidden field could carry the original, but cattrs takes the same fields as `evolve` does,
so that field would show in users' plain data, and in every constructor's signature.
"""

from __future__ import annotations

import sys
from types import FrameType
from typing import Any

import attrs

from onnxmodel.ir.class_tools.fields import defaults
from onnxmodel.ir.record import Record, put, replace

_EVOLVE = attrs.evolve.__code__
_CONSTRUCTORS = ("__init__", "first_call")


def evolved(obj: Record, fields: dict[str, Any]) -> bool:
    """If `attrs.evolve` is making `obj`, fill it in from the original and return true."""
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_code.co_name in _CONSTRUCTORS:
        frame = frame.f_back
    if frame is None or frame.f_code is not _EVOLVE:
        return False
    (original,) = frame.f_locals["args"]
    if type(original) is not type(obj):
        return False
    changes = {
        name: value
        for name, value in fields.items()
        if value is not getattr(original, obj._slots[name].storage)
    }
    result = replace(original, **changes)
    for name, _ in defaults(type(obj)):
        put(obj, name, getattr(result, name))
    return True
