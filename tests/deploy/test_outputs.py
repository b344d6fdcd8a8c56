"""Where the commands write, and that no form of them loses a file."""

import os
import signal
import subprocess
import sys
import time
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import rtbe

from .test_commands import COMMAND, ENVIRONMENT
from .test_reading import assert_answers

posix = pytest.mark.skipif(os.name != "posix", reason="needs /dev/fd, links and signals")


def run(words, **streams):
    return subprocess.run([*COMMAND, *words.split()], env=ENVIRONMENT, stderr=subprocess.PIPE, **streams)


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.is_file()}


@posix
@pytest.mark.parametrize(
    "words",
    [
        "predict named.rtbe rows.csv -o ./rows.csv",
        "predict named.rtbe rows.csv -o rows.csv/",
        "predict named.rtbe rows.csv -o rows.csv/.",
        "predict named.rtbe rows.csv -o absent/../rows.csv",
        "predict named.rtbe rows.csv -o rows.csv/../rows.csv",
        *(f"predict named.rtbe rows.csv -o {link}" for link in ("soft", "hard", "crooked", "loop")),
        "predict named.rtbe soft -o rows.csv",
        "predict named.rtbe rows.csv -o /dev/fd/999",
        "adapt named.rtbe -o named.rtbe",
        "adapt named.rtbe --data train.csv --target y -o train.csv",
        "export source.joblib --allow-pickle --name a -o source.joblib",
        "report named.rtbe train.csv --target y --train rows.csv -o hard",
        "report named.rtbe train.csv --target y",
        "predict named.rtbe - --data - --target y -o out.csv",
        "predict named.rtbe rows.csv -o out.csv.gz",
    ],
)
def test_a_refused_output_changes_no_file(shell, words):
    os.link("rows.csv", "hard")
    for link, target in {"soft": "rows.csv", "crooked": "absent/../rows.csv", "loop": "loop"}.items():
        os.symlink(target, link)
    Path("report.html").write_text("another program's")
    before = files()
    shell.error(*words.split())
    assert files() == before and Path("loop").is_symlink()


@posix
@pytest.mark.parametrize(
    ("words", "stream", "name"),
    [
        ("predict named.rtbe - -o rows.csv", "stdin", "rows.csv"),
        ("adapt named.rtbe --data - --target y -o train.csv", "stdin", "train.csv"),
        ("predict named.rtbe rows.csv -o /dev/stdin", "stdin", "train.csv"),
        ("predict named.rtbe rows.csv", "stdout", "rows.csv"),
        ("info named.rtbe", "stdout", "named.rtbe"),
    ],
)
def test_a_file_behind_a_standard_stream_is_protected(shell, words, stream, name):
    before = files()
    with open(name, "rb" if stream == "stdin" else "ab") as file:
        result = run(words, **{stream: file})
    assert result.returncode == 1 and result.stderr.startswith(b"Error: ")
    assert files() == before


@posix
@pytest.mark.parametrize("mode", ["ab", "wb"])
@pytest.mark.parametrize(
    "words", ["predict named.rtbe rows.csv", "export plain.rtbe --strategy rtbe --name a"]
)
def test_a_log_behind_a_descriptor_keeps_its_lines(shell, words, mode):
    expected = shell(*words.split(), "-o", "-").encode()
    with open("log", mode, buffering=0) as log:
        os.set_inheritable(log.fileno(), True)  # as a shell hands it over
        os.symlink(f"/dev/fd/{log.fileno()}", "link")
        log.write(b"before\n")
        shell(*words.split(), "-o", "link")
        log.write(b"after\n")
    assert Path("log").read_bytes() == b"before\n" + expected + b"after\n"


@posix
def test_a_descriptor_that_was_not_given_does_not_come_to_mean_an_input(shell):
    before = files()
    assert run("predict named.rtbe rows.csv -o /dev/fd/3").returncode == 1
    assert files() == before


@posix
def test_dev_stdout_and_a_link_to_a_file(shell):
    expected = shell("predict", "named.rtbe", "rows.csv")
    Path("log").write_text("before\n")
    with open("log", "ab") as log:
        assert run("predict named.rtbe rows.csv -o /dev/stdout", stdout=log).returncode == 0
    assert Path("log").read_text() == "before\n" + expected
    os.symlink("log", "link")
    shell("predict", "named.rtbe", "rows.csv", "-o", "link")
    assert Path("link").is_symlink() and Path("log").read_text() == expected


def test_a_write_protected_file_is_not_replaced(shell, clinic, monkeypatch):
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)  # root may write anything
    before = files()
    with pytest.raises(PermissionError, match="write-protected"):
        clinic.plain.save("named.rtbe")
    assert files() == before


