"""Where a rounding that differs from the runtime's could change a result by much."""

from __future__ import annotations

import itertools

from onnxmodel.edit.workspace import Workspace
from onnxmodel.inference.definitions import Trait
from onnxmodel.ir.data_types import facts_of

_FARTHEST_JUMP = 64  # nodes


def leads_to_a_jump(workspace: Workspace, step: int) -> bool:
    """Whether the last bit may decide something, as in the floor of log(8) / log(2)."""
    editor, reached = workspace.editor, [step]
    most = 2 * _FARTHEST_JUMP  # readers, of which half may have been reached
    for each in reached:  # which grows as it is read
        node = editor.nodes[each]
        definition = workspace.context.definition(node)
        traits = definition.traits if definition else Trait.NONE
        dtype = workspace.fact(node.outputs[0]).dtype if node.outputs else None
        is_cut_off = dtype is not None and facts_of(dtype).kind != "float"
        jumps = Trait.JUMPS in traits or (is_cut_off and "Cast" in node.op_type)
        if each != step and jumps:
            return True
        # Behind a node that sums many products, that node's own rounding outweighs ours.
        if len(reached) < _FARTHEST_JUMP and (each == step or Trait.MIXES not in traits):
            readers = (x for key in node.outputs for x in editor.readers(key, most))
            unseen = (reader for reader in readers if reader not in reached)
            reached += list(itertools.islice(unseen, _FARTHEST_JUMP))
    return False
