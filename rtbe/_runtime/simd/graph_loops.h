/* The loops that graph.h describes, for one level. */
#define REAL_BITS 64
#define VARIANT graph
#include "vector.h"

/* The block of a tile that stays in registers. */
#define BLOCK_ROWS 4
#define BLOCK_VECTORS (REGISTERS / 8)
#define PACKED(tile, k, column) ((tile) + ((column) / SLIVER * TILE + (k)) * SLIVER + (column) % SLIVER)

INLINE vec NAME(load_keys)(const uint64_t *from) { return vload((const double *)from); }

INLINE vec NAME(shorter)(vec path, uint64_t first_leg, const uint64_t *second_legs) {
    return vmin(path, vfrom_bits(first_leg + vbits(NAME(load_keys)(second_legs))));
}

static void NAME(min_plus)(const uint64_t *a, const uint64_t *b, uint64_t *out) {
    for (int column = 0; column < TILE; column += BLOCK_VECTORS * LANES)
        for (int row = 0; row < TILE; row += BLOCK_ROWS) {
            const uint64_t *from = PACKED(a, 0, row), *to = PACKED(b, 0, column);
            uint64_t *corner = out + row * TILE + column;
            vec best[BLOCK_ROWS][BLOCK_VECTORS];
            UNROLL for (int i = 0; i < BLOCK_ROWS; i++)
                UNROLL for (int j = 0; j < BLOCK_VECTORS; j++)
                    best[i][j] = NAME(load_keys)(corner + i * TILE + j * LANES);
            for (int k = 0; k < TILE; k++)
                UNROLL for (int i = 0; i < BLOCK_ROWS; i++)
                    UNROLL for (int j = 0; j < BLOCK_VECTORS; j++)
                        best[i][j] = NAME(shorter)(best[i][j], *PACKED(from, k, i), PACKED(to, k, j * LANES));
            UNROLL for (int i = 0; i < BLOCK_ROWS; i++)
                UNROLL for (int j = 0; j < BLOCK_VECTORS; j++)
                    vstore((double *)(corner + i * TILE + j * LANES), best[i][j]);
        }
}

static void NAME(close_tile)(uint64_t *tile) {
    for (int k = 0; k < TILE; k++)
        for (uint64_t *row = tile; row < tile + TILE * TILE; row += TILE) {
            const uint64_t first_leg = row[k] - KEY_BIAS;
            for (int j = 0; j < TILE; j += LANES) {
                const vec best = NAME(shorter)(NAME(load_keys)(row + j), first_leg, tile + k * TILE + j);
                vstore((double *)(row + j), best);
            }
        }
}

/* The part of a strip that stays in registers. */
#define STRIP_VECTORS (STRIP / LANES < 8 ? STRIP / LANES : 8)

static void NAME(max_min)(const ranking *point, const double *strip, double *out) {
    for (int column = 0; column < STRIP; column += STRIP_VECTORS * LANES) {
        vec best[STRIP_VECTORS];
        UNROLL for (int j = 0; j < STRIP_VECTORS; j++) best[j] = vsplat(0);
        for (ptrdiff_t batch = 0; batch < point->n_batches; batch++) {
            /* Stop once no score that is left could raise any entry. */
            vec lowest = best[0];
            UNROLL for (int j = 1; j < STRIP_VECTORS; j++) lowest = vmin(lowest, best[j]);
            if (vsum(vif_greater(vsplat(point->ceilings[batch]), lowest, vsplat(1), vsplat(0))) == 0) break;

            for (ptrdiff_t rank = batch * BATCH; rank < (batch + 1) * BATCH; rank++) {
                const vec score = vsplat(point->scores[rank]);
                const double *others = strip + (ptrdiff_t)point->exemplars[rank] * STRIP + column;
                UNROLL for (int j = 0; j < STRIP_VECTORS; j++)
                    best[j] = vmax(best[j], vmin(score, vload(others + j * LANES)));
            }
        }
        UNROLL for (int j = 0; j < STRIP_VECTORS; j++) vstore(out + column + j * LANES, best[j]);
    }
}

static const graph_loops AT_LEVEL(table) = {NAME(min_plus), NAME(close_tile), NAME(max_min)};

#undef PACKED
#undef BLOCK_ROWS
#undef BLOCK_VECTORS
#undef STRIP_VECTORS
#undef REAL_BITS
#undef VARIANT
