cimport cython
from libc.stdint cimport uint64_t

from .._runtime._cache cimport MaskCache
from .._runtime._common cimport Mask, Work


cdef enum:
    MOST_TOGETHER = 8  # rows for `fill_means`


cdef struct Posterior:
    # What one row's present features say.
    double variance  # of the source's score, over what the holes could have been
    double unknown  # that variance as a share of what it is with nothing present
    double *log_likelihoods  # of each class: tempered, and less a constant. NULL if no classes are known.
    double *room  # the completer's own, in Work.scratch


cdef class Completer:
    # What rows look like, and so what a row's holes could have been. It is immutable: threads share it.

    cdef readonly Py_ssize_t n_features, n_classes, n_draws
    cdef readonly Py_ssize_t state_size, scratch_size  # what it uses of Mask.state and Work.scratch
    cdef Py_ssize_t rows_together  # that `fill_means` takes; 0 if it gains nothing
    cdef list arrays

    # Fill mask.state.
    cdef int prepare(self, Mask *mask, Work *work) except -1 nogil
    # A row that `is_known` helped to fit it, and is judged without the component that is nearest to it.
    cdef int condition(self, const double *row, bint is_known, const Mask *mask, Work *work,
                       Posterior *posterior) except -1 nogil
    # These write the holes of `out`, and leave its other values alone: with their mean; and with `count`
    # equally likely draws, a row of `out` each.
    cdef void fill_mean(self, const Posterior *posterior, const Mask *mask, double *out) noexcept nogil
    cdef void draw(self, const Posterior *posterior, const Mask *mask, Py_ssize_t count,
                   double *out) noexcept nogil
    # `condition` and `fill_mean` for several rows, with a row of `out` each. Their posteriors have no room.
    cdef int fill_means(self, const double **rows, Py_ssize_t count, const Mask *mask, Work *work,
                        Posterior *posteriors, double *out) except -1 nogil
    # The square of how far the row's present features lie from the nearest that the completer knows.
    cdef double distance(self, const double *row, const Posterior *posterior, const Mask *mask) noexcept nogil


@cython.final
cdef class Conditioner:
    # The memory that a Completer needs when no engine lends it any. It remembers its last mask.
    cdef Completer completer
    cdef Mask mask
    cdef Work work
    cdef Posterior posterior
    cdef MaskCache cache  # of this completer's states, or None
    cdef uint64_t *holes  # of `mask`
    cdef bint has_mask
    cdef list arrays

    # For a row with NaN in its holes.
    cdef int condition(self, const double *row, bint is_known) except -1 nogil
