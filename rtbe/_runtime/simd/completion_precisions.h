/* The loops that completion.h declares, for one level. */
#define PARTS (PANEL / LANES)
#define EACH(name, count) UNROLL for (int name = 0; name < (count); name++)
#define EACH_PART EACH(part, PARTS)
#define AT(panel) ((panel) + part * LANES)
/* Runs `statement` with a count from 1 to 4 as the constant `fixed`, so that its sums stay in registers. */
#define AT_FIXED(count, statement)                     \
    switch (count) {                                   \
    case 1: { const int fixed = 1; statement; } break; \
    case 2: { const int fixed = 2; statement; } break; \
    case 3: { const int fixed = 3; statement; } break; \
    default: { const int fixed = 4; statement; }       \
    }
#ifdef __GNUC__ /* else GCC spends a register on each of the pointer's offsets */
#define KEEP_POINTER(pointer) __asm__("" : "+r"(pointer))
#else
#define KEEP_POINTER(pointer)
#endif

#define REAL_BITS 64
#define VARIANT full
#include "completion_loops.h"

static void NAME(interpolate)(const double *values, const int *index, int count, const double *all_knots,
                              const double *all_results, double *out) {
    for (int i = 0; i < count; i++) {
        const ptrdiff_t feature = index[i];
        const double *knots = all_knots + feature * KNOTS, *results = all_results + feature * KNOTS;
        double value = values[feature];
        value = value > knots[0] ? value : knots[0];
        value = value < knots[KNOTS - 1] ? value : knots[KNOTS - 1];
        /* Counting, since a search's branches cannot be predicted. The last knot is never below. */
        int low = -(knots[0] < value);
        EACH(panel, KNOTS / PANEL) EACH_PART low += vcount_greater(vsplat(value), vload(AT(knots + panel * PANEL)));
        const double gap = knots[low + 1] - knots[low] + 1e-300;
        out[feature] = results[low] + (value - knots[low]) / gap * (results[low + 1] - results[low]);
    }
}

INLINE void NAME(transform_fixed)(const double *matrix, const int rank, const double *point, double *out) {
    vec total[MAX_RANK / LANES];
    NAME(sum_lines)(matrix, rank, NULL, rank, point, total);
    EACH(j, rank / LANES) vstore(out + j * LANES, total[j]);
}

static void NAME(transform)(const double *matrix, int rank, const double *point, double *out) {
    AT_FIXED(rank / PANEL, NAME(transform_fixed)(matrix, fixed * PANEL, point, out))
}

static const drawing_loops AT_LEVEL(drawing) = {NAME(interpolate), NAME(transform)};
#undef REAL_BITS
#undef VARIANT

#if VECTOR_BYTES < 64
#define REAL_BITS 32
#define VARIANT single
#include "completion_loops.h"
#undef REAL_BITS
#undef VARIANT
#endif
