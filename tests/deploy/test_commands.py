"""The subcommands, the flags of adapt, and the command as a process."""

import os
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from libsvm import svmutil
from sklearn.compose import make_column_transformer
from sklearn.datasets import dump_svmlight_file
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, TargetEncoder
from sklearn.svm import SVC, SVR, OneClassSVM

import rtbe
from rtbe import dataset

from .test_reading import assert_answers

COMMAND = [sys.executable, "-m", "rtbe"]
ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(rtbe.__file__).parents[1])}


def test_mask_risk_and_abstentions(shell, clinic):
    shell("predict", "named.rtbe", "rows.csv", "--mask-risk", "--max-risk", 0.1, "-o", "out.csv")
    lines = np.genfromtxt("out.csv", None, delimiter=",", names=True)
    assert lines.dtype.names == ("label", "risk", "mask_risk", "abstain")
    assert_answers(lines, clinic.named, clinic.rows)
    np.testing.assert_allclose(lines["mask_risk"], clinic.named.mask_risk(clinic.rows))
    assert lines["abstain"].tolist() == (lines["risk"] > 0.1).tolist()
    assert 0 < lines["abstain"].sum() < len(lines)


def test_regression_and_one_class(shell, clinic):
    X = clinic.numbers.to_numpy()
    np.save("X.npy", X)
    regressor, detector = (
        rtbe.adapt(SVR().fit(clinic.X, clinic.X[:, 2])),
        rtbe.adapt(OneClassSVM().fit(clinic.X)),
    )
    regressor.save("regressor")
    detector.save("detector")
    table = shell.table("predict", "regressor", "X.npy")
    assert list(table) == ["value", "std"]
    np.testing.assert_allclose(table.T, regressor.predict(X, return_std=True))
    table = shell.table("predict", "detector", "X.npy")
    assert list(table) == ["label", "score"]
    np.testing.assert_allclose(table.T, [detector.predict(X), detector.decision_function(X)])
    assert "for classifiers" in shell.error("predict", "regressor", "X.npy", "--max-risk", 0.1)


class LeavesATrace:
    def __reduce__(self):
        return os.mkdir, ("trace",)


@pytest.mark.parametrize("compress", [0, 3])
def test_a_pickle_is_not_loaded_without_the_flag(shell, compress):
    joblib.dump(LeavesATrace(), "model.bin", compress=compress)
    assert "--allow-pickle" in shell.error("info", "model.bin")
    assert not Path("trace").exists()
    assert "must be a fitted" in shell.error("info", "model.bin", "--allow-pickle")
    assert Path("trace").exists()


@pytest.mark.parametrize("model", [["source.joblib", "--allow-pickle"], ["named.rtbe"]])
def test_the_options_of_adapt_are_flags(shell, clinic, model):
    flags = (
        "--strategy rtbe --loss squared --dtype float32 --n-jobs 2 --cache-bytes 9999 --priors well=3,ill=1 "
        "--missing-values AGE=0 --group money=income --group body=0-1,ward --false-positive-rate 0.1 "
        "--data train.csv --target y"
    )
    shell("adapt", *model, "-o", "new.rtbe", "--keep-rows", *flags.split())
    expected = rtbe.adapt(
        clinic.source,
        strategy="rtbe",
        loss="squared",
        dtype="float32",
        n_jobs=2,
        cache_bytes=9999,
        priors=[0.25, 0.75],
        missing_values={"age": 0},
        groups={"money": "income", "body": ["age", "blood pressure", "ward"]},
        false_positive_rate=0.1,
        data=(clinic.train, clinic.y),
    )
    assert rtbe.load("new.rtbe")._options == expected._options
    assert shell("info", "new.rtbe") == f"{expected!r}\n"
    # One more flag leaves the saved model's other options, and its data.
    assert_answers(shell.table("predict", "new.rtbe", "rows.csv", "--n-jobs", 1), expected, clinic.rows)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("describe train.csv", "--target"),
        ("info named.rtbe --data train.csv --target age", "one of the model's columns"),
        ("info named.rtbe --false-positive-rate 0.1", "pass --data FILE --target COLUMN"),
        ("info named.rtbe --missing-values agee=0", "names the column 'agee'"),
        ("info named.rtbe --priors ill=1,fine=2", "has the label 'fine'"),
        ("info named.rtbe --group age", "NAME=COLUMN"),
        ("info named.rtbe --n-features 3", "--n-features is for a LIBSVM model"),
        ("info rows.csv", "is not a LIBSVM model, nor"),
        ("export named.rtbe -o clinic.h --strategy mean", "Pass --strategy conditional"),
        ("predict named.rtbe rows.csv -o rows.csv", "would replace one of the inputs"),
        ("predict named.rtbe rows.csv -o absent/out.csv", "does not exist"),
        ("predict named.rtbe rows.csv --encoding hex", "not a text encoding"),
    ],
)
def test_mistakes(shell, words, message):
    assert message in shell.error(*words.split())


