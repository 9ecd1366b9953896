"""A model at a glance, as data, text or HTML. No weights are read."""

from __future__ import annotations

import collections
import heapq
import html
from typing import Any

from onnxmodel.ir.graph import Graph, Node, ValueInfo
from onnxmodel.ir.model import Model
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.traversal import walk
from onnxmodel.views import text

_ROWS_IN_HTML = 30


def summary(model: Model) -> dict[str, Any]:
    """Counts cover subgraphs and functions; parameters are the elements of all stored tensors."""
    graph, tensors = model.graph or Graph(), list(walk(model, Tensor))
    operators = collections.Counter(map(text.operator, walk(model, Node)))
    defaults = {tensor.name for tensor in graph.initializers}

    def port(info: ValueInfo) -> dict[str, Any]:
        return {"name": info.name, "type": text.value_type(info.type)}

    return {
        "name": graph.name,
        "ir_version": model.ir_version,
        "opsets": {x.domain or "ai.onnx": x.version for x in model.opset_imports},
        "producer": f"{model.producer_name} {model.producer_version}".strip(),
        "inputs": [port(info) for info in graph.inputs if info.name not in defaults],
        "outputs": [port(info) for info in graph.outputs],
        "nodes": operators.total(),
        "functions": len(model.functions),
        "operators": dict(sorted(operators.items(), key=lambda item: (-item[1], item[0]))),
        "parameters": sum(tensor.size for tensor in tensors),
        "parameter_bytes": sum(tensor.nbytes for tensor in tensors),
        "largest_tensors": [
            {"name": t.name, "type": text.tensor_type(t), "bytes": t.nbytes}
            for t in heapq.nlargest(5, tensors, key=lambda tensor: tensor.nbytes)
        ],
    }


def _sections(model: Model) -> dict[str, list[tuple[str, str]]]:
    facts = summary(model)
    overview = {
        "graph": facts["name"],
        "IR version": facts["ir_version"],
        "opsets": ", ".join(f"{domain} {version}" for domain, version in facts["opsets"].items()),
        "producer": facts["producer"],
        "nodes": f"{facts['nodes']:,}",
        "functions": facts["functions"],
        "parameters": f"{facts['parameters']:,} ({text.size(facts['parameter_bytes'])})",
    }
    sections = {
        "Model": [(key, value) for key, value in overview.items() if value],
        "Inputs": [(port["name"], port["type"]) for port in facts["inputs"]],
        "Outputs": [(port["name"], port["type"]) for port in facts["outputs"]],
        "Operators": list(facts["operators"].items()),
        "Largest tensors": [
            (t["name"] or "(unnamed)", f"{t['type']}, {text.size(t['bytes'])}")
            for t in facts["largest_tensors"]
        ],
    }
    return {
        title: [(text.printable(key), text.printable(str(value))) for key, value in rows]
        for title, rows in sections.items()
        if rows
    }


def summary_text(model: Model) -> str:
    lines = []
    for title, rows in _sections(model).items():
        width = min(max(len(key) for key, _ in rows), 60)
        lines += [title, *(f"  {key:{width}}  {value}" for key, value in rows)]
    return "\n".join(lines)


def summary_html(model: Model) -> str:
    def cell(content: str) -> str:
        # Notebooks typeset text between dollar signs, except inside <code>.
        return f'<td style="text-align:left"><code>{html.escape(content[:300])}</code></td>'

    lines = []
    for title, rows in _sections(model).items():
        lines.append(f'<tr><th colspan="2" style="text-align:left">{title}</th></tr>')
        lines += [f"<tr>{cell(key)}{cell(value)}</tr>" for key, value in rows[:_ROWS_IN_HTML]]
        if len(rows) > _ROWS_IN_HTML:
            lines.append(f"<tr>{cell(f'{len(rows) - _ROWS_IN_HTML} more')}</tr>")
    return "\n".join(["<table>", *lines, "</table>"])
