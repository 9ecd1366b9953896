"""Doing without the nodes that compute sizes, or getting the same sizes with fewer.

Inference knows the elements of such a node's result, as numbers or symbolic sizes. The pass goes by
those, and not by the chain of nodes that made them. It takes the first of these that it can get:

1. A constant, if all the elements are numbers.
2. An earlier value with the same elements.
3. A `Shape` of an earlier tensor that has those sizes in a row.
4. A `Gather` from an earlier `Shape` that has them all.

A tensor or a vector from which a size can be read is called its *holder*.
"""

from __future__ import annotations

import contextlib
from collections.abc import Container, Hashable, Iterator, Sequence

from onnxmodel.edit.editor import Block
from onnxmodel.edit.workspace import Workspace, compact
from onnxmodel.inference.facts import Dims, Fact, known_values
from onnxmodel.inference.node_site import ShapeError, Site, UnknownError
from onnxmodel.inference.operator_typing import MALFORMED
from onnxmodel.inference.sizes import Expr, Size
from onnxmodel.ir.data_types import DataType
from onnxmodel.ops import signatures
from onnxmodel.rewriting.simplifying.base import Pass, Scoped
from onnxmodel.rewriting.simplifying.constants import is_constant, store_outputs
from onnxmodel.rewriting.simplifying.fixed_sizes import SIZES_INPUT, fix_sizes
from onnxmodel.rewriting.simplifying.size_budget import SizeBudget

_MOST_HOLDERS = 16  # shapes that are remembered for each size
Holders = Scoped[dict[Dims, str]]


