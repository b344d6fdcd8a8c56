/* The loops that condition a mixture on a row's present features. _mixture.pyx has the notation.
 *
 * A `void *` points to values in the precision of the table that the function came from. tables.py lays
 * them out, in three ways:
 *
 *     lines     `rank` values each, which is a multiple of PANEL
 *     panels    PANEL vectors each, coordinate by coordinate: [panel][coordinate][vector]
 *     bundles   one value of `lanes` classes side by side: [bundle]...[class] */
#ifndef RTBE_COMPLETION_H
#define RTBE_COMPLETION_H

#include <stddef.h>

enum { PANEL = 8, MAX_RANK = 32, KNOTS = 16, CANDIDATE = MAX_RANK + 3 };

/* What a bundle holds for each feature, and for each class. */
enum { LOG_NOISE, SCORE_RESIDUAL, N_LOSSES };
enum { LOG_DETERMINANT, SETTLED_VARIANCE, WHOLE_VARIANCE, LOG_PRIOR, N_CONSTANTS };

/* The components of one class, and what they share. */
typedef struct {
    const void *mean, *scales, *roots, *factors, *prior, *score_factors;
    const void *centres, *lengths, *masses, *steepness;
    const void *offsets, *couplings;
    ptrdiff_t size, n_panels;
    ptrdiff_t slot; /* of its first component, among all the classes' panels */
} family;

typedef struct {
    const family *families;
    int n_classes, rank;
    int has_centres;      /* else each class is one component, at its mean */
    int has_plain_scores; /* whether `score_factors` is only a diagonal */
    ptrdiff_t n_features, n_padded, n_slots;
    double least_odds;
    const double *middles, *ranges, *units; /* which make each feature small enough for any precision */
    const void *ramps, *ramps_back, *identity, *losses, *constants;
    const void *leftovers; /* NULL if the model is too wide to hold them, and then so are the couplings */
    const int *in_order;   /* 0, 1, 2 and so on */
} mixture;

/* A mask, and what it makes of the mixture. */
typedef struct {
    const int *present, *missing;
    int n_present, n_missing;
    void *lines;      /* each class's B, with room for `rank` */
    void *offsets;    /* of each slot */
    void *is_present; /* 1 or 0 */
    void *log_scales, *score_variances; /* of each class */
} marginal;

/* Sums over the classes, by their shares: of 1; and of the score's variance as the holes leave it, the same where the
 * score is as steep as near the row, and with nothing present. */
enum { SHARES, OPEN, OPEN_NEARBY, WHOLE, N_SUMS };

/* What a row's present features say. */
typedef struct {
    double *log_likelihoods; /* of each class */
    double sums[N_SUMS];
} belief;

/* The working of one row. */
typedef struct {
    void *weights; /* of each slot: its distance, and then its weight within its class */
    void *latents; /* each class's u */
    void *warped, *amounts;
    void *nearest, *totals, *steepness; /* of each class's components */
    double *shares;                     /* of each class, of which the largest is 1 */
    belief belief;
} working;

/* A Student-t density with so many features present. */
typedef struct {
    int power;
    double least_distance;
    double least_ratio; /* of the nearest component's distance to another's */
    double tempering;
} density;

typedef struct {
    int lanes;
    ptrdiff_t scratch_bytes; /* that `prepare` needs */

    void (*prepare)(const mixture *model, const marginal *mask, void *scratch);
    /* Writes the row's latents, its distances and each class's nearest. */
    void (*measure)(const mixture *model, const marginal *mask, const density *shape, const double *row,
                    working *room);
    /* Writes the rest. */
    void (*weigh)(const mixture *model, const marginal *mask, const density *shape, working *room);
    /* Writes the holes' warped mean under a class's component, or with -1 under them all by their weights.
     * `jitter` is NULL, or is added to the factors' values. */
    void (*complete)(const mixture *model, const marginal *mask, const working *room, int label,
                     ptrdiff_t component, const double *jitter, double *out);
    /* Writes a class's M^-1, but for the panels below the diagonal. */
    void (*covariance)(const mixture *model, const marginal *mask, int label, double *out);

    /* All of that for at most `lanes` rows: it writes their beliefs, and the holes of a row of `out` for each.
     * `scratch` has `lanes` values for each slot, twice that for each feature, and CANDIDATE times for each class. */
    void (*fill_means)(const mixture *model, const marginal *mask, const density *shape, const double *const *rows,
                       int count, void *scratch, belief *beliefs, double *out);
} completion_loops;

const completion_loops *completion_loops_for(int level, int is_single);

/* For what follows, which is always in float64. */
typedef struct {
    /* values[f] through feature f's KNOTS ascending knots and their results, for the selected f. The line is
     * level beyond the knots, which may repeat. */
    void (*interpolate)(const double *values, const int *index, int count, const double *knots,
                        const double *results, double *out);
    /* out = point' matrix, for a square matrix. */
    void (*transform)(const double *matrix, int rank, const double *point, double *out);
} drawing_loops;

const drawing_loops *drawing_loops_for(int level);

#endif
