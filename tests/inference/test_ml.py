"""The operators of `ai.onnx.ml`, against onnxruntime."""

import numpy as np
import pytest

import onnxmodel as om
from tests import oracle
from tests.inference import claims
from tests.inference.single import SIZES, assert_exact, given, inferred_and_true, model_of

ML = "ai.onnx.ml"
WORDS = given("batch", "seq", dtype="string", fill="a")
NUMBERS = given("batch", "seq", dtype="int64")
STUMP = {
    "nodes_treeids": [0, 0, 0],
    "nodes_nodeids": [0, 1, 2],
    "nodes_featureids": [0, 0, 0],
    "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"],
    "nodes_values": [0.5, 0.0, 0.0],
    "nodes_truenodeids": [1, 0, 0],
    "nodes_falsenodeids": [2, 0, 0],
}


def leaves(prefix, ids):
    fields = {"treeids": [0, 0], "nodeids": [1, 2], "ids": ids, "weights": [1.0, 2.0]}
    return STUMP | {f"{prefix}_{name}": value for name, value in fields.items()}


def linear(planes):
    return {"coefficients": [1.0] * 2 * planes, "intercepts": [0.0] * planes}


def svm(classes, has_probabilities):
    pairs = classes * (classes - 1) // 2
    vectors = {"vectors_per_class": [1] * classes, "support_vectors": [1.0] * 2 * classes}
    probabilities = {"prob_a": [1.0] * pairs, "prob_b": [1.0] * pairs} if has_probabilities else {}
    rest = {"coefficients": [1.0] * 2 * pairs, "rho": [0.0] * pairs, "kernel_params": [1.0] * 3}
    return {"classlabels_ints": list(range(classes)), **vectors, **probabilities, **rest}


NEW_STUMP = {
    "n_targets": 3,
    "tree_roots": [0],
    "nodes_modes": om.Tensor.from_numpy(np.zeros(1, np.uint8)),
    "nodes_splits": om.Tensor.from_numpy(np.zeros(1, np.float32)),
    "leaf_weights": om.Tensor.from_numpy(np.ones(2, np.float32)),
    "leaf_targetids": [0, 2],
    **{f"nodes_{name}": [0] for name in ("featureids", "truenodeids")},
    **{f"nodes_{name}": [1] for name in ("trueleafs", "falseleafs", "falsenodeids")},
}
ON_ROWS = [
    ("Binarizer", 1, {}),
    ("Normalizer", 1, {}),
    ("Scaler", 1, {"scale": [2.0], "offset": [1.0]}),
    ("Imputer", 1, {"imputed_value_floats": [0.0]}),
    ("OneHotEncoder", 1, {"cats_int64s": [1, 2, 3]}),
    ("FeatureVectorizer", 1, {"inputdimensions": [5]}),
    ("LinearRegressor", 1, linear(1)),
    ("LinearRegressor", 1, {**linear(3), "targets": 3}),
    ("SVMRegressor", 1, {"coefficients": [1.0] * 2, "rho": [0.0], "kernel_params": [1.0] * 3}),
    ("TreeEnsembleRegressor", 1, {**leaves("target", [0, 2]), "n_targets": 3}),
    ("TreeEnsembleClassifier", 1, {**leaves("class", [0, 0]), "classlabels_int64s": [4, 5]}),
    ("TreeEnsembleClassifier", 1, {**leaves("class", [0, 2]), "classlabels_strings": [*"abc"]}),
    ("LinearClassifier", 1, {**linear(1), "classlabels_ints": [0, 1]}),
    ("LinearClassifier", 1, {**linear(3), "classlabels_strings": [*"abc"]}),
    *[("SVMClassifier", 1, svm(n, chances)) for n in (2, 3, 5) for chances in (False, True)],
    ("SVMClassifier", 1, svm(4, False) | {"vectors_per_class": [0] * 4, "coefficients": [1.0] * 8}),
]


@pytest.mark.parametrize("rows", [given("batch", 2), given(2)], ids=["matrix", "vector"])
@pytest.mark.parametrize(("op", "opset", "attributes"), ON_ROWS)
def test_an_operator_on_rows_of_features_is_exact(op, opset, attributes, rows):
    outputs = 2 if op.endswith("Classifier") else 1
    assert_exact(op, [rows], outputs=outputs, domain=ML, opsets={ML: opset}, **attributes)


@pytest.mark.parametrize(
    ("op", "opset", "operands", "attributes"),
    [
        ("TreeEnsemble", 5, [given("batch", 2)], NEW_STUMP),
        (
            "TreeEnsembleRegressor",
            3,
            [given("batch", 2)],
            {**leaves("target", [0, 0]), "n_targets": 1},
        ),
        ("ArrayFeatureExtractor", 1, [given("batch", 4, 3), NUMBERS], {}),
        ("ArrayFeatureExtractor", 1, [given(3), np.array([0, 2])], {}),
        ("ArrayFeatureExtractor", 1, [given("batch", 3), np.array(1)], {}),
        ("FeatureVectorizer", 1, [given("batch", "seq")] * 2, {"inputdimensions": [2, 3]}),
        ("OneHotEncoder", 1, [WORDS], {"cats_strings": ["a", "b"]}),
        ("CategoryMapper", 1, [WORDS], {"cats_strings": ["a"], "cats_int64s": [1]}),
        ("CategoryMapper", 1, [NUMBERS], {"cats_strings": ["a"], "cats_int64s": [1]}),
        ("LabelEncoder", 1, [WORDS], {"classes_strings": ["a"]}),
        ("LabelEncoder", 1, [NUMBERS], {"classes_strings": ["a"]}),
        ("LabelEncoder", 2, [WORDS], {"keys_strings": ["a"], "values_floats": [1.0]}),
        ("LabelEncoder", 4, [NUMBERS], {"keys_int64s": [1], "values_strings": ["a"]}),
    ],
)
def test_an_encoder_is_exact(op, opset, operands, attributes):
    assert_exact(op, operands, domain=ML, opsets={ML: opset}, **attributes)


def test_zip_map_gives_a_map_of_scalars_for_each_row():
    rows = [given("batch", 2)]
    model = model_of("ZipMap", rows, domain=ML, classlabels_strings=["a", "b"])
    (known,) = inferred_and_true(model, rows, SIZES)
    assert known == om.SequenceType(om.MapType("string", om.TensorType("float32", ())))


@pytest.mark.parametrize(
    ("op", "attributes", "dtype", "shape"),
    [
        ("CastMap", {"map_form": "SPARSE", "max_map": 5, "cast_to": "TO_INT64"}, "int64", (1, 5)),
        ("CastMap", {}, "float32", (1, "size_0")),
        ("DictVectorizer", {"int64_vocabulary": [1, 2, 3]}, "float32", None),
    ],
)
def test_a_map_becomes_a_tensor(op, attributes, dtype, shape):
    scores = om.MapType("int64", om.TensorType("float32")), None
    model = model_of(op, [scores], domain=ML, **attributes)
    found, (value,) = claims.claims_of(model), oracle.run(model, x0={1: 0.5, 3: 2.0})
    assert claims.wrong_claims(found, {"y0": value}, {}) == []
    assert found["y0"] == om.TensorType(dtype, shape)
