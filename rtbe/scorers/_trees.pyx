"""Sums the leaves that a row reaches in many trees. trees.py describes the arrays.

A branch at each node would be mispredicted half the time, so neither way down has one. A complete row goes
down eight trees at once, and waits in a leaf until it has reached all eight. The completions of one row are
the bits of a word, which goes down a tree whole and parts only at a split on a hole.
"""

from libc.math cimport copysign, exp, exp2, fabs, log, log1p
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memchr, memcpy, memset

cimport cython
cimport numpy as cnp

from .._runtime._common cimport Mask, Work, check_interrupt, hold, round_up
from ._scorer cimport Scorer

import numpy as np

cnp.import_array()

ENDINGS = ("identity", "exp", "sigmoid", "softplus", "signed_square", "log_shares", "isolation")

cdef enum:
    IDENTITY, EXP, SIGMOID, SOFTPLUS, SIGNED_SQUARE, LOG_SHARES, ISOLATION

cdef enum:
    LANES = 8  # trees that a row walks at once
    MOST_DRAWS = 32  # the bits of a word
    NIBBLES = MOST_DRAWS // 4
    GROVE = 64  # trees whose words are parted together
    SIDE_BY_SIDE = 3  # parties, whose children then fit the registers
    PARTIES = GROVE * MOST_DRAWS + 256  # in a list, with room to spare

cdef Py_ssize_t MOST_ROWS = 256, BLOCK_VALUES = 1 << 12
cdef double STEP_EFFORT = 8  # a step down a tree, in multiplications


cdef struct Read:
    # One value that nodes compare: a feature, or the place of the feature that is on in a block.
    Py_ssize_t feature, width, flag
    Py_ssize_t first_cut, stop_cut
    double blank
    double hole  # the value that sends a hole the way of the nodes that have this read


cdef struct Nodes:
    # An array for each field, and whole numbers to compare, make a step down five instructions.
    const uint64_t *keys  # of the thresholds. In a leaf the highest; for a block, where its set starts.
    const uint32_t *reads
    const uint32_t *lefts  # the right child follows it. A leaf is its own.


cdef struct Fork:
    int cut  # 0 in a leaf, where nothing goes right
    int left  # as in Trees.children


cdef struct Party:
    # Those completions of a row that are at one node.
    int node
    uint32_t draws


