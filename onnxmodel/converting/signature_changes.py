"""What signatures alone say about a step: which attributes, ports and types a version has."""

from __future__ import annotations

from onnxmodel.converting import migrations
from onnxmodel.converting.moving_node import Draft, NoFormError
from onnxmodel.inference import data_types
from onnxmodel.ops import signatures
from onnxmodel.ops.signatures import Signature


def carry(draft: Draft, target: int) -> None:
    """Take a node to an opset, or have other nodes replace it."""
    before = signatures.find("", draft.op_type, draft.opset)
    if before is None:
        _adopt(draft, target)
    elif problem := _count_problem(draft, before):
        raise NoFormError(f"it {problem}")
    while draft.opset != target and not draft.is_replaced:
        if draft.opset < target:
            _up(draft, draft.opset + 1)
        else:
            _down(draft, draft.opset)
    if not draft.is_replaced:
        _fit_types(draft)


def _fit_types(draft: Draft) -> None:
    """Try the operator's other form if the target lacks one of the node's types."""
    problem = type_problem(draft)
    if problem and draft.op_type in migrations.FOR_OTHER_TYPES:
        migrations.FOR_OTHER_TYPES[draft.op_type](draft)
        problem = "" if draft.is_replaced else type_problem(draft)
    if problem:
        raise NoFormError(problem)


def _adopt(draft: Draft, target: int) -> None:
    """Accept a node whose operator its own opset lacks, if its meaning is known all the same."""
    versions = migrations.versions(draft.op_type)
    if draft.op_type in migrations.EARLY and draft.opset < versions[0]:
        draft.opset = versions[0]
        draft.converter.require_covered(draft.given, draft.opset)
        return
    ahead = [version for version in versions if draft.opset < version <= target]
    if draft.op_type in migrations.UNLISTED and any(
        (draft.op_type, v) in migrations.UP for v in ahead
    ):
        return
    raise NoFormError(signatures.why_missing("", draft.op_type, draft.opset))


def _up(draft: Draft, version: int) -> None:
    if version in migrations.versions(draft.op_type):
        _apply(migrations.UP, draft, version)
    draft.opset = version


def _down(draft: Draft, version: int) -> None:
    if version in migrations.versions(draft.op_type):
        is_new = signatures.find("", draft.op_type, version - 1) is None
        if is_new and (draft.op_type, version) not in migrations.DOWN:
            raise NoFormError(signatures.why_missing("", draft.op_type, draft.converter.target))
        _apply(migrations.DOWN, draft, version)
        older = signatures.find("", draft.op_type, version - 1)
        if older and not draft.is_replaced:
            _narrow(draft, older)
    draft.opset = version - 1


def _apply(table: migrations.Table, draft: Draft, version: int) -> None:
    if step := table.get((draft.op_type, version)):
        step(draft)
    elif not migrations.is_classified(draft.op_type, version):
        raise NoFormError(f"{draft.op_type} changed at opset {version}, which cannot be crossed")


def _narrow(draft: Draft, older: Signature) -> None:
    """Take off what an older version lacks, which must be unused or at its default."""
    newer = signatures.find("", draft.op_type, draft.opset)
    for name in [name for name in draft.attributes if name not in older.attributes]:
        if newer is None or draft.get(name) != newer.defaults.get(name):
            raise draft.refuse(name)
        draft.drop(name)
    while len(draft.inputs) > len(older.inputs) and not draft.inputs[-1]:
        draft.inputs.pop()
    while signatures.output_count_problem(older, len(draft.outputs)) and not draft.outputs[-1]:
        draft.outputs.pop()
    if problem := _count_problem(draft, older):
        raise NoFormError(f"before opset {draft.opset} it {problem}")


def _count_problem(draft: Draft, signature: Signature) -> str:
    problem = signatures.input_count_problem(signature, len(draft.inputs))
    return problem or signatures.output_count_problem(signature, len(draft.outputs))


def type_problem(draft: Draft) -> str:
    """Which of a node's known types its present opset does not allow, if any."""
    signature = signatures.find("", draft.op_type, draft.opset)
    if signature is None:
        return ""
    bound: dict[str, str] = {}
    for keys, parameters in (draft.inputs, signature.inputs), (draft.outputs, signature.outputs):
        for place, key in enumerate(keys):
            spelling = key and data_types.spell(draft.converter.space.fact(key).type)
            if not spelling:
                continue
            parameter, shown = signatures.at(parameters, place), data_types.show(spelling)
            if spelling not in parameter.allowed:
                return f"{draft.op_type} has no {shown} for {parameter.name!r} in that opset"
            may_mix = parameter.mark == "**"  # variadic, with a type of its own for each value
            if not may_mix and bound.setdefault(parameter.variable, shown) != shown:
                other = bound[parameter.variable]
                return f"{draft.op_type} cannot mix {other} and {shown} in that opset"
    return ""
