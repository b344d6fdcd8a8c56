"""Learns how the features vary together within each class, as plain arrays for `_mixture.Mixture`.

In the units of warp.py, a class is a mean, a few *factors* and independent noise. Each family of rows gives
one component, whose *centre* in the factors' coordinates is that family's, pulled towards the mean. The
user's rows are first replaced by points that stand for crowds of them.
docs/conditional.md has the reasons.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from .._runtime.errors import Argument, InputError
from .._runtime.types import Array, Flags, Floats, Indices
from ..inputs.schema import Inputs
from ..reference.crowds import CROWD, condensed
from ..reference.picture import Reference, capped
from . import warp
from .warp import IN_BLOCK, KNOTS, NUMBER, ratio

RANK_STEP = 8  # the vector loops take ranks in these steps
MAX_RANK = 32
FEW_FEATURES, THEIR_RANK = 64, 24  # more factors gain them nothing, and slow each new mask
IDLE_DIVERGENCE = 0.05  # in nats, between a class with its weakest factors and without them
POOLING = 0.45  # the weight of the pooled covariance in each class's
# Noise that is added to each feature, since tight directions cannot be trusted: a share of the features' mean
# variance, and one of its own. Completions alone need precision more than they need robust likelihoods.
SHARED_LOADING, OWN_LOADING, LOADING_WITHOUT_CLASSES = 0.15, 0.05, 0.2
FREEDOM = 6  # of the Student-t components
LOCALITIES = (0.0, 0.5, 0.7, 0.8, 0.9)  # how far a centre may lie from the mean towards its rows
LEAST_ODDS = 0.02  # of a class against the likeliest, for it to count in the mean completion
MAX_COMPONENTS, MAX_CLASS_COMPONENTS = 8192, 2048
MAX_FACTOR_VALUES = 1 << 27  # 1 GB
TRIAL_ROWS = 400  # that judge the localities
N_DRAWS = 32
LARGEST_SLOPE = 1e100
LARGEST = 1e5  # no warped value of a real fit comes near this


class _Class(NamedTuple):
    """Its covariance is factors @ factors.T + diag(residuals)."""

    members: Indices  # its rows
    weights: Floats  # theirs, which add up to 1
    shaping: Floats  # and those by which they shape its covariance and its components
    components: Indices  # the one that each is in
    mean: Floats
    factors: Floats
    residuals: Floats
    latents: Floats  # each row, in the factors' coordinates

    @property
    def masses(self) -> Floats:
        masses = np.sqrt(
            np.bincount(self.components, self.weights) * np.bincount(self.components, self.shaping)
        )
        return np.asarray(masses / masses.sum())

    def by_component(self, values: Floats) -> Floats:
        """The mean of each component's rows."""
        sums = np.zeros((self.components.max() + 1, values.shape[1]))
        np.add.at(sums, self.components, np.c_[self.shaping] * values)
        return np.asarray(sums / np.c_[np.bincount(self.components, self.shaping)])


def affordable(reference: Reference) -> Indices:
    """The rows of as many families as may be components."""
    numbers, firsts = np.unique(reference.families, return_index=True)
    chosen = capped(reference.classes[firsts], MAX_COMPONENTS, MAX_CLASS_COMPONENTS, np.random.default_rng(0))
    return np.flatnonzero(np.isin(reference.families, numbers[chosen]))


