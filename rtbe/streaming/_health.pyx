"""Whether a sensor is stuck, or disagrees with the others and with its own past.

Stuck: it has repeated one value for longer than it is known to. Disagrees: it jumped away from its estimate
by much of its whole spread, and has stayed away. From the jump on the filter ignores the sensor, so the fault
is not learned, and there is an estimate to recover to.

The limits are for a shift of three standard deviations, found within fifty rows. A *surprise* is a reading
less its estimate.
"""

from libc.float cimport DBL_MIN
from libc.math cimport copysign, fabs, frexp, isnan, pow, sqrt

from ._matrix cimport clip, fade

cdef double RARE_RUNS = 0.005  # of the readings come further into a run than the usual longest
cdef double RUN_MARGIN = 1.25  # times that is the limit
cdef double SHORTEST_STUCK = 10
cdef double MOST_PER_REPEAT = 8  # readings that one surprising repeat can count for
cdef double SETPOINT_CHANGES = 0.1  # what changes at fewer of its readings is never stuck
cdef double ENOUGH_READINGS = 100  # to know a sensor's habits
cdef double HABIT = 3  # what a sensor has done this often is its way, and no fault
cdef double JUMP_MARGIN = 1.5  # times the mean size of its habitual jumps; more if they are many

# In standard deviations of the sensor.
cdef double JUMP = 2.25, STEP = 2.5, STAYS_AWAY = 2  # the last also of its estimate
cdef double GLITCH = 100  # a jump that is doubted even in a new sensor, since it would swamp the sums
cdef double FAR_OUT = 3  # a jump from there most of the way to the mean is the end of an event, not a fault
cdef double OUTLIER = 5  # the most that one reading counts for in the spread
# In standard deviations of a surprise, and of a change.
cdef double JUMP_SURPRISE = 2.5, STEP_NOISE = 3

cdef double DOUBT_TO_FLAG = 12
cdef double LEAST_GAIN = 0.25  # the weight of a noisy sensor's latest reading in its offset


cdef void note_reading(History *history, double reading, double steps, double memory) noexcept nogil:
    """Follow a sensor's range, spread and runs of one value."""
    if isnan(reading):
        history.down += steps
        return
    if not history.count:
        history.lowest = history.highest = reading
    if history.lowest < history.highest and reading != history.lowest and reading != history.highest:
        history.is_graded = True
    if reading != history.reading:
        if reading <= history.lowest:
            history.low_visits = history.low_visits + 1 if reading == history.lowest else 1
        if reading >= history.highest:
            history.high_visits = history.high_visits + 1 if reading == history.highest else 1
    history.run = history.run + 1 if reading == history.reading else 1
    history.reading, history.down = reading, 0
    history.lowest, history.highest = min(history.lowest, reading), max(history.highest, reading)

    cdef double share, deviation = reading - history.mean
    if deviation * deviation > OUTLIER * OUTLIER * history.variance > 0 and is_known(history):
        deviation = copysign(OUTLIER * sqrt(history.variance), deviation)
    history.count = min(history.count + 1, memory)
    share = 1 / history.count
    history.mean += share * deviation
    history.variance += share * ((1 - share) * deviation * deviation - history.variance)

    cdef int length = 1
    history.is_stuck = False
    if is_at_rest(history):
        return
    if history.run > 1:
        history.is_stuck = history.is_graded and 0 < history.run_limit < history.run
        if 0 < 2 * history.run_limit < history.run:  # a long fault must not become the norm
            return
        frexp(history.run * history.run, &length)
    history.runs[max(0, min(length - 1, N_RUN_LENGTHS - 1))] += 1


cdef void note_spike(History *history, double reading, double memory) noexcept nogil:
    """Add a reading that was held back and came to nothing to the sensor's habits, unless it is a glitch."""
    cdef double size = fabs(reading - history.reading), spread = sqrt(history.variance)
    if size < GLITCH * spread:
        history.last_jump = size if size > STEP * spread else 0
        note_harmless_jump(history)
        note_reading(history, reading, 1, memory)


cdef void note_surprise(History *history, double surprise, double memory) noexcept nogil:
    """Lengthen a run if the other sensors say that this one should have moved."""
    if history.run == 1:
        return
    history.repeats = min(history.repeats + 1, memory)
    history.usual_surprise += (fabs(surprise) - history.usual_surprise) / history.repeats
    if history.usual_surprise > 0:
        history.run += clip(fabs(surprise) / history.usual_surprise, 1, MOST_PER_REPEAT) - 1


