"""Resizing, sampling and signals."""

from __future__ import annotations

from typing import Any

import numpy as np

from onnxmodel.converting.migrations.axes import from_front, spread
from onnxmodel.converting.migrations.registry import down, up
from onnxmodel.converting.moving_node import Draft, NoFormError

_COORDINATES = "coordinate_transformation_mode"
_OLD_HAMMING = {"alpha": 25 / 46, "beta": 21 / 46}


@up(9, "Upsample")
def scales_to_input(d: Draft) -> None:
    d.to_input("scales", 1)


@down(9, "Upsample")
def scales_to_attribute(d: Draft) -> None:
    d.to_attribute(1, "scales")


@up(10, "Upsample")
def upsample_renamed(d: Draft) -> None:
    d.op_type = "Resize"


@down(10, "Resize")
def only_enlarging(d: Draft) -> None:
    if (d.array(1, "scales") < 1).any():
        raise NoFormError("that opset can only enlarge")
    d.op_type = "Upsample"


@up(11, "Resize")
def old_coordinates(d: Draft) -> None:
    d.set(**{_COORDINATES: "asymmetric"})
    if d.get("mode") == "nearest":
        _old_rounding(d)
    x, scales = d.inputs
    d.inputs = [x, d.key(np.zeros(0, np.float32), "roi"), scales]


def _old_rounding(d: Draft) -> None:
    """The nearest element was found by rounding down to enlarge, and up to shrink."""
    known = d.fact(1).constant()
    if d.given.op_type == "Upsample" or (known is not None and (known >= 1).all()):
        d.set(nearest_mode="floor")
    elif known is not None and (known <= 1).all():
        d.set(nearest_mode="ceil")
    else:  # a node rounds one way only, so a new one shrinks and this one then enlarges
        (x, scales), one = d.inputs, np.ones((), np.float32)
        manner: dict[str, Any] = {"nearest_mode": "ceil", _COORDINATES: "asymmetric"}
        shrunk = d.op("Resize", x, "", d.op("Min", scales, one), **manner)
        d.inputs = [shrunk, d.op("Max", scales, one)]
        d.set(nearest_mode="floor")
        if known is None or not (known >= 2).any():
            _never_skipped(d, scales)


def _never_skipped(d: Draft, scales: str) -> None:
    """Have the node that enlarges change the shape whenever the old one, which also shrank, did.

    onnxruntime copies a tensor whose shape would stay, as 3 elements do with a scale of 1.25.
    So the tensor gets one more axis, which is doubled if any scale shrinks.
    """
    one = np.ones(1, np.float32)
    only_enlarges = d.op("Floor", d.op("Min", d.op("ReduceMin", scales), one))
    factors = d.op("Concat", d.op("Sub", 2 * one, only_enlarges), d.inputs[1], axis=0)
    known = d.fact_of(factors).constant()
    d.inputs = [d.op("Unsqueeze", d.inputs[0], [0]), factors if known is None else d.key(known)]
    d.then(lambda made, wanted: d.op("Gather", made, 0, out=wanted))


def _has_old_coordinates(d: Draft) -> bool:
    """Whether the node picks the same elements as the Resize of opset 10 would."""
    mode, coordinates, rounding = d.get("mode"), d.get(_COORDINATES), d.get("nearest_mode")
    if mode != "nearest":
        return bool(mode == "linear" and coordinates == "asymmetric")
    scales = d.array(2, "scales")
    if coordinates == "half_pixel":
        return bool(rounding.startswith("round") and (scales % 1 == 0).all())
    fits = {"floor": (scales >= 1).all(), "ceil": (scales <= 1).all()}
    return bool(coordinates == "asymmetric" and fits.get(rounding))


@down(11, "Resize")
def by_scales_only(d: Draft) -> None:
    if d.has(3):
        raise NoFormError("that opset resizes only by scales")
    if not _has_old_coordinates(d):
        raise NoFormError("that opset has neither its mode nor its way to place and round")
    d.drop(_COORDINATES, "nearest_mode", "cubic_coeff_a", "exclude_outside", "extrapolation_value")
    d.inputs = [d.inputs[0], d.inputs[2]]


