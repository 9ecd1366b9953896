"""`set_dims(..., reshapes=True)`: a batch of three gives what three single runs give."""

import io
import random
import warnings

import numpy as np
import onnx
import pytest

import onnxmodel as om
from tests import oracle
from tests.rewriting.law import assert_close
from tests.texts import noise, parse

BATCH = {"x": {0: "batch"}}
TOKENS_FIRST = "t = Transpose<perm = [1, 0, 2]>(a)  b = Reshape(t, s)"


def static(text, shape=(1, 4, 6), opset=18, **arrays):
    arrays = {k: np.array(x) for k, x in arrays.items()}
    model = parse(f"g (float{list(shape)} x) => (float y) {{ {text} }}", opset, **arrays)
    untyped = om.replace(model.graph, outputs=[om.ValueInfo("y", om.TensorType("float32"))])
    return om.infer_shapes(om.replace(model, graph=untyped))


def assert_rows_agree(model, batched, feeds):
    """The batch is on the one axis of each output that has grown."""
    session = oracle.session(model)
    rows = [session.run(None, {k: x[i : i + 1] for k, x in feeds.items()}) for i in range(3)]
    for found, *singles in zip(oracle.checked_run(batched, **feeds), *rows, strict=True):
        (axis,) = np.flatnonzero(np.array(found.shape) != singles[0].shape)
        assert_close(found, np.concatenate(singles, axis), 1e-4)


HEADS = {"split": [4, 2, 3], "merge": [4, 6], "back": [4, 1, 6]}
CASES = {
    "a target of numbers": static("y = Reshape(x, s)", s=[1, 24]),
    "a target with -1": static("y = Reshape(x, s)", s=[1, -1]),
    "allowzero": static("y = Reshape<allowzero = 1>(x, s)", s=[1, 2, -1]),
    "a Flatten of all": static("y = Flatten<axis = 0>(x)"),
    "tokens as rows": static(
        "a = Reshape(x, s)  b = Gemm(a, w)  y = Reshape(b, t)", s=[4, 6], t=[1, 4, 5], w=noise(6, 5)
    ),
    "a sequence first, with heads": static(
        """t = Transpose<perm = [1, 0, 2]>(x)  h = Reshape(t, split)
        q = Transpose<perm = [1, 0, 2]>(h)  k = Transpose<perm = [1, 2, 0]>(h)
        s = MatMul(q, k)  m = Add(s, mask)  p = Softmax(m)  v = MatMul(p, q)
        u = Transpose<perm = [1, 0, 2]>(v)  r = Reshape(u, merge)  g = Gemm(r, w)
        y = Reshape(g, back)""",
        mask=noise(2, 4, 4),
        w=noise(6, 6),
        **HEADS,
    ),
    "a Transpose that became a Reshape": static(
        """a = Reshape(x, s)  all, h = GRU<hidden_size = 2>(a, w, r)  b = Reshape(all, t)
        y = Concat<axis = 2>(b, x)""",
        s=[4, 1, 6],
        t=[1, 4, 2],
        w=noise(1, 6, 6),
        r=noise(1, 6, 2),
    ),
    "an axis of 1 that is no batch": static(
        "a = Reshape(x, s)  b = Conv(a, w)  y = Reshape(b, t)",
        s=[4, 1, 6],
        t=[1, 4, 10],
        w=noise(2, 1, 2),
    ),
    "a Squeeze and an Unsqueeze": static(
        "a = Squeeze(x)  b = Gemm(a, w)  c = Unsqueeze(b, i)  y = Add(c, x)", w=noise(6, 6), i=[0]
    ),
    "a mask of a lower rank": static(
        "a = Reshape(x, s)  m = ReduceMax<keepdims = 0>(a, i)  y = Add(a, m)", s=[1, 3, 2, 4], i=[1]
    ),
    "a factor of a lower rank, before opset 13": static(
        "a = Reshape(x, s)  b = Reshape(x, t)  y = MatMul(a, b)",
        opset=11,
        s=[1, 3, 2, 4],
        t=[1, 4, 6],
    ),
    "a count of another axis of size 1": static(
        """a = Reshape(x, s)  q = Squeeze(a, first)  n = Shape(q)  d = Gather(n, one)
        r = Range(zero, d, one)  f = Cast<to = 1>(r)  y = Add(q, f)""",
        s=[1, 24, 1],
        first=[0],
        zero=0,
        one=1,
    ),
    "a class token": static("y = Concat<axis = 1>(token, x)", token=noise(1, 1, 6)),
    "a first state": static(
        """t = Transpose<perm = [1, 0, 2]>(x)
        all, y = GRU<hidden_size = 2>(t, w, r, , , h)""",
        w=noise(1, 6, 6),
        r=noise(1, 6, 2),
        h=noise(1, 1, 2),
    ),
    "an Expand of merged axes": static(
        "a = Reshape(x, s)  y = Expand(a, t)", s=[4, 1, 6], t=[4, 2, 6]
    ),
    "a Resize to sizes": static("y = Resize(x, , , s)", (1, 2, 3, 3), s=[1, 2, 6, 6]),
    "a Slice of every axis": static("y = Slice(x, a, b)", a=[0, 1, 0], b=[1, 3, 6]),
    "a Slice with int32": static("y = Slice(x, a, b)", a=np.int32([0, 1]), b=np.int32([1, 3])),
    "a Gather from all rows": static(
        "a = Reshape(x, s)  y = Gather(a, i)", s=[4, 6], i=np.int32([[2, -1]])
    ),
    "a Gather by each row's own index": static(
        """m = ReduceMax<keepdims = 0>(x, last)  i = ArgMax<axis = 1, keepdims = 0>(m)
        a = Reshape(x, s)  y = Gather(a, i)""",
        s=[4, 6],
        last=[2],
    ),
    "a GatherND": static("y = GatherND(x, i)", i=[[[0, 3], [-1, 1]]]),
    "an assignment to a part": static(
        "u = ReduceMax<keepdims = 0>(x, k)  y = ScatterND(x, i, u)", k=[1], i=[[0, 2]]
    ),
    "an assignment of a constant": static(
        "y = ScatterND(x, i, u)", i=[[[0, 3], [-1, 1]]], u=noise(1, 2, 6)
    ),
    "an assignment into a constant": static(
        "y = ScatterND(w, i, x)", i=[[[0, 4], [0, 0], [0, 1], [0, 3]]], w=noise(1, 5, 6)
    ),
    "a GatherElements": static("y = GatherElements<axis = 1>(x, i)", i=[[[3, 0, 1, 2, 0, 1]]]),
    "an Einsum": static(
        'a = Einsum<equation = "bij,bkj->bik">(x, x)  y = Reshape(a, s)', s=[1, 16]
    ),
}


