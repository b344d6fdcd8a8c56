"""ONNX graphs with encoders, with several SVMs, and in ML.NET's form, against ONNX Runtime."""

from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler, TargetEncoder
from sklearn.svm import SVC, SVR, LinearSVC

import rtbe

from .test_onnx import ROWS, fitted, helper, onnx, their_answers
from .writers import write_onnx

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "error:.*least likely")


def pumps(seed):
    rng = np.random.default_rng(seed)
    kind, site = rng.integers(3, size=(2, 200))
    heat = (2 * kind + rng.normal(size=200) / 2).astype("f")
    texts = {"kind": np.take(["a", "b", "é"], kind), "site": np.take(["u", "v", "w"], site)}
    frame = pd.DataFrame(texts, dtype=object).assign(**{"2nd gear": 5 * site, "heat (C)": heat})
    return frame, (kind + site / 2 + heat / 4).astype("f")


def feeds(frame):
    names = "kind", "site", "_2nd_gear", "heat__C_"
    return {name: frame[[column]].to_numpy() for name, column in zip(names, frame, strict=True)}


def exported(tmp_path, encoder, columns):
    X, y = pumps(0)
    steps = make_column_transformer((encoder, columns), (StandardScaler(), ["heat (C)"]))
    return write_onnx(tmp_path / "model", make_pipeline(steps, SVR()).fit(X, y), X)


@pytest.mark.parametrize(
    ("encoder", "columns", "takes_others"),
    [
        (OneHotEncoder(), ["kind"], False),
        (OneHotEncoder(drop="first"), ["site", "kind"], False),
        (OneHotEncoder(handle_unknown="ignore"), ["kind", "2nd gear"], True),
        (make_pipeline(OneHotEncoder(sparse_output=False), StandardScaler()), ["kind"], False),
        (OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1), ["kind", "site"], True),
        (TargetEncoder(target_type="continuous"), ["kind"], True),
    ],
)
def test_encoders(tmp_path, encoder, columns, takes_others):
    path, fresh = exported(tmp_path, encoder, columns), pumps(1)[0]
    rtbe.adapt(path).save(tmp_path / "saved")
    model, expected = rtbe.load(tmp_path / "saved"), their_answers(path, feeds(fresh))[0].ravel()
    assert_allclose(model.predict(fresh), expected, atol=1e-4)
    # The heat tells the kind, so this is far better than any one category would be.
    assert np.var(model.predict(fresh.assign(kind=None)) - expected) < 0.1 * np.var(expected)
    others = fresh.assign(**{"kind": "new", "2nd gear": 7})
    if takes_others:
        assert_allclose(model.predict(others), their_answers(path, feeds(others))[0].ravel(), atol=1e-4)
    else:
        with pytest.raises(ValueError, match="unknown category 'new'"):
            model.predict(others)


def test_an_imputer_of_text_is_bypassed(tmp_path):
    encoder = make_pipeline(SimpleImputer(strategy="most_frequent", missing_values=""), OneHotEncoder())
    path, fresh = exported(tmp_path, encoder, ["kind", "site"]), pumps(1)[0]
    model = rtbe.adapt(path)
    assert_allclose(model.predict(fresh), their_answers(path, feeds(fresh))[0].ravel(), atol=1e-4)
    assert_array_equal(model.predict(fresh.assign(kind="")), model.predict(fresh.assign(kind=None)))


@pytest.mark.parametrize("raw_scores", [False, True])
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(
    "member", [SVC(), SVC(probability=True, random_state=0), LinearSVC(), LogisticRegression()]
)
def test_one_against_the_rest(tmp_path, member, n_classes, raw_scores):
    pipeline, X = fitted(StandardScaler(), OneVsRestClassifier(member), n_classes=n_classes)
    path = write_onnx(tmp_path / "model", pipeline, X, options={"raw_scores": raw_scores})
    rows = np.random.default_rng(0).normal(X.mean(axis=0), X.std(axis=0), (500, 5)).astype("f")
    labels, shares = their_answers(path, rows)
    is_reversed = np.mean(labels == pipeline.predict(rows)) < 0.5  # a fault of the converter's
    with pytest.warns(UserWarning, match="least likely") if is_reversed else nullcontext():
        model = rtbe.adapt(path)
    assert_array_equal(model.predict(rows), labels)
    if hasattr(member, "predict_proba") and not raw_scores:
        assert_allclose(model.predict_proba(rows), shares, atol=2e-4)
    assert np.mean(model.predict(np.where(np.arange(5) == 2, np.nan, X)) == model.predict(X)) > 0.7


def node(name, inputs, outputs, **attributes):
    domain = "" if onnx.defs.has(name) else "ai.onnx.ml"
    return helper.make_node(name, inputs.split(), outputs.split(), domain=domain, **attributes)


