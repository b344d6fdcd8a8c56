"""A row with nothing present has one answer, although its classes often tie."""

import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.impute import SimpleImputer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import rtbe

from ..device.headers import Compiled
from .samples import KERNELS, blobs, with_holes

X, Y = blobs(4)
EMPTY = np.full(6, np.nan)
SOURCES = {
    "pairs": lambda kernel: SVC(kernel=kernel, C=0.03, coef0=0.3),
    "the rest": lambda kernel: OneVsRestClassifier(SVC(kernel=kernel, C=3, coef0=0.3)),
    "indicators": lambda kernel: make_pipeline(
        SimpleImputer(add_indicator=True), SOURCES["the rest"](kernel)
    ),
}


def fitted(source, kernel):
    return SOURCES[source](kernel).fit(with_holes(X) if source == "indicators" else X, Y)


def assert_one_answer(model):
    holed = np.resize(with_holes(X[:12]), X.shape)  # few masks, since "retrain" fits an SVM for each
    rows = np.where(np.arange(len(X))[:, np.newaxis] % 3, holed, np.nan)
    for batch in np.tile(EMPTY, (40, 1)), rows:
        is_empty = np.isnan(batch).all(axis=1)
        assert set(model.predict(batch)[is_empty]) == {model.predict_one(EMPTY)}
        assert set(model.risk(batch)[is_empty]) == {model.decide(EMPTY)[1]}
        assert (model.decision_function(batch)[is_empty] == model.decision_function([EMPTY])).all()


@pytest.mark.parametrize("strategy", rtbe.options.STRATEGIES)
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("source", SOURCES)
def test_alone_and_in_a_batch(source, kernel, strategy):
    model = fitted(source, kernel)
    for options in {}, {"loss": "squared", "dtype": "float32", "priors": [0.25] * 4}:
        assert_one_answer(rtbe.adapt(model, strategy=strategy, learned_missing=False, **options))


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
@pytest.mark.parametrize("strategy", ["auto", "mean", "zero"])
def test_through_the_callback(strategy):
    source = MLPClassifier(max_iter=5, random_state=0).fit(X, Y)
    assert_one_answer(rtbe.adapt(source, strategy=strategy, data=(X, Y)))


@pytest.mark.skipif(not (shutil.which("gcc") and shutil.which("g++")), reason="no gcc and g++")
@pytest.mark.parametrize(
    ("loss", "dtype"), [("zero_one", "float64"), ("squared", "float64"), ("absolute", "float32")]
)
@pytest.mark.parametrize("source", SOURCES)
def test_in_c(source, loss, dtype, tmp_path):
    model = rtbe.adapt(fitted(source, "rbf"), strategy="rtbe", loss=loss, dtype=dtype, priors=[0.25] * 4)
    rows = np.array([EMPTY, X[0], EMPTY, X[1]])
    labels, risks, scores = Compiled(model, tmp_path, dtype).run(rows)
    assert_array_equal(labels, model.predict(rows))
    assert_array_equal(risks, model.mask_risk(rows))
    assert_allclose(scores, model.decision_function(rows), atol=1e-4)
