"""What `simplify` leaves alone, since onnxruntime would no longer fuse the nodes around it.

Its optimizer for transformers knows a BERT by the very nodes that PyTorch exports. Two of those
chains could each be one node shorter, at the price of all fused attentions and the embedding:

- The mask: `Unsqueeze` twice, from `[batch, seq]` to `[batch, 1, 1, seq]`, and then `1 - mask`.
- The positions: `Shape`, `Gather`, `Unsqueeze`, and a `Slice` of a stored row that is looked up
  in a table.

For a GPT-2, it counts on a `Reshape` after each `Gemm` that reads a reshaped layer norm, and fails
without one. It knows a norm that is written out only with its gain and bias, even if one of those
is neutral. And it runs a node on integers only while that stands alone between quantizing
nodes.
"""

from __future__ import annotations

from collections.abc import Iterable

from onnxmodel.edit.workspace import Workspace
from onnxmodel.inference.definitions import Trait

_MOST_READERS = 8
_BEFORE_THE_SUB = 2  # nodes: an `Expand` and a `Cast`
# The operators before a norm's gain, nearest first, and whether each may be missing.
_BACK_TO_THE_MEAN = (
    (["Cast"], True),
    (["Mul"], True),
    (["Div", "Reciprocal"], False),
    (["Sqrt"], False),
    (["Add"], False),
    (["ReduceMean"], False),
)


def steps_in_patterns(workspace: Workspace) -> set[int]:
    """The nodes to keep of the mask's chain and of the positions' chain."""
    found = set[int]()
    for step, node in enumerate(workspace.editor.nodes):
        if node.op_type == "Unsqueeze" and node.inputs and node.outputs:
            if _widens_a_mask(workspace, step):
                found.add(step)
            found.update(_counting_positions(workspace, step))
    return found


def touches_quantizing(workspace: Workspace, step: int) -> bool:
    """Whether a node reads from a quantizing node, or is read by one."""
    editor, node = workspace.editor, workspace.editor.nodes[step]
    makers = [workspace.producers[key] for key in node.inputs if key in workspace.producers]
    readers = [x for key in node.outputs if key for x in editor.readers(key, _MOST_READERS)]
    definitions = (workspace.context.definition(editor.nodes[x]) for x in (*makers, *readers))
    return any(x is not None and Trait.QUANTIZING in x.traits for x in definitions)


def is_product_of_a_norm(workspace: Workspace, key: str) -> bool:
    """Whether a `Gemm` makes a value of a reshaped layer norm, which may end in an `Add`."""
    for op_types in ["Gemm"], ["Reshape"], ["LayerNormalization", "Add"]:
        if (source := workspace.source(key, *op_types)) is None:
            return False
        key = source.node.inputs[0]
    return True


def ends_a_norm(workspace: Workspace, op_type: str, operand: str) -> bool:
    """Whether a node with this operand applies the gain, or the bias, of a written-out norm."""
    if op_type == "Add":
        gain = workspace.source(operand, "Mul")
        return gain is not None and any(_is_normalized(workspace, x) for x in gain.node.inputs)
    return op_type == "Mul" and _is_normalized(workspace, operand)


def _is_normalized(workspace: Workspace, key: str) -> bool:
    """Whether a value is `x / root` or `x * (1 / root)`, maybe cast, of a mean and an epsilon."""
    keys = [key]
    for op_types, is_optional in _BACK_TO_THE_MEAN:
        makers = filter(None, (workspace.source(x, *op_types) for x in keys))
        operands = [x for maker in makers for x in maker.node.inputs]
        keys = [*keys, *operands] if is_optional else operands
    return bool(keys)


def _widens_a_mask(workspace: Workspace, step: int) -> bool:
    node = workspace.editor.nodes[step]
    shape = workspace.fact(node.outputs[0]).shape
    if shape is None or len(shape) != 4 or shape[1:3] != (1, 1):
        return False
    inner = workspace.source(node.inputs[0], "Unsqueeze")
    if inner is None or inner.fact(0).shape != (shape[0], shape[3]):
        return False
    reached = [step]
    for _ in range(_BEFORE_THE_SUB):
        reached += _read_by(workspace, reached, "Expand", "Cast")
    return bool(_read_by(workspace, reached, "Sub"))


def _counting_positions(workspace: Workspace, step: int) -> list[int]:
    """The nodes that give the end of the positions, if this `Unsqueeze` is the last of them."""
    node = workspace.editor.nodes[step]
    gather = workspace.source(node.inputs[0], "Gather")
    shape = workspace.source(gather.node.inputs[0], "Shape") if gather else None
    if gather is None or shape is None or shape.node.inputs[0] in workspace.producers:
        return []
    dims = shape.fact(0).shape
    if dims is None or len(dims) != 2 or isinstance(dims[1], int):  # a fixed length is folded
        return []
    for reader in _read_by(workspace, [step], "Slice"):
        row = workspace.site(reader).fact(0).tensor
        if row and len(row.shape) == 2 and _read_by(workspace, [reader], "Gather"):
            keys = node.inputs[0], gather.node.inputs[0]
            return [step, *(workspace.producers[key] for key in keys)]
    return []


def _read_by(workspace: Workspace, steps: Iterable[int], *op_types: str) -> list[int]:
    """The nodes of some operators that read what these make."""
    editor = workspace.editor
    made = (key for step in steps for key in editor.nodes[step].outputs[:1])
    readers = (reader for key in made for reader in editor.readers(key, _MOST_READERS))
    return [reader for reader in readers if editor.nodes[reader].op_type in op_types]
