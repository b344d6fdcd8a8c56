"""Moves made rows, one cell at a time, until as many reach each node as did in training. rows.py prepares it.

A cell holds a *level*. The misfit is the nodes' sum of (rows there - rows wanted)^2 / (rows wanted + 1).
A row is taken out of the counts for its turn, so that each node has a fixed price for taking it back. It
keeps, for each tree and variable, the levels that leave it in its leaf: only other trees are walked again.
"""

from libc.stdint cimport uint8_t

cimport cython
cimport numpy as cnp

from ..._runtime._common cimport Work, check_interrupt, hold, reserve

import numpy as np

cnp.import_array()

cdef enum:
    HIGHEST = 1 << 30

cdef char GO_ON = 0


cdef struct Split:
    int variable
    int cut  # the highest level that goes left; or, below 0, ~ where the split's set starts
    int left  # which the right child follows; below 0 in a leaf
    int hole_goes_right


cdef struct Span:
    int low, high


@cython.final
cdef class Matcher:
    """`splits` has the four fields of a Split for each node, and `wanted` a line for each group of rows.

    `holes` has each variable's level that is a hole.
    """

    cdef const Split *splits
    cdef const int *roots
    cdef const int *holes
    cdef const uint8_t *sets
    cdef const double *wanted
    cdef const double *softness
    cdef double *excess
    cdef double *prices
    cdef double *tried_prices
    cdef int *changed
    cdef Span *spans
    cdef Py_ssize_t n_nodes, n_trees, n_variables, n_groups
    cdef list arrays

    def __init__(self, splits, roots, sets, holes, wanted):
        self.arrays = []
        self.n_groups, self.n_nodes = wanted.shape
        self.n_trees, self.n_variables = len(roots), len(holes)
        self.splits = <const Split *>hold(self.arrays, splits, np.intc)
        self.roots = <const int *>hold(self.arrays, roots, np.intc)
        self.holes = <const int *>hold(self.arrays, holes, np.intc)
        self.sets = <const uint8_t *>hold(self.arrays, sets, np.uint8)
        self.wanted = <const double *>hold(self.arrays, wanted, np.float64)
        self.softness = <const double *>hold(self.arrays, 1 / (wanted + 1), np.float64)
        self.excess = <double *>reserve(self.arrays, wanted.size * sizeof(double))
        self.prices = <double *>reserve(self.arrays, self.n_trees * sizeof(double))
        self.tried_prices = <double *>reserve(self.arrays, self.n_trees * sizeof(double))
        self.changed = <int *>reserve(self.arrays, (self.n_trees + 1) * sizeof(int))
        self.spans = <Span *>reserve(self.arrays, self.n_variables * self.n_trees * sizeof(Span))
        for i in range(self.n_variables * self.n_trees):
            self.spans[i] = Span(0, HIGHEST)

    def sweep(self, int[:, ::1] levels, const int[::1] groups, const double[:, ::1] weights,
              const int[:, :, ::1] offers, const double[:, :, ::1] allowances):
        """Offer each row its levels in turn, and take each that adds at most its allowance to the misfit.

        A row counts in each tree by its weight. Returns the leaf that each row then reaches in each tree.
        """
        reached = np.empty((len(levels), self.n_trees), np.intc)
        cdef int[:, ::1] leaves = reached
        cdef Work work = Work(NULL, NULL, 0, &GO_ON)
        cdef Py_ssize_t row, tree, turn, variable, i, first
        cdef int *own
        with nogil:
            for i in range(self.n_groups * self.n_nodes):
                self.excess[i] = -self.wanted[i]
            for row in range(levels.shape[0]):
                for tree in range(self.n_trees):
                    self.count(tree, &levels[row, 0], groups[row] * self.n_nodes, weights[row, tree])
            for row in range(levels.shape[0]):
                own, first = &levels[row, 0], groups[row] * self.n_nodes
                for tree in range(self.n_trees):
                    self.count(tree, own, first, -weights[row, tree])
                    self.prices[tree] = self.price(tree, own, first, weights[row, tree])
                    self.note_spans(tree, own)
                for turn in range(offers.shape[1]):
                    for variable in range(self.n_variables):
                        self.offer(own, variable, offers[row, turn, variable],
                                   allowances[row, turn, variable], first, &weights[row, 0])
                for tree in range(self.n_trees):
                    self.forget_spans(tree, own)
                    leaves[row, tree] = self.count(tree, own, first, weights[row, tree])
                check_interrupt(&work, self.n_trees * (1000.0 + offers.shape[1] * self.n_variables))
        return reached

    cdef inline void offer(self, int *levels, Py_ssize_t variable, int level, double allowance,
                           Py_ssize_t first, const double *weights) noexcept nogil:
        cdef const Span *spans = self.spans + variable * self.n_trees
        cdef Span needed = Span(level, level)
        cdef int old = levels[variable]
        cdef Py_ssize_t tree, i, n_changed = 0
        if level == old:
            return
        if level == self.holes[variable]:
            needed = Span(0, HIGHEST)
        for tree in range(self.n_trees):
            self.changed[n_changed] = tree
            n_changed += (spans[tree].low > needed.low) | (spans[tree].high < needed.high)
        levels[variable] = level
        for i in range(n_changed):
            tree = self.changed[i]
            self.tried_prices[i] = self.price(tree, levels, first, weights[tree])
            allowance -= self.tried_prices[i] - self.prices[tree]
        levels[variable] = old
        if not allowance >= 0:
            return
        for i in range(n_changed):
            self.forget_spans(self.changed[i], levels)
        levels[variable] = level
        for i in range(n_changed):
            self.note_spans(self.changed[i], levels)
            self.prices[self.changed[i]] = self.tried_prices[i]

    cdef inline int child(self, const Split *split, const int *levels) noexcept nogil:
        cdef int level = levels[split.variable]
        if split.cut < 0:
            return split.left + self.sets[~split.cut + level]
        if level == self.holes[split.variable]:
            return split.left + split.hole_goes_right
        return split.left + (level > split.cut)

    cdef inline int count(self, Py_ssize_t tree, const int *levels, Py_ssize_t first,
                          double weight) noexcept nogil:
        cdef int node = self.roots[tree]
        while self.splits[node].left >= 0:
            node = self.child(self.splits + node, levels)
            self.excess[first + node] += weight
        return node

    cdef inline double price(self, Py_ssize_t tree, const int *levels, Py_ssize_t first,
                             double weight) noexcept nogil:
        cdef int node = self.roots[tree]
        cdef double total = 0
        while self.splits[node].left >= 0:
            node = self.child(self.splits + node, levels)
            total += (2 * self.excess[first + node] + weight) * self.softness[first + node]
        return weight * total

    cdef inline void note_spans(self, Py_ssize_t tree, const int *levels) noexcept nogil:
        """After a split on a set or on a hole, no other level is sure to stay."""
        cdef const Split *split = self.splits + self.roots[tree]
        cdef Span *span
        cdef int level
        while split.left >= 0:
            span, level = self.spans + split.variable * self.n_trees + tree, levels[split.variable]
            if split.cut < 0 or level == self.holes[split.variable]:
                span.high = -1
            span.low = max(span.low, (split.cut + 1) * (level > split.cut))
            span.high = min(span.high, split.cut | HIGHEST * (level > split.cut))
            split = self.splits + self.child(split, levels)

    cdef inline void forget_spans(self, Py_ssize_t tree, const int *levels) noexcept nogil:
        cdef const Split *split = self.splits + self.roots[tree]
        while split.left >= 0:
            self.spans[split.variable * self.n_trees + tree] = Span(0, HIGHEST)
            split = self.splits + self.child(split, levels)
