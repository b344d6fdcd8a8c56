cimport cython

from ._backtest cimport Backtest
from ._drift cimport Track
from ._health cimport History
from ._kalman cimport Alone
from ._leaps cimport Leap


cdef struct Sensor:
    # From trusted readings only.
    double last, recent
    double age  # steps since the last
    double weight  # how many there are in memory
    double seen  # how many there have been


cdef struct Fill:
    # What this row's hole in a sensor probably hides.
    double mean, variance
    double stretch  # the filter's errors are multiplied by this
    double share  # of the draws that fill it; the others leave the hole to the model


@cython.final
cdef class Tracker:
    cdef readonly object layout
    cdef readonly list state, added  # the arrays of a saved state's version 1, and those that came with 2
    cdef readonly Py_ssize_t n_sensors
    cdef Py_ssize_t width, n_numeric, n_blocks
    cdef double memory
    cdef bint drop_faulty
    cdef const Py_ssize_t *columns
    cdef const Py_ssize_t *starts
    cdef const char *bent
    cdef const char *unfilled
    cdef const Py_ssize_t *lost  # n_lost sensors for each rehearsed mask
    cdef Py_ssize_t n_lost
    cdef void **filters
    cdef void **drifts
    cdef Track **tracks  # each numeric sensor's, in its block's drift
    cdef Backtest backtest
    cdef double *n_rows
    cdef Sensor *sensors
    cdef History *histories
    cdef Leap *leaps
    cdef double *level
    cdef double *previous  # the last row's trusted readings
    # About the row in hand.
    cdef double *trusted
    cdef double *borne_out  # the last row's reading, if it was held back and this one agrees; else NaN
    cdef double *mean
    cdef double *variance
    cdef double *errors
    cdef Alone *alone
    cdef Fill *fills
    cdef Py_ssize_t n_filled
    cdef double outage  # the longest among the filled sensors, in steps
    cdef list arrays

    cdef bint step(self, double *row, double steps) noexcept nogil
    cdef void take_back(self, double gap) noexcept nogil
    cdef void draw(self, const double *row, const double *design, Py_ssize_t n_pairs,
                   double *out) noexcept nogil
    cdef Py_ssize_t rehearse(self, Py_ssize_t turn, double *guessed, double *hidden) noexcept nogil

    cdef double admit(self, Py_ssize_t i, double reading, double steps) noexcept nogil
    cdef void filter_block(self, Py_ssize_t block, double steps) noexcept nogil
    cdef bint doubt_one(self, Py_ssize_t first, Py_ssize_t end, const double *before) noexcept nogil
    cdef bint replace(self, Py_ssize_t i, double *cell) noexcept nogil
    cdef bint is_drifting(self, Py_ssize_t i) noexcept nogil
    cdef double step_variance(self, Py_ssize_t i) noexcept nogil
    cdef Fill fill(self, Py_ssize_t i) noexcept nogil
    cdef void remember(self, Py_ssize_t i, double steps) noexcept nogil
    cdef double bounded(self, Py_ssize_t i, double guess) noexcept nogil
    cdef void refit(self, double retained) noexcept nogil
