"""The tables of migrations. Each goes by its operator and by the opset that brought the change.

A version is classified if it has a function in either direction, or is in `widenings`. A direction
with no function needs only what `signature_changes` does from the signatures.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TypeAlias

from onnxmodel.converting.migrations.widenings import WIDENINGS
from onnxmodel.converting.moving_node import MovingNode
from onnxmodel.ops import signatures
from onnxmodel.ops.special import EXPERIMENTAL, names

Migration: TypeAlias = Callable[[MovingNode], None]
Table: TypeAlias = dict[tuple[str, int], Migration]

UP: Table = {}
DOWN: Table = {}

FOR_OTHER_TYPES: dict[str, Migration] = {}
"""Another form, for a node with a type that its operator lacks in the target."""

EARLY = names("LayerNormalization ThresholdedRelu")
"""Runtimes had these before the standard did, with the same meaning."""

UNLISTED = EXPERIMENTAL | {"GroupNormalization", "MeanVarianceNormalization"}
"""Models use these in opsets that give them no signature."""

WRAP_THEIR_BODY = names("Scan SequenceMap")
"""A migration of these may put their subgraph inside a new one."""

LOWEST_TARGET = 7
"""No node goes down over a change that came with this opset, or before it."""

EXPERIMENTS_END = 10
"""The opset that dropped the experimental operators."""


@functools.lru_cache(maxsize=1024)
def versions(op_type: str) -> tuple[int, ...]:
    """The opsets at which an operator came, changed or went."""
    return (EXPERIMENTS_END,) if op_type in EXPERIMENTAL else signatures.versions("", op_type)


def is_classified(op_type: str, version: int) -> bool:
    key = op_type, version
    return key in UP or key in DOWN or op_type in WIDENINGS.get(version, ())


def _registrar(table: Table, version: int, op_types: str) -> Callable[[Migration], Migration]:
    def register(migration: Migration) -> Migration:
        table.update({(op_type, version): migration for op_type in op_types.split()})
        return migration

    return register


up = functools.partial(_registrar, UP)
down = functools.partial(_registrar, DOWN)


def for_other_types(op_types: str) -> Callable[[Migration], Migration]:
    def register(migration: Migration) -> Migration:
        FOR_OTHER_TYPES.update(dict.fromkeys(op_types.split(), migration))
        return migration

    return register
