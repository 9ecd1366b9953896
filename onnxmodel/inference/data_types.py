"""Data types through operators: checking those of the inputs, and finding those of the outputs.

Types have no shapes here; `rules/` finds those. `None` stands for a type that is not known.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from onnxmodel.errors import BuildError
from onnxmodel.ir.data_types import DataType, data_type
from onnxmodel.ir.graph import Node, ValueInfo
from onnxmodel.ir.record import clear, replace
from onnxmodel.ir.traversal import transform
from onnxmodel.ir.types import (
    MapType,
    OptionalType,
    SequenceType,
    ShapedType,
    SparseTensorType,
    TensorType,
    ValueType,
    plain,
)
from onnxmodel.ops.signatures import Parameter, Signature, at
from onnxmodel.ops.special import DTYPE_ATTRIBUTES

Known = ValueType | None

_TENSORS = {dtype: TensorType(dtype) for dtype in DataType if dtype}
_SPELLINGS = {dtype: f"tensor({dtype.name.lower()})" for dtype in _TENSORS}
TENSOR_DTYPES = {text: dtype for dtype, text in _SPELLINGS.items()}
_TENSOR_IDS = frozenset(map(id, _TENSORS.values()))  # these objects live for good
_MOST_REMEMBERED = 3  # inputs, which keeps the combinations few
_remembered: dict[tuple[object, ...], Known] = {}


def tensor(dtype: Any) -> Known:
    return _TENSORS.get(dtype)


def dtype_of(known: Known) -> DataType | None:
    return known.dtype or None if isinstance(known, ShapedType) else None


def known_dtype(value: Any) -> DataType:
    try:
        dtype = data_type(value)
    except (TypeError, ValueError) as error:
        raise BuildError(str(error)) from None
    if dtype not in _TENSORS:
        raise BuildError(f"{value!r} is not a data type")
    return dtype


def shapes_clash(a: Known, b: Known) -> bool:
    """Whether two types are known to differ in rank or in a fixed dimension."""
    x, y = getattr(a, "shape", None), getattr(b, "shape", None)
    if x is None or y is None:
        return False
    pairs = zip(map(plain, x), map(plain, y), strict=False)
    return len(x) != len(y) or any(i != j and is_fixed(i) and is_fixed(j) for i, j in pairs)


def is_fixed(extent: object) -> bool:
    """Whether a dimension is a size. Some writers put a negative number for "any"."""
    return isinstance(extent, int) and extent >= 0


def map_dims(info: ValueInfo, change: Callable[[Any], Any]) -> ValueInfo:
    """Pass every dimension in a value's type, at any depth, through `change`."""

    def changed(known: ShapedType) -> ShapedType:
        return replace(known, shape=map(change, known.shape)) if known.shape else known

    return transform(info, ShapedType, changed)


def shapeless(known: Known) -> Known:
    if isinstance(known, TensorType):
        return tensor(known.dtype)
    return known and transform(
        known, ShapedType, lambda t: clear(t, "shape", "shape_unknown_fields")
    )


def spell(known: Known) -> str:
    """A type as the signatures write it; empty if any part of it is unknown."""
    if isinstance(known, TensorType):
        return _SPELLINGS.get(known.dtype, "")
    if isinstance(known, SparseTensorType):
        return f"sparse_{_SPELLINGS[known.dtype]}" if known.dtype in _SPELLINGS else ""
    if isinstance(known, SequenceType | OptionalType) and (inner := spell(known.elem_type)):
        return f"{'seq' if isinstance(known, SequenceType) else 'optional'}({inner})"
    if isinstance(known, MapType) and (inner := spell(known.value_type)):
        value = TENSOR_DTYPES[inner].name.lower() if inner in TENSOR_DTYPES else inner
        return f"map({known.key_type.name.lower()},{value})"
    return ""


def show(spelling: str) -> str:
    return str(TENSOR_DTYPES.get(spelling, spelling))


def clash(a: Known, b: Known) -> tuple[str, str] | None:
    """Both types as messages show them, if both are known and they differ."""
    x, y = spell(a), spell(b)
    return (show(x), show(y)) if x and y and x != y else None


def bind(signature: Signature, inputs: Sequence[Known]) -> dict[str, ValueType]:
    """The type that each variable stands for, given the inputs' types."""
    bound: dict[str, ValueType] = {}
    for index, known in enumerate(inputs):
        if known is None or not (spelling := spell(known)):
            continue
        parameter = at(signature.inputs, index)
        if spelling not in parameter.allowed:
            allowed = ", ".join(sorted(map(show, parameter.allowed))[:16])
            raise BuildError(
                f"input {parameter.name} cannot be {show(spelling)}; it takes {allowed}"
            )
        if parameter.mark == "**":
            continue
        first = bound.setdefault(parameter.variable, known)
        if first is not known and spell(first) != spelling:
            raise BuildError(
                f"input {parameter.name} is {show(spelling)}, but an earlier input of the same "
                f"type is {show(spell(first))}; add a Cast"
            )
    return bound


def output_types(signature: Signature, node: Node, inputs: Sequence[Known]) -> list[Known]:
    """The types of a node's outputs, except for those that a subgraph decides."""
    # Most nodes have one output, whose type follows from a few plain tensor types alone.
    if len(node.outputs) != 1 or len(inputs) > _MOST_REMEMBERED:
        return _output_types(signature, node, inputs)
    key = signature.name, signature.since, *map(id, inputs)
    if known := _remembered.get(key):
        return [known]
    found = _output_types(signature, node, inputs)
    variables = (at(signature.inputs, index).variable for index in range(len(inputs)))
    if signature.outputs[0].variable in variables and _TENSOR_IDS.issuperset(key[2:]):
        _remembered[key] = found[0]
    return found


