"""Many float32 values with their fewest digits, found by arithmetic and not by formatting each."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from onnxmodel.ir.elements import floats

# A float64 holds these exactly, so dividing an integer by one gives what parsing the digits would.
_POWERS_OF_TEN = np.array([float(10**power) for power in range(23)])
# For values in this range, those powers give every number of digits from 6 to 9.
_LEAST, _MOST = 1e-13, 1e5
_NEAR_A_TIE = 0.49999


def shortest(values: Sequence[float]) -> list[float]:
    """What `floats.shortest` gives for each of some finite values."""
    exact = np.array(values)
    is_usual = (abs(exact) > _LEAST) & (abs(exact) < _MOST)
    found, is_unsure = exact.copy(), ~is_usual & (exact != 0)
    exponents = np.floor(np.log10(np.where(is_usual, abs(exact), 1))).astype(int)
    for digits in (9, 8, 7, 6):  # the last that fits has the fewest
        scales = _POWERS_OF_TEN[digits - 1 - exponents]
        scaled = np.where(is_usual, exact, 0) * scales
        whole = np.rint(scaled)
        is_unsure |= abs(scaled - whole) > _NEAR_A_TIE  # the product's rounding may have tipped it
        short = whole / scales
        np.copyto(found, short, where=is_usual & (short.astype(np.float32) == exact))
    result: list[float] = found.tolist()
    for place in np.flatnonzero(is_unsure).tolist():
        result[place] = floats.shortest(values[place])
    return result
