"""Domains, and the opsets that a model or a function has of them."""

from __future__ import annotations

import functools
from typing import NamedTuple

from onnxmodel.ir.metadata import canonical_domain as canonical_domain
from onnxmodel.ir.model import OPSET_IMPORTS_SINCE as OPSET_IMPORTS_SINCE
from onnxmodel.ir.model import Function, Model
from onnxmodel.ops.generated_data import table

ML = "ai.onnx.ml"
STANDARD_DOMAINS = ("", ML)
MICROSOFT = "com.microsoft"
"""Where onnxruntime has its own operators, but for a few old ones in the default domain."""

CLOSED_DOMAINS = (*STANDARD_DOMAINS, "ai.onnx.training")
"""These hold the specification's operators, and nothing else."""

PREVIEW_DOMAINS = ("ai.onnx.preview", "ai.onnx.preview.training")
"""These hold the specification's operators, and any function that a model puts there."""


class Release(NamedTuple):
    """The versions that came with one release of ONNX."""

    ir_version: int
    opset: int
    ml_opset: int

    def opset_of(self, domain: str) -> int:
        return self.ml_opset if domain == ML else self.opset


@functools.cache
def _releases() -> list[Release]:
    return [Release(*row) for row in table()["releases"]]


def opsets_of(owner: Model | Function) -> dict[str, int]:
    """The version of each domain, which a model from before opset imports only implies."""
    if isinstance(owner, Model):
        return owner.opsets
    return {canonical_domain(x.domain): x.version for x in owner.opset_imports}


def newest_opset(domain: str) -> int:
    return _releases()[-1].opset_of(domain)


@functools.lru_cache(maxsize=256)  # edits ask this of every node
def opset_problem(domain: str, version: int) -> str:
    """Why a model cannot import this version, if it cannot."""
    domain = canonical_domain(domain)
    if not -(2**31) <= version < 2**31:
        return f"the opset {version} does not fit in the 32 bits that readers have for it"
    if domain in STANDARD_DOMAINS and version > newest_opset(domain):
        name = domain or "ai.onnx"
        return f"the newest known opset of {name} is {newest_opset(domain)}, not {version}"
    return ""


def release_of(domain: str, opset: int) -> Release:
    """The first release of ONNX that had an opset, or else the newest."""
    releases = _releases()
    return next((x for x in releases if x.opset_of(domain) >= opset), releases[-1])
