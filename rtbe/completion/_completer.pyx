"""What every completer must do, and the simplest one. _completer.pxd describes the interface."""

from libc.math cimport INFINITY, isnan
from libc.stdint cimport uint64_t

cimport cython
cimport numpy as cnp

from .._runtime._cache cimport MaskCache
from .._runtime._common cimport (
    Mask, Work, check_interrupt, hold, list_features, mask_words, reserve, values_of)

import numpy as np

cnp.import_array()

cdef char GO_ON = 0


cdef class Completer:
    cdef int prepare(self, Mask *mask, Work *work) except -1 nogil:
        return 0

    cdef int condition(self, const double *row, bint is_known, const Mask *mask, Work *work,
                       Posterior *posterior) except -1 nogil:
        """By itself it learns nothing from the present features, and each feature counts the same."""
        posterior[0] = Posterior(0, <double>mask.n_missing / max(self.n_features, 1), NULL, NULL)
        return 0

    cdef int fill_means(self, const double **rows, Py_ssize_t count, const Mask *mask, Work *work,
                        Posterior *posteriors, double *out) except -1 nogil:
        with gil:
            raise NotImplementedError

    cdef void fill_mean(self, const Posterior *posterior, const Mask *mask, double *out) noexcept nogil:
        pass

    cdef void draw(self, const Posterior *posterior, const Mask *mask, Py_ssize_t count,
                   double *out) noexcept nogil:
        pass

    cdef double distance(self, const double *row, const Posterior *posterior,
                         const Mask *mask) noexcept nogil:
        return 0

    def draws(self, features, Py_ssize_t count):
        """`count` equally likely completions of each row, which has NaN in its holes.

        They have the shape (rows, count, features), and depend on that row alone.
        """
        rows = self.checked(features)
        if not 1 <= count <= self.n_draws:
            raise ValueError(f"A row has from 1 to {self.n_draws} draws, not {count}.")
        completions = np.repeat(rows[:, np.newaxis], count, axis=1)
        cdef double *out = values_of(completions)
        cdef Conditioner own = Conditioner(self)
        cdef Py_ssize_t _row, n_rows = len(rows)
        with nogil:
            for _row in range(n_rows):
                own.condition(out, False)
                self.draw(&own.posterior, &own.mask, count, out)
                out += count * self.n_features
                check_interrupt(&own.work, 100.0 * count * self.n_features)
        return completions

    def means(self, features, Conditioner own=None):
        """Each row with the mean of its holes in them. Making a Conditioner takes longer than a row does."""
        rows = self.checked(features).copy()
        cdef double *out = values_of(rows)
        own = Conditioner(self) if own is None or own.completer is not self else own
        cdef Py_ssize_t _row, n_rows = len(rows)
        with nogil:
            for _row in range(n_rows):
                own.condition(out, False)
                self.fill_mean(&own.posterior, &own.mask, out)
                out += self.n_features
        return rows

    def distances(self, features, bint are_known):
        """Each row's `distance`. It is quickest where rows of one mask follow each other."""
        rows = self.checked(features)
        found = np.empty(len(rows))
        cdef const double *values = values_of(rows)
        cdef double *out = values_of(found)
        cdef Conditioner own = Conditioner(self)
        cdef Py_ssize_t row, n_rows = len(rows)
        with nogil:
            for row in range(n_rows):
                own.condition(values + row * self.n_features, are_known)
                out[row] = self.distance(values + row * self.n_features, &own.posterior, &own.mask)
        return found

    def usual_distances(self):
        """About what each feature adds to an ordinary row's distance, in proportion."""
        return np.ones(self.n_features)

    def checked(self, features):
        rows = np.ascontiguousarray(features, np.float64)
        if rows.ndim != 2 or rows.shape[1] != self.n_features:
            raise ValueError(f"Expected rows of {self.n_features} features, not the shape {rows.shape}.")
        return rows


@cython.final
cdef class Donors(Completer):
    """Each of a few rows gives the holes its own values. It is for features too many to fit a mixture to."""

    cdef const double *donors

    def __init__(self, donors):
        self.arrays = []
        self.n_draws, self.n_features = np.shape(donors)
        self.donors = <const double *>hold(self.arrays, donors, np.float64)

    cdef void fill_mean(self, const Posterior *posterior, const Mask *mask, double *out) noexcept nogil:
        cdef Py_ssize_t donor, i, feature
        for i in range(mask.n_missing):
            feature = mask.missing[i]
            out[feature] = 0
            for donor in range(self.n_draws):
                out[feature] += self.donors[donor * self.n_features + feature] / self.n_draws

    cdef void draw(self, const Posterior *posterior, const Mask *mask, Py_ssize_t count,
                   double *out) noexcept nogil:
        cdef Py_ssize_t donor, i, n = self.n_features
        for donor in range(count):
            for i in range(mask.n_missing):
                out[donor * n + mask.missing[i]] = self.donors[donor * n + mask.missing[i]]

    cdef double distance(self, const double *row, const Posterior *posterior,
                         const Mask *mask) noexcept nogil:
        cdef double gap, total, least = INFINITY
        cdef Py_ssize_t donor, i
        for donor in range(self.n_draws):
            total = 0
            for i in range(mask.n_present):
                gap = row[mask.present[i]] - self.donors[donor * self.n_features + mask.present[i]]
                total += gap * gap
            least = min(least, total)
        return least

    def usual_distances(self):
        return self.arrays[0].var(axis=0)


@cython.final
cdef class Conditioner:
    def __init__(self, Completer completer not None, MaskCache cache=None):
        self.completer, self.cache, self.arrays = completer, cache, []
        self.holes = <uint64_t *>reserve(self.arrays, mask_words(completer.n_features) * sizeof(uint64_t))
        self.mask.present = <int *>reserve(self.arrays, (completer.n_features + 1) * sizeof(int))
        self.mask.missing = <int *>reserve(self.arrays, (completer.n_features + 1) * sizeof(int))
        self.mask.state = <double *>reserve(self.arrays, completer.state_size * sizeof(double))
        self.work.scratch = <double *>reserve(self.arrays, completer.scratch_size * sizeof(double))
        self.work.stop = &GO_ON

    cdef int condition(self, const double *row, bint is_known) except -1 nogil:
        cdef Py_ssize_t i, feature, n = self.completer.n_features
        cdef uint64_t word
        cdef bint is_new = not self.has_mask
        for i in range(mask_words(n)):
            word = 0
            for feature in range(64 * i, min(64 * i + 64, n)):
                word |= <uint64_t>(isnan(row[feature]) != 0) << (feature & 63)
            is_new |= word != self.holes[i]
            self.holes[i] = word
        if is_new:
            self.has_mask = False  # until it is whole: Ctrl-C may strike in between
            list_features(self.holes, n, &self.mask)
            if self.cache is None or not self.cache.get(self.holes, self.mask.state):
                self.completer.prepare(&self.mask, &self.work)
                if self.cache is not None and self.cache.has_met(self.holes):
                    self.cache.put(self.holes, self.mask.state)
            self.has_mask = True
        return self.completer.condition(row, is_known, &self.mask, &self.work, &self.posterior)