class Fitter:
    """Fits mixtures to a reference, or to some of its rows, all with one warp and one locality.

    `slopes` are the gradients of the source's score at the rows, by which a mixture tells how far holes could
    move that score. A fit without them is for draws alone, and is never kept.
    """

    def __init__(
        self,
        reference: Reference,
        n_classes: int,
        inputs: Inputs,
        has_common_units: bool,
        slopes: Floats | None = None,
    ) -> None:
        self._rank, self._n_classes = _rank(len(inputs.features), n_classes), n_classes
        if not len(reference.rows):  # a model with no support vectors is a constant
            reference, slopes = Reference.of(np.zeros((1, len(inputs.features))), n_classes), None
        self._reference = reference._replace(
            weights=np.maximum(reference.weights, 1e-12 * reference.weights.max()),
            is_private=reference.is_private & (slopes is not None),
        )
        self._warp, self._warped = warp.fit(
            self._reference._replace(weights=reference.weights), inputs, has_common_units
        )
        units = ratio(reference.rows.std(axis=0), self._warped.std(axis=0))
        self._slopes = np.zeros(reference.rows.shape) if slopes is None else units * slopes
        self._loading = 1 if n_classes > 1 and slopes is not None else LOADING_WITHOUT_CLASSES
        self._whole = self._classes(np.ones(len(reference.rows), bool))
        if (rank := _useful_rank(*self._whole)) < self._rank:
            self._rank = rank
            self._whole = self._classes(np.ones(len(reference.rows), bool))
        self._locality = _choose_locality(self._warped, *self._whole)
        self._normals = _normals(self._rank, len(inputs.features))

    def arrays(self, kept: Flags | None = None) -> dict[str, Array]:
        classes, load = self._whole if kept is None else self._classes(kept)
        if not self._locality:  # the components would all be the same
            classes = [own._replace(components=np.zeros_like(own.components)) for own in classes]
        else:
            classes = [self._in_crowds(own) for own in classes]
        residuals, masses = np.array([own.residuals for own in classes]), [own.masses for own in classes]
        score_axes, score_residuals, steepness = zip(*map(self._sensitivity, classes), strict=True)
        return self._warp | {
            "means": np.array([own.mean for own in classes]),
            "factors": np.array([own.factors for own in classes]),
            "residuals": residuals,
            "noise": _noise(residuals, load, self._locality),
            "width": np.array(_width(self._locality)),
            "centres": self._locality * np.concatenate([own.by_component(own.latents) for own in classes]),
            "masses": np.concatenate(masses),
            "counts": np.array(list(map(len, masses)), np.intp),
            "normals": self._normals,
            "score_axes": np.array(score_axes),
            "score_residuals": np.array(score_residuals),
            "steepness": np.concatenate(steepness),
            "sharpness": np.array(1.0),  # a classifier's trial measures it
        }

    def _in_crowds(self, own: _Class) -> _Class:
        """With made-up places for the user's rows. Too few for a crowd go to the class's mean."""
        is_private, latents = self._reference.is_private[own.members], own.latents.copy()
        points, lengths = latents[is_private], np.linalg.norm(own.factors, axis=0)
        latents[is_private] = condensed(points, lengths) if len(points) >= CROWD else 0
        return own._replace(latents=latents)

    def _enough(self, members: Indices, kept: Flags) -> Indices:
        """A class needs a row. Too few to hide one of the user's are joined by their nearest neighbours."""
        members = members if len(members) else np.flatnonzero(kept)[:1]
        if len(members) >= CROWD or not self._reference.is_private[members].any():
            return members
        others = np.setdiff1d(np.flatnonzero(kept), members)
        distances = np.square(self._warped[others] - self._warped[members].mean(axis=0)).sum(axis=1)
        return np.union1d(members, others[distances.argsort()[: CROWD - len(members)]])

    def _classes(self, kept: Flags) -> tuple[list[_Class], Floats]:
        """Each class, and the noise that is added to each feature."""
        reference, warped, rank, rng = self._reference, self._warped, self._rank, np.random.default_rng(0)
        members = [np.flatnonzero(kept & (reference.classes == label)) for label in range(self._n_classes)]
        members = [self._enough(own, kept) for own in members]
        weights = [reference.weights[own] / reference.weights[own].sum() for own in members]
        means = [shares @ warped[own] for own, shares in zip(members, weights, strict=True)]
        families = [np.unique(reference.families[own], True, True)[1:] for own in members]
        sizes = np.array([len(firsts) for firsts, _ in families])
        deviations = [warped[own] - mean for own, mean in zip(members, means, strict=True)]
        shaping = [self._shaping(own, firsts) for own, (firsts, _) in zip(weights, families, strict=True)]
        roots = [
            (np.c_[np.sqrt(shares)] * (own - shares @ own))[shares > 0]
            for own, shares in zip(deviations, shaping, strict=True)
        ]

        pooled = np.concatenate(
            [np.sqrt(size / sizes.sum()) * root for root, size in zip(roots, sizes, strict=True)]
        )
        variances = np.einsum("ij,ij->j", pooled, pooled)
        strengths, axes = principal_axes(pooled, 2 * rank, rng)
        pooled_root = np.c_[np.sqrt(POOLING * strengths)] * axes
        unrelated = (
            own[rng.permutation(firsts)[:TRIAL_ROWS]]
            for own, (firsts, _) in zip(deviations, families, strict=True)
        )
        directions = _effective_directions(list(unrelated))
        knots = self._warp["knots"]
        is_flag = ((reference.rows == knots[:, 0]) | (reference.rows == knots[:, -1])).all(axis=0)
        classes = []
        for label, root in enumerate(roots):
            own_variances = (1 - POOLING) * np.einsum("ij,ij->j", root, root) + POOLING * variances
            strengths, axes = principal_axes(
                np.concatenate([np.sqrt(1 - POOLING) * root, pooled_root]), rank, rng
            )
            # As in Tipping and Bishop's probabilistic PCA, what the other axes hold on average is noise.
            n_others = len(variances) - len(strengths)
            floor = max(own_variances.sum() - strengths.sum(), 0) / n_others if n_others else 0
            lengths, padding = np.sqrt(np.maximum(strengths - floor, 0)), ((0, 0), (0, rank - len(strengths)))
            # Few rows in many directions show correlations that are not there.
            # n_rows is the effective size of the weighted sample: one over the sum of its squared weights.
            n_rows = 1 / ((1 - POOLING) ** 2 / sizes[label] + POOLING * (2 - POOLING) / sizes.sum())
            factors = np.pad(axes.T * lengths * n_rows / (n_rows + directions), padding)
            residuals = np.maximum(own_variances - np.square(factors).sum(axis=1), 0)
            latents = np.pad(deviations[label] @ axes.T * (lengths / np.maximum(strengths, 1e-9)), padding)
            # A normal density takes a flag's small variance for strong evidence, so the classes share one.
            ratios = np.where(is_flag, ratio(variances, np.square(factors).sum(axis=1) + residuals), 1)
            shape = means[label], np.c_[np.sqrt(ratios)] * factors, ratios * residuals, latents
            classes.append(_Class(members[label], weights[label], shaping[label], families[label][1], *shape))
        # The warped features have a mean variance of 1, so the floor matters only if classes have no spread.
        load = SHARED_LOADING * max(variances.sum() / max(len(variances), 1), 0.01) + OWN_LOADING * variances
        return classes, self._loading * load

    def _shaping(self, weights: Floats, firsts: Indices) -> Floats:
        """Classes are told apart by the first row of each family: those made from it blur correlations."""
        kept = weights * (np.isin(np.arange(len(weights)), firsts) | (self._n_classes < 2))
        return np.asarray(kept / kept.sum())

    def _sensitivity(self, own: _Class) -> tuple[Floats, Floats, Floats]:
        """How the score moves with the factors, as axes; what each feature's residual adds to its variance;
        and how steep it is near each component, beside the class as a whole.
        """
        slopes = (self._slopes[own.members]).clip(-LARGEST_SLOPE, LARGEST_SLOPE)
        along = np.c_[np.sqrt(own.weights)] * slopes @ own.factors
        strengths, axes = np.linalg.eigh(along.T @ along)
        # Half by the usual gradient, since the score may be level at a row and steep nearby.
        squares = np.square(slopes).sum(axis=1, keepdims=True)
        steepness = (1 + own.by_component((squares + 1e-300) / (own.weights @ squares + 1e-300))[:, 0]) / 2
        return (axes * np.sqrt(strengths.clip(0))).T[::-1], own.weights @ slopes**2 * own.residuals, steepness


