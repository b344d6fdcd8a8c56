"""Applies calibration.py's correction to each row's probabilities, and remembers it for each mask."""

from libc.math cimport INFINITY, exp, log
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

cimport cython
cimport numpy as cnp

from .._core cimport Corrector
from .._runtime._cache cimport MaskCache
from .._runtime._common cimport copy_in, mask_words, same_holes
from ..inputs._encoder cimport Encoder

import numpy as np

cnp.import_array()

cdef enum:
    POWER, BONUS, LABEL_POWER, RISK_POWER, N_SHARED


@cython.final
cdef class Correction(Corrector):
    """`fit` takes flags for the missing columns, and gives the parameters of calibration.fit.

    Masks are of columns here, since a hole that the source fills itself does not show among the features.
    """

    cdef Encoder encoder
    cdef MaskCache cache
    cdef object fit
    cdef Py_ssize_t n_classes, words
    cdef double floor

    def __init__(self, Encoder encoder not None, Py_ssize_t n_classes, fit, double floor,
                 Py_ssize_t cache_bytes):
        self.encoder, self.fit, self.n_classes, self.floor = encoder, fit, n_classes, floor
        self.words = mask_words(encoder.n_columns)
        self.cache = MaskCache(encoder.n_columns, n_classes + N_SHARED, cache_bytes)
        # The row's holes; then whether there was a row before, its holes and its parameters.
        self.scratch_size = 2 * self.words + n_classes + N_SHARED + 1

    cdef int correct(self, const double *numbers, Py_ssize_t label, double *probabilities,
                     double *scratch) except -1 nogil:
        cdef uint64_t *holes = <uint64_t *>scratch
        cdef uint64_t *has_last = holes + self.words
        cdef uint64_t *last_holes = has_last + 1
        cdef double *parameters = scratch + 2 * self.words + 1
        self.encoder.find_holes(numbers, holes)
        if not (has_last[0] and same_holes(holes, last_holes, self.words)):
            has_last[0] = False
            if not self.cache.get(holes, parameters):
                with gil:
                    copy_in(parameters, self.fit(self.flags(holes)), np.float64, self.cache.value_size)
                self.cache.put(holes, parameters)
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

    cdef object flags(self, const uint64_t *holes):
        cdef Py_ssize_t i
        return np.array([holes[i >> 6] >> (i & 63) & 1 for i in range(self.encoder.n_columns)], bool)
