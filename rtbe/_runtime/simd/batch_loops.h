/* The part of completion_loops.h for the mean completions of LANES rows under one mask, a row in each lane.
 *
 * It takes the same steps as for one row. Here no sum runs across lanes, and no step waits for the last. */

/* out[k] += the sum of amounts[i] line_i[k], over the selected lines of `width` values. */
static void NAME(add_lines)(const real *lines, ptrdiff_t width, const int *index, ptrdiff_t count, const vec *amounts,
                            vec *out) {
    for (ptrdiff_t left = 0; left < width; left += PANEL) {
        vec sums[PANEL];
        EACH(k, PANEL) sums[k] = out[left + k];
        for (ptrdiff_t i = 0; i < count; i++) {
            const real *line = lines + index[i] * width + left;
            KEEP_POINTER(line);
            EACH(k, PANEL) sums[k] += amounts[i] * line[k];
        }
        EACH(k, PANEL) out[left + k] = sums[k];
    }
}

INLINE void NAME(add_some_dots)(const real *lines, ptrdiff_t width, const int *index, const int count, const vec *point,
                                vec *out) {
    vec sums[4][2];
    const real *line[4];
    EACH(i, count) sums[i][0] = out[i], sums[i][1] = vsplat(0), line[i] = lines + index[i] * width;
    for (const vec *stop = point + width; point < stop; point += PANEL) {
        EACH(k, PANEL) EACH(i, count) sums[i][k % 2] += point[k] * line[i][k];
        EACH(i, count) line[i] += PANEL;
    }
    EACH(i, count) out[i] = sums[i][0] + sums[i][1];
}

/* out[i] += line_i . point, for the same. */
static void NAME(add_dots)(const real *lines, ptrdiff_t width, const int *index, ptrdiff_t count, const vec *point,
                           vec *out) {
    for (ptrdiff_t i = 0; i < count; i += 4)
        AT_FIXED(count - i, NAME(add_some_dots)(lines, width, index + i, fixed, point, out + i))
}

INLINE vec *NAME(zeros)(vec *values, ptrdiff_t count) {
    for (ptrdiff_t i = 0; i < count; i += PANEL) EACH(k, PANEL) values[i + k] = vsplat(0);
    return values;
}

/* Turns `point` into M^-1 point. Returns the product of the two. */
static vec NAME(each_times_covariance)(const mixture *model, const marginal *mask, int label, vec *point) {
    const ptrdiff_t rank = model->rank, by_holes = NAME(by_holes)(model, mask), size = by_holes ? by_holes : rank;
    const real *lines = (real *)mask->lines + label * rank * rank;
    vec along[MAX_RANK], products[2] = {vsplat(0), vsplat(0)};
    NAME(add_dots)(lines, rank, model->in_order, size, point, NAME(zeros)(along, size));
    for (ptrdiff_t i = 0; i < size; i++) products[0] += along[i] * along[i];
    for (ptrdiff_t i = 0; by_holes && i < rank; i++) products[1] += point[i] * point[i];
    NAME(add_lines)(lines, rank, model->in_order, size, along, by_holes ? point : NAME(zeros)(point, rank));
    return products[0] + products[1];
}

/* One class, for each row. */
typedef struct {
    vec latents[MAX_RANK], total, steepness, log_likelihood;
} NAME(candidate);

static void NAME(judge)(const mixture *model, const marginal *mask, const density *shape, int label, const vec *warped,
                        vec *amounts, vec *weights, NAME(candidate) *out) {
    const family *own = model->families + label;
    const real *mean = own->mean, *scales = own->scales, *masses = own->masses, *steepness = own->steepness;
    const ptrdiff_t rank = model->rank, size = own->n_panels * PANEL;
    const vec least = vsplat((real)shape->least_distance);
    vec start = least, totals[2] = {vsplat(*masses), vsplat(*masses * *steepness)};
    for (ptrdiff_t i = 0; i < mask->n_present; i++) {
        amounts[i] = (warped[i] - mean[mask->present[i]]) * scales[mask->present[i]];
        start += amounts[i] * amounts[i];
    }
    NAME(add_lines)(own->factors, rank, mask->present, mask->n_present, amounts, NAME(zeros)(out->latents, rank));
    vec nearest = start = vmax(start - NAME(each_times_covariance)(model, mask, label, out->latents), least);
    if (model->has_centres) {
        nearest = vsplat(INFINITY), totals[0] = totals[1] = vsplat(0);
        for (ptrdiff_t first = 0; first < size; first += PANEL) {
            NAME(add_lines)((const real *)own->centres + first * rank, PANEL, model->in_order, rank, out->latents,
                            NAME(zeros)(weights + first, PANEL));
            EACH(j, PANEL) {
                const real offset = ((real *)mask->offsets)[own->slot + first + j];
                nearest = vmin(weights[first + j] = vmax(offset + start - 2 * weights[first + j], least), nearest);
            }
        }
        for (ptrdiff_t j = 0; j < own->size; j += 4)
            NAME(some_powers)((real *)(weights + j), masses + j, steepness + j, 4, 1, nearest, shape, totals);
        for (ptrdiff_t j = own->size; j < size; j++) weights[j] = vsplat(0);
    }
    out->total = totals[0], out->steepness = totals[1];
    out->log_likelihood = NAME(log_likelihood)(shape, vsplat(((real *)mask->log_scales)[label]), totals[0], nearest);
}

