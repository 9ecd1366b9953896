import html
import json
import os
import re
import subprocess
import sys

import numpy as np
import pytest

import onnxmodel as om
from tests import models, oracle, systems
from tests.texts import parse

COMMAND = [sys.executable, "-m", "onnxmodel"]
NASTY = '\x1b[2J\u202e"]<script>\\N`$x$`\n\udcff'


def nasty_model():
    node = om.Node(NASTY, [NASTY], [NASTY + "y"], {NASTY: NASTY}, name=NASTY, doc_string=NASTY)
    tensor = om.Tensor.from_numpy([NASTY], NASTY + "w")
    inputs, outputs = [models.info(NASTY, [NASTY])], [models.info(NASTY + "y")]
    return models.model_of([node], inputs, outputs, [tensor], producer_name=NASTY)


@pytest.mark.parametrize(
    "there", ["m.json", "m.txtpb", "m.json --to readable", "m.pb --codec protobuf"]
)
def test_convert_goes_there_and_back(run, tmp_path, there):
    assert run(f"convert m.onnx {there}") == (0, "", "")
    assert run(f"convert {there.split()[0]} back.onnx") == (0, "", "")
    assert (tmp_path / "back.onnx").read_bytes() == (tmp_path / "m.onnx").read_bytes()


def test_convert_moves_weights(run, tmp_path):
    assert run("convert w.onnx a.onnx --location d --max-file-size 4K --checksum")[0] == 0
    os.mkdir("moved")
    for name in ("d", "d.1"):
        os.rename(name, f"moved/{name}")
    assert run("convert a.onnx k.onnx --keep")[0] == 0
    assert run("convert k.onnx b.onnx --data moved --verify-checksums --inline")[0] == 0
    assert (tmp_path / "b.onnx").read_bytes() == (tmp_path / "w.onnx").read_bytes()
    tensors = json.loads(run("convert w.onnx - --no-weights --hash")[1])["graph"]["initializers"]
    assert list(tensors[0]["omitted"]) == ["size", "sha256"]


def test_convert_takes_other_messages_and_warns_of_losses(run):
    om.save(om.Node(unknown_fields=b"\xf8\x07\x01"), "n.pb")
    code, _, errors = run("convert n.pb n.json --type node")
    assert code == 0
    assert re.fullmatch("onnxmodel: warning: .*unknown fields.*\n", errors)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("convert none.onnx out.onnx", "none.onnx: No such file"),
        ("convert cut.onnx out.onnx", "cut.onnx: the data is truncated"),
        ("convert . out.onnx", "Is a directory"),
        ("convert m.onnx .", "Is a directory"),
        ("convert m.onnx none/out.onnx", "none.out.onnx: No such file"),
        ("convert m.onnx out.onnx --to yaml", "no codec is named 'yaml'"),
        ("convert m.onnx out.onnx --inline --external-data", "choose one"),
        ("convert m.onnx out.onnx --alignment 0", "alignment"),
        ("convert m.onnx out.onnx --threshold lots", "not a size"),
        ("convert m.onnx out.onnx --location ../x", "outside"),
        ("convert w.onnx out.onnx --no-weights", "not a whole model"),
        ("convert m.onnx - --external-data", "needs a folder"),
        (f"convert m.onnx {os.devnull} --external-data", "needs a folder"),
        ("convert w.onnx out.onnx --location w.onnx", "the source model"),
        ("convert m.onnx", "Missing argument"),
        ("extract m.onnx out.onnx -o bb", "no value named 'bb'"),
        ("diff m.onnx none.onnx", "No such file"),
        ("chek m.onnx", "No such command"),
    ],
)
def test_a_failure_is_one_line_and_writes_nothing(run, tmp_path, line, cause):
    (tmp_path / "cut.onnx").write_bytes((tmp_path / "m.onnx").read_bytes()[:50])
    code, output, errors = run(line)
    assert (code, output) == (2, "")
    assert re.fullmatch(f"onnxmodel: error: .*{cause}.*\n", errors)
    assert sorted(os.listdir()) == ["cut.onnx", "m.onnx", "w.onnx"]


