"""Build a Llama-style decoder from its checkpoint, and generate text with it in onnxruntime.

`python llama.py int4 "What is the capital of France?"` does both for SmolLM2.
"""

import json
import sys
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import snapshot_download
from tokenizers import Tokenizer

import onnxmodel as om

# The type that each variant computes in. "int4" stores its matrices in 4 bits.
VARIANTS = {"float32": "float32", "float16": "float16", "int4": "float32"}
BLOCK = 32  # this many 4-bit weights share a scale
# The only values of these settings that the code below is right for.
ASSUMED = {
    "model_type": "llama",
    "hidden_act": "silu",
    "attention_bias": False,
    "mlp_bias": False,
    "rope_scaling": None,
    "rope_type": "default",
}


def read_config(folder: str | Path) -> dict:
    config = json.loads(Path(folder, "config.json").read_text("utf-8"))
    config |= config.get("rope_parameters", {})  # where transformers 5 writes them
    for key, value in ASSUMED.items():
        if config.get(key, value) != value:
            raise ValueError(f"this example needs {key}={value!r}, not {config[key]!r}")
    return config


def quantize(weight: om.Tensor) -> tuple[om.Tensor, om.Tensor]:
    """A matrix as MatMulNBits takes it: two weights in a byte, and a scale for each block."""
    rows, count = weight.shape[0], weight.shape[1] // BLOCK

    def blocks() -> np.ndarray:
        return weight.astype("float32").numpy().reshape(rows, count, BLOCK)

    def scales(values: np.ndarray) -> np.ndarray:
        # Codes 0 to 15 stand for -8 to 7. The weight that is furthest from zero gets -8.
        peak = np.take_along_axis(values, abs(values).argmax(-1, keepdims=True), -1)
        return np.where(peak == 0, 1, peak / -8)

    def pack(values: np.ndarray) -> np.ndarray:
        codes = np.clip(np.rint(values / scales(values)) + 8, 0, 15).astype("uint8")
        return codes[..., 0::2] | codes[..., 1::2] << 4

    name = weight.name
    return (
        om.Tensor.lazy(
            lambda: pack(blocks()), "uint8", [rows, count, BLOCK // 2], name=f"{name}.q4"
        ),
        om.Tensor.lazy(
            lambda: scales(blocks())[..., 0], "float32", [rows, count], name=f"{name}.scales"
        ),
    )


def build(folder: str | Path, variant: str = "float32") -> om.Model:
    """The decoder of the checkpoint in `folder`. No matrix is read until the model is saved."""
    config, checkpoint, dtype = read_config(folder), om.load_tensors(folder), VARIANTS[variant]
    heads, kv_heads = config["num_attention_heads"], config["num_key_value_heads"]
    head_size = config.get("head_dim") or config["hidden_size"] // heads
    g = om.GraphBuilder("llama", opset=23, infer=True)

    def linear(x: om.Value, layer: str, name: str) -> om.Value:
        weight = checkpoint[f"{layer}.{name}.weight"]
        with g.scope(name):
            if variant == "int4":
                n, k = weight.shape
                return g.ort.MatMulNBits(x, *quantize(weight), K=k, N=n, bits=4, block_size=BLOCK)
            return x @ weight.astype(dtype).transpose()

    def norm(x: om.Value, layer: str, name: str) -> om.Value:
        scale = checkpoint[f"{layer}.{name}.weight"].astype(dtype)
        with g.scope(name):
            return g.op.RMSNormalization(x, scale, epsilon=config["rms_norm_eps"])

    def attention(x: om.Value, layer: str, index: int) -> om.Value:
        q, k, v = (linear(x, layer, f"{name}_proj") for name in "qkv")
        q = g.op.RotaryEmbedding(q, cos, sin, positions, num_heads=heads)
        k = g.op.RotaryEmbedding(k, cos, sin, positions, num_heads=kv_heads)
        y, keys, values = g.op.Attention(
            q,
            k,
            v,
            None,
            *past[index],
            is_causal=1,
            q_num_heads=heads,
            kv_num_heads=kv_heads,
            outputs=3,
        )
        present.append((keys, values))
        return linear(y, layer, "o_proj")

    def mlp(x: om.Value, layer: str) -> om.Value:
        gate = linear(x, layer, "gate_proj")
        return linear(gate * g.op.Sigmoid(gate) * linear(x, layer, "up_proj"), layer, "down_proj")

    ids = g.input("input_ids", "int64", ["batch", "seq"])
    positions = g.input("position_ids", "int64", ["batch", "seq"])
    cache_shape = ["batch", kv_heads, "past", head_size]
    past = [
        [g.input(f"past.{index}.{kind}", dtype, cache_shape) for kind in ("key", "value")]
        for index in range(config["num_hidden_layers"])
    ]
    present: list[tuple[om.Value, om.Value]] = []

    frequencies = config["rope_theta"] ** -(np.arange(0, head_size, 2) / head_size)
    angles = np.outer(np.arange(config["max_position_embeddings"]), frequencies)
    cos = g.initializer(np.cos(angles).astype(dtype), "rotary.cos")
    sin = g.initializer(np.sin(angles).astype(dtype), "rotary.sin")

    table = g.initializer(checkpoint["model.embed_tokens.weight"].astype(dtype))
    with g.scope("embed_tokens"):
        x = table[ids]
    for index in range(len(past)):
        layer = f"model.layers.{index}"
        with g.scope(f"layers.{index}"):
            h = norm(x, layer, "input_layernorm")
            with g.scope("self_attn"):
                x = x + attention(h, f"{layer}.self_attn", index)
            h = norm(x, layer, "post_attention_layernorm")
            with g.scope("mlp"):
                x = x + mlp(h, f"{layer}.mlp")
    x = norm(x, "model", "norm")
    with g.scope("lm_head"):
        tied = config["tie_word_embeddings"]
        head = table if tied else g.initializer(checkpoint["lm_head.weight"].astype(dtype))
        g.output(x @ head.T, "logits")
    for index, (keys, values) in enumerate(present):
        g.output(keys, f"present.{index}.key")
        g.output(values, f"present.{index}.value")
    return g.model()


def step(
    session: onnxruntime.InferenceSession, ids: np.ndarray, cache: list[np.ndarray] | None = None
) -> tuple[np.ndarray, list[np.ndarray]]:
    """The logits for the tokens that follow those in `cache`, and the cache with them added."""
    inputs = session.get_inputs()
    if cache is None:
        _, kv_heads, _, head_size = inputs[-1].shape
        dtype = "float16" if inputs[-1].type == "tensor(float16)" else "float32"
        cache = [np.zeros((len(ids), kv_heads, 0, head_size), dtype) for _ in inputs[2:]]
    positions = cache[0].shape[2] + np.indices(ids.shape, "int64")[1]
    feeds = {x.name: value for x, value in zip(inputs, [ids, positions, *cache], strict=True)}
    logits, *cache = map(np.asarray, session.run(None, feeds))
    return logits, cache


def answer(
    session: onnxruntime.InferenceSession, folder: str | Path, question: str, limit: int = 64
) -> str:
    """Take the likeliest token each time, until the model ends its turn or reaches `limit`."""
    tokenizer = Tokenizer.from_file(str(Path(folder, "tokenizer.json")))
    prompt = f"<|im_start|>user\n{question}<|im_end|>\n<|im_start|>assistant\n"  # SmolLM2's form
    new, cache, reply = tokenizer.encode(prompt).ids, None, []
    for _ in range(limit):
        logits, cache = step(session, np.array([new], "int64"), cache)
        new = [int(logits[0, -1].argmax())]
        if new == [tokenizer.token_to_id("<|im_end|>")]:
            break
        reply += new
    return tokenizer.decode(reply)


if __name__ == "__main__":
    variant, question = sys.argv[1:]
    files = ["*.json", "*.safetensors"]
    folder = snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=files)
    om.save(build(folder, variant), f"{variant}.onnx", external_data=True)
    print(answer(onnxruntime.InferenceSession(f"{variant}.onnx"), folder, question))
