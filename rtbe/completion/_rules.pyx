"""One rule for each task: from the source's scores on a row's completions to its answer.

formulas.h has the formulas, and docs/conditional.md the reasons.
"""

from libc.math cimport expm1, log, sqrt
from libc.string cimport memcpy, memset

cimport cython
cimport numpy as cnp

from .._runtime._common cimport Mask, Work, hold, values_of
from .._runtime._formulas cimport (
    model_is_same, model_logits, model_move_scores, model_pool, model_unsure_margin, model_value_of,
    model_weigh_evidence, model_weights)
from .._strategy cimport Completing, Group
from ..scorers._decision cimport Decision, softmax
from ..scorers._scorer cimport Scorer
from ._completer cimport MOST_TOGETHER, Completer, Conditioner, Posterior

import numpy as np

cnp.import_array()

cdef double TIE_BREAK = 1e-9  # with nothing present, equal shares go to the first class
cdef double LEAST_PROBABILITY = 1e-300
cdef Py_ssize_t OBSERVED_VALUES = 1 << 20  # of the completions that `observe` holds at once


cdef struct Note:
    # What a rule keeps of a row. Each class's log-likelihood follows, then its excess: what the log of its
    # mean probability over the draws has, in the units of a margin, beyond the mean scores' own margin.
    double variance, unknown  # as in a Posterior
    double n_present
    double drop  # for a one-class model


cdef enum:
    NOTE_SIZE = 4


