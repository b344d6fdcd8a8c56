"""A scorer made of other scorers, and the linear one. composite.py describes the stages."""

from libc.math cimport INFINITY, NAN, fabs, log, sqrt
from libc.string cimport memcpy, memset

cimport cython
cimport numpy as cnp

from .._runtime._common cimport Mask, Work, check_interrupt, hold, reserve, round_up, values_of
from ._decision cimport Decision
from ._scorer cimport Scorer

import numpy as np

cnp.import_array()

ACTIONS = ("scores", "map", "decisions", "probabilities", "margins", "label", "l1", "l2", "max", "log_odds",
           "won_by", "elected")

cdef enum:
    SCORES, MAP, DECISIONS, PROBABILITIES, MARGINS, LABEL, L1, L2, MAX, LOG_ODDS, WON_BY, ELECTED

cdef Py_ssize_t MOST_ROWS = 96, TAPE_VALUES = 1 << 19
cdef double LEAST_NORM = 10 * 2.220446049250313e-16  # scikit-learn leaves a shorter row as it is
cdef double LEAST_PROBABILITY = 1e-16, TIE_BREAK = 1e-12


@cython.final
cdef class Affine(Scorer):
    """Scores ``weights @ row + biases``."""

    cdef const double *by_feature
    cdef const double *biases
    skips_zeros = True

    def __init__(self, weights, biases, rounding):
        self.arrays, self.rounding, self.block_rows = [], rounding, MOST_ROWS
        self.n_outputs, self.n_features = weights.shape
        self.row_effort = weights.size
        self.by_feature = <const double *>hold(self.arrays, weights.T, np.float64)
        self.biases = <const double *>hold(self.arrays, np.reshape(biases, self.n_outputs), np.float64)

    cdef int score(self, const double **rows, Py_ssize_t n_rows, double *scores, Work *work) except -1 nogil:
        cdef Py_ssize_t row, k = self.n_outputs
        for row in range(n_rows):
            if k == 1:
                scores[row] = dot(rows[row], self.by_feature, self.n_features) + self.biases[0]
            else:
                memcpy(scores + row * k, self.biases, k * sizeof(double))
                add_products(rows[row], self.by_feature, self.n_features, k, scores + row * k)
        return check_interrupt(work, n_rows * self.row_effort)

    cdef int score_sparse(self, const double *row, const Mask *mask, double *scores,
                          Work *work) except -1 nogil:
        cdef Py_ssize_t i, feature, k = self.n_outputs
        memcpy(scores, self.biases, k * sizeof(double))
        for i in range(mask.n_present):
            feature = mask.present[i]
            add_products(row + feature, self.by_feature + feature * k, 1, k, scores)
        return 0


cdef inline double dot(const double *a, const double *b, Py_ssize_t n) noexcept nogil:
    """Four sums at once, since each addition waits for the last."""
    cdef double s0 = 0, s1 = 0, s2 = 0, s3 = 0
    cdef Py_ssize_t i
    for i in range(0, n - 3, 4):
        s0 += a[i] * b[i]
        s1 += a[i + 1] * b[i + 1]
        s2 += a[i + 2] * b[i + 2]
        s3 += a[i + 3] * b[i + 3]
    for i in range(n - n % 4, n):
        s0 += a[i] * b[i]
    return (s0 + s1) + (s2 + s3)


cdef inline void add_products(const double *row, const double *matrix, Py_ssize_t n, Py_ssize_t k,
                              double *out) noexcept nogil:
    """out += row @ matrix, four features at a time. Zeros, as in text, cost next to nothing."""
    cdef const double *m
    cdef double a, b, c, d
    cdef Py_ssize_t i, j
    for i in range(0, n - 3, 4):
        a, b, c, d, m = row[i], row[i + 1], row[i + 2], row[i + 3], matrix + i * k
        if a != 0 or b != 0 or c != 0 or d != 0:
            for j in range(k):
                out[j] += (a * m[j] + b * m[k + j]) + (c * m[2 * k + j] + d * m[3 * k + j])
    for i in range(n - n % 4, n):
        for j in range(k):
            out[j] += row[i] * matrix[i * k + j]


