"""How to lay out external data."""

from __future__ import annotations

import os

from attrs import field, frozen, validators

from onnxmodel.files.external.locations import StrPath

_count = validators.and_(validators.instance_of(int), validators.ge(0))
_positive = validators.and_(validators.instance_of(int), validators.ge(1))


def _location(value: StrPath | None) -> str | None:
    return None if value is None else os.fsdecode(value).replace(os.sep, "/")


@frozen
class ExternalData:
    """Tells `save` to put weights in files beside the model.

    Attributes:
        location: The data file, relative to the model. By default the model's name plus `.data`.
            A name that ends in `.safetensors` gives a file in that format.
        threshold: Tensors of at least this many bytes go out; smaller ones go inline.
        alignment: Each tensor starts at a multiple of this. In safetensors, only the first does.
        max_file_size: Start another file (`location.1`, `location.2`, ...) rather than pass
            this size. A larger tensor gets a file of its own.
        checksum: Record each file's SHA-1 in the tensors that it holds.

    Examples:
        >>> g = om.GraphBuilder()
        >>> w = g.initializer(np.ones((16, 16), "float32"), "w")
        >>> g.output(g.input("x", "float32", ["batch", 16]) @ w, "y")
        >>> om.save(g.model(), "model.onnx", external_data=om.ExternalData("weights.bin"))
        >>> om.summary(om.load("model.onnx")).data_files[0]["location"]
        'weights.bin'
    """

    location: str | None = field(default=None, converter=_location)
    threshold: int = field(default=1024, validator=_count, kw_only=True)
    alignment: int = field(default=4096, validator=_positive, kw_only=True)
    max_file_size: int | None = field(
        default=None, validator=validators.optional(_positive), kw_only=True
    )
    checksum: bool = field(default=False, kw_only=True)
