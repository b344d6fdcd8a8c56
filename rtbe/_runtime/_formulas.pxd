# The formulas that the exported header shares. formulas.h describes them.

cdef extern from * nogil:
    """
    #include <math.h>
    typedef double model_real;
    #define MODEL_MATH(function) function
    #include "formulas.h"
    """
    const double MODEL_TIED

    ctypedef struct model_weights:
        double spread, gain, prior, vote, fade

    ctypedef struct model_pool:
        double trust, weight

    model_pool model_weigh_evidence(const model_weights *k, double slope, double variance, double unknown,
                                    const double *log_likelihoods, const double *log_priors, int n_classes,
                                    double *evidence)
    void model_move_scores(model_pool pool, const double *margins, const double *evidence, int n_classes,
                           int is_pairwise, double *scores)
    void model_logits(double slope, double weight, const double *margins, const double *evidence,
                      const double *offsets, int n_classes, double *logits)
    double model_unsure_margin(double slope, double margin)
    double model_value_of(double score, double variance, double unknown, double drift, const model_weights *k,
                          double *std)
    int model_is_same(double value, double known)
    double model_tempering(double sharpness, int n_columns)
    double model_least_risk(double square, double share)
    void model_raise_risk(double risk, int label, const double *shares, int n_classes, double *probabilities)
