"""Columns whose names a converter has changed."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.svm import SVR

import rtbe

GIVEN, RENAMED = ["heat (C)", "2nd flow", "größe"], ["heat__C_", "_2nd_flow", "größe"]
X = np.random.default_rng(0).normal(size=(40, 3))
SOURCE = SVR().fit(pd.DataFrame(X, columns=RENAMED), X.sum(axis=1))
FRAME = pd.DataFrame(X, columns=GIVEN)[GIVEN[::-1]]


@pytest.mark.parametrize("absent", ["error", "missing"])
def test_in_every_container(absent):
    model = rtbe.adapt(SOURCE, absent=absent, missing_values={"heat (C)": X[1, 0]}, data=(FRAME, None))
    holed = X.copy()
    holed[1, 0] = np.nan
    expected, records = model.predict(holed), FRAME.to_dict("records")
    for rows in FRAME, records, pytest.importorskip("polars").DataFrame(records):
        assert_array_equal(model.predict(rows), expected)
    for row in records[0], FRAME.iloc[0], FRAME[:1]:
        assert model.predict_one(row) == pytest.approx(expected[0])
    assert_array_equal(model.for_mask(dict.fromkeys(GIVEN, True)).predict(X[2:]), model.predict(X[2:]))


def test_an_exact_name_wins_and_two_others_are_refused():
    model, other = rtbe.adapt(SOURCE), FRAME.assign(**{"heat [C]": 0.0})
    with pytest.raises(ValueError, match=r"Both 'heat \(C\)' and 'heat \[C\]'"):
        model.predict(other)
    assert_array_equal(model.predict(other.assign(heat__C_=X[:, 0])), model.predict(X))


def test_in_the_command(tmp_path):
    pytest.importorskip("pyarrow")
    paths = [tmp_path / name for name in ("model", "rows.csv", "out.csv")]
    rtbe.adapt(SOURCE).save(paths[0])
    FRAME.to_csv(paths[1], index=False)
    subprocess.check_call([sys.executable, "-m", "rtbe", "predict", *paths[:2], "-o", paths[2]])
    assert_allclose(pd.read_csv(paths[2]).value, rtbe.load(paths[0]).predict(X), atol=1e-4)
