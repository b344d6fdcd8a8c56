import json
import pickle
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score

from rtbe.dataset import PerformancePredictor, describe, forest_similarity, moments, similarity


@pytest.mark.parametrize("name", ["forest", "mmi"])
def test_each_class_is_measured_against_the_rest(digits, name):
    X, y = digits
    K = similarity(X[y == 3], X[y != 3]) if name == "mmi" else forest_similarity(X, y, 3)
    described = describe(X, y, similarity=name)
    three = described[3]
    assert list(described) == list(range(10))
    assert three.moments == pytest.approx(moments(K))
    assert_array_equal(three.rows, np.flatnonzero(y == 3))
    assert_allclose(described.connectivity[y == 3], (K - np.eye(len(K))).max(axis=1))
    assert PerformancePredictor.default().predict([moments(K)]) == pytest.approx(three.predicted_ap, abs=0.06)
    assert three.ap_band[0] < three.predicted_ap < three.ap_band[1] <= 1
    assert not three.sampled and len(described.notes) == 3


def test_predicted_ap_follows_the_overlap(rng):
    y = np.arange(1000) < 100
    noise = rng.normal(size=(1000, 4))
    predicted = [describe(noise + gap * y[:, None], y)[True].predicted_ap for gap in (0, 1, 3)]
    # The best AP that any classifier can reach on these is 0.10, 0.66 and 1.00.
    assert predicted == pytest.approx([0.10, 0.66, 1.00], abs=0.13)


def test_a_large_class_is_sampled_and_every_row_still_gets_a_comparable_connectivity(rng):
    y = np.arange(1200) % 2
    X = rng.normal(size=(1200, 5)) + y[:, None]
    whole, result = describe(X, y), describe(X, y, max_class_size=150, max_negatives=400)
    assert result[1].sampled and (result[1].n_positives, result[1].n_negatives) == (150, 400)
    assert "random sample of 150 rows: classes 0, 1" in str(result) and "400 negatives" in str(result)
    assert result[1].connectivity.mean() == pytest.approx(result[1].moments.local, abs=0.05)
    assert np.corrcoef(result.connectivity, whole.connectivity)[0, 1] > 0.9
    assert_array_equal(
        result.connectivity, describe(X, y, max_class_size=150, max_negatives=400).connectivity
    )


def test_a_row_outside_the_sample_is_treated_as_if_it_were_in_it(digits):
    X, y = digits[0], digits[1] == 8
    whole, result = (
        describe(X, y, similarity="mmi", max_class_size=size) for size in (100, int(y.sum()) - 1)
    )
    assert result[True].sampled
    assert_allclose(result[True].connectivity, whole[True].connectivity, atol=0.15)


@pytest.mark.parametrize("max_class_size", [2000, 30])
def test_flipped_labels_are_found(digits, max_class_size, rng):
    X, y = digits[0], digits[1].copy()
    flipped = np.isin(np.arange(len(y)), rng.choice(len(y), 20, replace=False))
    y[flipped] = (y[flipped] + rng.integers(1, 10, 20)) % 10
    result = describe(X, y, max_class_size=max_class_size)
    assert roc_auc_score(flipped, -result.connectivity) > 0.95
    assert flipped[result.likely_mislabelled(20)].mean() >= 0.85


