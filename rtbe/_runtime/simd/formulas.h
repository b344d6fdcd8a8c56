/* What turns a row's averaged scores into its answer. Cython and the exported header both compile this text. */

/* As the trial measured them. */
typedef struct {
    model_real spread; /* how soon the scores' variance takes away the trust in the source */
    model_real gain;   /* the weight that its margins keep without that trust */
    model_real prior;  /* the weight that the classes' log shares then have, */
    model_real vote;   /* and that of the completer's log-likelihoods */
    model_real fade;   /* how the vote falls off as more of the score is unknown */
} model_weights;

/* How the source's margins are pooled with what else is known of the class. */
typedef struct {
    model_real trust;  /* from 1 for a complete row, to 0 */
    model_real weight; /* of the margins */
} model_pool;

/* Also writes each class's evidence, in the units of a margin. `unknown` is the share of the scores'
 * variance that the row leaves open. */
static inline model_pool model_weigh_evidence(const model_weights *k, model_real slope, model_real variance,
                                              model_real unknown, const model_real *log_likelihoods,
                                              const model_real *log_priors, int n_classes, model_real *evidence) {
    const model_real trust = 1 / (1 + k->spread * slope * slope * variance);
    /* However much better the rest knows, a row that lacks next to nothing gets the source's label. */
    const model_real little = (model_real)0.02, say = unknown * unknown / (unknown * unknown + little * little);
    const model_real doubt = say * (1 - trust) / slope;
    const model_real vote = k->vote / (1 + k->fade * unknown);
    const model_pool pool = {trust, MODEL_MATH(sqrt)(trust) * (trust + (1 - trust) * k->gain)};
    for (int i = 0; i < n_classes; i++) evidence[i] = doubt * (vote * log_likelihoods[i] + k->prior * log_priors[i]);
    return pool;
}

/* The effective scores, from which the source's own rule reads the label. `margins` are those of `scores`. */
static inline void model_move_scores(model_pool pool, const model_real *margins, const model_real *evidence,
                                     int n_classes, int is_pairwise, model_real *scores) {
    model_real level = evidence[0]; /* which means nothing */
    int best = 0, is_decided = 0;
    for (int i = 0; i < n_classes; i++) {
        best += (i - best) * (pool.weight * (margins[i] - margins[best]) + (evidence[i] - evidence[best]) > 0);
        level = evidence[i] > level ? evidence[i] : level;
        is_decided |= margins[i] > 0;
    }
    for (int i = 0; !is_pairwise && i < n_classes; i++) scores[i] = pool.weight * scores[i] + (evidence[i] - level);
    if (!is_pairwise) return;
    model_real *pairs = scores;
    for (int i = 0; i < n_classes - 1; pairs += n_classes - ++i) {
        const model_real own = evidence[i], *later = evidence + i + 1;
        for (int j = 0; j < n_classes - i - 1; j++) pairs[j] = pool.weight * pairs[j] + (own - later[j]) / 2;
    }
    /* The likeliest class wins all its pairs. But while little is missing, the source settles its own tied vote. */
    if (!is_decided && pool.trust > (model_real)0.99) return;
    for (int other = 0; other < n_classes - 1; other++) {
        const int is_first = best <= other, i = is_first ? best : other, j = is_first ? other + 1 : best;
        model_real *pair = scores + i * (2 * n_classes - i - 1) / 2 + (j - i - 1);
        if ((*pair > 0) != is_first)
            *pair = pool.weight * (margins[i] - margins[j]) / 2 + (evidence[i] - evidence[j]) / 2;
    }
}

/* What the classes' probabilities are the softmax of. `logits` may be `margins`. */
static inline void model_logits(model_real slope, model_real weight, const model_real *margins,
                                const model_real *evidence, const model_real *offsets, int n_classes,
                                model_real *logits) {
    for (int i = 0; i < n_classes; i++) logits[i] = slope * (weight * margins[i] + evidence[i]) + offsets[i];
}

/* A draw's margin, as far as it counts towards the draws' variance: past this it is simply sure. */
static inline model_real model_unsure_margin(model_real slope, model_real margin) {
    const model_real sure = 3 / slope;
    return margin > sure ? sure : margin < -sure ? -sure : margin;
}

/* A regression's value. The trial measured its correction over all rows, so for this one it may be all wrong. */
static inline model_real model_value_of(model_real score, model_real variance, model_real unknown, model_real drift,
                                        const model_weights *k, model_real *std) {
    const model_real correction = unknown * (drift + (k->gain - 1) * score);
    *std = MODEL_MATH(sqrt)(k->spread * variance + correction * correction);
    return score + correction;
}

/* But for the rounding of a scaler or a map. */
static inline int model_is_same(model_real value, model_real known) {
    return MODEL_MATH(fabs)(value - known) <= (model_real)1e-6 * MODEL_MATH(fabs)(known);
}

/* The power of a mixture's likelihoods. A misfit model's grow too sure as columns add up. */
static inline model_real model_tempering(model_real sharpness, int n_columns) {
    return sharpness > 0 ? sharpness / ((model_real)n_columns + sharpness / 2) : 0;
}

/* Components that agree in the present features differ only by rounding: by less than this ratio of distances. */
#define MODEL_TIED ((model_real)1.0001)

/* The least risk of a label with this share. `square` is the row's squared distance from all that is known,
 * over that of the farthest known row. At twice that distance the label is no better than a guess. */
static inline model_real model_least_risk(model_real square, model_real share) {
    const model_real least = (model_real)1e-9;
    const model_real risk = (square > 4 ? 1 : square > 1 ? MODEL_MATH(sqrt)(square) - 1 : 0) * (1 - share);
    return risk > least ? risk : least;
}

/* Take from the label until its risk is at least this, and give to the other classes by their shares. */
static inline void model_raise_risk(model_real risk, int label, const model_real *shares, int n_classes,
                                    model_real *probabilities) {
    const model_real excess = probabilities[label] - (1 - risk);
    model_real others = 0;
    if (!(excess > 0) || n_classes < 2) return;
    for (int i = 0; i < n_classes; i++) others += i == label ? 0 : shares[i];
    for (int i = 0; i < n_classes; i++) probabilities[i] += excess * (shares[i] / others);
    probabilities[label] = 1 - risk;
}