def _output_types(signature: Signature, node: Node, inputs: Sequence[Known]) -> list[Known]:
    bound = bind(signature, inputs)
    inserts = signature.name == "SequenceInsert" and len(inputs) > 1
    if inserts and (pair := clash(inside(inputs[0]), inputs[1])):
        raise BuildError(f"the sequence holds {pair[0]}, not {pair[1]}; add a Cast")
    found = []
    for index in range(len(node.outputs)):
        parameter = at(signature.outputs, index)
        if parameter.mark == "**":
            known = None
        elif parameter.variable in bound:
            known = bound[parameter.variable]
        else:
            known = _unbound(signature, parameter, node, inputs)
        found.append(known)
    return found


def _unbound(signature: Signature, output: Parameter, node: Node, inputs: Sequence[Known]) -> Known:
    if len(output.allowed) == 1 and (only := TENSOR_DTYPES.get(*output.allowed)):
        return tensor(only)
    for attribute in node.attributes:
        is_open = attribute.ref_attr_name and attribute.name not in _ANY_VALUE
        if is_open or attribute.type is not signature.attributes.get(
            attribute.name, attribute.type
        ):
            return None
    rule = _RULES.get(signature.name)
    known = rule(node, [*inputs, None, None, None]) if rule else None
    if spell(known) and spell(known) not in output.allowed:
        raise BuildError(f"output {output.name} cannot be {show(spell(known))}")
    return known


def _chosen(node: Node, otherwise: Known) -> Known:
    code = next((code for name in DTYPE_ATTRIBUTES if (code := node.get(name))), None)
    return tensor(code) if code else otherwise


def _by_name(node: Node, prefix: str) -> Known:
    """The type of the attribute that holds an operator's possible results."""
    for attribute in node.attributes:
        if attribute.name.removeprefix("sparse_").startswith(prefix):
            simple = _PLAIN.get(str(attribute.type).removesuffix("s"))
            return tensor(simple or getattr(attribute.value, "dtype", None))
    return None


def inside(known: Known) -> Known:
    return known.elem_type if isinstance(known, SequenceType | OptionalType) else None


def _wrap(cls: type[SequenceType | OptionalType], known: Known) -> Known:
    return known and cls(known)


def _map_value(known: Known) -> Known:
    return known.value_type if isinstance(known, MapType) else None


def _swapped(known: Known) -> Known:
    return known and tensor(
        DataType.INT64 if dtype_of(known) is DataType.STRING else DataType.STRING
    )


Rule = Callable[[Node, list[Known]], Known]
_FLOAT = tensor(DataType.FLOAT)
_PLAIN = {"float": DataType.FLOAT, "int": DataType.INT64, "string": DataType.STRING}
_ANY_VALUE = {f"value_{kind}{plural}" for kind in _PLAIN for plural in ("", "s")}
_CAST_TO = {"TO_FLOAT": DataType.FLOAT, "TO_INT64": DataType.INT64, "TO_STRING": DataType.STRING}

# The operators whose signature leaves an output's type open, and what settles it.
_GROUPS: dict[str, Rule] = {
    "Cast BitCast": lambda node, _: _chosen(node, None),
    "Bernoulli EyeLike RandomNormalLike RandomUniformLike": lambda node, t: _chosen(node, t[0]),
    "BlackmanWindow HammingWindow HannWindow MelWeightMatrix RandomNormal RandomUniform": (
        lambda node, _: _chosen(node, _FLOAT)
    ),
    "Multinomial": lambda node, _: _chosen(node, tensor(DataType.INT32)),
    "Pack": lambda node, _: _chosen(node, tensor(DataType.UINT8)),
    "QuantizeLinear": lambda node, _: (
        None if any(node.inputs[2:]) else _chosen(node, tensor(DataType.UINT8))
    ),
    "DequantizeLinear": lambda node, t: _chosen(node, t[1]),
    "DequantizePacked": lambda node, _: _chosen(node, _FLOAT),
    "LinearAttention": lambda node, t: None if any(node.inputs[3:4]) else t[0],
    "LayerNormalization": lambda node, _: tensor(node.get("stash_type", DataType.FLOAT)),
    "Constant": lambda node, _: _by_name(node, "value"),
    "ConstantOfShape": lambda node, _: _by_name(node, "value") or _FLOAT,
    "SequenceEmpty": lambda node, _: _wrap(SequenceType, _chosen(node, _FLOAT)),
    "SequenceConstruct SplitToSequence": lambda _, t: _wrap(SequenceType, t[0]),
    "SequenceAt ConcatFromSequence": lambda _, t: inside(t[0]),
    "Optional": lambda node, t: _wrap(OptionalType, t[0] or shapeless(node.get("type"))),
    "OptionalGetElement": lambda _, t: inside(t[0]) if isinstance(t[0], OptionalType) else t[0],
    "LinearClassifier SVMClassifier TreeEnsembleClassifier": (
        lambda node, _: _by_name(node, "classlabels")
    ),
    "LabelEncoder": lambda node, t: _by_name(node, "values") or _swapped(t[0]),
    "CategoryMapper": lambda _, t: _swapped(t[0]),
    "CastMap": lambda node, _: tensor(_CAST_TO.get(node.get("cast_to", "TO_FLOAT"))),
    "DictVectorizer": lambda _, t: _map_value(t[0]),
    "ZipMap": lambda node, _: SequenceType(
        MapType(dtype_of(_by_name(node, "classlabels")) or DataType.INT64, _FLOAT)
    ),
}
_RULES = {name: rule for names, rule in _GROUPS.items() for name in names.split()}
