cimport cython

cdef enum:
    REFIT_ROWS = 32  # the most that may be learned between two fits


@cython.final
cdef class Dynamics:
    cdef Py_ssize_t n
    # The fit. With F the transition and L the noise's precision:
    cdef double *transition  # F
    cdef double *influence  # F'
    cdef double *precision  # L
    cdef double *coupling  # F'L
    cdef double *curvature  # F'LF
    cdef double *spread  # each sensor's variance about its level
    cdef double *inflation  # one number: how many times the least ridge the last fit needed
    # An observation z is a row less the levels, and then the change to the next row.
    cdef double *pending  # those since the last fit, with NaN in their holes
    cdef double *n_pending
    cdef double *products  # the sums of z[i] z[j], in the upper triangle
    cdef double *unmatched  # [i, j]: the sum of z[j]^2 where z[i] was a hole
    cdef double *counts
    cdef double *n_whole  # one number: how many observations had no hole
    cdef double *work
    cdef list arrays

    cdef void learn(self, const double *before, const double *after, const double *level,
                    bint is_next) noexcept nogil
    cdef void fit(self, double retained) noexcept nogil

    cdef void add_pending(self) noexcept nogil
    cdef bint factor(self, const double *correlations, double inflation, double *joint) noexcept nogil
    cdef void adopt(self, double *joint, const double *scales) noexcept nogil
