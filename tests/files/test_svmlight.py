"""SVMlight's files. It has no package, so scikit-learn's SVMs are written in its format."""

import io

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_svmlight_file
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC, SVR

import rtbe

from .writers import histograms, svmlight_text

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

X, LABELS, VALUES = histograms(2)
Y = np.where(LABELS == 9, 1, -1)
SVM = SVC(gamma=0.3).fit(X, Y)
MODEL = svmlight_text(SVM)


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid"])
def test_every_kernel(write, kernel):
    settings = {"kernel": kernel, "gamma": 0.1, "coef0": 0.2, "degree": 2, "C": 5}
    svc, svr = SVC(**settings).fit(X, Y), SVR(**settings).fit(X, 5 * VALUES)
    model = rtbe.adapt(write(svmlight_text(svc)))
    assert_allclose(model.decision_function(X), svc.decision_function(X), atol=1e-5)
    assert_array_equal(model.predict(X), svc.predict(X))

    path = write(svmlight_text(svr))
    assert_allclose(
        rtbe.adapt(rtbe.read_model(path, task="regression")).predict(X), svr.predict(X), atol=1e-5
    )
    with pytest.raises(ValueError, match=r"task=.regression. for a regression"):
        rtbe.read_model(path)
    assert rtbe.read_model(path, task="classification").classes.tolist() == [1, -1]


def test_a_real_file(formats):
    path = formats / "svmlight_allopred" / "svm_model.txt"
    vectors, weights = load_svmlight_file(io.BytesIO(path.read_bytes().split(b"\n", 11)[-1]))
    rows, model = vectors[::20].toarray() * 1.1, rtbe.adapt(path)
    assert len(weights) == 1520
    assert_allclose(
        model.decision_function(rows), rbf_kernel(rows, vectors, 1e-4) @ weights + 0.95992754, atol=1e-9
    )


def test_a_wide_model_stays_sparse(write):
    rng = np.random.default_rng(0)
    rows = sparse.random(300, 200_000, 1e-3, "csr", random_state=rng) + sparse.csr_matrix(
        (rng.normal(size=300), (np.arange(300), np.zeros(300, int))), (300, 200_000)
    )
    svc = SVC(gamma=0.05).fit(rows, np.where(rows[:, 0].toarray().ravel() > 0, 1, -1))
    source, some = rtbe.read_model(write(svmlight_text(svc))), rows[:5].toarray()
    assert source.is_sparse
    assert_allclose(rtbe.adapt(source).decision_function(some), svc.decision_function(some), atol=1e-5)


def test_comments_and_the_kernel_numbers_of_version_6_20(write):
    header, _, vectors = MODEL.partition("alpha*y)\n")
    vectors = "".join(line.replace(" ", " qid:0 ", 1) + "caf\xe9 # 1:2\n" for line in vectors.splitlines())
    model = rtbe.adapt(write(f"{header}alpha*y)\n{vectors}".encode("latin-1")))
    assert_allclose(model.decision_function(X), SVM.decision_function(X), atol=1e-5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MODEL[: MODEL.index("empty")], "line 6: the file ends inside its header"),
        (MODEL[: MODEL.rindex("#\n", 0, -3) + 2], "support vectors.*truncated"),
        (MODEL.replace("2 # kernel type", "4 # kernel type"), "line 2: the kernel type is 4"),
        (MODEL.replace("5 # highest", "9999999 # highest"), "line 8.*limits"),
        (MODEL.replace("5 # highest", "999999 # highest"), "pass n_features=999999"),
        (MODEL.replace(" 1:", " 0:"), "from 1 or more"),
        (
            MODEL.replace("documents \n", "documents \n0.5 # sigmoid parameter A\n"),
            "line 10.*not from SVMlight",
        ),
    ],
    ids=range(7),
)
def test_damage_is_named(write, text, message):
    with pytest.raises(ValueError, match=message):
        rtbe.read_model(write(text))


NORMAL = np.array([0.02, -0.5, 1.5, 0.3])
SUMMED = {
    "SVMrank": "SVM-light Version V6.20\n0 # kernel type\n3 # kernel parameter -d\n1 # kernel parameter -g\n"
    "1 # kernel parameter -s\n1 # kernel parameter -r\nempty# kernel parameter -u\n"
    "5 # highest feature index\n8 # number of training documents\n2 # number of support vectors plus 1\n"
    "0 # threshold b, each following line is a SV (starting with alpha*y)\n1 1:0.02 2:-0.5 3:1.5 4:0.3 #\n",
    "LIBSVM": "svm_type epsilon_svr\nkernel_type linear\nnr_class 2\ntotal_sv 1\nrho 0\nSV\n"
    "2 1:0.01 2:-0.25 3:0.75 4:0.15\n",
}


@pytest.mark.parametrize("text", SUMMED.values(), ids=SUMMED)
def test_a_weight_vector_is_not_taken_for_a_row(write, text):
    rng = np.random.default_rng(0)
    rows = 10 + 2 * rng.normal(size=(400, 1)) + rng.normal(size=(400, 4)) / 2
    source = rtbe.read_model(write(text), task="regression", n_features=4)
    with pytest.raises(ValueError, match=r"linear model.*data="):
        rtbe.adapt(source)
    model, rows = rtbe.adapt(source, data=(rows[:200], None)), rows[200:]
    assert_allclose(model.predict(rows), rows @ NORMAL)
    values, stds = model.predict(np.where([0, 0, 1, 0], np.nan, rows), return_std=True)
    error = np.sqrt(np.mean((values - rows @ NORMAL) ** 2))
    assert error < 1.5 and 0.5 < stds.mean() / error < 2  # the column's mean would err by 3


def test_a_weight_vector_does_not_say_that_it_classifies(write):
    path = write(SUMMED["SVMrank"].replace("0 # threshold", "0.5 # threshold"))
    with pytest.raises(ValueError, match="does not say what its model does"):
        rtbe.read_model(path)
    source = rtbe.read_model(path, task="classification")
    rows = np.random.default_rng(0).normal(size=(50, 5))
    labels = rtbe.adapt(source, data=(rows, None)).predict(rows)
    assert_array_equal(labels, np.sign(rows[:, :4] @ NORMAL - 0.5))
