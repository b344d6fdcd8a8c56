# distutils: sources = rtbe/_runtime/simd/completion.c
"""Conditions the mixture of mixture.py on a row's present features.

In warped units, class c is  x = mean + W z + noise,  with z near one of its centres c_j. So everything
but two passes over the features happens among the few coordinates of z. With D the noise, V = W / sqrt(D),
y = (x - mean) / sqrt(D), and both cut down to the present features::

    for a mask   M = I + V' V        offset_j = c_j' (I - M^-1) c_j
    for a row    u = M^-1 V' y       distance_j = y' y - u' M u - 2 u' c_j + offset_j
    completion   mean + W (u + M^-1 (the centres, weighted by a Student-t density of their distances))

The loops take z in coordinates that make M the identity when every feature is present.
"""

from libc.math cimport M_SQRT1_2, erfc, exp, sqrt
from libc.string cimport memcpy, memset

cimport cython
cimport numpy as cnp

from .._runtime._common cimport Mask, Work, check_interrupt, hold, reserve, round_up, values_of
from .._runtime._formulas cimport MODEL_TIED, model_tempering
from ._completer cimport MOST_TOGETHER, Completer, Conditioner, Posterior
from ._loops cimport (
    CANDIDATE, KNOTS, MAX_RANK, OPEN, OPEN_NEARBY, PANEL, SHARES, WHOLE, belief, completion_loops,
    completion_loops_for, density, drawing_loops, drawing_loops_for, family, marginal, mixture_tables,
    working)

import numpy as np

from . import mixture, tables, warp
from .._runtime._cpu import LEVEL

cnp.import_array()

cdef enum:
    NUMBER, DISCRETE, ONE_HOT, AT_MOST_ONE_HOT, IN_BLOCK  # as in warp.py

cdef int FREEDOM = mixture.FREEDOM
cdef double FAR = tables.FAR
cdef double LOG_LEAST_WEIGHT = -50  # lighter components would make subnormal numbers, which are slow
cdef double LEAST_DISTANCE = 1e-6  # less may be rounding
cdef Py_ssize_t ROOM_AT = round_up(sizeof(working), 64)
cdef Py_ssize_t FEW_CLASSES = 4  # a row's draws come from most of so few, and from few of many


cdef struct Sizes:
    # In bytes: of an array with a value for each slot, feature or class, and so on; and of one value.
    Py_ssize_t slots, features, classes, latents, lines, real


cdef struct Shape:
    # What a mask sets for every class.
    density density
    int n_columns  # that are present; a one-hot block is one


