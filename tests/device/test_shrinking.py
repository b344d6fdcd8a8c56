"""max_flash and max_ram: the header fits, and it loses what it says it does."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.ensemble import BaggingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR, OneClassSVM

import rtbe
from rtbe.completion import method
from rtbe.export import pruning
from rtbe.export.assembly import assemble
from rtbe.export.cuts import Cuts, Cutter, counts
from rtbe.export.packing import packed, rounded
from rtbe.model import predictor_of
from tests.rounding import ESTIMATED

from .headers import Compiled, needs, with_holes

X, Y = make_classification(1400, 12, n_informative=6, n_redundant=5, n_classes=3, random_state=0)
TRAIN, DATA, FRESH = slice(200), slice(200, 400), slice(400, None)


def adapted(*steps, y=Y, has_data=False, **options):
    source = make_pipeline(StandardScaler(), *steps).fit(X[TRAIN], y[TRAIN])
    return rtbe.adapt(source, data=(X[DATA], y[DATA]) if has_data else None, **options)


@needs("gcc", "g++")
def test_the_stated_loss_is_that_of_the_header_on_fresh_rows(tmp_path):
    model = adapted(SVC(C=10), dtype="float32")
    whole = model.export_c(tmp_path / "whole.h")
    compiled = Compiled(model, tmp_path, "float32", max_flash=12_500, max_ram=2_000, rows=X[DATA])
    cut, holes = compiled.footprint, np.random.default_rng(0).random(X[FRESH].shape) < 0.3
    assert cut.flash <= 12_500 < whole.flash / 1.5 and cut.ram <= 2_000 < whole.ram
    assert "support vectors: cut from" in str(cut) and "lost, on your rows" in str(cut)
    for stated, rows in (cut.complete, X[FRESH]), (cut.with_holes, np.where(holes, np.nan, X[FRESH])):
        (labels, risks), expected = compiled.answer(rows), model.answer(rows)
        assert np.mean(labels != expected.label) == pytest.approx(stated.answer, abs=0.04)
        assert abs(risks - expected.risk).mean() == pytest.approx(stated.doubt, rel=0.35)
        assert np.mean(labels == Y[FRESH]) > np.mean(expected.label == Y[FRESH]) - 0.06


MODELS = {
    "support vectors": lambda: adapted(SVC()),
    "bias estimation": lambda: adapted(SVC(kernel="linear"), has_data=True, strategy="rtbe"),
    "a calibrated bag": lambda: adapted(PCA(6), BaggingClassifier(SVC(), 2, random_state=0)).calibrate(
        X[DATA], Y[DATA]
    ),
    "linear": lambda: adapted(LogisticRegression()),
    "draws": lambda: adapted(SVR(kernel="poly"), y=X[:, 0], has_data=True),
    "a mean completion": lambda: adapted(SVR(), y=X[:, 0]),
    "a rate": lambda: adapted(OneClassSVM(), has_data=True, false_positive_rate=0.1),
}


@needs("gcc", "g++")
@pytest.mark.parametrize("name", MODELS)
@pytest.mark.usefixtures("many_components")
def test_the_header_is_the_model_that_was_judged(name, tmp_path, monkeypatch):
    monkeypatch.setattr(method, "TOLERATED_LOSS", -1 if name == "draws" else np.inf)
    whole, cuts = predictor_of(MODELS[name]()), Cuts(8, 1, 1, 1, 1)
    smaller = Cutter(whole).predictor(cuts)
    monkeypatch.setattr("rtbe.export.header.shrunk", lambda *_: (cuts, smaller, None))
    assert assemble(smaller, "a", 8).constant_bytes < assemble(whole, "a").constant_bytes / 2
    assert sum(np.less(*[list(counts(one, None).values()) for one in (smaller, whole)])) >= 2
    model, rows = rtbe.AdaptedModel(smaller), with_holes(X[400:500])
    scores = Compiled(model, tmp_path).run(rows, with_risks=False)[2]
    # The negatives and the maps are rounded to 16 bits, but only in the header.
    tolerance = 1e-3 if name == "a rate" else ESTIMATED
    np.testing.assert_allclose(scores, model.decision_function(rows).reshape(scores.shape), atol=tolerance)


@pytest.mark.usefixtures("many_components")
def test_fewer_components_keep_each_classes_mass_and_mean_and_nothing_is_learned_again(monkeypatch):
    whole = predictor_of(adapted(PCA(6), SVC()))
    cutter = Cutter(whole)
    monkeypatch.setattr("rtbe.parts.Knowledge", None)
    smaller, moments = cutter.predictor(Cuts(components=4, rows=2)), []
    assert len(smaller.parts.sample.rows) < len(whole.parts.sample.rows)
    for fitted in whole.parts.fitted, smaller.parts.fitted:
        classes = np.repeat(range(3), fitted["counts"])
        weights = np.eye(3)[classes].T * fitted["masses"]
        means = np.einsum("cfr,cr->cf", fitted["factors"], weights @ fitted["centres"])
        moments.append(np.c_[weights.sum(axis=1), weights @ fitted["steepness"], means])
    assert len(classes) < len(whole.parts.fitted["masses"]) / 2
    np.testing.assert_allclose(*moments, atol=1e-12)


@pytest.mark.parametrize("most", [2048, 60])
def test_the_kept_vectors_stand_in_for_the_others(most, monkeypatch):
    monkeypatch.setattr(pruning, "MOST_VECTORS", most)
    svm = SVC(gamma=0.01, decision_function_shape="ovo").fit(X[TRAIN], Y[TRAIN])
    machine, expected = predictor_of(rtbe.adapt(svm, strategy="rtbe")).source, svm.decision_function(X[FRESH])
    pruned = pruning.Pruning(machine)
    refitted = pruned.machine(3, None)
    dropped = replace(refitted, weights=machine.weights[:, pruned.kept(3)].copy())
    errors = [np.std(one.make_scorer("float64").scores(X[FRESH]) - expected) for one in (refitted, dropped)]
    assert len(refitted.support_vectors) < 0.75 * len(svm.support_)
    assert errors[0] < min(errors[1] / 3, 0.15 * expected.std())


@pytest.mark.parametrize("bits", [8, 16])
def test_packing_keeps_zeros_and_errs_by_half_a_step(bits):
    rng = np.random.default_rng(bits)
    table = rng.normal(size=(50, 40)) * (rng.random((50, 40)) < 0.7) * 10.0 ** rng.integers(-9, 9, 40)
    table[:, :2] = 0, 7
    found = packed(table, bits)
    assert (abs(found.values - table) <= np.ptp(table, axis=0) / (2**bits - 2) * 0.501).all()
    assert not found.values[table == 0].any() and found.cells.max() < 2**bits
    np.testing.assert_allclose(rounded(found.values, bits), found.values, rtol=1e-9)


def test_a_model_that_fits_is_left_alone_and_one_that_cannot_is_refused(tmp_path):
    model, path = adapted(LogisticRegression()), tmp_path / "model.h"
    whole, text = model.export_c(path), path.read_text()
    assert model.export_c(path, max_flash=whole.flash, max_ram=whole.ram) == whole
    assert not whole.cuts and whole.with_holes is None
    with pytest.raises(ValueError, match=r"cannot cut this model below [\d,]+ bytes. Raise max_flash"):
        model.export_c(path, max_flash=1000)
    with pytest.raises(TypeError, match="max_ram must be a whole number"):
        model.export_c(path, max_ram="16K")
    with pytest.raises(ValueError, match="max_flash must be at least 1"):
        model.export_c(path, max_flash=0)
    with pytest.raises(ValueError, match="rows"):
        model.export_c(path, max_flash=9000, rows=X[:0])
    assert path.read_text() == text
