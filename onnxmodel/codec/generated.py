"""A function for each message, compiled when it is first called."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from onnxmodel.codec.layout import Field, Layout, define
from onnxmodel.codec.table import LAYOUTS


class Generated(dict[Layout, Callable[..., Any]]):
    """The functions `verb(parameters)`. Each reaches that of its field 7 as `verb7`."""

    def __init__(
        self,
        verb: str,
        parameters: str,
        source: Callable[[Layout], list[str]],
        scope: Callable[[Layout], dict[str, Any]],
    ) -> None:
        self.verb = verb
        self.parameters = parameters
        self.source = source
        self.scope = scope

    def __missing__(self, layout: Layout) -> Callable[..., Any]:
        scope = self.scope(layout)
        for field in layout.fields:
            if field.is_message:
                self._link(scope, field)
        signature = f"{self.verb}({self.parameters})"
        self[layout] = define(signature, self.source(layout), scope, layout.name)
        return self[layout]

    def _link(self, scope: dict[str, Any], field: Field) -> None:
        name = f"{self.verb}{field.number}"

        def first_call(*args: Any) -> Any:
            scope[name] = self[LAYOUTS[field.type]]
            return scope[name](*args)

        scope[name] = first_call
