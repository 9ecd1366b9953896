"""Attention and RotaryEmbedding, written out for the opsets that lack them."""

import random

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

import onnxmodel as om
from tests import oracle
from tests.converting.lowering import Case
from tests.rewriting.law import RUNTIME_ERRORS

TOLERANCES = {"float32": 1e-5, "float64": 1e-6, "float16": 2e-2, "bfloat16": 1e-1}


def random_attention(rng, opset, dtype):
    heads, group = rng.choice([1, 2]), rng.choice([1, 3])
    attributes = {"is_causal": rng.choice([0, 1]), "qk_matmul_output_mode": rng.randrange(4)}
    options = {"scale": [0.3, 2.0], "softmax_precision": [1, 11]}
    if attributes["qk_matmul_output_mode"]:  # the reference caps the raw scores too
        options["softcap"] = [1.5]
    if opset >= 25:
        options["left_window_size"] = [0, 2]
        options["right_window_size"] = [0] if attributes["is_causal"] else [0, 1]
    attributes |= {name: rng.choice(each) for name, each in options.items() if rng.random() < 0.4}
    if rng.random() < 0.5:
        attributes |= {"q_num_heads": heads * group, "kv_num_heads": heads}
        shapes = [["B", "S", heads * group * 4], ["B", "L", heads * 4], ["B", "L", heads * 2]]
    else:
        shapes = [["B", heads * group, "S", 4], ["B", heads, "L", 4], ["B", heads, "L", 2]]
    inputs = [(dtype, shape) for shape in shapes] + [None] * 4
    cache = rng.choice(["none", "past", "lengths"][: 3 if opset > 23 else 2])
    if cache == "past":
        inputs[4:6] = (dtype, ["B", heads, "P", 4]), (dtype, ["B", heads, "P", 2])
    elif cache == "lengths":
        inputs[6] = ("int64", ["B"])
    if rng.random() < 0.7:
        total = "P + L" if cache == "past" else "L"
        last = rng.choice([total, "short"]) if opset > 23 else total
        shape = [rng.choice(["B", 1]), rng.choice([heads * group, 1]), "S", last]
        rank = rng.randint(2 if attributes["is_causal"] else 1, 4)  # as the reference needs
        inputs[3] = (rng.choice(["bool", dtype]), shape[-rank:])
    outputs = 1 if cache == "lengths" else rng.choice([3, 4] if cache == "past" else [1, 4])
    return Case("Attention", opset, inputs, attributes, outputs)


def attention_feeds(case, batch, queries, new, past):
    sizes = {"B": batch, "S": queries, "L": new, "P": past, "P + L": past + new}
    feeds = case.feeds(**sizes, short=max(new - 1, 1))
    if (mask := feeds.get("x3")) is not None:
        hidden = False if mask.dtype == bool else -np.inf
        mask[..., 1:2] = hidden
        if mask.ndim > 1:
            mask[..., 1:2, :] = hidden
    if "x6" in feeds:
        feeds["x6"] = np.array([new, 0, 1][:batch], np.int64)
    return feeds


@pytest.mark.parametrize("seed", range(90))
def test_attention_gives_what_the_reference_gives(seed):
    rng = random.Random(seed)
    opset, dtype = 23 + seed % 3, rng.choice(["float32", "float32", "float16", "float64"])
    case = random_attention(rng, opset, dtype)
    lowered = case.lowered(rng.choice([11, 13, 17, 21, 22]), in_function=seed % 5 == 0)
    for sizes in (3, 3, 4, 2), (1, 1, 1, 0), (1, 1, 1, 5), (2, 4, 2, 0):
        case.assert_as_reference(lowered, attention_feeds(case, *sizes), TOLERANCES[dtype])


def test_attention_gives_what_the_runtime_gives():
    compared = 0
    for seed in range(80):
        rng = random.Random(seed)
        dtype = rng.choice(["float32", "float16"])
        case = random_attention(rng, 23 + seed % 2, dtype)
        feeds = attention_feeds(case, 3, 3, 4, 2)
        try:
            expected = oracle.run(case.model(), **feeds)
        except RUNTIME_ERRORS:  # it lacks some of the masks
            continue
        found = oracle.run(om.convert_opset(case.model(), 17), **feeds)
        for pair in zip(found, expected, strict=True):
            # In the scores, it writes the lowest number for minus infinity.
            pair = (np.maximum(array, -1e4) for array in pair)
            np.testing.assert_allclose(*pair, atol=TOLERANCES[dtype], err_msg=str(case))
        compared += 1
    assert compared >= 40


@pytest.mark.parametrize("seed", range(20))
def test_a_feature_that_an_older_attention_lacks_is_written_out(seed):
    case = random_attention(random.Random(seed), 25, "float32")
    for target in 23, 24:
        lowered, feeds = case.lowered(target), attention_feeds(case, 3, 3, 4, 2)
        case.assert_as_reference(lowered, feeds, 1e-5, in_runtime=False)


