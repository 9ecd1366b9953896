import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import onnxmodel as om
from onnxmodel.testing import samples, strategies
from tests import models


def chain(names):
    return om.Graph([om.Node("Relu", ["x"], [name]) for name in names])


def lines(a, b, **tolerance):
    return [str(difference) for difference in om.diff(a, b, **tolerance)]


@given(data=st.data())
@pytest.mark.slow
def test_there_are_differences_exactly_when_objects_are_unequal(data):
    a = data.draw(strategies.messages())
    b = data.draw(strategies.messages(om.ValueType if isinstance(a, om.ValueType) else type(a)))
    for other in (b, om.merge(a, b), om.loads(om.dumps(a), type=type(a))):
        assert bool(om.diff(a, other)) == (a != other)


@pytest.mark.filterwarnings("ignore:1 weight could not be read")
def test_a_change_to_any_field_is_found():
    for name, obj in samples.every_field().items():
        assert bool(om.diff(obj, type(obj)())) == (obj != type(obj)()), name


def test_a_difference_has_its_path_and_both_values():
    a = models.branching()
    b = om.transform(
        a, om.Node, lambda n: om.replace(n, op_type="Sin") if n.op_type == "Abs" else n
    )
    (found,) = om.diff(a, b)
    assert (found.path, found.a, found.b) == (
        "graph.nodes[3].attributes[1].value.nodes[1].op_type",
        "Abs",
        "Sin",
    )


def test_nodes_are_aligned():
    (added,) = om.diff(chain("abcdef"), chain("abXcdef"))
    assert (added.path, added.a, added.b.outputs) == ("nodes[2]", None, ("X",))
    (removed,) = om.diff(chain("abcdef"), chain("bcdef"))
    assert (removed.path, removed.b) == ("nodes[0]", None)
    assert lines(chain("abcdef"), chain("bcdefa")) == ["nodes[0]: moved to index 5"]
    assert lines(chain("abc"), chain("aXc")) == ["nodes[1].outputs: ('b',) != ('X',)"]


def test_renamed_nodes_are_aligned_by_operator():
    def graph(op_types, prefix):
        return om.Graph([om.Node(op, [], [f"{prefix}{i}"]) for i, op in enumerate(op_types)])

    assert [d.path for d in om.diff(graph("AB", "x"), graph("CAB", "y"))] == [
        "nodes[0]",
        "nodes[0].outputs",
        "nodes[1].outputs",
    ]


@pytest.mark.parametrize(
    "dtype", ["float32", "bfloat16", "int4", "float6_e2m3fn", "uint64", "complex64"]
)
def test_tensors_are_summed_up_by_count_and_largest_error(dtype):
    base = np.ones(1_200_001)
    changed = base.copy()
    changed[[0, 600_000, -1]] = 2, 0, 4
    a, b = (om.Tensor.from_numpy(x.astype(om.DataType(dtype).numpy())) for x in (base, changed))
    assert [(d.count, d.max_error) for d in om.diff(a, b)] == [(3, 3)]
    assert [(d.count, d.max_error) for d in om.diff(a, b, atol=1)] == [(1, 3)]
    assert [(d.count, d.max_error) for d in om.diff(a, b, rtol=0.75)] == [(1, 1)]


def test_awkward_numbers():
    def compare(a, b, **tolerance):
        return [
            d.max_error
            for d in om.diff(om.Tensor.from_numpy([a]), om.Tensor.from_numpy([b]), **tolerance)
        ]

    assert compare(2**62, 2**62 + 1, atol=0.5) == [1]
    assert compare(-(2**63), 2**63 - 1) == [2.0**64]
    assert (compare(0.0, -0.0), compare(0.0, -0.0, atol=1e-9)) == ([0], [])
    assert compare(math.nan, -math.nan, atol=1) == []
    assert compare(1.0, math.inf, rtol=1) == [math.inf]
    assert math.isnan(*compare(1.0, math.nan, atol=1))
    assert lines(om.Attribute("a", 1.0), om.Attribute("a", 1.25), atol=0.5) == []


def test_a_nan_does_not_hide_how_far_the_other_values_are_off():
    ones = np.ones(1_200_001, np.float32)  # several pieces, of which the first differs only by NaN
    changed = ones.copy()
    changed[[0, -2, -1]] = math.nan, math.nan, 3.5
    a, b = om.Tensor.from_numpy(ones), om.Tensor.from_numpy(changed)
    (found,) = om.diff(a, b)
    assert found.message == "3 of 1200001 values differ, 2 with NaN and the rest by at most 2.5"
    assert math.isnan(found.max_error)
    assert [d.message for d in om.diff(b, a, atol=3)] == ["2 of 1200001 values differ, 2 with NaN"]
    (found,) = om.diff(om.Attribute("a", [1.0, 2.0]), om.Attribute("a", [math.nan, 2.5]))
    assert "2 of 2 values differ, 1 with NaN and the rest by at most 0.5" in found.message


def test_storage_form_is_ignored(tmp_path):
    om.save(models.everywhere(), tmp_path / "m.onnx", external_data=True)
    assert om.diff(om.load(tmp_path / "m.onnx"), models.everywhere()) == []


def test_long_values_show_where_they_differ():
    (line,) = lines(om.Attribute("a", [0] * 99 + [1]), om.Attribute("a", [0] * 99 + [2]))
    assert line == "value: from index 99, (1,) != (2,)"
