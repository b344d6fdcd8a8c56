/* The vector loop under all of a stream's small dense algebra. */
#ifndef RTBE_ROWS_H
#define RTBE_ROWS_H

#include <stddef.h>

/* out[0:width] += the sum over i < count of factors[i * factor_stride] * rows[i * row_stride + 0:width].
 * Nothing needs padding or alignment. `out` must not overlap what is read. */
typedef void (*add_rows_loop)(double *out, ptrdiff_t width, const double *factors, ptrdiff_t factor_stride,
                              const double *rows, ptrdiff_t row_stride, ptrdiff_t count);

add_rows_loop add_rows_loop_for(int level);

#endif
