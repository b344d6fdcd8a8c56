"""The conditional strategy: score a row's likeliest completions, and add what the mixture says of its class.

docs/conditional.md gives the formulas.
"""

from libc.math cimport INFINITY, exp, isfinite, pow, sqrt
from libc.string cimport memcpy

cimport cython
cimport numpy as cnp

from ..._runtime._common cimport Mask, Work, hold, round_up
from ._completion cimport Mixture, Posterior
from ...scorers._decision cimport Decision
from ...scorers._kernel cimport TILE_ROWS, Kernel
from .._strategy cimport Group, Strategy

import numpy as np

cnp.import_array()

cdef double HALF_VOTE = 0.01  # the unknown share of variance at which the mixture has half its say
cdef double SLOPE_DECAY = 0.2  # the margins' weight falls as this power of the unknown share
cdef double TRUST_DECAY = 0.62  # the likelihoods' weight, as this power of the number of features present
cdef double LEAST_ODDS = 0.03  # of the second class against the first, for its completion to be scored
cdef double TIE_BREAK = 1e-9


cdef struct Plan:
    # A row's completions: under its likeliest class, and perhaps under the next.
    double second_weight
    double variances[2]  # of the holes
    double unknown  # their share of the variance of all the features


cdef struct Offsets:
    # Where each buffer starts in Work.scratch, after the mixture's own.
    Py_ssize_t firsts, seconds, second_scores, likelihoods, spare, shared, compared


cdef class Completing(Strategy):
    """What the strategies below share."""

    cdef Mixture mixture
    cdef const int *every_feature

    def __init__(self, Kernel kernel not None, Decision decision not None, biases, Mixture mixture not None):
        super().__init__(kernel, decision, biases)
        if (mixture.n_features, mixture.n_classes) != (kernel.n_features, max(decision.n_classes, 1)):
            raise ValueError("The mixture does not fit the model.")
        self.mixture = mixture
        self.every_feature = <const int *>hold(self.arrays, np.arange(kernel.n_features), np.intc)
        self.state_size, self.scratch_size = mixture.state_size, mixture.scratch_size

    cdef Py_ssize_t carve(self, Py_ssize_t size) noexcept:
        """The start of `size` more values of Work.scratch."""
        cdef Py_ssize_t start = self.scratch_size
        self.scratch_size += round_up(size, 8)
        return start

    cdef int prepare(self, Mask *mask, Work *work) except -1 nogil:
        return self.mixture.prepare(mask, work)


@cython.final
cdef class ConditionalValue(Completing):
    """Regression: the score's mean and standard deviation over draws of the holes."""

    cdef Py_ssize_t draws_at

    def __init__(self, Kernel kernel not None, Decision decision not None, biases, Mixture mixture not None):
        super().__init__(kernel, decision, biases, mixture)
        self.gives_std = True
        self.draws_at = self.carve(mixture.n_draws * kernel.n_features)

    cdef int answer(self, Group *group, const Mask *mask, Work *work) except -1 nogil:
        cdef const double *rows[TILE_ROWS]
        cdef double scores[TILE_ROWS]
        cdef double *draws = work.scratch + self.draws_at
        cdef double mean, squares
        cdef Posterior posterior
        cdef Py_ssize_t row, i, n = self.kernel.n_features, count = min(self.mixture.n_draws, TILE_ROWS)
        for row in range(group.size):
            for i in range(count):
                rows[i] = <double *>memcpy(draws + i * n, group.rows[row], n * sizeof(double))
            self.mixture.condition(group.rows[row], origin(group, row), mask, work, &posterior)
            self.mixture.draw(&posterior, mask, count, draws)
            self.kernel.score(rows, count, self.every_feature, n, scores, work)
            mean = squares = 0
            for i in range(count):
                mean += scores[i] / count
            group.scores[row] = mean + self.biases[0]
            if group.std != NULL:
                for i in range(count):
                    squares += (scores[i] - mean) * (scores[i] - mean)
                group.std[row] = sqrt(squares / count)
        return 0


@cython.final
cdef class ConditionalInlier(Completing):
    """One-class models: the score of the mean completion.

    Their support vectors are the outliers, so draws from them would raise false alarms.
    """

    cdef Py_ssize_t rows_at

    def __init__(self, Kernel kernel not None, Decision decision not None, biases, Mixture mixture not None):
        super().__init__(kernel, decision, biases, mixture)
        self.rows_at = self.carve(TILE_ROWS * kernel.n_features)

    cdef int answer(self, Group *group, const Mask *mask, Work *work) except -1 nogil:
        cdef const double *rows[TILE_ROWS]
        cdef double *completion
        cdef Posterior posterior
        cdef Py_ssize_t row, n = self.kernel.n_features
        for row in range(group.size):
            rows[row] = completion = work.scratch + self.rows_at + row * n
            memcpy(completion, group.rows[row], n * sizeof(double))
            self.mixture.condition(group.rows[row], origin(group, row), mask, work, &posterior)
            self.mixture.fill(&posterior, mask, 0, completion)
        self.kernel.score(rows, group.size, self.every_feature, n, group.scores, work)
        self.finish(group, self.biases, work.scratch)
        return 0


