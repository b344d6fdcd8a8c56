"""`rtbe predict --stream`."""

import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

import rtbe
from rtbe.cli import blocks, streams
from tests.rounding import ESTIMATED

from ..deploy.conftest import Shell
from ..deploy.test_commands import COMMAND, ENVIRONMENT
from .logs import plant, with_outages

NAMES = ["a", "b", "c", "d", "=e, f", "g"]


@pytest.fixture(scope="module")
def model():
    X, y = plant(20_000, seed=7)
    return rtbe.adapt(
        make_pipeline(StandardScaler(), SVR()).fit(pd.DataFrame(X[::100], columns=NAMES), y[::100])
    )


@pytest.fixture
def log():
    """Two pumps, whose rows are interleaved."""
    parts = []
    for seed, pump in enumerate(["left", "right"]):
        minutes = np.cumsum(np.where(np.arange(600) % 33, 1, 6))
        when = pd.Timestamp("2024-05-31") + pd.to_timedelta(minutes, "min")
        parts.append(
            pd.DataFrame(with_outages(plant(600, seed)[0], seed), columns=NAMES).assign(pump=pump, when=when)
        )
    return pd.concat(parts).sort_values("when", kind="stable").reset_index(drop=True)


@pytest.fixture
def shell(model, log, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("model.rtbe")
    log.to_csv("log.csv", index=False)
    return Shell()


@pytest.mark.parametrize("form", ["dates", "numbers", "parquet"])
def test_each_machine_gets_a_stream_of_its_own(shell, model, log, form, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 20_000)  # so that the streams go on from chunk to chunk
    if form == "numbers":
        log.assign(when=(log.when - log.when[0]).dt.total_seconds()).to_csv("log.csv", index=False)
    log.to_parquet("log.parquet")
    file = "log.parquet" if form == "parquet" else "log.csv"
    out = shell.table(
        "predict", "model.rtbe", file, "--stream", "--time", "when", "--machine", "pump", "--memory", 300
    )
    assert list(out) == ["pump", "when", "value", "std"]
    for _, rows in log.groupby("pump"):
        expected = model.stream(300).answer(rows[NAMES], times=rows.when)
        np.testing.assert_allclose(out.loc[rows.index, ["value", "std"]].T, expected, atol=ESTIMATED)


def timed(shell, log, cells, *flags):
    """The command's values for one pump's rows with these times."""
    rows = log.loc[log.pump == "left", NAMES][: len(cells)]
    if isinstance(cells, pa.Array):
        pq.write_table(pa.Table.from_pandas(rows).append_column("when", cells), "timed")
    else:
        rows.assign(when=list(cells)).to_csv("timed", index=False)
    return shell.table("predict", "model.rtbe", "timed", "--stream", "--time", "when", *flags)["value"]


def assert_stream(values, model, log, times, step):
    rows = log.loc[log.pump == "left", NAMES][: len(times)]
    np.testing.assert_allclose(values, model.stream(step=step).predict(rows, times=times), atol=ESTIMATED)


STEPS = np.cumsum(np.where(np.arange(300) % 7, 1, 4))
DAYS, HOURS, MINUTES = (pd.Timestamp("2024-03-01") + pd.to_timedelta(STEPS, unit) for unit in ("D", "h", "m"))
SPELLINGS = {
    **dict.fromkeys(("%Y%m%d", "%Y%m%d.0", "%Y/%m/%d", "%d %b %Y", "%B %d, %Y", "%d-%b-%y"), DAYS),
    **dict.fromkeys(("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m/%d/%y"), DAYS),
    **dict.fromkeys(("%Y%m%d%H", "%m/%d/%Y %I:%M %p", "%H:%M %d.%m.%Y", "%d/%m/%Y, %H:%M"), HOURS),
    **dict.fromkeys(("%Y%m%d%H%M%S", "%Y%m%dT%H%M", "%H:%M:%S", "%a %b %d %H:%M:%S CET %Y"), MINUTES),
}


@pytest.mark.parametrize("form", SPELLINGS)
def test_a_spelling_of_time_gives_the_dates_own_answers(shell, model, log, form, monkeypatch):
    monkeypatch.setattr(blocks, "FIRST_BYTES", 300)  # so that the first block cannot tell day from month
    times = SPELLINGS[form]
    step = (times[2] - times[1]).total_seconds()
    assert_stream(timed(shell, log, times.strftime(form), "--step", step), model, log, times, step)
    assert not shell.last.stderr


@pytest.mark.parametrize(
    "cells",
    [
        *(pa.array(MINUTES - MINUTES[0]).cast(pa.duration(unit)) for unit in ("s", "ms", "ns")),
        pa.array(MINUTES.time).cast(pa.time32("s")),
        pa.array(MINUTES.tz_localize("Europe/Berlin")),
        pa.array(MINUTES.strftime("%Y%m%d%H%M").astype(int)),
        pa.array(MINUTES.astype(str)).dictionary_encode(),
        (MINUTES - MINUTES[0]).astype(str),
        20240101 + 60 * (STEPS - STEPS[0]),  # a counter, which starts as a date would
        [f"{60 * step:,.1f}" for step in STEPS],
    ],
)
def test_a_type_of_time_keeps_its_unit(shell, model, log, cells):
    assert_stream(timed(shell, log, cells, "--step", 60), model, log, MINUTES, 60)


def test_a_date_that_nothing_puts_in_order_is_refused(shell, model, log):
    times = HOURS[:100]
    values = timed(shell, log, times.strftime("%d/%m/%Y %H:%M"), "--date-order", "dmy")
    assert_stream(values, model, log, times, None)
    error = shell.error("predict", "model.rtbe", "timed", "--stream", "--time", "when")
    assert "line 2 has the time '01/03/2024 04:00', which is ambiguous" in error
    assert "--date-order dmy or mdy" in error


@pytest.mark.filterwarnings("ignore:A row's time")
@pytest.mark.parametrize("is_piped", [False, True])
def test_odd_times_are_answered_and_said_once(shell, model, log, is_piped):
    log.loc[[700, 701], "when"] = pd.Timestamp("1970-01-01")
    log.loc[[800, 801, 802], "when"] = pd.NaT
    cells = log.when.astype(object)
    cells[[800, 801, 802]] = "n/a", "teatime", ""
    log.assign(when=cells).to_csv("log.csv", index=False)
    words = ["-" if is_piped else "log.csv", "--stream", "--time", "when", "--machine", "pump"]
    out = shell.table("predict", "model.rtbe", *words, input=Path("log.csv").read_text())
    for _, rows in log.groupby("pump"):
        expected = model.stream().predict(rows[NAMES], times=rows.when)
        np.testing.assert_allclose(out.loc[rows.index, "value"], expected, atol=ESTIMATED)
    (warning,) = shell.last.stderr.splitlines()
    assert "3 missing or unreadable, 2 earlier than the last" in warning
    assert "line 803 has 'teatime' for a time" in warning


def test_faults_are_named_and_may_be_dropped(shell, model):
    rows = pd.DataFrame(plant(600)[0], columns=NAMES)
    rows.iloc[550:, 4] = rows.iloc[550, 4]
    out = shell.table(
        "predict", "model.rtbe", "-", "--stream", "--health", "--drop-faulty", input=rows.to_csv(index=False)
    )
    assert out.faults[:550].isna().all() and (out.faults[570:] == "'=e, f is stuck").all()
    np.testing.assert_allclose(out["std"], model.stream(drop_faulty=True).answer(rows).std, atol=1e-7)
    header = rows[:0].to_csv(index=False)
    assert shell("predict", "model.rtbe", "-", "--stream", "--health", input=header) == "value,std,faults\n"
    shell(
        "predict",
        "model.rtbe",
        "-",
        "--stream",
        "--health",
        "-o",
        "out.parquet",
        input=rows.to_csv(index=False),
    )
    assert pd.read_parquet("out.parquet").faults.iloc[-1] == "=e, f is stuck"


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("pump", " ", "log.csv, line 702 names no machine"),
        ("b", "inf", "log.csv, line 702, column 'b' is infinity"),
    ],
)
def test_a_bad_cell_is_named_by_its_line(shell, log, column, cell, message):
    log = log.astype(object)
    log.loc[700, column] = cell
    log.to_csv("log.csv", index=False)
    assert message in shell.error(
        "predict", "model.rtbe", "log.csv", "--stream", "--time", "when", "--machine", "pump"
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--time when", "--time needs --stream"),
        ("--stream --step 60", "--step needs --time"),
        ("--stream --time pump", "line 2 has 'left' for a time. Give --time numbers"),
        ("--stream --time clock", "--time names the column 'clock'"),
        ("--stream --memory 0", "--memory must be from 32"),
        ("--stream --machine when", "more than 100 different values"),
    ],
)
def test_bad_flags_are_refused(shell, words, message, monkeypatch):
    monkeypatch.setattr(streams, "MAX_BYTES", 800 * streams.BYTES_PER_SENSOR)
    assert message in shell.error("predict", "model.rtbe", "log.csv", *words.split())


def test_a_pipe_is_answered_line_by_line(shell, model, log):
    rows, stream = log[log.pump == "left"][90:130], model.stream()
    header, *lines = rows.to_csv(index=False).encode().splitlines(keepends=True)
    words = [*COMMAND, "predict", "model.rtbe", "-", "--stream", "--time", "when"]
    with subprocess.Popen(
        words, env=ENVIRONMENT, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        process.stdin.write(header)
        for line, row in zip(lines, rows.to_dict("records"), strict=True):
            process.stdin.write(line)
            if line is lines[0]:
                assert process.stdout.readline() == b"pump,when,value,std\n"
            value = float(process.stdout.readline().split(b",")[2])
            assert value == pytest.approx(stream.predict_one(row, row["when"]))


def test_the_report_takes_outages(shell, tmp_path):
    X, y = plant(400)
    pd.DataFrame(X, columns=NAMES).assign(y=y).to_csv("test.csv", index=False)
    shell("report", "model.rtbe", "test.csv", "--target", "y", "--outage", 3, "--compare", "mean")
    assert "down for 3 rows" in (tmp_path / "report.html").read_text("utf-8")
