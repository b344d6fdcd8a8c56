"""Guarantees do not depend on the order of the rows that they rest on."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.svm import SVC, SVR

import rtbe
from rtbe._runtime.shuffling import shuffled_places
from rtbe.model import predictor_of

CENTRES = np.random.default_rng(0).normal(size=(3, 6)) * 0.55
PRESENT = np.arange(6) >= 2


def classes_in_turn(n_rows, rng):
    y = np.arange(n_rows) % 3
    return CENTRES[y] + rng.normal(size=(n_rows, 6)), y


def machines_in_turn(n_negatives, rng):
    """The first of two machines is the noisier. A hundred positives come last."""
    negatives = rng.normal(size=(n_negatives, 6)) * np.resize([1.5, 0.8], (n_negatives, 1))
    return np.r_[negatives, rng.normal(1.5, size=(100, 6))], np.repeat([0, 1], [n_negatives, 100])


@given(
    arrays(float, st.tuples(st.integers(0, 30), st.just(2)), elements=st.sampled_from([0, 1, 2.5, np.nan])),
    st.randoms(),
)
def test_the_same_rows_get_the_same_places(rows, random):
    others = rows[random.sample(range(len(rows)), len(rows))]
    others = np.asfortranarray(np.where(others > 0, others, -others))  # the other zero, and another NaN
    places = shuffled_places(rows)
    assert sorted(places) == list(range(len(rows)))
    assert_array_equal(rows[np.argsort(places)], others[np.argsort(shuffled_places(others))])


def test_copies_of_a_row_are_split_as_chance_would_split_them():
    rng, counts = np.random.default_rng(0), []
    for _ in range(400):
        values = np.repeat(rng.normal(size=2), 50)
        counts.append(np.sum(shuffled_places(values)[:50] < 50))
    assert np.mean(counts) == pytest.approx(25, abs=0.4)
    assert np.var(counts) == pytest.approx(50**4 / 100**2 / 99, rel=0.2)  # the hypergeometric's


@pytest.mark.parametrize("is_regression", [False, True])
def test_any_order_of_held_out_rows_gives_the_same_promises(is_regression):
    rng = np.random.default_rng(0)
    model = rtbe.adapt((SVR() if is_regression else SVC()).fit(*classes_in_turn(150, rng)))
    X, y = classes_in_turn(600, rng)
    X[500:550], rows = X[:50], np.where(PRESENT, classes_in_turn(300, rng)[0], np.nan)
    X[::7, 0] = np.nan

    def promises(order):
        calibrated = model.calibrate(X[order], y[order])
        if is_regression:
            return calibrated.predict_interval(rows)
        limit = calibrated.risk_limit(0.55, present=PRESENT)
        assert limit > 0
        sets = [calibrated.predict_set(rows, by_class=by_class).ravel() for by_class in (False, True)]
        return np.r_[limit, calibrated.risk(rows), *sets]

    expected = promises(rng.permutation(600))
    for order in np.arange(600), np.argsort(y), np.argsort(X[:, 3]):
        assert_allclose(promises(order), expected, atol=1e-9)


@pytest.mark.parametrize("n_distinct", [None, 60], ids=["in turn", "repeated"])
def test_sets_cover_as_asked(n_distinct):
    rng = np.random.default_rng(0)
    model, covered = rtbe.adapt(SVC().fit(*classes_in_turn(150, rng))), []
    for _ in range(20):
        X, y = classes_in_turn(n_distinct or 1500, rng)
        held = rng.integers(len(y), size=600) if n_distinct else np.arange(600)
        fresh = np.arange(len(y))[-900:]
        sets = model.calibrate(X[held], y[held]).predict_set(np.where(PRESENT, X[fresh], np.nan), 0.9)
        covered.append(sets[np.arange(len(fresh)), y[fresh]].mean())
    assert 0.89 < np.mean(covered) < 0.92


def test_a_rate_holds_where_two_machines_are_logged_in_turn():
    rng = np.random.default_rng(0)
    svm, rows = SVC().fit(*machines_in_turn(200, rng)), machines_in_turn(4000, rng)[0][:4000]
    models = (rtbe.adapt(svm, data=machines_in_turn(600, rng), false_positive_rate=0.05) for _ in range(8))
    assert 0.035 < np.mean([model.predict(np.where(PRESENT, rows, np.nan)) for model in models]) < 0.06


def test_a_released_file_holds_its_rate(tmp_path):
    """Its rows with holes get the current method, so the threshold is set anew."""
    path = Path(__file__).parents[1] / "core" / "formats" / "version-2-rate.rtbe"
    expected = json.loads(path.with_suffix(".json").read_text())
    rtbe.load(path).save(tmp_path / "again.rtbe", keep_rows=True)
    model = rtbe.load(tmp_path / "again.rtbe")
    assert_allclose(model.decision_function(expected["rows"][:1]), expected["scores"][:1], atol=1e-5)
    limit = predictor_of(model).rate_limit
    negatives = limit.rows[limit.negatives[: limit.n_unseen]]
    for dead in np.eye(negatives.shape[1], dtype=bool):
        assert 0 < np.mean(model.decision_function(np.where(dead, np.nan, negatives)) > 0) <= limit.rate
