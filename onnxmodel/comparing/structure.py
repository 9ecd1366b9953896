"""A graph with no names: vertices that know what they compute, and edges between them."""

from __future__ import annotations

import collections
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from onnxmodel.analysis import scopes
from onnxmodel.analysis.functions import function_key
from onnxmodel.analysis.order import CycleError, dependency_order
from onnxmodel.edit.editor import Block, Editor, name_in
from onnxmodel.errors import OnnxModelError
from onnxmodel.files.stripping import sha256
from onnxmodel.ir import storage
from onnxmodel.ir.graph import Graph, Node
from onnxmodel.ir.sparse import SparseTensor
from onnxmodel.ir.tensor import Tensor


class Vertex:
    """A node, an initializer, an input, or an output of the main graph.

    Attributes:
        kind: The operator, or what else it is.
        detail: A hash of its attributes or its values too.
        reads: The keys that it reads, with the results of its subgraphs.
        makes: The keys of its outputs.
    """

    __slots__ = ("detail", "is_node", "kind", "makes", "reads")

    def __init__(
        self, kind: Hashable, detail: Hashable, reads: Sequence[str], makes: Sequence[str]
    ) -> None:
        self.kind, self.detail, self.reads, self.makes = kind, hash((kind, detail)), reads, makes
        self.is_node = False


class Fingerprints(NamedTuple):
    """For each vertex, a hash of all that leads to it, and one of all that follows from it."""

    before: list[int]
    after: list[int]

    def of(self, vertex: int) -> tuple[int, int]:
        return self.before[vertex], self.after[vertex]

    def joined(self) -> list[int]:
        return list(map(hash, zip(self.before, self.after, strict=True)))


class Structure:
    """All scopes of one editor as one graph. Vertices are known by number, in their order.

    Attributes:
        inputs_by_place: Whether the main graph's inputs are told apart by position, or by name.
        makers: The vertex that makes each key.
        readers: For each key, the vertices that read it, each with the place among its inputs.
    """

    def __init__(self, editor: Editor, inputs_by_place: bool) -> None:
        self.editor, self.inputs_by_place = editor, inputs_by_place
        self.vertices: list[Vertex] = []
        self._add(editor.root)
        for place, key in enumerate(scopes.results(editor.root.shell)):
            self.vertices.append(Vertex("output", place, [key], ()))
        for training in editor.training:
            for block in filter(None, (training.initialization, training.algorithm)):
                self._add(block)
        self.makers = {key: i for i, v in enumerate(self.vertices) for key in v.makes if key}
        self.readers: dict[str, list[tuple[int, int]]] = {}
        for index, vertex in enumerate(self.vertices):
            for place, key in enumerate(vertex.reads):
                self.readers.setdefault(key, []).append((index, place))

    def _add(self, block: Block) -> None:
        editor, shell = self.editor, block.shell
        inputs = [x.name for x in shell.inputs] if isinstance(shell, Graph) else shell.inputs
        for place, key in enumerate(inputs):
            label = place if self.inputs_by_place or block.parent else name_in(key)
            self.vertices.append(Vertex(("input", bool(block.parent)), label, (), [key]))
        overridable = set(inputs)
        constants = scopes.constants(shell) if isinstance(shell, Graph) else ()
        for tensor, outline in zip(constants, _distinct_outlines(constants), strict=True):
            if tensor.name not in overridable:
                self.vertices.append(Vertex("initializer", outline, (), [tensor.name]))
        for step in editor.steps(block):
            node, inner = editor.nodes[step], editor.inner.get(step, ())
            for each in inner:
                self._add(each)
            results = [key for each in inner for key in scopes.results(each.shell)]
            reads = [*scopes.mentions(node), *results]
            self.vertices.append(Vertex(function_key(node), _attributes(node), reads, node.outputs))
            self.vertices[-1].is_node = True

    def fingerprints(self, own: list[int]) -> Fingerprints:
        """Spread `own`, a hash of each vertex by itself, along the edges in both directions."""
        vertices, makers = self.vertices, self.makers
        before, after = own.copy(), own.copy()
        try:
            order = dependency_order(range(len(own)), lambda i: vertices[i].reads, makers)
        except CycleError:
            order = list(range(len(own)))
        ports = {key: port for vertex in vertices for port, key in enumerate(vertex.makes)}
        for i in order:
            places = [
                (before[makers[key]], ports[key]) for key in vertices[i].reads if key in makers
            ]
            before[i] = hash((own[i], *places))
        for i in reversed(order):
            uses = [
                (made, place, after[j])
                for made, key in enumerate(vertices[i].makes)
                for j, place in (self.readers.get(key, ()) if key else ())
            ]
            after[i] = hash((own[i], *sorted(uses)))
        return Fingerprints(before, after)


def _attributes(node: Node) -> Hashable:
    return frozenset((a.name, a.ref_attr_name, _outline(a.value)) for a in node.attributes)


def _distinct_outlines(tensors: Sequence[Tensor | SparseTensor]) -> list[Hashable]:
    """Weights that start alike are read to the end."""
    outlines = list(map(_outline, tensors))
    counts = collections.Counter(outlines)
    return [
        (outline, _digest(tensor)) if counts[outline] > 1 else outline
        for tensor, outline in zip(tensors, outlines, strict=True)
    ]


def _digest(tensor: Tensor | SparseTensor) -> str:
    try:
        return (
            sha256(tensor)
            if isinstance(tensor, Tensor) and tensor.nbytes > storage.SAMPLE_SIZE
            else ""
        )
    except OnnxModelError:
        return ""


def _outline(value: Any) -> Hashable:
    """Enough of a value to tell it from most others, without reading a whole weight."""
    if isinstance(value, Tensor):
        return value.dtype, value.shape, _sample(value)
    if isinstance(value, SparseTensor):
        return value.shape, _outline(value.values)
    if isinstance(value, tuple):
        return tuple(map(_outline, value))
    if isinstance(value, Graph):
        return None  # its nodes are vertices of their own
    # Not the number itself: -1 and -2 have one hash, and the hash of a NaN is its address.
    return repr(value)


def _sample(tensor: Tensor) -> Hashable:
    try:
        return tensor.string_data if storage.value_problem(tensor) else storage.sample(tensor)
    except OnnxModelError:  # its file has changed
        return None
