"""The arrays of other libraries as weights. `nox -s torch` runs those that need torch."""

import numpy as np
import pytest

import onnxmodel as om
from onnxmodel.ir.elements.casting import is_array
from tests import models, oracle

ARRAY = np.arange(6, dtype="float32").reshape(2, 3)
TORCH_TYPES = """
bool uint8 int8 uint16 int16 uint32 int32 uint64 int64 float16 bfloat16 float32 float64 complex64
complex128 float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz float8_e8m0fnu
"""


class OnlyArray:
    def __init__(self, array):
        self.array = array

    def __array__(self, dtype=None, copy=None):
        return self.array


class OnlyDLPack:
    def __init__(self, array, device=1):
        self.array, self.device_code = array, device

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.device_code, 0


@pytest.fixture
def torch():
    import torch

    return torch


@pytest.mark.parametrize("wrap", [OnlyArray, OnlyDLPack])
def test_either_protocol_gives_a_copy_of_the_values(wrap):
    array = ARRAY.copy()
    tensor = om.Tensor.from_numpy(wrap(array))
    array += 1
    assert tensor == om.Tensor.from_numpy(ARRAY)
    assert om.Tensor.from_numpy(wrap(ARRAY.T), dtype="int8").numpy().tolist() == ARRAY.T.tolist()
    assert om.Attribute("value", wrap(ARRAY)).value == tensor
    assert is_array(wrap(ARRAY))


def test_numbers_lists_and_classes_are_no_arrays():
    assert not any(map(is_array, [1.0, [1], "a", np.float32(1), np.ndarray, None]))


def test_an_array_on_a_gpu_is_refused():
    with pytest.raises(TypeError, match="another device; move it to the CPU"):
        om.Tensor.from_numpy(OnlyDLPack(ARRAY, device=2))


@pytest.mark.torch
@pytest.mark.parametrize("name", TORCH_TYPES.split())
def test_each_type_of_torch_keeps_its_values(torch, name):
    dtype, values = getattr(torch, name), np.array([[1, 2, 4], [8, 16, 32]], "float32")
    given = torch.from_numpy(values).to(dtype)
    assert om.DataType(dtype) is om.DataType(name) is om.TensorType(dtype, [1]).dtype
    assert om.DataType(name) == dtype
    for part in (
        lambda x: x,
        lambda x: x.T,
        lambda x: x[1:, ::2],
        lambda x: x[1, 1],
        lambda x: x[:0],
    ):
        expected = om.Tensor.from_numpy(part(values), dtype=name)
        assert om.Tensor.from_numpy(part(given)) == expected
        assert om.Tensor.from_numpy(OnlyDLPack(part(given))) == expected


@pytest.mark.torch
@pytest.mark.parametrize("name", ["float32", "bfloat16"])
def test_a_parameter_is_a_weight(torch, name):
    dtype = getattr(torch, name)
    parameter = torch.nn.Parameter(torch.from_numpy(ARRAY.copy()).to(dtype))
    expected = om.Tensor.from_numpy(ARRAY, "w", dtype=dtype)
    model = models.model_of([], initializers=[om.Tensor.from_numpy(ARRAY * 0, "w", dtype=name)])
    model = om.set_weights(model, {"w": parameter})
    assert (
        om.Tensor.lazy(lambda: parameter.T, dtype, parameter.T.shape, "w") == expected.transpose()
    )
    with torch.no_grad():
        parameter += 1
    assert om.weights(model)["w"] == expected
    assert expected.astype(torch.float16).dtype is om.DataType.FLOAT16


@pytest.mark.torch
@pytest.mark.parametrize("name", ["float32", "bfloat16"])
def test_a_parameter_is_an_operand(torch, name):
    dtype = getattr(torch, name)
    parameter = torch.nn.Parameter(torch.from_numpy(ARRAY).to(dtype))
    g = om.GraphBuilder(opset=21)
    x = g.input("x", dtype, [2, 2])
    g.output(g.op.Add(x @ parameter, g.initializer(parameter * 2, "b")), "y")
    found = sorted(tensor.numpy().tolist() for tensor in om.weights(g.model()).values())
    assert found == [ARRAY.tolist(), (ARRAY * 2).tolist()]


@pytest.mark.torch
def test_a_pending_change_of_sign_is_applied(torch):
    conjugate = torch.tensor([1 + 2j]).conj()
    assert om.Tensor.from_numpy(conjugate).numpy().tolist() == [1 - 2j]
    assert om.Tensor.from_numpy(conjugate.imag).numpy().tolist() == [-2]


@pytest.mark.torch
def test_what_has_no_plain_values_is_refused(torch):
    model = models.model_of([], initializers=[om.Tensor.from_numpy(ARRAY, "w")])
    with pytest.raises(om.BuildError, match=r"'w'.*on the device 'meta'"):
        om.set_weights(model, {"w": torch.empty(2, 3, device="meta")})
    for given in (torch.eye(2).to_sparse(), torch.empty(2, dtype=torch.float4_e2m1fn_x2)):
        with pytest.raises(TypeError, match="cannot take the values"):
            om.Tensor.from_numpy(given)
    with pytest.raises(TypeError, match=r"no data type for torch\.qint8"):
        om.DataType(torch.qint8)


@pytest.mark.torch
def test_torch_is_never_imported():
    code = """
import sys, onnxmodel as om
[getattr(om, name) for name in om.__all__]
om.dumps(om.Tensor.from_numpy([[1.0, 2.0]]).astype("bfloat16").transpose())
print("torch" in sys.modules)
"""
    assert oracle.python(code) == "False\n"


def test_an_array_with_only_dlpack_is_an_operand():
    g = om.GraphBuilder()
    g.output(g.input("x", "float32", [3]) + OnlyDLPack(ARRAY), "y")
    np.testing.assert_array_equal(oracle.run(g.model(), x=ARRAY[0])[0], ARRAY + ARRAY[0])


@pytest.mark.torch
def test_torch_gives_indices_and_types_and_may_stand_on_the_left(torch):
    g = om.GraphBuilder()
    x = g.input("x", torch.float32, [2, 3])[:, torch.tensor([2, 0])]
    g.output((torch.eye(2) @ x * torch.tensor(2.0)).astype(torch.float16), "y")
    np.testing.assert_array_equal(oracle.run(g.model(), x=ARRAY)[0], ARRAY[:, [2, 0]] * 2)
