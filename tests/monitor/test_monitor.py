import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.svm import SVC

import rtbe
from rtbe.monitoring import state
from rtbe.monitoring.tallies import LEVEL

from .conftest import MARKUP, NUMBERS, found, traffic


def assert_same(first, second):
    first, second = first.status(), second.status()
    assert first.pop("missing") == pytest.approx(second.pop("missing"))
    assert first.pop("alerts") == second.pop("alerts") and first == pytest.approx(second)


def test_a_new_monitor_has_nothing_to_tell(model):
    monitor = model.monitor()
    monitor.answer(traffic(0, 0)[0])
    status = json.loads(json.dumps(monitor.status(), allow_nan=False))
    assert (status["rows"], status["expected_error"], status["alerts"]) == (0, None, [])
    assert "first rows as its baseline" in repr(monitor)


@pytest.mark.parametrize(
    ("n", "window", "n_last"), [(7, 50, 7), (100, 100, 100), (345, 100, 95), (231, 77, 77)]
)
def test_the_status_is_that_of_the_last_rows_however_they_come(model, n, window, n_last):
    X, _ = traffic(n, 2, holes=0.3)
    together, singly = model.monitor(window), model.monitor(window)
    np.testing.assert_array_equal(together.answer(X).risk, model.risk(X))
    for row in X.to_dict("records"):
        assert singly.answer_one(row) == model.answer_one(row)
    assert_same(together, singly)
    status = together.status()
    assert status["rows"] == n_last and status["missing"] == pytest.approx(
        X[-n_last:].isna().mean().to_dict()
    )
    assert status["expected_error"] == pytest.approx(model.risk(X[-n_last:]).mean())


def test_refused_rows_and_labels_are_not_counted(model):
    (X, y), monitor = traffic(100, 2), model.monitor()
    with pytest.raises(ValueError, match="Row 99, column 'age'"):
        monitor.answer(X.assign(age=[*range(99), np.inf]))
    with pytest.raises(ValueError, match="'age'"):
        monitor.answer_one(["old", 1, 1, "north"])
    with pytest.raises(ValueError, match="'sick'"):
        monitor.add_labels(X, [*y[1:], "sick"])
    assert_same(monitor, model.monitor())


def test_bad_arguments(model, monitor):
    with pytest.raises(ValueError, match="window must be from 50"):
        model.monitor(10)
    with pytest.raises(ValueError, match="at least 50 rows"):
        model.monitor(baseline=traffic(10, 0)[0])
    with pytest.raises(ValueError, match="windows differ"):
        monitor.merge(model.monitor(50))
    with pytest.raises(ValueError, match="different tasks, columns"):
        monitor.merge(rtbe.adapt(SVC().fit([[0], [1]], [0, 1])).monitor())
    with pytest.raises(TypeError, match="not with AdaptedModel"):
        monitor.merge(model)


def test_threads_lose_no_row(model):
    X, _ = traffic(400, 2)
    monitor, rows = model.monitor(10_000), X.to_dict("records")

    def work(_):
        monitor.answer(X)
        for row in rows:
            monitor.answer_one(row)
        return monitor.status()["rows"]

    with ThreadPoolExecutor(4) as pool:
        assert max(pool.map(work, range(4))) == 3200
    assert monitor.status()["missing"] == pytest.approx(X.isna().mean().to_dict())


@pytest.mark.parametrize(("n", "n_last"), [(0, 0), (30, 30), (130, 100), (275, 95)])
def test_merging_pools_the_last_windows_wherever_they_stand(model, n, n_last):
    (A, _), (B, y) = traffic(340, 2), traffic(n, 3, holes=0.3)
    first, second = model.monitor(100), model.monitor(100)
    first.answer(A), second.answer(B), second.add_labels(B, y)
    merged = first.merge(second)
    assert_same(merged, second.merge(first))
    assert merged.status()["observed_error"] == second.status()["observed_error"]
    ages = np.r_[A["age"][-100:], B["age"][n - n_last :]]
    count, mean, squares = merged._layout.measures(merged._histories()[0].latest())[LEVEL, 0]
    assert (mean, squares / count) == pytest.approx((np.nanmean(ages), np.nanvar(ages)))
    assert (merged.status()["rows"], first.status()["rows"]) == (100 + n_last, 100)
    merged.answer(A[:100])
    assert merged.status()["missing"] == pytest.approx(A[:100].isna().mean().to_dict())


