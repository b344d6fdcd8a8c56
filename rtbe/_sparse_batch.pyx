"""Sparse rows take turns in one dense row, which is 0 again after each.

Only the features of a row's entries are encoded, and the scorer is told which those are. A row with holes
goes the way of any other, since its completions are dense.
"""

from libc.math cimport NAN, isnan
from libc.stdint cimport uint64_t
from libc.string cimport memcmp, memcpy, memset

cimport cython
cimport numpy as cnp

from ._core cimport NO_FAULT, OVERFLOW, Batch, Engine, Outputs, Workspace
from ._runtime._common cimport Mask, hold, reserve
from ._strategy cimport Group

import numpy as np

cnp.import_array()


cdef struct Run:
    Py_ssize_t column, start, stop  # as in Inputs.term_runs


@cython.final
cdef class SparseEncoder:
    """`blank` are the features of a row of zeros. Those that are not 0 are *standing*."""

    cdef const double *blank
    cdef const int *standing
    cdef const Py_ssize_t *by_column  # the features
    cdef const Py_ssize_t *starts  # of each column's
    cdef const Run *runs
    cdef Py_ssize_t n_features, n_columns, n_standing, n_runs
    cdef list arrays

    def __init__(self, blank, feature_columns, term_runs):
        self.arrays, self.n_features, self.n_runs = [], len(blank), len(term_runs)
        self.n_columns, self.n_standing = feature_columns.max(initial=-1) + 1, np.count_nonzero(blank)
        self.blank = <const double *>hold(self.arrays, blank, np.float64)
        self.standing = <const int *>hold(self.arrays, np.flatnonzero(blank), np.intc)
        self.by_column = <const Py_ssize_t *>hold(self.arrays, feature_columns.argsort(), np.intp)
        self.starts = <const Py_ssize_t *>hold(
            self.arrays, np.r_[0, np.bincount(feature_columns).cumsum()], np.intp)
        self.runs = <const Run *>hold(self.arrays, term_runs, np.intp)

    cdef bint encode(self, Engine engine, Py_ssize_t column, Mask *nonzero, Workspace space) noexcept nogil:
        """Make and list a column's features. Returns whether they are all present and usable."""
        cdef Py_ssize_t i, feature
        if column >= self.n_columns:
            return True
        for i in range(self.starts[column], self.starts[column + 1]):
            feature = self.by_column[i]
            nonzero.present[nonzero.n_present] = feature
            nonzero.n_present += self.blank[feature] == 0
            if engine.encoder.make_feature(feature, space.numbers, space.features + feature):
                return False
        return True

    cdef inline void restore(self, const Mask *nonzero, double *features) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(nonzero.n_present):
            features[nonzero.present[i]] = self.blank[nonzero.present[i]]

    cdef bint spread_holes(self, double *numbers) noexcept nogil:
        """A missing document takes all its terms away. Returns whether there is one."""
        cdef Py_ssize_t run, column
        cdef bint found = False
        for run in range(self.n_runs):
            if isnan(numbers[self.runs[run].column]):
                found = True
                for column in range(self.runs[run].start, self.runs[run].stop):
                    numbers[column] = NAN
        return found


