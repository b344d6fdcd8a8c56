# distutils: sources = rtbe/_runtime/simd/completion.c
"""Conditions the mixture of mixture.py on a row's present features.

In warped units, class c is  x = mean + W z + noise,  with z near one of its centres c_j. So everything
but two passes over the features happens among the few coordinates of z. With D the noise, y = x - mean,
and both cut down to the present features::

    for a mask   M = I + W' W / D        offset_j = c_j' (I - M^-1) c_j
    for a row    u = M^-1 W' y / D       distance_j = y' y / D - u' M u - 2 u' c_j + offset_j
    completion   mean + W (u + M^-1 (the centres, weighted by a Student-t density of their distances))
"""

from libc.math cimport INFINITY, M_SQRT1_2, erfc, exp, isnan, log, sqrt
from libc.string cimport memcpy

cimport cython
cimport numpy as cnp

from ..._runtime._common cimport Mask, Work, check_interrupt, hold, reserve, round_up
from ._marginal cimport (
    KNOTS, MAX_RANK, PANEL, TOGETHER, Algebra, Family, Marginal, completion_loops, completion_loops_for,
    factored, pose, settle)

import numpy as np

from . import layout, mixture
from ..._runtime._cpu import LEVEL

cnp.import_array()

cdef enum:
    NUMBER, DISCRETE, ONE_HOT, AT_MOST_ONE_HOT, IN_BLOCK  # as in mixture.py

cdef int FREEDOM = mixture.FREEDOM
cdef double FAR = layout.FAR
cdef double LOG_LEAST_WEIGHT = -100  # lighter components would make subnormal numbers, which are slow
cdef double LEAST_ODDS = 0.02  # of a class against the likeliest, for it to count in the mean completion
cdef Py_ssize_t POSTERIOR_VALUES = 1 << 15  # for the rows conditioned together: half a second-level cache
cdef char GO_ON = 0