# In the manner of ML.NET: a column for each input, the label among them, and all of them as outputs too.
FEATURES = [
    node("LabelEncoder", "Kind", "key", keys_strings=["a", "b"], values_int64s=[1, 2], default_int64=0),
    node("Cast", "key", "unsigned", to=12),
    node("Cast", "unsigned", "signed", to=7),
    node("OneHotEncoder", "signed", "nested", cats_int64s=[1, 2], zeros=1),
    node("ReduceSum", "nested", "flags", axes=[1], keepdims=0),
    node("FeatureVectorizer", "Heat flags Fixed", "joined", inputdimensions=[1, 2, 1]),
    node("Scaler", "joined", "Features", offset=[0.0] * 4, scale=[0.5, 1.0, 1.0, 0.0]),
]
SCORE = node("LinearRegressor", "Features", "Score", coefficients=[2.0, -1.0, 1.5, 9.0], intercepts=[0.25])
CHANCE = [
    SCORE,
    node("Mul", "Score slope", "steep"),
    node("Add", "steep offset", "logit"),
    node("Sigmoid", "logit", "Probability"),
]
WEIGHTS = {"coefficients": np.sin(np.arange(12.0) ** 2).tolist(), "intercepts": [0.0, 0.1, 0.2]}
NAMES = {"keys_int64s": [1, 2, 3], "values_strings": ["low", "mid", "high"]}
ENDINGS = {
    "regression": ([SCORE], {"Score": 1}),
    "two classes": (
        [*CHANCE, node("Binarizer", "Score", "above"), node("Cast", "above", "PredictedLabel", to=9)],
        {"PredictedLabel": 9, "Score": 1, "Probability": 1},
    ),
    "by probability": (
        [*CHANCE, node("Binarizer", "Probability", "PredictedLabel", threshold=0.7)],
        {"PredictedLabel": 1, "Probability": 1},
    ),
    "three classes": (
        [
            node("LinearClassifier", "Features", "index Score", classlabels_ints=[0, 1, 2], **WEIGHTS),
            node("Unsqueeze", "index", "column", axes=[1]),
            node("Add", "column one", "from_one"),
            node("Cast", "from_one", "label_key", to=12),
            node("Cast", "label_key", "label_signed", to=7),
            node("LabelEncoder", "label_signed", "PredictedLabel", **NAMES),
        ],
        {"PredictedLabel": 8, "Score": 1},
    ),
}


def write_ml_net(path, nodes, answers):
    given = {"Label": 9, "Heat": 1, "Kind": 8, "Fixed": 1}
    made = given | {"Features": 1} | answers
    constants = {"slope": np.float32(1.5), "offset": np.float32(-0.4), "one": np.int64(1)}
    graph = helper.make_graph(
        [*FEATURES, *nodes, *(node("Identity", name, f"{name}.output") for name in made)],
        "model",
        [helper.make_tensor_value_info(name, kind, [None, 1]) for name, kind in given.items()],
        [helper.make_tensor_value_info(f"{name}.output", kind, None) for name, kind in made.items()],
        [onnx.numpy_helper.from_array(np.array(value), name) for name, value in constants.items()],
    )
    versions = [helper.make_opsetid("", 12), helper.make_opsetid("ai.onnx.ml", 2)]
    onnx.save(helper.make_model(graph, opset_imports=versions, ir_version=7), path)
    return path


@pytest.mark.parametrize(("nodes", "answers"), ENDINGS.values(), ids=ENDINGS)
def test_graphs_of_ml_net(tmp_path, nodes, answers):
    path, heat = write_ml_net(tmp_path / "model", nodes, answers), 2 * ROWS[:, 0] - 26
    rows = pd.DataFrame({"Heat": heat, "Kind": np.resize(list("abc"), len(heat)), "Fixed": np.float32(3)})
    given = {name: column.to_numpy()[:, np.newaxis] for name, column in rows.assign(Label=True).items()}
    theirs = their_answers(path, given)[5:]
    model = rtbe.adapt(path, data=(rows, None))
    assert list(model.feature_names_in_) == list(rows) and len(set(theirs[0].ravel())) > 1
    assert model.predict(rows).tolist() == pytest.approx(theirs[0].ravel().tolist(), abs=1e-5)
    if "Probability" in answers:
        assert_allclose(model.predict_proba(rows)[:, 1:], theirs[-1], atol=1e-5)


def test_a_score_does_not_stand_in_for_a_label_that_cannot_be_followed(tmp_path):
    nodes = [SCORE, node("Round", "Score", "PredictedLabel")]
    with pytest.raises(ValueError, match="operator Round"):
        rtbe.read_model(write_ml_net(tmp_path / "model", nodes, {"PredictedLabel": 1, "Score": 1}))
