/* The part of completion_loops.h that works out a mask, in one of two ways with the same result.
 *
 * By the factors, it factors M = I - V_h' V_h, where V_h is the holes' lines. Then M^-1 = B'B, with B the inverse of
 * M's root. By the holes, it factors their part K = I - V_h V_h' of the *leftovers* I - V V', which is smaller when
 * few are missing. Then M^-1 = I + B'B, with B the inverse of K's root times V_h.
 *
 * One factorisation is a chain of steps that wait for each other, so a bundle of classes takes them side by side. */

#define TALL (PARTS == 1 ? 8 : 4) /* the rows of a tile that is one panel wide */
#define WIDE (PARTS == 1 ? 3 : 1) /* the panels of a tile that is four rows tall */
#define FOUR_ROWS(top) ((top) * ((top) + 4) / 2) /* where those from `top` start, in a lower triangle */

/* A bundle of matrices, as  lower diag(scales)^-2 lower'. */
typedef struct {
    real lower[FOUR_ROWS(MAX_RANK)][LANES]; /* four rows at a time, column by column. Its diagonal is 1. */
    real scales[MAX_RANK][LANES];
    real matrix[MAX_RANK * MAX_RANK][LANES]; /* room for one that no table holds */
    real lines[MAX_RANK * MAX_RANK];
} NAME(factored);

/* How many holes there are, if the mask is worked out by them; else 0. */
INLINE int NAME(by_holes)(const mixture *model, const marginal *mask) {
    return model->leftovers && mask->n_present && mask->n_missing <= model->rank ? mask->n_missing : 0;
}

/* out = start + sign * (the sum of line line', over the selected lines), but for the tiles above the diagonal. */
static void NAME(gram)(const real *lines, ptrdiff_t rank, const int *index, ptrdiff_t count, const real *start,
                       real sign, real *out) {
    for (ptrdiff_t top = 0; top < rank; top += TALL)
        for (ptrdiff_t left = 0; left <= top; left += PANEL) {
            vec tile[TALL][PARTS];
            EACH(row, TALL) EACH_PART tile[row][part] = vsplat(0);
            for (ptrdiff_t i = 0; i < count; i++) {
                const real *line = lines + index[i] * rank, *down = line + top;
                KEEP_POINTER(down);
                EACH(row, TALL) EACH_PART tile[row][part] += vload(AT(line + left)) * down[row];
            }
            EACH(row, TALL) EACH_PART {
                const ptrdiff_t at = (top + row) * rank + left;
                vstore(AT(out + at), (start ? vload(AT(start + at)) : vsplat(0)) + tile[row][part] * sign);
            }
        }
}

/* Eliminates some rows from `top`, and returns the product of their pivots. `scales` holds the pivots' inverses. */
INLINE vec NAME(factor_rows)(const real *matrices, ptrdiff_t stride, const int *index, ptrdiff_t top,
                             const int n_rows, NAME(factored) *system) {
    const real least = REAL_BITS == 64 ? (real)1e-16 : (real)1e-7; /* a smaller pivot is all rounding */
    real(*lower)[LANES] = system->lower + FOUR_ROWS(top);
    const real *lines[4];
    vec product = vsplat(1), unscaled[MAX_RANK][4], corner[4][4];
    EACH(row, n_rows) lines[row] = matrices + index[top + row] * stride * LANES;
    EACH(row, n_rows) EACH(k, row + 1) corner[row][k] = vload(lines[row] + (ptrdiff_t)index[top + k] * LANES);
    for (ptrdiff_t k = 0; k < top; k++) {
        const real *above = system->lower[FOUR_ROWS(k & ~3) + (k & 3)];
        vec sums[4];
        EACH(row, n_rows) sums[row] = vload(lines[row] + (ptrdiff_t)index[k] * LANES);
        for (ptrdiff_t j = 0; j < k; j++) EACH(row, n_rows) sums[row] -= unscaled[j][row] * vload(above + 4 * j * LANES);
        EACH(row, n_rows) {
            unscaled[k][row] = sums[row];
            vstore(lower[4 * k + row], sums[row] * vload(system->scales[k]));
        }
    }
    for (ptrdiff_t j = 0; j < top; j++)
        EACH(row, n_rows) EACH(k, row + 1) corner[row][k] -= unscaled[j][row] * vload(lower[4 * j + k]);
    EACH(k, n_rows) {
        const vec pivot = vmax(corner[k][k], vsplat(least)), inverse = 1 / pivot;
        product *= pivot;
        vstore(system->scales[top + k], inverse);
        UNROLL for (int row = k + 1; row < n_rows; row++) {
            vstore(lower[4 * (top + k) + row], corner[row][k] * inverse);
            UNROLL for (int j = k + 1; j <= row; j++) corner[row][j] -= corner[row][k] * corner[j][k] * inverse;
        }
    }
    return product;
}

