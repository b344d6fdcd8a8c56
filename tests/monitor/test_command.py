import json

import numpy as np
import pytest

from ..deploy.conftest import Shell
from .conftest import traffic


@pytest.fixture
def shell(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("model.rtbe")
    X, y = traffic(650, 2)
    X.loc[200:399, "income"] = np.nan
    rows = X.assign(outcome=y)
    for name, part in {"rows": rows, "usual": X[:200], "outage": rows[200:400], "none": X[:0]}.items():
        part.to_csv(f"{name}.csv", index=False)
    rows.assign(age=[*range(649), np.inf]).to_csv("bad.csv", index=False)
    return Shell()


COMMAND = "monitor", "model.rtbe", "--window", 200


def test_an_outage_in_the_middle_is_told(shell):
    outage, last = shell(*COMMAND, "rows.csv").split("After ")[1:]
    assert outage.startswith("400 rows") and "Column 'income' is missing in 100.0%" in outage
    assert last.startswith("650 rows") and "alerts: none" in last


def test_json_has_every_window_and_its_labels(shell, model):
    lines = [*map(json.loads, shell(*COMMAND, "rows.csv", "--json", "--target", "outcome").splitlines())]
    assert [(line["end"], len(line["alerts"])) for line in lines] == [(200, 0), (400, 1), (600, 0), (650, 0)]
    X, y = traffic(650, 2)
    assert lines[0]["observed_error"] == pytest.approx(1 - model.score(X[:200], y[:200]))


def test_a_baseline_comes_from_a_file_or_an_earlier_run(shell):
    assert "alerts: none" in shell(*COMMAND, "outage.csv", "--check")
    assert "'income' is missing" in shell(
        *COMMAND, "outage.csv", "--baseline", "usual.csv", "--target", "outcome"
    )
    shell(*COMMAND, "usual.csv", "--state", "state")
    assert shell._run([*COMMAND, "outage.csv", "--state", "state", "--check"], "") == 3
    assert "Pass --window 200" in shell.error("monitor", "model.rtbe", "rows.csv", "--state", "state")


def test_empty_and_bad_files(shell):
    assert "After 0 rows" in shell(*COMMAND, "none.csv")
    assert "bad.csv, line 651" in shell.error(*COMMAND, "bad.csv")
    assert "not a monitor's file" in shell.error(*COMMAND, "rows.csv", "--state", "rows.csv")
