cimport cython

from ..._runtime._common cimport Mask, Work


cdef extern from "completion.h" nogil:
    enum:
        PANEL
        MAX_RANK

    ctypedef struct completion_loops:
        void (*gram)(const double *, int, const int *, int, const double *, double *) noexcept nogil
        double (*invert)(double *, int) noexcept nogil
        void (*quadratic_forms)(const double *, int, Py_ssize_t, const double *, double *) noexcept nogil
        void (*combine)(const double *, int, const int *, int, const double *, double *) noexcept nogil
        void (*add_products)(const double *, int, const int *, int, const double *, double *) noexcept nogil
        double (*distances)(const double *, int, Py_ssize_t, const double *, const double *, double, double,
                            double *) noexcept nogil
        double (*powers)(double *, Py_ssize_t, double, double, int) noexcept nogil
        void (*weighted_sum)(const double *, int, Py_ssize_t, const double *, double *) noexcept nogil

    const completion_loops *completion_loops_for(int level)


cdef struct Family:
    # The components of one class, and what they share. All is in warped units.
    const double *mean
    const double *factors  # n_features x rank
    const double *residuals  # the variance of each feature that the factors leave
    const double *variances  # of each feature, in its own units
    const double *stretches  # from each feature's variance here to what it adds to the score's
    const double *score_variances  # what each feature adds to the score's, with nothing present
    const double *precisions  # of each feature's noise
    const double *log_noise
    const double *centres  # in panels
    Py_ssize_t size, n_panels
    Py_ssize_t slot  # of its first component, among all the classes' panels
    double score_variance  # summed over the features
    double log_prior


cdef struct Posterior:
    # What one row's present features say. It lives in Work.scratch.
    double *log_likelihoods  # of each class: tempered, and less a constant
    double *shares  # the classes' posterior probabilities
    double *totals  # of each class's `weights`
    double *latents  # n_classes x rank: the factors' values, were the class one component at its mean
    double *weights  # of each slot, within its class
    double *warped  # n_features values of room
    double *amounts  # the same


cdef struct Doubt:
    # What a row's mean completion leaves unknown.
    double score_variance
    double share  # that, over what it is with nothing present
    double distance  # the expected squared distance from the real row


@cython.final
cdef class Mixture:
    cdef readonly Py_ssize_t n_features, n_classes, n_draws
    cdef readonly Py_ssize_t state_size, scratch_size  # what it uses of Mask.state and Work.scratch
    cdef int rank
    cdef Py_ssize_t n_slots, n_references
    cdef double width, sharpness
    cdef bint has_blocks
    cdef const completion_loops *loops
    cdef Family *families
    cdef const double *knots
    cdef const double *warped_knots
    cdef const double *cuts
    cdef const int *kinds
    cdef const double *normals
    cdef const Py_ssize_t *own_slots
    cdef const int *in_order
    cdef list arrays

    cdef int prepare(self, Mask *mask, Work *work) except -1 nogil
    # `origin` is the reference row whose own component to leave out, or -1.
    cdef int condition(self, const double *row, Py_ssize_t origin, const Mask *mask, Work *work,
                       Posterior *posterior) except -1 nogil
    # These write the holes of `out`, and leave its other values alone: with their mean under one class;
    # with their mean over the classes, returning the classes' variance about it; and with `count` draws, a
    # row of `out` each, or with only that numbered `only` unless it is -1.
    cdef void fill(self, const Posterior *posterior, const Mask *mask, Py_ssize_t label,
                   double *out) noexcept nogil
    cdef double fill_mean(self, const Posterior *posterior, const Mask *mask, double *out) noexcept nogil
    cdef void draw(self, const Posterior *posterior, const Mask *mask, Py_ssize_t count, Py_ssize_t only,
                   double *out) noexcept nogil
    cdef Doubt doubt(self, const Posterior *posterior, const Mask *mask) noexcept nogil

    cdef const double *keep(self, values) except NULL
    cdef double *covariance(self, const Mask *mask, Py_ssize_t label) noexcept nogil
    cdef double *offsets(self, const Mask *mask, Py_ssize_t label) noexcept nogil
    cdef double *totals(self, const Mask *mask, Py_ssize_t label) noexcept nogil
    cdef void share_out(self, Posterior *posterior, double tempering) noexcept nogil
    cdef void add_completion(self, const Posterior *posterior, const Mask *mask, Py_ssize_t label,
                             const double *centre, const double *jitter, double *warped) noexcept nogil
    cdef void unwarp_draw(self, const double *warped, const double *means, const double *normals,
                          const Mask *mask, double *out) noexcept nogil
    cdef void draw_category(self, const double *means, Py_ssize_t first, Py_ssize_t stop, double quantile,
                            double *out) noexcept nogil


@cython.final
cdef class Conditioner:
    # The memory that a Mixture needs when no engine lends it any. It remembers its last mask.
    cdef Mixture mixture
    cdef Mask mask
    cdef Work work
    cdef Posterior posterior
    cdef list arrays

    # Make `mask` that of a row with NaN in its holes.
    cdef int prepare(self, const double *row) except -1 nogil
    cdef int condition(self, const double *row, Py_ssize_t origin) except -1 nogil
