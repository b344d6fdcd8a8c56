/* The loops declared in completion.h, for one level: here those for a row. */
#undef REAL_BITS
#undef VARIANT
#define REAL_BITS 64
#define VARIANT completion
#include "vector.h"

#define PARTS (PANEL / LANES)
#define EACH(name, count) UNROLL for (int name = 0; name < (count); name++)
#define EACH_PART EACH(part, PARTS)
#define AT(panel) ((panel) + part * LANES)
/* With the rank a constant, a whole line of sums stays in registers. */
#define AT_FIXED(rank, statement)                            \
    switch ((rank) / PANEL) {                                \
    case 1: { const int fixed = PANEL; statement; } break;     \
    case 2: { const int fixed = 2 * PANEL; statement; } break; \
    case 3: { const int fixed = 3 * PANEL; statement; } break; \
    default: { const int fixed = MAX_RANK; statement; }        \
    }
/* It takes about eight independent sums to keep the multipliers busy. */
#define WAYS(vectors) ((vectors) <= 2 ? 4 : (vectors) <= 6 ? 2 : 1)

#include "factor_loops.h"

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

INLINE double NAME(panel_sum)(const vec *parts) {
    vec total = parts[0];
    UNROLL for (int part = 1; part < PARTS; part++) total += parts[part];
    return vsum(total);
}

static double NAME(deviations)(const double *values, const double *mean, const double *precisions,
                               ptrdiff_t size, double *amounts) {
    vec total[PARTS];
    EACH_PART total[part] = vsplat(0);
    for (ptrdiff_t i = 0; i < size; i += PANEL)
        EACH_PART {
            const vec value = vload(AT(values + i));
            const vec deviation = vif_greater(value, vsplat(-INFINITY), value - vload(AT(mean + i)), vsplat(0));
            const vec amount = deviation * vload(AT(precisions + i));
            vstore(AT(amounts + i), amount);
            total[part] += amount * deviation;
        }
    return NAME(panel_sum)(total);
}

/* With no `index`, the first `count` lines. */
INLINE void NAME(sum_lines)(const double *lines, const int rank, const int *index, const int count,
                            const double *amounts, vec *total) {
    const int vectors = rank / LANES, ways = WAYS(vectors);
    vec sums[4][MAX_RANK / LANES];
    EACH(way, ways) EACH(j, vectors) sums[way][j] = vsplat(0);
    const ptrdiff_t whole = count / ways * ways;
    for (ptrdiff_t i = 0; i < whole; i += ways)
        EACH(way, ways) {
            const ptrdiff_t line = index ? index[i + way] : i + way;
            EACH(j, vectors) sums[way][j] += vload(lines + line * rank + j * LANES) * amounts[line];
        }
    for (ptrdiff_t i = whole; i < count; i++) {
        const ptrdiff_t line = index ? index[i] : i;
        EACH(j, vectors) sums[0][j] += vload(lines + line * rank + j * LANES) * amounts[line];
    }
    EACH(j, vectors)
        total[j] = ways == 1   ? sums[0][j]
                   : ways == 2 ? sums[0][j] + sums[1][j]
                               : (sums[0][j] + sums[1][j]) + (sums[2][j] + sums[3][j]);
}

INLINE void NAME(combine_fixed)(const double *lines, const int rank, const int *index, int count,
                                const double *amounts, double *out) {
    vec total[MAX_RANK / LANES];
    NAME(sum_lines)(lines, rank, index, count, amounts, total);
    EACH(j, rank / LANES) vstore(out + j * LANES, total[j]);
}

static void NAME(combine)(const double *lines, int rank, const int *index, int count, const double *amounts,
                          double *out) {
    if (index) /* always, and now the loop need not ask */
        AT_FIXED(rank, NAME(combine_fixed)(lines, fixed, index, count, amounts, out))
}

INLINE double NAME(transform_fixed)(const double *matrix, const int rank, const double *point, double *out) {
    vec total[MAX_RANK / LANES], product = vsplat(0);
    NAME(sum_lines)(matrix, rank, NULL, rank, point, total);
    EACH(j, rank / LANES) {
        product += total[j] * vload(point + j * LANES);
        vstore(out + j * LANES, total[j]);
    }
    return vsum(product);
}

static double NAME(transform)(const double *matrix, int rank, const double *point, double *out) {
    AT_FIXED(rank, return NAME(transform_fixed)(matrix, fixed, point, out))
}

