"""Rules for a model as a whole, and `check` itself."""

from __future__ import annotations

import re

from onnxmodel.analysis import scopes
from onnxmodel.analysis.functions import functions_of
from onnxmodel.checking import data
from onnxmodel.checking.functions import check_function, check_functions
from onnxmodel.checking.graphs import BodyChecker
from onnxmodel.checking.problem import Findings, Problem, repeats, under
from onnxmodel.collector import paused_collector
from onnxmodel.errors import BuildError, warn
from onnxmodel.inference.annotation import reported
from onnxmodel.inference.definitions import OperatorTable
from onnxmodel.inference.model_typing import type_model
from onnxmodel.ir.graph import Graph
from onnxmodel.ir.model import Function, Model, TrainingInfo
from onnxmodel.ir.record import Message
from onnxmodel.ir.tensor import Tensor
from onnxmodel.ir.traversal import survey, walk
from onnxmodel.operator_table.current import current_table
from onnxmodel.ops.ir_versions import NEWEST_IR
from onnxmodel.ops.opsets import OPSET_IMPORTS_SINCE, opsets_of

# The path of a node, out of that of a problem with its ports or attributes.
_UP_TO_NODE = re.compile(r".*nodes\[\d+\](?=\.(inputs|outputs|attributes)(\[\d+\])?$)")


def check(obj: Message, *, shapes: bool = False) -> list[Problem]:
    """Test a model against ONNX's rules, and list every problem found.

    No weights are read, except for sparse indices and the padding of inline float6 values. An
    outline, as `strip_weights` gives, is checked but for the weights that it leaves out, which a
    warning counts.

    Args:
        obj: A model. Any other object gets the rules that need no more than itself.
        shapes: Follow types and shapes through the nodes, and report each clash too. That reads the
            small constants that shapes depend on.

    Returns:
        The problems, each with its path. The list is empty if `obj` is sound; an invalid model
        raises nothing.

    Raises:
        TypeError: `obj` is not an object of the model, or `shapes` is asked of one that is not a
            `Model`.

    Examples:
        >>> g = om.GraphBuilder()
        >>> g.output(g.op.Relu(g.input("x", "float32", [2])), "y")
        >>> om.check(g.model(), shapes=True)
        []
        >>> print(om.check(om.replace(g.model(), opset_imports={}))[0])
        opset_imports: the model imports no opset
    """
    if shapes and not isinstance(obj, Model):
        raise TypeError(f"shapes=True needs a Model, for its opsets; got {type(obj).__name__}")
    table = current_table()
    with paused_collector():
        ir_version = (obj.ir_version if isinstance(obj, Model) else 0) or NEWEST_IR
        contents = survey(obj, Message, lambda item: data.check_one(item, ir_version))
        found = [*_structure(obj, table), *contents]
        if shapes and isinstance(obj, Model) and obj.graph is not None:
            found += _clashes(obj, table, [path for path, _ in found])
    _warn_of_omitted(obj)
    return [Problem(path, message) for path, message in found]


def more_clashes(model: Model, known: list[Problem]) -> list[Problem]:
    """The clashes at nodes that have none of the `known` problems."""
    paths = {problem.path for problem in known}
    found = _clashes(model, current_table(), list(paths))
    return [Problem(path, message) for path, message in found if path not in paths]


def _warn_of_omitted(obj: Message) -> None:
    if count := sum(tensor.omitted is not None for tensor in walk(obj, Tensor)):
        weights = "1 weight" if count == 1 else f"{count:,} weights"
        warn(f"this is an outline, so the values of {weights} were not checked", UserWarning)


def _clashes(model: Model, table: OperatorTable, faulty: list[str]) -> Findings:
    """A node that breaks its signature is reported for that, and not for what it then gives."""
    nodes = {match[0] for path in faulty if (match := _UP_TO_NODE.match(path))}
    try:
        clashes = type_model(model, table).clashes
    except BuildError as error:
        yield "graph", str(error)
        return
    yield from (found for found in map(reported, clashes) if found[0] not in nodes)


def _structure(obj: Message, table: OperatorTable) -> Findings:
    if isinstance(obj, Model):
        yield from _model(obj, table)
    elif isinstance(obj, Function):
        yield from check_function(obj, NEWEST_IR, {}, table)
    elif isinstance(obj, Graph):
        yield from BodyChecker(table, None, NEWEST_IR, {}, None).graph(obj, is_main=True)


def _versions(model: Model) -> Findings:
    if not 0 < model.ir_version <= NEWEST_IR:
        yield "ir_version", f"the IR version must be from 1 to {NEWEST_IR}, not {model.ir_version}"
    elif model.ir_version >= OPSET_IMPORTS_SINCE and not model.opset_imports:
        yield "opset_imports", "the model imports no opset"
    elif model.ir_version < OPSET_IMPORTS_SINCE and model.opset_imports:
        yield "opset_imports", f"opset imports need IR version {OPSET_IMPORTS_SINCE}"


def _model(model: Model, table: OperatorTable) -> Findings:
    yield from _versions(model)
    yield from repeats("metadata_props", (entry.key for entry in model.metadata_props), "key")
    ir_version = model.ir_version or NEWEST_IR
    opsets = opsets_of(model)
    functions = functions_of(model)
    if model.graph is None:
        yield "graph", "the model has no graph"
    else:
        checker = BodyChecker(table, opsets, ir_version, functions, ())
        yield from under("graph", checker.graph(model.graph, is_main=True))
    for index, info in enumerate(model.training_infos):
        checker = BodyChecker(table, opsets, ir_version, functions, ())
        found = _training(info, model.graph or Graph(), checker)
        yield from under(f"training_infos[{index}]", found)
    yield from check_functions(model, ir_version, table)


def _training(info: TrainingInfo, main: Graph, checker: BodyChecker) -> Findings:
    algorithm = info.algorithm or Graph()
    if info.initialization and info.initialization.nodes:
        yield from under("initialization", checker.graph(info.initialization, is_main=False))
    if algorithm.nodes:
        checker.visible.update(scopes.defined(main))
        yield from under("algorithm", checker.graph(algorithm, is_main=False))
    variables = {tensor.name for graph in (main, algorithm) for tensor in scopes.constants(graph)}
    sources = {
        "initialization_bindings": set(scopes.results(info.initialization or Graph())),
        "update_bindings": {*scopes.results(algorithm), *scopes.results(main)},
    }
    for field, outputs in sources.items():
        for index, entry in enumerate(getattr(info, field)):
            if entry.key not in variables:
                yield f"{field}[{index}]", f"{entry.key!r} is not an initializer"
            if entry.value not in outputs:
                yield f"{field}[{index}]", f"{entry.value!r} is not an output of its graph"
