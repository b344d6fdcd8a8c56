"""ONNX files from skl2onnx, against ONNX Runtime."""

import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, SGDClassifier, SGDOneClassSVM
from sklearn.multiclass import OneVsOneClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, Normalizer, RobustScaler, StandardScaler
from sklearn.svm import SVC, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM

import rtbe

from .writers import histograms, write_onnx

onnx, runtime, skl2onnx = map(pytest.importorskip, ("onnx", "onnxruntime", "skl2onnx"))
helper = onnx.helper
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")

ROWS = (4 * histograms(3, seed=1)[0] + 10).astype(np.float32)


def fitted(*steps, n_classes=0, dtype=np.float32):
    X, labels, values = histograms(max(n_classes, 2))
    X = (4 * X + 10).astype(dtype)
    return make_pipeline(*steps).fit(X, labels if n_classes else values), X


def their_answers(path, feeds):
    session = runtime.InferenceSession(path.read_bytes(), providers=["CPUExecutionProvider"])
    outputs = session.run(None, feeds if isinstance(feeds, dict) else {session.get_inputs()[0].name: feeds})
    return [pd.DataFrame(out).to_numpy() if isinstance(out, list) else out for out in outputs]


def assert_matches(path, model, rows, estimator=None):
    answers, *rest = their_answers(path, rows)
    if not rest:
        assert_allclose(model.predict(rows), answers.ravel(), atol=2e-4)
        return
    scores = model.decision_function(rows).reshape(len(rows), -1)
    is_clear = abs(scores).min(axis=1) > 1e-4
    assert is_clear.mean() > 0.9
    assert_array_equal(model.predict(rows)[is_clear], answers.ravel()[is_clear])
    if hasattr(estimator, "predict_proba"):
        order = np.argsort(model.classes_)
        assert_allclose(model.predict_proba(rows)[:, order], rest[0], atol=2e-4)
    elif estimator is not None:
        assert_allclose(scores, estimator.decision_function(rows).reshape(scores.shape), atol=2e-4)


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid"])
@pytest.mark.parametrize(
    ("kind", "n_classes", "settings"),
    [
        (SVC, 2, {}),
        (SVC, 2, {"probability": True, "random_state": 0}),
        (SVC, 4, {"decision_function_shape": "ovo"}),
        (NuSVC, 3, {"probability": True, "random_state": 0}),
        (SVR, 0, {}),
        (NuSVR, 0, {}),
        (OneClassSVM, 0, {}),
    ],
)
def test_every_svm_and_kernel(tmp_path, kind, n_classes, settings, kernel):
    svm = kind(kernel=kernel, gamma=0.1, coef0=0.2, degree=2, **settings)
    pipeline, X = fitted(
        MinMaxScaler() if kind is OneClassSVM else StandardScaler(), svm, n_classes=n_classes
    )
    path = write_onnx(tmp_path / "model", pipeline, X, options={"zipmap": False} if n_classes == 4 else None)
    assert_matches(path, rtbe.adapt(path), ROWS, pipeline)


@pytest.mark.parametrize(
    ("estimator", "n_classes", "dtype"),
    [
        *((kind(random_state=0), n, "f") for kind in (LinearSVC, LogisticRegression) for n in (2, 4)),
        *((SGDClassifier(alpha=0.1, random_state=0), n, "f") for n in (2, 3)),
        *((LinearSVR(C=0.1, random_state=0), 0, dtype) for dtype in "fd"),
        (SGDOneClassSVM(random_state=0), 0, "f"),
    ],
)
def test_linear_models_need_no_data_behind_a_standard_scaler(tmp_path, estimator, n_classes, dtype):
    pipeline, X = fitted(StandardScaler(), estimator, n_classes=n_classes, dtype=dtype)
    path = write_onnx(tmp_path / "model", pipeline, X)
    model = rtbe.adapt(path)
    assert_matches(path, model, ROWS.astype(dtype), pipeline)
    model.save(tmp_path / "saved")
    holes = np.where(ROWS > 15, np.nan, ROWS)
    assert_array_equal(rtbe.load(tmp_path / "saved").predict(holes), model.predict(holes))


@pytest.mark.parametrize("scaler", [MinMaxScaler(), MaxAbsScaler(), StandardScaler(with_mean=False)])
def test_other_scalers_tell_no_means(tmp_path, scaler):
    pipeline, X = fitted(scaler, LinearSVC(), n_classes=2)
    with pytest.raises(ValueError, match="data="):
        rtbe.adapt(write_onnx(tmp_path / "model", pipeline, X))


@pytest.mark.parametrize("dtype", ["f", "d"])
@pytest.mark.parametrize(
    "steps",
    [
        [],
        [MinMaxScaler(clip=True)],
        [RobustScaler(), MaxAbsScaler()],
        [StandardScaler(with_mean=False), SelectKBest(k=3)],
        [make_column_transformer((MinMaxScaler(), [3, 0]), (StandardScaler(), [4]))],
    ],
)
def test_steps(tmp_path, steps, dtype):
    pipeline, X = fitted(*steps, SVC(), n_classes=3, dtype=dtype)
    path = write_onnx(tmp_path / "model", pipeline, X, options={"zipmap": dtype == "f"})
    assert_matches(path, rtbe.adapt(path), ROWS.astype(dtype))


