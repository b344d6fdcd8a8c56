# distutils: sources = rtbe/_runtime/simd/completion.c
"""Conditions the mixture of mixture.py on a row's present features.

In warped units, class c is  x = mean + W z + noise,  with z near one of its centres c_j. So everything
but two passes over the features happens among the few coordinates of z. With D the noise, y = x - mean,
and both cut down to the present features::

    for a mask   M = I + W' W / D        offset_j = c_j' (I - M^-1) c_j
    for a row    u = M^-1 W' y / D       distance_j = y' y / D - u' M u - 2 u' c_j + offset_j
    completion   mean + W (u + M^-1 (the centres, weighted by a Student-t density of their distances))
"""

from libc.math cimport INFINITY, M_SQRT1_2, erfc, exp, log, sqrt
from libc.string cimport memcpy, memset

cimport cython
cimport numpy as cnp

from .._runtime._common cimport Mask, Work, check_interrupt, hold, reserve, round_up, values_of
from .._runtime._formulas cimport model_nearest, model_tempering
from ._completer cimport MOST_TOGETHER, Completer, Conditioner, Posterior
from ._marginal cimport (
    KNOTS, MAX_RANK, PANEL, TOGETHER, Algebra, Family, Marginal, completion_loops, completion_loops_for,
    factored, pose, settle)

import numpy as np

from . import mixture, tables, warp
from .._runtime._cpu import LEVEL

cnp.import_array()

cdef enum:
    NUMBER, DISCRETE, ONE_HOT, AT_MOST_ONE_HOT, IN_BLOCK  # as in warp.py

cdef int FREEDOM = mixture.FREEDOM
cdef double FAR = tables.FAR
cdef double LOG_LEAST_WEIGHT = -100  # lighter components would make subnormal numbers, which are slow
cdef double LEAST_ODDS = mixture.LEAST_ODDS
cdef double LEAST_DISTANCE = 1e-6  # less may be rounding
cdef Py_ssize_t FEW_CLASSES = 4  # a row's draws come from most of so few, and from few of many
cdef Py_ssize_t POSTERIOR_VALUES = 1 << 15  # for the rows conditioned together: half a second-level cache


cdef struct Room:
    # The working of one row's Posterior.
    double *weights  # of each slot, within its class
    double *latents  # n_classes x rank: the factors' values, were the class one component at its mean
    double *warped  # these two have room for n_features values each,
    double *amounts
    double *spare  # and this for three times the rank
    double *log_likelihoods
    double *shares  # the classes' posterior probabilities
    double *totals  # of each class's `weights`
    double *steepness  # of each class's components, summed by their weights
    double *distances  # of each class, without its centres; then that of its nearest component


cdef struct Powers:
    # What a mask sets for every class.
    double n_columns  # that are present; a one-hot block is one
    double least_ratio  # of the nearest component's distance to another's


