"""What a summary is made of."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from attrs import frozen

from onnxmodel.comparing.difference import Difference
from onnxmodel.ops.signatures import nearest

PARTS = ("interface", "opsets", "nodes", "weights", "metadata")


class Change(NamedTuple):
    """Something that the two models have differently. `None` is for the one that lacks it."""

    name: str
    a: Any
    b: Any


@frozen
class Finding:
    """One change between two models, with every place where it was made.

    Attributes:
        part: `interface`, `opsets`, `nodes`, `weights` or `metadata`.
        subject: An operator, or what else has changed, such as `input`, `tensor` or `model`.
        what: An attribute or a field; or `added`, `removed`, `operator`, `values`, `input 1`.
        before: The first model's value as short text. It is empty for what was added or
            removed whole, and where the places have different values.
        after: The second model's.
        names: The nodes, tensors or values. A node with no name goes by its first output.

    Examples:
        >>> g = om.GraphBuilder()
        >>> g.output(g.op.Relu(g.input("x", "float32", [2])), "y")
        >>> (finding,) = om.diff_summary(g.model(), g.model(model_version=2)).findings
        >>> finding.part, finding.what, finding.before, finding.after
        ('metadata', 'model_version', '0', '2')
    """

    part: str
    subject: str
    what: str
    before: str = ""
    after: str = ""
    names: tuple[str, ...] = ()


@frozen(kw_only=True)
class Facts:
    """The fields of `DiffSummary`, which describes them. They are the keys of its JSON."""

    changed: list[str]
    unchecked: dict[str, str]
    findings: list[Finding]
    inputs: list[Change]
    outputs: list[Change]
    opsets: list[Change]
    operators: list[Change]
    bytes_by_type: list[Change]
    weights: list[Difference]
    compared: int
    uncompared: list[int]
    kinds: dict[str, int]
    left_out: dict[str, int]
    ignored: list[str]
    rtol: float
    atol: float
    names: bool
    without_names: int | None


def checked_parts(parts: Iterable[str]) -> list[str]:
    """The parts of a gate, each once. A gate of no parts would pass anything, so it is refused."""
    chosen, known = list(dict.fromkeys(parts)), ", ".join(PARTS)
    if not chosen:
        raise ValueError(f"name at least one of {known}")
    for part in chosen:
        if part not in PARTS:
            raise ValueError(f"{part!r} is not one of {known}{nearest(str(part), PARTS)}")
    return chosen
