"""From scores to labels and probabilities, exactly as the source would go."""

from libc.math cimport INFINITY, exp, fabs, nearbyint
from libc.string cimport memset

cimport numpy as cnp

from .._runtime._common cimport hold, reserve

import numpy as np

from .head import LINKS, RULES

cnp.import_array()

# In the order of head.RULES and head.LINKS.
cdef enum:
    VOTE, CONFIDENT_VOTE, LARGEST, LIKELIEST, SCORE_THRESHOLD, PROBABILITY_THRESHOLD, LAST_LARGEST

cdef enum:
    DEFAULT, COUPLED, COUPLED_DIRECT, COUPLED_REST, SIGMOID, ISOTONIC, TEMPERATURE

cdef double SUREST_PAIR = 1e-7  # LIBSVM keeps a pair's probability this far from 0 and 1


cdef class Decision:
    def __init__(self, head, double slope, offsets=0.0):
        cdef Py_ssize_t i
        rule, link = head.rule, head.link
        self.arrays = []
        self.n_classes = head.n_classes
        self.n_outputs = head.n_outputs
        self.pairwise = head.scheme == "pairs"
        self.shows_votes = head.shows_votes
        self.sign = head.sign
        self.n_decisions = head.n_decisions
        self.scratch_size = self.n_classes * (self.n_classes + 3) + 8
        self.slope = slope
        self.offsets = <const double *>hold(self.arrays, np.broadcast_to(offsets, self.n_classes), np.float64)
        self.rule, self.positive, self.threshold = RULES.index(rule.kind), rule.positive, rule.threshold
        self.needs_probabilities = self.rule in (LIKELIEST, PROBABILITY_THRESHOLD)
        self.link = LINKS.index(link.kind)
        self.has_link = self.link != DEFAULT
        self.link_slopes = <const double *>hold(self.arrays, link.slopes, np.float64)
        self.link_offsets = <const double *>hold(self.arrays, link.offsets, np.float64)
        self.calibrators = <Calibrator *>reserve(self.arrays, len(link.curves) * sizeof(Calibrator))
        for i, (x, y) in enumerate(link.curves):
            self.calibrators[i].x = <const double *>hold(self.arrays, x, np.float64)
            self.calibrators[i].y = <const double *>hold(self.arrays, y, np.float64)
            self.calibrators[i].size = len(x)

    cdef Py_ssize_t label(self, const double *scores, double *scratch) noexcept nogil:
        cdef Py_ssize_t i, j, wins, n = self.n_classes
        cdef int *tally = <int *>scratch
        cdef double score
        if n == 0:
            return scores[0] > 0
        if self.rule == VOTE and n == 2:
            return not scores[0] > 0
        if self.rule == VOTE:
            i = winner_of_all(scores, n)
            if i >= 0:
                return i
            memset(tally, 0, n * sizeof(int))
            for i in range(n):
                wins = 0
                for j in range(i + 1, n):
                    wins += scores[0] > 0
                    tally[j] += not scores[0] > 0
                    scores += 1
                tally[i] += wins
            j = 0
            for i in range(1, n):
                j = i if tally[i] > tally[j] else j
            return j
        if self.rule == CONFIDENT_VOTE:
            self.votes(scores, scratch, scratch + n)
            return first_largest(scratch, n)
        if self.rule == LARGEST:
            return first_largest(scores, n)
        if self.rule == LAST_LARGEST:
            j = 0
            for i in range(1, n):
                j = i if scores[i] >= scores[j] else j
            return j
        if self.needs_probabilities:
            self.probabilities(scores, scratch, scratch + n)
        if self.rule == LIKELIEST:
            return first_largest(scratch, n)
        if self.rule == SCORE_THRESHOLD:
            score = -scores[0] if self.positive else scores[0]
        else:
            score = scratch[self.positive]
        return self.positive if score >= self.threshold else 1 - self.positive

    cdef void votes(self, const double *scores, double *out, double *confidence) noexcept nogil:
        """scikit-learn's one-against-rest shape: votes, plus less than a third for the summed scores."""
        cdef Py_ssize_t i, j, n = self.n_classes
        cdef bint first_wins
        for i in range(n):
            out[i] = confidence[i] = 0
        for i in range(n):
            for j in range(i + 1, n):
                # A score of 0 is a vote for i in an SVC, and for j in a wrapper of two-class SVCs.
                first_wins = scores[0] > 0 or (scores[0] == 0 and self.sign > 0)
                out[i] += first_wins
                out[j] += not first_wins
                confidence[i] += scores[0]
                confidence[j] -= scores[0]
                scores += 1
        for i in range(n):
            out[i] += confidence[i] / (3 * (fabs(confidence[i]) + 1))

    cdef void decisions(self, const double *scores, double *out, double *scratch) noexcept nogil:
        cdef Py_ssize_t i
        if not self.shows_votes:
            for i in range(self.n_outputs):
                out[i] = self.sign * scores[i]
        elif self.n_classes == 2:
            self.votes(scores, scratch, scratch + 2)
            out[0] = scratch[1]
        else:
            self.votes(scores, out, scratch)

    cdef void margins(self, const double *scores, double *out) noexcept nogil:
        cdef Py_ssize_t i, j, n = self.n_classes
        cdef double worst
        for i in range(n):
            out[i] = (INFINITY if n > 1 else 0) if self.pairwise else scores[i]
        if self.pairwise:
            for i in range(n):
                worst = out[i]
                for j in range(i + 1, n):
                    worst = min(worst, scores[0])
                    out[j] = min(out[j], -scores[0])
                    scores += 1
                out[i] = worst

    cdef void beliefs(self, const double *scores, double *out) noexcept nogil:
        cdef Py_ssize_t i
        self.margins(scores, out)
        for i in range(self.n_classes):
            out[i] = self.slope * out[i] + self.offsets[i]
        softmax(out, self.n_classes)

    cdef void probabilities(self, const double *scores, double *out, double *scratch) noexcept nogil:
        cdef Py_ssize_t i
        if self.link == DEFAULT:
            self.beliefs(scores, out)
        elif self.link in (COUPLED, COUPLED_DIRECT):
            self.couple(scores, out, scratch)
        elif self.link == COUPLED_REST:
            for i in range(self.n_classes):
                scratch[1] = pair_probability(-scores[i], self.link_slopes[i], self.link_offsets[i])
                scratch[2] = 1 - scratch[1]
                solve_coupling(scratch, 2, scratch + 4, scratch + 6)
                out[i] = scratch[5]
            normalise(out, self.n_classes)
        else:
            self.calibrate(scores, out, scratch)

    cdef void couple(self, const double *scores, double *out, double *scratch) noexcept nogil:
        cdef Py_ssize_t i, j, pair = 0, n = self.n_classes
        for i in range(n):
            for j in range(i + 1, n):
                scratch[i * n + j] = pair_probability(scores[pair], self.link_slopes[pair],
                                                      self.link_offsets[pair])
                scratch[j * n + i] = 1 - scratch[i * n + j]
                pair += 1
        if n == 2 and self.link == COUPLED_DIRECT:
            out[0], out[1] = scratch[1], scratch[2]
        else:
            solve_coupling(scratch, n, out, scratch + n * n)

    cdef void calibrate(self, const double *scores, double *out, double *scratch) noexcept nogil:
        """CalibratedClassifierCV: a curve for each column of decision_function."""
        cdef Py_ssize_t i, n = self.n_classes
        self.decisions(scores, out, scratch)
        if self.link == TEMPERATURE:
            if n == 2:
                out[0], out[1] = -out[0], out[0]
            for i in range(n):
                out[i] *= self.link_slopes[0]
            softmax(out, n)
            for i in range(n if self.link_offsets[0] else 0):  # a forest's 30 votes of 100 must be 0.3 again
                out[i] = fabs(nearbyint(1e13 * (out[i] + self.link_offsets[0] * (n * out[i] - 1)))) / 1e13
            return
        for i in range(1 if n == 2 else n):
            if self.link == SIGMOID:
                out[i] = 1 / (1 + exp(self.link_slopes[i] * out[i] + self.link_offsets[i]))
            else:
                out[i] = interpolate(&self.calibrators[i], out[i])
        if n == 2:
            out[0], out[1] = 1 - out[0], out[0]
        else:
            normalise(out, n)


