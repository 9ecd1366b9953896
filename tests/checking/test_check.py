import random
import re

import onnx
import pytest
from hypothesis import given

import onnxmodel as om
from onnxmodel.testing import strategies
from tests import models, oracle
from tests.models import info, model_of

# Where we are stricter on purpose. docs/checking.md lists the same.
STRICTER = re.compile(
    "needs IR version|is negative; use None|keys must be integers|element type is undefined"
    r"|has \d+ (bytes|entries), but|LayerNormalization has no attribute"
)
# Where onnx has no rule, and onnxruntime has the say.
RUNTIME_RULES = re.compile(r"Constant takes exactly one|nodes\[\d+\] is named| in ai.onnx.preview")


def runtime_refuses(model):
    try:
        oracle.session(model)
    except Exception:  # its errors share no narrower base
        return True
    return False


def onnx_verdict(model):
    try:
        onnx.checker.check_model(model)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        return str(error)
    return None


def disagreement(model, source=None):
    ours, theirs = om.check(model), onnx_verdict(source or om.dumps(model))
    if theirs and not ours:
        return f"only onnx: {theirs}"
    unexplained = [str(problem) for problem in ours if not STRICTER.search(problem.message)]
    if unexplained and all(map(RUNTIME_RULES.search, unexplained)) and not theirs:
        return None if runtime_refuses(source or model) else f"only we: {unexplained[0]}"
    return f"only we: {unexplained[0]}" if unexplained and not theirs else None


def damage(model, cls, change, chance):
    """Change one object of a class, chosen at random."""
    victim = chance.choice(list(om.walk(model, cls)) or [None])
    return om.transform(model, cls, lambda item: change(item) if item is victim else item)


BREAKAGES = [
    (om.Model, lambda m: om.replace(m, ir_version=0)),
    (om.Model, lambda m: om.replace(m, ir_version=3)),
    (om.Model, lambda m: om.replace(m, opset_imports={})),
    (om.Model, lambda m: om.replace(m, metadata_props=[om.Entry("k")] * 2)),
    (om.OpsetImport, lambda o: om.replace(o, version=max(o.version - 5, 1))),
    (om.Graph, lambda g: om.replace(g, name="")),
    (om.Graph, lambda g: om.replace(g, nodes=g.nodes[::-1])),
    (om.Node, lambda n: None),
    (om.Node, lambda n: [n, n]),
    (om.Node, lambda n: om.replace(n, op_type="Nothing")),
    (om.Node, lambda n: om.replace(n, domain="unheard.of")),
    (om.Node, lambda n: om.replace(n, domain="ai.onnx")),
    (om.ValueInfo, lambda v: om.replace(v, type=om.OpaqueType())),
    (om.Node, lambda n: om.replace(n, inputs=n.inputs[:-1])),
    (om.Node, lambda n: om.replace(n, inputs=n.inputs * 2)),
    (om.Node, lambda n: om.replace(n, inputs=["", *n.inputs[1:]])),
    (om.Node, lambda n: om.replace(n, outputs=[*n.outputs, "extra"])),
    (om.Attribute, lambda a: None),
    (om.Attribute, lambda a: [a, a]),
    (om.Attribute, lambda a: om.replace(a, name="other")),
    (om.Attribute, lambda a: om.Attribute(a.name, 1)),
    (om.ValueInfo, lambda v: om.replace(v, name="")),
    (om.ValueInfo, lambda v: om.replace(v, type=None)),
    (om.ValueInfo, lambda v: [v, v]),
    (om.TensorType, lambda t: om.replace(t, shape=None)),
    (om.Tensor, lambda t: om.replace(t, shape=[3, *t.shape])),
    (om.Tensor, lambda t: om.replace(t, dtype=0)),
    (om.Tensor, lambda t: om.replace(t, name="")),
    (om.Tensor, lambda t: om.replace(t, double_data=[1], int64_data=[1])),
]


