cimport cython

from ._kalman cimport Alone

cdef enum:
    N_HORIZONS = 5  # outages of up to 1, 4, 16, 64 and 256 steps

cdef enum:
    FILTER, LAST, RECENT, N_FILLS  # the last reading, and the average of the last few


cdef struct Trial:
    # A make-believe outage of one sensor.
    double is_running  # else it waits for a reading to start from
    double age  # in steps
    double error, variance  # of the filter
    double last, recent  # as they were at its start
    double guess  # the blend for this row, or NaN if the row was not scored


cdef struct Record:
    # How trials of one length went for one sensor.
    double errors[N_FILLS]  # sums of absolute errors
    double squared, expected, count  # the sums of the blend's squared error, and of the filter's variance
    double weights[N_FILLS]
    double excess  # the blend's squared error, for each unit the filter's variance
    double usual  # the filter's variance in those trials
    double changed  # the last reading's mean error: for a category, the chance that it has changed


cdef struct Place:
    # Where an outage's length falls among the horizons.
    Py_ssize_t lower
    double upper_share


cdef Place place_of(double age) noexcept nogil


cdef inline double favour(double ratio) noexcept nogil:
    """Two weights' ratio, from the inverse ratio of their errors. A tenth more error halves a weight."""
    ratio = (ratio * ratio) * (ratio * ratio)
    return ratio * ratio


@cython.final
cdef class Backtest:
    cdef Py_ssize_t n_sensors, n_numeric
    cdef Trial *trials  # sensors x horizons
    cdef Record *records
    cdef list state

    cdef void advance(self, Py_ssize_t sensor, double steps, double reading, double recent, double limit,
                      const Alone *alone) noexcept nogil
    cdef void settle(self, double retained) noexcept nogil
    cdef Record look_up(self, Py_ssize_t sensor, double age) noexcept nogil
