"""A name with an underscore stays inside its package."""

import ast
import re

import pytest

from tests import oracle

PUBLIC_IN_PYTHON = {"_asdict", "_fields", "_field_defaults", "_make", "_replace", "_getframe"}
THEIR_OWN = {"_default_value"}  # the one place where onnxruntime's schemas give a default
BY_NAME = {"getattr", "setattr", "hasattr", "delattr", "attrgetter", "methodcaller", "put"}


def package_of(path):
    """The folders in `ir` and `builder` only group the files that work on one set of classes."""
    grouped = (oracle.ROOT / "onnxmodel" / name for name in ("ir", "builder"))
    return next((top for top in grouped if top in path.parents), path.parent)


def is_private(name):
    return bool(re.fullmatch(r"_\w*[^_]", name)) and name not in PUBLIC_IN_PYTHON | THEIR_OWN


def strings(nodes):
    return [n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)]


def defined(tree):
    """Storing to an attribute of some other object than `self` does not define it."""
    for node in ast.walk(tree):
        match node:
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                yield name
            case ast.Name(id=name, ctx=ast.Store()):
                yield name
            case ast.Attribute(value=ast.Name(id="self" | "cls"), attr=name, ctx=ast.Store()):
                yield name
            case ast.Assign(targets=[ast.Name(id="__slots__")], value=value):
                yield from strings(ast.walk(value))


def reached(tree):
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(attr=name) | ast.keyword(arg=str(name)):
                yield node.lineno, name
            case ast.ImportFrom(names=aliases):
                yield from ((node.lineno, alias.name) for alias in aliases)
            case ast.Call(func=ast.Name(id=called) | ast.Attribute(attr=called), args=args):
                if called in BY_NAME:
                    yield from ((node.lineno, name) for name in strings(args))


def trespasses(sources):
    """Given the source of each module of a package, the private names it takes from outside."""
    trees = {path: ast.parse(source) for path, source in sources.items()}
    own = {name for tree in trees.values() for name in defined(tree)}
    return [
        f"{path}:{line}: {name}"
        for path, tree in trees.items()
        for line, name in reached(tree)
        if is_private(name) and name not in own
    ]


@pytest.mark.slow
def test_no_module_reaches_a_private_name_of_another_package():
    packages = {}
    for top in ("onnxmodel", "backends"):
        for path in (oracle.ROOT / top).rglob("*.py"):
            name = path.relative_to(oracle.ROOT).as_posix()
            packages.setdefault(package_of(path), {})[name] = path.read_text("utf-8")
    assert oracle.ROOT / "onnxmodel" / "codec" in packages
    found = [place for sources in packages.values() for place in trespasses(sources)]
    assert found == []


@pytest.mark.parametrize(
    "use",
    [
        "tensor._link",
        "tensor._link = None",
        "patch(tensor, _link=None)",
        "getattr(tensor, '_link')",
        "operator.attrgetter('_link')",
        "from elsewhere import _link",
    ],
)
def test_each_way_of_reaching_a_name_is_noticed(use):
    assert trespasses({"user.py": use}) == ["user.py:1: _link"]
    assert trespasses({"user.py": use, "owner.py": "class Tensor:\n _link = None"}) == []
