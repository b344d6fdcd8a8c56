# Holds back a reading that leaps, until the next ones bear it out.
#
# A dying sensor often sends nonsense first. What is held back teaches nothing, not even the sensor's range
# or habits, and an outage goes on from the reading before it. A lamp leaps whenever it is switched, so a leap
# within the range is let through if it is not much larger than is the sensor's habit.

from libc.math cimport fabs, isnan, sqrt

from ._health cimport FEW_READINGS, History
from ._matrix cimport clip

cdef enum:
    LEAP_CHANGES = 6  # a leap is so many times the sensor's mean change,
    SURE_LEAP = 6  # but from one to so many of its standard deviations
    SETTLED_READINGS = 200  # with fewer the spread is too small, and a leap must be so much the larger
    SPREADS_PER_READING = 5  # outside the sensor's range, for each reading that is held back
    MOST_HELD = 4


cdef struct Leap:
    double start, size  # of the latest within the range. The size is 0 once the next reading has judged it.
    double usual[2]  # the size of a fall, and of a rise
    double held, latest  # how many readings in a row were held back, and the last of them


cdef inline bint holds_back(Leap *leap, const History *history, double reading, double steps,
                            double mean_change) noexcept nogil:
    """`history` knows only the readings that were let through. `mean_change` is over one step."""
    if isnan(reading) or history.count <= FEW_READINGS:
        return False
    if leap.size:
        judge(leap, reading, history.down > 0)
    cdef double patience = 0
    if (reading - history.reading) ** 2 > history.variance:
        patience = readings_to_hold(leap, history, reading, mean_change * sqrt(history.down + steps))
    leap.held, leap.latest = leap.held + 1 if leap.held + 1 <= patience else 0, reading
    return leap.held > 0


cdef inline double readings_to_hold(Leap *leap, const History *history, double reading,
                                    double mean_change) noexcept nogil:
    cdef double spread = sqrt(history.variance), change = reading - history.reading
    cdef double least = clip(LEAP_CHANGES * mean_change, spread, SURE_LEAP * spread)
    cdef double outside = max(history.lowest - reading, reading - history.highest)
    if not fabs(change) > max(least, SETTLED_READINGS * spread / history.count):
        return 0
    if leap.held and fabs(reading - leap.latest) > least:  # one leap does not bear out another
        return MOST_HELD
    if outside > 0:
        return clip(outside / (SPREADS_PER_READING * spread), 1, MOST_HELD)
    if leap.held:
        return 0
    leap.start, leap.size = history.reading, change
    return fabs(change) > 2 * leap.usual[change > 0]


cdef inline void judge(Leap *leap, double reading, bint after_outage) noexcept nogil:
    """A leap that the sensor survived adds to its habit. One false last word ends the habit."""
    cdef double *usual = &leap.usual[leap.size > 0]
    if after_outage and (reading - leap.start) / leap.size < 0.5:
        usual[0] = 0
    else:
        usual[0] += (fabs(leap.size) - usual[0]) / 4
    leap.size = 0
