# distutils: sources = rtbe/_runtime/simd/kernel.c
"""Kernel sums over any subset of the features.

Support vectors sit in *slots*, feature-major, in blocks as wide as four cache lines::

    block 0                   block 1
    feature 0: s0 s1 .. s31   feature 0: s32 .. s63
    feature 1: s0 s1 .. s31   feature 1: s32 .. s63     <- a missing feature is a line to skip

One row streams through the blocks. Many rows are transposed into a *tile*, each block is repacked
into *strips* a few slots wide, and a strip times a tile is a matrix product held in registers. So no
matrix of kernel values exists beyond one strip. Each segment starts on a strip, and spare slots weigh 0.

A linear kernel collapses to one vector for each output, whose product with the row is the score.
The two kernels for histograms are not matrix products, so under them every row streams.
"""

from libc.math cimport exp, fabs, tanh
from libc.string cimport memset

cimport cython
cimport numpy as cnp

from .._runtime._common cimport Mask, Work, check_interrupt, hold, reserve, round_up
from ._scorer cimport Scorer

import numpy as np

from .._runtime._cpu import LEVEL
from .._runtime.errors import Argument, InputError

cnp.import_array()

# In the order of kernel.h.
KERNELS = ("linear", "polynomial", "rbf", "sigmoid", "chi_square", "intersection")
MEASURES = {"rbf": MEASURE_DISTANCE, "chi_square": MEASURE_CHI_SQUARE, "intersection": MEASURE_LEAST}

# A tile gets distances from |x|^2 + |s|^2 - 2 x.s, which rounds gamma |s|^2 times worse than the
# differences do. Past CENTRE_PAST the vectors are centred; still past TILE_UP_TO, rows go one by one.
CENTRE_PAST = 4.0
TILE_UP_TO = {"float64": 1e4, "float32": 1e2}
# Widening costs more than it saves while the vectors fit in a core's own cache.
NARROW_PAST_BYTES = 1 << 19
# A class's terms have one sign and the classes cancel, so float32 sums few before float64 takes over.
LONGEST_RUN = {"float64": 1 << 30, "float32": 128}  # powers of two
# The rounding error of a sum, as a share of its terms' sizes, and the kernel value that vexp makes 0.
RELATIVE_ERROR = {"float64": 1e-14, "float32": 1.25e-7}
LEAST_VALUE = {"float64": 2.0 ** -995, "float32": 2.0 ** -100}


