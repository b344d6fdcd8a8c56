"""What every strategy must do, and the two ways of going about it. _strategy.pxd describes them."""

from libc.math cimport fabs
from libc.string cimport memcpy, memset

cimport cython
cimport numpy as cnp

from ._runtime._common cimport Mask, Work, all_finite, copy_in, gather, round_up
from .scorers._decision cimport Decision
from .scorers._kernel cimport Kernel
from .scorers._scorer cimport Scorer

import numpy as np

cnp.import_array()


cdef class Strategy:
    """Scores rows as they are."""

    def __init__(self, Scorer scorer not None, Decision decision not None):
        if scorer.n_outputs != decision.n_outputs:
            raise ValueError("The scorer does not fit the model's classes.")
        self.arrays = []
        self.scorer, self.decision = scorer, decision
        self.scratch_size, self.group_rows = decision.scratch_size, scorer.block_rows
        self.scorer_bytes = scorer.scratch_bytes

    cdef int prepare(self, Mask *mask, Work *work) except -1 nogil:
        return 0

    cdef int begin(self, Group *group, Py_ssize_t first, const Mask *mask, Work *work) except -1 nogil:
        return 0

    cdef int finish(self, Group *group, const Mask *mask, Work *work) except -1 nogil:
        if group.nonzero != NULL:
            self.scorer.score_sparse(group.rows[0], group.nonzero, group.scores, work)
        elif group.alike != NULL and group.size > 1 and are_alike(group, self.scorer.n_features):
            self.scorer.score_completions(group.rows, group.size, group.alike, group.scores, work)
        else:
            self.scorer.score(group.rows, group.size, group.scores, work)
        self.link_all(group, work.scratch)
        return 0

    cdef int conclude(self, Group *group, Work *work) except -1 nogil:
        cdef Py_ssize_t row, n_outputs = self.decision.n_outputs
        for row in range(group.size):
            group.labels[row] = self.decision.label(group.scores + row * n_outputs, work.scratch)
        if group.decisions != NULL:
            for row in range(group.size):
                self.decision.decisions(group.scores + row * n_outputs,
                                        group.decisions + row * self.decision.n_decisions, work.scratch)
        return 0

    cdef void link(self, const double *scores, Group *group, Py_ssize_t row, double *scratch) noexcept nogil:
        if group.probabilities == NULL:
            return
        cdef double *probabilities = group.probabilities + row * self.decision.n_classes
        if group.shows_own:
            self.decision.probabilities(scores, probabilities, scratch)
        else:
            self.decision.beliefs(scores, probabilities)

    cdef void link_all(self, Group *group, double *scratch) noexcept nogil:
        cdef Py_ssize_t row
        for row in range(0 if group.probabilities == NULL else group.size):
            self.link(group.scores + row * self.decision.n_outputs, group, row, scratch)

    cdef Py_ssize_t carve(self, Py_ssize_t size) noexcept:
        cdef Py_ssize_t start = round_up(self.scratch_size, 8)
        self.scratch_size = start + size
        return start


@cython.final
cdef class Deferring(Strategy):
    """Answer complete rows by the source's own methods, where it has them, and not from its scores.

    Each method takes rows of features. `predict` gives class indices. Any of them may be None.
    """

    cdef object predict, decision_function, predict_proba

    def __init__(self, Scorer scorer not None, Decision decision not None, predict, decision_function,
                 predict_proba):
        super().__init__(scorer, decision)
        self.predict, self.decision_function, self.predict_proba = predict, decision_function, predict_proba

    cdef bint needs_labels(self, const Group *group) noexcept nogil:
        """Not where all that is wanted is what predict_proba shows."""
        cdef bint wants_more = group.needs_scores or group.decisions != NULL
        return wants_more or not group.shows_own or self.predict_proba is None

    cdef int finish(self, Group *group, const Mask *mask, Work *work) except -1 nogil:
        cdef bint shows_own = group.shows_own and self.predict_proba is not None
        if (group.needs_scores or group.decisions != NULL and self.decision_function is None
                or group.probabilities != NULL and not shows_own
                or self.predict is None and self.needs_labels(group)):
            return Strategy.finish(self, group, mask, work)
        memset(group.scores, 0, group.size * self.scorer.n_outputs * sizeof(double))
        return 0

    cdef int conclude(self, Group *group, Work *work) except -1 nogil:
        Strategy.conclude(self, group, work)
        if self.predict is None and group.decisions == NULL and not group.shows_own:
            return 0
        with gil:
            rows = gather(group.rows, group.size, self.scorer.n_features, work)
            if self.predict is not None and self.needs_labels(group):
                copy_in(group.labels, self.predict(rows), np.intp, group.size)
            if group.decisions != NULL and self.decision_function is not None:
                copy_in(group.decisions, self.decision_function(rows), np.float64,
                        group.size * self.decision.n_decisions)
            if group.shows_own and self.predict_proba is not None:
                copy_in(group.probabilities, self.predict_proba(rows), np.float64,
                        group.size * self.decision.n_classes)
        return 0


def for_complete_rows(source, Scorer scorer, Decision decision):
    own = source.own_methods
    return Strategy(scorer, decision) if own is None else Deferring(scorer, decision, *own)


cdef class Selecting(Strategy):
    """By itself, the "project" baseline: it keeps the source's biases."""

    def __init__(self, Kernel kernel not None, Decision decision not None):
        super().__init__(kernel, decision)
        self.kernel = kernel

    cdef int finish(self, Group *group, const Mask *mask, Work *work) except -1 nogil:
        self.kernel.sums(group.rows, group.size, mask.present, mask.n_present, group.scores, work)
        self.kernel.add_biases(group.scores, group.size, self.kernel.biases)
        self.link_all(group, work.scratch)
        return 0