@pytest.mark.parametrize("size", ["batch", 3, None])
@pytest.mark.parametrize("name", CASES)
def test_a_batch_of_three_gives_three_single_runs(name, size):
    model = CASES[name]
    batched = om.set_dims(model, {"x": {0: size}}, reshapes=True)
    assert om.check(batched, shapes=True) == []
    assert om.prune(batched) == batched
    assert_rows_agree(model, batched, {"x": noise(3, *model.graph.inputs[0].shape[1:])})


@pytest.mark.parametrize(
    ("text", "arrays"),
    [
        ("y = Softmax<axis = 0>(a)", {}),
        ("y = ReduceMean(a)", {}),
        ("y = CumSum(a, i)", {"i": 0}),
        ("y = Gather(a, i)", {"i": 0}),
        ("y = ReduceMax<keepdims = 0>(a, i)", {"i": [0]}),
        ("y = Concat<axis = 0>(a, a)", {}),
        ("y = Add(a, w)", {"w": noise(3, 4, 6)}),
        ("y = Slice(a, i, j, k, i)", {"i": [-1], "j": [-(2**62)], "k": [0]}),
        ("y = Pad(a, p)", {"p": [1, 0, 0, -1, 0, 0]}),
        ("y = LayerNormalization<axis = 0>(a, w)", {"w": noise(1, 4, 6)}),
        ('y = Einsum<equation = "aij,bij->aij">(a, a)', {}),
        ("t = Transpose<perm = [1, 2, 0]>(a)  y = MatMul(t, w)", {"w": noise(1, 1)}),
        ("n = Size(a)  f = Cast<to = 1>(n)  y = Div(a, f)", {}),
        (f"{TOKENS_FIRST}  c = Reshape(a, s)  y = Add(b, c)", {"s": [4, 6]}),
        (f"{TOKENS_FIRST}  y = Add(b, w)", {"s": [4, 6], "w": noise(4, 6)}),
        ("y = ScatterND(a, i, u)", {"i": [[0, 1], [0, 2]], "u": noise(2, 6)}),
        (f"{TOKENS_FIRST}  y = Neg(b)", {"s": [-1, 6]}),
        ("y = local.Odd(a)", {}),
        (
            """y = If(c) <then_branch = t () => (float[1, 4, 6] p) { p = Neg(a) },
                else_branch = e () => (float[1, 4, 6] q) { q = Abs(a) }>""",
            {"c": True},
        ),
    ],
)
def test_a_node_that_cannot_take_a_batch_is_named(text, arrays):
    model = static(f"a = Relu(x)  {text}", **arrays)
    *_, last = model.graph.nodes
    with pytest.raises(om.BuildError, match=f"the {last.op_type} that makes 'y'") as caught:
        om.set_dims(model, BATCH, reshapes=True)
    assert caught.value.node is last
    assert caught.value.path == f"graph.nodes[{len(model.graph.nodes) - 1}]"


