"""Boosters and their files: in Python and in the command, whole and damaged."""

import gzip
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

import rtbe
from rtbe.sources.files import content
from rtbe.sources.trees import isolation

from ..deploy.conftest import Shell
from .models import lgb, lightgbm, table, targets, xgb, xgboost

pytestmark = pytest.mark.usefixtures("hasty")
X, TOTAL = table()
ROWS = pd.DataFrame(X, columns=["a", "b", "c (in m)", "d", "e"]).assign(
    f=pd.Categorical(np.where(TOTAL > 1, "u", "v"))
)
Y = targets(TOTAL, "two")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """Each file, with its Booster and that one's probabilities."""
    folder = tmp_path_factory.mktemp("boosters")
    light = lightgbm.train({"objective": "binary", "verbose": -1}, lightgbm.Dataset(ROWS, Y), 10)
    matrix = xgboost.DMatrix(ROWS, Y, enable_categorical=True)
    extreme = xgboost.train({"objective": "binary:logistic", "nthread": 1}, matrix, 10)
    found = {"txt": (light, light.predict(ROWS))} | dict.fromkeys(
        ["json", "ubj"], (extreme, extreme.predict(matrix))
    )
    for suffix, (booster, _) in found.items():
        booster.save_model(folder / f"model.{suffix}")
    return {suffix: (folder / f"model.{suffix}", *own) for suffix, own in found.items()}


@pytest.mark.parametrize("suffix", ["txt", "json", "ubj"])
def test_a_booster_and_its_file_need_no_data(saved, suffix):
    path, booster, expected = saved[suffix]
    for source in path, booster:
        model = rtbe.adapt(source)
        np.testing.assert_allclose(model.predict_proba(ROWS[ROWS.columns[::-1]])[:, 1], expected, atol=1e-6)
        assert model.predict_one(ROWS.iloc[0].to_dict()) == (expected[0] > 0.5)


def test_a_file_as_windows_saves_it_and_packed(saved, tmp_path):
    path, _, expected = saved["txt"]
    (tmp_path / "model").write_bytes(
        gzip.compress(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    )
    np.testing.assert_allclose(rtbe.adapt(tmp_path / "model").predict_proba(ROWS)[:, 1], expected)


def test_the_command_takes_a_file_and_what_it_saves_needs_only_numpy(saved, tmp_path):
    (path, _, expected), shell, table_ = saved["ubj"], Shell(), tmp_path / "rows.csv"
    ROWS.to_csv(table_, index=False)
    np.testing.assert_array_equal(shell.table("predict", path, table_).label, expected > 0.5)
    shell("adapt", path, "--data", table_, "-o", tmp_path / "model.rtbe")
    program = (
        "import sys; sys.modules.update(dict.fromkeys('scipy sklearn treelite xgboost pandas'.split()));"
        "import rtbe; print(rtbe.load(sys.argv[1]).decide([1, None, 1e6, None, 0, 'u']))"
    )
    printed = subprocess.check_output([sys.executable, "-c", program, tmp_path / "model.rtbe"], text=True)
    assert printed.strip() == str(rtbe.load(tmp_path / "model.rtbe").decide([1, None, 1e6, None, 0, "u"]))


@pytest.mark.parametrize(
    ("suffix", "old", "new"),
    [
        ("txt", b"end of trees", b""),
        ("txt", b"end of parameters", b""),
        ("txt", b"left_child=1", b"left_child=0"),  # a circle
        ("txt", b"left_child=1", b"left_child=2000000000"),
        ("txt", b"num_leaves=", b"num_leaves=99999999"),
        ("json", b'"left_children":[1', b'"left_children":[0'),
        ("json", b'"num_feature":"6"', b'"num_feature":"2000000000"'),
        ("json", b"}", b""),
        ("ubj", b"[$d#L\0\0\0\0", b"[$d#L\0\0\1\0"),
    ],
)
def test_a_damaged_file_is_refused(saved, tmp_path, suffix, old, new):
    whole = saved[suffix][0].read_bytes()
    assert old in whole
    (tmp_path / "model").write_bytes(whole.replace(old, new))
    with pytest.raises(ValueError, match=r"model: it is (truncated or )?damaged"):
        rtbe.read_model(tmp_path / "model")


def test_a_file_that_is_too_large_or_too_slow_is_refused(saved, monkeypatch):
    monkeypatch.setattr(isolation, "SECONDS", 0)
    monkeypatch.setattr(isolation, "SECONDS_PER_MB", 0)
    with pytest.raises(ValueError, match="did not end"):
        rtbe.read_model(saved["txt"][0])
    monkeypatch.setattr(content, "MAX_BYTES", 100)
    with pytest.raises(ValueError, match="larger than the limit"):
        rtbe.read_model(saved["txt"][0])


def test_without_the_extra_the_error_names_it(saved, monkeypatch):
    monkeypatch.setitem(sys.modules, "treelite", None)
    with pytest.raises(ValueError, match="'trees' extra"):
        rtbe.adapt(saved["txt"][1])


def test_linear_leaves_are_not_taken_for_constants():
    with pytest.raises(ValueError, match="linear leaves"):
        rtbe.adapt(lgb(linear_tree=True).fit(X, Y).booster_)


VALUES, LABELS = np.c_[TOTAL, X[:, 0] ** 2, -X[:, 1]], np.c_[Y, X[:, 0] > 1]


@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        (xgb("Regressor"), VALUES),
        (xgb("Regressor", multi_strategy="multi_output_tree"), VALUES),
        (xgb("Regressor", objective="reg:quantileerror", quantile_alpha=[0.1, 0.9]), TOTAL),
        (xgb(), LABELS),
        (RandomForestRegressor(4, random_state=0), VALUES),
        (RandomForestClassifier(4, random_state=0), np.c_[Y, targets(TOTAL, "three")]),
    ],
)
def test_several_outputs(estimator, y, tmp_path):
    source = estimator.fit(X, y)
    for given in (source, source.get_booster()) if hasattr(source, "get_booster") else (source,):
        rtbe.adapt(given).save(tmp_path / "model.rtbe")
        model = rtbe.load(tmp_path / "model.rtbe")
        np.testing.assert_allclose(model.predict(X), source.predict(X), 1e-6, 1e-6)
        assert np.isfinite(model.predict(np.where(np.eye(5), np.nan, X[:5]))).all()
