"""What `simplify` leaves alone, since a runtime would act on knowing more of it.

onnxruntime works out shapes as it loads a model, and gets further in a simplified one. That
shows in three places:

- A node that fails whenever it runs is harmless in a branch that is never taken. But the model
  is refused once the failure can be foreseen.
- A `Loop` that makes no turn stacks nothing, in whatever shape is known for its body's output.
- Some nodes are lenient with their operands as they run, but not as the model is loaded.

So the nodes that lead up to these stay as they are.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from onnxmodel.analysis import scopes
from onnxmodel.analysis.functions import FunctionKey, called_functions, function_key
from onnxmodel.edit.workspace import Workspace
from onnxmodel.inference import declared
from onnxmodel.inference.control import loop
from onnxmodel.inference.facts import Fact, known_values
from onnxmodel.inference.nodes import type_node
from onnxmodel.inference.sizes import Expr, Size
from onnxmodel.ir.graph import Graph, Node, ValueInfo
from onnxmodel.ir.model import Function
from onnxmodel.ir.traversal import walk
from onnxmodel.workarounds import refused_nodes


class KeptNodes:
    """Finds the steps that must stay, in the main graph and the functions of one round.

    Attributes:
        failures: How many nodes were seen that always fail.
    """

    def __init__(self) -> None:
        self.failures = 0
        self._keeps_functions = False
        self._stacking: dict[FunctionKey, bool] = {}

    def staying(self, workspace: Workspace) -> set[int]:
        """Ask about the main graph first. If a call stays there, so do the functions' nodes."""
        editor, context = workspace.editor, workspace.context
        functions = context.world.functions
        if self._keeps_functions:
            return set(workspace.sweep())
        # `revealing` has the values of which a runtime must learn no more than it knows.
        failing, revealing = [], list[str]()
        for step in workspace.sweep():
            node = editor.nodes[step]
            is_lenient = node.op_type in refused_nodes.OPERATORS
            if is_lenient and refused_nodes.is_refused_on_loading(workspace.site(step)):
                failing.append(step)
                revealing += node.inputs
                continue
            if not editor.inner and not functions:
                continue
            is_call = function_key(node) in functions
            # A branch may call a function, and a function may hold a branch.
            is_near_a_branch = editor.homes[step].parent or context.in_function or is_call
            if step in editor.inner:
                revealing += _stacked_by_an_idle_loop(workspace, step)
            elif is_near_a_branch and _always_fails(workspace, step, is_call):
                failing.append(step)
                revealing += node.inputs
            elif is_call and self._leads_to_a_stack(node, functions):
                revealing += node.inputs
        self.failures += len(failing)
        staying = _leading_to(workspace, revealing) | set(failing)
        # Unpinned, one could take the name of an output that copies it, and with that its shape.
        for step in staying:
            workspace.pinned.update(filter(None, editor.nodes[step].outputs))
        self._keeps_functions = any(function_key(editor.nodes[x]) in functions for x in staying)
        return staying

    def _leads_to_a_stack(self, call: Node, functions: Mapping[FunctionKey, Function]) -> bool:
        """Whether a call runs a `Loop` that has more outputs than it carries."""
        key = function_key(call)
        if key not in self._stacking:
            called = called_functions([call], functions).values()
            loops = (x for function in called for x in walk(function, Node) if x.op_type == "Loop")
            self._stacking[key] = any(len(x.outputs) > len(x.inputs[2:]) for x in loops)
        return self._stacking[key]


def _always_fails(workspace: Workspace, step: int, is_call: bool) -> bool:
    context, node = workspace.context, workspace.editor.nodes[step]
    if node.op_type in ("Div", "Mod"):
        divisor = known_values(workspace.site(step).fact(1))
        if divisor is not None and divisor.dtype.kind in "iu" and 0 in divisor:
            return True
    # An operator that clashes gives no shape, which spares typing the others again.
    if not is_call and any(workspace.fact(key).shape is not None for key in node.outputs):
        return False
    frail_before = len(context.frail)
    type_node(context, node)
    clashes, context.clashes = context.clashes, []
    # A call is frail, with no clash, if its function fails in a branch that is never taken.
    return bool(clashes) or len(context.frail) > frail_before


def _stacked_by_an_idle_loop(workspace: Workspace, step: int) -> list[str]:
    """The results of unsettled shape that a `Loop` stacks, if it may make no turn."""
    site, body = workspace.site(step), workspace.editor.inner[step][0].shell
    if site.node.op_type != "Loop" or loop.always_runs(site):
        return []
    assert isinstance(body, Graph)
    carried = len(site.facts[2:])
    ports = body.outputs[1 + carried :]  # the first is the condition
    return [port.name for port in ports if not _is_settled(port, workspace.fact(port.name))]


def _leading_to(workspace: Workspace, keys: Iterable[str]) -> set[int]:
    """The steps from which a runtime could learn something about these values."""
    editor, found, pending = workspace.editor, set[int](), list(keys)
    if not pending:
        return found
    infos = {info.name: info for info in _declarations(workspace)}
    # A body's inputs get their shapes from its node, except a loop's, which may change.
    feeding = (step for step in editor.inner if editor.nodes[step].op_type != "Loop")
    feeders = {block: step for step in feeding for block in editor.inner[step]}
    while pending:
        key = pending.pop()
        fact = workspace.fact(key)
        if key in infos and _is_settled(infos[key], fact) and not _may_give_sizes(fact):
            continue
        step = workspace.producers.get(key)
        if step is None and key in workspace.homes and key not in workspace.initializers:
            step = feeders.get(workspace.homes[key])
        if step is not None and step not in found:
            found.add(step)
            pending += editor.nodes[step].inputs
            for block in editor.inner.get(step, ()):
                pending += scopes.results(block.shell)
    return found


def _declarations(workspace: Workspace) -> Iterator[ValueInfo]:
    for block in workspace.editor.blocks_in(workspace.editor.root):
        if isinstance(block.shell, Graph):
            yield from (*block.shell.value_infos, *block.shell.outputs)


def _may_give_sizes(fact: Fact) -> bool:
    """Whether a value's elements, and not only its shape, may decide the shape of another."""
    return fact.has_values or fact.shape is None or len(fact.shape) <= 1


def _is_settled(info: ValueInfo, fact: Fact) -> bool:
    """Whether a declaration leaves a runtime nothing to learn about a value's shape."""
    stated = declared.extents(info.type)
    if stated is None or fact.shape is None or len(stated) != len(fact.shape):
        return False
    pairs = zip(fact.shape, stated, strict=True)
    return all(size == extent or _follows_the_inputs(size) for size, extent in pairs)


def _follows_the_inputs(size: Size) -> bool:
    """Whether a size is open for good, and not only until more has been computed."""
    return isinstance(size, Expr) and all(x.name or x.is_blank for x in size.symbols)
