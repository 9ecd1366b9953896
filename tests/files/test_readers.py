"""What we write, onnx and onnxruntime read."""

import numpy as np
import onnx
import pytest

import onnxmodel as om
from tests import models, oracle
from tests.texts import noise, parse

EVERYTHING = om.ExternalData(threshold=0)


def assert_read_by_all(model, path, **feeds):
    onnx.checker.check_model(path, full_check=True)
    assert om.from_proto(onnx.load(path)) == model
    np.testing.assert_equal(oracle.run(path, **feeds), oracle.run(model, **feeds))


@pytest.mark.parametrize("where", ["initializer", "constant", "function"])
def test_the_sizes_of_a_split_stay_inline(tmp_path, where):
    g, ones = om.GraphBuilder(), np.ones(128, np.int64)
    x = g.input("x", "float32", [128, 4]) @ noise(4, 64)

    def part(x, sizes):
        return g.op.Split(x, sizes, outputs=128)[5]

    sizes = g.op.Constant(value=ones) if where == "constant" else ones
    g.output((g.function(part) if where == "function" else part)(x, sizes), "y")
    om.save(g.model(), tmp_path / "m.onnx", external_data=True)
    assert (tmp_path / "m.onnx.data").stat().st_size == 1024
    assert_read_by_all(g.model(), tmp_path / "m.onnx", x=noise(128, 4))


@pytest.mark.slow
def test_with_no_threshold_the_operator_cases_still_load(tmp_path):
    tried = set()
    for case in oracle.generated_cases():
        graph, inputs = case.model.graph, case.data_sets[0][0]
        if len(graph.node) > 1 or (key := (graph.node[0].op_type, len(inputs))) in tried:
            continue
        if not all(isinstance(x, np.ndarray | np.generic) for x in inputs):
            continue
        model = om.from_proto(case.model)
        tensors = map(om.Tensor.from_numpy, inputs, (x.name for x in graph.input))
        fixed = om.replace(model.graph, inputs=(), initializers=tensors)
        model = om.replace(model, graph=fixed, ir_version=max(model.ir_version, 4))
        try:
            oracle.session(model)
        except Exception:  # onnxruntime lacks the operator, the type or the opset
            continue
        tried.add(key)
        om.save(model, path := tmp_path / f"{case.name}.onnx", external_data=EVERYTHING)
        oracle.session(path)
    assert len(tried) > 100


def test_sparse_indices_stay_inline(tmp_path):
    sparse = om.SparseTensor.from_numpy(np.arange(600, dtype=np.float32) % 2, "w")
    model = parse("g (float[600] x) => (float[600] y) { y = Add(x, w) }")
    model = om.replace(model, graph=om.replace(model.graph, sparse_initializers=[sparse]))
    om.save(model, path := tmp_path / "m.onnx", external_data=True)
    onnx.checker.check_model(path)
    np.testing.assert_equal(oracle.run(path, x=noise(600)), oracle.run(model, x=noise(600)))


@pytest.mark.parametrize("location", ["d/../w.bin", "../inner/w.bin"])
def test_a_location_is_written_without_going_up(tmp_path, location):
    (tmp_path / "inner").mkdir()
    om.save(
        models.adder(), path := tmp_path / "inner/m.onnx", external_data=om.ExternalData(location)
    )
    assert sorted(file.name for file in path.parent.iterdir()) == ["m.onnx", "w.bin"]
    assert_read_by_all(models.adder(), path)


def test_an_unknown_key_does_not_pass_to_a_new_reference(tmp_path):
    def tagged(tensor):
        return om.replace(tensor, external_data=[*tensor.external_data, om.Entry("tool", "x")])

    om.save(models.adder(), tmp_path / "m.onnx", external_data=True)
    data = om.dumps(om.transform(om.load(tmp_path / "m.onnx"), om.Tensor, tagged))
    om.save(om.loads(data, external_data=tmp_path), tmp_path / "n.onnx")
    assert_read_by_all(models.adder(), tmp_path / "n.onnx")


@pytest.mark.parametrize("name", ["m.safetensors", "m.YAML"])
def test_a_suffix_of_another_format_gets_a_warning(tmp_path, name):
    with pytest.warns(UserWarning, match="written as binary ONNX") as caught:
        om.save(models.adder(), tmp_path / name)
    assert caught[0].filename == __file__
    assert (tmp_path / name).read_bytes() == om.dumps(models.adder())


@pytest.mark.filterwarnings("error")
def test_a_named_codec_or_a_plain_suffix_gets_none(tmp_path):
    om.save(models.adder(), tmp_path / "m.yaml", "pure")
    om.save(models.adder(), tmp_path / "m.v2")
    assert om.load(tmp_path / "m.yaml") == om.load(tmp_path / "m.v2") == models.adder()