def test_an_imputer_is_bypassed_and_its_marker_is_a_hole(tmp_path):
    pipeline, X = fitted(SimpleImputer(missing_values=-0.1), StandardScaler(), SVR())
    model = rtbe.adapt(write_onnx(tmp_path / "model", pipeline, X))
    assert model.predict_one([-0.1, 12, 13, 14, 12]) == model.predict_one([None, 12, 13, 14, 12])
    assert "Imputer" in repr(model)


def test_a_frames_columns_and_text_labels(tmp_path):
    frame, labels = pd.DataFrame(ROWS, columns=list("abcde")), np.resize(["no", "s\xed", "?"], len(ROWS))
    steps = make_column_transformer((StandardScaler(), ["e", "b"]), remainder="passthrough")
    path = write_onnx(tmp_path / "model", make_pipeline(steps, SVC()).fit(frame, labels), frame)
    expected = their_answers(path, {name: frame[[name]].to_numpy() for name in frame})[0]
    assert rtbe.adapt(path).predict(frame[list("edcba")]).tolist() == expected.tolist()


def test_an_input_with_no_width_and_a_scaler_kept_apart(tmp_path):
    pipeline, X = fitted(StandardScaler(), SVR())
    types = [("X", skl2onnx.common.data_types.FloatTensorType([None, None]))]
    path = write_onnx(tmp_path / "model", pipeline[-1], X, initial_types=types)
    assert rtbe.adapt(path).n_features_in_ == 5
    model = rtbe.adapt(rtbe.read_model(path, scale=pipeline[0]))
    assert_allclose(model.predict(ROWS), pipeline.predict(ROWS), atol=1e-5)


def write_graph(path, nodes, initializers=(), width=2):
    given, made = (
        helper.make_tensor_value_info(name, 1, [None, n]) for name, n in (("x", width), ("y", None))
    )
    versions = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 1)]
    graph = helper.make_graph(nodes, "graph", [given], [made], initializers)
    path.write_bytes(helper.make_model(graph, opset_imports=versions, ir_version=8).SerializeToString())
    return path


def regressor(given="x", made="y", **attributes):
    attributes = {"coefficients": [1.0, -2.0], "rho": [0.5], "kernel_params": [0.5, 0.0, 0.0]} | attributes
    return helper.make_node("SVMRegressor", [given], [made], domain="ai.onnx.ml", **attributes)


VECTORS = {"n_supports": 2, "support_vectors": [1.0, 2.0, 0.0, -1.0], "kernel_type": "RBF"}
THREE = onnx.numpy_helper.from_array(np.float32([3]), "three")


@pytest.mark.parametrize(
    "nodes",
    [
        [regressor()],
        [regressor(one_class=1, **VECTORS)],
        [
            regressor(made="a", **VECTORS),
            helper.make_node("Mul", ["three", "a"], ["b"]),
            helper.make_node("Sub", ["b", "three"], ["y"]),
        ],
    ],
)
def test_forms_that_other_converters_write(tmp_path, nodes):
    path, rows = (
        write_graph(tmp_path / "model", nodes, [THREE]),
        np.random.default_rng(0).normal(size=(30, 2)).astype("f"),
    )
    assert_matches(path, rtbe.adapt(path, data=(rows, rows[:, 0])), rows)


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([PCA(2), SVC()], "as a PCA does"),
        ([Normalizer(), SVC()], "operator Normalizer"),
        ([RandomForestClassifier(2)], "operator TreeEnsembleClassifier"),
        ([CalibratedClassifierCV(SVC(), cv=2)], "work on the scores of SVMClassifier"),
        ([OneVsOneClassifier(SVC())], "operator Concat"),
    ],
)
def test_other_graphs_are_refused_by_name(tmp_path, steps, message):
    with pytest.raises(ValueError, match=message):
        rtbe.read_model(write_onnx(tmp_path / "model", *fitted(*steps, n_classes=3)))


def test_several_targets_are_refused(tmp_path):
    with pytest.raises(ValueError, match="several targets"):
        rtbe.read_model(write_onnx(tmp_path / "model", LinearRegression().fit(ROWS, ROWS[:, :2]), ROWS))


def test_a_tensor_in_another_file_is_not_read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "weights").write_bytes(THREE.raw_data)
    tensor = onnx.TensorProto(name="three", dims=[1], data_type=1, data_location=1)
    tensor.external_data.add(key="location", value="weights")
    nodes = [helper.make_node("Mul", ["x", "three"], ["a"]), regressor("a")]
    with pytest.raises(ValueError, match="in another file"):
        rtbe.read_model(write_graph(tmp_path / "model", nodes, [tensor]))


def test_damage_is_named(tmp_path, write):
    path = tmp_path / "graph"
    with pytest.raises(ValueError, match=r"SVMRegressor.*support_vectors has 4 numbers, not 6"):
        rtbe.read_model(write_graph(path, [regressor(**VECTORS)], width=3))
    with pytest.raises(ValueError, match="truncated"):
        rtbe.read_model(write(path.read_bytes()[:-40]))
    with pytest.raises(ValueError, match="pass n_features=900000"):
        rtbe.read_model(write_graph(path, [regressor()], width=900_000))
    doublings = [helper.make_node("Concat", ["x" * i] * 2, ["x" * (i + 1)], axis=1) for i in range(1, 60)]
    with pytest.raises(ValueError, match="far more features"):
        rtbe.read_model(write_graph(path, [*doublings, regressor("x" * 60)]))


def test_without_the_extra(tmp_path, monkeypatch):
    path = write_graph(tmp_path / "model", [regressor()])
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ImportError, match=r"rtbe\[onnx\]"):
        rtbe.read_model(path)
