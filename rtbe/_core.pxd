cimport cython
from libc.stdint cimport uint64_t

from ._runtime._cache cimport MaskCache
from ._runtime._common cimport Mask, Work
from .scorers._decision cimport Decision
from .inputs._encoder cimport Encoder
from ._strategy cimport Group, Strategy


cdef class Corrector:
    # Changes a row's probabilities in place, once its label is settled. `scratch` starts zeroed, and lasts.
    cdef Py_ssize_t scratch_size
    cdef int correct(self, const double *numbers, Py_ssize_t label, double *probabilities,
                     double *scratch) except -1 nogil


cdef struct Outputs:
    # All but the labels are NULL when not wanted.
    Py_ssize_t *labels
    double *decisions
    double *probabilities
    double *std
    double *scores  # as Decision takes them


cdef struct Follower:
    # One of the outputs that an engine leads, in one call.
    void *engine
    void *space  # whose window and group's rows are the leader's
    Outputs out


@cython.final
cdef class Workspace:
    cdef Work work
    cdef Mask mask
    cdef uint64_t *holes  # of `mask`
    cdef bint has_mask
    cdef bint skips_corrector, shows_own
    cdef double *numbers  # one row
    cdef Group group  # with room for every kind of answer
    cdef Py_ssize_t *positions  # of the group's rows in the window
    cdef double *thresholds  # of their masks
    cdef double *features  # one window
    cdef uint64_t *window_holes
    cdef int *next_in_group
    cdef int *last_in_group
    cdef int *group_table
    cdef double *corrector_scratch
    cdef Workspace second  # for the engine of the second reading
    cdef Workspace trial  # for setting a threshold while a group is waiting
    cdef Follower *followers
    cdef list arrays


cdef class Batch:
    # Rows that are no array, and bring their own way through an engine.
    cdef int answer(self, Engine engine, Py_ssize_t first_row, Outputs out, Workspace space) except -1


cdef struct Indicator:
    Py_ssize_t feature, watched
    double values[2]  # if that one is present, and if it is missing


cdef struct Verdict:
    Py_ssize_t label
    double score  # the first one, which for regression is the value
    double risk  # for regression, the std


cdef enum:
    # Faults other than these are the index of a column whose value is unusable.
    NO_FAULT = -1
    OVERFLOW = -2


@cython.final
cdef class Engine:
    cdef readonly Encoder encoder
    cdef readonly Strategy strategy
    cdef public object pickle_as  # a function that gives the model's own __reduce__
    cdef Corrector _corrector
    cdef Engine second  # reads a hole as a hole, where this one leaves it to the source. Or None.
    cdef const double *shares  # these three are those of `set_caution`, or NULL
    cdef const double *centres
    cdef const double *scales
    cdef bint trusts_source[2]  # for the risk of a complete row, and of one with holes
    cdef Strategy complete
    cdef Decision decision
    cdef readonly MaskCache cache
    cdef tuple followers
    cdef Py_ssize_t n_followers
    cdef Py_ssize_t n_features, n_outputs, n_classes, words, window, group_rows, state_size
    cdef tuple labels
    cdef bint releases_gil
    cdef const double *known_rows  # that `negatives` points into
    cdef const double *empty_row  # the features of a row with nothing present
    cdef const uint64_t *empty_holes
    cdef const Py_ssize_t *negatives
    cdef const uint64_t *negatives_holes
    cdef const Indicator *indicators
    cdef Py_ssize_t n_negatives, n_unseen, fewest_negatives, n_indicators
    cdef double rate, towards_positive, threshold_gap
    cdef Workspace spare
    cdef list idle, arrays

    cdef Workspace borrow(self)
    cdef int give_back(self, Workspace space) except -1
    cdef int use_mask(self, const uint64_t *holes, Workspace space) except -1 nogil
    cdef int set_threshold(self, Workspace space) except -1 nogil
    cdef bint fits_mask(self, Py_ssize_t negative, const uint64_t *holes) noexcept nogil
    cdef Group empty_group(self, Workspace space, bint probabilities) noexcept nogil
    cdef Group group_for(self, Outputs out, Workspace space) noexcept nogil
    cdef int begin_rows(self, Group *group, Py_ssize_t first, Workspace space) except -1 nogil
    cdef int finish_group(self, Group *group, Workspace space) except -1 nogil
    cdef int answer_group(self, Group *group, Workspace space) except -1 nogil
    cdef int answer_known(self, const double *rows, const Py_ssize_t *chosen, Py_ssize_t n_rows, Group *group,
                          Workspace space) except -1 nogil
    cdef Py_ssize_t answer_row(self, const double *row, bint with_risk, Workspace space,
                               Verdict *verdict) except -3 nogil
    cdef int judge(self, row, bint with_risk, Verdict *verdict) except -1
    cdef Py_ssize_t answer_window(self, const double *numbers, Py_ssize_t n_rows, Outputs out,
                                  Workspace space, Py_ssize_t *faulty_row) except -3 nogil
    cdef void copy_answer(self, const Group *group, Py_ssize_t i, Outputs out, Py_ssize_t row) noexcept nogil
    cdef Py_ssize_t answer_empty_rows(self, Py_ssize_t row, Group *group, Outputs out,
                                      Workspace space) except -2 nogil
    cdef Py_ssize_t answer_chain(self, Py_ssize_t row, Group *group, Outputs out,
                                 Workspace space) except -2 nogil
    cdef int cover_second_reading(self, const double *numbers, const uint64_t *holes, Py_ssize_t label,
                                  const double *values, double *probabilities, double *std,
                                  Workspace space) except -1 nogil
    cdef void keep_doubt(self, const double *features, Py_ssize_t label, double *probabilities) noexcept nogil
    cdef int settle_risks(self, const double *numbers, Py_ssize_t n_rows, Outputs out,
                          Workspace space) except -1 nogil
    cdef int correct_window(self, const double *numbers, Py_ssize_t n_rows, Outputs out,
                            Workspace space) except -1 nogil
    cdef void link_groups(self, Py_ssize_t n_rows, Workspace space) noexcept nogil
    cdef Py_ssize_t deliver(self, Group *group, Outputs out, Workspace space) except -2 nogil
    cdef Py_ssize_t follow(self, Strategy leader, Py_ssize_t size, Workspace led, Outputs out,
                           Workspace space) except -2 nogil
    cdef tuple room_for(self, Py_ssize_t n_rows, bint decisions, bint probabilities, bint std)
    cdef Outputs skipped(self, Outputs out, Py_ssize_t n_rows) noexcept nogil
    cdef int answer_batch(self, numbers, Py_ssize_t first_row, Outputs out, Workspace space) except -1
    cdef object error(self, Py_ssize_t fault, const double *row, Py_ssize_t row_number)
