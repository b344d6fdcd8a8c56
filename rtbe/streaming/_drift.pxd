cimport cython

from ._health cimport History


cdef struct Track:
    # One sensor's values, less its origin.
    double has_origin, origin
    double sample, window  # the means of the few rows and of the window in hand, so far
    double last, slow  # the last window's mean, and the average of the last few
    double total  # of the samples in memory
    double unrest  # of late, the mean square of its residual's change from one window to the next
    double slow_squares, unrest_squares  # sums over the judged windows in memory
    double side  # 1 if it is drifting up, -1 if down, else 0


cdef struct Norm:
    # What was usual for a sensor when a reference was taken.
    double mean
    double variance  # 0 if too little is known to judge it
    double slow_square, unrest


cdef struct Counts:
    double rows, samples, judged
    double next_reference  # in rows


@cython.final
cdef class Drift:
    cdef Py_ssize_t n, n_pairs
    cdef Counts *counts
    cdef Track *tracks
    cdef double *products  # of the samples in memory. These and the precisions are symmetric: see `pair`.
    # Two references: the one in use, and then the one that waits.
    cdef Norm *norms
    cdef double *precisions
    cdef double *work
    cdef list arrays

    cdef void learn(self, const double *values, const History *histories, double memory) noexcept nogil

    cdef void add_sample(self) noexcept nogil
    cdef void judge(self, const History *histories) noexcept nogil
    cdef void take_reference(self, const History *histories) noexcept nogil
