"""A claim holds in every run that succeeds, also where that is easy to get wrong."""

import itertools

import numpy as np
import pytest

import onnxmodel as om
from tests import oracle
from tests.inference import claims
from tests.texts import noise, parse

YES, NO = np.array(True), np.array(False)


def held(model, *runs):
    """The shapes that are claimed, once each run has borne them out."""
    found, run = claims.claims_of(model), claims.run_every_value(model)
    for feeds in runs:
        assert claims.wrong_claims(found, run(feeds), claims.input_sizes(model, feeds)) == []
    inferred = om.infer_shapes(model)
    assert om.infer_shapes(inferred) == inferred
    return {name: getattr(known, "shape", None) for name, known in found.items()}


def surely_held(model, *runs):
    """The same for the shapes that edits go by."""
    found, run = claims.sure_claims_of(model), claims.run_every_value(model)
    for feeds in runs:
        assert claims.wrong_claims(found, run(feeds), claims.input_sizes(model, feeds)) == []
    return {name: known.shape for name, known in found.items()}


def test_a_prefix_is_no_longer_than_its_axis():
    model = parse("""g (float[seq] x) => (float[?] y) <int64[1] a = {0}, int64[1] b = {512}> {
        y = Slice(x, a, b) }""")
    assert held(model, *({"x": noise(n)} for n in (0, 3, 600)))["y"] == ("min(seq,512)",)


def test_no_length_is_claimed_where_the_specification_and_the_runtime_differ():
    model = parse("""g (float[7] x) => (float[?] y)
        <int64[1] back = {-1}, int64[1] end = {9223372036854775807}, int64[1] axis = {0}> {
        y = Slice(x, back, end, axis, back) }""")
    assert not isinstance(held(model, {"x": noise(7)})["y"][0], int)


def test_broadcasting_proves_nothing_of_either_symbol():
    model = parse("""g (float[A] a, float[B] b, float[4] c) => (float[?] ab) {
        ab = Sub(a, b)  ba = Sub(b, a)  ac = Sub(a, c)  later = Abs(a) }""")
    sizes = [(1, 3), (1, 1), (4, 1), (1, 0)]
    shapes = held(model, *({"a": noise(a), "b": noise(b), "c": noise(4)} for a, b in sizes))
    assert shapes["ab"] == shapes["ba"]
    assert (shapes["ac"], shapes["later"]) == ((4,), ("A",))


def test_equal_sizes_are_spelled_alike():
    model = parse("""g (float[past] a, float[seq] b) => (float[?] ab) {
        ab = Concat<axis = 0>(a, b)  ba = Concat<axis = 0>(b, a) }""")
    shapes = held(model, {"a": noise(0), "b": noise(2)})
    assert shapes["ab"] == shapes["ba"] == ("past+seq",)


def test_a_symbol_is_a_name_and_is_never_parsed():
    inputs = [("a", "n"), ("b", "2*n"), ("c", -1)]
    infos = [om.ValueInfo(name, om.TensorType("float32", [size])) for name, size in inputs]
    model = parse("g () => (float[?] y) { y = Concat<axis = 0>(a, a)  z = Neg(b)  w = Neg(c) }")
    model = om.replace(model, graph=om.replace(model.graph, inputs=infos))
    shapes = held(model, {"a": noise(2), "b": noise(5), "c": noise(3)})
    assert (shapes["z"], shapes["w"]) == (("2*n",), (None,))
    assert shapes["y"] != shapes["z"]


def test_a_size_that_depends_on_data_carries_on():
    model = parse("""g (float[n] x) => (int64[?, ?] z) {
        y = NonZero(x)  z = Concat<axis = 1>(y, y) }""")
    shapes = held(model, {"x": np.float32([0, 1, 2])})
    assert (shapes["y"], shapes["z"]) == ((1, "size_0"), (1, "2*size_0"))


