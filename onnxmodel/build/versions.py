"""Which opsets a model under construction uses, and the lowest IR version that can hold it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from onnxmodel.build import signatures
from onnxmodel.build.signatures import ML, Signature
from onnxmodel.errors import BuildError
from onnxmodel.ir.graph import Graph, Node, ValueInfo
from onnxmodel.ir.model import Function, Model
from onnxmodel.ir.record import Record
from onnxmodel.ir.sparse import SparseTensor
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.traversal import walk
from onnxmodel.ir.types import OptionalType, SparseTensorType

NEWEST_IR = 14
DEFAULT_OPSET = 21
"""Settled: runtimes have supported it since 2024. It stays, so that programs keep their output."""

_CLASS_SINCE = {SparseTensor: 6, OptionalType: 8, SparseTensorType: 8, Function: 8}
_METADATA = (("metadata_props", 10),)
_FIELD_SINCE: dict[type, tuple[tuple[str, int], ...]] = {
    Model: (("training_infos", 7), ("configurations", 11)),
    Graph: (("quantization_annotations", 5), *_METADATA),
    Function: (("attribute_defaults", 9), ("overload", 10), ("value_infos", 10), *_METADATA),
    Node: (("overload", 10), ("device_configurations", 11), *_METADATA),
    Tensor: _METADATA,
    ValueInfo: _METADATA,
}


def lowest_ir_version(model: Model) -> int:
    standard = [x for x in model.opset_imports if x.domain in signatures.STANDARD_DOMAINS]
    needed = {3, *(signatures.release_of(x.domain, x.version)[0] for x in standard)}
    for obj in walk(model, Record):
        cls = type(obj)
        needed.add(_CLASS_SINCE.get(cls, 0))
        for name, since in _FIELD_SINCE.get(cls, ()):
            if getattr(obj, name):
                needed.add(since)
        if dtype := getattr(obj, "dtype", None):
            needed.add(dtype._facts.since_ir)
        elif isinstance(obj, Graph) and obj.initializers:
            inputs = {info.name for info in obj.inputs}
            needed.add(4 if any(t.name not in inputs for t in obj.initializers) else 0)
    return max(needed)


class Opsets:
    """The versions that each domain may still have.

    Most are fixed at once. `ai.onnx.ml`, unless it is given, starts as every version up to
    the one released with the main opset, and narrows as its operators are used.
    """

    def __init__(self, opset: int, others: Mapping[str, int]) -> None:
        self.choices = {ML: list(range(1, signatures.release_of("", opset)[2] + 1))}
        for domain, version in {"": opset, **others}.items():
            domain = signatures.canonical_domain(domain)
            standard = domain in signatures.STANDARD_DOMAINS
            newest = signatures.newest_opset(domain) if standard else 2**63 - 1
            if not 1 <= version <= newest:
                raise BuildError(f"{domain or 'ai.onnx'} has opsets 1 to {newest}, not {version}")
            self.choices[domain] = [version]

    def __getitem__(self, domain: str) -> int:
        return self.choices[domain][-1]

    def current(self) -> dict[str, int]:
        return {domain: self[domain] for domain in self.choices}

    def fix(self, domain: str, version: int | None) -> None:
        choices = self.choices.setdefault(domain, [version or 1])
        if version is not None and version not in choices:
            raise BuildError(f"this model uses opset {choices[-1]} of {domain!r}, not {version}")
        self.choices[domain] = choices if version is None else [version]

    def signature(self, domain: str, op_type: str) -> Signature | None:
        """The operator's signature; `None` if its domain is not a standard one."""
        for version in reversed(self.choices[domain]):
            if signature := signatures.find(domain, op_type, version):
                return signature
        if domain in signatures.STANDARD_DOMAINS:
            raise BuildError(signatures.why_missing(domain, op_type, self[domain]))
        return None

    def narrow(self, domain: str, signature: Signature) -> bool:
        """Keep the versions at which an operator has this signature, if there are any."""
        found = ((v, signatures.find(domain, signature.name, v)) for v in self.choices[domain])
        fitting = [version for version, other in found if other and other.since == signature.since]
        self.choices[domain] = fitting or self.choices[domain]
        return bool(fitting)

    def imports(self, users: Iterable[Record]) -> dict[str, int]:
        """The imports that the nodes in `users` need."""
        used = {signatures.canonical_domain(n.domain) for user in users for n in walk(user, Node)}
        for domain in used:
            self.fix(domain, None)
        return {domain: self[domain] for domain in sorted({"", *used})}
