"""Sets, intervals and risk limits, by simulation."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC

import rtbe
from rtbe.evaluation import risk_threshold
from rtbe.model import predictor_of
from rtbe.risk import calibration, held_out
from rtbe.storage import archive
from tests.rounding import ESTIMATED

from ..core.samples import with_holes
from .simulation import MASKS, classifier, draw, regressor


def covered(model, rows, y, **options):
    return model.predict_set(rows, **options)[np.arange(len(y)), y]


@pytest.mark.parametrize("own_holes", [0, 0.4])
@pytest.mark.parametrize("strategy", ["auto", "zero"])
def test_sets_cover_under_each_mask(strategy, own_holes):
    model, found = rtbe.adapt(classifier(), strategy=strategy), []
    for seed in range(40):
        (X, y, _), (fresh, truth, _) = draw(200, 2 * seed + 1), draw(200, 2 * seed + 2)
        calibrated = model.calibrate(with_holes(X, own_holes, seed), y)
        found.append([covered(calibrated, np.where(mask, fresh, np.nan), truth).mean() for mask in MASKS])
    assert (np.mean(found, axis=0) > 0.885).all() and (np.mean(found, axis=0) < 0.94).all()


def test_a_set_is_the_split_conformal_one():
    (X, y, _), fresh = draw(99, 1), np.where(MASKS[1], draw(300, 2)[0], np.nan)
    model, hidden = rtbe.adapt(classifier()), np.where(MASKS[1], X, np.nan)
    shares = np.where(model.predict(hidden) == y, 2, model.predict_proba(hidden)[np.arange(99), y])
    expected = model.predict_proba(fresh) >= np.sort(shares)[4]
    expected[np.arange(300), model.predict(fresh)] = True
    assert_array_equal(model.calibrate(X, y).predict_set(fresh, 0.95), expected)


def test_holes_that_the_source_fills_itself_are_masks_too():
    X, y, _ = draw(300, 0)
    source = make_pipeline(SimpleImputer(strategy="constant", fill_value=5), SVC()).fit(
        with_holes(X, 0.03), y
    )
    model, (fresh, truth, _) = rtbe.adapt(source).calibrate(*draw(1500, 1)[:2]), draw(2000, 2)
    rows = np.where(MASKS[2], fresh, np.nan)
    assert covered(model, rows, truth).mean() > 0.87
    assert model.risk(rows).mean() == pytest.approx(np.mean(model.predict(rows) != truth), abs=0.04)


def test_a_rare_class_is_covered_only_by_class():
    shares, found = (0.92, 0.08), []
    model = rtbe.adapt(SVC().fit(*draw(400, 0, shares)[:2]))
    fresh, truth, _ = draw(4000, 1, shares)
    rare = np.where(MASKS[1], fresh[truth == 1], np.nan)
    for seed in range(2, 32):
        X, y, _ = draw(400, seed, shares)
        calibrated = model.calibrate(with_holes(X, 0.2, seed), y)
        found.append([calibrated.predict_set(rare, by_class=flag)[:, 1].mean() for flag in (False, True)])
    pooled, by_class = np.mean(found, axis=0)
    assert pooled < 0.75 and by_class > 0.88


@pytest.mark.parametrize("labelled", [True, False])
def test_intervals_cover_under_each_mask(labelled):
    source, found = regressor(), []
    model = rtbe.adapt(source, strategy="mean")
    for seed in range(40):
        (X, _, value), (fresh, _, truth) = draw(150, 2 * seed + 1), draw(200, 2 * seed + 2)
        calibrated = model.calibrate(with_holes(X, 0.1, seed), value if labelled else None)
        truth = truth if labelled else source.predict(fresh)
        ranges = [calibrated.predict_interval(np.where(mask, fresh, np.nan), 0.8).T for mask in MASKS]
        found.append([np.mean((low <= truth) & (truth <= high)) for low, high in ranges])
    assert_allclose(np.mean(found, axis=0), [0.8 if labelled else 1, 0.8, 0.8], atol=0.025)


def test_too_few_rows_give_the_safe_answer_and_say_how_many_it_takes():
    X, y, value = draw(8, 1)
    model = rtbe.adapt(classifier()).calibrate(X, y)
    with pytest.warns(UserWarning, match="at least 9 held-out rows, and there are 8"):
        assert model.predict_set(X).all()
    with pytest.warns(UserWarning, match="at least 45 held-out rows"):
        assert model.risk_limit(0.05, present=MASKS[0]) == -np.inf
    with pytest.warns(UserWarning, match="at least 99 held-out rows.*infinite"):
        ranges = rtbe.adapt(regressor()).calibrate(X, value).predict_interval(X, 0.99)
    assert_array_equal(ranges, [[-np.inf, np.inf]] * 8)
    X, y, _ = draw(200, 1)
    with pytest.warns(UserWarning, match="of each class, and there are fewer of 2"):
        sets = model.calibrate(X[y < 2], y[y < 2]).predict_set(X, by_class=True)
    assert sets[:, 2].all() and not sets[:, 0].all()


@pytest.mark.parametrize("mask", MASKS[:2])
def test_a_risk_limit_holds_as_often_as_it_says(mask):
    model, (fresh, truth, _) = rtbe.adapt(classifier(), strategy="mean"), draw(10_000, 1)
    rows = np.where(mask, fresh, np.nan)
    wrong, exceeded, answered = model.predict(rows) != truth, [], []
    for seed in range(2, 42):
        calibrated = model.calibrate(*draw(500, seed)[:2])
        kept = calibrated.risk(rows) <= calibrated.risk_limit(0.3, 0.9, present=mask)
        exceeded.append(wrong[kept].sum() > 0.3 * kept.sum())
        answered.append(kept.mean())
    assert np.mean(exceeded) <= 0.1 and np.mean(answered) > 0.2


def test_risk_threshold_holds_only_with_a_confidence():
    rng, exceeded = np.random.default_rng(0), []
    for _ in range(300):
        risk = rng.uniform(0, 0.3, 500)
        wrong = rng.random(500) < risk  # so the rows below a threshold err half that often
        exceeded.append([risk_threshold(wrong, risk, 0.1, confidence=c).threshold > 0.2 for c in (None, 0.9)])
    without, with_confidence = np.mean(exceeded, axis=0)
    assert without > 0.4 and 0 < with_confidence <= 0.1


@pytest.mark.parametrize("strategy", ["auto", "rtbe", "mean", "callback"])
def test_calibration_makes_the_risk_true_and_leaves_the_labels(strategy):
    if strategy == "callback":
        model = rtbe.adapt(GaussianNB(priors=[0.02, 0.08, 0.9]).fit(*draw(200, 0)[:2]), data=draw(200, 0)[:2])
    else:
        model = rtbe.adapt(classifier(C=1000, gamma=1), strategy=strategy)
    fresh, truth, _ = draw(2500, 2)
    before, calibrated = model.risk(fresh), model.calibrate(*draw(1500, 1)[:2])
    for mask in MASKS:
        rows = np.where(mask, fresh, np.nan)
        (labels, risks), shares = calibrated.answer(rows), calibrated.predict_proba(rows)
        assert_array_equal(labels, model.predict(rows))
        assert risks.mean() == pytest.approx(np.mean(labels != truth), abs=0.045)  # 3 sd of both samples
        assert_allclose(shares.mean(axis=0), [0.5, 0.3, 0.2], atol=0.045)
        assert calibrated.decide(rows[5]) == (labels[5], pytest.approx(risks[5], abs=ESTIMATED))
    assert_array_equal(model.risk(fresh), before)


def test_the_correction_is_the_least_penalised_log_loss():
    (X, y, _), model = draw(200, 1), rtbe.adapt(classifier())

    def logits(parameters, rows):
        logs = np.log(model.predict_proba(rows) + calibration.FLOOR)
        bonus = parameters[1] + parameters[2] * logs + parameters[3] * np.log(np.c_[model.risk(rows)] + 1e-4)
        return parameters[0] * logs + bonus * np.eye(3)[model.predict(rows)] + parameters[4:]

    def loss(parameters):
        penalty = calibration.PRIOR_PRECISION / 2 * np.square(parameters - np.eye(7)[0]).sum()
        return penalty - log_softmax(logits(parameters, X), axis=1)[np.arange(200), y].sum()

    fresh = draw(50, 2)[0]
    expected = np.exp(log_softmax(logits(minimize(loss, np.eye(7)[0]).x, fresh), axis=1))
    assert_allclose(model.calibrate(X, y).predict_proba(fresh), expected, atol=1e-3)


def test_a_new_mask_needs_no_fit_and_its_risk_is_true(monkeypatch):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=5200)
    X = rng.normal(size=(5200, 12)) + np.outer(y, np.linspace(0.1, 1, 12))
    plain = rtbe.adapt(SVC(C=100).fit(X[:200], y[:200]), strategy="zero", missing_values=-9)
    y ^= rng.random(5200) < 0.15  # later labels are noisier than the source knows
    model = plain.calibrate(X[200:1200], y[200:1200])
    monkeypatch.setattr(calibration, "fit", None)
    for share in 0.2, 0.6:
        rows = with_holes(X[1200:], share)
        (labels, risks), before = model.answer(rows), plain.risk(rows)
        error = np.mean(labels != y[1200:])
        assert abs(risks.mean() - error) < 0.03 < abs(before.mean() - error)
    assert_array_equal(model.risk(np.nan_to_num(rows, nan=-9)), risks)


def test_a_limit_for_each_row():
    model = rtbe.adapt(classifier()).calibrate(*draw(500, 1)[:2])
    limits = [model.risk_limit(0.3, present=mask) for mask in MASKS]
    assert len(set(limits)) > 1
    assert model.risk_limit(0.3, present=np.tile(MASKS, (2, 1))).tolist() == 2 * limits


def test_a_limit_takes_one_pass_over_held_out_rows_that_each_have_their_own_holes(monkeypatch):
    rng, answered = np.random.default_rng(0), []
    X, y = rng.normal(size=(900, 30)) + 0.3 * np.c_[np.arange(900) % 2], np.arange(900) % 2
    model = rtbe.adapt(SVC().fit(X[:100], y[:100])).calibrate(with_holes(X[100:], 0.1), y[100:])
    answer = held_out.labels_and_probabilities
    monkeypatch.setattr(held_out, "labels_and_probabilities", lambda *a: answered.append(a) or answer(*a))
    model.risk_limit(0.3)
    assert 0 < len(answered) <= 1 + len(predictor_of(model).recipe.calibrated["anchors"])


def test_held_out_documents_take_about_their_own_size(tmp_path):
    rng, y = np.random.default_rng(0), np.arange(900) % 3
    texts = [" ".join(f"w{word + 50 * label}" for word in rng.zipf(1.2, 20) % 50_000) for label in y]
    model = rtbe.adapt(
        make_pipeline(TfidfVectorizer(), LinearSVC()).fit(texts[:600], y[:600]), strategy="zero"
    )
    model.save(plain := tmp_path / "plain")
    (model := model.calibrate([None, *texts[601:]], y[600:])).save(kept := tmp_path / "kept", keep_rows=True)
    assert kept.stat().st_size - plain.stat().st_size < 5 * len("".join(texts[600:]))
    rows = [None, *texts[:50]]
    assert_array_equal(rtbe.load(kept).predict_set(rows), model.predict_set(rows))
    assert model.predict_set([None]).all() and model.predict_set(rows[1:]).sum(axis=1).mean() < 1.5


def test_held_out_rows_are_saved(tmp_path):
    X, y, _ = draw(200, 1)
    model, rows = rtbe.adapt(classifier(), n_jobs=2).calibrate(with_holes(X, 0.1), y), with_holes(X)
    model.save(tmp_path / "model", keep_rows=True)
    for other in rtbe.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert "held out: 200 rows" in repr(other)
        assert_array_equal(other.risk(rows), model.risk(rows))
        assert_array_equal(other.predict_set(rows), model.predict_set(rows))
    assert model.predict_set(rows[:0]).shape == (0, 3)


@pytest.mark.parametrize("damage", ["class", "width", "length"])
def test_a_files_held_out_rows_must_fit_its_model(tmp_path, damage):
    X, y, _ = draw(50, 1)
    rtbe.adapt(classifier()).calibrate(X, y).save(path := tmp_path / "model.npz", keep_rows=True)
    with np.load(path) as file:
        arrays = {name: file[name] for name in file if name != "checksum"}
    arrays |= {
        "class": {"held_out.targets": y + 7.0},
        "width": {"held_out.numbers": X[:, 1:].copy()},
        "length": {"held_out.numbers": X[1:]},
    }[damage]
    np.savez(path, checksum=archive.checksum(arrays), **arrays)
    with pytest.raises(ValueError, match="held-out rows or their labels do not fit"):
        rtbe.load(path)


def test_refusals():
    X, y, _ = draw(50, 1)
    model = rtbe.adapt(classifier())
    calibrated = model.calibrate(X, y)
    for call, message in [
        (lambda: model.predict_set(X), "needs held-out rows.*calibrate"),
        (lambda: calibrated.predict_interval(X), "for regression"),
        (lambda: calibrated.predict_set(X, 90), "coverage must be"),
        (lambda: calibrated.risk_limit(0.1), "no holes.*present"),
        (lambda: calibrated.risk_limit(0.1, 1), "confidence must be"),
        (lambda: calibrated.predict_set(np.where(MASKS[1], X, np.inf)), "Row 0, column 0 is infinity"),
        (lambda: model.calibrate(X, y + 1), "does not know"),
        (lambda: model.calibrate(X[:0]), "no rows"),
        (lambda: model.calibrate(np.where(MASKS[1], X, np.nan)), "every row of X has holes"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            call()