@cython.final
cdef class Kernel(Scorer):
    """The support vectors and weights of a machine, laid out for the vector loops.

    With a `dtype` of "int16" it computes in float32, and rounds the vectors to 16 bits if they are many.
    """

    def __init__(self, machine, str dtype):
        may_round, dtype = dtype == "int16", "float32" if dtype == "int16" else dtype
        self.arrays = []
        self.n_vectors, self.n_features = machine.support_vectors.shape
        self.n_outputs, self.block_rows = len(machine.biases), TILE_ROWS
        self.biases = <const double *>hold(self.arrays, machine.biases, np.float64)
        self.every_feature = <const int *>hold(self.arrays, np.arange(self.n_features), np.intc)
        self.collapsed = machine.kernel == "linear"
        self.has_one_gamma = np.ptp(machine.segment_gammas) == 0
        self.measure = MEASURES.get(machine.kernel, MEASURE_PRODUCT)
        for_histograms = self.measure in (MEASURE_CHI_SQUARE, MEASURE_LEAST)
        self.never_negative = for_histograms and machine.support_vectors.min(initial=0) >= 0
        if self.collapsed:
            dtype = "float64"  # so few products gain nothing from float32
        vectors = machine.linear_weights() if self.collapsed else machine.support_vectors
        self.vectors = <const double *>hold(self.arrays, vectors, np.float64)
        self.in_order = <const int *>hold(self.arrays, np.arange(MAX_LANES), np.intc)

        centre, reach = centre_and_reach(machine)
        self.centre = <const double *>hold(self.arrays, centre, np.float64)
        self.tiled = reach <= TILE_UP_TO[dtype] and not for_histograms
        self.symmetric = self.tiled and not self.collapsed
        relative = 1e-12 if dtype == "float64" else 2.5e-7
        self.rounding = relative * max(1.0, reach if self.tiled else 1.0) * machine.score_bounds()
        self.relative_error, self.least_value = RELATIVE_ERROR[dtype], LEAST_VALUE[dtype]

        stored = store(vectors - centre if centre.any() else vectors, dtype)
        precision = PRECISION_NARROW if stored.dtype != dtype else PRECISION_DOUBLE
        if dtype == "float32":
            precision = PRECISION_SINGLE
        if may_round and dtype == "float32" and stored.nbytes > NARROW_PAST_BYTES:
            precision = PRECISION_SHORT
            steps = np.maximum(abs(stored).max(axis=0) / np.iinfo(np.int16).max, 1e-30)
            self.steps = <const float *>hold(self.arrays, steps / 2**16, np.float32)
            stored = np.rint(stored / steps).astype(np.int16)
        self.loops = kernel_loops_for(LEVEL, precision)
        self.longest_run = LONGEST_RUN[dtype]
        self.real_size = np.dtype(dtype).itemsize
        sizes = np.array([self.n_outputs]) if self.collapsed else machine.segment_sizes
        slots = self.lay_out_segments(machine, sizes, dtype)
        self.lay_out_blocks(stored, slots)
        if precision == PRECISION_SHORT and self.measure == MEASURE_DISTANCE and self.tiled:
            norms = np.bincount(slots, np.square(stored * steps).sum(axis=1), self.n_slots + self.loops.block)
            self.norms = <const float *>hold(self.arrays, norms, np.float32)
        self.lay_out_scratch()
        self.row_effort = self.n_slots * (self.n_features + 20.0)

    def lay_out_segments(self, machine, sizes, dtype):
        """Describe the segments and store their weights. Returns each vector's slot."""
        cdef Segment *segment
        cdef Py_ssize_t i, first = 0
        self.n_segments = len(sizes)
        self.segments = <Segment *>reserve(self.arrays, self.n_segments * sizeof(Segment))
        self.n_weights = 0 if self.collapsed else len(machine.weights)
        slots = np.empty(sizes.sum(), np.intp)
        for i in range(self.n_segments):
            segment = &self.segments[i]
            segment.first, segment.size, segment.slot = first, sizes[i], self.n_slots
            segment.function = kernel_function(
                KERNELS.index(machine.kernel), machine.degree, machine.segment_gammas[i], machine.coef0
            )
            segment.stride = round_up(segment.size, max(self.loops.lanes, self.loops.strip))
            weights = aligned_zeros(self.arrays, (self.n_weights, segment.stride), dtype)
            segment.weights = <char *>cnp.PyArray_DATA(weights)
            segment.outputs = <const int *>hold(self.arrays, machine.segment_outputs[i], np.intc)
            if not self.collapsed:
                weights[:, :segment.size] = machine.weights[:, first:first + segment.size]
            slots[first:first + segment.size] = self.n_slots + np.arange(segment.size)
            first += segment.size
            self.n_slots += round_up(segment.size, self.loops.strip)
        return slots

    def lay_out_blocks(self, stored, slots):
        block, lanes = self.loops.block, self.loops.lanes
        if stored.dtype == np.int16:  # the slots of two vectors take turns, the first in each word's low half
            halves = (slots // lanes + (not np.little_endian)) % 2
            slots = slots - slots % (2 * lanes) + 2 * (slots % lanes) + halves
        shape = (round_up(self.n_slots, block) // block, self.n_features, block)
        blocks = aligned_zeros(self.arrays, shape, stored.dtype)
        blocks[slots // block, :, slots % block] = stored
        self.blocks = <const char *>cnp.PyArray_DATA(blocks)
        self.block_bytes = self.n_features * block * stored.itemsize

    cdef void lay_out_scratch(self):
        cdef Py_ssize_t size = self.real_size, block = self.loops.block
        cdef Py_ssize_t compared_bytes = (round_up(self.n_slots, block) + MAX_LANES) * size
        self.at.selected = carve(&self.scratch_bytes, self.n_features * size)
        self.at.compared = carve(&self.scratch_bytes, compared_bytes)
        self.at.present_part = carve(&self.scratch_bytes, compared_bytes)
        self.at.values = carve(&self.scratch_bytes, compared_bytes + self.loops.strip * TILE_ROWS * size)
        self.at.row_norms = carve(&self.scratch_bytes, TILE_ROWS * size)
        self.at.strip_norms = carve(&self.scratch_bytes, block * size)
        self.at.shared = carve(&self.scratch_bytes, (self.n_outputs + 2 * self.n_weights) * sizeof(int))
        self.at.totals = carve(&self.scratch_bytes, (self.n_outputs + MAX_LANES) * TILE_ROWS * size)
        self.at.strips = carve(&self.scratch_bytes, block * (self.n_features + STRIP_LENGTH(0)) * size)
        self.at.tile = carve(&self.scratch_bytes, TILE_ROWS * self.n_features * size)

    cdef inline feature_selection select(self, const int *index, int count) noexcept nogil:
        return feature_selection(index, count, self.measure, self.centre, self.steps, self.norms)

    cdef inline double read(self, const void *values, Py_ssize_t position) noexcept nogil:
        if self.real_size == sizeof(double):
            return (<const double *>values)[position]
        return (<const float *>values)[position]

    cdef void compare(self, const double *row, const int *index, int count, const void *start, void *out,
                      Work *work) noexcept nogil:
        cdef feature_selection selection = self.select(index, count)
        self.loops.compare_row(self.blocks, self.n_features, self.n_slots, row, &selection,
                               work.scorer_scratch + self.at.selected, start, out)

    cdef void sum_compared(self, const void *compared, double *scores, Work *work) noexcept nogil:
        cdef char *values = work.scorer_scratch + self.at.values
        cdef const Segment *segment
        cdef Py_ssize_t i, start, column
        if self.collapsed:
            for i in range(self.n_outputs):
                scores[i] = (<const double *>compared)[i]
            return
        memset(scores, 0, self.n_outputs * sizeof(double))
        if self.has_one_gamma:  # one long loop has fewer waits
            self.loops.apply(&self.segments.function, compared, values, self.n_slots)
        for i in range(self.n_segments):
            segment = &self.segments[i]
            start = segment.slot * self.real_size
            if not self.has_one_gamma:
                self.loops.apply(
                    &segment.function, <const char *>compared + start, values + start, segment.size)
            column = 0
            while column < segment.size:
                self.loops.add_dots(segment.weights + column * self.real_size, segment.stride,
                                    self.n_weights, values + start + column * self.real_size,
                                    min(segment.size - column, self.longest_run), segment.outputs, scores)
                column += self.longest_run

    cdef int score(self, const double **rows, Py_ssize_t n_rows, double *scores, Work *work) except -1 nogil:
        self.sums(rows, n_rows, self.every_feature, self.n_features, scores, work)
        self.add_biases(scores, n_rows, self.biases)
        return 0

    cdef int score_completions(self, const double **rows, Py_ssize_t n_rows, const Mask *mask,
                               double *scores, Work *work) except -1 nogil:
        """Too few for a tile share their present features' part of the kernel."""
        if n_rows == 1 or self.fills_a_tile(n_rows):
            return self.score(rows, n_rows, scores, work)
        cdef char *present_part = work.scorer_scratch + self.at.present_part
        cdef char *compared = work.scorer_scratch + self.at.compared
        cdef Py_ssize_t row
        self.compare(rows[0], mask.present, mask.n_present, NULL, present_part, work)
        for row in range(n_rows):
            self.compare(rows[row], mask.missing, mask.n_missing, present_part, compared, work)
            self.sum_compared(compared, scores + row * self.n_outputs, work)
        self.add_biases(scores, n_rows, self.biases)
        return check_interrupt(work, n_rows * self.row_effort)

    cdef void snap(self, double *row, const Mask *mask) noexcept nogil:
        """A histogram has no negative bin, and the chi-square kernel has a pole at one."""
        cdef int i
        for i in range(mask.n_missing if self.never_negative else 0):
            row[mask.missing[i]] = max(row[mask.missing[i]], 0)

    cdef inline bint fills_a_tile(self, Py_ssize_t n_rows) noexcept nogil:
        """Packing the blocks costs about as much as scoring a few rows singly."""
        return self.tiled and n_rows >= max(4, self.loops.lanes // 2 + 1)

    cdef void add_biases(self, double *scores, Py_ssize_t n_rows, const double *biases) noexcept nogil:
        cdef Py_ssize_t row, i, n_outputs = self.n_outputs
        for row in range(n_rows):
            for i in range(n_outputs):
                scores[row * n_outputs + i] += biases[i]

    cdef int sums(self, const double **rows, Py_ssize_t n_rows, const int *index, int count, double *scores,
                  Work *work) except -1 nogil:
        cdef feature_selection selection = self.select(index, count)
        cdef char *compared = work.scorer_scratch + self.at.compared
        cdef double effort = self.n_slots * (count + 20.0)
        cdef Py_ssize_t done = 0, step
        while done < n_rows:
            step = min(n_rows - done, TILE_ROWS)
            if self.fills_a_tile(step):
                self.score_tile(rows + done, step, &selection, scores + done * self.n_outputs,
                                work.scorer_scratch)
            else:
                step = 1
                self.compare(rows[done], index, count, NULL, compared, work)
                self.sum_compared(compared, scores + done * self.n_outputs, work)
            done += step
            check_interrupt(work, step * effort)
        return 0

    cdef double rounding_error(self, const double *row, const Mask *mask, Py_ssize_t output) noexcept nogil:
        cdef const int *index = self.every_feature if mask == NULL else mask.present
        cdef int count = self.n_features if mask == NULL else mask.n_present
        cdef const Segment *segment = self.segments
        cdef Py_ssize_t i, j, r, n = self.n_features
        cdef double weight, size, error = 0
        if self.collapsed:
            size = self.value_size(&segment.function, row, self.vectors + output * n, index, count)
            return self.relative_error * size
        for i in range(self.n_segments):
            segment = &self.segments[i]
            for r in range(self.n_weights):
                for j in range(segment.size if segment.outputs[r] == output else 0):
                    weight = fabs(self.read(segment.weights, r * segment.stride + j))
                    if weight:
                        size = self.value_size(&segment.function, row, self.vectors + (segment.first + j) * n,
                                               index, count)
                        error += weight * (self.relative_error * size + self.least_value)
        return error

    cdef inline double value_size(self, const kernel_function *function, const double *row,
                                  const double *vector, const int *index, int count) noexcept nogil:
        """A kernel value's size, plus its slope times the sizes of the terms that sum to its argument."""
        cdef double total = 0, sizes = 0, a, b
        cdef int i
        if self.measure == MEASURE_DISTANCE:
            for i in range(count):
                a, b = row[index[i]] - self.centre[index[i]], vector[index[i]] - self.centre[index[i]]
                total += (a - b) * (a - b)
                sizes += a * a + b * b
            a = exp(-function.gamma * total)
            return a * (1 + function.gamma * (sizes if self.tiled else total)) if a else 0
        if self.measure == MEASURE_CHI_SQUARE:
            for i in range(count):
                a, b = row[index[i]], vector[index[i]]
                total += (a - b) / (a + b) * (a - b) if a + b else 0
            a = exp(-function.gamma * max(total, 0))
            return a * (1 + function.gamma * fabs(total)) if a else 0
        for i in range(count):
            a, b = row[index[i]], vector[index[i]]
            a = min(a, b) if self.measure == MEASURE_LEAST else a * b
            total += a
            sizes += fabs(a)
        if self.collapsed or self.measure == MEASURE_LEAST:
            return sizes if self.collapsed else sizes * fabs(function.gamma)
        total = fabs(function.gamma * total + function.coef0)
        sizes = fabs(function.gamma) * sizes + fabs(function.coef0)
        if function.kind == KERNEL_SIGMOID:
            a = tanh(total)
            return 1 + (1 - a * a) * sizes  # the loops' tanh has an absolute error
        a = total + function.degree * sizes if function.degree else 1
        for _ in range(1, function.degree):
            a *= total
        return a

    cdef inline void strip_values(self, const Segment *segment, Py_ssize_t slot, int width,
                                  const feature_selection *selection, Py_ssize_t *packed, void *out,
                                  char *scratch) noexcept nogil:
        """Kernel values of the strip at `slot` against the tile. `packed` is the block held as strips."""
        cdef Py_ssize_t block = slot // self.loops.block, column = slot % self.loops.block
        cdef char *strips = scratch + self.at.strips
        cdef char *norms = scratch + self.at.strip_norms
        if block != packed[0]:
            packed[0] = block
            self.loops.pack_block(self.blocks + block * self.block_bytes, selection, strips, norms)
        self.loops.compare_strip(strips + column * STRIP_LENGTH(selection.count) * self.real_size,
                                 norms + column * self.real_size, scratch + self.at.tile,
                                 scratch + self.at.row_norms, width, selection, out)
        if not self.collapsed:
            self.loops.apply(&segment.function, out, out, width * self.loops.strip)

    cdef void score_tile(self, const double **rows, int n_rows, const feature_selection *selection,
                         double *scores, char *scratch) noexcept nogil:
        cdef int width = round_up(n_rows, self.loops.lanes)
        cdef char *values = scratch + self.at.values
        cdef char *totals = scratch + self.at.totals
        cdef const Segment *segment
        cdef Py_ssize_t i, r, column, packed = -1
        self.loops.pack_rows(rows, n_rows, width, selection, scratch + self.at.tile,
                             scratch + self.at.row_norms)
        memset(totals, 0, self.n_outputs * width * self.real_size)
        memset(scores, 0, self.n_outputs * n_rows * sizeof(double))
        for i in range(self.n_segments):
            segment = &self.segments[i]
            column = 0
            while column < segment.size:
                if self.collapsed:
                    values = totals + column * width * self.real_size
                self.strip_values(segment, segment.slot + column, width, selection, &packed, values, scratch)
                self.loops.add_weighted(values, width, segment.weights + column * self.real_size,
                                        segment.stride, self.n_weights, segment.outputs, totals)
                column += self.loops.strip
                for r in range(0 if column & (self.longest_run - 1) else self.n_weights):
                    self.hand_over(totals, segment.outputs[r], width, n_rows, scores)
        for i in range(self.n_outputs):
            self.hand_over(totals, i, width, n_rows, scores)

    cdef inline void hand_over(self, char *totals, Py_ssize_t output, int width, int n_rows,
                               double *scores) noexcept nogil:
        """Add a tile's totals for one output to its rows' scores, and start those totals anew."""
        cdef Py_ssize_t row
        for row in range(n_rows):
            scores[row * self.n_outputs + output] += self.read(totals, output * width + row)
        memset(totals + output * width * self.real_size, 0, width * self.real_size)

    cdef int own_scores(self, const int *index, int count, double *own, Work *work) except -1 nogil:
        cdef feature_selection selection = self.select(index, count)
        cdef Py_ssize_t home, start
        memset(own, 0, self.n_weights * self.n_vectors * sizeof(double))
        for home in range(self.n_segments):
            start = 0
            while start < self.segments[home].size:
                self.own_tile(home, start, &selection, own, work.scorer_scratch)
                start += TILE_ROWS
                check_interrupt(work, TILE_ROWS * self.n_slots * (count + 20.0))
        return 0

    cdef void own_tile(self, Py_ssize_t home, Py_ssize_t start, const feature_selection *selection,
                       double *own, char *scratch) noexcept nogil:
        """Add what one tile of segment `home` and every slot from it onwards owe each other.

        A kernel value serves both its vectors, and only in outputs that both feed: between two
        classes that is one output of the many.
        """
        cdef const Segment *mine = &self.segments[home]
        cdef const Segment *other
        cdef int n_rows = min(mine.size - start, TILE_ROWS), width = round_up(n_rows, self.loops.lanes)
        cdef const double *rows[TILE_ROWS]
        cdef char *values = scratch + self.at.values
        cdef char *totals = scratch + self.at.totals
        cdef int *my_row_of = <int *>(scratch + self.at.shared)
        cdef int *my_rows = my_row_of + self.n_outputs
        cdef int *other_rows = my_rows + self.n_weights
        cdef Py_ssize_t i, r, n_shared, column, packed = -1, size = self.real_size

        for i in range(n_rows):
            rows[i] = self.vectors + (mine.first + start + i) * self.n_features
        self.loops.pack_rows(rows, n_rows, width, selection, scratch + self.at.tile,
                             scratch + self.at.row_norms)
        memset(totals, 0, self.n_weights * width * size)
        memset(my_row_of, -1, self.n_outputs * sizeof(int))
        for r in range(self.n_weights):
            my_row_of[mine.outputs[r]] = r

        for i in range(home, self.n_segments):
            other = &self.segments[i]
            n_shared = 0
            for r in range(self.n_weights):
                my_rows[n_shared], other_rows[n_shared] = my_row_of[other.outputs[r]], r
                n_shared += my_rows[n_shared] >= 0
            column = start if i == home else 0
            while n_shared and column < other.size:
                self.strip_values(other, other.slot + column, width, selection, &packed, values, scratch)
                for r in range(n_shared):
                    self.loops.add_weighted(
                        values, width, other.weights + (other_rows[r] * other.stride + column) * size,
                        0, 1, my_rows + r, totals)
                    if i != home or column >= start + TILE_ROWS:
                        self.loops.add_dots(
                            values, width, min(self.loops.strip, other.size - column),
                            mine.weights + (my_rows[r] * mine.stride + start) * size, width,
                            self.in_order, own + other_rows[r] * self.n_vectors + other.first + column)
                column += self.loops.strip

        for r in range(self.n_weights):
            for i in range(n_rows):
                own[r * self.n_vectors + mine.first + start + i] += self.read(totals, r * width + i)


cdef Py_ssize_t carve(Py_ssize_t *used, Py_ssize_t size) noexcept:
    """The offset of `size` more bytes of scratch."""
    cdef Py_ssize_t offset = used[0]
    used[0] += round_up(size, 64)
    return offset


cdef aligned_zeros(list owner, shape, dtype):
    cdef Py_ssize_t size = np.prod(shape) * np.dtype(dtype).itemsize
    cdef char *start = reserve(owner, size)
    raw = owner[len(owner) - 1]
    cdef Py_ssize_t offset = start - <char *>cnp.PyArray_DATA(raw)
    return raw[offset:offset + size].view(dtype).reshape(shape)


cdef centre_and_reach(machine):
    """What to subtract from every vector, and the largest gamma |s|^2 that is left."""
    vectors = machine.support_vectors
    centre = np.zeros(vectors.shape[1])
    if machine.kernel != "rbf" or not len(vectors):
        return centre, 0.0
    gamma, mean = machine.segment_gammas.max(), vectors.mean(axis=0)
    if gamma * (mean @ mean) > CENTRE_PAST:
        centre, vectors = mean, vectors - mean
    return centre, gamma * np.einsum("ij,ij->i", vectors, vectors).max()


cdef store(vectors, dtype):
    """The vectors in float32 where that is asked for, or loses nothing and saves memory traffic."""
    if dtype == "float64" and vectors.nbytes <= NARROW_PAST_BYTES:
        return vectors
    with np.errstate(over="ignore"):
        narrow = vectors.astype(np.float32)
    if dtype == "float64":
        return narrow if np.array_equal(narrow, vectors) else vectors
    if not np.isfinite(narrow).all():
        raise InputError(
            "The support vectors are too large for float32: pass ", Argument("dtype", "float64"), ".")
    return narrow
