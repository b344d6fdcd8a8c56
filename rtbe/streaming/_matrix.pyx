# distutils: sources = rtbe/_runtime/simd/rows.c
"""Small dense matrices, stored by rows. At these sizes a call to LAPACK would cost more than its work."""

from libc.string cimport memset

from .._runtime._cpu import LEVEL


cdef extern from "rows.h" nogil:
    ctypedef void (*add_rows_loop)(double *, ptrdiff_t, const double *, ptrdiff_t, const double *, ptrdiff_t,
                                   ptrdiff_t) noexcept
    add_rows_loop add_rows_loop_for(int level)

cdef add_rows_loop loop = add_rows_loop_for(LEVEL)


cdef void add_rows(double *out, Py_ssize_t width, const double *factors, Py_ssize_t factor_stride,
                   const double *rows, Py_ssize_t row_stride, Py_ssize_t count) noexcept nogil:
    loop(out, width, factors, factor_stride, rows, row_stride, count)


cdef void multiply(double *out, const double *vector, const double *matrix, Py_ssize_t n) noexcept nogil:
    memset(out, 0, n * sizeof(double))
    loop(out, n, vector, 1, matrix, n, n)


cdef bint eliminate(double *matrix, Py_ssize_t size, Py_ssize_t width, Py_ssize_t first,
                    Py_ssize_t last) noexcept nogil:
    """Gaussian elimination of the pivots from `first` up to `last`, in a symmetric matrix's upper triangle.

    What lies after them becomes the Schur complement, and the multipliers go below the diagonal. Columns
    past `size` are right-hand sides. Returns False at a pivot that is not positive.
    """
    cdef double *row
    cdef double inverse
    cdef Py_ssize_t i, j
    for i in range(first, size):
        row = matrix + i * width
        loop(row + i, width - i, row + first, 1, matrix + first * width + i, width, min(i, last) - first)
        if i < last:
            if not row[i] > 0:
                return False
            inverse = -1 / row[i]
            for j in range(i + 1, size):
                matrix[j * width + i] = inverse * row[j]
    return True


cdef void substitute(const double *matrix, Py_ssize_t size, Py_ssize_t width, double *sides,
                     Py_ssize_t stride, Py_ssize_t count) noexcept nogil:
    """Solve, in place, with the triangles that `eliminate` left, for the `count` columns of `sides`."""
    cdef double inverse
    cdef Py_ssize_t i, j
    for i in range(size - 1, -1, -1):
        inverse = 1 / matrix[i * width + i]
        for j in range(count):
            sides[i * stride + j] *= inverse
        if i + 1 < size:
            loop(sides + i * stride, count, matrix + (i + 1) * width + i, width, sides + (i + 1) * stride,
                 stride, size - 1 - i)
