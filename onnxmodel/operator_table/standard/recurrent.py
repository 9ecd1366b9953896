"""Recurrent layers."""

from __future__ import annotations

import math

from onnxmodel.inference.facts import Dims
from onnxmodel.inference.node_site import Site
from onnxmodel.inference.sizes import Size
from onnxmodel.operator_table.family import Family

family = Family("GRU-22 LSTM-22 RNN-22")

_GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def recurrent_outputs(site: Site, hidden: Size) -> list[Dims]:
    """Every step's state, the last state, and an LSTM's last cell."""
    directions = 2 if site.get("direction") == "bidirectional" else 1
    if site.get("layout"):
        batch, steps, _ = site.shape(0, rank=3)
        return [(batch, steps, directions, hidden), *[(batch, directions, hidden)] * 2]
    steps, batch, _ = site.shape(0, rank=3)
    return [(steps, directions, batch, hidden), *[(directions, batch, hidden)] * 2]


@family.rule("RNN GRU LSTM")
def _recurrent(site: Site) -> list[Dims]:
    weights, recurrence = site.shape(1, rank=3), site.shape(2, rank=3)
    hidden = site.agree(site.get("hidden_size", recurrence[2]), recurrence[2], "the hidden sizes")
    site.agree(site.shape(0, rank=3)[2], weights[2], "the input sizes given and expected")
    for rows in (weights[1], recurrence[1]):
        site.agree(rows, hidden * _GATES[site.node.op_type], "the rows given and expected")
    return recurrent_outputs(site, hidden)


@family.cost("GRU LSTM RNN")
def recurrent_cost(site: Site) -> Size:
    """Each weight is used once for each step and each sample."""
    weights = math.prod(site.shape(1)) + math.prod(site.shape(2))
    return math.prod(site.shape(0, rank=3)[:2]) * weights
