import io
import json
import shutil
import subprocess

import jsonschema
import pandas
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import onnxmodel as om
from onnxmodel.testing import samples, strategies
from tests import models, oracle
from tests.backends.test_strict_schema import STRICT
from tests.cli.running import run

SCHEMA = json.loads(run("schema --complete")[1])
VALIDATOR = type(STRICT)(SCHEMA)
CODEC = om.get_codec("readable").complete()


def assert_round_trip(obj, validates=True):
    if isinstance(obj, om.Model) and obj.graph is None:
        obj = om.replace(obj, graph=om.Graph())
    tree, data = om.to_dict(obj, complete=True), om.dumps(obj, CODEC)
    assert json.loads(data) == tree
    assert om.from_dict(tree, om.Message) == om.loads(data, "readable", type=type(obj)) == obj
    assert not validates or VALIDATOR.is_valid(tree), str(tree)[:2000]


@pytest.mark.slow
def test_every_field_reads_back_and_fits_the_schema():
    jsonschema.Draft202012Validator.check_schema(SCHEMA)
    for group in (samples.every_field(), samples.awkward(), samples.written_defaults()):
        for obj in group.values():
            assert_round_trip(obj)
    assert_round_trip(om.strip_weights(models.everywhere(), hash=True))


@settings(max_examples=60)
@given(strategies.messages())
def test_any_message_reads_back_and_fits_the_schema(obj):
    assert_round_trip(obj)


@pytest.mark.corpus
def test_the_corpus_reads_back():
    for path in oracle.corpus("*.onnx"):
        assert_round_trip(om.load(path), validates=False)


def test_the_schema_requires_every_key():
    tree = om.to_dict(om.Node("Relu"), complete=True)
    for key in tree:
        assert not VALIDATOR.is_valid({k: v for k, v in tree.items() if k != key})


@given(st.lists(st.sampled_from(["\ufffd", "ff", "ef", "\udcff", "\udc80", "é", '"', "\0", "\\"])))
def test_any_name_is_a_string_of_its_own(parts):
    name = "".join(parts)
    node = om.Node("Relu", [name], ["y"], {"a": name})
    graph = om.Graph([node], inputs=[models.info(name, [name])])
    tree = om.to_dict(graph, complete=True)
    (written,) = tree["nodes"][0]["inputs"]
    assert tree["types"][written]["shape"] == [written]
    assert_round_trip(graph, validates=False)


def test_a_part_of_the_tree_is_read():
    model = models.branching()
    graph = om.to_dict(model, complete=True)["graph"]
    assert om.from_dict(graph, om.Graph) == model.graph
    assert om.from_dict(graph["initializers"][0], om.Tensor) == model.graph.initializers[0]


def test_blanks_do_not_reach_the_binary_file():
    model = models.branching()
    assert om.dumps(om.from_dict(om.to_dict(model, complete=True))) == om.dumps(model)


def test_types_has_inputs_weights_inner_and_outer_values():
    graph = om.to_dict(om.infer_shapes(models.branching()), complete=True)["graph"]
    shapes = {name: known["shape"] for name, known in graph["types"].items()}
    matrices = {name: [2, 3] for name in ("x", "a", "b", "dead", "y")}
    assert shapes == {"c": [], "w": [3], "spare": [3], **matrices}
    branch = graph["nodes"][3]["attributes"][0]["value"]
    assert {k: x["shape"] for k, x in branch["types"].items()} == {
        "t": [2, 3],
        "a": [2, 3],
        "w": [3],
    }


def test_a_value_with_no_type_does_not_take_that_of_one_it_hides():
    inner = om.Graph([om.Node("Neg", ["x"], ["y"])], inputs=[om.ValueInfo("x")])
    outer = om.Graph([om.Node("Loop", attributes={"body": inner})], inputs=[models.info("x")])
    body = om.to_dict(outer, complete=True)["nodes"][0]["attributes"][0]["value"]
    assert body["types"]["x"] == {"kind": "absent", "dtype": "undefined", "shape": None}


def test_a_tool_may_add_short_forms_and_hears_of_its_mistakes():
    tree = om.to_dict(models.branching(), complete=True)
    tree["graph"]["nodes"].append({"op_type": "Elu", "attributes": {"alpha": 0.5}})
    assert om.from_dict(tree).graph.nodes[-1].get("alpha") == 0.5
    tree["graph"]["nodes"][1]["inputs"] = "a"
    with pytest.raises(om.DecodeError, match=r"expected a list.*graph.nodes\[1\].inputs"):
        om.from_dict(tree)


def test_a_model_with_no_graph_is_refused():
    with pytest.raises(om.EncodeError, match="no graph"):
        om.to_dict(om.Model(), complete=True)


@pytest.fixture
def written(tmp_path, monkeypatch):
    """Some of its nodes have no inputs, and some no attributes."""
    nodes = [
        om.Node("Constant", [], ["c"], {"value_float": 2.0}),
        om.Node("Mul", ["x", "c"], ["m"]),
        om.Node("Softmax", ["m"], ["y"], {"axis": 0}, name="last"),
    ]
    monkeypatch.chdir(tmp_path)
    om.save(models.model_of(nodes, [models.info("x", ["n"])], [models.info("y", ["n"])]), "m.onnx")
    assert run("convert m.onnx m.json --complete --shapes") == (0, "", "")
    return tmp_path / "m.json"


@pytest.mark.skipif(not shutil.which("jq"), reason="needs jq")
def test_jq_needs_no_guards(written):
    def jq(*args):
        return subprocess.run(["jq", *args, written], check=True, capture_output=True).stdout

    assert jq("-r", ".graph.nodes[].inputs[]").split() == [b"x", b"c", b"m"]
    assert jq("-c", ".graph.types.m.shape").strip() == b'["n"]'
    assert om.loads(jq("-S", "."), "json") == om.infer_shapes(om.load("m.onnx"))


def test_pandas_needs_no_guards(written):
    nodes = json.loads(written.read_bytes())["graph"]["nodes"]
    table = pandas.json_normalize(nodes, "attributes", ["op_type", "name"], meta_prefix="node.")
    rows = table[["node.op_type", "node.name", "name", "value"]].to_numpy().tolist()
    assert rows == [["Constant", "", "value_float", 2], ["Softmax", "last", "axis", 0]]


@pytest.mark.parametrize("rest", ["out.onnx", "out.json --to json"])
def test_the_flag_is_refused_where_it_cannot_apply(written, rest):
    status, _, errors = run(f"convert m.onnx {rest} --complete")
    assert status == 2
    assert "--complete" in errors


@pytest.mark.parametrize("flag", ["", "--strict", "--complete"])
def test_a_file_may_name_its_schema(flag):
    model = models.branching()
    tree = {"$schema": "./onnxmodel.schema.json"} | om.to_dict(model, complete=flag == "--complete")
    assert om.from_dict(tree) == om.load(io.BytesIO(json.dumps(tree).encode())) == model
    assert type(STRICT)(json.loads(run(f"schema {flag}")[1])).is_valid(tree)
