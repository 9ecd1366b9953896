"""Which opsets a model under construction uses."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Iterator, Mapping

from onnxmodel.errors import BuildError
from onnxmodel.ir.graph import Node
from onnxmodel.ir.record import Record
from onnxmodel.ir.traversal import walk
from onnxmodel.ops import signatures
from onnxmodel.ops.opsets import ML, STANDARD_DOMAINS, canonical_domain, newest_opset, release_of
from onnxmodel.ops.signatures import Signature

DEFAULT_OPSET = 21
"""Settled: runtimes have supported it since 2024. It stays, so that programs keep their output."""


class MissingOperatorError(BuildError):
    """The operator exists, but not in the opset that is being built for."""


class UnknownOperatorError(BuildError, AttributeError):
    """An `AttributeError` as well, so that `hasattr` works."""


def _ml_versions_for(opset: int) -> list[int]:
    return list(range(1, release_of("", opset).ml_opset + 1))


class Opsets(Mapping[str, int]):
    """The versions that each domain may still have.

    Most are fixed at once. `ai.onnx.ml`, unless it is given, starts as every version up to
    the one released with the main opset, and narrows as its operators are used.
    """

    def __init__(self, opset: int, others: Mapping[str, int]) -> None:
        self.choices = {ML: _ml_versions_for(opset)}
        self._assumed: set[str] = set()  # the domains whose version nobody has stated
        for domain, version in {"": opset, **others}.items():
            domain = canonical_domain(domain)
            standard = domain in STANDARD_DOMAINS
            newest = newest_opset(domain) if standard else 2**63 - 1
            if not isinstance(version, numbers.Integral) or not 1 <= version <= newest:
                raise BuildError(
                    f"{domain or 'ai.onnx'} has opsets 1 to {newest}, not {version!r:.60}"
                )
            self.choices[domain] = [version]

    def __getitem__(self, domain: str) -> int:
        return self.choices[domain][-1]

    def __iter__(self) -> Iterator[str]:
        return iter(self.choices)

    def __len__(self) -> int:
        return len(self.choices)

    def adopt(self, versions: Mapping[str, int]) -> None:
        """Take the opsets of a model, which may be newer than any that we know."""
        self.choices = {"": self.choices[""], **{key: [x] for key, x in versions.items()}}
        self.choices.setdefault(ML, _ml_versions_for(self[""]))

    def fix(self, domain: str, version: int | None) -> None:
        """Settle a domain's version. With `None`, only see to it that the domain has one."""
        if version is None:
            if domain not in self.choices:
                self._assumed.add(domain)
                self.choices[domain] = [1]
            return
        self._assumed.discard(domain)
        choices = self.choices.setdefault(domain, [version or 1])
        if version not in choices:
            raise BuildError(f"this model uses opset {choices[-1]} of {domain!r}, not {version}")
        self.choices[domain] = [version]

    def is_open(self, domain: str) -> bool:
        """Whether nobody has stated the domain's version, so that it may still rise."""
        return domain not in self.choices or domain in self._assumed

    def reach(self, domain: str, version: int) -> None:
        """Raise a domain to the version that an operator needs, unless its version was stated."""
        if self.is_open(domain):
            self._assumed.add(domain)
            self.choices[domain] = [max([version, *self.choices.get(domain, ())])]

    def signature(self, domain: str, op_type: str) -> Signature | None:
        """The operator's signature; `None` if its domain is not a standard one."""
        for version in reversed(self.choices[domain]):
            if signature := signatures.find(domain, op_type, version):
                return signature
        if domain in STANDARD_DOMAINS:
            kind = MissingOperatorError if signatures.exists(domain, op_type) else BuildError
            raise kind(signatures.why_missing(domain, op_type, self[domain]))
        return None

    def narrow(self, domain: str, signature: Signature) -> bool:
        """Keep the versions at which an operator has this signature, if there are any."""
        found = ((v, signatures.find(domain, signature.name, v)) for v in self.choices[domain])
        fitting = [version for version, other in found if other and other.since == signature.since]
        self.choices[domain] = fitting or self.choices[domain]
        return bool(fitting)

    def imports(self, users: Iterable[Record]) -> dict[str, int]:
        """The imports that the nodes in `users` need."""
        spelled = {node.domain for user in users for node in walk(user, Node)}
        used = set(map(canonical_domain, spelled))
        for domain in used:
            self.fix(domain, None)
        return {domain: self[domain] for domain in sorted({"", *used})}
