"""An adapted model in scikit-learn's tools, a notebook and JSON."""

import json
import pickle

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
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, SVR, OneClassSVM
from sklearn.utils.estimator_checks import parametrize_with_checks

import rtbe
from tests.rounding import ESTIMATED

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


@pytest.mark.parametrize(
    ("source", "y"),
    [
        (MultiOutputRegressor(SVR()), X[:, :2]),
        (MultiOutputClassifier(SVC()), np.array(["a", "b", "c"])[np.c_[Y, np.digitize(X[:, 0], [-1, 1])]]),
        (OneVsRestClassifier(SVC()), np.c_[Y, X[:, 0] > 0]),
    ],
)
def test_several_outputs_follow_the_protocol(source, y):
    model = rtbe.adapt(source.fit(X, y))
    assert is_classifier(model) == is_classifier(source) and is_regressor(model) == is_regressor(source)
    assert model.score(X, y) == pytest.approx(source.score(X, y))
    ours, theirs = (permutation_importance(m, X, y, n_repeats=1, random_state=0) for m in (model, source))
    assert_allclose(ours.importances, theirs.importances)
    assert ">2, of which" in model._repr_html_()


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
    ("labels", "in_json"),
    [
        *((np.array([0, 1], kind), [0, 1]) for kind in (int, np.uint8)),
        *((np.array([0, 1], kind), [0.0, 1.0]) for kind in (float, np.float32, np.longdouble)),
        (np.array([False, True]), [False, True]),
        *((np.array([np.str_("a"), "é"], kind), ["a", "é"]) for kind in (str, object)),
        (np.array(["2020-01-31", "2021-02-28"], "M8[D]"), ["2020-01-31", "2021-02-28"]),
        (np.array([1, 2], "m8[h]"), ["1 hours", "2 hours"]),
        (np.array([1, 2], "m8[ns]"), ["1 nanoseconds", "2 nanoseconds"]),
    ],
    ids=lambda labels: getattr(labels, "dtype", np.dtype("V")).char,
)
def test_every_kind_of_label_goes_into_json_and_a_file(labels, in_json, tmp_path):
    model = rtbe.adapt(SVC().fit(X, labels[Y]))
    expected = in_json[model.classes_.searchsorted(model.predict(ROWS[1:2]))[0]]
    for answerer in model, model.stream():
        answer = json.loads(json.dumps(answerer.answer_one(ROWS[1])))
        assert answer == {"label": expected, "risk": pytest.approx(model.risk(ROWS[1:2])[0])}
        assert type(answer["label"]) is type(expected)
    model.save(tmp_path / "model")
    for opened in rtbe.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert_array_equal(opened.predict(ROWS), model.predict(ROWS), strict=True)


def test_a_label_too_long_to_load_is_not_saved(tmp_path):
    with pytest.raises(ValueError, match="10,000 characters cannot be saved"):
        rtbe.adapt(SVC().fit(X, np.array(["a", "b" * 10_001])[Y])).save(tmp_path / "model")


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
    assert_allclose([model.decide(row)[1] for row in records], expected, atol=ESTIMATED)
    assert model.decide({}) == model.decide(dict.fromkeys(frame))


@pytest.mark.parametrize("absent", ["error", "missing"])
def test_another_spelling_is_pointed_out_and_is_never_a_hole(absent):
    frame = pd.DataFrame(X, columns=["age", "blood_pressure", "c", "d"])
    model, typed = rtbe.adapt(SVC().fit(frame, Y), absent=absent), frame.rename(columns={"age": "Age "})
    if absent == "missing":  # keys that have passed are remembered, and these must not let that one by
        lacking = {"Age ": 1, "age": 1, "c": 2, "id": 7}
        assert model.decide(lacking) == model.decide(lacking) == model.decide([1, None, 2, None])
        model.decide({"blood_pressure": 1, "d": 1})
    for call, rows in (model.predict, typed), (model.predict_one, dict(typed.iloc[0])):
        with pytest.raises(ValueError, match=r"no column 'age'.*'Age '"):
            call(rows)
    with pytest.raises(ValueError, match="'blood_presure'"):
        rtbe.adapt(SVC().fit(frame, Y)).predict(frame.rename(columns={"blood_pressure": "blood_presure"}))


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("n_rows", [0, 3])
def test_a_frame_of_several_rows_is_not_one_row(library, n_rows):
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = rtbe.adapt(SVC().fit(frame, Y))
    rows = library.DataFrame(frame.to_dict("list"))[:n_rows]
    for call in model.answer_one, model.decide, model.explain, model.stream().answer_one:
        with pytest.raises(ValueError, match=f"Expected one row, but got a frame of {n_rows}"):
            call(rows)


def test_a_list_of_rows_is_not_one_row():
    model = rtbe.adapt(SVC().fit(pd.DataFrame(X, columns=list("abcd")), Y))
    for rows in X[:1].tolist(), [dict.fromkeys("abcd")] * 3:
        with pytest.raises(ValueError, match=f"Expected one row, but got a list of {len(rows)}"):
            model.answer_one(rows)


def test_a_mask_can_be_a_dict_in_any_order():
    model = rtbe.adapt(SVC().fit(pd.DataFrame(X, columns=list("abcd")), Y))
    present = {"d": True, "b": False, "c": True, "a": True}
    expected = model.decision_function(np.where([True, False, True, True], X, np.nan))
    assert_allclose(model.for_mask(present).decision_function(X[:, [0, 2, 3]]), expected)
    with pytest.raises(ValueError, match="no column 'a'"):
        model.for_mask({name.upper(): value for name, value in present.items()})


def test_completion_offers_the_names_that_are_imported_on_first_use():
    assert {"read_model", "RTBEClassifier", "Stream"} <= set(dir(rtbe))
