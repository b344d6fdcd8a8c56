"""Classifiers without support vectors, and next_features."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, TargetEncoder
from sklearn.svm import SVC, SVR, LinearSVC

import rtbe
from tests.rounding import ESTIMATED

from .samples import blobs, clinic, clinic_steps, with_holes
from .test_sklearn_sources import assert_same_answers


def correlated(n_classes, half):
    """Rows whose features say much about each other."""
    X, y = blobs(n_classes, 3, 900)
    X = np.hstack([X, X]) + 0.1 * np.random.default_rng(0).normal(size=(900, 6))
    return np.split(X, 2)[half], np.split(y, 2)[half]


SOURCES = {
    "forest": RandomForestClassifier(20, random_state=0),
    "LinearSVC": make_pipeline(StandardScaler(), LinearSVC()),
    "logistic": LogisticRegression(),
    "calibrated ensemble": CalibratedClassifierCV(SVC()),
    "PCA": make_pipeline(StandardScaler(), PCA(3), SVC()),
    "labels only": VotingClassifier([("a", GaussianNB()), ("b", LinearSVC())]),
}


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("name", SOURCES)
def test_own_answers_when_complete_and_nearly_as_good_with_holes(name, n_classes):
    (X, y), (fresh, truth) = correlated(n_classes, 0), correlated(n_classes, 1)
    source = SOURCES[name].fit(X, y)
    model = assert_same_answers(source, fresh, data=(with_holes(X, 0.02), y))
    rows = np.where(np.arange(6) < 3, np.nan, fresh)
    labels, scores, risks = model.predict(rows), model.decision_function(rows), model.risk(rows)
    assert np.mean(labels == truth) > source.score(fresh, truth) - 0.03
    assert_array_equal(labels, scores > 0 if n_classes == 2 else scores.argmax(axis=1))
    assert risks[labels != truth].mean() > risks[labels == truth].mean()
    assert model.decide(rows[7]) == (labels[7], pytest.approx(risks[7], abs=ESTIMATED))
    assert_array_equal(model.for_mask(np.arange(6) >= 3).predict(fresh[:, 3:]), labels)
    none, some, most, everything = model.mask_risk(np.where(np.arange(6) < [[0], [1], [5], [6]], np.nan, 0))
    assert 0 == none <= some < most <= everything == 1


def encoded(encoder):
    return make_column_transformer((encoder, ["pain", "grade", "ward"]), (StandardScaler(), ["age", "dose"]))


@pytest.mark.parametrize(
    "source",
    [
        make_pipeline(clinic_steps(handle_unknown="ignore"), RandomForestClassifier(20, random_state=0)),
        CalibratedClassifierCV(make_pipeline(encoded(OneHotEncoder(handle_unknown="ignore")), SVC())),
        make_pipeline(encoded(TargetEncoder()), LogisticRegression()),
        FixedThresholdClassifier(
            make_pipeline(clinic_steps(handle_unknown="ignore"), GaussianNB()), threshold=0.9
        ),
    ],
)
def test_frames_with_categories(source):
    X, y = clinic(300)
    source.fit(X, y)
    keep = X.pain != "rare"  # a category that the source knows and the data lacks
    fresh, truth = clinic(seed=1)
    fresh.loc[:3, "pain"] = "new"
    model = assert_same_answers(source, fresh, data=(X[keep], y[keep]))
    assert np.mean(model.predict(clinic(seed=1, holes=0.2)[0]) == truth) > source.score(fresh, truth) - 0.12


def test_a_black_box_that_takes_categories_itself():
    X, y = clinic(300)
    X = X.drop(columns="note").astype({"pain": "category", "ward": "category"})
    model = assert_same_answers(HistGradientBoostingClassifier(max_iter=10).fit(X, y), X, data=(X, y))
    assert model.predict_one({"age": 75, "dose": 9, "pain": None, "grade": None, "ward": "east"}) == "ill"


def test_the_mean_baseline_and_a_later_refit():
    X, y = blobs()
    source = LogisticRegression().fit(X, y)
    model, rows = rtbe.adapt(source, data=(X, y), strategy="mean"), with_holes(X)
    expected = source.predict_proba(np.where(np.isnan(rows), X.mean(axis=0), rows))
    source.fit(-X, y)
    assert_allclose(pickle.loads(pickle.dumps(model)).predict_proba(rows), expected)


def test_what_other_classifiers_cannot_do(tmp_path):
    X, y = blobs()
    source = GaussianNB().fit(X, y)
    model = rtbe.adapt(source, data=(X, y))
    for call, message in [
        (lambda: rtbe.adapt(source), "data="),
        (lambda: rtbe.adapt(source, data=(X, y), strategy="rtbe"), "needs support vectors"),
        (lambda: rtbe.adapt(PCA().fit(X), data=(X, y)), "gives new rows no label or value"),
        (
            lambda: rtbe.adapt(KNeighborsClassifier().fit(X, np.c_[y, y]), data=(X, y)),
            "one of two or more",
        ),
        (lambda: model.save(tmp_path / "model"), "only an SVM"),
        (lambda: model.export_c(tmp_path / "model.h"), "no C form"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("source", "options"),
    [(SVC(), {}), (SVC(), {"strategy": "rtbe"}), (SVR(), {}), (LogisticRegression(), {"data": True})],
)
def test_the_telling_feature_is_fetched_first(source, options):
    X, y = np.random.default_rng(0).normal(size=(300, 4)), np.arange(300) % 2
    X[:, 2] += 3 * y
    model = rtbe.adapt(source.fit(X, y), **(options | {"data": (X, y)} if "data" in options else options))
    order = model.next_features([np.nan, 0.1, np.nan, np.nan])
    assert order[0] == 2 and sorted(order) == [0, 2, 3]
    assert model.next_features(X[0]) == []


def test_next_features_speaks_of_columns_and_groups():
    source = make_pipeline(clinic_steps(), SVC()).fit(*clinic(holes=0.1))
    row = dict.fromkeys(["age", "dose", "pain", "ward", "note"]) | {"grade": 10}
    order = rtbe.adapt(source, learned_missing=False).next_features(row)
    assert sorted(order) == ["age", "dose", "pain", "ward"] and order[-1] == "ward"
    grouped = rtbe.adapt(
        source, learned_missing=False, groups={"visit": ["age", "dose", "pain"], "file": "grade"}
    )
    assert grouped.next_features(row) == ["visit", "ward"]