def test_a_carried_value_keeps_only_what_the_body_preserves():
    model = parse("""g (float[2, 3] x, int64 n, bool on) => (float[?, ?] y) {
        y = Loop(n, on, x) <body = b (int64 i, bool go, float[?, ?] v) => (bool c, float[?, ?] w) {
            c = Identity(go)  w = Concat<axis = 0>(v, v) }> }""")
    runs = ({"x": noise(2, 3), "n": np.array(n), "on": YES} for n in (0, 1, 3))
    rows, columns = held(model, *runs)["y"]
    assert (rows.startswith("size_"), columns) == (True, 3)


def test_a_state_of_a_scan_keeps_its_shape():
    model = parse("""g (float[a] s, float[n, b] x) => (float[?] y) {
        y = Scan<num_scan_inputs = 1, body = b (float[?] p, float[?] q) => (float[?] r) {
            r = Add(p, q) }>(s, x) }""")
    assert held(model, {"s": noise(3), "x": noise(2, 1)})["y"] == ("a",)
    with pytest.raises(Exception, match="computed output shape"):
        oracle.run(model, s=noise(1), x=noise(2, 3))


def test_branches_may_differ_in_rank():
    model = parse("""g (float[4, 5] x, bool c) => (int64[?] y) {
        r = If(c) <then_branch = a () => (float t) { t = ReduceMax<keepdims = 0>(x) },
                   else_branch = b () => (float[4, 5] e) { e = Abs(x) }>
        y = Shape(r) }""")
    assert held(model, *({"x": noise(4, 5), "c": c} for c in (YES, NO)))["r"] is None


def test_a_default_that_can_be_overridden_is_no_constant():
    model = parse("""g (float[6] x, int64[2] to) => (float[?, ?] y) <int64[2] to = {2, 3}> {
        y = Reshape(x, to) }""")
    held(model, {"x": noise(6)}, {"x": noise(6), "to": np.array([6, 1])})


def test_each_call_of_a_function_has_its_own_shapes():
    model = parse("""g (float[n] x, float[3] z) => (float[?] a) {
        a = local.Twice(x)  b = local.Twice(z) }
        FUNCTION Twice (v) => (w) { w = Concat<axis = 0>(v, v) }""")
    shapes = held(model, {"x": noise(2), "z": noise(3)})
    assert (shapes["a"], shapes["b"]) == (("2*n",), (6,))


def test_a_declared_shape_fills_in_only_what_cannot_be_worked_out():
    model = parse("""g (float[n] x) => (float[rows] y) <float[7] a, float[n, 2] b> {
        a = Neg(x)  b = local.Unknown(a)  c = Neg(b)  y = Abs(a) }""")
    graph = om.infer_shapes(model).graph
    shapes = {info.name: info.shape for info in (*graph.value_infos, *graph.outputs)}
    assert shapes == {"a": ("n",), "b": ("n", 2), "c": ("n", 2), "y": ("rows",)}


def test_a_wrong_declared_shape_is_no_clash_but_is_not_strict():
    model = parse("g (float[2] x) => (float[3] y) { y = Neg(x) }")
    assert oracle.run(model, x=noise(2))[0].shape == (2,)
    assert om.check(model, shapes=True) == []
    with pytest.raises(om.BuildError, match=r"'y' is float32\[2\], but is declared as \[3\]"):
        om.infer_shapes(model, strict=True)


def problems(text):
    return [str(problem) for problem in om.check(parse(text), shapes=True)]


def test_a_clash_is_reported_once_with_its_operands():
    (problem,) = problems("""g (float[n, 4] x, float[3, 2] w) => (float[n, 2] y) {
        [dense] h = MatMul(x, w)  k = Add(h, x)  y = MatMul(k, w) }""")
    assert problem.startswith("graph.nodes[0] (MatMul 'dense'): float32[n, 4] @ float32[3, 2]")


def test_the_message_of_a_clash_gives_no_size_its_name():
    model = parse("""g (float[n] x) => (int64[] y) {
        a = NonZero(x)  b = Concat<axis = 1>(a, a)  y = Flatten<axis = 5>(b) }""")
    inferred = om.infer_shapes(model)
    assert [x.shape for x in inferred.graph.value_infos] == [(1, "size_0"), (1, "2*size_0")]
    assert om.infer_shapes(inferred) is inferred


