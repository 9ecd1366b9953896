"""Plain data, cattrs, and what a codec's author is given."""

import copy
import importlib
import json
import math
import mmap
import runpy

import attrs
import cattrs
import pytest
from hypothesis import given, settings

import onnxmodel as om
from onnxmodel.testing import CodecConformance, samples, strategies
from tests import models, oracle

OBJECTS = [
    *samples.every_field().values(),
    *samples.written_defaults().values(),
    *(obj for name, obj in samples.awkward().items() if name != "a large tensor"),
    models.adder(),
]
EXAMPLE = oracle.ROOT / "docs/examples/onnxmodel-msgpack/onnxmodel_msgpack.py"


class TestTheManualsCodec(CodecConformance):
    codec, lossless, examples = runpy.run_path(str(EXAMPLE))["MsgpackCodec"](), True, 20


@settings(max_examples=30)
@given(strategies.messages())
def test_a_dict_is_the_readable_form(obj):
    tree = om.to_dict(obj)
    assert tree == json.loads(om.dumps(obj, "readable"))
    before = copy.deepcopy(tree)
    assert om.dumps(om.from_dict(tree, type=type(obj))) == om.dumps(obj)
    assert tree == before


def test_what_other_parsers_give_is_read():
    tree = {"name": "a", "value": (math.inf, 1.0)}
    assert om.from_dict(tree, om.Attribute) == om.Attribute("a", [math.inf, 1.0])
    assert om.from_dict({"raw_data": b"\1"}, om.Tensor).raw_data == b"\1"


@pytest.mark.parametrize(
    ("tree", "message"),
    [
        ([], "expected an object"),
        ({"graph": {1: 2}}, r"as a key.*\(at graph\)"),
        ({"graph": {"nodes": [{1}]}}, r"a set \(at graph.nodes\[0\]\)"),
        ({"ir_version": 10**5000}, "too large"),
        ({"class": "Node"}, 'expected "Model"'),
    ],
)
def test_a_bad_tree_is_refused_with_its_place(tree, message):
    with pytest.raises(om.DecodeError, match=message):
        om.from_dict(tree)


def test_a_tree_that_holds_itself_is_refused():
    tree = {}
    tree["graph"] = tree
    with pytest.raises(om.DecodeError, match="nested"):
        om.from_dict(tree)


@attrs.frozen(eq=False)
class Tagged(om.Tensor):
    tags: tuple[str, ...] = attrs.field(default=(), kw_only=True)


@attrs.frozen
class Holder:
    anything: list[om.Message]
    model: om.Model | None
    absent: om.Graph | None
    types: dict[str, om.ValueType]
    exact: om.TensorType
    either: tuple[om.Tensor | om.SparseTensor | None, ...]
    parts: tuple[om.StrayValue | om.Omitted | om.Entry | om.Dim, ...]
    codes: tuple[om.DataType, om.DataType, om.AttributeType]
    tagged: Tagged


@pytest.mark.parametrize("preset", ["plain", "base", "json", "msgpack", "pyyaml"])
def test_a_users_class_goes_through_cattrs_with_nothing_lost(preset):
    holder = Holder(
        OBJECTS,
        models.adder(),
        None,
        {"s": om.SequenceType(om.TensorType("int8"))},
        om.TensorType("float32", ["n", 2**60]),
        (om.SparseTensor(), om.Tensor(), None),
        (om.StrayValue(1, om.AttributeType.INT), om.Omitted(4), om.Entry("k", "v"), om.Dim(1)),
        (om.DataType.FLOAT, om.DataType(99), om.AttributeType.INTS),
        Tagged("int8", [1], raw_data=b"\1", name="", tags=("a",)),
    )
    if preset in ("plain", "base"):
        made = cattrs.Converter() if preset == "plain" else cattrs.BaseConverter()
        converter = om.configure_converter(made)
        back = converter.structure(converter.unstructure(holder), Holder)
    else:
        converter = importlib.import_module(f"cattrs.preconf.{preset}").make_converter()
        om.configure_converter(converter)
        back = converter.loads(converter.dumps(holder), Holder)
    assert back == holder
    assert [*map(om.dumps, back.anything)] == [*map(om.dumps, OBJECTS)]
    assert back.tagged.tags == ("a",)
    assert om.has(back.tagged, "name")


@attrs.frozen(eq=False)
class Ranked(Tagged):
    rank_in_list: int = attrs.field(default=0, kw_only=True)


@pytest.mark.parametrize("made", [cattrs.Converter, cattrs.BaseConverter])
def test_a_union_tells_subclasses_apart(made):
    converter, hint = om.configure_converter(made()), om.Tensor | Tagged | Ranked | om.Node | None
    for obj in (om.Tensor(), Tagged(tags=("a",)), Ranked(rank_in_list=2), om.Node("Abs"), None):
        back = converter.structure(converter.unstructure(obj, hint), hint)
        assert type(back) is type(obj)
        assert obj is None or attrs.asdict(back) == attrs.asdict(obj)
    with pytest.raises(om.DecodeError, match="'Ranked'"):
        converter.structure(converter.unstructure(Ranked(), hint), Tagged | om.Node)


def test_a_subclass_in_a_union_of_bases_comes_back_as_its_base():
    converter, hint = om.configure_converter(cattrs.Converter()), om.Tensor | om.Node
    tree = converter.unstructure(Tagged(name="t", tags=("a",)), hint)
    assert converter.structure(tree, hint) == om.Tensor(name="t")


@pytest.mark.parametrize("hint", [om.MapType, om.Node | om.Tensor, om.Node | None])
def test_a_converter_refuses_another_class(hint):
    converter = om.configure_converter(cattrs.Converter())
    with pytest.raises(om.DecodeError, match="expected"):
        converter.structure(om.to_dict(om.TensorType("int8")), hint)


def test_a_converter_takes_external_weights_along(tmp_path):
    om.save(models.adder(), tmp_path / "m.onnx", external_data=True)
    converter = om.configure_converter(cattrs.Converter())
    tree = converter.unstructure(om.load(tmp_path / "m.onnx"))
    assert converter.structure(tree, om.Model) == models.adder()


class Viewing(om.Codec):
    name, zero_copy = "viewing", True

    def encode(self, obj):
        return om.dumps(obj, "pure")

    def decode(self, data, type):
        self.seen = data.obj.__class__, data.readonly
        rest = data[0:]  # which an error's traceback keeps alive
        return om.loads(rest, "pure", type=type)


def test_a_codec_can_read_a_file_in_place(tmp_path):
    codec, path, model = Viewing(), tmp_path / "m", models.adder(size=1 << 16)
    om.save(model, path)
    assert om.load(path, codec) == model
    assert codec.seen == (mmap.mmap, True)
    (tmp_path / "cut").write_bytes(path.read_bytes()[:-99])
    with pytest.raises(om.DecodeError, match="truncated"):
        om.load(tmp_path / "cut", codec)


def test_a_codec_can_ask_for_the_nesting_limit():
    om.Codec.check_limits(samples.nested_ifs(31))
    for count in (32, 2000):
        with pytest.raises(om.EncodeError, match=f"more than {om.Codec.max_depth} deep"):
            om.Codec.check_limits(samples.nested_ifs(count))
