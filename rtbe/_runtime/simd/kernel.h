/* The vector loops behind masked kernel evaluation. _kernel.pyx draws the layouts.
 *
 * A `void *` points to values in the precision of the table that the function came from. */
#ifndef RTBE_KERNEL_H
#define RTBE_KERNEL_H

#include <stddef.h>

enum { KERNEL_LINEAR, KERNEL_POLYNOMIAL, KERNEL_RBF, KERNEL_SIGMOID, KERNEL_CHI_SQUARE, KERNEL_INTERSECTION };

/* What is summed over the features: x s, (x - s)^2, (x - s)^2 / (x + s) or min(x, s). Tiles take the first two. */
enum { MEASURE_PRODUCT, MEASURE_DISTANCE, MEASURE_CHI_SQUARE, MEASURE_LEAST };

/* A negative feature can make a chi-square distance negative. OpenCV caps the kernel at e to this power. */
#define LARGEST_EXPONENT 81.815083

/* NARROW computes in float64 from support vectors that float32 holds exactly. SHORT computes in float32 from
 * support vectors that are 16-bit counts of each feature's step. */
enum { PRECISION_DOUBLE, PRECISION_NARROW, PRECISION_SINGLE, PRECISION_SHORT };

enum { TILE_ROWS = 96, MAX_LANES = 16 }; /* a tile is whole groups of three vectors at every level */

/* The room for a strip's features. Strips that lay a power of two apart would evict each other from the cache. */
#define STRIP_LENGTH(count) ((count) | 5)

typedef struct {
    int kind, degree;
    double gamma, coef0;
} kernel_function;

typedef struct {
    const int *index; /* the features to use */
    int count;
    int measure;
    const double *centre; /* subtracted from each row */
    const float *steps;   /* under PRECISION_SHORT, over 2^16 */
    const float *norms;   /* NULL; or under PRECISION_SHORT each slot's square, for distances by products */
} feature_selection;

typedef struct {
    int lanes, strip, block;

    /* out[slot] = start[slot] + the row's measure against that slot's vector.
     * `start` may be NULL. It may write to the block's end; `selected` is room for the selected values. */
    void (*compare_row)(const void *blocks, ptrdiff_t n_features, ptrdiff_t n_slots, const double *row,
                        const feature_selection *selection, void *selected, const void *start, void *out);
    /* Kernel values from measures. Rounds `count` up to whole vectors. */
    void (*apply)(const kernel_function *function, const void *in, void *out, ptrdiff_t count);
    /* totals[where[i]] += matrix[i] . vector, over `count` values rounded up to whole vectors. */
    void (*add_dots)(const void *matrix, ptrdiff_t stride, int n_rows, const void *vector, ptrdiff_t count,
                     const int *where, double *totals);

    /* Transpose rows into a tile of `width` (whole vectors), with their squared norms. */
    void (*pack_rows)(const double *const *rows, int n_rows, int width, const feature_selection *selection,
                      void *tile, void *norms);
    /* Copy the selected features of one block into strips, with the slots' squared norms. */
    void (*pack_block)(const void *block, const feature_selection *selection, void *strips, void *norms);
    /* out[column * width + row], as compare_row, for one strip against one tile. */
    void (*compare_strip)(const void *strip, const void *strip_norms, const void *tile, const void *row_norms,
                          int width, const feature_selection *selection, void *out);
    /* totals[where[i] * width + row] += sum over the strip's columns of weights[i][column] * values. */
    void (*add_weighted)(const void *values, int width, const void *weights, ptrdiff_t stride, int n_weights,
                         const int *where, void *totals);
} kernel_loops;

const kernel_loops *kernel_loops_for(int level, int precision);

#endif
