"""Doing without a sequence that is made only to be taken apart again."""

from __future__ import annotations

from onnxmodel.inference.facts import MOST_ITEMS
from onnxmodel.inference.node_site import Site, UnknownError, axis_in
from onnxmodel.ir.record import patch
from onnxmodel.rewriting.simplifying.base import Pass


class Sequences(Pass):
    operators = frozenset({"SplitToSequence", "SequenceAt", "ConcatFromSequence"})

    def visit(self, step: int, site: Site) -> bool:
        node = site.node
        if node.op_type == "SplitToSequence":
            return self._take_apart(step, site)
        items = self._items(node.inputs[0])
        if node.op_type == "SequenceAt":
            return self.replace(node.outputs[0], items[_position(site, len(items))])
        if site.get("new_axis") or not items:
            return False
        return self.change(step, "Concat", items, axis=site.need("axis"))

    def _items(self, key: str) -> list[str]:
        """The values that a sequence is put together from, if it is only added to at its end."""
        appended: list[str] = []
        producers = self.workspace.producers
        while len(appended) < MOST_ITEMS and key in producers:
            site = self.workspace.site(producers[key])
            node = site.node
            if site.is_standard and node.op_type in ("SequenceEmpty", "SequenceConstruct"):
                return [*node.inputs, *appended[::-1]]
            if not site.is_standard or node.op_type != "SequenceInsert" or site.has(2):
                break
            key, item = node.inputs[:2]
            appended.append(item)
        raise UnknownError

    def _take_apart(self, step: int, site: Site) -> bool:
        """Have each `SequenceAt` do without the sequence, if nothing else needs that."""
        workspace, (sequence,) = self.workspace, site.node.outputs
        readers = {x: workspace.site(x) for x in self.editor.readers(sequence)}
        if not readers or sequence in workspace.pinned:
            return False
        for reader, at in readers.items():
            if reader in self.staying or not at.is_standard or at.node.op_type != "SequenceAt":
                return False
        if not site.get("keepdims"):
            # With a split, the specification ignores `keepdims`, but onnxruntime does not.
            return not site.has(1) and self._gather(site, readers)
        if (lengths := _lengths(site)) is not None:
            return self._split(step, site, readers, lengths)
        return self._slice(step, site, readers)

    def _gather(self, site: Site, readers: dict[int, Site]) -> bool:
        if any(at.shape(1) for at in readers.values()):  # a position that is a vector
            return False
        data, axis = site.node.inputs[0], site.get("axis")
        changes = [
            self.change(reader, "Gather", [data, at.node.inputs[1]], axis=axis or None)
            for reader, at in readers.items()
        ]
        return any(changes)

    def _split(self, step: int, site: Site, readers: dict[int, Site], lengths: list[int]) -> bool:
        workspace, editor = self.workspace, self.editor
        positions = {reader: _position(at, len(lengths)) for reader, at in readers.items()}
        # A part takes the name that it was read by, unless that is in a subgraph.
        near = {n: x for x, n in positions.items() if editor.homes[x] is editor.homes[step]}
        name, data = site.node.outputs[0], site.node.inputs[0]
        size = self.list_price(lengths) + (len(lengths) - len(near)) * (len(name) + 5)
        if not self.budget.affords(size, step, *near.values(), staying=step, kept=[data]):
            return False
        parts = [
            editor.nodes[near[n]].outputs[0] if n in near else editor.fresh(name)
            for n in range(len(lengths))
        ]
        split = workspace.node("Split", [data], parts, axis=site.get("axis") or None, split=lengths)
        read = [key for reader in near.values() for key in workspace.take_out(reader)]
        split = patch(
            site.node,
            op_type="Split",
            inputs=split.inputs,
            outputs=split.outputs,
            attributes=split.attributes,
        )
        made = workspace.insert(split, step)
        for reader, position in positions.items():
            if editor.has(reader):  # each of these may give the part another name
                workspace.replace(editor.outputs(reader)[0], editor.outputs(made)[position])
        workspace.release(read)
        return True

    def _slice(self, step: int, site: Site, readers: dict[int, Site]) -> bool:
        """Parts of one length, of which nobody knows how many there are."""
        length = site.scalar(1) if site.has(1) else 1
        positions = {reader: at.scalar(1) for reader, at in readers.items()}
        if not isinstance(length, int) or length < 1 or (site.has(1) and site.shape(1)):
            return False
        if not all(isinstance(n, int) and 0 <= n * length < 2**31 for n in positions.values()):
            return False
        data, axis = site.node.inputs[0], site.get("axis")
        size = 3 * self.list_price([length]) * len(readers)
        if not self.budget.affords(size, step, kept=[data]):
            return False
        for reader, n in positions.items():
            ends = {"starts": [n * length], "ends": [(n + 1) * length]}
            self.workspace.change(reader, "Slice", [data], **ends, axes=[axis])
        return True


def _position(at: Site, count: int) -> int:
    position = at.scalar(1)
    if not isinstance(position, int) or not -count <= position < count:
        raise UnknownError
    return position % count


def _lengths(split: Site) -> list[int] | None:
    """Those of the parts along the axis, if they are known."""
    if split.has(1) and split.shape(1):
        return split.numbers(1, "split")
    shape = split.shape(0)
    total = shape[axis_in(split.get("axis"), len(shape))]
    length = split.scalar(1) if split.has(1) else 1
    if not isinstance(total, int) or not isinstance(length, int) or length < 1:
        return None
    starts = range(0, total, length)
    return [min(length, total - start) for start in starts] if len(starts) <= MOST_ITEMS else None
