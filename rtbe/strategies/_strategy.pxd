from .._runtime._common cimport Mask, Work
from ..scorers._decision cimport Decision
from ..scorers._kernel cimport Kernel


cdef struct Group:
    # Rows that share a mask, at most _kernel.TILE_ROWS of them, and room for their answers.
    Py_ssize_t size
    const double **rows  # n_features values each, as the SVM sees them; those at holes are arbitrary
    const Py_ssize_t *origins  # which reference row each one is, to leave itself out; NULL for users' rows
    double *scores  # size x n_outputs, bias included, in the machine's signs. Always written.
    double *probabilities  # size x n_classes, or NULL when not wanted
    double *std  # per row, how far the holes may have moved the score, or NULL when not wanted


cdef class Strategy:
    # A way to answer rows with holes. It is immutable: threads share it, and bring their own Work.
    # Complete rows never reach it. A mask may have nothing present.
    # The label is Decision.label of what `answer` wrote. A score that is not finite becomes an error
    # that names the row. Loops that can run long call _common.check_interrupt.

    cdef readonly Py_ssize_t state_size  # the doubles in Mask.state, which is cached and copied as bytes
    cdef readonly Py_ssize_t scratch_size  # the doubles in Work.scratch, which no call may rely on later
    cdef readonly bint gives_std  # if not, Group.std is NULL and the mask's error on the reference is used
    cdef readonly object complete  # "rtbe" keeps its terms' scores on all features here
    cdef Kernel kernel
    cdef Decision decision
    cdef const double *biases  # the source's
    cdef list arrays  # for _common.hold and _common.reserve

    # Fill mask.state.
    cdef int prepare(self, Mask *mask, Work *work) except -1 nogil
    # The base class selects the present features and keeps the source's biases.
    cdef int answer(self, Group *group, const Mask *mask, Work *work) except -1 nogil

    # Add `biases` to the group's scores, and give the probabilities of those scores if wanted.
    cdef void finish(self, Group *group, const double *biases, double *scratch) noexcept nogil
