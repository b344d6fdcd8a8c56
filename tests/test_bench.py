"""The benchmarks, as in a fresh clone with no data. A mock stands for scikit-learn's `fetch_openml`."""

import json
import os
import re
import subprocess
import sys
from functools import cache
from importlib import import_module
from pathlib import Path
from runpy import run_module

import joblib
import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.svm import SVC, SVR
from sklearn.utils import Bunch

datasets = pytest.importorskip("bench.datasets")
ROOT = Path(__file__).parents[1]
SCRIPTS = sorted(
    path.stem for path in (ROOT / "bench").glob("*.py") if not path.stem.startswith(("_", "test_"))
)
pytestmark = pytest.mark.filterwarnings("ignore:.*found in sys.modules")


@pytest.fixture(autouse=True)
def no_data(tmp_path, monkeypatch):
    def offline(**_):
        raise OSError("no network")

    monkeypatch.setattr(datasets, "FOLDER", tmp_path / "data")
    monkeypatch.setattr(datasets, "chosen", [])
    monkeypatch.setattr(datasets, "fetch_openml", offline)


@pytest.fixture
def bench(monkeypatch):
    def run(command):
        name, *arguments = command.split()
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        run_module(f"bench.{name}", run_name="__main__", alter_sys=True)

    return run


@pytest.mark.parametrize("name", SCRIPTS)
def test_every_script_imports(name):
    try:
        import_module(f"bench.{name}")
    except ModuleNotFoundError as error:
        assert error.name.split(".")[0] not in ("bench", "rtbe")
        pytest.skip(str(error))


@pytest.mark.parametrize(
    ("command", "line"),
    [
        ("accuracy methods ranking --tables cancer", r"\| cancer (\| 9\d\.\d ){6}\|"),
        ("costs float32 --tables cancer", r"\| cancer \| 4,788 \| \d \|"),
        ("gate --kinds SVR --tables diabetes --given none", r"\| SVR \| none \| 1 \| \d"),
        ("guarantees ranges", r"\| digits \| [89]\d\.\d \|"),
        ("streams shuffled", r"\| simulated \| [01]\.\d\d times"),
    ],
)
def test_bundled_data_gives_a_result(bench, command, line, capsys):
    bench(command)
    assert re.search(line, capsys.readouterr().out)


def test_the_benchmark_of_trees_gives_a_result(monkeypatch, capsys):
    trees = pytest.importorskip("bench.trees")
    monkeypatch.setattr(trees, "LIBRARIES", {"XGBoost": trees.LIBRARIES["XGBoost"]})
    monkeypatch.setattr(datasets, "chosen", ["cancer"])
    trees.masks()
    assert re.search(r"\| rtbe \| 9\d\.\d \|", capsys.readouterr().out)


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("reproduce", "run `python -m bench.datasets usps mnist pima`"),
        ("jobs", "set RTBE_DATA to a folder with the .npz of heart_disease"),
        ("accuracy methods --tables typo", "--tables must name one of digits"),
    ],
)
def test_without_its_data_a_benchmark_says_what_to_do(bench, command, advice):
    with pytest.raises(SystemExit, match=re.escape(advice)):
        bench(command)


@pytest.mark.parametrize(
    ("code", "advice"),
    [
        ("import bench, not_installed", 'not_installed: run pip install -e ".[bench]"'),
        ("from bench import datasets; datasets.split('usps')", "run `python -m bench.datasets usps`"),
    ],
)
def test_what_is_not_installed_is_one_line_in_any_script(code, advice, tmp_path):
    environment = os.environ | {"RTBE_DATA": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=ROOT, env=environment, capture_output=True, text=True
    )
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1 and advice in line


