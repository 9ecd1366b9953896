"""Plain value info."""

from __future__ import annotations

from typing import Any

from onnxmodel.ir.graph import ValueInfo
from onnxmodel.ir.internals import draft_with_flips
from onnxmodel.ir.record import NO_FLIPS
from onnxmodel_backends.pure.level import Level
from onnxmodel_backends.pure.short_cuts.plain import LARGEST, NOT_PLAIN, tags

_INFO_NAME, _INFO_TYPE = tags("ValueInfoProto", "name type")
_InfoDraft = draft_with_flips(ValueInfo)


def more_infos(
    infos: list[ValueInfo], buffer: Any, start: int, end: int, tag: int, level: Level
) -> int:
    """Like `more_nodes`, for value info with a name and a type that has been read before."""
    types = level.TypeProto
    try:
        while start < end and buffer[start] == tag:
            size, first = buffer[start + 1], start + 2
            if size > 127:
                size, first = size - 128 + (buffer[first] << 7), first + 1
            stop = first + size
            if size > LARGEST or stop > end:
                break
            data = buffer[first:stop]
            at = 2 + data[1]
            if data[0] != _INFO_NAME or not 2 < at < 130 or data[at] != _INFO_TYPE:
                break
            if not data[at + 1] == size - at - 2 < 128:  # the type must be all that is left
                break
            known, name = types[data[at + 2 :]], data[2:at].decode()

            info = _InfoDraft()
            info.name, info.type, info.doc_string = name, known, ""
            info.metadata_props, info.unknown_fields, info.flips = (), b"", NO_FLIPS
            info.__class__ = ValueInfo
            infos.append(info)
            start = stop
    except NOT_PLAIN:
        pass
    return start
