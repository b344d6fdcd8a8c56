/* The loops that kernel.h declares, for one level and precision. */
#include "vector.h"

#define BLOCK (2048 / REAL_BITS)                        /* slots in a block: four cache lines */
#define PASS (BLOCK / LANES < 8 ? BLOCK / LANES : 8)    /* vectors summed at once for one row */
#define STRIP (REGISTERS / 4)                           /* with three row vectors, fills the registers */
#define GROUP (3 * LANES)

/* Two vectors of 16-bit values share one of words, since a shift is quicker than widening. */
INLINE vec NAME(load_half)(const void *words, const int is_high) {
    ivec bits;
    memcpy(&bits, words, sizeof bits);
    bits = is_high ? bits & 0xFFFF0000 : bits << 16;
#if VECTOR_BYTES
    return __builtin_convertvector((__typeof__(bits > 0))bits, vec); /* a comparison's lanes are signed */
#else
    return (real)(int32_t)bits;
#endif
}

INLINE real NAME(step)(const feature_selection *selection, ptrdiff_t feature) {
    return sizeof(stored) == sizeof(int16_t) ? selection->steps[feature] : 1;
}

/* Vector `v` of a feature's line. */
INLINE vec NAME(load_stored)(const stored *line, const int v, real step) {
    const stored *from = line + v * LANES;
    if (sizeof(stored) == sizeof(real)) return vload((const real *)from);
    if (sizeof(stored) == sizeof(int16_t)) return NAME(load_half)(from - v % 2 * LANES, v % 2) * step;
#if defined(RTBE_X86) && REAL_BITS == 64 && VECTOR_BYTES == 64 && !defined(RTBE_EMULATE_AVX512)
    return _mm512_cvtps_pd(_mm256_loadu_ps((const float *)from));
#elif defined(RTBE_X86) && REAL_BITS == 64 && VECTOR_BYTES == 32
    return _mm256_cvtps_pd(_mm_loadu_ps((const float *)from)); /* GCC splits the generic form in two */
#elif VECTOR_BYTES
    stored __attribute__((vector_size(LANES * sizeof(stored)))) narrow;
    memcpy(&narrow, from, sizeof narrow);
    return __builtin_convertvector(narrow, vec);
#else
    return *from;
#endif
}

INLINE vec NAME(term)(const int measure, vec x, vec s) {
    const vec gap = x - s, sum = x + s, zero = vsplat(0);
    if (measure == MEASURE_CHI_SQUARE) return vif_greater(vmax(sum, -sum), zero, gap / sum * gap, zero);
    return measure == MEASURE_LEAST ? vmin(x, s) : measure == MEASURE_DISTANCE ? gap * gap : x * s;
}

INLINE void NAME(compare_pass)(const stored *columns, const int vectors, const real *selected,
                               const feature_selection *selection, const int measure, const real *start, real *out) {
    const int *index = selection->index;
    vec sums[PASS];
    UNROLL for (int v = 0; v < vectors; v++) sums[v] = start ? vload(start + v * LANES) : vsplat(0);
    for (ptrdiff_t i = 0, count = selection->count; i < count; i++) {
        const stored *feature = columns + (ptrdiff_t)index[i] * BLOCK;
        const vec x = vsplat(selected[i]);
        const real step = measure == MEASURE_PRODUCT ? 1 : NAME(step)(selection, index[i]); /* else it is in x */
        UNROLL for (int v = 0; v < vectors; v++) sums[v] += NAME(term)(measure, x, NAME(load_stored)(feature, v, step));
    }
    UNROLL for (int v = 0; v < vectors; v++) vstore(out + v * LANES, sums[v]);
}

INLINE void NAME(compare_slots)(const stored *blocks, ptrdiff_t n_features, ptrdiff_t n_slots, const real *selected,
                                const feature_selection *selection, const int measure, const real *start, real *out) {
    for (ptrdiff_t slot = 0; slot < n_slots; slot += PASS * LANES) {
        const stored *columns = blocks + (slot - slot % BLOCK) * n_features + slot % BLOCK;
        const real *from = start ? start + slot : NULL;
#define SOME(vectors) NAME(compare_pass)(columns, vectors, selected, selection, measure, from, out + slot)
        if (n_slots - slot > PASS / 2 * LANES) SOME(PASS);
        else if (n_slots - slot > PASS / 4 * LANES) SOME(PASS / 2);
        else SOME(PASS / 4);
#undef SOME
    }
}