def test_a_wrong_declared_type_is_a_clash():
    text = "g (float[2] x) => (int64[2] y) { y = Neg(x) }"
    assert problems(text) == [
        "graph.nodes[0] (Neg): it makes 'y' as float32, which is declared as int64"
    ]
    with pytest.raises(Exception, match="Type Error"):
        oracle.session(parse(text))


def test_a_clash_in_a_branch_has_the_whole_path():
    (problem,) = problems("""g (float[2] x, int64[2] k, bool c) => (float[2] y) {
        y = If(c) <then_branch = a () => (float[2] t) { t = Neg(x) },
                   else_branch = b () => (float[2] e) { e = Add(x, k) }> }""")
    assert problem.startswith("graph.nodes[0].attributes[1].value.nodes[0] (Add): ")


def test_a_node_that_breaks_its_signature_is_not_reported_again():
    text = "g (float[2] x, float[3] z) => (float[2] y) { y = Add(x, z, x) }"
    assert problems(text) == [str(problem) for problem in om.check(parse(text))]


def test_only_a_model_has_shapes_to_check():
    with pytest.raises(TypeError, match="needs a Model"):
        om.check(om.Graph(), shapes=True)


@pytest.mark.parametrize("axes", ["scan_input_axes", "scan_output_axes"])
def test_a_scan_whose_shapes_clash_keeps_its_data_types(axes):
    model = parse(f"""g (float[3] s, float[n, 3] x) => (float[?] y) {{
        last, all = Scan<num_scan_inputs = 1, {axes} = [5],
            body = b (float[?] p, float[?] q) => (float[?] r, bool[?] t) {{
                r = Add(p, q)  t = Less(p, q) }}>(s, x)
        y = Neg(last) }}""")
    (problem,) = om.check(model, shapes=True)
    assert "there is no axis 5" in str(problem)
    found = {x.name: (x.dtype, x.shape) for x in om.infer_shapes(model).graph.value_infos}
    assert found == {"last": ("float32", None), "all": ("bool", None)}


def test_pads_that_may_be_negative_add_up_through_a_cast():
    model = parse("""g (float[a] x, float[b] skip) => (float[?] y) <int64[1] two = {2}> {
        have = Shape(x)  want = Shape(skip)  gap = Sub(want, have)
        left = Div(gap, two)  right = Sub(gap, left)
        both = Concat<axis = 0>(left, right)  pads = Cast<to = 7>(both)  y = Pad(x, pads) }""")
    runs = ({"x": noise(a), "skip": noise(b)} for a, b in [(4, 7), (7, 4), (1, 1)])
    assert held(model, *runs)["y"] == ("b",)


@pytest.mark.parametrize("rows", [0, 2])
def test_a_known_index_past_its_axis_is_a_clash(rows):
    text = "g (float[n, 4] x) => (float[?] y) <int64 i = {%d}> { y = Gather<axis = 1>(x, i) }"
    assert problems(text % 3) == problems(text % -4) == []
    for index in (4, -5):
        (problem,) = problems(text % index)
        assert problem.endswith(f"there is no index {index} among 4 elements")
        with pytest.raises(Exception, match="out of data bounds"):
            oracle.run(parse(text % index), x=noise(rows, 4))


def test_each_way_to_halve_an_axis_is_spelled_alike():
    g = om.GraphBuilder()
    x, w = g.input("x", "float32", [1, 1, "h"]), noise(1, 1, 3)
    ways = [
        lambda v: v[..., ::2],
        lambda v: g.op.Conv(v, w, strides=[2], pads=[1, 1]),
        lambda v: g.op.Conv(v, w, strides=[2], auto_pad="SAME_UPPER"),
        lambda v: g.op.MaxPool(v, kernel_shape=[2], strides=[2], ceil_mode=1),
    ]
    assert {halve(x).shape[2] for halve in ways} == {"(h+1)//2"}
    assert {halve(halve(halve(x))).shape[2] for halve in ways} == {"(h+7)//8"}
    g.output(g.op.Concat(x[..., ::2], x[..., 1::2], axis=2), "y")
    assert held(g.model(), *({"x": noise(1, 1, h)} for h in (1, 8, 9)))["y"] == (1, 1, "h")


