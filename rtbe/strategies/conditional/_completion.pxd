cimport cython

from ..._runtime._common cimport Mask, Work
from ._marginal cimport Algebra, Family, Marginal, completion_loops


cdef enum:
    MOST_TOGETHER = 8


cdef struct Posterior:
    # What one row's present features say. It lives in Work.scratch.
    double *log_likelihoods  # of each class: tempered, and less a constant
    double *shares  # the classes' posterior probabilities
    double *totals  # of each class's `weights`
    double *latents  # n_classes x rank: the factors' values, were the class one component at its mean
    double *weights  # of each slot, within its class
    double *distances  # of each class, without its centres; then that of its nearest component
    # Room for n_features values each, and for three times the rank.
    double *warped
    double *amounts
    double *spare


cdef struct Powers:
    # What a mask sets for every class.
    double tempering  # the power to which likelihoods are raised
    double least_ratio  # of the nearest component's distance to another's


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
    cdef Py_ssize_t n_slots, n_references, n_padded, posterior_size, rows_together
    cdef double width, sharpness
    cdef bint has_blocks
    cdef const completion_loops *loops
    cdef Algebra algebra
    cdef Family *families
    cdef const double *knots
    cdef const double *warped_knots
    cdef const double *cuts
    cdef const int *kinds
    cdef const double *normals
    cdef const Py_ssize_t *own_slots
    cdef list arrays

    cdef int prepare(self, Mask *mask, Work *work) except -1 nogil
    # `origin` is the reference row whose own component to leave out, or -1.
    cdef int condition(self, const double *row, Py_ssize_t origin, const Mask *mask, Work *work,
                       Posterior *posterior) except -1 nogil
    # The same for up to `rows_together` rows, with the same results. `origins` may be NULL.
    cdef int condition_rows(self, const double **rows, const Py_ssize_t *origins, Py_ssize_t count,
                            const Mask *mask, Work *work, Posterior *posteriors) except -1 nogil
    # These write the holes of `out`, and leave its other values alone: with their mean under one class;
    # with their mean over the classes, returning the classes' variance about it; and with `count` draws, a
    # row of `out` each, or with only that numbered `only` unless it is -1.
    cdef void fill(self, const Posterior *posterior, const Mask *mask, Py_ssize_t label,
                   double *out) noexcept nogil
    cdef double fill_mean(self, const Posterior *posterior, const Mask *mask, double *out) noexcept nogil
    cdef void draw(self, const Posterior *posterior, const Mask *mask, Py_ssize_t count, Py_ssize_t only,
                   double *out) noexcept nogil
    cdef Doubt doubt(self, const Posterior *posterior, const Mask *mask) noexcept nogil
    # The first class's variance of the holes' product with slopes, which start Work.scratch and are lost.
    cdef double variance_along(self, const Mask *mask, Work *work) noexcept nogil

    cdef const double *keep(self, values) except NULL
    cdef int lay_out(self, Family *family, tables) except -1
    cdef Powers *powers(self, const Mask *mask) noexcept nogil
    cdef double *covariance(self, const Mask *mask, Py_ssize_t label) noexcept nogil
    cdef double *offsets(self, const Mask *mask, Py_ssize_t label) noexcept nogil
    cdef Marginal *marginal(self, const Mask *mask, Py_ssize_t label) noexcept nogil
    cdef void start_posterior(self, const double *row, const Mask *mask, double *room,
                              Posterior *posterior) noexcept nogil
    cdef void weigh(self, Posterior *posterior, Py_ssize_t origin, const Mask *mask) noexcept nogil
    cdef void share_out(self, Posterior *posterior, double tempering) noexcept nogil
    cdef void complete(self, const Posterior *posterior, const Mask *mask, Py_ssize_t label,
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