@cython.final
cdef class TreeScorer(Scorer):
    """`trees` is a trees.Trees, and `layout` its trees.Layout."""

    cdef const Read *reads
    cdef Nodes nodes
    cdef const Fork *forks
    cdef const double *cuts
    cdef const int *roots
    cdef const int *leaf_sums
    cdef const double *leaves
    cdef const double *biases
    cdef const uint8_t *sets
    cdef Py_ssize_t n_reads, n_cuts, n_trees, n_sums, leaf_width, n_steps
    cdef Py_ssize_t sums_at, words_at, parties_at, open_at
    cdef int ending
    cdef double scale, offset
    cdef bint is_single, has_sets

    shares_work = True

    def __init__(self, trees, layout):
        self.arrays = []
        self.n_features, self.n_outputs = len(trees.inputs.features), trees.n_outputs
        self.n_reads, self.n_cuts, self.n_trees = len(layout.reads), len(layout.cuts), len(trees.roots)
        self.n_sums, self.leaf_width = len(trees.biases), trees.leaves.shape[1]
        self.ending, self.scale, self.offset = ENDINGS.index(trees.ending), trees.scale, trees.offset
        self.is_single, self.has_sets = trees.is_single, len(trees.sets) > 0
        self.reads = <const Read *>hold(self.arrays, layout.reads, layout.reads.dtype)
        self.nodes = Nodes(<const uint64_t *>hold(self.arrays, layout.keys, np.uint64),
                           <const uint32_t *>hold(self.arrays, layout.node_reads, np.uint32),
                           <const uint32_t *>hold(self.arrays, layout.lefts, np.uint32))
        self.forks = <const Fork *>hold(self.arrays, layout.forks, np.intc)
        self.cuts = <const double *>hold(self.arrays, layout.cuts, np.float64)
        self.roots = <const int *>hold(self.arrays, trees.roots, np.intc)
        self.leaf_sums = <const int *>hold(self.arrays, trees.leaf_sums, np.intc)
        self.leaves = <const double *>hold(self.arrays, trees.leaves, np.float64)
        self.biases = <const double *>hold(self.arrays, trees.biases, np.float64)
        self.sets = <const uint8_t *>hold(self.arrays, trees.sets, np.uint8)
        self.n_steps = int(self.n_trees * (1 + np.log2(len(trees.children) / self.n_trees)))
        self.row_effort = STEP_EFFORT * self.n_steps + self.n_trees * self.leaf_width + self.n_features
        self.rounding = np.full(self.n_outputs, 1e-9 * trees.score_bounds().max())
        self.block_rows = min(max(BLOCK_VALUES // max(self.n_reads, self.n_sums), 16), MOST_ROWS)
        self.sums_at = round_up(self.block_rows * self.n_reads * sizeof(double), 64)
        self.words_at = self.sums_at + max(self.block_rows, 16 * NIBBLES + 1) * self.n_sums * sizeof(double)
        self.parties_at = round_up(self.words_at + (self.n_cuts + 1) * sizeof(uint32_t), 64)
        self.open_at = self.parties_at + 3 * PARTIES * sizeof(Party)
        self.scratch_bytes = self.open_at + self.n_features + 1

    cdef int score(self, const double **rows, Py_ssize_t n_rows, double *scores, Work *work) except -1 nogil:
        """The rows of a block take turns in each eight trees, while those are in the nearest cache."""
        cdef uint64_t *keys = <uint64_t *>work.scorer_scratch
        cdef double *sums = <double *>(work.scorer_scratch + self.sums_at)
        cdef Py_ssize_t row, i, count, first_tree
        while n_rows:
            count, first_tree = min(n_rows, self.block_rows), 0
            for row in range(count):
                memcpy(sums + row * self.n_sums, self.biases, self.n_sums * sizeof(double))
                for i in range(self.n_reads):
                    keys[row * self.n_reads + i] = key_of(self.reads + i, rows[row])
            while first_tree < self.n_trees:
                for row in range(count):
                    self.walk(first_tree, keys + row * self.n_reads, sums + row * self.n_sums)
                first_tree += LANES
                check_interrupt(work, count * self.row_effort * LANES / self.n_trees)
            for row in range(count):
                self.end(sums + row * self.n_sums, scores + row * self.n_outputs)
            rows, scores, n_rows = rows + count, scores + count * self.n_outputs, n_rows - count
        return 0

    cdef inline void walk(self, Py_ssize_t first_tree, const uint64_t *keys, double *sums) noexcept nogil:
        cdef size_t at[LANES]
        cdef const double *leaf
        cdef double *own
        cdef Py_ssize_t lane, i, number
        for lane in range(LANES):
            at[lane] = self.roots[min(first_tree + lane, self.n_trees - 1)]
        if self.has_sets:
            descend(self.nodes, self.reads, self.sets, keys, at)
        else:
            descend(self.nodes, NULL, NULL, keys, at)
        for lane in range(min(LANES, self.n_trees - first_tree)):
            number = ~self.forks[at[lane]].left
            leaf, own = self.leaves + number * self.leaf_width, sums + self.leaf_sums[number]
            if self.leaf_width == 1:
                own[0] = <float>(own[0] + leaf[0]) if self.is_single else own[0] + leaf[0]
                continue
            for i in range(self.leaf_width):
                own[i] = <float>(own[i] + leaf[i]) if self.is_single else own[i] + leaf[i]

    cdef int score_completions(self, const double **rows, Py_ssize_t n_rows, const Mask *mask,
                               double *scores, Work *work) except -1 nogil:
        """A leaf is added once for each four draws, to the sum that is kept for that choice of them."""
        # Setting out the words takes a fraction of a step for each cut, and a large forest has very many.
        if not 2 < n_rows <= MOST_DRAWS or self.n_cuts > 2 * n_rows * self.n_steps:
            return self.score(rows, n_rows, scores, work)
        cdef uint32_t *words = <uint32_t *>(work.scorer_scratch + self.words_at)
        cdef double *sums = <double *>(work.scorer_scratch + self.sums_at)
        cdef double *by_choice = sums + self.n_sums
        cdef const double *chosen
        cdef const Read *read
        cdef Py_ssize_t draw, i, choice, first_tree = 0, n_nibbles = (n_rows + 3) // 4
        cdef char *is_open = work.scorer_scratch + self.open_at + 1  # at -1 is a flag that is not there
        memset(is_open - 1, 0, self.n_features + 1)
        for i in range(mask.n_missing):
            is_open[mask.missing[i]] = True
        words[0] = 0
        for i in range(self.n_reads):
            read = self.reads + i
            if is_open[read.flag] or memchr(is_open + read.feature, True, max(read.width, 1)):
                self.set_words(read, rows, n_rows, 1, words)
            else:
                self.set_words(read, rows, 1, all_of(n_rows), words)
        memset(by_choice, 0, n_nibbles * 16 * self.n_sums * sizeof(double))
        while first_tree < self.n_trees:
            self.part(first_tree, n_rows, words, <Party *>(work.scorer_scratch + self.parties_at), by_choice)
            first_tree += GROVE
        for draw in range(n_rows):
            memcpy(sums, self.biases, self.n_sums * sizeof(double))
            for choice in range(16):
                chosen = by_choice + (draw // 4 * 16 + choice) * self.n_sums
                for i in range(self.n_sums if choice >> (draw % 4) & 1 else 0):
                    sums[i] += chosen[i]
            self.end(sums, scores + draw * self.n_outputs)
        return check_interrupt(work, 4 * self.row_effort + self.n_cuts)

    cdef inline void set_words(self, const Read *read, const double **rows, Py_ssize_t n_rows, uint32_t draws,
                               uint32_t *words) noexcept nogil:
        """For each of a read's cuts, the draws that go right. Row i stands for `draws` << i."""
        cdef double values[MOST_DRAWS]
        cdef Py_ssize_t below[MOST_DRAWS]
        cdef const double *cuts = self.cuts + read.first_cut
        cdef Py_ssize_t row, cut, half, size = read.stop_cut - read.first_cut, span = size
        cdef uint32_t passed = 0
        words += read.first_cut
        memset(words, 0, size * sizeof(uint32_t))
        for row in range(n_rows):
            values[row], below[row] = value_of(read, rows[row]), 0
            for cut in range(size if read.width else 0):
                words[cut] |= (draws << row) * self.sets[<Py_ssize_t>(cuts[cut] + values[row])]
        if read.width or not size:
            return
        while span > 1:  # the rows search side by side for the last cut below them
            half = span // 2
            for row in range(n_rows):
                below[row] += half & -<Py_ssize_t>(cuts[below[row] + half] < values[row])
            span -= half
        for row in range(n_rows):
            words[below[row]] |= (draws << row) * (cuts[0] < values[row])
        if n_rows == 1:
            for cut in range(below[0]):
                words[cut] = draws
            return
        for cut in range(size - 1, -1, -1):
            passed |= words[cut]
            words[cut] = passed

    cdef inline void part(self, Py_ssize_t first_tree, Py_ssize_t n_rows, const uint32_t *words, Party *now,
                          double *by_choice) noexcept nogil:
        """A level at a time. A party is always written, and is counted only if it has any draws."""
        cdef Party *later = now + PARTIES
        cdef Party *arrived = later + PARTIES
        cdef const Fork *forks = self.forks
        cdef const double *leaf
        cdef double *own
        cdef Party party
        cdef int children[SIDE_BY_SIDE]
        cdef uint32_t lefts[SIDE_BY_SIDE]
        cdef uint32_t rights[SIDE_BY_SIDE]
        cdef Py_ssize_t i, j, nibble, n_later, n_arrived = 0, n_now = min(GROVE, self.n_trees - first_tree)
        for i in range(n_now):
            now[i] = Party(self.roots[first_tree + i], all_of(n_rows))
        while n_now:
            n_later = 0
            for i in range(n_now, n_now + SIDE_BY_SIDE):
                now[i] = Party(now[0].node, 0)
            for i in range((n_now + SIDE_BY_SIDE - 1) // SIDE_BY_SIDE):
                # Where a party is written depends on what was read, and a read may wait for that. So all
                # of these are read before any is written.
                for j in range(SIDE_BY_SIDE):
                    party = now[i * SIDE_BY_SIDE + j]
                    children[j] = forks[party.node].left
                    rights[j] = party.draws & words[forks[party.node].cut]
                    lefts[j] = party.draws ^ rights[j]
                for j in range(SIDE_BY_SIDE):
                    arrived[n_arrived] = later[n_later] = Party(children[j], lefts[j])
                    n_arrived += (lefts[j] != 0) & (children[j] < 0)
                    n_later += (lefts[j] != 0) & (children[j] >= 0)
                    later[n_later] = Party(children[j] + 1, rights[j])
                    n_later += rights[j] != 0
            now, later, n_now = later, now, n_later
        for i in range(n_arrived):
            leaf = self.leaves + ~arrived[i].node * self.leaf_width
            for nibble in range((n_rows + 3) // 4):
                own = by_choice + (16 * nibble + (arrived[i].draws >> 4 * nibble & 15)) * self.n_sums
                own += self.leaf_sums[~arrived[i].node]
                own[0] += leaf[0]
                for j in range(1, self.leaf_width):
                    own[j] += leaf[j]

    cdef inline void end(self, const double *sums, double *scores) noexcept nogil:
        cdef double x, mean = 0
        cdef Py_ssize_t i
        if self.ending == LOG_SHARES and self.n_sums == 2:
            scores[0] = log((self.scale * sums[0] + self.offset) / (self.scale * sums[1] + self.offset))
            return
        for i in range(self.n_sums):
            x = self.scale * sums[i]
            if self.ending == EXP:
                x = exp(x)
            elif self.ending == SIGMOID:
                x = 1 / (1 + exp(-x))
            elif self.ending == SOFTPLUS:
                x = max(x, 0.0) + log1p(exp(-fabs(x)))
            elif self.ending == SIGNED_SQUARE:
                x = copysign(x * x, x)
            elif self.ending == ISOLATION:
                x = self.offset - exp2(-x)
            elif self.ending == LOG_SHARES:
                x = log(x + self.offset)
                mean += x / self.n_sums
            scores[i] = x
        for i in range(self.n_sums if mean else 0):
            scores[i] -= mean


cdef inline double value_of(const Read *read, const double *row) noexcept nogil:
    cdef const double *own = row + read.feature
    cdef Py_ssize_t place = 0
    if read.flag >= 0 and row[read.flag] > 0.5:
        return read.hole
    if not read.width:
        return read.hole if own[0] == read.blank else own[0]
    while place < read.width and not own[place] > 0.5:
        place += 1
    return place


cdef inline uint64_t key_of(const Read *read, const double *row) noexcept nogil:
    """A whole number in the order of the values, as trees.py makes them of the thresholds."""
    cdef double value = value_of(read, row) + 0.0  # which makes -0 into 0
    cdef uint64_t bits = 0
    memcpy(&bits, &value, sizeof(double))
    return <uint64_t>value if read.width else bits ^ (-(bits >> 63) | 1ULL << 63)


cdef inline void descend(Nodes nodes, const Read *reads, const uint8_t *sets, const uint64_t *keys,
                         size_t *at) noexcept nogil:
    """Take each lane from its root to its leaf. A child comes after its parent, so the sum tells when."""
    cdef size_t node, read, before = 1, total = 0
    cdef Py_ssize_t lane
    while total != before:
        before, total = total, 0
        for lane in range(LANES):
            node = at[lane]
            read = nodes.reads[node]
            if sets != NULL and reads[read].width:
                at[lane] = nodes.lefts[node] + sets[nodes.keys[node] + keys[read]]
            else:
                at[lane] = <size_t>nodes.lefts[node] + (nodes.keys[node] < keys[read])
            total += at[lane]


cdef inline uint32_t all_of(Py_ssize_t n_draws) noexcept nogil:
    return 0xFFFFFFFFu >> (MOST_DRAWS - n_draws)