def test_holes_are_left_to_the_source_as_the_flags_say(shell, clinic):
    X = clinic.train.iloc[:, :4].assign(age=clinic.train["age"].where(clinic.y == "ill"))
    source = make_pipeline(SimpleImputer(add_indicator=True), MinMaxScaler(), SVC()).fit(X, clinic.y)
    rtbe.adapt(source).save("learned.rtbe")
    left = "holes left to the source: "
    assert left + "'age'\n" in shell("info", "learned.rtbe") + "\n"
    assert left not in shell("info", "learned.rtbe", "--no-learned-missing")
    shell("adapt", "learned.rtbe", "--learned-missing", "income", "--learned-missing", 3, "-o", "two.rtbe")
    table = shell.table("predict", "two.rtbe", "rows.csv", "--n-jobs", 1)
    assert_answers(table, rtbe.adapt(source, learned_missing=["income", "delta"]), clinic.numbers)
    assert "not both" in shell.error("info", "two.rtbe", "--learned-missing", "age", "--no-learned-missing")


@pytest.mark.parametrize("encoder", [OneHotEncoder(), TargetEncoder()])
@pytest.mark.parametrize("last", [LogisticRegression(max_iter=2000), GaussianNB()])
def test_another_classifier_with_data(shell, clinic, encoder, last):
    steps = make_column_transformer((encoder, ["ward"]), remainder=MinMaxScaler())
    source = make_pipeline(steps, last).fit(clinic.train, clinic.y)
    joblib.dump(source, "other.joblib")
    words = ["predict", "other.joblib", "rows.csv", "--allow-pickle", "--missing-values", "age=71"]
    assert "--data FILE" in shell.error(*words)
    expected = rtbe.adapt(source, data=(clinic.train, clinic.y), missing_values={"age": 71})
    assert_answers(shell.table(*words, "--data", "train.csv", "--target", "y"), expected, clinic.rows)


def test_a_libsvm_model_with_its_range_file(shell, clinic):
    low, high = clinic.X.min(axis=0), clinic.X.max(axis=0)
    scaled = (2 * (clinic.X - low) / (high - low) - 1).tolist()
    trained = svmutil.svm_train(np.where(clinic.y == "ill", 1, -1).tolist(), scaled, "-q")
    svmutil.svm_save_model("svm.model", trained)
    Path("range").write_text("x\n-1 1\n" + "".join(f"{i + 1} {low[i]} {high[i]}\n" for i in range(4)))
    flags = ["--scale", "range", "--feature-names", "age,blood pressure,income,delta"]
    table = shell.table("predict", "svm.model", "train.csv", *flags)
    assert table["label"].tolist() == svmutil.svm_predict([], scaled, trained, "-q")[0]
    assert list(table) == ["ward", "y", "label", "risk"]


def test_a_saved_model_remembers_where_its_indices_start(shell):
    Path("svm.model").write_text(
        "svm_type epsilon_svr\nkernel_type linear\nnr_class 2\ntotal_sv 2\nrho 0\nSV\n"
        "1 0:2 1:20 2:200\n-1 0:1 1:10 2:100\n"
    )
    shell("adapt", "svm.model", "-o", "svm.rtbe")
    assert shell.table("predict", "svm.rtbe", "-", input="0 1:2\n")["value"].tolist() == [20]


def test_export(shell, clinic):
    shell("export", "source.joblib", "--allow-pickle", "-o", "out.h", "--name", "clinic")
    clinic.named.export_c("clinic.h")
    assert Path("out.h").read_text() == Path("clinic.h").read_text()
    assert "strategy: conditional\nflash: at most " in shell.last.stderr


def test_export_to_a_size(shell, clinic):
    words = ["export", "source.joblib", "--allow-pickle", "-o", "-"]
    size = clinic.named.export_c("model.h").flash // 1024 - 1
    footprint = clinic.named.export_c("model.h", max_flash=size * 1024, rows=clinic.rows)
    clinic.rows.to_csv("fresh.csv", index=False)
    assert shell(*words, "--max-flash", f"{size}K", "--rows", "fresh.csv") == Path("model.h").read_text()
    assert footprint.cuts and shell.last.stderr == f"{footprint}\n"
    assert "Raise --max-ram" in shell.error(*words, "--max-ram", "100")
    assert "no number of bytes" in shell.error(*words, "--max-ram", "1.5G")


