import json

import jsonschema
import numpy as np
import pytest
from hypothesis import given, settings

import onnxmodel as om
from onnxmodel.testing import samples, strategies
from tests import models, oracle
from tests.cli.running import run

SCHEMA = om.get_codec("readable").schema(strict=True)


def any_of(validator, cases, instance, _):
    """Leaves a case at its first error. jsonschema gathers them all, which is slower."""
    if all(next(validator.descend(instance, case), None) for case in cases):
        yield jsonschema.ValidationError("no case fits")


STRICT = jsonschema.validators.extend(jsonschema.Draft202012Validator, {"anyOf": any_of})(SCHEMA)


def assert_valid(obj):
    tree = json.loads(om.dumps(obj, "readable"))
    assert STRICT.is_valid(tree), str(tree)[:2000]


def test_the_command_prints_it():
    assert json.loads(run("schema --strict")[1]) == SCHEMA != json.loads(run("schema")[1])


@pytest.mark.slow
def test_every_field_and_data_type_is_in_it():
    jsonschema.Draft202012Validator.check_schema(SCHEMA)
    for group in (samples.every_field(), samples.awkward(), samples.written_defaults()):
        for obj in group.values():
            assert_valid(obj)
    for dtype in set(om.DataType) - {om.DataType.UNDEFINED, om.DataType.STRING}:
        assert_valid(om.Tensor.from_numpy(np.ones(2, dtype.numpy())))
    assert_valid(om.strip_weights(models.everywhere(), hash=True))


@pytest.mark.slow
@settings(max_examples=40)
@given(strategies.messages())
def test_any_message_is_valid(obj):
    assert_valid(obj)


@pytest.mark.corpus
def test_the_corpus_is_valid():
    for path in oracle.corpus("*.onnx"):
        assert_valid(om.load(path))
    for path in oracle.corpus("*.pb"):
        assert_valid(om.load(path, type=om.Tensor))


@pytest.mark.parametrize(
    "graph",
    [
        {"nodes": []},
        {"nodes": [{"attributes": {"alpha": 0.1}}]},
        {"nodes": [{"attributes": [{"name": "a", "value": 1}]}]},
        {"nodes": [{"attributes": [{"name": "a", "type": "int"}]}]},
        {"inputs": [{"type": {"dtype": "float32"}}]},
        {"initializers": [{"dtype": "int8", "values": [1]}]},
        {"initializers": [{"dtype": "int8", "shape": [1, 1], "values": [[1]]}]},
        {"initializers": [{"dtype": "bool", "shape": [1], "values": [1]}]},
    ],
)
def test_a_short_form_is_valid_only_once_it_is_rewritten(graph):
    tree = {"format": "onnxmodel/1", "graph": graph}
    assert not STRICT.is_valid(tree)
    assert_valid(om.from_dict(tree))
