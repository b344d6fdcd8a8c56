"""Cases in which completing the holes easily does harm, or gives a false risk."""

import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_breast_cancer, load_digits, load_wine, make_classification
from sklearn.decomposition import PCA
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import SVC, SVR, LinearSVC, OneClassSVM

import rtbe
from tests.core.samples import with_holes


def scaled(*steps):
    return make_pipeline(SimpleImputer(strategy="median"), StandardScaler(), *steps)


def split(load, **options):
    return train_test_split(*load(return_X_y=True), random_state=0, **options)


def overlapping():
    """Two classes, of which about a quarter cannot be told apart."""
    X, y = make_classification(2600, 8, flip_y=0.25, class_sep=0.8, n_clusters_per_class=1, random_state=0)
    return X[:600], X[600:], y[:600], y[600:]


def error_and_risk(model, rows, y):
    labels, risks = model.answer(rows)
    return np.mean(labels != y), risks.mean()


def assert_true_risk(model, rows, y):
    error, risk = error_and_risk(model, rows, y)
    assert error - 0.08 < risk < error + 0.1


def test_a_sources_unsure_probabilities_are_shown_but_are_not_the_risk():
    X, fresh, y, truth = split(load_digits, train_size=300)
    source = scaled(CalibratedClassifierCV(SVC(C=10), cv=2)).fit(X, y)
    model = rtbe.adapt(source)
    own = source.predict_proba(fresh)
    assert 1 - own.max(axis=1).mean() > 1 - source.score(fresh, truth) + 0.15
    assert model.predict_proba(fresh) == pytest.approx(own)
    assert_true_risk(model, with_holes(fresh, 0.05), truth)


def test_a_linear_models_risk_is_on_the_scale_of_its_errors():
    X, fresh, y, truth = overlapping()
    assert_true_risk(rtbe.adapt(scaled(LinearSVC()).fit(X, y)), fresh, truth)
    X, fresh, y, truth = split(load_digits)
    assert_true_risk(rtbe.adapt(scaled(RidgeClassifier()).fit(X, y)), fresh, truth)


def test_a_unanimous_bag_may_be_wrong():
    X, fresh, y, truth = overlapping()
    source = scaled(BaggingClassifier(SVC(), 5, random_state=0)).fit(X, y)
    unanimous = source.predict_proba(fresh).max(axis=1) == 1
    assert rtbe.adapt(source).risk(fresh).min() > 0
    assert_true_risk(rtbe.adapt(source), fresh[unanimous], truth[unanimous])


@pytest.mark.parametrize(
    "patch", [np.s_[2:6, 2:6], np.s_[4:], np.s_[:, :4]], ids=["centre", "bottom", "left"]
)
def test_the_risk_of_a_covered_patch(patch):
    X, fresh, y, truth = split(load_digits, train_size=900)
    fresh.reshape(-1, 8, 8).transpose(1, 2, 0)[patch] = np.nan
    error, risk = error_and_risk(rtbe.adapt(SVC(C=10).fit(X, y)), fresh, truth)
    assert 0.7 * error < risk < error + 0.1


def test_given_rows_a_dead_band_costs_little_more_than_it_does_a_retrained_model(shared_data):
    table = np.load(shared_data / "satimage.npz")
    X, y, fresh, truth = 1.0 * table["X_train"][::2], table["y_train"][::2], table["X_test"], table["y_test"]
    model = rtbe.adapt(scaled(SVC(C=10)).fit(X, y), data=(1.0 * table["X_train"][1::2], None))
    for alive in np.arange(4)[:, np.newaxis] != table["feature_group"]:
        retrained = scaled(SVC(C=10)).fit(X[:, alive], y).score(fresh[:, alive], truth)
        assert model.score(np.where(alive, fresh, np.nan), truth) > retrained - 0.03


@pytest.mark.parametrize("seed", range(5))
def test_a_dozen_support_vectors_let_in_no_more_impostors_than_mean_fill(shared_data, seed):
    table = np.load(shared_data / "bssr1.npz")
    X, y, halves = table["X"], table["y"], table["row_subject"] % 2 + table["col_subject"] % 2
    halves[X[:, 0] == -1] = 1  # a failed capture
    genuine, impostors = (np.flatnonzero((halves == 0) & (y == label)) for label in (1, 0))
    train = np.r_[genuine, np.random.default_rng(seed).choice(impostors, len(genuine), replace=False)]
    source = make_pipeline(SimpleImputer(), StandardScaler(), SVC(C=10)).fit(X[train], y[train])
    rows = np.where([True, True, False, False], X[(halves == 2) & (y == 0)][::20], np.nan)
    assert rtbe.adapt(source).predict(rows).mean() <= source.predict(rows).mean()


def with_a_twin(noise):
    """The first column tells the class, and the second nearly repeats it."""
    X = np.random.default_rng(0).normal(size=(2000, 3))
    X[:, 1] = X[:, 0] + noise * X[:, 1]
    return X, X[:, 0] > 0, np.where([False, True, True], X[1000:], np.nan)


def test_a_column_with_learned_holes_dies():
    X, y, dead = with_a_twin(0.3)
    X[np.flatnonzero(y)[:25], 0] = np.nan
    source = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler(), SVC()).fit(X[:1000], y[:1000])
    error, risk = error_and_risk(rtbe.adapt(source), dead, y[1000:])
    assert (
        error > 0.4 and risk > error - 0.08
    )  # it is the source's answer, at a risk that covers both readings
    assert rtbe.adapt(source, learned_missing=[0]).risk(dead).mean() < 0.15
    completing = rtbe.adapt(source, learned_missing=False)  # which also turns the indicator off
    assert completing.score(dead, y[1000:]) > 0.85
    assert_true_risk(completing, dead, y[1000:])