cdef class Completing(Strategy):
    """A row has at most `most` completions, and a note of `note_size` values.

    The first `own_scratch` values of Work.scratch are the subclass's, to use within any one call.
    """

    def __init__(self, Scorer scorer not None, Decision decision not None, Py_ssize_t most=1,
                 Py_ssize_t note_size=0, Py_ssize_t own_scratch=0):
        super().__init__(scorer, decision)
        self.mixes_masks, self.note_size, self.estimator = True, note_size, scorer
        self.group_rows = max(1, min(scorer.block_rows, 2 * scorer.block_rows // most))
        if most > 1 and (<object>scorer).shares_work:
            self.group_rows = 1
        self.scratch_size = max(self.scratch_size, own_scratch)
        self.completions_at = self.carve(self.group_rows * most * scorer.n_features)
        self.scores_at = self.carve(self.group_rows * most * scorer.n_outputs)
        self.pointers_at = self.carve(self.group_rows * most)
        self.starts_at = self.carve(self.group_rows + 1)
        self.notes_at = self.carve(self.group_rows * note_size)

    def estimate_by(self, Scorer estimator not None, double tolerance):
        """Call it before an engine has the strategy."""
        if (estimator.n_features, estimator.n_outputs) != (self.scorer.n_features, self.scorer.n_outputs):
            raise ValueError("The estimator is that of another model.")
        self.estimator, self.tolerance = estimator, tolerance
        self.scorer_bytes = max(self.scorer_bytes, estimator.scratch_bytes)

    cdef int begin(self, Group *group, Py_ssize_t first, const Mask *mask, Work *work) except -1 nogil:
        cdef Py_ssize_t row, count
        for row in range(first, group.size):
            count = self.complete(group.rows[row], mask, self.room_for(row, work), self.note_for(row, work))
            self.enter(row, count, mask, work)
        return 0

    cdef double *room_for(self, Py_ssize_t row, Work *work) noexcept nogil:
        cdef Py_ssize_t start = (<Py_ssize_t *>(work.scratch + self.starts_at))[row] if row else 0
        return work.scratch + self.completions_at + start * self.scorer.n_features

    cdef double *note_for(self, Py_ssize_t row, Work *work) noexcept nogil:
        return work.scratch + self.notes_at + row * self.note_size

    cdef void enter(self, Py_ssize_t row, Py_ssize_t count, const Mask *mask, Work *work) noexcept nogil:
        cdef Py_ssize_t *starts = <Py_ssize_t *>(work.scratch + self.starts_at)
        cdef double **pointers = <double **>(work.scratch + self.pointers_at)
        cdef Py_ssize_t i
        starts[0] = 0
        starts[row + 1] = starts[row] + count
        for i in range(starts[row], starts[row + 1]):
            pointers[i] = work.scratch + self.completions_at + i * self.scorer.n_features
            self.scorer.snap(pointers[i], mask)

    cdef int finish(self, Group *group, const Mask *mask, Work *work) except -1 nogil:
        cdef const Py_ssize_t *starts = <Py_ssize_t *>(work.scratch + self.starts_at)
        cdef const double **pointers = <const double **>(work.scratch + self.pointers_at)
        cdef double *scores = work.scratch + self.scores_at
        cdef Py_ssize_t row
        if group.size == 1:
            self.estimator.score_completions(pointers, starts[1], mask, scores, work)
        else:
            self.estimator.score(pointers, starts[group.size], scores, work)
        if self.estimator is not self.scorer and not self.will_do(scores, starts[group.size]):
            self.scorer.score(pointers, starts[group.size], scores, work)
        for row in range(group.size):
            self.combine(scores + starts[row] * self.scorer.n_outputs, starts[row + 1] - starts[row],
                         self.note_for(row, work), group, row, work)
        return 0

    cdef bint will_do(self, const double *estimates, Py_ssize_t count) noexcept nogil:
        """Not if one has overflowed, nor on a boundary: a detector's often runs through a common row."""
        cdef Py_ssize_t i
        for i in range(count if self.scorer.n_outputs == 1 else 0):
            if fabs(estimates[i]) <= self.tolerance:
                return False
        return all_finite(estimates, count * self.scorer.n_outputs)

    cdef Py_ssize_t complete(self, const double *row, const Mask *mask, double *completions,
                             double *note) except -1 nogil:
        with gil:
            raise NotImplementedError

    cdef void combine(self, double *scores, Py_ssize_t count, double *note, Group *group, Py_ssize_t row,
                      Work *work) noexcept nogil:
        memcpy(group.scores + row * self.scorer.n_outputs, scores, self.scorer.n_outputs * sizeof(double))
        self.link(scores, group, row, work.scratch)


cdef bint are_alike(Group *group, int n_features) noexcept nogil:
    """Whether the rows agree in most features. Those become the present ones of `group.alike`."""
    cdef Mask *mask = group.alike
    cdef Py_ssize_t row
    cdef int i, differs, n_present = 0, n_missing = 0
    for i in range(n_features):
        differs = 0
        for row in range(1, group.size):
            differs |= group.rows[row][i] != group.rows[0][i]
        mask.present[n_present] = mask.missing[n_missing] = i
        n_present, n_missing = n_present + 1 - differs, n_missing + differs
    mask.n_present, mask.n_missing = n_present, n_missing
    return n_present > n_missing > 0