@pytest.mark.parametrize("size", ["batch", 3])
@pytest.mark.parametrize(
    "last",
    [
        "y = Add(turned, rows4)",
        "y = MatMul(turned, rows4)",
        'y = Einsum<equation = "...ij,...ij->...ij">(turned, rows4)',
        'y = Einsum<equation = "hb,h->hb">(pairs, one)',
        "y = Gemm(flat, w, one)",
        "n = Shape(heads)  y = Expand(rows, n)",
        "unread = Expand(rows, wide)  y = Neg(x)",
    ],
)
def test_a_batch_is_not_broadcast_over_another_axis_of_the_same_size(last, size):
    text = """heads = Reshape(x, s)  rows = ReduceMax<keepdims = 0>(heads, second)
        turned = Transpose<perm = [1, 0, 2, 3]>(heads)  rows4 = Unsqueeze(rows, second)
        flat = Flatten(x)  top = ReduceMax<keepdims = 0>(heads, inner)  pairs = Transpose(top)
        one = ReduceMax<keepdims = 0>(top, second)  """
    lists = {"s": [1, 3, 2, 2], "second": [1], "inner": [2, 3], "wide": [3, 1, 1]}
    model = static(text + last, (1, 12), **lists, w=noise(12, 3))
    with pytest.raises(om.BuildError, match=r"that makes '(y|unread)'"):
        om.set_dims(model, {"x": {0: size}}, reshapes=True)


def random_step(rng, g, x, earlier):
    shape, axis = list(x.shape), rng.randrange(len(x.shape))
    match rng.randrange(9):
        case 0 | 1 | 2:
            target, rest = [], int(np.prod(shape))
            for _ in range(rng.randrange(4)):
                target.append(rng.choice([k for k in (1, 1, 2, 3, 4, 6) if rest % k == 0]))
                rest //= target[-1]
            target.append(rest)
            if rng.random() < 0.4:
                target[rng.randrange(len(target))] = -1
            return g.op.Reshape(x, target)
        case 3:
            return g.op.Transpose(x, perm=rng.sample(range(len(shape)), len(shape)))
        case 4:
            return g.op.Softmax(x, axis=axis)
        case 5:
            return g.op.Add(x, noise(*shape[axis:]))
        case 6:
            return g.op.Concat(noise(*shape), x, axis=axis)
        case 7:
            return g.op.MatMul(x, noise(shape[-1], 2)) if len(shape) > 1 else x
    return g.op.Sub(x, rng.choice([y for y in earlier if y.shape == x.shape]) * 0.5)


def test_random_models_agree_or_are_refused():
    agreed = 0
    for seed in range(300):
        rng, g = random.Random(seed), om.GraphBuilder()
        values = [g.input("x", "float32", [1, 4, 6])]
        for _ in range(5):
            values.append(random_step(rng, g, values[-1], values))
        g.output(g.op.Identity(values[-1]), "y")
        model, x = g.model(), noise(3, 4, 6)
        try:
            batched = om.set_dims(model, BATCH, reshapes=True)
        except om.BuildError:
            continue
        assert_rows_agree(model, batched, {"x": x})
        agreed += 1
    assert agreed > 150


def test_an_open_size_stays_open():
    text = """g (float[1, S, 6] x) => (float[1, S, 2, 3] y) {
        n = Shape<start = 1, end = 2>(x)  s = Concat<axis = 0>(n, six)  a = Reshape(x, s)
        t = Concat<axis = 0>(one, n, heads)  y = Reshape(a, t) }"""
    model = parse(text, one=np.array([1]), six=np.array([6]), heads=np.array([2, 3]))
    batched = om.set_dims(model, BATCH, reshapes=True)
    assert batched.graph.outputs[0].shape == ("batch", "S", 2, 3)
    assert_rows_agree(model, batched, {"x": noise(3, 5, 6)})


