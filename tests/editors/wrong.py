"""Mistakes, which type checkers must catch."""

import onnxmodel as om

a_type = om.TensorType("float32", [4])
node = om.Node("Relu", ["x"], ["y"])
graph = om.Graph([node])
model = om.Model(graph)

om.Graph([a_type])  # wrong
om.Graph(inputs=["x"])  # wrong
om.Graph(initializers=[node])  # wrong
om.Model(functions=[graph])  # wrong
om.Model(node)  # wrong
om.Model(opset_imports={"": "21"})  # wrong
om.Function("F", nodes=[graph])  # wrong
om.ValueInfo("x", "float32")  # wrong
om.SequenceType("float32")  # wrong
om.SequenceValue("tensor", tensors=[node])  # wrong
om.OpsetImport("", "21")  # wrong
print(model.graph.node)  # wrong
print(model.graph.inputs[0].type.dims)  # wrong
print(dict(model.opset_imports)[""].upper())  # wrong

g = om.GraphBuilder()
x = g.input("x", "float32", [4])
print(g.op.Split(x, num_outputs=2) + 1)  # wrong
print(g.op.Dropout(x, outputs=2).shape)  # wrong
print(g.op.LayerNormalization(x, x).shap)  # wrong
print(g.op.If(x, then_branch=lambda: x, else_branch=lambda: x).shap)  # wrong
print(g.op.Loop(3, True, x, body=lambda i, going, y: (going, y, y)).shap)  # wrong
print(g.ort.MatMulNbits(x, x, x, K=4, N=4, block_size=16))  # wrong
print(g.ort.MatMulNBits(x, x, x, K=4, N=4, blocksize=16))  # wrong
print(g.ort.QuickGelu(x, alpha="1"))  # wrong
print(g.ort.Unique(x).shape)  # wrong
