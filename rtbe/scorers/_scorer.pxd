from .._runtime._common cimport Mask, Work


cdef class Scorer:
    # What every kind of model gives the strategies: scores for complete rows of features.
    # It is immutable: threads share it, and bring their own Work.

    cdef readonly Py_ssize_t n_features, n_outputs
    cdef readonly Py_ssize_t block_rows  # how many rows it scores best at once
    cdef readonly Py_ssize_t scratch_bytes  # of Work.scorer_scratch
    cdef readonly double row_effort  # about how many multiplications a row takes
    cdef readonly object rounding  # per output, the gap below which two scores are the same
    cdef list arrays  # for _common.hold and _common.reserve

    # Write n_outputs scores for each row, in the signs of head.py.
    cdef int score(self, const double **rows, Py_ssize_t n_rows, double *scores, Work *work) except -1 nogil
    # The same for completions of one row, which agree wherever `mask` has a feature present.
    cdef int score_completions(self, const double **rows, Py_ssize_t n_rows, const Mask *mask,
                               double *scores, Work *work) except -1 nogil
    # The same for one row that is 0 wherever `mask` has no feature present. Those need not ascend.
    cdef int score_sparse(self, const double *row, const Mask *mask, double *scores,
                          Work *work) except -1 nogil
    # How far rounding may move one row's score, on the features present in `mask` or, with NULL, on all.
    # It may be slow. `rounding` holds for any row and mask, and so may be far above it. Infinite if unknown.
    cdef double rounding_error(self, const double *row, const Mask *mask, Py_ssize_t output) noexcept nogil
    # Move the guesses in a row's holes to values that the model can take.
    cdef void snap(self, double *row, const Mask *mask) noexcept nogil
