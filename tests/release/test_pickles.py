"""What a release pickled opens in every later one."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import onnxmodel as om
from tests import oracle
from tests.release import samples

STORED = sorted(Path(__file__).with_name("stored").glob("*.pickle"))


@pytest.fixture(params=STORED, ids=lambda path: path.stem)
def stored(request):
    return pickle.loads(request.param.read_bytes())


def test_every_class_comes_back_with_its_bytes(stored):
    expected = samples.every_class()
    assert stored["classes"] == expected
    assert list(map(hash, stored["classes"])) == list(map(hash, expected))
    for old, new in zip(stored["classes"], expected, strict=True):
        assert om.dumps(old, "readable") == om.dumps(new, "readable")


def test_the_stored_model_holds_every_class(stored):
    messages = [item for root in stored["classes"] for item in om.walk(root, om.Message)]
    held = {type(item) for item in messages} | {om.Omitted, om.StrayValue, om.Message}
    public = [getattr(om, name) for name in om.__all__]
    assert {c for c in public if isinstance(c, type) and issubclass(c, om.Message)} <= held


def test_external_weights_need_no_file(stored):
    whole, orphan = stored["external"]
    np.testing.assert_array_equal(whole.graph.initializers[0].numpy(), np.arange(256))
    with pytest.raises(FileNotFoundError):
        orphan.graph.initializers[0].numpy()


def test_results_and_options_come_back_equal(stored, tmp_path):
    assert stored["results"] == samples.samples(tmp_path)["results"]
    assert stored["index"].consumers("x") == (stored["index"].producer("y"),)


def test_each_error_keeps_its_class_and_fields(stored, tmp_path):
    assert list(map(type, stored["errors"])) == list(map(type, samples.errors(tmp_path)))
    assert str(stored["errors"][1]) == "reason (at graph.nodes[0], byte 7)"
    assert "did you mean 'Relu'" in str(stored["errors"][-1])


def test_a_process_that_has_imported_nothing_opens_them():
    code = "import pickle, sys; print(len(pickle.load(open(sys.argv[1], 'rb'))['errors']))"
    assert {oracle.python(code, path).strip() for path in STORED} == {"10"}


def test_a_pickled_function_opens_though_its_module_has_another_name():
    assert pickle.loads(b"connxmodel.converting.whole\nconvert_opset\n.") is om.convert_opset
    assert pickle.loads(b"connxmodel.inference.annotation\ninfer_shapes\n.") is om.infer_shapes
