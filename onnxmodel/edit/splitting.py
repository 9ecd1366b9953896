"""Cutting a model into parts that run one after another."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from onnxmodel.analysis import scopes
from onnxmodel.edit.extraction import Describer, part_of
from onnxmodel.edit.sorting import sort
from onnxmodel.errors import BuildError
from onnxmodel.inference.context import Context
from onnxmodel.inference.definitions import Trait
from onnxmodel.ir.graph import Graph
from onnxmodel.ir.model import Model
from onnxmodel.operator_table.current import current_table
from onnxmodel.ops.ir_versions import lists_initializers


def split(model: Model, at: Iterable[str | Iterable[str]]) -> list[Model]:
    """Cut a model into parts which, run in turn, give its results.

    A part ends with the values of its cut, and has all that they need and no earlier part has.
    Any other value that a later part reads, as with a skip connection, is an output too. Each
    part has its own copy of the constants that it reads. Training info is left behind.

    Args:
        model: The model.
        at: The cuts, in any order. Each is a value of the main graph, or a list of them.

    Returns:
        One part more than there are cuts. A part's inputs are inputs of the model, or outputs of
        any earlier part. Each output of the model comes from the part that computes it.

    Raises:
        BuildError: A name is unknown, a part would be empty, or the type of a value that crosses
            a cut is not known.

    Examples:
        >>> g = om.GraphBuilder()
        >>> x = g.input("x", "float32", [2])
        >>> g.output(g.op.Exp(x), "hidden")
        >>> g.output(g.op.Sin(x), "y")
        >>> [[y.name for y in part.graph.outputs] for part in om.split(g.model(), at=["hidden"])]
        [['hidden'], ['y']]
    """
    if not isinstance(model, Model):
        raise TypeError(f"expected a Model, got {type(model).__name__}")
    if isinstance(at, str):
        at = [at]
    cuts = [[cut] if isinstance(cut, str) else list(cut) for cut in at]
    if not all(cut and all(isinstance(name, str) for name in cut) for cut in cuts):
        raise TypeError("each cut must be a value's name, or a list of one or more names")
    describer = Describer(sort(model), current_table(), "declare it in the graph's value_infos")
    describer.all(name for cut in cuts for name in cut)  # which refuses unknown names
    ports = _ports(describer.graph, cuts, _constants(describer.model, describer.annotator.context))
    return [part_of(describer, *pair, keeps_inputs=True) for pair in ports]


def _constants(model: Model, typed: Context) -> set[str]:
    """The values that are the same in every run, and so can be made again in each part."""
    graph = scopes.main_graph(model)
    found = {"", *(tensor.name for tensor in scopes.constants(graph))}
    if not lists_initializers(model.ir_version):
        found -= {info.name for info in graph.inputs}
    for node in graph.nodes:
        definition = typed.definition(node)
        is_pure = definition and not definition.traits.overlaps(Trait.RANDOM | Trait.EFFECTS)
        if is_pure and not scopes.subgraphs(node) and found.issuperset(node.inputs):
            found.update(node.outputs)
    return found


def _ports(
    graph: Graph, cuts: list[list[str]], constants: set[str]
) -> list[tuple[list[str], list[str]]]:
    """For each part, what it takes from earlier parts, and its outputs."""
    makers = {x: index for x, index in scopes.producers(graph).items() if x not in constants}
    if fixed := [name for cut in cuts for name in cut if name not in makers]:
        raise BuildError(f"cannot cut at {scopes.listing(fixed)}, which is an input or a constant")
    results = scopes.results(graph)
    ends = [*sorted(cuts, key=lambda cut: max(makers[name] for name in cut)), results]
    homes = _homes(graph, ends, makers)
    inputs: list[list[str]] = [[] for _ in ends]
    outputs: list[list[str]] = [[] for _ in ends]
    for name in (name for names in ends for name in names):
        # An output that is an input or a constant comes from the last part.
        home = homes[makers[name]] if name in makers else -1
        outputs[home].append(name)
    for index, part in sorted(homes.items()):
        for name in scopes.reads(graph.nodes[index]):
            if name in makers and homes[makers[name]] != part:
                inputs[part].append(name)
                outputs[homes[makers[name]]].append(name)
    return list(zip(inputs, outputs, strict=True))


def _homes(graph: Graph, ends: Sequence[list[str]], makers: dict[str, int]) -> dict[int, int]:
    """The part of each node that is needed: the first one whose end needs it."""
    homes: dict[int, int] = {}
    for part, names in enumerate(ends):
        pending, placed = list(names), len(homes)
        while pending:
            index = makers.get(pending.pop())
            if index is not None and index not in homes:
                homes[index] = part
                pending += scopes.reads(graph.nodes[index])
        if len(homes) == placed and len(ends) > 1:
            raise BuildError(
                f"the part that ends at {scopes.listing(names)} would be empty, as the parts "
                "before it compute that; leave a cut out, or join two in a list"
            )
    return homes
