# Types and helpers that the compiled modules share.

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

cimport numpy as cnp


cdef struct Mask:
    # Which of the model's features a row has. Both lists ascend.
    int *present
    int *missing
    int n_present
    int n_missing
    double *state  # what Strategy.prepare worked out for this mask


cdef struct Work:
    # One thread's memory, and its means of being interrupted.
    char *scorer_scratch
    double *scratch  # Strategy.scratch_size values, aligned to 64 bytes
    double effort  # multiplications since the last look for a signal
    const char *stop  # set by another thread to end the call; NULL if it cannot be interrupted


cdef inline int check_interrupt(Work *work, double effort) except -1 nogil:
    """Count `effort` multiplications, and about every tenth of a second raise on Ctrl-C."""
    work.effort += effort
    if work.effort > 5e8 and work.stop != NULL:
        work.effort = 0
        with gil:
            raise_if_stopped(work)
    return 0


cdef inline int raise_if_stopped(const Work *work) except -1:
    if work.stop != NULL and work.stop[0]:
        raise InterruptedError("Another part of the batch failed.")
    return PyErr_CheckSignals()


cdef inline object gather(const double **rows, Py_ssize_t n_rows, Py_ssize_t width, const Work *work):
    """The rows as one array, for a call into Python. Such calls are slow, so it also looks for Ctrl-C."""
    raise_if_stopped(work)
    cdef cnp.npy_intp[2] shape = [n_rows, width]
    block = cnp.PyArray_EMPTY(2, shape, cnp.NPY_DOUBLE, 0)
    cdef Py_ssize_t row
    for row in range(n_rows):
        memcpy(<double *>cnp.PyArray_DATA(block) + row * width, rows[row], width * sizeof(double))
    return block


cdef inline int copy_in(void *out, values, dtype, Py_ssize_t count) except -1:
    """Take the `count` values that a call into Python returned."""
    import numpy
    array = numpy.ascontiguousarray(values, dtype).reshape(count)
    memcpy(out, cnp.PyArray_DATA(array), array.nbytes)
    return 0


cdef inline Py_ssize_t round_up(Py_ssize_t value, Py_ssize_t step) noexcept nogil:
    return (value + step - 1) // step * step


cdef inline Py_ssize_t mask_words(Py_ssize_t n_features) noexcept nogil:
    """The length of a mask written as one bit a feature, set where it is missing."""
    return n_features // 64 + (n_features % 64 != 0 or n_features == 0)


cdef inline void list_features(const uint64_t *holes, Py_ssize_t n_features, Mask *mask) noexcept nogil:
    """Both of the mask's lists need room for one more than the features."""
    cdef int *present = mask.present
    cdef int *missing = mask.missing
    cdef Py_ssize_t i, n_missing = 0
    for i in range(n_features):
        present[i - n_missing] = missing[n_missing] = i
        n_missing += holes[i >> 6] >> (i & 63) & 1
    mask.n_present, mask.n_missing = n_features - n_missing, n_missing


cdef inline bint same_holes(const uint64_t *a, const uint64_t *b, Py_ssize_t words) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(words):
        if a[i] != b[i]:
            return False
    return True


cdef inline uint64_t hash_holes(const uint64_t *holes, Py_ssize_t words) noexcept nogil:
    cdef uint64_t mixed = 1
    cdef Py_ssize_t i
    for i in range(words):
        mixed = (mixed ^ holes[i]) * 0x9E3779B97F4A7C15ULL
        mixed = (mixed ^ (mixed >> 32)) * 0xD6E8FEB86659FD93ULL
        mixed ^= mixed >> 32
    return mixed


cdef inline void *hold(list owner, values, dtype) except NULL:
    """The address of `values` as a C array of `dtype`, which lives as long as `owner`."""
    cdef int flags = cnp.NPY_ARRAY_IN_ARRAY | cnp.NPY_ARRAY_ENSUREARRAY | cnp.NPY_ARRAY_FORCECAST
    array = cnp.PyArray_FROM_OTF(values, (<cnp.dtype>cnp.dtype(dtype)).type_num, flags)
    owner.append(array)
    return cnp.PyArray_DATA(<cnp.ndarray>array)


cdef inline char *reserve(list owner, Py_ssize_t size) except NULL:
    """`size` zeroed bytes on a cache line, which live as long as `owner`. Untouched pages cost nothing."""
    cdef cnp.npy_intp padded = size + 64
    array = cnp.PyArray_ZEROS(1, &padded, cnp.NPY_UINT8, 0)
    owner.append(array)
    return <char *>round_up(<Py_ssize_t>cnp.PyArray_DATA(<cnp.ndarray>array), 64)


cdef inline bint agree(const double *row, const double *other, const Mask *mask) noexcept nogil:
    """Whether two rows are the same in the present features."""
    cdef Py_ssize_t i
    for i in range(mask.n_present):
        if row[mask.present[i]] != other[mask.present[i]]:
            return False
    return True


cdef inline bint all_finite(const double *values, Py_ssize_t count) noexcept nogil:
    """Only the exponent of infinity and NaN carries into the sign. Integers let the compiler use vectors."""
    cdef uint64_t bits = 0, carries = 0, exponent = <uint64_t>0x7FF << 52
    cdef Py_ssize_t i
    for i in range(count):
        memcpy(&bits, values + i, sizeof(bits))
        carries |= (bits & exponent) + (<uint64_t>1 << 52)
    return not carries >> 63


cdef inline double *values_of(array) noexcept:
    """Of a C-ordered array of float64 that something else keeps alive."""
    return <double *>cnp.PyArray_DATA(<cnp.ndarray>array)
