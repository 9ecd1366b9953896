"""`inline_functions`.

Each call is replaced by a copy of its function's body. The copy reads and makes the call's own
values, and all its other values get new names under that of the call. Calls inside a copy join the
end of the editor's list of nodes, so nesting needs no recursion. The shapes that a function
declares are those of some one call, so they are forgotten and inferred again.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TypeVar, cast

from onnxmodel.analysis.functions import FunctionKey, callees_first, function_key, functions_of
from onnxmodel.analysis.names import FreshNames
from onnxmodel.collector import paused_collector
from onnxmodel.edit.editor import Block, Editor, name_in
from onnxmodel.edit.editor.error_places import located_in
from onnxmodel.edit.stale_shapes import for_any_call
from onnxmodel.errors import BuildError
from onnxmodel.inference.annotation import refreshed
from onnxmodel.inference.definitions import OperatorTable
from onnxmodel.ir.attribute import Attribute
from onnxmodel.ir.graph import Node, ValueInfo
from onnxmodel.ir.metadata import OpsetImport
from onnxmodel.ir.model import Function, Model
from onnxmodel.ir.record import patch
from onnxmodel.ir.sharing import changed
from onnxmodel.ir.traversal import transform, walk
from onnxmodel.operator_table.current import current_table
from onnxmodel.ops import signatures
from onnxmodel.ops.opsets import STANDARD_DOMAINS, canonical_domain, newest_opset, opsets_of

Owner = TypeVar("Owner", Model, Function)
Functions = Mapping[FunctionKey, Function]

MOST_NODES = 5_000_000
_LONGEST_PREFIX = 200  # characters; past it, the path of calls in a name starts afresh


def inline_functions(model: Model, names: Iterable[str] | None = None) -> Model:
    """Put a copy of each function's nodes in the place of each call, and drop the function.

    Args:
        model: The model. If it has no such functions, it is returned itself.
        names: The functions to inline, each as `name` or as `domain.name`. By default, all.

    Returns:
        A model that computes the same without those functions.

    Raises:
        BuildError: A name is unknown, a function calls itself or needs another opset than its
            caller has, or the result would have more than five million nodes.

    Examples:
        >>> g = om.GraphBuilder()
        >>> x = g.input("x", "float32", [2])
        >>> @g.function
        ... def Twice(value):
        ...     return value + value
        >>> g.output(Twice(x), "y")
        >>> [node.op_type for node in om.inline_functions(g.model()).graph.nodes]
        ['Add']
    """
    if not isinstance(model, Model):
        raise TypeError(f"expected a Model, got {type(model).__name__}")
    return with_functions_inlined(model, current_table(), names)


def with_functions_inlined(
    model: Model, table: OperatorTable, names: Iterable[str] | None = None
) -> Model:
    chosen = _chosen(functions_of(model), [names] if isinstance(names, str) else names)
    if not chosen:
        return model
    kept = [function for function in model.functions if function_key(function) not in chosen]
    bare = patch(model, functions=())
    _check_size([bare, *kept], chosen)
    with paused_collector(), located_in(model):
        chosen = {key: for_any_call(function) for key, function in chosen.items()}
        functions = tuple(_Inliner(function, chosen).result() for function in kept)
        main = _Inliner(bare, chosen)
        result = patch(cast(Model, main.result()), functions=functions)
        if main.described:
            result = refreshed(result, table, only=main.described)
    return _without_imports(result, {domain for domain, _, _ in chosen})


def _chosen(functions: Functions, names: Iterable[str] | None) -> Functions:
    # A function that has a standard operator's name is never called.
    own = {key: f for key, f in functions.items() if not signatures.exists(f.domain, f.name)}
    if names is None:
        return own
    spellings = {key: {f.name, f"{f.domain}.{f.name}"} for key, f in own.items()}
    wanted, known = set(names), set[str]().union(*spellings.values())
    if unknown := wanted - known:
        name = min(unknown)
        raise BuildError(f"the model has no function {name!r}{signatures.nearest(name, known)}")
    return {key: function for key, function in own.items() if spellings[key] & wanted}


def _check_size(callers: list[Model | Function], chosen: Functions) -> None:
    """Count before copying, since a few nested calls can stand for exponentially many nodes."""
    sizes: dict[FunctionKey, int] = {}
    for key in callees_first(chosen):
        inner = sum(sizes.get(function_key(node), 1) for node in walk(chosen[key], Node))
        sizes[key] = min(1 + inner, 2 * MOST_NODES)
    if sum(sizes.get(function_key(n), 0) for x in callers for n in walk(x, Node)) > MOST_NODES:
        raise BuildError(f"inlining would give more than {MOST_NODES:,} nodes")


def _without_imports(model: Model, domains: set[str]) -> Model:
    def trimmed(owner: Owner) -> Owner:
        used = {"", *(node.domain for node in walk(owner, Node))}
        used.update(function.domain for function in getattr(owner, "functions", ()))
        kept = tuple(x for x in owner.opset_imports if x.domain not in domains - used)
        return patch(owner, opset_imports=kept) if len(kept) < len(owner.opset_imports) else owner

    return trimmed(patch(model, functions=tuple(map(trimmed, model.functions))))


class _Inliner:
    """Inlines into one model's graphs, or into one function.

    Attributes:
        described: The values whose value info came from a function, and has yet to get a shape.
    """

    def __init__(self, caller: Model | Function, chosen: Functions) -> None:
        self.editor, self.chosen, self.opsets = Editor(caller), chosen, opsets_of(caller)
        self.described: set[str] = set()
        self._imported = set(self.opsets)
        self._adopted: set[FunctionKey] = set()
        self._node_names = {node.name for node in self.editor.nodes}
        self._fresh = FreshNames()

    def result(self) -> Model | Function:
        editor, step = self.editor, 0
        infos: dict[Block, list[ValueInfo]] = {}
        while step < len(editor.nodes):  # which grows, so that calls in a copy get their turn
            function = self.chosen.get(function_key(editor.nodes[step]))
            if function and editor.has(step):
                infos.setdefault(editor.homes[step], []).extend(self._expand(step, function))
            step += 1
        for block in editor.blocks():
            if added := infos.get(block):
                editor.reshell(block, value_infos=[*block.shell.value_infos, *added])
        new = [OpsetImport(*pair) for pair in self.opsets.items() if pair[0] not in self._imported]
        edited = cast(Model | Function, editor.freeze())
        return patch(edited, opset_imports=(*edited.opset_imports, *new)) if new else edited

    def _expand(self, step: int, function: Function) -> list[ValueInfo]:
        editor, call = self.editor, self.editor.as_keyed(step)
        self._adopt_opsets(function)
        given = {attribute.name: attribute for attribute in call.attributes}
        defaults = {attribute.name: attribute for attribute in function.attribute_defaults}
        # A graph in a default reads the function's names, and one in the call the caller's.
        copy = _resolved(function, {name: a for name, a in defaults.items() if name not in given})
        copy = self._renamed(copy, call)
        self._check_forwarding(call, defaults)
        copy = _resolved(copy, given, drops_the_rest=True)
        editor.erase(step)
        for node in copy.nodes:
            editor.insert(node, editor.homes[step], step)
        ports = {*call.inputs, *call.outputs}
        self.described |= {info.name for info in walk(copy, ValueInfo)} - ports
        return [info for info in copy.value_infos if info.name not in ports]

    def _check_forwarding(self, call: Node, defaults: Mapping[str, Attribute]) -> None:
        """A function that stays cannot say "this attribute, or else that default"."""
        caller = self.editor.given
        optional = caller.attribute_names if isinstance(caller, Function) else ()
        for attribute in call.attributes:
            if attribute.ref_attr_name in optional and attribute.name in defaults:
                raise BuildError(
                    f"{call.op_type} has a default for {attribute.name!r}, which its caller "
                    f"{self.editor.root.given.name} may leave out; inline that function too",
                    node=call,
                )

    def _renamed(self, function: Function, call: Node) -> Function:
        """The body with the call's keys for its inputs and outputs, and fresh ones for the rest."""
        prefix = call.name if 0 < len(call.name) < _LONGEST_PREFIX else function.name
        body = Editor(function, self.editor.taken)
        body.is_rewired = True  # its nodes get new neighbours, so freezing must take more care
        names, copies = _ports(function, call)
        for block in body.blocks():
            for key in body.defined(block):
                if key in names:
                    body.rename(key, names[key])
                else:
                    body.rename(key, self.editor.fresh(f"{prefix}/{name_in(key)}"))
            for step in body.steps(block):
                body.update(step, self._as_part_of(call, body.nodes[step], prefix))
        copy = cast(Function, body.freeze())
        return patch(copy, nodes=(*copy.nodes, *copies))

    def _as_part_of(self, call: Node, node: Node, prefix: str) -> Node:
        name = node.name and self._fresh.like(f"{prefix}/{node.name}", self._node_names)
        self._node_names.add(name)
        own = {entry.key for entry in node.metadata_props}
        inherited = tuple(entry for entry in call.metadata_props if entry.key not in own)
        return changed(node, name=name, metadata_props=node.metadata_props + inherited)

    def _adopt_opsets(self, function: Function) -> None:
        if function_key(function) in self._adopted:
            return
        self._adopted.add(function_key(function))
        theirs = opsets_of(function)
        for node in walk(function, Node):
            domain = canonical_domain(node.domain)
            if domain not in theirs or function_key(node) in self.chosen:
                continue
            versions = theirs[domain], self.opsets.setdefault(domain, theirs[domain])
            if not _means_the_same(domain, node.op_type, *versions):
                raise BuildError(
                    f"{function.name} has {node.op_type} at opset {versions[0]}, and its caller "
                    f"has opset {versions[1]}; see convert_opset",
                    node=node,
                )


