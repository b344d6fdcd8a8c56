/* The vector loop that scales a row of plain numbers and finds its holes. */
#ifndef RTBE_SCALING_H
#define RTBE_SCALING_H

#include <stdint.h>

/* features = (row - shift) * scale; bit i of `holes` is set where row[i] is NaN.
 * Returns whether the row holds an infinity. */
typedef int (*scaling_loop)(const double *row, const double *shift, const double *scale, int count,
                            double *features, uint64_t *holes);

scaling_loop scaling_loop_for(int level);

#endif