@pytest.mark.parametrize(
    "attributes",
    [
        "kernel_shape = [2], strides = [2]",
        "kernel_shape = [3], strides = [2]",
        "kernel_shape = [3], strides = [2], pads = [1, 1]",
        "kernel_shape = [3], strides = [2], pads = [1, 1], ceil_mode = 1",
        "kernel_shape = [2], strides = [3], ceil_mode = 1",
    ],
)
def test_a_pool_may_have_an_empty_axis_if_the_batch_is_empty(attributes):
    model = parse(f"g (float[n, 1, w] x) => (float[] y) {{ y = MaxPool<{attributes}>(x) }}")
    sure = surely_held(model, *({"x": noise(0, 1, width)} for width in range(8)))
    written = held(model, *({"x": noise(n, 1, width)} for n in (0, 2) for width in range(3, 8)))
    assert not claims.is_open(sure["y"][2], {"w": 0})
    assert written["y"][2] in ("w//2", "(w+1)//2-1", "(w+1)//2", "w//2+1", "(w+2)//3")


def test_pools_after_a_convolution_have_short_sizes():
    pools = " ".join(f"p{n + 1} = MaxPool<kernel_shape=[2], strides=[2]>(p{n})" for n in range(5))
    text = f"g (float[n, 1, w] x) => (float[] p5) {{ p0 = Conv<pads = [1, 1]>(x, k) {pools} }}"
    model, runs = parse(text, k=noise(1, 1, 3)), [{"x": noise(0, 1, 32)}, {"x": noise(2, 1, 70)}]
    assert held(model, *runs)["p5"] == ("n", 1, "w//32")
    assert surely_held(model, {"x": noise(0, 1, 1)}, *runs)["p5"] == ("n", 1, "max(w//32,1)")


def test_the_area_after_a_pool_is_a_product():
    model = parse("""g (float[n, 4, h, w] x) => (float[] y) {
        p = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x)  y = Flatten(p)
        q = AveragePool<kernel_shape = [3, 3]>(x)  z = Flatten(q)
        both = Concat<axis = 1>(p, p) }""")
    shapes = held(model, {"x": noise(0, 4, 3, 3)}, {"x": noise(2, 4, 7, 10)})
    assert (shapes["y"], shapes["z"]) == (("n", "4*(h//2)*(w//2)"), ("n", "4*(h-2)*(w-2)"))
    assert shapes["both"] == ("n", 8, "h//2", "w//2")


def test_a_number_is_right_even_if_a_pool_has_no_room():
    pool = "MaxPool<kernel_shape = [2], strides = [2]>"
    model = parse(f"g (float[n, 1, w] x) => (float[] y) {{ y = {pool}(x) }}")
    narrow = om.set_dims(om.infer_shapes(model), {"w": 1})
    assert narrow.graph.outputs[0].shape == ("n", 1, 1)
    assert held(narrow, {"x": noise(2, 1, 1)})["y"] == ("n", 1, 1)


def test_simplify_does_not_count_on_room_for_a_pool():
    text = """g (float[1, 1, w] x) => (int64[1] y) <int64[1] two = {2}> {
        p = MaxPool<kernel_shape = [2], strides = [2]>(x)  pooled = Shape<start = 2>(p)
        whole = Shape<start = 2>(x)  half = Div(whole, two)  y = Sub(pooled, half) }"""
    simple = om.simplify(om.infer_shapes(parse(text)))
    assert [oracle.run(simple, x=noise(1, 1, w))[0].item() for w in (1, 2)] == [1, 0]


@pytest.mark.parametrize(
    ("first", "second", "width"),
    [
        ("a, 3", "b, d", None),
        ("a, c", "b, 3", None),
        ("a, c", "b, d", None),
        ("0, 3", "b, d", None),
        ("a, c", "b, c", "c"),
        ("a, c", "2, 3", 3),
        ("2, 3", "b, d", 3),
        ("a, 3", "a, d", 3),
    ],
)
def test_the_sizes_of_an_empty_operand_of_a_concat_prove_nothing(first, second, width):
    inputs = f"float[{first}] x, float[{second}] z"
    model = parse(f"g ({inputs}) => (float[] y) {{ y = Concat<axis = 0>(x, z) }}")
    runs = []
    for a, b, c, d in itertools.product((0, 2), (0, 2), (0, 3, 4), (0, 3, 5)):
        sizes = {"a": a, "b": b, "c": c, "d": d}
        x, z = (noise(*(sizes.get(n, n) for n in info.shape)) for info in model.graph.inputs)
        if not x.size or not z.size or x.shape[1] == z.shape[1]:
            runs.append({"x": x, "z": z})
    found = held(model, *runs)["y"][1]
    assert found == width if width else not claims.is_open(found, sizes)


