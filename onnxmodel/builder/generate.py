"""Makes the stubs of `g.op` and `g.ort` from the schemas. Run `nox -s generate`."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import onnx
import onnxruntime  # type: ignore[import-untyped]

from onnxmodel.ops.generate import MARK, kind_of, runtime_schemas, schemas
from onnxmodel.ops.special import DTYPE_ATTRIBUTES

_HINTS = {
    "float": "_Float",
    "int": "_Int",
    "string": "_Text",
    "tensor": "_Tensor",
    "graph": "_Body",
    "floats": "_Floats",
    "ints": "_Ints",
    "strings": "_Texts",
    "sparse_tensor": "_Sparse",
    "type_proto": "_Type",
}
_STUB_HEADER = """\
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias, overload

import numpy as np
import numpy.typing as npt

from onnxmodel import Attribute, Graph, SparseTensor, Tensor, ValueType
from onnxmodel.builder.runtime_operators import RuntimeOperators
from onnxmodel.builder.tracing.references import AttributeRef
from onnxmodel.builder.value import Operand, Value
from onnxmodel.ir.data_types import DataTypeLike

_Given: TypeAlias = Attribute | AttributeRef | None
_Float: TypeAlias = float | np.number[Any] | _Given
_Int: TypeAlias = int | np.integer[Any] | np.bool_ | _Given
_DType: TypeAlias = DataTypeLike | _Given
_Text: TypeAlias = str | bytes | _Given
_Tensor: TypeAlias = Tensor | npt.ArrayLike | _Given
_Sparse: TypeAlias = SparseTensor | _Given
_Type: TypeAlias = ValueType | _Given
_Body: TypeAlias = Callable[..., Any] | Graph | _Given
_Floats: TypeAlias = Iterable[float] | _Given
_Ints: TypeAlias = Iterable[int] | _Given
_Texts: TypeAlias = Iterable[str | bytes] | _Given
_Props: TypeAlias = Mapping[str, str]
_In: TypeAlias = Operand | None
_Out: TypeAlias = int | str | Sequence[str] | None
_One: TypeAlias = Literal[1] | str | tuple[str]
_Many: TypeAlias = Literal[2, 3, 4, 5, 6, 7, 8] | tuple[str, str, *tuple[str, ...]]

class _OneOrMany(Value):  # a value or a tuple of them, where the call does not show which
    def __len__(self) -> int: ...
    def __getitem__(self, index: Any) -> Value: ...

class Operators:
    call: Callable[..., Any]
    ort: RuntimeOperators
    def __init__(self, call: Callable[..., Any], initializer: object, ort: object) -> None: ...
    def initializer(
        self, data: Tensor | npt.ArrayLike, name: str = "", dtype: DataTypeLike | None = None
    ) -> Value: ...
"""
_RUNTIME_STUB_HEADER = """\
from collections.abc import Callable
from typing import Any, overload

from onnxmodel.builder.operators import {}
from onnxmodel.builder.value import Operand, Value

class RuntimeOperators:
    def __init__(self, call: Callable[..., Any]) -> None: ...
"""
_VALUES = "tuple[Value, ...]"
# For each operator whose subgraph decides the number of outputs, a function that gives it one.
_BODY_OF_ONE_OUTPUT = {
    "If": "Callable[..., Value]",
    "Loop": "Callable[..., tuple[Any, Any]]",
    "Scan": "Callable[..., Value]",
    "SequenceMap": "Callable[..., Value]",
}


def _parameters(versions: list[Any]) -> str:
    """Those that admit the calls of every version, with the newest names."""
    newest, parameters, names = versions[-1], ["self"], set()
    required = min(version.min_input for version in versions)
    star = "*"
    for index, parameter in enumerate(newest.inputs):
        names.add(parameter.name)
        if parameter.option.name == "Variadic":
            star = f"*{parameter.name}: Operand"
        elif index < required and parameter.option.name == "Single":
            # Python has no required parameter after an optional one.
            default = " = ..." if parameters[-1].endswith("...") else ""
            parameters.append(f"{parameter.name}: Operand{default}")
        else:
            parameters.append(f"{parameter.name}: _In = ...")
    parameters.append(star)
    attributes = {name: a for version in versions for name, a in version.attributes.items()}
    for name, attribute in sorted(attributes.items()):
        always = all(name in v.attributes and v.attributes[name].required for v in versions)
        hint = "_DType" if name in DTYPE_ATTRIBUTES else _HINTS[kind_of(attribute)]
        if name not in names:
            parameters.append(f"{name}: {hint}{'' if always else ' = ...'}")
    return ", ".join([*parameters, "name: str = ...", "metadata_props: _Props = ..."])


def _exactly(count: int) -> str:
    return "Value" if count == 1 else f"tuple[{', '.join(['Value'] * count)}]"


def _stub(versions: list[Any]) -> str:
    """An operator's method, with overloads if the number of its outputs can vary."""
    name, parameters = versions[-1].name, _parameters(versions)

    def method(outputs: str, result: str, parameters: str = parameters) -> str:
        return f"    def {name}({parameters}, outputs: {outputs}) -> {result}: ...\n"

    counts = {count for version in versions for count in (version.min_output, version.max_output)}
    if len(counts) == 1:
        return method("_Out = ...", _exactly(*counts))
    overloads = [method("_One", "Value"), method("_Many", _VALUES)]
    if name in _BODY_OF_ONE_OUTPUT:
        narrowed = parameters.replace(": _Body", f": {_BODY_OF_ONE_OUTPUT[name]}")
        overloads.append(method("None = ...", "Value", narrowed))
    elif name == "Split":
        overloads.append(method("None = ...", _VALUES))
    else:  # a call has the required outputs, and at least one
        usual = {max(version.min_output, 1) for version in versions}
        if len(usual) == 1:
            overloads.append(method("None = ...", _exactly(*usual)))
    overloads.append(method("_Out = ...", "_OneOrMany"))
    return "".join(f"    @overload\n{overload}" for overload in overloads)


def _methods(schemas: Iterable[Any]) -> str:
    versions = defaultdict(list)
    for schema in schemas:
        if not schema.deprecated:
            versions[schema.name].append(schema)
    return "".join(_stub(versions[name]) for name in sorted(versions))


def _head(source: str, ignored: str) -> str:
    head = f"# {MARK.format(source)}\n# fmt: off\n# ruff: noqa: {ignored}\n"
    # The last overload of each operator overlaps the others on purpose.
    return head + '# mypy: disable-error-code="overload-overlap"\n'


def stubs() -> str:
    """The text of `operators.pyi`."""
    methods = _methods(x for x in schemas() if x.domain in ("", "ai.onnx.ml"))
    return _head(f"onnx {onnx.__version__}", "E501") + _STUB_HEADER + methods


def runtime_stubs() -> str:
    """The text of `runtime_operators.pyi`, which takes its aliases from `operators.pyi`."""
    methods = _methods(runtime_schemas())
    aliases = ", ".join(sorted(set(re.findall(r"\b_[A-Z]\w+", methods))))
    header = _RUNTIME_STUB_HEADER.format(aliases)
    return _head(f"onnxruntime {onnxruntime.__version__}", "E501, I001") + header + methods


if __name__ == "__main__":
    Path(__file__).with_name("operators.pyi").write_text(stubs())
    Path(__file__).with_name("runtime_operators.pyi").write_text(runtime_stubs())
