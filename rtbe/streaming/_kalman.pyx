"""A Kalman filter for one block of sensors, which takes the readings that arrive as exact.

Only the holes are uncertain, so a step solves one system in the last row's holes and this row's, and costs
little more than a few products with the block's matrices. A belief is one array: n means, n variances (zero
where a sensor arrived), and the holes' joint precision within an n x n matrix.
"""

cimport cython
cimport numpy as cnp
from libc.math cimport NAN, isnan, sqrt
from libc.string cimport memcpy, memset

from .._runtime._common cimport reserve
from ._dynamics cimport Dynamics
from ._matrix cimport clip, eliminate, keep, multiply, substitute

cnp.import_array()

cdef double FURTHEST = 8  # spreads from its level that an estimate may go: a fitted F need not be stable
cdef double LONGEST_BRIDGE = 256  # steps, which bounds the time that a gap takes


@cython.final
cdef class Kalman:
    def __init__(self, Py_ssize_t n, list state not None, list added not None):
        cdef Py_ssize_t belief_size = n * (n + 2)
        self.n, self.arrays, self.dynamics = n, [state, added], Dynamics(n, state)
        self.kept, self.before_gap = keep(state, belief_size), keep(added, belief_size)
        self.bridged = <double *>reserve(self.arrays, (2 * belief_size + 5 * n * n + 8 * n) * sizeof(double))
        self.belief = self.bridged + belief_size
        self.system = self.belief + belief_size
        self.root = self.system + 2 * n * (2 * n + 1)
        self.vectors = self.root + n * n
        self.before = <Py_ssize_t *>reserve(self.arrays, 2 * n * sizeof(Py_ssize_t))
        self.holes = self.before + n

    cdef void bridge(self, double steps, const double *level) noexcept nogil:
        """Start a row that comes `steps` after the last: those in between are rows with nothing present."""
        cdef Py_ssize_t i, n = self.n
        cdef double *nothing = self.vectors + 5 * n
        self.prior = self.kept
        if steps > 1:
            memcpy(self.before_gap, self.kept, n * (n + 2) * sizeof(double))
        steps = min(steps, LONGEST_BRIDGE)
        while steps > 1:
            for i in range(n):
                nothing[i] = NAN
            self.advance(nothing, level)
            self.prior = <double *>memcpy(self.bridged, self.belief, n * (n + 2) * sizeof(double))
            steps -= 1

    cdef void unbridge(self, const double *row, const double *level) noexcept nogil:
        """Take in the last row again, as if no gap had come before it. A whole row needs no past."""
        self.prior = self.before_gap
        self.advance(row, level)
        self.accept()

    cdef void estimate(self, const double *row, const double *level, double *mean, double *variance,
                       Alone *alone) noexcept nogil:
        """Work out the belief after `row`, which has NaN in its holes. Nothing is kept until `accept`."""
        cdef Py_ssize_t i, j, at, n = self.n
        cdef const double *precision = self.dynamics.precision
        cdef double *before = self.vectors + 3 * n
        cdef double *pulled = self.vectors + 4 * n
        cdef double *leak = self.vectors + 5 * n
        cdef double coupling, noise, carry, gain
        self.advance(row, level)
        memcpy(mean, self.belief, n * sizeof(double))
        memcpy(variance, self.belief + n, n * sizeof(double))
        cdef const double *weighted = self.residual(before, level)
        multiply(pulled, weighted, self.dynamics.transition, n)
        memset(leak, 0, n * sizeof(double))
        for j in range(self.n_holes):
            at = self.holes[j]
            add_squares(leak, precision + at * n, 1 / precision[at * n + at], n)
        for j in range(self.n_before):
            at = self.before[j]
            add_squares(leak, self.dynamics.coupling + at * n,
                        1 / (1 / self.prior[n + at] + self.dynamics.curvature[at * n + at]), n)
        for i in range(n):
            noise, coupling = 1 / precision[i * n + i], self.dynamics.coupling[i * n + i]
            carry = coupling * noise
            gain = max(self.dynamics.curvature[i * n + i] - carry * coupling, 0.0)
            alone[i] = Alone(-weighted[i] * noise, carry, pulled[i] - carry * weighted[i], gain, noise,
                             leak[i] * noise)

    cdef void accept(self) noexcept nogil:
        cdef Py_ssize_t i, at, n = self.n
        memcpy(self.kept, self.belief, 2 * n * sizeof(double))
        for i in range(self.n_holes):
            at = (2 + self.holes[i]) * n
            memcpy(self.kept + at, self.belief + at, n * sizeof(double))

    cdef void deviate(self, const double *normals, double *out) noexcept nogil:
        """Turn one standard normal number for each hole into the holes' errors, written at their sensors."""
        cdef Py_ssize_t i, j, count = self.n_holes
        cdef double total
        for i in range(count):
            total = 0
            for j in range(i, count):
                total += self.root[i * count + j] * normals[j]
            out[self.holes[i]] = total

    cdef void advance(self, const double *row, const double *level) noexcept nogil:
        """From `prior` to `belief`. The fourth vector is left as the last row, revised by this one."""
        cdef Py_ssize_t i, j, n = self.n
        cdef double *before = <double *>memcpy(self.vectors + 3 * n, self.prior, n * sizeof(double))
        cdef double *mean = self.belief
        cdef double *variance = self.belief + n
        cdef double *pulled = self.vectors + 4 * n
        cdef double reach
        self.n_before = self.n_holes = 0
        for i in range(n):
            if self.prior[n + i] > 0:
                self.before[self.n_before] = i
                self.n_before += 1
            mean[i], variance[i] = row[i], 0
            if isnan(row[i]):
                mean[i], self.holes[self.n_holes] = before[i], i
                self.n_holes += 1
        if not self.n_before and not self.n_holes:
            return
        cdef const double *weighted = self.residual(before, level)
        multiply(pulled, weighted, self.dynamics.transition, n)
        if not self.solve(weighted, pulled):  # a new fit has left the old belief no digits
            self.n_before = 0
            self.solve(weighted, pulled)
        cdef Py_ssize_t a = self.n_before, b = self.n_holes, width = a + b + 1
        cdef double *solution = self.system + a + b
        cdef const double *factor = self.system + a * width + a
        substitute(self.system, a + b, width, solution, width, 1)
        for i in range(a):
            before[self.before[i]] += solution[i * width]
        memset(self.root, 0, b * b * sizeof(double))
        for i in range(b):
            self.root[i * b + i] = sqrt(factor[i * width + i])
        substitute(factor, b, width, self.root, b, b)
        for i in range(b):
            for j in range(i, b):
                variance[self.holes[i]] += self.root[i * b + j] * self.root[i * b + j]
            j = self.holes[i]
            reach = FURTHEST * sqrt(self.dynamics.spread[j])
            mean[j] = clip(mean[j] + solution[(a + i) * width], min(level[j] - reach, mean[j]),
                           max(level[j] + reach, mean[j]))
            if variance[j] > reach * reach:
                self.belief[(2 + j) * n + j] += 1 / (reach * reach)

    cdef bint solve(self, const double *weighted, const double *pulled) noexcept nogil:
        """Set up and eliminate the normal equations for how far the old holes and the new must move."""
        cdef Py_ssize_t i, j, at, n = self.n, a = self.n_before, b = self.n_holes, width = a + b + 1
        cdef double *line
        cdef const double *known = self.prior + 2 * n
        for i in range(a):
            line, at = self.system + i * width, self.before[i] * n
            for j in range(i, a):
                line[j] = known[at + self.before[j]] + self.dynamics.curvature[at + self.before[j]]
            for j in range(b):
                line[a + j] = -self.dynamics.coupling[at + self.holes[j]]
            line[a + b] = pulled[self.before[i]]
        for i in range(b):
            line = self.system + (a + i) * width + a
            for j in range(i, b):
                line[j] = self.dynamics.precision[self.holes[i] * n + self.holes[j]]
            line[b] = -weighted[self.holes[i]]
        if not eliminate(self.system, a + b, width, 0, a):
            return False
        for i in range(b):
            for j in range(i, b):
                self.belief[(2 + self.holes[i]) * n + self.holes[j]] = self.system[(a + i) * width + a + j]
        return eliminate(self.system, a + b, width, a, a + b)

    cdef const double *residual(self, const double *before, const double *level) noexcept nogil:
        """The noise that takes `before` to the belief's means, times the noise's precision."""
        cdef Py_ssize_t i, n = self.n
        cdef double *centred = self.vectors
        cdef double *noise = centred + n
        cdef double *weighted = noise + n
        for i in range(n):
            centred[i] = level[i] - before[i]
        multiply(noise, centred, self.dynamics.influence, n)
        for i in range(n):
            noise[i] += self.belief[i] - level[i]
        multiply(weighted, noise, self.dynamics.precision, n)
        return weighted


cdef inline void add_squares(double *sums, const double *values, double factor, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        sums[i] += factor * values[i] * values[i]
