"""`summary`, `info`, and `check` as a gate."""

import json

import attrs
import numpy as np
import pytest

import onnxmodel as om
from tests import models, oracle
from tests.texts import noise, parse


def counted(make, shape, opset=23, **dims):
    g = om.GraphBuilder(opset=opset)
    g.output(make(g, g.input("x", "float32", shape)), "y")
    return om.summary(g.model(), dims)


W = noise(4, 4)


@pytest.mark.parametrize(
    ("make", "shape", "expected"),
    [
        (lambda g, x: x @ noise(4, 5), ["n", 3, 4], "60*n"),
        (lambda g, x: g.op.Gemm(x, noise(5, 4), transA=1, transB=1), [4, 3], 3 * 4 * 5),
        (lambda g, x: g.op.Conv(x, noise(6, 2, 3, 3), group=2), [1, 4, 7, 7], 6 * 25 * 2 * 9),
        (lambda g, x: g.op.ConvTranspose(x, noise(4, 3, 2), strides=[2]), [1, 4, 5], 4 * 5 * 3 * 2),
        (lambda g, x: g.op.LSTM(x, noise(1, 8, 3), noise(1, 8, 2), hidden_size=2), [5, 1, 3], 200),
        (lambda g, x: g.op.Einsum(x, x, equation="...ij,...kj->...ik"), [2, 3, 4], 2 * 3 * 3 * 4),
        (lambda g, x: g.op.Attention(x, x, x), [1, 2, "n", 8], "32*n*n"),
        (lambda g, x: (f := g.function(lambda a: a @ W, name="F"))(f(x)), [1, 4], 32),
        (
            lambda g, x: g.op.If(False, then_branch=lambda: x @ W @ W, else_branch=lambda: x @ W),
            [1, 4],
            16,
        ),
        (lambda g, x: g.op.Loop(3, True, body=lambda i, on: (on, x @ W)), [1, 4], 48),
        (lambda g, x: g.op.Scan(x, body=lambda row: row @ W, num_scan_inputs=1), ["n", 4], "16*n"),
    ],
)
def test_multiply_accumulates_agree_with_a_count_by_hand(make, shape, expected):
    facts = counted(make, shape)
    assert (facts.total_macs, [*facts.macs.values()], facts.uncounted) == (expected, [expected], {})


def test_work_that_depends_on_data_is_listed_and_not_guessed():
    facts = counted(lambda g, x: g.op.Compress(x @ W, x[:, 0] > 0, axis=0) @ W, ["n", 4], n=2)
    assert (facts.macs, facts.uncounted) == ({"MatMul": 32}, {"MatMul": 1})
    assert "not counted  1 MatMul" in str(facts)


@pytest.mark.real
@pytest.mark.parametrize("name", ["MiniLM", "MiniLM-quantized"])
def test_minilm_agrees_with_a_count_by_hand(name):
    model, tokens, width = om.load(oracle.real_model(name)), 128, 384
    layer = tokens * (4 * width**2 + 2 * width * 1536) + 2 * tokens**2 * width
    assert om.summary(model, {"batch_size": 1, "sequence_length": tokens}).total_macs == 6 * layer
    sizes = {"batch_size": 2, "sequence_length": tokens}
    assert eval(om.summary(model).total_macs, sizes) == 12 * layer


def test_info_has_what_a_model_card_needs(run, tmp_path):
    model = models.adder()
    nodes = [*model.graph.nodes, om.Node("Swirl", ["y"], ["z"], domain="ours")]
    model = om.replace(
        model,
        graph=om.replace(model.graph, nodes=nodes),
        opset_imports={"": 21, "spare": 1},
        metadata_props={"licence": "MIT"},
    )
    om.save(model, "card.onnx", external_data=om.ExternalData("d", max_file_size=1))
    (tmp_path / "d.1").unlink()
    facts = json.loads(run("info card.onnx --json")[1])
    assert facts == attrs.asdict(om.summary(om.load("card.onnx")))
    assert (facts["bytes_by_type"], facts["metadata"]) == ({"float32": 8192}, {"licence": "MIT"})
    assert [(x["location"], x["present"]) for x in facts["data_files"]] == [
        ("d", True),
        ("d.1", False),
    ]
    printed = run("info card.onnx")[1]
    for line in ("spare    imported, but not used", "1 node, but not imported", "MISSING"):
        assert line in printed


def test_check_is_a_gate(run, tmp_path):
    text = """g (float[2] x) => (float[2] y) { y = local.F(x) }
        FUNCTION F (v) => (w) { w = local.Unknown(v) }"""
    om.save(parse(text), "custom.onnx")
    om.save(parse(text.replace("local.Unknown", "Abs")), "plain.onnx")
    assert run("check plain.onnx --max-opset 18 --allow-domain ai.onnx") == (0, "", "")
    assert run("check custom.onnx --allow-domain local")[0] == 0
    status, printed, _ = run("check custom.onnx --max-opset 17 --allow-domain ai.onnx.ml")
    paths = ["opset_imports[0]", "functions[0].opset_imports[0]", "functions[0].nodes[0]"]
    assert (status, [line.split(":")[0] for line in printed.splitlines()]) == (1, paths)
    om.save(models.adder(), "sum.onnx", external_data=om.ExternalData(checksum=True))
    assert run("check sum.onnx --verify-checksums")[0] == 0
    (tmp_path / "sum.onnx.data").write_bytes(np.zeros(2048, np.float32).tobytes())
    status, printed, _ = run("check sum.onnx --verify-checksums")
    assert (run("check sum.onnx")[0], status, "checksum" in printed) == (0, 1, True)
