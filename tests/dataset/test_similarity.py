import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC
from sklearn.utils.class_weight import compute_sample_weight

from rtbe.dataset import moments, shortest_paths, similarity
from rtbe.dataset._calibration import fit_sigmoids
from rtbe.dataset._detectors import ClosedFormDetectors, exemplar_svms
from rtbe.dataset._evidence import LINEAR_PENALTY, ClassEvidence
from tests.dataset import reference

DETECTORS = pytest.mark.parametrize("detector", ["closed_form", "svm"])


@pytest.fixture
def task(digits):
    X, y = digits
    return X[y == 8][:30], X[y != 8][:200]


@pytest.mark.parametrize(("m", "width"), [(3, 1), (30, 4), (12, 40)])
def test_closed_form_equals_whitening_afresh(m, width, rng):
    positives, negatives = rng.normal(1, 1, (5, width)), rng.normal(size=(m, width))
    detectors = ClosedFormDetectors(negatives)
    placed = detectors.place(positives)
    on_positives, on_negatives = reference.closed_form_scores(positives, negatives)
    assert_allclose(detectors.score(placed, placed), on_positives, atol=1e-10)
    assert_allclose(detectors.score_negatives(placed), on_negatives, atol=1e-10)


def test_the_evidence_equals_ridge_classifiers_fitted_without_each_row(rng):
    X, y = rng.normal(size=(30, 3)), np.arange(30) < 10
    X[y] += 1.5
    new, weights = rng.normal(size=(4, 3)), compute_sample_weight("balanced", y)
    evidence, rows = ClassEvidence(X[y], X[~y]), np.vstack([X, new])
    kernels = rows @ X.T / LINEAR_PENALTY, rbf_kernel(rows, X, gamma=1 / X.var(axis=0).sum())
    for kernel, on_positives, on_new in zip(kernels, evidence.on_positives, evidence.on(new), strict=True):
        scores = np.empty((1, len(rows)))
        for row in range(len(rows)):
            rest = np.flatnonzero(np.arange(30) != row)
            ridge = KernelRidge(kernel="precomputed")
            ridge.fit(kernel[np.ix_(rest, rest)] + 1, 2 * y[rest] - 1, weights[rest])
            scores[0, row] = ridge.predict(kernel[np.ix_([row], rest)] + 1)[0]
        expected = fit_sigmoids(scores[:, :10], scores[:, 10:30]).probabilities(scores)[0]
        assert_allclose([*on_positives, *on_new], [*expected[:10], *expected[30:]], atol=1e-9)


def test_rows_beyond_those_that_the_evidence_is_fitted_on_are_scored_as_new(task, monkeypatch):
    monkeypatch.setattr("rtbe.dataset._evidence.MOST_FITTED", 20)
    evidence = ClassEvidence(*task)
    is_as_new = np.isclose(evidence.on_positives, evidence.on(task[0])).all(axis=0)
    assert is_as_new.sum() == len(task[0]) - 20
    assert evidence.on_positives[:, ~is_as_new].mean() < evidence.on(task[0][~is_as_new]).mean()


def test_exemplar_svms_equal_separate_fits(rng):
    positives, negatives = rng.normal(size=(3, 5)), rng.normal(size=(40, 5))
    for exemplar, weights in zip(positives, exemplar_svms(positives, negatives), strict=True):
        svm = SVC(kernel="linear", C=1 / 5, class_weight={1: 50})
        svm.fit(np.vstack([exemplar, negatives]), [1] + [0] * 40)
        assert_allclose(weights, svm.coef_[0], atol=1e-3)


@given(
    st.integers(1, 300),
    st.integers(1, 300),
    st.sampled_from([0, 1, 5, 1e3]),
    st.booleans(),
    st.integers(0, 99),
)
def test_sigmoids_maximise_the_likelihood(n, m, gap, heavy_tails, seed):
    rng = np.random.default_rng(seed)
    scores = rng.standard_t(1 if heavy_tails else 50, (4, n + m)) + np.repeat([gap, 0], [n, m])
    sigmoids = fit_sigmoids(scores[:, :n], scores[:, n:])
    fitted = expit(sigmoids.slope * scores + sigmoids.offset)
    useful = scores[:, :n].mean(axis=1) > scores[:, n:].mean(axis=1)
    assert_allclose(fitted[~useful], 0.1)
    assert (sigmoids.slope[useful] > 0).all()
    errors = np.hstack(
        [(fitted[:, :n] - (n + 1) / (n + 2)) * 0.1 / n, (fitted[:, n:] - 1 / (m + 2)) * 0.9 / m]
    )
    assert_allclose(errors.sum(axis=1)[useful], 0, atol=1e-8)
    assert_allclose(((errors * scores).sum(axis=1) / scores.std(axis=1))[useful], 0, atol=1e-8)


@DETECTORS
@settings(max_examples=40)
@given(n=st.integers(2, 12), m=st.integers(3, 20), width=st.integers(1, 30), values=st.integers(1, 4))
def test_any_small_table_gives_a_similarity_matrix(detector, n, m, width, values):
    X = np.random.default_rng([n, m, width]).integers(values, size=(n + m, width))
    K = similarity(X[:n], X[n:], detector=detector)
    assert_array_equal(K, K.T)
    assert_array_equal(np.diag(K), np.ones(n))
    assert K.min() >= 0 and K.max() <= 1


