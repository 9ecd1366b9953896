"""Inference on models that others exported, against every value of a run in onnxruntime."""

import numpy as np
import onnxruntime
import pytest

import onnxmodel as om
from tests import feeds, oracle
from tests.inference import claims


def measured(path):
    """How many values are exact and how many have a rank, once no claim has proved wrong."""
    model = claims.without_declared_shapes(om.load(path))
    found, run = claims.claims_of(model), claims.run_every_value(model)
    for sizes in feeds.SIZES:
        fed = feeds.feeds_for(model, sizes)
        given, values = claims.input_sizes(model, fed), run(fed)
        assert claims.wrong_claims(found, values, given) == []
    names = [name for name in claims.computed_names(model) if not isinstance(values[name], list)]
    assert all(found[name].shape is not None for name in names)
    return sum(claims.is_exact(found[name], given) for name in names), len(names)


@pytest.mark.corpus
def test_every_value_of_the_exports_is_exact():
    counts = [measured(path) for path in oracle.corpus("exports/*.onnx")]
    assert np.sum(counts, axis=0).tolist() == [2201, 2201]


@pytest.mark.corpus
def test_only_what_follows_from_data_is_open_in_the_awkward_exports():
    paths = [path for path in oracle.exports() if path.parent.name == "awkward"]
    if not paths:
        pytest.skip("the awkward exports do not lie beside the corpus")
    counts = {path.stem: measured(path) for path in paths}
    assert np.sum(list(counts.values()), axis=0).tolist() == [973, 1085]
    # One counts boxes with NonMaxSuppression, and the other routes tokens with NonZero.
    inexact = {name: total - exact for name, (exact, total) in counts.items() if exact < total}
    assert inexact == {"det-script": 16, "moe-script": 96}


@pytest.mark.real
@pytest.mark.parametrize(
    ("name", "least"),
    [("MiniLM", 491), ("MiniLM-quantized", 674), ("Piper", 2936), ("Kokoro", 1637)],
)
def test_a_real_model_has_every_rank_and_no_wrong_claim(name, least):
    assert measured(oracle.real_model(name))[0] >= least


@pytest.mark.real
def test_what_is_open_in_piper_changes_with_the_data():
    onnxruntime.set_seed(1)  # Piper draws noise, which must reach the tails of each spline
    model = claims.without_declared_shapes(om.load(oracle.real_model("Piper")))
    found, run = claims.claims_of(model), claims.run_every_value(model)
    fed = feeds.feeds_for(model, feeds.SIZES[2])
    given = claims.input_sizes(model, fed)
    runs = [run(fed | {"scales": np.float32(scales)}) for scales in ([0, 1, 0], [0.6, 1.5, 2])]
    is_steady = {name: runs[0][name].shape == runs[1][name].shape for name in runs[0]}
    open_names = [name for name in is_steady if not claims.is_exact(found[name], given)]
    assert [name for name in open_names if is_steady[name]] == []


def runs_of(model):
    """The inputs' sizes and all values, for each attempt that onnxruntime gets through."""
    for size in (1, 3):
        try:
            fed = feeds.any_feeds(model, size)
            oracle.session(model)
            yield claims.input_sizes(model, fed), claims.run_every_value(model)(fed)
        except Exception:  # onnxruntime's errors have no base of their own
            continue


@pytest.mark.corpus
def test_the_corpus_has_no_clash_and_no_wrong_claim():
    faults, count = [], 0
    for path in oracle.corpus("*.onnx"):
        model = om.load(path)
        inferred = om.infer_shapes(model)
        assert om.infer_shapes(inferred) == inferred, path.name
        bare = claims.without_declared_shapes(model)
        for given, values in runs_of(bare):
            count += 1
            faults += [
                (path.name, x) for x in claims.wrong_claims(claims.claims_of(bare), values, given)
            ]
    assert faults == []
    assert count > 1000


@pytest.mark.real
def test_inferring_twice_changes_nothing_and_check_finds_no_clash(real_path):
    inferred = om.infer_shapes(om.load(real_path))
    assert om.infer_shapes(inferred) == inferred
    assert om.check(inferred, shapes=True) == om.check(om.load(real_path))


@pytest.mark.real
def test_a_weight_of_the_wrong_shape_is_one_problem(minilm):
    model = om.load(minilm)
    index, node = next((i, n) for i, n in enumerate(model.graph.nodes) if n.op_type == "MatMul")
    wrong = om.Tensor.from_numpy(np.zeros((383, 384), np.float32), node.inputs[1])
    broken = om.transform(model, om.Tensor, lambda t: wrong if t.name == wrong.name else t)
    assert om.check(broken) == []
    (problem,) = om.check(broken, shapes=True)
    assert str(problem).startswith(
        f"graph.nodes[{index}] (MatMul {node.name!r}): "
        "float32[batch_size, sequence_length, 384] @ float32[383, 384]"
    )
