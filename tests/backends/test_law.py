"""Both binary codecs do what the official runtime does, on good input and on bad."""

import os
import random

import google.protobuf
import onnx
import pytest
from google.protobuf.message import DecodeError
from hypothesis import given
from hypothesis import strategies as st

import onnxmodel as om
from onnxmodel.codec.table import ROOTS
from onnxmodel.testing import samples, strategies
from tests import models
from tests.backends.wire_bytes import delimited, encoding, varint
from tests.memory import peak_below

OFFICIAL = {cls: type(om.to_proto(cls())) for cls in ROOTS}
MUTATIONS = int(os.environ.get("ONNXMODEL_MUTATIONS", "6000"))


def assert_lawful(data, cls):
    """Return whether the data is valid."""
    try:
        expected = OFFICIAL[cls].FromString(data).SerializeToString()
    except DecodeError:
        for codec in ("pure", "protobuf"):
            with pytest.raises(om.DecodeError):
                om.loads(data, codec, type=cls)
        return False
    ours, theirs = (om.loads(data, codec, type=cls) for codec in ("pure", "protobuf"))
    assert ours == theirs
    assert hash(ours) == hash(theirs)
    assert om.dumps(ours, "pure") == om.dumps(theirs, "protobuf") == expected
    assert om.get_codec("pure").size(ours) == len(expected)
    assert om.dumps(om.loads(om.dumps(ours, "readable"), "readable", type=cls)) == expected
    return True


@pytest.mark.parametrize("cls", ROOTS)
@given(data=st.data())
@pytest.mark.slow
def test_unusual_encodings(cls, data):
    assert assert_lawful(data.draw(encoding(OFFICIAL[cls].DESCRIPTOR)), cls)


@pytest.mark.parametrize("cls", ROOTS)
@given(data=st.data())
@pytest.mark.slow
def test_random_objects(cls, data):
    obj = data.draw(strategies.messages(cls))
    assert assert_lawful(om.dumps(obj), cls)
    assert om.loads(OFFICIAL[cls].FromString(om.dumps(obj)).SerializeToString(), type=cls) == obj


def test_old_runtimes_differ_as_the_manual_says():
    version = tuple(map(int, google.protobuf.__version__.split(".")[:2]))
    length, enum = b"\x0a\x81\x80\x80\x80\x80\0a", b"\xa0\x81\0\xe3\x80\0"
    if version < (7, 0):
        assert om.loads(length, "protobuf", type=om.Node).inputs == ("a",)
    else:
        assert not assert_lawful(length, om.Node)
    with pytest.raises(om.DecodeError):
        om.loads(length, "pure", type=om.Node)
    ours, theirs = (om.dumps(om.loads(enum, c, type=om.Attribute)) for c in ("pure", "protobuf"))
    assert (ours, theirs) == (enum, b"\xa0\x01\x63" if version < (6, 33) else enum)


def mutated(data, chance):
    data = bytearray(data)
    for _ in range(chance.choice([1, 1, 2, 4])):
        at, other = chance.randrange(len(data) + 1), chance.randrange(len(data) + 1)
        data[at : at + chance.choice([0, 1, 1, 1, 3])] = chance.choice(
            [
                chance.randbytes(1),
                bytes([chance.randrange(128)]),
                b"\xff" * chance.randrange(12),
                data[other : other + chance.randrange(20)],
            ]
        )
    return bytes(data)


@pytest.mark.slow
def test_mutated_input_is_accepted_and_refused_alike():
    chance = random.Random(1)
    long_run = om.Tensor("int64", [100], int64_data=range(-50, 50))
    seeds = [models.branching(), samples.ordinary_model(), samples.nested_ifs(31), long_run] * 20
    seeds += samples.every_field().values()
    pairs = [
        (om.dumps(obj), om.ValueType if isinstance(obj, om.ValueType) else type(obj))
        for obj in seeds
    ]
    valid = sum(
        assert_lawful(mutated(data, chance), cls)
        for data, cls in chance.choices(pairs, k=MUTATIONS)
    )
    assert MUTATIONS / 20 < valid < MUTATIONS / 2


def test_every_truncation_is_accepted_and_refused_alike():
    data = om.dumps(models.branching())
    assert [assert_lawful(data[:end], om.Model) for end in range(len(data))].count(True) == 3


