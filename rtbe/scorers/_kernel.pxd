cimport cython

from .._runtime._common cimport Mask, Work
from ._scorer cimport Scorer


cdef extern from "kernel.h" nogil:
    enum:
        PRECISION_DOUBLE
        PRECISION_NARROW
        PRECISION_SINGLE
        PRECISION_SHORT
        KERNEL_SIGMOID
        MEASURE_PRODUCT
        MEASURE_DISTANCE
        MEASURE_CHI_SQUARE
        MEASURE_LEAST
        TILE_ROWS
        MAX_LANES

    ctypedef struct kernel_function:
        int kind
        int degree
        double gamma
        double coef0

    ctypedef struct feature_selection:
        const int *index
        int count
        int measure
        const double *centre
        const float *steps
        const float *norms

    ctypedef struct kernel_loops:
        int lanes
        int strip
        int block
        void (*compare_row)(const void *, Py_ssize_t, Py_ssize_t, const double *, const feature_selection *,
                            void *, const void *, void *) noexcept nogil
        void (*apply)(const kernel_function *, const void *, void *, Py_ssize_t) noexcept nogil
        void (*add_dots)(const void *, Py_ssize_t, int, const void *, Py_ssize_t, const int *,
                         double *) noexcept nogil
        void (*pack_rows)(const double **, int, int, const feature_selection *, void *, void *) noexcept nogil
        void (*pack_block)(const void *, const feature_selection *, void *, void *) noexcept nogil
        void (*compare_strip)(const void *, const void *, const void *, const void *, int,
                              const feature_selection *, void *) noexcept nogil
        void (*add_weighted)(const void *, int, const void *, Py_ssize_t, int, const int *,
                             void *) noexcept nogil

    Py_ssize_t STRIP_LENGTH(Py_ssize_t count)
    const kernel_loops *kernel_loops_for(int level, int precision)


cdef struct Segment:
    Py_ssize_t first  # among the support vectors
    Py_ssize_t size
    Py_ssize_t slot  # among the slots
    const char *weights  # n_weights rows of `stride` values
    Py_ssize_t stride
    const int *outputs  # the output that each row of weights feeds
    kernel_function function


cdef struct Offsets:
    # Where each buffer starts in Work.scorer_scratch.
    Py_ssize_t selected, compared, present_part, values, tile, row_norms, strips, strip_norms, totals, shared


@cython.final
cdef class Kernel(Scorer):
    # Beyond what any scorer does, a kernel machine can leave features out and score its support vectors.

    cdef readonly Py_ssize_t n_vectors, n_slots
    cdef readonly bint symmetric  # whether own_scores may be used
    cdef const double *biases
    cdef const int *every_feature
    cdef const kernel_loops *loops
    cdef const char *blocks
    cdef const double *centre
    cdef const float *steps
    cdef const float *norms
    cdef const double *vectors  # the support vectors; for a linear kernel, one vector for each output
    cdef const int *in_order
    cdef Segment *segments
    cdef Py_ssize_t n_segments, real_size, block_bytes, longest_run
    cdef int n_weights, measure
    cdef bint collapsed, tiled, never_negative, has_one_gamma
    cdef double relative_error, least_value
    cdef Offsets at

    # scores[row * n_outputs + output] = sum_i a_i K(s_i[index], row[index]), with no bias.
    cdef int sums(self, const double **rows, Py_ssize_t n_rows, const int *index, int count, double *scores,
                  Work *work) except -1 nogil
    cdef void add_biases(self, double *scores, Py_ssize_t n_rows, const double *biases) noexcept nogil

    # The two halves of scoring one row. `compare` gives each vector's measure (see kernel.h) over the
    # features `index`, added to an earlier result `start` (or NULL), so that rows which agree in some
    # features can share that part. `sum_compared` turns them into scores.
    cdef void compare(self, const double *row, const int *index, int count, const void *start, void *out,
                      Work *work) noexcept nogil
    cdef void sum_compared(self, const void *compared, double *scores, Work *work) noexcept nogil

    # own[r * n_vectors + j] = support vector j's score in the output that its r-th weight feeds.
    cdef int own_scores(self, const int *index, int count, double *own, Work *work) except -1 nogil

    cdef double value_size(self, const kernel_function *function, const double *row, const double *vector,
                           const int *index, int count) noexcept nogil
    cdef bint fills_a_tile(self, Py_ssize_t n_rows) noexcept nogil
    cdef void lay_out_scratch(self)
    cdef feature_selection select(self, const int *index, int count) noexcept nogil
    cdef double read(self, const void *values, Py_ssize_t position) noexcept nogil
    cdef void strip_values(self, const Segment *segment, Py_ssize_t slot, int width,
                           const feature_selection *selection, Py_ssize_t *packed, void *out,
                           char *scratch) noexcept nogil
    cdef void score_tile(self, const double **rows, int n_rows, const feature_selection *selection,
                         double *scores, char *scratch) noexcept nogil
    cdef void hand_over(self, char *totals, Py_ssize_t output, int width, int n_rows,
                        double *scores) noexcept nogil
    cdef void own_tile(self, Py_ssize_t home, Py_ssize_t start, const feature_selection *selection,
                       double *own, char *scratch) noexcept nogil