def test_describe(shell, clinic):
    expected = dataset.describe(clinic.X, clinic.y)
    words = ["describe", "train.csv", "--target", "y", "--keep", "ward"]
    assert shell(*words) == f"{expected!r}\n"
    pd.testing.assert_frame_equal(shell.table(*words, "--csv"), pd.DataFrame(expected.records()))
    np.save("rows.npy", np.column_stack([clinic.X, np.where(clinic.y == "ill", 9, 10)]))
    assert shell.table("describe", "rows.npy", "--target", -1, "--csv")["label"].tolist() == [9, 10]
    dump_svmlight_file(clinic.X, clinic.y == "well", "rows.txt", zero_based=False)
    found = shell.table("describe", "rows.txt", "--csv")
    np.testing.assert_allclose(found["predicted_ap"], [row["predicted_ap"] for row in expected.records()])


def test_describe_writes_a_page(shell, clinic):
    words = ["describe", "train.csv", "--target", "y", "--keep", "ward"]
    assert shell(*words, "-o", "page.html") == shell(*words)
    page, suspect = Path("page.html").read_text("utf-8"), dataset.describe(clinic.X, clinic.y).suspects(1)[0]
    assert f"<tr><td>{suspect.row}</td><td>{suspect.label}</td>" in page
    assert 'alt="Row ' in shell(*words, "-o", "-", "--image-shape", 1, clinic.X.shape[1])
    assert "must multiply" in shell.error(*words, "-o", "page.html", "--image-shape", 9, 9)
    assert "one of the inputs" in shell.error(*words, "-o", "train.csv")


@pytest.mark.parametrize("name", ["wards.csv", "wards.parquet"])
def test_describe_takes_text_and_holes(shell, name):
    rng = np.random.default_rng(0)
    y = rng.choice(["ill", "well"], 90)
    ward = np.where(y == "ill", rng.choice(["east", "west"], 90), rng.choice(["west", "far north"], 90))
    X = pd.DataFrame({"age": rng.integers(20, 90, 90), "ward": ward, "name": [f"p{i}" for i in range(90)]})
    X = X.mask(rng.random(X.shape) < 0.2)
    expected = f"{dataset.describe(X, y)!r}\n"
    assert "categories: 'ward'." in expected

    def words(frame):
        (frame.assign(y=y).to_csv if name.endswith("csv") else frame.assign(y=y).to_parquet)(
            name, index=False
        )
        return "describe", name, "--target", "y"

    assert shell(*words(X)) == expected
    assert shell(*words(X.fillna({"age": -1, "ward": "-1"})), "--missing-values", "-1") == expected
    assert shell(*words(X.fillna({"ward": "none"})), "--missing-values", "ward=none") == expected
    mistyped = X.assign(age=["4O", *map(str, range(89))])
    assert "column 'age' holds '4O'" in shell.error(*words(mistyped))
    assert "infinity" in shell.error(*words(X.assign(age=np.inf)))


def test_report(shell):
    shell("report", "named.rtbe", "train.csv", "--target", "y", "--compare", "mean", "--title", "<Clinic>")
    assert "&lt;Clinic&gt;" in Path("report.html").read_text()
    error = shell.error(
        "report", "named.rtbe", "-", "--target", "y", input=Path("train.csv").read_text()[:-3]
    )
    assert "line 121 has the label" in error


def test_without_the_extra_only_the_demo_runs():
    script = (
        "import sys, types; sys.modules['click'] = None; import rtbe.cli;"
        "sys.modules['rtbe.cli.demo'] = types.SimpleNamespace(run_demo=lambda: print('the demo'));"
        "rtbe.cli.main()"
    )
    demo, info = (
        subprocess.run([sys.executable, "-c", script, word], env=ENVIRONMENT, capture_output=True, text=True)
        for word in ("demo", "info")
    )
    assert (demo.returncode, demo.stdout) == (0, "the demo\n")
    assert info.returncode == 1
    assert "pip install 'rtbe[cli]'" in info.stderr


def test_a_pipe_is_answered_line_by_line_and_may_be_closed(shell):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        [*COMMAND, "predict", "plain.rtbe", "-"], env=ENVIRONMENT, bufsize=0, **pipes
    ) as process:
        process.stdin.write(b"70,120,3000,1.5\n")
        assert process.stdout.readline() == b"label,risk\n"
        assert process.stdout.readline().startswith(b"ill,")
        process.stdin.write(b"25,120,,-1.5\n")
        assert process.stdout.readline().startswith(b"well,")
        process.stdout.close()
        process.stdin.write(b"25,120,,-1.5\n")
        assert process.stderr.read() == b""


def test_a_terminal_gets_a_progress_bar(shell):
    termios = pytest.importorskip("termios")
    screen, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    words = [*COMMAND, "predict", "named.rtbe", "rows.csv", "-o", "out.csv"]
    subprocess.run(words, env=ENVIRONMENT, stderr=terminal, check=True)
    os.write(terminal, b".")  # so that there is something to read in any case
    assert b"%|" in os.read(screen, 1000)
    os.close(screen)
    os.close(terminal)
