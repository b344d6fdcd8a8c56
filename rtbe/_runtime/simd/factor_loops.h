/* The part of completion_loops.h that works out a mask. */

#define TALL (PARTS == 1 ? 8 : 4) /* the rows of a tile that is one panel wide */
#define WIDE (PARTS == 1 ? 3 : 1) /* the panels of a tile that is four rows tall */
#ifdef __GNUC__ /* else GCC spends a register on each of the pointer's offsets */
#define KEEP_POINTER(pointer) __asm__("" : "+r"(pointer))
#else
#define KEEP_POINTER(pointer)
#endif

INLINE void NAME(gram_fixed)(const double *lines, const ptrdiff_t rank, const int *index, ptrdiff_t count,
                             const double *weights, const double *start, double sign, double *out) {
    const int mirrors = count > 3; /* else a tile is quicker to sum than to copy */
    for (ptrdiff_t top = 0; top < rank; top += TALL)
        for (ptrdiff_t left = mirrors ? top / PANEL * PANEL : 0; left < rank; left += PANEL) {
            vec tile[TALL][PARTS];
            EACH(row, TALL) EACH_PART tile[row][part] = vsplat(0);
            for (ptrdiff_t i = 0; i < count; i++) {
                const double *line = lines + index[i] * rank, *down = line + top;
                KEEP_POINTER(down);
                vec across[PARTS];
                EACH_PART across[part] = vload(AT(line + left)) * weights[index[i]];
                EACH(row, TALL) EACH_PART tile[row][part] += across[part] * down[row];
            }
            EACH(row, TALL) EACH_PART {
                const ptrdiff_t at = (top + row) * rank + left;
                vstore(AT(out + at), (start ? vload(AT(start + at)) : vsplat(0)) + tile[row][part] * sign);
            }
        }
    for (ptrdiff_t top = PANEL; mirrors && top < rank; top += LANES)
        for (ptrdiff_t left = 0; left < top / PANEL * PANEL; left += LANES) {
            vec block[LANES];
            EACH(row, LANES) block[row] = vload(out + (left + row) * rank + top);
            vtranspose(block);
            EACH(row, LANES) vstore(out + (top + row) * rank + left, block[row]);
        }
}

static void NAME(gram)(const double *lines, int rank, const int *index, int count, const double *weights,
                       const double *start, double sign, double *out) {
    AT_FIXED(rank, NAME(gram_fixed)(lines, fixed, index, count, weights, start, sign, out))
}

static void NAME(select)(const double *matrix, ptrdiff_t stride, const int *index, factored *system) {
    const ptrdiff_t size = system->size, width = system->width;
    for (ptrdiff_t left = 0; left < width; left += PANEL) {
        ptrdiff_t columns[PANEL];
        EACH(j, PANEL) columns[j] = index[left + j];
        for (ptrdiff_t row = 0; row < size; row++) {
            const double *line = matrix + index[row] * stride;
            KEEP_POINTER(line);
            EACH(j, PANEL) system->matrix[row * width + left + j] = line[columns[j]];
        }
    }
}

/* One row of Gaussian elimination on [matrix | I]. The two triangles that result share a row, whose
 * diagonal holds the pivot plus 1; `matrix` takes that row, and `shares` the same over the pivot. */
INLINE double NAME(eliminate)(factored *system, const ptrdiff_t width, ptrdiff_t row) {
    static const double places[MAX_RANK] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,
                                            16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31};
    double *line = system->matrix + row * width, pivot = line[row];
    vec sums[MAX_RANK / LANES];
    EACH(j, width / LANES) sums[j] = vload(line + j * LANES);
    for (ptrdiff_t above = 0; above < row; above++) {
        const double *other = system->matrix + above * width, share = system->shares[above * width + row];
        pivot -= share * other[row];
        EACH(j, width / LANES) sums[j] -= vload(other + j * LANES) * share;
    }
    const double weight = system->weights[row] = 1 / pivot;
    EACH(j, width / LANES) {
        const vec place = vload(places + j * LANES), here = vsplat(places[row]), zero = vsplat(0);
        const vec unit = vif_greater(place, here, zero, vif_greater(here, place, zero, vsplat(1)));
        vstore(line + j * LANES, sums[j] + unit);
        vstore(system->shares + row * width + j * LANES, sums[j] * weight);
        vstore(system->lower + row * width + j * LANES, vif_greater(here, place, sums[j], unit));
    }
    return pivot;
}

