"""How a file enters its operators in the table.

Signatures are generated. All else comes from a `Family`, which first lists its operators, each
with the newest version that someone has compared with the code in that file. A later version gets
its signature and nothing more, so that it is never taken for the old one.

    family = Family("Det-22 Gemm-29")

    @family.rule("Det")
    def _determinant(site): ...

    family.cost("Gemm")(product_cost)  # the same kind of call, for a function that exists
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any, TypeVar

from onnxmodel.inference.definitions import (
    BodyInputs,
    ControlRule,
    Cost,
    Definition,
    Rule,
    Source,
    Trait,
    TypeRule,
)
from onnxmodel.inference.kernels import ALL, NONE, Compute, Kernel
from onnxmodel.inference.node_site import Site, UnknownError
from onnxmodel.inference.sizes import Size
from onnxmodel.ops import signatures

R = TypeVar("R", bound=Rule)
T = TypeVar("T", bound=TypeRule)
C = TypeVar("C", bound=Compute)
W = TypeVar("W", bound=Cost)


class Family:
    """Some operators of one domain. Each method takes their names, with spaces between.

    Args:
        operators: Each as `Name-version`, with the newest version that has been reviewed.
    """

    def __init__(self, operators: str, domain: str = "") -> None:
        self.domain = domain
        pairs = (operator.rpartition("-") for operator in operators.split())
        self.reviewed = {name: int(version) for name, _, version in pairs}
        self.parts: dict[str, dict[str, Any]] = {x: {"traits": Trait.NONE} for x in self.reviewed}

    def mark(self, names: str, traits: Trait) -> None:
        for name in names.split():
            self.parts[name]["traits"] |= traits

    def scalars(self, names: str, *places: int) -> None:
        """These inputs hold one number."""
        self._setter(names, "scalars")(places)

    def control(self, name: str, rule: ControlRule, body_inputs: BodyInputs | None = None) -> None:
        self.parts[name] |= {"control": rule, "body_inputs": body_inputs}

    def rule(self, names: str) -> Callable[[R], R]:
        """Decorate the shape rule. It may count on the run succeeding."""
        return self._setter(names, "rule")

    def types(self, names: str) -> Callable[[T], T]:
        """Decorate what gives the data types of the outputs that the signature leaves open."""
        return self._setter(names, "types")

    def kernel(self, names: str, reads: slice = ALL, moves: slice = NONE) -> Callable[[C], C]:
        """Decorate a kernel that is exact. `Kernel` explains `reads` and `moves`."""

        def enter(compute: C) -> C:
            self._setter(names, "kernel")(Kernel(compute, reads, moves))
            return compute

        return enter

    def rounding(self, names: str) -> Callable[[C], C]:
        """Decorate a kernel for floats that may differ from a runtime's in the last bits."""
        return self._setter(names, "rounding")

    def cost(self, names: str) -> Callable[[W], W]:
        """Decorate what counts the multiply-accumulates of products and convolutions."""
        return self._setter(names, "cost")

    def uncounted(self, names: str) -> None:
        """These have such work, which nothing counts. A summary lists them."""
        self.cost(names)(_unknown_cost)

    def _setter(self, names: str, part: str) -> Callable[[Any], Any]:
        def enter(value: Any) -> Any:
            for name in names.split():
                self.parts[name][part] = value
            return value

        return enter


def _unknown_cost(site: Site) -> Size:
    raise UnknownError


def families_in(*modules: ModuleType) -> list[Family]:
    return [x for module in modules for x in vars(module).values() if isinstance(x, Family)]


class Generated:
    """A catalogue: the generated signatures of a source, each joined with what its family says."""

    def __init__(self, source: Source, families: Iterable[Family]) -> None:
        self._source, self._is_standard = source, source is Source.STANDARD
        self._families = {(x.domain, name): x for x in families for name in x.reviewed}
        self._definitions: dict[tuple[str, str, int], Definition] = {}

    def find(self, domain: str, name: str, opset: int) -> Definition | None:
        signature = signatures.find(domain, name, opset, self._is_standard)
        if signature is None:
            return None
        key, family = (domain, name, signature.since), self._families.get((domain, name))
        if key not in self._definitions:
            is_reviewed = family is not None and signature.since <= family.reviewed[name]
            parts = family.parts[name] if family and is_reviewed else {}
            self._definitions[key] = Definition(signature, self._source, is_reviewed, **parts)
        return self._definitions[key]

    def names(self, domain: str) -> list[str]:
        return signatures.operator_names(domain, is_standard=self._is_standard)

    def newest_opsets(self) -> dict[str, int]:
        return signatures.newest_versions(self._is_standard)
