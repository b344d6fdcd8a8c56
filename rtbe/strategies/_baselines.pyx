"""Strategies that learn nothing of their own: a fixed fill, a refit in Python, and the source itself."""

from libc.string cimport memcpy, memset

cimport cython
cimport numpy as cnp

from .._runtime._common cimport Mask, Work, copy_in, gather, hold
from ..scorers._decision cimport Decision
from ..scorers._scorer cimport Scorer
from ._strategy cimport Completing, Group, Strategy

import numpy as np

cnp.import_array()


@cython.final
cdef class Fill(Completing):
    """Put a fixed value in each hole: the "zero" and "mean" baselines."""

    cdef const double *values

    def __init__(self, Scorer scorer not None, Decision decision not None, values):
        super().__init__(scorer, decision)
        self.values = <const double *>hold(self.arrays, np.reshape(values, scorer.n_features), np.float64)

    cdef Py_ssize_t complete(self, const double *row, Py_ssize_t origin, const Mask *mask,
                             double *completions, double *note, Work *work) except -1 nogil:
        cdef Py_ssize_t i
        memcpy(completions, row, self.scorer.n_features * sizeof(double))
        for i in range(mask.n_missing):
            completions[mask.missing[i]] = self.values[mask.missing[i]]
        return 1


@cython.final
cdef class Refitting(Strategy):
    """Get the scores from `function(rows, features)`, where the rows hold only those present features."""

    cdef object function

    def __init__(self, Scorer scorer not None, Decision decision not None, function):
        super().__init__(scorer, decision)
        self.function = function

    cdef int finish(self, Group *group, const Mask *mask, Work *work) except -1 nogil:
        cdef Py_ssize_t i
        with gil:
            present = [mask.present[i] for i in range(mask.n_present)]
            rows = gather(group.rows, group.size, self.scorer.n_features, work).take(present, axis=1)
            copy_in(group.scores, self.function(rows, tuple(present)), np.float64,
                    group.size * self.scorer.n_outputs)
        self.link(group, work.scratch)
        return 0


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

    cdef int finish(self, Group *group, const Mask *mask, Work *work) except -1 nogil:
        if (group.needs_scores or group.decisions != NULL and self.decision_function is None
                or group.probabilities != NULL and self.predict_proba is None or self.predict is None):
            return Strategy.finish(self, group, mask, work)
        memset(group.scores, 0, group.size * self.scorer.n_outputs * sizeof(double))
        return 0

    cdef int conclude(self, Group *group, Work *work) except -1 nogil:
        Strategy.conclude(self, group, work)
        if self.predict is None and group.decisions == NULL and group.probabilities == NULL:
            return 0
        with gil:
            rows = gather(group.rows, group.size, self.scorer.n_features, work)
            if self.predict is not None:
                copy_in(group.labels, self.predict(rows), np.intp, group.size)
            if group.decisions != NULL and self.decision_function is not None:
                copy_in(group.decisions, self.decision_function(rows), np.float64,
                        group.size * self.decision.n_decisions)
            if group.probabilities != NULL and self.predict_proba is not None:
                copy_in(group.probabilities, self.predict_proba(rows), np.float64,
                        group.size * self.decision.n_classes)
        return 0
