"""What fuzzing found. A saved file here is a valid one, edited and sealed again."""

import json
from contextlib import suppress

import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.multiclass import OneVsOneClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR, OneClassSVM

import rtbe
from rtbe.scorers.machine import Machine
from rtbe.storage import archive

X, Y = np.random.default_rng(0).normal(size=(18, 3)).round(2), np.arange(18) % 3
CUBIC = (
    "svm_type epsilon_svr\nkernel_type polynomial\ndegree 3\ngamma 1\ncoef0 0\ntotal_sv 2\nrho 0\nSV\n1 1:1\n"
)


@pytest.fixture
def edited(tmp_path):
    def load(source, edit, y=Y, **options):
        path = tmp_path / "model.npz"
        rtbe.adapt(source.fit(X, y), **options).save(path, keep_rows=True)
        with np.load(path) as file:
            arrays = {name: file[name] for name in file if name != "checksum"}
        metadata = json.loads(arrays["metadata"].tobytes())
        edit(metadata, arrays)
        arrays["metadata"] = np.frombuffer(json.dumps(metadata).encode(), np.uint8)
        np.savez(path, checksum=archive.checksum(arrays), **arrays)
        return rtbe.load(path)

    return load


@pytest.mark.parametrize(
    "name", [*(f"scorer.{name}" for name in Machine.saved_floats), "head.class_weights", "data.rows"]
)
def test_a_huge_value_is_refused_before_it_makes_nan(edited, name):
    with pytest.raises(
        ValueError, match=f"{name.partition('.')[2]} is not finite, or is past|data do not fit"
    ):
        edited(OneVsOneClassifier(SVC()), lambda _, arrays: arrays[name].fill(1.7e308), data=(X, Y))


def test_a_calibration_curve_must_give_probabilities(edited):
    def edit(metadata, arrays):
        metadata["head"]["link"]["curves"][0][1][0] = 7.0

    with pytest.raises(ValueError, match="its probabilities do not fit"):
        edited(CalibratedClassifierCV(SVC(), method="isotonic", ensemble=False, cv=2), edit)


def test_retraining_ends_whatever_the_cost(edited):
    model = edited(
        SVC(kernel="linear"), lambda _, arrays: arrays["head.class_weights"].fill(1e99), strategy="retrain"
    )
    with pytest.warns(ConvergenceWarning):
        assert model.predict_one([1, 1, np.nan]) in Y


def test_a_small_file_cannot_ask_for_a_vector_for_each_of_very_many_outputs(edited):
    def edit(metadata, arrays):
        metadata["head"]["classes"]["labels"] = list(range(1000))
        metadata["features"] *= 400
        arrays["head.class_weights"] = np.ones(1000)

    with pytest.raises(ValueError, match="a vector for each of its outputs"):
        edited(SVC(kernel="linear"), edit)


@pytest.mark.parametrize(("value", "dtype"), [("1e40", "float64"), ("1e9", "float32")])
def test_scores_that_would_overflow_are_refused(tmp_path, value, dtype):
    (tmp_path / "model").write_text(f"{CUBIC}-1 1:{value}\n")
    with pytest.raises(ValueError, match=f"too large for {dtype}"):
        rtbe.adapt(tmp_path / "model", dtype=dtype)


def test_one_high_index_does_not_fill_the_memory(tmp_path):
    (tmp_path / "model").write_text(f"{CUBIC}-1 40000:1\n")
    with pytest.raises(ValueError, match="pass n_features=40000"):
        rtbe.read_model(tmp_path / "model")
    assert rtbe.read_model(tmp_path / "model", n_features=40000).support_vectors.shape == (2, 40000)


def out_of_range(array):
    return np.full(array.shape, np.inf if array.dtype.kind == "f" else -1)


@pytest.mark.parametrize("damage", [out_of_range, lambda array: np.resize(array, array.size + 1), None])
@pytest.mark.parametrize(
    "source", [make_pipeline(StandardScaler(), PCA(2), SVC()), SVR(), OneClassSVM()], ids=repr
)
def test_every_fitted_array_is_checked(tmp_path, source, damage):
    """One that is absent may be learned again."""
    rtbe.adapt(source.fit(X, Y)).save(path := tmp_path / "model")
    with np.load(path) as file:
        arrays = {name: file[name] for name in file if name != "checksum"}
    names = [name for name, array in arrays.items() if name.startswith(("fitted.", "kept.")) and array.size]
    assert len(names) > 20
    for name in names:
        changed = {other: array for other, array in arrays.items() if other != name}
        with open(path, "wb") as file:
            archive.write(changed | {name: damage(arrays[name])} if damage else changed, file)
        with pytest.raises(ValueError, match="model") if damage else suppress(ValueError):
            assert np.isfinite(rtbe.load(path).answer([[np.nan, 1, np.nan]])).all(), name


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"@fitted.weights": ["float64", 10**9, 2, 5]}, "cannot be loaded"),
        ({"@fitted.weights": ["float64", 0, -1]}, "negative size"),
        ({"@fitted.weights": ["float64", 0, 1, 5]}, "'weights' does not fit"),
        ({"@scorer.biases": ["complex128", 0, 1]}, "absent or malformed"),
        ({"columns": [{}] * 4}, "do not belong together"),
    ],
)
def test_each_of_several_outputs_is_checked(edited, change, message):
    with pytest.raises(ValueError, match=message):
        edited(
            MultiOutputRegressor(SVR()), lambda metadata, _: metadata["outputs"][1].update(change), X[:, :2]
        )
