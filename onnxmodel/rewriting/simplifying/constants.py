"""Computing, once and for all, what does not depend on the inputs.

A node whose inputs are all constants is run with its kernel, and its results take its place if the
size budget allows. A result that is too large to store is still kept aside for the round, since a
later node may reduce it to something small. A kernel that is right only up to rounding is not used
where the last bit could decide something.
"""

from __future__ import annotations

from collections.abc import Container

from onnxmodel.edit.workspace import Workspace, compact
from onnxmodel.files.system.scratch import Scratch
from onnxmodel.inference import kernels
from onnxmodel.inference.facts import Array, Fact, known_values
from onnxmodel.inference.node_site import Site, UnknownError
from onnxmodel.ir.elements import storage
from onnxmodel.ir.tensor import Tensor
from onnxmodel.rewriting.simplifying import large_weights
from onnxmodel.rewriting.simplifying.base import Pass
from onnxmodel.rewriting.simplifying.jumps import leads_to_a_jump
from onnxmodel.rewriting.simplifying.size_budget import SizeBudget

LARGEST = 64 << 20
"""Nothing with more bytes is held as an array, which bounds the memory that is needed."""
_LARGEST_UNSTORED, _ALL_UNSTORED = 4 << 20, 64 << 20


def store_outputs(workspace: Workspace, step: int, tensors: list[Tensor]) -> bool:
    """Put constants in a node's place, under the keys of its outputs."""
    pairs = list(zip(workspace.editor.nodes[step].outputs, tensors, strict=True))
    needed = [(key, tensor) for key, tensor in pairs if key and workspace.is_needed(key)]
    for key, tensor in needed:
        workspace.check_can_hold(tensor.dtype, as_node=key in workspace.pinned)
    read = workspace.take_out(step)
    for key, tensor in needed:
        workspace.store(key, tensor, step)
    workspace.release(read)
    return True


def is_constant(fact: Fact) -> bool:
    return fact.tensor is not None or known_values(fact) is not None


def numbers_of(fact: Fact, kinds: str = "biuf") -> Array:
    """A constant's elements, if they are of one of numpy's `kinds`, and fit in memory."""
    array = None if fact.tensor and fact.tensor.nbytes > LARGEST else fact.constant()
    if array is None or array.dtype.kind not in kinds:
        raise UnknownError
    return array


def _can_compute(site: Site, workspace: Workspace) -> bool:
    """A kernel may, or inference already has, as for `Shape`."""
    if site.definition and (site.definition.kernel or site.definition.rounding):
        return True
    is_plain = site.definition is not None and site.definition.control is None
    return is_plain and all(workspace.fact(key).has_values for key in site.node.outputs)


class Constants(Pass):
    def __init__(self, workspace: Workspace, budget: SizeBudget, staying: Container[int]) -> None:
        super().__init__(workspace, budget, staying)
        # What is too large to store may still lead to something small.
        self._unstored: dict[str, Array] = {}
        self._unstored_bytes = 0

    def visit(self, step: int, site: Site) -> bool:
        node = site.node
        if node.op_type == "Constant":
            return self._as_initializer(step, site)
        if not _can_compute(site, self.workspace) or not self._has_constant_inputs(site):
            return False
        results = [self.workspace.fact(key) for key in node.outputs]
        size = sum(map(_size, results))
        if tensor := self._put_off(step, site, results[0]):
            return store_outputs(self.workspace, step, [tensor])
        known = known_values(results[0]) if len(results) == 1 else None
        is_afforded = size <= LARGEST and self.affords_outputs(size, step, known)
        if not is_afforded and (size > _LARGEST_UNSTORED or self._unstored_bytes > _ALL_UNSTORED):
            return False
        arrays = self._computed(step, site, results)
        if is_afforded:
            tensors = [stored(array, self.budget.scratch) for array in arrays]
            return store_outputs(self.workspace, step, tensors)
        self._unstored |= zip(node.outputs, arrays, strict=True)
        self._unstored_bytes += size
        return False

    def _put_off(self, step: int, site: Site, result: Fact) -> Tensor | None:
        tensor = large_weights.put_off(site, result.dtype)
        if tensor is None or not self.affords_outputs(tensor.nbytes, step):
            return None
        is_doubtful = large_weights.rounds_to_16_bits(site, tensor) and (
            leads_to_a_jump(self.workspace, step) or large_weights.is_seen_to_overflow(tensor)
        )
        return None if is_doubtful else tensor

    def _as_initializer(self, step: int, site: Site) -> bool:
        node, workspace = site.node, self.workspace
        if not workspace.takes_initializers or node.outputs[0] in workspace.pinned:
            return False
        tensor = site.get("value")
        if self.budget.lists_weights:  # an initializer would then take more room than the node
            return False
        if node.doc_string or node.metadata_props or len(node.attributes) != 1:
            return False
        if tensor is None and (values := known_values(workspace.fact(node.outputs[0]))) is not None:
            tensor = compact(values)
        return tensor is not None and store_outputs(workspace, step, [tensor])

    def _has_constant_inputs(self, site: Site) -> bool:
        for key, fact in zip(site.node.inputs, site.facts, strict=True):
            if key and key not in self._unstored and not is_constant(fact):
                return False
        return True

    def _computed(self, step: int, site: Site, results: list[Fact]) -> list[Array]:
        known = [values for fact in results if (values := known_values(fact)) is not None]
        if len(known) == len(results):
            return known
        inputs = [self._array(*pair) for pair in zip(site.node.inputs, site.facts, strict=True)]
        try:
            return kernels.compute(site, inputs, results)
        except UnknownError:
            if leads_to_a_jump(self.workspace, step):
                raise
            return kernels.compute(site, inputs, results, may_round=True)

    def _array(self, key: str, fact: Fact) -> Array | None:
        if not key or key in self._unstored:
            return self._unstored.get(key)
        array = None if _size(fact) > LARGEST else fact.constant()
        if array is None:
            raise UnknownError
        return array


def stored(array: Array, scratch: Scratch) -> Tensor:
    return scratch.kept(compact(array))


def _size(fact: Fact) -> int:
    """The bytes of a tensor of numbers whose shape is fixed."""
    if fact.shape is None or not fact.dtype or not fact.dtype.bits:
        raise UnknownError
    # Each size is asked, since beside a 0 the product of any sizes is a number.
    fixed = tuple(size for size in fact.shape if isinstance(size, int))
    if len(fixed) < len(fact.shape):
        raise UnknownError
    return storage.raw_size(fact.dtype, fixed)
