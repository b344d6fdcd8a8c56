# Holds back a reading that leaps, until the next ones bear it out.
#
# A dying sensor often sends nonsense first. What is held back teaches nothing, not even the sensor's range
# or habits, and an outage goes on from the reading before it. A lamp leaps whenever it is switched, so a leap
# within the range is let through if it is not much larger than those that have lasted.

from libc.math cimport fabs, isnan, sqrt

from ._health cimport FEW_READINGS, History
from ._matrix cimport clip

cdef enum:
    LEAP_CHANGES = 6  # a leap is so many times the sensor's mean change,
    LEAST_LEAP = 1  # but within these numbers of its standard deviations
    SURE_LEAP = 4
    SPREADS_PER_READING = 5  # outside the sensor's range, for each reading that is held back
    MOST_HELD = 4


cdef struct Leap:
    double start, size  # of the latest within the range. The size is 0 once the next reading has judged it.
    double lasting[2]  # the usual size of a fall that lasts, and of a rise
    double held  # readings in a row


cdef inline bint holds_back(Leap *leap, const History *history, double reading,
                            double mean_change) noexcept nogil:
    """`history` knows only the readings that were let through."""
    if isnan(reading) or history.count <= FEW_READINGS:
        return False
    cdef bint is_return = leap.size and not judge(leap, reading, history.down > 0)
    cdef double spread = sqrt(history.variance), change = reading - history.reading, patience = 0
    cdef double outside = max(history.lowest - reading, reading - history.highest)
    if fabs(change) > clip(LEAP_CHANGES * mean_change, LEAST_LEAP * spread, SURE_LEAP * spread):
        if outside > 0:
            patience = clip(outside / (SPREADS_PER_READING * spread), 1, MOST_HELD)
        elif not is_return and not leap.held:
            leap.start, leap.size = history.reading, change
            patience = fabs(change) > 2 * leap.lasting[change > 0]
    leap.held = leap.held + 1 if leap.held + 1 <= patience else 0
    return leap.held > 0


cdef inline bint judge(Leap *leap, double reading, bint after_outage) noexcept nogil:
    """Whether the leap has lasted. One false last word costs a sensor all its credit."""
    cdef double *lasting = &leap.lasting[leap.size > 0]
    cdef bint has_lasted = (reading - leap.start) / leap.size > 0.5
    lasting[0] += (has_lasted * fabs(leap.size) - lasting[0]) / 4
    if after_outage and not has_lasted:
        lasting[0] = 0
    leap.size = 0
    return has_lasted
