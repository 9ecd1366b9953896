"""A user's operator, in each part of the library."""

import asyncio
import threading

import numpy as np
import pytest

import onnxmodel as om
from onnxmodel.operator_table import current
from tests import oracle


@om.operator("com.example", version=1)
def Halve(x, bias=None, *, axis: int = -1):
    if x.dim(1) % 2:
        raise ValueError("the width is odd")
    return om.TensorType(x.dtype, [x.dim(0), x.dim(1) // 2])


@om.operator("com.example", pure=True)
def Parts(*xs, first: int):
    shape = list(xs[0].shape)
    total = sum(x.dim(0) for x in xs)
    return tuple(om.TensorType(xs[0].dtype, [n, *shape[1:]]) for n in (first, total - first))


@pytest.fixture(autouse=True)
def nothing_registered(monkeypatch):
    monkeypatch.setattr(current, "_registered", {})


def halved(width="n", **options):
    g = om.GraphBuilder(**options)
    g.output(g.op.Relu(Halve(g.input("x", "float32", ["batch", width]), outputs="h")), "y")
    return g.model()


def rule_gives(rule, *shapes, dtype="float32", **attributes):
    g = om.GraphBuilder(infer=True)
    inputs = [g.input(f"x{place}", dtype, shape) for place, shape in enumerate(shapes)]
    return om.operator("com.example", name="Op")(rule)(*inputs, **attributes).shape


def test_the_builder_needs_no_registering():
    model = halved(infer=True)
    assert model.opsets["com.example"] == 1
    assert model.graph.nodes[0] == om.Node(
        "Halve", ["x"], ["h"], {"axis": -1}, domain="com.example"
    )
    assert model.graph.value_infos[0].shape == model.graph.outputs[0].shape == ("batch", "n//2")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: Halve(x, axsi=1), "did you mean 'axis'"),
        (lambda x: Halve(x, x, x), "takes 1 to 2 inputs"),
        (lambda x: Halve(x, axis="a"), "'axis'"),
        (lambda x: Halve(x[:, :3]), "Halve: float32.2, 3.: the width is odd"),
        (lambda x: Halve(x[0]), "no axis 1 in rank 1"),
        (lambda x: Halve(x, outputs=2), "gives 1 outputs, not 2"),
        (lambda x: Parts(x), "'first' is required"),
        (lambda x: Halve(np.ones((2, 2))), "needs a value of a builder"),
    ],
)
def test_a_mistake_raises_at_the_call(call, message):
    with pytest.raises(om.BuildError, match=message):
        call(om.GraphBuilder(infer=True).input("x", "float32", [2, 4]))


def test_the_rule_tells_how_many_outputs_there_are():
    g = om.GraphBuilder(infer=True)
    x, z = g.input("x", "int64", ["n", 3]), g.input("z", "int64", ["m", 3])
    assert [y.shape for y in Parts(x, z, first=2)] == [(2, 3), ("m+n-2", 3)]
    function = g.function(lambda a: Parts(a, a, first=1), name="F")
    assert [(y.dtype, y.shape) for y in function(x)] == [("int64", (1, 3)), ("int64", ("2*n-1", 3))]


def test_inside_the_block_every_function_knows_it():
    model = halved()
    drawn = om.draw(model).dot
    assert om.infer_shapes(model).graph.value_infos == ()
    with om.use_operators(Halve):
        assert om.infer_shapes(model).graph.value_infos[0].shape == ("batch", "n//2")
        assert om.extract(model, outputs=["h"]).graph.outputs[0].shape == ("batch", "n//2")
        assert om.set_dims(model, {"n": 8}).graph.outputs[0].shape == ("batch", 4)
        assert om.draw(model).dot.count("n//2") == drawn.count("n//2") + 1
        (problem,) = om.check(om.set_dims(model, {"n": 7}), shapes=True)
        assert str(problem) == "graph.nodes[0] (Halve): float32[batch, 7]: the width is odd"
        wrong = om.transform(model, om.Attribute, lambda a: om.replace(a, name="axes"))
        assert "did you mean 'axis'" in str(om.check(wrong)[0])
        g = om.GraphBuilder()
        assert g.call("Halve", g.input("x", "float32", [1, 6]), domain="com.example").shape == (
            1,
            3,
        )
    assert om.check(wrong) == []


