"""Applies calibration.py's correction to each row's probabilities, blended as anchors.py says."""

from libc.math cimport INFINITY, exp, fabs, log
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

cimport cython
cimport numpy as cnp

from .._core cimport Corrector
from .._runtime._common cimport hold, mask_words, same_holes
from ..inputs._encoder cimport Encoder

import numpy as np

from .anchors import MISMATCH, NEAREST

cnp.import_array()

cdef enum:
    POWER, BONUS, LABEL_POWER, RISK_POWER, N_SHARED


@cython.final
cdef class Correction(Corrector):
    """`parameters` are those of calibration.fit under each anchor, whose masks are of these `columns`.

    Masks are of columns here, since a hole that the source fills itself does not show among the features.
    A row is corrected for the first of the anchors' `covers` that hides as much, if there are any.
    """

    cdef Encoder encoder
    cdef Py_ssize_t n_classes, n_columns, n_anchors, n_stored, words
    cdef double floor, mismatch, nearest
    cdef const Py_ssize_t *columns
    cdef const double *worth
    cdef const double *hidden_worth  # for each column, its worth in each anchor that hides it
    cdef const double *sizes  # of the anchors: the worth of their holes
    cdef const double *parameters
    cdef const unsigned char *stored
    cdef list arrays

    def __init__(self, Encoder encoder not None, columns, anchors, parameters, double floor):
        self.encoder, self.floor, self.mismatch, self.nearest = encoder, floor, MISMATCH, NEAREST
        self.n_anchors, self.n_columns = anchors.masks.shape
        self.n_classes, self.arrays = parameters.shape[1] - N_SHARED, []
        self.words = mask_words(encoder.n_columns)
        self.columns = <const Py_ssize_t *>hold(self.arrays, columns, np.intp)
        self.worth = <const double *>hold(self.arrays, anchors.worth, np.float64)
        hidden_worth = np.ascontiguousarray((anchors.masks * anchors.worth).T)
        self.hidden_worth = <const double *>hold(self.arrays, hidden_worth, np.float64)
        self.sizes = <const double *>hold(self.arrays, hidden_worth.sum(axis=0), np.float64)
        self.parameters = <const double *>hold(self.arrays, parameters, np.float64)
        self.stored = <const unsigned char *>hold(self.arrays, anchors.covers, np.uint8)
        self.n_stored = len(anchors.covers)
        # The row's holes; whether there was a row before, its holes and its parameters; then the overlaps.
        self.scratch_size = 2 * self.words + 1 + self.n_classes + N_SHARED + self.n_anchors

    cdef inline bint lacks(self, const uint64_t *holes, Py_ssize_t i) noexcept nogil:
        return holes[self.columns[i] >> 6] >> (self.columns[i] & 63) & 1

    cdef const unsigned char *cover(self, const uint64_t *holes) noexcept nogil:
        cdef Py_ssize_t place, i
        for place in range(self.n_stored):
            for i in range(self.n_columns):
                if self.lacks(holes, i) and not self.stored[place * self.n_columns + i]:
                    break
            else:
                return self.stored + place * self.n_columns
        return NULL

    cdef void blend(self, const uint64_t *holes, double *parameters) noexcept nogil:
        cdef Py_ssize_t i, anchor, width = self.n_classes + N_SHARED
        cdef double *overlaps = parameters + width
        cdef const unsigned char *cover = self.cover(holes)
        cdef double gap, weight, size = 0, total = 0
        for i in range(width + self.n_anchors):
            parameters[i] = 0
        for i in range(self.n_columns):
            if self.lacks(holes, i) or cover != NULL and cover[i]:
                size += self.worth[i]
                for anchor in range(self.n_anchors):
                    overlaps[anchor] += self.hidden_worth[i * self.n_anchors + anchor]
        for anchor in range(self.n_anchors):
            gap = size - self.sizes[anchor]
            gap = gap * gap + self.mismatch * fabs(size + self.sizes[anchor] - 2 * overlaps[anchor])
            weight = 1 / ((gap + self.nearest) * (gap + self.nearest))
            total += weight
            for i in range(width):
                parameters[i] += weight * self.parameters[anchor * width + i]
        for i in range(width):
            parameters[i] /= total

    cdef int correct(self, const double *numbers, Py_ssize_t label, double *probabilities,
                     double *scratch) except -1 nogil:
        cdef uint64_t *holes = <uint64_t *>scratch
        cdef uint64_t *has_last = holes + self.words
        cdef uint64_t *last_holes = has_last + 1
        cdef double *parameters = scratch + 2 * self.words + 1
        self.encoder.find_holes(numbers, holes)
        if not (has_last[0] and same_holes(holes, last_holes, self.words)):
            self.blend(holes, parameters)
            memcpy(last_holes, holes, self.words * sizeof(uint64_t))
            has_last[0] = True

        cdef double own, logit, largest = -INFINITY, total = 0
        cdef Py_ssize_t i
        for i in range(self.n_classes):
            own = log(probabilities[i] + self.floor)
            logit = parameters[POWER] * own + parameters[N_SHARED + i]
            if i == label:
                logit += parameters[BONUS] + parameters[LABEL_POWER] * own
                logit += parameters[RISK_POWER] * log(1 + self.floor - probabilities[i])
            probabilities[i] = logit
            largest = max(largest, probabilities[i])
        for i in range(self.n_classes):
            probabilities[i] = 1 if probabilities[i] == largest else exp(probabilities[i] - largest)
            total += probabilities[i]
        for i in range(self.n_classes):
            probabilities[i] /= total
        return 0
