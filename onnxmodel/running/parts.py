"""Parts of a model that show its inner values, or take others in their place."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping
from typing import Any

from onnxmodel.analysis import scopes
from onnxmodel.edit.extraction import extracted
from onnxmodel.inference import data_types
from onnxmodel.inference.context import Context
from onnxmodel.inference.definitions import OperatorTable
from onnxmodel.inference.model_typing import type_model
from onnxmodel.ir.graph import ValueInfo
from onnxmodel.ir.model import Model
from onnxmodel.ir.record import replace
from onnxmodel.ir.types import ValueType
from onnxmodel.running.values import type_of


class Parts:
    def __init__(self, model: Model, table: OperatorTable) -> None:
        self.model, self.graph, self.table = model, scopes.main_graph(model), table

    @functools.cached_property
    def typed(self) -> Context:
        return type_model(self.model, self.table)

    def type_of(self, name: str) -> ValueType | None:
        """With no shape, since what is fed may give it any."""
        known = self.typed.fact(name).type
        return known if data_types.spell(known) else None

    def giving(self, names: Iterable[str], fed: Mapping[str, Any] | None = None) -> Model:
        """The part that computes some values. It has an input in the place of each of `fed`."""
        outputs = [ValueInfo(name, self.type_of(name)) for name in dict.fromkeys(names)]
        if not fed:
            return extracted(self.model, self.table, None, outputs)
        cuts = [ValueInfo(name, self.type_of(name) or type_of(x)) for name, x in fed.items()]
        # A shape that was declared further on need not hold for what is fed.
        shapeless = [ValueInfo(x.name, self.type_of(x.name)) for x in self.graph.value_infos]
        model = replace(self.model, graph=replace(self.graph, value_infos=shapeless))
        return extracted(model, self.table, cuts, outputs, keeps_inputs=True)
