"""`run`, and all else that speaks to onnxruntime."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from onnxmodel.analysis import scopes
from onnxmodel.analysis.names import FreshNames
from onnxmodel.errors import MissingRuntimeError, RunError, with_article
from onnxmodel.files.saving import dumps
from onnxmodel.ir.data_types import DataType, facts_of
from onnxmodel.ir.elements import arrays
from onnxmodel.ir.graph import Node, ValueInfo
from onnxmodel.ir.model import Model
from onnxmodel.ir.record import replace
from onnxmodel.ir.types import TensorType
from onnxmodel.operator_table.current import current_table
from onnxmodel.running.failures import explained, with_every_node_named
from onnxmodel.running.parts import Parts
from onnxmodel.running.staging import Stage
from onnxmodel.running.values import Runner, Values, checked_feeds, required_inputs

_ONLY_FATAL = 4  # or onnxruntime prints each failure, besides raising it
_DATA_FOLDER = "session.model_external_initializers_file_folder_path"

_LOAD_AND_EXIT = f"""
import sys
folder, *sys.path[:] = sys.argv[1:]
import onnxruntime
options = onnxruntime.SessionOptions()
if folder:
    options.add_session_config_entry({_DATA_FOLDER!r}, folder)
onnxruntime.InferenceSession(sys.stdin.buffer.read(), options, ["CPUExecutionProvider"])
"""


def run(
    model: Model,
    feeds: Mapping[str, Any],
    outputs: Iterable[str] | None = None,
    *,
    optimize: bool = False,
    providers: Sequence[Any] | None = None,
) -> dict[str, Any]:
    """Run a model once in onnxruntime, which the extra `run` installs.

    Args:
        model: A model of any size. Its weights may be external or lazy.
        feeds: An array for each input, or a list of them for a sequence. Python's numbers and
            lists take the input's type.
        outputs: Any values of the main graph. Only what they need is run. By default, the
            model's own outputs.
        optimize: Whether onnxruntime may rewrite the graph first, as it does by default elsewhere.
        providers: onnxruntime's execution providers. By default, the CPU's.

    Returns:
        The outputs by name.

    Raises:
        RunError: A feed is wrong, or onnxruntime fails. It names the input or the node.
        BuildError: One of `outputs` is unknown.
        ImportError: onnxruntime is not installed.

    Examples:
        >>> g = om.GraphBuilder()
        >>> g.output(g.op.Neg(g.input("x", "float32", [2]), outputs="h") * 2, "y")
        >>> om.run(g.model(), {"x": [1, 2]}, outputs=["h", "y"])
        {'h': array([-1., -2.], dtype=float32), 'y': array([-2., -4.], dtype=float32)}
    """
    if not isinstance(model, Model):
        raise TypeError(f"expected a Model, got {type(model).__name__}")
    part, given = model, checked_feeds(model, feeds)
    if outputs is not None:
        names = [outputs] if isinstance(outputs, str) else list(outputs)
        if not names:
            raise ValueError("outputs names no value; leave it out for the model's own")
        part = Parts(model, current_table()).giving(names)
    with Stage() as stage:
        return Session(part, stage, optimize, providers, whole=model).run(given)


def loader(runner: Runner, stage: Stage) -> Callable[[Model], Callable[[Values], Values]]:
    """A runner in two steps, so that with ours a model is loaded once for many feeds."""

    def run_other(model: Model, feeds: Values) -> Values:
        results = runner(model, _for_inputs_of(model, feeds))
        names = scopes.results(scopes.main_graph(model))
        if not isinstance(results, Mapping):
            raise TypeError(
                f"a runner must return a dict, not {with_article(type(results).__name__)}"
            )
        if missing := [name for name in names if name not in results]:
            raise RunError(f"the runner gave no {scopes.listing(missing)}")
        return {name: results[name] for name in names}

    if runner is run:
        return lambda model: Session(model, stage).run
    return lambda model: functools.partial(run_other, model)


def load_optimized(model: Model, stage: Stage, may_crash: bool) -> None:
    """Raise `RunError` unless a model loads with onnxruntime's default options.

    With `may_crash`, another process tries first. That takes a few tenths of a second.
    """
    if may_crash and sys.executable and not getattr(sys, "frozen", False):
        data = dumps(stage.staged(model), "pure")
        command = [sys.executable, "-c", _LOAD_AND_EXIT, stage.folder or "", *sys.path]
        status = subprocess.run(command, input=data, capture_output=True, check=False).returncode
        if status == 0:
            return
        if status != 1:  # which is an exception, and a session of ours will explain it
            raise RunError(f"onnxruntime crashes while it loads the model (exit status {status})")
    Session(model, stage, optimize=True)


class Session:
    """A model that onnxruntime has loaded. `whole` is that of which it is a part, for errors."""

    def __init__(
        self,
        model: Model,
        stage: Stage,
        optimize: bool = False,
        providers: Sequence[Any] | None = None,
        whole: Model | None = None,
    ) -> None:
        self.model, self.whole = model, whole or model
        runtime = _onnxruntime()
        options = runtime.SessionOptions()
        options.log_severity_level = _ONLY_FATAL
        options.enable_cpu_mem_arena = False  # which would keep all that it ever held
        if not optimize:
            options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
        readable, self._narrow = _with_wide_outputs(with_every_node_named(model))
        data = dumps(stage.staged(readable), "pure")
        if stage.folder:
            options.add_session_config_entry(_DATA_FOLDER, stage.folder)
        chosen = _available(providers)
        with self._explaining("load"):
            self._session = runtime.InferenceSession(data, options, chosen, enable_fallback=0)
        stage.on_close(self._close)

    def run(self, feeds: Values) -> Values:
        if missing := [x.name for x in required_inputs(self.model) if x.name not in feeds]:
            raise RunError(f"no feed is given for {scopes.listing(missing)}")
        given = checked_feeds(self.model, _for_inputs_of(self.model, feeds))
        options = _onnxruntime().RunOptions()
        options.log_severity_level = _ONLY_FATAL
        with self._explaining("run"):
            found = self._session.run(None, {k: _for_runtime(v) for k, v in given.items()}, options)
        results = dict(zip(scopes.results(self.model.graph), found, strict=True))
        return results | {x: results[x].astype(dtype.numpy()) for x, dtype in self._narrow.items()}

    def _close(self) -> None:
        """Windows cannot delete the staged weights while a session has them mapped."""
        self._session = None

    @contextlib.contextmanager
    def _explaining(self, verb: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # onnxruntime's errors have no common base
            raise explained(str(error), verb, self.model, self.whole) from None


def _onnxruntime() -> Any:
    try:
        import onnxruntime  # type: ignore[import-untyped]
    except ImportError as error:
        raise MissingRuntimeError(f"{error}; to run models, install 'onnxmodel[run]'") from None
    return onnxruntime


def _available(providers: Sequence[Any] | None) -> list[Any]:
    """onnxruntime would use the CPU in place of a provider that it lacks."""
    chosen = [providers] if isinstance(providers, str) else [*(providers or ())]
    known = _onnxruntime().get_available_providers()
    for name in (x if isinstance(x, str) else x[0] for x in chosen):
        if name not in known:
            raise RunError(f"this onnxruntime has no {name!r}, only {scopes.listing(known)}")
    return chosen or ["CPUExecutionProvider"]


def _for_inputs_of(model: Model, feeds: Values) -> Values:
    """A part of a model may not need them all."""
    return {x.name: feeds[x.name] for x in scopes.main_graph(model).inputs if x.name in feeds}


def _for_runtime(feed: Any) -> Any:
    """onnxruntime takes no array of a type that numpy lacks, so we fill one of its own tensors."""
    if not isinstance(feed, np.ndarray) or facts_of(dtype := DataType(feed.dtype)).in_numpy:
        return feed
    value = _onnxruntime().OrtValue.ortvalue_from_shape_and_type(feed.shape, int(dtype))
    data = bytes(arrays.to_raw(feed, dtype, copy=False))
    ctypes.memmove(value.data_ptr(), data, min(len(data), value.tensor_size_in_bytes()))
    return value


def _with_wide_outputs(model: Model) -> tuple[Model, dict[str, DataType]]:
    """Nor does it give such an array. So those outputs come as float32, which holds them all."""
    graph = scopes.main_graph(model)
    tensors = (x for x in graph.outputs if isinstance(x.type, TensorType))
    narrow = {x.name: x.type.dtype for x in tensors if not facts_of(x.type.dtype).in_numpy}
    if not narrow:
        return model, {}
    taken, fresh = set(scopes.defined(graph)), FreshNames()
    wide = {name: fresh.like(f"{name}/as_float32", taken) for name in narrow}
    casts = [Node("Cast", [name], [wide[name]], {"to": int(DataType.FLOAT)}) for name in narrow]
    outputs = [
        ValueInfo(wide[x.name], TensorType("float32")) if x.name in wide else x
        for x in graph.outputs
    ]
    graph = replace(graph, nodes=[*graph.nodes, *casts], outputs=outputs)
    return replace(model, graph=graph), narrow
