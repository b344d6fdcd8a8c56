"""The examples of docs/clusters.md, on worker processes."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from rtbe import evaluation

PAGE = Path(__file__).parents[2] / "docs" / "clusters.md"


@pytest.fixture(scope="module")
def page():
    """The page's names after its first block, and its other blocks."""
    setup, *blocks = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)
    assert "processes=False" in setup
    names = {}
    exec(setup.replace("processes=False", "processes=True"), names)
    yield names, blocks
    names["client"].shutdown()


def test_a_partitioned_frame(page):
    names, (block, *_) = page
    exec(block, names)
    rows, model = names["rows"], names["model"]
    assert names["frame"].npartitions == 4
    assert names["scored"].loc[rows.index, "label"].tolist() == model.predict(rows).tolist()
    np.testing.assert_allclose(names["scored"].loc[rows.index, "risk"], model.risk(rows), atol=1e-9)


def test_the_partitions_monitors_merge_into_that_of_the_whole(page):
    names, (scoring, watching, *_) = page
    exec(scoring + watching, names)
    merged = names["monitor"].status()
    whole = names["watch"](names["rows"], names["model"], names["X_train"]).status()
    assert merged["missing"] == pytest.approx(names["rows"].isna().mean().to_dict())
    assert merged["expected_error"] == pytest.approx(whole["expected_error"])
    holes = [[alert for alert in own["alerts"] if alert["kind"] == "missing"] for own in (merged, whole)]
    assert holes[0] == holes[1] and len(holes[0]) == 30


def test_learning_from_the_partitions_is_learning_from_the_whole(page):
    names, (scoring, _, learning, _) = page
    exec(scoring + learning, names)
    rows, model = names["rows"], names["model"]
    np.testing.assert_allclose(
        names["taught"].risk(rows), model.learn(rows.sort_index()).risk(rows), atol=1e-9
    )
    assert abs(names["taught"].risk(rows) - model.risk(rows)).max() > 0.01


def test_a_sweep_on_joblibs_backend(page):
    names, (*_, block) = page
    scheduler = names["client"].cluster.scheduler
    before = scheduler.n_tasks
    exec(block.replace("client.shutdown()", ""), names)
    assert scheduler.n_tasks > before
    alone = evaluation.sweep(
        names["model"], names["X_test"], names["y_test"], strategies=["conditional", "mean"]
    )
    spread, alone = (pd.DataFrame(sweep.records()) for sweep in (names["results"], alone))
    pd.testing.assert_frame_equal(*(table.filter(regex="^(?!seconds)") for table in (spread, alone)))
