"""Programs in the builder's released API. Run as a script, this prints each model's digest."""

import hashlib
import json

import numpy as np

import onnxmodel as om

W = np.arange(12, dtype=np.float32).reshape(4, 3)


def layers(g, x):
    hidden = g.op.Relu(g.op.Gemm(x, W, g.initializer([1, 2, 3], "bias", "float32"), alpha=1))
    left, right = g.op.Split(hidden, [1, 2], axis=1)
    joined = g.op.Concat(right, g.op.Clip(left, max=6), axis=-1, name="join")
    return g.op.Reshape(joined, [-1, 3]) @ W.T


def arithmetic(g, x):
    whole = g.op.Cast(x, to="int32")
    mask = ((x > 0) & ~(x == 2)) | ((whole ^ 3) % 2 != 0)
    return g.op.Where(mask, 1 - x**2 / 3, abs(-x) % 1.5 + [1, 2, 3, 4] + 2**x + x**0.1)


def branches(g, x):
    def nested():
        return g.op.If(True, then_branch=lambda: x, else_branch=lambda: x * 2)

    return g.op.If(g.input("flag", "bool", []), then_branch=nested, else_branch=lambda: -x)


def loop(g, x):
    total, _ = g.op.Loop(3, True, x, body=lambda i, going, a: (going, a + x, i))
    return g.op.Loop(None, True, total, body=lambda i, going, a: (i < 2, a * 2))


def scan(g, x):
    def body(total, row):
        return total + row, row

    total, rows = g.op.Scan(np.zeros(4, np.float32), x, body=body, num_scan_inputs=1)
    columns = g.op.Scan(x, body=lambda a: a, num_scan_inputs=1, scan_input_axes=[1])
    negated = g.op.Scan(total, -x, body=body, num_scan_inputs=1)[1]
    return rows + total + g.op.Transpose(columns) + negated


def sequences(g, x):
    both = g.op.SequenceInsert(g.op.SequenceConstruct(x, x), -x)
    return g.op.SequenceAt(g.op.SequenceMap(both, x, body=lambda a, b: a * b), 0)


def functions(g, x):
    @g.function
    def inner(a, *, alpha: float, gain=2.0):
        return g.op.LeakyRelu(a, alpha=alpha) * gain + a**0.1 + a % 2

    @g.function(domain="mine")
    def outer(a, b):
        return inner(a, alpha=0.5, gain=1.0) + 0.1, b

    first, second = outer(x, x)
    return first - second


def custom(g, x):
    y = g.call("Gelu", x, domain="com.microsoft", output_types=["float32"])
    return g.op.Binarizer(y + 1, threshold=0.5)


def inlined(g, x):
    for program in (layers, branches, loop, functions):
        x = g.inline(model_of(program), x, *([True] if program is branches else []))
    return x


PROGRAMS = [layers, arithmetic, branches, loop, scan, sequences, functions, custom, inlined]


def model_of(program):
    g = om.GraphBuilder(program.__name__)
    g.output(program(g, g.input("x", "float32", ["batch", 4])), "y", shape=["batch", 4])
    return g.model()


def digest(program):
    return hashlib.sha256(om.dumps(model_of(program))).hexdigest()


if __name__ == "__main__":
    print(json.dumps({program.__name__: digest(program) for program in PROGRAMS}, indent=2))
