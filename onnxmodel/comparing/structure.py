"""A graph with no names: vertices that know what they compute, and edges between them."""

from __future__ import annotations

import collections
from array import array
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

from onnxmodel.analysis import scopes
from onnxmodel.analysis.functions import function_key
from onnxmodel.analysis.order import CycleError, dependency_order
from onnxmodel.edit.editor import Block, Editor, name_in
from onnxmodel.errors import OnnxModelError
from onnxmodel.files.stripping import sha256
from onnxmodel.ir.elements import storage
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

    __slots__ = ("detail", "is_input", "is_node", "kind", "makes", "reads")

    def __init__(
        self, kind: Hashable, detail: Hashable, reads: Sequence[str], makes: Sequence[str]
    ) -> None:
        self.kind, self.detail, self.reads, self.makes = kind, hash((kind, detail)), reads, makes
        self.is_node = self.is_input = False


class Fingerprints(NamedTuple):
    """For each vertex, a hash of all that leads to it, and one of all that follows from it."""

    before: Sequence[int]
    after: Sequence[int]

    def of(self, vertex: int) -> int:
        return hash((self.before[vertex], self.after[vertex]))

    def joined(self) -> list[int]:
        return list(map(hash, zip(self.before, self.after, strict=True)))


class Structure:
    """All scopes of one editor as one graph. Vertices are known by number, in their order.

    Attributes:
        inputs_by_place: Whether the main graph's inputs are told apart by position, or by name.
        makers: The vertex that makes each key.
    """

    def __init__(self, editor: Editor, inputs_by_place: bool) -> None:
        self.editor, self.inputs_by_place = editor, inputs_by_place
        self.vertices: list[Vertex] = []
        self._kinds: dict[Hashable, Hashable] = {}  # one object for each operator
        self._add(editor.root)
        for place, key in enumerate(scopes.results(editor.root.shell)):
            self.vertices.append(Vertex("output", place, [key], ()))
        for training in editor.training:
            for block in filter(None, (training.initialization, training.algorithm)):
                self._add(block)
        self.makers = {key: i for i, v in enumerate(self.vertices) for key in v.makes if key}
        self._edges = self._edges_in_order()
        # Each vertex's edges to its readers form a chain, so that none needs a list of its own.
        self._first_use = array("q", [-1]) * len(self.vertices)
        self._next_use = array("q", [-1]) * (len(self._edges) // 4)
        for edge in reversed(range(len(self._next_use))):
            maker = self._edges[4 * edge]
            self._next_use[edge], self._first_use[maker] = self._first_use[maker], edge

    def readers(self, vertex: int) -> dict[int, list[tuple[int, int]]]:
        """By the port of each output, the vertices that read it, each with the place."""
        found: dict[int, list[tuple[int, int]]] = {}
        edge = self._first_use[vertex]
        while edge >= 0:
            _, port, reader, place = self._edges[4 * edge : 4 * edge + 4]
            found.setdefault(port, []).append((reader, place))
            edge = self._next_use[edge]
        return {port: sorted(found[port]) for port in sorted(found)}

    def undefined(self) -> set[str]:
        """The keys that are read, and that nothing makes."""
        return {key for vertex in self.vertices for key in vertex.reads if key not in self.makers}

    def _add(self, block: Block) -> None:
        editor, shell = self.editor, block.shell
        inputs = [x.name for x in shell.inputs] if isinstance(shell, Graph) else shell.inputs
        for place, key in enumerate(inputs):
            label = place if self.inputs_by_place or block.parent else name_in(key)
            self.vertices.append(Vertex(("input", bool(block.parent)), label, (), [key]))
            self.vertices[-1].is_input = True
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
            reads = (*scopes.mentions(node), *results) if results else scopes.mentions(node)
            kind = self._kinds.setdefault(function_key(node), function_key(node))
            self.vertices.append(Vertex(kind, _attributes(node), reads, node.outputs))
            self.vertices[-1].is_node = True

    def _edges_in_order(self) -> array[int]:
        """Four numbers for each edge: its maker and port, and its reader and place.

        Each edge comes after all that lead to its maker. A flat array, since a walk through
        objects and dictionaries slows down once they outgrow the processor's cache.
        """
        vertices, makers = self.vertices, self.makers
        order: Iterable[int]
        try:
            order = dependency_order(range(len(vertices)), lambda i: vertices[i].reads, makers)
        except CycleError:
            order = range(len(vertices))
        later_ports = {key: port for x in vertices for port, key in enumerate(x.makes) if port}
        edges = array("q")
        for reader in order:
            for place, key in enumerate(vertices[reader].reads):
                if (maker := makers.get(key)) is not None:
                    edges.extend((maker, later_ports.get(key, 0), reader, place))
        return edges

    def fingerprints(self, own: Sequence[int]) -> Fingerprints:
        """Spread `own`, a hash of each vertex by itself, along the edges in both directions."""
        before, after = array("q", own), array("q", own)
        numbers = iter(self._edges)
        for maker, port, reader, _ in zip(numbers, numbers, numbers, numbers, strict=True):
            before[reader] = hash((before[reader], before[maker], port))
        numbers = reversed(self._edges)
        for place, reader, port, maker in zip(numbers, numbers, numbers, numbers, strict=True):
            # A sum, because the order of a value's readers means nothing.
            after[maker] = hash(after[maker] + hash((after[reader], port, place)))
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
    if not isinstance(tensor, Tensor) or tensor.nbytes <= storage.SAMPLE_SIZE:
        return ""  # its outline holds all that can be read
    try:
        return sha256(tensor)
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
