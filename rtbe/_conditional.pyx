"""The conditional strategy: score the row's expected completion, and add what the mixture knows of its class.

docs/conditional.md gives the formulas.
"""

from libc.math cimport INFINITY, exp, isfinite, pow, sqrt
from libc.string cimport memcpy

cimport cython
cimport numpy as cnp

from ._common cimport Mask, Work, hold
from ._completion cimport Doubt, Mixture, Posterior
from ._decision cimport Decision
from ._kernel cimport TILE_ROWS, Kernel
from ._strategy cimport Group, Strategy

import numpy as np

cnp.import_array()

cdef double HALF_HEARD = 0.01  # the unknown share of variance at which the mixture has half its say
cdef double SLOPE_DECAY = 0.2
cdef double EVIDENCE_DECAY = 0.7
cdef double TIE_BREAK = 1e-9


@cython.final
cdef class Conditional(Strategy):
    """`gammas` are each output's RBF parameter, or zeros. `slope` weighs margins, `trust` likelihoods."""

    cdef Mixture mixture
    cdef const double *gammas
    cdef const int *every_feature
    cdef double slope, trust

    def __init__(self, Kernel kernel not None, Decision decision not None, biases, Mixture mixture not None,
                 gammas, double slope, double trust):
        super().__init__(kernel, decision, biases)
        if (mixture.n_features, mixture.n_classes) != (kernel.n_features, max(decision.n_classes, 1)):
            raise ValueError("The mixture does not fit the model.")
        self.mixture, self.slope, self.trust = mixture, slope, trust
        self.gammas = <const double *>hold(self.arrays, np.reshape(gammas, kernel.n_outputs), np.float64)
        self.every_feature = <const int *>hold(self.arrays, np.arange(kernel.n_features), np.intc)
        self.gives_std = not decision.n_classes
        self.state_size = mixture.state_size
        self.scratch_size += (
            mixture.scratch_size + (TILE_ROWS + mixture.n_draws * self.gives_std) * kernel.n_features
            + (TILE_ROWS + 1) * mixture.n_classes)

    cdef int prepare(self, Mask *mask, Work *work) except -1 nogil:
        return self.mixture.prepare(mask, work)

    cdef int answer(self, Group *group, const Mask *mask, Work *work) except -1 nogil:
        cdef const double *rows[TILE_ROWS]
        cdef Doubt doubts[TILE_ROWS]
        cdef Posterior posterior
        cdef Py_ssize_t row, n = self.kernel.n_features, n_classes = self.mixture.n_classes
        cdef double *completions = work.scratch + self.mixture.scratch_size
        cdef double *likelihoods = completions + TILE_ROWS * n
        cdef double *spare = likelihoods + TILE_ROWS * n_classes
        cdef double *scores
        for row in range(group.size):
            rows[row] = <double *>memcpy(completions + row * n, group.rows[row], n * sizeof(double))
            self.mixture.weigh(rows[row], -1 if group.origins == NULL else group.origins[row], mask, work,
                               &posterior)
            doubts[row] = self.mixture.fill(&posterior, mask, completions + row * n)
            memcpy(likelihoods + row * n_classes, posterior.log_likelihoods, n_classes * sizeof(double))
            if group.std != NULL and self.gives_std:
                group.std[row] = self.spread(rows[row], &posterior, mask, spare, work)
        self.kernel.score(rows, group.size, self.every_feature, n, group.scores, work)
        for row in range(group.size):
            scores = group.scores + row * self.kernel.n_outputs
            self.allow_for_variance(scores, doubts[row].variance)
            if self.decision.n_classes:
                self.classify(scores, likelihoods + row * n_classes, doubts[row].share, mask.n_present,
                              NULL if group.probabilities == NULL else group.probabilities + row * n_classes,
                              spare)
        return 0

    cdef void allow_for_variance(self, double *scores, double variance) noexcept nogil:
        """Add the biases. The real row is further from every support vector than its mean, by `variance`."""
        cdef double gamma = 0, shrinkage = 1
        cdef Py_ssize_t i
        for i in range(self.kernel.n_outputs):
            if self.gammas[i] != gamma:
                gamma = self.gammas[i]
                shrinkage = exp(-gamma * variance)
            scores[i] = shrinkage * scores[i] + self.biases[i]

    cdef double spread(self, const double *row, const Posterior *posterior, const Mask *mask, double *draws,
                       Work *work) except -1 nogil:
        """The standard deviation of the score over draws of the holes."""
        cdef const double *rows[TILE_ROWS]
        cdef double scores[TILE_ROWS]
        cdef double mean = 0, squares = 0
        cdef Py_ssize_t i, n = self.kernel.n_features, count = min(self.mixture.n_draws, TILE_ROWS)
        for i in range(count):
            rows[i] = <double *>memcpy(draws + i * n, row, n * sizeof(double))
        self.mixture.draw(posterior, mask, count, draws)
        self.kernel.score(rows, count, self.every_feature, n, scores, work)
        for i in range(count):
            mean += scores[i] / count
        for i in range(count):
            squares += (scores[i] - mean) * (scores[i] - mean)
        return sqrt(squares / count)

    cdef void classify(self, double *scores, double *evidence, double unknown, int n_present,
                       double *probabilities, double *spare) noexcept nogil:
        """Turn the completion's scores into effective ones. `evidence` comes as log-likelihoods."""
        cdef Py_ssize_t i, n_classes = self.decision.n_classes
        cdef double heard = unknown / (unknown + HALF_HEARD) if n_present else 1
        cdef double slope = self.slope * pow(unknown + HALF_HEARD, -SLOPE_DECAY)
        cdef double trust = heard * self.trust * pow(max(n_present, 1), -EVIDENCE_DECAY)
        cdef double *margins = spare
        for i in range(n_classes):
            if n_present:
                evidence[i] = trust * evidence[i] + unknown * self.mixture.families[i].log_prior
            else:
                evidence[i] = self.mixture.families[i].log_prior - TIE_BREAK * i
            evidence[i] /= slope
        if n_present:
            self.add_evidence(scores, evidence)
            self.decision.margins(scores, margins)
        else:
            memcpy(margins, evidence, n_classes * sizeof(double))
        if not n_present or (self.decision.pairwise and not has_winner(margins, n_classes)):
            self.rank_by(margins, scores)
        if probabilities == NULL:
            return
        if heard < 1 or self.decision.needs_probabilities:
            self.decision.probabilities(scores, probabilities, spare + n_classes)
        if not self.decision.needs_probabilities or not n_present:
            blend_softmax(margins, n_classes, slope, heard, probabilities)

    cdef void add_evidence(self, double *scores, const double *evidence) noexcept nogil:
        """Move each output by half the lead of its class over its rival: a margin counts for both sides."""
        cdef Py_ssize_t i, j, n_classes = self.decision.n_classes
        cdef double best = -INFINITY, second = -INFINITY
        if self.decision.pairwise:
            for i in range(n_classes):
                for j in range(i + 1, n_classes):
                    scores[0] += (evidence[i] - evidence[j]) / 2
                    scores += 1
            return
        for i in range(n_classes):
            best, second = max(best, evidence[i]), max(second, min(best, evidence[i]))
        for i in range(n_classes):
            scores[i] += evidence[i] - (best + second) / 2

    cdef void rank_by(self, const double *margins, double *scores) noexcept nogil:
        """Scores whose vote goes to the first of the largest margins. One that overflowed stays so."""
        cdef double *ranked = scores
        cdef Py_ssize_t i, j, n_classes = self.decision.n_classes
        if not self.decision.pairwise:
            memcpy(scores, margins, n_classes * sizeof(double))
            return
        for i in range(n_classes):
            for j in range(i + 1, n_classes):
                if isfinite(ranked[0]):
                    ranked[0] = (margins[i] - margins[j]) / 2 if margins[i] != margins[j] else TIE_BREAK
                ranked += 1


cdef inline bint has_winner(const double *margins, Py_ssize_t n_classes) noexcept nogil:
    """Whether some class beats every other, so that the vote and the margins agree."""
    cdef Py_ssize_t i
    for i in range(n_classes):
        if margins[i] > 0:
            return True
    return False


cdef void blend_softmax(double *margins, Py_ssize_t n_classes, double slope, double share,
                        double *probabilities) noexcept nogil:
    """Move `probabilities` by `share` of the way to softmax(slope * margins). `margins` is overwritten."""
    cdef double largest = -INFINITY, total = 0
    cdef Py_ssize_t i
    for i in range(n_classes):
        largest = max(largest, margins[i])
    for i in range(n_classes):
        margins[i] = exp(slope * (margins[i] - largest))
        total += margins[i]
    for i in range(n_classes):
        probabilities[i] = share * margins[i] / total + ((1 - share) * probabilities[i] if share < 1 else 0)
