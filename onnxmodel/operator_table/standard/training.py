"""The operators of the training domain."""

from __future__ import annotations

from onnxmodel.inference.definitions import Trait
from onnxmodel.inference.facts import Dims, Fact
from onnxmodel.inference.node_site import Site
from onnxmodel.operator_table.family import Family

family = Family("Adagrad-1 Adam-1 Gradient-1 Momentum-1", "ai.onnx.preview.training")
family.mark("Adagrad Adam Gradient Momentum", Trait.EFFECTS)


@family.rule("Adagrad Adam Momentum")
def _optimizer(site: Site) -> list[Dims | None]:
    """After the rate and the count come the tensors, their gradients, and then their states."""
    given = [fact.shape for fact in site.facts[2:]]
    count = len(given) - len(site.node.outputs)
    return [*given[:count], *given[2 * count :]]


@family.rule("Gradient")
def _gradient(site: Site) -> list[Fact]:
    """Each gradient is like the input that it is taken by, and those come first."""
    return [Fact(fact.type, fact.shape) for fact in site.facts[: len(site.need("xs"))]]


family.uncounted("Gradient")