cdef class Rule(Completing):
    """Scores `n_draws` completions of a row. With 0 it scores their mean, and takes the completer's word for
    the variance about it.
    """

    cdef Completer completer
    cdef readonly Py_ssize_t n_draws

    def __init__(self, Scorer scorer not None, Decision decision not None, Completer completer not None,
                 Py_ssize_t n_draws):
        if completer.n_features != scorer.n_features or not 0 <= n_draws <= completer.n_draws:
            raise ValueError("The completer does not fit the model.")
        scratch = max(completer.scratch_size, 2 * decision.n_classes + decision.scratch_size)
        super().__init__(scorer, decision, max(n_draws, 1), NOTE_SIZE + 2 * decision.n_classes, scratch)
        self.completer, self.n_draws = completer, n_draws
        self.state_size, self.prepares_quickly = completer.state_size, True

    cdef int prepare(self, Mask *mask, Work *work) except -1 nogil:
        return self.completer.prepare(mask, work)

    cdef int begin(self, Group *group, Py_ssize_t first, const Mask *mask, Work *work) except -1 nogil:
        cdef Posterior posteriors[MOST_TOGETHER]
        cdef Py_ssize_t row, size, n = self.scorer.n_features, together = self.completer.rows_together
        cdef double *completions
        while together and not (self.n_draws or group.are_known) and 2 * (group.size - first) > together:
            size, completions = min(group.size - first, together), self.room_for(first, work)
            for row in range(size):
                memcpy(completions + row * n, group.rows[first + row], n * sizeof(double))
            self.completer.fill_means(group.rows + first, size, mask, work, posteriors, completions)
            for row in range(size):
                self.take_note(posteriors + row, mask, self.note_for(first + row, work))
                self.enter(first + row, 1, mask, work)
            first += size
        for row in range(first, group.size):
            self.completer.condition(group.rows[row], group.are_known, mask, work, posteriors)
            self.complete_from(
                group.rows[row], posteriors, mask, self.room_for(row, work), self.note_for(row, work))
            self.enter(row, max(self.n_draws, 1), mask, work)
        return 0

    @cython.final
    cdef inline void take_note(self, const Posterior *posterior, const Mask *mask,
                               double *note) noexcept nogil:
        cdef Py_ssize_t i, n_classes = self.decision.n_classes
        (<Note *>note)[0] = Note(posterior.variance, posterior.unknown, mask.n_present, 0)
        for i in range(n_classes):
            note[NOTE_SIZE + i] = posterior.log_likelihoods[i] if self.completer.n_classes == n_classes else 0
            note[NOTE_SIZE + n_classes + i] = 0

    cdef void complete_from(self, const double *row, const Posterior *posterior, const Mask *mask,
                            double *completions, double *note) noexcept nogil:
        cdef Py_ssize_t i, n = self.scorer.n_features
        self.take_note(posterior, mask, note)
        for i in range(max(self.n_draws, 1)):
            memcpy(completions + i * n, row, n * sizeof(double))
        if self.n_draws:
            self.completer.draw(posterior, mask, self.n_draws, completions)
        else:
            self.completer.fill_mean(posterior, mask, completions)

    cdef void average(self, const double *scores, double *note, double *means, double *spare) noexcept nogil:
        """Write the mean scores. Draws also give the note their own variance, and a classifier's excess."""
        cdef Py_ssize_t draw, i, count = self.n_draws, n_outputs = self.scorer.n_outputs
        memcpy(means, scores, n_outputs * sizeof(double))
        if not count:
            return
        for draw in range(1, count):  # from the first, so that draws which agree have just that mean
            for i in range(n_outputs):
                means[i] += (scores[draw * n_outputs + i] - scores[i]) / count
        if self.decision.n_classes:
            self.average_classes(scores, note, means, spare)
            return
        (<Note *>note).variance = 0
        for draw in range(count):
            (<Note *>note).variance += (scores[draw] - means[0]) * (scores[draw] - means[0]) / count

    cdef void average_classes(self, const double *scores, double *note, const double *means,
                              double *spare) noexcept nogil:
        """The variance is that of the margin of the class which leads on average."""
        cdef Py_ssize_t draw, i, best = 0, count = self.n_draws, n_classes = self.decision.n_classes
        cdef double *excess = note + NOTE_SIZE + n_classes
        cdef double *margins = spare + n_classes
        cdef double gap, total = 0, squares = 0, slope = self.decision.slope
        self.decision.margins(means, margins)
        for i in range(n_classes):
            best = i if margins[i] > margins[best] else best
        for draw in range(count):
            self.decision.margins(scores + draw * self.scorer.n_outputs, spare)
            gap = model_unsure_margin(slope, spare[best]) - model_unsure_margin(slope, margins[best])
            total, squares = total + gap / count, squares + gap * gap / count
            for i in range(n_classes):
                spare[i] *= slope
            softmax(spare, n_classes)
            for i in range(n_classes):
                excess[i] += spare[i] / count
        (<Note *>note).variance = max(squares - total * total, 0.0)
        for i in range(n_classes):
            excess[i] = log(max(excess[i], LEAST_PROBABILITY)) / slope - margins[i]

    def observe(self, features):
        """What `combine` has to go on for rows with NaN in their holes, in the order of trial.Observed."""
        rows = self.completer.checked(features)
        cdef Py_ssize_t first, row, i, size, n = self.scorer.n_features, count = max(self.n_draws, 1)
        cdef Py_ssize_t n_outputs = self.scorer.n_outputs, n_classes = self.decision.n_classes
        cdef Py_ssize_t step = OBSERVED_VALUES // (count * max(n, n_outputs)) + 1
        cdef Conditioner own = Conditioner(self.completer)
        means, notes = np.empty((len(rows), n_outputs)), np.empty((len(rows), self.note_size))
        spare, completions = np.empty(2 * n_classes), np.empty((min(step, len(rows)) * count, n))
        for first in range(0, len(rows), step):
            size = min(step, len(rows) - first)
            for row in range(first, first + size):
                own.condition(values_of(rows) + row * n, False)
                self.complete_from(values_of(rows) + row * n, &own.posterior, &own.mask,
                                   values_of(completions) + (row - first) * count * n,
                                   values_of(notes) + row * self.note_size)
                for i in range((row - first) * count, (row - first + 1) * count):
                    self.scorer.snap(values_of(completions) + i * n, &own.mask)
            scores = self.scorer.scores(completions[:size * count])
            for row in range(first, first + size):
                self.average(values_of(scores) + (row - first) * count * n_outputs,
                             values_of(notes) + row * self.note_size, values_of(means) + row * n_outputs,
                             values_of(spare))
        return means, notes[:, 0], notes[:, 1], *np.split(notes[:, NOTE_SIZE:], 2, axis=1)


