import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import average_precision_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import NearestNeighbors
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from rtbe.dataset import describe, forest_similarity
from rtbe.dataset._forecast import average_precision
from rtbe.dataset._margins import Kernel, fit_svm, neighbour_shares
from rtbe.dataset._trees import Grower, count_shared


def one_tree(bins, y, n_fitted, is_category=False, node_size=1):
    """The votes on the rows after the first `n_fitted`, and each row's leaf."""
    bins = np.ascontiguousarray(bins.T, np.uint8)
    votes, leaves = np.zeros((1, len(y), y.max() + 1), np.float32), np.empty(len(y), np.uint16)
    kinds = np.full(len(bins), is_category, np.uint8)
    grower = Grower(bins, kinds, y.astype(np.int32), np.array([node_size]), votes, len(bins), 0)
    grower.grow(*np.split(np.arange(len(y)), [n_fitted]), leaves)
    assert not votes[0, :n_fitted].any()
    return votes[0, n_fitted:], leaves


def test_a_tree_equals_scikit_learns(rng):
    X = rng.integers(1, 30, (1500, 4))
    y = np.digitize(X[:, 0] + X[:, 1] + rng.normal(0, 8, 1500), [22, 36])
    votes, _ = one_tree(np.vstack([X, X]), np.tile(y, 2), 1500, node_size=200)
    assert_allclose(
        votes, DecisionTreeClassifier(min_samples_split=201).fit(X, y).predict_proba(X), atol=1e-6
    )


@pytest.mark.parametrize(
    ("is_category", "positives"), [(True, [0, 2, 5, 7]), (False, [0, 1, 2]), (False, [0, 6, 7]), (False, [0])]
)
def test_one_split_parts_any_categories_and_sends_holes_either_way(is_category, positives):
    bins = np.arange(160) % 8
    y = np.isin(bins, positives).astype(int)
    votes, leaves = one_tree(bins[:, None], y, 80, is_category)
    assert_array_equal(votes[:, 1], y[80:])
    assert leaves.max() == 1


def test_shared_leaves_are_counted(rng):
    a, b = rng.integers(3, size=(2, 7, 37), dtype=np.uint16)
    assert_array_equal(count_shared(a, b), (a[:, None] == b).sum(axis=2))


def test_left_out_scores_are_near_those_of_an_svm_fitted_without_the_row(rng):
    signs = np.repeat([1, -1], 40).astype(np.float32)
    X = (rng.normal(size=(80, 10)) + 0.3 * signs[:, None]).astype(np.float32)
    svm, peer = fit_svm(*Kernel(X).embed(X), signs, 0.1), LinearSVC(C=0.1)
    exact = [
        peer.fit(np.delete(X, i, 0), np.delete(signs, i)).decision_function(X[[i]])[0] for i in range(80)
    ]
    assert_allclose(svm.fitted, peer.fit(X, signs).decision_function(X), atol=0.02)
    assert abs(svm.left_out - exact).mean() < 0.1 * abs(svm.fitted - exact).mean()


@pytest.mark.parametrize("gamma", [None, 0.02])
def test_landmarks_give_the_kernel(gamma, rng):
    X = rng.normal(size=(30, 50)).astype(np.float32)
    kernel, exact = Kernel(X[:20], gamma), rbf_kernel(X, gamma=gamma) if gamma else X @ X.T
    (placed, missed), weights = kernel.embed(X), rng.normal(size=(21, 2))
    products = placed @ placed.T - 1 + np.diag(missed)
    assert_allclose(products[:20], exact[:20], atol=0.005 * exact.max())
    assert_allclose(products.diagonal(), exact.diagonal(), rtol=1e-4)
    assert_allclose(kernel.score(X, weights), placed @ weights, atol=1e-4)


def test_neighbours_and_average_precision_equal_scikit_learns(rng):
    X, y = rng.normal(size=(90, 3)), np.arange(90) < 30
    shares = neighbour_shares(X + y[:, None], 30, np.arange(90))
    assert_allclose(
        shares, y[NearestNeighbors(n_neighbors=10).fit(X + y[:, None]).kneighbors()[1]].mean(axis=1)
    )
    expected = average_precision_score(y, shares, sample_weight=np.where(y, 0.1 / 30, 0.9 / 60))
    assert average_precision(shares[y], shares[~y]) == pytest.approx(expected)


def test_the_forest_similarity_ignores_columns_that_do_not_matter(rng):
    X = rng.normal(size=(600, 40))
    y = abs(X[:, 0]) > 1
    K, is_high = forest_similarity(X, y, True), X[y, 0] > 0
    assert K[np.ix_(is_high, is_high)].mean() > 5 * K[np.ix_(is_high, ~is_high)].mean()
    assert (
        describe(X, y)[True].moments.local > 0.7 > 0.4 > describe(X, y, similarity="mmi")[True].moments.local
    )
    assert describe(X, rng.permutation(y))[True].moments.local < 0.15


def test_a_few_meaningless_rows_do_not_pass_for_a_class(rng):
    y = np.arange(1005) < 5
    assert np.mean([describe(rng.normal(size=(1005, 5)), y)[True].predicted_ap for _ in range(8)]) < 0.16


def test_a_hole_is_not_taken_for_the_mean(rng):
    y = np.arange(300) % 2
    column = np.where(y, np.nan, rng.choice([-1, 0, 0, 0, 1], 300))
    X = np.column_stack([column, rng.normal(size=300)])
    assert describe(X, y)[1].predicted_ap > 0.9 > 0.3 > describe(np.nan_to_num(X), y)[1].predicted_ap
    assert describe(X, y)[1].classifier_ap["forest"] > 0.99


def test_units_change_nothing(digits, described):
    scaled = describe(digits[0] * np.logspace(-300, 300, 64), digits[1])
    assert_allclose(scaled.connectivity, described.connectivity, atol=1e-3)


@settings(max_examples=60, deadline=None)
@given(
    n=st.integers(2, 30),
    width=st.integers(1, 9),
    values=st.integers(1, 5),
    k=st.integers(2, 6),
    holes=st.booleans(),
)
def test_any_small_table_gets_figures_within_their_limits(n, width, values, k, holes):
    rng = np.random.default_rng([n, width, values, k])
    X = np.where(rng.random((n, width)) < 0.6 * holes, np.nan, rng.integers(values, size=(n, width)))
    result = describe(X, [0, 1, *rng.integers(k, size=n - 2)])
    for c in filter(lambda c: c.n_positives, result.values()):
        assert 0 <= c.ap_band[0] <= c.predicted_ap <= c.ap_band[1] <= 1
        assert (
            c.gain_band[0] <= c.predicted_gain <= c.gain_band[1]
            and 0 <= c.predicted_gain <= 1 - c.predicted_ap
        )
        assert c.label not in c.probable_labels and np.isfinite(c.moments).all()
        assert 0 <= c.doubt.min() <= c.doubt.max() <= 1
    assert "nan" not in str(result)
