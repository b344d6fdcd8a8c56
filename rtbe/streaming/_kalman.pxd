cimport cython

from ._dynamics cimport Dynamics


cdef struct Alone:
    # One step of the filter for a sensor that arrived, had it alone been hidden. An estimate that was off by
    # e, with variance p, is now off by shift + carry * (e + p * pull) / (1 + p * gain).
    double shift, carry, pull, gain
    double noise  # the variance that the step adds
    double leak  # about what share of that the estimates of real holes, in this row and the last, give away


@cython.final
cdef class Kalman:
    cdef Dynamics dynamics
    cdef Py_ssize_t n, n_before, n_holes
    cdef double *kept  # the belief after the last row
    cdef double *before_gap  # what `kept` was when the latest gap was bridged
    cdef double *prior  # the belief one step before this row: `kept`, or `bridged` after a gap
    cdef double *bridged
    cdef double *belief  # after this row
    cdef double *system
    cdef double *root  # of the holes' covariance: a triangle of n_holes rows
    cdef double *vectors
    cdef Py_ssize_t *before
    cdef Py_ssize_t *holes
    cdef list arrays

    cdef void bridge(self, double steps, const double *level) noexcept nogil
    cdef void unbridge(self, const double *row, const double *level) noexcept nogil
    cdef void estimate(self, const double *row, const double *level, double *mean, double *variance,
                       Alone *alone) noexcept nogil
    cdef void accept(self) noexcept nogil
    cdef void deviate(self, const double *normals, double *out) noexcept nogil

    cdef void advance(self, const double *row, const double *level) noexcept nogil
    cdef bint solve(self, const double *weighted, const double *pulled) noexcept nogil
    cdef const double *residual(self, const double *before, const double *level) noexcept nogil