@cython.final
cdef class LabelRule(Rule):
    """Classifiers. `weights` is a measures.Weights, and `drift` is what each score lacks on average for each
    unit of the unknown share. `priors` are the classes' shares as the source weighs them.
    """

    cdef model_weights weights
    cdef const double *drift
    cdef const double *log_priors

    def __init__(self, Scorer scorer not None, Decision decision not None, Completer completer not None,
                 Py_ssize_t n_draws, weights, drift, priors):
        super().__init__(scorer, decision, completer, n_draws)
        self.weights = weights._asdict()
        self.drift = <const double *>hold(self.arrays, np.reshape(drift, scorer.n_outputs), np.float64)
        self.log_priors = <const double *>hold(
            self.arrays, np.log(np.reshape(priors, decision.n_classes)), np.float64)

    cdef void combine(self, double *scores, Py_ssize_t count, double *note, Group *group, Py_ssize_t row,
                      Work *work) noexcept nogil:
        cdef Py_ssize_t i, n_classes = self.decision.n_classes
        cdef const Note *rest = <Note *>note
        cdef const double *excess = note + NOTE_SIZE + n_classes
        cdef double *answer = group.scores + row * self.scorer.n_outputs
        cdef double *evidence = work.scratch
        cdef double *own = evidence + n_classes
        cdef double *beliefs = NULL if group.probabilities == NULL else group.probabilities + row * n_classes
        cdef double slope = self.decision.slope
        self.average(scores, note, answer, work.scratch)
        for i in range(self.scorer.n_outputs):
            answer[i] += rest.unknown * self.drift[i]
        cdef model_pool pool = model_weigh_evidence(
            &self.weights, slope, rest.variance, rest.unknown, note + NOTE_SIZE, self.log_priors, n_classes,
            evidence)
        if not rest.n_present:
            pool = model_pool(0, 0)
            for i in range(n_classes):
                evidence[i] = (self.log_priors[i] - TIE_BREAK * i) / slope
        for i in range(n_classes):
            evidence[i] += pool.weight * excess[i]
        self.decision.margins(answer, own)
        if beliefs != NULL:
            model_logits(slope, pool.weight, own, evidence, self.decision.offsets, n_classes, beliefs)
            softmax(beliefs, n_classes)
        # Draws that know no classes come from the wrong ones too, and would outvote what is present.
        for i in range(0 if self.completer.n_classes == n_classes else n_classes):
            evidence[i] -= pool.weight * excess[i]
        model_move_scores(pool, own, evidence, n_classes, self.decision.pairwise, answer)
        if group.shows_own and self.decision.has_link:
            # Probabilities that a label is read from must go on giving that label.
            pool.trust = 1 if self.decision.needs_probabilities and rest.n_present else pool.trust
            self.decision.probabilities(answer, own, own + n_classes)
            for i in range(n_classes):
                beliefs[i] += pool.trust * (own[i] - beliefs[i])

    def beliefs(self, weights, margins, seen):
        """What `combine` would make of these margins and of a trial.Observed, under other weights."""
        cdef list arrays = []
        cdef model_weights tried = weights._asdict()
        cdef Py_ssize_t row, n_rows = len(margins), n = self.decision.n_classes
        found, evidence = np.array(np.reshape(margins, (n_rows, n)), np.float64, order="C"), np.empty(n)
        cdef const double *variances = <const double *>hold(
            arrays, seen.variances.reshape(n_rows), np.float64)
        cdef const double *unknown = <const double *>hold(arrays, seen.unknown.reshape(n_rows), np.float64)
        cdef const double *log_likelihoods = <const double *>hold(
            arrays, seen.log_likelihoods.reshape(n_rows, n), np.float64)
        cdef double *beliefs = values_of(found)
        cdef model_pool pool
        for row in range(n_rows):
            pool = model_weigh_evidence(&tried, self.decision.slope, variances[row], unknown[row],
                                        log_likelihoods + row * n, self.log_priors, n, values_of(evidence))
            model_logits(self.decision.slope, pool.weight, beliefs, values_of(evidence),
                         self.decision.offsets, n, beliefs)
            softmax(beliefs, n)
            beliefs += n
        return found


