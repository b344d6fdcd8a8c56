"""Answers a row as under the first stored mask that hides all that it lacks. stored.py says why."""

from libc.string cimport memcpy

cimport cython
cimport numpy as cnp

from .._core cimport Indicator
from .._runtime._common cimport Mask, Work, hold, reserve
from .._strategy cimport Group, Strategy

import numpy as np

cnp.import_array()


@cython.final
cdef class Recalling(Strategy):
    """A mask's state is that of `inner`, the stored mask's place, and then its two lists of features."""

    cdef Strategy inner
    cdef Py_ssize_t n_features, n_bytes, n_indicators, thresholds_at
    cdef const unsigned char *masks
    cdef const double *states  # NULL where `inner` needs no rows to work one out
    cdef const double *thresholds
    cdef const Indicator *indicators

    def __init__(self, Strategy inner not None, stored, indicators):
        super().__init__(inner.scorer, inner.decision)
        self.inner, self.n_features = inner, inner.scorer.n_features
        self.n_bytes, self.n_indicators = stored.masks.shape[1], len(indicators)
        self.masks = <const unsigned char *>hold(self.arrays, stored.masks, np.uint8)
        self.thresholds = <const double *>hold(self.arrays, stored.thresholds, np.float64)
        if stored.states.size and inner.state_size:
            states = stored.states.reshape(len(stored.masks), inner.state_size)
            self.states = <const double *>hold(self.arrays, states, np.float64)
        cdef Indicator *own = <Indicator *>reserve(self.arrays, self.n_indicators * sizeof(Indicator))
        for i, indicator in enumerate(indicators):
            own[i].feature, own[i].watched = indicator.feature, indicator.watched
            own[i].values[1] = indicator.if_missing
        self.indicators = own
        self.state_size, self.scratch_size = inner.state_size + self.n_features + 2, inner.scratch_size
        self.group_rows, self.mixes_masks = inner.group_rows, inner.mixes_masks
        self.gives_std, self.prepares_quickly = inner.gives_std, inner.prepares_quickly
        self.scorer_bytes, self.tolerance = inner.scorer_bytes, inner.tolerance
        self.thresholds_at = self.carve(self.group_rows)

    cdef inline bint hides(self, Py_ssize_t place, Py_ssize_t feature) noexcept nogil:
        return self.masks[place * self.n_bytes + (feature >> 3)] >> (feature & 7) & 1

    cdef inline Mask wider(self, const Mask *mask) noexcept nogil:
        cdef double *own = mask.state + self.inner.state_size
        cdef Mask wide = mask[0]
        wide.present, wide.n_present = <int *>(own + 2), <int>own[1]
        wide.missing, wide.n_missing = wide.present + self.n_features, self.n_features - wide.n_present
        return wide

    cdef int prepare(self, Mask *mask, Work *work) except -1 nogil:
        cdef double *own = mask.state + self.inner.state_size
        cdef int *lists = <int *>(own + 2)
        cdef Py_ssize_t i = 0, place = 0, n_present = 0, size = self.inner.state_size
        while i < mask.n_missing:  # the last mask hides everything
            if self.hides(place, mask.missing[i]):
                i += 1
            else:
                i, place = 0, place + 1
        for i in range(self.n_features):
            if self.hides(place, i):
                lists[self.n_features + i - n_present] = i
            else:
                lists[n_present] = i
                n_present += 1
        own[0], own[1] = place, n_present
        cdef Mask wide = self.wider(mask)
        if self.states == NULL:
            return self.inner.prepare(&wide, work)
        memcpy(mask.state, self.states + place * size, size * sizeof(double))
        return 0

    cdef void enter(self, Group *group, Py_ssize_t first, const Mask *mask, Work *work) noexcept nogil:
        """Give these rows their threshold, and an imputer's indicators for the columns that they lose."""
        cdef Py_ssize_t row, i, place = <Py_ssize_t>mask.state[self.inner.state_size] if mask.n_missing else 0
        for row in range(first, group.size):
            work.scratch[self.thresholds_at + row] = self.thresholds[place]
            for i in range(0 if group.are_known else self.n_indicators):
                if self.hides(place, self.indicators[i].watched):
                    (<double *>group.rows[row])[self.indicators[i].feature] = self.indicators[i].values[1]

    cdef int begin(self, Group *group, Py_ssize_t first, const Mask *mask, Work *work) except -1 nogil:
        cdef Mask wide = self.wider(mask)
        self.enter(group, first, mask, work)
        return self.inner.begin(group, first, &wide, work)

    cdef int finish(self, Group *group, const Mask *mask, Work *work) except -1 nogil:
        cdef Mask wide = self.wider(mask) if mask.n_missing else mask[0]
        cdef Py_ssize_t row
        if not self.mixes_masks:
            self.enter(group, 0, mask, work)
        self.inner.finish(group, &wide, work)
        for row in range(group.size):
            group.scores[row * self.scorer.n_outputs] -= work.scratch[self.thresholds_at + row]
        return 0

    cdef int conclude(self, Group *group, Work *work) except -1 nogil:
        return self.inner.conclude(group, work)
