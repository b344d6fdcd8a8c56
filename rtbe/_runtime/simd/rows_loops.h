/* The loop that rows.h declares, for one level. */
#include "vector.h"

/* Up to four vectors of columns stay in registers. The last one overlaps its neighbour in place of a
 * scalar tail: both start from the same values, and so store the same sums. */
INLINE void NAME(add_strip)(double *out, ptrdiff_t width, const int vectors, const double *factors,
                            ptrdiff_t factor_stride, const double *rows, ptrdiff_t row_stride,
                            ptrdiff_t count) {
    ptrdiff_t at[4];
    vec sums[4];
    UNROLL for (int v = 0; v < vectors; v++) {
        at[v] = (v + 1) * LANES < width ? v * LANES : width - LANES;
        sums[v] = vload(out + at[v]);
    }
    for (ptrdiff_t i = 0; i < count; i++) {
        const vec factor = vsplat(factors[i * factor_stride]);
        UNROLL for (int v = 0; v < vectors; v++) sums[v] += factor * vload(rows + i * row_stride + at[v]);
    }
    UNROLL for (int v = 0; v < vectors; v++) vstore(out + at[v], sums[v]);
}

static void NAME(add_rows)(double *out, ptrdiff_t width, const double *factors, ptrdiff_t factor_stride,
                           const double *rows, ptrdiff_t row_stride, ptrdiff_t count) {
    while (width >= LANES) {
        const ptrdiff_t strip = width <= 4 * LANES ? width : width < 5 * LANES ? 3 * LANES : 4 * LANES;
        if (strip > 2 * LANES)
            NAME(add_strip)(out, strip, 4, factors, factor_stride, rows, row_stride, count);
        else
            NAME(add_strip)(out, strip, 2, factors, factor_stride, rows, row_stride, count);
        out += strip, rows += strip, width -= strip;
    }
    for (ptrdiff_t column = 0; column < width; column++) {
        double sum = out[column];
        for (ptrdiff_t i = 0; i < count; i++)
            sum += factors[i * factor_stride] * rows[i * row_stride + column];
        out[column] = sum;
    }
}
