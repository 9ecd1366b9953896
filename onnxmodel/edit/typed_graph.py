"""What is known of each value of a graph that is being edited. `Workspace` does the edits."""

from __future__ import annotations

from collections.abc import Iterator

from onnxmodel.analysis import scopes
from onnxmodel.edit.editor import Block, Editor
from onnxmodel.edit.pruning import needed_by_training
from onnxmodel.inference import data_types
from onnxmodel.inference.context import Context
from onnxmodel.inference.facts import UNKNOWN, Fact
from onnxmodel.inference.node_site import Site
from onnxmodel.ir.graph import Graph
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ops import signatures
from onnxmodel.ops.ir_versions import lists_initializers


class TypedGraph:
    """One main graph or function. As in the editor, nodes go by step and values by key.

    Attributes:
        context: One scope with the facts of every key, in which new nodes are typed.
        producers: The editor's index of that name.
        homes: The block of each key that is there, and has not been erased.
        initializers: The dense ones that cannot be overridden.
        pinned: The keys that something other than a node needs under that very name.
        annotated: The keys that have quantization annotations.
    """

    def __init__(self, editor: Editor, typed: Context, ir_version: int) -> None:
        self.editor = editor
        self.context = Context(typed.world, typed.opsets)
        self.context.in_function, self.context.references = typed.in_function, typed.references
        self.facts = self.context.facts
        self.producers = editor.producers
        self.homes: dict[str, Block] = {}
        self.initializers: dict[str, Tensor] = {}
        self.pinned = set(needed_by_training(editor))
        self.annotated: set[str] = set()
        self.takes_initializers = not typed.in_function and not lists_initializers(ir_version)
        self._gone: set[str] = set()
        self._learn(editor.root, typed)

    def _learn(self, block: Block, typed: Context | None) -> None:
        """Take in a block and those inside it. Inference goes by name, and the editor by key."""
        editor, shell = self.editor, block.shell
        if typed and block.parent:
            self.facts.update((block.keys[name], fact) for name, fact in typed.facts.items())
        elif typed:
            self.facts.update(typed.facts)
        self.pinned.update(scopes.results(shell))
        self.homes.update(dict.fromkeys(scopes.given(shell), block))
        if isinstance(shell, Graph):
            inputs = {info.name for info in shell.inputs}
            self.initializers |= {t.name: t for t in shell.initializers if t.name not in inputs}
            for note in shell.quantization_annotations:
                self.annotated.add(note.tensor_name)
                self.pinned.update(entry.value for entry in note.quant_parameter_tensor_names)
        for index, step in enumerate(block.order):
            self._enter(step)
            for inner in editor.inner.get(step, ()):
                names = (
                    a.name for a in block.given.nodes[index].attributes if a.value is inner.given
                )
                self._learn(inner, typed and typed.inner.get((index, next(names, ""))))

    def _enter(self, step: int) -> None:
        for key in self.editor.nodes[step].outputs:
            if key:
                self.homes[key] = self.editor.homes[step]
                self._gone.discard(key)

    def sweep(self, block: Block | None = None) -> Iterator[int]:
        """The steps in order, each before those in its subgraphs. Erased ones are passed over."""
        editor = self.editor
        for step in filter(editor.has, editor.steps(block or editor.root)):
            yield step
            if step in editor.inner and editor.has(step):  # the caller may have erased it
                for inner in editor.inner[step]:
                    yield from self.sweep(inner)

    def fact(self, key: str) -> Fact:
        return self.facts.get(key, UNKNOWN)

    def site(self, step: int) -> Site:
        node, known = self.editor.nodes[step], self.facts.get
        inputs = [known(key, UNKNOWN) for key in node.inputs]
        return Site(self.context, node, self.context.definition(node), inputs)

    def source(self, key: str, *op_types: str) -> Site | None:
        """The node that makes a value, if it is of one of these standard operators, or of any."""
        step = self.producers.get(key)
        if step is None or (op_types and self.editor.nodes[step].op_type not in op_types):
            return None
        site = self.site(step)
        return site if site.is_standard and site.facts else None

    def is_needed(self, key: str) -> bool:
        return key in self.pinned or self.editor.count_readers(key) > 0

    def has_one_reader(self, key: str) -> bool:
        return key not in self.pinned and self.editor.count_readers(key) == 1

    def allows(self, op_type: str, fact: Fact) -> bool:
        """Whether the opset has a standard operator that can give a value of this type."""
        signature = signatures.find("", op_type, self.context.opsets.get("", 0))
        spelling = data_types.spell(fact.type)
        return signature is not None and (not spelling or spelling in signature.outputs[0].allowed)
