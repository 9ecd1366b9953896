"""The signatures of the standard's operators and of onnxruntime's, read on first use.

A row of the table is a version of an operator: since which opset, the fewest inputs and
outputs, then inputs, outputs and attributes as `name:type:mark`, the index of each type
variable's set of types, and the attributes' defaults. The marks are `?` (optional), `*`
(variadic) and `**` (variadic, of mixed types). A row with only a version says that the operator
was withdrawn then.
"""

from __future__ import annotations

import difflib
import functools
from collections.abc import Iterable
from typing import Any, NamedTuple

from onnxmodel.ir.enums import AttributeType
from onnxmodel.ops import special
from onnxmodel.ops.generated_data import table
from onnxmodel.ops.opsets import STANDARD_DOMAINS

ANY_TYPE: frozenset[str] = frozenset()
"""As what a parameter allows, this sets no limit."""
INTERNAL_PREFIX = "__"
"""ONNX lets any node have attributes whose names start like this."""


class Parameter(NamedTuple):
    """An input or an output. Those with one `variable` have one type, out of those `allowed`."""

    name: str
    variable: str
    mark: str
    allowed: frozenset[str]


class Signature(NamedTuple):
    """One version of an operator. `required` names attributes."""

    name: str
    since: int
    min_inputs: int
    min_outputs: int
    inputs: tuple[Parameter, ...]
    outputs: tuple[Parameter, ...]
    attributes: dict[str, AttributeType]
    required: tuple[str, ...]
    defaults: dict[str, Any]
    domain: str
    is_standard: bool

    @property
    def standard_name(self) -> str:
        """Empty for a namesake from elsewhere, which means something else."""
        return self.name if self.is_standard else ""


def at(parameters: tuple[Parameter, ...], index: int) -> Parameter:
    """The parameter that a position belongs to; a variadic one takes all the rest."""
    return parameters[index] if index < len(parameters) else parameters[-1]


def takes_vector(signature: Signature, parameter: Parameter) -> bool:
    """Whether an input must have rank 1, even when it holds one number."""
    if signature.is_standard:
        return special.is_vector_input(signature.name, parameter.name)
    return special.is_runtime_vector_input(signature.domain, signature.name, parameter.name)


def input_count_problem(signature: Signature, count: int) -> str:
    """What is wrong with having that many inputs, if anything is."""
    return _count_problem("input", count, signature.min_inputs, signature.inputs)


def output_count_problem(signature: Signature, count: int) -> str:
    if signature.standard_name in special.ONE_OR_ALL_OUTPUTS and 1 < count < len(signature.outputs):
        return f"takes 1 or {len(signature.outputs)} outputs, but has {count}"
    return _count_problem("output", count, signature.min_outputs, signature.outputs)


def _count_problem(what: str, count: int, least: int, parameters: tuple[Parameter, ...]) -> str:
    most = len(parameters)
    is_endless = most > 0 and "*" in parameters[-1].mark
    if least <= count and (is_endless or count <= most):
        return ""
    if is_endless:
        wanted = f"{least} or more {what}s"
    elif least < most:
        wanted = f"{least} to {most} {what}s"
    else:
        wanted = f"1 {what}" if least == 1 else f"{least} {what}s"
    names = ", ".join(parameter.name for parameter in parameters)
    return f"takes {wanted} ({names}), but has {count}"


def nearest(name: str, known: Iterable[str], likeness: float = 0.6) -> str:
    """A suggestion to end a message with, if some known name is close."""
    by_lower = {candidate.lower(): candidate for candidate in known}
    close = difflib.get_close_matches(name[:80].lower(), by_lower, 1, likeness)
    return f"; did you mean {by_lower[close[0]]!r}?" if close else ""


def near_miss(name: str, known: Iterable[str]) -> str:
    """As `nearest`, but only for a name that is more likely mistyped than another's."""
    return nearest(name, known, likeness=0.9)


def _rows(domain: str, name: str, is_standard: bool = True) -> list[Any]:
    rows: list[Any] = table(is_standard)["operators"].get(f"{domain}:{name}", [])
    return rows


def operator_names(*domains: str, is_standard: bool = True) -> list[str]:
    pairs = (key.split(":") for key in table(is_standard)["operators"])
    return [name for domain, name in pairs if domain in domains]


@functools.cache
def newest_versions(is_standard: bool) -> dict[str, int]:
    """For each domain, the last opset in which an operator came or changed."""
    newest: dict[str, int] = {}
    for key, rows in table(is_standard)["operators"].items():
        domain = key.partition(":")[0]
        newest[domain] = max(newest.get(domain, 0), rows[-1][0])
    return newest


def exists(domain: str, name: str) -> bool:
    """Whether any opset has the operator."""
    return bool(_rows(domain, name))


def versions(domain: str, name: str) -> tuple[int, ...]:
    """The opsets at which an operator came, changed or was withdrawn."""
    return tuple(row[0] for row in _rows(domain, name))


@functools.lru_cache(maxsize=4096)
def find(domain: str, name: str, opset: int, is_standard: bool = True) -> Signature | None:
    """The operator's signature at an opset, or `None` if it has none there."""
    rows = [row for row in _rows(domain, name, is_standard) if row[0] <= opset]
    # It came later, or has been withdrawn.
    if not rows or len(rows[-1]) == 1:
        return None
    since, min_inputs, min_outputs, inputs, outputs, attributes, variables, defaults = rows[-1]
    sets = table(is_standard)["type_sets"]
    type_sets = {variable: sets[index] for variable, index in variables.items()}
    described = [item.split(":") for item in attributes.split()]
    return Signature(
        name,
        since,
        min_inputs,
        min_outputs,
        inputs=_parameters(inputs, type_sets),
        outputs=_parameters(outputs, type_sets),
        attributes={key: AttributeType(kind) for key, kind, _ in described},
        required=tuple(key for key, _, mark in described if not mark),
        defaults={key: tuple(x) if isinstance(x, list) else x for key, x in defaults.items()},
        domain=domain,
        is_standard=is_standard,
    )


def _parameters(text: str, type_sets: dict[str, str]) -> tuple[Parameter, ...]:
    parameters = []
    for item in text.split():
        name, variable, mark = item.split(":")
        allowed = type_sets.get(variable, variable)  # a lone type stands in place of a variable
        parameters.append(Parameter(name, variable, mark, frozenset(allowed.split())))
    return tuple(parameters)


@functools.lru_cache(maxsize=4096)
def why_missing(domain: str, name: str, opset: int) -> str:
    """Why `find` gave nothing."""
    rows, where = _rows(domain, name), f"opset {opset} of {domain or 'ai.onnx'}"
    if not rows:
        return f"there is no operator {name!r}{nearest(name, operator_names(*STANDARD_DOMAINS))}"
    if later := [row[0] for row in rows if row[0] > opset and len(row) > 1]:
        return f"{name} is not in {where}; it needs opset {later[0]}"
    return f"{name} is not in {where}; it was withdrawn at opset {rows[-1][0]}"
