"""A list that a shape depends on is inline, however it reaches its reader."""

import numpy as np
import onnx
import pytest

import onnxmodel as om
from tests import oracle
from tests.texts import noise, parse

EVERYTHING = om.ExternalData(threshold=0)
X = noise(6)


def reshaping(nodes, functions="", **arrays):
    """`nodes` make the target `s`. The weight `w` has no reason to be inline."""
    text = f"""g (float[6] x, int64[2] i) => (float[N, M] y, int64[2] j) {{
        {nodes}  t = Mul(x, w)  y = Reshape(t, s)  j = Sub(i, a) }} {functions}"""
    return parse(text, a=np.array([2, 3]), w=noise(6, seed=1), **arrays)


def external_names(model):
    return {tensor.name for tensor in model.graph.initializers if tensor.data_location}


def assert_runs_like(path, model):
    feeds = {"x": X, "i": np.array([7, 9])}
    found = oracle.session(path, optimized=True).run(None, feeds)
    np.testing.assert_equal(found, oracle.run(model, **feeds))


def reloaded(model, path):
    om.save(model, path, external_data=EVERYTHING)
    assert_runs_like(path, model)
    return om.load(path)


@pytest.mark.parametrize(
    "model",
    [
        reshaping("r = Identity(a)  s = Identity(r)"),
        reshaping("s = Cast<to=7>(a)"),
        reshaping("s = CastLike(a, i)"),
        reshaping("", s=np.array([2, 3])),
        reshaping("s = Constant<value_ints=[2, 3]>()"),
        reshaping("s = Constant<value=int64[2] {2, 3}>()"),
        reshaping("s = local.f()", "FUNCTION f () => (r) { r = Constant<value_ints=[2, 3]>() }"),
    ],
    ids=["identity", "cast", "cast_like", "twin", "listed_twin", "constant_twin", "result_twin"],
)
def test_what_the_runtime_may_put_in_a_lists_place_stays_inline(tmp_path, model):
    assert external_names(reloaded(model, tmp_path / "m.onnx")) == {"w"}


def test_a_list_that_differs_moves_out(tmp_path):
    model = reshaping("", s=np.array([3, 2]))
    assert external_names(reloaded(model, tmp_path / "m.onnx")) == {"a", "w"}


@pytest.mark.parametrize("one", ["value_int=1", "value_float=1.0"], ids=["int64", "float32"])
def test_the_twin_of_a_plain_number_stays_inline(tmp_path, one):
    kind, dtype = ("int64", np.int64) if "int" in one else ("float", np.float32)
    text = f"""g ({kind} x) => ({kind} y, {kind}[1] r) {{ y = Sub(x, a)
        one = Constant<{one}>()  r = Range(one, two, one) }}"""
    model = parse(text, a=np.array(1, dtype), two=np.array(2, dtype))
    om.save(model, path := tmp_path / "m.onnx", external_data=EVERYTHING)
    assert external_names(om.load(path)) == set()
    assert oracle.session(path, optimized=True).run(None, {"x": np.array(5, dtype)}) == [4, [1]]


def test_scales_that_pass_through_a_function_stay_inline(tmp_path):
    text = """g (float[6] x, int64[2] i) => (float[12] y) { y = local.f(x, twice) }
        FUNCTION f (v, scales) => (r) { r = Resize(v, "", scales) }"""
    model = parse(text, twice=np.array([2], np.float32))
    assert external_names(reloaded(model, tmp_path / "m.onnx")) == set()


def by_rewriting(model):
    return om.rewrite(model, lambda op, x: op.Concat(x, axis=0), lambda op, x: x)


def by_building(model):
    g = om.GraphBuilder.from_model(model)
    g.replace(g["s"], g["a"])
    return g.model()


@pytest.mark.parametrize("edit", [om.simplify, by_rewriting, by_building])
@pytest.mark.parametrize("name", ["m.onnx", "other.onnx"])
def test_an_edit_brings_in_the_list_that_it_hands_to_a_reader(tmp_path, edit, name):
    model = reshaping("s = Concat<axis=0>(a)")
    loaded = reloaded(model, tmp_path / "m.onnx")
    assert external_names(loaded) == {"a", "w"}
    om.save(edit(loaded), tmp_path / name)
    assert external_names(om.load(tmp_path / name)) == {"w"}
    assert_runs_like(tmp_path / name, model)


def test_a_list_whose_file_is_missing_stays_a_reference(tmp_path):
    om.save(reshaping("s = Concat<axis=0>(a)"), tmp_path / "m.onnx", external_data=EVERYTHING)
    (tmp_path / "m.onnx.data").unlink()
    assert external_names(by_building(om.load(tmp_path / "m.onnx"))) == {"a", "w"}


@pytest.mark.corpus
def test_the_exports_load_with_every_tensor_moved_that_may_be(tmp_path):
    paths = oracle.corpus("exports/*.onnx")
    assert len(paths) == 10
    for path in paths:
        om.save(om.load(path), tmp_path / path.name, external_data=EVERYTHING)
        om.save(om.simplify(om.load(tmp_path / path.name)), tmp_path / "simple.onnx")
        oracle.session(tmp_path / path.name, optimized=True)
        oracle.session(tmp_path / "simple.onnx", optimized=True)


def test_a_list_that_came_in_leaves_its_file_free_to_be_rewritten(tmp_path):
    model = reshaping("s = Concat<axis=0>(a)")
    simple = om.simplify(reloaded(model, path := tmp_path / "m.onnx"))
    om.save(simple, path, external_data=om.ExternalData("m.onnx.data", threshold=0))
    assert sorted(file.name for file in tmp_path.iterdir()) == ["m.onnx", "m.onnx.data"]
    assert_runs_like(path, model)


def moved_by_onnx(model, path):
    onnx.save(om.to_proto(model), path, save_as_external_data=True, size_threshold=0)
    return om.load(path)


@pytest.mark.parametrize("edit", [om.simplify, by_building])
def test_an_edit_brings_in_a_list_that_another_writer_moved_out(tmp_path, edit):
    model = reshaping("s = Identity(a)")
    loaded = moved_by_onnx(model, tmp_path / "m.onnx")
    oracle.session(tmp_path / "m.onnx")  # it loads while the Identity is there
    om.save(edit(loaded), tmp_path / "edited.onnx")
    assert_runs_like(tmp_path / "edited.onnx", model)


def test_with_no_edit_such_a_list_stays_where_it_is(tmp_path):
    loaded = moved_by_onnx(reshaping("s = Identity(a)"), tmp_path / "m.onnx")
    assert external_names(loaded) == {"a", "w"}
    assert om.dumps(om.GraphBuilder.from_model(loaded).model()) == om.dumps(loaded)
    assert by_rewriting(loaded) is loaded
