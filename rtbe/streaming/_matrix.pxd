from libc.math cimport fabs

cimport numpy as cnp


# out[0:width] += the sum over i < count of factors[i * factor_stride] * rows[i * row_stride + 0:width]
cdef void add_rows(double *out, Py_ssize_t width, const double *factors, Py_ssize_t factor_stride,
                   const double *rows, Py_ssize_t row_stride, Py_ssize_t count) noexcept nogil
# out = vector @ matrix, for a matrix of n x n.
cdef void multiply(double *out, const double *vector, const double *matrix, Py_ssize_t n) noexcept nogil
cdef bint eliminate(double *matrix, Py_ssize_t size, Py_ssize_t width, Py_ssize_t first,
                    Py_ssize_t last) noexcept nogil
cdef void substitute(const double *matrix, Py_ssize_t size, Py_ssize_t width, double *sides,
                     Py_ssize_t stride, Py_ssize_t count) noexcept nogil


cdef inline double *keep(list state, Py_ssize_t size) except NULL:
    """`size` zeros that belong to a stream's state. They may come from a file: use them through `index`."""
    cdef cnp.npy_intp length = size
    array = cnp.PyArray_ZEROS(1, &length, cnp.NPY_DOUBLE, 0)
    state.append(array)
    return <double *>cnp.PyArray_DATA(<cnp.ndarray>array)


cdef inline Py_ssize_t index(double value, Py_ssize_t highest) noexcept nogil:
    """From 0 to `highest`, whatever the value."""
    return highest if value >= highest else <Py_ssize_t>value if value > 0 else 0


cdef inline double clip(double value, double low, double high) noexcept nogil:
    """NaN stays NaN."""
    return low if value < low else high if value > high else value


cdef inline void fade(double *values, Py_ssize_t size, double factor) noexcept nogil:
    """Scale sums down, and end those that are on their way to the slow denormal numbers."""
    cdef Py_ssize_t i
    for i in range(size):
        values[i] = factor * (values[i] if fabs(values[i]) > 1e-100 else 0)
