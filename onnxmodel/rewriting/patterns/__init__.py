"""`find` and `rewrite`.

Theory of operation
-------------------
A pattern is builder code. `pattern` runs it once for each opset, which gives a small graph.
`matching` lays that over the model's graph, from its first result backward. `replacing` runs the
replacement, inserts its nodes and gives their results the old values' names. The workspace then
erases the matched nodes that nothing else reads. New nodes are not matched in the same sweep.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from onnxmodel.analysis import scopes
from onnxmodel.collector import paused_collector
from onnxmodel.edit import stale_shapes
from onnxmodel.edit.typed_edits import edit_typed
from onnxmodel.edit.workspace import Workspace
from onnxmodel.inference.definitions import OperatorTable
from onnxmodel.inference.model_typing import type_model
from onnxmodel.ir.model import Model
from onnxmodel.operator_table.current import current_table
from onnxmodel.ops.opsets import opsets_of
from onnxmodel.rewriting.patterns.match import Match, published
from onnxmodel.rewriting.patterns.matching import Binding, Matcher
from onnxmodel.rewriting.patterns.pattern import Pattern
from onnxmodel.rewriting.patterns.replacement import Replacement
from onnxmodel.rewriting.patterns.replacing import Replacer, with_imports
from onnxmodel.workarounds.shape_lists import with_shape_lists_inline


def find(model: Model, pattern: Callable[..., Any]) -> list[Match]:
    """Return each place where a model has some nodes, in subgraphs and functions too.

    A match has `nodes`. `match["x"]` is the name of the value that the parameter `x` matched, or
    for a keyword-only parameter the attribute's value.

    Args:
        model: The model to search.
        pattern: Builder code, `pattern(op, x, ...)`. Its positional parameters match any value,
            its keyword-only ones any attribute or constant, and `**attributes` all the other
            attributes of the node that it is passed to.

    Returns:
        The matches, or an empty list.

    Raises:
        BuildError: The pattern is not valid.

    Examples:
        >>> g = om.GraphBuilder()
        >>> h = g.op.Neg(g.input("x", "float32", [2]), outputs="h")
        >>> g.output(g.op.Relu(h), "y")
        >>> (match,) = om.find(g.model(), lambda op, value: op.Relu(value))
        >>> match["value"], match.nodes[0].op_type
        ('h', 'Relu')
    """
    found: list[Match] = []
    wanted = Pattern(pattern, current_table())

    def search(workspace: Workspace) -> None:
        found.extend(published(workspace, binding) for binding in _bindings(workspace, wanted))

    _edited(model, wanted, search)
    return found


def rewrite(model: Model, pattern: Callable[..., Any], replacement: Callable[..., Any]) -> Model:
    """Replace each match of a pattern, in one sweep. With no match, return the model itself.

    Args:
        model: The model to change.
        pattern: As for `find`.
        replacement: Builder code with the pattern's parameters. Its values have their shapes and
            constants. It returns what stands for the pattern's results, or `None` to decline.
            With a keyword-only parameter `match`, it also gets what `find` would give.

    Returns:
        The changed model. The new nodes are not matched again.

    Raises:
        BuildError: The pattern is not valid, or a replacement is not, has another type or shape,
            or would make a cycle.

    Examples:
        >>> g = om.GraphBuilder()
        >>> x = g.input("x", "float32", [2])
        >>> g.output(x + g.op.Neg(g.input("z", "float32", [2])), "y")
        >>> fused = om.rewrite(g.model(), lambda op, a, b: a + op.Neg(b), lambda op, a, b: a - b)
        >>> [node.op_type for node in fused.graph.nodes]
        ['Sub']
    """
    wanted, imports = Pattern(pattern, current_table()), dict[str, int]()
    called, refilled = Replacement(replacement, wanted), set[str]()

    def edit(workspace: Workspace) -> None:
        replacer = Replacer(workspace, called, imports)
        for binding in _bindings(workspace, wanted):
            replacer.replace(binding)
        replacer.finish()
        refilled.update(replacer.refilled)

    with paused_collector():
        result = with_shape_lists_inline(_edited(model, wanted, edit), model)
        if result is model:
            return model
        return _with_true_shapes(with_imports(result, imports), refilled, wanted.table)


def _with_true_shapes(model: Model, refilled: set[str], table: OperatorTable) -> Model:
    """A replacement keeps the shape of its result, but may put other sizes in it."""
    if not refilled:
        return model
    graph = scopes.main_graph(model)
    own = refilled.intersection(scopes.defined(graph))
    doubt = stale_shapes.after_new_contents(model, type_model(model, table), own)
    if refilled - own:  # in a subgraph or a function
        holders = (node for node in graph.nodes if node.domain or scopes.subgraphs(node))
        inner = stale_shapes.of_any_size(graph, (x for node in holders for x in node.outputs if x))
        doubt = doubt.joined(inner)
    return stale_shapes.renewed(model, doubt, table)


def _edited(model: Model, pattern: Pattern, edit: Callable[[Workspace], None]) -> Model:
    if not isinstance(model, Model):
        raise TypeError(f"expected a Model, got {type(model).__name__}")
    # The operators that the pattern calls need no registering.
    traced = pattern.at(opsets_of(model))
    return edit_typed(model, edit, traced.table if traced else pattern.table)


def _bindings(workspace: Workspace, pattern: Pattern) -> Iterator[Binding]:
    traced = pattern.at(workspace.context.opsets)
    if traced is not None:
        matcher = Matcher(workspace, traced, pattern)
        yield from filter(None, map(matcher.match, workspace.sweep()))
