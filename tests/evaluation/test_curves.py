import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.calibration import calibration_curve
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.metrics import roc_auc_score

from rtbe.evaluation import mret_area, mret_curve, reliability_curve, risk_threshold

tied_rows = st.lists(st.tuples(st.booleans(), st.integers(0, 5)), max_size=30).map(
    lambda rows: (np.array([True, False, *(w for w, _ in rows)]), np.array([2, 3, *(r for _, r in rows)]) / 5)
)


@given(tied_rows)
def test_the_curve_is_equation_10(rows):
    wrong, risk = rows
    mrfar, mrmdr, thresholds = mret_curve(wrong, risk)
    assert thresholds.tolist() == [-np.inf, *sorted(set(risk))]
    assert mrfar == pytest.approx([(risk[wrong] <= t).mean() for t in thresholds])
    assert mrmdr == pytest.approx([(risk[~wrong] > t).mean() for t in thresholds])
    assert (mrfar[0], mrmdr[0], mrfar[-1], mrmdr[-1]) == (0, 1, 1, 0)
    assert mret_area(wrong, risk) == pytest.approx(1 - roc_auc_score(wrong, risk))


@given(tied_rows, st.floats(0, 1))
def test_the_threshold_is_the_highest_that_meets_the_rate(rows, rate):
    wrong, risk = rows
    best = max((t for t in risk if wrong[risk <= t].mean() <= rate), default=-np.inf)
    point = risk_threshold(wrong, risk, rate)
    assert (point.threshold, point.coverage) == (best, (risk <= best).mean())
    assert point.error_rate == wrong[risk <= best].mean() if point.coverage else np.isnan(point.error_rate)


@pytest.mark.parametrize("wrong", [0, 1])
def test_one_kind_of_answer_has_no_curve(wrong):
    with pytest.warns(UndefinedMetricWarning):
        curve = mret_curve([wrong] * 2, [0.1, 0.2])
    assert np.isnan(curve[wrong]).all()
    assert np.isfinite(curve[1 - wrong]).all()


def test_reliability_matches_scikit_learn():
    rng = np.random.default_rng(0)
    risk = rng.random(1000)
    wrong = rng.random(1000) < risk
    stated, observed, counts = reliability_curve(wrong, risk)
    expected = calibration_curve(wrong, risk, n_bins=10, strategy="quantile")
    assert np.allclose([observed, stated], expected)
    assert counts.tolist() == [100] * 10


def test_equal_risks_share_a_bin():
    stated, observed, counts = reliability_curve([1, 1, 0, 0, 1], [0.2, 0.2, 0.2, 0.2, 0.9])
    assert np.allclose([stated, observed, counts], [[0.2, 0.9], [0.5, 1], [4, 1]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mret_curve([], []), "one or more rows"),
        (lambda: mret_curve([0, 1], [0.5]), "shapes"),
        (lambda: mret_curve([0.2, 0.7], [0, 1]), "booleans"),
        (lambda: mret_curve([0, 1], [0.5, np.nan]), "finite"),
        (lambda: risk_threshold([0, 1], [0.1, 0.2], 5), "0.01 for 1%"),
        (lambda: reliability_curve([0, 1], [0.1, 2]), "probabilities"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