INLINE real NAME(square)(const real *values, ptrdiff_t count) {
    vec sums = vsplat(0);
    ptrdiff_t i = 0;
    for (; i + LANES <= count; i += LANES) sums += vload(values + i) * vload(values + i);
    real total = vsum(sums);
    for (; i < count; i++) total += values[i] * values[i];
    return total;
}

static void NAME(compare_row)(const void *blocks, ptrdiff_t n_features, ptrdiff_t n_slots, const double *row,
                              const feature_selection *selection, void *room, const void *start, void *out) {
    const int *index = selection->index;
    const double *centre = selection->centre;
    const ptrdiff_t count = selection->count;
    real *selected = room;
    if (count == n_features) /* the same, but in vectors */
        for (ptrdiff_t i = 0; i < count; i++) selected[i] = (real)(row[i] - centre[i]);
    else
        for (ptrdiff_t i = 0; i < count; i++) selected[i] = (real)(row[index[i]] - centre[index[i]]);
    int measure = selection->measure;
    real square = 0;
    /* Widening leaves no time for a subtraction, so this takes a tile's way to a distance. */
    const int expands = sizeof(stored) == sizeof(int16_t) && selection->norms && count == n_features && !start;
    if (expands) {
        measure = MEASURE_PRODUCT, start = selection->norms, square = NAME(square)(selected, count);
        for (ptrdiff_t i = 0; i < count; i++) selected[i] *= -2 * NAME(step)(selection, i);
    } else if (sizeof(stored) == sizeof(int16_t) && measure == MEASURE_PRODUCT) {
        for (ptrdiff_t i = 0; i < count; i++) selected[i] *= NAME(step)(selection, index[i]);
    }
#define BY(measure) NAME(compare_slots)(blocks, n_features, n_slots, selected, selection, measure, start, out)
    switch (measure) { /* so that each has a loop of its own */
    case MEASURE_DISTANCE: BY(MEASURE_DISTANCE); break;
    case MEASURE_PRODUCT: BY(MEASURE_PRODUCT); break;
    case MEASURE_LEAST: BY(MEASURE_LEAST); break;
    default: BY(MEASURE_CHI_SQUARE);
    }
#undef BY
    for (real *to = out; expands && to < (real *)out + n_slots; to += LANES) vstore(to, vload(to) + square);
}

INLINE vec NAME(power)(vec base, int degree) {
    vec result = vsplat(1);
    for (; degree; degree >>= 1, base *= base)
        if (degree & 1) result *= base;
    return result;
}

INLINE vec NAME(tanh)(vec x) {
    const vec decay = vexp(vmax(x, -x) * (real)-2), size = (1 - decay) / (1 + decay);
    return vif_greater(x, vsplat(0), size, -size) + (x - x); /* an overflowed product must stay visible */
}

INLINE void NAME(gaussians)(const real *distances, const int vectors, double gamma, real *out) {
    vec x[4];
    UNROLL for (int v = 0; v < vectors; v++) x[v] = vload(distances + v * LANES);
    vexp_each(x, vectors, -gamma);
    UNROLL for (int v = 0; v < vectors; v++) vstore(out + v * LANES, x[v]);
}

