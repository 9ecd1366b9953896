"""Which definition a call in a builder means, and what that asks of the opsets."""

from __future__ import annotations

from onnxmodel.builder.scope import State
from onnxmodel.builder.versions import MissingOperatorError
from onnxmodel.errors import BuildError
from onnxmodel.inference.definitions import Definition, Source
from onnxmodel.operator_table.declaring import Declared
from onnxmodel.ops import signatures
from onnxmodel.ops.opsets import MICROSOFT, STANDARD_DOMAINS


def named_definition(state: State, op_type: str, domain: str) -> Definition | None:
    """For `g.call` and `g.op`: a standard operator or a declared one, and otherwise `None`.

    onnxruntime's count as unknown here, so that one from a later release can still be called.
    """
    table, opsets = state.world.table, state.opsets
    if not domain:
        found = table.find("", op_type, opsets[""])
        if found and found.signature.is_standard:
            return found  # nearly always
    if not signatures.exists(domain, op_type):
        if opsets.is_open(domain):
            found = table.newest(domain, op_type)
        else:
            found = table.find(domain, op_type, opsets[domain])
        if found and found.source is Source.USER:
            return adopted(state, found)
        if found and not domain:
            raise BuildError(f"{op_type} is onnxruntime's own operator; call it as g.ort.{op_type}")
    opsets.fix(domain, None)
    signature = opsets.signature(domain, op_type)
    return signature and table.find(domain, op_type, signature.since)


def runtime_definition(state: State, op_type: str) -> Definition:
    """For `g.ort`. A user may have declared the operator anew, or the standard taken it up."""
    is_old = op_type in signatures.operator_names("", is_standard=False)
    domain = "" if is_old else MICROSOFT
    state.opsets.fix(domain, None)
    if found := state.world.table.find(domain, op_type, state.opsets[domain]):
        return found
    raise MissingOperatorError(f"onnxruntime has withdrawn {op_type} by opset {state.opsets['']}")


def adopted(state: State, definition: Definition) -> Definition:
    """See to it that the builder's table and opsets give this definition for its name."""
    world, opsets, signature = state.world, state.opsets, definition.signature
    domain, name = signature.domain, signature.name
    if signature.is_standard and domain in STANDARD_DOMAINS:
        opsets.narrow(domain, signature)
    else:
        _keep_earlier_meanings(state, definition)
        opsets.reach(domain, signature.since)
    found = world.table.find(domain, name, opsets[domain])
    if found is not definition and definition.source is Source.USER:
        world.table = world.table.extended(Declared([definition]))
        found = world.table.find(domain, name, opsets[domain])
    used = state.versions.setdefault((domain, name), signature.since)
    if found is not definition or used != signature.since:
        where = f"opset {opsets[domain]} of {domain or 'ai.onnx'}"
        raise MissingOperatorError(f"version {signature.since} of {name} is not that of {where}")
    return definition


def _keep_earlier_meanings(state: State, definition: Definition) -> None:
    """A higher opset, or one more declaration, must not change what the nodes so far mean."""
    new = definition.signature
    if not state.versions:
        return
    opset = max(new.since, state.opsets[new.domain])
    for (domain, name), used in state.versions.items():
        if domain != new.domain:
            continue
        found = definition if name == new.name else state.world.table.find(domain, name, opset)
        if found and found.signature.since > used:
            raise MissingOperatorError(
                f"version {used} of {name} is already in use, and version {new.since} of "
                f"{new.name} would make that version {found.signature.since}"
            )
