// `nox -s typescript` makes ./onnxmodel from the strict schema, and ./samples from the writer.
import type { Attribute, Model, Tensor, ValueType } from "./onnxmodel";

export function slopes(model: Model): number[] {
  return (model.graph?.nodes ?? [])
    .flatMap((node) => node.attributes ?? [])
    .flatMap((a) => (a.type === "float" && typeof a.value === "number" ? [a.value] : []));
}

export function countNodes(attribute: Attribute): number {
  return attribute.type === "graph" ? (attribute.value?.nodes?.length ?? 0) : 0;
}

export function rank(type: ValueType): number | undefined {
  return type.kind === "tensor" ? type.shape?.length : undefined;
}

export function flags(tensor: Tensor): boolean[] {
  return "values" in tensor && tensor.dtype === "bool" ? tensor.values : [];
}

export function dropIdentities(model: Model): void {
  if (model.graph?.nodes) {
    model.graph.nodes = model.graph.nodes.filter((node) => node.op_type !== "Identity");
  }
}

// Each of these must fail to compile, as it would not if a type were `any` or `unknown`.
// @ts-expect-error
export const notAList: Attribute = { name: "axes", type: "ints", value: 1 };
// @ts-expect-error
export const notAGraph: Attribute = { name: "body", type: "graph", value: { node: [] } };
// @ts-expect-error
export const noKind: ValueType = { dtype: "float32" };
// @ts-expect-error
export const noFormat: Model = { ir_version: 10 };
