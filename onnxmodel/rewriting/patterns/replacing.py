"""Putting new nodes in the place of a match."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import TypeVar

from onnxmodel.analysis import scopes
from onnxmodel.analysis.order import CycleError, dependency_order
from onnxmodel.builder.fragments import Fragment, Fragments
from onnxmodel.builder.versions import MissingOperatorError
from onnxmodel.converting.ir_version import with_ir_version
from onnxmodel.edit.editor import Block, name_in
from onnxmodel.edit.workspace import Workspace
from onnxmodel.errors import BuildError
from onnxmodel.inference import data_types, declared
from onnxmodel.inference.facts import UNKNOWN, Fact
from onnxmodel.inference.node_site import UnknownError
from onnxmodel.ir.graph import Node
from onnxmodel.ir.metadata import OpsetImport
from onnxmodel.ir.model import Function, Model
from onnxmodel.ir.record import patch
from onnxmodel.ir.sharing import changed, each
from onnxmodel.ir.sparse import SparseTensor
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.traversal import walk
from onnxmodel.ops.opsets import OPSET_IMPORTS_SINCE, opsets_of
from onnxmodel.rewriting.patterns.heirs import heirs
from onnxmodel.rewriting.patterns.matching import Binding
from onnxmodel.rewriting.patterns.replacement import Replacement

Owner = TypeVar("Owner", Model, Function)


class Replacer:
    """Replaces matches in one workspace. `imports` gains the domains that new nodes are of.

    Attributes:
        refilled: The small values, such as lists of sizes, that have other elements now.
    """

    def __init__(
        self, workspace: Workspace, replacement: Replacement, imports: dict[str, int]
    ) -> None:
        self.workspace, self.replacement, self.imports = workspace, replacement, imports
        self.refilled: set[str] = set()
        self._wanted_names: dict[str, str] = {}
        self._unordered: dict[Block, None] = {}
        self._labels: dict[str, str] = {}  # the match that each new value came of

    @functools.cached_property
    def _fragments(self) -> Fragments:
        return Fragments(self.workspace.context, self.workspace.editor.taken)

    def replace(self, binding: Binding) -> None:
        workspace, label = self.workspace, self._label(binding)
        last = workspace.editor.nodes[workspace.producers[binding.results[0]]]
        old = [workspace.fact(key) for key in binding.results]
        try:
            build = self.replacement.for_match(workspace, binding)
            fragment = self._fragments.build(build, list(binding.inputs.values()), old)
            if fragment is None:
                return
            for before, key in zip(old, fragment.results, strict=True):
                self._check_fits(before, fragment.facts[key])
            self._splice(binding, fragment, label)
            self._wanted_names |= fragment.wanted_names
            for before, was, now in zip(old, binding.results, fragment.results, strict=True):
                if before.values is not None and before.key() != fragment.facts[now].key():
                    self.refilled.add(name_in(was if was in workspace.homes else now))
        except BuildError as error:
            hint = "; see convert_opset" if isinstance(error, MissingOperatorError) else ""
            raise BuildError(f"replacing {label}: {error}{hint}", node=last) from None

    def _label(self, binding: Binding) -> str:
        node = self.workspace.editor.nodes[self.workspace.producers[binding.results[0]]]
        named = f" {node.name!r}" if node.name else ""
        return f"the match at {node.op_type}{named}, which makes {name_in(binding.results[0])!r}"

    def _check_fits(self, old: Fact, new: Fact) -> None:
        # Only ranks and numbers are compared, since two expressions may yet be equal.
        numbers = [x if isinstance(x, int) else None for x in new.shape or ()]
        stated = declared.with_shape(new.type, numbers)
        is_misshapen = new.shape is not None and declared.contradicts(old, stated)
        if data_types.clash(old.type, new.type) or is_misshapen:
            speller = self.workspace.context.world.speller
            wanted, found = declared.describe(old, speller), declared.describe(new, speller)
            raise BuildError(f"the replacement is {found}, and not {wanted}")

    def _splice(self, binding: Binding, fragment: Fragment, label: str) -> None:
        workspace, editor = self.workspace, self.workspace.editor
        anchor = workspace.producers[binding.results[0]]
        made = [key for node in fragment.nodes for key in node.outputs if key]
        editor.taken.update(made, (tensor.name for tensor in fragment.constants))
        for tensor in fragment.constants:
            self._store(tensor, anchor)
        matched = {step: editor.nodes[step] for step in binding.steps}
        new: dict[int, Node] = {}
        for node in fragment.nodes:
            named = patch(node, name=workspace.node_name(node.name)) if node.name else node
            facts = [fragment.facts.get(key, UNKNOWN) for key in node.outputs]
            new[workspace.insert(named, anchor, facts)] = node
        self._note_domains(fragment.nodes)
        if len(binding.results) > 1:  # a later result's inputs may stand after the first's readers
            self._unordered[editor.homes[anchor]] = None
            self._labels |= dict.fromkeys([*made, *binding.results], label)
        self._take_over(binding.results, fragment.results, set(made))
        workspace.release([*made, *(tensor.name for tensor in fragment.constants)])
        gone = [node for step, node in matched.items() if not editor.has(step)]
        if any(node.name or node.doc_string or node.metadata_props for node in gone):
            self._inherit(gone, new, dict(zip(binding.results, fragment.results, strict=True)))

    def _store(self, tensor: Tensor | SparseTensor, before: int) -> None:
        try:
            self.workspace.check_can_hold(tensor.dtype)
        except UnknownError:
            raise BuildError(
                f"this opset has no {tensor.dtype} constants; see convert_opset"
            ) from None
        if not isinstance(tensor, Tensor):
            raise BuildError("a replacement cannot add a sparse initializer; use op.Constant")
        self.workspace.store(tensor.name, tensor, before)

    def _take_over(self, old_keys: list[str], new_keys: list[str], made: set[str]) -> None:
        """A new value takes the name of the old one."""
        workspace, editor = self.workspace, self.workspace.editor
        moved: dict[str, str] = {}
        read: list[str] = []
        for old, made_as in dict(zip(old_keys, new_keys, strict=True)).items():
            new = moved.get(made_as, made_as)  # one value may stand for several results
            step = workspace.producers[old]
            read += workspace.vacate(old)
            if new in made:
                workspace.rekey(new, old)
                moved[new] = old
            elif old in workspace.pinned:
                self._copy(new, old, step)
            else:
                editor.redirect(old, new)
        workspace.release(read)

    def _copy(self, source: str, output: str, before: int) -> None:
        if not self.workspace.allows("Identity", self.workspace.fact(output)):
            raise BuildError(
                "an output needs an Identity, which this opset lacks for its type; "
                "see convert_opset"
            )
        self.workspace.insert(Node("Identity", [source], [output]), before, ())

    def _inherit(self, gone: list[Node], new: dict[int, Node], results: dict[str, str]) -> None:
        editor = self.workspace.editor
        steps = list(filter(editor.has, new))
        for index, old in heirs(gone, [new[step] for step in steps], results).items():
            notes = {"doc_string": old.doc_string, "metadata_props": old.metadata_props}
            editor.update(steps[index], patch(editor.nodes[steps[index]], name=old.name, **notes))

    def _note_domains(self, nodes: Iterable[Node]) -> None:
        for domain in {inner.domain for node in nodes for inner in walk(node, Node)}:
            self.imports.setdefault(domain, self._fragments.opsets[domain])

    def finish(self) -> None:
        # Only now is it known which weights have gone, and left their names free.
        for key, name in self._wanted_names.items():
            if key in self.workspace.homes:
                self.workspace.reclaim(key, name)
        self._put_in_order()

    def _put_in_order(self) -> None:
        editor = self.workspace.editor
        for block in self._unordered:
            try:
                order = dependency_order(editor.steps(block), editor.reads, editor.made_in(block))
            except CycleError as cycle:
                label = next(filter(None, map(self._labels.get, cycle.names)), "a match")
                names = scopes.listing(map(name_in, cycle.names))
                raise BuildError(f"replacing {label}: {names} would form a cycle") from None
            editor.arrange(block, order)


def with_imports(model: Model, versions: dict[str, int]) -> Model:
    """Import the domains of new nodes, wherever those are used."""

    def completed(owner: Owner) -> Owner:
        lacking = versions.keys() - {entry.domain for entry in owner.opset_imports} - {""}
        if not lacking:
            return owner
        used = lacking & {node.domain for node in walk(owner, Node)}
        added = tuple(OpsetImport(domain, versions[domain]) for domain in sorted(used))
        return patch(owner, opset_imports=owner.opset_imports + added) if added else owner

    if not model.opset_imports and versions.keys() - {""}:  # IR versions 1 and 2 implied them
        implied = tuple(OpsetImport(*pair) for pair in opsets_of(model).items())
        model = with_ir_version(patch(model, opset_imports=implied), OPSET_IMPORTS_SINCE)
    return completed(changed(model, functions=each(model.functions, completed)))