@up(13, "Resize")
def leave_out_empty_inputs(d: Draft) -> None:
    if d.get(_COORDINATES) == "tf_half_pixel_for_nn":
        if (d.get("mode"), d.get("nearest_mode")) != ("nearest", "floor"):
            raise d.refuse(_COORDINATES)
        d.set(**{_COORDINATES: "half_pixel"}, nearest_mode="round_prefer_ceil")
    if d.fact(1).shape == (0,):
        d.feed(1, "")
    if d.has(3) and d.fact(3).shape != (0,):
        d.feed(2, "")
    else:
        d.feed(3, "")


@down(13, "Resize")
def give_empty_inputs(d: Draft) -> None:
    for index, name in (1, "roi"), (2, "scales"):
        if not d.has(index):
            d.feed(index, d.key(np.zeros(0, np.float32), name))


@down(18, "Resize")
def for_every_axis(d: Draft) -> None:
    if d.get("mode") == "nearest":
        d.drop("antialias")
    if not d.has(3):
        d.drop("keep_aspect_ratio_policy")
    axes = d.get("axes")
    if not axes or d.get(_COORDINATES) == "tf_crop_and_resize":
        return  # with a region to crop, `fitting` refuses the axes
    index = 3 if d.has(3) else 2
    filler = d.op("Shape", d.inputs[0]) if d.has(3) else np.ones(d.rank(), np.float32)
    d.feed(index, d.op("Gather", d.op("Concat", filler, d.inputs[index], axis=0), spread(d, axes)))
    d.feed(1, "")
    d.drop("axes")


@down(19, "Resize")
def no_symmetric_pixels(d: Draft) -> None:
    if d.get(_COORDINATES) == "half_pixel_symmetric":
        raise d.refuse(_COORDINATES)


@up(16, "RoiAlign")
def no_pixel_shift(d: Draft) -> None:
    d.set(**{_COORDINATES: "output_half_pixel"})


@down(16, "RoiAlign")
def only_without_pixel_shift(d: Draft) -> None:
    if d.get(_COORDINATES) != "output_half_pixel":
        raise d.refuse(_COORDINATES)
    d.drop(_COORDINATES)


@up(20, "GridSample")
def modes_for_any_rank(d: Draft) -> None:
    if "mode" in d.attributes:
        d.set(mode=d.get("mode").removeprefix("bi"))


@down(20, "GridSample")
def modes_for_images(d: Draft) -> None:
    if d.rank() != 4:
        raise NoFormError("before opset 20 it takes only rank 4")
    if "mode" in d.attributes and d.get("mode") != "nearest":
        d.set(mode=f"bi{d.get('mode')}")


@up(20, "DFT")
def axis_to_input(d: Draft) -> None:
    d.feed(2, d.take("axis") or d.get("axis"))


@down(20, "DFT")
def axis_to_attribute(d: Draft) -> None:
    d.set(axis=from_front(d, d.array(2, "axis").item() if d.has(2) else -2))
    d.feed(2, "")


@up(29, "HammingWindow")
def old_coefficients(d: Draft) -> None:
    d.set(**_OLD_HAMMING)


@down(29, "HammingWindow")
def other_coefficients_by_hann(d: Draft) -> None:
    """The coefficients were fixed. Any others give a Hann window, scaled and shifted."""
    alpha, beta = d.get("alpha"), d.get("beta")
    d.drop("alpha", "beta")
    if [alpha, beta] != np.array([*_OLD_HAMMING.values()], np.float32).tolist():
        hann = d.op("HannWindow", d.inputs[0], periodic=d.get("periodic"))
        scaled = d.op("Mul", hann, np.array(2 * beta, np.float32))
        window = d.op("Add", scaled, np.array(alpha - beta, np.float32))
        d.become("Cast", window, to=d.get("output_datatype"))
