"""`operator`, which declares a user's operator, and `Operator`, which stands for any."""

from __future__ import annotations

import inspect
import numbers
from collections.abc import Callable, Iterable, Mapping
from types import MappingProxyType
from typing import Any

from attrs import frozen

from onnxmodel.errors import BuildError
from onnxmodel.inference import data_types
from onnxmodel.inference.definitions import Definition, Source, Trait
from onnxmodel.ir.enums import AttributeType
from onnxmodel.operator_table.keyword_attributes import keyword_attributes
from onnxmodel.operator_table.python_rules import PythonRule
from onnxmodel.ops import signatures
from onnxmodel.ops.opsets import canonical_domain
from onnxmodel.ops.signatures import ANY_TYPE, Parameter, Signature


@frozen
class Operand:
    """An input or an output of an operator. With no `types`, it takes any."""

    name: str
    types: tuple[str, ...]
    is_optional: bool
    is_variadic: bool


@frozen
class AttributeRule:
    """An attribute of an operator."""

    name: str
    type: AttributeType
    is_required: bool
    default: Any


def _operand(parameter: Parameter) -> Operand:
    types = tuple(sorted(map(data_types.show, parameter.allowed)))
    return Operand(parameter.name, types, parameter.mark == "?", "*" in parameter.mark)


class Operator:
    """One version of an operator, read-only. `operator` and `get_operator` give these.

    Calling it adds a node to the graph of its operands, with the arguments of a method of `g.op`.

    Examples:
        >>> g = om.GraphBuilder()
        >>> relu = om.get_operator("Relu", opset=21)
        >>> relu(g.input("x", "float32", ["batch", 4])).shape
        ('batch', 4)
    """

    def __init__(self, definition: Definition) -> None:
        self._definition = definition

    @property
    def name(self) -> str:
        """What a node has as its `op_type`."""
        return self._definition.signature.name

    @property
    def domain(self) -> str:
        """Its domain, which is `""` for ai.onnx."""
        return self._definition.signature.domain

    @property
    def since(self) -> int:
        """The opset of its domain in which this version came."""
        return self._definition.signature.since

    @property
    def inputs(self) -> tuple[Operand, ...]:
        """Each has `name`, `types`, `is_optional` and `is_variadic`."""
        return tuple(map(_operand, self._definition.signature.inputs))

    @property
    def outputs(self) -> tuple[Operand, ...]:
        """As `inputs`. A declared operator lists one, which is variadic."""
        return tuple(map(_operand, self._definition.signature.outputs))

    @property
    def attributes(self) -> Mapping[str, AttributeRule]:
        """By name. Each has `name`, `type`, `is_required` and `default`."""
        own = self._definition.signature
        rules = {
            name: AttributeRule(name, kind, name in own.required, own.defaults.get(name))
            for name, kind in own.attributes.items()
        }
        return MappingProxyType(rules)

    def __call__(self, /, *inputs: Any, **keywords: Any) -> Any:
        operands = [*inputs, *keywords.values()]
        operands += [item for x in operands if isinstance(x, list | tuple) for item in x]
        for operand in operands:
            # The builder lies above this layer, so its values offer the call, as numpy's arrays do.
            if add_node := getattr(operand, "__add_node__", None):
                return add_node(self._definition, inputs, keywords)
        raise BuildError(
            f"{self.name} needs a value of a builder among its inputs; pass a constant through "
            "g.initializer, or use g.call inside use_operators"
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Operator) and self._definition is other._definition

    def __hash__(self) -> int:
        return hash(self._definition)

    def __repr__(self) -> str:
        return f"Operator({self.name!r}, domain={self.domain!r}, since={self.since})"


def definition_of(declared: object) -> Definition:
    if not isinstance(declared, Operator) or declared._definition.source is not Source.USER:
        raise TypeError(f"expected an operator that om.operator declared, got {declared!r:.80}")
    return declared._definition


