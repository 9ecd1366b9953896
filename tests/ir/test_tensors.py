import ml_dtypes
import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import helper, numpy_helper

import onnxmodel as om
from onnxmodel.testing import strategies
from tests import models, oracle
from tests.memory import peak_below

DTYPES = list(om.DataType)[1:]


def assert_same(ours, theirs):
    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
    assert (
        ours.tolist() == theirs.tolist()
        if ours.dtype == object
        else ours.tobytes() == theirs.tobytes()
    )


def sample(dtype):
    if dtype is om.DataType.STRING:
        return np.array(["a", "é", "", "bc", "d"], object)
    values = (
        [1, 2, 4, 0.5, 1] if "float" in str(dtype) else [1, 0, 1, 1, 0 if "u" in str(dtype) else -1]
    )
    return np.array(values).astype(dtype.numpy())


@given(strategies.tensors())
def test_random_tensors_convert_as_onnx_converts_them(tensor):
    array = tensor.numpy()
    if not any(b"\0" in item for item in tensor.string_data):  # onnx drops a trailing NUL
        assert_same(array, numpy_helper.to_array(om.to_proto(tensor)))
    assert om.Tensor.from_numpy(array) == tensor
    assert om.Tensor.from_numpy(array).raw_data == (
        numpy_helper.from_array(array).raw_data if tensor.dtype.bits else None
    )
    assert not array.flags.writeable


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_type_reads_from_raw_typed_and_external_data(dtype, any_codec, tmp_path):
    array = sample(dtype)
    raw = om.from_proto(numpy_helper.from_array(array, "t"))
    typed = om.from_proto(helper.make_tensor("t", dtype, array.shape, array))
    assert typed.raw_data is None
    om.save(typed, tmp_path / "t", external_data=om.ExternalData(threshold=0))
    external = om.load(tmp_path / "t", type=om.Tensor)
    assert bool(external.data_location) == (dtype is not om.DataType.STRING)
    assert_same(numpy_helper.to_array(om.to_proto(external), str(tmp_path)), array)
    for tensor in (raw, typed, external):
        assert_same(np.asarray(tensor), array)
        assert tensor == raw
        assert hash(tensor) == hash(raw)
    for tensor in (raw, typed):
        assert om.dumps(om.loads(om.dumps(tensor), type=om.Tensor), "pure") == om.dumps(
            tensor, "pure"
        )


@pytest.mark.slow
def test_the_generated_cases_data_converts_as_onnx_converts_it():
    values = [
        x
        for case in oracle.generated_cases()
        for pair in case.data_sets
        for side in pair
        for x in side
    ]
    protos = [
        x if isinstance(x, onnx.TensorProto) else numpy_helper.from_array(x)
        for x in values
        if isinstance(x, onnx.TensorProto | np.ndarray)
    ]
    assert len(protos) > 5000
    for proto in protos:
        assert_same(om.from_proto(proto).numpy(), numpy_helper.to_array(proto))


@pytest.mark.corpus
def test_the_corpus_tensors_convert_as_onnx_converts_them():
    for path in oracle.corpus("*.pb"):
        assert_same(
            om.load(path, type=om.Tensor).numpy(), numpy_helper.to_array(onnx.load_tensor(path))
        )


@pytest.mark.parametrize(
    ("tensor", "expected"),
    [
        (om.Tensor("float16", [1], int32_data=[15360]), [1.0]),
        (om.Tensor("bfloat16", [1], int32_data=[0xBF80]), [-1.0]),
        (om.Tensor("bfloat16", [1], raw_data=b"\x80\xbf"), [-1.0]),
        (om.Tensor("int4", [5], int32_data=[0x2F, 0x14, 0x02]), [-1, 2, 4, 1, 2]),
        (om.Tensor("int2", [5], int32_data=[0x53, 0x01]), [-1, 0, 1, 1, 1]),
        (om.Tensor("float6_e2m3fn", [3], int32_data=[1, 8, 63]), [0.125, 1.0, -7.5]),
    ],
)
def test_typed_fields_hold_bits(tensor, expected):
    assert tensor.numpy().astype(float).tolist() == expected


@pytest.mark.parametrize(
    ("array", "packed"),
    [
        (np.array([-1, 2, 4, 1, 2], ml_dtypes.int4), "2f 14 02"),
        (np.array([-1, 0, 1, 1, 1], ml_dtypes.int2), "53 01"),
        (np.array([1, 2, 3, 4, 63], np.uint8).view(ml_dtypes.float6_e3m2fn), "81 30 10 3f"),
    ],
)
def test_narrow_types_pack_as_the_specification_says(array, packed):
    assert om.Tensor.from_numpy(array).raw_data == bytes.fromhex(packed)


@pytest.mark.parametrize(
    ("value", "dtype"), [(8, "int4"), (-1, "uint4"), (4, "uint2"), (300, "int8")]
)
def test_a_number_that_does_not_fit_is_refused(value, dtype):
    with pytest.raises(OverflowError):
        om.Tensor.from_numpy([value], dtype=dtype)


