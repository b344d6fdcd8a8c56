from libc.stdint cimport uint64_t


cdef class MaskCache:
    cdef readonly Py_ssize_t capacity, value_size
    cdef Py_ssize_t key_words, ways
    cdef uint64_t *tags
    cdef uint64_t *versions
    cdef uint64_t *strangers
    cdef uint64_t *entries
    cdef list arrays

    # Copies the mask's values out, if it is there. On a miss `values` may be left overwritten.
    cdef bint get(self, const uint64_t *holes, double *values) noexcept nogil
    # Whether it was asked the same lately. It may err either way, now and then.
    cdef bint has_met(self, const uint64_t *holes) noexcept nogil
    cdef void put(self, const uint64_t *holes, const double *values) noexcept nogil
