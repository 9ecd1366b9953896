"""Reading plain value info: a name, and a type that is a tensor's or has been read before."""

from __future__ import annotations

from typing import Any

from onnxmodel.codec import wire
from onnxmodel.ir.graph import ValueInfo
from onnxmodel.ir.internals import unfrozen_with_flips
from onnxmodel.ir.record import NO_FLIPS
from onnxmodel.ir.types import TensorType
from onnxmodel_backends.pure.level import Level
from onnxmodel_backends.pure.short_cuts import plain
from onnxmodel_backends.pure.short_cuts.plain import INFO_NAME, LARGEST, NOT_PLAIN, TYPE

_UnfrozenInfo, _UnfrozenType = unfrozen_with_flips(ValueInfo), unfrozen_with_flips(TensorType)


def more_infos(
    infos: list[ValueInfo], buffer: Any, start: int, end: int, tag: int, level: Level
) -> int:
    """Add the plain value info that follows under `tag`, at `level`, and return where it stops."""
    if level.depth + plain.TYPE_LEVELS > wire.MAX_DEPTH:
        return start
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
            if data[0] != INFO_NAME or not 2 < at < 130 or data[at] != TYPE:
                break
            if not data[at + 1] == size - at - 2 < 128:  # the type must be all that is left
                break
            name, encoded = data[2:at].decode(), data[at + 2 :]
            if (known := types.get(encoded)) is None:
                known = types[encoded] = _tensor_type(encoded, level.extents)

            info = _UnfrozenInfo()
            info.name, info.type, info.doc_string = name, known, ""
            info.metadata_props, info.unknown_fields, info.flips = (), b"", NO_FLIPS
            info.__class__ = ValueInfo
            infos.append(info)
            start = stop
    except NOT_PLAIN:
        pass
    return start


def _tensor_type(data: bytes, extents: dict[bytes, Any]) -> Any:
    """A data type and maybe a shape, in fewer than 128 bytes. Anything else raises."""
    size, shape = len(data), None
    if data[0] != plain.TENSOR or data[1] != size - 2 or data[2] != plain.DTYPE:
        raise ValueError
    if size > 4:
        at, dims = 6, []
        while at < size and data[at] == plain.DIM:
            value = at + 2
            at = value + data[at + 1]
            encoded = data[value:at]
            if encoded not in extents:
                extents[encoded] = _extent(encoded)
            dims.append(extents[encoded])
        if data[4] != plain.SHAPE or data[5] != size - 6 or at != size:
            raise ValueError
        shape = tuple(dims)

    made = _UnfrozenType()
    made.dtype, made.shape, made.denotation = plain.DATA_TYPES[data[3]], shape, ""
    made.unknown_fields = made.kind_unknown_fields = made.shape_unknown_fields = b""
    made.flips, made.__class__ = NO_FLIPS, TensorType
    return made


def _extent(data: bytes) -> int | str | None:
    """A dimension with a number, a symbol or nothing. Anything else raises."""
    if not data:
        return None
    number, stop = wire.read_varint(data, 1)
    if data[0] == plain.NUMBER and stop == len(data):
        return wire.signed(number, 64)
    if data[0] == plain.SYMBOL and stop == 2 and number == len(data) - 2:
        return data[2:].decode()
    raise ValueError
