/* Small dense algebra for conditioning a mixture (see _mixture.pyx).
 *
 * `rank` is a multiple of PANEL. `lines` are rows of `rank` values, of which `index` selects `count`.
 * `panels` hold PANEL vectors each, coordinate by coordinate: panels[panel][coordinate][vector]. */
#ifndef RTBE_COMPLETION_H
#define RTBE_COMPLETION_H

#include <stddef.h>

enum { PANEL = 8, MAX_RANK = 32, KNOTS = 16, TOGETHER = 2 };

/* A positive definite matrix of `size` rows, and the factors of its inverse: lower' diag(weights) lower.
 * All rows are `width` long, which is `size` rounded up to a panel. The factors are padded with 0. */
typedef struct {
    double matrix[MAX_RANK * MAX_RANK];
    double weights[MAX_RANK];
    double lower[MAX_RANK * MAX_RANK];
    double log_determinant;
    int size, width;
    double padding[MAX_RANK - 2]; /* keeps every array on a cache line */
    double shares[MAX_RANK * MAX_RANK];
} factored;

typedef struct {
    /* For a mask. */

    /* out = start + sign * (the sum of weights[f] line_f line_f', over the selected f). NULL starts at 0. */
    void (*gram)(const double *lines, int rank, const int *index, int count, const double *weights,
                 const double *start, double sign, double *out);
    /* Takes the system's matrix from the selected rows and columns. `index` has `width` entries. */
    void (*select)(const double *matrix, ptrdiff_t stride, const int *index, factored *system);
    /* Factors at most TOGETHER matrices of one size, which it overwrites. */
    void (*factor)(factored *systems, int count);
    /* With v_j the selected coordinates of each vector, of `depth` in all: out[j] = start[j] - v_j' A^-1 v_j.
     * `index` has `width` entries. */
    void (*subtract_forms)(const factored *system, const double *panels, ptrdiff_t depth, const int *index,
                           ptrdiff_t n_panels, const double *start, double *out);
    /* The same v_j, as columns: out = lower V. It has `width` rows. */
    void (*solve)(const factored *system, const double *panels, ptrdiff_t depth, const int *index,
                  ptrdiff_t n_panels, double *out);

    /* For a row. */

    /* values[f] through feature f's KNOTS ascending knots and their results, for the selected f. The line is
     * level beyond the knots, which may repeat. */
    void (*interpolate)(const double *values, const int *index, int count, const double *knots,
                        const double *results, double *out);
    /* amounts = (values - mean) * precisions, or 0 where a value is minus infinity. Returns their product
     * with the deviations. `size` is a multiple of PANEL. */
    double (*deviations)(const double *values, const double *mean, const double *precisions, ptrdiff_t size,
                         double *amounts);
    /* out = the sum of amounts[f] line_f, over the selected f. */
    void (*combine)(const double *lines, int rank, const int *index, int count, const double *amounts,
                    double *out);
    /* out = point' matrix, for a square matrix. Returns out . point. `out` may be `point`. */
    double (*transform)(const double *matrix, int rank, const double *point, double *out);
    /* out[f] = start[f] + line_f . (point + shift), for the selected f. */
    void (*add_products)(const double *lines, int rank, const int *index, int count, const double *point,
                         const double *shift, const double *start, double *out);
    /* out[j] = max(start + offsets[j] - 2 c_j . point, least). Returns the smallest. */
    double (*distances)(const double *panels, int rank, ptrdiff_t n_panels, const double *point,
                        const double *offsets, double start, double least, double *out);
    /* values[j] = masses[j] max(nearest / values[j], least) ^ power. Returns their sum, and writes their
     * product with `others`. */
    double (*powers)(double *values, const double *masses, const double *others, ptrdiff_t n_panels,
                     double nearest, double least, int power, double *product);
    /* out = scale * the sum of weights[j] c_j. */
    void (*weighted_sum)(const double *panels, int rank, ptrdiff_t n_panels, const double *weights,
                         double scale, double *out);
} completion_loops;

const completion_loops *completion_loops_for(int level);

#endif