@pytest.mark.parametrize("seed", range(10))
def test_attention_in_bfloat16(seed):
    case = random_attention(random.Random(seed), 25, "bfloat16")
    feeds = attention_feeds(case, 2, 3, 4, 2)
    assert feeds["x0"].dtype == ml_dtypes.bfloat16
    for target in 13, 21:
        case.assert_as_reference(case.lowered(target), feeds, 1e-1, in_runtime=False)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("sizes", [(0, 2, 2, 1), (2, 0, 2, 1), (2, 2, 0, 0)])
def test_attention_with_an_empty_axis_gives_zeros(seed, sizes):
    case = random_attention(random.Random(seed), 23, "float32")
    feeds = attention_feeds(case, *sizes)
    y, queries = oracle.run(case.lowered(17), **feeds)[0], feeds["x0"]
    assert y.shape == (*queries.shape[:-1], queries.shape[-1] // 2)
    assert not y.any()


@pytest.mark.parametrize("mode", range(2))
def test_the_scores_before_and_after_the_cap_are_the_runtimes(mode):
    attributes = {"softcap": 0.5, "qk_matmul_output_mode": mode, "is_causal": 1}
    inputs = [("float32", [2, 2, 3, 4])] * 3
    case = Case("Attention", 23, [*inputs, None, *inputs[1:]], attributes, 4)
    results = (oracle.run(model, **case.feeds()) for model in (case.lowered(13), case.model()))
    for found, expected in zip(*results, strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize("width", [0, 4, 8])
@pytest.mark.parametrize("shape", [["B", 3, "S", 8], ["B", "S", 24], ["B", "H", "S", "D"]])
def test_rotary_embedding(dtype, interleaved, width, shape):
    attributes = {"interleaved": interleaved, "rotary_embedding_dim": width, "num_heads": 3}
    half = width // 2 or 4
    by_position = [(dtype, [9, half])] * 2 + [("int64", ["B", "S"])]
    for tables, target in (by_position, 11), ([(dtype, ["B", "S", half])] * 2, 21):
        case = Case("RotaryEmbedding", 23, [(dtype, shape), *tables], attributes)
        lowered = case.lowered(target)
        for batch, length in (2, 5), (1, 1), (2, 0):
            feeds = case.feeds(B=batch, S=length, H=3, D=8)
            case.assert_as_reference(lowered, feeds, TOLERANCES[dtype])
        feeds = case.feeds(B=2, S=5, H=3, D=8)
        results = (oracle.run(model, **feeds)[0] for model in (lowered, case.model()))
        np.testing.assert_allclose(*results, atol=TOLERANCES[dtype])


def test_a_mask_with_names_of_its_own_leaves_the_shapes_exact():
    x, mask = ("float32", ["B", 2, "S", 4]), ("bool", ["b", 1, "s", "t"])
    for opset in 23, 24:
        case = Case("Attention", opset, [x, x, x, mask], {"qk_matmul_output_mode": 3}, 4)
        case.assert_as_reference(case.lowered(17), case.feeds(B=2, S=3, b=1, s=3, t=3), 1e-5)


def test_attention_in_a_branch():
    text = """
        <ir_version: 11, opset_import: ["": 23]>
        g (bool c, float[B, 2, S, 4] x) => (float[B, 2, S, 4] y) {
            y = If(c) <
                then_branch = a () => (float[B, 2, S, 4] t) {
                    u, t = Attention<is_causal = 1>(x, x, x) },
                else_branch = b () => (float[B, 2, S, 4] e) {
                    e = Attention<is_causal = 1>(x, x, x) }>
        }
    """
    model = om.loads(text, "onnxtxt")
    x = np.random.default_rng(0).standard_normal((1, 2, 3, 4), np.float32)
    plain = Case("Attention", 23, [("float32", x.shape)] * 3, {"is_causal": 1}).model()
    (y,) = ReferenceEvaluator(onnx.load_from_string(om.dumps(plain))).run(
        None, {"x0": x, "x1": x, "x2": x}
    )
    for c, expected in (True, x), (False, y):
        (found,) = oracle.checked_run(om.convert_opset(model, 13), c=np.array(c), x=x)
        np.testing.assert_allclose(found, expected, atol=1e-5)


def test_a_decoders_attention_takes_few_nodes():
    new, past = ("float32", ["B", "S", 12]), ("float32", ["B", 3, "P", 4])
    attributes = {"q_num_heads": 9, "kv_num_heads": 3, "is_causal": 1}
    inputs = [("float32", ["B", "S", 36]), new, new, None, past, past]
    assert len(Case("Attention", 23, inputs, attributes, 3).lowered(17).graph.nodes) <= 30


@pytest.mark.parametrize(
    ("shape", "reason"), [(None, "rank of input 0 is not known"), ([1, 2, 4], "q_num_heads")]
)
def test_attention_of_an_unknown_layout_is_refused(shape, reason):
    with pytest.raises(om.BuildError, match=f"'/layer/Attention' to opset 17: .*{reason}"):
        om.convert_opset(Case("Attention", 23, [("float32", shape)] * 3, {}).model(), 17)
