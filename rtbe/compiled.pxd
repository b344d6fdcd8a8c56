# The interface for other Cython code: `from rtbe.compiled cimport Answer, RowPredictor`.
# It is public, and needs neither NumPy's headers nor rtbe's own.

cdef struct Answer:
    Py_ssize_t index  # into model.classes_; for a one-class model, 1 for an inlier and 0 for an outlier
    double value  # the prediction of a regressor, or the score of a one-class model; else NaN
    double risk  # from `decide` on a classifier; else NaN


cdef enum:
    ANSWERED = 0
    BAD_VALUE = 1  # an infinity, or a value that the model's encoder or transform refuses
    OVERFLOWED = 2  # a value so large that the score is not finite


cdef class RowPredictor:
    cdef readonly Py_ssize_t n_features
    cdef object owners
    cdef void *engine
    cdef void *workspace

    # `row` holds n_features values, with NaN for the missing ones. Both return one of the three codes.
    cdef int predict(self, const double *row, Answer *answer) noexcept nogil
    cdef int decide(self, const double *row, Answer *answer) noexcept nogil