@cython.final
cdef class ConditionalLabel(Completing):
    """Classifiers. `gammas` are the outputs' RBF parameters; `slope` weighs margins, `trust` likelihoods."""

    cdef const double *gammas
    cdef double slope, trust
    cdef Offsets at

    def __init__(self, Kernel kernel not None, Decision decision not None, biases, Mixture mixture not None,
                 gammas, double slope, double trust):
        super().__init__(kernel, decision, biases, mixture)
        self.slope, self.trust = slope, trust
        self.gammas = <const double *>hold(self.arrays, np.reshape(gammas, kernel.n_outputs), np.float64)
        self.at.firsts = self.carve(TILE_ROWS * kernel.n_features)
        self.at.seconds = self.carve(TILE_ROWS * kernel.n_features)
        self.at.second_scores = self.carve(TILE_ROWS * kernel.n_outputs)
        self.at.likelihoods = self.carve(TILE_ROWS * mixture.n_classes)
        self.at.spare = self.carve(2 * mixture.n_classes + decision.scratch_size)
        self.at.shared = self.carve(kernel.compared_bytes // sizeof(double) + 1)
        self.at.compared = self.carve(kernel.compared_bytes // sizeof(double) + 1)

    cdef int answer(self, Group *group, const Mask *mask, Work *work) except -1 nogil:
        cdef const double *firsts[TILE_ROWS]
        cdef const double *seconds[TILE_ROWS]
        cdef Plan plans[TILE_ROWS]
        cdef Posterior posterior
        cdef Py_ssize_t row, i, n_seconds = 0, n = self.kernel.n_features
        cdef Py_ssize_t n_classes = self.mixture.n_classes, n_outputs = self.kernel.n_outputs
        cdef double *likelihoods = work.scratch + self.at.likelihoods
        cdef double *second_scores = work.scratch + self.at.second_scores
        cdef double *scores
        for row in range(group.size):
            self.mixture.condition(group.rows[row], origin(group, row), mask, work, &posterior)
            memcpy(likelihoods + row * n_classes, posterior.log_likelihoods, n_classes * sizeof(double))
            firsts[row] = work.scratch + self.at.firsts + row * n
            seconds[n_seconds] = work.scratch + self.at.seconds + n_seconds * n
            plans[row] = self.complete_row(group.rows[row], &posterior, mask, <double *>firsts[row],
                                           <double *>seconds[n_seconds])
            n_seconds += plans[row].second_weight > 0

        if group.size == 1 and n_seconds:
            self.score_twins(firsts[0], seconds[0], mask, group.scores, second_scores, work)
        else:
            self.kernel.score(firsts, group.size, self.every_feature, n, group.scores, work)
            self.kernel.score(seconds, n_seconds, self.every_feature, n, second_scores, work)

        for row in range(group.size):
            scores = group.scores + row * n_outputs
            self.allow_for_variance(scores, plans[row].variances[0])
            if plans[row].second_weight > 0:
                self.allow_for_variance(second_scores, plans[row].variances[1])
                for i in range(n_outputs):
                    scores[i] += plans[row].second_weight * (second_scores[i] - scores[i])
                second_scores += n_outputs
            self.classify(scores, likelihoods + row * n_classes, plans[row].unknown, mask.n_present,
                          NULL if group.probabilities == NULL else group.probabilities + row * n_classes,
                          work.scratch + self.at.spare)
        return 0

    cdef Plan complete_row(self, const double *row, const Posterior *posterior, const Mask *mask,
                           double *first_out, double *second_out) noexcept nogil:
        cdef const double *shares = posterior.shares
        cdef double holes = 0, whole = 0, runner_up = 0, least
        cdef Py_ssize_t label, first = 0, second = 0, size = self.kernel.n_features * sizeof(double)
        cdef Plan plan
        for label in range(self.mixture.n_classes):
            first = label if shares[label] > shares[first] else first
            holes += shares[label] * self.mixture.holes_variance(mask, label)
            whole += shares[label] * self.mixture.families[label].variance
        for label in range(self.mixture.n_classes):
            if label != first and shares[label] > runner_up:
                second, runner_up = label, shares[label]
        least, plan.second_weight = LEAST_ODDS * shares[first], 0
        if runner_up > least:
            # Taking `least` off both shares leaves no jump where the second class drops out.
            plan.second_weight = (runner_up - least) / (shares[first] + runner_up - 2 * least)
            self.mixture.fill(posterior, mask, second, <double *>memcpy(second_out, row, size))
        self.mixture.fill(posterior, mask, first, <double *>memcpy(first_out, row, size))
        plan.variances[0] = self.mixture.holes_variance(mask, first)
        plan.variances[1] = self.mixture.holes_variance(mask, second)
        # With no variance to go by, every feature counts the same.
        if not whole > 0:
            holes, whole = mask.n_missing, self.kernel.n_features
        plan.unknown = min(holes / whole, 1.0)
        return plan

    cdef void score_twins(self, const double *first, const double *second, const Mask *mask,
                          double *first_scores, double *second_scores, Work *work) noexcept nogil:
        """Two completions of one row share their present features' part of the kernel."""
        cdef double *shared = work.scratch + self.at.shared
        cdef double *compared = work.scratch + self.at.compared
        self.kernel.compare(first, mask.present, mask.n_present, NULL, shared, work)
        self.kernel.compare(first, mask.missing, mask.n_missing, shared, compared, work)
        self.kernel.sum_compared(compared, first_scores, work)
        self.kernel.compare(second, mask.missing, mask.n_missing, shared, compared, work)
        self.kernel.sum_compared(compared, second_scores, work)

    cdef void allow_for_variance(self, double *scores, double variance) noexcept nogil:
        """Add the biases. The real row is further from every support vector than its mean, by `variance`."""
        cdef double gamma = 0, shrinkage = 1
        cdef Py_ssize_t i
        for i in range(self.kernel.n_outputs):
            if self.gammas[i] != gamma:
                gamma = self.gammas[i]
                shrinkage = exp(-gamma * variance)
            scores[i] = shrinkage * scores[i] + self.biases[i]

    cdef void classify(self, double *scores, double *evidence, double unknown, int n_present,
                       double *probabilities, double *spare) noexcept nogil:
        """Turn the completions' scores into effective ones. `evidence` comes as log-likelihoods."""
        cdef Py_ssize_t i, best = 0, n_classes = self.decision.n_classes
        cdef double vote_share = unknown / (unknown + HALF_VOTE) if n_present else 1
        cdef double slope = self.slope * pow(unknown + HALF_VOTE, -SLOPE_DECAY)
        cdef double trust = vote_share * self.trust * pow(max(n_present, 1), -TRUST_DECAY)
        cdef double *logits = spare
        self.decision.margins(scores, logits)
        for i in range(n_classes):
            if n_present:
                evidence[i] = (trust * evidence[i] + unknown * self.mixture.families[i].log_prior) / slope
                logits[i] += evidence[i]
            else:
                logits[i] = (self.mixture.families[i].log_prior - TIE_BREAK * i) / slope
            best = i if logits[i] > logits[best] else best
        if not vote_share:  # only constant features are missing, so even a tied vote stays the source's
            pass
        elif self.decision.pairwise:
            self.move_pairs(scores, evidence, logits, vote_share, best)
        else:
            self.move_rest(scores, evidence, logits)
        if probabilities == NULL:
            return
        self.decision.probabilities(scores, probabilities, spare + n_classes)
        # A label that is read from the source's own probabilities must go on being read from them.
        if not self.decision.needs_probabilities or not n_present:
            blend_softmax(logits, n_classes, slope, vote_share, probabilities)

    cdef void move_pairs(self, double *scores, const double *evidence, const double *logits,
                         double vote_share, Py_ssize_t best) noexcept nogil:
        """Move each pair's score towards half the difference in logit, and let `best` win all its pairs."""
        cdef Py_ssize_t i, j, n_classes = self.decision.n_classes
        cdef double lead, score
        for i in range(n_classes):
            for j in range(i + 1, n_classes):
                lead = (logits[i] - logits[j]) / 2
                score = (1 - vote_share) * (scores[0] + (evidence[i] - evidence[j]) / 2) + vote_share * lead
                if i == best and score <= 0:
                    score = max(lead, TIE_BREAK)
                elif j == best and score >= 0:
                    score = lead
                if isfinite(scores[0]):  # an overflow must stay in sight
                    scores[0] = score
                scores += 1

    cdef void move_rest(self, double *scores, const double *evidence, const double *logits) noexcept nogil:
        """The logits, less the level of evidence, which means nothing."""
        cdef Py_ssize_t i
        cdef double most = -INFINITY, next_most = -INFINITY
        for i in range(self.decision.n_classes):
            most, next_most = max(most, evidence[i]), max(next_most, min(most, evidence[i]))
        for i in range(self.decision.n_classes):
            scores[i] = logits[i] - (most + next_most) / 2


cdef inline Py_ssize_t origin(const Group *group, Py_ssize_t row) noexcept nogil:
    return -1 if group.origins == NULL else group.origins[row]


cdef void blend_softmax(double *logits, Py_ssize_t n_classes, double slope, double share,
                        double *probabilities) noexcept nogil:
    """Move `probabilities` by `share` of the way to softmax(slope * logits). `logits` is overwritten."""
    cdef double largest = -INFINITY, total = 0
    cdef Py_ssize_t i
    for i in range(n_classes):
        largest = max(largest, logits[i])
    for i in range(n_classes):
        logits[i] = exp(slope * (logits[i] - largest))
        total += logits[i]
    for i in range(n_classes):
        probabilities[i] = share * logits[i] / total + (1 - share) * probabilities[i]
