"""A model at a glance, as data, text or HTML. No large weight is read."""

from __future__ import annotations

import collections
import heapq
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from attrs import frozen

from onnxmodel.edit.dims import with_dims
from onnxmodel.files.external.linking import location_of
from onnxmodel.ir.blob import Blob
from onnxmodel.ir.graph import Graph, Node, ValueInfo
from onnxmodel.ir.internals import link_of
from onnxmodel.ir.model import Model
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.traversal import walk
from onnxmodel.operator_table.current import current_table
from onnxmodel.views import text
from onnxmodel.views.operations import operations
from onnxmodel.views.sections import Sections, as_html, as_text

_LONGEST_TEXT = 100
_PRESENCE = {True: "present", False: "MISSING or incomplete", None: "not looked for"}


@frozen(kw_only=True)
class Summary:
    """A model at a glance. `str` gives what `info` prints, and `attrs.asdict` its JSON.

    Attributes:
        name: The main graph's name.
        ir_version: The version of the ONNX file format.
        opsets: The version of each domain that is imported.
        producer: The name and version of the program that made the model.
        inputs: The `name` and `type` of each that has no default.
        outputs: The `name` and `type` of each.
        nodes: How many nodes there are, with those of subgraphs and functions.
        functions: How many functions the model defines.
        operators: How many nodes are of each operator, most first.
        parameters: The elements of all stored tensors.
        parameter_bytes: Their size in bytes.
        largest_tensors: The `name`, `type` and `bytes` of the five largest.
        bytes_by_type: The bytes stored of each data type.
        metadata: The model's `metadata_props`.
        doc_string: The model's own description.
        data_files: The `location` of each, its `tensors` and their `bytes`, and whether all of
            those were `present` on loading; `None` if the model's folder is not known.
        domains: How many nodes are of each domain, be it imported or not.
        macs: Multiply-accumulates by operator, as numbers or as expressions in the inputs' symbols.
        total_macs: Their sum.
        uncounted: By operator, the nodes that `macs` leaves out, since their work is not known.

    Examples:
        >>> g = om.GraphBuilder()
        >>> w = g.initializer(np.ones((16, 16), "float32"), "w")
        >>> g.output(g.input("x", "float32", ["batch", 16]) @ w, "y")
        >>> facts = om.summary(g.model())
        >>> facts.operators, facts.total_macs
        ({'MatMul': 1}, '256*batch')
    """

    name: str
    ir_version: int
    opsets: dict[str, int]
    producer: str
    inputs: list[dict[str, str]]
    outputs: list[dict[str, str]]
    nodes: int
    functions: int
    operators: dict[str, int]
    parameters: int
    parameter_bytes: int
    largest_tensors: list[dict[str, Any]]
    bytes_by_type: dict[str, int]
    metadata: dict[str, str]
    doc_string: str
    data_files: list[dict[str, Any]]
    domains: dict[str, int]
    macs: dict[str, int | str]
    total_macs: int | str
    uncounted: dict[str, int]

    def __str__(self) -> str:
        return as_text(_sections(self))

    def _repr_html_(self) -> str:
        return as_html(_sections(self))


def summary(model: Model, dims: Mapping[str, int | str] | None = None) -> Summary:
    """Return what a model card needs. Counts cover subgraphs and functions.

    Args:
        model: The model. None of its large weights is read.
        dims: Sizes for some of its symbols, such as `{"batch": 1}`.

    Returns:
        The facts. Print them, or read them as attributes.

    Raises:
        BuildError: The model has no such symbol.

    Examples:
        >>> g = om.GraphBuilder()
        >>> w = g.initializer(np.ones((16, 16), "float32"), "w")
        >>> g.output(g.input("x", "float32", ["batch", 16]) @ w, "y")
        >>> facts = om.summary(g.model(), dims={"batch": 2})
        >>> facts.parameters, facts.total_macs
        (256, 512)
    """
    if not isinstance(model, Model):
        raise TypeError(f"expected a Model, got {type(model).__name__}")
    table = current_table()
    model = with_dims(model, dims, table) if dims else model
    graph, tensors = model.graph or Graph(), list(walk(model, Tensor))
    nodes, work = list(walk(model, Node)), operations(model, table)
    defaults = {tensor.name for tensor in graph.initializers}
    opsets = {x.domain or "ai.onnx": x.version for x in model.opset_imports}
    used = _totals((node.domain or "ai.onnx", 1) for node in nodes)
    return Summary(
        name=graph.name,
        ir_version=model.ir_version,
        opsets=opsets,
        producer=f"{model.producer_name} {model.producer_version}".strip(),
        inputs=[_port(info) for info in graph.inputs if info.name not in defaults],
        outputs=[_port(info) for info in graph.outputs],
        nodes=len(nodes),
        functions=len(model.functions),
        operators=_totals((text.operator(node), 1) for node in nodes),
        parameters=sum(tensor.size for tensor in tensors),
        parameter_bytes=sum(tensor.nbytes for tensor in tensors),
        largest_tensors=[
            {"name": t.name, "type": text.tensor_type(t), "bytes": t.nbytes}
            for t in heapq.nlargest(5, tensors, key=lambda tensor: tensor.nbytes)
        ],
        bytes_by_type=_totals((str(tensor.dtype), tensor.nbytes) for tensor in tensors),
        metadata={entry.key: entry.value for entry in model.metadata_props},
        doc_string=model.doc_string,
        data_files=_data_files(tensors),
        domains=dict.fromkeys(opsets, 0) | used,
        macs=work.by_operator,
        total_macs=work.total,
        uncounted=work.uncounted,
    )