@cython.final
cdef class SparseBatch(Batch):
    """The rows' first columns are `given` whole, and the others as `entries`."""

    cdef SparseEncoder encoder
    cdef const double *given
    cdef const Py_ssize_t *starts  # of each row's entries
    cdef const Py_ssize_t *columns
    cdef const double *values
    cdef Py_ssize_t n_rows, n_given, width
    cdef list arrays

    def __init__(self, SparseEncoder encoder not None, given, entries):
        self.encoder, self.arrays, order = encoder, [], entries.rows.argsort(kind="stable")
        self.n_rows, self.n_given = given.shape
        if entries.columns.min(initial=self.n_given) < self.n_given:
            raise ValueError("A sparse row has an entry outside its columns.")
        self.width = max(self.n_given, entries.columns.max(initial=-1) + 1)
        self.given = <const double *>hold(self.arrays, given, np.float64)
        self.starts = <const Py_ssize_t *>hold(
            self.arrays, entries.rows[order].searchsorted(np.arange(self.n_rows + 1)), np.intp)
        self.columns = <const Py_ssize_t *>hold(self.arrays, entries.columns[order], np.intp)
        self.values = <const double *>hold(self.arrays, entries.values[order], np.float64)

    def __len__(self):
        return self.n_rows

    cdef int answer(self, Engine engine, Py_ssize_t first_row, Outputs out, Workspace space) except -1:
        if self.width > engine.encoder.n_columns or self.encoder.n_features != engine.n_features:
            raise ValueError("A sparse row has an entry outside its columns.")
        cdef list arrays = []
        cdef int *listed = <int *>reserve(arrays, (engine.n_features + 1) * sizeof(int))
        cdef Mask nonzero = Mask(listed, NULL, 0, 0, NULL)
        cdef Py_ssize_t row, faulty_row, fault = NO_FAULT, twin = -1
        cdef bint is_clear = False
        memcpy(listed, self.encoder.standing, self.encoder.n_standing * sizeof(int))
        with nogil:
            for row in range(self.n_rows):
                if twin >= 0 and self.is_same(row, twin):  # as where a model's one document is missing
                    copy_answer(engine, engine.skipped(out, twin), engine.skipped(out, row))
                    continue
                if not is_clear:
                    self.clear(engine, space)
                is_clear = self.enter(row, engine, &nonzero, space)
                if is_clear:
                    fault = answer_complete(engine, &nonzero, engine.skipped(out, row), space)
                else:
                    fault = engine.answer_window(
                        space.numbers, 1, engine.skipped(out, row), space, &faulty_row)
                    twin = row if self.starts[row] == self.starts[row + 1] else twin
                if fault != NO_FAULT:
                    break
                self.leave(row, &nonzero, space)
        if fault != NO_FAULT:
            raise engine.error(fault, space.numbers, first_row + row)
        return 0

    cdef bint is_same(self, Py_ssize_t row, Py_ssize_t twin) noexcept nogil:
        """As a row that has no entries."""
        return self.starts[row] == self.starts[row + 1] and not memcmp(
            self.given + row * self.n_given, self.given + twin * self.n_given, self.n_given * sizeof(double))

    cdef int clear(self, Engine engine, Workspace space) except -1 nogil:
        memset(space.numbers, 0, engine.encoder.n_columns * sizeof(double))
        memset(space.window_holes, 0, engine.words * sizeof(uint64_t))
        engine.use_mask(space.window_holes, space)
        memcpy(space.features, self.encoder.blank, engine.n_features * sizeof(double))
        engine.link_groups(1, space)
        return 0

    cdef bint enter(self, Py_ssize_t row, Engine engine, Mask *nonzero, Workspace space) noexcept nogil:
        """Write the row's numbers. Returns whether it is complete, and then has written its features too."""
        cdef Py_ssize_t i
        memcpy(space.numbers, self.given + row * self.n_given, self.n_given * sizeof(double))
        for i in range(self.starts[row], self.starts[row + 1]):
            space.numbers[self.columns[i]] = self.values[i]
        cdef bint is_complete = not self.encoder.spread_holes(space.numbers)
        nonzero.n_present = self.encoder.n_standing
        for i in range(self.n_given):
            is_complete = is_complete and self.encoder.encode(engine, i, nonzero, space)
        for i in range(self.starts[row], self.starts[row + 1]):
            is_complete = is_complete and self.encoder.encode(engine, self.columns[i], nonzero, space)
        return is_complete

    cdef void leave(self, Py_ssize_t row, const Mask *nonzero, Workspace space) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.starts[row], self.starts[row + 1]):
            space.numbers[self.columns[i]] = 0
        self.encoder.restore(nonzero, space.features)


cdef void copy_answer(Engine engine, Outputs known, Outputs out) noexcept nogil:
    cdef Group group
    group.labels, group.decisions, group.probabilities = known.labels, known.decisions, known.probabilities
    group.std, group.scores = known.std, known.scores
    engine.copy_answer(&group, 0, out, 0)


cdef Py_ssize_t answer_complete(Engine engine, const Mask *nonzero, Outputs out,
                                Workspace space) except -3 nogil:
    cdef Group group = engine.group_for(out, space)
    group.size, group.rows[0], group.nonzero, space.positions[0] = 1, space.features, nonzero, 0
    engine.begin_rows(&group, 0, space)
    if engine.deliver(&group, out, space) >= 0:
        return OVERFLOW
    engine.settle_risks(space.numbers, 1, out, space)
    return NO_FAULT