def test_padding_bits_are_not_values():
    def int4(data):
        return om.Tensor("int4", [3], raw_data=data)

    assert int4(b"\x21\x03") == int4(b"\x21\xf3") != int4(b"\x21\x04")
    assert int4(b"\x21\x03") != int4(b"\x22\x03")


@pytest.mark.parametrize(
    "data",
    [
        {"raw_data": bytes(4)},
        {"raw_data": bytes(12)},
        {"float_data": [1]},
        {"float_data": [1, 2, 3]},
        {},
    ],
)
def test_data_of_the_wrong_length_opens_but_has_no_values(data):
    model = om.loads(
        om.dumps(models.model_of([], initializers=[om.Tensor("float32", [2], name="w", **data)]))
    )
    with pytest.raises(om.TensorError, match=r"'w'.* needs"):
        model.graph.initializers[0].numpy()
    assert [problem.path for problem in om.check(model)] == ["graph.initializers[0]"]


@pytest.mark.parametrize("shape", [[10**6, 10**6], [2**62] * 100_000, [-1, -1], [1] * 100])
def test_an_impossible_shape_is_a_clear_error(shape):
    with pytest.raises(om.TensorError, match="'w'"):
        om.Tensor("float32", shape, name="w", raw_data=bytes(4)).numpy()


@pytest.mark.parametrize("copy", [True, False])
@pytest.mark.parametrize("view", [lambda a: a.astype(">i4"), lambda a: a.T, lambda a: a[::-1, ::2]])
def test_any_layout_gives_little_endian_row_major_values(view, copy):
    array = view(np.arange(12, dtype=np.int32).reshape(3, 4))
    tensor = om.Tensor.from_numpy(array, copy=copy)
    assert tensor.raw_data == b"".join(int(x).to_bytes(4, "little") for x in array.flat)


@pytest.mark.parametrize("shape", [(), (0,), (2, 0)])
@pytest.mark.parametrize("dtype", ["float32", "int4", "string"])
def test_empty_and_scalar_shapes_are_kept(shape, dtype, any_codec):
    array = np.full(shape, "a" if dtype == "string" else 1, om.DataType(dtype).numpy())
    assert om.loads(om.dumps(om.Tensor.from_numpy(array)), type=om.Tensor).numpy().shape == shape


def test_from_numpy_copies_unless_told_not_to():
    array = np.zeros(4, np.float32)
    copied, shared = om.Tensor.from_numpy(array), om.Tensor.from_numpy(array, copy=False)
    assert np.shares_memory(shared.numpy(), array)
    array[0] = 1
    assert copied.numpy()[0] == 0
    with pytest.raises(ValueError, match="WRITEABLE"):
        copied.numpy().flags.writeable = True


def test_new_data_replaces_the_old_wherever_that_was():
    changed = om.replace(om.Tensor.from_numpy(np.float32([1])), float_data=[2])
    assert (changed.numpy().tolist(), changed.raw_data) == ([2], None)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_sparse_tensors_go_to_and_from_dense(dtype):
    dense = np.stack([sample(dtype)] * 2)
    sparse = om.SparseTensor.from_numpy(dense, "s")
    onnx.checker.check_sparse_tensor(om.to_proto(sparse))
    assert_same(sparse.numpy(), dense)


def test_sparse_coordinates_give_what_onnxruntime_gives():
    values, indices = (
        om.Tensor.from_numpy(np.float32([5, 7]), "s"),
        om.Tensor.from_numpy([[0, 1], [1, 2]]),
    )
    sparse = om.SparseTensor(values, indices, [2, 3])
    nodes = [
        om.Node("Constant", [], ["c"], {"sparse_value": sparse}),
        om.Node("Identity", ["c"], ["y"]),
    ]
    assert_same(
        sparse.numpy(), oracle.run(models.model_of(nodes, [], [models.info("y", [2, 3])]))[0]
    )
    with pytest.raises(om.TensorError, match="outside its shape"):
        om.replace(sparse, shape=[2, 2]).numpy()


@given(st.lists(st.integers(-5, 5), min_size=1, max_size=3))
def test_sequences_maps_and_optionals_match_onnx(numbers):
    arrays = [np.array([number]) for number in numbers]
    for value, cls, theirs in [
        (arrays, om.SequenceValue, numpy_helper.from_list),
        ([arrays, arrays], om.SequenceValue, numpy_helper.from_list),
        (dict(zip(numbers, arrays, strict=True)), om.MapValue, numpy_helper.from_dict),
        ({"key": arrays[0]}, om.MapValue, numpy_helper.from_dict),
        (arrays[0], om.OptionalValue, numpy_helper.from_optional),
        (arrays, om.OptionalValue, numpy_helper.from_optional),
        (None, om.OptionalValue, numpy_helper.from_optional),
    ]:
        assert cls.from_python(value) == om.from_proto(theirs(value))
        np.testing.assert_equal(om.from_proto(theirs(value)).to_python(), value)


