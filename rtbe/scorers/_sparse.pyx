"""Kernel sums over sparse support vectors, which are kept by feature: a row's zeros cost one glance each."""

from libc.math cimport exp, tanh
from libc.string cimport memcpy, memset

cimport cython
cimport numpy as cnp

from .._runtime._common cimport Mask, Work, check_interrupt, hold
from ._scorer cimport Scorer

import numpy as np

cnp.import_array()

SPARSE_KERNELS = ("linear", "polynomial", "rbf", "sigmoid")

cdef enum:
    LINEAR, POLYNOMIAL, RBF, SIGMOID

cdef Py_ssize_t MOST_ROWS = 96, BLOCK_VALUES = 1 << 19


@cython.final
cdef class SparseKernel(Scorer):
    cdef int kind, degree
    cdef double coef0
    cdef Py_ssize_t n_vectors, n_weights, n_segments
    cdef const Py_ssize_t *starts  # of each feature's entries
    cdef const Py_ssize_t *owners
    cdef const Py_ssize_t *sizes
    cdef const Py_ssize_t *outputs
    cdef const double *values
    cdef const double *squares
    cdef const double *weights
    cdef const double *biases
    cdef const double *gammas
    skips_zeros = True

    def __init__(self, machine):
        cdef list arrays = []
        vectors = machine.vectors
        self.arrays, self.kind = arrays, SPARSE_KERNELS.index(machine.kernel)
        self.degree, self.coef0 = machine.degree, machine.coef0
        self.n_weights, self.n_vectors = machine.weights.shape
        self.n_features, self.n_outputs = vectors.width, len(machine.biases)
        self.n_segments = len(machine.segment_sizes)
        order = np.argsort(vectors.indices, kind="stable")
        counts = np.bincount(vectors.indices, minlength=self.n_features)
        self.starts = <const Py_ssize_t *>hold(arrays, np.r_[0, np.cumsum(counts)], np.intp)
        self.owners = <const Py_ssize_t *>hold(arrays, vectors.owners[order], np.intp)
        self.values = <const double *>hold(arrays, vectors.values[order], np.float64)
        self.squares = <const double *>hold(arrays, vectors.squared_norms, np.float64)
        self.sizes = <const Py_ssize_t *>hold(arrays, machine.segment_sizes, np.intp)
        self.outputs = <const Py_ssize_t *>hold(arrays, machine.segment_outputs, np.intp)
        self.gammas = <const double *>hold(arrays, machine.segment_gammas, np.float64)
        self.weights = <const double *>hold(arrays, machine.weights.T, np.float64)
        self.biases = <const double *>hold(arrays, machine.biases, np.float64)
        self.block_rows = max(1, min(BLOCK_VALUES // (self.n_features + 1), MOST_ROWS))
        self.scratch_bytes = self.n_vectors * sizeof(double)
        self.row_effort = 10.0 * (self.n_features + len(order)) + self.n_vectors * (100.0 + self.n_weights)
        self.rounding = 1e-12 * machine.score_bounds()

    cdef int score(self, const double **rows, Py_ssize_t n_rows, double *scores, Work *work) except -1 nogil:
        cdef Py_ssize_t row
        for row in range(n_rows):
            self.score_sparse(rows[row], NULL, scores + row * self.n_outputs, work)
        return 0

    cdef int score_sparse(self, const double *row, const Mask *mask, double *scores,
                          Work *work) except -1 nogil:
        """With no `mask` it looks at every feature."""
        cdef double *products = <double *>work.scorer_scratch
        cdef double value, square = 0
        cdef Py_ssize_t i, feature, entry
        memset(products, 0, self.n_vectors * sizeof(double))
        for i in range(self.n_features if mask == NULL else mask.n_present):
            feature = i if mask == NULL else mask.present[i]
            value = row[feature]
            if value != 0:
                square += value * value
                for entry in range(self.starts[feature], self.starts[feature + 1]):
                    products[self.owners[entry]] += value * self.values[entry]
        self.add_up(products, square, scores)
        return check_interrupt(work, self.row_effort)

    cdef void add_up(self, const double *products, double square, double *scores) noexcept nogil:
        cdef Py_ssize_t segment, vector, r, first = 0
        cdef double value, gamma
        memcpy(scores, self.biases, self.n_outputs * sizeof(double))
        for segment in range(self.n_segments):
            gamma = self.gammas[segment]
            for vector in range(first, first + self.sizes[segment]):
                value = products[vector]
                if self.kind == RBF:
                    value = exp(-gamma * (square + self.squares[vector] - 2 * value))
                elif self.kind == POLYNOMIAL:
                    value = (gamma * value + self.coef0) ** self.degree
                elif self.kind == SIGMOID:
                    value = tanh(gamma * value + self.coef0)
                for r in range(self.n_weights):
                    scores[self.outputs[segment * self.n_weights + r]] += (
                        value * self.weights[vector * self.n_weights + r])
            first += self.sizes[segment]
