"""The compiled predictor: encode a row, find its mask's state, ask the strategy, read off the label.

::

    numbers -> Encoder -> features, holes -> MaskCache (or Strategy.prepare) -> Strategy -> Scorer

An Engine is immutable but for its cache. Each call borrows a Workspace, which remembers its last mask.
A batch goes through in windows, whose rows are chained by mask and handed to the strategy in groups.
For several outputs one engine *leads*: it does all that up to the completions, which the others then score.
"""

cimport cython
cimport numpy as cnp
from libc.math cimport fabs, hypot
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from ._runtime._cache cimport MaskCache
from ._runtime._common cimport (
    agree, all_finite, check_interrupt, hash_holes, hold, list_features, reserve, same_holes)
from ._runtime._formulas cimport model_least_risk, model_raise_risk
from .inputs._encoder cimport Encoder
from ._runtime._sort cimport Item, sort_items
from ._strategy cimport Completing, Group, Strategy

import numpy as np

from ._runtime.errors import Argument, InputError, Place

cnp.import_array()

cdef enum:
    WINDOW_ROWS = 1000
    WINDOW_BYTES = 1 << 22

cdef double WORTH_RELEASING_GIL = 1e5  # multiplications: some ten microseconds
cdef double SMALL_GAP = 1e-6  # beside a margin of 1
cdef char GO_ON = 0


cdef class Corrector:
    cdef int correct(self, const double *numbers, Py_ssize_t label, double *probabilities,
                     double *scratch) except -1 nogil:
        return 0


cdef class Batch:
    cdef int answer(self, Engine engine, Py_ssize_t first_row, Outputs out, Workspace space) except -1:
        raise NotImplementedError


@cython.final
cdef class Workspace:
    """All the memory that one thread needs to predict."""

    def __init__(self, Engine engine not None, bint is_trial=False):
        cdef list arrays = []
        cdef Py_ssize_t n = engine.n_features, rows = engine.group_rows
        self.arrays = arrays
        self.work.scorer_scratch = reserve(arrays, engine.strategy.scorer_bytes)
        self.work.scratch = doubles(arrays, max(engine.strategy.scratch_size, engine.complete.scratch_size))
        self.group.rows = <const double **>reserve(arrays, rows * sizeof(double *))
        self.group.scores = doubles(arrays, rows * engine.n_outputs)
        self.group.labels = <Py_ssize_t *>reserve(arrays, rows * sizeof(Py_ssize_t))
        self.group.probabilities = doubles(arrays, rows * engine.n_classes)
        self.group.decisions = doubles(arrays, rows * engine.decision.n_decisions)
        self.group.std = doubles(arrays, rows * engine.n_outputs)
        self.thresholds = doubles(arrays, rows)
        if is_trial:
            self.numbers = doubles(arrays, 4 * engine.n_negatives)  # room to sort their scores
            self.features = doubles(arrays, rows * n)
            return
        self.trial = Workspace(engine, True) if engine.n_negatives else None
        self.second = None if engine.second is None else Workspace(engine.second)
        if engine._corrector is not None:
            self.corrector_scratch = doubles(arrays, engine._corrector.scratch_size)
        self.positions = <Py_ssize_t *>reserve(arrays, rows * sizeof(Py_ssize_t))
        self.mask.present = <int *>reserve(arrays, (n + 1) * sizeof(int))
        self.mask.missing = <int *>reserve(arrays, (n + 1) * sizeof(int))
        self.mask.state = doubles(arrays, engine.state_size)
        self.holes = <uint64_t *>reserve(arrays, engine.words * sizeof(uint64_t))
        self.numbers = doubles(arrays, engine.encoder.n_columns)
        self.features = doubles(arrays, engine.window * n)
        self.window_holes = <uint64_t *>reserve(arrays, engine.window * engine.words * sizeof(uint64_t))
        self.next_in_group = <int *>reserve(arrays, engine.window * sizeof(int))
        self.last_in_group = <int *>reserve(arrays, engine.window * sizeof(int))
        self.group_table = <int *>reserve(arrays, 4 * engine.window * sizeof(int))
        self.followers = <Follower *>reserve(arrays, engine.n_followers * sizeof(Follower))
        cdef Workspace own
        for i, follower in enumerate(engine.followers):
            arrays.append(own := Workspace(follower))
            own.features, own.window_holes = self.features, self.window_holes
            own.next_in_group, own.last_in_group = self.next_in_group, self.last_in_group
            own.group.rows, own.positions = self.group.rows, self.positions
            self.followers[i].engine, self.followers[i].space = <void *>follower, <void *>own


