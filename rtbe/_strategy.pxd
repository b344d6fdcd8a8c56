from ._runtime._common cimport Mask, Work
from .scorers._decision cimport Decision
from .scorers._kernel cimport Kernel
from .scorers._scorer cimport Scorer


cdef struct Group:
    # Rows that are answered together, at most Strategy.group_rows of them, and room for their answers.
    Py_ssize_t size
    const double **rows  # n_features values each, as the scorer sees them; those at holes are arbitrary
    bint are_known  # whether they are rows that the strategy has learned from, and must leave out
    double *scores  # size x n_outputs, in the signs of head.py. Always written.
    Py_ssize_t *labels  # class indices
    # These are NULL when not wanted.
    double *probabilities  # size x n_classes: the beliefs, or with `shows_own` what predict_proba shows
    double *decisions  # size x n_decisions: what decision_function shows
    double *std  # per row, how far the holes may have moved the score
    bint shows_own  # the source's own probabilities, where it has them
    bint needs_scores  # for their own sake, even where the source's methods give all the rest
    Mask *alike  # where complete rows may be completions of one row: room to list what they share. Or NULL.
    const Mask *nonzero  # NULL; or there is one complete row, which is 0 but in the features present here


cdef class Strategy:
    # A way to answer rows. It is immutable: threads share it, and bring their own Work. The engine calls
    #
    #     prepare    once for a mask that it does not remember
    #     begin      for each run of a group's rows that share a mask, if mixes_masks
    #     finish     once for the group
    #     conclude   after it has taken a false-positive rate's thresholds off the scores
    #
    # The base class answers complete rows, which never reach the others. A mask may have nothing present.
    # A score that is not finite becomes an error that names the row.
    # Loops that can run long call _common.check_interrupt.

    cdef readonly Py_ssize_t state_size  # the doubles in Mask.state, which is cached and copied as bytes
    cdef readonly Py_ssize_t scratch_size  # the doubles in Work.scratch, which last as long as a group
    cdef readonly Py_ssize_t group_rows
    cdef readonly bint mixes_masks  # whether a group may hold rows of several masks
    cdef readonly bint gives_std  # if not, Group.std is NULL and the mask's error on the reference is used
    # If `prepare` costs little more than storing its result, a mask is cached only once it comes back.
    cdef bint prepares_quickly
    cdef readonly Scorer scorer
    cdef readonly Py_ssize_t scorer_bytes  # of Work.scorer_scratch
    cdef readonly double tolerance  # how far estimating may move a score of a row with holes
    cdef readonly Decision decision
    cdef list arrays  # for _common.hold and _common.reserve

    # Fill mask.state. A group may have begun, and its part of Work.scratch must be left alone.
    cdef int prepare(self, Mask *mask, Work *work) except -1 nogil
    # Do what needs the mask for the rows from `first` to the group's end.
    cdef int begin(self, Group *group, Py_ssize_t first, const Mask *mask, Work *work) except -1 nogil
    # Write the scores, and the probabilities and std if wanted. `mask` is that of the last row.
    cdef int finish(self, Group *group, const Mask *mask, Work *work) except -1 nogil
    # Write the labels, and the decisions if wanted.
    cdef int conclude(self, Group *group, Work *work) except -1 nogil

    # Give one row of the group the probabilities of these scores, if wanted.
    cdef void link(self, const double *scores, Group *group, Py_ssize_t row, double *scratch) noexcept nogil
    cdef void link_all(self, Group *group, double *scratch) noexcept nogil
    # The start of `size` more values of Work.scratch, on a cache line.
    cdef Py_ssize_t carve(self, Py_ssize_t size) noexcept


cdef class Selecting(Strategy):
    # A strategy that evaluates a kernel on the present features alone.
    cdef Kernel kernel


cdef class Completing(Strategy):
    # A strategy that fills the holes, in one way or several, and combines the scores of those completions.
    # The completions of a whole group go to the scorer as one block, whatever their masks.

    cdef readonly Scorer estimator  # which scores the completions: the scorer, or one that rounds more
    cdef Py_ssize_t note_size
    cdef Py_ssize_t completions_at, pointers_at, starts_at, notes_at, scores_at

    # Where a group's row has its completions and its note. Once they are written, `enter` counts them in.
    cdef double *room_for(self, Py_ssize_t row, Work *work) noexcept nogil
    cdef double *note_for(self, Py_ssize_t row, Work *work) noexcept nogil
    cdef void enter(self, Py_ssize_t row, Py_ssize_t count, const Mask *mask, Work *work) noexcept nogil
    cdef bint will_do(self, const double *estimates, Py_ssize_t count) noexcept nogil

    # Write the row's completions one after another, and return how many they are: at least one. `note` is
    # for what `combine` will need.
    cdef Py_ssize_t complete(self, const double *row, const Mask *mask, double *completions,
                             double *note) except -1 nogil
    # Write the group's answers for one row from its completions' scores, which may be overwritten.
    # The base class takes the first completion's scores, and their probabilities.
    cdef void combine(self, double *scores, Py_ssize_t count, double *note, Group *group, Py_ssize_t row,
                      Work *work) noexcept nogil