def test_saving_and_pickling_keep_the_baseline_and_the_alerts(model, monitor, tmp_path):
    X, y = traffic(1000, 2)
    monitor.answer(X.assign(age=X["age"] + 5))
    monitor.add_labels(X, y)
    monitor.save(tmp_path / "saved")
    restored = model.monitor(50)
    restored.restore(tmp_path / "saved")
    for copy in restored, pickle.loads(pickle.dumps(monitor)):
        assert_same(copy, monitor)
        assert found(copy) == [("drift", "age")]
        copy.answer(X)
        assert found(copy) == []


@pytest.mark.parametrize("n", [1, 101, 1001])
def test_no_cell_is_in_the_file_though_a_pane_has_one_row(model, tmp_path, n):
    X, _ = traffic(n, 2, holes=0)
    monitor, cells = model.monitor(), X[NUMBERS[:2]].to_numpy()
    monitor.answer(X)
    monitor.save(tmp_path / "saved")
    with np.load(tmp_path / "saved") as arrays:
        assert not any(np.isin(cells, array).any() for array in arrays.values())
        assert not np.isin(arrays["rows"][..., 0], [1, 2, 3, 4]).any()
    assert np.isin(cells, monitor._histories()[0].panes).any()


def test_a_file_of_version_1_opens():
    """It took 100 rows of (0, 1) and (1, 0) in turn, and then 100 without the first column."""
    monitor = rtbe.adapt(SVC().fit([[0, 1], [1, 0]], [0, 1])).monitor()
    monitor.restore(Path(__file__).with_name("version-1.monitor"))
    assert (monitor.window, monitor.status()["missing"]) == (100, {0: 1, 1: 0})
    assert ("missing", 0) in found(monitor)
    monitor.answer([[0, 1], [1, 1]] * 50)
    assert ("stuck", 1) in found(monitor) and not any(column == 0 for _, column in found(monitor))


def test_a_wrong_file_is_refused_and_changes_nothing(model, monitor, tmp_path, monkeypatch):
    path, before = tmp_path / "saved", monitor.status()
    monitor.save(path)
    content = path.read_bytes()
    model.save(path)
    for wrong in b"", content[:-40], content[:900] + b"12345678" + content[908:], path.read_bytes():
        path.write_bytes(wrong)
        with pytest.raises(ValueError, match=r"Cannot restore a monitor from .*saved: it is damaged"):
            monitor.restore(path)
    with pytest.raises(ValueError, match="other columns"):
        monitor.restore(Path(__file__).with_name("version-1.monitor"))
    path.write_bytes(content)
    monkeypatch.setattr(state, "VERSION", 0)
    with pytest.raises(ValueError, match="newer release"):
        monitor.restore(path)
    assert monitor.status() == before


def test_a_columns_name_stays_text(monitor):
    monitor.answer(traffic(1000, 2)[0].assign(**{MARKUP: np.nan}))
    assert f"  alert: Column '{MARKUP}' is missing in 100.0% of rows" in repr(monitor)
    assert "<b>" not in monitor._repr_html_() and "Column &#x27;&lt;b&gt;" in monitor._repr_html_()
    ax = monitor.plot(Figure().subplots())
    ax.figure.draw_without_rendering()
    assert ax.get_yticklabels()[0].get_text() == MARKUP and ax.patches[0].get_width() == 1
