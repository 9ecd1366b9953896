"""The manual's language model, against transformers. `nox -s torch` runs these."""

import importlib
import json

import numpy as np
import onnxruntime
import pytest

import onnxmodel as om
from tests import oracle

pytestmark = pytest.mark.torch

TEXTS = [
    "The river rose all night, and by morning the bridge to the old mill was gone for good.",
    "def mean(values):\n    return sum(values) / len(values)\n\nprint(mean([1, 2, 3]))",
]
# A prompt, two single tokens, then several at once, which needs the mask to know of the cache.
STEPS = [slice(0, 9), slice(9, 10), slice(10, 11), slice(11, 16)]
# The largest error in a logit. They reach about 40, where float16 has steps of 1/32.
TOLERANCES = {"float32": 1e-3, "float16": 0.1, "int4": 1e-3}


@pytest.fixture
def llama(monkeypatch):
    monkeypatch.syspath_prepend(oracle.ROOT / "docs/examples")
    return importlib.import_module("llama")


@pytest.fixture(scope="module")
def smollm2():
    from huggingface_hub import snapshot_download

    files = ["*.json", "*.safetensors"]
    return snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=files)


@pytest.fixture(scope="module")
def ids(smollm2):
    from transformers import AutoTokenizer

    return np.array([row[:16] for row in AutoTokenizer.from_pretrained(smollm2)(TEXTS).input_ids])


@pytest.fixture
def untied(tmp_path):
    """A small random checkpoint in shards, with a head of its own and heads of an unusual size."""
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    torch.manual_seed(0)
    config = LlamaConfig(
        vocab_size=100,
        hidden_size=64,
        intermediate_size=96,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        head_dim=24,
        initializer_range=0.2,
    )
    folder = tmp_path / "checkpoint"
    LlamaForCausalLM(config).bfloat16().save_pretrained(folder, max_shard_size="40KB")
    assert len(list(folder.glob("*.safetensors"))) > 1
    return folder


def dequantized(packed, scales):
    codes = np.stack([packed % 16, packed // 16], axis=-1).reshape(*scales.shape, -1)
    return ((codes.astype("float32") - 8) * scales[..., None]).reshape(len(packed), -1)


def expected_logits(folder, ids, weights):
    """What transformers gives in float32, with the rounded form of each weight that has one."""
    import torch
    from transformers import AutoModelForCausalLM

    reference = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    with torch.no_grad():
        for name, parameter in reference.named_parameters():
            if f"{name}.q4" in weights:
                scales = weights[f"{name}.scales"].numpy()
                rounded = dequantized(weights[f"{name}.q4"].numpy(), scales)
                # Half a step, or a whole one for a weight that would have needed the code 16.
                errors = abs(rounded - parameter.detach().numpy()).reshape(*scales.shape, -1)
                steps = errors / abs(scales[..., None])
                assert steps.max() < 1.001
                assert steps.mean() < 0.27
                parameter.copy_(torch.from_numpy(rounded))
        return reference(torch.from_numpy(ids)).logits.numpy()


def assert_logits_agree(llama, model, folder, ids, path, tolerance):
    assert om.check(model, shapes=True) == []
    om.save(model, path, external_data=True)
    expected = expected_logits(folder, ids, om.weights(om.load(path)))
    session, cache = onnxruntime.InferenceSession(path), None
    for tokens in STEPS:
        logits, cache = llama.step(session, ids[:, tokens], cache)
        np.testing.assert_allclose(logits, expected[:, tokens], rtol=0, atol=tolerance)
    return session


@pytest.mark.parametrize("variant", TOLERANCES)
def test_smollm2_gives_the_logits_of_transformers(llama, smollm2, ids, variant, tmp_path):
    model = llama.build(smollm2, variant)
    quantized = [node for node in model.graph.nodes if node.op_type == "MatMulNBits"]
    assert len(quantized) == (30 * 7 if variant == "int4" else 0)

    path = tmp_path / "m.onnx"
    session = assert_logits_agree(llama, model, smollm2, ids, path, TOLERANCES[variant])
    reply = llama.answer(session, smollm2, "What is the capital of France?", limit=7)
    assert reply == "The capital of France is Paris."

    megabytes = round((tmp_path / "m.onnx.data").stat().st_size / 1e6)
    page = (oracle.ROOT / "docs/language-models.md").read_text("utf-8")
    (row,) = (line for line in page.splitlines() if line.startswith(f'| `"{variant}"`'))
    assert f"| {megabytes} MB" in row


def test_smollm2_agrees_in_opset_17(llama, smollm2, ids, tmp_path):
    model = om.convert_opset(llama.build(smollm2), 17)
    assert model.opsets == {"": 17}
    assert_logits_agree(llama, model, smollm2, ids, tmp_path / "m.onnx", TOLERANCES["float32"])


@pytest.mark.parametrize("variant", TOLERANCES)
@pytest.mark.parametrize("opset", [23, 17])
def test_a_sharded_checkpoint_with_its_own_head_agrees(
    llama, untied, ids, variant, opset, tmp_path
):
    model, path = om.convert_opset(llama.build(untied, variant), opset), tmp_path / "m.onnx"
    assert_logits_agree(llama, model, untied, ids % 100, path, TOLERANCES[variant])


def test_a_kind_of_model_that_the_example_would_get_wrong_is_refused(llama, untied):
    config = json.loads((untied / "config.json").read_text())
    config["rope_parameters"] |= {"rope_type": "linear", "factor": 2.0}
    (untied / "config.json").write_text(json.dumps(config))
    with pytest.raises(ValueError, match="rope_type='default', not 'linear'"):
        llama.build(untied)
