"""A file or a header holds none of the user's rows, and answers as the model did."""

import pickle
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR, OneClassSVM

import rtbe
from rtbe.completion import mixture
from rtbe.inputs.schema import Inputs
from rtbe.inputs.sets import Data
from rtbe.model import predictor_of
from rtbe.reference.summary import stand_ins
from rtbe.storage import archive

from ..core.samples import with_holes
from .simulation import MASKS, classifier, draw, regressor

RNG, WIDTH = np.random.default_rng(0), 8
Y = np.arange(400) % 2
X = 50 + 9 * (RNG.normal(size=(400, WIDTH)) * 0.3 + RNG.normal(size=(12, WIDTH))[np.arange(400) % 12])
TRAIN, DATA, LEARNED, HELD = (slice(start, start + 100) for start in range(0, 400, 100))
KINDS = {
    "kernel": (SVC(), Y),
    "linear": (LogisticRegression(), Y),
    "values": (SVR(), X[:, 0] / 9),
    "one class": (OneClassSVM(), Y),
    "several": (Ridge(), X[:, :2]),
}


def taught(kind):
    end, y = KINDS[kind]
    source = make_pipeline(StandardScaler(), end).fit(X[TRAIN], y[TRAIN])
    model = rtbe.adapt(source, data=(X[DATA], y[DATA])).learn(X[LEARNED])
    return source[0], model.calibrate(X[HELD], y[HELD])


def found_in(numbers, scaler):
    """Which of the user's rows are some run of the numbers, raw or scaled, and up to any factor and shift."""

    def shapes(rows):
        rows = rows - rows.mean(axis=1, keepdims=True)
        return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-100)

    runs = shapes(np.lib.stride_tricks.sliding_window_view(np.nan_to_num(numbers).clip(-1e9, 1e9), WIDTH))
    return np.any([(shapes(own) @ runs.T).max(axis=1) > 1 - 1e-7 for own in (X, scaler.transform(X))], 0)[
        100:
    ]


@pytest.mark.parametrize("kind", KINDS)
def test_no_row_is_found_in_a_file_unless_it_is_kept(kind, tmp_path):
    (scaler, model), rows = taught(kind), with_holes(X[TRAIN])
    for keep_rows in False, True:
        model.save(path := tmp_path / "model", masks=[np.arange(WIDTH) > 1], keep_rows=keep_rows)
        with np.load(path) as file:
            numbers = np.concatenate([file[name].ravel() for name in file if file[name].dtype == float])
        assert (found_in(numbers, scaler) == keep_rows).all()
        assert np.isin(scaler.transform(X[100:]).round(10), numbers.round(10)).any() == keep_rows
        loaded = rtbe.load(path)
        assert ("rows, kept" in repr(loaded)) == keep_rows
        assert_array_equal(loaded.answer(rows), model.answer(rows))


def test_no_row_is_found_in_a_header_unless_it_is_kept(tmp_path):
    scaler, model = taught("kernel")
    for keep_rows in False, True:
        model.export_c(path := tmp_path / "model.h", keep_rows=keep_rows)
        numbers = np.array(re.findall(r"-?\d+\.\d+(?:e[-+]\d+)?", path.read_text()), float)
        assert found_in(numbers, scaler).sum() == 200 * keep_rows


def test_no_component_is_at_a_row(monkeypatch):
    monkeypatch.setattr(mixture, "LOCALITIES", (0.9,))
    source, centres = LogisticRegression().fit(X[TRAIN], Y[TRAIN]), []
    for condensed in mixture.condensed, lambda points, _: points:
        monkeypatch.setattr(mixture, "condensed", condensed)
        centres.append(predictor_of(rtbe.adapt(source, data=(X[DATA], Y[DATA]))).parts.fitted["centres"])
    assert cdist(*centres).min() > 0.1 and len(centres[0]) == 100


def test_no_donor_of_a_sparse_model_is_a_row():
    rows = sparse.random(700, 4200, 0.002, "csr", random_state=0)
    model = rtbe.adapt(SVR(epsilon=0).fit(rows[:600], RNG.normal(size=600)), data=(rows[600:], None))
    donors = predictor_of(model).parts.completer.draws(np.full((1, 4200), np.nan), 16)[0]
    assert not {row.tobytes() for row in donors} & {row.tobytes() for row in rows[600:].toarray()}


def made_up(rows, targets, n_made=0):
    data, inputs = Data(rows, 1.0 * targets), Inputs.plain(rows.shape[1])
    return stand_ins(data, np.nan_to_num(rows), n_made, inputs, has_classes=True)