class ShapeArithmetic(Pass):
    takes_any_domain = True  # since any node's result may be asked for its shape

    def __init__(self, workspace: Workspace, budget: SizeBudget, staying: Container[int]) -> None:
        super().__init__(workspace, budget, staying)
        self._equal = Scoped[str]()  # the first value with some elements
        self._tensors = Holders()  # by size, the first tensor of each shape with it
        self._vectors = Holders()  # likewise, the results of `Shape`
        self._open: dict[Block, int] = {}  # the node whose subgraphs are being swept
        shape = signatures.find("", "Shape", workspace.context.opsets.get("", 0))
        self._can_cut = shape is not None and "start" in shape.attributes
        for key, block in workspace.homes.items():
            if key not in workspace.producers:
                self._note_tensor(block, key)

    def start(self) -> None:
        """Most sizes are computed for a `Reshape`. Once that has numbers, they need no visit."""
        workspace, editor = self.workspace, self.editor
        reshapes = [step for step in workspace.sweep() if editor.nodes[step].op_type == "Reshape"]
        for step in reversed(reshapes):
            if editor.has(step) and step not in self.staying:
                site = workspace.site(step)
                if site.is_standard and len(site.facts) == 2 and len(site.node.outputs) == 1:
                    with contextlib.suppress(UnknownError, ShapeError, *MALFORMED):
                        fix_sizes(workspace, step, site, workspace.fact(site.node.outputs[0]))

    def visit(self, step: int, site: Site) -> bool:
        node, block = site.node, self.editor.homes[step]
        if (finished := self._open.pop(block, step)) != step:
            self._note_outputs(finished)
        if site.is_standard and not node.domain and len(node.outputs) == 1 and node.inputs:
            result = self.workspace.fact(node.outputs[0])
            is_followed = result.has_values and step not in self.editor.inner
            if is_followed and self._improve(step, site, result):
                return True
            if node.op_type in SIZES_INPUT and fix_sizes(self.workspace, step, site, result):
                return True
        if step in self.editor.inner:  # whose nodes come next, and must not read these outputs
            self._open[block] = step
        else:
            self._note_outputs(step)
        return False

    def _note_outputs(self, step: int) -> None:
        for key in self.editor.nodes[step].outputs:
            if not self._may_be_fused(key):
                self._note_tensor(self.editor.homes[step], key)

    def _may_be_fused(self, key: str) -> bool:
        """Whether a `Shape` of the value would keep its node apart from the one that reads it.

        That goes for the passes here as for a runtime, which joins a `Conv` with its `Relu`, or
        with its quantizing nodes.
        """
        if not self.workspace.has_one_reader(key):
            return False
        return self.editor.nodes[self.editor.readers(key)[0]].op_type != "Shape"

    def _note_tensor(self, block: Block, key: str) -> None:
        fact = self.workspace.fact(key)
        if fact.shape and fact.dtype:
            self._note(self._tensors, block, fact.shape, key)

    def _note(self, table: Holders, block: Block, dims: Dims, key: str) -> None:
        """Remember, under each symbolic size in `dims`, that the value `key` can give it."""
        for size in dims:
            if isinstance(size, Expr):
                holders = table.own(block, size, dict)
                earlier = holders.get(dims)
                has_room = earlier is None and len(holders) < _MOST_HOLDERS
                if has_room or (earlier is not None and earlier not in self.workspace.homes):
                    holders[dims] = key

    def _holders(
        self, table: Holders, block: Block, elements: Sequence[Size]
    ) -> Iterator[tuple[Dims, str]]:
        size = next(element for element in elements if isinstance(element, Expr))
        for holders in [*table.seen_from(block, size)][::-1]:
            yield from (pair for pair in holders.items() if pair[1] in self.workspace.homes)

    def _improve(self, step: int, site: Site, result: Fact) -> bool:
        """Get a small value that is made of sizes in a cheaper way, or else remember it."""
        workspace, (output,), block = self.workspace, site.node.outputs, self.editor.homes[step]
        if (values := known_values(result)) is not None:
            # What comes of constants alone is for the pass of that name.
            is_of_sizes = any(site.has(i) and not is_constant(x) for i, x in enumerate(site.facts))
            is_afforded = is_of_sizes and self.affords_outputs(values.nbytes, step, values)
            return is_afforded and store_outputs(workspace, step, [compact(values)])
        elements = () if result.values is None else tuple(result.values.reshape(-1).tolist())
        if not elements or not all(isinstance(element, int | Expr) for element in elements):
            return False
        contents: Hashable = result.dtype, result.shape, elements
        for earlier in self._equal.seen_from(block, contents):
            is_there = earlier != output and earlier in workspace.homes
            if is_there and self.replace(output, earlier):
                return True
        is_flat = result.shape is not None and len(result.shape) <= 1
        is_listed = is_flat and result.dtype is DataType.INT64
        if is_listed and self._shorten(step, site, elements, is_scalar=not result.shape):
            return True
        self._equal.put(block, contents, output)
        if site.node.op_type == "Shape":
            self._note(self._vectors, block, elements, output)
        return False

    def _shorten(self, step: int, site: Site, elements: Dims, is_scalar: bool) -> bool:
        """Read some sizes straight from a tensor, or from a shape, that has them all."""
        workspace, node, block = self.workspace, site.node, self.editor.homes[step]
        pairs = zip(node.inputs, site.facts, strict=True)
        computed = [key for key, fact in pairs if key and known_values(fact) is None]
        is_shape = node.op_type == "Shape"
        # Pointing a `Shape` at another tensor gains something only if its own can then go.
        if node.op_type == "Identity" or (is_shape and not workspace.has_one_reader(computed[0])):
            return False
        if not is_scalar:  # a `Shape` always gives a vector
            for dims, tensor in self._holders(self._tensors, block, elements):
                if is_shape and tensor == node.inputs[0]:
                    return False
                if (cut := self._cut(dims, elements)) is not None:
                    workspace.change(step, "Shape", [tensor], **cut)
                    return True
        is_direct = len(computed) == 1 and workspace.source(computed[0], "Shape")
        return not is_shape and not is_direct and self._gather(step, elements, is_scalar)

    def _gather(self, step: int, elements: Dims, is_scalar: bool) -> bool:
        for dims, vector in self._holders(self._vectors, self.editor.homes[step], elements):
            if set(elements) <= set(dims):
                places = [dims.index(element) for element in elements]
                indices = places[0] if is_scalar else places
                return self.change(step, "Gather", [vector], indices=indices)
        return False

    def _cut(self, dims: Dims, elements: Dims) -> dict[str, int | None] | None:
        """The attributes with which `Shape` gives a run of a tensor's sizes."""
        for start in range(len(dims) if self._can_cut else 1):
            end = start + len(elements)
            if dims[start:end] == elements and (self._can_cut or end == len(dims)):
                return {"start": start or None, "end": end if end < len(dims) else None}
        return None