/* The systems take turns, since each row waits for a division in the last. */
INLINE void NAME(factor_fixed)(factored *systems, int count, const int width) {
    double products[TOGETHER][2];
    const int size = systems->size;
    for (int i = 0; i < count; i++) products[i][0] = products[i][1] = 1; /* two, so that neither overflows */
    for (int row = 0; row < size; row++)
        for (int i = 0; i < count; i++) products[i][row / 16] *= NAME(eliminate)(systems + i, width, row);
    for (int i = 0; i < count; i++) {
        systems[i].log_determinant = log(products[i][0]) + (size > 16 ? log(products[i][1]) : 0);
        for (int row = size; row < width; row++) {
            systems[i].weights[row] = 0;
            EACH(j, width / LANES) vstore(systems[i].lower + row * width + j * LANES, vsplat(0));
        }
    }
}

static void NAME(factor)(factored *systems, int count) {
    AT_FIXED(systems->width, NAME(factor_fixed)(systems, count, fixed))
}

/* Four rows of `lower`, from `top`, times the selected coordinates of some panels. */
INLINE void NAME(solve_tile)(const factored *system, ptrdiff_t top, const double *panels, ptrdiff_t depth,
                             const int *index, const int n_panels, vec tile[4][WIDE * PARTS]) {
    const ptrdiff_t width = system->width;
    const double *lower = system->lower + top * width;
    vec across[WIDE * PARTS];
#define EACH_VECTOR EACH(j, n_panels * PARTS)
#define LOAD(k) vload(panels + (j / PARTS * depth + index[k]) * PANEL + j % PARTS * LANES)
    EACH(row, 4) EACH_VECTOR tile[row][j] = LOAD(top + row);
    UNROLL for (int row = 3; row > 0; row--) /* from the bottom, so that those above are still untouched */
        EACH(k, row) EACH_VECTOR tile[row][j] += tile[k][j] * lower[row * width + top + k];
    for (ptrdiff_t k = 0; k < top; k++) {
        EACH_VECTOR across[j] = LOAD(k);
        EACH(row, 4) EACH_VECTOR tile[row][j] += across[j] * lower[row * width + k];
    }
#undef LOAD
}

INLINE void NAME(some_forms)(const factored *system, const double *panels, ptrdiff_t depth, const int *index,
                             const int n_panels, const double *start, double *out) {
    vec totals[WIDE * PARTS], tile[4][WIDE * PARTS];
    EACH_VECTOR totals[j] = vload(start + j * LANES);
    for (ptrdiff_t top = 0; top < system->size; top += 4) {
        NAME(solve_tile)(system, top, panels, depth, index, n_panels, tile);
        EACH(row, 4) EACH_VECTOR totals[j] -= tile[row][j] * system->weights[top + row] * tile[row][j];
    }
    EACH_VECTOR vstore(out + j * LANES, totals[j]);
}

INLINE void NAME(some_solutions)(const factored *system, const double *panels, ptrdiff_t depth, const int *index,
                                 const int n_panels, ptrdiff_t stride, double *out) {
    vec tile[4][WIDE * PARTS];
    for (ptrdiff_t top = 0; top < system->size; top += 4) {
        NAME(solve_tile)(system, top, panels, depth, index, n_panels, tile);
        EACH(row, 4) EACH_VECTOR vstore(out + (top + row) * stride + j * LANES, tile[row][j]);
    }
}

/* Runs `statement` on `some` panels from `first`, till all are done. One alone is too few to be quick. */
#define IN_TILES(n_panels, statement)                                                    \
    for (ptrdiff_t first = 0, left; (left = (n_panels) - first) > 0;) {                  \
        if (WIDE == 1 || left == 1) { const int some = 1; statement; first += some; }    \
        else if (left == 2 || left == 4) { const int some = WIDE > 1 ? 2 : 1; statement; first += some; } \
        else { const int some = WIDE; statement; first += some; }                        \
    }

static void NAME(subtract_forms)(const factored *system, const double *panels, ptrdiff_t depth, const int *index,
                                 ptrdiff_t n_panels, const double *start, double *out) {
    IN_TILES(n_panels, NAME(some_forms)(system, panels + first * depth * PANEL, depth, index, some,
                                        start + first * PANEL, out + first * PANEL))
}

static void NAME(solve)(const factored *system, const double *panels, ptrdiff_t depth, const int *index,
                        ptrdiff_t n_panels, double *out) {
    IN_TILES(n_panels, NAME(some_solutions)(system, panels + first * depth * PANEL, depth, index, some,
                                            n_panels * PANEL, out + first * PANEL))
}

#undef KEEP_POINTER
#undef TALL
#undef WIDE
#undef EACH_VECTOR
#undef IN_TILES