cdef inline Py_ssize_t winner_of_all(const double *scores, Py_ssize_t n) noexcept nogil:
    """The class that wins all its pairs, or -1. Most rows have one, and it takes no count of the votes."""
    cdef Py_ssize_t other, best = 0
    cdef bint wins = True
    for other in range(1, n):
        best = best if scores[pair_of(best, other, n)] > 0 else other
    for other in range(best):
        wins &= not scores[pair_of(other, best, n)] > 0
    return best if wins else -1


cdef inline Py_ssize_t pair_of(Py_ssize_t first, Py_ssize_t second, Py_ssize_t n) noexcept nogil:
    return (first * (2 * n - first - 1) >> 1) + second - first - 1


cdef inline Py_ssize_t first_largest(const double *values, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i, best = 0
    for i in range(1, n):
        best = i if values[i] > values[best] else best
    return best


cdef void normalise(double *values, Py_ssize_t n) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(n):
        total += values[i]
    for i in range(n):
        values[i] = values[i] / total if total else 1.0 / n


cdef double interpolate(const Calibrator *curve, double x) noexcept nogil:
    cdef Py_ssize_t middle, low = 0, high = curve.size - 1
    if not x > curve.x[low]:
        return curve.y[low]
    if x >= curve.x[high]:
        return curve.y[high]
    while high - low > 1:
        middle = (low + high) // 2
        if curve.x[middle] <= x:
            low = middle
        else:
            high = middle
    return curve.y[low] + (curve.y[high] - curve.y[low]) * (x - curve.x[low]) / (curve.x[high] - curve.x[low])


cdef inline double pair_probability(double score, double slope, double offset) noexcept nogil:
    return min(max(1 / (1 + exp(slope * score + offset)), SUREST_PAIR), 1 - SUREST_PAIR)


cdef void solve_coupling(double *pairs, Py_ssize_t n, double *p, double *gradient) noexcept nogil:
    """Class probabilities from pairs[i * n + j] = P(i | i or j), which is overwritten.

    The second method of Wu, Lin and Weng, "Probability Estimates for Multi-class Classification by
    Pairwise Coupling": minimise p'Qp on the simplex, one coordinate at a time. It stops where LIBSVM
    stops, so that the answers agree.
    """
    cdef double *q = pairs
    cdef Py_ssize_t i, j, _sweep
    cdef double energy, worst, step
    for i in range(n):
        p[i], q[i * n + i] = 1.0 / n, 0
        for j in range(n):
            if j != i:
                q[i * n + i] += pairs[j * n + i] * pairs[j * n + i]
    for i in range(n):
        for j in range(i):
            q[i * n + j] = q[j * n + i] = -pairs[i * n + j] * pairs[j * n + i]
    for _sweep in range(max(100, n)):
        energy = worst = 0
        for i in range(n):
            gradient[i] = 0
            for j in range(n):
                gradient[i] += q[i * n + j] * p[j]
            energy += p[i] * gradient[i]
        for i in range(n):
            worst = max(worst, fabs(gradient[i] - energy))
        if worst < 0.005 / n:
            return
        for i in range(n):
            step = (energy - gradient[i]) / q[i * n + i]
            p[i] += step
            energy = (energy + step * (step * q[i * n + i] + 2 * gradient[i])) / ((1 + step) * (1 + step))
            for j in range(n):
                gradient[j] = (gradient[j] + step * q[i * n + j]) / (1 + step)
                p[j] /= 1 + step