def test_an_output_has_the_new_symbol_where_inference_loses_it():
    # The length is computed in a way that does not cancel against the input's.
    text = """g (float[1, S, 6] x) => (float[1, 2, T, 3] y) {
        n = Shape<start = 1, end = 2>(x)  m = Min(n, most)  s = Concat<axis = 0>(one, m, heads)
        a = Reshape(x, s)  b = Transpose<perm = [0, 2, 1, 3]>(a)
        t = Concat<axis = 0>(two, m, three)  y = Reshape(b, t) }"""
    lists = {"one": [1], "two": [1, 2], "three": [3], "heads": [-1, 3], "most": [99]}
    model = parse(text, **{name: np.array(x) for name, x in lists.items()})
    batched = om.set_dims(model, BATCH, reshapes=True)
    assert batched.graph.outputs[0].shape == ("batch", 2, "T", 3)
    assert_rows_agree(model, batched, {"x": noise(3, 5, 6)})


def test_indices_with_the_batch_on_a_later_axis_are_refused():
    text = """m = ReduceMax<keepdims = 0>(x, last)  i = ArgMax<axis = 1>(m)  t = Transpose(i)
        a = Reshape(x, s)  y = Gather(a, t)"""
    with pytest.raises(om.BuildError, match="no axis for the rows"):
        om.set_dims(static(text, s=[4, 6], last=[2]), BATCH, reshapes=True)


def test_a_batch_that_was_not_one_is_freed():
    token = noise(1, 1, 6)
    model = static(
        "a = Concat<axis = 1>(token, x)  y = Reshape(a, s)",
        (2, 4, 6),
        token=token.repeat(2, 0),
        s=[2, 30],
    )
    x = noise(5, 4, 6)
    (y,) = oracle.checked_run(om.set_dims(model, BATCH, reshapes=True), x=x)
    assert_close(y, np.concatenate([token.repeat(5, 0), x], 1).reshape(5, 30), 0)


def test_a_height_and_a_width_are_freed():
    text = "a = Reshape(x, s)  b = Softmax(a)  y = Reshape(b, t)"
    model = static(text, (1, 2, 4, 4), s=[2, 16], t=[1, 2, 4, 4])
    result = om.set_dims(model, {"x": ["n", 2, "h", "w"]}, reshapes=True)
    assert result.graph.outputs[0].shape == ("n", 2, "h", "w")
    x = noise(3, 2, 5, 7)
    expected = np.exp(x) / np.exp(x).sum((2, 3), keepdims=True)
    assert_close(oracle.checked_run(result, x=x)[0], expected, 1e-5)


@pytest.mark.parametrize(
    ("text", "arrays", "reason"),
    [
        ("y = Add(x, w)", {"w": noise(4, 6)}, "'w' has the old size on axis 0"),
        ("y = Reshape(x, s)", {"s": [1, 2, 12]}, "no one axis"),
        ("y = Gather<axis = 1>(x, i)", {"i": 3}, "from the start or the end"),
        ("y = Slice(x, a, b)", {"a": [0, 0], "b": [1, 3]}, "from the start or the end"),
        ("y = Resize(x, , , s)", {"s": [1, 8, 6]}, "stand for a scale"),
        ("a = Flatten(x)  y = MatMul(a, w)", {"w": noise(24, 2)}, "MatMul that makes 'y'"),
    ],
)
def test_a_length_that_cannot_be_traced_is_refused(text, arrays, reason):
    with pytest.raises(om.BuildError, match=reason):
        om.set_dims(static(text, **arrays), {"x": {1: "length"}}, reshapes=True)


def test_a_width_that_had_shrunk_to_one_is_not_lined_up_as_a_batch():
    text = """p = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x)  q = Squeeze(p, s)
        columns = ReduceSum<keepdims = 0>(q, first)  y = Add(q, columns)"""
    model = static(text, (1, 1, 2, 2), s=[0, 1], first=[0])
    result = om.set_dims(model, {"x": [1, 1, "n", "n"]}, reshapes=True)
    x = np.arange(16, dtype=np.float32).reshape(1, 1, 4, 4)
    assert oracle.checked_run(result, x=x)[0].tolist() == [[23, 29], [31, 37]]


def test_two_batches_are_not_lined_up_with_each_other():
    model = parse("g (float[1, 1] x, float[1] z) => (float[1, 1] y) { y = Add(x, z) }")
    result = om.set_dims(model, {"x": ["rows", "columns"], "z": ["columns"]}, reshapes=True)
    x, z = noise(2, 3), noise(3)
    assert_close(oracle.checked_run(result, x=x, z=z)[0], x + z, 0)


def test_a_shared_target_stays_for_its_other_reader():
    model = static("a = Reshape(x, s)  b = Reshape(w, s)  y = Add(a, b)", s=[1, 24], w=noise(24))
    assert_rows_agree(model, om.set_dims(model, BATCH, reshapes=True), {"x": noise(3, 4, 6)})


