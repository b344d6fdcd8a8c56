import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

import rtbe
from rtbe.evaluation import bias_curve, criticality


def test_the_ranking_matches_a_plain_statement(three):
    source = clone(three.source).set_params(decision_function_shape="ovo").fit(*three.train)
    vectors, labels = source.support_vectors_, three.train[1][source.support_]
    full_loss, expected = 1 - source.score(vectors, labels), []
    for column in range(6):
        filled = vectors * (np.arange(6) != column)
        risk = max(0, 1 - source.score(filled, labels) / (1 - full_loss))
        change = np.mean((source.decision_function(filled) - source.decision_function(vectors)) ** 2)
        expected.append((risk, change, column))
    harms = criticality(rtbe.adapt(three.source, strategy="zero"))
    assert np.allclose([(h.mask_risk, h.score_change, h.name) for h in harms], sorted(expected, reverse=True))


@pytest.mark.parametrize("strategy", ["rtbe", "conditional"])
def test_the_change_of_scores_breaks_ties(strategy):
    rng = np.random.default_rng(0)
    y = np.arange(60) % 2
    X = (y[:, np.newaxis] + rng.normal(0, 0.01, (60, 4))) * [1, 0, 1.4, 1.2]
    harms = criticality(rtbe.adapt(SVC(kernel="linear").fit(X, y), strategy=strategy))
    assert [harm.mask_risk for harm in harms] == [0] * 4
    assert [harm.name for harm in harms] == [2, 3, 0, 1]


def test_it_speaks_of_the_users_columns(clinic):
    assert [harm.name for harm in criticality(clinic.source)] == ["pain", "age", "pulse"]
    model = rtbe.adapt(clinic.source, groups={"monitor": ["pulse"], "form": ["age", "pain"]})
    assert [harm.name for harm in criticality(model)] == ["form", "monitor"]
    assert len(criticality(model, {})) == 3
    assert [harm.name for harm in criticality(model, {"monitor": "pulse"})] == ["pain", "age", "monitor"]
    assert [harm.name for harm in criticality(model, {"pain": "pulse"})] == ["column 'pain'", "age", "pain"]
    with pytest.raises(ValueError, match="group 'lab' names the column 'sugar', which does not exist"):
        criticality(model, {"lab": ["sugar"]})


def test_the_bias_curve_matches_a_plain_statement(binary):
    source, X, y, train = binary
    present = np.array([1, 0, 1, 0, 1, 1], bool)
    curve = bias_curve(source, X, y, present)
    vectors, labels = source.support_vectors_, train[1][source.support_]

    def accuracy(rows, truth):
        sums = rbf_kernel(rows[:, present], vectors[:, present], gamma=0.2) @ source.dual_coef_[0]
        return ((sums + curve.biases[:, np.newaxis] > 0) == truth).mean(axis=1)

    assert np.allclose(curve.accuracy, accuracy(X, y))
    assert np.allclose(
        curve.mask_risk, np.maximum(0, 1 - accuracy(vectors, labels) / source.score(vectors, labels))
    )
    assert curve.original_bias == pytest.approx(source.intercept_[0])
    assert curve.mask_risk[curve.biases == curve.adapted_bias] == curve.mask_risk.min()


def test_the_bias_curve_of_one_pair(three):
    source, X, y, _ = three
    curve = bias_curve(source, X, y, np.ones(6, bool), output=2)
    scores = clone(source).set_params(decision_function_shape="ovo").fit(*three.train).decision_function(X)
    expected = ((scores[:, 2] > 0) == (y == 1))[y > 0].mean()
    assert curve.accuracy[curve.biases == source.intercept_[2]] == pytest.approx([expected])
    with pytest.raises(ValueError, match="output must be from 0 to 2"):
        bias_curve(source, X, y, np.ones(6, bool), output=3)
