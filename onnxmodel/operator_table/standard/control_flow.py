"""The operators with subgraphs. Their rules lead inference into those, and so are part of it."""

from __future__ import annotations

from onnxmodel.inference.control import branches, loop, scan
from onnxmodel.operator_table.family import Family

family = Family("If-25 Loop-25 Scan-25 SequenceMap-17")

family.control("If", branches.type_if)
family.control("Loop", loop.type_loop, loop.any_turn)
family.control("Scan", scan.type_scan, scan.any_turn)
family.control("SequenceMap", branches.type_sequence_map, branches.mapped_items)
