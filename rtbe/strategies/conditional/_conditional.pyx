"""The conditional strategy: the source averaged over a row's completions, and the mixture's vote.

docs/conditional.md gives the formulas.
"""

from libc.math cimport INFINITY, exp, isfinite, log, sqrt
from libc.string cimport memcpy, memset

cimport cython
cimport numpy as cnp

from ..._runtime._common cimport Mask, Work, hold
from ...scorers._decision cimport Decision, softmax
from ...scorers._scorer cimport Scorer
from .._strategy cimport Completing, Group
from ._completion cimport MOST_TOGETHER, Conditioner, Doubt, Mixture, Posterior

import numpy as np

cnp.import_array()

HALF_VOTE = 0.1  # the unknown share of the score's variance at which the mixture has half its say
cdef double HALF = HALF_VOTE
cdef double TIE_BREAK = 1e-9


cdef struct Note:
    # What `combine` needs of a row, after each class's log-likelihood.
    Doubt doubt
    double n_present


cdef class Conditional(Completing):
    """What the strategies below share."""

    cdef Mixture mixture

    def __init__(self, Scorer scorer not None, Decision decision not None, Mixture mixture not None,
                 Py_ssize_t most=1, Py_ssize_t note_size=0):
        scratch = max(mixture.scratch_size, 3 * mixture.n_classes + decision.scratch_size)
        super().__init__(scorer, decision, most, note_size, scratch)
        if (mixture.n_features, mixture.n_classes) != (scorer.n_features, max(decision.n_classes, 1)):
            raise ValueError("The mixture does not fit the model.")
        self.mixture, self.state_size, self.prepares_quickly = mixture, mixture.state_size, True

    cdef int prepare(self, Mask *mask, Work *work) except -1 nogil:
        return self.mixture.prepare(mask, work)

    cdef Py_ssize_t draw(self, const double *row, const Posterior *posterior, const Mask *mask,
                         Py_ssize_t count, double *completions) noexcept nogil:
        cdef Py_ssize_t i, n = self.scorer.n_features
        for i in range(count):
            memcpy(completions + i * n, row, n * sizeof(double))
        self.mixture.draw(posterior, mask, count, -1, completions)
        return count


@cython.final
cdef class ConditionalValue(Conditional):
    """Regression: the score's mean and standard deviation over draws of the holes."""

    def __init__(self, Scorer scorer not None, Decision decision not None, Mixture mixture not None):
        super().__init__(scorer, decision, mixture, mixture.n_draws)
        self.gives_std = True

    cdef Py_ssize_t complete(self, const double *row, Py_ssize_t origin, const Mask *mask,
                             double *completions, double *note, Work *work) except -1 nogil:
        cdef Posterior posterior
        self.mixture.condition(row, origin, mask, work, &posterior)
        return self.draw(row, &posterior, mask, self.mixture.n_draws, completions)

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
    """One-class models: the score of the mean completion, which looks too ordinary, less a drop.

    The drop is linear between the `drops`, which are for evenly spaced unknown shares from 0 to 1. Each
    missing feature adds its own of `feature_drops`.
    """

    cdef const double *drops
    cdef const double *feature_drops
    cdef Py_ssize_t n_steps

    def __init__(self, Scorer scorer not None, Decision decision not None, Mixture mixture not None, drops,
                 feature_drops):
        super().__init__(scorer, decision, mixture, 1, 1)
        self.feature_drops = <const double *>hold(
            self.arrays, np.reshape(feature_drops, scorer.n_features), np.float64)
        if np.ndim(drops) != 1 or len(drops) < 2:
            raise ValueError("A one-class model needs two or more drops.")
        self.drops, self.n_steps = <const double *>hold(self.arrays, drops, np.float64), len(drops) - 1

    cdef Py_ssize_t complete(self, const double *row, Py_ssize_t origin, const Mask *mask,
                             double *completions, double *note, Work *work) except -1 nogil:
        cdef Posterior posterior
        memcpy(completions, row, self.scorer.n_features * sizeof(double))
        self.mixture.condition(row, origin, mask, work, &posterior)
        self.mixture.fill(&posterior, mask, 0, completions)
        cdef double share = self.mixture.doubt(&posterior, mask).share
        cdef double along = self.n_steps * (share if share > 0 else 0)
        cdef Py_ssize_t i, step = min(<Py_ssize_t>along, self.n_steps - 1)
        note[0] = self.drops[step] + (along - step) * (self.drops[step + 1] - self.drops[step])
        for i in range(mask.n_missing):
            note[0] += self.feature_drops[mask.missing[i]]
        return 1

    cdef void combine(self, double *scores, Py_ssize_t count, double *note, Group *group, Py_ssize_t row,
                      Work *work) noexcept nogil:
        group.scores[row] = scores[0] - note[0]