def test_info(run):
    facts = json.loads(run("info m.onnx --json")[1])
    assert (facts["nodes"], facts["parameters"], facts["opsets"]) == (7, 6, {"ai.onnx": 21})
    assert facts["inputs"][0] == {"name": "x", "type": "float32[2, 3]"}
    assert re.search(r"w0 +float32\[1024\], 4.0 KiB", run("info w.onnx")[1])


def test_show_lists_subgraphs_in_place(run):
    assert """
  y: float32[2, 3] = If(c, then_branch=graph, else_branch=graph)
    then_branch: graph then {
      t: float32[2, 3] = Add(a, w)
""" in run("show m.onnx")[1]


@pytest.mark.parametrize(("form", "edge"), [("dot", " -> "), ("mermaid", " -->")])
def test_a_drawing_has_an_edge_for_each_read_value(run, form, edge):
    lines = run(f"show m.onnx --format {form}")[1].splitlines()
    assert sum(edge in line and "dashed" not in line for line in lines) == len("aabcentxxy")


def test_show_draws_less(run):
    output = run("show m.onnx --format dot --around dead --radius 1 --depth 1")[1]
    assert ("Mul" in output, "Relu" in output) == (True, False)
    assert "need --format" in run("show m.onnx --depth 1")[2]
    nodes = [om.Node("Sum", ["x"] * 501, ["y"])]
    om.save(models.model_of(nodes, [models.info("x")], [models.info("y")]), "wide.onnx")
    assert "with --depth or --around" in run("show wide.onnx --format mermaid")[2]


def test_check_and_diff_exit_with_one_when_they_find_something(run):
    om.save(om.replace(models.adder(0.25), ir_version=0), "bad.onnx")
    assert run("check m.onnx") == run("diff m.onnx m.onnx") == (0, "", "")
    code, output, _ = run("check bad.onnx --json")
    assert (code, json.loads(output)[0]["path"]) == (1, "ir_version")
    assert run("diff w.onnx bad.onnx --atol 0.5") == (1, "ir_version: 10 != 0\n", "")
    assert [item["max_error"] for item in json.loads(run("diff w.onnx bad.onnx --json")[1])] == [
        0.25,
        0.25,
        None,
    ]


def test_extract_and_schema(run):
    assert run("extract m.onnx part.onnx -i a -o b --infer")[0] == 0
    assert oracle.checked_run(om.load("part.onnx"), a=np.zeros((2, 3), np.float32))[0].min() == 1
    assert json.loads(run("schema")[1]) == om.get_codec("readable").schema()


@pytest.mark.parametrize(
    "line",
    [
        "info",
        "show",
        "check",
        "diff m.onnx",
        "info --json",
        "show --format dot",
        "show --format mermaid",
    ],
)
def test_names_stay_text_in_a_terminal(run, line):
    om.save(nasty_model(), "nasty.onnx")
    _, output, errors = run(f"{line} nasty.onnx")
    assert "script" in output
    assert all(row.isprintable() for row in (output + errors).split("\n"))
    if "--format" in line:
        assert not re.search(r'<script|`|(?<!\\)\\N|"\]<', output)


def test_a_notebook_shows_a_summary_in_which_names_stay_text():
    page = nasty_model()._repr_html_()
    assert set(re.findall(r"<(\w+)", page)) == {"table", "tr", "th", "td", "code"}
    assert "<script>" in html.unescape(page)


def test_standard_input_and_output(tmp_path):
    def pipe(data, *arguments):
        return subprocess.run(
            [*COMMAND, "convert", "-", "-", *arguments], input=data, capture_output=True, check=True
        ).stdout

    data = om.dumps(models.adder())
    assert pipe(pipe(pipe(data, "--to", "json"), "--from", "json", "--to", "readable")) == data