@DETECTORS
@pytest.mark.parametrize("width", [5, 100, 1500])
def test_meaningless_labels_are_not_connected_and_real_ones_are(detector, width, rng):
    positives, negatives = rng.normal(size=(60, width)), rng.normal(size=(200, width))
    assert moments(similarity(positives, negatives, detector=detector)).local < 0.25
    assert moments(similarity(positives + 3, negatives, detector=detector)).local > 0.8


def test_identical_negatives_are_easy_to_tell_apart(rng):
    assert moments(similarity(rng.normal(3, 1, (30, 4)), np.zeros((50, 4)))).local > 0.8


def test_row_order_changes_nothing_even_with_duplicates(task, rng):
    positives, negatives = np.tile(task[0], (2, 1)), task[1]
    order = rng.permutation(len(positives))
    K = similarity(positives, negatives)[np.ix_(order, order)]
    shuffled = similarity(positives[order], rng.permutation(negatives))
    assert_allclose(shuffled, K, atol=1e-10)
    assert_array_equal(shortest_paths(shuffled)[1], shortest_paths(K)[1])


@pytest.mark.parametrize(
    "form",
    [
        lambda X: X * np.logspace(-300, 300, 64),
        lambda X: X + 1e9,
        lambda X: np.column_stack([X, np.full(len(X), 0.1), np.full(len(X), np.nan)]),
        lambda X: X.astype(np.uint8),
        lambda X: np.asfortranarray(X, np.float32),
        lambda X: X.tolist(),
        sparse.csr_matrix,
        lambda X: X.view(np.matrix),
        pd.DataFrame,
        pl.DataFrame,
    ],
)
def test_units_constant_features_and_containers_change_nothing(task, form):
    assert_allclose(similarity(*map(form, task)), similarity(*task), atol=1e-9)


@pytest.mark.parametrize(
    "with_holes",
    [
        lambda X: X,
        lambda X: np.ma.masked_invalid(X),
        lambda X: np.where(np.isnan(X), None, X).tolist(),
        lambda X: pd.DataFrame(X).astype("Float64"),
        lambda X: pd.DataFrame(np.where(np.isnan(X), pd.NA, X)),
        lambda X: pl.DataFrame(X, nan_to_null=True),
    ],
)
def test_holes_are_filled_with_the_mean(task, with_holes):
    positives, negatives = (X[:, [20, 21, 28, 35]] % 2 for X in task)
    # A column whose spread is at the floor is scaled alike with and without its holes.
    positives[:, 0], negatives[:, 0] = np.arange(30) < 1, 0
    positives[5:9, 0] = np.nan
    filled = np.nan_to_num(positives, nan=1 / 226)
    assert_allclose(similarity(with_holes(positives), negatives), similarity(filled, negatives), atol=1e-9)


def test_frames_are_matched_by_name(task):
    positives, negatives = map(pd.DataFrame, task)
    assert_allclose(similarity(positives, negatives.iloc[:, ::-1]), similarity(*task))
    with pytest.raises(ValueError, match=r"only one has \[7\]"):
        similarity(positives, negatives.drop(columns=7))


@DETECTORS
def test_an_item_scores_as_its_best_candidate(task, detector, rng):
    positives, negatives = task
    plain = similarity(positives, negatives, detector=detector)
    assert_allclose(similarity(positives[:, None], negatives[:, None], detector=detector), plain)

    # The first item is not an eight, until it is given one as a second candidate.
    items = [negatives[:1], *positives[1:, None]]
    before = similarity(items, negatives[1:], detector=detector)
    items[0] = np.vstack([negatives[0], positives[1]])
    after = similarity(items, negatives[1:], detector=detector)
    assert before[0, 1:].max() < 0.5 < after[0, 1]


def test_many_negatives_are_sampled_by_seed(task):
    first, again, other = (similarity(*task, max_negatives=50, random_state=seed) for seed in (0, 0, 1))
    assert_array_equal(first, again)
    assert abs(first - other).max() > 0.01


@pytest.mark.parametrize(
    ("positives", "negatives", "options", "message"),
    [
        (np.ones((1, 2)), np.ones((5, 2)), {}, "2 to 10,000 positives, got 1"),
        (np.ones((10_001, 2)), np.ones((5, 2)), {}, "got 10,001"),
        (np.ones((4, 2)), np.ones((0, 2)), {}, "at least 3 negatives, got 0"),
        (np.ones((4, 2)), [], {}, "at least 3 negatives, got 0"),
        (np.ones((4, 2)), np.ones((5, 3)), {}, "2 features and the negatives 3"),
        ([[1, 2], [3, np.inf]], np.ones((5, 2)), {}, "positives is infinite in row 1, column 1"),
        ([["a"], ["b"]], np.ones((5, 1)), {}, "table of numbers"),
        (np.ones(4), np.ones((5, 1)), {}, "table of numbers"),
        ([np.ones((1, 2)), np.ones((0, 2))], np.ones((5, 2)), {}, r"positives\[1\] has shape"),
        (sparse.csr_array((1000, 10**7)), np.ones((5, 2)), {}, "reduce the features"),
        (np.ones((4, 2)), np.ones((5, 2)), {"detector": "rbf"}, "detector must be"),
        (np.ones((4, 2)), np.ones((5, 2)), {"max_negatives": 10**6}, "from 3 to 10,000"),
    ],
)
def test_bad_input_is_refused(positives, negatives, options, message):
    with pytest.raises(ValueError, match=message):
        similarity(positives, negatives, **options)
