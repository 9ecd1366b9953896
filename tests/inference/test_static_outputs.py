"""An output's symbol gives way to a number, and to nothing else."""

import onnxmodel as om
from tests.texts import parse

TEXT = """g (float[n, 3] x) => (float[rows, columns] y, int64[rank, found] z) {
    y = Concat<axis = 0>(x, x)  z = NonZero(x) }"""


def shapes(model):
    return [info.shape for info in model.graph.outputs]


def test_a_known_number_replaces_a_symbol():
    assert shapes(om.infer_shapes(parse(TEXT))) == [("rows", 3), (2, "found")]


def test_fixed_inputs_fix_the_outputs():
    for dims in {"n": 2}, {"x": [2, 3]}:
        assert shapes(om.set_dims(parse(TEXT), dims)) == [(4, 3), (2, "found")]
