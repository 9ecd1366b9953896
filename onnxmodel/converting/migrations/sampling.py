"""Resizing, sampling and signals."""

from __future__ import annotations

from typing import Any

import numpy as np

from onnxmodel.converting.migrations.axes import MOST_INDICES, from_front, spread
from onnxmodel.converting.migrations.registry import down, up
from onnxmodel.converting.moving_node import MovingNode, NoFormError
from onnxmodel.inference.facts import Array
from onnxmodel.inference.sizes import Size, exact_quotient

_COORDINATES = "coordinate_transformation_mode"
_OLD_HAMMING = {"alpha": 25 / 46, "beta": 21 / 46}


@up(9, "Upsample")
def scales_to_input(m: MovingNode) -> None:
    m.to_input("scales", 1)


@down(9, "Upsample")
def scales_to_attribute(m: MovingNode) -> None:
    m.to_attribute(1, "scales")


@up(10, "Upsample")
def upsample_renamed(m: MovingNode) -> None:
    m.op_type = "Resize"


@down(10, "Resize")
def only_enlarging(m: MovingNode) -> None:
    if (m.array(1, "scales") < 1).any():
        raise NoFormError("that opset can only enlarge")
    m.op_type = "Upsample"


@up(11, "Resize")
def old_coordinates(m: MovingNode) -> None:
    m.set(**{_COORDINATES: "asymmetric"})
    if m.get("mode") == "nearest":
        _old_rounding(m)
    x, scales = m.inputs
    m.inputs = [x, m.key(np.zeros(0, np.float32), "roi"), scales]


def _old_rounding(m: MovingNode) -> None:
    """The nearest element was found by rounding down to enlarge, and up to shrink."""
    known = m.fact(1).constant()
    if m.given.op_type == "Upsample" or (known is not None and (known >= 1).all()):
        m.set(nearest_mode="floor")
    elif known is not None and (known <= 1).all():
        m.set(nearest_mode="ceil")
    else:  # a node rounds one way only, so a new one shrinks and this one then enlarges
        (x, scales), one = m.inputs, np.ones((), np.float32)
        manner: dict[str, Any] = {"nearest_mode": "ceil", _COORDINATES: "asymmetric"}
        shrunk = m.op("Resize", x, "", m.op("Min", scales, one), **manner)
        m.inputs = [shrunk, m.op("Max", scales, one)]
        m.set(nearest_mode="floor")
        if known is None or not (known >= 2).any():
            _never_skipped(m, scales)


def _never_skipped(m: MovingNode, scales: str) -> None:
    """Have the node that enlarges change the shape whenever the old one, which also shrank, did.

    onnxruntime copies a tensor whose shape would stay, as 3 elements do with a scale of 1.25.
    So the tensor gets one more axis, which is doubled if any scale shrinks.
    """
    one = np.ones(1, np.float32)
    only_enlarges = m.op("Floor", m.op("Min", m.op("ReduceMin", scales), one))
    factors = m.op("Concat", m.op("Sub", 2 * one, only_enlarges), m.inputs[1], axis=0)
    known = m.fact_of(factors).constant()
    m.inputs = [m.op("Unsqueeze", m.inputs[0], [0]), factors if known is None else m.key(known)]
    m.then(lambda made, wanted: m.op("Gather", made, 0, out=wanted))


def _has_old_coordinates(m: MovingNode) -> bool:
    """Whether the node picks the same elements as the Resize of opset 10 would."""
    mode, coordinates, rounding = m.get("mode"), m.get(_COORDINATES), m.get("nearest_mode")
    if mode != "nearest":
        return bool(mode == "linear" and coordinates == "asymmetric")
    scales = m.array(2, "scales")
    if coordinates == "half_pixel":
        return bool(rounding.startswith("round") and (scales % 1 == 0).all())
    fits = {"floor": (scales >= 1).all(), "ceil": (scales <= 1).all()}
    return bool(coordinates == "asymmetric" and fits.get(rounding))


def _scales_for_sizes(m: MovingNode) -> Array:
    shape, wanted = m.fact(0).shape, m.fact(3).values
    if shape is None or wanted is None or wanted.shape != (len(shape),):
        raise NoFormError("that opset resizes only by scales, and the sizes are not known")
    pairs = zip(shape, wanted.tolist(), strict=True)
    return np.array([_scale(old, new, m.get("mode") == "nearest") for old, new in pairs])


def _scale(old: Size, new: Size | None, picks_nearest: bool) -> np.float32:
    """The scale that takes one axis to its new size, which is the product rounded down."""
    if old == new:
        return np.float32(1)
    if new is not None and old != 0 and isinstance(times := exact_quotient(new, old), int):
        return np.float32(times)
    if not (isinstance(old, int) and isinstance(new, int) and old > 0 and new > 0):
        raise NoFormError("that opset resizes only by scales, and their ratio is not known")
    nearest = np.float32(new / old)
    if float(nearest) * old >= new:
        return nearest
    # The nearest float is a little too small, so the product would round down to one less.
    larger = np.float32(np.nextafter(nearest, np.float32(np.inf)))
    if picks_nearest and not _pick_alike(nearest, larger, new):
        raise NoFormError(f"no scale takes a size of {old} to {new} and picks the same elements")
    return larger