@cython.final
cdef class Engine:
    """Answers rows by `strategy`, and complete ones by `complete`.

    `labels` is what predict_one returns for each class index, or None for regression. With `rate_limit`, a
    rates.RateLimit, each mask's score is shifted so that only so many of its negatives pass. `cache` is
    a number of bytes, or that of an engine whose strategy works a mask out as this one's does.
    """

    def __init__(self, Encoder encoder not None, Strategy strategy not None, Strategy complete not None,
                 labels, rate_limit, cache):
        if encoder.n_features != strategy.scorer.n_features or complete.scorer is not strategy.scorer:
            raise ValueError("The scorer does not fit the model's features.")
        self.encoder, self.strategy, self.complete = encoder, strategy, complete
        self.decision = strategy.decision
        self.labels = None if labels is None else tuple(labels)
        self.idle, self.arrays, self.followers = [], [], ()
        self.n_features, self.words = encoder.n_features, encoder.words
        self.n_outputs, self.n_classes = self.decision.n_outputs, self.decision.n_classes
        self.group_rows = max(strategy.group_rows, complete.group_rows)
        self.window = min(WINDOW_BYTES // (8 * (self.n_features + 1)), WINDOW_ROWS)
        self.window = max(self.window // self.group_rows, 1) * self.group_rows
        self.releases_gil = strategy.scorer.row_effort >= WORTH_RELEASING_GIL
        nothing = encoder.features(np.full((1, encoder.n_columns), np.nan))
        self.empty_row = <const double *>hold(self.arrays, nothing, np.float64)
        self.empty_holes = <uint64_t *>hold(self.arrays, encoder.pack_holes(np.isnan(nothing)), np.uint64)
        self.state_size = strategy.state_size
        if rate_limit is not None:
            self.limit_rate(rate_limit)
        self.cache = cache if isinstance(cache, MaskCache) else MaskCache(
            self.n_features, self.state_size, cache)
        if self.cache.key_words != self.words or self.cache.value_size != self.state_size:
            raise ValueError("The cache is that of another model.")

    def limit_rate(self, limit):
        self.state_size += 1  # the threshold
        self.known_rows = <const double *>hold(self.arrays, limit.rows, np.float64)
        self.rate, self.fewest_negatives, self.n_unseen = limit.rate, limit.fewest, limit.n_unseen
        self.n_negatives, self.n_indicators = len(limit.negatives), len(limit.indicators)
        self.negatives = <const Py_ssize_t *>hold(self.arrays, limit.negatives, np.intp)
        self.negatives_holes = <uint64_t *>hold(self.arrays, self.encoder.pack_holes(limit.holes), np.uint64)
        self.towards_positive = -1 if limit.positive else 1
        self.threshold_gap = max(self.strategy.scorer.rounding[0], 1e-12)
        cdef Indicator *indicators = <Indicator *>reserve(self.arrays, self.n_indicators * sizeof(Indicator))
        for i, (feature, watched, if_present, if_missing) in enumerate(limit.indicators):
            indicators[i].feature, indicators[i].watched = feature, watched
            indicators[i].values[0], indicators[i].values[1] = if_present, if_missing
        self.indicators = indicators

    def correct_by(self, Corrector corrector not None):
        """Correct every probability from now on. Call it before the engine is shared."""
        self._corrector, self.spare, self.idle = corrector, None, []

    def set_caution(self, shares, extent):
        """From now on no risk is 0, and that of a far row is a guess's. Call it before the engine is shared.

        `extent` is None, or each feature's centre and scale, in which the known rows lie within 1 of 0.
        """
        self.shares = <const double *>hold(self.arrays, np.reshape(shares, self.n_classes), np.float64)
        if extent is not None:
            extent = np.reshape(extent, (2, self.n_features))
            self.centres = <const double *>hold(self.arrays, extent, np.float64)
            self.scales = self.centres + self.n_features

    def trust_source(self, bint with_holes):
        """From now on a complete row's risk, or any row's, comes from the source's own probabilities."""
        self.trusts_source[0], self.trusts_source[1] = True, with_holes

    def read_also(self, Engine second not None):
        """From now on a risk or std covers that engine's answer too. Call it before the engine is shared."""
        if second.strategy is not self.strategy or second.encoder.n_columns != self.encoder.n_columns:
            raise ValueError("The second reading is of another model.")
        self.second, self.spare, self.idle = second, None, []

    @staticmethod
    def leading(followers):
        """An engine for `answer_each`. The followers' strategies must complete a row alike."""
        cdef Engine own, first = min(followers, key=lambda engine: engine.strategy.scorer.block_rows)
        for own in followers:
            if (own.encoder is not first.encoder or own.cache is not first.cache or own.n_negatives
                    or not isinstance(own.strategy, Completing)
                    or own.strategy.n_draws != first.strategy.n_draws):
                raise ValueError("The outputs do not complete a row alike.")
        own = Engine(first.encoder, first.strategy, first.complete, first.labels, None, first.cache)
        own.followers, own.n_followers = tuple(followers), len(followers)
        return own

    def __reduce__(self):
        # A pickled method of this engine comes back as the same method of the model.
        return self.pickle_as()

    cdef inline Workspace borrow(self):
        """A workspace for this call alone, to give back afterwards. The GIL guards those that are idle."""
        cdef Workspace space = self.spare
        self.spare = None
        if space is None:
            space = self.idle.pop() if self.idle else Workspace(self)
        space.work.stop, space.skips_corrector, space.shows_own = &GO_ON, False, False
        return space

    cdef inline int give_back(self, Workspace space) except -1:
        if self.spare is None:
            self.spare = space  # a list that empties and fills would allocate on every call
        else:
            self.idle.append(space)
        return 0

    cdef inline int use_mask(self, const uint64_t *holes, Workspace space) except -1 nogil:
        """Make space.mask the mask with these holes."""
        if space.has_mask and same_holes(space.holes, holes, self.words):
            return 0
        space.has_mask = False  # until it is whole: Ctrl-C may strike in between
        memcpy(space.holes, holes, self.words * sizeof(uint64_t))
        list_features(holes, self.n_features, &space.mask)
        cdef int n_missing = space.mask.n_missing
        if (n_missing or self.n_negatives) and not self.cache.get(holes, space.mask.state):
            if n_missing:
                self.strategy.prepare(&space.mask, &space.work)
            if self.n_negatives:
                self.set_threshold(space)
            if self.n_negatives or not self.strategy.prepares_quickly or self.cache.has_met(holes):
                self.cache.put(holes, space.mask.state)
        space.has_mask = True
        return 0

    cdef int set_threshold(self, Workspace space) except -1 nogil:
        """Put the threshold just above the highest negative that must be rejected."""
        cdef Group group = self.empty_group(space.trial, False)
        cdef Item *items = <Item *>space.trial.numbers
        cdef double *threshold = &space.mask.state[self.state_size - 1]
        cdef double *row
        cdef const Indicator *indicator
        cdef Py_ssize_t i, j, n_fitting = 0, count = 0, done = 0
        cdef Py_ssize_t n_usable = self.n_unseen if space.mask.n_missing else self.n_negatives
        for i in range(n_usable):
            n_fitting += self.fits_mask(i, space.holes)
        for i in range(n_usable):
            items[count].weight = self.negatives[i]
            count += n_fitting < self.fewest_negatives or self.fits_mask(i, space.holes)
        threshold[0] = 0
        space.trial.mask, space.trial.work.stop = space.mask, space.work.stop
        while done < count:
            group.size = min(count - done, self.strategy.group_rows)
            for i in range(group.size):
                group.rows[i] = row = space.trial.features + i * self.n_features
                memcpy(row, self.known_rows + <Py_ssize_t>items[done + i].weight * self.n_features,
                       self.n_features * sizeof(double))
                for j in range(self.n_indicators):
                    indicator = &self.indicators[j]
                    row[indicator.feature] = indicator.values[
                        space.holes[indicator.watched >> 6] >> (indicator.watched & 63) & 1]
            self.answer_group(&group, space.trial)
            for i in range(group.size):
                items[done + i].key = self.towards_positive * group.scores[i]
            done += group.size
        items = sort_items(items, items + count, count)
        cdef Item highest = items[count - min(max(<Py_ssize_t>(self.rate * (count + 1) + 1e-9), 1), count)]
        cdef double error, gap = self.threshold_gap
        if gap > SMALL_GAP:  # one outlying support vector is enough to make that bound useless
            error = self.strategy.scorer.rounding_error(
                self.known_rows + <Py_ssize_t>highest.weight * self.n_features,
                NULL if self.strategy.mixes_masks else &space.mask, 0)
            gap = min(gap, max(SMALL_GAP, 100 * error))
        gap += self.strategy.tolerance if space.mask.n_missing else 0
        threshold[0] = self.towards_positive * (highest.key + gap + 1e-12 * fabs(highest.key))
        return 0

    cdef inline bint fits_mask(self, Py_ssize_t negative, const uint64_t *holes) noexcept nogil:
        """Whether its own holes are all among these."""
        cdef Py_ssize_t i
        for i in range(self.words):
            if self.negatives_holes[negative * self.words + i] & ~holes[i]:
                return False
        return True

    cdef inline Group empty_group(self, Workspace space, bint probabilities) noexcept nogil:
        cdef Group group = space.group
        group.decisions = group.std = NULL
        group.shows_own = False
        if not probabilities:
            group.probabilities = NULL
        return group

    cdef inline Group group_for(self, Outputs out, Workspace space) noexcept nogil:
        """An empty one, with room for what is wanted."""
        cdef Group group = self.empty_group(space, out.probabilities != NULL)
        if out.decisions != NULL:
            group.decisions = space.group.decisions
        if out.std != NULL:
            group.std = space.group.std
        group.needs_scores = out.scores != NULL
        return group

    cdef inline int begin_rows(self, Group *group, Py_ssize_t first, Workspace space) except -1 nogil:
        """The group's rows from `first` on have the mask space.mask."""
        cdef Py_ssize_t i
        if self.n_negatives:
            for i in range(first, group.size):
                space.thresholds[i] = space.mask.state[self.state_size - 1]
        if space.mask.n_missing and self.strategy.mixes_masks:
            self.strategy.begin(group, first, &space.mask, &space.work)
        return 0

    cdef inline int finish_group(self, Group *group, Workspace space) except -1 nogil:
        """space.mask is the mask of the group's last row."""
        cdef Py_ssize_t i
        if group.probabilities != NULL:
            group.shows_own = space.shows_own or self.trusts_source[space.mask.n_missing > 0]
            group.needs_scores |= group.shows_own and not space.shows_own  # a risk needs its label too
        if space.mask.n_missing:
            self.strategy.finish(group, &space.mask, &space.work)
        else:
            self.complete.finish(group, &space.mask, &space.work)
            if group.std != NULL:
                memset(group.std, 0, group.size * self.n_outputs * sizeof(double))
        if self.n_negatives:
            for i in range(group.size):
                group.scores[i] -= space.thresholds[i]
        if not self.n_classes and self.labels is not None:
            for i in range(group.size if space.mask.n_present <= self.encoder.n_indicators else 0):
                if agree(group.rows[i], self.empty_row, &space.mask):  # nothing shows that it is an inlier
                    group.scores[i] = -fabs(group.scores[i])
        if space.mask.n_missing:
            return self.strategy.conclude(group, &space.work)
        return self.complete.conclude(group, &space.work)

    cdef inline int answer_group(self, Group *group, Workspace space) except -1 nogil:
        """Answer rows that all have the mask space.mask."""
        self.begin_rows(group, 0, space)
        return self.finish_group(group, space)

    cdef int answer_known(self, const double *rows, const Py_ssize_t *chosen, Py_ssize_t n_rows, Group *group,
                          Workspace space) except -1 nogil:
        """Answer, under space.mask, one group's worth of some rows that the strategy learned from."""
        cdef Py_ssize_t i
        group[0] = self.empty_group(space, False)
        group.size, group.are_known = min(n_rows, self.strategy.group_rows), True
        for i in range(group.size):
            group.rows[i] = rows + chosen[i] * self.n_features
        return self.answer_group(group, space)

    cdef inline Py_ssize_t answer_row(self, const double *row, bint with_risk, Workspace space,
                                      Verdict *verdict) except -3 nogil:
        """Answer one row of numbers. Returns a fault."""
        cdef Py_ssize_t fault = self.encoder.encode(row, space.features, space.window_holes)
        if fault != NO_FAULT:
            return fault
        cdef Group group = self.empty_group(space, with_risk and self.n_classes)
        if with_risk and self.strategy.gives_std:
            group.std = space.group.std
        group.size, group.rows[0] = 1, space.features
        self.use_mask(space.window_holes, space)
        self.answer_group(&group, space)
        if not all_finite(group.scores, self.n_outputs):
            return OVERFLOW
        verdict.label, verdict.score = group.labels[0], group.scores[0]
        if with_risk and self.second is not None:
            self.cover_second_reading(
                row, space.window_holes, verdict.label, group.scores, group.probabilities, group.std, space)
        if group.std != NULL:
            verdict.risk = group.std[0]
        if with_risk and self.n_classes:
            if self._corrector is not None:
                self._corrector.correct(row, verdict.label, group.probabilities, space.corrector_scratch)
            self.keep_doubt(space.features, verdict.label, group.probabilities)
            verdict.risk = 1 - group.probabilities[verdict.label]
        return NO_FAULT

    cdef int cover_second_reading(self, const double *numbers, const uint64_t *holes, Py_ssize_t label,
                                  const double *values, double *probabilities, double *std,
                                  Workspace space) except -1 nogil:
        """Raise one row's risk or std to what it would be, had the source not learned its holes."""
        cdef Verdict other = Verdict(0, 0, 0)
        cdef const Group *theirs = &space.second.group
        cdef Py_ssize_t i
        self.second.encoder.encode(numbers, space.second.features, space.second.window_holes)
        if same_holes(holes, space.second.window_holes, self.words):
            return 0
        space.second.work.stop = space.work.stop
        if self.second.answer_row(numbers, True, space.second, &other) != NO_FAULT:
            return 0
        if probabilities != NULL:
            model_raise_risk(
                1 - theirs.probabilities[label], label, self.shares, self.n_classes, probabilities)
        for i in range(0 if std == NULL else self.n_outputs):
            std[i] = max(std[i], hypot(theirs.std[i], theirs.scores[i] - values[i]))
        return 0

    cdef inline void keep_doubt(self, const double *features, Py_ssize_t label,
                                double *probabilities) noexcept nogil:
        if self.shares == NULL:
            return
        cdef double square = 0
        if self.centres != NULL:
            square = squared_distance(features, self.centres, self.scales, self.n_features)
        model_raise_risk(
            model_least_risk(square, self.shares[label]), label, self.shares, self.n_classes, probabilities)

    cdef inline int judge(self, row, bint with_risk, Verdict *verdict) except -1:
        cdef Workspace space = self.borrow()
        cdef const double *numbers
        cdef Py_ssize_t fault
        try:
            numbers = self.encoder.read_row(row, space.numbers)
            if not self.releases_gil:
                fault = self.answer_row(numbers, with_risk, space, verdict)
            else:
                with nogil:
                    fault = self.answer_row(numbers, with_risk, space, verdict)
            if fault != NO_FAULT:
                raise self.error(fault, numbers, -1)
        finally:
            self.give_back(space)
        return 0

    def predict_one(self, x):
        """Return the label of one row, or its value for regression."""
        cdef Verdict verdict = Verdict(0, 0, 0)
        self.judge(x, False, &verdict)
        return verdict.score if self.labels is None else self.labels[verdict.label]

    def decide(self, x):
        """Return the label of one row, and the probability that it is wrong."""
        if not self.n_classes:
            raise TypeError("decide is for classifiers.")
        cdef Verdict verdict = Verdict(0, 0, 0)
        self.judge(x, True, &verdict)
        return self.labels[verdict.label], verdict.risk

    def answer_one(self, x):
        """One row's label and risk, value and std, or label and score, if the strategy gives them."""
        cdef Verdict verdict = Verdict(0, 0, 0)
        self.judge(x, True, &verdict)
        if self.labels is None:
            return verdict.score, verdict.risk
        return self.labels[verdict.label], verdict.risk if self.n_classes else verdict.score

    cdef void link_groups(self, Py_ssize_t n_rows, Workspace space) noexcept nogil:
        """Chain the window's rows by mask. last_in_group is -1 except at the first row of a chain."""
        cdef const uint64_t *holes = space.window_holes
        cdef Py_ssize_t row, words = self.words, first = 0
        cdef uint64_t slot, last_slot = 3
        while last_slot < <uint64_t>(2 * n_rows):
            last_slot = 2 * last_slot + 1
        memset(space.group_table, -1, (last_slot + 1) * sizeof(int))
        for row in range(n_rows):
            if not row or not same_holes(holes + row * words, holes + first * words, words):
                slot = hash_holes(holes + row * words, words) & last_slot
                first = space.group_table[slot]
                while first >= 0 and not same_holes(holes + row * words, holes + first * words, words):
                    slot = (slot + 1) & last_slot
                    first = space.group_table[slot]
            space.next_in_group[row] = space.last_in_group[row] = -1
            if first < 0:
                first = space.group_table[slot] = row
            else:
                space.next_in_group[space.last_in_group[first]] = row
            space.last_in_group[first] = row

    cdef Py_ssize_t deliver(self, Group *group, Outputs out, Workspace space) except -2 nogil:
        """Finish a group, and empty it to where its rows came from. Returns a row that overflowed, or -1."""
        cdef Py_ssize_t i, overflowed = -1
        cdef const Follower *follower
        if self.n_followers:
            for i in range(self.n_followers):
                follower = &space.followers[i]
                overflowed = max(overflowed, (<Engine>follower.engine).follow(
                    self.strategy, group.size, space, follower.out, <Workspace>follower.space))
            group.size = 0
            return overflowed
        self.finish_group(group, space)
        for i in range(group.size):
            if not all_finite(group.scores + i * self.n_outputs, self.n_outputs):
                return space.positions[i]
            self.copy_answer(group, i, out, space.positions[i])
        check_interrupt(&space.work, 1000.0 * group.size)
        group.size = 0
        return -1

    cdef Py_ssize_t follow(self, Strategy leader, Py_ssize_t size, Workspace led, Outputs out,
                           Workspace space) except -2 nogil:
        """Deliver a group that the leader has begun in the workspace `led`."""
        cdef Group group = self.group_for(out, space)
        group.size, space.mask, space.work.stop = size, led.mask, led.work.stop
        if led.mask.n_missing:
            take_completions(<Completing>leader, &led.work, size, <Completing>self.strategy, &space.work)
        return self.deliver(&group, out, space)

    cdef inline void copy_answer(self, const Group *group, Py_ssize_t i, Outputs out,
                                 Py_ssize_t row) noexcept nogil:
        cdef Py_ssize_t n_classes = self.n_classes, n_decisions = self.decision.n_decisions
        out.labels[row] = group.labels[i]
        if out.decisions != NULL:
            memcpy(out.decisions + row * n_decisions, group.decisions + i * n_decisions,
                   n_decisions * sizeof(double))
        if out.probabilities != NULL:
            memcpy(out.probabilities + row * n_classes, group.probabilities + i * n_classes,
                   n_classes * sizeof(double))
        if out.std != NULL:
            memcpy(out.std + row * self.n_outputs, group.std + i * self.n_outputs,
                   self.n_outputs * sizeof(double))
        if out.scores != NULL:
            memcpy(out.scores + row * self.n_outputs, group.scores + i * self.n_outputs,
                   self.n_outputs * sizeof(double))

    cdef Py_ssize_t answer_window(self, const double *numbers, Py_ssize_t n_rows, Outputs out,
                                  Workspace space, Py_ssize_t *faulty_row) except -3 nogil:
        cdef Group group = self.group_for(out, space)
        cdef Py_ssize_t i, row, first, fault, first_complete = -1, first_empty = -1
        cdef Follower *follower
        for row in range(n_rows):
            fault = self.encoder.encode(numbers + row * self.encoder.n_columns,
                                        space.features + row * self.n_features,
                                        space.window_holes + row * self.words)
            if fault != NO_FAULT:
                faulty_row[0] = row
                return fault
        self.link_groups(n_rows, space)
        # The rows with holes go first, so that complete ones do not cut their groups short.
        faulty_row[0] = -1
        for first in range(n_rows):
            if space.last_in_group[first] < 0:
                continue
            if not has_holes(space.window_holes + first * self.words, self.words):
                first_complete = first
            elif same_holes(space.window_holes + first * self.words, self.empty_holes, self.words):
                first_empty = first
            elif faulty_row[0] < 0:
                faulty_row[0] = self.answer_chain(first, &group, out, space)
        if group.size and faulty_row[0] < 0:
            faulty_row[0] = self.deliver(&group, out, space)
        if first_empty >= 0 and faulty_row[0] < 0:
            faulty_row[0] = self.answer_empty_rows(first_empty, &group, out, space)
        if first_complete >= 0 and faulty_row[0] < 0:
            faulty_row[0] = self.answer_chain(first_complete, &group, out, space)
        if faulty_row[0] >= 0:
            return OVERFLOW
        self.settle_risks(numbers, n_rows, out, space)
        for i in range(self.n_followers):
            follower = &space.followers[i]
            (<Engine>follower.engine).settle_risks(numbers, n_rows, follower.out, <Workspace>follower.space)
            follower.out = (<Engine>follower.engine).skipped(follower.out, n_rows)
        return NO_FAULT

    cdef int settle_risks(self, const double *numbers, Py_ssize_t n_rows, Outputs out,
                          Workspace space) except -1 nogil:
        """What `answer_row` does to a risk or a std once the strategy has given it."""
        cdef double *values = out.decisions if out.scores == NULL else out.scores
        cdef Py_ssize_t row
        if space.shows_own or out.probabilities == NULL and out.std == NULL:
            return 0
        for row in range(0 if self.second is None else n_rows):
            self.cover_second_reading(
                numbers + row * self.encoder.n_columns, space.window_holes + row * self.words,
                out.labels[row], NULL if out.std == NULL else values + row * self.n_outputs,
                advance(out.probabilities, row * self.n_classes), advance(out.std, row * self.n_outputs),
                space)
        if out.probabilities == NULL or space.skips_corrector:
            return 0
        if self._corrector is not None:
            self.correct_window(numbers, n_rows, out, space)
        for row in range(n_rows):
            self.keep_doubt(space.features + row * self.n_features, out.labels[row],
                            out.probabilities + row * self.n_classes)
        return 0

    cdef Py_ssize_t answer_chain(self, Py_ssize_t row, Group *group, Outputs out,
                                 Workspace space) except -2 nogil:
        """Add a mask's rows to the group, delivering it whenever it can take no more. Returns as deliver."""
        self.use_mask(space.window_holes + row * self.words, space)
        cdef Py_ssize_t room = self.strategy.group_rows if space.mask.n_missing else self.complete.group_rows
        cdef Py_ssize_t begun, overflowed = -1
        while row >= 0 and overflowed < 0:
            begun = group.size
            while row >= 0 and group.size < room:
                group.rows[group.size] = space.features + row * self.n_features
                space.positions[group.size] = row
                group.size += 1
                row = space.next_in_group[row]
            self.begin_rows(group, begun, space)
            if group.size == room or not (space.mask.n_missing and self.strategy.mixes_masks):
                overflowed = self.deliver(group, out, space)
        return overflowed

    cdef Py_ssize_t answer_empty_rows(self, Py_ssize_t row, Group *group, Outputs out,
                                      Workspace space) except -2 nogil:
        """With nothing present classes often tie, and a block rounds otherwise than one row. So one row is
        answered alone, and the others get its answer. They can differ only in an imputer's indicators.
        """
        cdef const double *features
        self.use_mask(space.window_holes + row * self.words, space)
        cdef bint is_answered = False
        while row >= 0:
            features = space.features + row * self.n_features
            if is_answered and agree(features, group.rows[0], &space.mask):
                self.copy_answer(group, 0, out, row)
            else:
                group.size, group.rows[0], space.positions[0] = 1, features, row
                self.begin_rows(group, 0, space)
                if self.deliver(group, out, space) >= 0:
                    return row
                is_answered = not self.n_followers
            row = space.next_in_group[row]
        return -1

    cdef int correct_window(self, const double *numbers, Py_ssize_t n_rows, Outputs out,
                            Workspace space) except -1 nogil:
        """Along the chains, so that a mask is worked out once even with no room to cache it."""
        cdef Py_ssize_t first, row
        for first in range(n_rows):
            row = first if space.last_in_group[first] >= 0 else -1
            while row >= 0:
                self._corrector.correct(numbers + row * self.encoder.n_columns, out.labels[row],
                                        out.probabilities + row * self.n_classes, space.corrector_scratch)
                row = space.next_in_group[row]
        return 0

    def answer(self, numbers, Py_ssize_t first_row, bytearray stop not None, *, decisions=False,
               probabilities=False, bint corrected=True, bint shows_own=False, std=False):
        """Return class indices, and each of the three others or None. A non-zero stop[0] ends the call.

        The probabilities are those that the risk comes from, or with `shows_own` the source's.
        """
        results = self.room_for(len(numbers), decisions, probabilities, std)
        cdef Workspace space = self.borrow()
        space.work.stop, space.skips_corrector, space.shows_own = <char *>stop, not corrected, shows_own
        try:
            self.answer_batch(numbers, first_row, outputs_in(results), space)
        finally:
            self.give_back(space)
        return results

    def answer_each(self, numbers, Py_ssize_t first_row, bytearray stop not None, *, decisions=False,
                    probabilities=False, shows_own=None, std=False):
        """Return what each follower's `answer` would. `shows_own` has an entry for each."""
        cdef list results = []
        cdef Engine follower
        cdef Workspace space = self.borrow()
        space.work.stop = <char *>stop
        try:
            for i, follower in enumerate(self.followers):
                results.append(follower.room_for(len(numbers), decisions, probabilities, std))
                space.followers[i].out = outputs_in(results[i])
                (<Workspace>space.followers[i].space).shows_own = shows_own is not None and shows_own[i]
            self.answer_batch(numbers, first_row, Outputs(NULL, NULL, NULL, NULL, NULL), space)
        finally:
            self.give_back(space)
        return results

    cdef tuple room_for(self, Py_ssize_t n_rows, bint decisions, bint probabilities, bint std):
        shape = [n_rows] if self.n_outputs == 1 else [n_rows, self.n_outputs]
        return (
            np.empty(n_rows, np.intp),
            np.empty((n_rows, self.decision.n_decisions)) if decisions or std else None,
            np.empty((n_rows, self.n_classes)) if probabilities else None,
            np.empty(shape) if std else None,
        )

    cdef inline Outputs skipped(self, Outputs out, Py_ssize_t n_rows) noexcept nogil:
        if out.labels != NULL:
            out.labels += n_rows
        out.decisions = advance(out.decisions, n_rows * self.decision.n_decisions)
        out.probabilities = advance(out.probabilities, n_rows * self.n_classes)
        out.std = advance(out.std, n_rows * self.n_outputs)
        return out

    cdef int answer_batch(self, numbers, Py_ssize_t first_row, Outputs out, Workspace space) except -1:
        if isinstance(numbers, Batch):
            return (<Batch>numbers).answer(self, first_row, out, space)
        cdef list arrays = []
        self.encoder.check_width(numbers.shape[1])
        cdef const double *rows = <const double *>hold(arrays, numbers, np.float64)
        cdef Py_ssize_t n_rows = len(numbers), first = 0, fault = NO_FAULT, faulty_row = 0
        cdef Py_ssize_t n_columns = self.encoder.n_columns
        with nogil:
            while first < n_rows:
                fault = self.answer_window(rows + first * n_columns, min(self.window, n_rows - first),
                                           self.skipped(out, first), space, &faulty_row)
                if fault != NO_FAULT:
                    break
                first += self.window
        if fault != NO_FAULT:
            raise self.error(fault, rows + (first + faulty_row) * n_columns, first_row + first + faulty_row)
        return 0

    def mask_state(self, present):
        """Adapt to a mask over the features now. Returns the strategy's state, and the threshold's shift."""
        cdef list arrays = []
        cdef const uint64_t *holes = <const uint64_t *>hold(
            arrays, self.encoder.pack_holes(~present[np.newaxis]), np.uint64)
        state = np.empty(self.state_size)
        cdef Workspace space = self.borrow()
        try:
            with nogil:
                self.use_mask(holes, space)
            memcpy(address(state), space.mask.state, self.state_size * sizeof(double))
        finally:
            self.give_back(space)
        return state[:self.strategy.state_size], state[self.state_size - 1] if self.n_negatives else 0.0

    cdef object error(self, Py_ssize_t fault, const double *row, Py_ssize_t row_number):
        if fault != OVERFLOW:
            return self.encoder.complaint(row, row_number, fault)
        return InputError(
            Place(row_number), " holds a value so large that the model's score overflows. If such values "
            "mark missing data, pass them as ", Argument("missing_values"), ".")


cdef void take_completions(Completing leader, const Work *led, Py_ssize_t size, Completing follower,
                           Work *work) noexcept nogil:
    """As if the follower had begun the group itself. The completions stay where they are.

    Notes differ in size only by what they hold for each class, which starts at 0.
    """
    cdef const Py_ssize_t *starts = <Py_ssize_t *>(led.scratch + leader.starts_at)
    cdef double *notes = work.scratch + follower.notes_at
    cdef Py_ssize_t row
    memcpy(work.scratch + follower.starts_at, starts, (size + 1) * sizeof(Py_ssize_t))
    memcpy(work.scratch + follower.pointers_at, led.scratch + leader.pointers_at,
           starts[size] * sizeof(double *))
    memset(notes, 0, size * follower.note_size * sizeof(double))
    for row in range(size):
        memcpy(notes + row * follower.note_size, led.scratch + leader.notes_at + row * leader.note_size,
               min(leader.note_size, follower.note_size) * sizeof(double))


cdef inline Outputs outputs_in(tuple results) noexcept:
    return Outputs(<Py_ssize_t *>address(results[0]), <double *>address(results[1]),
                   <double *>address(results[2]), <double *>address(results[3]), NULL)


cdef inline double *doubles(list owner, Py_ssize_t count) except NULL:
    return <double *>reserve(owner, count * sizeof(double))


cdef inline void *address(array) noexcept:
    return NULL if array is None else cnp.PyArray_DATA(<cnp.ndarray>array)


cdef inline double *advance(double *output, Py_ssize_t count) noexcept nogil:
    return NULL if output == NULL else output + count


cdef inline double squared_distance(const double *row, const double *centres, const double *scales,
                                    Py_ssize_t count) noexcept nogil:
    """Over the features that are not NaN. Separate sums need not wait for each other."""
    cdef double sums[4]
    cdef Py_ssize_t i, first = 0
    sums[:] = [0, 0, 0, 0]
    while first + 4 <= count:
        for i in range(4):
            sums[i] += square_or_0((row[first + i] - centres[first + i]) * scales[first + i])
        first += 4
    for i in range(first, count):
        sums[0] += square_or_0((row[i] - centres[i]) * scales[i])
    return (sums[0] + sums[1]) + (sums[2] + sums[3])


cdef inline double square_or_0(double value) noexcept nogil:
    value *= value
    return value if value > 0 else 0


cdef inline bint has_holes(const uint64_t *holes, Py_ssize_t words) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(words):
        if holes[i]:
            return True
    return False
