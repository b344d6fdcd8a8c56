"""The reference: what a source shows of its training set, and what the user's rows add."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR, OneClassSVM

import rtbe
from rtbe.completion import trial
from rtbe.reference import left_out
from rtbe.reference.picture import evenly
from rtbe.scorers import calculus
from tests.core.samples import KERNELS, blobs, classifier, unequal, with_holes

from .fits import parts_of


def scaled(*steps):
    return make_pipeline(StandardScaler(), *steps)


def reference_of(source, **options):
    return parts_of(rtbe.adapt(source, **options)).knowledge.reference


@pytest.mark.parametrize("wrap", [lambda svm: svm, OneVsOneClassifier, OneVsRestClassifier])
def test_class_shares_are_read_from_the_model(wrap):
    X, y = unequal(1500, 0)
    model = rtbe.adapt(scaled(wrap(SVC())).fit(X, y))
    parts = parts_of(model)
    assert parts.machine.n_training_rows == 1500
    assert_allclose(parts.shares, np.bincount(y) / len(y), atol=0.04)
    assert np.mean(parts.source.records().classes == 0) < 0.75
    assert f"class shares: {parts.shares[0]:.3g}, " in repr(model) and "estimated from the model" in repr(
        model
    )


def test_printing_says_where_the_shares_came_from():
    svm, X, y = classifier(2)
    assert "class shares: 0.2, 0.8 (given as priors)" in repr(rtbe.adapt(svm, priors=[1, 4]))
    assert "class shares: 0.5, 0.5 (counted in the data)" in repr(rtbe.adapt(svm, data=(X, y)))
    assert "the model's answers on the data" in repr(rtbe.adapt(svm, data=(X, None)))


@pytest.mark.parametrize("kind", [SVC, SVR, OneClassSVM])
def test_raking_brings_the_support_vectors_to_the_scalers_moments(kind):
    X = np.random.default_rng(0).lognormal(0, 0.6, (1000, 6))
    svm = {SVC: SVC(C=10), SVR: SVR(C=10, epsilon=0.05), OneClassSVM: OneClassSVM(nu=0.1)}[kind]
    reference = reference_of(scaled(svm).fit(X, X.sum(axis=1) if kind is SVR else X.sum(axis=1) > 9))

    def misfit(rows, weights=None):
        return np.linalg.norm(np.average(np.c_[rows, rows**2 - 1], axis=0, weights=weights))

    assert misfit(reference.rows, reference.weights) < 0.4 * misfit(svm.support_vectors_)


@pytest.mark.parametrize("settings", [{"C": 100, "gamma": 0.3}, {"C": 1, "gamma": 0.1}], ids=str)
def test_the_span_gives_the_scores_of_leaving_one_out(settings):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 5))
    y = X[:, 0] + rng.normal(size=120) > 0
    svm = SVC(**settings).fit(X, y)
    expected = cross_val_predict(svm, X, y, cv=LeaveOneOut(), method="decision_function")[svm.support_]
    own = svm.decision_function(svm.support_vectors_)
    ours = own - reference_of(svm).advantages[: len(own), 1]
    gaps = [np.median(abs(scores - expected)) for scores in (ours, own)]
    assert gaps[0] < 0.6 * gaps[1]


def test_a_large_model_gets_its_spans_block_by_block(monkeypatch):
    X, y = blobs(2, 3, 2600)
    X += 1.5 * np.c_[y]
    svm = SVC(C=100, gamma=2).fit(X[:600], y[:600])
    monkeypatch.setattr(left_out, "MAX_BLOCK", 64)
    monkeypatch.setattr(left_out, "MAX_SCORES", 150)
    labels, risks = rtbe.adapt(svm).answer(X[600:])
    assert len(svm.support_) > 150 and svm.score(X[:600], y[:600]) > 0.95
    assert risks.mean() == pytest.approx(np.mean(labels != y[600:]), abs=0.05)


@pytest.mark.parametrize("settings", [{"kernel": "linear", "C": 0.1}, {"C": 10}], ids=str)
def test_blocks_do_not_inflate_the_risk_of_overlapping_classes(monkeypatch, settings):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=5000)
    X = rng.normal(size=(5000, 40)) + 0.22 * y[:, np.newaxis]
    svm = SVC(**settings).fit(X[:1500], y[:1500])
    monkeypatch.setattr(left_out, "MAX_BLOCK", 256)
    assert len(svm.support_) > 2 * left_out.MAX_BLOCK
    labels, risk = rtbe.adapt(svm).answer(X[1500:])
    assert risk.mean() == pytest.approx(np.mean(labels != y[1500:]), abs=0.05)


@pytest.mark.parametrize("strategy", rtbe.options.STRATEGIES)
def test_unlabelled_rows_give_the_shares_even_if_they_lack_a_class(strategy):
    X, y = unequal(600, 0)
    svm, rows = scaled(SVC()).fit(X, y), with_holes(X[:20])
    assert_allclose(
        parts_of(rtbe.adapt(svm, data=(X, None), strategy=strategy)).shares, np.bincount(y) / 600, atol=0.04
    )
    model = rtbe.adapt(svm, data=(X[(y == 0) & (X[:, :2].max(axis=1) < 0)][:30], None), strategy=strategy)
    assert np.isfinite([model.risk(rows), model.mask_risk(rows)]).all()


@pytest.mark.parametrize("kernel", [*KERNELS, "chi_square", "intersection"])
def test_kernels_and_gradients_in_numpy_match_the_scorer(kernel):
    svm, X, _ = classifier(2, kernel=kernel if kernel in KERNELS else "rbf")
    machine = parts_of(rtbe.adapt(svm, strategy="zero")).machine
    if kernel not in KERNELS:
        machine = replace(machine, kernel=kernel, support_vectors=abs(machine.support_vectors))
    rows, scores = abs(X[:4]) + 0.1, machine.make_scorer("float64").scores
    values = calculus.kernel_matrix(machine, machine.segment_gammas[0], rows, machine.support_vectors)
    assert_allclose(values @ machine.weights.T + machine.biases, scores(rows), atol=1e-9)
    steps = np.hstack([scores(rows + step) - scores(rows - step) for step in 1e-6 * np.eye(6)])
    assert_allclose(calculus.gradients(machine, rows, np.ones((4, 1))), steps / 2e-6, atol=1e-6)


def test_a_very_rare_class_is_seen_to_be_rare_and_is_still_tried():
    X, y = unequal(8000, 0, shares=(0.99, 0.01))
    parts = parts_of(rtbe.adapt(scaled(SVC(C=10)).fit(X[:, :2], y)))
    reference = parts.knowledge.reference
    assert parts.shares[1] < 0.03
    fold = next(trial.folds(reference, parts.shares, 2, 480))
    assert reference.classes[fold.tried].mean() > 0.1
    assert not np.isin(reference.families[fold.tried], reference.families[fold.kept]).any()


@given(
    st.lists(st.floats(0, 10), min_size=1, max_size=30).filter(lambda w: sum(w) > 0.1), st.integers(1, 200)
)
def test_a_systematic_sample_comes_within_one_of_each_weight(weights, count):
    counts = np.bincount(evenly(np.array(weights), count), minlength=len(weights))
    assert_allclose(counts, count * np.divide(weights, sum(weights)), atol=1 + 1e-9)


def test_rows_are_added_to_the_support_vectors():
    svm, X, _ = classifier()
    alone, both = reference_of(svm), reference_of(svm, data=(X[:40] + 0.1, None))
    assert_array_equal(alone.rows[: len(svm.support_)], svm.support_vectors_)
    assert_array_equal(both.rows[: len(alone.rows)], alone.rows)
    assert_array_equal(np.sort(both.rows[len(alone.rows) :], axis=0), np.sort(X[:40] + 0.1, axis=0))


def test_a_given_row_that_is_a_support_vector_is_no_new_evidence():
    svm, X, y = classifier()
    assert len(np.unique(reference_of(svm, data=(X, y)).families)) == len(X)


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize("source", [SVC(), scaled(LogisticRegression()), GaussianNB(), SVR()], ids=repr)
def test_the_order_of_the_rows_changes_nothing(source, labelled):
    X, y = blobs(n_rows=300)
    source, given, rows = source.fit(X[:150], y[:150]), with_holes(X[150:], 0.1), with_holes(X, 0.5)
    first, second = (
        rtbe.adapt(source, data=(given[order], y[150:][order] if labelled else None)).answer(rows)
        for order in (np.arange(150), np.random.default_rng(0).permutation(150))
    )
    assert_allclose(first, second, atol=1e-9)


@pytest.mark.parametrize("wild", [-9999, 1e6, 1e99])
@pytest.mark.parametrize("source", [SVC(), scaled(LogisticRegression()), GaussianNB()], ids=repr)
def test_one_wild_cell_changes_little(source, wild):
    X, y = blobs(n_rows=1800)
    source, rows = source.fit(X[:200], y[:200]), with_holes(X[400:], 0.5)
    clean = rtbe.adapt(source, data=(X[200:400], None)).answer(rows)
    X[203, 0] = wild
    spoiled = rtbe.adapt(source, data=(X[200:400], None)).answer(rows)
    assert np.mean(spoiled.label == y[400:]) > np.mean(clean.label == y[400:]) - 0.01
    assert spoiled.risk.mean() == pytest.approx(clean.risk.mean(), abs=0.02)


def test_a_full_pca_in_front_changes_hardly_a_label():
    X, y = blobs(n_rows=1500)
    rows = with_holes(X[400:], 0.4)
    plain, turned = (
        rtbe.adapt(scaled(*steps, SVC()).fit(X[:400], y[:400])).predict(rows) for steps in ([], [PCA()])
    )
    assert np.mean(plain != turned) <= 0.01
