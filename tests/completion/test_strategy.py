"""What users of the conditional strategy can count on."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import spearmanr
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR, OneClassSVM

import rtbe
from rtbe.completion import mixture
from tests.core.samples import KERNELS, blobs, classifier, settings_for, with_holes
from tests.rounding import ESTIMATED

SOURCES = {
    "svc": SVC(),
    "ties": SVC(break_ties=True),
    "linear": SVC(kernel="linear"),
    "pairs": OneVsOneClassifier(SVC()),
    "rest": OneVsRestClassifier(SVC()),
}


@pytest.fixture(scope="module")
def digits():
    X, y = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    X, y = X[order] / 16, y[order]
    return SVC(C=10).fit(X[:1000], y[:1000]), X[1000:], y[1000:]


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("name", SOURCES)
def test_labels_scores_and_probabilities_agree(name, n_classes):
    X, y = blobs(n_classes, n_rows=300)
    source = SOURCES[name].fit(X, y)
    model, rows = rtbe.adapt(source), with_holes(X, 0.6)
    rows[0], rows[1] = np.nan, X[1]
    labels, scores, probabilities = (
        model.predict(rows),
        model.decision_function(rows),
        model.predict_proba(rows),
    )
    assert model.strategy == "conditional"
    assert_array_equal(labels, scores > 0 if n_classes == 2 else scores.argmax(axis=1))
    assert_array_equal(labels, probabilities.argmax(axis=1))
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_allclose(model.risk(rows), 1 - probabilities.max(axis=1), atol=1e-12)
    assert_allclose(scores[1], source.decision_function(X[1:2])[0])


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_row_gets_the_same_answer_alone_and_in_a_batch(digits, dtype):
    svm, X, _ = digits
    model, rows = rtbe.adapt(svm, dtype=dtype), np.where(np.arange(64) % 3, np.nan, X[:250])
    rows[::7] = with_holes(X[:250:7])
    labels, risks = zip(*map(model.decide, rows), strict=True)
    assert_array_equal(labels, model.predict(rows))
    assert_allclose(risks, model.risk(rows), atol=ESTIMATED)


def test_it_beats_bias_estimation_and_knows_its_errors(digits):
    svm, X, y = digits
    model, rows = rtbe.adapt(svm), np.where(np.random.default_rng(0).random(64) < 0.65, np.nan, X)
    wrong, risk = model.predict(rows) != y, model.risk(rows)
    assert wrong.mean() < np.mean(rtbe.adapt(svm, strategy="rtbe").predict(rows) != y) - 0.05
    assert roc_auc_score(wrong, risk) > 0.85 and abs(risk.mean() - wrong.mean()) < 0.04


def test_few_rows_of_independent_features_are_not_taken_for_correlated():
    rng, y = np.random.default_rng(0), np.arange(2200) % 4
    X = 0.35 * rng.normal(size=(4, 100))[y] + rng.normal(size=(2200, 100))
    svm, rows = SVC(C=10).fit(X[:200], y[:200]), np.where(np.arange(100) < 50, np.nan, X[200:])
    ours, baseline = (rtbe.adapt(svm, strategy=s).predict(rows) == y[200:] for s in ("conditional", "rtbe"))
    assert ours.mean() > baseline.mean() - 0.015


def test_mask_risk_rises_with_the_real_error(digits):
    svm, X, y = digits
    model, rng = rtbe.adapt(svm), np.random.default_rng(0)
    batches = [np.where(rng.permutation(64) < count, np.nan, X) for count in range(8, 64, 5)]
    risks = [model.mask_risk(rows[:1])[0] for rows in batches]
    assert spearmanr(risks, [np.mean(model.predict(rows) != y) for rows in batches]).statistic > 0.9


@pytest.mark.parametrize("n_classes", [2, 4])
def test_losing_a_constant_column_changes_nothing(n_classes):
    X, y = blobs(n_classes)
    X[:, 2] = 0.1
    model = rtbe.adapt(SVC().fit(X, y))
    rows = np.where(np.arange(6) == 2, np.nan, X)
    assert_array_equal(model.predict(rows), model.predict(X))
    assert_allclose(model.predict_proba(rows), model.predict_proba(X), atol=ESTIMATED)


def test_the_sources_own_probabilities_go_on_deciding_where_they_did():
    X, y = blobs(3)
    model, rows = rtbe.adapt(CalibratedClassifierCV(SVC(), ensemble=False).fit(X, y)), with_holes(X)
    assert_array_equal(model.predict(rows), model.predict_proba(rows).argmax(axis=1))
    assert np.mean(model.predict(rows) == y) > 0.75


def awkward_rows(case):
    X, y = blobs(3, n_rows=45)
    if case == "a class of one row":
        y[y == 2], y[0] = 1, 2
    elif case == "constant features":
        X[:, :3] = 0, 7, 1e-3
    elif case == "all rows equal":
        X[:] = 1
    elif case == "no spread within classes":
        X = np.eye(6)[y]
    elif case == "binary and one-hot":
        X = np.column_stack([X[:, :3] > 0, np.eye(3)[X[:, 3:].argmax(axis=1)]])
    elif case == "tiny":
        X *= 1e-170
    return X, y


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(
    "case",
    [
        "a class of one row",
        "constant features",
        "all rows equal",
        "no spread within classes",
        "binary and one-hot",
        "tiny",
    ],
)
def test_awkward_models_and_far_rows_give_finite_results(case, kernel):
    X, y = awkward_rows(case)
    rows = with_holes(np.vstack([X, X + 1e3, X - 1e30]), 0.5)
    rows[0] = np.nan
    svm = SVC(**settings_for(kernel, 6)).fit(X, y)
    model = rtbe.adapt(svm, data=(with_holes(X), None) if kernel == "poly" else None)
    assert_allclose(model.predict_proba(rows).sum(axis=1), 1)
    assert np.isfinite(model.decision_function(rows)).all() and np.isfinite(model.mask_risk(rows[:3])).all()
    assert sorted(model.next_features(rows[-1])) == np.flatnonzero(np.isnan(rows[-1])).tolist()
    assert np.isfinite(model.novelty(rows)).all()
    assert np.isfinite(
        rtbe.adapt(SVR(**settings_for(kernel, 6)).fit(X, y)).predict(rows, return_std=True)
    ).all()


def test_a_regressor_without_support_vectors_gives_its_bias():
    X, y = blobs()
    svm = SVR(epsilon=10).fit(X, y)
    values, std = rtbe.adapt(svm).predict(with_holes(X), return_std=True)
    assert_allclose(values, svm.intercept_[0])
    assert not std.any()


def test_an_overflowing_score_is_an_error():
    svm, _, _ = classifier(kernel="poly")
    with pytest.raises(ValueError, match="overflows"):
        rtbe.adapt(svm).predict([[1e300, np.nan, 0, 0, 0, 0]])


def test_large_offsets_and_units_change_nothing():
    X, y = blobs()
    rows = with_holes(X)
    plain = rtbe.adapt(SVC(gamma=0.1, tol=1e-9).fit(X, y))
    moved = rtbe.adapt(SVC(gamma=0.1 / 64**2, tol=1e-9).fit(64 * X + 1e6, y))
    assert_allclose(moved.predict_proba(64 * rows + 1e6), plain.predict_proba(rows), atol=0.02)


def rare_class(n_rows, seed):
    rng = np.random.default_rng(seed)
    y = (np.arange(n_rows) % 20 == 0).astype(int)
    return rng.normal(size=(n_rows, 4)) + 2 * y[:, np.newaxis], y


def test_with_nothing_present_the_probabilities_are_the_shares():
    X, y = rare_class(400, 0)
    svm, nothing = SVC().fit(X, y), [[np.nan] * 4]

    def shares(source, **options):
        return rtbe.adapt(source, **options).predict_proba(nothing)[0]

    assert rtbe.adapt(svm).predict(nothing) == [0]
    assert_allclose(shares(svm, priors=[0.2, 0.8]), [0.2, 0.8])
    assert_allclose(shares(svm, data=(X, y)), [0.95, 0.05])
    assert_allclose(shares(SVC(class_weight="balanced").fit(X, y), data=(X, y)), [0.95, 0.05])
    assert shares(make_pipeline(StandardScaler(), SVC()).fit(X, 1 - y))[1] > 0.85


def test_priors_move_rows_with_holes_and_no_others():
    svm, (X, y) = SVC().fit(*rare_class(1000, 0)), rare_class(2000, 1)
    rows = np.where([True, True, False, False], X, np.nan)
    models = [rtbe.adapt(svm, priors=[1 - share, share]) for share in (0.01, 0.5, 0.9)]
    accepted = [model.predict(rows)[y == 0].mean() for model in models]
    assert accepted[0] < accepted[1] < accepted[2]
    assert_array_equal(models[0].predict_proba(X), models[2].predict_proba(X))


def test_the_std_of_a_regression_covers_what_the_holes_moved():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(800, 3)) @ rng.normal(size=(3, 6)) + rng.normal(size=(800, 6)) / 3
    svm = SVR(C=10).fit(X[:400], X[:400, 0] + np.sin(X[:400, 1]))
    rows, full = with_holes(X[400:], 0.4), svm.predict(X[400:])
    model, holed = rtbe.adapt(svm), np.isnan(rows).any(axis=1)
    values, std = model.predict(rows, return_std=True)
    assert_array_equal(values, model.predict(rows))
    assert_array_equal(std > 0, holed)
    assert 0.9 < np.mean(abs(values - full)[holed] < 2 * std[holed]) < 0.995
    assert np.std(values - full) < 0.6 * np.std(rtbe.adapt(svm, strategy="mean").predict(rows) - full)


def test_a_one_class_model_still_tells_outliers():
    X, _ = blobs(1, n_rows=300)
    model = rtbe.adapt(OneClassSVM(nu=0.1).fit(X))
    assert np.mean(model.predict(with_holes(X)) == 1) > 0.8
    assert np.mean(model.predict(with_holes(X + 4)) == -1) > 0.95


def test_saving_keeps_the_fit_and_does_not_repeat_it(monkeypatch):
    svm, X, _ = classifier()
    model, rows = rtbe.adapt(svm), with_holes(X)
    monkeypatch.delattr(mixture, "Fitter")
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(rows), model.predict_proba(rows))


@pytest.mark.parametrize("strategy", ["conditional", "rtbe"])
@pytest.mark.parametrize("source", [SVC(), SVC(kernel="linear"), SVR(), OneVsRestClassifier(SVC())], ids=repr)
def test_next_features_puts_noise_last(source, strategy):
    X = np.random.default_rng(0).normal(size=(400, 6))
    y = np.digitize(2 * X[:, 4] + X[:, 1] + X[:, 0] / 2, [-1, 1])
    model = rtbe.adapt(source.fit(X, y), strategy=strategy)
    assert model.next_features([0.0, *[np.nan] * 5])[:2] == [4, 1]


def test_next_features_needs_fewer_fetches_than_chance(digits):
    svm, X, y = digits
    model, X, y = rtbe.adapt(svm), X[:150], y[:150]
    chosen, by_chance = with_holes(X, 0.85), with_holes(X, 0.85 - 6 / 64)
    for row, whole in zip(chosen, X, strict=True):
        for _ in range(3):
            feature = model.next_features(row)[0]
            row[feature] = whole[feature]
    assert np.mean(model.predict(chosen) == y) > np.mean(model.predict(by_chance) == y)
