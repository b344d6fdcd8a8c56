"""Run-time bias estimation: equations 7 and 9 of Bendale and Boult.

An output's loss has a term for each reference row that judges it. For a new mask their scores are computed on
the present features, and one sort and sweep finds the bias with the least loss.
"""

from libc.math cimport INFINITY, fabs

cimport numpy as cnp

from .._runtime._common cimport Mask, Work, agree, check_interrupt, hold, reserve
from ..scorers._decision cimport Decision
from ..scorers._kernel cimport TILE_ROWS, Kernel
from .._runtime._sort cimport Item, sort_items
from ._losses cimport SQUARED, ZERO_ONE
from .._strategy cimport Group, Selecting

import numpy as np

from .sample import LOSSES

cnp.import_array()

cdef double SAME_LOSS = 1e-12  # as a share of the terms' weight


cdef struct LossTerms:
    Py_ssize_t size
    const double *scores  # with no bias
    const double *targets
    const double *weights


cdef struct Scan:
    # Terms in the order of their scores. Gap i lies below item i, and gap `size` above the last one.
    Py_ssize_t size
    Item *items  # in place of a weight, the term's number from 1: negative if the gap below it is closed
    const LossTerms *terms
    double original  # the source's cut
    double same_loss


cdef class BiasEstimator(Selecting):
    """The "rtbe" strategy. A mask's state is a bias for each output, then a sharpness for each.

    `complete` is the terms' scores on all features, for a kernel that does not hold them all.
    """

    cdef readonly object complete
    cdef int loss
    cdef bint symmetric
    cdef Py_ssize_t n_rows, n_terms
    cdef const double *rows
    cdef const Py_ssize_t *starts
    cdef const Py_ssize_t *term_rows
    cdef const Py_ssize_t *term_outputs
    cdef const Py_ssize_t *by_row
    cdef const Py_ssize_t *own_positions
    cdef const double *targets
    cdef const double *weights
    cdef const double *complete_scores
    cdef const double *rounding

    def __init__(self, Kernel kernel not None, Decision decision not None, sample, terms, loss,
                 complete=None):
        super().__init__(kernel, decision)
        self.loss = LOSSES.index(loss)
        self.symmetric = kernel.symmetric and sample.is_support
        self.n_rows, self.n_terms = len(sample.rows), len(terms.rows)
        self.rows = <const double *>hold(self.arrays, sample.rows, np.float64)
        starts = np.searchsorted(terms.outputs, np.arange(kernel.n_outputs + 1))
        self.starts = <const Py_ssize_t *>hold(self.arrays, starts, np.intp)
        self.term_rows = <const Py_ssize_t *>hold(self.arrays, terms.rows, np.intp)
        self.term_outputs = <const Py_ssize_t *>hold(self.arrays, terms.outputs, np.intp)
        self.by_row = <const Py_ssize_t *>hold(self.arrays, np.argsort(terms.rows), np.intp)
        self.own_positions = <const Py_ssize_t *>hold(self.arrays, terms.positions, np.intp)
        self.targets = <const double *>hold(self.arrays, terms.targets, np.float64)
        self.weights = <const double *>hold(self.arrays, terms.weights, np.float64)
        self.rounding = <const double *>hold(self.arrays, kernel.rounding, np.float64)

        self.state_size = 2 * kernel.n_outputs
        scoring = kernel.n_weights * kernel.n_vectors if self.symmetric else TILE_ROWS * kernel.n_outputs
        sorting = 4 * np.diff(starts).max(initial=0)
        self.scratch_size += self.n_terms + max(scoring, sorting, kernel.n_outputs)
        self.complete = self.score_complete() if complete is None else complete
        self.complete_scores = <const double *>hold(self.arrays, self.complete, np.float64)

    cdef score_complete(self):
        cdef list arrays = []
        cdef char go_on = 0
        cdef Work work = Work(reserve(arrays, self.kernel.scratch_bytes),
                              <double *>reserve(arrays, self.scratch_size * sizeof(double)), 0, &go_on)
        scores = np.empty(self.n_terms)
        cdef double *out = <double *>cnp.PyArray_DATA(scores)
        with nogil:
            self.score_terms(self.kernel.every_feature, self.kernel.n_features, out, work.scratch, &work)
        return scores

    cdef int score_terms(self, const int *index, int count, double *scores, double *buffer,
                         Work *work) except -1 nogil:
        cdef const double *rows[TILE_ROWS]
        cdef Py_ssize_t i, term, size, first = 0, done = 0
        if self.symmetric:
            self.kernel.own_scores(index, count, buffer, work)
            for term in range(self.n_terms):
                scores[term] = buffer[self.own_positions[term]]
            return 0
        while first < self.n_rows:
            size = min(TILE_ROWS, self.n_rows - first)
            for i in range(size):
                rows[i] = self.rows + (first + i) * self.kernel.n_features
            self.kernel.sums(rows, size, index, count, buffer, work)
            while done < self.n_terms and self.term_rows[self.by_row[done]] < first + size:
                term = self.by_row[done]
                i = self.term_rows[term] - first
                scores[term] = buffer[i * self.kernel.n_outputs + self.term_outputs[term]]
                done += 1
            first += size
        return 0

    cdef int prepare(self, Mask *mask, Work *work) except -1 nogil:
        cdef double *scores = work.scratch
        cdef double *buffer = scores + self.n_terms
        cdef Py_ssize_t output, first, n_outputs = self.kernel.n_outputs
        cdef LossTerms masked, complete
        cdef double bias
        self.score_terms(mask.present, mask.n_present, scores, buffer, work)
        for output in range(n_outputs):
            first, bias = self.starts[output], self.kernel.biases[output]
            masked = LossTerms(self.starts[output + 1] - first, scores + first, self.targets + first,
                               self.weights + first)
            complete = masked
            complete.scores = self.complete_scores + first
            # Equation 8 cannot fall below 0, so a bias that does as well as the full model stays.
            if mean_loss(&masked, bias, self.loss) > mean_loss(&complete, bias, self.loss) * (1 + SAME_LOSS):
                if self.loss == ZERO_ONE:
                    bias = -self.best_cut(&masked, output, mask, <Item *>buffer)
                else:
                    bias = central_residual(&masked, self.loss, <Item *>buffer)
            mask.state[output] = bias
            mask.state[n_outputs + output] = sharpness(&masked, complete.scores, self.rounding[output])
            check_interrupt(work, 500.0 * masked.size)
        return 0

    cdef double best_cut(self, const LossTerms *terms, Py_ssize_t output, const Mask *mask,
                         Item *room) noexcept nogil:
        """Equation 9 for the 0-1 loss: the score above which to say "positive".

        A gap that rounding may have made is no place for a cut. Nearly always the best gap is wider than any
        score's error. Only if it is not are its two scores' own errors worked out.
        """
        cdef Scan scan = sorted_scan(terms, -self.kernel.biases[output], room)
        cdef Py_ssize_t i, gap
        cdef double low, high, error
        cdef bint knows_twins = False
        while True:
            gap = best_gap(&scan)
            if gap == 0 or gap == scan.size:
                i = max(gap - 1, 0)
                if not self.is_narrow(&scan, i, i, output, 0.25):
                    return cut_in(&scan, gap, 1)
                return cut_in(&scan, gap, max(1.0, 4 * self.error_of(&scan, i, output, mask)))
            low, high = scan.items[gap - 1].key, scan.items[gap].key
            if not self.is_narrow(&scan, gap - 1, gap, output, high - low):
                return cut_in(&scan, gap, 0)
            if not knows_twins:  # the usual cause of a narrow gap, and quick to see
                for i in range(1, scan.size):
                    if self.is_narrow(&scan, i - 1, i, output, scan.items[i].key - scan.items[i - 1].key):
                        if agree(self.row_of(&scan, i - 1, output), self.row_of(&scan, i, output), mask):
                            close_gap(&scan, i)
                knows_twins = True
                if not is_open(&scan, gap):
                    continue
            error = max(self.error_of(&scan, gap - 1, output, mask), self.error_of(&scan, gap, output, mask))
            if high - low > 2 * error:
                return cut_in(&scan, gap, 0)
            close_gap(&scan, gap)
            for i in range(1, scan.size):
                if low - error <= cut_in(&scan, i, 0) <= high + error:
                    close_gap(&scan, i)

    cdef inline bint is_narrow(self, const Scan *scan, Py_ssize_t low, Py_ssize_t high, Py_ssize_t output,
                               double width) noexcept nogil:
        """Rows of data may be larger than the support vectors that self.rounding holds for."""
        cdef double size = fabs(scan.items[low].key) + fabs(scan.items[high].key)
        return not width > self.rounding[output] + 100 * self.kernel.relative_error * size

    cdef inline const double *row_of(self, const Scan *scan, Py_ssize_t i, Py_ssize_t output) noexcept nogil:
        return self.rows + self.term_rows[self.starts[output] + term_of(scan, i)] * self.kernel.n_features

    cdef inline double error_of(self, const Scan *scan, Py_ssize_t i, Py_ssize_t output,
                                const Mask *mask) noexcept nogil:
        return self.kernel.rounding_error(self.row_of(scan, i, output), mask, output)

    cdef int finish(self, Group *group, const Mask *mask, Work *work) except -1 nogil:
        cdef Py_ssize_t row, i, n_outputs = self.kernel.n_outputs
        cdef double *scores = group.scores
        cdef double *blunted = work.scratch
        self.kernel.sums(group.rows, group.size, mask.present, mask.n_present, scores, work)
        self.kernel.add_biases(scores, group.size, mask.state)
        if group.probabilities == NULL or group.shows_own and self.decision.needs_probabilities:
            self.link_all(group, work.scratch)  # these probabilities decide the label
            return 0
        for row in range(group.size):
            for i in range(n_outputs):
                blunted[i] = scores[i] * mask.state[n_outputs + i]
            self.link(blunted, group, row, blunted + n_outputs)
            scores += n_outputs
        return 0


