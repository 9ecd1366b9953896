// A tool as one would first write it, with no guards. `nox -s typescript` compiles and runs it.
import { branching } from "./samples";
import type { Attribute, Graph, Node } from "./complete";
import type { Model } from "./complete";

export function products({ graph }: Model): string[] {
  return graph.nodes
    .filter((node) => node.op_type === "MatMul" && node.name.startsWith("/encoder"))
    .map((node) => `${node.name}: ${node.inputs.map((name) => graph.types[name].shape)}`);
}

function allNodes(graph: Graph): Node[] {
  const inner = (a: Attribute) => (a.type === "graph" ? allNodes(a.value) : []);
  return graph.nodes.flatMap((node) => [node, ...node.attributes.flatMap(inner)]);
}

function report({ graph, opset_imports }: Model) {
  const counts: Record<string, number> = {};
  for (const node of allNodes(graph)) counts[node.op_type] = (counts[node.op_type] || 0) + 1;
  return {
    counts,
    opset: Math.max(...opset_imports.map((x) => x.version)),
    inputs: graph.inputs.map((x) => `${x.name.toUpperCase()} ${x.type.dtype}[${x.type.shape}]`),
    parameters: graph.initializers.map((t) => t.shape.reduce((a, b) => a * b, 1)),
    unnamed: graph.nodes.filter((node) => !node.name.startsWith("/")).length,
    operands: graph.nodes[2].inputs.map((name) => graph.types[name].shape),
  };
}

const found = JSON.stringify(report(branching));
const expected = JSON.stringify({
  counts: { Relu: 1, Exp: 1, Mul: 1, If: 1, Add: 1, Neg: 1, Abs: 1 },
  opset: 21,
  inputs: ["X float32[2,3]", "C bool[]"],
  parameters: [3, 3],
  unnamed: 4,
  operands: [[2, 3], [3]],
});
if (found !== expected) throw new Error(`found ${found}, expected ${expected}`);

// Each of these must fail to compile, as it would not if a type were `any` or `unknown`.
// @ts-expect-error
export const lacksKeys: Node = { op_type: "Relu", inputs: ["x"], outputs: ["y"] };
// @ts-expect-error
export const notANumber: number = branching.graph.types["x"].dtype;