@pytest.mark.parametrize("arguments", [["info"], ["show"], ["convert", "-"]])
def test_a_closed_pipe_is_quiet(tmp_path, arguments):
    om.save(models.adder(count=500), tmp_path / "m.onnx")
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [*COMMAND, arguments[0], tmp_path / "m.onnx", *arguments[1:]],
        stdout=writer,
        stderr=subprocess.PIPE,
    )
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


@systems.windows_lacks("pseudo-terminals")
def test_long_work_shows_a_bar_on_a_terminal_only(tmp_path):
    om.save(models.adder(size=5 * 10**6), tmp_path / "m.onnx")
    command = [*COMMAND, "convert", tmp_path / "m.onnx", tmp_path / "n.onnx"]
    assert subprocess.run(command, capture_output=True, check=True).stderr == b""
    screen, terminal = os.openpty()
    process, shown = subprocess.Popen(command, stderr=terminal), b""
    os.close(terminal)
    while b"100%" not in shown:
        shown += os.read(screen, 4096)
    assert process.wait() == 0
    os.close(screen)


def test_the_manual_runs_its_commands_on_the_model_that_the_readme_makes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved = []
    for page in ("README.md", "docs/command-line.md"):
        blocks = re.findall(r"```python\n(.*?)```", (oracle.ROOT / page).read_text("utf-8"), re.S)
        exec(blocks[0], {})
        saved.append((tmp_path / "model.onnx").read_bytes())
        (tmp_path / "model.onnx").unlink()
    assert saved[0] == saved[1]