@cython.final
cdef class Mixture(Completer):
    """The arrays of `mixture.Fitter` laid out for the vector loops. `priors` are the classes' shares.

    One that `is_for_means` is quicker. It works in float32 where that is close enough, and its draws,
    though as likely, are not those of the exported header.
    """

    cdef readonly object dtype
    cdef mixture_tables model
    cdef Sizes sizes
    cdef Py_ssize_t n_ready, shape_at, jitters_at  # each class's jitter is ready for so many draws
    cdef double width, sharpness, variance_unit
    cdef bint has_blocks
    cdef const completion_loops *loops
    cdef const drawing_loops *drawing
    cdef const double *knots
    cdef const double *warped_knots
    cdef const double *cuts
    cdef const int *kinds
    cdef const double *normals
    cdef const double *spreads  # of each class's residuals
    cdef const double *edge_slopes
    cdef object fitted

    def __init__(self, fitted, Py_ssize_t n_features, priors, bint is_for_means=False):
        mixture.check(fitted, n_features, len(priors))
        laid_out = tables.Tables(fitted, priors, is_for_means)
        self.arrays, self.fitted, self.variance_unit = [], fitted, laid_out.variance_unit
        self.dtype = np.dtype(np.float32 if is_for_means and laid_out.fits_single else np.float64)
        self.loops = completion_loops_for(LEVEL, self.dtype == np.float32)
        self.drawing = drawing_loops_for(LEVEL)
        self.n_classes, self.n_features, self.model.rank = fitted["factors"].shape
        self.n_draws = len(fitted["normals"])
        self.width, self.sharpness = fitted["width"], fitted["sharpness"]
        self.cuts = self.doubles(fitted["cuts"])
        self.kinds = <const int *>hold(self.arrays, fitted["kinds"], np.intc)
        self.has_blocks = (fitted["kinds"] >= ONE_HOT).any()
        self.knots = self.doubles(fitted["knots"])
        self.warped_knots = self.doubles(fitted["warped_knots"])
        self.edge_slopes = self.doubles(warp.edge_slopes(fitted["knots"], fitted["warped_knots"]))
        self.normals = self.doubles(fitted["normals"])
        self.spreads = self.doubles(np.sqrt(fitted["residuals"]))
        if self.n_classes <= FEW_CLASSES:
            self.n_ready = np.clip(fitted.get("n_draws", 0), 0, self.n_draws).astype(int).item()
        self.rows_together = self.loops.lanes if is_for_means and self.loops.lanes > 1 else 0
        self.lay_out_tables(laid_out)
        self.lay_out_memory()

    cdef int lay_out_tables(self, laid_out) except -1:
        cdef mixture_tables *model = &self.model
        cdef family *families = <family *>reserve(self.arrays, self.n_classes * sizeof(family))
        cdef Py_ssize_t label, lanes = self.loops.lanes
        for label in range(self.n_classes):
            own, size = laid_out.family(label), self.fitted["counts"][label]
            families[label] = family(
                self.reals(own.mean), self.reals(own.scales), self.reals(own.roots), self.reals(own.factors),
                self.reals(own.prior), self.reals(own.score_factors), self.reals(own.centres),
                self.reals(own.lengths), self.reals(own.masses), self.reals(own.steepness),
                self.reals(own.offsets), self.reals(own.couplings), size, len(own.centres), model.n_slots)
            model.n_slots += round_up(size, PANEL)
        model.families, model.n_classes = families, self.n_classes
        model.has_centres, model.has_plain_scores = laid_out.has_centres, laid_out.has_plain_scores
        model.n_features, model.n_padded = self.n_features, round_up(self.n_features, PANEL)
        model.middles, model.units = self.doubles(laid_out.middles), self.doubles(laid_out.units)
        model.ranges, model.least_odds = self.doubles(laid_out.ranges), mixture.LEAST_ODDS
        model.ramps_back = self.reals(laid_out.ramps_back() if self.rows_together else None)
        model.ramps, model.identity = self.reals(laid_out.ramps(lanes)), self.reals(np.eye(model.rank))
        model.losses = self.reals(laid_out.losses(lanes))
        model.constants = self.reals(laid_out.constants(lanes))
        model.leftovers = self.reals(laid_out.leftovers(lanes))
        model.in_order = <const int *>hold(self.arrays, np.arange(MAX_RANK), np.intc)
        return 0

    cdef int lay_out_memory(self) except -1:
        """Of a mask's state, for `marginal_of`; and of the scratch, for `room_in` and `fill_means`."""
        cdef Py_ssize_t real = self.dtype.itemsize, rank = self.model.rank
        cdef Sizes *sizes = &self.sizes
        sizes[0] = Sizes(
            round_up(real * self.model.n_slots, 64), sizeof(double) * self.model.n_padded,
            sizeof(double) * round_up(self.n_classes, PANEL), round_up(real * self.n_classes * rank, 64),
            real * self.n_classes * rank * rank, real)
        self.shape_at = (sizes.lines + sizes.slots + sizes.features + 2 * sizes.classes) // sizeof(double)
        self.jitters_at = self.shape_at + round_up(sizeof(Shape), 64) // sizeof(double)
        self.state_size = self.jitters_at + self.n_classes * self.n_ready * rank
        cdef Py_ssize_t for_one = (
            ROOM_AT + sizes.slots + sizes.latents + 2 * sizes.features + 5 * sizes.classes)
        cdef Py_ssize_t for_each = sizes.classes + real * (
            self.model.n_slots + 2 * self.model.n_padded + CANDIDATE * self.n_classes)
        self.scratch_size = max(self.loops.scratch_bytes, for_one, self.rows_together * for_each)
        self.scratch_size //= sizeof(double)
        return 0

    cdef const void *reals(self, values) except? NULL:
        """Products of far smaller values than these would be subnormal, and slow."""
        if values is None:
            return NULL
        return self.keep(np.where(abs(values) < np.finfo(self.dtype).tiny ** 0.8, 0, values), self.dtype)

    cdef const double *doubles(self, values) except NULL:
        return <const double *>self.keep(values, np.float64)

    cdef const void *keep(self, values, dtype) except NULL:
        """A copy on a cache line: a vector load that straddles two costs double."""
        values = np.ascontiguousarray(values, dtype)
        return memcpy(reserve(self.arrays, values.nbytes), cnp.PyArray_DATA(values), values.nbytes)

    cdef inline double read(self, const void *values, Py_ssize_t position) noexcept nogil:
        if self.sizes.real == sizeof(double):
            return (<const double *>values)[position]
        return (<const float *>values)[position]

    cdef inline void write(self, void *values, Py_ssize_t position, double value) noexcept nogil:
        if self.sizes.real == sizeof(double):
            (<double *>values)[position] = value
        else:
            (<float *>values)[position] = value

    cdef inline marginal marginal_of(self, const Mask *mask) noexcept nogil:
        cdef char *offsets = <char *>mask.state + self.sizes.lines
        cdef char *log_scales = offsets + self.sizes.slots + self.sizes.features
        return marginal(mask.present, mask.missing, mask.n_present, mask.n_missing, mask.state, offsets,
                        offsets + self.sizes.slots, log_scales, log_scales + self.sizes.classes)

    cdef inline Shape *shape(self, const Mask *mask) noexcept nogil:
        return <Shape *>(mask.state + self.shape_at)

    cdef inline double *jitter(self, const Mask *mask, Py_ssize_t label, Py_ssize_t draw) noexcept nogil:
        return mask.state + self.jitters_at + (label * self.n_ready + draw) * self.model.rank

    cdef inline working *room_in(self, Work *work) noexcept nogil:
        """Once a row is conditioned, `warped` and `amounts` are spare: a float64 for each feature."""
        cdef const Sizes *sizes = &self.sizes
        cdef working *room = <working *>work.scratch
        cdef char *memory = <char *>room + ROOM_AT
        room.weights, room.latents = memory, memory + sizes.slots
        memory += sizes.slots + sizes.latents
        room.warped, room.amounts = memory, memory + sizes.features
        memory += 2 * sizes.features
        room.nearest, room.totals, room.steepness = memory, memory + sizes.classes, memory + 2 * sizes.classes
        room.belief.log_likelihoods = <double *>(memory + 3 * sizes.classes)
        room.shares = <double *>(memory + 4 * sizes.classes)
        return room

    cdef int prepare(self, Mask *mask, Work *work) except -1 nogil:
        cdef marginal under = self.marginal_of(mask)
        cdef double root[MAX_RANK * MAX_RANK]
        cdef Py_ssize_t label, i, rank = self.model.rank
        # One more degree of freedom where needed makes the density a whole power, which needs no logarithm.
        cdef int n_columns = mask.n_present, power = (FREEDOM + mask.n_present + 1) // 2
        for i in range(mask.n_present if self.has_blocks else 0):
            n_columns -= self.kinds[mask.present[i]] == IN_BLOCK
        self.shape(mask).n_columns = n_columns
        self.shape(mask).density = density(
            power, self.width * (2 * power - mask.n_present),
            exp(LOG_LEAST_WEIGHT / power) if self.model.has_centres else 0,
            model_tempering(self.sharpness, n_columns))
        self.loops.prepare(&self.model, &under, work.scratch)
        for label in range(self.n_classes if self.n_ready else 0):
            self.find_root(mask, label, root)
            for i in range(self.n_ready):
                self.drawing.transform(
                    root, rank, self.normals + i * (rank + self.n_features), self.jitter(mask, label, i))
        return check_interrupt(work, rank * self.row_effort() / 4)

    cdef void find_root(self, const Mask *mask, Py_ssize_t label, double *root) noexcept nogil:
        """The upper triangular one of a component's covariance among the factors."""
        cdef marginal under = self.marginal_of(mask)
        self.loops.covariance(&self.model, &under, label, root)
        cholesky(root, self.model.rank, self.width)

    cdef int condition(self, const double *row, bint is_known, const Mask *mask, Work *work,
                       Posterior *posterior) except -1 nogil:
        cdef marginal under = self.marginal_of(mask)
        cdef working *room = self.room_in(work)
        self.loops.measure(&self.model, &under, &self.shape(mask).density, row, room)
        if is_known:
            self.leave_out_nearest(room)
        self.loops.weigh(&self.model, &under, &self.shape(mask).density, room)
        posterior[0] = self.posterior_of(&room.belief, mask, <double *>room)
        return check_interrupt(work, self.row_effort())

    cdef int fill_means(self, const double **rows, Py_ssize_t count, const Mask *mask, Work *work,
                        Posterior *posteriors, double *out) except -1 nogil:
        cdef marginal under = self.marginal_of(mask)
        cdef belief beliefs[MOST_TOGETHER]
        cdef char *memory = <char *>work.scratch
        cdef Py_ssize_t row
        for row in range(count):
            beliefs[row].log_likelihoods = <double *>(memory + row * self.sizes.classes)
        self.loops.fill_means(&self.model, &under, &self.shape(mask).density, rows, count,
                              memory + self.rows_together * self.sizes.classes, beliefs, out)
        for row in range(count):
            posteriors[row] = self.posterior_of(beliefs + row, mask, NULL)
        return check_interrupt(work, count * self.row_effort())

    cdef inline double row_effort(self) noexcept nogil:
        cdef double rank = self.model.rank
        return 4 * rank * (self.n_classes * (self.n_features + rank) + self.model.n_slots)

    cdef inline Posterior posterior_of(self, const belief *found, const Mask *mask,
                                       double *room) noexcept nogil:
        # With no variance to go by, every feature counts the same.
        cdef double unknown = min(found.sums[OPEN] / found.sums[WHOLE], 1.0) if found.sums[WHOLE] > 0 else (
            <double>mask.n_missing / max(self.n_features, 1))
        return Posterior(self.variance_unit * (found.sums[OPEN_NEARBY] / found.sums[SHARES]), unknown,
                         found.log_likelihoods, room)

    cdef void leave_out_nearest(self, working *room) noexcept nogil:
        """In every class, so that none gains by it. Of those that are tied, it is the first."""
        cdef const family *own
        cdef Py_ssize_t label, slot
        cdef double tied, nearest
        for label in range(self.n_classes):
            own = &self.model.families[label]
            tied, nearest = MODEL_TIED * self.read(room.nearest, label), FAR
            for slot in range(own.slot, own.slot + own.size if own.size > 1 else 0):
                if self.read(room.weights, slot) <= tied:
                    self.write(room.weights, slot, FAR)
                    tied = 0
                nearest = min(nearest, self.read(room.weights, slot))
                self.write(room.nearest, label, nearest)

    cdef void fill_mean(self, const Posterior *posterior, const Mask *mask, double *out) noexcept nogil:
        cdef marginal under = self.marginal_of(mask)
        cdef const working *room = <working *>posterior.room
        cdef double *warped = <double *>room.warped
        cdef double *values = <double *>room.amounts
        cdef double weight, total = 0
        cdef Py_ssize_t label, i, feature
        for label in range(self.n_classes):
            # Taking the least odds off every share leaves no jump where a class drops out.
            weight = room.shares[label] - self.model.least_odds
            if weight <= 0:
                continue
            self.loops.complete(&self.model, &under, room, label, -1, NULL, warped)
            self.drawing.interpolate(
                warped, mask.missing, mask.n_missing, self.warped_knots, self.knots, values if total else out)
            for i in range(mask.n_missing if total else 0):
                feature = mask.missing[i]
                out[feature] += weight / (total + weight) * (values[feature] - out[feature])
            total += weight

    cdef void unwarp_draw(self, const double *warped, const double *means, const double *normals,
                          const Mask *mask, double *out) noexcept nogil:
        cdef Py_ssize_t j, size, knot, feature, i = 0
        self.drawing.interpolate(warped, mask.missing, mask.n_missing, self.warped_knots, self.knots, out)
        while i < mask.n_missing:
            feature, size = mask.missing[i], 1
            if self.kinds[feature] == ONE_HOT or self.kinds[feature] == AT_MOST_ONE_HOT:
                while (i + size < mask.n_missing and mask.missing[i + size] == feature + size
                       and self.kinds[feature + size] == IN_BLOCK):
                    size += 1
            if size > 1:
                self.draw_category(
                    means, feature, feature + size, erfc(-M_SQRT1_2 * normals[feature]) / 2, out)
            elif self.kinds[feature] != NUMBER:
                knot = 0
                for j in range(KNOTS - 1):
                    knot += self.cuts[feature * (KNOTS - 1) + j] < warped[feature]
                out[feature] = self.knots[feature * KNOTS + knot]
            i += size

    cdef void draw_category(self, const double *means, Py_ssize_t first, Py_ssize_t stop, double quantile,
                            double *out) noexcept nogil:
        """Turn on one feature of a block. Each one's chance is how far its mean lies from off to on."""
        cdef const double *ends
        cdef double chance, total = 0
        cdef Py_ssize_t feature
        for feature in range(first, stop):
            ends = self.warped_knots + feature * KNOTS
            out[feature] = 0
            if ends[KNOTS - 1] > ends[0]:
                out[feature] = max((means[feature] - ends[0]) / (ends[KNOTS - 1] - ends[0]), 1e-9)
            total += out[feature]
        quantile *= total if self.kinds[first] == ONE_HOT else max(total, 1.0)
        for feature in range(first, stop):
            chance = out[feature]
            out[feature] = self.knots[feature * KNOTS + (KNOTS - 1 if 0 <= quantile < chance else 0)]
            quantile -= chance

    cdef void draw(self, const Posterior *posterior, const Mask *mask, Py_ssize_t count,
                   double *out) noexcept nogil:
        self.draw_some(<working *>posterior.room, mask, count, -1, out)

    cdef void draw_some(self, const working *room, const Mask *mask, Py_ssize_t count, Py_ssize_t only,
                        double *out) noexcept nogil:
        """Components at evenly spaced quantiles of the posterior, each with its fixed normal deviates.

        It writes all `count` of them, or the one numbered `only` unless that is -1.
        """
        cdef marginal under = self.marginal_of(mask)
        cdef double root[MAX_RANK * MAX_RANK]
        cdef double own_jitter[MAX_RANK]
        cdef double *jitter = own_jitter
        cdef double *warped = <double *>room.warped
        cdef double *means = <double *>room.amounts
        cdef const family *own
        cdef const double *normals
        cdef const double *spreads
        cdef double scale, passed = 0, per_share = count / room.belief.sums[SHARES]
        cdef Py_ssize_t label, j, i, feature, done = 0, rank = self.model.rank
        for label in range(self.n_classes):
            own, spreads = &self.model.families[label], self.spreads + label * self.n_features
            if passed + per_share * room.shares[label] < done + 0.5:
                passed += per_share * room.shares[label]
                continue
            if count > self.n_ready:
                self.find_root(mask, label, root)
            scale = per_share * room.shares[label] / self.read(room.totals, label)
            for j in range(own.size):
                passed += scale * self.read(room.weights, own.slot + j)
                while done < count and done + 0.5 < passed:
                    normals = self.normals + done * (rank + self.n_features)
                    done += 1
                    if only >= 0 and only != done - 1:
                        continue
                    if count > self.n_ready:
                        self.drawing.transform(root, rank, normals, jitter)
                    else:
                        jitter = self.jitter(mask, label, done - 1)
                    self.loops.complete(&self.model, &under, room, label, j, jitter, warped)
                    for i in range(mask.n_missing):
                        feature = mask.missing[i]
                        warped[feature] += spreads[feature] * normals[rank + feature]
                    if self.has_blocks:
                        self.loops.complete(&self.model, &under, room, label, j, NULL, means)
                    self.unwarp_draw(warped, means, normals + rank, mask, out)
                    out += self.n_features

    cdef double distance(self, const double *row, const Posterior *posterior,
                         const Mask *mask) noexcept nogil:
        """From the nearest component. The warp is level past its knots, so what lies past them is added."""
        cdef const double *knots
        cdef double beyond, total = FAR
        cdef Py_ssize_t i, feature
        for i in range(self.n_classes):
            total = min(total, self.read((<working *>posterior.room).nearest, i))
        total = max(total - self.shape(mask).density.least_distance, LEAST_DISTANCE)
        for i in range(mask.n_present):
            feature = mask.present[i]
            knots = self.knots + feature * KNOTS
            beyond = max(knots[0] - row[feature], row[feature] - knots[KNOTS - 1], 0.0)
            beyond *= self.edge_slopes[feature]
            total += beyond * beyond
        return total

    def usual_distances(self):
        shared = np.square(self.fitted["factors"]).sum(axis=2)
        return ((shared + self.fitted["residuals"]) / (shared + self.fitted["noise"])).mean(axis=0)

    def imputed(self, features, classes):
        """Rows that were fitted, with one draw under their own class in their holes."""
        rows = self.checked(features).copy()
        if len(rows) != len(classes) or not np.isin(classes, range(self.n_classes)).all():
            raise ValueError("Each row needs one class.")
        cdef list arrays = []
        cdef const Py_ssize_t *labels = <const Py_ssize_t *>hold(arrays, classes, np.intp)
        cdef const Py_ssize_t *picks = <const Py_ssize_t *>hold(
            arrays, np.random.default_rng(0).integers(self.n_draws, size=len(rows)), np.intp)
        cdef double *out = values_of(rows)
        cdef Conditioner own = Conditioner(self)
        cdef working *room
        cdef Py_ssize_t row, label, n_rows = len(rows)
        with nogil:
            for row in range(n_rows):
                own.condition(out, True)
                room = <working *>own.posterior.room
                for label in range(self.n_classes):
                    room.shares[label] = label == labels[row]
                room.belief.sums[SHARES] = 1
                self.draw_some(room, &own.mask, self.n_draws, picks[row], out)
                out += self.n_features
        return rows

    def log_likelihoods(self, features, sharpnesses):
        """Of each row's present features under each class, were the sharpness each of these instead."""
        rows = self.checked(features)
        found = np.empty((len(sharpnesses), len(rows), self.n_classes))
        cdef list arrays = []
        cdef const double *tried = <const double *>hold(arrays, sharpnesses, np.float64)
        cdef double *out = values_of(found)
        cdef double ratio
        cdef Conditioner own = Conditioner(self)
        cdef Py_ssize_t row, i, label, n_rows = len(rows)
        cdef int n_columns
        for row in range(n_rows):
            own.condition(values_of(rows) + row * self.n_features, False)
            n_columns = self.shape(&own.mask).n_columns
            for i in range(len(sharpnesses)):
                ratio = model_tempering(tried[i], n_columns) / model_tempering(self.sharpness, n_columns)
                for label in range(self.n_classes):
                    out[(i * n_rows + row) * self.n_classes + label] = (
                        ratio * own.posterior.log_likelihoods[label])
        return found


cdef void cholesky(double *root, Py_ssize_t size, double scale) noexcept nogil:
    """Turn a matrix into the upper triangular root with root' root = scale * that matrix."""
    cdef Py_ssize_t row, above, panel, i
    cdef double sums[PANEL]
    cdef double *line
    cdef double inverse
    for row in range(size):
        line = root + row * size
        for panel in range(row // PANEL, size // PANEL):  # whole panels, so that the sums stay in registers
            for i in range(PANEL):
                sums[i] = scale * line[panel * PANEL + i]
            for above in range(row):
                for i in range(PANEL):
                    sums[i] -= root[above * size + row] * root[above * size + panel * PANEL + i]
            memcpy(line + panel * PANEL, sums, sizeof(sums))
        inverse = 1 / sqrt(line[row]) if line[row] > 0 else 0
        for i in range(row, size):
            line[i] *= inverse
        memset(line, 0, row * sizeof(double))
