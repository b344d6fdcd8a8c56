"""The example of docs/compiled.md, compiled and run."""

import importlib
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import SVR

import rtbe
from rtbe.compiled import RowPredictor

from .samples import classifier, with_holes

PROBE = """

def answer(model, const double[::1] row):
    cdef Answer answer
    cdef RowPredictor predictor = RowPredictor(model)
    return predictor.predict(&row[0], &answer), answer.index, answer.value
"""


def test_the_documented_example(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "compiled.md").read_text()
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL))
    (tmp_path / "alarms.pyx").write_text(blocks["cython"] + PROBE)
    (tmp_path / "setup.py").write_text(blocks["py"])
    monkeypatch.setenv("CFLAGS", "-O0")
    monkeypatch.setenv("PYTHONPATH", rtbe.get_include())
    subprocess.run([sys.executable, "setup.py", "-q", "build_ext", "-i"], cwd=tmp_path, check=True)
    monkeypatch.syspath_prepend(tmp_path)
    alarms = importlib.import_module("alarms")

    svm, X, y = classifier()
    rows, regressor = with_holes(X), rtbe.adapt(SVR(kernel="poly").fit(X, y))
    forest = RandomForestClassifier(5, random_state=0).fit(X, y)
    for model in rtbe.adapt(svm), rtbe.adapt(svm, strategy="rtbe"), rtbe.adapt(forest):
        assert 0 < alarms.count_doubtful(model, rows, 0.2) == (model.risk(rows) > 0.2).sum() < len(rows)
        assert [alarms.answer(model, row)[1] for row in rows] == model.predict(rows).tolist()
    assert alarms.answer(regressor, rows[0])[::2] == (0, regressor.predict_one(rows[0]))
    assert [alarms.answer(regressor, np.full(6, value))[0] for value in (np.inf, 1e200)] == [1, 2]


def test_handles_refuse_models_that_need_python():
    svm, X, _ = classifier()
    for model in rtbe.adapt(svm, strategy="retrain"), svm:
        with pytest.raises(TypeError, match="without Python"):
            RowPredictor(model)
    assert RowPredictor(rtbe.adapt(svm)).encode(tuple(X[0])).tolist() == X[0].tolist()
