"""Which sensor of a block is creeping away from what the others say.

The filter cannot tell, since it learns a slow drift as it goes. So each sensor is also regressed on the
others in a *reference*, which is in use while it is 500 to 1,000 rows old. A *residual* is a window's mean
less what the reference makes of the others' means. A sensor drifts if its residual

- is large, now and for some time, and far beyond what older references left;
- is about as calm as ever, since what the plant does seldom only adds an offset;
- comes of its own move. Of several such, the one that best explains the block's residuals is blamed.

The limits are for a drift of three standard deviations, found within a thousand rows.
"""

cimport cython
cimport numpy as cnp
from libc.math cimport copysign, exp, sqrt
from libc.string cimport memcpy, memset

from .._runtime._common cimport reserve
from ._health cimport History
from ._matrix cimport eliminate, fade, index, keep, substitute

cnp.import_array()

cdef enum:
    SAMPLE_ROWS = 4  # are averaged before their products are taken, to save time
    WINDOW_ROWS = 32
    FIRST_REFERENCE = 128  # rows. The wait for the next doubles, up to:
    REFERENCE_ROWS = 512

cdef double SLOW_WINDOWS = 8, UNREST_WINDOWS = 12
cdef double RIDGE = 0.02  # of each variance: no relation is taken for exact
# In standard deviations of the sensor.
cdef double AWAY_NOW = 2, AWAY_OF_LATE = 1.5, OWN_MOVE = 1
cdef double MOST_WANDERING = 0.6  # of a usual slow residual. What goes its own way cannot be told to drift.
cdef double UNUSUAL = 4  # times the usual size of its slow residual
cdef double MORE_UNREST = 2  # times the usual, besides the drift's own
cdef double DRIFT_WINDOWS = 10  # the fewest that a drift takes. A faster change is the plant's.