def test_operands_that_are_empty_only_by_the_axis_in_question_give_its_maximum():
    text = "g (float[a, 3] x, float[b, 2] z) => (float[] y) { y = Concat<axis = 1>(x, z) }"
    runs = [{"x": noise(a, 3), "z": noise(b, 2)} for a, b in ((0, 0), (0, 2), (2, 0), (2, 2))]
    assert held(parse(text), *runs)["y"] == ("max(a,b)", 5)


def test_the_first_operand_of_a_concat_that_has_elements_decides():
    inputs = "float[a, b] x, float[c, e] w, float[d, 3] z"
    model = parse(f"g ({inputs}) => (float[] y) {{ y = Concat<axis = 0>(x, w, z) }}")
    counts = [(0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 1)]
    held(model, *({"x": noise(a, 4), "w": noise(c, 2), "z": noise(d, 3)} for a, c, d in counts))


def test_an_inferred_loop_that_makes_no_turn_has_the_shape_that_is_claimed():
    text = """g (float[6] x, int64 n) => (float[] y) {
        y = Loop<body = b (int64 i, bool c) => (bool d, float[] item) {
            d = Identity(c) s = Abs(sizes) item = Reshape(x, s) }>(n, "") }"""
    inferred = om.infer_shapes(parse(text, sizes=np.array([2, 3])))
    assert held(inferred, {"x": noise(6), "n": np.array(0)})["y"][1:] == (2, 3)


@pytest.mark.parametrize("strict", [False, True])
def test_what_follows_from_an_unnamed_size_is_no_number_and_no_other_size(strict):
    text = """g (float[?, 4] x, float[n] z) => (float[1, 4] y) <float[n, 4] a, float[own, 4] b> {
        a = Neg(x)  b = Neg(x)  y = Relu(x) }"""
    graph = om.infer_shapes(parse(text), strict=strict).graph
    assert [x.shape[0] for x in (*graph.value_infos, *graph.outputs)] == [None, "own", None]


@pytest.mark.parametrize(
    ("symbol", "quoted"),
    [
        ("p2o.Dim.1", "`p2o.Dim.1`"),
        ("in", "`in`"),
        ("min", "`min`"),
        ("a`b", "`a``b`"),
        ("0", "`0`"),
    ],
)
def test_a_symbol_that_is_no_python_name_is_quoted(symbol, quoted):
    g = om.GraphBuilder(infer=True)
    x = g.input("x", "float32", [symbol])
    g.output(g.op.Concat(x[::2], x[::2], axis=0), "y")
    assert g.model().graph.outputs[0].shape == (f"2*(({quoted}+1)//2)",)
    assert om.set_dims(g.model(), {symbol: 5}).graph.outputs[0].shape == (6,)
    assert om.set_dims(g.model(), {symbol: "n"}).graph.outputs[0].shape == ("2*((n+1)//2)",)


@pytest.mark.parametrize("label", ["M", "p2o.Dim.3"])
@pytest.mark.parametrize("first", ["a = local.Op(x)  r = Reshape(a, s)", "r = Reshape(x, t)"])
def test_a_new_symbol_keeps_its_name_where_it_is_first_met_unseen(first, label):
    text = f"""g (float[n, 2] x, int64[2] t) => (float["{label}", 2] y) {{
        {first}  y = MatMul(r, w)  b = Neg(y)  c = Concat<axis = 0>(b, b) }}"""
    once = om.infer_shapes(parse(text, s=np.int64([-1, 2]), w=noise(2, 2)))
    assert om.infer_shapes(once) is once
