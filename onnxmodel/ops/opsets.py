"""Domains, and the opsets that a model or a function has of them."""

from __future__ import annotations

from onnxmodel.ir.model import Function, Model
from onnxmodel.ops.table import table

ML = "ai.onnx.ml"
STANDARD_DOMAINS = ("", ML)


def canonical_domain(domain: str) -> str:
    return "" if domain == "ai.onnx" else domain


def opsets_of(owner: Model | Function) -> dict[str, int]:
    """The version of each domain. Before IR version 3 there were no imports, and only opset 1."""
    if isinstance(owner, Model) and not owner.opset_imports and 0 < owner.ir_version < 3:
        return {"": 1}
    return {canonical_domain(x.domain): x.version for x in owner.opset_imports}


def newest_opset(domain: str) -> int:
    return int(table()["releases"][-1][2 if domain == ML else 1])


def release_of(domain: str, opset: int) -> tuple[int, int, int]:
    """The IR version, opset and ML opset of the first release that had an opset."""
    column = 2 if domain == ML else 1
    releases = table()["releases"]
    ir, main, ml = next((row for row in releases if row[column] >= opset), releases[-1])
    return ir, main, ml
