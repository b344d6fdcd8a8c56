cimport cython
from libc.stdint cimport uint64_t


cdef extern from "scaling.h" nogil:
    ctypedef int (*scaling_loop)(const double *, const double *, const double *, int, double *,
                                 uint64_t *) noexcept
    scaling_loop scaling_loop_for(int level)


cdef struct Keys:
    const double *values  # ascending
    Py_ssize_t size


cdef enum:
    HALF, SINGLE, DOUBLE, N_FLOAT_TYPES


cdef struct ColumnRules:
    Keys markers
    Keys roundings[N_FLOAT_TYPES]  # what else the markers become in rows of each type
    bint is_used
    Keys allowed  # empty where any value will do


cdef struct FeatureRecipe:
    # See inputs.Feature.
    Py_ssize_t column
    int kind
    double low, high, curve_shift, curve_scale, power, other
    double fill  # NaN unless the source knows this column's holes
    Keys keys
    const double *table


@cython.final
cdef class Encoder:
    cdef readonly Py_ssize_t n_columns, n_features, words
    cdef readonly Py_ssize_t n_indicators  # the features that are present whatever the row holds
    cdef object inputs
    cdef Encoder of_given  # for the user's own columns, where terms follow them
    cdef const double *squares  # see Inputs; else NULL
    cdef bint plain, has_text
    cdef bint has_roundings[N_FLOAT_TYPES]
    cdef scaling_loop scale_row
    cdef ColumnRules *columns
    cdef FeatureRecipe *recipes
    cdef const double *shifts
    cdef const double *scales
    cdef set plain_keys  # a dict with no others may lack any column
    cdef list meanings, used, names, arrays

    # Write the SVM's features and the bits of their holes. Returns a column whose value is unusable, or -1.
    cdef Py_ssize_t encode(self, const double *row, double *features, uint64_t *holes) noexcept nogil
    cdef Py_ssize_t make_features(self, const double *row, double *features, uint64_t *holes) noexcept nogil
    # Write one of them, before any stretching. Returns whether it is a hole, or -1 if its value is unusable.
    cdef int make_feature(self, Py_ssize_t feature, const double *row, double *out) noexcept nogil
    # `encode` knows the markers only as they were given. This puts NaN where a float type has rounded one.
    cdef const double *blank(self, const double *row, int float_type, double *buffer) noexcept nogil
    # Put NaN wherever `encode` would find a marker.
    cdef void blank_markers(self, double *row) noexcept nogil
    # A column's value under one of its features' power transforms, before any scaling; and back.
    cdef double bent(self, Py_ssize_t feature, double value) noexcept nogil
    cdef double unbent(self, Py_ssize_t feature, double value) noexcept nogil
    # The bits of the columns that the model uses and the row lacks.
    cdef void find_holes(self, const double *row, uint64_t *holes) noexcept nogil
    cdef object complaint(self, const double *row, Py_ssize_t row_number, Py_ssize_t column)
    # One row in any form as n_columns numbers: its own memory where possible, else `buffer`.
    cdef const double *read_row(self, row, double *buffer) except NULL
    cdef double read_cell(self, value, Py_ssize_t row_number, Py_ssize_t column) except? -1
    cdef bint passes(self, dict row) except -1
    cdef int check_width(self, Py_ssize_t width) except -1
