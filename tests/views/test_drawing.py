import html
import os
import re
import runpy
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

import onnxmodel as om
from onnxmodel.views.text import printable
from tests import models, oracle, systems

NAMES = [
    '"]<script>`$x$`',
    "\\N\\",
    "&lt;&x;",
    "\x1b\u202e\n\udcff",
    "中😀",
    "- __a__ #35;",
    "$$x$$ fa:fa-car",
]


def boxes(drawing):
    found = re.findall(r'^ *(n\d+) \[label="(.*?)",', drawing.dot, re.M)
    return {key: label.split("\\n") for key, label in found}


def titles(drawing):
    return sorted(lines[0] for lines in boxes(drawing).values())


def edges(drawing):
    known = boxes(drawing)
    found = re.findall(r'(n\d+) -> (n\d+)(?: \[label=" (.*?)")?', drawing.dot)
    return sorted((known[a][0], known[b][0], label) for a, b, label in found)


def svg_texts(svg):
    return [x.text for x in ElementTree.fromstring(svg).findall(".//{*}text")]


def chain(*names):
    nodes = [om.Node("Relu", [f"v{i}"], [f"v{i + 1}"], name=x) for i, x in enumerate(names)]
    return models.model_of(nodes, [models.info("v0", [2])], [models.info(f"v{len(names)}", [2])])


def calling():
    body = [om.Node("Neg", ["p"], ["q"])]
    function = om.Function("F", ["p"], ["q"], body, domain="my", opset_imports={"": 21})
    nodes = [om.Node("Abs", ["x"], ["a"]), om.Node("F", ["a"], ["y"], domain="my")]
    model = models.model_of(nodes, [models.info("x", [2])], [models.info("y", [2])])
    return om.replace(model, functions=[function], opset_imports={"": 21, "my": 1})


def test_constants_and_attributes_are_in_their_node_and_shapes_on_edges():
    nodes = [
        om.Node("Constant", [], ["s"], {"value_ints": [-1]}),
        om.Node("Reshape", ["x", "s"], ["r"], name="flat"),
        om.Node("Cast", ["r"], ["y"], {"to": 10}),
    ]
    model = models.model_of(nodes, [models.info("x", ["n", 2])], [om.ValueInfo("y")])
    drawing = om.draw(model)
    assert list(boxes(drawing).values())[1:3] == [
        ["Reshape", "flat", "shape: [-1]"],
        ["Cast", "to=float16"],
    ]
    assert ("Reshape", "Cast", "float32[&#34;2*n&#34;]") in edges(drawing)
    assert "Constant" not in titles(drawing)


def test_a_branch_shows_an_outer_constant():
    g = om.GraphBuilder()
    h = g.input("h", "float32", [2])
    y = g.op.If(g.input("c", "bool", []), then_branch=lambda: h * 2, else_branch=lambda: -h)
    g.output(y, "y")
    (product,) = (x for x in boxes(om.draw(g.model())).values() if x[0] == "Mul")
    assert product[-1] == "B: 2.0"


def test_families_differ_in_colour():
    kinds = ["Conv", "Gemm", "Relu", "LayerNormalization", "Add", "Reshape", "MaxPool", "Mine"]
    dot = om.draw(om.Graph([om.Node(kind) for kind in kinds])).dot
    first, *others = re.findall('fillcolor="(.*?)"', dot)
    assert first == others[0]
    assert len(set(others)) == len(kinds) - 1


def test_a_function_is_drawn_with_its_call():
    assert "function my.F" in om.draw(calling()).mermaid
    assert ("p", "Neg", "") in edges(om.draw(calling(), around="y", radius=0))
    assert "function" not in om.draw(calling(), around="a", radius=0).dot


def test_around_keeps_the_neighbours_and_marks_the_cuts():
    drawing = om.draw(chain(*"abcdefg"), around="d", radius=1)
    assert [x[-1] for x in boxes(drawing).values()] == ["c", "d", "e", "1 more", "1 more"]
    assert len(edges(drawing)) == 4
    assert titles(om.draw(models.branching(), around="n", radius=0)).count("If") == 1
    assert {"Add", "Neg"} < set(titles(om.draw(models.branching(), around="y", radius=0)))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"around": "dens"}, "did you mean 'dense'"),
        ({"around": ""}, "named ''"),
        ({"depth": 0}, "depth"),
        ({"radius": -1}, "radius"),
    ],
)
def test_bad_options_are_named(options, cause):
    with pytest.raises(om.BuildError, match=cause):
        om.draw(chain("dense"), **options)


