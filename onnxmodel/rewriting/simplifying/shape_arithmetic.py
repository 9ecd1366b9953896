"""Doing without the nodes that compute sizes, or getting the same sizes with fewer."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from onnxmodel.edit.editor import Block
from onnxmodel.edit.workspace import Workspace, compact
from onnxmodel.inference import sizes
from onnxmodel.inference.facts import Dims, Fact
from onnxmodel.inference.rules.slicing import cuts
from onnxmodel.inference.site import Site
from onnxmodel.inference.sizes import Expr, Size
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.record import patch
from onnxmodel.ops import signatures
from onnxmodel.rewriting.simplifying.base import Pass, Scoped
from onnxmodel.rewriting.simplifying.constants import known_values, store_outputs
from onnxmodel.rewriting.simplifying.ledger import Ledger
from onnxmodel.rewriting.simplifying.reshapes import fixed_target

_END = 2**63 - 1
_MOST_HOLDERS = 16  # shapes that are remembered for each size


class ShapeArithmetic(Pass):
    takes_any_domain = True  # since any node's result may be asked for its shape

    def __init__(self, workspace: Workspace, ledger: Ledger) -> None:
        super().__init__(workspace, ledger)
        self._equal = Scoped[str]()  # the first value with some elements
        self._tensors = Scoped[dict[Dims, str]]()  # by size, the first tensor of each shape with it
        self._vectors = Scoped[dict[Dims, str]]()  # likewise, the results of `Shape`
        shape = signatures.find("", "Shape", workspace.context.opsets.get("", 0))
        self._can_cut = shape is not None and "start" in shape.attributes
        for key, block in workspace.homes.items():
            if key not in workspace.producers:
                self._note_tensor(block, key)

    def visit(self, step: int, site: Site) -> bool:
        node, block = site.node, self.editor.homes[step]
        if site.signature and not node.domain and len(node.outputs) == 1 and node.inputs:
            result = self.workspace.fact(node.outputs[0])
            if (
                result.has_values
                and step not in self.editor.inner
                and self._improve(step, site, result)
            ):
                return True
            if node.op_type in ("Reshape", "Expand", "Slice") and self._fix_sizes(
                step, site, result
            ):
                return True
        for key in node.outputs:
            self._note_tensor(block, key)
        return False

    def _note_tensor(self, block: Block, key: str) -> None:
        fact = self.workspace.fact(key)
        if fact.shape and fact.dtype:
            self._note(self._tensors, block, fact.shape, key)

    def _note(self, table: Scoped[dict[Dims, str]], block: Block, dims: Dims, key: str) -> None:
        for size in dims:
            if isinstance(size, Expr):
                holders = table.own(block, size, dict)
                is_gone = dims in holders and holders[dims] not in self.workspace.homes
                if is_gone or (dims not in holders and len(holders) < _MOST_HOLDERS):
                    holders[dims] = key

    def _holders(
        self, table: Scoped[dict[Dims, str]], block: Block, elements: Sequence[Size]
    ) -> Iterator[tuple[Dims, str]]:
        size = next(element for element in elements if isinstance(element, Expr))
        for holders in [*table.seen_from(block, size)][::-1]:
            yield from (pair for pair in holders.items() if pair[1] in self.workspace.homes)

    # Values that are made of sizes

    def _improve(self, step: int, site: Site, result: Fact) -> bool:
        workspace, (output,), block = self.workspace, site.node.outputs, self.editor.homes[step]
        if (values := known_values(result)) is not None:
            is_of_sizes = any(
                site.has(i) and known_values(x) is None and not x.tensor
                for i, x in enumerate(site.facts)
            )
            is_afforded = is_of_sizes and self.ledger.affords(values.nbytes, step)
            return is_afforded and store_outputs(workspace, step, [compact(values)])
        elements = () if result.values is None else tuple(result.values.reshape(-1).tolist())
        if not elements or not all(isinstance(element, int | Expr) for element in elements):
            return False
        contents: Hashable = result.dtype, result.shape, elements
        for earlier in self._equal.seen_from(block, contents):
            if (
                earlier != output
                and earlier in workspace.homes
                and workspace.replace(output, earlier)
            ):
                return True
        is_listed = (
            result.dtype is DataType.INT64 and result.shape is not None and len(result.shape) <= 1
        )
        if is_listed and self._shorten(step, site, elements, is_scalar=not result.shape):
            return True
        self._equal.put(block, contents, output)
        if site.node.op_type == "Shape":
            self._note(self._vectors, block, elements, output)
        return False

    def _shorten(self, step: int, site: Site, elements: Dims, is_scalar: bool) -> bool:
        """Read some sizes straight from a tensor, or from a shape, that has them all."""
        workspace, node, block = self.workspace, site.node, self.editor.homes[step]
        computed = [
            key
            for key, x in zip(node.inputs, site.facts, strict=True)
            if key and known_values(x) is None
        ]
        if node.op_type == "Identity" or (
            node.op_type == "Shape" and not workspace.has_one_reader(computed[0])
        ):
            return False
        for dims, tensor in () if is_scalar else self._holders(self._tensors, block, elements):
            if node.op_type == "Shape" and tensor == node.inputs[0]:
                return False
            if (cut := self._cut(dims, elements)) is not None:
                workspace.change(step, "Shape", [tensor], **cut)
                return True
        if node.op_type == "Shape" or (
            len(computed) == 1 and workspace.source(computed[0], "Shape")
        ):
            return False
        for dims, vector in self._holders(self._vectors, block, elements):
            if set(elements) <= set(dims):
                places = [dims.index(element) for element in elements]
                workspace.change(
                    step, "Gather", [vector], indices=places[0] if is_scalar else places
                )
                return True
        return False

    def _cut(self, dims: Dims, elements: Dims) -> dict[str, int | None] | None:
        """The attributes with which `Shape` gives a run of a tensor's sizes."""
        for start in range(len(dims) if self._can_cut else 1):
            end = start + len(elements)
            if dims[start:end] == elements and (self._can_cut or end == len(dims)):
                return {"start": start or None, "end": end if end < len(dims) else None}
        return None

    # Nodes that are given sizes

    def _fix_sizes(self, step: int, site: Site, result: Fact) -> bool:
        """Give a node numbers that mean the same as its computed sizes."""
        op_type, inputs = site.node.op_type, site.node.inputs
        place = 2 if op_type == "Slice" else 1
        if (
            not site.has(place)
            or site.fact(place).tensor
            or known_values(site.fact(place)) is not None
        ):
            return False
        if op_type == "Reshape":
            numbers = (
                None
                if result.shape is None
                else fixed_target(site.fact(0).shape, result.shape, site)
            )
            if numbers is not None:
                self.workspace.change(step, op_type, inputs[:1], shape=numbers)
            return numbers is not None
        found = _fixed_ends(site) if op_type == "Slice" else _fixed_expansion(site)
        if not all(isinstance(number, int) for number in found):
            return False
        given = self.workspace.constant(
            compact(found) if op_type == "Expand" else _as_ends(site, found)
        )
        self.workspace.update(
            step, patch(site.node, inputs=(*inputs[:place], given, *inputs[place + 1 :]))
        )
        return True


def _fixed_expansion(site: Site) -> list[Size | None]:
    """An axis that already has its size needs only a 1."""
    wanted, present = site.listed(1, "shape") or [], site.shape(0)
    aligned = [*[1] * len(wanted), *present][-len(wanted) :]
    return [1 if size == own else size for size, own in zip(wanted, aligned, strict=True)]


def _fixed_ends(site: Site) -> list[Size | None]:
    shape = site.shape(0)
    return [
        _END if end is not None and step == 1 and sizes.is_at_most(shape[axis], end) else end
        for axis, _, end, step in cuts(site, len(shape))
    ]


def _as_ends(site: Site, ends: list[Size | None]) -> object:
    """Ends in the type of the starts."""
    if site.fact(2).dtype is DataType.INT64:
        return ends
    return np.minimum(np.array(ends, np.int64), 2**31 - 1).astype(np.int32)
