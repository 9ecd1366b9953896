"""The operators of `ai.onnx.ml`: encoders of features, and trees, linear models and SVMs."""

from __future__ import annotations

import math

from onnxmodel.inference.facts import Dims, Fact
from onnxmodel.inference.node_site import Site, UnknownError
from onnxmodel.inference.sizes import Size, new_size
from onnxmodel.operator_table.standard.elementwise import same_shape
from onnxmodel.operator_table.standard.registry import rule

_ML = "ai.onnx.ml"

rule("Binarizer CategoryMapper Imputer LabelEncoder Normalizer Scaler", _ML)(same_shape)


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


@rule("ArrayFeatureExtractor", _ML)
def _extract(site: Site) -> Dims:
    rows, indices = site.shape_from(0, 1)[:-1], site.fact(1).shape
    count = new_size() if indices is None else math.prod(indices)
    return *(rows or (1,)), count


@rule("OneHotEncoder", _ML)
def _one_hot(site: Site) -> Dims:
    return *site.shape(0), _count(site, "cats_")


@rule("FeatureVectorizer", _ML)
def _join_features(site: Site) -> Dims:
    widths = site.get("inputdimensions")
    return _examples(site), sum(widths) if widths else new_size()


@rule("DictVectorizer", _ML)
def _from_dictionary(site: Site) -> Dims:
    raise UnknownError  # a vector by the specification, and a matrix of one row in onnxruntime


@rule("CastMap", _ML)
def _from_map(site: Site) -> Dims:
    return 1, site.get("max_map") if site.get("map_form") == "SPARSE" else new_size()


@rule("ZipMap", _ML)
def _to_maps(site: Site) -> Fact:
    return Fact(None, (), length=_examples(site))


@rule("LinearRegressor", _ML)
def _linear_regressor(site: Site) -> Dims:
    return _examples(site), site.get("targets")


@rule("SVMRegressor", _ML)
def _svm_regressor(site: Site) -> Dims:
    return _examples(site), 1


@rule("TreeEnsemble TreeEnsembleRegressor", _ML)
def _tree_regressor(site: Site) -> Dims:
    return _examples(site), site.get("n_targets") or new_size()


def _labels_and_scores(site: Site, scores: Size) -> list[Dims]:
    examples = _examples(site)
    return [(examples,), (examples, scores)]


@rule("TreeEnsembleClassifier", _ML)
def _tree_classifier(site: Site) -> list[Dims]:
    return _labels_and_scores(site, _count(site, "classlabels_"))


@rule("LinearClassifier", _ML)
def _linear_classifier(site: Site) -> list[Dims]:
    classes, planes = _count(site, "classlabels_"), len(site.get("intercepts", ()))
    # One plane between two classes gives a score for each.
    is_binary = (planes, classes) == (1, 2)
    return _labels_and_scores(site, classes if is_binary or not planes else planes)


@rule("SVMClassifier", _ML)
def _svm_classifier(site: Site) -> list[Dims]:
    classes = _count(site, "classlabels_")
    has_votes = any(site.get("vectors_per_class", ())) and not site.get("prob_a")
    if not has_votes or classes == 2:
        return _labels_and_scores(site, classes)
    # Without probabilities there is a score for each pair of classes.
    is_counted = isinstance(classes, int) and classes > 2
    return _labels_and_scores(site, classes * (classes - 1) // 2 if is_counted else new_size())
