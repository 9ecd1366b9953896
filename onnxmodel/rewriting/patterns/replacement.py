"""A Python function as a replacement: which keywords it gets for a match."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

from onnxmodel.analysis import scopes
from onnxmodel.edit.workspace import Workspace
from onnxmodel.errors import BuildError
from onnxmodel.rewriting.patterns.match import published
from onnxmodel.rewriting.patterns.matching import Binding
from onnxmodel.rewriting.patterns.pattern import Pattern


class Replacement:
    def __init__(self, fn: Callable[..., Any], pattern: Pattern) -> None:
        parameters = inspect.signature(fn).parameters
        self._fn, self._others = fn, pattern.others
        # A pattern may have a parameter of its own with that name.
        self._takes_match = "match" in parameters.keys() - {*pattern.inputs, *pattern.keywords}
        if self._others and not any(p.kind is p.VAR_KEYWORD for p in parameters.values()):
            raise BuildError(f"the pattern has **{self._others}, so the replacement must too")

    def for_match(self, workspace: Workspace, binding: Binding) -> Callable[..., Any]:
        """The function with its keywords filled in. It still takes `op` and the inputs."""
        keywords = dict(binding.attributes)
        others = keywords.pop(self._others) if self._others else {}
        if self._takes_match:
            keywords["match"] = published(workspace, binding)
        if both := keywords.keys() & others.keys():
            names = scopes.listing(sorted(both))
            raise BuildError(f"{names} is both a parameter and one of **{self._others}; rename it")
        return functools.partial(self._fn, **keywords, **others)