@pytest.mark.parametrize("dtype", [t for t in DTYPES if "int" in str(t)], ids=str)
@pytest.mark.parametrize("wrap", [list, np.array, lambda x: [np.array(x)]])
def test_integers_convert_up_to_their_limits_and_never_wrap(dtype, wrap):
    limits = ml_dtypes.iinfo(dtype.numpy())
    for limit, step in ((int(limits.min), -1), (int(limits.max), 1)):
        assert int(om.Tensor.from_numpy(wrap([limit]), dtype=dtype).numpy().item()) == limit
        with pytest.raises(OverflowError):
            om.Tensor.from_numpy(wrap([limit + step]), dtype=dtype)


@pytest.mark.parametrize(
    ("array", "dtype"),
    [
        (np.int64([2**63 - 1]), "int32"),
        (np.int64(-1), "uint64"),
        (np.float64([2**63]), "int64"),
        (np.float32([1, np.nan]), "int32"),
        (np.array([np.inf], ml_dtypes.bfloat16), "int8"),
        (np.array([-1], ml_dtypes.int4), "uint4"),
        ([np.nan], "float4e2m1"),
        ([-1.0], "float8e8m0"),
    ],
)
def test_an_array_that_the_type_cannot_hold_is_refused(array, dtype):
    with pytest.raises(OverflowError, match=str(om.DataType(dtype))):
        om.Tensor.from_numpy(array, dtype=dtype)


def test_conversions_that_fit_are_numpys():
    assert om.Tensor.from_numpy([2**64 - 1, 0], dtype="uint64").numpy().tolist() == [2**64 - 1, 0]
    assert om.Tensor.from_numpy(np.float32([255.9, -0.9]), dtype="uint8").raw_data == b"\xff\0"
    assert om.Tensor.from_numpy([], dtype="int4").shape == (0,)


@pytest.mark.parametrize("dtype", [t for t in DTYPES if "float" in str(t) and t.bits <= 8], ids=str)
@pytest.mark.parametrize("source", [np.float32, np.float64, list])
def test_small_floats_saturate_as_onnx_does(dtype, source):
    values = [0, 1e-44, 0.5, 2, 1024, 3e38]
    if dtype is not om.DataType.FLOAT8E8M0:
        values += [0.3, 1000, -1000, -1e9, np.inf, -np.inf]
    theirs = helper.make_tensor("", dtype, [len(values)], source(values))
    assert om.Tensor.from_numpy(source(values), dtype=dtype) == om.from_proto(theirs)


@pytest.mark.parametrize("wrap", [list, lambda x: [tuple(x)], lambda x: [s.encode() for s in x]])
def test_one_long_string_does_not_pad_the_others(wrap):
    strings = wrap(["a\0"] * 5000 + ["b" * 5000])
    with peak_below(5 * 2**20):
        tensor = om.Tensor.from_numpy(strings)
    assert tensor.string_data == (b"a\0",) * 5000 + (b"b" * 5000,)


@pytest.mark.parametrize("make", [int, float, str, lambda i: [0, 0, i]])
def test_small_tensors_that_differ_hash_apart(make):
    tensors = [om.Tensor.from_numpy(make(i), "c") for i in range(2000)]
    assert len(set(map(hash, tensors))) == 2000
    assert len({hash(om.Attribute("value", tensor)) for tensor in tensors}) == 2000
    for held in (tensors, [[tensor] for tensor in tensors]):
        assert len({hash(om.Node("Op", [], ["y"], {"value": x})) for x in held}) == 2000


def test_what_is_not_a_value_is_not_hashed():
    clean, padded = (om.Tensor("int4", [1], raw_data=data) for data in (b"\x03", b"\xf3"))
    assert hash(clean) == hash(padded)


def test_a_tensor_with_values_differs_from_one_whose_empty_raw_data_hides_them():
    tensor = om.Tensor("float32", [1], float_data=[1])
    hidden = om.Tensor("float32", [1], float_data=[1], raw_data=b"")
    assert tensor != hidden
    assert om.diff(tensor, hidden)


def test_a_model_hashes_alike_with_and_without_its_data_file(tmp_path):
    small = om.Tensor.from_numpy([1, 2], "w")
    sparse = om.SparseTensor.from_numpy([0, 1], "s")
    node = om.Node("Custom", [], ["y"], {"a": small, "b": [small], "c": sparse})
    model = om.Model(
        om.Graph([node], initializers=[small], sparse_initializers=[sparse]),
        functions=[om.Function("F", nodes=[node], attribute_defaults={"a": small})],
    )
    om.save(model, tmp_path / "m.onnx", external_data=om.ExternalData(threshold=0))
    loaded = om.load(tmp_path / "m.onnx")
    unlinked = om.loads(om.dumps(loaded))
    (tmp_path / "m.onnx.data").write_bytes(b"")
    assert unlinked == loaded
    assert hash(unlinked) == hash(loaded) == hash(model)