def test_a_dash_is_standard_output(shell, clinic):
    assert "int model_predict(" in shell("export", "plain.rtbe", "--strategy", "rtbe", "-o", "-")
    assert shell("report", "named.rtbe", "train.csv", "--target", "y", "-o", "-").startswith("<!doctype")
    shell("adapt", "named.rtbe", "-o", "-")
    Path("copy").write_bytes(shell.last.stdout_bytes)
    assert repr(rtbe.load("copy")) == repr(clinic.named)
    assert not Path("-").exists()


@posix
def test_sigterm_leaves_the_old_file_and_no_other(shell):
    Path("out.csv").write_text("old")
    before, words = files(), [*COMMAND, "predict", "plain.rtbe", "-", "-o", "out.csv"]
    with subprocess.Popen(words, env=ENVIRONMENT, stdin=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(b"70,120,3000,1.5\n")
        while process.poll() is None and not any(path.stat().st_size for path in Path().glob(".*.part")):
            time.sleep(0.01)
        process.terminate()
    assert process.returncode == 128 + signal.SIGTERM and files() == before


@posix
def test_a_file_that_python_holds_open_is_replaced_whole(shell, clinic):
    os.symlink("named.rtbe", "link")
    with open("named.rtbe", "ab"):
        clinic.plain.save("link")
    assert repr(rtbe.load("named.rtbe")) == repr(clinic.plain)


def test_parquet_keeps_types_and_text(shell, clinic):
    passed = {"id": range(30), "label": ["=1+1", None] * 15, "price": [Decimal("0.30")] * 30}
    table = pa.table({**passed, **{name: pa.array(column) for name, column in clinic.rows.items()}})
    pq.write_table(table, "rows.parquet")
    shell("predict", "named.rtbe", "rows.parquet", "--max-risk", 0.1, "-o", "out.parquet")
    found = pq.read_table("out.parquet")
    assert found.column_names == ["id", "input_label", "price", "label", "risk", "abstain"]
    assert found.columns[:3] == table.columns[:3] and found["abstain"].type == pa.bool_()
    assert_answers(found.to_pandas(), clinic.named, clinic.rows)


@pytest.mark.parametrize("n_rows", [30, 0])
def test_passed_parquet_columns_come_back_as_they_were(shell, clinic, n_rows):
    stamps = pa.array([[1_700_000_000_000_000_001]] * 30, pa.list_(pa.timestamp("ns")))
    passed = {
        "nothing": pa.nulls(30),
        "no numbers": pa.nulls(30, pa.int32()),
        "site": pa.array(["a", None, "=b"] * 10).dictionary_encode(),
        "stamps": stamps,
        "record": pa.StructArray.from_arrays([stamps], ["at"]),
    }
    features = {name: pa.array(column) for name, column in clinic.rows.items()}
    pq.write_table(pa.table(passed | features)[:n_rows], "rows.parquet")
    shell("predict", "named.rtbe", "rows.parquet", "-o", "out.parquet")
    assert pq.read_table("out.parquet", columns=[*passed]) == pq.read_table("rows.parquet", columns=[*passed])
    table, stamp = shell.table("predict", "named.rtbe", "rows.parquet"), "['2023-11-14 22:13:20.000000001']"
    assert table["stamps"].tolist() == [stamp] * n_rows
    assert table["record"].tolist() == [f"{{'at': {stamp}}}"] * n_rows


def test_parquet_from_many_blocks_from_none_and_from_a_bad_one(shell, clinic):
    rows = pd.concat([clinic.rows] * 200)
    shell("predict", "named.rtbe", "-", "-o", "out.parquet", input=(text := rows.to_csv(index=False)))
    assert pq.ParquetFile("out.parquet").num_row_groups > 1
    assert_answers(pd.read_parquet("out.parquet"), clinic.named, rows)
    before = files()
    shell.error("predict", "named.rtbe", "-", "-o", "out.parquet", input=text + "a,b,c,d,north\n")
    assert files() == before
    shell(
        "predict",
        "named.rtbe",
        "-",
        "-o",
        "out.parquet",
        input=rows[:0].assign(id=np.nan).to_csv(index=False),
    )
    assert pd.read_parquet("out.parquet").shape == (0, 3)


def test_tsv_has_tabs(shell, clinic):
    shell("predict", "named.rtbe", "rows.csv", "-o", "out.tsv")
    assert_answers(pd.read_csv("out.tsv", sep="\t"), clinic.named, clinic.rows)


@pytest.mark.skipif(int(pa.__version__.split(".")[0]) < 27, reason="older Arrows may look for pandas sooner")
def test_predict_does_not_import_pandas(shell):
    script = "import sys, rtbe.cli\ntry: rtbe.cli.main()\nfinally: print('pandas' in sys.modules)"
    words = [sys.executable, "-c", script, "predict", "named.rtbe", "train.csv", "-o", "out.csv"]
    assert subprocess.check_output(words, env=ENVIRONMENT) == b"False\n"
