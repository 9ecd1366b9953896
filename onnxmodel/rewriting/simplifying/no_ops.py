"""Dropping nodes that give one of their inputs back."""

from __future__ import annotations

from collections.abc import Callable

from onnxmodel.inference.definitions import Trait
from onnxmodel.inference.facts import Fact
from onnxmodel.inference.node_site import Site
from onnxmodel.ir.data_types import facts_of
from onnxmodel.ir.record import patch
from onnxmodel.operator_table.standard.joining import joined
from onnxmodel.operator_table.standard.slicing import cuts
from onnxmodel.rewriting.simplifying.base import Pass
from onnxmodel.workarounds.fused_patterns import ends_a_norm

# The operand that changes nothing.
_NEUTRAL = {"Add": 0, "Sub": 0, "Mul": 1, "Div": 1, "Pow": 1, "And": 1, "Or": 0, "Xor": 0}


def _is_all(fact: Fact, number: int) -> bool:
    values = fact.values
    if values is None or values.dtype == object:
        return False
    if values.size and values.item(0) != number:  # which settles nearly all, and quickly
        return False
    return values.size == 1 or bool((values == number).all())


def _is_idle_dropout(site: Site) -> bool:
    if site.since < 7:
        return bool(site.get("is_test"))
    return not site.has(2) or _is_all(site.fact(2), 0)


def _has_same_type(site: Site, result: Fact) -> bool:
    # A cast to a narrow float saturates, which turns an infinity into a number.
    return (
        result.dtype is not None
        and result.dtype is site.fact(0).dtype
        and (result.dtype.bits != 8 or facts_of(result.dtype).kind != "float")
    )


def _has_same_shape(site: Site, result: Fact) -> bool:
    return result.shape == site.shape(0)


def _is_whole_slice(site: Site, result: Fact) -> bool:
    shape = site.shape(0)
    return result.shape == shape and all(cut.step == 1 for cut in cuts(site, len(shape)))


def _keeps_axes(site: Site, _: Fact) -> bool:
    order = site.get("perm")
    return list(order) == sorted(order) if order else len(site.shape(0)) <= 1


_IS_IDLE: dict[str, Callable[[Site, Fact], bool]] = {
    "Identity": lambda site, result: True,
    "Dropout": lambda site, result: _is_idle_dropout(site),
    "Cast": _has_same_type,
    "CastLike": _has_same_type,
    "Slice": _is_whole_slice,
    "Transpose": _keeps_axes,
    "Pad": lambda site, result: not any(site.numbers(1, "pads") or [1]),
    "Split": lambda site, result: len(site.node.outputs) == 1,
    **dict.fromkeys(
        ("Concat", "Sum", "Mean", "Max", "Min"), lambda site, result: len(site.facts) == 1
    ),
    "Expand": _has_same_shape,
    "Tile": _has_same_shape,
}


class NoOps(Pass):
    operators = frozenset({*_IS_IDLE, *_NEUTRAL, "Where"})
    traits = Trait.RESHAPES | Trait.SELF_INVERSE | Trait.IDEMPOTENT

    def visit(self, step: int, site: Site) -> bool:
        first, *others = site.node.outputs
        if not first or any(key and self.workspace.is_needed(key) for key in others):
            return False
        result = self.workspace.fact(first)
        if same := self._equal_input(site, result):
            return self.replace(first, same)
        return site.node.op_type == "Concat" and self._drop_empty_parts(step, site)

    def _equal_input(self, site: Site, result: Fact) -> str | None:
        op_type, inputs = site.node.op_type, site.node.inputs
        if op_type in _IS_IDLE:
            return inputs[0] if _IS_IDLE[op_type](site, result) else None
        if site.has_trait(Trait.RESHAPES):
            return inputs[0] if _has_same_shape(site, result) else None
        if op_type in _NEUTRAL:
            return self._beside_neutral(site, result)
        if op_type == "Where":
            chosen = 1 if inputs[1] == inputs[2] or _is_all(site.fact(0), 1) else 2
            is_certain = chosen == 1 or _is_all(site.fact(0), 0)
            return inputs[chosen] if is_certain and result.shape == site.shape(chosen) else None
        if inner := self.workspace.source(inputs[0], op_type):
            return inner.node.inputs[0] if site.has_trait(Trait.SELF_INVERSE) else inputs[0]
        return None

    def _beside_neutral(self, site: Site, result: Fact) -> str | None:
        op_type = site.node.op_type
        for kept in (0, 1) if site.has_trait(Trait.COMMUTATIVE) else (0,):
            own, other = site.fact(kept), site.fact(1 - kept)
            keeps_shape = other.shape == () or (own.shape is not None and result.shape == own.shape)
            # Runtimes take an integer's power through a float.
            is_exact = op_type != "Pow" or (own.dtype and facts_of(own.dtype).kind == "float")
            if keeps_shape and is_exact and _is_all(other, _NEUTRAL[op_type]):
                operand = site.node.inputs[kept]
                is_of_a_norm = other.shape != () and ends_a_norm(self.workspace, op_type, operand)
                return None if is_of_a_norm and not self._gets_zeros_added(site) else operand
        return None

    def _gets_zeros_added(self, gain: Site) -> bool:
        """A norm whose gain and bias are both neutral is untrained, and so may lose the two."""
        readers = map(self.workspace.site, self.editor.readers(gain.node.outputs[0], 1))
        return gain.node.op_type == "Mul" and any(
            bias.node.op_type == "Add" and any(_is_all(fact, 0) for fact in bias.facts)
            for bias in readers
        )

    def _drop_empty_parts(self, step: int, site: Site) -> bool:
        axis, pairs = site.get("axis", 1), zip(site.node.inputs, site.facts, strict=True)
        kept = tuple(key for key, fact in pairs if not fact.shape or fact.shape[axis] != 0)
        if not 0 < len(kept) < len(site.facts):
            return False
        # If the others turn out to be empty too, the first operand decides the shape.
        if kept[0] != site.node.inputs[0]:
            remaining = [self.workspace.fact(key) for key in kept]
            if joined(site, remaining) != joined(site, site.facts):
                return False
        self.workspace.update(step, patch(site.node, inputs=kept))
        return True
