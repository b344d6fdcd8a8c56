"""A rate and the biases of "rtbe" need real rows for each mask, so a file holds what those rows showed."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, SVR, OneClassSVM

import rtbe
from rtbe.storage import archive
from tests.rounding import ESTIMATED

from ..core.samples import with_holes
from ..device.headers import Compiled, assert_same, assert_same_answers, needs
from .simulation import MASKS, draw

HALVES = 0.5, 0.5
(X, Y, VALUES), (DATA, CLASSES, TARGETS) = draw(120, 0, HALVES), draw(400, 1, HALVES)
ROWS = with_holes(draw(200, 2, HALVES)[0])
SVM, RATE = SVC().fit(X, Y), {"data": (DATA, CLASSES), "false_positive_rate": 0.1}
INDICATING = make_pipeline(SimpleImputer(add_indicator=True), SVC()).fit(with_holes(X), Y)
MODELS = {
    "a rate": lambda: rtbe.adapt(SVM, **RATE),
    "few negatives": lambda: rtbe.adapt(SVM, data=(DATA[:30], CLASSES[:30]), false_positive_rate=0.1),
    "linear": lambda: rtbe.adapt(LogisticRegression().fit(X, Y), **RATE),
    "alarms": lambda: rtbe.adapt(OneClassSVM().fit(X), data=(DATA, None), false_positive_rate=0.1),
    "biases": lambda: rtbe.adapt(SVM, strategy="rtbe", data=(with_holes(DATA), CLASSES)),
    "values": lambda: rtbe.adapt(SVR().fit(X, VALUES), strategy="rtbe", data=(DATA, TARGETS)),
    "indicators": lambda: rtbe.adapt(INDICATING, strategy="rtbe", **RATE),
    "calibrated": lambda: rtbe.adapt(SVM, strategy="rtbe", **RATE).calibrate(*draw(80, 3, HALVES)[:2]),
}


@pytest.fixture
def reloaded(tmp_path):
    def reloaded(model, **options):
        model.save(path := tmp_path / "model.rtbe", **options)
        with np.load(path) as file:
            assert not any(np.isin(file[name], DATA).any() for name in file)
        return rtbe.load(path)

    return reloaded


def reduced(rows):
    """Each under the smallest of MASKS that hides all that it lacks, or else with nothing present."""
    masks = np.r_[MASKS, [[False] * 4]]
    return np.where(
        [next(mask for mask in masks if not np.isnan(row[mask]).any()) for row in rows], rows, np.nan
    )


@pytest.mark.parametrize("name", MODELS)
def test_a_row_is_answered_as_under_the_nearest_stored_mask(name, reloaded):
    model = MODELS[name]()
    gap = ESTIMATED if model.strategy == "conditional" else 1e-9
    for masks, seen in (None, ROWS), (MASKS, reduced(ROWS)):
        loaded = reloaded(reloaded(model, masks=masks))
        # Only a row that is truly empty is an alarm.
        rows = (
            (np.isnan(seen) == np.isnan(ROWS)).all(axis=1) | ~np.isnan(seen).all(axis=1) | (name != "alarms")
        )
        assert_allclose(loaded.decision_function(ROWS)[rows], model.decision_function(seen)[rows], atol=gap)
        assert_allclose([loaded.predict_one(row) for row in ROWS[rows][:20]], model.predict(seen[rows][:20]))
        if hasattr(model, "classes_"):
            assert_allclose(loaded.risk(ROWS), model.risk(seen), atol=gap)
    with pytest.raises(ValueError, match="no results for one of these masks"):
        reloaded(loaded, masks=[~MASKS[1]])


@pytest.mark.parametrize("strategy", ["conditional", "mean", "retrain"])
def test_the_rate_holds_after_loading_and_after_learning_more(strategy, reloaded):
    masks = [*MASKS, [True, True, True, False]]
    negatives, positives = draw(3000, 4, (1,))[0], draw(500, 5, (0, 1))[0]
    loaded = reloaded(rtbe.adapt(SVM, strategy=strategy, **RATE), masks=masks)
    for model in loaded, reloaded(loaded.learn(*draw(400, 6, HALVES)[:2]), masks=masks):
        for mask in *MASKS, [False, False, True, True]:
            assert 0.04 < model.predict(np.where(mask, negatives, np.nan)).mean() < 0.16
        assert model.predict(np.where([True, True, True, False], positives, np.nan)).mean() > 0.4
    with pytest.raises(ValueError, match=r"at least 10 negative rows.* beside the made-up ones"):
        loaded.learn(DATA[:5], CLASSES[:5])


def test_a_loaded_model_is_calibrated_under_the_masks_that_it_answers_under(reloaded):
    model = reloaded(rtbe.adapt(SVM, strategy="rtbe", **RATE), masks=MASKS).calibrate(
        *draw(1000, 3, HALVES)[:2]
    )
    loaded, (fresh, truth, _) = reloaded(model), draw(3000, 4, HALVES)
    for mask in *MASKS, [True, True, False, True], [True, False, True, True]:
        labels, risks = loaded.answer(rows := np.where(mask, fresh, np.nan))
        assert risks.mean() == pytest.approx(np.mean(labels != truth), abs=0.04)
        assert loaded.predict_set(rows)[np.arange(3000), truth].mean() > 0.87


def test_retraining_goes_on_with_made_up_rows(reloaded):
    model = rtbe.adapt(SVM, strategy="retrain", data=(DATA, CLASSES)).calibrate(*draw(300, 3, HALVES)[:2])
    loaded, (fresh, truth, _) = reloaded(model, masks=MASKS), draw(2000, 4, HALVES)
    for rows in (np.where(mask, fresh, np.nan) for mask in MASKS):
        assert np.mean(loaded.predict(rows) == truth) > np.mean(model.predict(rows) == truth) - 0.02
        assert loaded.predict_set(rows)[np.arange(2000), truth].mean() > 0.85


def test_the_biases_of_a_mask_and_of_several_outputs(reloaded):
    model = MODELS["indicators"]()
    assert_allclose(
        reloaded(model, masks=MASKS).for_mask([False] * 2 + [True] * 2).bias, model.for_mask(MASKS[2]).bias
    )
    source = MultiOutputRegressor(SVR()).fit(X, np.c_[VALUES, Y])
    model = rtbe.adapt(source, strategy="rtbe", data=(DATA, np.c_[TARGETS, CLASSES]))
    assert_array_equal(reloaded(model).predict(ROWS), model.predict(ROWS))


@needs("gcc", "g++")
@pytest.mark.parametrize("name", ["a rate", "alarms", "values", "calibrated", "indicators"])
def test_a_header_answers_as_the_file_does(name, reloaded, tmp_path):
    loaded = reloaded(model := MODELS[name](), masks=MASKS)
    header = Compiled(model, tmp_path, masks=MASKS, keep_rows=False)
    assert_same(loaded, ROWS, header.run(ROWS)) if name == "alarms" else assert_same_answers(
        loaded, ROWS, header
    )


@needs("gcc", "g++")
def test_a_header_that_is_cut_holds_its_rate(reloaded, tmp_path):
    model, negatives = MODELS["a rate"](), DATA[CLASSES == 0]
    size = model.export_c(tmp_path / "whole.h")
    limit = size.code + size.tables // 6
    header = Compiled(model, tmp_path, max_flash=limit, keep_rows=False)
    assert "support vectors" in header.footprint.cuts
    assert header.run(negatives)[0].sum() == (len(negatives) + 1) // 10 - 1
    with pytest.raises(ValueError, match="Export the original"):
        reloaded(model).export_c(tmp_path / "cut.h", max_flash=limit)


def test_damaged_masks_are_refused(tmp_path):
    MODELS["indicators"]().save(path := tmp_path / "model.npz", masks=MASKS)
    with np.load(path) as file:
        whole = {name: file[name] for name in file if name != "checksum"}
    changes = [{"stored.masks": whole["stored.masks"][::-1].copy()}]
    for name in "stored.masks", "stored.states", "stored.thresholds":
        changes += [{name: damaged} for damaged in (whole[name][1:], whole[name] * np.nan)]
    for change in changes:
        np.savez(path, checksum=archive.checksum(arrays := whole | change), **arrays)
        with pytest.raises(ValueError, match="stored masks"):
            rtbe.load(path)
