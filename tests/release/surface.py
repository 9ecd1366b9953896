"""The public signatures and the commands' flags, as data.

`python -m tests.release.surface FILE` writes them, for a release to store.
"""

import enum
import inspect
import json
import sys
from pathlib import Path

import onnxmodel as om
import onnxmodel.testing.strategies
from onnxmodel.cli import commands

_OPERATORS = {name for name in dir(float) + dir(dict) + dir(int) if name.startswith("__")}
_OPERATORS |= {"__matmul__", "__rmatmul__", "__array__"}


def parameters(function):
    """Each parameter as its name, its kind, and its default's repr or `None`."""
    return [
        [p.name, p.kind.name, None if p.default is p.empty else repr(p.default)]
        for p in inspect.signature(function).parameters.values()
    ]


def _members(cls):
    if issubclass(cls, enum.Enum):
        yield from ((name, int(member)) for name, member in cls.__members__.items())
    own = [base for base in cls.__mro__ if base.__module__.startswith("onnxmodel")]
    for name in sorted({name for base in own for name in vars(base)}):
        member = getattr(cls, name, None)
        if name == "__init__" and not issubclass(cls, enum.Enum):
            yield name, parameters(member)
        elif name.startswith("_"):
            if name in _OPERATORS and inspect.isfunction(member):
                yield name, None
        elif inspect.isfunction(member) or inspect.ismethod(member):
            yield name, parameters(member)
        elif not isinstance(member, enum.Enum):
            yield name, None


def python_surface():
    """For each public name: a function's parameters, an enumeration's code, or `None`."""
    found = {}
    for module in (om, om.testing, om.testing.strategies):
        for name in module.__all__:
            item, path = getattr(module, name), f"{module.__name__}.{name}"
            found[path] = parameters(item) if inspect.isfunction(item) else None
            if inspect.isclass(item):
                found |= {f"{path}.{key}": value for key, value in _members(item)}
                bases = (b.__name__ for b in item.__mro__ if b.__module__ == "builtins")
                found |= {f"{path} is a {base}": None for base in bases}
    return found


def command_surface():
    """For each flag and argument: its kind and choices. Arguments go by position."""
    found = {}
    for name, command in commands.commands.items():
        found[name] = []
        for p in command.params:
            if p.param_type_name == "argument":
                found[name].append(p.required)
                continue
            for flag in p.opts:
                found[f"{name} {flag}"] = [p.is_flag, p.multiple, p.required]
                choices = getattr(p.type, "choices", ())
                found |= {f"{name} {flag} {choice}": None for choice in choices}
    return found


if __name__ == "__main__":
    rows = {**python_surface(), **{f"$ {k}": v for k, v in command_surface().items()}}
    lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in rows.items())
    Path(sys.argv[1]).write_text(f"{{\n{lines}\n}}\n")
