"""Which labels are wrong: a blend of the classifiers' scores, and a model of the mistakes, fitted together.

A row's true class has the probabilities softmax(sum of weight * score + offset). Its label is then drawn
from that class's line of a matrix of mistakes. Maximum likelihood gives weight to the classifiers that do
well on this table, and Bayes' rule gives each row's true class in view of its label.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from .._runtime.types import Array, Floats, Indices

# The priors are normal. Where there are many classes, mistakes may well gather in a few pairs of them.
MISTAKE_LOG_ODDS = -3.5  # the mean, for any label
SPREADS = 1.0, 3.0, 1.5  # of a weight, an offset and those log-odds
PAIR_SPREAD = 0.75  # of one pair's departure from them, times the logarithm of the number of classes
STEPS = 0.1, 0.3, 0.3, 0.7  # of these four, in which the likelihood is about equally curved
TINY = 1e-300


class Beliefs(NamedTuple):
    label: Floats  # for each class and row, the chance that such a row gets that label
    doubt: Floats  # for each row, the chance that the label which it got is wrong
    other: Indices  # and its likeliest class if so


def weigh_labels(scores: Array, codes: Indices, fitted: Indices) -> Beliefs:
    """`scores` is by classifier, row and class, and owes nothing to a row's own label."""
    n_classifiers, _, k = scores.shape
    sizes = [n_classifiers, k, 1, k * k]
    prior = np.repeat([1 / n_classifiers, 0, MISTAKE_LOG_ODDS, 0], sizes)
    spreads = np.repeat([*SPREADS, PAIR_SPREAD * np.log(k)], sizes)
    steps, is_mistake = np.repeat(STEPS, sizes), 1 - np.eye(k)

    def model(moves: Floats, by_class: Array) -> tuple[Floats, Floats]:
        weights, offsets, log_odds, pairs = np.split(prior + moves * steps, np.cumsum(sizes)[:-1])
        blend = np.tensordot(weights.astype(by_class.dtype), by_class, 1) + offsets[:, None]
        mistakes = is_mistake * (pairs.reshape(k, k) + log_odds - np.log(k - 1))
        return softmax(blend, axis=0), softmax(mistakes, axis=1)

    sample, labels = np.ascontiguousarray(scores[:, fitted].swapaxes(1, 2), float), codes[fitted]
    pair_of = (k * np.arange(k)[:, None] + labels).ravel()

    def loss(moves: Floats) -> tuple[float, Floats]:
        classes, mistakes = model(moves, sample)
        truth = classes * mistakes[:, labels]
        likelihood = truth.sum(axis=0)
        truth /= likelihood
        counts = np.bincount(pair_of, truth.ravel(), k * k).reshape(k, k)
        by_score, by_pair = truth - classes, is_mistake * (counts - counts.sum(axis=1)[:, None] * mistakes)
        slopes = np.tensordot(sample, by_score), by_score.sum(axis=1), [by_pair.sum()], by_pair.ravel()
        z = moves * steps / spreads
        return z @ z / 2 - np.log(likelihood).sum(), (z / spreads - np.concatenate(slopes)) * steps

    # No weight is negative: left-out scores lean against a row's own label, which must not be put to use.
    bounds = [(-prior[0] / steps[0], None)] * n_classifiers + [(None, None)] * (len(prior) - n_classifiers)
    found = minimize(loss, np.zeros(len(prior)), jac=True, bounds=bounds, tol=1e-6, options={"maxiter": 100})
    classes, mistakes = model(found.x, scores.swapaxes(1, 2))
    label, truth, given = mistakes.T @ classes, classes * mistakes[:, codes], (codes, np.arange(len(codes)))
    right, truth[given] = truth[given], 0
    wrong = truth.sum(axis=0)
    truth[given] = -1
    # Where two classes overlap, the model can take that for mistakes. So the doubts are dealt out again, in
    # an order that also asks how surprising each label is.
    order = np.log(wrong + TINY) - np.log(right + TINY) - np.log(label[given])
    doubt = np.interp(order, np.sort(order), np.sort(wrong / (wrong + right)))
    return Beliefs(label, doubt, truth.argmax(axis=0))
