"""LIBSVM files, against LIBSVM's own package."""

import ctypes
import subprocess
import sys
import warnings
from contextlib import suppress

import numpy as np
import pytest
from libsvm import svm as libsvm_types
from libsvm import svmutil
from numpy.testing import assert_allclose, assert_array_equal

import rtbe

from .samples import blobs

MODEL = """svm_type c_svc
kernel_type rbf
gamma 0.5
nr_class 2
total_sv 3
rho 0.25
label 5 2
nr_sv 2 1
SV
0.5 1:1 3:-0.5
0.5
-1 1:-1 2:0.25
"""
ROWS = np.random.default_rng(0).normal(size=(40, 3))


@pytest.fixture
def write(tmp_path):
    def write(text, name="model"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


def assert_matches_libsvm(path, model, X, first_index=1, raw=None):
    theirs, library = svmutil.svm_load_model(str(path)), libsvm_types.libsvm
    raw = X if raw is None else raw
    scores = model.decision_function(raw).reshape(len(X), -1)
    has_probabilities = hasattr(model, "classes_") and theirs.is_probability_model()
    for row, label, ours, given in zip(X, model.predict(raw), scores, raw, strict=True):
        nodes = (libsvm_types.svm_node * (len(row) + 1))(*enumerate(row, first_index), (-1, 0))
        values = (ctypes.c_double * max(len(ours), 1))()
        assert library.svm_predict_values(theirs, nodes, values) == pytest.approx(label, abs=1e-8)
        assert_allclose(ours, values[: len(ours)], rtol=1e-9, atol=1e-8)
        if has_probabilities:
            values = (ctypes.c_double * len(model.classes_))()
            library.svm_predict_probability(theirs, nodes, values)
            assert_allclose(model.predict_proba([given])[0], values[:], atol=1e-8)


@pytest.mark.parametrize("kernel", range(4))
@pytest.mark.parametrize(("svm_type", "n_classes"), [(0, 2), (0, 4), (1, 3), (2, 2), (3, 3), (4, 3)])
def test_models_written_by_libsvm(tmp_path, svm_type, n_classes, kernel):
    X, y = blobs(n_classes)
    labels = np.array([9, -1, 4, 2])[y].tolist()
    trained = svmutil.svm_train(labels, X.tolist(), f"-q -s {svm_type} -t {kernel} -g 0.05 -r 0.1 -b 1")
    svmutil.svm_save_model(str(tmp_path / "model"), trained)
    model = rtbe.adapt(tmp_path / "model", strategy="rtbe")
    assert_matches_libsvm(tmp_path / "model", model, X)
    assert_allclose(
        -model.for_mask(np.ones(6, bool)).bias,
        trained.rho[: max(1, n_classes * (n_classes - 1) // 2 * (svm_type < 2))],
    )
    if svm_type < 2:
        assert model.classes_.tolist() == labels[:n_classes]


def test_every_model_from_other_programs(shared_data):
    paths = [
        p
        for p in (shared_data / "libsvm").rglob("*")
        if p.is_file() and p.read_bytes().startswith(b"svm_type")
    ]
    assert len(paths) > 15
    for path in paths:
        if b"precomputed" in path.read_bytes():
            with pytest.raises(ValueError, match="precomputed"):
                rtbe.adapt(path)
            continue
        machine = rtbe.read_model(path)
        vectors = machine.support_vectors[::3][:25]
        rows = vectors + np.random.default_rng(0).normal(size=vectors.shape) * vectors.std()
        for strategy in "rtbe", "auto":
            model = rtbe.adapt(machine, strategy=strategy)
            assert_matches_libsvm(path, model, rows, first_index=int(b" 0:" not in path.read_bytes()))
            assert np.isfinite(model.decision_function(np.where(rows > rows.mean(), np.nan, rows))).all()


def test_a_real_range_file(shared_data):
    folder = shared_data / "libsvm" / "brisque_matlab"
    _, least, greatest = np.loadtxt(folder / "allrange", skiprows=2).T
    X = np.random.default_rng(0).uniform(-1, 1, (20, 36))
    model = rtbe.adapt(rtbe.read_model(folder / "allmodel", scale=folder / "allrange"))
    assert_matches_libsvm(folder / "allmodel", model, X, raw=least + (X + 1) / 2 * (greatest - least))


def test_a_range_file_with_a_y_section_and_a_constant_feature(write):
    path = write(MODEL.replace("3:", "4:"))
    model = rtbe.adapt(
        rtbe.read_model(path, scale=write("y\n0 1\n3 9\nx\n-1 1\n1 0 10\n2 2 4\n4 0 1\n5 0 1\n", "range"))
    )
    raw = np.random.default_rng(0).uniform(0, 4, (20, 5))
    assert_matches_libsvm(path, model, (raw - [5, 3, 0, 0.5, 0.5]) * [0.2, 1, 0, 2, 2], raw=raw)
    for text, message in [
        ("x\n-1 1\n1 0 1\n", "indices 2, 4"),
        ("1 2 3\n3 4\n", "line 1"),
        ("x\n0 1\n1 0\n", "line 3"),
    ]:
        with pytest.raises(ValueError, match=message):
            rtbe.read_model(path, scale=write(text, "range"))


@pytest.mark.parametrize(
    "text",
    [
        MODEL.replace("\n", "\r\n"),
        "\ufeff" + MODEL + "\n\n",
        MODEL.replace("0.25", "2.5E-1").replace("1:1 ", "1:1.0 ").replace(" ", " \t"),
    ],
)
def test_files_as_people_save_them(write, text):
    assert_matches_libsvm(write(MODEL, "clean"), rtbe.adapt(write(text)), ROWS)


def test_a_last_line_with_no_end_warns(write):
    with pytest.warns(UserWarning, match="line 12 has no end"):
        assert_matches_libsvm(write(MODEL, "clean"), rtbe.adapt(write(MODEL.rstrip())), ROWS)
    for cut in range(2, len("-1 1:-1 2:0.25\n")):
        with suppress(ValueError), warnings.catch_warnings(record=True, action="always") as caught:
            rtbe.read_model(write(MODEL[:-cut]))
            assert len(caught) == 1
    with pytest.warns(UserWarning, match="range, line 5 has no end"):
        rtbe.read_model(write(MODEL), scale=write("x\n-1 1\n1 0 10\n2 0 10\n3 0 1", "range"))


def test_a_zero_based_model_with_the_range_file_that_svm_scale_writes(write):
    path, ranges = write(MODEL.replace(" 1:", " 0:")), "x\n-1 1\n2 0 4\n3 0 4\n"
    raw = np.random.default_rng(0).uniform(0, 4, (20, 4))
    scaled = (raw / 2 - 1) * [1, 0, 1, 1]
    with pytest.raises(ValueError, match=r"no range for the index 0.*'0 -1 1' if that column arrives scaled"):
        rtbe.read_model(path, scale=write(ranges, "range"))
    model = rtbe.adapt(rtbe.read_model(path, scale=write(ranges + "0 -1 1\n", "range")))
    assert_matches_libsvm(path, model, scaled, 0, raw=np.column_stack([scaled[:, 0], raw[:, 1:]]))
    with warnings.catch_warnings(action="error"):
        model = rtbe.adapt(rtbe.read_model(path, scale=write(ranges + "0 0 4\n", "range")))
    assert_matches_libsvm(path, model, scaled, 0, raw=raw)


def test_the_documented_way_to_the_labels_of_svm_predict_b_1(tmp_path):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 3)), rng.choice([9, -1, 4], 200)
    svmutil.svm_save_model(str(tmp_path / "model"), svmutil.svm_train(y.tolist(), X.tolist(), "-q -b 1"))
    theirs = svmutil.svm_predict([], X.tolist(), svmutil.svm_load_model(str(tmp_path / "model")), "-q -b 1")[
        0
    ]
    model = rtbe.adapt(tmp_path / "model")
    assert (
        model.classes_[model.predict_proba(X).argmax(axis=1)].tolist() == theirs != model.predict(X).tolist()
    )


def test_width_and_first_index(write):
    path = write(MODEL)
    wide = np.hstack([ROWS, ROWS])
    assert_matches_libsvm(path, rtbe.adapt(rtbe.read_model(path, n_features=6, zero_based=False)), wide)
    assert_matches_libsvm(
        path, rtbe.adapt(rtbe.read_model(path, zero_based=True)), wide[:, :4], first_index=0
    )
    with pytest.raises(ValueError, match=r"6 features.*3 features.*n_features and zero_based"):
        rtbe.adapt(path).predict(wide)
    with pytest.raises(ValueError, match="need 3 features"):
        rtbe.read_model(path, n_features=2)
    named = rtbe.adapt(rtbe.read_model(path, feature_names=["a", "b", "c"]))
    assert named.decide({"c": 1, "b": None, "a": 2}) == rtbe.adapt(path).decide([2, None, 1])


@pytest.mark.parametrize("first_index", [0, 1])
def test_a_column_of_zeros_hides_where_indices_start(write, first_index):
    path, rows = write(MODEL), np.insert(ROWS, 3 * first_index, 0, axis=1)
    for width in {"n_features": 4}, {"feature_names": list("abcd")}, {"scale": write("0 1\n" * 4, "scale")}:
        with pytest.raises(ValueError, match=r"zero_based=True.*zero_based=False"):
            rtbe.read_model(path, **width)
        model = rtbe.adapt(rtbe.read_model(path, **width, zero_based=not first_index))
        assert_matches_libsvm(path, model, rows, first_index)


@pytest.mark.parametrize("strategy", rtbe.options.STRATEGIES)
@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("svm_type c_svc\nkernel_type rbf\ngamma 1\nnr_class 1\ntotal_sv 0\nrho\nlabel 7\nnr_sv 0\nSV\n", 7),
        ("svm_type nu_svr\nkernel_type linear\nnr_class 2\ntotal_sv 0\nrho -1.5\nSV\n", 1.5),
    ],
)
def test_degenerate_models(write, text, answer, strategy):
    model = rtbe.adapt(rtbe.read_model(write(text), n_features=2), strategy=strategy)
    assert_array_equal(model.predict([[1, 2], [None, 2], [None, None]] * 5), answer)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("-1 1:-1 2:0.25\n", "", "line 11.*truncated"),
        ("2:0.25", "2:", "line 12.*truncated"),
        ("total_sv 3", "total_sv 99999999999", "total_sv is 99999999999"),
        ("nr_class 2", "nr_class 99999999", "line 4.*limit"),
        ("3:-0.5", "3000000000:1", "line 10.*limit"),
        ("gamma 0.5", "gamma 0,5", "line 3.*number"),
        ("gamma 0.5\n", "", "no gamma"),
        ("rho 0.25", "rho nan", "line 6.*finite"),
        ("nr_sv 2 1", "nr_sv 4 -1", "line 8.*add up"),
        ("rbf", "precomputed", "precomputed"),
        ("1:1 3:", "3:1 1:", "line 10.*ascend"),
        (MODEL, "", "not a LIBSVM model"),
    ],
)
def test_damage_is_an_error_with_its_line(write, old, new, message):
    with pytest.raises(ValueError, match=message):
        rtbe.read_model(write(MODEL.replace(old, new)))


def test_predicting_imports_nothing_but_numpy(write, tmp_path):
    script = f"""
import sys
before = set(sys.modules)
import rtbe
rtbe.adapt({str(write(MODEL))!r}).save({str(tmp_path / "saved")!r})
model = rtbe.load({str(tmp_path / "saved")!r})
model.predict([[1, None, 2]] * 9), model.decide([1, None, 2]), model.mask_risk([[1, None, 2]])
packages = {{name.split(".")[0] for name in set(sys.modules) - before}} - sys.stdlib_module_names
print(*sorted(name for name in packages if "cython" not in name))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["numpy", "rtbe"]
