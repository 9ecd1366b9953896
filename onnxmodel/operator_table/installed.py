"""The operators that other packages offer through entry points."""

from __future__ import annotations

import itertools
import traceback
from collections.abc import Iterable
from types import ModuleType

from onnxmodel.errors import warn
from onnxmodel.inference.definitions import Definition
from onnxmodel.operator_table.declaring import Declared, Operator, definition_of

ENTRY_POINT_GROUP = "onnxmodel.operators"


class Installed(Declared):
    """Reading entry points is slow, so it waits until a node is not a standard one.

    A package may use the library while it is imported, before it has declared all its operators.
    What is read then is not kept. Two threads may both read, since a lock here could deadlock with
    that of an import.
    """

    def _read(self) -> tuple[Iterable[Definition], bool]:
        from importlib.metadata import entry_points

        found: list[Definition] = []
        is_final = True
        for point in entry_points(group=ENTRY_POINT_GROUP):
            try:
                found += [*map(definition_of, _operators_in(point.load()))]
            except Exception as error:  # another package's fault should cost only its own operators
                if not _is_being_imported(point.value):
                    message = f"the installed operators {point.name!r} cannot be loaded: {error}"
                    warn(message, UserWarning)
            is_final &= not _is_being_imported(point.value)
        return found, is_final


def _operators_in(target: Operator | ModuleType | Iterable[Operator]) -> Iterable[Operator]:
    if isinstance(target, ModuleType):
        return [member for member in vars(target).values() if isinstance(member, Operator)]
    return target if isinstance(target, Iterable) else [target]


def _is_being_imported(target: str) -> bool:
    """Whether the top level of an entry point's module, or of a package above it, is calling us.

    Another thread's import needs no check, since loading the entry point waits for it.
    """
    parts = target.partition(":")[0].strip().split(".")
    names = set(itertools.accumulate(parts, "{}.{}".format))  # `a`, `a.b` and `a.b.c`
    return any(
        frame.f_code.co_name == "<module>" and frame.f_globals.get("__name__") in names
        for frame, _ in traceback.walk_stack(None)
    )
