"""How much a mask harms the model: equations 7 and 8 of Bendale and Boult, for any strategy.

The strategy answers the sample's rows under the mask, exactly as it would answer a user's.
"""

cimport numpy as cnp
from libc.math cimport fabs, sqrt
from libc.stdint cimport uint64_t

from .._runtime._cache cimport MaskCache
from .._runtime._common cimport hold, reserve, same_holes
from .._core cimport Engine, Workspace
from ..bias._losses cimport SQUARED, ZERO_ONE
from .._strategy cimport Group

import numpy as np

from ..bias.sample import LOSSES

cnp.import_array()


cdef struct Harm:
    double loss  # equation 7
    double risk  # equation 8
    double spread  # the root mean square change of the first score


cpdef double mask_risk(double loss, double full_loss, double unit) noexcept nogil:
    """Equation 8, on losses measured in `unit`. A full model with nothing to lose gives 0 or 1."""
    if loss <= full_loss + 1e-12 * max(unit, full_loss) + 1e-24:
        return 0
    if full_loss >= unit:
        return 1
    return min(1.0, (loss - full_loss) / (unit - full_loss))


cdef class Assessor:
    """Judges masks on the `chosen` rows of the sample. `full_loss` is for an engine that lacks features.

    With the 0-1 loss a row counts once, by its label. Otherwise each of `terms` counts, by its score.
    """

    cdef readonly double full_loss
    cdef Engine engine
    cdef MaskCache cache
    cdef int loss
    cdef double unit
    cdef Py_ssize_t n_chosen
    cdef const Py_ssize_t *chosen
    cdef const double *rows
    cdef const Py_ssize_t *classes
    cdef const double *row_weights
    cdef const double *complete
    cdef const Py_ssize_t *term_starts
    cdef const Py_ssize_t *term_outputs
    cdef const double *term_targets
    cdef const double *term_weights
    cdef list arrays

    def __init__(self, Engine engine not None, sample, terms, chosen, complete, loss, double unit,
                 Py_ssize_t cache_bytes, full_loss=None):
        self.engine, self.loss, self.unit, self.arrays = engine, LOSSES.index(loss), unit, []
        self.cache = MaskCache(engine.n_features, sizeof(Harm) // sizeof(double), cache_bytes)
        self.n_chosen = len(chosen)
        self.chosen = <const Py_ssize_t *>hold(self.arrays, chosen, np.intp)
        self.rows = <const double *>hold(self.arrays, sample.rows, np.float64)
        self.classes = <const Py_ssize_t *>hold(self.arrays, sample.classes, np.intp)
        self.row_weights = <const double *>hold(self.arrays, sample.weights, np.float64)
        self.complete = <const double *>hold(self.arrays, complete, np.float64)
        order = np.argsort(terms.rows)
        starts = np.searchsorted(terms.rows[order], np.arange(len(sample.rows) + 1))
        self.term_starts = <const Py_ssize_t *>hold(self.arrays, starts, np.intp)
        self.term_outputs = <const Py_ssize_t *>hold(self.arrays, terms.outputs[order], np.intp)
        self.term_targets = <const double *>hold(self.arrays, terms.targets[order], np.float64)
        self.term_weights = <const double *>hold(self.arrays, terms.weights[order], np.float64)
        self.full_loss = self.measure_complete() if full_loss is None else full_loss

    cdef double measure_complete(self) except? -1:
        cdef list arrays = []
        cdef const uint64_t *no_holes = <const uint64_t *>reserve(arrays, 8 * self.engine.words)
        cdef Harm harm = Harm(0, 0, 0)
        cdef Workspace space = self.engine.borrow()
        try:
            with nogil:
                self.measure(no_holes, space, &harm)
        finally:
            self.engine.give_back(space)
        return harm.loss

    cdef int measure(self, const uint64_t *holes, Workspace space, Harm *harm) except -1 nogil:
        cdef Group group
        cdef Py_ssize_t i, row, term, first = 0
        cdef double total = 0, weight = 0, change = 0, error
        cdef const double *scores
        self.engine.use_mask(holes, space)
        while first < self.n_chosen:
            self.engine.answer_known(self.rows, self.chosen + first, self.n_chosen - first, &group, space)
            for i in range(group.size):
                row, scores = self.chosen[first + i], group.scores + i * self.engine.n_outputs
                if not self.engine.n_classes:
                    change += (scores[0] - self.complete[row]) * (scores[0] - self.complete[row])
                if self.loss == ZERO_ONE:
                    total += self.row_weights[row] * (group.labels[i] != self.classes[row])
                    weight += self.row_weights[row]
                    continue
                for term in range(self.term_starts[row], self.term_starts[row + 1]):
                    error = fabs(scores[self.term_outputs[term]] - self.term_targets[term])
                    total += self.term_weights[term] * (error * error if self.loss == SQUARED else error)
                    weight += self.term_weights[term]
            first += group.size
        harm.loss = total / weight if weight else 0
        harm.risk = mask_risk(harm.loss, self.full_loss, self.unit)
        harm.spread = sqrt(change / self.n_chosen) if self.n_chosen else 0
        if not space.mask.n_missing:
            harm.risk = harm.spread = 0
        elif space.mask.n_present <= self.engine.encoder.n_indicators:
            harm.risk = 1
        return 0

    cdef int assess(self, const uint64_t *holes, Workspace space, Harm *harm) except -1 nogil:
        if not self.cache.get(holes, <double *>harm):
            self.measure(holes, space, harm)
            self.cache.put(holes, <const double *>harm)
        return 0

    def harms(self, features, bytearray stop not None):
        """For each row of features, with NaN in its holes: the mask's loss, risk and spread."""
        cdef list arrays = []
        cdef Py_ssize_t row, n_rows = len(features), words = self.engine.words
        cdef const uint64_t *holes = <const uint64_t *>hold(
            arrays, self.engine.encoder.pack_holes(np.isnan(features)), np.uint64)
        harms = np.empty((n_rows, 3))
        cdef Harm *out = <Harm *>cnp.PyArray_DATA(harms)
        cdef Workspace space = self.engine.borrow()
        space.work.stop = <char *>stop
        try:
            with nogil:
                for row in range(n_rows):
                    if row and same_holes(holes + row * words, holes + (row - 1) * words, words):
                        out[row] = out[row - 1]
                    else:
                        self.assess(holes + row * words, space, out + row)
        finally:
            self.engine.give_back(space)
        return harms
