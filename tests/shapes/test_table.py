"""Every shape in cases.py needs what it says there, and gives the source's answers."""

import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rtbe
from tests.rounding import ESTIMATED

from . import cases


def fitted(steps, task):
    try:
        return cases.fit(steps, task)
    except ImportError as error:
        pytest.skip(str(error))


def holed(X):
    X = X.copy()
    if X.ndim == 1:
        X[::3] = None
    elif hasattr(X, "iloc"):
        X.iloc[:, 1], X.iloc[::3, -1] = np.nan, np.nan
    else:
        X[:, 1], X[::3, -1] = np.nan, np.nan
    return X


def beside_mean_fill(model, source, task):
    """With half of the numbers missing, how far the model's answers move, and those under mean fill."""
    (train, _), (X, _) = cases.halves(task)
    X = getattr(X, "iloc", X)[np.tile(np.arange(len(X)), 4)]  # under several masks, since the rows are few
    rows, filled = X.copy(), X.copy()
    holes = np.random.default_rng(0).random((len(X), 8)) < 0.5
    holes[:, 0] &= task != "holes"  # the source answers for a hole that it has learned
    for table, fill in (rows, np.nan), (filled, np.nanmean(numbers_of(train), axis=0)):
        getattr(table, "iloc", table)[:, :8] = np.where(holes, fill, numbers_of(X))
    complete = source.predict(X)
    return [
        np.mean(np.square(answers - complete) if "values" in task else answers != complete)
        for answers in (model.predict(rows), source.predict(filled))
    ]


def numbers_of(X):
    return np.asarray(getattr(X, "iloc", X)[:, :8], float)


@pytest.mark.parametrize("shape", cases.EVERY_SHAPE, ids=lambda shape: f"{shape.steps}, {shape.task}")
def test_shape(shape):
    source, (X, _) = fitted(shape.steps, shape.task), cases.halves(shape.task)[1]
    model, needs = cases.adapted(source, shape.task)
    assert needs == shape.needs
    assert list(cases.differences(model, source, X)) == []

    rows, complete = holed(X), source.predict(X)
    answers = model.answer(rows)
    assert_allclose(pickle.loads(pickle.dumps(model)).answer(rows)[1], answers[1])
    one = json.loads(json.dumps(model.answer_one(rows.iloc[0] if hasattr(rows, "iloc") else rows[0])))
    first = {name: values.tolist()[0] for name, values in answers._asdict().items()}
    assert one == {name: pytest.approx(value, abs=ESTIMATED) for name, value in first.items()}
    if shape.task == "text":  # a row that lacks its one column leaves nothing to go by
        assert_array_equal(np.delete(answers.label, np.s_[::3]), np.delete(complete, np.s_[::3]))
        return
    ours, theirs = beside_mean_fill(model, source, shape.task)
    if shape.task == "outliers":
        # Mean fill ends the alarms. A detector keeps their rate, so it may miss each and raise another.
        assert ours < 2 * max(theirs, np.mean(source.predict(X) < 0)) + 0.03
    else:
        assert ours < theirs + 0.03
        # A source may record nothing of how its columns go together, and then rows must show it.
        if not ours < 0.9 * theirs:
            told = rtbe.adapt(source, data=(cases.halves(shape.task)[0][0], None))
            ours, theirs = beside_mean_fill(told, source, shape.task)
        assert ours < 0.9 * theirs
