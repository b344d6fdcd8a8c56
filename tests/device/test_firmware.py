"""The example firmware, run on an emulated Cortex-M4."""

import runpy
import subprocess
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.decomposition import PCA
from sklearn.ensemble import StackingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PowerTransformer, StandardScaler
from sklearn.svm import SVC, SVR

import rtbe
from rtbe.completion import method

from .headers import linked_sizes, needs, problem, with_holes

pytestmark = needs("arm-none-eabi-gcc", "qemu-system-arm", "make")
emulate = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "cortex-m4" / "run.py"))["emulate"]


def assert_fits(footprint, folder, run, n_columns, itemsize):
    flash, workspace = linked_sizes(folder)
    assert footprint.tables < flash <= footprint.flash < footprint.tables + 2 * (flash - footprint.tables)
    assert workspace == footprint.workspace < run.ram - n_columns * itemsize <= footprint.ram


def test_breast_cancer_gets_pythons_answers_in_64k_of_flash_and_16k_of_ram(tmp_path):
    X, y = load_breast_cancer(return_X_y=True)
    source = make_pipeline(StandardScaler(), SVC(C=10)).fit(X[::2], y[::2])
    footprint = rtbe.adapt(source, dtype="float32").export_c(tmp_path / "model.h")
    rows = np.repeat(np.where(np.random.default_rng(0).random(X.shape) < 0.3, np.nan, X)[1::2], 2, axis=0)
    rows[-2], rows[-1, 0] = np.nan, np.inf
    run = emulate(tmp_path / "model.h", rows.astype(np.float32), flash="64K", ram="16K")

    labels, risks = rtbe.adapt(source).answer(rows[:-1])
    np.testing.assert_array_equal(run.answers, [*labels, -1])
    np.testing.assert_allclose(run.doubts, [*risks, np.nan], atol=1e-3)
    assert_fits(footprint, tmp_path, run, 30, 4)
    new, seen = run.instructions[:-2].reshape(-1, 2).T
    assert 3 * source[-1].support_vectors_.size < seen.min() and (2 * seen < new).all()


@pytest.mark.parametrize(("step", "loss"), [(PCA(5), -1), ("passthrough", np.inf)], ids=["draws", "the mean"])
def test_a_regression(step, loss, tmp_path, monkeypatch):
    monkeypatch.setattr(method, "TOLERATED_LOSS", loss)
    X, y = problem(0)
    model = rtbe.adapt(make_pipeline(StandardScaler(), step, SVR()).fit(X[:100], y[:100]), dtype="float32")
    footprint, rows = model.export_c(tmp_path / "model.h"), with_holes(X[160:])
    run = emulate(tmp_path / "model.h", rows.astype(np.float32))
    np.testing.assert_allclose([run.answers, run.doubts], model.answer(rows), rtol=1e-5, atol=1e-3)
    assert_fits(footprint, tmp_path, run, 7, 4)


def test_the_most_code_that_a_header_can_have_in_float64(tmp_path):
    X, y = problem(3)
    members = [(kernel, SVC(kernel=kernel)) for kernel in ("rbf", "sigmoid", "poly")]
    stack = StackingClassifier([*members, ("linear", LogisticRegression())], cv=2)
    model = rtbe.adapt(make_pipeline(PowerTransformer(), stack).fit(X[:40], y[:40]))
    model, rows = model.calibrate(X[100:120], y[100:120]), with_holes(X[160:180])[::4]
    footprint = model.export_c(tmp_path / "model.h")
    run = emulate(tmp_path / "model.h", rows, flash="128K")
    np.testing.assert_allclose([run.answers, run.doubts], model.answer(rows), atol=1e-6)
    assert_fits(footprint, tmp_path, run, 7, 8)

    with pytest.raises(subprocess.CalledProcessError):  # the firmware notices a stack that is too small
        emulate(tmp_path / "model.h", rows, flash="128K", stack=256)
