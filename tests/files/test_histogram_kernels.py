"""The chi-square and intersection kernels, which only OpenCV's files bring."""

import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rtbe
from rtbe.options import STRATEGIES
from tests.rounding import ESTIMATED

from ..device.headers import Compiled, assert_same_answers, with_holes
from .writers import histograms, opencv_svm

cv2 = pytest.importorskip("cv2")

X, LABELS, _ = histograms(3, width=7)
ROWS, TRUTH, _ = histograms(3, width=7, seed=1)


@pytest.fixture(params=["CHI2", "INTER"])
def path(request, tmp_path):
    opencv_svm("C_SVC", request.param, X, LABELS).save(str(tmp_path / "svm.yml"))
    return tmp_path / "svm.yml"


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_every_strategy(path, strategy):
    model, holes = (
        rtbe.adapt(path, strategy=strategy),
        np.where(np.eye(7, dtype=bool)[np.arange(120) % 7], np.nan, ROWS),
    )
    assert (model.predict(holes) == TRUTH).mean() > 0.8
    assert_allclose(
        [model.decision_function([row])[0] for row in holes[:7]],
        model.decision_function(holes)[:7],
        atol=ESTIMATED if strategy in ("conditional", "average") else 1e-9,
    )
    assert model.mask_risk([[np.nan] * 7])[0] > model.mask_risk(holes[:7]).max()
    assert len(model.next_features([None, 1, None, 1, 0, 1, 1])) == 2


def test_negative_values_are_scored_as_opencv_scores_them(path):
    X, labels, _ = histograms(2)
    svm = opencv_svm("C_SVC", "CHI2" if "CHI2" in path.read_text() else "INTER", X, labels)
    svm.save(str(path))
    rows = (X - 0.3).astype(np.float32)
    theirs = svm.predict(rows, flags=cv2.ml.STAT_MODEL_RAW_OUTPUT)[1].ravel()
    assert_allclose(rtbe.adapt(path).decision_function(rows), theirs, rtol=2e-3, atol=1e-4)


def test_no_completion_is_negative(path):
    scorer = rtbe.read_model(path).make_scorer("float64")
    assert scorer.snapped([[-1, -1, 2, 0, 0, 0, 0]], [True, False] + [True] * 5)[0, :3].tolist() == [0, -1, 2]


def test_a_transform_is_refused_by_name(path):
    with pytest.raises(ValueError, match=r"chi_square|intersection"):
        rtbe.adapt(path, strategy="rtbe").for_transform(np.ones((2, 7)))


@pytest.mark.skipif(not (shutil.which("gcc") and shutil.which("g++")), reason="no gcc and g++")
@pytest.mark.parametrize("strategy", ["conditional", "rtbe"])
def test_the_c_header(path, strategy, tmp_path):
    model, rows = rtbe.adapt(path, strategy=strategy), with_holes(ROWS)
    assert_same_answers(model, rows, Compiled(model, tmp_path))


def test_the_evaluation_refits_with_the_same_kernel(path):
    mask = np.arange(7) > 1
    result = rtbe.evaluation.sweep(path, ROWS, TRUTH, {"one": mask}, strategies="refit", train=(X, LABELS))
    svm = opencv_svm("C_SVC", "CHI2" if "CHI2" in path.read_text() else "INTER", X[:, mask], LABELS)
    theirs = svm.predict(np.ascontiguousarray(ROWS[:, mask], np.float32))[1].ravel()
    assert (result.outcomes().predicted == theirs).mean() > 0.98
