"""Rules that a sound model may break, which a team sets for what it ships."""

from __future__ import annotations

import collections
from collections.abc import Collection, Iterator

from onnxmodel.analysis.functions import function_key, functions_of
from onnxmodel.checking.problem import Problem
from onnxmodel.errors import ExternalDataError, join_path
from onnxmodel.files.external.linking import check_checksums
from onnxmodel.ir.graph import Node
from onnxmodel.ir.model import Function, Model
from onnxmodel.ir.traversal import locate, walk
from onnxmodel.ops.opsets import canonical_domain


def newer_opsets(model: Model, most: int) -> Iterator[Problem]:
    owners: list[tuple[str, Model | Function]] = [("", model)]
    owners += [(f"functions[{i}]", function) for i, function in enumerate(model.functions)]
    for path, owner in owners:
        for index, entry in enumerate(owner.opset_imports):
            if not canonical_domain(entry.domain) and entry.version > most:
                place = join_path(path, f"opset_imports[{index}]")
                yield Problem(place, f"the opset is {entry.version}, and at most {most} is allowed")


def other_domains(model: Model, allowed: Collection[str]) -> Iterator[Problem]:
    """One problem for each domain, at its first node. A call of a local function is none."""
    functions, permitted = functions_of(model), {"", *map(canonical_domain, allowed)}

    def is_foreign(node: Node) -> bool:
        return (
            canonical_domain(node.domain) not in permitted and function_key(node) not in functions
        )

    counts = collections.Counter(node.domain for node in walk(model, Node) if is_foreign(node))
    for path, node in locate(model, Node) if counts else ():
        if is_foreign(node) and (count := counts.pop(node.domain, 0)):
            others = f" and {count - 1} more" if count > 1 else ""
            yield Problem(
                path, f"the domain {node.domain!r} of {node.op_type}{others} is not allowed"
            )


def wrong_checksums(model: Model) -> Iterator[Problem]:
    try:
        check_checksums(model)
    except ExternalDataError as error:
        yield Problem("", str(error))
