"""Follows every sensor of a stream, and says what its holes probably hide. It knows nothing of the model.

::

    row -> leaps, health: which readings to trust -> a Kalman filter for each block of sensors
        -> backtest: blend the filter with the last reading -> draws of the holes

Leaps and health decide on trust from row to row. Drift only watches, over hundreds of rows.
"""

cimport cython
cimport numpy as cnp
from libc.math cimport M_PI_2, NAN, exp, fabs, fmod, isnan, sqrt
from libc.string cimport memcpy

from .._runtime._common cimport hold, reserve
from ._backtest cimport FILTER, LAST, N_HORIZONS, RECENT, Backtest, Record
from ._drift cimport Drift, Track
from ._dynamics cimport REFIT_ROWS
from ._health cimport (
    Departure, History, end_doubt, has_jumped, lasting_offset, note_reading, note_spike, note_surprise,
    review, weigh_doubt)
from ._kalman cimport Alone, Kalman
from ._leaps cimport Leap, holds_back
from ._matrix cimport clip, fade, keep

import numpy as np

cnp.import_array()

cdef Py_ssize_t N_MASKS = 16  # that are rehearsed: each is one more for the model to work out
cdef double SHARE_REHEARSED = 0.3  # of the sensors. One alone seldom changes a label.
cdef double RECENT_ROWS = 8  # in the recent average
cdef double KNOWN_AFTER = 8  # readings in memory; with fewer, a sensor's holes are partly left to the model
cdef double NOISY = 1 / 3.0  # of a sensor's variance that cannot be foreseen even one step ahead
cdef double LARGEST = 1e30  # readings are cut to this, so that sums of their squares stay finite
cdef double WORST_ERROR = 10  # standard deviations that one error can count for
cdef double LONG_MEMORY = 10  # memories over which a sensor's habits are judged
cdef double LEVEL_MEMORY = 0.25  # memories over which its level is


