# From timestamps to whole steps, whatever the logger's clock does.
#
# A time that leaps is followed at once, and the clock that it left is kept running. Only the next row can
# tell a real gap from a wrong time: if that is back by the former clock, the gap is taken back.

from libc.math cimport INFINITY, fabs, isfinite, isnan, rint

from ._matrix cimport clip, index

cdef enum:
    N_INTERVALS = 15
    CLEARLY = 8  # times nearer to the former clock. A real gap may also end somewhere near it.


cdef struct Clock:
    double is_set, time  # of the last row that had one
    double untimed  # the rows since then
    double n_intervals
    double intervals[N_INTERVALS]  # the latest, newest first


cdef struct Mishaps:
    double missing, repeated, backward  # how many times were so
    double has_former, former_time, former_rows  # the last time before a leap, and the rows since
    double gap  # the steps that the last row skipped


cdef struct Tick:
    double steps  # since the last row
    double false_gap  # steps that the last row was wrongly taken to have skipped


cdef inline bint is_odd(const Clock *clock, double time) noexcept nogil:
    """NaN is a missing time. Infinity stands for none given, which is odd only after rows that had one."""
    return isnan(time) or clock.is_set and not clock.time < time < INFINITY


cdef inline Tick tick(Clock *clock, Mishaps *mishaps, double time, double step) noexcept nogil:
    """Move on to a row at `time`. A `step` of 0 means the median interval."""
    cdef Tick result = Tick(1, 0)
    if not isfinite(time):
        mishaps.missing += is_odd(clock, time)
        clock.untimed += 1
    else:
        if clock.is_set:
            mishaps.repeated += time == clock.time
            mishaps.backward += time < clock.time
            if time > clock.time and not clock.untimed:
                note_interval(clock, time - clock.time)
            step = step or median(clock.intervals, index(clock.n_intervals, N_INTERVALS))
            if step > 0:
                result = follow(clock, mishaps, time, step)
        clock.is_set, clock.time, clock.untimed = 1, time, 0
    mishaps.former_rows, mishaps.gap = mishaps.former_rows + 1, result.steps - 1
    return result


cdef inline Tick follow(const Clock *clock, Mishaps *mishaps, double time, double step) noexcept nogil:
    """Count the steps by the clock that explains `time` best."""
    cdef double skipped = steps_skipped(time - clock.time, step, clock.untimed)
    if skipped == 0 or skipped < 0 and time > clock.time:
        return Tick(1, 0)
    cdef double by_former = steps_skipped(time - mishaps.former_time, step, mishaps.former_rows)
    cdef bint is_nearer = mishaps.has_former and fabs(by_former) < fabs(skipped)
    cdef double false_gap = mishaps.gap if is_nearer and skipped < 0 else 0
    if is_nearer and CLEARLY * fabs(by_former) < fabs(skipped):
        skipped, mishaps.has_former = by_former, False
    elif not is_nearer and time != clock.time:
        mishaps.has_former, mishaps.former_time, mishaps.former_rows = True, clock.time, clock.untimed
    return Tick(1 + max(skipped, 0.0), false_gap)


cdef inline double steps_skipped(double interval, double step, double rows_between) noexcept nogil:
    """Negative for a row that comes early. Within the limit, steps add and subtract exactly."""
    return clip(rint(interval / step), -1e15, 1e15) - rows_between - 1


cdef inline void note_interval(Clock *clock, double interval) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(N_INTERVALS - 1, 0, -1):
        clock.intervals[i] = clock.intervals[i - 1]
    clock.intervals[0], clock.n_intervals = interval, min(clock.n_intervals + 1, N_INTERVALS)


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