def test_a_summary_counts_what_follows_it_and_lists_it():
    g = om.GraphBuilder()
    g.output(Halve(g.input("x", "float32", [3, 8])) @ np.ones((4, 5), np.float32), "y")
    with om.use_operators(Halve):
        work = om.summary(g.model())
    assert (work.total_macs, work.uncounted) == (60, {"com.example.Halve": 1})


def is_known():
    return bool(om.infer_shapes(halved()).graph.value_infos)


def test_a_block_is_for_its_own_thread_or_task():
    seen = []

    async def task(uses):
        with om.use_operators(*uses):
            await asyncio.sleep(0)
            return is_known()

    async def both():
        return await asyncio.gather(task([Halve]), task([]))

    with om.use_operators(Halve):
        thread = threading.Thread(target=lambda: seen.append(is_known()))
        thread.start()
        thread.join()
    assert (seen, asyncio.run(both())) == ([False], [True, False])


def test_registering_is_for_the_process():
    om.register_operator(Halve)
    om.register_operator(Halve)
    assert is_known()
    other = om.operator("com.example", name="Halve")(lambda x, *, axis=0: x.type)
    with pytest.raises(ValueError, match="replace=True"):
        om.register_operator(other)
    om.register_operator(other, replace=True)
    assert om.infer_shapes(halved()).graph.value_infos[0].shape == ("batch", "n")


@pytest.mark.parametrize("target", ["plugin:Same", "plugin:ALL", "plugin"])
def test_the_entry_point_reaches_the_commands(target, tmp_path):
    (tmp_path / "plugin.py").write_text(
        "import onnxmodel as om\n"
        "Same = om.operator('com.example', name='Halve')(lambda x, *, axis=0: x.type)\n"
        "ALL = [Same]\n"
    )
    (info := tmp_path / "plugin-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: plugin\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[onnxmodel.operators]\na = {target}\nb = broken:X\n")
    om.save(halved(), tmp_path / "m.onnx")
    code = """import runpy, sys; sys.path.insert(0, ".")
sys.argv = "onnxmodel convert m.onnx out.onnx --shapes".split(); sys.stderr = sys.stdout
runpy.run_module("onnxmodel", run_name="__main__")"""
    assert "operators 'b' cannot be loaded" in oracle.python(code, cwd=tmp_path)
    assert om.load(tmp_path / "out.onnx").graph.value_infos[0].shape == ("batch", "n")


def twice(call):
    g = om.GraphBuilder()
    x = g.input("x", "float32", [4, 4])
    g.output(call(x) + call(x), "y")
    return g.model()


def test_equal_calls_merge_only_if_pure_and_covered():
    effects, pure = twice(Halve), twice(lambda x: Parts(x, first=2)[0])
    newer = om.replace(pure, opset_imports={"": 21, "com.example": 2})
    with om.use_operators(Halve, Parts):
        assert [len(om.simplify(x).graph.nodes) for x in (effects, pure, newer)] == [3, 2, 3]


def test_simplify_uses_its_shapes():
    g = om.GraphBuilder()
    g.output(g.op.Shape(Halve(g.input("x", "float32", [3, 8]))), "y")
    with om.use_operators(Halve):
        (node,) = om.simplify(g.model()).graph.nodes
    assert node.get("value").numpy().tolist() == [3, 4]


def test_a_pattern_and_a_replacement_need_no_registering():
    def pattern(op, x):
        return op.Relu(Halve(x))

    def sliced(op, x):
        return op.Relu(x[:, ::2])

    model = halved(8)
    without_default = om.transform(model, om.Attribute, lambda _: None)
    assert len(om.find(model, pattern)) == len(om.find(without_default, pattern)) == 1
    plain = om.rewrite(model, pattern, sliced)
    back = om.rewrite(om.replace(plain, opset_imports={"": 21}), sliced, pattern)
    assert [node.op_type for node in back.graph.nodes] == ["Halve", "Relu"]
    assert om.check(back) == []
    assert (
        len(om.find(twice(lambda x: Parts(x, first=2)[1]), lambda op, x: Parts(x, first=2)[1])) == 2
    )


