"""The plain average of the source over completions that know nothing of its classes."""

from libc.math cimport sqrt
from libc.string cimport memcpy, memset

cimport cython
cimport numpy as cnp

from .._runtime._common cimport Mask, Work, hold
from ..scorers._decision cimport Decision
from ..scorers._scorer cimport Scorer
from ._strategy cimport Completing, Group
from .conditional._completion cimport Mixture, Posterior

import numpy as np

cnp.import_array()


cdef class Sampled(Completing):
    cdef Py_ssize_t count

    def __init__(self, Scorer scorer not None, Decision decision not None, Py_ssize_t count,
                 Py_ssize_t own_scratch=0):
        scratch = max(own_scratch, decision.n_classes + decision.scratch_size)
        super().__init__(scorer, decision, count, 0, scratch)
        self.count, self.gives_std = count, True

    cdef void combine(self, double *scores, Py_ssize_t count, double *note, Group *group, Py_ssize_t row,
                      Work *work) noexcept nogil:
        cdef Py_ssize_t draw, i, n_outputs = self.scorer.n_outputs, n_classes = self.decision.n_classes
        cdef double *means = group.scores + row * n_outputs
        cdef double gap, squares = 0
        memset(means, 0, n_outputs * sizeof(double))
        for draw in range(count):
            for i in range(n_outputs):
                means[i] += scores[draw * n_outputs + i] / count
        if group.std != NULL:
            for draw in range(count):
                gap = scores[draw * n_outputs] - means[0]
                squares += gap * gap
            group.std[row] = sqrt(squares / count)
        if group.probabilities != NULL:
            means = group.probabilities + row * n_classes
            memset(means, 0, n_classes * sizeof(double))
            for draw in range(count):
                self.decision.probabilities(scores + draw * n_outputs, work.scratch, work.scratch + n_classes)
                for i in range(n_classes):
                    means[i] += work.scratch[i] / count


@cython.final
cdef class Donated(Sampled):
    """Each of a few `donors` gives the holes its own values."""

    cdef const double *donors

    def __init__(self, Scorer scorer not None, Decision decision not None, donors):
        if not len(donors) or np.shape(donors) != (len(donors), scorer.n_features):
            raise ValueError("The rows that fill holes do not fit the model.")
        super().__init__(scorer, decision, len(donors))
        self.donors = <const double *>hold(self.arrays, donors, np.float64)

    cdef Py_ssize_t complete(self, const double *row, Py_ssize_t origin, const Mask *mask,
                             double *completions, double *note, Work *work) except -1 nogil:
        cdef Py_ssize_t donor, i, n = self.scorer.n_features
        for donor in range(self.count):
            memcpy(completions + donor * n, row, n * sizeof(double))
            for i in range(mask.n_missing):
                completions[donor * n + mask.missing[i]] = self.donors[donor * n + mask.missing[i]]
        return self.count


@cython.final
cdef class Drawn(Sampled):
    """Draws from a mixture of one class. Models that share the mixture see the same completions."""

    cdef Mixture mixture

    def __init__(self, Scorer scorer not None, Decision decision not None, Mixture mixture not None):
        if (mixture.n_features, mixture.n_classes) != (scorer.n_features, 1):
            raise ValueError("The mixture does not fit the model.")
        super().__init__(scorer, decision, mixture.n_draws, mixture.scratch_size)
        self.mixture, self.state_size = mixture, mixture.state_size

    cdef int prepare(self, Mask *mask, Work *work) except -1 nogil:
        return self.mixture.prepare(mask, work)

    cdef Py_ssize_t complete(self, const double *row, Py_ssize_t origin, const Mask *mask,
                             double *completions, double *note, Work *work) except -1 nogil:
        cdef Py_ssize_t draw, n = self.scorer.n_features
        cdef Posterior posterior
        self.mixture.condition(row, -1, mask, work, &posterior)
        for draw in range(self.count):
            memcpy(completions + draw * n, row, n * sizeof(double))
        self.mixture.draw(&posterior, mask, self.count, -1, completions)
        return self.count