cdef void review(History *history, double retained, double long_retained) noexcept nogil:
    """Set the limit on runs, and then keep only these shares of the counts of jumps and of runs."""
    cdef double total = 0, longer = 0
    cdef Py_ssize_t i
    fade(&history.jumps, 1, retained)
    fade(&history.mean, 2, 1)
    fade(&history.usual_surprise, 1, 1)
    if 0 < history.run_limit < RUN_MARGIN * history.run:  # a run is not judged by itself
        return
    for i in range(N_RUN_LENGTHS):
        total += history.runs[i]
    for i in range(N_RUN_LENGTHS - 1, -1, -1):
        longer += history.runs[i]
        if longer > RARE_RUNS * total:
            break
    history.run_limit = max(RUN_MARGIN * pow(2, (i + 1) / 2.0), SHORTEST_STUCK)
    if total < ENOUGH_READINGS or history.runs[0] < SETPOINT_CHANGES * total:
        history.run_limit = 0
    fade(history.runs, N_RUN_LENGTHS, long_retained)


cdef bint has_jumped(History *history, Departure change, Departure surprise) noexcept nogil:
    """Whether a reading is too far from its estimate to be trusted. `change` is from the last reading.

    It must be a step, give or take the noise. What gets there by degrees is taken for the plant's doing.
    """
    cdef double least = max(JUMP * JUMP * history.variance, JUMP_SURPRISE * JUMP_SURPRISE * surprise.variance)
    cdef double least_step = STEP * STEP * history.variance - STEP_NOISE * STEP_NOISE * change.variance
    if not (surprise.size ** 2 > least and change.size ** 2 > least_step and is_known(history)):
        return False
    history.last_jump = fabs(surprise.size) if least_step > 0 else 0  # else it is only noise
    cdef double habitual = history.usual_jump * max(JUMP_MARGIN, history.jumps / HABIT)
    cdef bint is_habit = history.jumps >= HABIT and fabs(surprise.size) < habitual
    cdef bint is_glitch = surprise.size ** 2 > GLITCH * GLITCH * history.variance
    cdef double end = history.reading - history.mean
    cdef bint is_return = fabs(end - change.size) > max(FAR_OUT * sqrt(history.variance), 4 * fabs(end))
    if (history.run_limit and not is_habit or is_glitch) and not is_return:
        return True
    note_harmless_jump(history)
    return False


cdef void note_harmless_jump(History *history) noexcept nogil:
    if history.last_jump:
        history.jumps += 1
        history.usual_jump += (history.last_jump - history.usual_jump) / history.jumps


cdef void weigh_doubt(History *history, double surprise, double variance, double noise) noexcept nogil:
    """Count one more reading of a sensor in doubt, for or against it. `noise` is a share of its variance."""
    cdef double side = copysign(1, history.offset)
    cdef double offset = history.offset + (surprise - history.offset) * clip(1 - noise, LEAST_GAIN, 1)
    history.offset = side * max(side * offset, DBL_MIN)  # it keeps the side of the jump
    history.doubted_for += 1
    if surprise * side > STAYS_AWAY * sqrt(max(history.variance, variance)):
        history.doubt = min(history.doubt + 1, DOUBT_TO_FLAG)
        history.disagrees = history.disagrees or history.doubt >= DOUBT_TO_FLAG
    else:
        history.doubt -= 1
    if not history.doubt > 0:
        if not history.disagrees:
            note_harmless_jump(history)
        end_doubt(history)


cdef double lasting_offset(const History *history, double noise) noexcept nogil:
    """The model was being given the doubted readings. An outage goes on from them, unless they are noise."""
    if history.offset ** 2 > GLITCH * GLITCH * history.variance:
        return 0
    return history.offset * (1 if history.disagrees else max(1 - noise, 0.0))


cdef void end_doubt(History *history) noexcept nogil:
    history.doubt = history.offset = history.doubted_for = history.disagrees = 0


cdef inline bint is_at_rest(const History *history) noexcept nogil:
    """At an end of its range, as a lamp that is off or a sonar with no echo. What fails to one has jumped."""
    if history.reading == history.lowest:
        return history.lowest == 0 or history.low_visits >= HABIT
    return history.reading == history.highest and history.high_visits >= HABIT


cdef inline bint is_known(const History *history) noexcept nogil:
    return history.is_graded and history.count > FEW_READINGS
