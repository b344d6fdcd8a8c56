"""The interface between models and strategies. _scorer.pxd describes it."""

from libc.math cimport INFINITY

cimport numpy as cnp

from .._runtime._common cimport Mask, Work, hold, reserve

import numpy as np

cnp.import_array()


cdef class Scorer:
    shares_work = False  # whether `score_completions` gains more than a block of several rows does
    skips_zeros = False  # whether sparse rows are best scored one at a time

    cdef int score(self, const double **rows, Py_ssize_t n_rows, double *scores, Work *work) except -1 nogil:
        with gil:
            raise NotImplementedError

    cdef int score_completions(self, const double **rows, Py_ssize_t n_rows, const Mask *mask,
                               double *scores, Work *work) except -1 nogil:
        return self.score(rows, n_rows, scores, work)

    cdef int score_sparse(self, const double *row, const Mask *mask, double *scores,
                          Work *work) except -1 nogil:
        return self.score(&row, 1, scores, work)

    cdef double rounding_error(self, const double *row, const Mask *mask, Py_ssize_t output) noexcept nogil:
        return INFINITY

    cdef void snap(self, double *row, const Mask *mask) noexcept nogil:
        pass

    def scores(self, rows):
        """Each complete row's score in each output."""
        cdef list arrays = []
        cdef char go_on = 0
        cdef Work work = Work(reserve(arrays, self.scratch_bytes), NULL, 0, &go_on)
        rows = np.reshape(rows, (len(rows), self.n_features))
        scores = np.empty((len(rows), self.n_outputs))
        cdef const double *values = <const double *>hold(arrays, rows, np.float64)
        cdef double *out = <double *>cnp.PyArray_DATA(scores)
        cdef Py_ssize_t i, n_rows = len(rows)
        cdef const double **pointers = <const double **>reserve(arrays, n_rows * sizeof(double *))
        with nogil:
            for i in range(n_rows):
                pointers[i] = values + i * self.n_features
            self.score(pointers, n_rows, out, &work)
        return scores

    def snapped(self, guesses, holes):
        """A copy of rows of features, with the values where `holes` is true made fit for the model."""
        cdef list arrays = []
        rows = np.array(np.reshape(guesses, (len(guesses), self.n_features)), np.float64, order="C")
        flags = np.broadcast_to(holes, rows.shape)
        cdef const char *is_hole = <const char *>hold(arrays, flags, np.bool_)
        cdef double *values = <double *>cnp.PyArray_DATA(rows)
        cdef Mask mask = Mask(NULL, <int *>reserve(arrays, (self.n_features + 1) * sizeof(int)), 0, 0, NULL)
        cdef Py_ssize_t row, i
        for row in range(len(rows)):
            mask.n_missing = 0
            for i in range(self.n_features):
                mask.missing[mask.n_missing] = i
                mask.n_missing += is_hole[row * self.n_features + i] != 0
            self.snap(values + row * self.n_features, &mask)
        return rows