static void NAME(apply)(const kernel_function *shared, const void *from, void *to, ptrdiff_t count) {
    const kernel_function copy = *shared, *function = &copy; /* which no store below can alias */
    const real *in = from, gamma = (real)function->gamma, coef0 = (real)function->coef0;
    real *out = to;
    const int degree = function->degree;
    ptrdiff_t i = 0;
    switch (function->kind) {
    case KERNEL_RBF:
        for (; i + 3 * LANES < count; i += 4 * LANES) NAME(gaussians)(in + i, 4, function->gamma, out + i);
        for (; i < count; i += LANES) NAME(gaussians)(in + i, 1, function->gamma, out + i);
        break;
    case KERNEL_POLYNOMIAL:
        for (; i < count; i += LANES) vstore(out + i, NAME(power)(vload(in + i) * gamma + coef0, degree));
        break;
    case KERNEL_SIGMOID:
        for (; i < count; i += LANES) vstore(out + i, NAME(tanh)(vload(in + i) * gamma + coef0));
        break;
    case KERNEL_CHI_SQUARE:
        for (; i < count; i += LANES)
            vstore(out + i, vexp(vmin(vsplat((real)LARGEST_EXPONENT), vload(in + i) * -gamma)));
        break;
    case KERNEL_INTERSECTION:
        for (; i < count; i += LANES) vstore(out + i, vload(in + i) * gamma);
        break;
    default:
        for (; i < count; i += LANES) vstore(out + i, vload(in + i));
    }
}

INLINE void NAME(add_some_dots)(const real *matrix, ptrdiff_t stride, const int n_rows, const real *vector,
                                ptrdiff_t count, const int *where, double *totals) {
    vec sums[LANES > 8 ? LANES : 8];
    real lanes[LANES];
    UNROLL for (size_t r = 0; r < sizeof sums / sizeof *sums; r++) sums[r] = vsplat(0);
    for (ptrdiff_t i = 0; i < count; i += LANES) {
        const vec x = vload(vector + i);
        UNROLL for (int r = 0; r < n_rows; r++) sums[r] += x * vload(matrix + r * stride + i);
    }
    UNROLL for (int r = 0; r < n_rows; r++) {
        if (n_rows > 1 && r % LANES == 0) vstore(lanes, vsums(sums + r));
        totals[where[r]] += n_rows > 1 ? lanes[r % LANES] : vsum(sums[r]);
    }
}

static void NAME(add_dots)(const void *matrix, ptrdiff_t stride, int n_rows, const void *vector,
                           ptrdiff_t count, const int *where, double *totals) {
    const real *rows = matrix;
    int r = 0;
    for (; r + 8 <= n_rows; r += 8)
        NAME(add_some_dots)(rows + r * stride, stride, 8, vector, count, where + r, totals);
#define REST(rest) \
    case rest: NAME(add_some_dots)(rows + r * stride, stride, rest, vector, count, where + r, totals); break;
    switch (n_rows - r) { REST(1) REST(2) REST(3) REST(4) REST(5) REST(6) REST(7) }
#undef REST
}

static void NAME(pack_rows)(const double *const *rows, int n_rows, int width,
                            const feature_selection *selection, void *tile, void *norms) {
    const int *index = selection->index, count = selection->count;
    for (int first = 0; first < width; first += LANES) {
        real *out = (real *)tile + (ptrdiff_t)(first - first % GROUP) * count + first % GROUP;
        const double *lane_rows[LANES];
        /* Spare lanes repeat the last row; nobody reads their results. */
        UNROLL for (int lane = 0; lane < LANES; lane++)
            lane_rows[lane] = rows[first + lane < n_rows ? first + lane : n_rows - 1];
        vec norm = vsplat(0);
        for (int i = 0; i < count; i++) {
            const int feature = index[i];
            const double centre = selection->centre[feature];
            real lanes[LANES];
            UNROLL for (int lane = 0; lane < LANES; lane++) lanes[lane] = (real)(lane_rows[lane][feature] - centre);
            const vec x = vload(lanes);
            norm += x * x;
            /* With the factor -2, a product plus both norms is the squared distance. */
            vstore(out + (ptrdiff_t)i * GROUP, selection->measure == MEASURE_DISTANCE ? x * (real)-2 : x);
        }
        vstore((real *)norms + first, selection->measure == MEASURE_DISTANCE ? norm : vsplat(0));
    }
}

