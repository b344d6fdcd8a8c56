import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import curve_fit
from scipy.special import expit, logit
from sklearn.utils.estimator_checks import parametrize_with_checks

from bench import moment_tasks, moments_fit
from rtbe.dataset import Moments, PerformancePredictor, describe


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
    family, X = np.arange(2000) % 4, rng.uniform(0.2, 0.8, (2000, 4))
    extent = np.column_stack([rng.choice([5, 15, 30, 99], 2000), np.ones((2000, 2)), family == 0])
    measured = moments_fit.Measured(family, extent, X, X[:, 0] + rng.uniform(-0.1, 0.1, 2000))
    predicted, ends, is_outside = moments_fit.judge(measured)
    assert np.mean((ends[:, 0] < measured.ap) & (measured.ap < ends[:, 1])) == pytest.approx(0.9, abs=0.03)
    assert (is_outside == (family == 0)).all()
    again = moments_fit.judge(measured._replace(ap=np.where(family == 0, 1.0, measured.ap)))
    assert_allclose(again[0][family == 0], predicted[family == 0])
    assert_allclose(again[1][family == 0], ends[family == 0])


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
        described, ap = describe(X, y, max_class_size=300)[True], np.mean(moment_tasks.held_out_ap(task))
        assert described.moments == pytest.approx(moment_tasks.task_moments(task)) and not described.outside
        errors.append(described.predicted_ap - ap)
        covered.append(described.ap_band[0] <= ap <= described.ap_band[1])
    assert np.sqrt(np.mean(np.square(errors))) < 0.1
    assert np.mean(covered) >= 0.75
