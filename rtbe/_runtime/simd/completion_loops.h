/* The loops declared in completion.h, for one level. A tile is four rows of a panel's width. */
#undef REAL_BITS
#undef VARIANT
#define REAL_BITS 64
#define VARIANT completion
#include "vector.h"

#define PARTS (PANEL / LANES)
#define EACH_PART UNROLL for (int part = 0; part < PARTS; part++)
#define EACH_ROW UNROLL for (int row = 0; row < 4; row++)
#define AT(panel) ((panel) + part * LANES)

static void NAME(gram)(const double *lines, int rank, const int *index, int count, const double *weights,
                       double *out) {
    for (int top = 0; top < rank; top += 4)
        for (int left = top / PANEL * PANEL; left < rank; left += PANEL) {
            vec tile[4][PARTS];
            EACH_ROW EACH_PART tile[row][part] = vsplat(0);
            for (int i = 0; i < count; i++) {
                const double *line = lines + (ptrdiff_t)index[i] * rank;
                const double weight = weights[index[i]];
                vec across[PARTS];
                EACH_PART across[part] = vload(AT(line + left)) * weight;
                EACH_ROW EACH_PART tile[row][part] += across[part] * line[top + row];
            }
            EACH_ROW EACH_PART vstore(AT(out + (top + row) * rank + left), tile[row][part]);
        }
    for (int row = PANEL; row < rank; row++)
        for (int column = 0; column < row / PANEL * PANEL; column++)
            out[row * rank + column] = out[column * rank + row];
}

/* Gauss-Jordan elimination. The pivot's row stays in registers, since `rank` is a constant here. */
INLINE double NAME(invert_fixed)(double *matrix, const int rank) {
    double log_determinant = 0, product = 1;
    for (int step = 0; step < rank; step++) {
        double *pivot_row = matrix + step * rank;
        const double pivot = pivot_row[step], inverse = 1 / pivot;
        double unit[MAX_RANK] = {0};
        vec scaled[MAX_RANK / LANES];
        /* With 1 added at the pivot, the same update also turns its column into the inverse's. */
        unit[step] = 1;
        UNROLL for (int i = 0; i < rank / LANES; i++)
            scaled[i] = (vload(pivot_row + i * LANES) + vload(unit + i * LANES)) * inverse;
        for (int row = 0; row < rank; row++) {
            double *line = matrix + row * rank;
            const double amount = line[step];
            UNROLL for (int i = 0; i < rank / LANES; i++)
                vstore(line + i * LANES, vload(line + i * LANES) - scaled[i] * amount);
        }
        UNROLL for (int i = 0; i < rank / LANES; i++)
            vstore(pivot_row + i * LANES, scaled[i] - vload(unit + i * LANES));
        product *= pivot;
        if (step % PANEL == PANEL - 1) {
            log_determinant += log(product);
            product = 1;
        }
    }
    return log_determinant;
}

static double NAME(invert)(double *matrix, int rank) {
    switch (rank / PANEL) {
    case 1: return NAME(invert_fixed)(matrix, PANEL);
    case 2: return NAME(invert_fixed)(matrix, 2 * PANEL);
    case 3: return NAME(invert_fixed)(matrix, 3 * PANEL);
    default: return NAME(invert_fixed)(matrix, MAX_RANK);
    }
}

static void NAME(quadratic_forms)(const double *panels, int rank, ptrdiff_t n_panels, const double *matrix,
                                  double *out) {
    for (; n_panels--; panels += rank * PANEL, out += PANEL) {
        vec total[PARTS];
        EACH_PART total[part] = vsplat(0);
        for (int top = 0; top < rank; top += 4) {
            vec tile[4][PARTS];
            EACH_ROW EACH_PART tile[row][part] = vsplat(0);
            /* What lies left of the diagonal tile counts twice, for its mirror image. */
            for (int i = 0; i < top; i++)
                EACH_ROW EACH_PART
                    tile[row][part] += vload(AT(panels + i * PANEL)) * matrix[i * rank + top + row];
            EACH_ROW EACH_PART
                tile[row][part] = 2 * tile[row][part] - vload(AT(panels + (top + row) * PANEL));
            for (int i = top; i < top + 4; i++)
                EACH_ROW EACH_PART
                    tile[row][part] += vload(AT(panels + i * PANEL)) * matrix[i * rank + top + row];
            EACH_ROW EACH_PART total[part] -= tile[row][part] * vload(AT(panels + (top + row) * PANEL));
        }
        EACH_PART vstore(AT(out), total[part]);
    }
}