def test_sampling_takes_each_end_of_each_class(digits, described):
    y, connectivity = digits[1], described.connectivity
    high, low = described.sample(5), described.sample(5, "low")
    assert np.bincount(y[high]).tolist() == np.bincount(y[low]).tolist() == [5] * 10
    assert_array_equal(np.sort(connectivity[high[y[high] == 2]]), np.sort(connectivity[y == 2])[-5:])
    assert_array_equal(connectivity[described[2].least_connected(5)], np.sort(connectivity[y == 2])[:5])
    assert set(described[2].most_connected(5)) <= set(high) and set(described[2].least_connected(5)) <= set(
        low
    )
    assert_array_equal(np.bincount(y[described.sample(0.5)]), (np.bincount(y) + 1) // 2)
    assert_array_equal(described.sample(1.0), described.sample(10**6))
    for bad in ({"size": -1}, {"size": 1.5}, {"size": 3, "connectivity": "medium"}):
        with pytest.raises(ValueError, match="must be"):
            described.sample(**bad)
    with pytest.raises(TypeError, match="whole number"):
        described.likely_mislabelled(2.5)


@pytest.mark.parametrize("series", [list, np.array, pd.Series, pd.Categorical, pl.Series])
def test_frames_and_string_labels(digits, described, series):
    X, y = digits
    frame = pd.DataFrame(X, index=np.arange(len(X))[::-1])
    result = describe(frame, series([f"digit {label}" for label in y]))
    assert result["digit 4"].moments == pytest.approx(described[4].moments)
    assert json.loads(json.dumps(result.records()))[4]["label"] == "digit 4"


def test_the_table(described):
    lines = str(pickle.loads(pickle.dumps(described))).splitlines()
    assert lines[0].split()[:7] == ["class", "rows", *described[0].moments._fields, "predicted_ap"]
    assert lines[9].split()[:3] == ["8", str(len(described[8].rows)), f"{described[8].moments.local:.3f}"]
    assert len({len(line) for line in lines[:11]}) == 1
    assert "10% of test rows" in lines[12] and lines[-len(described.advice) :] == described.advice
    with pytest.raises(KeyError, match="no class '3'"):
        described["3"]


def test_a_class_with_one_row_is_reported_and_spoils_nothing(rng):
    result = describe(rng.normal(size=(21, 3)), ["a"] * 10 + ["b"] * 10 + ["c\nd"])
    assert np.isnan(result["c\nd"].predicted_ap) and np.isfinite(result.connectivity[:20]).all()
    assert result.notes[-1].startswith("Not measured") and result.notes[-1].endswith("class 'c\\nd'.")
    assert sorted(result.likely_mislabelled(99)) == list(range(20))
    assert 20 in result.sample(1)


@pytest.mark.parametrize(
    ("n", "m", "width", "holes", "reason"),
    [
        (3, 100, 4, 0, "under 5 rows in the class"),
        (60, 20, 4, 0, "under 50 rows outside the class"),
        (60, 2001, 4, 0, "over 2,000 rows outside the class"),
        (60, 100, 2, 0, "under 3 columns that vary"),
        (60, 100, 900, 0, r"over \d+ columns that vary"),
        (60, 100, 9, 0.9, r"over \d+% of the cells missing"),
    ],
)
def test_a_class_unlike_the_fitted_tasks_is_said_to_be(rng, n, m, width, holes, reason):
    y = np.arange(n + m) < n
    X = np.where(rng.random((n + m, width)) < holes, np.nan, rng.normal(size=(n + m, width)) + y[:, None])
    result = describe(np.column_stack([X, np.ones(n + m)]), y, max_class_size=100, max_negatives=3000)
    assert any(re.fullmatch(reason, found) for found in result[True].outside)
    assert re.search(f"fitted on, with {reason}: class.* True", str(result))
    assert result.records()[1]["outside"] is True


def test_progress(digits, capsys):
    describe(digits[0], digits[1] % 2, max_class_size=100, progress=True)
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([1] * 6, "two or more classes"),
        ([0, 1] * 2, "each of the 6 rows"),
        (np.eye(6), "each of the 6 rows"),
        (np.linspace(0, 1, 6), "class labels"),
        ([0, 1, 0, 1, 0, np.nan], "none missing"),
        (["a", "b", "a", "b", "a", None], "none missing"),
        (["a", "b", "a", "b", "a", np.nan], "none missing"),
        (pd.array([0, 1, 0, 1, 0, None]), "none missing"),
        (np.ma.masked_equal([0, 1, 0, 1, 0, 2], 2), "none missing"),
    ],
)
def test_bad_labels_are_refused(y, message):
    with pytest.raises(ValueError, match=message):
        describe(np.eye(6), y)