static void NAME(pack_block)(const void *block, const feature_selection *selection, void *strips, void *norms) {
    const int *index = selection->index, count = selection->count;
    for (int first = 0; first < BLOCK; first += PASS * LANES) {
        vec sums[PASS];
        UNROLL for (int v = 0; v < PASS; v++) sums[v] = vsplat(0);
        for (int i = 0; i < count; i++) {
            const stored *feature = (const stored *)block + (ptrdiff_t)index[i] * BLOCK + first;
            UNROLL for (int v = 0; v < PASS; v++) {
                const vec s = NAME(load_stored)(feature, v, NAME(step)(selection, index[i]));
                sums[v] += s * s;
                UNROLL for (int lane = 0; lane < LANES; lane += STRIP) {
                    const int column = first + v * LANES + lane;
                    const ptrdiff_t strip = column - column % STRIP;
                    real *out = (real *)strips + strip * STRIP_LENGTH(count) + column % STRIP;
                    memcpy(out + (ptrdiff_t)i * STRIP, (const real *)&s + lane,
                           sizeof(real) * (LANES < STRIP ? LANES : STRIP));
                }
            }
        }
        UNROLL for (int v = 0; v < PASS; v++)
            vstore((real *)norms + first + v * LANES, selection->measure == MEASURE_DISTANCE ? sums[v] : vsplat(0));
    }
}

INLINE void NAME(compare_group)(const real *strip, const real *strip_norms, const real *group,
                                const real *row_norms, const int vectors, int count, int width, real *out) {
    vec sums[STRIP][3];
    UNROLL for (int c = 0; c < STRIP; c++)
        UNROLL for (int v = 0; v < vectors; v++) sums[c][v] = vload(row_norms + v * LANES) + strip_norms[c];
    for (int i = 0; i < count; i++, strip += STRIP, group += GROUP) {
        vec x[3];
        UNROLL for (int v = 0; v < vectors; v++) x[v] = vload(group + v * LANES);
        UNROLL for (int c = 0; c < STRIP; c++) {
            const vec s = vsplat(strip[c]);
            UNROLL for (int v = 0; v < vectors; v++) sums[c][v] += x[v] * s;
        }
    }
    UNROLL for (int c = 0; c < STRIP; c++)
        UNROLL for (int v = 0; v < vectors; v++) vstore(out + c * width + v * LANES, sums[c][v]);
}

static void NAME(compare_strip)(const void *strip, const void *strip_norms, const void *tile,
                                const void *row_norms, int width, const feature_selection *selection, void *to) {
    const int count = selection->count;
    for (int first = 0; first < width; first += GROUP) {
        const real *group = (const real *)tile + (ptrdiff_t)first * count, *norms = (const real *)row_norms + first;
        real *out = (real *)to + first;
        if (width - first >= GROUP) NAME(compare_group)(strip, strip_norms, group, norms, 3, count, width, out);
        else if (width - first > LANES) NAME(compare_group)(strip, strip_norms, group, norms, 2, count, width, out);
        else NAME(compare_group)(strip, strip_norms, group, norms, 1, count, width, out);
    }
}

static void NAME(add_weighted)(const void *values, int width, const void *weights, ptrdiff_t stride,
                               int n_weights, const int *where, void *totals) {
    for (int r = 0; r < n_weights; r++) {
        real *total = (real *)totals + (ptrdiff_t)where[r] * width;
        vec weight[STRIP];
        UNROLL for (int c = 0; c < STRIP; c++) weight[c] = vsplat(((const real *)weights)[r * stride + c]);
        for (int row = 0; row < width; row += LANES) {
            vec sum = weight[0] * vload((const real *)values + row); /* apart, so that the total rounds only once */
            UNROLL for (int c = 1; c < STRIP; c++) sum += weight[c] * vload((const real *)values + c * width + row);
            vstore(total + row, vload(total + row) + sum);
        }
    }
}

static const kernel_loops NAME(table) = {
    LANES, STRIP, BLOCK,
    NAME(compare_row), NAME(apply), NAME(add_dots),
    NAME(pack_rows), NAME(pack_block), NAME(compare_strip), NAME(add_weighted),
};

#undef BLOCK
#undef PASS
#undef STRIP
#undef GROUP
