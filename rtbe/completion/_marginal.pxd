# One class of the mixture, cut down to the features that a mask leaves. _mixture.pyx has the notation.
#
# A mask is worked out in one of two ways, with the same result. `by_factors` inverts M. `by_holes` inverts
# the holes' part of the precision P = (W W' + D)^-1, which is smaller when few are missing, and corrects
# what holds with all present:
#
#     M^-1 = (M^-1 with all present) + A' P^-1 A        with A the holes' lines of (W / D) (that M^-1)

from .._runtime._common cimport Mask, round_up


cdef extern from "completion.h" nogil:
    enum:
        PANEL
        MAX_RANK
        KNOTS  # warp.KNOTS
        TOGETHER

    ctypedef struct factored:
        double *matrix
        double *lower
        double *weights
        double log_determinant
        int size, width

    ctypedef struct completion_loops:
        void (*gram)(const double *, int, const int *, int, const double *, const double *, double,
                     double *) noexcept nogil
        void (*select)(const double *, Py_ssize_t, const int *, factored *) noexcept nogil
        void (*factor)(factored *, int) noexcept nogil
        void (*subtract_forms)(const factored *, const double *, Py_ssize_t, const int *, Py_ssize_t,
                               const double *, double *) noexcept nogil
        void (*solve)(const factored *, const double *, Py_ssize_t, const int *, Py_ssize_t,
                      double *) noexcept nogil
        void (*interpolate)(const double *, const int *, int, const double *, const double *,
                            double *) noexcept nogil
        double (*deviations)(const double *, const double *, const double *, Py_ssize_t,
                             double *) noexcept nogil
        void (*combine)(const double *, int, const int *, int, const double *, double *) noexcept nogil
        double (*transform)(const double *, int, const double *, double *) noexcept nogil
        void (*add_products)(const double *, int, const int *, int, const double *, const double *,
                             const double *, double *) noexcept nogil
        double (*distances)(const double *, int, Py_ssize_t, const double *, const double *, double, double,
                            double *) noexcept nogil
        double (*powers)(double *, const double *, const double *, Py_ssize_t, double, double, int,
                         double *) noexcept nogil
        void (*weighted_sum)(const double *, int, Py_ssize_t, const double *, double, double *) noexcept nogil

    const completion_loops *completion_loops_for(int level)


cdef struct Family:
    # The components of one class, and what they share: the arrays of tables.Tables.
    const double *mean
    const double *factors
    const double *precisions
    const double *residuals
    const double *losses
    const double *score_factors
    const double *masses
    const double *steepness
    const double *centres
    const double *lengths
    const double *information
    const double *covariance
    const double *offsets
    const double *precision  # these two are NULL if the model is too wide to hold them
    const double *couplings
    double log_noise, log_determinant, settled_variance, score_variance, log_prior
    Py_ssize_t size, n_panels
    Py_ssize_t slot  # of its first component, among all the classes' panels


cdef struct Marginal:
    # What a mask makes of one class, besides its M^-1 and its offsets.
    double log_scale
    double score_variance


cdef struct Algebra:
    const completion_loops *loops
    const int *in_order  # 0, 1, 2 and so on
    const double *identity
    int rank
    Py_ssize_t n_features


cdef enum:
    LOG_NOISE, SCORE_RESIDUAL, N_LOSSES  # as in tables.py


cdef inline bint by_holes(const Algebra *algebra, const Family *family, const Mask *mask) noexcept nogil:
    return family.precision != NULL and 0 < mask.n_missing <= algebra.rank and mask.n_present > 0


cdef inline int pad_holes(const Mask *mask, int *holes) noexcept nogil:
    """The missing features, the last of them repeated to fill a panel. Returns how many that makes."""
    cdef int i, count = round_up(mask.n_missing, PANEL)
    for i in range(count):
        holes[i] = mask.missing[min(i, mask.n_missing - 1)]
    return count


cdef inline void pose(const Algebra *algebra, const Family *family, const Mask *mask,
                      factored *system) noexcept nogil:
    """Write the matrix that is to be factored."""
    cdef int holes[MAX_RANK]
    cdef double *matrix = system.matrix
    if by_holes(algebra, family, mask):
        system.size, system.width = mask.n_missing, pad_holes(mask, holes)
        algebra.loops.select(family.precision, algebra.n_features, holes, system)
        return
    system.size = system.width = algebra.rank
    if mask.n_missing < mask.n_present:
        algebra.loops.gram(family.factors, algebra.rank, mask.missing, mask.n_missing, family.precisions,
                           family.information, -1, matrix)
    else:
        algebra.loops.gram(family.factors, algebra.rank, mask.present, mask.n_present, family.precisions,
                           algebra.identity, 1, matrix)


cdef inline Marginal settle(const Algebra *algebra, const Family *family, const Mask *mask, factored *system,
                            double *covariance, double *offsets) noexcept nogil:
    """Write M^-1 and the offsets, once the system is factored."""
    cdef double lost_noise = 0, variance = 0, log_determinant = system.log_determinant
    cdef Py_ssize_t i
    for i in range(mask.n_missing):
        lost_noise += family.losses[mask.missing[i] * N_LOSSES + LOG_NOISE]
        variance += family.losses[mask.missing[i] * N_LOSSES + SCORE_RESIDUAL]
    if by_holes(algebra, family, mask):
        settle_by_holes(algebra, family, mask, system, covariance, offsets)
        log_determinant += family.log_determinant + family.log_noise
    else:
        settle_by_factors(algebra, family, system, covariance, offsets)
        log_determinant += family.log_noise - lost_noise if mask.n_present else 0
    # Holes that vary together move the score through the factors, as far as they leave those less settled.
    variance += dot(family.score_factors, covariance, algebra.rank * algebra.rank) - family.settled_variance
    return Marginal(-0.5 * log_determinant, max(variance, 0.0))


cdef inline void settle_by_factors(const Algebra *algebra, const Family *family, factored *system,
                                   double *covariance, double *offsets) noexcept nogil:
    cdef const completion_loops *loops = algebra.loops
    cdef int rank = algebra.rank
    loops.gram(system.lower, rank, algebra.in_order, rank, system.weights, NULL, 1, covariance)
    loops.subtract_forms(system, family.centres, rank, algebra.in_order, family.n_panels, family.lengths,
                         offsets)


cdef inline void settle_by_holes(const Algebra *algebra, const Family *family, const Mask *mask,
                                 factored *system, double *covariance, double *offsets) noexcept nogil:
    cdef const completion_loops *loops = algebra.loops
    cdef int holes[MAX_RANK]
    cdef Py_ssize_t rank = algebra.rank, depth = algebra.n_features
    pad_holes(mask, holes)
    loops.solve(system, family.couplings, depth, holes, rank // PANEL, system.matrix)
    loops.subtract_forms(system, family.couplings + rank * depth, depth, holes, family.n_panels,
                         family.offsets, offsets)
    loops.gram(system.matrix, rank, algebra.in_order, system.size, system.weights, family.covariance, 1,
               covariance)


cdef inline double dot(const double *a, const double *b, Py_ssize_t size) noexcept nogil:
    """For a size that is a multiple of PANEL. Separate sums need not wait for each other."""
    cdef double sums[PANEL]
    cdef double total = 0
    cdef Py_ssize_t panel, i
    for i in range(PANEL):
        sums[i] = 0
    for panel in range(size // PANEL):
        for i in range(PANEL):
            sums[i] += a[panel * PANEL + i] * b[panel * PANEL + i]
    for i in range(PANEL):
        total += sums[i]
    return total
