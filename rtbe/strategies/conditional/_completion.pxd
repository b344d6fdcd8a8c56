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
    const double *stretches  # from each feature's variance here to that in its own units
    const double *precisions  # of each feature's noise
    const double *log_noise
    const double *centres  # in panels
    Py_ssize_t size, n_panels
    Py_ssize_t slot  # of its first component, among all the classes' panels
    double variance  # summed over the features, in their own units
    double log_prior


cdef struct Posterior:
    # What one row's present features say. It lives in Work.scratch.
    double *log_likelihoods  # of each class, less a constant
    double *shares  # the classes' tempered posterior probabilities
    double *totals  # of each class's `weights`
    double *latents  # n_classes x rank: the factors' values, were the class one component at its mean
    double *weights  # of each slot, within its class
    double *warped  # n_features values of room
    double *amounts  # the same


@cython.final
cdef class Mixture:
    cdef readonly Py_ssize_t n_features, n_classes, n_draws
    cdef readonly Py_ssize_t state_size, scratch_size  # what it uses of Mask.state and Work.scratch
    cdef int rank
    cdef Py_ssize_t n_slots, n_references
    cdef double width
    cdef const completion_loops *loops
    cdef Family *families
    cdef const double *knots
    cdef const double *warped_knots
    cdef const double *normals
    cdef const Py_ssize_t *own_slots
    cdef const int *in_order
    cdef list arrays

    cdef int prepare(self, Mask *mask, Work *work) except -1 nogil
    # `origin` is the reference row whose own component to leave out, or -1.
    cdef int condition(self, const double *row, Py_ssize_t origin, const Mask *mask, Work *work,
                       Posterior *posterior) except -1 nogil
    # These write the holes of `out`, and leave its other values alone: with their mean under one class,
    # and with `count` draws, a row of `out` each.
    cdef void fill(self, const Posterior *posterior, const Mask *mask, Py_ssize_t label,
                   double *out) noexcept nogil
    cdef void draw(self, const Posterior *posterior, const Mask *mask, Py_ssize_t count,
                   double *out) noexcept nogil
    # What a class's completion leaves unknown, summed over the holes, in the features' own units.
    cdef double holes_variance(self, const Mask *mask, Py_ssize_t label) noexcept nogil

    cdef const double *keep(self, values) except NULL
    cdef double *covariance(self, const Mask *mask, Py_ssize_t label) noexcept nogil
    cdef double *offsets(self, const Mask *mask, Py_ssize_t label) noexcept nogil
    cdef double *totals(self, const Mask *mask, Py_ssize_t label) noexcept nogil
    cdef void share_out(self, Posterior *posterior, int n_present) noexcept nogil
    cdef void add_completion(self, const Posterior *posterior, const Mask *mask, Py_ssize_t label,
                             const double *centre, const double *jitter) noexcept nogil
    cdef void unwarp(self, double *warped, const Mask *mask, double *out) noexcept nogil
