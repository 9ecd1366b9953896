"""Domains, and the opsets that a model or a function has of them."""

from __future__ import annotations

from onnxmodel.ir.model import Function, Model
from onnxmodel.ops.table import table

ML = "ai.onnx.ml"
STANDARD_DOMAINS = ("", ML)

CLOSED_DOMAINS = (*STANDARD_DOMAINS, "ai.onnx.training")
"""These hold the specification's operators, and nothing else."""

PREVIEW_DOMAINS = ("ai.onnx.preview", "ai.onnx.preview.training")
"""These hold the specification's operators, and any function that a model puts there."""

OPSET_IMPORTS_SINCE = 3
"""The IR version that added opset imports. Before it there was only opset 1."""


def canonical_domain(domain: str) -> str:
    return "" if domain == "ai.onnx" else domain


def opsets_of(owner: Model | Function) -> dict[str, int]:
    """The version of each domain, which a model from before opset imports only implies."""
    predates_imports = isinstance(owner, Model) and 0 < owner.ir_version < OPSET_IMPORTS_SINCE
    if predates_imports and not owner.opset_imports:
        return {"": 1}
    return {canonical_domain(x.domain): x.version for x in owner.opset_imports}


def newest_opset(domain: str) -> int:
    return int(table()["releases"][-1][2 if domain == ML else 1])


def opset_problem(domain: str, version: int) -> str:
    """Why a model cannot import this version, if it cannot."""
    domain = canonical_domain(domain)
    if not -(2**31) <= version < 2**31:
        return f"the opset {version} does not fit in the 32 bits that readers have for it"
    if domain in STANDARD_DOMAINS and version > newest_opset(domain):
        name = domain or "ai.onnx"
        return f"the newest known opset of {name} is {newest_opset(domain)}, not {version}"
    return ""


def release_of(domain: str, opset: int) -> tuple[int, int, int]:
    """The IR version, opset and ML opset of the first release that had an opset."""
    column = 2 if domain == ML else 1
    releases = table()["releases"]
    ir, main, ml = next((row for row in releases if row[column] >= opset), releases[-1])
    return ir, main, ml