INLINE void NAME(combine_fixed)(const double *lines, const int rank, const int *index, int count,
                                const double *amounts, double *out) {
    vec total[MAX_RANK / LANES];
    UNROLL for (int j = 0; j < rank / LANES; j++) total[j] = vsplat(0);
    for (int i = 0; i < count; i++) {
        const double *line = lines + (ptrdiff_t)index[i] * rank;
        UNROLL for (int j = 0; j < rank / LANES; j++) total[j] += vload(line + j * LANES) * amounts[i];
    }
    UNROLL for (int j = 0; j < rank / LANES; j++) vstore(out + j * LANES, total[j]);
}

static void NAME(combine)(const double *lines, int rank, const int *index, int count, const double *amounts,
                          double *out) {
    switch (rank / PANEL) {
    case 1: NAME(combine_fixed)(lines, PANEL, index, count, amounts, out); break;
    case 2: NAME(combine_fixed)(lines, 2 * PANEL, index, count, amounts, out); break;
    case 3: NAME(combine_fixed)(lines, 3 * PANEL, index, count, amounts, out); break;
    default: NAME(combine_fixed)(lines, MAX_RANK, index, count, amounts, out);
    }
}

INLINE double NAME(panel_sum)(const vec *parts) {
    vec total = parts[0];
    UNROLL for (int part = 1; part < PARTS; part++) total += parts[part];
    return vsum(total);
}

static void NAME(add_products)(const double *lines, int rank, const int *index, int count,
                               const double *point, double *out) {
    for (int i = 0; i < count; i++) {
        const double *line = lines + (ptrdiff_t)index[i] * rank;
        vec total[PARTS];
        EACH_PART total[part] = vsplat(0);
        for (int left = 0; left < rank; left += PANEL)
            EACH_PART total[part] += vload(AT(line + left)) * vload(AT(point + left));
        out[index[i]] += NAME(panel_sum)(total);
    }
}

static double NAME(distances)(const double *panels, int rank, ptrdiff_t n_panels, const double *point,
                              const double *offsets, double start, double least, double *out) {
    vec smallest = vsplat(INFINITY);
    for (; n_panels--; offsets += PANEL, out += PANEL) {
        vec tile[4][PARTS];
        EACH_ROW EACH_PART tile[row][part] = vsplat(0);
        for (int top = 0; top < rank; top += 4, panels += 4 * PANEL)
            EACH_ROW EACH_PART tile[row][part] += vload(AT(panels + row * PANEL)) * point[top + row];
        EACH_PART {
            const vec product = (tile[0][part] + tile[1][part]) + (tile[2][part] + tile[3][part]);
            const vec distance = vmax(vload(AT(offsets)) + start - 2 * product, vsplat(least));
            vstore(AT(out), distance);
            smallest = vmin(distance, smallest);
        }
    }
    double lanes[LANES], result = INFINITY;
    vstore(lanes, smallest);
    for (int lane = 0; lane < LANES; lane++) result = lanes[lane] < result ? lanes[lane] : result;
    return result;
}

static double NAME(powers)(double *values, ptrdiff_t n_panels, double nearest, double least, int power) {
    int highest_bit = 1;
    while (highest_bit <= power / 2) highest_bit *= 2;
    vec total[PARTS];
    EACH_PART total[part] = vsplat(0);
    for (; n_panels--; values += PANEL) {
        vec base[PARTS], result[PARTS];
        EACH_PART result[part] = base[part] = vmax(nearest / vload(AT(values)), vsplat(least));
        for (int bit = highest_bit / 2; bit; bit /= 2) {
            EACH_PART result[part] *= result[part];
            if (power & bit) {
                EACH_PART result[part] *= base[part];
            }
        }
        EACH_PART {
            vstore(AT(values), result[part]);
            total[part] += result[part];
        }
    }
    return NAME(panel_sum)(total);
}

static void NAME(weighted_sum)(const double *panels, int rank, ptrdiff_t n_panels, const double *weights,
                               double *out) {
    for (int top = 0; top < rank; top += 4) {
        vec tile[4][PARTS];
        EACH_ROW EACH_PART tile[row][part] = vsplat(0);
        for (ptrdiff_t panel = 0; panel < n_panels; panel++)
            EACH_ROW EACH_PART tile[row][part] +=
                vload(AT(panels + (panel * rank + top + row) * PANEL)) * vload(AT(weights + panel * PANEL));
        EACH_ROW out[top + row] = NAME(panel_sum)(tile[row]);
    }
}

static const completion_loops AT_LEVEL(table) = {
    NAME(gram),         NAME(invert),    NAME(quadratic_forms), NAME(combine),
    NAME(add_products), NAME(distances), NAME(powers),          NAME(weighted_sum),
};

#undef PARTS
#undef EACH_PART
#undef EACH_ROW
#undef AT