cdef double mean_loss(const LossTerms *terms, double bias, int loss) noexcept nogil:
    """Equation 7."""
    cdef double total = 0, weight = 0, score, error
    cdef Py_ssize_t i
    for i in range(terms.size):
        score = terms.scores[i] + bias
        if loss == ZERO_ONE:
            error = (score > 0) != (terms.targets[i] > 0)
        else:
            error = fabs(score - terms.targets[i])
        total += terms.weights[i] * (error * error if loss == SQUARED else error)
        weight += terms.weights[i]
    return total / weight if weight else 0


cdef double central_residual(const LossTerms *terms, int loss, Item *items) noexcept nogil:
    """Equation 9 for the squared or the absolute loss. `items` has room for twice the terms."""
    cdef Py_ssize_t i, n = terms.size
    cdef double weight = 0, total = 0
    for i in range(n):
        weight += terms.weights[i]
        total += terms.weights[i] * (terms.targets[i] - terms.scores[i])
        items[i] = Item(terms.targets[i] - terms.scores[i], terms.weights[i])
    return total / weight if loss == SQUARED else weighted_median(sort_items(items, items + n, n), n, weight)


cdef double weighted_median(const Item *items, Py_ssize_t n, double weight) noexcept nogil:
    cdef double below = 0
    cdef Py_ssize_t i
    for i in range(n - 1):
        below += items[i].weight
        if fabs(below - weight / 2) <= SAME_LOSS * weight:
            return (items[i].key + items[i + 1].key) / 2
        if below > weight / 2:
            return items[i].key
    return items[n - 1].key


