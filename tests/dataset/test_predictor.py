import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import curve_fit
from scipy.special import expit, logit
from sklearn.datasets import load_iris
from sklearn.utils.estimator_checks import parametrize_with_checks

from bench import moment_tasks, moments_fit
from rtbe.dataset import Moments, PerformancePredictor, describe, forest_similarity, moments


class OnAnyTarget(PerformancePredictor):
    """scikit-learn's checks use targets of any size, which are not APs."""

    def fit(self, X, y):
        is_numeric = y is not None and np.asarray(y).dtype.kind in "iufO"
        if is_numeric and np.size(np.asarray(y)) and np.isfinite(y := np.asarray(y, float)).all():
            self.low_, self.span_ = y.min() - np.ptp(y), 3 * np.ptp(y) or 1
            y = (y - self.low_) / self.span_
        return super().fit(X, y)

    def predict(self, X):
        return super().predict(X) * self.span_ + self.low_


@parametrize_with_checks(
    [OnAnyTarget()],
    expected_failed_checks=lambda _: {"check_supervised_y_2d": "columns of y are classifiers"},
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_the_fit_equals_scipys(rng):
    X = rng.random((80, 4))
    y = np.clip(expit(4 * X[:, 0] - X[:, 3] - 1) + rng.normal(0, 0.05, 80), 0, 1)
    expected, _ = curve_fit(lambda X, a, b, c: expit(a * X[:, 3] + b * X[:, 0] + c), X, y)
    frame = pd.DataFrame(X, columns=Moments._fields)
    for form in (X, [Moments(*row) for row in X], frame.iloc[:, ::-1]):
        predictor = PerformancePredictor(["path_length", "local"]).fit(form, y)
        assert_allclose([*predictor.coef_, predictor.intercept_], expected, atol=1e-3)
        assert predictor.score(form, y) > 0.9


def test_the_log_scale_equals_a_fit_to_transformed_moments(rng):
    X = rng.uniform(0.05, 0.95, (60, 4)) * [1, 1, 1, 5]
    y, given = rng.random(60), X.copy()
    by_hand = np.column_stack([logit(X[:, :3]), np.log(X[:, 3])])
    predictor = PerformancePredictor(Moments._fields, scale="log").fit(X, y)
    assert_allclose(predictor.predict(X), PerformancePredictor().fit(by_hand, y).predict(by_hand))
    assert_allclose(X, given)
    assert np.isfinite(predictor.predict([[0, 0, 0, 0], [1, 1, 1, 1]])).all()
    with pytest.raises(ValueError, match="local cannot be"):
        predictor.predict(by_hand)
    for scale, message in ("log", "needs the names"), ("logit", "scale must be"):
        with pytest.raises(ValueError, match=message):
            PerformancePredictor(scale=scale).fit(X, y)


def test_a_predictor_pickled_before_there_were_scales_is_linear(rng):
    X = rng.random((20, 4))
    predictor = PerformancePredictor("local").fit(X, X[:, 0])
    del predictor.__dict__["scale"]
    loaded = pickle.loads(pickle.dumps(predictor))
    assert_allclose(loaded.predict(X), expit(X[:, 0] * predictor.coef_ + predictor.intercept_))
    assert loaded.get_params()["scale"] == "linear"


def test_a_family_is_judged_by_a_fit_and_a_band_that_never_saw_it(rng):
    family, ap = np.arange(2000) % 4, rng.uniform(0.2, 0.8, 2000)
    trials = np.column_stack([*[ap] * 6, rng.random(2000), rng.integers(5, 99, (2000, 3))])
    noise = rng.uniform(-0.1, 0.1, 2000)
    measured = moments_fit.Measured(
        family, trials, np.ones((2000, 4)), trials[:, :4], ap + noise, noise + 0.1
    )
    (_, low, high), _, _ = found = moments_fit.judge(measured)
    assert np.mean((low < measured.ap) & (measured.ap < high)) == pytest.approx(0.9, abs=0.03)
    spoiled = measured._replace(ap=np.where(family, measured.ap, 1), gain=np.where(family, measured.gain, 1))
    assert_allclose(np.vstack(moments_fit.judge(spoiled))[:, family == 0], np.vstack(found)[:, family == 0])


def test_what_the_release_pickled_opens_and_is_never_applied_to_other_moments():
    saved = pickle.loads(Path(__file__).with_name("released.pickle").read_bytes())
    X, y = (part[::5] for part in load_iris(return_X_y=True))
    old, predictor = saved["description"], saved["predictor"]
    assert old.likely_mislabelled(5).tolist() == saved["suspects"]
    assert f"{old[1].predicted_ap:.2f}" in str(old) and not old.advice

    mmi, forest = (
        [c.moments for c in describe(X, y, similarity=name).values()] for name in ("mmi", "forest")
    )
    assert_allclose(predictor.predict(mmi), saved["predicted"])
    assert_allclose(PerformancePredictor.default().predict(mmi), [c.predicted_ap for c in old.values()])
    for given in forest, [moments(forest_similarity(X, y, 1))], pickle.loads(pickle.dumps(forest)):
        with pytest.raises(ValueError, match="Fit it again, or pass similarity='mmi'"):
            predictor.predict(given)
    with pytest.warns(UserWarning, match="only for moments of K_MMI"):
        predictor.predict(np.array(forest))
    with pytest.raises(ValueError, match="mixes"):
        predictor.fit(mmi + forest, [0.5] * 6)
    predictor.fit(forest, [1, 0.8, 0.85]).predict(forest)
    with pytest.warns(UserWarning, match="only for moments of the forest"):
        predictor.predict(mmi)


def test_several_classifiers_share_one_curve(rng):
    X = rng.random((50, 4))
    ap = 0.1 + 0.8 * expit(5 * X[:, 0] - 2)
    both = np.column_stack([ap - 0.1, ap + 0.1])
    shared, alone = (PerformancePredictor("local").fit(X, y) for y in (both, ap))
    assert_allclose(shared.predict(X), alone.predict(X), atol=1e-6)
    assert shared.score(X, both) == pytest.approx(alone.score(X, ap))


def test_no_moments_or_constant_ones_give_the_mean(rng):
    y = rng.random(20)
    for predictor, X in (
        (PerformancePredictor(()), rng.random((20, 4))),
        (PerformancePredictor(), [[0.1]] * 20),
    ):
        assert_allclose(predictor.fit(X, y).predict(X), y.mean(), atol=1e-4)


@pytest.mark.parametrize(
    ("moments", "width", "ap", "message"),
    [("mu_L", 4, 0.5, "must be among"), ("local", 2, 0.5, "Cannot find"), (None, 4, 50, "percentages")],
)
def test_bad_input_is_refused(moments, width, ap, message):
    with pytest.raises(ValueError, match=message):
        PerformancePredictor(moments).fit(np.ones((5, width)), np.full(5, ap))


def test_the_shipped_coefficients_fit_todays_similarity(shared_data):
    errors, covered = [], []
    for task in (
        moment_tasks.Task(name, "usual", seed)
        for name in ("letter", "digits", "ames")
        for seed in range(100, 105)
    ):
        X, y = moment_tasks.training_table(task)
        described, ap = describe(X, y)[True], moment_tasks.truth(task)[0]
        assert described.moments == pytest.approx(moment_tasks.findings(task)[2]) and not described.outside
        errors.append(described.predicted_ap - ap)
        covered.append(described.ap_band[0] <= ap <= described.ap_band[1])
    assert np.sqrt(np.mean(np.square(errors))) < 0.08
    assert np.mean(covered) >= 0.75