/* Adds the holes' mean under one class, times `weight`. */
static void NAME(add_means)(const mixture *model, const marginal *mask, int label, const NAME(candidate) *judged,
                            const vec *weights, vec weight, vec *spare, vec *means) {
    const family *own = model->families + label;
    const real *mean = own->mean, *roots = own->roots;
    const ptrdiff_t rank = model->rank;
    vec point[MAX_RANK];
    NAME(zeros)(point, rank);
    if (model->has_centres) {
        for (ptrdiff_t first = 0; first < own->size; first += PANEL)
            NAME(add_dots)((const real *)own->centres + first * rank, PANEL, model->in_order, rank, weights + first,
                           point);
        NAME(each_times_covariance)(model, mask, label, point);
    }
    const vec scale = 1 / judged->total;
    for (ptrdiff_t i = 0; i < rank; i++) point[i] = point[i] * scale + judged->latents[i];
    NAME(add_dots)(own->factors, rank, mask->missing, mask->n_missing, point, NAME(zeros)(spare, mask->n_missing));
    for (ptrdiff_t i = 0; i < mask->n_missing; i++) {
        const ptrdiff_t feature = mask->missing[i];
        const real *ramps = (const real *)model->ramps_back + feature * 2 * KNOTS;
        means[i] += weight * NAME(climb)(mean[feature] + roots[feature] * spare[i], ramps, 1, 1);
    }
}

INLINE real NAME(constant)(const mixture *model, int label, int which) {
    return ((const real *)model->constants)[(label / LANES * N_CONSTANTS + which) * LANES + label % LANES];
}

static void NAME(fill_means)(const mixture *model, const marginal *mask, const density *shape,
                             const double *const *rows, int count, void *scratch, belief *beliefs, double *out) {
    const int n_classes = model->n_classes;
    vec *warped = scratch, *spare = warped + model->n_padded, *weights = spare + model->n_padded;
    NAME(candidate) *candidates = (NAME(candidate) *)(weights + model->n_slots);
    for (ptrdiff_t i = 0; i < mask->n_present; i++) {
        const ptrdiff_t feature = mask->present[i];
        const double middle = model->middles[feature], unit = model->units[feature];
        EACH(lane, LANES) /* spare lanes repeat the first row */
            ((real *)(warped + i))[lane] = (real)((rows[lane < count ? lane : 0][feature] - middle) * unit);
    }
    for (ptrdiff_t i = 0; i < mask->n_present; i++) {
        const ptrdiff_t feature = mask->present[i];
        const real *ramps = (const real *)model->ramps + feature / LANES * 2 * KNOTS * LANES + feature % LANES;
        warped[i] = NAME(climb)(warped[i], ramps, LANES, 1);
    }

    vec largest = vsplat(-INFINITY), sums[N_SUMS] = {vsplat(0), vsplat(0), vsplat(0), vsplat(0)}, total = vsplat(0);
    for (int label = 0; label < n_classes; label++) {
        NAME(candidate) *own = candidates + label;
        NAME(judge)(model, mask, shape, label, warped, spare, weights + model->families[label].slot, own);
        largest = vmax(own->log_likelihood + NAME(constant)(model, label, LOG_PRIOR), largest);
    }
    vec *means = NAME(zeros)(warped, mask->n_missing);
    for (int label = 0; label < n_classes; label++) {
        NAME(candidate) *own = candidates + label;
        own->log_likelihood -= largest;
        const vec share = vexp(own->log_likelihood + NAME(constant)(model, label, LOG_PRIOR));
        NAME(add_variances)(share, vsplat(((real *)mask->score_variances)[label]), own->steepness / own->total,
                            vsplat(NAME(constant)(model, label, WHOLE_VARIANCE)), sums);
        const vec weight = vmax(share - (real)model->least_odds, vsplat(0)); /* the largest share is 1 */
        if (vcount_greater(weight, vsplat(0)))
            NAME(add_means)(model, mask, label, own, weights + model->families[label].slot, weight, spare, means);
        total += weight;
    }

    for (ptrdiff_t i = 0; i < mask->n_missing; i++) means[i] /= total;
    for (int lane = 0; lane < count; lane++, out += model->n_features) {
        for (ptrdiff_t i = 0; i < mask->n_missing; i++) {
            const ptrdiff_t feature = mask->missing[i];
            out[feature] = model->middles[feature] + model->ranges[feature] * ((real *)(means + i))[lane];
        }
        for (int label = 0; label < n_classes; label++)
            beliefs[lane].log_likelihoods[label] = ((real *)&candidates[label].log_likelihood)[lane];
        EACH(i, N_SUMS) beliefs[lane].sums[i] = ((real *)(sums + i))[lane];
    }
}
