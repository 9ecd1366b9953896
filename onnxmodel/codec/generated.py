"""A function for each message, generated from the table and compiled when it is first called.

A loop that looks each field up in the table takes several times as long as lines that were
written for that field. In generated code the value of field 7 is `v7`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from onnxmodel.codec import wire
from onnxmodel.codec.layout import Field, Layout, under_part
from onnxmodel.codec.table import LAYOUTS
from onnxmodel.errors import EncodeError
from onnxmodel.ir.class_tools.compiling import define, indented

DEPTH_CHECK = f"if depth > {wire.MAX_DEPTH}: raise EncodeError({wire.TOO_DEEP!r})"


class Generated(dict[Layout, Callable[..., Any]]):
    """The functions `verb(parameters)`. Each reaches that of its field 7 as `verb7`.

    Args:
        source: Gives the body for a message.
        helpers: Gives the globals that the body needs, beyond those of `Layout.scope`.
    """

    def __init__(
        self,
        verb: str,
        parameters: str,
        source: Callable[[Layout], list[str]],
        helpers: Callable[[Layout], dict[str, Any]],
    ) -> None:
        self.verb = verb
        self.parameters = parameters
        self.source = source
        self.helpers = helpers

    def __missing__(self, layout: Layout) -> Callable[..., Any]:
        scope = layout.scope() | {"layout": layout, "EncodeError": EncodeError, "placed": _placed}
        scope |= {"check_unknown": wire.check_unknown} | self.helpers(layout)
        for field in layout.fields:
            if field.is_message:
                self._link(scope, field)
        signature = f"{self.verb}({self.parameters})"
        self[layout] = define(signature, self.source(layout), scope, layout.name)
        return self[layout]

    def _link(self, scope: dict[str, Any], field: Field) -> None:
        """Messages hold each other, so the inner function is fetched only when it is needed."""
        name = f"{self.verb}{field.number}"

        def first_call(*args: Any) -> Any:
            scope[name] = self[LAYOUTS[field.type]]
            return scope[name](*args)

        scope[name] = first_call
        scope[f"field{field.number}"] = field


def if_present(field: Field, lines: list[str]) -> list[str]:
    """Lines that run if a lowered field is to be written."""
    test = field.variable if field.repeated else f"{field.variable} is not None"
    return [f"if {test}:", *indented(lines)]


def item_name(field: Field) -> str:
    """What `for_items` calls one item. A packed field counts as a single item."""
    return "item" if field.repeated and not field.packed else field.variable


def for_items(field: Field, lines: list[str]) -> list[str]:
    """Lines that run for each item of a lowered field. An `EncodeError` gains their place."""
    item = item_name(field)
    if item != field.variable:
        lines = [f"for item in {field.variable}:", *indented(lines)]
    if not field.is_message:
        return lines
    placed = f"placed(error, field{field.number}, {item}, {field.variable})"
    return ["try:", *indented(lines), f"except EncodeError as error: raise {placed} from None"]


def _placed(error: EncodeError, field: Field, item: object, items: Sequence[object]) -> EncodeError:
    """The index is found only now, so that good input pays nothing for it."""
    index = next(i for i, other in enumerate(items) if other is item) if field.repeated else None
    return under_part(error, field.step(index))
