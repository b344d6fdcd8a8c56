"""Ranks a row's oddness among that of ordinary rows. novelty.py has the method."""

from libc.math cimport NAN, isnan, log2, rint, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

cimport cython
cimport numpy as cnp

from .._runtime._cache cimport MaskCache
from .._runtime._common cimport hold, reserve, values_of
from ..completion._completer cimport Completer, Conditioner, Posterior
from ..inputs._encoder cimport Encoder

import numpy as np

cnp.import_array()

cdef double LEVELS = 4  # of the present weight, each time that it halves
cdef double TIED = 1e-3  # the share of an oddness that may be rounding


@cython.final
cdef class Room:
    """One thread's memory."""

    cdef Conditioner conditioner
    cdef double *numbers
    cdef double *features
    cdef uint64_t *holes
    cdef list arrays

    def __init__(self, Novelty novelty not None):
        self.conditioner, self.arrays = Conditioner(novelty.completer, novelty.cache), []
        self.numbers = <double *>reserve(self.arrays, novelty.encoder.n_columns * sizeof(double))
        self.features = <double *>reserve(self.arrays, novelty.encoder.n_features * sizeof(double))
        self.holes = <uint64_t *>reserve(self.arrays, novelty.encoder.words * sizeof(uint64_t))


@cython.final
cdef class Novelty:
    """The share of ordinary rows that are less odd. Past the oddest of them it goes on rising, and reaches 1
    at twice that one's distance from the typical. A row with nothing present gets 1.

    Features with no weight are ignored. `ranked` gives the ordinary rows' oddness for a share of weight.
    """

    cdef Completer completer
    cdef MaskCache cache
    cdef Encoder encoder
    cdef const double *weights
    cdef object ranked
    cdef dict levels
    cdef list idle, arrays

    def __init__(self, Completer completer not None, MaskCache cache, Encoder encoder not None, weights,
                 ranked):
        if encoder.n_features != completer.n_features or cache is not None and (
                cache.key_words != encoder.words or cache.value_size != completer.state_size):
            raise ValueError("The completer is that of another model.")
        self.completer, self.cache, self.encoder, self.ranked = completer, cache, encoder, ranked
        self.levels, self.idle, self.arrays = {}, [], []
        self.weights = <const double *>hold(self.arrays, np.reshape(weights, encoder.n_features), np.float64)

    def __call__(self, features):
        """Of rows of features, with NaN in their holes."""
        rows = self.completer.checked(features)
        weights, oddness = np.empty(len(rows)), np.empty(len(rows))
        cdef list arrays = []
        cdef const Py_ssize_t *order = <const Py_ssize_t *>hold(  # which brings each mask's rows together
            arrays, np.lexsort(self.encoder.pack_holes(np.isnan(rows)).T), np.intp)
        cdef const double *values = values_of(rows)
        cdef double *present = values_of(weights)
        cdef double *found = values_of(oddness)
        cdef Py_ssize_t i, n_rows = len(rows), n = self.completer.n_features
        cdef Room room = self.idle.pop() if self.idle else Room(self)
        with nogil:
            for i in range(n_rows):
                memcpy(room.features, values + order[i] * n, n * sizeof(double))
                found[order[i]] = self.oddness(room, present + order[i])
        self.idle.append(room)
        for i in range(n_rows):
            found[i] = self.rank(found[i], present[i])
        return oddness

    def of_one(self, x):
        """Of one row as the user has it."""
        cdef Room room = self.idle.pop() if self.idle else Room(self)
        cdef const double *numbers = self.encoder.read_row(x, room.numbers)
        cdef Py_ssize_t fault = self.encoder.encode(numbers, room.features, room.holes)
        if fault >= 0:
            raise self.encoder.complaint(numbers, -1, fault)
        cdef double weight = 0, oddness = self.oddness(room, &weight)
        self.idle.append(room)
        return self.rank(oddness, weight)

    cdef double oddness(self, Room room, double *weight) except -1 nogil:
        """Of the room's features. Also writes the weight of those that are present."""
        cdef double total = 0
        cdef Py_ssize_t i
        for i in range(self.completer.n_features):
            if not self.weights[i]:
                room.features[i] = NAN
            total += 0 if isnan(room.features[i]) else self.weights[i]
        weight[0] = total
        if not total:
            return 0
        room.conditioner.condition(room.features, False)
        cdef const Posterior *posterior = &room.conditioner.posterior
        return sqrt(self.completer.distance(room.features, posterior, &room.conditioner.mask) / total)

    cdef double rank(self, double oddness, double weight) except -1:
        if not weight:
            return 1
        cdef int level = <int>rint(-LEVELS * log2(weight))
        if (ranked := self.levels.get(level)) is None:
            ranked = self.levels[level] = np.ascontiguousarray(self.ranked(2 ** (-level / LEVELS)), float)
        cdef const double *others = values_of(ranked)
        cdef Py_ssize_t middle, count = len(ranked), low = 0, high = count
        if not count:
            return 0
        while low < high:
            middle = (low + high) // 2
            if others[middle] < oddness * (1 - TIED):
                low = middle + 1
            else:
                high = middle
        cdef double oddest = others[count - 1], span = max(oddest - others[count // 2], 0.1 * oddest, 1e-9)
        return (low + min(max((oddness - oddest) / span, 0.0), 1.0)) / (count + 1)
