"""An RBF regression without draws: the score of the mean completion, and its spread from the gradient there.

docs/conditional.md gives the formulas.
"""

from libc.math cimport expm1, sqrt
from libc.string cimport memcpy

cimport cython
cimport numpy as cnp

from ..._runtime._common cimport Mask, Work, reserve
from ...scorers._decision cimport Decision
from ...scorers._kernel cimport Kernel
from .._strategy cimport Completing, Group
from ._completion cimport Conditioner, Doubt, Mixture, Posterior

import numpy as np

cnp.import_array()


cdef struct Note:
    # In the order of regression.Observed.
    double score
    double lost  # the share of a kernel value that the holes' variance takes
    double variance  # of the score


@cython.final
cdef class ConditionalSlope(Completing):
    """`weights` is a regression.Weights."""

    cdef Mixture mixture
    cdef Kernel kernel
    cdef double shrinkage, spread

    def __init__(self, Kernel kernel not None, Decision decision not None, Mixture mixture not None, weights):
        if not kernel.gives_slopes or (mixture.n_features, mixture.n_classes) != (kernel.n_features, 1):
            raise ValueError("The mixture does not fit the model.")
        super().__init__(kernel, decision, 1, sizeof(Note) // sizeof(double), mixture.scratch_size)
        self.kernel, self.mixture, self.state_size = kernel, mixture, mixture.state_size
        self.gives_std = self.prepares_quickly = True
        self.shrinkage, self.spread = weights

    cdef int prepare(self, Mask *mask, Work *work) except -1 nogil:
        return self.mixture.prepare(mask, work)

    cdef Py_ssize_t complete(self, const double *row, Py_ssize_t origin, const Mask *mask,
                             double *completions, double *note, Work *work) except -1 nogil:
        cdef Posterior posterior
        memcpy(completions, row, self.kernel.n_features * sizeof(double))
        self.mixture.condition(row, origin, mask, work, &posterior)
        self.mixture.fill(&posterior, mask, 0, completions)
        cdef Doubt doubt = self.mixture.doubt(&posterior, mask)
        (<Note *>note).lost = -expm1(-self.kernel.segments.function.gamma * doubt.distance)
        (<Note *>note).variance = doubt.score_variance
        return 1

    cdef int differentiate(self, const double *completion, const Mask *mask, Note *note,
                           Work *work) except -1 nogil:
        self.kernel.slopes(completion, mask.missing, mask.n_missing, &note.score, work.scratch, work)
        # Half by the usual gradient, since the score may be level here and steep nearby.
        note.variance = (note.variance + self.mixture.variance_along(mask, work)) / 2
        return 0

    cdef int begin(self, Group *group, Py_ssize_t first, const Mask *mask, Work *work) except -1 nogil:
        """A gradient needs the row's mask, so with a std each row is scored now, and not in a tile."""
        cdef Py_ssize_t row
        Completing.begin(self, group, first, mask, work)
        for row in range(first, group.size if group.std != NULL else 0):
            self.differentiate(work.scratch + self.completions_at + row * self.kernel.n_features, mask,
                               <Note *>(work.scratch + self.notes_at) + row, work)
        return 0

    cdef int finish(self, Group *group, const Mask *mask, Work *work) except -1 nogil:
        if group.std == NULL:
            return Completing.finish(self, group, mask, work)
        cdef Note *note = <Note *>(work.scratch + self.notes_at)
        cdef Py_ssize_t row
        for row in range(group.size):
            self.combine(&note.score, 1, <double *>note, group, row, work)
            group.std[row] = sqrt(self.spread * note.variance)
            note += 1
        return 0

    cdef void combine(self, double *scores, Py_ssize_t count, double *note, Group *group, Py_ssize_t row,
                      Work *work) noexcept nogil:
        cdef double lost = self.shrinkage * (<Note *>note).lost
        group.scores[row] = scores[0] - lost * (scores[0] - self.kernel.biases[0])

    def observe(self, features):
        """The Note of each row, which has NaN in its holes, as a column."""
        cdef list arrays = []
        rows = self.mixture.checked(features, 2)
        notes = np.empty((len(rows), self.note_size))
        cdef Conditioner own = Conditioner(self.mixture)
        cdef double *completion = <double *>reserve(arrays, rows.shape[1] * sizeof(double))
        cdef const double *row = <const double *>cnp.PyArray_DATA(rows)
        cdef Note *note = <Note *>cnp.PyArray_DATA(notes)
        own.work.scorer_scratch = reserve(arrays, self.kernel.scratch_bytes)
        for _ in range(len(rows)):
            own.prepare(row)
            self.complete(row, -1, &own.mask, completion, <double *>note, &own.work)
            self.differentiate(completion, &own.mask, note, &own.work)
            row += self.kernel.n_features
            note += 1
        return notes.T