def test_stand_ins_have_the_moments_and_the_holes_of_the_rows():
    rows = np.c_[X - 50, Y * (X[:, 0] > 50)]
    holed = np.where(np.c_[np.arange(400)] % 4 + np.arange(WIDTH + 1) == 0, np.nan, rows)
    made = made_up(holed, Y)
    assert_array_equal(np.isnan(made.rows).sum(axis=0), np.isnan(holed).sum(axis=0))
    assert_array_equal(np.sort(made.rows[:, -1]), np.sort(rows[:, -1]))
    for label in 0, 1:
        own, real = made.rows[made.targets == label, 1:-1], rows[label::2, 1:-1]
        assert_allclose(own.mean(axis=0), real.mean(axis=0), atol=1e-9)
        assert_allclose(own.std(axis=0), real.std(axis=0), rtol=0.01)
        assert_allclose(np.corrcoef(own.T), np.corrcoef(real.T), atol=0.06)


@pytest.mark.parametrize("n_new", [20, 300])
def test_a_stand_in_is_about_as_far_from_a_row_as_the_mean_of_its_crowd(n_new):
    rows, nothing = np.random.default_rng(1).normal(size=(300 + n_new, 40)), np.full(300 + n_new, np.nan)
    rows[:, 30:] = 0
    rows[-1, 30:] = 1  # it alone has these flags
    made, real = made_up(rows, nothing, 300).rows, rows[300:, :30]
    assert_array_equal(made[:300], rows[:300])
    crowds = rows[cdist(real, rows[:, :30]).argsort(axis=1)[:, :5], :30].mean(axis=1)
    assert cdist(real, made[:, :30]).min(axis=1).mean() > 0.95 * np.linalg.norm(real - crowds, axis=1).mean()
    assert made[:, 30:].sum(axis=1).max() < 8


@pytest.mark.parametrize("own_holes", [0, 0.3])
def test_guarantees_are_the_same_after_loading(own_holes, tmp_path):
    (rows, y, values), path = draw(300, 1), tmp_path / "model"
    rows, fresh = with_holes(rows, own_holes), with_holes(draw(100, 2)[0])
    (model := rtbe.adapt(classifier()).calibrate(rows, y)).save(path)
    rtbe.load(path).save(path)
    loaded = pickle.loads(pickle.dumps(rtbe.load(path)))
    for by_class in False, True:
        assert_array_equal(*(own.predict_set(fresh, by_class=by_class) for own in (loaded, model)))
    assert_array_equal(*(own.risk_limit(0.3, present=MASKS) for own in (loaded, model)))
    (model := rtbe.adapt(regressor()).calibrate(rows, values)).save(path)
    assert_array_equal(rtbe.load(path).predict_interval(fresh), model.predict_interval(fresh))


def test_sets_and_limits_hold_under_a_mask_that_was_not_stored(tmp_path):
    rtbe.adapt(classifier()).calibrate(*draw(2000, 1)[:2]).save(
        tmp_path / "model", masks=[[False, True, True, False]]
    )
    model, (fresh, truth, _) = rtbe.load(tmp_path / "model"), draw(3000, 2)
    for mask in *MASKS, ~np.array(MASKS[1]):
        assert model.predict_set(np.where(mask, fresh, np.nan))[np.arange(3000), truth].mean() > 0.88
    labels, risks = model.answer(np.where(MASKS[1], fresh, np.nan))
    answered, wrong = risks <= model.risk_limit(0.3, present=MASKS[1]), labels != truth
    assert answered.mean() > 0.2 and wrong[answered].mean() < 0.3 < wrong.mean()
    assert model.risk_limit(0.3, present=MASKS[2]) == -np.inf
    assert model.risk_limit(0.3, present=MASKS[0]) > 0.5  # though a few of its surest rows are wrong


def test_what_needs_the_rows_is_not_written_without_leave(tmp_path):
    svm, wide = SVC().fit(X[TRAIN], Y[TRAIN]), np.c_[X, X]
    with pytest.raises(ValueError, match="keep_rows=True"):
        rtbe.adapt(svm, data=(X[:4], None)).save(tmp_path / "model")
    svm = SVC().fit(wide[TRAIN], Y[TRAIN])
    for write in (
        rtbe.adapt(svm, strategy="mean").calibrate(wide[HELD], Y[HELD]).save,
        rtbe.adapt(svm, data=(wide, Y), strategy="mean", false_positive_rate=0.1).save,
        rtbe.adapt(svm, data=(wide, Y), strategy="rtbe").export_c,
    ):
        with pytest.raises(ValueError, match=r"more than 1,024 masks.*masks.*keep_rows=True"):
            write(tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_damaged_results_are_refused(tmp_path):
    rtbe.adapt(classifier()).calibrate(*draw(50, 1)[:2]).save(path := tmp_path / "model.npz")
    with np.load(path) as file:
        whole = {name: file[name] for name in file if name != "checksum"}
    for name in (name for name in whole if name.startswith("calibrated.")):
        for damaged in whole[name][1:], whole[name] * np.nan:
            np.savez(path, checksum=archive.checksum(arrays := whole | {name: damaged}), **arrays)
            with pytest.raises(ValueError, match="calibration"):
                rtbe.load(path)
