"""`diff` itself."""

from __future__ import annotations

from collections.abc import Iterable

from onnxmodel.collector import paused_collector
from onnxmodel.comparing import bulk
from onnxmodel.comparing.by_structure import ByStructure
from onnxmodel.comparing.coverage import Coverage
from onnxmodel.comparing.difference import Difference
from onnxmodel.comparing.objects import Comparison
from onnxmodel.comparing.renaming import Renamed
from onnxmodel.errors import warn
from onnxmodel.ir.class_tools.fields import CLASSES
from onnxmodel.ir.internals import slots_of
from onnxmodel.ir.record import Message
from onnxmodel.ops.signatures import nearest


def diff(
    a: Message,
    b: Message,
    rtol: float = 0,
    atol: float = 0,
    *,
    names: bool = True,
    ignore: Iterable[str] = (),
) -> list[Difference]:
    """Return every difference between two objects; by default, none exactly if `a == b`.

    Tensor values and float attributes match if `abs(a - b) <= atol + rtol * abs(b)`, or if
    both are NaN. How a tensor is stored, and whether a default is written out, are ignored.
    Beyond `==`, a tensor also matches the hash that `strip_weights` left of it.

    It warns if it could not read some weights, if an outline has no hash of them, or if two
    model files share one data file. An empty list then says nothing of those weights.

    Args:
        a: The first object.
        b: The second.
        rtol: The relative tolerance.
        atol: The absolute tolerance.
        names: With `False`, nodes and values are matched by what they compute and where they
            sit. Their names and their order then make no difference.
        ignore: Fields to skip wherever they stand, such as `value_infos` or `Node.doc_string`.

    Returns:
        A `Difference` for each, or an empty list.

    Raises:
        TypeError: `a` or `b` is not an object of the model.
        ValueError: A tolerance is negative, or there is no such field to ignore.

    Examples:
        >>> for difference in om.diff(om.Node("Relu", ["x"]), om.Node("Tanh", ["x"])):
        ...     print(difference.path, difference.a, difference.b)
        op_type Relu Tanh
    """
    found, coverage = compare(a, b, rtol, atol, names=names, ignore=ignore)
    for remark in coverage.remarks():
        warn(remark, UserWarning)
    return found


def compare(
    a: Message,
    b: Message,
    rtol: float = 0,
    atol: float = 0,
    *,
    names: bool = True,
    ignore: Iterable[str] = (),
) -> tuple[list[Difference], Coverage]:
    """`diff`, for a caller that tells in its own way what was left out."""
    if not isinstance(a, Message) or not isinstance(b, Message):
        raise TypeError(
            f"expected objects of the model, got {type(a).__name__} and {type(b).__name__}"
        )
    tolerance, skipped = checked_options(rtol, atol, ignore)
    with paused_collector():
        return _walk(a, b, tolerance, skipped, names)


def checked_options(
    rtol: float, atol: float, ignore: Iterable[str]
) -> tuple[bulk.Tolerance, set[tuple[str, str]]]:
    if not (rtol >= 0 and atol >= 0):
        raise ValueError("rtol and atol must be zero or more")
    return bulk.Tolerance(rtol, atol), _fields(ignore)


def _walk(
    a: Message, b: Message, tolerance: bulk.Tolerance, skipped: set[tuple[str, str]], names: bool
) -> tuple[list[Difference], Coverage]:
    """A function of its own, so that what it makes is freed before the collector resumes."""
    comparison = Comparison(tolerance, skipped)
    if not names:
        renamed = Renamed(a, b)
        a, b, comparison = renamed.a, renamed.b, ByStructure(tolerance, skipped, renamed)
    return list(comparison.values("", a, b)), comparison.coverage


def _fields(ignore: Iterable[str]) -> set[tuple[str, str]]:
    """Each field that is to be skipped, with the name of its class."""
    known: dict[str, set[tuple[str, str]]] = {}
    for cls in CLASSES.values() if ignore else ():
        for field in slots_of(cls):
            for spelling in (field, f"{cls.__name__}.{field}"):
                known.setdefault(spelling, set()).add((cls.__name__, field))
    found: set[tuple[str, str]] = set()
    for name in [ignore] if isinstance(ignore, str) else ignore:
        if name not in known:
            raise ValueError(f"there is no field {name!r} to ignore{nearest(name, known)}")
        found |= known[name]
    return found
