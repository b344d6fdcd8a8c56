from libc.math cimport exp


cdef struct Calibrator:
    const double *x
    const double *y
    Py_ssize_t size


cdef class Decision:
    cdef readonly Py_ssize_t n_classes  # 0 for regression and one-class models
    cdef readonly Py_ssize_t n_outputs
    cdef readonly Py_ssize_t n_decisions  # the width of decision_function
    cdef readonly Py_ssize_t scratch_size  # the doubles of `scratch` that each method below needs
    cdef readonly double slope  # beliefs are softmax(slope * margins + offsets)
    cdef const double *offsets
    cdef readonly bint has_link  # whether the source has probabilities of its own
    cdef readonly bint needs_probabilities  # the label is read from those, not from scores
    cdef readonly bint pairwise  # an output for each pair (i, j), positive for i; else one for each class
    cdef int rule, link, positive
    cdef double threshold, sign
    cdef bint shows_votes
    cdef const double *link_slopes
    cdef const double *link_offsets
    cdef Calibrator *calibrators
    cdef list arrays

    # The index of the class; for one-class models, 1 for an inlier.
    cdef Py_ssize_t label(self, const double *scores, double *scratch) noexcept nogil
    # What decision_function shows.
    cdef void decisions(self, const double *scores, double *out, double *scratch) noexcept nogil
    # The probabilities that the risk comes from. They have the source's own error rate, whatever it claims.
    cdef void beliefs(self, const double *scores, double *out) noexcept nogil
    # The source's own probabilities where it has them, else the beliefs.
    cdef void probabilities(self, const double *scores, double *out, double *scratch) noexcept nogil
    # Each class's worst pairwise score, or its one-against-rest score.
    cdef void margins(self, const double *scores, double *out) noexcept nogil

    cdef void votes(self, const double *scores, double *out, double *confidence) noexcept nogil
    cdef void couple(self, const double *scores, double *out, double *scratch) noexcept nogil
    cdef void calibrate(self, const double *scores, double *out, double *scratch) noexcept nogil


cdef inline void softmax(double *values, Py_ssize_t n) noexcept nogil:
    cdef double largest = values[0], total = 0
    cdef Py_ssize_t i
    for i in range(1, n):
        largest = max(largest, values[i])
    for i in range(n):
        values[i] = exp(values[i] - largest)
        total += values[i]
    for i in range(n):
        values[i] /= total