/* Factors the selected rows and columns of a bundle of matrices, and returns their log determinants. */
static vec NAME(factor)(const real *matrices, ptrdiff_t stride, const int *index, ptrdiff_t size,
                        NAME(factored) *system) {
    vec log_determinant = vsplat(0);
    for (ptrdiff_t top = 0; top < size; top += 4)
        AT_FIXED(size - top, log_determinant += vlog(NAME(factor_rows)(matrices, stride, index, top, fixed, system)))
    for (ptrdiff_t k = 0; k < size; k++) vstore(system->scales[k], vsqrt(vload(system->scales[k])));
    return log_determinant;
}

/* One class of a factored bundle, and the coordinates that its rows stand for. */
typedef struct {
    const NAME(factored) *system;
    ptrdiff_t lane, size;
    const int *index;
} NAME(problem);

/* Vectors in panels, which need not lie as tables.py's do. */
typedef struct {
    const real *values;
    ptrdiff_t n_panels, panel_stride, coordinate_stride;
} NAME(vectors);

#define EACH_VECTOR EACH(j, n_panels * PARTS)

INLINE void NAME(solve_tile)(const NAME(problem) *of, ptrdiff_t top, const int n_rows, const NAME(vectors) *given,
                             const int n_panels, vec solved[][WIDE * PARTS]) {
    const real *lower = of->system->lower[FOUR_ROWS(top)] + of->lane;
    vec tile[4][WIDE * PARTS];
    EACH(row, n_rows) EACH_VECTOR
        tile[row][j] = vload(given->values + of->index[top + row] * given->coordinate_stride +
                             j / PARTS * given->panel_stride + j % PARTS * LANES);
    for (ptrdiff_t k = 0; k < top; k++, lower += 4 * LANES) {
        vec across[WIDE * PARTS];
        EACH_VECTOR across[j] = solved[k][j];
        EACH(row, n_rows) EACH_VECTOR tile[row][j] -= across[j] * lower[row * LANES];
    }
    EACH(row, n_rows) {
        EACH(k, row) EACH_VECTOR tile[row][j] -= tile[k][j] * lower[(4 * k + row) * LANES];
        EACH_VECTOR solved[top + row][j] = tile[row][j];
    }
}

INLINE void NAME(solve_some)(const NAME(problem) *of, const NAME(vectors) *given, const int n_panels,
                             const real *start, real *out) {
    vec solved[MAX_RANK][WIDE * PARTS], totals[WIDE * PARTS];
    ptrdiff_t top = 0;
    for (; top + 4 < of->size; top += 4) NAME(solve_tile)(of, top, 4, given, n_panels, solved);
    AT_FIXED(of->size - top, NAME(solve_tile)(of, top, fixed, given, n_panels, solved))
    if (!start) {
        for (ptrdiff_t k = 0; k < of->size; k++, out += given->n_panels * PANEL) {
            const real scale = of->system->scales[k][of->lane];
            EACH_VECTOR vstore(out + j * LANES, solved[k][j] * scale);
        }
        return;
    }
    EACH_VECTOR totals[j] = vload(start + j * LANES);
    for (ptrdiff_t k = 0; k < of->size; k++) EACH_VECTOR {
        const vec z = solved[k][j] * of->system->scales[k][of->lane];
        totals[j] -= z * z;
    }
    EACH_VECTOR vstore(out + j * LANES, totals[j]);
}

/* With z the inverse of the root times a vector's selected coordinates, it writes  start - z'z  for each vector.
 * With no `start` it writes each z, as a column. One panel alone is too few to be quick. */
static void NAME(solve)(const NAME(problem) *shared, const real *values, ptrdiff_t n_panels, ptrdiff_t panel_stride,
                        ptrdiff_t coordinate_stride, const real *start, real *out) {
    NAME(vectors) given = {values, n_panels, panel_stride, coordinate_stride};
    const NAME(problem) of = {shared->system, shared->lane, shared->size, shared->index}; /* which no store can alias */
    for (ptrdiff_t left = given.n_panels, some; left; left -= some) {
        some = WIDE == 1 || left == 1 ? 1 : left == 2 || left == 4 ? 2 : WIDE;
        if (some == 1) NAME(solve_some)(&of, &given, 1, start, out);
        else if (some == WIDE) NAME(solve_some)(&of, &given, WIDE, start, out);
        else NAME(solve_some)(&of, &given, WIDE - 1, start, out);
        given.values += some * given.panel_stride, out += some * PANEL;
        start = start ? start + some * PANEL : NULL;
    }
}

/* Writes the M of each class of a bundle. Spare lanes repeat the first. */
static void NAME(pose)(const mixture *model, const marginal *mask, const family *families, int count,
                       NAME(factored) *system) {
    const ptrdiff_t rank = model->rank;
    for (int lane = 0; lane < count; lane++) {
        const family *own = families + lane;
        if (mask->n_missing < mask->n_present)
            NAME(gram)(own->factors, rank, mask->missing, mask->n_missing, model->identity, -1, system->lines);
        else
            NAME(gram)(own->factors, rank, mask->present, mask->n_present, own->prior, 1, system->lines);
        for (ptrdiff_t row = 0; row < rank; row++)
            for (ptrdiff_t at = row * rank, last = at + row; at <= last; at++)
                if (lane) system->matrix[at][lane] = system->lines[at];
                else vstore(system->matrix[at], vsplat(system->lines[at]));
    }
}

