"""Random single nodes: no claim is wrong, what runs has no clash, and nonsense does no harm."""

import contextlib
import random

import onnx
import pytest

import onnxmodel as om
from tests.inference import differential, nonsense
from tests.inference.draw import MAKERS
from tests.operator_table.entries import runtime_rules


@pytest.mark.slow
def test_no_run_contradicts_what_is_inferred():
    trials = [differential.trial(op, seed, tries=2) for op in MAKERS for seed in range(10)]
    ran = [faults for faults in trials if faults is not None]
    assert [fault for faults in ran for fault in faults] == []
    assert len(ran) > len(trials) / 2


def infer_or_refuse(model):
    with contextlib.suppress(om.BuildError):
        assert om.infer_shapes(model).graph.nodes == model.graph.nodes


@pytest.mark.filterwarnings("error")
@pytest.mark.slow
def test_nonsense_gets_what_can_be_inferred_or_a_build_error():
    schemas = onnx.defs.get_all_schemas_with_history()
    versions = [(x.domain, x.name, x.since_version) for x in schemas]
    for version in [*versions, *((*key, 1) for key in runtime_rules())]:
        for seed in range(2):
            infer_or_refuse(nonsense.nonsense_model(random.Random(f"{version}{seed}"), *version))


@pytest.mark.filterwarnings("error")
@pytest.mark.slow
def test_a_spoiled_node_gets_what_can_be_inferred_or_a_build_error():
    for op in MAKERS:
        for seed in range(15):
            node, arrays, draw = differential.random_node(op, seed)
            model, _ = differential.model_around(node, arrays, draw, ["constant", "computed"])
            infer_or_refuse(nonsense.spoiled(draw, model))
