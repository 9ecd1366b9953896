"""The operators with subgraphs: what each passes in, and what it makes of the results."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING

from onnxmodel.errors import BuildError, join_path
from onnxmodel.inference import data_types, operator_typing
from onnxmodel.inference.calls import TypeBody
from onnxmodel.inference.control import scan
from onnxmodel.inference.control.bodies import Bodies
from onnxmodel.inference.definitions import ControlRule
from onnxmodel.inference.facts import UNKNOWN, Fact
from onnxmodel.inference.node_site import ShapeError, Site, UnknownError
from onnxmodel.ir.graph import Node

if TYPE_CHECKING:
    from onnxmodel.inference.nodes import Task


def type_control(
    rule: ControlRule, site: Site, given: Node, index: int, type_body: TypeBody
) -> Task[list[Fact]]:
    bodies, found = Bodies(site, type_body), []
    try:
        assert site.signature is not None
        data_types.bind(site.signature, [fact.type for fact in site.facts])
        found = yield from rule(site, bodies)
    except BuildError as error:
        operator_typing.refuse(site, given, str(error), is_of_types=True)
    except ShapeError as error:
        reason = operator_typing.shape_reason(site, error)
        operator_typing.refuse(site, given, reason, is_of_types=False)
        if site.node.op_type == "Scan":
            with contextlib.suppress(UnknownError):
                found = yield from scan.data_types_alone(site, bodies)
    except UnknownError:
        pass
    _hand_over(bodies, given, index)
    if found and len(found) != len(given.outputs):
        reason = f"its subgraph gives {len(found)} outputs, not {len(given.outputs)}"
        return operator_typing.refuse(site, given, reason, is_of_types=True)
    return found or [UNKNOWN] * len(given.outputs)


def _hand_over(bodies: Bodies, given: Node, index: int) -> None:
    """Give the node's own scope those of its subgraphs, and their clashes."""
    context = bodies.site.context
    for place, attribute in enumerate(given.attributes):
        if inner := bodies.contexts.pop(attribute.name, None):
            context.inner[index, attribute.name] = inner
            step = f"attributes[{place}].value"
            context.clashes += [c._replace(path=join_path(step, c.path)) for c in inner.clashes]
