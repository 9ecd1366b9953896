"""Each rule, with a model that an oracle refuses and near ones that both oracles accept."""

import numpy as np
import onnx
import pytest

import onnxmodel as om
from tests import oracle, systems
from tests.models import info, model_of

NOT_UTF8 = "\udcff"
NEG = om.Node("Neg", ["x"], ["y"])
LEAKY = om.Node(
    "LeakyRelu", ["x"], ["y"], [om.Attribute("alpha", None, "float", ref_attr_name="k")]
)
ML = "ai.onnx.ml"


def plain(*nodes, initializers=(), **fields):
    return model_of(nodes or [NEG], [info("x")], [info("y")], initializers, **fields)


def holding(dtype, shape, **fields):
    tensor = om.Tensor(dtype, shape, name="w", **fields)
    return plain(initializers=[tensor], ir_version=14 if tensor.dtype.bits == 6 else 10)


def segment(begin, end, stored):
    return holding("float32", [4], raw_data=bytes(4 * stored), segment=om.Segment(begin, end))


def external(shape=(1,), **keys):
    reference = {"external_data": {"location": "d", **keys}, "data_location": "external"}
    tensor = om.Tensor("float32", shape, name="w", **reference)
    return plain(om.Node("Add", ["x", "w"], ["y"]), initializers=[tensor])


def calling(node=NEG, given=(), domain="d", **fields):
    function = om.Function(
        "f", ["x"], ["y"], [node], domain=domain, opset_imports={"": 21}, **fields
    )
    call = om.Node("f", ["x"], ["y"], given, domain=domain)
    return plain(call, functions=[function], opset_imports={"": 21, domain: 1 if domain else 21})


def default_graph(source):
    graph = om.Graph([om.Node("Neg", [source], ["t"])], "default", [], [info("t")])
    return calling(attribute_defaults={"k": graph})


def two_functions(op_type):
    node = om.Node(op_type, ["x"], ["y"], domain=ML)
    functions = [
        om.Function(name, ["x"], ["y"], [node], domain="d", opset_imports={ML: opset})
        for name, opset in (("f", 1), ("g", 4))
    ]
    return plain(functions=functions)


def unknown_in(domain):
    return plain(om.Node("Zz", ["x"], ["y"], domain=domain), opset_imports={"": 21, domain: 1})


def constant(**attributes):
    return plain(NEG, om.Node("Constant", [], ["c"], attributes))


def looping(names=("a", "b"), initialized=None, extra=(), **fields):
    nodes = [
        om.Node("Identity", ["c"], ["c2"], name=names[0]),
        om.Node("Neg", ["v"], ["v2"], name=names[1]),
    ]
    inputs = [info("i", [], "int64"), info("c", [], "bool"), info("v"), *extra]
    tensors = [om.Tensor.from_numpy(np.float32([1]), initialized)] if initialized else []
    body = om.Graph(nodes, "body", inputs, [info("c2", [], "bool"), info("v2")], tensors)
    count = om.Node("Constant", [], ["n"], {"value": np.array(2)})
    return plain(count, om.Node("Loop", ["n", "", "x"], ["y"], {"body": body}, name="a"), **fields)


def padded_with_zeros(node):
    zeros = [om.StrayValue(0, "int"), om.StrayValue("", "string")]
    return om.transform(node, om.Attribute, lambda a: om.replace(a, stray_values=zeros))


# The end of the one problem's path, part of its message, and the model.
REFUSED = [
    ("doc_string", "not UTF-8", plain(doc_string=NOT_UTF8)),
    ("metadata_props[0].value", "not UTF-8", plain(metadata_props={"k": NOT_UTF8})),
    ("nodes[0].name", "not UTF-8", plain(om.replace(NEG, name=NOT_UTF8))),
    ("nodes[1].outputs", "not UTF-8", plain(NEG, om.replace(NEG, outputs=[NOT_UTF8]))),
    ("type.shape", "not UTF-8", model_of([NEG], [info("x", [NOT_UTF8])], [info("y")])),
    ("segment", "from -1 to 2", segment(-1, 2, 3)),
    ("segment", "from 3 to 2", segment(3, 2, 4)),
    ("segment", "within the 4 elements", segment(0, 5, 5)),
    ("initializers[0]", "needs 0", segment(2, 2, 4)),
    ("initializers[0]", "needs 8", segment(0, 2, 0)),
    ("raw_data", "padding bits", holding("float6e2m3", [1], raw_data=b"\x40")),
    ("raw_data", "padding bits", holding("float6e3m2", [3], raw_data=b"\0\0\x04")),
    ("int32_data", "padding bits", holding("float6e3m2", [2], int32_data=[64, 0])),
    ("int32_data", "padding bits", holding("float6e3m2", [1], int32_data=[-1])),
    ("domain", "no domain", plain(functions=[om.Function("f", opset_imports={"": 21})])),
    ("op_type", "no operator 'f'", calling(domain="")),
    ("defaults[0]", "names too", calling(attribute_names=["k"], attribute_defaults={"k": 1})),
    ("defaults[1]", "more than once", calling(attribute_defaults=[om.Attribute("k", 1)] * 2)),
    ("defaults[0]", "'k' as float, not int", calling(LEAKY, attribute_defaults={"k": 1})),
    ("defaults[0]", "not a reference", calling(attribute_defaults=LEAKY.attributes)),
    ("defaults[0].value.nodes[0].inputs[0]", "not defined", default_graph("nowhere")),
    ("defaults[0].value.nodes[0].inputs[0]", "not defined", default_graph("y")),
    ("attributes[0]", "'k' as float, not int", calling(LEAKY, {"k": 1}, attribute_names=["k"])),
    ("functions[1].nodes[0]", "opset 4 and functions[0]'s 1", two_functions("LabelEncoder")),
    ("op_type", "in ai.onnx.training", unknown_in("ai.onnx.training")),
    ("op_type", "in ai.onnx.preview", unknown_in("ai.onnx.preview")),
    ("op_type", "in ai.onnx.preview.training", unknown_in("ai.onnx.preview.training")),
    ("[0].version", "32 bits", plain(opset_imports={"": 2**40})),
    ("[1].version", "32 bits", plain(opset_imports={"": 21, "d": 2**31})),
    ("[1].version", "32 bits", plain(opset_imports={"": 21, "d": -(2**40)})),
    ("[0].version", "newest known", plain(opset_imports={"": 100})),
    ("[1].version", "newest known", plain(opset_imports={"": 21, ML: 100})),
    ("nodes[1].name", "nodes[0] is named 'n'", looping(["n", "n"])),
    ("value.inputs[2]", "an initializer too", looping(initialized="v")),
    ("attributes", "but has 0", constant()),
    ("external_data[1]", "length is 0", external(length="0")),
    ("external_data[1]", "length is 0", external(length="00")),
    ("external_data[1]", "digits alone", external(offset=" 0")),
    ("external_data[1]", "digits alone", external(length="4\n")),
    ("external_data[1]", "the key 'colour'", external(colour="red")),
    ("external_data[0]", "'..'", external(location="..\\d")),
    ("external_data[0]", "'..'", external(location="sub\\..\\d")),
    ("external_data[0]", "name of a file", external(location="d/")),
    ("external_data[0]", "name of a file", external(location="d/.")),
    (
        "stray_values",
        "int and string, because unused fields were written out at 0",
        plain(padded_with_zeros(om.Node("LeakyRelu", ["x"], ["y"], {"alpha": 0.5}))),
    ),
]