def test_weights_stay_listed_at_ir_version_3():
    text = "g (float[1, 4, 6] x, int64[2] s) => (float[1, 24] y) { y = Reshape(x, s) }"
    model = om.replace(parse(text, 7, s=np.array([1, 24])), ir_version=3)
    batched = om.set_dims(model, BATCH, reshapes=True)
    assert len(batched.graph.inputs) == 2
    assert_rows_agree(model, batched, {"x": noise(3, 4, 6)})


@pytest.mark.parametrize("size", ["batch", 3])
@pytest.mark.parametrize("name", ["a target of numbers", "a target with -1", "a class token"])
def test_a_pinned_size_gives_a_warning(name, size):
    with pytest.warns(om.ShapeWarning, match="that makes 'y'.*reshapes=True"):
        result = om.set_dims(CASES[name], {"x": {0: size}})
    assert result.graph.nodes == CASES[name].graph.nodes


@pytest.mark.parametrize("target", [[-1, 24], [0, -1], [-1, 6]])
def test_a_target_that_takes_any_batch_is_left_alone(target):
    model = static("a = Reshape(x, s)  y = Softmax(a)", s=target)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert om.set_dims(model, BATCH) == om.set_dims(model, BATCH, reshapes=True)


def test_the_option_is_not_ignored():
    model = CASES["a target of numbers"]
    with pytest.warns(UserWarning, match="no effect"):
        om.set_dims(model, {"x": {0: 1}}, reshapes=True)
    with pytest.raises(TypeError, match="needs a Model"):
        om.set_dims(model.graph, BATCH, reshapes=True)


def assert_export_takes_a_batch(model):
    batched = om.set_dims(model, {x.name: {0: "rows"} for x in model.graph.inputs}, reshapes=True)
    rng, feeds = np.random.default_rng(0), {}
    for info in model.graph.inputs:
        shape = (3, *info.shape[1:])
        if info.type.dtype is om.DataType.FLOAT:
            feeds[info.name] = noise(*shape, seed=len(feeds))
        else:
            feeds[info.name] = rng.integers(0, 2 if "mask" in info.name else 50, shape)
            feeds[info.name][:, 0] = 1
    assert_rows_agree(model, batched, feeds)


@pytest.mark.corpus
@pytest.mark.parametrize("exporter", ["dynamo", "script"])
@pytest.mark.parametrize("name", ["gpt2", "neoxcache", "resnet", "vit", "wav2vec2"])
def test_exports_that_were_made_static_take_a_batch(name, exporter):
    (path,) = oracle.corpus(f"{name}-{exporter}.onnx")
    model = om.load(path)
    sizes = {"batch": 1, "seq": 6, "past": 3, "height": 32, "width": 48, "samples": 400}
    dims = {x: sizes[x] for info in model.graph.inputs for x in info.shape if x in sizes}
    assert_export_takes_a_batch(om.simplify(om.set_dims(model, dims)))


@pytest.mark.torch
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["cnn", "transformer"])
def test_static_exports_of_pytorch_take_a_batch(kind):
    torch = pytest.importorskip("torch")
    nn = torch.nn

    class Block(nn.TransformerEncoderLayer):
        def forward(self, x):  # the exporter cannot trace the flags that the base class takes
            return super().forward(x)

    torch.manual_seed(0)
    if kind == "cnn":
        layers = nn.Conv2d(3, 8, 3), nn.GroupNorm(2, 8), nn.PixelShuffle(2), nn.Flatten()
        module, x = nn.Sequential(*layers, nn.Linear(288, 5)), torch.randn(1, 3, 8, 8)
    else:
        module, x = Block(16, 4, 32, batch_first=True), torch.randn(1, 5, 16)
    file = io.BytesIO()
    torch.onnx.export(module.eval(), (x,), file, dynamo=False)
    assert_export_takes_a_batch(om.simplify(om.from_proto(onnx.load_from_string(file.getvalue()))))


def convolution_of_open_height():
    g = om.GraphBuilder()
    x = g.input("x", "float32", ["n", 3, "h", 8])
    y = g.op.Conv(x, np.ones((2, 3, 1, 1), "float32"))
    g.output(y, "y", shape=["n", 2, "rows", 8])
    return g.model()


def test_an_outputs_symbol_that_the_inputs_overrule_is_warned_of():
    with pytest.warns(UserWarning, match="'rows' does not become 7, as that size of 'y' is 5"):
        om.set_dims(convolution_of_open_height(), {"rows": 7, "h": 5})
