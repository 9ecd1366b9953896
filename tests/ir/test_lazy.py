"""`Tensor.lazy`, `astype` and `transpose`, with numpy as the oracle."""

import pickle

import numpy as np
import pytest

import onnxmodel as om
from onnxmodel.ir.elements import transposing
from onnxmodel.ir.internals import raw_blob

NUMBERS = [t for t in om.DataType if t.bits]
REAL = [t for t in NUMBERS if "complex" not in str(t)]


def random_tensor(rng, dtype, shape):
    return om.Tensor.from_numpy(
        rng.integers(0, 2, shape) * rng.uniform(1, 1.2, shape), "w", dtype=dtype
    )


def test_a_lazy_tensor_is_equal_by_content_and_keeps_no_result():
    calls, array = [], np.arange(600, dtype="float32").reshape(20, 30)
    lazy = om.Tensor.lazy(lambda: calls.append(1) or array, "float32", [20, 30])
    plain = om.Tensor.from_numpy(array)
    assert (hash(lazy), lazy.nbytes, calls) == (hash(plain), 2400, [])
    assert lazy == plain != om.Tensor.from_numpy(array + 1)
    assert not lazy.numpy().flags.writeable
    assert pickle.loads(pickle.dumps(lazy)) == plain
    assert len(calls) == 3


@pytest.mark.parametrize(
    ("fn", "message"),
    [
        (lambda: np.zeros(2), r"returned float64\[2\], not float32\[2\]"),
        (lambda: np.zeros((1, 2), "float32"), r"returned float32\[1, 2\], not float32\[2\]"),
        (lambda: None, "returned NoneType"),
        (lambda: 1 / 0, "raised ZeroDivisionError"),
    ],
)
def test_a_bad_function_is_an_error_with_the_present_name(fn, message):
    lazy = om.replace(om.Tensor.lazy(fn, "float32", [2], "old"), name="new")
    for tensor in (lazy, lazy.astype("float16")):
        with pytest.raises(om.TensorError, match=f"^tensor 'new': its function {message}"):
            tensor.numpy()


def test_bad_arguments_are_refused_at_once():
    tensor = om.Tensor.from_numpy(np.zeros((2, 3), "complex64"))
    for call, error in [
        (lambda: om.Tensor.lazy(np.zeros(2), "float64", [2]), TypeError),
        (lambda: om.Tensor.lazy(list, "string", [2]), TypeError),
        (lambda: om.Tensor.lazy(list, "int8", [-2]), ValueError),
        (lambda: tensor.astype("float32"), TypeError),
        (lambda: tensor.astype("string"), TypeError),
        (lambda: tensor.transpose(0, 0), ValueError),
        (lambda: tensor.transpose([0]), ValueError),
        (lambda: om.Tensor("float32", [2]).transpose(), om.TensorError),
    ]:
        with pytest.raises(error):
            call()


@pytest.mark.parametrize("old", REAL, ids=str)
def test_astype_converts_as_from_numpy_does(old):
    tensor = random_tensor(np.random.default_rng(0), old, (3, 7))
    for new in NUMBERS:
        assert tensor.astype(new) == om.Tensor.from_numpy(
            tensor.numpy().astype("f8"), "w", dtype=new
        )


def test_every_bfloat16_becomes_the_float16_that_numpy_gives():
    array = np.tile(np.arange(2**16, dtype="uint16"), 5).view(om.DataType.BFLOAT16.numpy())
    with np.errstate(all="ignore"):
        expected = array.astype("float32").astype("float16")
    assert om.Tensor.from_numpy(array).astype("float16").numpy().tobytes() == expected.tobytes()


def test_float32_becomes_the_float16_that_numpy_gives_at_every_tie():
    # float32 has 13 bits more. These are at and around none, a half and a whole step of float16.
    high = np.arange(2**19, dtype="uint32") << 13
    array = np.concatenate([high + low for low in (0, 1, 4095, 4096, 4097, 8191)]).view("float32")
    with np.errstate(all="ignore"):
        cases = [(x, x.astype("float16")) for x in (array, array[np.abs(array) <= 65504])]
    for values, expected in cases:
        found = om.Tensor.from_numpy(values).astype("float16").numpy()
        assert np.array_equal(found.view("uint16"), expected.view("uint16"))


def test_astype_does_not_wrap_around():
    with pytest.raises(om.TensorError, match="tensor 'w': 300 is out of bounds for int8"):
        om.dumps(om.Tensor.from_numpy([300], "w").astype("int8"))


@pytest.mark.parametrize("seed", range(8))
def test_chains_agree_with_numpy_however_they_are_cut(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    for name in ("PIECE", "STRETCH", "GAP"):
        monkeypatch.setattr(transposing, name, int(rng.choice([16, 48, 256, 4096])))
    for _ in range(40):
        shape = rng.integers(rng.random() > 0.1, 9, rng.integers(0, 5))
        tensor = random_tensor(rng, REAL[rng.integers(len(REAL))], shape)
        array = tensor.numpy()
        for step in rng.integers(0, 4, 4):
            if step == 0 and array.dtype.kind != "c":
                dtype = NUMBERS[rng.integers(len(NUMBERS))]
                array = om.Tensor.from_numpy(array.astype("f8"), dtype=dtype).numpy()
                tensor = tensor.astype(dtype)
            elif step == 1:
                array = array.reshape(array.shape[::-1])
                tensor = om.replace(tensor, shape=array.shape)
            else:
                axes = rng.permutation(array.ndim)
                tensor, array = tensor.transpose(axes), array.transpose(axes)
        expected = om.Tensor.from_numpy(array, "w")
        assert tensor == expected
        start, stop = sorted(map(int, rng.integers(0, tensor.nbytes + 1, 2)))
        assert raw_blob(tensor).read(start, stop) == expected.raw_data[start:stop]


def test_strings_and_typed_fields_are_transposed():
    strings = om.Tensor.from_numpy([["a", "b"], ["c", "d"]])
    assert strings.transpose().numpy().tolist() == [["a", "c"], ["b", "d"]]
    typed = om.Tensor("int8", [2, 2], int32_data=[1, 2, 3, -4], doc_string="d").transpose(-1, 0)
    assert (typed.numpy().tolist(), typed.doc_string) == ([[1, 3], [2, -4]], "d")
