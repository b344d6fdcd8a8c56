"""Running tallies of rows, in panes of a tenth of a window. tallies.py says what they mean.

Nothing here lets go of the GIL or runs Python code while it changes a tally. So threads need no lock, and a
fork's child inherits none.
"""

from libc.math cimport NAN, copysign, fabs, isnan, log
from libc.string cimport memcpy, memset

cimport numpy as cnp

from ..inputs._encoder cimport Encoder

import numpy as np

cnp.import_array()

cdef enum:
    PANES = 10

cdef enum:
    HOLE, LEVEL, LOG_LEVEL, STEP, CHANGE, UNKNOWN, N_MEASURES  # as in tallies.py

cdef double LARGEST = 1e100  # so that sums of squares stay finite


cdef struct Tally:
    double count, mean, squares


cdef inline void note(Tally *tally, double value) noexcept:
    """Welford's update, under which equal values keep their exact mean."""
    cdef double gap = value - tally.mean
    tally.count += 1
    tally.mean += gap / tally.count
    tally.squares += gap * (value - tally.mean)


cdef class Counter:
    """The first PANES panes keep the first window. The others are a ring for all later rows."""

    cdef readonly long long window
    cdef long long seen
    cdef Py_ssize_t width
    cdef Tally *panes
    cdef cnp.ndarray memory

    def __init__(self, Py_ssize_t width, long long window):
        self.width, self.window = width, window
        self.memory = np.zeros((2 * PANES, width, 3))
        self.panes = <Tally *>cnp.PyArray_DATA(self.memory)

    def read(self):
        """The number of rows so far, and a copy of the panes at that moment."""
        cdef cnp.ndarray copy = np.empty_like(self.memory)
        memcpy(cnp.PyArray_DATA(copy), self.panes, cnp.PyArray_NBYTES(self.memory))
        return self.seen, copy

    def first_pane(self):
        return self.memory[0].copy()

    def write(self, long long seen, panes):
        """For a counter that no other thread has yet."""
        self.memory[...] = panes
        self.seen = seen

    def add_values(self, const double[:, ::1] values not None):
        """Rows with a value for each tally, or NaN."""
        cdef Py_ssize_t row, i
        cdef Tally *pane
        if values.shape[1] != self.width:
            raise ValueError("The values do not fit the counter.")
        for row in range(values.shape[0]):
            pane = self.next_pane()
            for i in range(self.width):
                if not isnan(values[row, i]):
                    note(pane + i, min(values[row, i], LARGEST))

    cdef Tally *next_pane(self) noexcept:
        cdef long long number = self.seen * PANES // self.window
        cdef Tally *pane = self.panes + (number if number < PANES else PANES + number % PANES) * self.width
        if number >= PANES and number != (self.seen - 1) * PANES // self.window:
            memset(pane, 0, self.width * sizeof(Tally))
        self.seen += 1
        return pane


cdef class RowCounter(Counter):
    cdef Encoder encoder
    cdef const Py_ssize_t[::1] columns, ends
    cdef const double[::1] codes
    cdef double[::1] row, waiting  # a column's value waits for the next, to make a pair

    def __init__(self, layout, Encoder encoder not None, long long window):
        super().__init__(layout.width, window)
        self.encoder, self.columns, self.ends, self.codes = encoder, layout.columns, layout.ends, layout.codes
        self.row, self.waiting = np.zeros(encoder.n_columns), np.full(len(layout.columns), np.nan)

    def add_row(self, x, double doubt):
        """One row in any form, and its risk or std."""
        cdef cnp.npy_intp n_columns = self.encoder.n_columns
        # The call's own, since reading a cell may run Python code, and so another thread.
        cdef cnp.ndarray buffer = cnp.PyArray_ZEROS(1, &n_columns, cnp.NPY_DOUBLE, 0)
        self.count(self.encoder.read_row(x, <double *>cnp.PyArray_DATA(buffer)), doubt)

    def add_rows(self, const double[:, ::1] numbers not None, const double[:] doubts not None):
        cdef Py_ssize_t row
        if numbers.shape[1] < self.encoder.n_columns or doubts.shape[0] != numbers.shape[0]:
            raise ValueError("The rows do not fit the counter.")
        for row in range(numbers.shape[0]):
            self.count(&numbers[row, 0], doubts[row])

    cdef void count(self, const double *numbers, double doubt) noexcept:
        cdef Tally *pane = self.next_pane()
        cdef Py_ssize_t i, k, first, n = self.columns.shape[0]
        cdef double value
        cdef bint is_known
        memcpy(&self.row[0], numbers, self.encoder.n_columns * sizeof(double))
        self.encoder.blank_markers(&self.row[0])
        if not isnan(doubt):
            note(pane + self.width - 1, min(doubt, LARGEST))
        for i in range(n):
            value = self.row[self.columns[i]]
            note(pane + HOLE * n + i, isnan(value) != 0)
            if isnan(value):
                continue
            first = self.ends[i - 1] if i else 0
            if first < self.ends[i]:
                is_known = False
                for k in range(first, self.ends[i]):
                    note(pane + N_MEASURES * n + k, value == self.codes[k])
                    is_known |= value == self.codes[k]
                note(pane + UNKNOWN * n + i, not is_known)
            else:
                value = max(min(value, LARGEST), -LARGEST)
                note(pane + LEVEL * n + i, value)
                note(pane + LOG_LEVEL * n + i, copysign(log(1 + fabs(value)), value))
            if isnan(self.waiting[i]):
                self.waiting[i] = value
                continue
            note(pane + CHANGE * n + i, value != self.waiting[i])
            if first == self.ends[i]:
                note(pane + STEP * n + i, fabs(value - self.waiting[i]))
            self.waiting[i] = NAN
