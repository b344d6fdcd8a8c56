"""Rows with holes that training never had: the answers, their risk, and what is built on those."""

import pickle
from unittest import mock

import numpy as np
import pytest
from scipy.stats import spearmanr
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

import rtbe
from rtbe import evaluation
from rtbe.model import predictor_of

from .models import lgb, xgb

rng = np.random.default_rng(0)
CAUSES = rng.normal(size=(4000, 2))
# Columns 0 to 2 measure one cause and 3 to 5 the other, each less well than the last. Column 6 is noise.
X = np.c_[
    CAUSES.repeat(3, axis=1) + rng.normal(size=(4000, 6)) * np.tile([0.2, 0.4, 0.6], 2), rng.normal(size=4000)
]
TOTAL = CAUSES.sum(axis=1) + 0.7 * rng.normal(size=4000)
Y = (TOTAL > 0.5) * 1
TRAIN, TEST = slice(1200), slice(1200, None)
HOLED = np.where(np.isin(range(7), [0, 1, 3]), np.nan, X[TEST])
FILLED = np.where(np.isnan(HOLED), np.median(X[TRAIN], axis=0), HOLED)
ESTIMATORS = {
    "XGBoost": xgb(n_estimators=100, max_depth=6),
    "LightGBM": lgb(n_estimators=100, num_leaves=31),
    "forest": RandomForestClassifier(60, random_state=0),
}


@pytest.fixture(scope="module", params=ESTIMATORS)
def pair(request):
    source = clone(ESTIMATORS[request.param]).fit(X[TRAIN], Y[TRAIN])
    return source, rtbe.adapt(source)


def error(labels):
    return np.mean(labels != Y[TEST])


def test_the_counts_show_how_the_columns_vary_together(pair):
    made = predictor_of(pair[1]).source.kept.rows
    found, is_related = spearmanr(made)[0], spearmanr(X[TRAIN])[0] > 0.5
    assert found[is_related].min() > 0.4 and abs(found[~is_related]).max() < 0.2


def test_with_no_data_it_is_near_retraining_and_beats_a_fill(pair):
    source, model = pair
    kept = ~np.isnan(HOLED[0])
    retrained = clone(source).fit(X[TRAIN][:, kept], Y[TRAIN]).predict(X[TEST][:, kept])
    assert error(model.predict(HOLED)) < error(retrained) + 0.01
    assert error(model.predict(HOLED)) < min(error(source.predict(rows)) for rows in (HOLED, FILLED)) - 0.04


def test_the_risk_is_true_even_if_data_is_the_training_set(pair):
    source, alone = pair
    for model in alone, rtbe.adapt(source, data=(X[TRAIN], Y[TRAIN])):
        for rows in X[TEST], HOLED:
            labels, risks = model.answer(rows)
            assert abs(risks.mean() - error(labels)) < 0.06


def test_a_single_tree_is_not_taken_at_its_word():
    labels, risks = rtbe.adapt(DecisionTreeClassifier(random_state=0).fit(X[TRAIN], Y[TRAIN])).answer(X[TEST])
    assert abs(risks.mean() - error(labels)) < 0.07 < error(labels)


def test_a_regression_beats_a_fill_and_knows_its_spread():
    source = lgb("Regressor", n_estimators=60).fit(X[TRAIN], TOTAL[TRAIN])
    values, stds = rtbe.adapt(source).answer(HOLED)
    assert np.var(values - TOTAL[TEST]) < 0.8 * np.var(source.predict(FILLED) - TOTAL[TEST])
    assert 0.85 < np.mean(abs(values - source.predict(X[TEST])) < 2 * stds) < 0.995


@pytest.fixture(scope="module")
def booster():
    source = xgb(n_estimators=40).fit(X[TRAIN], Y[TRAIN])
    return source, rtbe.adapt(source)


def test_the_order_of_data_changes_nothing(booster):
    first, second = (rtbe.adapt(booster[0], data=(X[:300:][::way], Y[:300][::way])) for way in (1, -1))
    np.testing.assert_array_equal(first.risk(HOLED), second.risk(HOLED))


def test_a_value_beyond_the_thresholds_is_not_taken_for_a_far_row(booster):
    rows = X[TEST][:200]
    np.testing.assert_array_equal(*(booster[1].risk(rows + np.eye(7)[6] * far) for far in (50, 5000)))