@cython.final
cdef class ValueRule(Rule):
    """Regression: the mean score, and its standard deviation. Of `weights` it takes the spread and gain."""

    cdef model_weights weights
    cdef double drift

    def __init__(self, Scorer scorer not None, Decision decision not None, Completer completer not None,
                 Py_ssize_t n_draws, weights, double drift):
        super().__init__(scorer, decision, completer, n_draws)
        self.weights, self.drift, self.gives_std = weights._asdict(), drift, True

    cdef void combine(self, double *scores, Py_ssize_t count, double *note, Group *group, Py_ssize_t row,
                      Work *work) noexcept nogil:
        cdef double mean, std
        cdef const Note *rest = <Note *>note
        self.average(scores, note, &mean, NULL)
        group.scores[row] = model_value_of(mean, rest.variance, rest.unknown, self.drift, &self.weights, &std)
        if group.std != NULL:
            group.std[row] = std


cdef class ValuesRule(Rule):
    """Regression of several targets: each one's mean over the draws, and its standard deviation."""

    cdef const double *spreads

    def __init__(self, Scorer scorer not None, Decision decision not None, Completer completer not None,
                 Py_ssize_t n_draws, spreads):
        super().__init__(scorer, decision, completer, max(n_draws, 1))
        self.spreads = <const double *>hold(self.arrays, np.reshape(spreads, scorer.n_outputs), np.float64)
        self.gives_std = True

    cdef void combine(self, double *scores, Py_ssize_t count, double *note, Group *group, Py_ssize_t row,
                      Work *work) noexcept nogil:
        cdef Py_ssize_t draw, k = self.scorer.n_outputs
        centre(scores, count, k, group.scores + row * k)
        if group.std != NULL:
            memset(group.std + row * k, 0, k * sizeof(double))
            for draw in range(count):
                add_squares(scores + draw * k, k, group.std + row * k)
            self.to_stds(group.std + row * k)

    cdef inline void to_stds(self, double *squares) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.scorer.n_outputs):
            squares[i] = sqrt(self.spreads[i] * squares[i] / self.n_draws)


@cython.final
cdef class LinearValuesRule(ValuesRule):
    """The same for a scorer with these `weights`, without scoring each draw.

    The mean score is that of the draws' mean, and only the holes move a draw's score away from it.
    """

    cdef const double *by_feature
    cdef Py_ssize_t mean_at, gaps_at

    def __init__(self, Scorer scorer not None, Decision decision not None, Completer completer not None,
                 Py_ssize_t n_draws, spreads, weights):
        super().__init__(scorer, decision, completer, n_draws, spreads)
        self.by_feature = <const double *>hold(
            self.arrays, np.reshape(weights, (scorer.n_outputs, scorer.n_features)).T, np.float64)
        self.mean_at, self.gaps_at = self.carve(scorer.n_features), self.carve(scorer.n_outputs)

    cdef int finish(self, Group *group, const Mask *mask, Work *work) except -1 nogil:
        cdef Py_ssize_t row, n = self.scorer.n_features, k = self.scorer.n_outputs
        cdef const double *mean = work.scratch + self.mean_at
        for row in range(group.size):
            centre(self.room_for(row, work), self.n_draws, n, work.scratch + self.mean_at)
            self.scorer.score(&mean, 1, group.scores + row * k, work)
            if group.std != NULL:
                self.measure(self.room_for(row, work), work.scratch + self.gaps_at, group.std + row * k)
        return 0

    cdef void measure(self, const double *deviations, double *gaps, double *stds) noexcept nogil:
        cdef Py_ssize_t draw, feature, i, n = self.scorer.n_features, k = self.scorer.n_outputs
        cdef double deviation
        cdef const double *weights
        memset(stds, 0, k * sizeof(double))
        for draw in range(self.n_draws):
            memset(gaps, 0, k * sizeof(double))
            for feature in range(n):
                deviation, weights = deviations[draw * n + feature], self.by_feature + feature * k
                for i in range(k if deviation else 0):
                    gaps[i] += deviation * weights[i]
            add_squares(gaps, k, stds)
        self.to_stds(stds)


