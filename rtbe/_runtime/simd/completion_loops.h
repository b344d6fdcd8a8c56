/* The completion_loops of one level and precision: here those for a row. */
#include "vector.h"

/* It takes about eight independent sums to keep the multipliers busy. */
#define WAYS(vectors) ((vectors) <= 2 ? 4 : (vectors) <= 6 ? 2 : 1)

/* The sum of amounts[f] line_f over the selected f. With no `index`, over the first `count`. */
INLINE void NAME(sum_lines)(const real *lines, const int rank, const int *index, const int count,
                            const real *amounts, vec *total) {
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

#include "factor_loops.h"

/* A table's value for each lane; or where the lanes are rows, the one that they share. */
INLINE vec NAME(of_lanes)(const real *table, const int are_rows) { return are_rows ? vsplat(*table) : vload(table); }

/* A piecewise linear function as a sum of ramps, so that no lane has to search for its knot. NaN gets some value. */
INLINE vec NAME(climb)(vec x, const real *ramps, const ptrdiff_t stride, const int are_rows) {
    vec reached = NAME(of_lanes)(ramps, are_rows), sums[2] = {NAME(of_lanes)(ramps + stride, are_rows), vsplat(0)};
    x = vmax(x, reached);
    UNROLL for (int knot = 1; knot < KNOTS; knot++) {
        const vec next = vmin(x, NAME(of_lanes)(ramps + 2 * knot * stride, are_rows));
        sums[knot % 2] += (next - reached) * NAME(of_lanes)(ramps + (2 * knot + 1) * stride, are_rows);
        reached = next;
    }
    return sums[0] + sums[1];
}

INLINE void NAME(warp)(const mixture *model, const double *__restrict row, real *__restrict warped) {
    const double *__restrict middles = model->middles, *__restrict units = model->units;
    const real *ramps = model->ramps;
    const ptrdiff_t n = model->n_features;
    for (ptrdiff_t i = 0; i < n; i++) warped[i] = (real)((row[i] - middles[i]) * units[i]);
    for (ptrdiff_t i = 0; i < n; i += LANES)
        vstore(warped + i, NAME(climb)(vload(warped + i), ramps + 2 * KNOTS * i, LANES, 0));
}

/* Writes y, and returns y'y over the present features. */
INLINE real NAME(deviations)(const family *own, const real *warped, const real *is_present, ptrdiff_t size,
                             real *amounts) {
    const real *mean = own->mean, *scales = own->scales;
    vec total = vsplat(0);
    for (ptrdiff_t i = 0; i < size; i += LANES) {
        const vec amount = (vload(warped + i) - vload(mean + i)) * vload(scales + i);
        vstore(amounts + i, amount);
        total += amount * vload(is_present + i) * amount;
    }
    return vsum(total);
}

/* Turns `point` into M^-1 point. Returns the product of the two. */
INLINE real NAME(times_covariance)(const real *lines, const int rank, ptrdiff_t by_holes, vec *point) {
    vec sums[MAX_RANK / LANES], product = vsplat(0);
    EACH(j, rank / LANES) sums[j] = by_holes ? point[j] : vsplat(0);
    for (ptrdiff_t count = by_holes ? by_holes : rank; count--; lines += rank) {
        vec line[MAX_RANK / LANES], along = (line[0] = vload(lines)) * point[0];
        UNROLL for (int j = 1; j < rank / LANES; j++) along += (line[j] = vload(lines + j * LANES)) * point[j];
        along = vsum_each(along);
        EACH(j, rank / LANES) sums[j] += along * line[j];
    }
    EACH(j, rank / LANES) {
        product += sums[j] * point[j];
        point[j] = sums[j];
    }
    return vsum(product);
}

INLINE vec NAME(some_distances)(const real *panels, const int rank, const int n_panels, const real *point,
                                const real *offsets, real start, real least, real *out, vec smallest) {
    const int vectors = n_panels * PARTS, ways = WAYS(vectors);
    vec sums[4][4 * PARTS];
    EACH(way, ways) EACH(j, vectors) sums[way][j] = vsplat(0);
    for (ptrdiff_t first = 0; first < rank; first += 4) EACH(i, 4) EACH(j, vectors)
        sums[i % ways][j] +=
            vload(panels + (j / PARTS * rank + first + i) * PANEL + j % PARTS * LANES) * point[first + i];
    EACH(j, vectors) {
        UNROLL for (int way = 1; way < ways; way++) sums[0][j] += sums[way][j];
        const vec distance = vmax(vload(offsets + j * LANES) + start - 2 * sums[0][j], vsplat(least));
        vstore(out + j * LANES, distance);
        smallest = vmin(distance, smallest);
    }
    return smallest;
}

/* out[j] = max(start + offsets[j] - 2 c_j . point, least). Returns the smallest. */
static real NAME(distances)(const family *own, int rank, const real *point, const real *offsets, real start,
                            real least, real *out) {
    vec smallest = vsplat(INFINITY);
    for (ptrdiff_t i = 0, left; (left = own->n_panels - i / PANEL) > 0; i += 4 * PANEL)
        AT_FIXED(left, smallest = NAME(some_distances)((const real *)own->centres + i * rank, rank, fixed, point,
                                                       offsets + i, start, least, out + i, smallest))
    return vleast(smallest);
}

/* Each step runs for all classes before the next, so that one class's waits hide behind another's. */
INLINE void NAME(measure_fixed)(const mixture *model, const int rank, const marginal *mask, real least, working *room) {
    const int by_holes = NAME(by_holes)(model, mask), n_classes = model->n_classes;
    real *nearest = room->nearest, *latents = room->latents;
    vec point[MAX_RANK / LANES];
    if (!mask->present) return; /* never, and now `sum_lines` need not ask */
    for (ptrdiff_t label = 0; label < n_classes; label++) {
        const family *own = model->families + label;
        nearest[label] = least + NAME(deviations)(own, room->warped, mask->is_present, model->n_features, room->amounts);
        NAME(sum_lines)(own->factors, rank, mask->present, mask->n_present, room->amounts, point);
        EACH(j, rank / LANES) vstore(latents + label * rank + j * LANES, point[j]);
    }
    for (ptrdiff_t label = 0; label < n_classes; label++) {
        const real *lines = (real *)mask->lines + label * rank * rank;
        EACH(j, rank / LANES) point[j] = vload(latents + label * rank + j * LANES);
        const real left = nearest[label] - NAME(times_covariance)(lines, rank, by_holes, point);
        nearest[label] = left > least ? left : least; /* it is less only by rounding */
        EACH(j, rank / LANES) vstore(latents + label * rank + j * LANES, point[j]);
    }
    for (ptrdiff_t label = 0; model->has_centres && label < n_classes; label++) {
        const family *own = model->families + label;
        nearest[label] = NAME(distances)(own, rank, latents + label * rank, (real *)mask->offsets + own->slot,
                                         nearest[label], least, (real *)room->weights + own->slot);
    }
}

static void NAME(measure)(const mixture *model, const marginal *mask, const density *shape, const double *row,
                          working *room) {
    vstore((real *)room->nearest + (model->n_classes - 1) / LANES * LANES, vsplat(1)); /* for spare lanes */
    NAME(warp)(model, row, room->warped);
    AT_FIXED(model->rank / PANEL, NAME(measure_fixed)(model, fixed * PANEL, mask, (real)shape->least_distance, room))
}

/* Turns up to four vectors of distances into weights. Adds those to totals[0], and times their steepness to [1]. */
INLINE void NAME(some_powers)(real *values, const real *masses, const real *steepness, const int vectors,
                              const int are_rows, vec nearest, const density *shape, vec *totals) {
    const int stride = are_rows ? 1 : LANES;
    int power = shape->power;
    vec base[4], result[4];
    EACH(j, vectors) {
        base[j] = vmax(nearest / vload(values + j * LANES), vsplat((real)shape->least_ratio));
        result[j] = NAME(of_lanes)(masses + j * stride, are_rows) * (power & 1 ? base[j] : vsplat(1));
    }
    while (power >>= 1) {
        EACH(j, vectors) base[j] *= base[j];
        if (power & 1) EACH(j, vectors) result[j] *= base[j];
    }
    EACH(j, vectors) {
        vstore(values + j * LANES, result[j]);
        totals[0] += result[j];
        totals[1] += result[j] * NAME(of_lanes)(steepness + j * stride, are_rows);
    }
}

INLINE void NAME(weigh_components)(const mixture *model, int label, const density *shape, working *room) {
    const family *own = model->families + label;
    const real *masses = own->masses, *steepness = own->steepness;
    real *values = (real *)room->weights + own->slot, total = *masses, steep = *masses * *steepness;
    if (model->has_centres) {
        const vec nearest = vsplat(((real *)room->nearest)[label]);
        vec totals[2] = {vsplat(0), vsplat(0)};
        for (ptrdiff_t i = 0, left; (left = own->n_panels * PANEL - i) > 0; i += 4 * LANES)
            AT_FIXED(left / LANES,
                     NAME(some_powers)(values + i, masses + i, steepness + i, fixed, 0, nearest, shape, totals))
        total = vsum(totals[0]), steep = vsum(totals[1]);
    } else {
        *values = total;
    }
    ((real *)room->totals)[label] = total;
    ((real *)room->steepness)[label] = steep;
}

INLINE vec NAME(log_likelihood)(const density *shape, vec log_scale, vec total, vec nearest) {
    return (log_scale + vlog(total) - vlog(nearest) * (real)shape->power) * (real)shape->tempering;
}

INLINE void NAME(add_variances)(vec share, vec open, vec steepness, vec whole, vec *sums) {
    sums[SHARES] += share;
    sums[OPEN] += share * open;
    sums[OPEN_NEARBY] += share * open * steepness;
    sums[WHOLE] += share * whole;
}

static void NAME(weigh)(const mixture *model, const marginal *mask, const density *shape, working *room) {
    const int n_classes = model->n_classes, last = (n_classes - 1) / LANES * LANES;
    const real *constants = model->constants;
    real *totals = room->totals, *steepness = room->steepness;
    double *log_likelihoods = room->belief.log_likelihoods;
    vstore(totals + last, vsplat(1)), vstore(steepness + last, vsplat(1)); /* for spare lanes */
    for (int label = 0; label < n_classes; label++) NAME(weigh_components)(model, label, shape, room);

    vec likeliest = vsplat(-INFINITY), sums[N_SUMS] = {vsplat(0), vsplat(0), vsplat(0), vsplat(0)};
    for (int first = 0; first < n_classes; first += LANES) {
        const vec tempered = NAME(log_likelihood)(shape, vload((real *)mask->log_scales + first), vload(totals + first),
                                                  vload((real *)room->nearest + first));
        vstore_doubles(log_likelihoods + first, tempered);
        likeliest = vmax(tempered + vload(constants + first * N_CONSTANTS + LOG_PRIOR * LANES), likeliest);
    }
    const real largest = -vleast(-likeliest);
    for (int first = 0; first < n_classes; first += LANES) {
        const real *own = constants + first * N_CONSTANTS;
        const vec log_likelihood = vload_doubles(log_likelihoods + first) - largest;
        const vec share = vexp(log_likelihood + vload(own + LOG_PRIOR * LANES));
        vstore_doubles(log_likelihoods + first, log_likelihood);
        vstore_doubles(room->shares + first, share);
        NAME(add_variances)(share, vload((real *)mask->score_variances + first),
                            vload(steepness + first) / vload(totals + first), vload(own + WHOLE_VARIANCE * LANES), sums);
    }
    EACH(i, N_SUMS) room->belief.sums[i] = vsum(sums[i]);
}

/* out = scale * the sum of weights[j] c_j. */
static void NAME(mean_centre)(const real *panels, int rank, ptrdiff_t n_panels, const real *weights, real scale,
                              real *out) {
    for (int top = 0; top < rank; top += PANEL) {
        vec sums[PANEL];
        EACH(row, PANEL) sums[row] = vsplat(0);
        for (ptrdiff_t panel = 0; panel < n_panels; panel++)
            EACH_PART EACH(row, PANEL)
                sums[row] += vload(AT(panels + (panel * rank + top + row) * PANEL)) * vload(AT(weights + panel * PANEL));
        EACH_PART vstore(AT(out + top), vsums(AT(sums)) * scale);
    }
}

INLINE void NAME(complete_fixed)(const mixture *model, const int rank, const marginal *mask,
                                 const working *room, int label, ptrdiff_t component, const double *jitter,
                                 double *out) {
    const family *own = model->families + label;
    const real *centres = own->centres, *factors = own->factors, *mean = own->mean, *roots = own->roots;
    real centre[MAX_RANK];
    vec point[MAX_RANK / LANES];
    EACH(j, rank / LANES) point[j] = vsplat(0);
    if (model->has_centres) {
        if (component < 0)
            NAME(mean_centre)(centres, rank, own->n_panels, (real *)room->weights + own->slot,
                              1 / ((real *)room->totals)[label], centre);
        else
            for (int i = 0; i < rank; i++)
                centre[i] = centres[(component / PANEL * rank + i) * PANEL + component % PANEL];
        EACH(j, rank / LANES) point[j] = vload(centre + j * LANES);
        NAME(times_covariance)((real *)mask->lines + label * rank * rank, rank, NAME(by_holes)(model, mask), point);
    }
    EACH(j, rank / LANES) point[j] += vload((real *)room->latents + label * rank + j * LANES);
    if (jitter) EACH(j, rank / LANES) point[j] += vload_doubles(jitter + j * LANES);
    for (int i = 0; i < mask->n_missing; i++) {
        const ptrdiff_t feature = mask->missing[i];
        vec total = vload(factors + feature * rank) * point[0];
        UNROLL for (int j = 1; j < rank / LANES; j++) total += vload(factors + feature * rank + j * LANES) * point[j];
        out[feature] = mean[feature] + roots[feature] * vsum(total);
    }
}

static void NAME(complete)(const mixture *model, const marginal *mask, const working *room,
                           int label, ptrdiff_t component, const double *jitter, double *out) {
    AT_FIXED(model->rank / PANEL,
             NAME(complete_fixed)(model, fixed * PANEL, mask, room, label, component, jitter, out))
}

#include "batch_loops.h"

static const completion_loops NAME(table) = {
    LANES, sizeof(NAME(factored)), NAME(prepare), NAME(measure), NAME(weigh), NAME(complete), NAME(covariance),
    NAME(fill_means),
};

#undef WAYS
