"""The one traversal. Its routes come from the annotations, so no field can be forgotten."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from onnxmodel.errors import join_path
from onnxmodel.ir.class_tools.fields import CLASSES, held, per_class
from onnxmodel.ir.record import Record, replace

R = TypeVar("R", bound=Record)
T = TypeVar("T", bound=Record)


@per_class
def _reachable(start: type[Record]) -> frozenset[type[Record]]:
    """The classes that a field declared as `start` can hold, at any depth."""
    found: set[type[Record]] = set()
    pending = [start]
    while pending:
        declared = pending.pop()
        for cls in [c for c in CLASSES.values() if issubclass(c, declared) and c not in found]:
            found.add(cls)
            pending += [inner for name in _fields(cls) for inner in held(cls, name)]
    return frozenset(found)


def _fields(cls: type) -> Iterable[str]:
    return getattr(cls, "_slots", ())


class _Routes(dict[type, tuple[str, ...]]):
    """For each class, the fields through which a `target` can be reached."""

    def __init__(self, target: type[Record]) -> None:
        if not (isinstance(target, type) and issubclass(target, Record)):
            raise TypeError(f"expected a class of the model, such as Node, got {target!r}")
        self.target = target

    def __missing__(self, cls: type) -> tuple[str, ...]:
        self[cls] = tuple(name for name in _fields(cls) if self._leads_there(cls, name))
        return self[cls]

    def _leads_there(self, cls: type, name: str) -> bool:
        reached = {inner for declared in held(cls, name) for inner in _reachable(declared)}
        # The target may be a user's subclass, which can stand wherever its base can.
        return any(issubclass(c, self.target) or issubclass(self.target, c) for c in reached)


_routes = per_class(_Routes)


def _routes_from(root: object, cls: type[Record]) -> _Routes:
    if not isinstance(root, Record):
        raise TypeError(f"expected an object of the model, got {type(root).__name__}")
    return _routes(cls)


def _holds_objects(name: str, items: tuple[Any, ...]) -> bool:
    # Only a shape mixes objects with plain values. The rest is judged by its first item, so
    # that a list of a million numbers costs nothing.
    return isinstance(items[0], Record) or name == "shape"


def walk(root: Record, cls: type[T], *, nested: bool = True) -> Iterator[T]:
    """Find every object of a class, at any depth: in subgraphs and functions too.

    Args:
        root: A model, or any part of one. It counts itself.
        cls: The class to look for, such as `Node` or `Tensor`.
        nested: With `False`, what is found is not searched further.

    Returns:
        An iterator that gives each object before those inside it.

    Raises:
        TypeError: `root` is not an object of the model, or `cls` is not one of its classes.

    Examples:
        >>> g = om.GraphBuilder()
        >>> h = g.op.Neg(g.input("x", "float32", [2]), outputs="h")
        >>> g.output(g.op.Relu(h), "y")
        >>> [node.op_type for node in om.walk(g.model(), om.Node)]
        ['Neg', 'Relu']
    """
    return _walk(root, cls, _routes_from(root, cls), nested)


def _walk(root: Record, cls: type[T], routes: _Routes, nested: bool) -> Iterator[T]:
    stack: list[Any] = [root]
    steps: dict[type, tuple[bool, tuple[str, ...]]] = {}  # found once for each class, for speed
    while stack:
        obj = stack.pop()
        if (step := steps.get(type(obj))) is None:
            is_found = isinstance(obj, cls)
            fields = routes[type(obj)][::-1] if nested or not is_found else ()
            step = steps[type(obj)] = is_found, fields
        is_found, fields = step
        if is_found:
            yield obj
        for name in fields:
            value = getattr(obj, name)
            if not value:
                continue
            if value.__class__ is not tuple:
                if isinstance(value, Record):
                    stack.append(value)
            elif _holds_objects(name, value):
                # Reversed, as the fields are, since a stack gives its last item first.
                stack += value[::-1]


def locate(root: Record, cls: type[T], *, nested: bool = True) -> Iterator[tuple[str, T]]:
    """Like `walk`, with the path of each object."""
    routes = _routes_from(root, cls)
    stack: list[tuple[str, Any]] = [("", root)]
    while stack:
        path, obj = stack.pop()
        if isinstance(obj, cls):
            yield path, obj
            if not nested:
                continue
        for name in routes[type(obj)][::-1]:
            value = getattr(obj, name)
            if isinstance(value, Record):
                stack.append((join_path(path, name), value))
            elif value.__class__ is tuple and value and _holds_objects(name, value):
                here = join_path(path, name)
                stack += [(f"{here}[{i}]", item) for i, item in enumerate(value)][::-1]


def survey(
    root: Record, cls: type[T], inspect: Callable[[T], Iterable[tuple[str, str]]]
) -> Iterator[tuple[str, str]]:
    """Gather the fields and remarks that `inspect` gives for each `cls`, with their full paths.

    A shared object is inspected once, and paths are worked out only if there is a remark.
    """
    distinct = {id(obj): obj for obj in walk(root, cls)}
    remarks = {key: found for key, obj in distinct.items() if (found := [*inspect(obj)])}
    if not remarks:
        return
    for path, obj in locate(root, cls):
        for field, text in remarks.get(id(obj), ()):
            yield join_path(path, field), text


def transform(
    root: R, cls: type[T], fn: Callable[[T], T | Iterable[T] | None], *, nested: bool = True
) -> R:
    """Replace every object of a class, at any depth, by what a function returns for it.

    Args:
        root: A model, or any part of one.
        cls: The class to replace, such as `Node` or `Tensor`.
        fn: Gets each object, inner ones first. It returns one object, several (in a field that is a
            tuple), or `None` to remove it.
        nested: With `False`, only the outermost are passed to `fn`.

    Returns:
        The new root. Parts that did not change are shared with the old one.

    Raises:
        TypeError: `cls` is not a class of the model, or what `fn` returns does not fit the field.

    Examples:
        >>> graph = om.Graph([om.Node("Relu", ["x"], ["y"])])
        >>> named = om.transform(graph, om.Node, lambda node: om.replace(node, name="first"))
        >>> named.nodes[0].name
        'first'
    """
    routes = _routes_from(root, cls)

    def visit(obj: Any) -> Any:
        found = isinstance(obj, cls)
        if nested or not found:
            changes = {}
            for name in routes[type(obj)]:
                old = getattr(obj, name)
                if old and (new := visit_field(name, old)) is not old:  # noqa: F821
                    changes[name] = new
            if changes:
                obj = replace(obj, **changes)
        return fn(obj) if found else obj

    def visit_field(name: str, old: Any) -> Any:
        if old.__class__ is not tuple:
            return _only(visit(old), name) if isinstance(old, Record) else old
        if not _holds_objects(name, old):
            return old
        new: list[Any] = []
        changed = False
        for item in old:
            result = visit(item)
            if result is item:
                new.append(item)
            else:
                changed = True
                new += _several(result)
        return new if changed else old

    try:
        return _only(visit(root), "the root")  # type: ignore[no-any-return]
    finally:
        # The two refer to each other, and would hold `fn` and its files until the next collection.
        del visit_field


def _several(result: Any) -> list[Any]:
    if result is None:
        return []
    # A number or a symbol is a dimension of a shape.
    return [result] if isinstance(result, Record | str | int) else list(result)


def _only(result: Any, place: str) -> Any:
    results = _several(result)
    if len(results) > 1:
        raise TypeError(f"{place} holds one object, but the function returned {len(results)}")
    return results[0] if results else None