INLINE void NAME(add_products_fixed)(const double *lines, const int rank, const int *index, int count,
                                     const double *point, const double *shift, const double *start, double *out) {
    vec held[MAX_RANK / LANES];
    EACH(j, rank / LANES) held[j] = vload(point + j * LANES) + vload(shift + j * LANES);
    for (int i = 0; i < count; i++) {
        const ptrdiff_t line = index[i];
        vec total = vload(lines + line * rank) * held[0];
        UNROLL for (int j = 1; j < rank / LANES; j++) total += vload(lines + line * rank + j * LANES) * held[j];
        out[line] = start[line] + vsum(total);
    }
}

static void NAME(add_products)(const double *lines, int rank, const int *index, int count,
                               const double *point, const double *shift, const double *start, double *out) {
    AT_FIXED(rank, NAME(add_products_fixed)(lines, fixed, index, count, point, shift, start, out))
}

INLINE double NAME(distances_fixed)(const double *__restrict panels, const int rank, ptrdiff_t n_panels,
                                    const double *__restrict point, const double *offsets, double start,
                                    double least, double *__restrict out) {
    vec smallest = vsplat(INFINITY);
    for (; n_panels--; panels += rank * PANEL, offsets += PANEL, out += PANEL) {
        vec sums[2][PARTS];
        EACH(way, 2) EACH_PART sums[way][part] = vsplat(0);
        EACH(i, rank / 2) EACH(way, 2) EACH_PART
            sums[way][part] += vload(AT(panels + (2 * i + way) * PANEL)) * point[2 * i + way];
        EACH_PART {
            const vec product = sums[0][part] + sums[1][part];
            const vec distance = vmax(vload(AT(offsets)) + start - 2 * product, vsplat(least));
            vstore(AT(out), distance);
            smallest = vmin(distance, smallest);
        }
    }
    return vleast(smallest);
}

static double NAME(distances)(const double *panels, int rank, ptrdiff_t n_panels, const double *point,
                              const double *offsets, double start, double least, double *out) {
    AT_FIXED(rank, return NAME(distances_fixed)(panels, fixed, n_panels, point, offsets, start, least, out))
}

INLINE void NAME(some_powers)(double *values, const double *masses, const double *others, const int vectors,
                              double nearest, double least, int power, vec *totals) {
    vec base[4], result[4];
    EACH(j, vectors) {
        base[j] = vmax(nearest / vload(values + j * LANES), vsplat(least));
        result[j] = vload(masses + j * LANES) * (power & 1 ? base[j] : vsplat(1));
    }
    while (power >>= 1) {
        EACH(j, vectors) base[j] *= base[j];
        if (power & 1) EACH(j, vectors) result[j] *= base[j];
    }
    EACH(j, vectors) {
        vstore(values + j * LANES, result[j]);
        totals[0] += result[j];
        totals[1] += result[j] * vload(others + j * LANES);
    }
}

static double NAME(powers)(double *values, const double *masses, const double *others, ptrdiff_t n_panels,
                           double nearest, double least, int power, double *product) {
    const ptrdiff_t size = n_panels * PANEL;
    ptrdiff_t i = 0;
    vec totals[2] = {vsplat(0), vsplat(0)};
#define SOME(vectors)                                                                                     \
    for (; i + vectors * LANES <= size; i += vectors * LANES)                                             \
        NAME(some_powers)(values + i, masses + i, others + i, vectors, nearest, least, power, totals);
    SOME(4) SOME(2) SOME(1)
#undef SOME
    *product = vsum(totals[1]);
    return vsum(totals[0]);
}

static void NAME(weighted_sum)(const double *panels, int rank, ptrdiff_t n_panels, const double *weights,
                               double scale, double *out) {
    for (int top = 0; top < rank; top += PANEL) {
        vec sums[PANEL];
        EACH(row, PANEL) sums[row] = vsplat(0);
        for (ptrdiff_t panel = 0; panel < n_panels; panel++)
            EACH_PART EACH(row, PANEL)
                sums[row] += vload(AT(panels + (panel * rank + top + row) * PANEL)) * vload(AT(weights + panel * PANEL));
        EACH_PART vstore(AT(out + top), vsums(AT(sums)) * scale);
    }
}

static const completion_loops AT_LEVEL(table) = {
    NAME(gram),        NAME(select),     NAME(factor),       NAME(subtract_forms), NAME(solve),
    NAME(interpolate), NAME(deviations), NAME(combine),      NAME(transform),      NAME(add_products),
    NAME(distances),   NAME(powers),     NAME(weighted_sum),
};

#undef PARTS
#undef EACH
#undef EACH_PART
#undef AT
#undef AT_FIXED
#undef WAYS