@systems.needs_shell
def test_git_shows_readable_diffs_with_the_documented_setting(tmp_path):
    page = (oracle.ROOT / "docs/command-line.md").read_text("utf-8")
    (setup,) = [
        block for block in re.findall(r"```sh\n(.*?)```", page, re.S) if "textconv" in block
    ]
    environment = {**os.environ, "PATH": f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"}

    def shell(script):
        return subprocess.check_output(
            ["sh", "-ec", script], cwd=tmp_path, env=environment, text=True
        )

    om.save(models.adder(), tmp_path / "m.onnx")
    shell(f"git init -q\n{setup}git add m.onnx")
    om.save(om.rename(models.adder(1), {"y": "total"}), tmp_path / "m.onnx")
    changes = shell("git diff --no-color")
    assert "+  total: float32[1024] = Sum(w0, w1)" in changes
    assert "+  const w0 = float32[1024] #" in changes


def test_shapes_are_checked_shown_added_and_fixed(run):
    text = """g (float[batch, 4] x, float[{}, 2] w) => (float[batch, 2] y) {{
        h = MatMul(x, w)  y = Neg(h) }}"""
    om.save(parse(text.format(3)), "bad.onnx")
    om.save(parse(text.format(4)), "good.onnx")
    assert run("check bad.onnx")[0] == run("check good.onnx --shapes")[0] == 0
    status, printed, _ = run("check bad.onnx --shapes")
    assert (status, printed.split(":")[0]) == (1, "graph.nodes[0] (MatMul)")
    assert "h: float32[batch, 2] = MatMul" in run("show good.onnx --shapes")[1]
    assert run("convert good.onnx fixed.onnx --shapes --dim batch=1") == (0, "", "")
    graph = om.load("fixed.onnx").graph
    assert [x.shape for x in (graph.inputs[0], *graph.value_infos)] == [(1, 4), (1, 2)]
    for dim, cause in [("batch", "like batch=1"), ("batch=-1", "like"), ("bach=1", "'batch'")]:
        status, _, error = run(f"convert good.onnx no.onnx --dim {dim}")
        assert (status, cause in error, os.path.exists("no.onnx")) == (2, True, False)


def test_simplify_prints_what_changed(run):
    text = "g (float[n] x) => (float[n] y) { a = Identity(x)  y = Abs(a) }"
    om.save(parse(text), "in.onnx")
    status, printed, _ = run("simplify in.onnx out.onnx")
    rows = [line.split() for line in printed.splitlines()]
    assert (status, rows[1:3]) == (0, [["Identity", "1", "0"], ["nodes", "2", "1"]])
    assert rows[3] == ["bytes", *(str(os.path.getsize(f"{name}.onnx")) for name in ("in", "out"))]
    assert run("simplify in.onnx out.onnx --skip no_ops")[0] == 0
    assert om.load("out.onnx") == parse(text)
    assert "did you mean 'no_ops'" in run("simplify in.onnx out.onnx --skip noops")[2]


def test_simplify_makes_a_static_model(run):
    text = """g (float[-1, ?] x) => (float[rows, columns] y) {
        s = Shape(x)  k = ConstantOfShape<value = float[1] {2}>(s)  y = Mul(x, k) }"""
    om.save(parse(text), "in.onnx")
    for option, left in ("", 2), ("--grow 1K", 2), ("--grow 1M", 1):
        assert run(f"simplify in.onnx out.onnx --dim x=30,50 {option}")[0] == 0
        graph = om.load("out.onnx").graph
        assert (len(graph.nodes), graph.outputs[0].shape) == (left, (30, 50))
    assert "not a size" in run("simplify in.onnx out.onnx --grow much")[2]


def test_convert_inlines_functions_and_changes_the_opset(run):
    text = """g (float[2] x) => (float[1, 2] y) { y = local.F(x) }
        FUNCTION F (v) => (w) { w = Unsqueeze<axes = [0]>(v) }"""
    om.save(parse(text, 11), "in.onnx")
    assert run("convert in.onnx out.onnx --inline-functions --opset 21") == (0, "", "")
    result = om.load("out.onnx")
    assert (result.opsets, result.functions, om.check(result)) == ({"": 21}, (), [])


def test_diff_by_structure_sums_up_and_gives_data(run):
    om.save(om.rename(models.adder(), {"w0": "first"}), "renamed.onnx")
    om.save(om.replace(models.adder(3, count=3), opset_imports={"": 20}), "other.onnx")
    assert run("diff w.onnx renamed.onnx --ignore-names") == (0, "", "")
    assert run("diff w.onnx renamed.onnx --ignore nodes --ignore initializers")[0] == 0
    assert "did you mean 'nodes'" in run("diff w.onnx renamed.onnx --ignore node")[2]
    status, printed, _ = run("diff w.onnx other.onnx --summary")
    assert (status, printed.splitlines()[2:4]) == (1, ["opsets:", "  ai.onnx: 21 -> 20"])
    assert "  w{0,1}: 2048 of 2048 values differ, by at most 3\n" in printed
    (added,) = (
        x for x in json.loads(run("diff w.onnx other.onnx --json")[1]) if x["kind"] == "added"
    )
    assert (added["name"], added["a"], added["b"]["shape"]) == ("w2", None, [1024])
    summed = json.loads(run("diff w.onnx other.onnx --json --summary")[1])
    assert summed["opsets"] == [{"name": "", "a": 21, "b": 20}]


def test_a_symbol_can_be_renamed_to_a_dotted_one(run):
    om.save(parse("g (float[N] x) => (float[N] y) { y = Relu(x) }"), "open.onnx")
    assert run("convert open.onnx out.onnx --dim N=p2o.Dim.1")[0] == 0
    assert om.load("out.onnx").graph.inputs[0].shape[0] == "p2o.Dim.1"
    assert run("convert open.onnx out.onnx --dim N=.5")[0] == 2


@pytest.mark.parametrize("command", ["convert", "simplify"])
def test_dimensions_that_no_run_can_have_are_warned_of(run, command):
    g = om.GraphBuilder()
    g.output(g.input("x", "float32", ["n"]) + g.input("z", "float32", [3]), "y")
    om.save(g.model(), "sum.onnx")
    warning = "cannot run with the new dimensions (Add"
    assert warning in run(f"{command} sum.onnx out.onnx --dim n=2")[2]
    assert warning not in run(f"{command} sum.onnx out.onnx --dim n=3")[2]