cdef Scan sorted_scan(const LossTerms *terms, double original, Item *room) noexcept nogil:
    """`room` is for twice the terms."""
    cdef Py_ssize_t i, n = terms.size
    cdef double weight = 0
    for i in range(n):
        weight += terms.weights[i]
        room[i] = Item(terms.scores[i], i + 1)
    return Scan(n, sort_items(room, room + n, n), terms, original, SAME_LOSS * weight)


cdef inline Py_ssize_t term_of(const Scan *scan, Py_ssize_t i) noexcept nogil:
    return <Py_ssize_t>fabs(scan.items[i].weight) - 1


cdef inline void close_gap(Scan *scan, Py_ssize_t gap) noexcept nogil:
    scan.items[gap].weight = -fabs(scan.items[gap].weight)


cdef inline bint is_open(const Scan *scan, Py_ssize_t gap) noexcept nogil:
    return scan.items[gap].weight > 0 and scan.items[gap].key > scan.items[gap - 1].key


cdef Py_ssize_t best_gap(const Scan *scan) noexcept nogil:
    """Of the open gaps with the least loss, the one nearest the original cut."""
    cdef double loss = 0  # relative to calling every term positive
    cdef double least = INFINITY, nearest = INFINITY, low, high, distance
    cdef Py_ssize_t i, term, best = 0, n = scan.size
    for i in range(n + 1):
        if loss <= least + scan.same_loss and (i == 0 or i == n or is_open(scan, i)):
            low = scan.items[i - 1].key if i else -INFINITY
            high = scan.items[i].key if i < n else INFINITY
            distance = max(low - scan.original, scan.original - high, 0.0)
            if loss < least - scan.same_loss or distance < nearest:
                least, nearest, best = loss, distance, i
        if i < n:
            term = term_of(scan, i)
            loss += scan.terms.weights[term] * scan.terms.targets[term]
    return best


