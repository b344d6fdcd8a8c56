"""Learning from more rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC, OneClassSVM

import rtbe
from rtbe.model import predictor_of
from rtbe.reference import reservoir

from ..core.samples import with_holes

RNG = np.random.default_rng(0)
Y = RNG.integers(2, size=3000)
# The first column tells only beside the second, which a scaler's moments do not show.
X = np.c_[RNG.normal(size=3000)] * [3, 3, 3, 0] + np.c_[Y] * [2, 0, 0, 0] + RNG.normal(size=(3000, 4)) / 2
LINEAR = make_pipeline(StandardScaler(), LogisticRegression(C=100)).fit(X[:300], Y[:300])
ROWS = np.where([True, False, True, True], X[1500:], np.nan)


def accuracy(model):
    return np.mean(model.predict(ROWS) == Y[1500:])


def test_a_saved_model_learns_block_by_block(tmp_path):
    alone, path, found = rtbe.adapt(LINEAR), tmp_path / "model", []
    for rows in np.split(with_holes(X[300:1500], 0.1), 4):  # one sample's gap is 2 points either way
        alone.save(path)
        for block in np.split(rows, 3):
            rtbe.load(path).learn(block).save(path)
        found.append((accuracy(rtbe.load(path)), accuracy(alone.learn(rows))))
    saved, at_once = np.mean(found, axis=0)
    assert min(saved, at_once) > accuracy(alone) + 0.1
    assert saved > at_once - 0.015


@pytest.mark.parametrize(
    ("end", "y"), [(SVC(), Y), (Ridge(), X[:, 0]), (Ridge(), X[:, :2]), (OneClassSVM(), Y), (GaussianNB(), Y)]
)
def test_learning_is_adapting_with_data(end, y):
    source = make_pipeline(StandardScaler(), end).fit(X[:80], y[:80])
    model = rtbe.adapt(source, data=(X[80:120], y[80:120]))
    before, blocks = model.answer(ROWS[:20]), iter([(X[120:150], y[120:150]), (X[150:180], y[150:180])])
    expected = rtbe.adapt(source, data=(X[80:180], y[80:180])).answer(ROWS[:20])
    assert_allclose(model.learn(blocks).answer(ROWS[:20]), expected, atol=0.02)
    assert_array_equal(model.answer(ROWS[:20]), before)


def test_the_shares_follow_rows_with_labels_and_without():
    rare = np.flatnonzero((Y == 0) | (np.arange(3000) % 20 == 0))
    source = LogisticRegression(C=100).fit(X[rare[:900]] + 9, Y[rare[:900]])
    model = rtbe.adapt(source, strategy="mean", data=(X[rare[900:920]] + 9, None))
    model = model.learn(X[rare[920:]] + 9)
    assert predictor_of(model).parts.shares[1] == pytest.approx(Y[rare[900:]].mean(), abs=0.01)
    parts = predictor_of(model.learn(X[:600] + 9, Y[:600])).parts
    assert_array_equal(parts.sample.classes[-600:], Y[:600])
    assert parts.shares[1] == pytest.approx(parts.sample.classes.mean())


@pytest.mark.parametrize(
    ("source", "trained"),
    [(SVC(), 0.02), (LinearSVC(), 0.02), (LINEAR, 0.5), (RandomForestClassifier(20, random_state=0), 0.5)],
)
def test_the_share_of_a_rare_class_is_found_without_labels(source, trained):
    rng = np.random.default_rng(0)
    y = rng.random(3000) < np.repeat([trained, 0.02], [1000, 2000])
    rows = 5 + rng.normal(size=(3000, 5)) + 1.6 * np.c_[y]
    model = rtbe.adapt(clone(source).fit(rows[:1000], y[:1000]), data=(rows[1000:1050], None)).learn(
        rows[1050:]
    )
    assert model.predict_proba([[None] * 5])[0, 1] == pytest.approx(
        0.02, abs=0.01 if trained == 0.02 else 0.02
    )
    assert np.mean(model.predict(rows[1000:] * [1, *[np.nan] * 4]) != y[1000:]) < 0.04


@pytest.mark.parametrize("class_weight", ["balanced", {False: 1, True: 49}], ids=["balanced", "given"])
@pytest.mark.parametrize("is_labelled", [False, True])
def test_class_weights_of_a_linear_model_are_not_taken_for_shares(tmp_path, class_weight, is_labelled):
    rng = np.random.default_rng(0)
    y = rng.random(6000) < 0.02
    rows = 5 + rng.normal(size=(6000, 5)) + 1.2 * np.c_[y]
    source = LogisticRegression(class_weight=class_weight).fit(rows[:2000], y[:2000])
    rtbe.adapt(source, data=(rows[2000:2050], None)).save(tmp_path / "model")
    model = rtbe.load(tmp_path / "model").learn(rows[2050:4000], y[2050:4000] if is_labelled else None)
    assert predictor_of(model).parts.shares[1] == pytest.approx(y[2000:4000].mean(), abs=0.01)
    assert_array_equal(model.predict(rows), source.predict(rows))
    labels, risks = model.answer(rows[4000:] * [1, 1, 1, np.nan, np.nan])
    assert labels[y[4000:]].mean() > 0.7  # it stays balanced
    assert risks.mean() == pytest.approx(np.mean(labels != y[4000:]), abs=0.03)
    assert risks[labels].mean() == pytest.approx(np.mean(~y[4000:][labels]), abs=0.1)


def test_a_small_block_that_is_saved_stays_in_the_clusters_that_earlier_rows_showed(tmp_path):
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(20, 10))
    rows = centres[np.arange(440) % 20] + 0.1 * rng.normal(size=(440, 10))
    source, path, distances = Ridge().fit(rows, rows[:, 0]), tmp_path / "model", []
    for n_earlier in 10, 400:
        rtbe.adapt(source, strategy="mean", data=(rows[:n_earlier], None)).save(path)
        rtbe.load(path).learn(rows[400:]).save(path)
        made = predictor_of(rtbe.load(path)).recipe.data.rows[n_earlier:]
        distances.append(cdist(made, centres).min(axis=1).mean())
    assert len(made) == 40 and distances[1] < 0.6 * distances[0]


@pytest.mark.parametrize(("memory", "usual_age"), [(np.inf, 50_000), (5000, 5000)])
def test_the_sample_stops_growing_and_keeps_a_column_that_is_down(monkeypatch, memory, usual_age):
    monkeypatch.setattr(reservoir, "MOST_ROWS", 2000)
    ages = np.arange(100_000.0)[::-1]
    rows = np.c_[ages, np.where(ages < 99_500, np.nan, 1)]
    sample = reservoir.Reservoir(rows[:0], rows[:0], reservoir.History(), memory)
    for block in np.split(rows, 50):
        sample.add(block, block)
        assert len(sample.rows) <= 2000
    is_down = np.isnan(sample.rows[:, 1])
    assert (~is_down).sum() >= reservoir.WITNESSES and is_down.sum() > 1000
    assert sample.rows[is_down, 0].mean() == pytest.approx(usual_age, rel=0.1)


def test_a_calibration_is_made_again_or_ends_aloud(tmp_path):
    plain, held_out = rtbe.adapt(LINEAR), (X[900:1000], Y[900:1000])
    (model := plain.calibrate(*held_out)).save(tmp_path / "model")
    taught = plain.learn(X[300:400])
    assert_array_equal(model.learn(X[300:400]).risk(ROWS), taught.calibrate(*held_out).risk(ROWS))
    with pytest.warns(UserWarning, match="Calibrate the new model again"):
        assert_array_equal(rtbe.load(tmp_path / "model").learn(X[300:400]).risk(ROWS), taught.risk(ROWS))


def test_refusals():
    model = rtbe.adapt(LINEAR, strategy="mean")
    with_rate = rtbe.adapt(LINEAR, strategy="mean", data=(X, Y), false_positive_rate=0.1)
    for call, message in [
        (lambda: model.learn(X[:0]), "no rows"),
        (lambda: model.learn(X, Y + 1), "does not know"),
        (lambda: model.learn(X * 1e200), "huge"),
        (lambda: model.learn(X, memory=3), "at least 500"),
        (lambda: model.learn(iter([X]), Y), "own labels"),
        (lambda: with_rate.learn(X), "give y"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            call()
