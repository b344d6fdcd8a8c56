"""Outages in the sweep and the report."""

import numpy as np
import pandas as pd
import pytest
from sklearn.svm import SVC

import rtbe
from rtbe import evaluation

from .logs import fitted, plant, rms

X, Y = plant(1500)


def test_outage_masks_come_in_runs_with_rest_between():
    masks = evaluation.outage_masks(10, 2000, 7, n_masks=3)
    assert masks.shape == (3, 2000, 10) and masks[:, :500].all() and (masks[0] != masks[1]).any()
    for present in masks:
        edges = np.flatnonzero(np.diff(np.r_[0, ~present.all(axis=1), 0]))
        assert set(np.diff(edges)[::2]) == {7} and set(np.diff(edges)[1::2]) == {21}
        runs = present[edges[::2, np.newaxis] + np.arange(7)]
        assert (runs == runs[:, :1]).all() and (runs.sum(axis=2) == 7).all()
        assert len(np.unique(runs[:, 0], axis=0)) > 20
    assert (evaluation.outage_masks(1, 100, 5).sum(axis=1) < 100).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"outages": [0]}, "length"),
        ({"outages": [2.5]}, "length"),
        ({"outages": []}, "outages is empty"),
        ({"outages": 1200}, "does not fit"),
        ({"outages": 1, "times": [1, 2]}, "one time for each"),
        ({"outages": 1, "masks": {"down for 1 row": np.ones(6, bool)}}, "another name"),
    ],
)
def test_bad_outages_are_refused(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        evaluation.sweep(fitted(), X, Y, **options)


def test_the_sweep_scores_each_contender_on_the_rows_that_are_down():
    model, times = rtbe.adapt(fitted(), missing_values=-999), np.cumsum(1 + (np.arange(1500) % 50 == 0))
    marked = np.where(np.random.default_rng(0).random(X.shape) < 0.02, -999, X)
    result = evaluation.sweep(model, marked, Y, outages=[1, 20], times=times)
    assert result.masks == ["down for 1 row", "down for 20 rows"]
    assert result.strategies == [model.strategy, "stream", "last", "complete"]
    present = evaluation.outage_masks(6, 1500, 20)[2]
    holed, rows = np.where(present & (marked != -999), X, np.nan), ~present.all(axis=1)
    expected = {
        model.strategy: model.predict(holed),
        "stream": model.stream().predict(holed, times=times),
        "last": model.predict(pd.DataFrame(holed).ffill().to_numpy()),
        "complete": model.predict(marked),
    }
    records = [r for r in result.records(per_mask=True) if (r["masks"], r["mask"]) == ("down for 20 rows", 2)]
    assert {r["strategy"]: r["rmse"] for r in records} == pytest.approx(
        {name: rms((values - Y)[rows]) for name, values in expected.items()}
    )


def test_the_report_says_whether_a_stream_helps(tmp_path):
    model, path = (
        rtbe.adapt(fitted(SVC(), lambda y: np.where(y > 0, "high", "low"))),
        tmp_path / "report.html",
    )
    labels = np.where(Y > 0, "high", "low")
    result = evaluation.report(model, X, labels, path, outages=[5, 50], strategies=[], n_masks=2).outages
    page = path.read_text("utf-8")
    assert "<h2>Outages</h2>" in page and "A stream does best" in page and "down for 50 rows" in page
    outcomes = result.outcomes("stream", "down for 5 rows")
    assert 1 - outcomes.wrong.mean() == pytest.approx(
        result["down for 5 rows", "stream"]["accuracy"], abs=1e-3
    )
    assert outcomes.risk[outcomes.wrong].mean() > 2 * outcomes.risk[~outcomes.wrong].mean()
    assert (result.class_accuracy("stream") > result.class_accuracy(model.strategy)).all()