cdef inline void centre(double *rows, Py_ssize_t count, Py_ssize_t width, double *mean) noexcept nogil:
    """Write the rows' mean, and take it off them. Where they agree, just 0 is left."""
    cdef Py_ssize_t row, i
    memset(mean, 0, width * sizeof(double))
    for row in range(1, count):
        for i in range(width):
            mean[i] += rows[row * width + i] - rows[i]
    for i in range(width):
        mean[i] = rows[i] + mean[i] / count
    for row in range(count):
        for i in range(width):
            rows[row * width + i] -= mean[i]


cdef inline void add_squares(const double *values, Py_ssize_t count, double *sums) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        sums[i] += values[i] * values[i]


@cython.final
cdef class InlierRule(Rule):
    """One-class models: the mean score, which looks too ordinary, less a drop that depends on the mask.

    The drop is ``drops @ expm1(overlaps)``, where a mask's overlap with each that was tried is the sum of its
    holes' lines of `overlaps`. A row that agrees with one of the `repeated` rows is completed as that one,
    and gets no drop: a detector's boundary often runs right through such a row, which no mean would hit.
    """

    cdef const double *overlaps
    cdef const double *drops
    cdef const double *repeated
    cdef Py_ssize_t n_tried, n_repeated

    def __init__(self, Scorer scorer not None, Decision decision not None, Completer completer not None,
                 Py_ssize_t n_draws, overlaps, drops, repeated):
        super().__init__(scorer, decision, completer, n_draws)
        self.n_repeated = len(repeated)
        self.repeated = <const double *>hold(
            self.arrays, np.reshape(repeated, (self.n_repeated, scorer.n_features)), np.float64)
        self.n_tried, self.state_size = len(drops), completer.state_size + 1
        self.overlaps = <const double *>hold(
            self.arrays, np.reshape(overlaps, (scorer.n_features, self.n_tried)), np.float64)
        self.drops = <const double *>hold(self.arrays, np.reshape(drops, self.n_tried), np.float64)

    cdef int prepare(self, Mask *mask, Work *work) except -1 nogil:
        cdef double overlap, drop = 0
        cdef Py_ssize_t i, tried
        for tried in range(self.n_tried):
            overlap = 0
            for i in range(mask.n_missing):
                overlap += self.overlaps[mask.missing[i] * self.n_tried + tried]
            drop += self.drops[tried] * expm1(overlap)
        mask.state[self.state_size - 1] = drop
        return self.completer.prepare(mask, work)

    cdef int begin(self, Group *group, Py_ssize_t first, const Mask *mask, Work *work) except -1 nogil:
        cdef Py_ssize_t row, i, n = self.scorer.n_features
        cdef const double *twin
        Rule.begin(self, group, first, mask, work)
        for row in range(first, group.size):
            twin = self.twin_of(group.rows[row], mask)
            (<Note *>self.note_for(row, work)).drop = mask.state[self.state_size - 1] if twin == NULL else 0
            for i in range(0 if twin == NULL else max(self.n_draws, 1)):
                memcpy(self.room_for(row, work) + i * n, twin, n * sizeof(double))
        return 0

    cdef const double *twin_of(self, const double *row, const Mask *mask) noexcept nogil:
        cdef const double *twin
        cdef Py_ssize_t which, i
        for which in range(self.n_repeated):
            twin, i = self.repeated + which * self.scorer.n_features, 0
            while i < mask.n_present and model_is_same(row[mask.present[i]], twin[mask.present[i]]):
                i += 1
            if i == mask.n_present:
                return twin
        return NULL

    cdef void combine(self, double *scores, Py_ssize_t count, double *note, Group *group, Py_ssize_t row,
                      Work *work) noexcept nogil:
        self.average(scores, note, group.scores + row, NULL)
        group.scores[row] -= (<Note *>note).drop