@cython.final
cdef class Step:
    """One stage, with the scorer or the decision that its action needs."""

    cdef int action
    cdef Py_ssize_t n_reads, n_writes, first_write
    cdef const Py_ssize_t *reads
    cdef const double *shifts
    cdef const double *scales
    cdef const double *lows
    cdef const double *highs
    cdef const double *weights  # of votes
    cdef bint reads_a_run  # of the tape as it stands, which then need not be copied
    cdef Scorer scorer
    cdef Decision decision
    cdef list arrays

    def __init__(self, stage, Py_ssize_t width, Scorer scorer, Decision decision):
        self.action, self.scorer, self.decision = ACTIONS.index(stage.action), scorer, decision
        self.n_reads, self.n_writes, self.arrays = len(stage.reads), width, []
        self.reads = <const Py_ssize_t *>hold(self.arrays, stage.reads, np.intp)
        self.shifts = <const double *>hold(self.arrays, stage.scaling, np.float64)
        self.scales = self.shifts + self.n_reads
        self.lows = self.scales + self.n_reads
        self.highs = self.lows + self.n_reads
        if self.action == ELECTED:
            self.weights = <const double *>hold(self.arrays, stage.matrix, np.float64)
        is_unchanged = (stage.scaling.T == (0, 1, -INFINITY, INFINITY)).all()
        self.reads_a_run = self.n_reads > 0 and is_unchanged and (np.diff(stage.reads) == 1).all()

    cdef inline const double *read(self, const double *tape, double *buffer) noexcept nogil:
        cdef Py_ssize_t i
        cdef double value
        if self.reads_a_run:
            return tape + self.reads[0]
        for i in range(self.n_reads):
            value = (tape[self.reads[i]] - self.shifts[i]) * self.scales[i]
            value = self.lows[i] if value < self.lows[i] else value
            buffer[i] = self.highs[i] if value > self.highs[i] else value
        return buffer

    def apply(self, values):
        """What it writes for each row of values that it has read."""
        values = values if self.scorer is None else self.scorer.scores(values)
        rows, written = np.ascontiguousarray(values, np.float64), np.empty((len(values), self.n_writes))
        if self.scorer is None and rows.shape[1] != self.n_reads:
            raise ValueError("The values do not fit the stage.")
        scratch = np.empty(0 if self.decision is None else self.decision.scratch_size)
        cdef Py_ssize_t row, width = rows.shape[1]
        for row in range(len(rows)):
            self.write(values_of(rows) + row * width, values_of(written) + row * self.n_writes,
                       values_of(scratch))
        return written

    cdef void write(self, const double *values, double *out, double *scratch) noexcept nogil:
        """`values` are the scorer's scores, or without a scorer what was read."""
        cdef Py_ssize_t i, n = self.n_writes
        if self.action in (SCORES, MAP):
            memcpy(out, values, n * sizeof(double))
        elif self.action == DECISIONS:
            self.decision.decisions(values, out, scratch)
        elif self.action == PROBABILITIES:
            self.decision.probabilities(values, out, scratch)
        elif self.action == MARGINS:
            self.decision.margins(values, out)
        elif self.action == LABEL:
            i = self.decision.label(values, scratch)
            memset(out, 0, n * sizeof(double))
            out[i] = 1
        elif self.action == LOG_ODDS:
            log_odds(values, self.n_reads, out)
        elif self.action == WON_BY:
            won_by(values, values + self.n_reads // 2, self.n_reads // 2, out)
        elif self.action == ELECTED:
            elect(values, self.weights, self.n_reads, n, out)
        else:
            normalise(values, n, self.action, out)
        if self.action in (DECISIONS, PROBABILITIES, MARGINS, LABEL, ELECTED):
            out[0] += overflow_in(values, self.n_reads)


@cython.final
cdef class Circuit(Scorer):
    """Runs the steps in turn on a block of rows, each with a tape of its own. The last gives the scores."""

    cdef tuple steps
    cdef void **each_step  # the same, for use without the GIL
    cdef Py_ssize_t n_steps, tape_size
    cdef Py_ssize_t tapes_at, read_at, scores_at, pointers_at, decision_at, parts_at

    def __init__(self, Py_ssize_t n_features, steps, rounding):
        cdef Step step
        cdef Py_ssize_t i, reads = 0, outputs = 0, decision_size = 0, part_bytes = 0
        self.steps, self.n_steps, self.arrays, self.rounding = tuple(steps), len(steps), [], rounding
        self.each_step = <void **>reserve(self.arrays, self.n_steps * sizeof(void *))
        self.n_features = self.tape_size = n_features
        for i, step in enumerate(self.steps):
            self.each_step[i], step.first_write = <void *>step, self.tape_size
            self.tape_size += step.n_writes
            self.n_outputs, reads = step.n_writes, max(reads, step.n_reads)
            self.row_effort += step.n_reads
            if step.scorer is not None:
                outputs = max(outputs, step.scorer.n_outputs)
                part_bytes += round_up(step.scorer.scratch_bytes, 64)
                self.row_effort += step.scorer.row_effort
            if step.decision is not None:
                decision_size = max(decision_size, step.decision.scratch_size)
        self.block_rows = max(1, min(TAPE_VALUES // (self.tape_size + outputs + 1), MOST_ROWS))
        self.tapes_at = self.carve(self.block_rows * self.tape_size * sizeof(double))
        self.read_at = self.carve(self.block_rows * reads * sizeof(double))
        self.scores_at = self.carve(self.block_rows * outputs * sizeof(double))
        self.pointers_at = self.carve(self.block_rows * sizeof(double *))
        self.decision_at = self.carve(decision_size * sizeof(double))
        self.parts_at = self.carve(part_bytes)

    @property
    def skips_zeros(self):
        return getattr((<Step>self.steps[0]).scorer, "skips_zeros", True)

    cdef Py_ssize_t carve(self, Py_ssize_t size) noexcept:
        cdef Py_ssize_t start = self.scratch_bytes
        self.scratch_bytes += round_up(size, 64)
        return start

    cdef int score(self, const double **rows, Py_ssize_t n_rows, double *scores, Work *work) except -1 nogil:
        cdef double *tapes = <double *>(work.scorer_scratch + self.tapes_at)
        cdef Py_ssize_t i, row, count, done = 0
        cdef Work part = work[0]
        while done < n_rows:
            count = min(n_rows - done, self.block_rows)
            for row in range(count):
                memcpy(tapes + row * self.tape_size, rows[done + row], self.n_features * sizeof(double))
            # Each scorer has memory of its own, since it may count on what it left there.
            part.scorer_scratch = work.scorer_scratch + self.parts_at
            for i in range(self.n_steps):
                self.run(<Step>self.each_step[i], count, work.scorer_scratch, &part)
            for row in range(count):
                memcpy(scores + (done + row) * self.n_outputs,
                       tapes + (row + 1) * self.tape_size - self.n_outputs, self.n_outputs * sizeof(double))
            done += count
            check_interrupt(&part, count * self.tape_size)
        work.effort = part.effort
        return 0

    cdef int run(self, Step step, Py_ssize_t n_rows, char *scratch, Work *part) except -1 nogil:
        cdef double *tapes = <double *>(scratch + self.tapes_at)
        cdef double *scores = <double *>(scratch + self.scores_at)
        cdef const double **values = <const double **>(scratch + self.pointers_at)
        cdef Py_ssize_t row
        for row in range(n_rows):
            values[row] = step.read(
                tapes + row * self.tape_size, <double *>(scratch + self.read_at) + row * step.n_reads)
        if step.action <= MAP:
            step.scorer.score(values, n_rows, scores, part)
            part.scorer_scratch += round_up(step.scorer.scratch_bytes, 64)
            for row in range(n_rows):
                if step.action == SCORES:  # a kernel may give a finite score to a value that overflowed
                    scores[row * step.scorer.n_outputs] += overflow_in(values[row], step.n_reads)
                values[row] = scores + row * step.scorer.n_outputs
        for row in range(n_rows):
            step.write(values[row], tapes + row * self.tape_size + step.first_write,
                       <double *>(scratch + self.decision_at))
        return 0


cdef inline double overflow_in(const double *values, Py_ssize_t n) noexcept nogil:
    """0, or NaN if a value is not finite: added to a result, it keeps an overflow in sight."""
    cdef bint is_finite = True
    cdef Py_ssize_t i
    for i in range(n):
        is_finite &= fabs(values[i]) < INFINITY
    return 0 if is_finite else NAN


cdef void normalise(const double *values, Py_ssize_t n, int norm, double *out) noexcept nogil:
    cdef double size = 0
    cdef Py_ssize_t i
    for i in range(n):
        if norm == MAX:
            size = max(size, fabs(values[i]))
        else:
            size += fabs(values[i]) if norm == L1 else values[i] * values[i]
    size = sqrt(size) if norm == L2 else size
    size = 1 if size < LEAST_NORM else size + 0 * size  # an overflow becomes NaN, and not a row of zeros
    for i in range(n):
        out[i] = values[i] / size


cdef void log_odds(const double *shares, Py_ssize_t n, double *out) noexcept nogil:
    """Scores whose softmax is these probabilities. Two classes have one, which is positive for the first."""
    cdef double mean = 0
    cdef Py_ssize_t i
    if n == 2:
        out[0] = log((shares[0] + LEAST_PROBABILITY) / (shares[1] + LEAST_PROBABILITY))
        return
    for i in range(n):
        out[i] = log(shares[i] + LEAST_PROBABILITY)
        mean += out[i] / n
    for i in range(n):
        out[i] -= mean


cdef void elect(const double *votes, const double *weights, Py_ssize_t n_votes, Py_ssize_t n_classes,
                double *out) noexcept nogil:
    cdef Py_ssize_t i, winner = 0
    memset(out, 0, n_classes * sizeof(double))
    for i in range(n_votes):
        out[i % n_classes] += votes[i] * weights[i]
    for i in range(n_classes):
        winner = i if out[i] > out[winner] else winner
    for i in range(n_classes):
        out[i] = i == winner


cdef void won_by(const double *votes, const double *margins, Py_ssize_t n, double *out) noexcept nogil:
    """The scores nearest to the margins under which the first class with the most votes wins."""
    cdef Py_ssize_t i, winner = 0
    cdef double highest = margins[0]
    for i in range(n):
        winner = i if votes[i] > votes[winner] + TIE_BREAK else winner
        highest = max(highest, margins[i])
    if overflow_in(votes, 2 * n):
        out[0] = NAN
    elif n == 2:
        out[0] = (margins[0] - margins[1]) / 2
        if out[0] <= 0 if winner == 0 else out[0] >= 0:
            out[0] = TIE_BREAK if winner == 0 else -TIE_BREAK
    else:
        memcpy(out, margins, n * sizeof(double))
        out[winner] = highest + TIE_BREAK * (1 + fabs(highest))