def test_the_default_domain_takes_one_too():
    plugin = om.operator("", name="EfficientNMS")(
        lambda x: om.TensorType("int32", [x.dim(0), None])
    )
    g = om.GraphBuilder()
    g.output(plugin(g.input("x", "float32", ["n", 4])), "y")
    assert g.model().graph.outputs[0].shape == ("n", "size_0")
    assert "there is no operator" in str(om.check(g.model())[0])
    with om.use_operators(plugin):
        assert om.check(om.convert_opset(g.model(), 13), shapes=True) == []
    with pytest.raises(om.BuildError, match="Relu is a standard operator"):
        om.operator("", name="Relu")(lambda x: x.type)


def test_each_version_has_its_own_rule():
    later = om.operator("com.example", 3, name="Halve")(lambda x, *, axis=0: x.type)
    with om.use_operators(later, Halve):
        for version, width in [(2, "n//2"), (3, "n"), (4, "n")]:
            model = om.replace(halved(), opset_imports={"": 21, "com.example": version})
            assert om.infer_shapes(model).graph.value_infos[0].shape[1] == width
    g = om.GraphBuilder()
    x = g.input("x", "float32", [2, 2])
    g.output(later(Parts(x, first=1)[0]), "y")
    assert g.model().opsets["com.example"] == 3
    with pytest.raises(om.BuildError, match="version 1 of Halve is not that of opset 3"):
        Halve(x)
    with pytest.raises(om.BuildError, match="version 3 of Halve is not that of opset 2"):
        later(om.GraphBuilder(opsets={"com.example": 2}).input("x", "float32", [2]))


@pytest.mark.parametrize(
    "error", [KeyError, IndexError, ZeroDivisionError, TypeError, AssertionError]
)
@pytest.mark.parametrize("use", [om.infer_shapes, om.simplify, om.summary, om.draw])
def test_a_bug_in_a_rule_comes_out(error, use):
    def broken(x, *, axis=0):
        raise error

    declared = om.operator("com.example", name="Halve")(broken)
    with om.use_operators(declared), pytest.raises(error) as raised:
        use(halved())
    assert raised.traceback[-1].name == "broken"


def test_an_open_question_is_answered_both_ways():
    def same_width(a, b):
        if a.dim(1) != b.dim(1) or a.dim(0) < 1:
            raise ValueError("no")
        assert a.dim(1) == 4
        return om.TensorType(a.dtype, [a.dim(0) + b.dim(0), 8 if a.dim(0) == 1 else 9, a.dim(1)])

    assert rule_gives(same_width, ["n", "w"], ["m", "v"]) == ("m+n", "size_0", "w")
    assert rule_gives(same_width, [1, 4], [2, "v"]) == (3, 8, 4)
    with pytest.raises(om.BuildError, match="no"):
        rule_gives(same_width, ["n", 4], ["m", 5])


def test_sizes_take_arithmetic_with_any_integer():
    def rule(x):
        n = x.dim(0)
        return om.TensorType(
            x.dtype, [np.int64(2) * n, 7 - (-n), n % 3, 12 // n, max(n, 0), "own", "own"]
        )

    found = rule_gives(rule, ["n"])
    assert [eval(size, {"n": 5}) for size in found[:5]] == [10, 12, 2, 2, 5]
    assert found[5:] == ("size_0", "size_0")
    assert rule_gives(rule, [None])[:4] == (None,) * 4


def test_a_rule_reads_constants_and_does_without_them():
    top = om.operator("com.example", name="Top")(
        lambda x, k: om.TensorType(x.dtype, [int(k.constant)])
    )
    g = om.GraphBuilder()
    x = g.input("x", "float32", ["n"])
    assert (top(x, 3).shape, top(x, g.input("k", "int64", [])).type) == ((3,), None)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (lambda x, **others: None, "must list its attributes"),
        (lambda x, axis=1: None, "an attribute goes after"),
        (lambda x, *, axis: None, "annotate the attribute"),
        (lambda x, *, name="a": None, "cannot be called 'name'"),
    ],
)
def test_parameters_that_describe_no_operator_are_refused(rule, message):
    with pytest.raises(om.BuildError, match=message):
        om.operator("com.example")(rule)


