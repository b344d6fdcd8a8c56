"""The commands on other programs' files, and on scalers kept apart from their models."""

import gzip
from pathlib import Path

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from ..files.writers import histograms, opencv_svm, svmlight_text, write_liblinear, write_onnx

X, LABELS, VALUES = histograms(2)
SIGNS = np.where(LABELS == 9, 1, -1)


def write_opencv(path):
    pytest.importorskip("cv2")
    opencv_svm("C_SVC", "RBF", X, SIGNS).save("svm.yml")
    path.write_bytes(gzip.compress(Path("svm.yml").read_bytes()))


WRITERS = {
    "OpenCV": write_opencv,
    "SVMlight": lambda path: path.write_text(svmlight_text(SVC(gamma=0.3).fit(X, SIGNS))),
    "LIBLINEAR": lambda path: write_liblinear(path, 1, X, SIGNS, 1),
    "ONNX": lambda path: write_onnx(path, SVC().fit(X, SIGNS), X.astype("f")),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format(shell, name):
    WRITERS[name](Path("model"))
    np.savetxt("new.csv", np.where(np.arange(5) == 2, np.nan, X), delimiter=",")
    np.savetxt("old.csv", np.c_[X, SIGNS], "%g", ",", header="a,b,c,d,e,y", comments="")
    data = ["--data", "old.csv", "--target", "y"] * (name == "LIBLINEAR")
    if data:
        assert "--data" in shell.error("info", "model")
    assert name in shell("info", "model", *data)
    shell("adapt", "model", "-o", "model.rtbe", *data)
    answers = shell.table("predict", "model", "new.csv", *data)
    assert (answers.iloc[:, 0] == SIGNS).mean() > 0.9
    assert answers.equals(shell.table("predict", "model.rtbe", "new.csv"))


def test_pickled_scalers(shell):
    scaler, target = StandardScaler().fit(X), StandardScaler().fit(VALUES[:, np.newaxis])
    svr = SVR(gamma=0.2).fit(scaler.transform(X), target.transform(VALUES[:, np.newaxis]).ravel())
    for name, value in {"scaler.gz": scaler, "target": target, "svr": svr}.items():
        joblib.dump(value, name)
    Path("model").write_text(svmlight_text(svr))
    np.savetxt("new.csv", X, delimiter=",")
    expected = svr.predict(scaler.transform(X))

    words = ["predict", "model", "new.csv", "--task", "regression", "--scale", "scaler.gz"]
    assert "--allow-pickle" in shell.error(*words)
    found = shell.table(*words, "--allow-pickle", "--target-scale", "target").iloc[:, 0]
    assert_allclose(found, expected * target.scale_ + target.mean_, atol=1e-5)
    found = shell.table("predict", "svr", "new.csv", "--scale", "scaler.gz", "--allow-pickle").iloc[:, 0]
    assert_allclose(found, expected, atol=1e-5)
    assert "--scale is for" in shell.error("info", "named.rtbe", "--scale", "scaler.gz", "--allow-pickle")


def test_pmml_is_refused_by_name(shell):
    Path("model.xml").write_text('<PMML version="4.4"/>')
    assert "is PMML" in shell.error("info", "model.xml")