@cython.final
cdef class Drift:
    def __init__(self, Py_ssize_t n, list state not None):
        self.n, self.n_pairs, self.arrays = n, n * (n + 1) // 2, [state]
        self.counts = <Counts *>keep(state, sizeof(Counts) // sizeof(double))
        self.tracks = <Track *>keep(state, n * sizeof(Track) // sizeof(double))
        self.norms = <Norm *>keep(state, 2 * n * sizeof(Norm) // sizeof(double))
        self.products, self.precisions = keep(state, self.n_pairs), keep(state, 2 * self.n_pairs)
        self.work = <double *>reserve(self.arrays, (2 * n + 1) * n * sizeof(double))

    cdef void learn(self, const double *values, const History *histories, double memory) noexcept nogil:
        """Take in a row whose holes hold the filter's estimates."""
        cdef Py_ssize_t i, rows = index(self.counts.rows, 1 << 62) + 1
        cdef Track *track
        cdef double retained
        for i in range(self.n):
            track = &self.tracks[i]
            if not track.has_origin:
                track.has_origin, track.origin = histories[i].count > 0, values[i]
            track.sample += (values[i] - track.origin) / SAMPLE_ROWS
        self.counts.rows = rows
        if rows % SAMPLE_ROWS == 0:
            self.add_sample()
        if rows % WINDOW_ROWS:
            return
        if rows > 2 * FIRST_REFERENCE:
            self.judge(histories)
        if rows >= max(self.counts.next_reference, <double>FIRST_REFERENCE):
            self.take_reference(histories)
            self.counts.next_reference = rows + min(rows, <Py_ssize_t>REFERENCE_ROWS)
        retained = exp(-<double>WINDOW_ROWS / memory)
        for i in range(self.n):
            track = &self.tracks[i]
            track.last, track.window = track.window, 0
            fade(&track.slow, 1, 1)
            fade(&track.unrest, 1, 1)
            fade(&track.total, 1, retained)
            fade(&track.slow_squares, 2, retained)
        fade(self.products, self.n_pairs, retained)
        fade(&self.counts.samples, 2, retained)

    cdef void add_sample(self) noexcept nogil:
        cdef Py_ssize_t i, j, n = self.n
        cdef double *sample = self.work
        for i in range(n):
            sample[i], self.tracks[i].sample = self.tracks[i].sample, 0
            self.tracks[i].total += sample[i]
            self.tracks[i].window += sample[i] * SAMPLE_ROWS / WINDOW_ROWS
        for i in range(n):
            for j in range(i + 1):
                self.products[pair(i, j)] += sample[i] * sample[j]
        self.counts.samples += 1

    cdef void judge(self, const History *histories) noexcept nogil:
        """Flag at most one sensor, by the window that has just ended."""
        cdef Py_ssize_t i, j, culprit = -1, n = self.n
        cdef Track *track
        cdef const Norm *norm
        cdef double variance, weight, now, slow, change, side, spread, blame, most = 0, its_side = 0
        for i in range(n):
            track = &self.tracks[i]
            track.slow += (track.window - track.slow) / min(self.counts.judged + 1, SLOW_WINDOWS)
        for i in range(n):
            now = slow = change = 0
            variance = 1 / self.precisions[pair(i, i)]  # of the residual
            for j in range(n):
                track, weight = &self.tracks[j], self.precisions[pair(i, j)] * variance
                now += weight * (track.window - self.norms[j].mean)
                slow += weight * (track.slow - self.norms[j].mean)
                change += weight * (track.window - track.last)
            track, norm = &self.tracks[i], &self.norms[i]
            track.unrest += (change * change - track.unrest) / UNREST_WINDOWS
            track.slow_squares += slow * slow
            track.unrest_squares += change * change
            track.side = 0
            side, spread = copysign(1, slow), sqrt(norm.variance)
            blame = now * now / variance
            if (sqrt(norm.slow_square) < MOST_WANDERING * spread
                    and histories[i].down < WINDOW_ROWS and blame > most
                    and side * now > AWAY_NOW * spread
                    and side * slow > max(AWAY_OF_LATE * spread, UNUSUAL * sqrt(norm.slow_square))
                    and track.unrest < MORE_UNREST * norm.unrest + (now / DRIFT_WINDOWS) ** 2
                    and side * (track.window - norm.mean) > OWN_MOVE * spread):
                culprit, most, its_side = i, blame, side
        self.counts.judged += 1
        if culprit >= 0:
            self.tracks[culprit].side = its_side

    cdef void take_reference(self, const History *histories) noexcept nogil:
        """Put the waiting reference to use, and fit the next."""
        cdef Py_ssize_t i, j, n = self.n, width = 2 * n
        cdef Norm *norms = self.norms + n
        cdef double *precision = self.precisions + self.n_pairs
        cdef double *scales = self.work
        cdef double *system = scales + n
        cdef double samples = self.counts.samples, judged = self.counts.judged
        memcpy(self.norms, norms, n * sizeof(Norm))
        memcpy(self.precisions, precision, self.n_pairs * sizeof(double))
        for i in range(n):
            norms[i] = Norm(self.tracks[i].total / samples, 0, 0, 0)
            # A setpoint or a flag has no limit on its runs, and goes where it is put.
            if judged and histories[i].run_limit and histories[i].count > samples * SAMPLE_ROWS / 2:
                norms[i].variance = histories[i].variance
                norms[i].slow_square = self.tracks[i].slow_squares / judged
                norms[i].unrest = self.tracks[i].unrest_squares / judged
            scales[i] = self.products[pair(i, i)] / samples - norms[i].mean * norms[i].mean
            scales[i] = 1 / sqrt(scales[i]) if scales[i] > 1e-60 else 0
        memset(system, 0, n * width * sizeof(double))
        for i in range(n):
            system[i * width + i], system[i * width + n + i] = 1 + RIDGE + n / samples, 1
            for j in range(i + 1, n):
                system[i * width + j] = scales[i] * scales[j] * (
                    self.products[pair(i, j)] / samples - norms[i].mean * norms[j].mean)
        if not eliminate(system, n, width, 0, n):
            memcpy(norms, self.norms, n * sizeof(Norm))  # rounding has spoiled the sums: keep the last
            return
        substitute(system, n, width, system + n, width, n)
        for i in range(n):
            for j in range(i + 1):
                precision[pair(i, j)] = system[i * width + n + j] * scales[i] * scales[j]
            precision[pair(i, i)] = precision[pair(i, i)] or 1  # of a sensor that has not moved


cdef inline Py_ssize_t pair(Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    """The place in a symmetric matrix that keeps only its lower triangle."""
    return i * (i + 1) // 2 + j if j <= i else j * (j + 1) // 2 + i
