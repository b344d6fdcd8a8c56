"""What every strategy must do (see the .pxd), and the baselines."""

from libc.string cimport memcpy

cimport numpy as cnp

from .._runtime._common cimport Mask, Work, hold
from ..scorers._decision cimport Decision
from ..scorers._kernel cimport TILE_ROWS, Kernel

import numpy as np

cnp.import_array()


cdef class Strategy:
    """The "project" baseline, which also answers complete rows for every strategy."""

    def __init__(self, Kernel kernel not None, Decision decision not None, biases):
        self.arrays = []
        self.kernel, self.decision = kernel, decision
        self.biases = <const double *>hold(self.arrays, np.reshape(biases, kernel.n_outputs), np.float64)
        self.scratch_size = decision.scratch_size

    cdef int prepare(self, Mask *mask, Work *work) except -1 nogil:
        return 0

    cdef int answer(self, Group *group, const Mask *mask, Work *work) except -1 nogil:
        self.kernel.score(group.rows, group.size, mask.present, mask.n_present, group.scores, work)
        self.finish(group, self.biases, work.scratch)
        return 0

    cdef void finish(self, Group *group, const double *biases, double *scratch) noexcept nogil:
        cdef Py_ssize_t row, i, n_outputs = self.kernel.n_outputs
        for row in range(group.size):
            for i in range(n_outputs):
                group.scores[row * n_outputs + i] += biases[i]
        if group.probabilities != NULL:
            for row in range(group.size):
                self.decision.probabilities(group.scores + row * n_outputs,
                                            group.probabilities + row * self.decision.n_classes, scratch)


cdef class Fill(Strategy):
    """Put a fixed value in each hole: the "zero" and "mean" baselines."""

    cdef const double *values
    cdef const int *every_feature

    def __init__(self, Kernel kernel not None, Decision decision not None, biases, values):
        super().__init__(kernel, decision, biases)
        self.values = <const double *>hold(self.arrays, np.reshape(values, kernel.n_features), np.float64)
        self.every_feature = <const int *>hold(self.arrays, np.arange(kernel.n_features), np.intc)
        self.scratch_size += TILE_ROWS * kernel.n_features

    cdef int answer(self, Group *group, const Mask *mask, Work *work) except -1 nogil:
        cdef const double *rows[TILE_ROWS]
        cdef Py_ssize_t row, i, n = self.kernel.n_features
        cdef double *filled
        for row in range(group.size):
            rows[row] = filled = work.scratch + row * n
            memcpy(filled, group.rows[row], n * sizeof(double))
            for i in range(mask.n_missing):
                filled[mask.missing[i]] = self.values[mask.missing[i]]
        self.kernel.score(rows, group.size, self.every_feature, n, group.scores, work)
        self.finish(group, self.biases, work.scratch)
        return 0


cdef class Callback(Strategy):
    """Get the scores from `function(rows, columns)`, where the rows hold only the present columns."""

    cdef object function

    def __init__(self, Kernel kernel not None, Decision decision not None, function):
        super().__init__(kernel, decision, np.zeros(kernel.n_outputs))
        self.function = function

    cdef int answer(self, Group *group, const Mask *mask, Work *work) except -1 nogil:
        cdef Py_ssize_t row, i
        cdef double *selected
        with gil:
            rows = np.empty((group.size, mask.n_present))
            selected = <double *>cnp.PyArray_DATA(rows)
            for row in range(group.size):
                for i in range(mask.n_present):
                    selected[row * mask.n_present + i] = group.rows[row][mask.present[i]]
            scores = self.function(rows, tuple([mask.present[i] for i in range(mask.n_present)]))
            scores = np.ascontiguousarray(scores, np.float64).reshape(group.size, self.kernel.n_outputs)
            memcpy(group.scores, cnp.PyArray_DATA(scores), scores.nbytes)
        self.finish(group, self.biases, work.scratch)
        return 0