def assert_agreement_when_broken(named_models, tries):
    chance, found, refused, total = random.Random(0), {}, 0, 0
    for name, model in named_models:
        for number in chance.sample(range(len(BREAKAGES)), tries):
            broken = damage(model, *BREAKAGES[number], chance)
            found[name, number] = disagreement(broken)
            refused, total = refused + bool(om.check(broken)), total + 1
    assert {key: text for key, text in found.items() if text} == {}
    assert refused > total / 2


@pytest.mark.slow
def test_we_agree_with_onnx_on_the_generated_models_whole_and_broken():
    named = [(case.name, om.from_proto(case.model)) for case in oracle.generated_cases()]
    assert {name: text for name, model in named if (text := disagreement(model))} == {}
    assert_agreement_when_broken(named, 2)


@pytest.mark.corpus
def test_we_agree_with_onnx_on_the_corpus_whole_and_broken():
    named = [(path, om.load(path)) for path in oracle.corpus("*.onnx")]
    assert {path.name: text for path, model in named if (text := disagreement(model, path))} == {}
    inline = [(path.name, om.loads(om.dumps(model, external_data=False))) for path, model in named]
    assert_agreement_when_broken([pair for pair in inline if not om.check(pair[1])], len(BREAKAGES))


@pytest.mark.real
def test_the_real_models_are_sound(real_path):
    assert om.check(om.load(real_path)) == []


def test_every_problem_is_reported_with_its_path():
    inner = om.Graph([om.Node("Neg", ["nowhere"], ["x"])], "inner", [], [info("m")])
    nodes = [
        om.Node("LeakyRelu", ["late"], ["y"], {"alpha": 1}),
        om.Node("If", ["x"], ["late"], {"then_branch": inner}),
    ]
    inputs = [info("x", [-1], "int4"), om.ValueInfo("m", om.MapType("float32", om.TensorType()))]
    problems = om.check(model_of(nodes, inputs, [info("y")], ir_version=9))
    branch = "graph.nodes[1].attributes[0].value"
    expected = {
        "graph.nodes[0].attributes[0]": "needs 'alpha' as float, not int",
        "graph.nodes[0].inputs[0]": "made later, by nodes[1]",
        "graph.nodes[1].attributes": "requires the attribute 'else_branch'",
        f"{branch}.nodes[0].inputs[0]": "'nowhere' is not defined",
        f"{branch}.nodes[0].outputs[0]": "'x' is assigned twice",
        f"{branch}.outputs[0]": "through Identity",
        "graph.inputs[0].type.dtype": "int4 needs IR version 10",
        "graph.inputs[0].type.shape[0]": "negative",
        "graph.inputs[1].type.key_type": "integers or strings",
        "graph.inputs[1].type.value_type.dtype": "undefined",
    }
    assert [problem.path for problem in problems] == list(expected)
    assert all(expected[problem.path] in problem.message for problem in problems)


@pytest.mark.parametrize(
    ("node", "opset", "cause"),
    [
        (om.Node("Neg", ["a"], ["b"]), 21, None),
        (om.Node("Neg", ["x"], ["b"]), 21, "'x' is not defined"),
        (om.Node("Neg", ["a"], ["b"]), 12, "Neg differs"),
        (om.Node("f", ["a"], ["b"], domain="d"), 21, "call themselves"),
    ],
)
def test_functions_are_judged_as_onnx_judges_them(node, opset, cause):
    function = om.Function("f", ["a"], ["b"], [node], domain="d", opset_imports={"": opset, "d": 1})
    call = om.Node("f", ["x"], ["y"], domain="d")
    model = model_of(
        [call], [info("x")], [info("y")], functions=[function], opset_imports={"": 21, "d": 1}
    )
    assert [cause in problem.message for problem in om.check(model)] == [True] * bool(cause)
    assert bool(onnx_verdict(om.dumps(model))) == bool(cause)


def test_training_bindings_must_exist():
    training = om.TrainingInfo(update_bindings={"w": "y", "q": "r"})
    problems = om.check(om.replace(models.branching(), training_infos=[training]))
    assert [problem.path for problem in problems] == ["training_infos[0].update_bindings[1]"] * 2


@given(strategies.messages() | strategies.models())
def test_any_object_gives_a_list_of_problems(obj):
    assert all(isinstance(problem, om.Problem) and problem.message for problem in om.check(obj))