@cython.final
cdef class Mixture(Completer):
    """The arrays of `mixture.Fitter` laid out for the vector loops. `priors` are the classes' shares."""

    cdef int rank
    cdef Py_ssize_t n_slots, n_padded, room_size
    cdef Py_ssize_t n_ready, jitters_at  # a mask's state ends with each class's jitter for so many draws
    cdef double width, sharpness
    cdef bint has_blocks
    cdef const completion_loops *loops
    cdef Algebra algebra
    cdef Family *families
    cdef const double *knots
    cdef const double *warped_knots
    cdef const double *cuts
    cdef const int *kinds
    cdef const double *normals
    cdef const double *edge_slopes
    cdef object fitted

    def __init__(self, fitted, Py_ssize_t n_features, priors):
        cdef Family *family
        cdef Py_ssize_t label
        mixture.check(fitted, n_features, len(priors))
        self.arrays, self.fitted = [], fitted
        self.loops = completion_loops_for(LEVEL)
        self.n_classes, self.n_features, self.rank = fitted["factors"].shape
        self.n_draws = len(fitted["normals"])
        self.width, self.sharpness = fitted["width"], fitted["sharpness"]
        self.cuts = self.keep(fitted["cuts"])
        self.kinds = <const int *>hold(self.arrays, fitted["kinds"], np.intc)
        self.has_blocks = (fitted["kinds"] >= ONE_HOT).any()
        self.knots = self.keep(fitted["knots"])
        self.warped_knots = self.keep(fitted["warped_knots"])
        self.edge_slopes = self.keep(warp.edge_slopes(fitted["knots"], fitted["warped_knots"]))
        self.normals = self.keep(fitted["normals"])
        self.n_padded = round_up(self.n_features, PANEL)
        self.algebra = Algebra(self.loops, <const int *>hold(self.arrays, np.arange(MAX_RANK), np.intc),
                               self.keep(np.eye(self.rank)), self.rank, self.n_features)
        self.families = <Family *>reserve(self.arrays, self.n_classes * sizeof(Family))
        for label in range(self.n_classes):
            family = &self.families[label]
            self.lay_out(family, tables.of_class(fitted, label))
            family.log_prior, family.size, family.slot = log(priors[label]), fitted["counts"][label], self.n_slots
            self.n_slots += family.n_panels * PANEL
        self.state_size = self.n_classes * self.rank * self.rank + self.n_slots + (
            self.n_classes * sizeof(Marginal) + sizeof(Powers)) // sizeof(double)
        if self.n_classes <= FEW_CLASSES:
            self.n_ready = np.clip(fitted.get("n_draws", 0), 0, self.n_draws).astype(int).item()
        self.jitters_at = self.state_size
        self.state_size += self.n_classes * self.n_ready * self.rank
        self.room_size = round_up(
            self.n_slots + (self.n_classes + 3) * (self.rank + 5) + 2 * self.n_padded, PANEL)
        self.rows_together = max(1, min(POSTERIOR_VALUES // self.room_size, MOST_TOGETHER))
        self.scratch_size = max(TOGETHER * <Py_ssize_t>(sizeof(factored) // sizeof(double)),
                                self.rows_together * self.room_size)

    cdef int lay_out(self, Family *family, own) except -1:
        family.mean, family.factors = self.keep(own.mean), self.keep(own.factors)
        family.precisions, family.residuals = self.keep(own.precisions), self.keep(own.residuals)
        family.losses, family.score_factors = self.keep(own.losses), self.keep(own.score_factors)
        family.centres, family.lengths = self.keep(own.centres), self.keep(own.lengths)
        family.masses, family.steepness = self.keep(own.masses), self.keep(own.steepness)
        family.information, family.covariance = self.keep(own.information), self.keep(own.covariance)
        family.offsets, family.n_panels = self.keep(own.offsets), len(own.centres)
        if own.precision is not None:
            family.precision, family.couplings = self.keep(own.precision), self.keep(own.couplings)
        family.log_noise, family.log_determinant = own.log_noise, own.log_determinant
        family.settled_variance, family.score_variance = own.settled_variance, own.score_variance
        return 0

    cdef const double *keep(self, values) except NULL:
        """A copy on a cache line: a vector load that straddles two costs double."""
        values = np.ascontiguousarray(values, np.float64)
        cdef char *copy = reserve(self.arrays, values.nbytes)
        return <const double *>memcpy(copy, cnp.PyArray_DATA(values), values.nbytes)

    # A mask's state: each class's M^-1, then each slot's offset, then each class's Marginal, then the Powers.

    cdef inline double *covariance(self, const Mask *mask, Py_ssize_t label) noexcept nogil:
        return mask.state + label * self.rank * self.rank

    cdef inline double *offsets(self, const Mask *mask, Py_ssize_t label) noexcept nogil:
        return self.covariance(mask, self.n_classes) + self.families[label].slot

    cdef inline Marginal *marginal(self, const Mask *mask, Py_ssize_t label) noexcept nogil:
        return <Marginal *>(self.covariance(mask, self.n_classes) + self.n_slots) + label

    cdef inline Powers *powers(self, const Mask *mask) noexcept nogil:
        return <Powers *>self.marginal(mask, self.n_classes)

    cdef inline double *jitter(self, const Mask *mask, Py_ssize_t label, Py_ssize_t draw) noexcept nogil:
        return mask.state + self.jitters_at + (label * self.n_ready + draw) * self.rank

    cdef int prepare(self, Mask *mask, Work *work) except -1 nogil:
        cdef factored *systems = <factored *>work.scratch
        cdef Py_ssize_t label, i, count, first = 0, rank = self.rank, n_columns = mask.n_present
        for i in range(mask.n_present if self.has_blocks else 0):
            n_columns -= self.kinds[mask.present[i]] == IN_BLOCK
        self.powers(mask).n_columns = n_columns
        self.powers(mask).least_ratio = exp(LOG_LEAST_WEIGHT / power_for(mask))
        while first < self.n_classes:
            count = min(self.n_classes - first, TOGETHER)
            for i in range(count):
                pose(&self.algebra, &self.families[first + i], mask, &systems[i])
            self.loops.factor(systems, count)
            for label in range(first, first + count):
                self.marginal(mask, label)[0] = settle(
                    &self.algebra, &self.families[label], mask, &systems[label - first],
                    self.covariance(mask, label), self.offsets(mask, label))
                check_interrupt(
                    work, <double>rank * rank * (self.n_features + self.families[label].size + rank))
            first += count
        cdef double root[MAX_RANK * MAX_RANK]
        for label in range(self.n_classes if self.n_ready else 0):
            cholesky(self.covariance(mask, label), rank, self.width, root)
            for i in range(self.n_ready):
                self.loops.transform(
                    root, rank, self.normals + i * (rank + self.n_features), self.jitter(mask, label, i))
        return 0

    cdef inline Room room_of(self, const Posterior *posterior) noexcept nogil:
        cdef Room room
        room.weights = posterior.room
        room.latents = room.weights + self.n_slots
        room.warped = room.latents + self.n_classes * self.rank
        room.amounts = room.warped + self.n_padded
        room.spare = room.amounts + self.n_padded
        room.log_likelihoods = room.spare + 3 * self.rank
        room.shares = room.log_likelihoods + self.n_classes
        room.totals = room.shares + self.n_classes
        room.steepness = room.totals + self.n_classes
        room.distances = room.steepness + self.n_classes
        return room

    cdef int condition(self, const double **rows, Py_ssize_t count, bint are_known, const Mask *mask,
                       Work *work, Posterior *posteriors) except -1 nogil:
        """Each step runs for all classes before the next, so that one class's waits hide behind another's.

        Within a class the rows take turns, while its arrays are in the nearest cache.
        """
        cdef const completion_loops *loops = self.loops
        cdef const Family *family
        cdef Room rooms[MOST_TOGETHER]
        cdef Room *room
        cdef double *latents
        cdef Py_ssize_t label, row, i, rank = self.rank
        cdef double least = self.width * (2 * power_for(mask) - mask.n_present)
        for row in range(count):
            posteriors[row].room = work.scratch + row * self.room_size
            rooms[row] = self.room_of(posteriors + row)
            for i in range(self.n_padded):
                rooms[row].warped[i] = -INFINITY
            loops.interpolate(
                rows[row], mask.present, mask.n_present, self.knots, self.warped_knots, rooms[row].warped)
        for label in range(self.n_classes):
            family = &self.families[label]
            for row in range(count):
                room = rooms + row
                room.distances[label] = least + loops.deviations(
                    room.warped, family.mean, family.precisions, self.n_padded, rooms[0].amounts)
                loops.combine(family.factors, rank, mask.present, mask.n_present, rooms[0].amounts,
                              room.latents + label * rank)
        for label in range(self.n_classes):
            for row in range(count):
                latents = rooms[row].latents + label * rank
                rooms[row].distances[label] -= loops.transform(
                    self.covariance(mask, label), rank, latents, latents)
        for label in range(self.n_classes):
            family = &self.families[label]
            for row in range(count):
                room = rooms + row
                room.distances[label] = loops.distances(
                    family.centres, rank, family.n_panels, room.latents + label * rank,
                    self.offsets(mask, label), room.distances[label], least, room.weights + family.slot)
        for row in range(count):
            if are_known:
                self.leave_out_nearest(rooms + row)
            self.weigh(rooms + row, mask, posteriors + row)
        return check_interrupt(
            work, 4.0 * count * rank * (self.n_classes * (self.n_features + rank) + self.n_slots))

    cdef void leave_out_nearest(self, Room *room) noexcept nogil:
        """In every class, so that none gains by it."""
        cdef double *distances
        cdef Py_ssize_t label, size
        for label in range(self.n_classes):
            distances, size = room.weights + self.families[label].slot, self.families[label].size
            if size > 1:
                distances[model_nearest(distances, size)] = FAR
                room.distances[label] = distances[nearest(distances, size)]

    cdef inline void weigh(self, Room *room, const Mask *mask, Posterior *posterior) noexcept nogil:
        """Turn the components' distances into their weights, and those into what is known of the row."""
        cdef const Family *family
        cdef double *shares = room.shares
        cdef double tempering = model_tempering(self.sharpness, <int>self.powers(mask).n_columns)
        cdef double largest = -INFINITY, total = 0, open_variance = 0, whole_variance = 0
        cdef Py_ssize_t label
        cdef int power = power_for(mask)
        for label in range(self.n_classes):
            family = &self.families[label]
            room.totals[label] = self.loops.powers(
                room.weights + family.slot, family.masses, family.steepness, family.n_panels,
                room.distances[label], self.powers(mask).least_ratio, power, room.steepness + label)
        for label in range(self.n_classes):
            room.log_likelihoods[label] = tempering * (
                self.marginal(mask, label).log_scale + log(room.totals[label])
                - power * log(room.distances[label]))
            shares[label] = room.log_likelihoods[label] + self.families[label].log_prior
            largest = max(largest, shares[label])
        posterior.variance = 0
        for label in range(self.n_classes):
            shares[label] = exp(shares[label] - largest)
            total += shares[label]
            open_variance += shares[label] * self.marginal(mask, label).score_variance
            whole_variance += shares[label] * self.families[label].score_variance
            posterior.variance += (shares[label] * self.marginal(mask, label).score_variance
                                   * room.steepness[label] / room.totals[label])
        for label in range(self.n_classes):
            shares[label] /= total
            room.log_likelihoods[label] -= largest
        posterior.log_likelihoods, posterior.variance = room.log_likelihoods, posterior.variance / total
        # With no variance to go by, every feature counts the same.
        posterior.unknown = min(open_variance / whole_variance, 1.0) if whole_variance > 0 else (
            <double>mask.n_missing / max(self.n_features, 1))

    cdef void fill_mean(self, const Posterior *posterior, const Mask *mask, double *out) noexcept nogil:
        cdef Room room = self.room_of(posterior)
        cdef const Family *family
        cdef double weight, least = 0, total = 0
        cdef Py_ssize_t label, i, feature
        for label in range(self.n_classes):
            least = max(least, LEAST_ODDS * room.shares[label])
        for label in range(self.n_classes):
            # Taking `least` off every share leaves no jump where a class drops out.
            family, weight = &self.families[label], room.shares[label] - least
            if weight <= 0:
                continue
            self.loops.weighted_sum(family.centres, self.rank, family.n_panels, room.weights + family.slot,
                                    1 / room.totals[label], room.spare)
            self.complete(&room, mask, label, room.spare, NULL, room.warped)
            self.loops.interpolate(room.warped, mask.missing, mask.n_missing, self.warped_knots, self.knots,
                                   room.amounts if total else out)
            for i in range(mask.n_missing if total else 0):
                feature = mask.missing[i]
                out[feature] += weight / (total + weight) * (room.amounts[feature] - out[feature])
            total += weight

    cdef inline void complete(self, const Room *room, const Mask *mask, Py_ssize_t label, const double *centre,
                              const double *jitter, double *warped) noexcept nogil:
        """Write the holes' warped mean under a component at `centre`."""
        cdef const Family *family = &self.families[label]
        cdef Py_ssize_t i, rank = self.rank
        cdef double *latent = room.spare + rank
        self.loops.transform(self.covariance(mask, label), rank, centre, latent)
        for i in range(0 if jitter == NULL else rank):
            latent[i] += jitter[i]
        self.loops.add_products(family.factors, rank, mask.missing, mask.n_missing, latent,
                                room.latents + label * rank, family.mean, warped)

    cdef void unwarp_draw(self, const double *warped, const double *means, const double *normals,
                          const Mask *mask, double *out) noexcept nogil:
        cdef Py_ssize_t j, size, knot, feature, i = 0
        self.loops.interpolate(warped, mask.missing, mask.n_missing, self.warped_knots, self.knots, out)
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
        cdef Room room = self.room_of(posterior)
        self.draw_some(&room, mask, count, -1, out)

    cdef void draw_some(self, const Room *room, const Mask *mask, Py_ssize_t count, Py_ssize_t only,
                        double *out) noexcept nogil:
        """Components at evenly spaced quantiles of the posterior, each with its fixed normal deviates.

        It writes all `count` of them, or the one numbered `only` unless that is -1.
        """
        cdef double root[MAX_RANK * MAX_RANK]
        cdef double *centre = room.spare
        cdef double *jitter = centre + 2 * self.rank
        cdef const Family *family
        cdef const double *normals
        cdef const double *panel
        cdef double scale, passed = 0
        cdef Py_ssize_t label, j, i, feature, done = 0, rank = self.rank
        for label in range(self.n_classes):
            family = &self.families[label]
            if passed + count * room.shares[label] < done + 0.5:
                passed += count * room.shares[label]
                continue
            if count > self.n_ready:
                cholesky(self.covariance(mask, label), rank, self.width, root)
            scale = count * room.shares[label] / room.totals[label]
            for j in range(family.size):
                passed += scale * room.weights[family.slot + j]
                while done < count and done + 0.5 < passed:
                    normals = self.normals + done * (rank + self.n_features)
                    done += 1
                    if only >= 0 and only != done - 1:
                        continue
                    panel = family.centres + j // PANEL * PANEL * rank
                    for i in range(rank):
                        centre[i] = panel[i * PANEL + j % PANEL]
                    if count > self.n_ready:
                        self.loops.transform(root, rank, normals, jitter)
                    else:
                        jitter = self.jitter(mask, label, done - 1)
                    self.complete(room, mask, label, centre, jitter, room.warped)
                    for i in range(mask.n_missing):
                        feature = mask.missing[i]
                        room.warped[feature] += sqrt(family.residuals[feature]) * normals[rank + feature]
                    if self.has_blocks:
                        self.complete(room, mask, label, centre, NULL, room.amounts)
                    self.unwarp_draw(room.warped, room.amounts, normals + rank, mask, out)
                    out += self.n_features

    cdef double distance(self, const double *row, const Posterior *posterior,
                         const Mask *mask) noexcept nogil:
        """From the nearest component. The warp is level past its knots, so what lies past them is added."""
        cdef Room room = self.room_of(posterior)
        cdef const double *knots
        cdef double beyond, total = room.distances[nearest(room.distances, self.n_classes)]
        cdef Py_ssize_t i, feature
        total = max(total - self.width * (2 * power_for(mask) - mask.n_present), LEAST_DISTANCE)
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
        cdef Room room
        cdef Py_ssize_t row, label, n_rows = len(rows)
        with nogil:
            for row in range(n_rows):
                own.condition(out, True)
                room = self.room_of(&own.posterior)
                for label in range(self.n_classes):
                    room.shares[label] = label == labels[row]
                self.draw_some(&room, &own.mask, self.n_draws, picks[row], out)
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
            n_columns = <int>self.powers(&own.mask).n_columns
            for i in range(len(sharpnesses)):
                ratio = model_tempering(tried[i], n_columns) / model_tempering(self.sharpness, n_columns)
                for label in range(self.n_classes):
                    out[(i * n_rows + row) * self.n_classes + label] = (
                        ratio * own.posterior.log_likelihoods[label])
        return found


cdef inline int power_for(const Mask *mask) noexcept nogil:
    """One more degree of freedom where needed makes the density a whole power, which needs no logarithm."""
    return (FREEDOM + mask.n_present + 1) // 2


cdef inline Py_ssize_t nearest(const double *distances, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i, best = 0
    for i in range(count):
        best = i if distances[i] < distances[best] else best
    return best


cdef void cholesky(const double *matrix, Py_ssize_t size, double scale, double *root) noexcept nogil:
    """The upper triangular root with root' root = scale * matrix."""
    cdef Py_ssize_t row, above, panel, i
    cdef double sums[PANEL]
    cdef double *line
    cdef double inverse
    for row in range(size):
        line = root + row * size
        for panel in range(row // PANEL, size // PANEL):  # whole panels, so that the sums stay in registers
            for i in range(PANEL):
                sums[i] = scale * matrix[row * size + panel * PANEL + i]
            for above in range(row):
                for i in range(PANEL):
                    sums[i] -= root[above * size + row] * root[above * size + panel * PANEL + i]
            memcpy(line + panel * PANEL, sums, sizeof(sums))
        inverse = 1 / sqrt(line[row]) if line[row] > 0 else 0
        for i in range(row, size):
            line[i] *= inverse
        memset(line, 0, row * sizeof(double))
