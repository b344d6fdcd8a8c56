/* The loop that scaling.h declares, for one level. */
#include "vector.h"

static int NAME(scale_row)(const double *row, const double *shift, const double *scale, int count,
                           double *features, uint64_t *holes) {
    int infinite = 0;
    for (int first = 0; first < count; first += 64) {
        const int last = first + 64 < count ? first + 64 : count;
        uint64_t word = 0;
        int i = first;
#if VECTOR_BYTES
        ivec bit, found = {0}, overflow = {0};
        UNROLL for (int lane = 0; lane < LANES; lane++) bit[lane] = (uint64_t)1 << lane;
        for (; i + LANES <= last; i += LANES, bit <<= LANES) {
            const vec x = vload(row + i);
            vstore(features + i, (x - vload(shift + i)) * vload(scale + i));
            found |= (ivec)(x != x) & bit;
            overflow |= (ivec)(vfrom_bits(vbits(x) << 1 >> 1) > DBL_MAX);
        }
        UNROLL for (int lane = 0; lane < LANES; lane++) {
            word |= found[lane];
            infinite |= (int)overflow[lane];
        }
#endif
        for (; i < last; i++) {
            features[i] = (row[i] - shift[i]) * scale[i];
            word |= (uint64_t)(row[i] != row[i]) << (i - first);
            infinite |= fabs(row[i]) > DBL_MAX;
        }
        holes[first / 64] = word;
    }
    return infinite;
}