def _pick_alike(a: np.float32, b: np.float32, count: int) -> bool:
    if count > MOST_INDICES:
        return False
    places = np.arange(count, dtype=np.float32)
    rounded = np.floor if a > 1 else np.ceil  # as in `_old_rounding`
    return bool((rounded(places / a) == rounded(places / b)).all())


@down(11, "Resize")
def by_scales_only(m: MovingNode) -> None:
    if m.has(3) and m.fact(3).shape != (0,):
        m.feed(2, m.key(_scales_for_sizes(m), "scales"))
    if not _has_old_coordinates(m):
        raise NoFormError("that opset has neither its mode nor its way to place and round")
    m.drop(_COORDINATES, "nearest_mode", "cubic_coeff_a", "exclude_outside", "extrapolation_value")
    m.inputs = [m.inputs[0], m.inputs[2]]


@up(13, "Resize")
def leave_out_empty_inputs(m: MovingNode) -> None:
    if m.get(_COORDINATES) == "tf_half_pixel_for_nn":
        if (m.get("mode"), m.get("nearest_mode")) != ("nearest", "floor"):
            raise m.refuse(_COORDINATES)
        m.set(**{_COORDINATES: "half_pixel"}, nearest_mode="round_prefer_ceil")
    if m.fact(1).shape == (0,):
        m.feed(1, "")
    if m.has(3) and m.fact(3).shape != (0,):
        m.feed(2, "")
    else:
        m.feed(3, "")


@down(13, "Resize")
def give_empty_inputs(m: MovingNode) -> None:
    for index, name in (1, "roi"), (2, "scales"):
        if not m.has(index):
            m.feed(index, m.key(np.zeros(0, np.float32), name))


@down(18, "Resize")
def for_every_axis(m: MovingNode) -> None:
    if m.get("mode") == "nearest":
        m.drop("antialias")
    if not m.has(3):
        m.drop("keep_aspect_ratio_policy")
    axes = m.get("axes")
    if not axes or m.get(_COORDINATES) == "tf_crop_and_resize":
        return  # with a region to crop, `signature_changes` refuses the axes
    index = 3 if m.has(3) else 2
    filler = m.op("Shape", m.inputs[0]) if m.has(3) else np.ones(m.rank(), np.float32)
    m.feed(index, m.op("Gather", m.op("Concat", filler, m.inputs[index], axis=0), spread(m, axes)))
    m.feed(1, "")
    m.drop("axes")


@down(19, "Resize")
def no_symmetric_pixels(m: MovingNode) -> None:
    if m.get(_COORDINATES) == "half_pixel_symmetric":
        raise m.refuse(_COORDINATES)


@up(16, "RoiAlign")
def no_pixel_shift(m: MovingNode) -> None:
    m.set(**{_COORDINATES: "output_half_pixel"})


@down(16, "RoiAlign")
def only_without_pixel_shift(m: MovingNode) -> None:
    if m.get(_COORDINATES) != "output_half_pixel":
        raise m.refuse(_COORDINATES)
    m.drop(_COORDINATES)


@up(20, "GridSample")
def modes_for_any_rank(m: MovingNode) -> None:
    if "mode" in m.attributes:
        m.set(mode=m.get("mode").removeprefix("bi"))


@down(20, "GridSample")
def modes_for_images(m: MovingNode) -> None:
    if m.rank() != 4:
        raise NoFormError("before opset 20 it takes only rank 4")
    if "mode" in m.attributes and m.get("mode") != "nearest":
        m.set(mode=f"bi{m.get('mode')}")


@up(20, "DFT")
def axis_to_input(m: MovingNode) -> None:
    m.feed(2, m.take("axis") or m.get("axis"))


@down(20, "DFT")
def axis_to_attribute(m: MovingNode) -> None:
    m.set(axis=from_front(m, m.array(2, "axis").item() if m.has(2) else -2))
    m.feed(2, "")


@up(29, "HammingWindow")
def old_coefficients(m: MovingNode) -> None:
    m.set(**_OLD_HAMMING)


@down(29, "HammingWindow")
def other_coefficients_by_hann(m: MovingNode) -> None:
    """The coefficients were fixed. Any others give a Hann window, scaled and shifted."""
    alpha, beta = m.get("alpha"), m.get("beta")
    m.drop("alpha", "beta")
    if [alpha, beta] != np.array([*_OLD_HAMMING.values()], np.float32).tolist():
        hann = m.op("HannWindow", m.inputs[0], periodic=m.get("periodic"))
        scaled = m.op("Mul", hann, np.array(2 * beta, np.float32))
        window = m.op("Add", scaled, np.array(alpha - beta, np.float32))
        m.become("Cast", window, to=m.get("output_datatype"))
