/* Small dense algebra for conditioning a mixture (see _completion.pyx).
 *
 * `rank` is a multiple of PANEL. `lines` are rows of `rank` values, of which `index` selects `count`.
 * `panels` hold PANEL components each, coordinate by coordinate: panels[panel][coordinate][component]. */
#ifndef RTBE_COMPLETION_H
#define RTBE_COMPLETION_H

#include <stddef.h>

enum { PANEL = 8, MAX_RANK = 32 };

typedef struct {
    /* out = the sum of weights[f] line_f line_f', over the selected f. */
    void (*gram)(const double *lines, int rank, const int *index, int count, const double *weights,
                 double *out);
    /* Inverts a positive definite matrix in place, and returns the log of its determinant. */
    double (*invert)(double *matrix, int rank);
    /* out[j] = c_j' (I - matrix) c_j for each component, with a symmetric matrix. */
    void (*quadratic_forms)(const double *panels, int rank, ptrdiff_t n_panels, const double *matrix,
                            double *out);
    /* out = the sum of amounts[i] times the i-th selected line. */
    void (*combine)(const double *lines, int rank, const int *index, int count, const double *amounts,
                    double *out);
    /* out[f] += line_f . point, for the selected f. */
    void (*add_products)(const double *lines, int rank, const int *index, int count, const double *point,
                         double *out);
    /* out[j] = max(start + offsets[j] - 2 c_j . point, least). Returns the smallest. */
    double (*distances)(const double *panels, int rank, ptrdiff_t n_panels, const double *point,
                        const double *offsets, double start, double least, double *out);
    /* values[j] = max(nearest / values[j], least) ^ power. Returns their sum. */
    double (*powers)(double *values, ptrdiff_t n_panels, double nearest, double least, int power);
    /* out = the sum of weights[j] c_j. */
    void (*weighted_sum)(const double *panels, int rank, ptrdiff_t n_panels, const double *weights,
                         double *out);
} completion_loops;

const completion_loops *completion_loops_for(int level);

#endif
