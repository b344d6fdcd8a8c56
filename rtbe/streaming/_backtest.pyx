"""Which way of filling a hole does best, for each sensor and each length of outage.

For every sensor, make-believe outages of five lengths are always running. Each fills the sensor three ways,
and scores them on the readings that did arrive. Absolute errors decide, since a sensor that mostly stays put
and sometimes jumps is best held where it is.
"""

cimport cython
cimport numpy as cnp
from libc.math cimport NAN, fabs, isnan, log2

from ._kalman cimport Alone
from ._matrix cimport clip, fade, index, keep

cnp.import_array()

cdef double MOST_LEAK = 0.25  # a trial is too easy while a close partner's estimate rests on this sensor
cdef double MOST_EXCESS = 400  # of one row: a filter that has seen no movement yet expects none at all
cdef double PRIOR_ROWS = 8  # how much a record borrows from the next shorter horizon


cdef Place place_of(double age) noexcept nogil:
    """The trials of horizon h are scored at ages around 0.6 * 4^h."""
    cdef double position = clip(log2(age / 0.6) / 2, 0, N_HORIZONS - 1) if age > 1 else 0
    cdef Py_ssize_t lower = index(position, N_HORIZONS - 2)
    return Place(lower, position - lower)


@cython.final
cdef class Backtest:
    """The sensors after the first `n_numeric` are categories, which have only their last reading."""

    def __init__(self, Py_ssize_t n_sensors, Py_ssize_t n_numeric, list state not None):
        cdef Py_ssize_t count = n_sensors * N_HORIZONS
        self.n_sensors, self.n_numeric, self.state = n_sensors, n_numeric, state
        self.trials = <Trial *>keep(state, count * sizeof(Trial) // sizeof(double))
        self.records = <Record *>keep(state, count * sizeof(Record) // sizeof(double))
        self.settle(1)

    cdef void advance(self, Py_ssize_t sensor, double steps, double reading, double recent, double limit,
                      const Alone *alone) noexcept nogil:
        """Move a sensor's trials on to a row. Errors count up to `limit`; `recent` includes `reading`."""
        cdef Trial *trial = self.trials + sensor * N_HORIZONS
        cdef Record *record = self.records + sensor * N_HORIZONS
        cdef bint arrived = not isnan(reading), is_fair = arrived and alone.leak < MOST_LEAK
        cdef double shrink, error, horizon = 1
        cdef Py_ssize_t _
        for _ in range(N_HORIZONS):
            trial.guess = NAN
            if trial.is_running:
                trial.age += steps
                shrink = alone.carry / (1 + trial.variance * alone.gain)
                error = alone.shift + shrink * (trial.error + trial.variance * alone.pull)
                trial.error = clip(error, -limit, limit)
                trial.variance = min(alone.noise + shrink * alone.carry * trial.variance, limit * limit)
                if is_fair and horizon / 4 < trial.age <= horizon:
                    record.count += 1
                    if sensor < self.n_numeric:
                        trial.guess = reading + score(record, trial, reading, limit)
                    else:
                        trial.guess = trial.last
                        record.errors[LAST] += trial.last != reading
                trial.is_running = trial.age < horizon
            if arrived and not trial.is_running:
                trial[0] = Trial(1, 0, 0, 0, reading, recent, trial.guess)
            trial, record, horizon = trial + 1, record + 1, 4 * horizon

    cdef void settle(self, double retained) noexcept nogil:
        """Turn the sums into weights, and then keep only the share `retained` of them."""
        cdef Record *record = self.records
        cdef Record shorter
        cdef double own, least, total, ratio
        cdef double shares[N_FILLS]
        cdef Py_ssize_t _sensor, _horizon, i
        for _sensor in range(self.n_sensors):
            shorter.excess, shorter.usual, shorter.changed = 1, 0, 0
            for i in range(N_FILLS):
                shorter.weights[i] = 1.0 / N_FILLS
            for _horizon in range(N_HORIZONS):
                own, total = record.count / (record.count + PRIOR_ROWS), 0
                least = min(record.errors[FILTER], record.errors[LAST], record.errors[RECENT])
                for i in range(N_FILLS):
                    shares[i] = favour(least / record.errors[i]) if record.errors[i] > least else 1
                    total += shares[i]
                for i in range(N_FILLS):
                    record.weights[i] = own * shares[i] / total + (1 - own) * shorter.weights[i]
                ratio = record.squared / record.expected if record.expected > 0 else 1
                record.excess = own * ratio + (1 - own) * shorter.excess
                ratio = record.expected / record.count if record.count > 0 else 0
                record.usual = own * ratio + (1 - own) * shorter.usual
                ratio = record.errors[LAST] / record.count if record.count > 0 else 0
                record.changed = own * ratio + (1 - own) * shorter.changed
                fade(record.errors, N_FILLS + 3, retained)  # and the three sums after them
                shorter, record = record[0], record + 1

    cdef Record look_up(self, Py_ssize_t sensor, double age) noexcept nogil:
        """What the records say of an outage of `age` steps."""
        cdef Place place = place_of(age)
        cdef const Record *upper = self.records + sensor * N_HORIZONS + place.lower + 1
        cdef Record record = (upper - 1)[0]
        cdef Py_ssize_t i
        for i in range(N_FILLS):
            record.weights[i] += place.upper_share * (upper.weights[i] - record.weights[i])
        record.excess += place.upper_share * (upper.excess - record.excess)
        record.usual += place.upper_share * (upper.usual - record.usual)
        record.changed += place.upper_share * (upper.changed - record.changed)
        return record


cdef inline double score(Record *record, const Trial *trial, double reading, double limit) noexcept nogil:
    """Add a row's errors to the record. Returns the blend's."""
    cdef double blend = 0
    cdef double errors[N_FILLS]
    cdef Py_ssize_t i
    errors[FILTER] = trial.error
    errors[LAST] = clip(trial.last - reading, -limit, limit)
    errors[RECENT] = clip(trial.recent - reading, -limit, limit)
    for i in range(N_FILLS):
        record.errors[i] += fabs(errors[i])
        blend += record.weights[i] * errors[i]
    record.squared += blend * blend
    record.expected += max(trial.variance, blend * blend / MOST_EXCESS)
    return blend
