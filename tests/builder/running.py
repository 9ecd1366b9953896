"""Building a small program, and running it in onnxruntime."""

import onnxmodel as om
from tests import oracle


def built(program, *arrays, shapes=None, **options):
    """The model of `program(g, *inputs)`, with no output's type or shape given by hand."""
    g = om.GraphBuilder(**options)
    pairs = zip(arrays, shapes or [array.shape for array in arrays], strict=True)
    inputs = [g.input(f"x{i}", array.dtype, shape) for i, (array, shape) in enumerate(pairs)]
    results = program(g, *inputs)
    for index, value in enumerate(results if isinstance(results, tuple) else [results]):
        g.output(value, f"y{index}")
    return g.model()


def computed(program, *arrays, **options):
    """The result of `program(g, *inputs)` for these arrays, or a list if it has several."""
    feeds = {f"x{i}": array for i, array in enumerate(arrays)}
    results = oracle.checked_run(built(program, *arrays, **options), **feeds)
    return results[0] if len(results) == 1 else results
