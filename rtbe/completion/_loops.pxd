# completion.h describes these.

cdef extern from "completion.h" nogil:
    enum:
        PANEL
        MAX_RANK
        KNOTS  # warp.KNOTS
        CANDIDATE
        SHARES
        OPEN
        OPEN_NEARBY
        WHOLE
        N_SUMS

    ctypedef struct family:
        const void *mean
        const void *scales
        const void *roots
        const void *factors
        const void *prior
        const void *score_factors
        const void *centres
        const void *lengths
        const void *masses
        const void *steepness
        const void *offsets
        const void *couplings
        Py_ssize_t size, n_panels, slot

    ctypedef struct mixture_tables "mixture":
        const family *families
        int n_classes, rank, has_centres, has_plain_scores
        Py_ssize_t n_features, n_padded, n_slots
        double least_odds
        const double *middles
        const double *ranges
        const double *units
        const void *ramps
        const void *ramps_back
        const void *identity
        const void *losses
        const void *constants
        const void *leftovers
        const int *in_order

    ctypedef struct marginal:
        const int *present
        const int *missing
        int n_present, n_missing
        void *lines
        void *offsets
        void *is_present
        void *log_scales
        void *score_variances

    ctypedef struct belief:
        double *log_likelihoods
        double sums[N_SUMS]

    ctypedef struct working:
        void *weights
        void *latents
        void *warped
        void *amounts
        void *nearest
        void *totals
        void *steepness
        double *shares
        belief belief

    ctypedef struct density:
        int power
        double least_distance, least_ratio, tempering

    ctypedef struct completion_loops:
        int lanes
        Py_ssize_t scratch_bytes
        void (*prepare)(const mixture_tables *, const marginal *, void *) noexcept nogil
        void (*measure)(const mixture_tables *, const marginal *, const density *, const double *,
                        working *) noexcept nogil
        void (*weigh)(const mixture_tables *, const marginal *, const density *, working *) noexcept nogil
        void (*complete)(const mixture_tables *, const marginal *, const working *, int, Py_ssize_t,
                         const double *, double *) noexcept nogil
        void (*covariance)(const mixture_tables *, const marginal *, int, double *) noexcept nogil
        void (*fill_means)(const mixture_tables *, const marginal *, const density *, const double **, int,
                           void *, belief *, double *) noexcept nogil

    ctypedef struct drawing_loops:
        void (*interpolate)(const double *, const int *, int, const double *, const double *,
                            double *) noexcept nogil
        void (*transform)(const double *, int, const double *, double *) noexcept nogil

    const completion_loops *completion_loops_for(int level, int is_single)
    const drawing_loops *drawing_loops_for(int level)
