"""What signatures alone say about a migration: which attributes, ports and types a version has."""

from __future__ import annotations

from onnxmodel.converting import migrations
from onnxmodel.converting.moving_node import MovingNode, NoFormError
from onnxmodel.inference import data_types
from onnxmodel.ops import signatures
from onnxmodel.ops.signatures import Signature


def carry(moving: MovingNode, target: int) -> None:
    """Take a node to an opset, or have other nodes replace it."""
    before = signatures.find("", moving.op_type, moving.opset)
    if before is None:
        _adopt(moving, target)
    elif problem := _count_problem(moving, before):
        raise NoFormError(f"it {problem}")
    while moving.opset != target and not moving.is_replaced:
        if moving.opset < target:
            _up(moving, moving.opset + 1)
        else:
            _down(moving, moving.opset)
    if not moving.is_replaced:
        _fit_types(moving)


def _fit_types(moving: MovingNode) -> None:
    """Try the operator's other form if the target lacks one of the node's types."""
    problem = type_problem(moving)
    if problem and moving.op_type in migrations.FOR_OTHER_TYPES:
        migrations.FOR_OTHER_TYPES[moving.op_type](moving)
        problem = "" if moving.is_replaced else type_problem(moving)
    if problem:
        raise NoFormError(problem)


def _adopt(moving: MovingNode, target: int) -> None:
    """Accept a node whose operator its own opset lacks, if its meaning is known all the same."""
    versions = migrations.versions(moving.op_type)
    if moving.op_type in migrations.EARLY and moving.opset < versions[0]:
        moving.opset = versions[0]
        moving.converter.require_covered(moving.given, moving.opset)
        return
    ahead = [version for version in versions if moving.opset < version <= target]
    has_a_way_up = any((moving.op_type, version) in migrations.UP for version in ahead)
    if moving.op_type in migrations.UNLISTED and has_a_way_up:
        return
    raise NoFormError(signatures.why_missing("", moving.op_type, moving.opset))


def _up(moving: MovingNode, version: int) -> None:
    if version in migrations.versions(moving.op_type):
        _apply(migrations.UP, moving, version)
    moving.opset = version


def _down(moving: MovingNode, version: int) -> None:
    if version in migrations.versions(moving.op_type):
        is_new = signatures.find("", moving.op_type, version - 1) is None
        if is_new and (moving.op_type, version) not in migrations.DOWN:
            raise NoFormError(signatures.why_missing("", moving.op_type, moving.converter.target))
        if version <= migrations.LOWEST_TARGET:
            raise NoFormError(f"{moving.op_type} changed at opset {version}, and only goes up")
        _apply(migrations.DOWN, moving, version)
        older = signatures.find("", moving.op_type, version - 1)
        if older and not moving.is_replaced:
            _narrow(moving, older)
    moving.opset = version - 1


def _apply(table: migrations.Table, moving: MovingNode, version: int) -> None:
    if migration := table.get((moving.op_type, version)):
        migration(moving)
    elif not migrations.is_classified(moving.op_type, version):
        raise NoFormError(f"{moving.op_type} changed at opset {version}, which cannot be crossed")


def _narrow(moving: MovingNode, older: Signature) -> None:
    """Take off what an older version lacks, which must be unused or at its default."""
    newer = signatures.find("", moving.op_type, moving.opset)
    for name in [name for name in moving.attributes if name not in older.attributes]:
        if newer is None or moving.get(name) != newer.defaults.get(name):
            raise moving.refuse(name)
        moving.drop(name)
    while len(moving.inputs) > len(older.inputs) and not moving.inputs[-1]:
        moving.inputs.pop()
    while signatures.output_count_problem(older, len(moving.outputs)) and not moving.outputs[-1]:
        moving.outputs.pop()
    if problem := _count_problem(moving, older):
        raise NoFormError(f"before opset {moving.opset} it {problem}")


def _count_problem(moving: MovingNode, signature: Signature) -> str:
    problem = signatures.input_count_problem(signature, len(moving.inputs))
    return problem or signatures.output_count_problem(signature, len(moving.outputs))


def type_problem(moving: MovingNode) -> str:
    """Which of a node's known types its present opset does not allow, if any."""
    signature = signatures.find("", moving.op_type, moving.opset)
    if signature is None:
        return ""
    bound: dict[str, str] = {}
    for keys, parameters in (moving.inputs, signature.inputs), (moving.outputs, signature.outputs):
        for place, key in enumerate(keys):
            spelling = key and data_types.spell(moving.converter.space.fact(key).type)
            if not spelling:
                continue
            parameter, shown = signatures.at(parameters, place), data_types.show(spelling)
            if spelling not in parameter.allowed:
                return f"{moving.op_type} has no {shown} for {parameter.name!r} in that opset"
            may_mix = parameter.mark == "**"  # variadic, with a type of its own for each value
            if not may_mix and bound.setdefault(parameter.variable, shown) != shown:
                other = bound[parameter.variable]
                return f"{moving.op_type} cannot mix {other} and {shown} in that opset"
    return ""
