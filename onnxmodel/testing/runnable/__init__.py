"""Random models that run.

A model is drawn as strokes, each a recipe and a seed. Any list of them gives a valid model, since
a recipe that finds no suitable operand makes one. So Hypothesis can shrink by dropping strokes.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from hypothesis import strategies as st

from onnxmodel.ir.model import Model
from onnxmodel.ops import signatures
from onnxmodel.ops.opsets import newest_opset
from onnxmodel.testing.runnable import arithmetic, bodies, layers, movement  # noqa: F401  (they register)
from onnxmodel.testing.runnable.sketch import RECIPES, Feeds, Recipe, Sketch
from onnxmodel.views.listing import Listing

_OLDEST_OPSET = 7  # onnxruntime runs none before it
_MOST_STROKES = 24


def runnable_models(
    opset: int = 21, *, ops: Iterable[str] | None = None
) -> st.SearchStrategy[tuple[Model, Feeds]]:
    """Pairs of a valid model and inputs for it, for fuzzing a pass or a runtime.

    A model passes `check(shapes=True)`, and runs at any sizes from 1 up for its symbols.

    Args:
        opset: The models' opset, from 7 on.
        ops: The only operators to use, apart from `Identity`, and no functions.

    Returns:
        A strategy for Hypothesis. The inputs are arrays by name, as `run` takes them.

    Raises:
        ValueError: No models can be made of this opset, or with one of `ops`.

    Examples:
        >>> from hypothesis import given
        >>> from onnxmodel.testing.strategies import runnable_models
        >>> @given(runnable_models())
        ... def test_pruning_keeps_a_model_valid(case):
        ...     model, feeds = case
        ...     assert om.check(om.prune(model)) == []
    """
    if not _OLDEST_OPSET <= opset <= newest_opset(""):
        raise ValueError(f"the opset must be from {_OLDEST_OPSET} to {newest_opset('')}: {opset}")
    recipes = [recipe for recipe in RECIPES if recipe.fits(opset)]
    if ops is not None:
        recipes = _only(recipes, [ops] if isinstance(ops, str) else list(ops), opset)
    weighted = [recipe for recipe in recipes for _ in range(recipe.weight)]
    stroke = st.tuples(st.sampled_from(weighted), st.integers(0, 2**16))
    # Left to itself, Hypothesis would draw too few lists long enough for strokes to meet.
    strokes = st.lists(stroke, min_size=1) | st.lists(stroke, min_size=8, max_size=_MOST_STROKES)
    return _cases(opset, strokes)


class _Case(tuple[Model, Feeds]):
    """A pair that Hypothesis prints as a listing, since a model's repr leaves out its nodes."""

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        model, feeds = self
        arrays = [f"  {name}: {feed!r}" for name, feed in feeds.items()]
        for line in "\n".join([*Listing(False).model(model), "feeds:", *arrays]).splitlines():
            printer.break_()
            printer.text(line)


@st.composite  # of a mapped strategy, Hypothesis would print the strokes and not what they gave
def _cases(
    draw: st.DrawFn, opset: int, strokes: st.SearchStrategy[list[tuple[Recipe, int]]]
) -> tuple[Model, Feeds]:
    return _Case(Sketch(opset, draw(strokes)[:_MOST_STROKES]).finished())


def _only(recipes: list[Recipe], ops: list[str], opset: int) -> list[Recipe]:
    chosen = [recipe for recipe in recipes if recipe.ops and set(recipe.ops) <= {*ops, "Identity"}]
    chosen = [recipe for recipe in chosen if not set(recipe.ops).isdisjoint(ops)]
    known = {op for recipe in recipes for op in recipe.ops}
    for op in ops:
        if op not in known:
            hint = signatures.nearest(op, known)
            raise ValueError(f"no models of opset {opset} can be made with {op!r}{hint}")
        if not any(op in recipe.ops for recipe in chosen):
            needs = min((recipe.ops for recipe in recipes if op in recipe.ops), key=len)
            raise ValueError(f"{op} is only made together with others: pass all of {list(needs)}")
    if not chosen:
        raise ValueError("ops must name at least one operator")
    return chosen