def test_a_rule_must_return_types():
    with pytest.raises(TypeError, match="Op must return a type"):
        rule_gives(lambda x: x.shape, [2])


def result_of(rule, *types):
    g = om.GraphBuilder(infer=True)
    x = g.input("x", "float32", ["n", "m"])
    inputs = [
        g.call("Any", x, domain="other", output_types=[kind] if kind else []) for kind in types
    ]
    return om.operator("com.example", name="Op")(rule)(x, *inputs)


@pytest.mark.parametrize(
    "question",
    [
        lambda x, k: k.constant,
        lambda x, k: k.constant == 1,
        lambda x, k: k.constant not in (1, 2),
        lambda x, k: k.dtype == "int64",
        lambda x, k: k.dtype in {"int64", "int32"},
        lambda x, k: k.shape,
        lambda x, k: k.shape != (1,),
        lambda x, k: (k.shape is None or len(k.shape)) and k.constant,
        lambda x, k: x.dim(0) in {3, 4},
        lambda x, k: {3: True}.get(x.dim(0)),
        lambda x, k: len(set(x.shape)) == 1,
    ],
)
def test_no_shape_rests_on_a_guess(question):
    y = result_of(lambda x, k: om.TensorType("int8", [2 if question(x, k) else 3]), None)
    assert y.shape in (None, ("size_0",))


def test_what_is_not_known_is_no_clash():
    def rule(x, k):
        if k.constant != 1 or len({x.dim(0), x.dim(1)}) > 1:
            raise ValueError("no")
        return x.type

    assert result_of(rule, om.TensorType("int64", [])).type is None


@pytest.mark.parametrize("size", [int, lambda k: 2 if k == 1 else 3])
def test_a_rule_that_expects_none_keeps_its_shape(size):
    def rule(x, k):
        return om.TensorType(x.dtype, [None if k.constant is None else size(k.constant), 5])

    assert result_of(rule, om.TensorType("int64", [])).shape == ("size_0", 5)


def test_answers_with_different_data_types_give_none():
    def rule(x):
        return om.TensorType("int8" if x.dim(0) == 1 or x.dim(0) == 2 else "bool", [1])

    assert result_of(rule).dtype is None


def test_a_scalar_keeps_its_rank_in_its_type():
    assert rule_gives(lambda x: x.type, []) == ()


def test_sizes_take_abs_and_divmod():
    found = rule_gives(
        lambda x: om.TensorType(x.dtype, [abs(x.dim(0) - 9), *divmod(x.dim(0), 3)]), ["n"]
    )
    assert [eval(size, {"n": 5}) for size in found] == [4, 1, 2]


@pytest.mark.parametrize("target", ["plugin:Late", "plugin"])
@pytest.mark.parametrize("first", ["", "import plugin"])
def test_a_plugin_may_use_the_library_while_it_is_imported(target, first, tmp_path):
    (tmp_path / "plugin.py").write_text(
        "import time, onnxmodel as om\n"
        "time.sleep(0.1); om.get_operator('Relu')\n"
        "Late = om.operator('com.example', name='Late')(lambda x: x.type)\n"
    )
    (info := tmp_path / "plugin-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: plugin\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[onnxmodel.operators]\na = {target}\n")
    code = f"""import sys, warnings; sys.path.insert(0, "."); warnings.simplefilter("error")
{first}
from concurrent.futures import ThreadPoolExecutor
from onnxmodel import get_operator
print(*(found.name for found in ThreadPoolExecutor(3).map(get_operator, ["Late"] * 3)))"""
    assert oracle.python(code, cwd=tmp_path).split() == ["Late"] * 3


@pytest.mark.parametrize("arguments", [(None,), ("Conv", "13")])
def test_a_lookup_names_an_argument_of_the_wrong_type(arguments):
    with pytest.raises(TypeError, match="expected a name and an opset"):
        om.get_operator(*arguments)