@pytest.mark.parametrize("codec", ["json", "readable", "textproto", "onnxtxt"])
@pytest.mark.slow
def test_mutated_text_gives_a_model_or_a_decode_error(codec):
    chance, data = random.Random(2), om.dumps(models.branching(), codec)
    words = data.replace(b",", b" ,").split()
    refused = 0
    for turn in range(MUTATIONS // 10):
        swapped = list(words)
        swapped[chance.randrange(len(words))] = chance.choice(
            [*words, *[b"null", b"[]", b"{}", b"1e999", b"-1"] * 9]
        )
        try:
            assert isinstance(
                om.loads(b" ".join(swapped) if turn % 2 else mutated(data, chance), codec), om.Model
            )
        except om.DecodeError:
            refused += 1
    assert 0 < refused < MUTATIONS // 10


@pytest.mark.parametrize("depth", [99, 100, 101])
@pytest.mark.parametrize("inside", [b"", b"\x0b\x0c", delimited(3, b"")])
def test_the_depth_limit_is_the_official_one(depth, inside):
    for _ in range(depth):
        inside = delimited(5, inside)
    assert_lawful(inside, om.SequenceValue)
    assert assert_lawful(b"\x0b" * depth + b"\x0c" * depth, om.Node) == (depth <= 100)


def test_a_shared_attribute_is_judged_at_each_depth():
    attribute = om.dumps(om.Attribute("a", om.TensorType("float32", [1])))
    graph = shallow = delimited(1, delimited(5, attribute))
    for _ in range(32):
        graph = shallow + delimited(1, delimited(5, delimited(6, graph)))
    assert not assert_lawful(graph, om.Graph)


@pytest.mark.slow
def test_messages_split_at_every_level_are_merged_in_reasonable_time():
    data = b""
    for _ in range(99):
        data = delimited(7, data) + delimited(7, b"\x10\x01")
    assert assert_lawful(data, om.OptionalValue)
    assert assert_lawful(delimited(7, delimited(1, b"")) * 20_000, om.Model)


def test_two_broken_parts_do_not_make_a_whole():
    assert not assert_lawful(delimited(7, b"\x12\x02a") + delimited(7, b"b"), om.Model)


@pytest.mark.slow
def test_long_packed_runs_cross_block_boundaries():
    chance = random.Random(3)
    numbers = [chance.getrandbits(chance.randrange(1, 65)) for _ in range(150_000)]
    for field in (5, 7, 11, 1):
        assert assert_lawful(delimited(field, b"".join(map(varint, numbers))), om.Tensor)
    assert not assert_lawful(delimited(7, bytes(300) + b"\x80" * 10 + b"\0"), om.Tensor)
    assert not assert_lawful(delimited(7, b"\x80" * 300_000 + b"\0"), om.Tensor)


@pytest.mark.parametrize("tail", [b"", b"\x40", b"\x3d\0", b"\x40" + b"\x80" * 10 + b"\0"])
@pytest.mark.slow
def test_long_lists_that_are_not_packed(tail):
    chance = random.Random(4)
    ints = [b"\x40" + varint(chance.getrandbits(chance.randrange(1, 65))) for _ in range(70_000)]
    floats = [b"\x3d" + chance.randbytes(4) for _ in range(70_000)]
    data = b"".join([*ints[:300], *floats, b"\x0a\x01a", *ints, *floats[:300], tail])
    assert assert_lawful(data, om.Attribute) == (not tail)


@pytest.mark.parametrize("field", [1, 4, 7, 9, 99])
def test_a_claimed_length_allocates_nothing(field, binary_codec):
    om.loads(b"", type=om.Tensor)
    with peak_below(2**20), pytest.raises(om.DecodeError, match="truncated"):
        om.loads(varint(field << 3 | 2) + varint(2**31 - 2) + b"abcd", type=om.Tensor)


def test_packed_and_unpacked_forms_give_the_same_values(binary_codec):
    mixed = b"\x40\x01" + delimited(8, b"\x02" + varint(-3)) + b"\x40\x04\xa0\x01\x07"
    assert om.loads(mixed, type=om.Attribute).value == (1, 2, -3, 4)
    one = b"\0\0\x80\x3f"
    assert om.loads(b"\x25" + one + delimited(4, one), type=om.Tensor).float_data.tolist() == [1, 1]


@pytest.mark.parametrize("unknown", [b"\x0a", b"\x0a\x01a", b"\x0b" * 101 + b"\x0c" * 101])
def test_unknown_fields_that_would_not_come_back_are_refused(unknown, binary_codec):
    with pytest.raises(om.EncodeError, match=r"unknown fields.*nodes\[1\]"):
        om.dumps(om.Graph([om.Node(), om.Node(unknown_fields=unknown)]))


def test_the_fields_mean_what_onnx_means_by_them():
    proto = onnx.helper.make_node(
        "Op", ["i"], ["o"], "name", "doc", "domain", "overload", f=1.5, s=["a"]
    )
    fields = {"name": "name", "doc_string": "doc", "domain": "domain", "overload": "overload"}
    assert om.from_proto(proto) == om.Node("Op", ["i"], ["o"], {"f": 1.5, "s": ["a"]}, **fields)
