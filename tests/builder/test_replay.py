"""Every single-node model that onnx generates can be written with the builder."""

import functools

import pytest

import onnxmodel as om
from onnxmodel.inference import data_types
from tests import oracle


def replay(model):
    """The node that the builder makes, and its outputs."""
    (node,), opsets = model.graph.nodes, dict(model.opset_imports)
    g = om.GraphBuilder(opset=opsets.pop("", 21), opsets=opsets)
    values = {info.name: g.input(info.name, info.type) for info in model.graph.inputs}
    values |= {t.name: g.initializer(t) for t in model.graph.initializers if t.name not in values}
    if node.domain in ("", "ai.onnx.ml"):
        call = getattr(g.op, node.op_type)
    else:
        call = functools.partial(g.call, node.op_type, domain=node.domain)
    attributes = {attribute.name: attribute.value for attribute in node.attributes}
    results = call(
        *(values.get(name, "") for name in node.inputs),
        name=node.name,
        outputs=node.outputs,
        **attributes,
    )
    return g.graph().nodes[0], results if isinstance(results, tuple) else (results,)


@pytest.mark.slow
def test_replaying_gives_the_same_node_and_the_declared_types():
    models = {case.name: om.from_proto(case.model) for case in oracle.generated_cases()}
    singles = {name: model for name, model in models.items() if len(model.graph.nodes) == 1}
    assert len(singles) == 1633
    for name, model in singles.items():
        node, results = replay(model)
        assert node == model.graph.nodes[0], name
        if node.domain != "ai.onnx.preview.training":  # whose outputs are of mixed types
            declared = {info.name: data_types.spell(info.type) for info in model.graph.outputs}
            assert {
                v.name: data_types.spell(v.type) for v in results if v is not None
            } == declared, name
