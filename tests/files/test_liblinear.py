"""LIBLINEAR's files, against LIBLINEAR."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rtbe

from .writers import LIBLINEAR_SOLVERS, histograms, write_liblinear

liblinear = pytest.importorskip("liblinear.liblinearutil")

MODEL = "solver_type L2R_L2LOSS_SVC_DUAL\nnr_class 2\nlabel 1 -1\nnr_feature 2\nbias 1\nw\n1\n-2\n0.5\n"


def adapted(path, rows, **options):
    source = rtbe.read_model(path, **options)
    return rtbe.adapt(
        source, data=(rows, np.resize(source.classes, len(rows)) if source.n_classes else rows[:, 0])
    )


def assert_matches(path, model, rows, raw=None):
    theirs, raw = liblinear.load_model(str(path)), rows if raw is None else raw
    labels, _, scores = liblinear.predict([], rows.tolist(), theirs, "-q")
    ours = model.decision_function(raw).reshape(len(rows), -1)
    assert_allclose(model.predict(raw), labels, atol=1e-12)
    assert_allclose(ours, np.array(scores)[:, : ours.shape[1]], atol=1e-10)
    if theirs.is_probability_model():
        assert_allclose(
            model.predict_proba(raw), liblinear.predict([], rows.tolist(), theirs, "-q -b 1")[2], atol=1e-12
        )


@pytest.mark.parametrize(
    ("solver", "n_classes", "bias"),
    [
        (solver, n_classes, bias)
        for solver in LIBLINEAR_SOLVERS
        for n_classes, bias in ((2, -1), (2, 0.5), (4, 2), (3, 0))
        if solver != 21 or bias < 0
    ],
)
def test_every_solver(tmp_path, solver, n_classes, bias):
    X, labels, values = histograms(n_classes)
    write_liblinear(tmp_path / "model", solver, X, values if solver > 10 else labels, bias)
    model = adapted(tmp_path / "model", X)
    assert_matches(tmp_path / "model", model, histograms(n_classes, seed=1)[0])
    model.save(tmp_path / "saved")
    holes = np.where(X > 1, np.nan, X)
    assert_array_equal(rtbe.load(tmp_path / "saved").predict(holes), model.predict(holes))


def test_real_files(formats):
    for name, width in (
        ("liblinear_heart/heart_scale.model", 13),
        ("liblinear_splice_one_class/one_class_model", 60),
    ):
        rows = np.random.default_rng(0).uniform(*((-1, 1) if width == 13 else (1, 3.6)), (40, width))
        model = adapted(formats / name, rows)
        assert_matches(formats / name, model, rows)
        assert set(model.predict(rows)) == {-1, 1}


def test_it_asks_for_data_unless_a_scaling_tells_means_and_spreads(write):
    path, rows = write(MODEL), np.random.default_rng(0).normal(size=(30, 2))
    with pytest.raises(ValueError, match="data="):
        rtbe.adapt(path)
    model = rtbe.adapt(rtbe.read_model(path, scale=write("10 2\n-3 4\n", "scale")))
    assert_matches(path, model, rows, rows * [2, 4] + [10, -3])
    assert model.predict([[30, None], [-30, None]]).tolist() == [1, -1]


def test_rows_may_be_wider_and_a_range_file_may_skip_a_constant_feature(write):
    path, rows = write(MODEL.replace("-2", "0")), np.random.default_rng(0).normal(size=(30, 4))
    assert_matches(path, adapted(path, rows, n_features=4), rows)
    model = adapted(path, rows[:, :2], scale=write("x\n0 1\n1 0 2\n", "range"))
    assert_matches(path, model, rows[:, :2] / 2, rows[:, :2])


def test_one_high_index_in_a_range_file_does_not_fill_the_memory(write):
    with pytest.raises(ValueError, match="pass n_features=1000000"):
        rtbe.read_model(write(MODEL), scale=write("x\n0 1\n1 0 2\n2 0 2\n1000000 0 2\n", "range"))


def test_one_label(tmp_path):
    X = histograms(1)[0]
    write_liblinear(tmp_path / "model", 1, X, np.full(len(X), 7))
    assert_array_equal(rtbe.adapt(tmp_path / "model").predict(np.where(X > 1, np.nan, X)), 7)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.5\n", "", "line 8.*truncated"),
        ("-2\n", "-2 3\n", "line 8: expected 1 numbers"),
        ("nr_feature 2", "nr_feature 999999", "makes them 1000000: it is truncated"),
        ("nr_feature 2", "nr_feature 99999999", "line 4.*limits"),
        ("L2R_L2LOSS_SVC_DUAL", "L2R_RANK", "'L2R_RANK', not one of"),
        ("label 1 -1\n", "", "no label"),
        ("w\n", "", "line 6"),
    ],
)
def test_damage_is_named(write, old, new, message):
    with pytest.raises(ValueError, match=message):
        rtbe.read_model(write(MODEL.replace(old, new)))