def check(fitted: Mapping[str, Array], n_features: int, n_classes: int) -> None:
    """Refuse arrays that a Fitter cannot have made: the compiled code trusts what a file holds."""

    def require(condition: object, name: str) -> None:
        if not condition:
            raise ValueError(f"The conditional strategy's array {name!r} does not fit the model.")

    require("centres" in fitted and fitted["centres"].ndim == 2, "centres")
    n_components, rank = fitted["centres"].shape
    require(rank in range(RANK_STEP, MAX_RANK + 1, RANK_STEP), "centres")
    for name, kind, shape, low, high in (
        ("knots", "f", (n_features, KNOTS), -1e120, 1e120),
        ("warped_knots", "f", (n_features, KNOTS), -LARGEST, LARGEST),
        ("means", "f", (n_classes, n_features), -LARGEST, LARGEST),
        ("factors", "f", (n_classes, n_features, rank), -LARGEST, LARGEST),
        ("residuals", "f", (n_classes, n_features), 0, LARGEST**2),
        ("noise", "f", (n_classes, n_features), 1e-6, LARGEST**2),
        ("width", "f", (), 1e-3, 10),
        ("centres", "f", (n_components, rank), -LARGEST, LARGEST),
        ("counts", "i", (n_classes,), 1, n_components),
        ("masses", "f", (n_components,), 1e-30, 1.001),
        ("steepness", "f", (n_components,), 0, 1e30),
        ("normals", "f", (N_DRAWS, rank + n_features), -10, 10),
        ("kinds", "i", (n_features,), NUMBER, IN_BLOCK),
        ("cuts", "f", (n_features, KNOTS - 1), -10 * LARGEST, 10 * LARGEST),
        ("score_axes", "f", (n_classes, rank, rank), -1e120, 1e120),
        ("score_residuals", "f", (n_classes, n_features), 0, 1e240),
        ("sharpness", "f", (), 0, 1e4),
    ):
        require(name in fitted, name)
        array = fitted[name]
        require(array.dtype == (np.float64 if kind == "f" else np.intp) and array.shape == shape, name)
        require(not array.size or low <= array.min() <= array.max() <= high, name)
    require(fitted["counts"].sum() == n_components, "counts")
    for name in ("knots", "warped_knots"):
        require((np.diff(fitted[name]) >= 0).all(), name)


