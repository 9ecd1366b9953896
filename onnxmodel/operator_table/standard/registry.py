"""The table of shape rules, which each family of operators adds to."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias, TypeVar

from onnxmodel.inference.data_types import Known, tensor
from onnxmodel.inference.facts import Dims, Fact
from onnxmodel.inference.node_site import Site
from onnxmodel.ir.data_types import DataType

Outcome: TypeAlias = Dims | Fact | None
"""What a rule says of one output: its shape, a fact if there is more to say, or nothing."""

Rule: TypeAlias = Callable[[Site], Outcome | Sequence[Outcome]]
"""Gives the first output's outcome, or a `list` with that of each."""

TypeRule: TypeAlias = Callable[[Site], list[Known]]
R = TypeVar("R", bound=Rule)

STANDARD: dict[tuple[str, str], Rule] = {}
"""By domain and name. Data types come from the signatures."""

CONTRIBUTED: dict[tuple[str, str], tuple[Rule, TypeRule]] = {}
"""The operators of runtimes, which have no signature and so need a rule for data types too."""


def rule(names: str, domain: str = "") -> Callable[[R], R]:
    """Make a function the rule of some standard operators, in all their versions."""

    def register(function: R) -> R:
        STANDARD.update({(domain, name): function for name in names.split()})
        return function

    return register


def contributed(names: str, types: TypeRule, domain: str = "com.microsoft") -> Callable[[R], R]:
    """Make a function the rule of some operators of onnxruntime."""

    def register(function: R) -> R:
        CONTRIBUTED.update({(domain, name): (function, types) for name in names.split()})
        return function

    return register


def typed_as(*sources: int | DataType) -> TypeRule:
    """For each output, its data type or the index of the input whose type it has."""
    return lambda site: [
        tensor(source) if isinstance(source, DataType) else site.fact(source).type
        for source in sources
    ]
