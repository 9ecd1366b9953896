"""A model of one node, and what must hold once that node is written with simpler ones."""

import attrs
import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

import onnxmodel as om
from tests import oracle


def reference(model, feeds):
    with np.errstate(all="ignore"):
        return ReferenceEvaluator(onnx.load_from_string(om.dumps(model))).run(None, feeds)


@attrs.frozen
class Case:
    """Each input is a type and a shape, or `None` if it is left out."""

    op_type: str
    opset: int
    inputs: list
    attributes: dict
    outputs: int = 1

    def model(self, in_function=False):
        names = [f"x{place}" if given else "" for place, given in enumerate(self.inputs)]
        while not names[-1]:
            names.pop()
        infos = [om.ValueInfo(x, om.TensorType(*self.inputs[i])) for i, x in enumerate(names) if x]
        outputs = [f"y{place}" for place in range(self.outputs)]
        node = om.Node(self.op_type, names, outputs, self.attributes, name=f"/layer/{self.op_type}")
        imports, functions = [om.OpsetImport("", self.opset)], []
        if in_function:
            given = [info.name for info in infos]
            fields = {"inputs": given, "outputs": outputs, "opset_imports": imports}
            functions = [om.Function(name="F", domain="local", nodes=[node], **fields)]
            node = om.Node("F", given, outputs, domain="local", name=f"{node.name}/call")
            imports = [*imports, om.OpsetImport("local", 1)]
        graph = om.Graph([node], "g", infos, [om.ValueInfo(name) for name in outputs])
        return om.Model(graph=graph, ir_version=11, opset_imports=imports, functions=functions)

    def lowered(self, target, in_function=False):
        """The converted model, which is valid, keeps the scope, and infers as well as before."""
        result = om.infer_shapes(om.convert_opset(self.model(in_function), target))
        assert om.check(result, shapes=True) == []
        onnx.checker.check_model(om.dumps(result), full_check=True)
        names = [node.name for node in om.walk(result, om.Node)]
        assert len(set(names)) == len(names)
        assert all(name.startswith(f"/layer/{self.op_type}") for name in names)
        expected = om.infer_shapes(self.model()).graph.outputs
        for found, wanted in zip(result.graph.outputs, expected, strict=True):
            assert found.dtype == wanted.dtype
            for size, known in zip(found.shape, wanted.shape, strict=True):
                assert size == known or known is None or str(known).startswith("unk")
        return result

    def feeds(self, **sizes):
        rng, feeds = np.random.default_rng(0), {}
        for info in self.model().graph.inputs:
            shape = [sizes.get(size, size) for size in info.shape]
            if info.dtype in ("bool", "int64"):
                numbers = rng.integers(0, 3, shape)
            else:
                numbers = rng.standard_normal(shape)
            feeds[info.name] = np.asarray(numbers).astype(info.dtype.numpy())
        return feeds

    def assert_as_reference(self, lowered, feeds, tolerance, in_runtime=True):
        results = oracle.run(lowered, **feeds) if in_runtime else reference(lowered, feeds)
        for found, expected in zip(results, reference(self.model(), feeds), strict=True):
            assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
            pair = found.astype(np.float64), expected.astype(np.float64)
            np.testing.assert_allclose(*pair, atol=tolerance, rtol=tolerance)