def test_a_set_point_that_looks_like_a_learned_hole_dies():
    X, y, dead = with_a_twin(0.1)
    X[abs(X[:, 0]) < 0.3, 0] = 0
    values, stds = rtbe.adapt(scaled(SVR()).fit(X[:1000], 3 * X[:1000, 0])).answer(dead)
    assert np.mean(abs(values - 3 * X[1000:, 0]) < 2 * stds) > 0.85
    assert_true_risk(rtbe.adapt(scaled(SVC()).fit(X[:1000], y[:1000])), dead, y[1000:])


@pytest.mark.parametrize("costs", [None, {0: 1, 1: 1, 2: 1}], ids=["free", "priced"])
@pytest.mark.parametrize(
    "source",
    [
        scaled(SVR(kernel="linear")),
        scaled(Ridge()),
        scaled(PCA(), SVR(kernel="linear")),
        RandomForestRegressor(20, random_state=0),
        scaled(LogisticRegression(C=100)),
        RandomForestClassifier(20, random_state=0),
    ],
    ids=lambda source: type(getattr(source, "_final_estimator", source)).__name__,
)
def test_every_kind_of_source_fetches_by_worth(source, costs):
    X = np.random.default_rng(0).normal(size=(500, 4))
    y = X @ [0.1, 3, 10, 1]
    source.fit(X, y > 0 if hasattr(source, "predict_proba") else y)
    model = rtbe.adapt(source, data=(X, None), costs=costs)
    assert model.next_features([None, None, None, 0.0]) == [2, 1, 0]


def test_one_mistyped_cell_neither_spoils_the_answers_nor_blinds_the_novelty():
    X, fresh, y, truth = split(load_wine, train_size=0.6)
    source, rows, truth = (
        scaled(SVC()).fit(X, y),
        with_holes(np.tile(fresh, (10, 1)), 0.4),
        np.tile(truth, 10),
    )
    clean = rtbe.adapt(source, data=(X, y)).score(rows, truth)
    X[3, 0] *= 100
    model = rtbe.adapt(source, data=(X, y))
    assert model.score(rows, truth) >= clean - 0.01 > source.score(rows, truth)
    for column in 0, 2:
        assert (model.novelty(np.where(np.arange(13) == column, 10 * fresh, fresh)) > 0.99).all()


def test_false_alarms_are_steady_from_mask_to_mask_though_one_row_is_much_repeated(shared_data):
    table = np.load(shared_data / "tables" / "odds_mammography.npz")
    X = np.random.default_rng(0).permutation(table["X"][table["y"] == 0].astype(float))
    source = make_pipeline(StandardScaler(), OneClassSVM(nu=0.05)).fit(X[:3000])
    model, fresh = rtbe.adapt(source), X[3000:5000]
    masks = [holes for k in range(64) if 2 <= (holes := k >> np.arange(6) & 1).sum() <= 4]
    rates = [np.mean(model.predict(np.where(holes, np.nan, fresh)) < 0) for holes in masks]
    ratios = rates / np.mean(source.predict(fresh) < 0)
    assert ratios.min() >= 0.5 and ratios.max() <= 2


def test_with_no_scaler_a_rare_class_is_still_rare():
    rng = np.random.default_rng(0)
    y = (rng.random(6000) < 0.02) * 1
    X = rng.normal(size=(6000, 5)) + 1.6 * y[:, np.newaxis]
    model = rtbe.adapt(SVC().fit(X[:3000], y[:3000]))
    assert model.predict_proba([[None] * 5])[0, 1] < 0.06
    assert model.score(np.where(np.arange(5) == 0, X[3000:], np.nan), y[3000:]) > 1 - y[3000:].mean() - 0.01


def test_a_few_extreme_targets_do_not_pull_every_value(shared_data):
    table = np.load(shared_data / "tables" / "cpu_act.npz")
    X, fresh, y, truth = train_test_split(
        table["X"].astype(float), scale(table["y"]), train_size=1500, test_size=500, random_state=0
    )
    model = rtbe.adapt(source := scaled(SVR(C=3)).fit(X, y))
    for count in 1, 2, 4:
        dead = np.isin(table["feature_names"], ["freeswap", "runqsz", "pflt", "vflt"][:count])
        rows = np.where(dead, np.nan, fresh)
        assert model.score(rows, truth) > source.score(rows, truth) - 0.03


def test_a_few_unlabelled_rows_do_not_make_an_svm_worse():
    X, fresh, y, truth = split(load_digits, train_size=700)
    source, rows = scaled(SVC(C=10)).fit(X, y), with_holes(fresh[100:], 0.5)
    alone, told = rtbe.adapt(source), rtbe.adapt(source, data=(fresh[:100], None))
    assert (
        told.score(rows, truth[100:])
        > alone.score(rows, truth[100:]) - 0.01
        > source.score(rows, truth[100:])
    )
    assert_true_risk(told, rows, truth[100:])


@pytest.mark.parametrize("fraction", [0, 0.3])
def test_rows_in_the_wrong_units_have_the_risk_of_a_guess(fraction):
    X, fresh, y, _ = split(load_breast_cancer)
    model = rtbe.adapt(SVC().fit(scale(X), y), priors=(shares := np.bincount(y) / len(y)))
    labels, risks = model.answer(with_holes(fresh, fraction))
    assert (risks >= 1 - shares[labels] - 1e-9).all()