def operator(
    domain: str, version: int = 1, *, name: str | None = None, pure: bool = False
) -> Callable[[Callable[..., Any]], Operator]:
    """Declare an operator of your own. Use it as a decorator on the operator's shape rule.

    The function's positional parameters are inputs: optional if they have a default, and variadic
    as `*xs`. Its keyword-only ones are attributes, typed by their annotation or their default.
    Each input has `dtype`, `shape`, `dim(axis)` and `constant`. The function returns a type, or a
    tuple with one for each output, and raises `ValueError` for operands that do not fit.

    Args:
        domain: The operator's domain, which may be `""`.
        version: The opset of that domain from which the operator is as declared.
        name: The operator's name, if it is not the function's.
        pure: Whether equal inputs always give equal outputs, with no other effect. Only then does
            `simplify` merge equal nodes.

    Returns:
        A decorator that gives an `Operator`. Call that to add a node; pass it to `use_operators`
        or `register_operator` for the other functions to know it.

    Raises:
        BuildError: The standard has that operator, or the parameters do not describe one.

    Examples:
        >>> @om.operator("com.example", version=1)
        ... def Halve(x, *, axis: int = -1):
        ...     shape = list(x.shape)
        ...     shape[axis] //= 2
        ...     return om.TensorType(x.dtype, shape)
        >>> Halve(om.GraphBuilder().input("x", "float32", ["batch", "n"])).shape
        ('batch', 'n//2')
    """
    if not isinstance(domain, str):
        raise TypeError('an operator needs a domain, as in @om.operator("com.example")')
    if not isinstance(version, numbers.Integral) or not 1 <= version < 2**31:
        raise BuildError(f"an operator's version is a number from 1 up, not {version!r:.60}")

    def declare(fn: Callable[..., Any]) -> Operator:
        signature = _signature(fn, canonical_domain(domain), name or fn.__name__, int(version))
        traits = Trait.NONE if pure else Trait.EFFECTS
        declared = Operator(Definition(signature, Source.USER, traits=traits, rule=PythonRule(fn)))
        declared.__doc__ = fn.__doc__
        return declared

    return declare


def _signature(fn: Callable[..., Any], domain: str, name: str, version: int) -> Signature:
    if signatures.exists(domain, name):
        raise BuildError(f"{name} is a standard operator; give yours another name or domain")
    inputs = []
    for parameter in inspect.signature(fn).parameters.values():
        if parameter.kind is parameter.VAR_KEYWORD:
            raise BuildError(f"{name} must list its attributes, and cannot take **{parameter.name}")
        if parameter.kind is not parameter.KEYWORD_ONLY:
            inputs.append(Parameter(parameter.name, parameter.name, _mark(parameter), ANY_TYPE))
    attributes = keyword_attributes(fn)
    return Signature(
        name,
        version,
        min_inputs=sum(not parameter.mark for parameter in inputs),
        min_outputs=1,
        inputs=tuple(inputs),
        outputs=(Parameter("outputs", "outputs", "**", ANY_TYPE),),
        attributes=attributes.kinds,
        required=attributes.required,
        defaults={key: default.value for key, default in attributes.defaults.items()},
        domain=domain,
        is_standard=False,
    )


def _mark(parameter: inspect.Parameter) -> str:
    """As signatures mark an input: `""` if required, `"?"` if optional, `"**"` if variadic."""
    if parameter.kind is parameter.VAR_POSITIONAL:
        return "**"
    if parameter.default is not parameter.empty and parameter.default is not None:
        raise BuildError(
            f"the input {parameter.name!r} can only have None as its default; an attribute goes "
            "after a *"
        )
    return "" if parameter.default is parameter.empty else "?"


_Versions = dict[tuple[str, str], dict[int, Definition]]


class Declared:
    """A catalogue of users' operators, which are gone through at the first question.

    Of two with the same version, the later counts.
    """

    def __init__(self, definitions: Iterable[Definition] = ()) -> None:
        self._given = tuple(definitions)
        self._kept: _Versions | None = None

    def _read(self) -> tuple[Iterable[Definition], bool]:
        """The operators, and whether they are all that there will be."""
        return self._given, True

    @property
    def _versions(self) -> _Versions:
        if self._kept is not None:
            return self._kept
        definitions, is_final = self._read()
        versions: _Versions = {}
        for definition in definitions:
            own = definition.signature
            versions.setdefault((own.domain, own.name), {})[own.since] = definition
        if is_final:
            self._kept = versions
        return versions

    def find(self, domain: str, name: str, opset: int) -> Definition | None:
        versions = self._versions.get((domain, name), {})
        newest = max((since for since in versions if since <= opset), default=0)
        return versions.get(newest)

    def names(self, domain: str) -> list[str]:
        return [name for own, name in self._versions if own == domain]

    def newest_opsets(self) -> dict[str, int]:
        newest: dict[str, int] = {}
        for (domain, _), versions in self._versions.items():
            newest[domain] = max(newest.get(domain, 0), *versions)
        return newest
