"""LIBSVM's dialects, and the files and scalers that go beside a model."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import rtbe

from ..core.test_libsvm import MODEL, ROWS, assert_matches_libsvm
from .writers import ORFEO, SCALINGS

POLYNOMIAL = MODEL.replace("rbf\n", "polynomial\ndegree 2\ncoef0 1\n")
LINEAR = MODEL.replace("rbf\ngamma 0.5", "linear")
REGRESSION = MODEL.replace("c_svc", "epsilon_svr").replace("label 5 2\nnr_sv 2 1\n", "")


@pytest.mark.parametrize(
    ("plain", "dialect"),
    [
        (LINEAR, LINEAR.replace("SV\n", "coef \n1.5 -0.25 -0.25 \nSV \n")),
        (LINEAR, LINEAR.replace("SV\n", "coef \n\nSV \n")),
        (
            POLYNOMIAL,
            POLYNOMIAL.replace("c_svc", "C_SVC").replace("polynomial", "POLY").replace("5\n", "5\r\n"),
        ),
        (REGRESSION, REGRESSION.replace("epsilon_svr", "EPSILON_SVR").replace("rbf", "RBF")),
    ],
    ids=["ThunderSVM", "ThunderSVM, no sums", "SVM.NET", "SVM.NET, regression"],
)
def test_dialects(write, plain, dialect):
    assert_matches_libsvm(write(plain, "plain"), rtbe.adapt(write(dialect)), ROWS)


@pytest.mark.parametrize("text", SCALINGS.values(), ids=SCALINGS)
def test_each_kind_of_scale_file(write, text):
    model = rtbe.adapt(rtbe.read_model(write(MODEL), scale=write(text, "scale")))
    assert_matches_libsvm(write(MODEL), model, ROWS, raw=ROWS * [2, 4, 0.5] + [10, -3, 0])


def test_a_feature_with_no_spread_is_zero(write):
    model = rtbe.adapt(rtbe.read_model(write(MODEL), scale=write("0 1\n5 0\n0 1\n", "scale")))
    assert_matches_libsvm(write(MODEL), model, ROWS * [1, 0, 1], raw=ROWS)


def test_a_fitted_scaler_brings_its_names(write):
    frame = pd.DataFrame(3 * ROWS + 7, columns=list("abc"))
    steps = make_pipeline(SimpleImputer(), MinMaxScaler((-1, 1))).fit(frame)
    model, plain = rtbe.adapt(rtbe.read_model(write(MODEL), scale=steps)), rtbe.adapt(write(MODEL))
    assert_allclose(
        model.decision_function(frame[list("cab")]), plain.decision_function(steps.transform(frame))
    )
    for scaler, message in [
        (PCA().fit(frame), "one column at a time"),
        (StandardScaler(), "not fitted"),
        (StandardScaler().fit(ROWS[:, :2]), "need 3 features, but the scaling gives 2"),
        ([1, 2, 3], "not list"),
    ]:
        with pytest.raises(ValueError, match=message):
            rtbe.read_model(write(MODEL), scale=scaler)


def test_a_scaled_target(write):
    path = write(REGRESSION)
    expected = 20 + 6 * rtbe.adapt(path).predict(ROWS)
    ranges = write("y\n-1 1\n14 26\nx\n0 1\n1 0 1\n", "range")
    for scale in write("20 6\n", "yscale"), ranges, StandardScaler().fit([[14], [26]]):
        assert_allclose(rtbe.adapt(rtbe.read_model(path, target_scale=scale)).predict(ROWS), expected)
    with pytest.raises(ValueError, match="one column"):
        rtbe.read_model(path, target_scale=write("20 6\n1 2\n", "yscale"))
    with pytest.raises(ValueError, match="is for regression"):
        rtbe.read_model(write(MODEL), target_scale=ranges)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("10 2\n-3 4\n", "scaling gives 2. It needs every column"),
        ("10 2\n-3\n0 1\n", "line 2: expected 2 numbers"),
        ("10 2\n-3 -4\n0 1\n", "negative"),
        ("10,5 2\n", "line 1: expected a number"),
        ("4\n10 2\n-3 4\n", "truncated"),
        ("", "expected an svm-scale range file"),
        (MODEL, "expected an svm-scale range file"),
        (ORFEO.replace("stddev", "max"), "lacks"),
        (b"\x80\x04", "is a pickle"),
    ],
    ids=range(9),
)
def test_a_wrong_scale_file_is_named(write, text, message):
    with pytest.raises(ValueError, match=message):
        rtbe.read_model(write(MODEL), scale=write(text, "scale"))


def test_rs_own_answers(formats):
    folder = formats / "e1071"
    for name, options in ("iris", {}), ("cars", {"target_scale": folder / "cars.yscale"}):
        table = pd.read_csv(folder / f"{name}.csv").to_numpy(float)
        model = rtbe.adapt(rtbe.read_model(folder / f"{name}.svm", scale=folder / f"{name}.scale", **options))
        ours = model.predict(table[:, :-1])
        if name == "iris":
            assert_array_equal(ours, table[:, -1])
        assert_allclose(ours, table[:, -1], atol=1e-6)


def test_real_centres_and_scales(formats):
    rng, openms = np.random.default_rng(0), formats.parent / "libsvm" / "openms" / "MetaboliteIsoModelNoised2"
    orfeo = [[239.519, 332.767, 210.884, 388.449], [39.1969, 69.9943, 73.3332, 158.545]]
    for path, scale, table in [
        (formats / "e1071/one.svm", formats / "e1071/one.scale", None),
        (openms.with_suffix(".svm"), openms.with_suffix(".scale"), None),
        (formats / "otb_qb1/clsvmModelQB1.svm", formats / "otb_qb1/clImageStatisticsQB1.xml", orfeo),
    ]:
        (centres, spreads), rows = table or np.loadtxt(scale).T, rng.normal(size=(30, 4))
        assert_matches_libsvm(
            path, rtbe.adapt(rtbe.read_model(path, scale=scale)), rows, raw=centres + rows * spreads
        )
