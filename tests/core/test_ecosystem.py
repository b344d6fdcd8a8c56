"""An adapted model in scikit-learn's tools, a notebook and JSON."""

import json

import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.base import clone, is_classifier, is_outlier_detector, is_regressor
from sklearn.calibration import CalibratedClassifierCV, CalibrationDisplay
from sklearn.frozen import FrozenEstimator
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, SVR, OneClassSVM
from sklearn.utils.estimator_checks import parametrize_with_checks

import rtbe

from .samples import blobs, clinic, clinic_steps, with_holes

matplotlib.use("Agg")
X, Y = blobs(2, 4, 200)
ROWS = with_holes(X, 0.2)


def test_kinds_and_scorers():
    label, value, inlier = (rtbe.adapt(source.fit(X, Y)) for source in (SVC(), SVR(), OneClassSVM()))
    assert is_classifier(label) and is_regressor(value) and is_outlier_detector(inlier)
    assert not is_classifier(value) and clone(label).fit(-X, Y) is label
    assert label.score(ROWS, Y) == np.mean(label.predict(ROWS) == Y)
    assert value.score(ROWS, Y) == metrics.get_scorer("r2")(value, ROWS, Y)
    assert metrics.get_scorer("roc_auc")(label, ROWS, Y) == metrics.roc_auc_score(
        Y, label.decision_function(ROWS)
    )
    loss = metrics.log_loss(Y, label.predict_proba(ROWS))
    assert metrics.get_scorer("neg_log_loss")(label, ROWS, Y) == pytest.approx(-loss)


def test_inspection_matches_the_sources_on_complete_rows():
    source = SVC().fit(X, Y)
    ours, theirs = (permutation_importance(m, X, Y, random_state=0) for m in (rtbe.adapt(source), source))
    assert_array_equal(ours.importances, theirs.importances)
    source = SVR().fit(X, Y)
    ours, theirs = (partial_dependence(m, X, [0], grid_resolution=5) for m in (rtbe.adapt(source), source))
    assert_allclose(ours.average, theirs.average)


def test_displays_and_wrappers_take_rows_with_holes():
    model = rtbe.adapt(SVC().fit(X, Y))
    shown = metrics.ConfusionMatrixDisplay.from_estimator(model, ROWS, Y)
    assert_array_equal(shown.confusion_matrix, metrics.confusion_matrix(Y, model.predict(ROWS)))
    assert metrics.RocCurveDisplay.from_estimator(model, ROWS, Y).roc_auc > 0.8
    assert len(CalibrationDisplay.from_estimator(model, ROWS, Y).prob_true) > 1
    refitted = CalibratedClassifierCV(FrozenEstimator(model)).fit(ROWS, Y)
    assert refitted.score(ROWS, Y) == pytest.approx(model.score(ROWS, Y), abs=0.04)
    strict = FixedThresholdClassifier(FrozenEstimator(model), threshold=0.9).fit(ROWS, Y)
    assert_array_equal(strict.predict(ROWS), model.predict_proba(ROWS)[:, 1] >= 0.9)


def test_mapie_takes_a_model_and_an_estimator_with_categories():
    conformal = pytest.importorskip("mapie.classification").SplitConformalClassifier
    (frame, y), (held, truth) = clinic(), clinic(300, seed=1, holes=0.1)
    source = make_pipeline(clinic_steps(), SVC())
    for model in rtbe.adapt(source.fit(frame, y)), rtbe.RTBEClassifier(source).fit(frame, y):
        sets = conformal(model).conformalize(held, truth).predict_set(held)[1][..., 0]
        assert sets[np.arange(300), model.classes_.searchsorted(truth)].mean() > 0.88


def test_an_adapted_model_is_not_adapted_again():
    with pytest.raises(TypeError, match="adapted already"):
        rtbe.adapt(rtbe.adapt(SVC().fit(X, Y)), data=(X, Y))


@parametrize_with_checks([rtbe.RTBERegressor()])
def test_the_regressors_estimator_checks(estimator, check):
    check(estimator)


def test_the_regressor_is_its_adapted_model():
    fitted = rtbe.RTBERegressor(SVR(C=3)).fit(X, X[:, 0])
    expected = rtbe.adapt(SVR(C=3).fit(X, X[:, 0])).predict(ROWS, return_std=True)
    assert_allclose(fitted.predict(ROWS, return_std=True), expected)
    assert rtbe.RTBERegressor(SVR(C=3)).fit(ROWS, X[:, 0]).score(X, X[:, 0]) > 0.8


@pytest.mark.parametrize(
    "labels", [Y, Y == 1, 1.0 * Y, np.array(["a", "b"])[Y], np.array(["a", "b"], object)[Y]]
)
def test_one_answer_is_plain_json(labels):
    for source in SVC().fit(X, labels), SVR().fit(X, Y), OneClassSVM().fit(X):
        model = rtbe.adapt(source)
        expected = {name: values[1] for name, values in model.answer(ROWS[:2])._asdict().items()}
        assert json.loads(json.dumps(model.answer_one(ROWS[1]))) == pytest.approx(expected)


def test_users_text_stays_text_in_a_notebook():
    frame = pd.DataFrame(X, columns=["<script>", "b", "c", "d"])
    page = rtbe.adapt(SVC().fit(frame, Y))._repr_html_()
    assert "&lt;script&gt;" in page and "<script>" not in page and "support vectors" in page


def test_an_absent_column_can_be_a_hole(tmp_path):
    frame, y = clinic()
    source = make_pipeline(clinic_steps(), SVC()).fit(frame, y)
    rtbe.adapt(source, absent="missing").save(tmp_path / "model")
    model, lacking = rtbe.load(tmp_path / "model"), frame.drop(columns=["dose", "pain"])[:20]
    expected = rtbe.adapt(source).risk(lacking.assign(dose=None, pain=None))
    records = lacking.to_dict("records")
    for rows in lacking, pl.from_pandas(lacking), records, [row for _, row in lacking.iterrows()]:
        assert_allclose(model.risk(rows), expected)
    assert_allclose([model.decide(row)[1] for row in records], expected)
    assert model.decide({}) == model.decide(dict.fromkeys(frame))


@pytest.mark.parametrize("absent", ["error", "missing"])
def test_another_spelling_is_pointed_out_and_is_never_a_hole(absent):
    frame = pd.DataFrame(X, columns=["age", "blood_pressure", "c", "d"])
    model, typed = rtbe.adapt(SVC().fit(frame, Y), absent=absent), frame.rename(columns={"age": "Age "})
    for call, rows in (model.predict, typed), (model.predict_one, dict(typed.iloc[0])):
        with pytest.raises(ValueError, match=r"no column 'age'.*'Age '"):
            call(rows)
    with pytest.raises(ValueError, match="'blood_presure'"):
        rtbe.adapt(SVC().fit(frame, Y)).predict(frame.rename(columns={"blood_pressure": "blood_presure"}))
