"""From a draft to a model, which shares all that was left alone."""

from __future__ import annotations

import collections
from collections.abc import Iterable
from typing import cast

from onnxmodel.analysis import scopes
from onnxmodel.builder.editing.draft import Draft
from onnxmodel.builder.inline.notes import with_notes_on_outputs
from onnxmodel.edit.editor import erase_unread, needed_steps
from onnxmodel.edit.pruning import needed_by_training
from onnxmodel.edit.stale_shapes import forgotten_in_functions
from onnxmodel.ir.graph import Graph, Node, ValueInfo
from onnxmodel.ir.model import Model
from onnxmodel.ir.record import patch
from onnxmodel.ir.sharing import changed, shared
from onnxmodel.ir.sparse import SparseTensor
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ops.ir_versions import lists_initializers
from onnxmodel.workarounds.shape_lists import with_shape_lists_inline


class Finisher:
    """Finishes the graphs of a draft once, in an editor of its own."""

    def __init__(self, draft: Draft) -> None:
        draft.absorb()
        self.draft, self.main, self.retyping = draft, draft.state.main, draft.retyping
        self.editor = draft.wiring.twin(self.main.unit.values)
        self.annotations = [*draft.graph.quantization_annotations, *self.main.annotations]
        self.dropped: set[str] = set()
        # Where every initializer must be listed as an input, it is not one that a caller feeds.
        self.lists_constants = lists_initializers(draft.model.ir_version)

    def result(self) -> Model:
        editor, root = self.editor, self.editor.root
        self._drop_unread()
        if editor.is_rewired:
            order = needed_steps(editor, root, editor.steps(root), editor.made_in(root))
            editor.arrange(root, order)
        self._revisit_doubted()
        outputs = self._outputs()
        inputs = [x for x in self.draft.inputs.values() if not self._was_only_listed(x.name)]
        constants, absent = self._constants(), self.dropped | self.draft.gone
        self._reshell(
            inputs=inputs,
            outputs=outputs,
            initializers=[t for t in constants if isinstance(t, Tensor)],
            sparse_initializers=[t for t in constants if isinstance(t, SparseTensor)],
            value_infos=self._value_infos(absent),
            quantization_annotations=[
                note for note in self.annotations if note.tensor_name not in absent
            ],
        )
        doubted = (editor.as_keyed(step) for step in self.retyping.doubted if editor.has(step))
        model = cast(Model, editor.freeze())
        return forgotten_in_functions(model, doubted, self.retyping.keeps_ranks)

    def _reshell(self, **fields: Iterable[object]) -> None:
        """Set only the fields that differ, so that a graph with no change is shared."""
        graph = self.draft.graph
        for field, items in fields.items():
            if (new := shared(getattr(graph, field), items)) is not getattr(graph, field):
                self.editor.reshell(self.editor.root, **{field: new})

    def _was_only_listed(self, name: str) -> bool:
        return name in self.dropped and name in self.draft.stored

    def _drop_unread(self) -> None:
        """Drop what the edits left unread, and then whatever only that read."""
        editor, draft, pending = self.editor, self.draft, [*self.draft.abandoned]
        if not pending:
            return
        parameters = collections.defaultdict[str, list[str]](list)  # of each quantized value
        for note in self.annotations:
            parameters[note.tensor_name] += [x.value for x in note.quant_parameter_tensor_names]
        uses = self._uses()
        uses.update(name for names in parameters.values() for name in names)
        for name in draft.gone:
            uses.subtract(freed := parameters.pop(name, []))
            pending += freed

        def stays(key: str) -> bool:
            # An annotation may name a value of a subgraph, which the main graph cannot drop.
            step = editor.producers.get(key)
            return uses[key] > 0 or (step is not None and editor.homes[step] is not editor.root)

        for keys, _, read in erase_unread(editor, pending, stays):
            freed = [name for key in keys for name in parameters.pop(key, ())]
            self.dropped.update(keys)
            uses.subtract([*read, *freed])
            pending += freed

    def _uses(self) -> collections.Counter[str]:
        """How often each value is needed by a node, a port or training."""
        editor, draft = self.editor, self.draft
        uses = collections.Counter(k for x in editor.steps(editor.root) for k in editor.reads(x))
        uses.update([*draft.output_keys(), *needed_by_training(editor)])
        uses.update(x for x in draft.inputs if not (self.lists_constants and x in draft.stored))
        return uses

    def _revisit_doubted(self) -> None:
        """Type the nodes after a replacement, and report the first that it does not fit."""
        editor, state = self.editor, self.draft.state
        steps = [step for step in editor.steps(editor.root) if step in self.retyping.doubted]
        for step in steps:
            for key in editor.nodes[step].outputs:
                state.refresh(key)
            self.retyping.redeclare_inside(editor, step)
        for step in steps:
            for clash in self.retyping.clashes.get(step, ()):
                message = f"after a replacement, {self.draft.label(step)}: {clash.reason}"
                state.report_shapes(message, is_stated=clash.is_of_types, node=clash.node)
                return

    def _outputs(self) -> list[ValueInfo]:
        """The ports under their keys. Each value that is one gets the port's name."""
        draft, ports = self.draft, []
        # `keys` gives each output's key, starting with those that still have their own value. A
        # value in `named` has a name that must stay, so an output gets a copy of it.
        keys = {x.name: x.name for x in draft.outputs if draft.sources[x.name] == x.name}
        named = {*keys, *scopes.defined(draft.graph)}
        for info in draft.outputs:
            source = draft.sources[info.name]
            if info.name not in keys:
                keys[info.name] = self._named(source, info.name, keeps_name=source in named)
                named.add(source)
            if info.name in draft.reshaped:
                info = self.retyping.updated(info, source, is_output=True)
            key = keys[info.name]
            ports.append(info if key == info.name else patch(info, name=key))
        return ports

    def _named(self, key: str, name: str, keeps_name: bool) -> str:
        """Give a value an output's name, or else a copy of it. Return the key that has the name."""
        editor = self.editor
        if name not in editor.renames and self.main.unit.values.get(name) is not None:
            editor.rename(name, editor.fresh(name))  # the value that had the name gives way
        if keeps_name or key not in self.draft.wiring.producers:
            source, key = key, editor.fresh(name)
            editor.insert(Node("Identity", [source], [key]), editor.root)
        editor.rename(key, name)
        return key

    def _constants(self) -> list[Tensor | SparseTensor]:
        editor, unit = self.editor, self.main.unit
        kept = {*unit.declared, *self.draft.output_keys()}
        new = [t for name, t in unit.constants.items() if name in kept or editor.readers(name)]
        every = (*scopes.constants(self.draft.graph), *new)
        return [tensor for tensor in every if tensor.name not in self.dropped]

    def _value_infos(self, absent: set[str]) -> list[ValueInfo]:
        retyping, new = self.retyping, self.main.written_infos(self.draft.inputs)
        restated = {info.name for info in new}
        old = [info for info in self.draft.graph.value_infos if info.name not in restated]
        return [
            retyping.updated(info, info.name) if retyping.is_doubted(info.name) else info
            for info in (*old, *new)
            if info.name not in absent
        ]


def finished(draft: Draft) -> Model:
    """The draft's model with its graphs as they now are."""
    model = with_shape_lists_inline(Finisher(draft).result(), draft.model)
    if not draft.state.main.value_infos:
        return model
    return changed(model, graph=with_notes_on_outputs(cast(Graph, model.graph)))