@cython.final
cdef class Tracker:
    """`layout` is a layout.Layout. With `drop_faulty`, a flagged sensor's readings count as holes."""

    def __init__(self, layout, double memory, bint drop_faulty):
        blocks, categories, self.width = layout.blocks, layout.categories, layout.width
        columns = [column for block in [*blocks, categories] for column in block]
        if not all(blocks) or not all([0 <= column < self.width for column in columns]):
            raise ValueError("The sensors are not among the columns.")
        cdef Py_ssize_t i, j, n = len(columns)
        self.layout, self.state, self.added, self.arrays = layout, [], [], []
        self.n_sensors, self.n_numeric, self.n_blocks = n, n - len(categories), len(blocks)
        self.memory, self.drop_faulty = memory, drop_faulty
        self.columns = <const Py_ssize_t *>hold(self.arrays, columns, np.intp)
        self.starts = <const Py_ssize_t *>hold(self.arrays, np.cumsum([0, *map(len, blocks)]), np.intp)
        self.bent = <const char *>hold(self.arrays, np.isin(columns, list(layout.bent)), np.bool_)
        self.unfilled = <const char *>hold(self.arrays, np.isin(columns, layout.unfilled), np.bool_)
        fillable = np.flatnonzero(~np.isin(columns, layout.unfilled))
        self.n_lost = min(max(round(SHARE_REHEARSED * len(fillable)), 1), len(fillable))
        random = np.random.RandomState(0)  # whose numbers NumPy promises never to change
        turns = [random.permutation(fillable) for _ in range(N_MASKS)]  # so that no sensor is left out
        self.lost = <const Py_ssize_t *>hold(self.arrays, np.concatenate(turns), np.intp)
        self.n_rows, self.level, self.previous = keep(self.state, 1), keep(self.state, n), keep(self.state, n)
        self.sensors = <Sensor *>keep(self.state, n * sizeof(Sensor) // sizeof(double))
        self.histories = <History *>keep(self.state, n * sizeof(History) // sizeof(double))
        self.leaps = <Leap *>keep(self.added, n * sizeof(Leap) // sizeof(double))
        self.backtest = Backtest(n, self.n_numeric, self.state)
        self.filters = <void **>reserve(self.arrays, self.n_blocks * sizeof(void *))
        self.drifts = <void **>reserve(self.arrays, self.n_blocks * sizeof(void *))
        self.tracks = <Track **>reserve(self.arrays, n * sizeof(Track *))
        for i, block in enumerate(blocks):
            kalman, drift = Kalman(len(block), self.state, self.added), Drift(len(block), self.added)
            self.arrays += [kalman, drift]
            self.filters[i], self.drifts[i] = <void *>kalman, <void *>drift
            for j in range(len(block)):
                self.tracks[self.starts[i] + j] = (<Drift>drift).tracks + j
        self.trusted = <double *>reserve(self.arrays, 5 * n * sizeof(double))
        self.mean, self.variance = self.trusted + n, self.trusted + 2 * n
        self.errors, self.borne_out = self.trusted + 3 * n, self.trusted + 4 * n
        self.alone = <Alone *>reserve(self.arrays, n * sizeof(Alone))
        self.fills = <Fill *>reserve(self.arrays, n * sizeof(Fill))
        for i in range(n):
            self.previous[i] = NAN

    cdef bint step(self, double *row, double steps) noexcept nogil:
        """Take in a row with NaN in its holes, `steps` after the last. True if it had to make more holes."""
        cdef Py_ssize_t i
        cdef bint dropped = False
        for i in range(self.n_sensors):
            self.sensors[i].age += steps
            self.trusted[i] = self.admit(i, clip(row[self.columns[i]], -LARGEST, LARGEST), steps)
        for i in range(self.n_blocks):
            self.filter_block(i, steps)

        self.n_filled, self.outage = 0, 0
        for i in range(self.n_sensors):
            self.fills[i].share = 0
            if self.drop_faulty and self.is_drifting(i):  # no fill, since the filter has learned the drift
                dropped |= not isnan(row[self.columns[i]])
                row[self.columns[i]] = NAN
            elif isnan(self.trusted[i]):
                dropped |= self.replace(i, &row[self.columns[i]])
            self.remember(i, steps)

        self.n_rows[0] += 1
        if fmod(self.n_rows[0], REFIT_ROWS) == 0:
            self.refit(exp(-<double>REFIT_ROWS / self.memory))
        elif self.n_rows[0] < REFIT_ROWS and fmod(self.n_rows[0], 4) == 0:
            self.refit(1)
        return dropped

    cdef void take_back(self, double gap) noexcept nogil:
        """The last row did not skip these steps after all."""
        cdef Py_ssize_t i
        for i in range(self.n_sensors):
            if self.sensors[i].age > gap:
                self.sensors[i].age -= gap
            if self.histories[i].down > gap:
                self.histories[i].down -= gap
        for i in range(self.n_blocks):
            (<Kalman>self.filters[i]).unbridge(self.previous + self.starts[i], self.level + self.starts[i])

    cdef inline double admit(self, Py_ssize_t i, double reading, double steps) noexcept nogil:
        """The reading, or NaN if the sensor's own past speaks against it."""
        cdef History *history = &self.histories[i]
        cdef double mean_change = self.backtest.records[i * N_HORIZONS].changed
        cdef double held = self.leaps[i].latest if self.leaps[i].held and not history.down else NAN
        if i < self.n_numeric and holds_back(&self.leaps[i], history, reading, steps, mean_change):
            history.down = 0
            return NAN
        self.borne_out[i] = held
        if fabs(reading - history.reading) < fabs(reading - held):
            note_spike(history, held, LONG_MEMORY * self.memory)
            self.borne_out[i] = NAN
        note_reading(history, reading, steps, LONG_MEMORY * self.memory)
        if not self.sensors[i].seen and not isnan(reading):
            self.level[i] = reading
        return NAN if history.is_stuck or history.offset else reading

    cdef void filter_block(self, Py_ssize_t block, double steps) noexcept nogil:
        """Estimate a block's holes, without the readings that have jumped, and learn from the rest."""
        cdef Py_ssize_t i, first = self.starts[block], end = self.starts[block + 1]
        cdef const double *trusted = self.trusted + first
        cdef const double *level = self.level + first
        cdef void *kalman = self.filters[block]
        cdef bint has_holes = False
        for i in range(first, end):
            has_holes |= isnan(self.trusted[i]) != 0
        (<Kalman>kalman).bridge(steps if has_holes else 1, level)  # a whole row makes its past of no account
        while True:
            (<Kalman>kalman).estimate(trusted, level, self.mean + first, self.variance + first,
                                      self.alone + first)
            if not self.doubt_one(first, end, (<Kalman>kalman).kept):
                break
            if not has_holes:
                (<Kalman>kalman).bridge(steps, level)
                has_holes = True
        (<Kalman>kalman).accept()
        (<Kalman>kalman).dynamics.learn(self.previous + first, trusted, level, steps == 1)
        (<Drift>self.drifts[block]).learn(self.mean + first, self.histories + first,
                                          LONG_MEMORY * self.memory)

    cdef bint doubt_one(self, Py_ssize_t first, Py_ssize_t end, const double *before) noexcept nogil:
        """Stop trusting a reading that has jumped, if there is one. `before` is the filter's last row.

        A fault makes a sensor's partners surprising too, so the one that moved most itself is blamed first.
        """
        cdef const Sensor *sensor
        cdef const Record *record
        cdef Py_ssize_t i, culprit = -1
        cdef double reading, age, change, by_filter, surprise, variance, most = -1, offset = 0
        for i in range(first, end):
            if isnan(self.trusted[i]):
                continue
            sensor, record = &self.sensors[i], &self.backtest.records[i * N_HORIZONS]
            reading, age, by_filter = self.trusted[i], sensor.age, -self.alone[i].shift
            if not isnan(self.borne_out[i]):  # the jump was a row ago
                if fabs(self.borne_out[i] - sensor.last) > fabs(reading - sensor.last):
                    reading = self.borne_out[i]
                age, by_filter = age - 1, reading - before[i - first]
            change = reading - sensor.last
            if change * self.tracks[i].side < 0:  # a drifting sensor may have been put right
                continue
            surprise = (record.weights[LAST] * change + record.weights[FILTER] * by_filter
                        + record.weights[RECENT] * (reading - sensor.recent))
            variance = self.step_variance(i) * age
            if variance > NOISY * self.histories[i].variance:  # noise may have hidden the jump's first row
                if fabs(reading - sensor.recent) > fabs(surprise):
                    surprise = reading - sensor.recent
            # For normal changes, the variance is pi / 2 times the square of their mean size.
            if has_jumped(&self.histories[i], Departure(change, M_PI_2 * record.changed ** 2 * age),
                          Departure(surprise, variance)):
                change = fabs(change) / sqrt(self.histories[i].variance)
                if change > most:
                    culprit, most, offset = i, change, surprise
        if culprit >= 0:
            self.histories[culprit].offset, self.trusted[culprit] = offset, NAN
        return culprit >= 0

    cdef bint replace(self, Py_ssize_t i, double *cell) noexcept nogil:
        """Work out the fill of a sensor with no trusted reading. True if its cell had to be made a hole."""
        cdef History *history = &self.histories[i]
        cdef Fill fill = self.fill(i)
        cdef bint arrived = not isnan(cell[0])
        cdef double noise = self.step_variance(i) / history.variance if history.offset else 0
        if arrived and history.offset and not self.leaps[i].held:
            weigh_doubt(history, history.reading - fill.mean, fill.variance, noise)
        if self.drop_faulty and (history.is_stuck or history.disagrees):
            cell[0] = NAN
        elif arrived:
            return False
        elif history.offset:
            fill.mean = clip(fill.mean + lasting_offset(history, noise), history.lowest, history.highest)
        if fill.share > 0 and not self.unfilled[i]:
            self.fills[i] = fill
            self.n_filled, self.outage = self.n_filled + 1, max(self.outage, self.sensors[i].age)
        return arrived

    cdef inline bint is_drifting(self, Py_ssize_t i) noexcept nogil:
        return i < self.n_numeric and self.tracks[i].side != 0

    cdef inline double step_variance(self, Py_ssize_t i) noexcept nogil:
        """Of a sensor's estimate, if it alone is down for one step."""
        return self.backtest.records[i * N_HORIZONS].excess * self.alone[i].noise

    cdef Fill fill(self, Py_ssize_t i) noexcept nogil:
        cdef const Sensor *sensor = &self.sensors[i]
        cdef Record record = self.backtest.look_up(i, sensor.age)
        cdef double mean, known = clip(sensor.weight / KNOWN_AFTER, 0, 1) if sensor.weight > 0.5 else 0
        if i >= self.n_numeric:
            # Of two equally likely categories, one that has changed half the time says nothing.
            return Fill(sensor.last, 0, 0, known * max(1 - 2 * record.changed, 0.0))
        mean = (record.weights[FILTER] * self.mean[i] + record.weights[LAST] * sensor.last
                + record.weights[RECENT] * sensor.recent)
        # Doubt beyond that of the trials, as when a partner is down too, has not been shown to be too much.
        if record.excess < 1 and self.variance[i] > record.usual:
            record.excess += (1 - record.excess) * (1 - record.usual / self.variance[i])
        return Fill(mean, record.excess * self.variance[i], sqrt(record.excess), known)

    cdef void remember(self, Py_ssize_t i, double steps) noexcept nogil:
        cdef Sensor *sensor = &self.sensors[i]
        cdef History *history = &self.histories[i]
        cdef double reading = self.trusted[i]
        self.previous[i] = reading
        if not isnan(reading):
            sensor.seen, sensor.weight = sensor.seen + 1, sensor.weight + 1
            self.level[i] += (reading - self.level[i]) / min(sensor.seen, LEVEL_MEMORY * self.memory)
            sensor.recent += (reading - sensor.recent) * clip(sensor.age / RECENT_ROWS, 1 / sensor.seen, 1)
            sensor.last, sensor.age = reading, 0
            note_surprise(history, self.alone[i].shift, LONG_MEMORY * self.memory)
        elif history.doubted_for > self.memory:
            # What it disagreed with is forgotten, so this is its new level.
            self.level[i] += history.offset
            if i < self.n_numeric:
                self.tracks[i].origin += history.offset
            sensor.last = sensor.recent = history.reading
            end_doubt(history)
        self.backtest.advance(i, steps, reading, sensor.recent, WORST_ERROR * sqrt(history.variance),
                              &self.alone[i])

    cdef void refit(self, double retained) noexcept nogil:
        cdef Py_ssize_t i
        cdef double long_retained = retained ** (1 / LONG_MEMORY)
        for i in range(self.n_blocks):
            (<Kalman>self.filters[i]).dynamics.fit(retained)
        self.backtest.settle(retained)
        fade(self.level, self.n_numeric, 1)
        for i in range(self.n_sensors):
            fade(&self.sensors[i].weight, 1, retained)
            fade(&self.sensors[i].recent, 1, 1)
            if i < self.n_numeric:
                review(&self.histories[i], retained, long_retained)

    cdef inline double bounded(self, Py_ssize_t i, double guess) noexcept nogil:
        """A power transform cannot be undone everywhere, and a model may take the logarithm of a reading."""
        cdef const History *history = &self.histories[i]
        if self.bent[i]:
            return clip(guess, history.lowest, history.highest)
        return max(guess, history.lowest / 2) if history.lowest >= 0 else guess

    cdef void draw(self, const double *row, const double *design, Py_ssize_t n_pairs,
                   double *out) noexcept nogil:
        """Write pairs of completions of the last row, on opposite sides of the holes' means.

        `design` holds n_sensors standard normal numbers for each pair.
        """
        cdef Py_ssize_t pair, block, i, used, width = self.width
        cdef double error
        for pair in range(n_pairs):
            memcpy(out, row, width * sizeof(double))
            memcpy(out + width, row, width * sizeof(double))
            used = 0
            for block in range(self.n_blocks):
                (<Kalman>self.filters[block]).deviate(design + used, self.errors + self.starts[block])
                used += (<Kalman>self.filters[block]).n_holes
            for i in range(self.n_sensors):
                if self.fills[i].share * n_pairs > pair + 0.5:
                    if i < self.n_numeric:
                        error = self.fills[i].stretch * self.errors[i]
                        out[self.columns[i]] = self.bounded(i, self.fills[i].mean + error)
                        out[width + self.columns[i]] = self.bounded(i, self.fills[i].mean - error)
                    else:
                        out[self.columns[i]] = out[width + self.columns[i]] = self.fills[i].mean
            out, design = out + 2 * width, design + self.n_sensors

    cdef Py_ssize_t rehearse(self, Py_ssize_t turn, double *guessed, double *hidden) noexcept nogil:
        """In two copies of the last row, replace some readings: by their trials' guesses, and by holes.

        Successive turns go through the horizons and the masks. Returns the horizon, or -1 for no rehearsal.
        """
        cdef const Py_ssize_t *lost = self.lost + turn // N_HORIZONS % N_MASKS * self.n_lost
        cdef Py_ssize_t i, horizon, count = 0
        cdef double guess
        for horizon in range(turn % N_HORIZONS, -1, -1):
            for i in range(self.n_lost):
                guess = self.backtest.trials[lost[i] * N_HORIZONS + horizon].guess
                if not isnan(guess):
                    guessed[self.columns[lost[i]]] = self.bounded(lost[i], guess)
                    hidden[self.columns[lost[i]]], count = NAN, count + 1
            if count:
                return horizon
        return -1

    def health(self):
        """For each sensor its column, the steps since a reading, and whether it is stuck or disagrees."""
        cdef Py_ssize_t i
        return [(self.columns[i], self.histories[i].down, self.histories[i].is_stuck != 0,
                 self.histories[i].disagrees != 0 or self.is_drifting(i)) for i in range(self.n_sensors)]

    def follow(self, const double[:, ::1] rows not None, const double[::1] steps not None):
        """Take in rows with no model behind them. Returns their holes' means and variances, or NaN."""
        cdef Py_ssize_t row, i
        if rows.shape[1] != self.width or len(steps) != len(rows):
            raise ValueError("The rows do not fit the tracker.")
        cdef double[:, ::1] cells = np.array(rows)
        cdef double[:, :, ::1] out = np.full((2, len(rows), rows.shape[1]), np.nan)
        for row in range(len(rows)):
            self.step(&cells[row, 0], steps[row])
            for i in range(self.n_sensors):
                if self.fills[i].share > 0:
                    out[0, row, self.columns[i]] = self.fills[i].mean
                    out[1, row, self.columns[i]] = self.fills[i].variance
        return np.asarray(out)
