import numpy as np
import pytest

import onnxmodel as om
from tests import models, oracle

ONES = np.ones(400, np.float32)
NOTES = {"doc_string": "scale", "metadata_props": {"from": "training"}}
MODEL = models.model_of(
    [om.Node("Add", ["w", "bias"], ["y"])],
    [],
    [models.info("y", [400])],
    initializers=[
        om.replace(om.Tensor.from_numpy(ONES, "w"), **NOTES),
        om.Tensor.from_numpy(ONES, "bias"),
    ],
)


def test_weights_are_the_initializers_by_name():
    assert list(om.weights(MODEL).items()) == [(t.name, t) for t in MODEL.graph.initializers]
    assert om.weights(om.Model()) == {}


@pytest.mark.parametrize("wrap", [np.asarray, lambda array: om.Tensor.from_numpy(array, "other")])
@pytest.mark.parametrize("external", [False, True])
def test_set_weights_changes_the_values_and_nothing_else(wrap, external, tmp_path):
    om.save(MODEL, tmp_path / "m.onnx", external_data=external)
    model, array = om.load(tmp_path / "m.onnx"), ONES * 5
    changed = om.set_weights(model, {"w": wrap(array)})
    array[0] = 0
    assert om.weights(changed)["w"] == om.replace(om.Tensor.from_numpy(ONES * 5, "w"), **NOTES)
    assert om.weights(changed)["bias"] is om.weights(model)["bias"]
    assert changed.graph.nodes is model.graph.nodes
    om.save(changed, tmp_path / "m.onnx")
    assert oracle.run(tmp_path / "m.onnx")[0].tolist() == [6] * 400


def test_weights_can_come_from_another_models_data_file(tmp_path):
    trained = om.set_weights(MODEL, {"w": ONES * 2, "bias": ONES * 3})
    om.save(trained, tmp_path / "a.onnx", external_data=True)
    om.save(om.set_weights(MODEL, om.weights(om.load(tmp_path / "a.onnx"))), tmp_path / "b.onnx")
    assert om.load(tmp_path / "b.onnx") == trained


def test_an_outline_takes_its_weights_back():
    assert om.set_weights(om.strip_weights(MODEL), om.weights(MODEL)) == MODEL


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"bais": ONES}, "no initializer named 'bais'; did you mean 'bias'"),
        ({"w": np.ones(400)}, r"'w' is float32\[400\], but its new value is float64\[400\]"),
        ({"w": ONES[None]}, r"its new value is float32\[1, 400\]"),
        ({"w": None}, "'w' is not a tensor"),
        ({"w": om.Tensor("float32", [400])}, "'w' cannot be read"),
    ],
)
def test_set_weights_refuses_what_does_not_fit(values, message):
    with pytest.raises(om.BuildError, match=message):
        om.set_weights(MODEL, values)