def _rank(n_features: int, n_classes: int) -> int:
    affordable = MAX_FACTOR_VALUES // max(n_classes * n_features, 1) // RANK_STEP * RANK_STEP
    if not affordable:
        raise InputError(
            f"{n_classes:,} classes of {n_features:,} features are too many for the conditional strategy: "
            f"their product may be {MAX_FACTOR_VALUES // RANK_STEP:,}. Pass ",
            Argument("strategy", "rtbe"),
            ".",
        )
    return min(_in_steps(n_features), THEIR_RANK if n_features <= FEW_FEATURES else MAX_RANK, affordable)


def _useful_rank(classes: list[_Class], load: Floats) -> int:
    """Without last factors that hardly change any class's density. A new mask costs the rank squared."""
    strengths = np.array([1 / (own.residuals + load) @ np.square(own.factors) for own in classes])
    divergences = (strengths - np.log1p(strengths))[:, ::-1].cumsum(axis=1).max(axis=0) / 2
    return _in_steps(int(np.count_nonzero(divergences > IDLE_DIVERGENCE)))


def _in_steps(rank: int) -> int:
    return max(-(-rank // RANK_STEP), 1) * RANK_STEP


def _effective_directions(deviations: list[Floats]) -> float:
    """trace(S)^2 / trace(S^2) of a class's covariance S. Pairs of distinct rows give both."""
    squared_trace = trace_of_square = 0.0
    for own in deviations:
        products = own @ own.T
        lengths = products.diagonal()
        squared_trace += float(lengths.sum() ** 2 - lengths @ lengths)
        trace_of_square += float(np.vdot(products, products) - lengths @ lengths)
    return squared_trace / trace_of_square if trace_of_square > 1e-12 else 0.0


def principal_axes(root: Floats, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The largest eigenvalues of root.T @ root and their vectors, as rows, in memory linear in its width.

    By the subspace iteration of Halko, Martinsson and Tropp, "Finding Structure with Randomness".
    """
    searched = count + 16
    if min(root.shape) > searched:
        basis = root @ rng.standard_normal((root.shape[1], searched))
        for _ in range(2):
            basis = root @ (root.T @ np.linalg.qr(basis).Q)
        root = np.linalg.qr(basis).Q.T @ root
    _, singular, axes = np.linalg.svd(root, full_matrices=False)
    return singular[:count] ** 2, axes[:count]


def _width(locality: float) -> float:
    """A component's covariance over its class's: a little more than the spread of the centres leaves."""
    return 1.2 * (1 - locality**2)


def _noise(residuals: Floats, load: Floats, locality: float) -> Floats:
    """The centres hold none of the residual variance, so it must not shrink with the width."""
    return residuals / (1 - locality**2) + load


def _choose_locality(warped: Floats, classes: list[_Class], load: Floats) -> float:
    """By how well half of a row's features predict the rest, without the row's own component."""
    errors, rng = np.zeros(len(LOCALITIES)), np.random.default_rng(0)
    for own in 2 * classes:
        masses, means = own.masses, own.by_component(own.latents)
        if len(masses) < 2:
            continue
        hidden, kept = np.split(rng.permutation(len(load)), [len(load) // 2])
        tried = rng.permutation(len(own.members))[: max(TRIAL_ROWS // len(classes), 2)]
        deviations, factors = warped[own.members[tried]] - own.mean, own.factors[kept]
        values, truth = deviations[:, kept], deviations[:, hidden]
        for i, locality in enumerate(LOCALITIES):
            noise, centres = _noise(own.residuals, load, locality)[kept], locality * means
            covariance = np.linalg.inv(np.eye(factors.shape[1]) + factors.T / noise @ factors)
            projected = values / noise @ factors
            latents = projected @ covariance
            if locality:
                of_rows = values**2 @ (1 / noise) - (projected * latents).sum(axis=1)
                of_centres = (centres * (centres - centres @ covariance)).sum(axis=1)
                left = np.column_stack([latents, of_rows, np.ones(len(tried))])
                right = np.column_stack([-2 * centres, np.ones(len(centres)), of_centres])
                distances = np.matmul(left, right.T, dtype=np.float32)
                distances[np.arange(len(tried)), own.components[tried]] = np.inf
                weights = _densities(distances, FREEDOM * _width(locality), (FREEDOM + len(kept)) / 2)
                weights *= masses.astype(np.float32)
                latents += (
                    weights @ centres.astype(np.float32) @ covariance / weights.sum(axis=1, keepdims=True)
                )
            errors[i] += np.square(truth - latents @ own.factors[hidden].T).sum()
    return LOCALITIES[errors.argmin()]


def _densities(distances: Array, floor: float, power: float) -> Array:
    """Student-t densities, over the highest in each row. In float32 and in place, since they are many."""
    logs = np.maximum(distances, 0, out=distances)
    logs += floor
    np.log(logs, out=logs)
    logs -= logs.min(axis=1, keepdims=True)
    logs *= -power
    return np.asarray(np.exp(logs, out=logs))


def _normals(rank: int, n_features: int) -> Floats:
    """Deviates for the draws, with exact means and variances, and all but uncorrelated among the factors."""
    normals = np.random.default_rng(0).standard_normal((2, N_DRAWS // 2, rank + n_features))
    normals -= normals.mean(axis=1, keepdims=True)  # each half may be used alone
    left, singular, right = np.linalg.svd(normals[..., :rank].reshape(N_DRAWS, rank), full_matrices=False)
    normals[..., :rank] = ((left * (singular > 1e-9)) @ right).reshape(2, -1, rank)
    return np.asarray(normals / normals.std(axis=1, keepdims=True)).reshape(N_DRAWS, -1)
