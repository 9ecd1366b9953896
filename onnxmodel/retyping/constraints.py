"""Which ports of a node must have one type, and which cannot have the new one."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from onnxmodel.inference import data_types
from onnxmodel.inference.definitions import Trait
from onnxmodel.inference.facts import UNKNOWN, Fact
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.types import TensorType
from onnxmodel.ops.signatures import Parameter, Signature, at
from onnxmodel.ops.special import DTYPE_ATTRIBUTES
from onnxmodel.retyping.network import Link, Network, Port, join, keep
from onnxmodel.workarounds.kept_types import crashes_in_float16, fails_in, goes_wrong_in_float16

UNKNOWN_TYPE = "the type of an operand is not known"
NOT_ALLOWED = "the operator does not allow {}"
_NOT_SAID = "the operator does not say which types it takes"
_NOT_LOADED = "onnxruntime would not load the model in {}"
_INDEXES = ("position", "split")  # the inputs of an operator that packs, other than elements


def holds(fact: Fact, dtype: DataType) -> bool:
    """Whether a value is a dense tensor of a type, or a sequence or an optional of such."""
    known = fact.type
    while inner := data_types.inside(known):
        known = inner
    return isinstance(known, TensorType) and known.dtype is dtype


def type_attribute(signature: Signature) -> str:
    """The attribute that chooses the type of an operator's first output, if one does."""
    named = {"ConstantOfShape": "value", "Optional": "type", "BitCast": ""}
    chosen = next((name for name in DTYPE_ATTRIBUTES if name in signature.attributes), "")
    return named.get(signature.standard_name, chosen)


def constrain(link: Link, signature: Signature, network: Network) -> None:
    """Join and keep the ports of a node that has no subgraph."""
    first = link.inputs[0] if link.inputs else None
    if first and link.takes_any_type:
        first.takes_any = True
    ports = link.ports()
    if not ports:
        return
    if any(use and not use.takes_any and not is_typed(use) for use in link.inputs):
        return keep(ports, UNKNOWN_TYPE)
    if link.operator == "BitCast":
        return keep(ports, "the operator reads the bits of its type")
    if not signature.outputs or (link.inputs and not signature.inputs):
        return keep(ports, _NOT_SAID)
    inputs = _parameters(link.inputs, signature.inputs, ports)
    outputs = _parameters(link.outputs, signature.outputs, ports)
    _join_alike(link, [*inputs, *outputs], network)
    bound = {parameter.variable for _, parameter in inputs}
    for port, parameter in outputs:
        if parameter.variable in bound or link.has_trait(Trait.PACKS):
            continue
        if port is link.outputs[0] and type_attribute(signature):
            continue
        # Nothing that we can change says what this output is. It may follow the inputs.
        is_its_own = len(parameter.allowed) == 1 or "stash_type" in signature.attributes
        keep([port] if is_its_own else ports, "the operator decides the type of its result")
    for port, parameter in (*inputs, *outputs):
        if fails_in(signature, parameter, network.new):
            keep([port], _NOT_LOADED.format(network.new))
    if network.new is not DataType.FLOAT16:
        return
    if link.operator == "MatMul":
        _keep_fatal_transposes(link, network)
    operands = [use.fact if use else UNKNOWN for use in link.inputs]
    if goes_wrong_in_float16(link.operator, link.node, operands, network.old):
        keep(ports, f"onnxruntime would not run the node rightly in {network.new}")


def _keep_fatal_transposes(product: Link, network: Network) -> None:
    """onnxruntime fuses a `Transpose` into the product, even across a `Cast`, and may crash."""
    factors = product.operands()
    facts = [factor.fact for factor in factors]
    makers = [link for factor in factors for link in factor.makers]
    cast = [value for link in makers if link.operator == "Cast" for value in link.operands()]
    for link in (*makers, *(link for value in cast for link in value.makers)):
        if link.operator == "Transpose" and crashes_in_float16(link.node, facts):
            keep(link.ports(), _NOT_LOADED.format(network.new))


def is_typed(port: Port) -> bool:
    return bool(data_types.spell(port.fact.type))


def allows_new(port: Port, parameter: Parameter, network: Network) -> bool:
    old, new = data_types.SPELLINGS[network.old], data_types.SPELLINGS[network.new]
    return data_types.spell(port.fact.type).replace(old, new) in parameter.allowed


def _parameters(
    placed: Sequence[Port | None], parameters: tuple[Parameter, ...], among: Iterable[Port]
) -> list[tuple[Port, Parameter]]:
    chosen = set(among)
    return [(x, at(parameters, index)) for index, x in enumerate(placed) if x and x in chosen]


def _join_alike(link: Link, ports: list[tuple[Port, Parameter]], network: Network) -> None:
    groups: dict[str, list[Port]] = {}
    for port, parameter in ports:
        is_allowed = allows_new(port, parameter, network)
        if not is_allowed:
            keep([port], NOT_ALLOWED.format(network.new) if parameter.allowed else _NOT_SAID)
        is_element = link.has_trait(Trait.PACKS) and parameter.name not in _INDEXES
        # Where a signature lets floats be mixed, runtimes have kernels for few of the mixtures.
        is_float = is_allowed and network.old is not DataType.INT64 and parameter.name != "roi"
        variable = "" if is_element or is_float else parameter.variable  # `""` joins them all
        groups.setdefault(variable, []).append(port)
    for group in groups.values():
        join(group)
