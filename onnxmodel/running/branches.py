"""The branches that some runs never reached."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from onnxmodel.errors import BuildError, RunError
from onnxmodel.ir.model import Model
from onnxmodel.running.failures import label
from onnxmodel.running.parts import Parts
from onnxmodel.running.values import Values


def branches_not_taken(
    parts: Parts, load: Callable[[Model], Callable[[Values], Values]], runs: Sequence[Values]
) -> Iterator[str]:
    """A sentence for each `If` of the main graph that went one way at the feeds of all `runs`."""
    nodes = [node for node in parts.graph.nodes if node.op_type == "If"]
    if not nodes:
        return
    try:
        run = load(parts.giving(node.inputs[0] for node in nodes))
        conditions = [run(feeds) for feeds in runs]
    except (RunError, BuildError) as error:
        yield f"which branches ran is not known: {error}"
        return
    for node in nodes:
        taken = {bool(np.all(each[node.inputs[0]])) for each in conditions}
        if len(taken) == 1:
            missed = "else_branch" if True in taken else "then_branch"
            yield f"no run took the {missed} of {label(node)}"