def _port(info: ValueInfo) -> dict[str, str]:
    return {"name": info.name, "type": text.value_type(info.type)}


def _totals(amounts: Iterable[tuple[str, int]]) -> dict[str, int]:
    """The sum for each key, largest first."""
    totals = collections.Counter[str]()
    for key, amount in amounts:
        totals[key] += amount
    return dict(sorted(totals.items(), key=lambda item: (-item[1], item[0])))


def _data_files(tensors: list[Tensor]) -> list[dict[str, Any]]:
    held: dict[str, list[Tensor]] = {}
    for tensor in tensors:
        if tensor.data_location:
            held.setdefault(location_of(tensor), []).append(tensor)
    return [
        {
            "location": location,
            "tensors": len(inside),
            "bytes": sum(tensor.nbytes for tensor in inside),
            "present": _is_present(inside),
        }
        for location, inside in held.items()
    ]


def _is_present(tensors: list[Tensor]) -> bool | None:
    links = [link_of(tensor) for tensor in tensors]
    return None if links[0] is None else all(isinstance(link, Blob) for link in links)


def _sections(facts: Summary) -> Sections:
    overview = {
        "graph": facts.name,
        "IR version": facts.ir_version,
        "opsets": ", ".join(f"{domain} {version}" for domain, version in facts.opsets.items()),
        "producer": facts.producer,
        "doc": text.clipped(facts.doc_string, _LONGEST_TEXT),
        "nodes": f"{facts.nodes:,}",
        "functions": facts.functions,
        "parameters": f"{facts.parameters:,} ({text.size(facts.parameter_bytes)})",
    }
    return {
        "Model": [(key, value) for key, value in overview.items() if value],
        "Inputs": [(port["name"], port["type"]) for port in facts.inputs],
        "Outputs": [(port["name"], port["type"]) for port in facts.outputs],
        "Metadata": [
            (key, text.clipped(value, _LONGEST_TEXT)) for key, value in facts.metadata.items()
        ],
        "Domains": [(domain, _use_of(domain, facts)) for domain in facts.domains],
        "Operators": list(facts.operators.items()),
        "Multiply-accumulates": list(_work(facts)),
        "Bytes by data type": [(key, text.size(size)) for key, size in facts.bytes_by_type.items()],
        "Data files": [
            (x["location"], f"{text.size(x['bytes'])}, {_PRESENCE[x['present']]}")
            for x in facts.data_files
        ],
        "Largest tensors": [
            (t["name"] or "(unnamed)", f"{t['type']}, {text.size(t['bytes'])}")
            for t in facts.largest_tensors
        ],
    }


def _use_of(domain: str, facts: Summary) -> str:
    if not (count := facts.domains[domain]):
        return "imported, but not used"
    nodes = "1 node" if count == 1 else f"{count:,} nodes"
    return nodes if domain in facts.opsets else f"{nodes}, but not imported"


def _count(count: int | str) -> str:
    if isinstance(count, int):
        return f"{count:,}"
    return count if len(count) <= 2 * _LONGEST_TEXT else "too long a formula; give the sizes"


def _work(facts: Summary) -> Iterator[tuple[str, object]]:
    yield from ((operator, _count(count)) for operator, count in facts.macs.items())
    if len(facts.macs) > 1:
        yield "total counted" if facts.uncounted else "total", _count(facts.total_macs)
    if facts.uncounted:
        nodes = ", ".join(f"{count} {operator}" for operator, count in facts.uncounted.items())
        yield "not counted", f"{nodes}, whose work depends on data or is not known"
