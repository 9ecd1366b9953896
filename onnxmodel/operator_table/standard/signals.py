"""Fourier transforms and their windows."""

from __future__ import annotations

from onnxmodel.inference.data_types import Known
from onnxmodel.inference.facts import Dims, new_dims
from onnxmodel.inference.node_site import Site, axis_in, with_dim
from onnxmodel.inference.sizes import Expr, new_size
from onnxmodel.ir.data_types import DataType
from onnxmodel.operator_table.family import Family
from onnxmodel.operator_table.output_types import chosen_type

family = Family(
    """
    BlackmanWindow-17 DFT-20 HammingWindow-29 HannWindow-17 MelWeightMatrix-17 STFT-17
    """,
)


@family.rule("BlackmanWindow HammingWindow HannWindow")
def _window(site: Site) -> Dims:
    return (site.size(0),)


@family.rule("MelWeightMatrix")
def _mel_weights(site: Site) -> Dims:
    return site.size(1) // 2 + 1, site.size(0)


@family.rule("DFT")
def _fourier(site: Site) -> Dims:
    shape = site.shape_from(0, 2)
    is_real = site.get("onesided") and site.get("inverse")
    parts = 1 if is_real else 2
    axis = site.scalar(2) if site.has(2) else site.get("axis", -2)
    if not isinstance(axis, int):
        keeps = not site.has(1) and not site.get("onesided")
        return *(shape[:-1] if keeps else new_dims(len(shape) - 1)), parts
    axis = axis_in(axis, len(shape))
    # A real signal comes from the first half of its spectrum.
    usual = 2 * (shape[axis] - 1) if is_real else shape[axis]
    length = site.size(1) if site.has(1) else usual
    if site.get("onesided") and not is_real:
        length = length // 2 + 1
    return *with_dim(shape, axis, length)[:-1], parts


@family.rule("STFT")
def _short_time_fourier(site: Site) -> Dims:
    # onnxruntime also takes a real signal without its last axis.
    batch, length, *_ = site.fact(0).shape or new_dims(2)
    frame = site.size(3) if site.has(3) else None
    if site.has(2):
        (window,) = site.shape(2, rank=1)
        frame = window if frame is None else site.agree(frame, window, "the frame and the window")
    frame = length if frame is None else frame
    step = site.scalar(1)
    frames = (length - frame) // step + 1 if isinstance(step, int | Expr) else new_size()
    bins = frame // 2 + 1 if site.get("onesided") else frame
    return batch, frames, bins, 2


family.uncounted("DFT STFT")


@family.types("BlackmanWindow HammingWindow HannWindow MelWeightMatrix")
def _window_type(site: Site) -> Known:
    return chosen_type(site, DataType.FLOAT)
