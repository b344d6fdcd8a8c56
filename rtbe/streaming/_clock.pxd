# From timestamps to whole steps.

from libc.math cimport isnan, rint

from ._matrix cimport index

cdef enum:
    N_INTERVALS = 15


cdef struct Clock:
    double is_set, time  # of the last row that had one
    double untimed  # the rows since then
    double n_intervals
    double intervals[N_INTERVALS]  # the latest, newest first


cdef inline bint runs_backwards(const Clock *clock, double time) noexcept nogil:
    return clock.is_set and time < clock.time


cdef inline double tick(Clock *clock, double time, double step) noexcept nogil:
    """The steps from the last row to one at `time`, or at NaN. A `step` of 0 means the median interval."""
    cdef double interval = time - clock.time, steps = 1
    cdef Py_ssize_t i
    if isnan(time):
        clock.untimed += 1
        return 1
    if clock.is_set and interval > 0:
        if not clock.untimed:
            for i in range(N_INTERVALS - 1, 0, -1):
                clock.intervals[i] = clock.intervals[i - 1]
            clock.intervals[0], clock.n_intervals = interval, min(clock.n_intervals + 1, N_INTERVALS)
        step = step or median(clock.intervals, index(clock.n_intervals, N_INTERVALS))
        if step > 0:
            steps = max(min(rint(interval / step), 1e15) - clock.untimed, 1.0)
    clock.is_set, clock.time, clock.untimed = 1, time, 0
    return steps


cdef inline double median(const double *values, Py_ssize_t count) noexcept nogil:
    """The lower one, of an even count."""
    cdef Py_ssize_t i, j, below, not_above
    for i in range(count):
        below = not_above = 0
        for j in range(count):
            below, not_above = below + (values[j] < values[i]), not_above + (values[j] <= values[i])
        if below <= (count - 1) // 2 < not_above:
            return values[i]
    return 0