def _ports(function: Function, call: Node) -> tuple[dict[str, str], list[Node]]:
    """The call's key for each input and output, and a copy for each that would need two keys."""
    arguments = [*call.inputs, *[""] * len(function.inputs)]
    names = dict(zip(function.inputs, arguments, strict=False))
    copies = []
    for result, output in zip(function.outputs, call.outputs, strict=False):
        if not output:
            continue
        if result not in names:
            names[result] = output
        elif names[result]:
            copies.append(Node("Identity", [names[result]], [output]))
        else:
            raise BuildError(
                f"{function.name} returns its input {result!r} as {name_in(output)!r}, "
                "but the call leaves that input out",
                node=call,
            )
    return names, copies


def _means_the_same(domain: str, op_type: str, one: int, other: int) -> bool:
    """Whether an operator is known to be the same in two opsets."""
    if domain not in STANDARD_DOMAINS:
        return one == other
    if one != other and max(one, other) > newest_opset(domain):
        return False
    a, b = signatures.find(domain, op_type, one), signatures.find(domain, op_type, other)
    return (a and a.since) == (b and b.since)


def _resolved(
    function: Function, values: Mapping[str, Attribute], drops_the_rest: bool = False
) -> Function:
    """The body with values in place of its references to attributes."""

    def resolve(attribute: Attribute) -> Attribute | None:
        if source := values.get(attribute.ref_attr_name):
            return patch(source, name=attribute.name)
        return None if attribute.ref_attr_name and drops_the_rest else attribute

    has_any = function.attribute_names or function.attribute_defaults
    return transform(function, Attribute, resolve) if has_any else function
