/* The innermost loops of _graph.pyx. */
#ifndef RTBE_GRAPH_H
#define RTBE_GRAPH_H

#include <stddef.h>
#include <stdint.h>

enum { TILE = 64, SLIVER = 8, STRIP = 32, BATCH = 8 };

/* Path keys are added as integers and compared as doubles, because the two run on different ports
 * and AVX2 has no minimum of 64-bit integers. A tile holds key + KEY_BIAS, which reads as a normal
 * double of the same order. A packed tile holds half of that bias, so that sums have all of it. */
#define KEY_BIAS ((uint64_t)1 << 61)

/* One point's scores, roughly from the highest to the lowest, in whole batches. */
typedef struct {
    double *scores;
    int32_t *exemplars; /* who gave each score */
    double *ceilings;   /* for each batch, the highest score in it or after it */
    ptrdiff_t n_batches;
} ranking;

typedef struct {
    /* out[i][j] = min(out[i][j], a[k][i] + b[k][j]) over all k, on tiles of TILE x TILE.
     * a and b are packed, SLIVER columns after SLIVER columns: the rows of a plain tile are a
     * power of two apart, and would evict each other from the cache. */
    void (*min_plus)(const uint64_t *a, const uint64_t *b, uint64_t *out);
    /* Floyd-Warshall within one tile. */
    void (*close_tile)(uint64_t *tile);
    /* out[j] = the largest min(point's score by e, strip[e][j]) over exemplars e, for j < STRIP. */
    void (*max_min)(const ranking *point, const double *strip, double *out);
} graph_loops;

const graph_loops *graph_loops_at(int level);

#endif
