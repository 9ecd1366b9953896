"""The operators of `ai.onnx.ml`: encoders of features, and trees, linear models and SVMs."""

from __future__ import annotations

import math

from onnxmodel.inference import data_types
from onnxmodel.inference.data_types import Known
from onnxmodel.inference.definitions import Trait
from onnxmodel.inference.facts import Dims, Fact
from onnxmodel.inference.node_site import Site, UnknownError
from onnxmodel.inference.sizes import Size, new_size
from onnxmodel.ir.data_types import DataType
from onnxmodel.ir.types import MapType, SequenceType
from onnxmodel.operator_table.family import Family
from onnxmodel.operator_table.output_types import attribute_type
from onnxmodel.operator_table.standard.elementwise import same_shape
from onnxmodel.ops.opsets import ML

family = Family(
    """
    ArrayFeatureExtractor-1 Binarizer-1 CastMap-1 CategoryMapper-1 DictVectorizer-1
    FeatureVectorizer-1 Imputer-1 LabelEncoder-4 LinearClassifier-1 LinearRegressor-1
    Normalizer-1 OneHotEncoder-1 SVMClassifier-1 SVMRegressor-1 Scaler-1 TreeEnsemble-5
    TreeEnsembleClassifier-3 TreeEnsembleRegressor-3 ZipMap-1
    """,
    ML,
)
family.mark("Normalizer", Trait.MODEST)

family.rule("Binarizer CategoryMapper Imputer LabelEncoder Normalizer Scaler")(same_shape)


def _examples(site: Site) -> Size:
    """How many rows of features there are. A vector is one row."""
    shape = site.fact(0).shape
    if shape is None:
        return new_size()
    return shape[0] if len(shape) > 1 else 1


def _count(site: Site, prefix: str) -> Size:
    """The length of a list that is given in one of several attributes, by its type."""
    names = [a.name for a in site.node.attributes if a.name.startswith(prefix)]
    lengths = {len(site.need(name)) for name in names} - {0}
    return lengths.pop() if len(lengths) == 1 else new_size()


@family.rule("ArrayFeatureExtractor")
def _extract(site: Site) -> Dims:
    rows, indices = site.shape_from(0, 1)[:-1], site.fact(1).shape
    count = new_size() if indices is None else math.prod(indices)
    return *(rows or (1,)), count


@family.rule("OneHotEncoder")
def _one_hot(site: Site) -> Dims:
    return *site.shape(0), _count(site, "cats_")


@family.rule("FeatureVectorizer")
def _join_features(site: Site) -> Dims:
    widths = site.get("inputdimensions")
    return _examples(site), sum(widths) if widths else new_size()


@family.rule("DictVectorizer")
def _from_dictionary(site: Site) -> Dims:
    raise UnknownError  # a vector by the specification, and a matrix of one row in onnxruntime


@family.rule("CastMap")
def _from_map(site: Site) -> Dims:
    return 1, site.get("max_map") if site.get("map_form") == "SPARSE" else new_size()


@family.rule("ZipMap")
def _to_maps(site: Site) -> Fact:
    return Fact(None, (), length=_examples(site))


@family.rule("LinearRegressor")
def _linear_regressor(site: Site) -> Dims:
    return _examples(site), site.get("targets")


@family.rule("SVMRegressor")
def _svm_regressor(site: Site) -> Dims:
    return _examples(site), 1


@family.rule("TreeEnsemble TreeEnsembleRegressor")
def _tree_regressor(site: Site) -> Dims:
    return _examples(site), site.get("n_targets") or new_size()


def _labels_and_scores(site: Site, scores: Size) -> list[Dims]:
    examples = _examples(site)
    return [(examples,), (examples, scores)]


@family.rule("TreeEnsembleClassifier")
def _tree_classifier(site: Site) -> list[Dims]:
    return _labels_and_scores(site, _count(site, "classlabels_"))


@family.rule("LinearClassifier")
def _linear_classifier(site: Site) -> list[Dims]:
    classes, planes = _count(site, "classlabels_"), len(site.get("intercepts", ()))
    # One plane between two classes gives a score for each.
    is_binary = (planes, classes) == (1, 2)
    return _labels_and_scores(site, classes if is_binary or not planes else planes)


@family.rule("SVMClassifier")
def _svm_classifier(site: Site) -> list[Dims]:
    classes = _count(site, "classlabels_")
    has_votes = any(site.get("vectors_per_class", ())) and not site.get("prob_a")
    if not has_votes or classes == 2:
        return _labels_and_scores(site, classes)
    # Without probabilities there is a score for each pair of classes.
    is_counted = isinstance(classes, int) and classes > 2
    return _labels_and_scores(site, classes * (classes - 1) // 2 if is_counted else new_size())


family.uncounted("LinearClassifier LinearRegressor SVMClassifier SVMRegressor")

_CAST_TO = {"TO_FLOAT": DataType.FLOAT, "TO_INT64": DataType.INT64, "TO_STRING": DataType.STRING}

family.types("CastMap")(lambda site: data_types.tensor(_CAST_TO.get(site.get("cast_to"))))


@family.types("LinearClassifier SVMClassifier TreeEnsembleClassifier")
def _label_type(site: Site) -> Known:
    return attribute_type(site, "classlabels")


@family.types("CategoryMapper")
def _swapped_type(site: Site) -> Known:
    is_text = site.fact(0).dtype is DataType.STRING
    return site.fact(0).type and data_types.tensor(DataType.INT64 if is_text else DataType.STRING)


family.types("LabelEncoder")(lambda site: attribute_type(site, "values") or _swapped_type(site))


@family.types("DictVectorizer")
def _value_type(site: Site) -> Known:
    known = site.fact(0).type
    return known.value_type if isinstance(known, MapType) else None


@family.types("ZipMap")
def _maps_type(site: Site) -> Known:
    keys = data_types.dtype_of(_label_type(site)) or DataType.INT64
    return SequenceType(MapType(keys, data_types.tensor(DataType.FLOAT)))
