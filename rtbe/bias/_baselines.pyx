"""Strategies that learn nothing of their own: a fixed fill, and a refit in Python."""

from libc.string cimport memcpy

cimport cython
cimport numpy as cnp

from .._runtime._common cimport Mask, Work, copy_in, gather, hold
from ..scorers._decision cimport Decision
from ..scorers._scorer cimport Scorer
from .._strategy cimport Completing, Group, Strategy

import numpy as np

cnp.import_array()


@cython.final
cdef class Fill(Completing):
    """Put a fixed value in each hole: the "zero" and "mean" baselines."""

    cdef const double *values

    def __init__(self, Scorer scorer not None, Decision decision not None, values):
        super().__init__(scorer, decision)
        self.values = <const double *>hold(self.arrays, np.reshape(values, scorer.n_features), np.float64)

    cdef Py_ssize_t complete(self, const double *row, const Mask *mask, double *completions,
                             double *note) except -1 nogil:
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
        self.link_all(group, work.scratch)
        return 0
