"""How a block of sensors moves: x(t) - level = F (x(t - 1) - level) + noise, with a full noise covariance.

The change x(t) - x(t - 1) is regressed on x(t - 1), so the ridge pulls F towards the identity, and a slow
sensor's noise is never the difference of two large sums. Each correlation comes from the rows in which both
of its values arrived: no guess is ever learned from. Correlations from different rows need not agree with
each other, so rows with holes count only as far as whole ones are scarce.
"""

cimport cython
cimport numpy as cnp
from libc.math cimport NAN, exp, sqrt
from libc.string cimport memcpy, memset

from .._runtime._common cimport reserve
from ._matrix cimport add_rows, eliminate, fade, index, keep, multiply, substitute

cnp.import_array()

cdef double LEAST_VARIANCE = 1e-60  # of a sensor that has never moved
cdef double RIDGE = 0.25  # rows of the prior, for each sensor in the block
cdef double ENOUGH_WHOLE = 20  # observations with no hole, for each sensor, to need hardly any others
cdef double LEAST_SCARCITY = 0.1


@cython.final
cdef class Dynamics:
    def __init__(self, Py_ssize_t n, list state not None):
        self.n, self.arrays = n, [state]
        self.transition, self.influence = keep(state, n * n), keep(state, n * n)
        self.precision, self.coupling = keep(state, n * n), keep(state, n * n)
        self.curvature, self.spread, self.inflation = keep(state, n * n), keep(state, n), keep(state, 1)
        self.pending, self.n_pending = keep(state, REFIT_ROWS * 2 * n), keep(state, 1)
        self.products, self.unmatched = keep(state, 4 * n * n), keep(state, 4 * n * n)
        self.counts, self.n_whole = keep(state, 2 * n), keep(state, 1)
        self.work = <double *>reserve(self.arrays, max(10 * n + 4, 4 * REFIT_ROWS) * n * sizeof(double))
        self.fit(1)

    cdef void learn(self, const double *before, const double *after, const double *level,
                    bint is_next) noexcept nogil:
        """Take in two rows with NaN in their holes. Their difference counts if they are one step apart."""
        cdef Py_ssize_t i, n = self.n, slot = index(self.n_pending[0], REFIT_ROWS - 1)
        cdef double *z = self.pending + slot * 2 * n
        self.n_pending[0] = slot + 1
        for i in range(n):
            z[i], z[n + i] = before[i] - level[i], after[i] - before[i] if is_next else NAN

    cdef void add_pending(self) noexcept nogil:
        cdef Py_ssize_t i, row, size = 2 * self.n, count = index(self.n_pending[0], REFIT_ROWS)
        cdef double *z = self.pending
        cdef double *squares = self.work
        cdef double *holes = squares + count * size
        cdef double weight, n_holes
        cdef double scarcity = max(1 - self.n_whole[0] / (ENOUGH_WHOLE * self.n), LEAST_SCARCITY)
        cdef bint is_whole
        for row in range(count):
            is_whole = True
            for i in range(row * size, (row + 1) * size):
                is_whole &= z[i] == z[i]
            weight = 1 if is_whole else scarcity
            self.n_whole[0] += is_whole
            for i in range(row * size, (row + 1) * size):
                holes[i] = 0 if z[i] == z[i] else 1
                z[i] = weight * z[i] if z[i] == z[i] else 0
                squares[i] = z[i] * z[i]
            for i in range(size):
                self.counts[i] += weight * weight * (1 - holes[row * size + i])
        for i in range(size):
            n_holes = 0
            for row in range(count):
                n_holes += holes[row * size + i]
            if n_holes:
                add_rows(self.unmatched + i * size, size, holes + i, size, squares, size, count)
            if n_holes < count:
                add_rows(self.products + i * size + i, size - i, z + i, size, z + i, size, count)
        self.n_pending[0] = 0

    cdef void fit(self, double retained) noexcept nogil:
        """Fit to the sums, and then keep only the share `retained` of them."""
        cdef Py_ssize_t i, j, n = self.n, size = 2 * n
        cdef double *scales = self.work
        cdef double *padded = scales + size
        cdef double *correlations = padded + size
        cdef double *joint = correlations + size * size
        cdef double total, prior, first, second
        self.add_pending()
        for i in range(size):
            total = self.products[i * size + i]
            # A sensor that never arrives twice running is taken to change by its whole spread.
            prior = exp(-self.counts[i])
            scales[i] = (total + (prior * self.spread[i - n] if i >= n else 0)) / (self.counts[i] + prior)
            scales[i] += LEAST_VARIANCE
            if i < n:
                self.spread[i] = scales[i]
            padded[i] = total + scales[i]  # one more row, so that a pair seen once is not a perfect match
            scales[i] = sqrt(scales[i])
        for i in range(size):
            for j in range(i + 1, size):
                first = padded[i] - self.unmatched[j * size + i]
                second = padded[j] - self.unmatched[i * size + j]
                correlations[i * size + j] = self.products[i * size + j] / sqrt(first * second)
        # Where the correlations disagree, a larger ridge makes them agree. Half of it must do, since a
        # matrix that is barely positive claims an exact relation that is not there.
        self.inflation[0] = max(1.0, self.inflation[0] / 1.25)
        for _attempt in range(32):
            if (self.factor(correlations, self.inflation[0] / 2, joint)
                    and self.factor(correlations, self.inflation[0], joint)):
                self.adopt(joint, scales)
                break
            self.inflation[0] = min(2 * self.inflation[0], 1e9)
        fade(self.products, size * size, retained)
        fade(self.unmatched, size * size, retained)
        fade(self.counts, size, retained)
        fade(self.n_whole, 1, retained)

    cdef bint factor(self, const double *correlations, double inflation, double *joint) noexcept nogil:
        """Eliminate the rows from the ridged correlations, then the noise. False if not positive."""
        cdef Py_ssize_t i, n = self.n, size = 2 * n
        cdef double *noise = joint + size * size
        memcpy(joint, correlations, size * size * sizeof(double))
        for i in range(size):
            joint[i * size + i] = 1 + inflation * RIDGE * n / (self.counts[i] + 1)
        if not eliminate(joint, size, size, 0, n):
            return False
        memset(noise, 0, n * size * sizeof(double))
        for i in range(n):
            memcpy(noise + i * size + i, joint + (n + i) * size + n + i, (n - i) * sizeof(double))
            noise[i * size + n + i] = 1
        return eliminate(noise, n, size, 0, n)

    cdef void adopt(self, double *joint, const double *scales) noexcept nogil:
        """Solve what `factor` left, and go back to the sensors' own units."""
        cdef Py_ssize_t i, j, n = self.n, size = 2 * n
        cdef double *noise = joint + size * size
        substitute(joint, n, size, joint + n, size, n)
        substitute(noise, n, size, noise + n, size, n)
        for i in range(n):
            for j in range(n):
                self.influence[i * n + j] = joint[i * size + n + j] * scales[n + j] / scales[i] + (i == j)
                self.transition[j * n + i] = self.influence[i * n + j]
                self.precision[i * n + j] = noise[i * size + n + j] / (scales[n + i] * scales[n + j])
        for i in range(n):
            multiply(self.coupling + i * n, self.influence + i * n, self.precision, n)
            multiply(self.curvature + i * n, self.coupling + i * n, self.transition, n)
