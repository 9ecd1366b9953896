import json

import pytest

import onnxmodel as om
from tests import models


def is_readable(path):
    return "format" in json.loads(path.read_bytes())


@pytest.mark.parametrize("name", ["m.json", "m.onnx"])
def test_a_readable_file_saved_over_itself_stays_readable(tmp_path, name):
    om.save(models.branching(), path := tmp_path / name, "readable")
    edited = om.simplify(om.replace(om.load(path), doc_string="edited"))
    for _ in range(2):
        om.save(edited, path)
        assert is_readable(path)
    assert om.load(path) == edited


@pytest.mark.parametrize("obj", [models.adder(), models.adder().graph])
def test_so_does_one_whose_keys_were_moved(tmp_path, obj):
    (path := tmp_path / "m.json").write_text(json.dumps(dict(reversed(om.to_dict(obj).items()))))
    om.save(om.load(path, type=type(obj)), path)
    assert is_readable(path)


def test_otherwise_the_suffix_or_the_codec_decides(tmp_path):
    om.save(models.adder(), path := tmp_path / "m.json", "readable")
    loaded = om.load(path)
    om.save(loaded, other := tmp_path / "other.json", "readable")
    om.save(loaded, other)
    assert not is_readable(other)
    om.save(loaded, path, "json")
    om.save(om.load(path), path)
    assert not is_readable(path)