/* The sum of b' S b over these lines, where S is the class's score factors. */
INLINE real NAME(spread_fixed)(const mixture *model, const int rank, const real *factors, const real *lines,
                               ptrdiff_t count) {
    vec sums[MAX_RANK / LANES], total = vsplat(0);
    EACH(j, rank / LANES) sums[j] = vsplat(0);
    for (; count--; lines += rank) {
        vec moved[MAX_RANK / LANES];
        if (model->has_plain_scores)
            EACH(j, rank / LANES) moved[j] = vload(factors + j * LANES) * vload(lines + j * LANES);
        else
            NAME(sum_lines)(factors, rank, NULL, rank, lines, moved);
        EACH(j, rank / LANES) sums[j] += moved[j] * vload(lines + j * LANES);
    }
    EACH(j, rank / LANES) total += sums[j];
    return vsum(total);
}

/* Writes one class's B and offsets. Returns what B adds to the score's variance: holes that vary together move the
 * score as far as they leave the factors less settled. */
INLINE real NAME(settle)(const mixture *model, const family *own, const NAME(problem) *of, int by_holes,
                         real *lines, real *offsets) {
    const ptrdiff_t rank = model->rank, n_panels = own->n_panels;
    NAME(solve)(of, by_holes ? own->factors : model->identity, rank / PANEL, PANEL, rank, NULL, lines);
    if (model->has_centres && by_holes)
        NAME(solve)(of, own->couplings, n_panels, PANEL, n_panels * PANEL, own->offsets, offsets);
    else if (model->has_centres)
        NAME(solve)(of, own->centres, n_panels, rank * PANEL, PANEL, own->lengths, offsets);
    AT_FIXED(rank / PANEL, return NAME(spread_fixed)(model, fixed * PANEL, own->score_factors, lines, of->size))
}

static void NAME(prepare)(const mixture *model, const marginal *mask, void *scratch) {
    NAME(factored) *system = scratch;
    const ptrdiff_t n = model->n_features, rank = model->rank;
    const int by_holes = NAME(by_holes)(model, mask);
    NAME(problem) of = {system, 0, by_holes ? by_holes : rank, by_holes ? mask->missing : model->in_order};
    real *is_present = mask->is_present;
    for (ptrdiff_t i = 0; i < model->n_padded; i += LANES) vstore(is_present + i, vsplat(1));
    for (int i = 0; i < mask->n_missing; i++) is_present[mask->missing[i]] = 0;
    for (int first = 0; first < model->n_classes; first += LANES) {
        const int count = model->n_classes - first < LANES ? model->n_classes - first : LANES;
        const family *families = model->families + first;
        const real *losses = (const real *)model->losses + first * n * N_LOSSES;
        const real *constants = (const real *)model->constants + first * N_CONSTANTS;
        vec log_determinant = vload(constants + LOG_DETERMINANT * LANES), variance = vsplat(0);
        real added[LANES] = {0};
        for (int i = 0; i < mask->n_missing; i++) {
            const real *lost = losses + (ptrdiff_t)mask->missing[i] * N_LOSSES * LANES;
            log_determinant -= vload(lost + LOG_NOISE * LANES);
            variance += vload(lost + SCORE_RESIDUAL * LANES);
        }
        if (by_holes) {
            const real *leftovers = (const real *)model->leftovers + first * n * n;
            log_determinant += NAME(factor)(leftovers, n, of.index, of.size, system);
        } else {
            NAME(pose)(model, mask, families, count, system);
            log_determinant += NAME(factor)(system->matrix[0], rank, of.index, of.size, system);
            variance -= vload(constants + SETTLED_VARIANCE * LANES);
        }
        for (of.lane = 0; of.lane < count; of.lane++)
            added[of.lane] = NAME(settle)(model, families + of.lane, &of, by_holes,
                                          (real *)mask->lines + (first + of.lane) * rank * rank,
                                          (real *)mask->offsets + families[of.lane].slot);
        vstore((real *)mask->log_scales + first, log_determinant * (real)(mask->n_present ? -0.5 : 0));
        vstore((real *)mask->score_variances + first, vmax(variance + vload(added), vsplat(0)));
    }
}

static void NAME(covariance)(const mixture *model, const marginal *mask, int label, double *out) {
    const ptrdiff_t rank = model->rank, by_holes = NAME(by_holes)(model, mask);
    real lower[MAX_RANK * MAX_RANK];
    NAME(gram)((real *)mask->lines + label * rank * rank, rank, model->in_order, by_holes ? by_holes : rank,
               by_holes ? model->identity : NULL, 1, lower);
    for (ptrdiff_t row = 0; row < rank; row++)
        for (ptrdiff_t column = 0; column <= (row | 7); column++) out[column * rank + row] = lower[row * rank + column];
}

#undef FOUR_ROWS
#undef TALL
#undef WIDE
#undef EACH_VECTOR
