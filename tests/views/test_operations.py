"""Multiply-accumulates of unusual models."""

import pytest

import onnxmodel as om
from tests.texts import parse


def looping(turns, outputs="bool d, float[2,2] r"):
    return parse(f"""g (float[2,2] x) => (float[2,2] y) {{
        n = Constant <value = int64 {{{turns}}}> ()
        y = Loop (n, "", x) <body = b (int64 i, bool c, float[2,2] v) => ({outputs}) {{
            d = Identity (c)
            r = MatMul (v, v)
        }}>
    }}""")


@pytest.mark.parametrize(("turns", "total"), [(3, 24), (0, 0), (-3, 0)])
def test_a_loop_never_runs_less_than_not_at_all(turns, total):
    assert om.summary(looping(turns)).total_macs == total


def test_a_body_without_outputs_is_not_counted():
    assert om.summary(looping(3, outputs="")).uncounted == {"MatMul": 1}


def test_the_standard_domain_may_be_spelled_out():
    model = parse("g (float[2,3] x, float[3] v) => (float[2] y) { y = ai.onnx.MatMul (x, v) }")
    assert om.summary(model).total_macs == 6