@pytest.mark.parametrize("estimator", [SVC(), SVR()], ids=str)
def test_your_own_model_is_timed_beside_its_source_and_its_peers(tmp_path, estimator):
    pytest.importorskip("pytest_benchmark")
    X, y = load_iris(return_X_y=True)
    joblib.dump(estimator.fit(X, y), tmp_path / "model.joblib")
    np.save(tmp_path / "rows.npy", np.where(np.eye(*X.shape), np.nan, X))
    command = [sys.executable, "-m", "pytest", "bench", "--benchmark-max-time=0.001", "-k", "not intelex"]
    command += [f"--{Path(name).stem}={tmp_path / name}" for name in ("model.joblib", "rows.npy")]
    command += [f"--benchmark-json={tmp_path / 'run.json'}"]
    alone = {name: value for name, value in os.environ.items() if "XDIST" not in name}  # or nothing is timed
    subprocess.run(command, cwd=ROOT, env=alone, check=True)
    names = {entry["name"] for entry in json.loads((tmp_path / "run.json").read_text())["benchmarks"]}
    for runner in "test_rtbe[your rows-", "test_source[", "test_peer[LIBSVM-", "test_peer[ONNX Runtime-":
        assert {f"{runner}one row]", f"{runner}batch]"} <= names


def test_the_readmes_picture_shows_what_its_text_says():
    figure = pytest.importorskip("bench.pictures").idea()
    captions = [part.get_supxlabel() for part in figure.subfigs]
    assert captions[1] == "the SVM says 8" and captions[2].startswith("the same SVM says 5")


def test_the_manual_names_only_scripts_and_parts_that_exist():
    source = cache(lambda name: (ROOT / "bench" / f"{name}.py").read_text(encoding="utf-8"))
    for page in ROOT / "README.md", *(ROOT / "docs").glob("*.md"):
        for name, parts in re.findall(r"-m bench\.(\w+)((?: [a-z]\w*)*)", page.read_text(encoding="utf-8")):
            assert set(parts.split()) <= set(re.findall(r"\w+", source(name))), (page.name, name, parts)


def served(shape, labels, categories=()):
    names = [f"V{i}" for i in range(shape[1])]
    X, y = np.resize(np.arange(7.0), shape), np.resize(np.array(labels, object), shape[0])
    return Bunch(data=X, target=y, feature_names=names, categories=dict.fromkeys(categories, "abcdefg"))


def test_a_fetched_set_is_asked_for_once_and_the_benchmarks_find_it(monkeypatch, bench, capsys):
    asked = []
    answers = {
        41082: served((9298, 256), ["1", "10", "2"]),
        37: served((768, 8), ["tested_positive", "tested_negative"]),
        23: served((1473, 9), ["1", "2", "3"], ["V1"]),
    }
    monkeypatch.setattr(
        datasets, "fetch_openml", lambda data_id, **_: asked.append(data_id) or answers[data_id]
    )
    for _ in range(2):
        datasets.main(["pima", "cmc"])
    bench("reproduce table_1")
    out, err = capsys.readouterr()
    assert "| Pima, 90%, RBF |" in out and "bench.datasets usps mnist`" in err
    datasets.main(["usps"])
    assert asked == [37, 23, 41082]
    X_train, X_test, y_train, _ = datasets.raw_split("usps")
    assert (len(X_train), len(X_test), y_train[:3].tolist()) == (7291, 2007, [0, 2, 1])
    assert datasets.read("pima")["y"][:2].tolist() == [1, 0]
    assert np.flatnonzero(datasets.read("tables/cmc")["categorical"]).tolist() == [1]


def test_a_failed_fetch_says_what_to_do_and_leaves_no_file(monkeypatch):
    with pytest.raises(SystemExit, match=r"Could not fetch usps \(no network\).*RTBE_DATA"):
        datasets.main([])
    monkeypatch.setattr(datasets, "fetch_openml", lambda **_: served((768, 9), ["a", "b"]))
    with pytest.raises(SystemExit, match=r"pima was left out: its shape is \(768, 9\)"):
        datasets.main(["pima"])
    assert not datasets.FOLDER.exists()
