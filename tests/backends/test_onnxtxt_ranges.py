"""A number in the text syntax is within its type, or is an error."""

import numpy as np
import pytest

import onnxmodel as om

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
LIMITS = {name: (np.iinfo(name).min, np.iinfo(name).max) for name in INTEGERS}
LIMITS |= {"bool": (0, 1), "int4": (-8, 15), "uint4": (0, 15), "int2": (-2, 3), "uint2": (0, 3)}
LIMITS |= {
    dtype.name.lower(): (0, 2**dtype.bits - 1)
    for dtype in om.DataType
    if "FLOAT" in dtype.name and dtype.bits <= 16
}
PLACES = [
    "g () => () <{}[1] w = {{{}}}> {{}}",
    "g () => () {{ y = Constant<value = {}[1] {{{}}}>() }}",
]


def read(place, name, number):
    (tensor,) = om.walk(om.loads(place.format(name, number), "onnxtxt", type=om.Graph), om.Tensor)
    return tensor


@pytest.mark.parametrize("name", LIMITS)
@pytest.mark.parametrize("place", PLACES)
def test_the_limits_are_read_and_the_numbers_beyond_them_refused(name, place):
    least, greatest = LIMITS[name]
    for number in (least, greatest):
        (value,) = read(place, name, number).numpy()
        assert name not in INTEGERS or value == number
    for number in (least - 1, greatest + 1):
        with pytest.raises(om.DecodeError, match=rf"line 1, column \d+: .*found '?{number}"):
            read(place, name, number)


@pytest.mark.parametrize("value", ["1e39", "[1.0, -1e39]", str(2**63), f"[1, {-(2**63) - 1}]"])
def test_an_attribute_beyond_its_range_is_refused(value):
    with pytest.raises(om.DecodeError, match=r"range|from"):
        om.loads(f"y = Op<a = {value}>()", "onnxtxt", type=om.Node)


@pytest.mark.parametrize(
    "tensor",
    [
        om.Tensor("int8", [2], int32_data=[200, -300]),
        om.Tensor("float16", [1], int32_data=[-16384]),
        om.Tensor("uint32", [1], uint64_data=[2**64 - 1]),
        om.Tensor("int4", [3], int32_data=[1000, -100]),
        om.Tensor("uint4", [1], raw_data=b"\xff"),
    ],
)
def test_bits_that_no_element_uses_are_not_written(tensor):
    graph = om.Graph(name="g", initializers=[om.replace(tensor, name="w")])
    assert om.loads(om.dumps(graph, "onnxtxt"), "onnxtxt", type=om.Graph) == graph


def test_a_bool_that_is_neither_0_nor_1_is_a_loss():
    graph = om.Graph(name="g", initializers=[om.Tensor("bool", [1], name="w", raw_data=b"\xff")])
    with pytest.warns(om.LossWarning, match="outside its tensor's data type"):
        text = om.dumps(graph, "onnxtxt")
    assert b"{1}" in text