@pytest.mark.parametrize("settings", [{}, {"linear_tree": True}], ids=["compiled", "called"])
def test_an_outage_in_data_does_not_switch_it_off(settings):
    source = lgb(n_estimators=30, **settings).fit(X[TRAIN], Y[TRAIN])
    model = rtbe.adapt(source, data=(np.r_[X[:400], HOLED[:200]], None))
    assert ("called" in repr(model)) == bool(settings) and "left to the source" not in repr(model)
    assert error(model.predict(HOLED)) < error(source.predict(HOLED)) - 0.04


def test_a_called_booster_keeps_its_own_holes_and_is_called_once_for_a_complete_row():
    holed = np.where(np.outer(Y & (np.arange(4000) % 2), np.arange(7) == 6), np.nan, X)
    source = lgb(linear_tree=True).fit(holed[TRAIN], Y[TRAIN])
    model = rtbe.adapt(source, data=(X[:100], None))
    np.testing.assert_array_equal(model.predict(holed[:200]), source.predict(holed[:200]))
    kind = type(source.booster_)
    for method in model.predict, model.predict_proba, model.answer:
        with mock.patch.object(kind, "predict", autospec=True, side_effect=kind.predict) as calls:
            method(X[:1])
        assert calls.call_count == 1


def test_what_is_worth_fetching_and_why(booster):
    row = np.r_[[np.nan] * 3, 0.5, 0.5, 0.5, np.nan]
    wanted = booster[1].next_features(row)
    assert wanted[0] in (0, 1) and 6 not in wanted[:2]
    guesses = booster[1].explain(np.r_[np.nan, 1.5, 1.5, 0, 0, 0, 0]).guesses
    assert 0.8 < guesses[0].value < 1.8


def test_calibrated_sets_cover(booster):
    sets = booster[1].calibrate(X[1200:2000], Y[1200:2000]).predict_set(HOLED[800:], coverage=0.9)
    assert 0.87 < sets[np.arange(2000), Y[2000:]].mean() < 0.94


def test_a_file_and_a_pickle_answer_alike(booster, tmp_path):
    booster[1].save(tmp_path / "model.rtbe")
    for model in rtbe.load(tmp_path / "model.rtbe"), pickle.loads(pickle.dumps(booster[1])):
        np.testing.assert_array_equal(model.answer(HOLED), booster[1].answer(HOLED))


def test_a_stream_bridges_an_outage(booster):
    drift = np.random.default_rng(1).normal(size=(600, 7))
    for row in range(1, 600):
        drift[row] = 0.98 * drift[row - 1] + 0.2 * drift[row]
    holed = np.where(np.c_[np.arange(600) % 20 > 15] & (np.arange(7) < 3), np.nan, drift)
    labels = booster[0].predict(drift)
    followed, alone = (np.mean(own.answer(holed)[0] != labels) for own in (booster[1].stream(), booster[1]))
    assert followed < 0.7 * alone


def test_the_report_shows_the_library_s_own_rule(booster, tmp_path):
    source, model = booster
    rows, y, masks = X[TEST][:300], Y[TEST][:300], {"outage": ~np.isnan(HOLED[:1])}
    found = evaluation.sweep(model, rows, y, masks, strategies=["conditional", "own"])
    ours, own = (record["accuracy"] for record in found.records())
    assert ours > own == np.mean(source.predict(HOLED[:300]) == y)
    evaluation.report(model, rows[:60], y[:60], tmp_path / "report.html", n_masks=1, train=(X[:80], Y[:80]))
    assert "XGBClassifier" in (tmp_path / "report.html").read_text()


@pytest.fixture(scope="module")
def ward(shared_data):
    """support2's complete rows, their labels, and the rows without five vital signs."""
    arrays = np.load(shared_data / "tables" / "support2.npz")
    kept = ~np.isin(arrays["feature_names"], ["edu", "income", "glucose", "bun", "urine", "adlp", "adls"])
    rows = arrays["X"][:, kept].astype(float)
    order = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(rows).any(axis=1)))
    is_vital = np.isin(arrays["feature_names"][kept], ["scoma", "meanbp", "hrt", "resp", "temp"])
    return rows[order], arrays["y"][order], np.where(is_vital, np.nan, rows[order])


def test_a_ward_s_logs_with_an_outage_in_them(ward):
    rows, y, holed = ward
    source = xgb(n_estimators=100, max_depth=6).fit(rows[:2000], y[:2000])
    for data in (np.r_[holed[2000:2060], rows[2060:3000]], None), (rows[:2000], y[:2000]):
        labels, risks = rtbe.adapt(source, data=data).answer(holed[3000:])
        wrong = np.mean(labels != y[3000:])
        assert wrong < 0.29 < np.mean(source.predict(holed[3000:]) != y[3000:])
        assert abs(risks.mean() - wrong) < 0.06
