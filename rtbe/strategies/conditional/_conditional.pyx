"""The conditional strategy: score a row's likeliest completions, and add what the mixture says of its class.

docs/conditional.md gives the formulas.
"""

from libc.math cimport INFINITY, exp, isfinite, pow, sqrt
from libc.string cimport memcpy

cimport cython
cimport numpy as cnp

from ..._runtime._common cimport Mask, Work, hold
from ...scorers._decision cimport Decision
from ...scorers._scorer cimport Scorer
from .._strategy cimport Completing, Group
from ._completion cimport Mixture, Posterior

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
    int n_present


cdef class Conditional(Completing):
    """What the strategies below share."""

    cdef Mixture mixture

    def __init__(self, Scorer scorer not None, Decision decision not None, Mixture mixture not None,
                 Py_ssize_t most=1, Py_ssize_t note_size=0):
        scratch = max(mixture.scratch_size, 2 * mixture.n_classes + decision.scratch_size)
        super().__init__(scorer, decision, most, note_size, scratch)
        if (mixture.n_features, mixture.n_classes) != (scorer.n_features, max(decision.n_classes, 1)):
            raise ValueError("The mixture does not fit the model.")
        self.mixture, self.state_size = mixture, mixture.state_size

    cdef int prepare(self, Mask *mask, Work *work) except -1 nogil:
        return self.mixture.prepare(mask, work)


@cython.final
cdef class ConditionalValue(Conditional):
    """Regression: the score's mean and standard deviation over draws of the holes."""

    def __init__(self, Scorer scorer not None, Decision decision not None, Mixture mixture not None):
        super().__init__(scorer, decision, mixture, mixture.n_draws)
        self.gives_std = True

    cdef Py_ssize_t complete(self, const double *row, Py_ssize_t origin, const Mask *mask,
                             double *completions, double *note, Work *work) except -1 nogil:
        cdef Posterior posterior
        cdef Py_ssize_t i, n = self.scorer.n_features
        for i in range(self.mixture.n_draws):
            memcpy(completions + i * n, row, n * sizeof(double))
        self.mixture.condition(row, origin, mask, work, &posterior)
        self.mixture.draw(&posterior, mask, self.mixture.n_draws, completions)
        return self.mixture.n_draws

    cdef void combine(self, double *scores, Py_ssize_t count, double *note, Group *group, Py_ssize_t row,
                      Work *work) noexcept nogil:
        cdef double mean = 0, squares = 0
        cdef Py_ssize_t i
        for i in range(count):
            mean += scores[i] / count
        group.scores[row] = mean
        if group.std != NULL:
            for i in range(count):
                squares += (scores[i] - mean) * (scores[i] - mean)
            group.std[row] = sqrt(squares / count)


@cython.final
cdef class ConditionalInlier(Conditional):
    """One-class models: the score of the mean completion.

    Their support vectors are the outliers, so draws from them would raise false alarms.
    """

    cdef Py_ssize_t complete(self, const double *row, Py_ssize_t origin, const Mask *mask,
                             double *completions, double *note, Work *work) except -1 nogil:
        cdef Posterior posterior
        memcpy(completions, row, self.scorer.n_features * sizeof(double))
        self.mixture.condition(row, origin, mask, work, &posterior)
        self.mixture.fill(&posterior, mask, 0, completions)
        return 1


@cython.final
cdef class ConditionalLabel(Conditional):
    """Classifiers. A row's note is each class's log-likelihood, and then its Plan.

    `gammas` and `biases` are the outputs' own under an RBF kernel, and else 0. `slope` weighs the margins,
    and `trust` the likelihoods.
    """

    cdef const double *gammas
    cdef const double *biases
    cdef double slope, trust

    def __init__(self, Scorer scorer not None, Decision decision not None, Mixture mixture not None,
                 gammas, biases, double slope, double trust):
        super().__init__(scorer, decision, mixture, 2, mixture.n_classes + sizeof(Plan) // sizeof(double) + 1)
        self.slope, self.trust = slope, trust
        self.gammas = <const double *>hold(self.arrays, np.reshape(gammas, scorer.n_outputs), np.float64)
        self.biases = <const double *>hold(self.arrays, np.reshape(biases, scorer.n_outputs), np.float64)

    cdef Py_ssize_t complete(self, const double *row, Py_ssize_t origin, const Mask *mask,
                             double *completions, double *note, Work *work) except -1 nogil:
        cdef Plan *plan = <Plan *>(note + self.mixture.n_classes)
        cdef Posterior posterior
        self.mixture.condition(row, origin, mask, work, &posterior)
        memcpy(note, posterior.log_likelihoods, self.mixture.n_classes * sizeof(double))
        plan[0] = self.complete_row(row, &posterior, mask, completions, completions + self.scorer.n_features)
        return 1 + (plan.second_weight > 0)

    cdef void combine(self, double *scores, Py_ssize_t count, double *note, Group *group, Py_ssize_t row,
                      Work *work) noexcept nogil:
        cdef Py_ssize_t i, n_classes = self.mixture.n_classes, n_outputs = self.scorer.n_outputs
        cdef const Plan *plan = <Plan *>(note + n_classes)
        self.allow_for_variance(scores, plan.variances[0])
        if count == 2:
            self.allow_for_variance(scores + n_outputs, plan.variances[1])
            for i in range(n_outputs):
                scores[i] += plan.second_weight * (scores[n_outputs + i] - scores[i])
        self.classify(scores, note, plan.unknown, plan.n_present,
                      NULL if group.probabilities == NULL else group.probabilities + row * n_classes,
                      work.scratch)
        memcpy(group.scores + row * n_outputs, scores, n_outputs * sizeof(double))

    cdef Plan complete_row(self, const double *row, const Posterior *posterior, const Mask *mask,
                           double *first_out, double *second_out) noexcept nogil:
        cdef const double *shares = posterior.shares
        cdef double holes = 0, whole = 0, runner_up = 0, least
        cdef Py_ssize_t label, first = 0, second = 0, size = self.scorer.n_features * sizeof(double)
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
            holes, whole = mask.n_missing, self.scorer.n_features
        plan.unknown, plan.n_present = min(holes / whole, 1.0), mask.n_present
        return plan

    cdef void allow_for_variance(self, double *scores, double variance) noexcept nogil:
        """The real row is further from every support vector than its mean, by `variance`."""
        cdef double gamma = 0, shrinkage = 1
        cdef Py_ssize_t i
        for i in range(self.scorer.n_outputs):
            if self.gammas[i] != gamma:
                gamma = self.gammas[i]
                shrinkage = exp(-gamma * variance)
            scores[i] = shrinkage * (scores[i] - self.biases[i]) + self.biases[i]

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
