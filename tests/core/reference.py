"""A plain, slow statement of run-time bias estimation, from scikit-learn's public attributes alone.

Scores here have LIBSVM's signs: positive for the first class of a pair.
"""

from itertools import combinations, pairwise

import numpy as np


def kernel(svm, A, B):
    if svm.kernel == "rbf":
        return np.exp(-svm.gamma * ((A[:, np.newaxis] - B) ** 2).sum(axis=2))
    products = A @ B.T
    if svm.kernel == "poly":
        return (svm.gamma * products + svm.coef0) ** svm.degree
    return np.tanh(svm.gamma * products + svm.coef0) if svm.kernel == "sigmoid" else products


def mean_loss(scores, targets, weights, loss):
    errors = {
        "zero_one": (scores > 0) != (targets > 0),
        "absolute": abs(scores - targets),
        "squared": (scores - targets) ** 2,
    }
    return np.average(errors[loss], weights=weights)


def best_bias(scores, targets, weights, original, loss, rounding=1e-10):
    """Equation 9, by trying every candidate."""
    if loss == "squared":
        return np.average(targets - scores, weights=weights)
    if loss == "absolute":
        candidates = targets - scores
        losses = np.array([mean_loss(scores + b, targets, weights, loss) for b in candidates])
        best = candidates[losses <= losses.min() + 1e-12]
        return (best.min() + best.max()) / 2
    choices = []
    for low, high in pairwise([-np.inf, *np.sort(scores), np.inf]):
        if high - low > rounding:
            cut = high - 1 if low == -np.inf else low + 1 if high == np.inf else (low + high) / 2
            distance = max(low + original, -original - high, 0)
            choices.append((round(mean_loss(scores - cut, targets, weights, loss), 11), distance, cut))
    return -min(choices)[2]


class Reference:
    def __init__(self, svm, data=None):
        self.svm, self.vectors, self.data = svm, svm.support_vectors_, data
        n = len(getattr(svm, "classes_", ()))
        self.sign = -1 if n == 2 else 1
        self.pairs = list(combinations(range(n), 2))
        self.biases = self.sign * svm.intercept_
        self.weights = svm.dual_coef_
        self.rows = self.vectors if data is None else data[0]
        if n:
            owner = np.repeat(np.arange(n), svm.n_support_)
            self.weights = self.sign * np.array(
                [
                    svm.dual_coef_[j - 1] * (owner == i) + svm.dual_coef_[i] * (owner == j)
                    for i, j in self.pairs
                ]
            )
            self.classes = owner if data is None else np.searchsorted(svm.classes_, data[1])

    def sums(self, X, present=slice(None)):
        return kernel(self.svm, X[:, present], self.vectors[:, present]) @ self.weights.T

    def members(self, output):
        """The rows that judge an output, their targets and their weights."""
        if not self.pairs:
            targets = self.sums(self.rows)[:, 0] + self.biases if self.data is None else self.data[1]
            return slice(None), targets, np.ones(len(targets))
        rows = self.weights[output] != 0 if self.data is None else np.isin(self.classes, self.pairs[output])
        classes = self.classes[rows]
        return rows, np.where(classes == self.pairs[output][0], 1.0, -1.0), self.svm.class_weight_[classes]

    def adapted_biases(self, present, loss):
        masked, complete = self.sums(self.rows, present), self.sums(self.rows)
        biases = self.biases.copy()
        for output, bias in enumerate(self.biases):
            rows, targets, weights = self.members(output)
            full_loss = mean_loss(complete[rows, output] + bias, targets, weights, loss)
            if mean_loss(masked[rows, output] + bias, targets, weights, loss) > full_loss + 1e-12:
                biases[output] = best_bias(masked[rows, output], targets, weights, bias, loss)
        return biases

    def vote(self, scores):
        votes = np.zeros((len(scores), len(self.svm.classes_)))
        for (i, j), score in zip(self.pairs, scores.T, strict=True):
            votes[:, i] += score > 0
            votes[:, j] += score <= 0
        return votes.argmax(axis=1)

    def loss(self, scores, loss):
        """Equation 7 for these scores of the rows, and the same for the best constants."""
        if loss == "zero_one":
            wrong = self.vote(scores) != self.classes
            return np.average(wrong, weights=self.svm.class_weight_[self.classes]), 1
        parts = []
        for output in range(len(self.biases)):
            rows, targets, weights = self.members(output)
            constant = best_bias(0 * targets, targets, weights, 0, loss)
            losses = [mean_loss(guess, targets, weights, loss) for guess in (scores[rows, output], constant)]
            parts.append([*losses, weights.sum()])
        parts = np.array(parts)
        return np.average(parts[:, :2], axis=0, weights=parts[:, 2])

    def risk(self, scores, loss):
        """Equation 8."""
        masked, unit = self.loss(scores, loss)
        full = self.loss(self.sums(self.rows) + self.biases, loss)[0]
        if full >= unit:
            return float(masked > full + 1e-12)
        return min(1, 1 - min(1 - full / unit, 1 - masked / unit) / (1 - full / unit))