@cython.final
cdef class ConditionalLabel(Conditional):
    """Classifiers. A row's note is each class's log-likelihood, and then a Note.

    With `n_draws` = 0 the scorer must be smooth: it is given the mean completion, and the score's variance
    about it is worked out. `weights` is a trial.Weights. `gammas` and `biases` are the outputs' own under
    an RBF kernel, and else 0.
    """

    cdef const double *gammas
    cdef const double *biases
    cdef double log_gain, vote, prior, spread, shrinkage
    cdef Py_ssize_t n_draws

    def __init__(self, Scorer scorer not None, Decision decision not None, Mixture mixture not None,
                 Py_ssize_t n_draws, gammas, biases, weights):
        if not 0 <= n_draws <= mixture.n_draws:
            raise ValueError(f"A row has at most {mixture.n_draws} draws, not {n_draws}.")
        super().__init__(
            scorer, decision, mixture, max(n_draws, 1), mixture.n_classes + sizeof(Note) // sizeof(double))
        self.n_draws, self.log_gain, self.vote = n_draws, log(max(weights.gain, 1e-6)), weights.vote
        self.prior, self.spread, self.shrinkage = weights.prior, weights.spread, weights.shrinkage
        self.gammas = <const double *>hold(self.arrays, np.reshape(gammas, scorer.n_outputs), np.float64)
        self.biases = <const double *>hold(self.arrays, np.reshape(biases, scorer.n_outputs), np.float64)

    cdef int begin(self, Group *group, Py_ssize_t first, const Mask *mask, Work *work) except -1 nogil:
        cdef Posterior posteriors[MOST_TOGETHER]
        cdef Py_ssize_t row, size, count
        while first < group.size:
            size = min(group.size - first, self.mixture.rows_together)
            self.mixture.condition_rows(group.rows + first, group.origins + first if group.origins else NULL,
                                        size, mask, work, posteriors)
            for row in range(first, first + size):
                count = self.complete_from(group.rows[row], &posteriors[row - first], mask,
                                           self.room_for(row, work), self.note_for(row, work))
                self.enter(row, count, mask, work)
            first += size
        return 0

    cdef Py_ssize_t complete(self, const double *row, Py_ssize_t origin, const Mask *mask,
                             double *completions, double *note, Work *work) except -1 nogil:
        cdef Posterior posterior
        self.mixture.condition(row, origin, mask, work, &posterior)
        return self.complete_from(row, &posterior, mask, completions, note)

    cdef Py_ssize_t complete_from(self, const double *row, const Posterior *posterior, const Mask *mask,
                                  double *completions, double *note) noexcept nogil:
        cdef Note *rest = <Note *>(note + self.mixture.n_classes)
        memcpy(note, posterior.log_likelihoods, self.mixture.n_classes * sizeof(double))
        rest.doubt, rest.n_present = self.mixture.doubt(posterior, mask), mask.n_present
        if self.n_draws:
            return self.draw(row, posterior, mask, self.n_draws, completions)
        memcpy(completions, row, self.scorer.n_features * sizeof(double))
        rest.doubt.distance += self.mixture.fill_mean(posterior, mask, completions)
        return 1

    cdef void combine(self, double *scores, Py_ssize_t count, double *note, Group *group, Py_ssize_t row,
                      Work *work) noexcept nogil:
        cdef Py_ssize_t i, best = 0, n_classes = self.mixture.n_classes, n_outputs = self.scorer.n_outputs
        cdef const Note *rest = <Note *>(note + n_classes)
        cdef double *logits = work.scratch  # in the units of scores
        cdef double *evidence = logits + n_classes  # the part of them that the mean scores do not hold
        cdef double *spare = evidence + n_classes
        cdef double *answer = group.scores + row * n_outputs
        cdef double share = rest.doubt.share, slope = self.decision.slope, log_prior, added
        cdef double blindness = share * share * share  # near 1 only if the source has nothing to go on
        cdef bint is_decided = False
        cdef double say = share * share / (share * share + HALF * HALF) if rest.n_present else 1
        slope *= exp(say * self.log_gain) / sqrt(1 + self.spread * slope * slope * rest.doubt.score_variance)
        slope = max(slope, 1e-100)
        self.average(scores, count, rest, self.shrinkage, answer, logits, evidence, spare)
        for i in range(n_classes):
            log_prior = self.mixture.families[i].log_prior
            if rest.n_present:
                added = (say * self.vote * note[i] + blindness * self.prior * log_prior) / slope
            else:
                added = (log_prior - TIE_BREAK * i) / slope - logits[i]
            is_decided |= logits[i] > evidence[i]  # the class wins all its pairs
            logits[i] += added
            evidence[i] += added
            best = i if logits[i] > logits[best] else best
        if not say:
            pass
        elif self.decision.pairwise:
            # While little is missing, even a tied vote is settled as the source would settle it.
            self.move_pairs(answer, evidence, logits, say, best if is_decided or say > 0.5 else -1)
        else:
            self.move_rest(answer, evidence, logits)
        if group.probabilities == NULL:
            return
        cdef double *probabilities = group.probabilities + row * n_classes
        for i in range(n_outputs):
            scores[i] = answer[i] * (slope / self.decision.slope)
        self.decision.probabilities(scores, probabilities, spare)
        # A label that is read from the source's own probabilities must go on being read from them.
        if not self.decision.needs_probabilities or not rest.n_present:
            for i in range(n_classes):
                logits[i] = slope * logits[i] + self.decision.offsets[i]
            softmax(logits, n_classes)
            for i in range(n_classes):
                probabilities[i] += say * (logits[i] - probabilities[i])
            if rest.n_present:
                self.keep_doubt(probabilities, note, blindness, logits)

    cdef void keep_doubt(self, double *probabilities, const double *log_likelihoods, double blindness,
                         double *posterior) noexcept nogil:
        """A mean completion hides a rare class, so leave the likeliest at least this much of the mixture's
        own doubt in it.
        """
        cdef Py_ssize_t i, top = 0, n_classes = self.mixture.n_classes
        for i in range(n_classes):
            top = i if probabilities[i] > probabilities[top] else top
        if 1 - probabilities[top] >= blindness:
            return
        for i in range(n_classes):
            posterior[i] = log_likelihoods[i] + self.mixture.families[i].log_prior + self.decision.offsets[i]
        softmax(posterior, n_classes)
        cdef double excess = probabilities[top] - 1 + min(blindness * (1 - posterior[top]), 0.5)
        if excess > 1e-12:
            excess /= probabilities[top] - posterior[top]
            for i in range(n_classes):
                probabilities[i] += excess * (posterior[i] - probabilities[i])

    cdef void average(self, const double *scores, Py_ssize_t count, const Note *note, double shrinkage,
                      double *means, double *margins, double *excess, double *spare) noexcept nogil:
        """Write the mean scores; the margins that give the mean probabilities; and what those have in
        excess of the mean scores' own margins.
        """
        cdef Py_ssize_t draw, i, n_classes = self.mixture.n_classes, n_outputs = self.scorer.n_outputs
        cdef double gamma = 0, lost = 0
        memset(excess, 0, n_classes * sizeof(double))
        if not self.n_draws:
            # The real row is further from every support vector than its mean is.
            for i in range(n_outputs):
                if self.gammas[i] != gamma:
                    gamma = self.gammas[i]
                    lost = shrinkage * (1 - exp(-gamma * note.doubt.distance))
                means[i] = scores[i] - lost * (scores[i] - self.biases[i])
            self.decision.margins(means, margins)
            return
        memset(means, 0, n_outputs * sizeof(double))
        memset(margins, 0, n_classes * sizeof(double))
        for draw in range(count):
            for i in range(n_outputs):
                means[i] += scores[draw * n_outputs + i] / count
            self.decision.margins(scores + draw * n_outputs, spare)
            for i in range(n_classes):
                spare[i] *= self.decision.slope
            softmax(spare, n_classes)
            for i in range(n_classes):
                margins[i] += spare[i] / count
        self.decision.margins(means, spare)
        for i in range(n_classes):
            margins[i] = log(max(margins[i], 1e-300)) / self.decision.slope
            excess[i] = margins[i] - spare[i]

    def observe(self, features):
        """What `combine` has to go on for rows with NaN in their holes, in the order of trial.Observed."""
        rows = self.mixture.checked(features, 2)
        cdef Py_ssize_t row, i, n_rows = len(rows), count = max(self.n_draws, 1), n = self.mixture.n_classes
        cdef Conditioner own = Conditioner(self.mixture)
        completions = np.empty((n_rows, count, rows.shape[1]))
        notes, margins = np.empty((n_rows, self.note_size)), np.empty((2, n_rows, n))
        spare = np.empty(2 * n + self.scorer.n_outputs)
        for row in range(n_rows):
            own.prepare(start_of(rows[row]))
            self.complete(start_of(rows[row]), -1, &own.mask, start_of(completions[row]),
                          start_of(notes[row]), &own.work)
            for i in range(count):
                self.scorer.snap(start_of(completions[row]) + i * self.scorer.n_features, &own.mask)
        scores = self.scorer.scores(completions.reshape(n_rows * count, rows.shape[1]))
        for row in range(n_rows):
            for i in range(2):
                self.average(start_of(scores[row * count]), count, <Note *>(start_of(notes[row]) + n), i,
                             start_of(spare) + 2 * n, start_of(margins[i, row]), start_of(spare),
                             start_of(spare) + n)
        return margins[0], margins[1], notes[:, :n], notes[:, n], notes[:, n + 1]

    cdef void move_pairs(self, double *scores, const double *evidence, const double *logits,
                         double say, Py_ssize_t best) noexcept nogil:
        """Move each pair's score towards half the difference in logit, and let `best` win all its pairs."""
        cdef Py_ssize_t i, j, n_classes = self.decision.n_classes
        cdef double lead, score
        for i in range(n_classes):
            for j in range(i + 1, n_classes):
                lead = (logits[i] - logits[j]) / 2
                score = (1 - say) * (scores[0] + (evidence[i] - evidence[j]) / 2) + say * lead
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


cdef inline double *start_of(array) noexcept:
    """Of an array that something else keeps alive."""
    return <double *>cnp.PyArray_DATA(<cnp.ndarray>array)
