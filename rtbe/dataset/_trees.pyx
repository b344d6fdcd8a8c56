"""Random classification trees on binned columns, which are grown and used in one pass and never stored.

The rows that a tree is not fitted to go down with those that it is fitted to, and take the votes of the
nodes that they reach. The cost of trying a column is linear in the node's rows, whatever the number of
classes or bins: rows are chained by bin, and Gini's sums of squares are updated row by row.
"""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint64_t
from libc.string cimport memcpy, memset

cdef enum:
    BINS = 256
    HOLE = 0  # the bin of a missing cell
    END = -1  # of a chain


cdef struct Node:
    # Its fitted rows are order[start:stop], and the others order[other_start:other_stop].
    Py_ssize_t start, stop, other_start, other_stop
    Py_ssize_t level  # the coarsest at which no node above it has voted


cdef struct Split:
    double purity  # for both sides, the sum of the squared class counts over the side's size
    Py_ssize_t column, n_left, n_bins, n_left_bins
    uint8_t[BINS] bins  # those that hold a fitted row, the left side's first


cdef class Grower:
    """Grows trees on `bins`, which has a line for each column, and adds up their votes.

    ``votes[level, row]`` sums the class shares of the first node on the row's way that has at most
    ``node_sizes[level]`` fitted rows. The sizes fall, and the last is that of a leaf.
    """

    cdef const uint8_t[:, ::1] bins
    cdef const uint8_t[::1] is_category
    cdef const int32_t[::1] labels
    cdef const Py_ssize_t[::1] node_sizes
    cdef float[:, :, ::1] votes
    cdef int32_t[::1] order, following, node_labels, columns, counts, left, present
    cdef Py_ssize_t n_present, n_tried
    cdef int32_t[BINS] first  # each bin's chain, by place in the node
    cdef uint64_t state

    def __init__(self, bins, is_category, labels, node_sizes, votes, n_tried, seed):
        self.bins, self.is_category, self.labels = bins, is_category, labels
        self.node_sizes, self.votes, self.n_tried, self.state = node_sizes, votes, n_tried, seed
        self.following, self.node_labels = np.empty((2, len(labels)), np.int32)
        self.counts, self.left, self.present = np.zeros((3, votes.shape[2]), np.int32)
        self.columns = np.arange(len(bins), dtype=np.int32)
        memset(self.first, END, sizeof(self.first))

    def grow(self, fitted, others, uint16_t[::1] leaves):
        """Fit a tree to under 65,536 rows, let it vote on the others, and write the leaf of each of both."""
        self.order = np.concatenate([fitted, others], dtype=np.int32)
        cdef Py_ssize_t n = len(fitted), depth = 1, n_leaves = 0, i, middle, other_middle
        cdef Node[::1] stack = np.empty(n + 1, [(f"f{i}", np.intp) for i in range(5)])
        cdef Node node
        cdef Split split
        cdef uint8_t[BINS] goes_left
        cdef bint is_leaf

        stack[0] = Node(0, n, n, self.order.shape[0], 0)
        with nogil:
            while depth:
                depth -= 1
                node = stack[depth]
                n = node.stop - node.start
                self.count_classes(node)
                is_leaf = self.n_present == 1 or n <= self.node_sizes[self.node_sizes.shape[0] - 1]
                is_leaf = is_leaf or not self.find_split(node, &split)
                while node.level < self.node_sizes.shape[0] and (is_leaf or n <= self.node_sizes[node.level]):
                    self.vote(node)
                    node.level += 1
                if is_leaf:
                    for i in range(node.start, node.stop):
                        leaves[self.order[i]] = n_leaves
                    for i in range(node.other_start, node.other_stop):
                        leaves[self.order[i]] = n_leaves
                    n_leaves += 1
                    continue
                self.fill_sides(&split, n, goes_left)
                middle = self.partition(node.start, node.stop, split.column, goes_left)
                other_middle = self.partition(node.other_start, node.other_stop, split.column, goes_left)
                stack[depth] = Node(node.start, middle, node.other_start, other_middle, node.level)
                stack[depth + 1] = Node(middle, node.stop, other_middle, node.other_stop, node.level)
                depth += 2

    cdef inline Py_ssize_t random_below(self, Py_ssize_t limit) noexcept nogil:
        self.state = self.state * 6364136223846793005ULL + 1442695040888963407ULL  # Knuth's generator
        return ((self.state >> 32) * limit) >> 32

    cdef void count_classes(self, Node node) noexcept nogil:
        cdef Py_ssize_t i
        cdef int32_t label
        for i in range(self.n_present):
            self.counts[self.present[i]] = 0
        self.n_present = 0
        for i in range(node.stop - node.start):
            label = self.node_labels[i] = self.labels[self.order[node.start + i]]
            if not self.counts[label]:
                self.present[self.n_present] = label
                self.n_present += 1
            self.counts[label] += 1

    cdef void vote(self, Node node) noexcept nogil:
        cdef Py_ssize_t i, j
        cdef float share
        for j in range(self.n_present):
            share = <float>self.counts[self.present[j]] / (node.stop - node.start)
            for i in range(node.other_start, node.other_stop):
                self.votes[node.level, self.order[i], self.present[j]] += share

    cdef bint find_split(self, Node node, Split *best) noexcept nogil:
        """The best of `n_tried` random columns that vary in the node. False if none does."""
        cdef Py_ssize_t n = node.stop - node.start, n_varying = 0, drawn, i, column, n_bins
        cdef uint8_t[BINS + 1] bins
        best.purity = 0
        for drawn in range(self.columns.shape[0]):
            i = drawn + self.random_below(self.columns.shape[0] - drawn)
            column = self.columns[i]
            self.columns[i], self.columns[drawn] = self.columns[drawn], column
            n_bins = self.chain(node, column, bins)
            if n_bins > 1:
                n_varying += 1
                if self.is_category[column]:
                    self.sort_by_share(bins, n_bins, self.node_labels[self.random_below(n)])
                self.scan(n, column, bins, n_bins, best)
                if bins[0] == HOLE and n_bins > 2 and not self.is_category[column]:
                    bins[n_bins] = HOLE  # holes may as well go with the high values
                    self.scan(n, column, bins + 1, n_bins, best)
            for i in range(n_bins):
                self.first[bins[i]] = END
            if n_varying == self.n_tried:
                break
        return n_varying > 0

    cdef Py_ssize_t chain(self, Node node, Py_ssize_t column, uint8_t *bins) noexcept nogil:
        """Chain the node's rows by bin, list the bins that have one in rising order, and count those."""
        cdef const uint8_t *cells = &self.bins[column, 0]
        cdef const int32_t *rows = &self.order[node.start]
        cdef int32_t *following = &self.following[0]
        cdef Py_ssize_t i, n_bins = 0
        cdef uint8_t cell, low = BINS - 1, high = 0
        for i in range(node.stop - node.start):
            cell = cells[rows[i]]
            following[i], self.first[cell] = self.first[cell], i
            low, high = min(low, cell), max(high, cell)
        for i in range(low, high + 1):
            bins[n_bins] = i
            n_bins += self.first[i] != END
        return n_bins

    cdef void sort_by_share(self, uint8_t *bins, Py_ssize_t n_bins, int32_t label) noexcept nogil:
        """In this order of categories, the best split of a class from the rest is a cut."""
        cdef float[BINS] shares
        cdef Py_ssize_t i, place, size, hits
        cdef uint8_t category
        for i in range(n_bins):
            category, size, hits = bins[i], 0, 0
            place = self.first[category]
            while place != END:
                size, hits = size + 1, hits + (self.node_labels[place] == label)
                place = self.following[place]
            shares[category] = <float>hits / size
            place = i
            while place and shares[bins[place - 1]] > shares[category]:
                bins[place] = bins[place - 1]
                place -= 1
            bins[place] = category

    cdef void scan(
        self, Py_ssize_t n, Py_ssize_t column, const uint8_t *bins, Py_ssize_t n_bins, Split *best
    ) noexcept nogil:
        """Move the bins to the left side in turn, and keep any cut that beats `best`."""
        cdef int32_t *left = &self.left[0]
        cdef const int32_t *counts = &self.counts[0]
        cdef const int32_t *labels = &self.node_labels[0]
        cdef const int32_t *following = &self.following[0]
        cdef int64_t left_squares = 0, right_squares = 0
        cdef Py_ssize_t i, place, label, n_left = 0
        cdef double purity, before = best.purity
        for i in range(self.n_present):
            label = self.present[i]
            left[label] = 0
            right_squares += <int64_t>counts[label] * counts[label]
        for i in range(n_bins - 1):
            place = self.first[bins[i]]
            while place != END:
                label = labels[place]
                left_squares += 2 * left[label] + 1
                right_squares -= 2 * (counts[label] - left[label]) - 1
                left[label] += 1
                n_left += 1
                place = following[place]
            purity = <double>(left_squares * (n - n_left) + right_squares * n_left) / (n_left * (n - n_left))
            if purity > best.purity:
                best.purity, best.n_left, best.n_left_bins = purity, n_left, i + 1
        if best.purity > before:
            best.column, best.n_bins = column, n_bins
            memcpy(best.bins, bins, n_bins)

    cdef void fill_sides(self, const Split *split, Py_ssize_t n, uint8_t *goes_left) noexcept nogil:
        """Numbers are cut halfway. A hole or a category that no fitted row has joins the larger side."""
        cdef Py_ssize_t i, below = split.bins[split.n_left_bins - 1], above = split.bins[split.n_left_bins]
        memset(goes_left, 2 * split.n_left > n, BINS)
        if not self.is_category[split.column]:
            memset(goes_left + 1, above == HOLE, BINS - 1)
            if below != HOLE:
                memset(goes_left + 1, True, (below + above - self.random_below(2)) // 2)
        for i in range(split.n_bins):
            goes_left[split.bins[i]] = i < split.n_left_bins

    cdef Py_ssize_t partition(
        self, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t column, const uint8_t *goes_left
    ) noexcept nogil:
        """Put the left side's rows first, with no branch to mispredict. Returns where the others begin."""
        cdef const uint8_t *cells = &self.bins[column, 0]
        cdef int32_t *order = &self.order[0]
        cdef Py_ssize_t i, middle = start
        cdef int32_t row
        for i in range(start, stop):
            row = order[i]
            order[i], order[middle] = order[middle], row
            middle += goes_left[cells[row]]
        return middle


def count_shared(const uint16_t[:, ::1] leaves, const uint16_t[:, ::1] others):
    """In how many trees each row shares its leaf with each of the others. A column is a tree."""
    result = np.empty((leaves.shape[0], others.shape[0]), np.float32)
    cdef float[:, ::1] shared = result
    cdef Py_ssize_t i, j, tree
    cdef uint16_t count
    with nogil:
        for i in range(leaves.shape[0]):
            for j in range(others.shape[0]):
                count = 0
                for tree in range(leaves.shape[1]):
                    count += leaves[i, tree] == others[j, tree]
                shared[i, j] = count
    return result
