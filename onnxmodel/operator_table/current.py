"""Which operators are known just now: the built-in, installed, registered and used ones."""

from __future__ import annotations

import contextlib
import functools
import numbers
import sys
from collections.abc import Iterator
from contextvars import ContextVar

from onnxmodel.errors import BuildError
from onnxmodel.inference.definitions import Definition, OperatorTable
from onnxmodel.operator_table.declaring import Declared, Operator, definition_of
from onnxmodel.operator_table.installed import Installed
from onnxmodel.operator_table.runtime import RUNTIME
from onnxmodel.operator_table.standard import STANDARD
from onnxmodel.ops import signatures
from onnxmodel.ops.opsets import STANDARD_DOMAINS, canonical_domain

_registered: dict[tuple[str, str, int], Definition] = {}
_used: ContextVar[tuple[Definition, ...]] = ContextVar("onnxmodel_operators", default=())


def current_table() -> OperatorTable:
    """Only a public function calls this. It passes the result down."""
    return _table((*_registered.values(), *_used.get()), _installed(tuple(sys.path)))


@functools.lru_cache(maxsize=16)
def _table(declared: tuple[Definition, ...], installed: Declared) -> OperatorTable:
    return OperatorTable(STANDARD, (Declared(declared), installed, RUNTIME))


@functools.lru_cache(maxsize=1)
def _installed(search_path: tuple[str, ...]) -> Installed:
    """The argument is only the cache's key: a new `sys.path` may bring new entry points."""
    return Installed()


def register_operator(operator: Operator, *, replace: bool = False) -> None:
    """Make a declared operator known to the whole process.

    Args:
        operator: What `operator` returned.
        replace: Whether it may take the place of a registered one with its domain, name and
            version.

    Raises:
        ValueError: That place is taken, and `replace` is false.

    Examples:
        >>> @om.operator("com.example.registered")
        ... def Same(x):
        ...     return om.TensorType(x.dtype, x.shape)
        >>> om.register_operator(Same)
        >>> om.get_operator("Same", domain="com.example.registered") == Same
        True
    """
    definition = definition_of(operator)
    key = operator.domain, operator.name, operator.since
    if not replace and _registered.get(key, definition) is not definition:
        raise ValueError(f"{operator!r} is already registered; pass replace=True to swap it")
    _registered[key] = definition


@contextlib.contextmanager
def use_operators(*operators: Operator) -> Iterator[None]:
    """Make declared operators known inside a `with` block, for this thread or task only.

    Args:
        *operators: What `operator` returned. They go before registered ones.

    Yields:
        Nothing; use it in a plain `with`.

    Raises:
        TypeError: One is not a declared operator.

    Examples:
        >>> @om.operator("com.example")
        ... def Same(x):
        ...     return om.TensorType(x.dtype, x.shape)
        >>> with om.use_operators(Same):
        ...     om.get_operator("Same", domain="com.example").since
        1
    """
    token = _used.set((*_used.get(), *map(definition_of, operators)))
    try:
        yield
    finally:
        _used.reset(token)


def get_operator(name: str, opset: int | None = None, *, domain: str | None = None) -> Operator:
    """Look an operator up: a standard one, one of onnxruntime's, or one that was declared.

    Args:
        name: Its name, such as `"Conv"`.
        opset: The opset of its domain. By default, the newest that has the operator.
        domain: By default, the first of `""`, `"ai.onnx.ml"` and `"com.microsoft"` that has it, or
            else that of a declared operator with this name.

    Returns:
        The version that a model of this opset has.

    Raises:
        BuildError: There is no such operator, or none in that opset.

    Examples:
        >>> conv = om.get_operator("Conv", opset=21)
        >>> conv.since, [operand.name for operand in conv.inputs]
        (11, ['X', 'W', 'B'])
        >>> conv.attributes["group"].default
        1
    """
    if not isinstance(name, str) or not isinstance(opset, numbers.Integral | None):
        raise TypeError(f"expected a name and an opset's number, got {name!r:.60}, {opset!r:.60}")
    table = current_table()
    domains = table.domains() if domain is None else [canonical_domain(domain)]
    home = next((each for each in domains if name in table.names(each)), None)
    if home is None:
        hint = signatures.nearest(name, (known for each in domains for known in table.names(each)))
        where = "" if domain is None else f" in {domain or 'ai.onnx'}"
        raise BuildError(f"there is no operator {name!r}{where}{hint}")
    if opset is not None and opset > table.newest_opset(home) and home in STANDARD_DOMAINS:
        raise BuildError(f"{home or 'ai.onnx'} has opsets 1 to {table.newest_opset(home)}")
    definition = table.newest(home, name) if opset is None else table.find(home, name, opset)
    if definition is None or (opset is not None and opset < 1):
        raise BuildError(f"{name} is not in opset {opset} of {home or 'ai.onnx'}")
    return Operator(definition)
