"""Every shape in the table of docs/pipelines.md needs what the table says, and gives the source's answers."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

cases = pytest.importorskip("bench.shape_cases")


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
    assert one == {name: pytest.approx(values.tolist()[0]) for name, values in answers._asdict().items()}
    if "values" in shape.task:
        assert np.var(answers.value - complete) < 0.25 * np.var(complete)
    else:
        assert np.mean(answers.label == complete) > 0.7


def test_the_docs_have_this_table():
    assert cases.as_markdown() in (Path(__file__).parents[2] / "docs" / "pipelines.md").read_text(
        encoding="utf-8"
    )


def test_fifty_need_nothing():
    needs = [shape.needs for shape in cases.EVERY_SHAPE]
    assert len(needs) >= 60 and needs.count(cases.ALONE) >= 50