@cython.final
cdef class Mixture:
    """The arrays of `mixture.fit` laid out for the vector loops. `priors` are the classes' shares."""

    def __init__(self, fitted, Py_ssize_t n_features, priors):
        cdef Family *family
        cdef Py_ssize_t label
        mixture.check(fitted, n_features, len(priors))
        self.arrays = []
        self.loops = completion_loops_for(LEVEL)
        self.n_classes, self.n_features, self.rank = fitted["factors"].shape
        self.n_draws, self.n_references = len(fitted["normals"]), len(fitted["owners"])
        self.width, self.sharpness = fitted["width"], fitted["sharpness"]
        self.cuts = self.keep(fitted["cuts"])
        self.kinds = <const int *>hold(self.arrays, fitted["kinds"], np.intc)
        self.has_blocks = (fitted["kinds"] >= ONE_HOT).any()
        self.knots = self.keep(fitted["knots"])
        self.warped_knots = self.keep(fitted["warped_knots"])
        self.normals = self.keep(fitted["normals"])
        self.n_padded = round_up(self.n_features, PANEL)
        self.algebra = Algebra(self.loops, <const int *>hold(self.arrays, np.arange(MAX_RANK), np.intc),
                               self.keep(np.eye(self.rank)), self.rank, self.n_features)
        self.families = <Family *>reserve(self.arrays, self.n_classes * sizeof(Family))
        slots, starts = [], np.cumsum(fitted["counts"][:self.n_classes - 1])
        for label, centres in enumerate(np.split(fitted["centres"], starts)):
            family = &self.families[label]
            self.lay_out(family, layout.tables(fitted, label, centres))
            family.log_prior, family.size, family.slot = log(priors[label]), len(centres), self.n_slots
            slots.append(family.slot + np.arange(family.size))
            self.n_slots += family.n_panels * PANEL
        own_slots = np.concatenate([*slots, [-1]])[fitted["owners"]]
        self.own_slots = <const Py_ssize_t *>hold(self.arrays, own_slots, np.intp)
        self.state_size = self.n_classes * self.rank * self.rank + self.n_slots + (
            self.n_classes * sizeof(Marginal) + sizeof(Powers)) // sizeof(double)
        self.posterior_size = round_up(
            self.n_slots + (self.n_classes + 3) * (self.rank + 4) + 2 * self.n_padded, PANEL)
        self.rows_together = max(1, min(POSTERIOR_VALUES // self.posterior_size, MOST_TOGETHER))
        self.scratch_size = max(TOGETHER * <Py_ssize_t>(sizeof(factored) // sizeof(double)),
                                self.rows_together * self.posterior_size)

    cdef int lay_out(self, Family *family, tables) except -1:
        family.mean, family.factors = self.keep(tables.mean), self.keep(tables.factors)
        family.noise, family.precisions = self.keep(tables.noise), self.keep(tables.precisions)
        family.residuals, family.stretches = self.keep(tables.residuals), self.keep(tables.stretches)
        family.losses, family.n_panels = self.keep(tables.losses), len(tables.centres)
        family.centres, family.lengths = self.keep(tables.centres), self.keep(tables.lengths)
        family.information, family.covariance = self.keep(tables.information), self.keep(tables.covariance)
        family.offsets, family.scales = self.keep(tables.offsets), self.keep(tables.scales)
        if tables.precision is not None:
            family.precision, family.couplings = self.keep(tables.precision), self.keep(tables.couplings)
        family.log_noise, _, family.score_variance, _ = tables.losses.sum(axis=0)
        family.log_determinant = np.linalg.slogdet(tables.information)[1]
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

    cdef int prepare(self, Mask *mask, Work *work) except -1 nogil:
        cdef factored *systems = <factored *>work.scratch
        cdef Py_ssize_t label, i, count, first = 0, rank = self.rank, n_columns = mask.n_present
        for i in range(mask.n_present if self.has_blocks else 0):
            n_columns -= self.kinds[mask.present[i]] == IN_BLOCK
        # A misfit model's likelihoods grow too sure as columns add up.
        self.powers(mask).tempering = self.sharpness * min(1.0, 2 / sqrt(max(n_columns, 1)))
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
        return 0

    cdef int condition(self, const double *row, Py_ssize_t origin, const Mask *mask, Work *work,
                       Posterior *posterior) except -1 nogil:
        return self.condition_rows(&row, &origin, 1, mask, work, posterior)

    cdef int condition_rows(self, const double **rows, const Py_ssize_t *origins, Py_ssize_t count,
                            const Mask *mask, Work *work, Posterior *posteriors) except -1 nogil:
        """Each step runs for all classes before the next, so that one class's waits hide behind another's.

        Within a class the rows take turns, while its arrays are in the nearest cache.
        """
        cdef const completion_loops *loops = self.loops
        cdef const Family *family
        cdef Posterior *posterior
        cdef double *latents
        cdef Py_ssize_t label, row, rank = self.rank
        cdef double least = self.width * (2 * power_for(mask) - mask.n_present)
        for row in range(count):
            self.start_posterior(rows[row], mask, work.scratch + row * self.posterior_size, posteriors + row)
        for label in range(self.n_classes):
            family = &self.families[label]
            for row in range(count):
                posterior = posteriors + row
                posterior.distances[label] = least + loops.deviations(
                    posterior.warped, family.mean, family.precisions, self.n_padded, posteriors.amounts)
                loops.combine(family.factors, rank, mask.present, mask.n_present, posteriors.amounts,
                              posterior.latents + label * rank)
        for label in range(self.n_classes):
            for row in range(count):
                latents = posteriors[row].latents + label * rank
                posteriors[row].distances[label] -= loops.transform(
                    self.covariance(mask, label), rank, latents, latents)
        for label in range(self.n_classes):
            family = &self.families[label]
            for row in range(count):
                posterior = posteriors + row
                posterior.distances[label] = loops.distances(
                    family.centres, rank, family.n_panels, posterior.latents + label * rank,
                    self.offsets(mask, label), posterior.distances[label], least,
                    posterior.weights + family.slot)
        for row in range(count):
            self.weigh(posteriors + row, -1 if origins == NULL else origins[row], mask)
        return check_interrupt(
            work, 4.0 * count * rank * (self.n_classes * (self.n_features + rank) + self.n_slots))

    cdef inline void start_posterior(self, const double *row, const Mask *mask, double *room,
                                     Posterior *posterior) noexcept nogil:
        cdef Py_ssize_t i
        posterior.weights = room
        posterior.latents = posterior.weights + self.n_slots
        posterior.warped = posterior.latents + self.n_classes * self.rank
        posterior.amounts = posterior.warped + self.n_padded
        posterior.spare = posterior.amounts + self.n_padded
        posterior.log_likelihoods = posterior.spare + 3 * self.rank
        posterior.shares = posterior.log_likelihoods + self.n_classes
        posterior.totals = posterior.shares + self.n_classes
        posterior.distances = posterior.totals + self.n_classes
        for i in range(self.n_padded):
            posterior.warped[i] = -INFINITY
        self.loops.interpolate(
            row, mask.present, mask.n_present, self.knots, self.warped_knots, posterior.warped)

    cdef inline void weigh(self, Posterior *posterior, Py_ssize_t origin, const Mask *mask) noexcept nogil:
        """Turn the components' distances into their weights, and the classes' shares."""
        cdef const Family *family
        cdef double *weights
        cdef double *distances = posterior.distances
        cdef Py_ssize_t label, size, own
        cdef Py_ssize_t own_slot = self.own_slots[origin] if 0 <= origin < self.n_references else -1
        cdef int power = power_for(mask)
        for label in range(self.n_classes):
            family = &self.families[label]
            weights, size, own = posterior.weights + family.slot, family.size, own_slot - family.slot
            if 0 <= own < size and size > 1:
                weights[own] = FAR
                distances[label] = smallest(weights, size)
                size -= 1
            posterior.totals[label] = self.loops.powers(
                weights, family.n_panels, distances[label], self.powers(mask).least_ratio, power)
            posterior.log_likelihoods[label] = posterior.totals[label] / size
        for label in range(self.n_classes):
            posterior.log_likelihoods[label] = (self.marginal(mask, label).log_scale
                                                + log(posterior.log_likelihoods[label])
                                                - power * log(distances[label]))
        self.share_out(posterior, self.powers(mask).tempering)

    cdef void share_out(self, Posterior *posterior, double tempering) noexcept nogil:
        cdef double *shares = posterior.shares
        cdef double largest = -INFINITY, total = 0
        cdef Py_ssize_t label
        for label in range(self.n_classes):
            posterior.log_likelihoods[label] *= tempering
            shares[label] = posterior.log_likelihoods[label] + self.families[label].log_prior
            largest = max(largest, shares[label])
        for label in range(self.n_classes):
            shares[label] = exp(shares[label] - largest)
            total += shares[label]
        for label in range(self.n_classes):
            shares[label] /= total

    cdef Doubt doubt(self, const Posterior *posterior, const Mask *mask) noexcept nogil:
        cdef Doubt doubt = Doubt(0, 0, 0)
        cdef double whole = 0
        cdef Py_ssize_t label
        for label in range(self.n_classes):
            doubt.score_variance += posterior.shares[label] * self.marginal(mask, label).score_variance
            doubt.distance += posterior.shares[label] * self.marginal(mask, label).holes_variance
            whole += posterior.shares[label] * self.families[label].score_variance
        # With no variance to go by, every feature counts the same.
        doubt.share = min(doubt.score_variance / whole, 1.0) if whole > 0 else (
            <double>mask.n_missing / max(self.n_features, 1))
        return doubt

    cdef double variance_along(self, const Mask *mask, Work *work) noexcept nogil:
        cdef const Family *family = self.families
        cdef double *slopes = work.scratch
        cdef double *along = slopes + self.n_padded
        cdef double variance = 0
        cdef Py_ssize_t i, feature
        for i in range(mask.n_missing):
            feature = mask.missing[i]
            slopes[feature] *= family.scales[feature]
            variance += slopes[feature] * slopes[feature] * family.residuals[feature]
        self.loops.combine(family.factors, self.rank, mask.missing, mask.n_missing, slopes, along)
        return variance + max(self.loops.transform(self.covariance(mask, 0), self.rank, along, along), 0.0)

    cdef void fill(self, const Posterior *posterior, const Mask *mask, Py_ssize_t label,
                   double *out) noexcept nogil:
        cdef const Family *family = &self.families[label]
        self.loops.weighted_sum(family.centres, self.rank, family.n_panels, posterior.weights + family.slot,
                                1 / posterior.totals[label], posterior.spare)
        self.complete(posterior, mask, label, posterior.spare, NULL, posterior.warped)
        self.loops.interpolate(
            posterior.warped, mask.missing, mask.n_missing, self.warped_knots, self.knots, out)

    cdef double fill_mean(self, const Posterior *posterior, const Mask *mask, double *out) noexcept nogil:
        cdef double weight, step, deviation, least = 0, total = 0, squares = 0
        cdef Py_ssize_t label, i, feature
        for label in range(self.n_classes):
            least = max(least, LEAST_ODDS * posterior.shares[label])
        for label in range(self.n_classes):
            # Taking `least` off every share leaves no jump where a class drops out.
            weight = posterior.shares[label] - least
            if weight <= 0:
                continue
            self.fill(posterior, mask, label, posterior.amounts if total else out)
            step = weight / (total + weight)
            for i in range(mask.n_missing if total else 0):  # Welford's running mean and variance
                feature = mask.missing[i]
                deviation = posterior.amounts[feature] - out[feature]
                out[feature] += step * deviation
                squares += total * step * deviation * deviation
            total += weight
        return squares / total

    cdef inline void complete(self, const Posterior *posterior, const Mask *mask, Py_ssize_t label,
                              const double *centre, const double *jitter, double *warped) noexcept nogil:
        """Write the holes' warped mean under a component at `centre`."""
        cdef const Family *family = &self.families[label]
        cdef Py_ssize_t rank = self.rank
        cdef double *latent = posterior.spare + rank
        self.loops.transform(self.covariance(mask, label), rank, centre, latent)
        cdef Py_ssize_t i
        for i in range(0 if jitter == NULL else rank):
            latent[i] += jitter[i]
        self.loops.add_products(family.factors, rank, mask.missing, mask.n_missing, latent,
                                posterior.latents + label * rank, family.mean, warped)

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

    cdef void draw(self, const Posterior *posterior, const Mask *mask, Py_ssize_t count, Py_ssize_t only,
                   double *out) noexcept nogil:
        """Components at evenly spaced quantiles of the posterior, each with its fixed normal deviates."""
        cdef double root[MAX_RANK * MAX_RANK]
        cdef double *centre = posterior.spare
        cdef double *jitter = centre + 2 * self.rank
        cdef const Family *family
        cdef const double *normals
        cdef const double *panel
        cdef double scale, passed = 0
        cdef Py_ssize_t label, j, i, feature, done = 0, rank = self.rank
        for label in range(self.n_classes):
            family = &self.families[label]
            if passed + count * posterior.shares[label] < done + 0.5:
                passed += count * posterior.shares[label]
                continue
            cholesky(self.covariance(mask, label), rank, self.width, root)
            scale = count * posterior.shares[label] / posterior.totals[label]
            for j in range(family.size):
                passed += scale * posterior.weights[family.slot + j]
                while done < count and done + 0.5 < passed:
                    normals = self.normals + done * (rank + self.n_features)
                    done += 1
                    if only >= 0 and only != done - 1:
                        continue
                    panel = family.centres + j // PANEL * PANEL * rank
                    for i in range(rank):
                        centre[i] = panel[i * PANEL + j % PANEL]
                    self.loops.transform(root, rank, normals, jitter)
                    self.complete(posterior, mask, label, centre, jitter, posterior.warped)
                    for i in range(mask.n_missing):
                        feature = mask.missing[i]
                        posterior.warped[feature] += sqrt(family.residuals[feature]) * normals[rank + feature]
                    if self.has_blocks:
                        self.complete(posterior, mask, label, centre, NULL, posterior.amounts)
                    self.unwarp_draw(posterior.warped, posterior.amounts, normals + rank, mask, out)
                    out += self.n_features

    def draws(self, features, Py_ssize_t count):
        """`count` completions of each row, which has NaN in its holes. Neighbours may share a mask's work."""
        rows = self.checked(features, 2)
        if not 1 <= count <= self.n_draws:
            raise ValueError(f"A row has from 1 to {self.n_draws} draws, not {count}.")
        completions = np.repeat(rows[:, np.newaxis], count, axis=1)
        cdef double *out = values_of(completions)
        cdef Conditioner own = Conditioner(self)
        cdef Py_ssize_t _row, n_rows = len(rows)
        with nogil:
            for _row in range(n_rows):
                own.condition(out, -1)
                self.draw(&own.posterior, &own.mask, count, -1, out)
                out += count * self.n_features
                check_interrupt(&own.work, 4.0 * count * self.rank * (self.n_features + self.rank))
        return completions

    def imputed(self, features, classes, origins):
        """Rows that were fitted, with one draw under their own class, and not from their own component."""
        rows = self.checked(features, 2).copy()
        if not len(rows) == len(classes) == len(origins) or not np.isin(classes, range(self.n_classes)).all():
            raise ValueError("Each row needs one class and one origin.")
        cdef list arrays = []
        cdef const Py_ssize_t *labels = <const Py_ssize_t *>hold(arrays, classes, np.intp)
        cdef const Py_ssize_t *places = <const Py_ssize_t *>hold(arrays, origins, np.intp)
        cdef const Py_ssize_t *picks = <const Py_ssize_t *>hold(
            arrays, np.random.default_rng(0).integers(self.n_draws, size=len(rows)), np.intp)
        cdef double *out = values_of(rows)
        cdef Conditioner own = Conditioner(self)
        cdef Py_ssize_t row, label, n_rows = len(rows)
        with nogil:
            for row in range(n_rows):
                own.condition(out, places[row])
                for label in range(self.n_classes):
                    own.posterior.shares[label] = label == labels[row]
                self.draw(&own.posterior, &own.mask, self.n_draws, picks[row], out)
                out += self.n_features
        return rows

    def means(self, features):
        """Each row's mean completion, and the share of the score's variance that it leaves unknown."""
        rows = self.checked(features, 2).copy()
        shares = np.empty(len(rows))
        cdef Conditioner own = Conditioner(self)
        cdef Py_ssize_t row
        for row in range(len(rows)):
            own.condition(values_of(rows) + row * self.n_features, -1)
            self.fill_mean(&own.posterior, &own.mask, values_of(rows) + row * self.n_features)
            shares[row] = self.doubt(&own.posterior, &own.mask).share
        return rows, shares

    def log_likelihoods(self, features):
        """Of each row's present features under each class: tempered, and less a constant."""
        rows = self.checked(features, 2)
        found = np.empty((len(rows), self.n_classes))
        cdef Conditioner own = Conditioner(self)
        cdef Py_ssize_t row
        for row in range(len(rows)):
            own.condition(values_of(rows) + row * self.n_features, -1)
            memcpy(values_of(found) + row * self.n_classes, own.posterior.log_likelihoods,
                   self.n_classes * sizeof(double))
        return found

    def by_class(self, features):
        """For one row, under each class: the mean completion, and the covariance of the factors."""
        row = self.checked(features, 1)
        means = np.tile(row, (self.n_classes, 1))
        covariances = np.empty((self.n_classes, self.rank, self.rank))
        cdef Conditioner own = Conditioner(self)
        cdef Py_ssize_t label
        own.condition(values_of(row), -1)
        memcpy(values_of(covariances), own.mask.state, covariances.nbytes)
        for label in range(self.n_classes):
            self.fill(&own.posterior, &own.mask, label, values_of(means) + label * self.n_features)
        return means, covariances

    def checked(self, features, Py_ssize_t ndim):
        rows = np.ascontiguousarray(features, np.float64)
        if rows.ndim != ndim or rows.shape[ndim - 1] != self.n_features:
            raise ValueError(f"Expected rows of {self.n_features} features, not the shape {rows.shape}.")
        return rows


@cython.final
cdef class Conditioner:
    def __init__(self, Mixture source not None):
        self.mixture, self.arrays = source, []
        self.mask.present = <int *>reserve(self.arrays, source.n_features * sizeof(int))
        self.mask.missing = <int *>reserve(self.arrays, source.n_features * sizeof(int))
        self.mask.state = <double *>reserve(self.arrays, source.state_size * sizeof(double))
        self.mask.n_missing = -1
        self.work.scratch = <double *>reserve(self.arrays, source.scratch_size * sizeof(double))
        self.work.stop = &GO_ON

    cdef int prepare(self, const double *row) except -1 nogil:
        cdef int feature, n_present = 0, n_missing = 0
        cdef bint same = True
        for feature in range(self.mixture.n_features):
            if isnan(row[feature]):
                same &= self.mask.missing[n_missing] == feature
                self.mask.missing[n_missing] = feature
                n_missing += 1
            else:
                self.mask.present[n_present] = feature
                n_present += 1
        if not same or n_missing != self.mask.n_missing:
            self.mask.n_present, self.mask.n_missing = n_present, n_missing
            self.mixture.prepare(&self.mask, &self.work)
        return 0

    cdef int condition(self, const double *row, Py_ssize_t origin) except -1 nogil:
        self.prepare(row)
        return self.mixture.condition(row, origin, &self.mask, &self.work, &self.posterior)


cdef inline double *values_of(array) noexcept:
    return <double *>cnp.PyArray_DATA(<cnp.ndarray>array)


cdef inline int power_for(const Mask *mask) noexcept nogil:
    """One more degree of freedom where needed makes the density a whole power, which needs no logarithm."""
    return (FREEDOM + mask.n_present + 1) // 2


cdef inline double smallest(const double *values, Py_ssize_t count) noexcept nogil:
    cdef double least = INFINITY
    cdef Py_ssize_t i
    for i in range(count):
        least = min(least, values[i])
    return least


cdef void cholesky(const double *matrix, Py_ssize_t size, double scale, double *root) noexcept nogil:
    """The upper triangular root with root' root = scale * matrix."""
    cdef Py_ssize_t row, above, column
    cdef double *line
    cdef double inverse
    for row in range(size):
        line = root + row * size
        for column in range(size):
            line[column] = scale * matrix[row * size + column] if column >= row else 0
        for above in range(row):
            for column in range(row, size):
                line[column] -= root[above * size + row] * root[above * size + column]
        inverse = 1 / sqrt(line[row]) if line[row] > 0 else 0
        for column in range(row, size):
            line[column] *= inverse
