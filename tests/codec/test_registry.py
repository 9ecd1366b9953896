import io
import threading

import fsspec
import onnx
import pytest

import onnxmodel as om
from onnxmodel.codec import built_in, registry
from tests import models, oracle
from tests.serving import serving


class Reversed:
    name = "reversed"
    suffixes = (".rev",)

    def encode(self, obj):
        return om.dumps(obj, "pure")[::-1]

    def decode(self, data, type):
        return om.loads(bytes(data)[::-1], "pure", type=type)


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    monkeypatch.setattr(registry, "_codecs", {})


def test_a_codec_needs_only_a_name_encode_and_decode(tmp_path):
    om.register_codec(Reversed())
    model = models.adder()
    om.save(model, tmp_path / "m.REV")
    assert (tmp_path / "m.REV").read_bytes() == om.dumps(model)[::-1]
    assert om.load(tmp_path / "m.REV") == model
    assert om.get_codec("reversed").size(model) == len(om.dumps(model))


def install(folder, monkeypatch, entry):
    (package := folder / "plug-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: plug\nVersion: 1\n")
    (package / "entry_points.txt").write_text(f"[onnxmodel.backends]\n{entry}\n")
    monkeypatch.syspath_prepend(folder)


def test_an_installed_codecs_suffix_counts_without_being_asked_for(tmp_path, monkeypatch):
    install(tmp_path, monkeypatch, f"reversed = {__name__}:Reversed")
    om.save(model := models.adder(), path := tmp_path / "m.v2.REV")
    assert path.read_bytes() == om.dumps(model)[::-1]
    registry._codecs.clear()
    assert om.load(path) == model
    path.write_bytes(om.dumps(model))  # as earlier versions wrote it
    assert om.load(path) == model


def test_a_broken_installed_codec_stops_only_its_own_files(tmp_path, monkeypatch):
    install(tmp_path, monkeypatch, "broken = no_such_module:Codec")
    with pytest.warns(UserWarning, match="'broken' cannot be loaded"):
        om.save(models.adder(), tmp_path / "m.pb")
    with pytest.raises(ImportError):
        om.save(models.adder(), tmp_path / "m.broken")


@pytest.mark.parametrize(("suffix", "codec"), [("json", "json"), ("onnxtxt", "onnxtxt")])
def test_a_stream_of_fsspec_follows_its_suffix(tmp_path, suffix, codec):
    model, url = models.adder(), f"memory://{tmp_path.name}/m.{suffix}"
    with fsspec.open(url, "wb") as stream:
        om.save(model, stream)
    with fsspec.open(url) as stream:
        (tmp_path / f"m.{suffix}").write_bytes(data := stream.read())
    assert data == om.dumps(model, codec)
    with serving(tmp_path) as server:
        for address in (url, f"{server.url}/m.{suffix}?version=1.2"):
            system, path = fsspec.url_to_fs(address)
            with system.open(path) as stream:
                assert om.load(stream) == model
                stream.seek(0)
                assert om.load(stream, weights=False) == om.strip_weights(model)


def test_a_name_is_not_taken_over_by_accident():
    om.register_codec(Reversed())
    with pytest.raises(ValueError, match="replace=True"):
        om.register_codec(Reversed())
    with pytest.raises(TypeError, match="no name, encode, decode"):
        om.register_codec(object())
    with pytest.raises(om.OnnxModelError, match="there are pure, protobuf"):
        om.get_codec("pur")


def test_use_codec_holds_for_its_context_only():
    seen = []
    with om.use_codec("protobuf"):
        thread = threading.Thread(target=lambda: seen.append(om.get_codec().name))
        thread.start()
        thread.join()
        seen.append(om.get_codec().name)
    assert [*seen, om.get_codec().name] == ["pure", "protobuf", "pure"]


@pytest.mark.parametrize(
    "suffix", [".onnx", ".pb", ".json", ".onnxjson", ".textproto", ".txtpb", ".pbtxt", ".prototxt"]
)
def test_the_suffix_chooses_the_format_that_onnx_expects(suffix, tmp_path):
    model, path = models.branching(), tmp_path / f"m{suffix}"
    om.save(model, path)
    assert onnx.load(path) == om.to_proto(model)
    assert om.load(path.rename(tmp_path / f"M{suffix.upper()}")) == model


def test_streams_and_buffers_work_with_every_codec(any_codec):
    node, stream = om.Node("Relu", ["x"]), io.BytesIO()
    om.save(node, stream)
    data = stream.getvalue()
    assert om.load(io.BytesIO(data), type=om.Node) == node
    for buffer in (data, bytearray(data), memoryview(b" " + data)[1:]):
        assert om.loads(buffer, type=om.Node) == node


def test_a_stream_that_takes_little_at_a_time_gets_everything():
    class Slow(io.BytesIO):
        def write(self, data):
            return super().write(data[:100])

    om.save(models.adder(), stream := Slow())
    assert stream.getvalue() == om.dumps(models.adder())


def test_loading_a_binary_model_imports_nothing_heavy(tmp_path):
    om.save(models.adder(size=100_000), tmp_path / "m.onnx")
    code = "import sys, onnxmodel; onnxmodel.load(sys.argv[1]); print(*sys.modules)"
    heavy = {"google.protobuf", "cattrs", "ml_dtypes", "onnx", "importlib.metadata", "numpy"}
    assert not heavy & set(oracle.python(code, tmp_path / "m.onnx").split())


def test_json_and_usual_arrays_need_neither_protobuf_nor_ml_dtypes():
    code = """import sys, onnxmodel as om
data = om.dumps(om.Tensor.from_numpy([1.0]), "json")
om.loads(data, "json", type=om.Tensor).numpy()
print(*sys.modules)"""
    assert not {"google.protobuf", "ml_dtypes"} & set(oracle.python(code).split())


@pytest.mark.parametrize(
    ("before", "after"),
    [("sys.modules['onnx'] = None", ""), ("import onnx", ""), ("", "import onnx")],
)
def test_the_protobuf_codec_works_without_onnx_and_beside_it(before, after):
    use = "assert om.loads(om.dumps(node, 'protobuf'), 'protobuf', type=om.Node) == node"
    lines = [
        "import sys",
        before,
        "import onnxmodel as om",
        "node = om.Node('Relu')",
        use,
        after,
        use,
    ]
    lines.append("print([name for name in sys.modules if 'backends.pure' in name])")
    assert oracle.python("\n".join(lines)) == "[]\n"


def test_asking_what_a_codec_can_do_imports_no_backend_and_reads_no_entry_points():
    code = """import sys
from onnxmodel.codec import built_in, source
assert all(map(built_in.codec_that, built_in.Ability))
assert built_in.codec_by_content(source.Source(b'{"format": "onnxmodel/1"}')) == "readable"
print(*sys.modules)"""
    assert not {"onnxmodel_backends", "importlib.metadata"} & set(oracle.python(code).split())


def test_each_codec_has_the_abilities_that_it_is_said_to_have():
    outline = om.strip_weights(models.adder())
    for codec in map(om.get_codec, [*built_in.BUILT_IN, Reversed()]):
        assert built_in.can(codec, built_in.Ability.HAS_SCHEMA) == hasattr(codec, "schema")
        if built_in.can(codec, built_in.Ability.WRITES_OUTLINES):
            assert codec.decode(codec.encode(outline), om.Model) == outline
        else:
            with pytest.raises(om.EncodeError):
                codec.encode(outline)