cdef inline double cut_in(const Scan *scan, Py_ssize_t gap, double margin) noexcept nogil:
    """A gap's middle. Beyond either end the cut stands a margin from the last score."""
    if gap == 0:
        return scan.items[0].key - margin
    if gap == scan.size:
        return scan.items[gap - 1].key + margin
    return (scan.items[gap - 1].key + scan.items[gap].key) / 2


cdef double sharpness(const LossTerms *masked, const double *complete, double rounding) noexcept nogil:
    """The slope of the terms' complete scores on their masked ones: how much of a score is signal."""
    cdef double mean = 0, covariance = 0, variance = 0, deviation
    cdef Py_ssize_t i, n = masked.size
    for i in range(n):
        mean += masked.scores[i]
    mean /= max(n, 1)
    for i in range(n):
        deviation = masked.scores[i] - mean
        covariance += deviation * complete[i]
        variance += deviation * deviation
    return covariance / variance if covariance > 0 and variance > n * rounding * rounding else 0


def scan(scores, targets, weights, double original, loss, double rounding):
    """The bias with the least loss for these scores, on its own for testing against brute force."""
    cdef list arrays = []
    table = np.stack([scores, targets, weights])
    cdef Py_ssize_t n = table.shape[1]
    cdef const double *values = <const double *>hold(arrays, table, np.float64)
    cdef LossTerms terms = LossTerms(n, values, values + n, values + 2 * n)
    cdef Item *items = <Item *>reserve(arrays, 2 * n * sizeof(Item))
    if not n:
        return original
    if loss != "zero_one":
        return central_residual(&terms, LOSSES.index(loss), items)
    cdef Scan ordered = sorted_scan(&terms, -original, items)
    for gap in range(1, n):
        if ordered.items[gap].key - ordered.items[gap - 1].key <= rounding:
            close_gap(&ordered, gap)
    return -cut_in(&ordered, best_gap(&ordered), 1)