def test_depth_folds_by_path():
    layers = [f"/enc/{layer}/{part}/{n}" for layer in "01" for part in "pq" for n in "ab"]
    model = chain("/emb/word/a", "/emb/a", *layers, "/enc/a")
    assert titles(om.draw(model, depth=1)) == ["emb", "enc", "v0", "v11"]
    assert [edge[:2] for edge in edges(om.draw(model, depth=2))] == [
        ("Relu", "v11"),
        ("emb", "enc/0"),
        ("enc/0", "enc/1"),
        ("enc/1", "Relu"),
        ("v0", "emb"),
    ]
    part = om.draw(model, around="/enc/1", depth=3, radius=0)
    assert titles(part) == ["1 more", "1 more", "enc/1/p", "enc/1/q"]
    assert ["Relu", "/enc/0/p/a"] in boxes(om.draw(model, around="/enc/0/p/a", depth=1)).values()


def test_a_folded_node_takes_its_subgraphs_along():
    model = om.transform(models.branching(), om.Node, lambda x: om.replace(x, name="/m/n"))
    assert edges(om.draw(model, depth=1)) == [("c", "m", ""), ("m", "y", ""), ("x", "m", "")]
    assert {"Neg", "If"} < set(titles(om.draw(model, depth=1, around="n")))


def test_mermaid_warns_past_its_limits(recwarn):
    assert om.draw(chain(*[""] * 499)).mermaid.count("-->") == 500
    assert not recwarn
    for names in ([""] * 500, ["*" * 50] * 300):
        with pytest.warns(UserWarning, match="depth= or around="):
            assert om.draw(chain(*names)).mermaid


@pytest.mark.parametrize("name", NAMES)
def test_names_stay_text_in_mermaid_and_html(name):
    model = chain(name)
    label = re.search(r'\["Relu<br>(.*)"\]', om.draw(model).mermaid)[1]
    assert not re.search(r'["<>`$&\\]|__|^-', label)
    decoded = re.sub(r"#(\d+);", lambda m: chr(int(m[1])), label)
    assert not re.search(r"\\n|\$\$|fa:fa-", decoded)
    assert decoded.replace("\N{WORD JOINER}", "") == printable(name)
    for obj in (model.graph, model.graph.nodes[0], om.Function(nodes=model.graph.nodes)):
        page = obj._repr_html_()
        assert re.findall(r"<(\w+)", page) == ["pre", "code"]
        assert "v1" in html.unescape(page)


@systems.needs_graphviz
def test_names_stay_text_in_svg():
    drawing = om.draw(chain(*NAMES))
    assert set(map(printable, NAMES)) < set(svg_texts(drawing.svg))
    assert drawing._repr_mimebundle_() == {"image/svg+xml": drawing.svg}


def test_without_graphviz_the_message_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    drawing = om.draw(chain("a"))
    with pytest.raises(om.OnnxModelError, match="install"):
        assert drawing.svg
    assert "Graphviz" in drawing._repr_mimebundle_()["text/html"]


def test_a_notebook_shows_the_ends_of_a_long_graph():
    weights = [om.Tensor.from_numpy(np.float32(i), f"w{i}") for i in range(100)]
    page = om.replace(chain(*[""] * 500).graph, initializers=weights)._repr_html_()
    assert page.count("\n") == 60
    assert "v1 = Relu(v0)" in page
    assert "output v500" in page


def test_the_command_writes_utf8_whatever_the_terminal(tmp_path):
    om.save(chain("中"), tmp_path / "m.onnx")
    command = [sys.executable, "-m", "onnxmodel", "show", tmp_path / "m.onnx", "--format", "dot"]
    env = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run(command, env=env, input=b"", capture_output=True, check=True)
    assert "中".encode() in done.stdout


@systems.needs_graphviz
def test_the_picture_in_the_readme_is_current():
    drawing = runpy.run_path(oracle.ROOT / "docs/examples/picture.py")["drawing"]
    stored = (oracle.ROOT / "docs/drawing.svg").read_text("utf-8")
    assert sorted(svg_texts(stored)) == sorted(svg_texts(drawing.svg)), "run nox -s picture"


@pytest.mark.real
def test_minilm_at_depth_two_is_its_embeddings_and_six_layers():
    drawing = om.draw(om.load(oracle.real_model("MiniLM")), depth=2)
    folded = [x[0] for x in boxes(drawing).values() if x[1].endswith(" nodes")]
    assert folded == ["embeddings", *(f"encoder/layer.{i}" for i in range(6))]
    assert len(boxes(drawing)) == 7 + 5 + 4  # with the mask's nodes, and the ports


@pytest.mark.parametrize(
    ("domain", "code", "shown"), [("", 1, "to=float32"), ("", 999, "to=999"), ("my", 1, "to=1")]
)
def test_a_listing_names_the_data_types_of_standard_operators(domain, code, shown):
    assert (
        f"(x, {shown})" in om.Node("Cast", ["x"], ["y"], {"to": code}, domain=domain)._repr_html_()
    )
