"""Having nodes read one of several constants with the same type, shape and bits."""

from __future__ import annotations

import contextlib
from collections.abc import Container, Hashable

from onnxmodel.edit.editor import name_in
from onnxmodel.edit.workspace import Workspace
from onnxmodel.errors import OnnxModelError
from onnxmodel.inference.node_site import Site, UnknownError
from onnxmodel.ir.elements import storage
from onnxmodel.ir.tensor import Tensor
from onnxmodel.rewriting.simplifying.base import Pass, Scoped
from onnxmodel.rewriting.simplifying.size_budget import SizeBudget

# A list of sizes or scales is shorter. It stays in its subgraph, where a runtime looks for it.
_WORTH_SHARING = 64  # bytes


class EqualWeights(Pass):
    takes_any_domain = True

    def __init__(self, workspace: Workspace, budget: SizeBudget, staying: Container[int]) -> None:
        super().__init__(workspace, budget, staying)
        self._met: set[str] = set()
        self._by_contents = Scoped[str]()
        self._anywhere: dict[Hashable, str] = {}  # whatever block it is in
        # The first weight with each sample, until a second comes and both get a digest.
        self._samples: dict[Hashable, tuple[str, Tensor] | None] = {}

    def visit(self, step: int, site: Site) -> bool:
        is_changed = False
        for key, fact in zip(site.node.inputs, site.facts, strict=True):
            if fact.tensor and key not in self._met:
                self._met.add(key)
                is_changed |= self._is_stored(key, fact.tensor) and self._merge(key, fact.tensor)
        return is_changed

    def finish(self) -> None:
        """A fusion gives new weights to a node that has had its visit."""
        for key in [key for key in self.workspace.initializers if key not in self._met]:
            for step in self.editor.readers(key, 1):
                if step not in self.staying:
                    with contextlib.suppress(UnknownError):
                        self.visit(step, self.workspace.site(step))

    def _is_stored(self, key: str, tensor: Tensor) -> bool:
        step = self.workspace.producers.get(key)
        is_constant = step is not None and self.editor.nodes[step].op_type == "Constant"
        is_described = tensor.doc_string or tensor.metadata_props or key in self.workspace.annotated
        is_held = is_constant or key in self.workspace.initializers
        return is_held and not is_described and not storage.value_problem(tensor)

    def _merge(self, key: str, tensor: Tensor) -> bool:
        workspace = self.workspace
        try:
            contents = self._contents(key, tensor)
        except OnnxModelError:  # its file has changed
            return False
        for earlier in self._by_contents.seen_from(workspace.homes[key], contents):
            if earlier != key and earlier in workspace.homes and key not in workspace.pinned:
                return self.replace(key, earlier)
        self._by_contents.put(workspace.homes[key], contents, key)
        twin = self._anywhere.get(contents, key)
        if twin != key and twin in workspace.homes and key not in workspace.pinned:
            return self._share(twin, key, tensor, contents)
        if tensor.nbytes >= _WORTH_SHARING and key not in workspace.pinned:
            self._anywhere[contents] = key
        return False

    def _share(self, twin: str, key: str, tensor: Tensor, contents: Hashable) -> bool:
        """Put one weight in the outermost graph for two of which neither sees the other."""
        workspace = self.workspace
        shared = workspace.constant(tensor, twin)
        workspace.replace(key, shared)
        workspace.replace(twin, shared)
        workspace.reclaim(shared, name_in(twin))
        self._met.add(shared)
        self._by_contents.put(self.editor.root, contents, shared)
        self._anywhere[contents] = shared
        return True

    def _contents(self, key: str, tensor: Tensor) -> Hashable:
        """A weight is read whole only if another starts like it. A large lazy one is never read."""
        if storage.is_large_and_lazy(tensor):
            return tensor.dtype, tensor.shape, storage.raw_values(tensor).identity()
        sample = tensor.dtype, tensor.shape, storage.sample(tensor)
        if tensor.nbytes <= storage.SAMPLE_SIZE or not tensor.dtype.bits:
            return sample
        if sample not in self._samples:
            self._samples[sample] = key, tensor
            return sample
        first, self._samples[sample] = self._samples[sample], None
        if first and (home := self.workspace.homes.get(first[0])):
            contents = sample, self.budget.digest(first[1])
            self._by_contents.put(home, contents, first[0])
            if first[0] not in self.workspace.pinned:
                self._anywhere[contents] = first[0]
        return sample, self.budget.digest(tensor)
