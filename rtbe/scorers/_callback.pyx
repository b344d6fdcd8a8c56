"""A scorer that hands blocks of rows to a Python function."""

from libc.math cimport nearbyint

cimport cython
cimport numpy as cnp

from .._runtime._common cimport Mask, Work, copy_in, gather, hold, reserve
from ._scorer cimport Scorer

import numpy as np

cnp.import_array()

# A call into scikit-learn costs as much as hundreds of rows do.
BLOCK_BYTES, FEWEST_ROWS, MOST_ROWS = 1 << 22, 96, 4096


cdef struct Domain:
    # The values that a feature can take.
    const double *levels  # ascending
    Py_ssize_t n_levels
    bint is_whole, is_single


@cython.final
cdef class Callback(Scorer):
    """`function` takes rows of features and returns their scores. Whatever it raises reaches the caller.

    `domains` has a black_box.Domain for each feature.
    """

    cdef object function
    cdef Domain *domains

    def __init__(self, function, Py_ssize_t n_outputs, domains):
        cdef Py_ssize_t i
        self.function, self.arrays = function, []
        self.n_features, self.n_outputs = len(domains), n_outputs
        widest = max(self.n_features, n_outputs)
        self.block_rows = min(max(BLOCK_BYTES // (8 * widest), FEWEST_ROWS), MOST_ROWS)
        self.rounding = np.zeros(n_outputs)
        self.domains = <Domain *>reserve(self.arrays, self.n_features * sizeof(Domain))
        for i, (levels, is_whole, is_single) in enumerate(domains):
            self.domains[i] = Domain(
                <const double *>hold(self.arrays, levels, np.float64), len(levels), is_whole, is_single)

    cdef int score(self, const double **rows, Py_ssize_t n_rows, double *scores, Work *work) except -1 nogil:
        if n_rows:
            with gil:
                copy_in(scores, self.function(gather(rows, n_rows, self.n_features, work)), np.float64,
                        n_rows * self.n_outputs)
        return 0

    cdef void snap(self, double *row, const Mask *mask) noexcept nogil:
        cdef const Domain *domain
        cdef double *value
        cdef Py_ssize_t i
        for i in range(mask.n_missing):
            domain, value = &self.domains[mask.missing[i]], &row[mask.missing[i]]
            if domain.n_levels:
                value[0] = nearest(domain.levels, domain.n_levels, value[0])
            elif domain.is_whole:
                value[0] = nearbyint(value[0])
            elif domain.is_single:
                value[0] = <float>value[0]


cdef double nearest(const double *levels, Py_ssize_t n_levels, double value) noexcept nogil:
    cdef Py_ssize_t middle, low = 0, high = n_levels - 1
    while low < high:
        middle = (low + high) // 2
        if (levels[middle] + levels[middle + 1]) / 2 < value:
            low = middle + 1
        else:
            high = middle
    return levels[low]