EITHER_VALUE = [
    om.Attribute("value_floats", None, "floats", ref_attr_name="k"),
    om.Attribute("value", None, "tensor", ref_attr_name="absent"),
]
ACCEPTED = [
    plain(doc_string="中"),
    constant(value_string=NOT_UTF8),
    constant(value_int=1, __note=1),
    holding("string", [1], string_data=[b"\xff"]),
    segment(2, 4, 2),
    holding("float6e2m3", [1], raw_data=b"\x3f"),
    holding("float6e2m3", [4], raw_data=b"\xff\xff\xff"),
    holding("float6e3m2", [1], int32_data=[63]),
    holding("int4", [1], raw_data=b"\xff"),
    plain(functions=[om.Function("f", domain="", opset_imports={"": 21})]),
    calling(domain="ai.onnx.preview"),
    calling(LEAKY, {"k": 2.0}, attribute_defaults={"k": 1.0}),
    calling(
        om.Node("Constant", [], ["y"], EITHER_VALUE), {"k": [1.0]}, attribute_names=["k", "absent"]
    ),
    default_graph("x"),
    two_functions("Binarizer"),
    plain(opset_imports={"": 21, "d": 2**31 - 1}),
    looping(),
    looping(initialized="w"),
    looping(initialized="w", extra=[info("w")], ir_version=3, opset_imports={"": 8}),
    external(offset="00", length="4"),
    external((0,), length="0"),
    external(location="sub/../d"),
    external(location="..d"),
]


@pytest.fixture
def written(tmp_path):
    """Write a model as it stands, beside every data file that the cases name."""
    (tmp_path / "sub").mkdir()
    for name in ("d", "..d", *["..\\d", "sub\\..\\d"] * (not systems.WINDOWS)):
        (tmp_path / name).write_bytes(bytes(16))

    def written(model):
        (tmp_path / "m.onnx").write_bytes(om.dumps(model))
        return tmp_path / "m.onnx"

    return written


def refusal(path):
    try:
        onnx.checker.check_model(path)
        oracle.session(path)
    except Exception as error:  # onnxruntime's errors share no narrower base
        return str(error)
    return None


@pytest.mark.parametrize(("place", "cause", "model"), REFUSED, ids=[row[1] for row in REFUSED])
def test_what_an_oracle_refuses_is_one_problem_with_its_place(written, place, cause, model):
    if systems.WINDOWS and cause == "'..'":
        pytest.skip("Windows lacks file names with a backslash")
    path = written(model)
    assert refusal(path)
    (problem,) = om.check(om.load(path))
    assert problem.path.endswith(place)
    assert cause in problem.message


@pytest.mark.parametrize("model", ACCEPTED)
def test_what_both_oracles_accept_is_sound(written, model):
    path = written(model)
    assert refusal(path) is None
    assert om.check(om.load(path)) == []


@pytest.mark.parametrize(
    ("cause", "model"),
    [
        ("but has 2", constant(value_int=1, value_float=1.0)),
        ("an initializer too", looping(initialized="w", extra=[info("w")])),
    ],
)
def test_what_only_the_full_check_refuses_is_a_problem(cause, model):
    with pytest.raises(onnx.shape_inference.InferenceError):
        onnx.checker.check_model(om.dumps(model), full_check=True)
    (problem,) = om.check(model)
    assert cause in problem.message


def test_a_zero_beside_a_reference_is_named_as_the_cause():
    (problem,) = om.check(om.Attribute("alpha", 0.0, ref_attr_name="k"))
    assert "written out at 0" in problem.message
    (problem,) = om.check(om.Attribute("alpha", 1.0, ref_attr_name="k"))
    assert "written out at 0" not in problem.message
