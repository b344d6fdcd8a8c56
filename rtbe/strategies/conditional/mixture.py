"""Learns how the features vary together within each class, as plain arrays for `_completion.Mixture`.

Each feature is first *warped* most of the way to its normal scores. A class is then a mean, a few
*factors* and independent noise, and each of its rows gives one component, whose *centre* in the
factors' coordinates is that row's, pulled towards the mean. docs/conditional.md has the reasons.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..._runtime.errors import Argument, InputError
from ..._runtime.types import Array, Floats, Indices
from ..population import NORMAL, normal_quantiles

KNOTS = 16  # of each feature's warp
WARP = 0.85  # the weight of the normal scores, against the feature itself
RANK_STEP = 8  # the vector loops take ranks in these steps
MAX_RANK = 32
FEW_FEATURES, THEIR_RANK = 64, 24  # more factors gain them nothing, and slow each new mask
POOLING = 0.45  # the weight of the pooled covariance in each class's
SHARED_LOADING = 0.15  # noise added to each feature, as a share of the mean variance
OWN_LOADING = 0.05  # and of its own
FREEDOM = 6  # of the Student-t components
LOCALITIES = (0.5, 0.7, 0.8, 0.9)  # how far a centre may lie from the mean towards its row
MAX_COMPONENTS = 8192
MAX_CLASS_COMPONENTS = 2048
MAX_FACTOR_VALUES = 1 << 27  # 1 GB
TRIAL_ROWS = 400  # that judge the localities
N_DRAWS = 32
LARGEST = 1e5  # no warped value of a real fit comes near this
# How a feature is drawn: as any number; as one of its knots; or with the rest of its one-hot block, which
# starts at a feature of the third kind, or of the fourth if a row may have none of the block on.
NUMBER, DISCRETE, ONE_HOT, AT_MOST_ONE_HOT, IN_BLOCK = range(5)


class _Shape(NamedTuple):
    """One class. Its covariance is factors @ factors.T + diag(residuals)."""

    factors: Floats
    residuals: Floats
    latents: Floats  # each row, in the factors' coordinates


def fit(
    rows: Floats,
    classes: Indices,
    n_classes: int,
    *,
    same_units: bool = True,
    loading: float = 1.0,
    blocks: Indices | None = None,
    restored: list[Floats] | None = None,
    shifts: Floats | float = 0.0,
    may_be_plain: bool = False,
) -> dict[str, Array]:
    """Fit the mixture to complete rows and their class indices.

    Without `same_units` each feature is standardised first. `loading` scales the noise that is added to
    every feature. Neighbouring features with the same number in `blocks` may be one one-hot block.
    `restored` is, for each class, a root of covariance that it has beyond that of these rows, and
    `shifts` are how far its mean lies from theirs. With `may_be_plain`, each class is one component if
    the rows' own predict no better, since they would then only add noise.
    """
    n_features = rows.shape[1]
    rank = _rank(n_features, n_classes)
    rng = np.random.default_rng(0)
    chosen, owners = _choose_rows(classes, n_classes, rng)
    sample = rows[chosen] if len(chosen) else np.zeros((1, n_features))
    knots, warped_knots = _fit_warp(sample, same_units)
    warped = _warp(sample, knots, warped_knots)

    counts = np.bincount(classes[chosen], minlength=n_classes)
    members = _by_class(warped, counts)
    owners += np.where(owners < 0, 0, np.cumsum(counts == 0)[classes])
    means = np.array([part.mean(axis=0) for part in members])
    deviations = [part - mean for part, mean in zip(members, means, strict=True)]
    to_warped = _ratio(warped.std(axis=0), sample.std(axis=0))
    extras = [root * to_warped for root in restored or np.empty((n_classes, 0, n_features))]
    shapes, variances = _fit_shapes(deviations, extras, rank, rng)
    # A normal density takes a flag's small variance for strong evidence, so all classes get the same one.
    is_flag = ((sample == knots[:, 0]) | (sample == knots[:, -1])).all(axis=0)
    for shape in shapes:
        own = np.square(shape.factors).sum(axis=1) + shape.residuals
        ratios = np.where(is_flag, _ratio(variances, own), 1)
        shape.factors[:] *= np.c_[np.sqrt(ratios)]
        shape.residuals[:] *= ratios
    # The warped features have a mean variance of 1, so the floor matters only if classes have no spread.
    load = loading * (
        SHARED_LOADING * max(variances.sum() / max(n_features, 1), 0.01) + OWN_LOADING * variances
    )
    locality = _choose_locality((0.0,) * may_be_plain + LOCALITIES, deviations, shapes, load, rng)
    centres = locality * np.concatenate([shape.latents for shape in shapes])
    residuals = np.array([shape.residuals for shape in shapes])
    factors = np.array([shape.factors for shape in shapes])
    modelled = np.einsum("cfr,cfr->cf", factors, factors) + residuals
    own_variances = _class_variances(_by_class(sample, counts))
    own_variances += [np.square(root).sum(axis=0) for root in restored] if restored else 0
    sizes = np.ones(n_features) if same_units else _ratio(np.ones(n_features), sample.var(axis=0))
    if not locality:
        centres, counts, owners = np.zeros((n_classes, rank)), np.ones_like(counts), np.full_like(owners, -1)
    return {
        "knots": knots,
        "warped_knots": warped_knots,
        "means": means + shifts * to_warped,
        "factors": factors,
        "stretches": _ratio(own_variances, modelled * (modelled > 1e-12)),
        "residuals": residuals,
        "noise": _noise(residuals, load, locality),
        "width": np.array(_width(locality)),
        "centres": centres,
        "counts": np.maximum(counts, 1),
        "owners": owners,
        "normals": _normals(rank, n_features, rng),
        "kinds": kinds_of(sample, np.arange(n_features) if blocks is None else blocks),
        "cuts": _cuts(sample, warped, knots),
        # A classifier measures these two for itself.
        "sensitivities": np.tile(sizes.clip(max=1e200), (n_classes, 1)),
        "sharpness": np.array(1.0),
    }


def check(fitted: Mapping[str, Array], n_features: int, n_classes: int) -> None:
    """Refuse arrays that `fit` cannot have made: the compiled code trusts them, and a file may be damaged."""

    def require(condition: object, name: str) -> None:
        if not condition:
            raise ValueError(f"The conditional strategy's array {name!r} does not fit the model.")

    for name, ndim in (("centres", 2), ("owners", 1)):
        require(name in fitted and fitted[name].ndim == ndim, name)
    n_components, rank = fitted["centres"].shape
    require(rank in range(RANK_STEP, MAX_RANK + 1, RANK_STEP), "centres")
    for name, kind, shape, low, high in (
        ("knots", "f", (n_features, KNOTS), -1e120, 1e120),
        ("warped_knots", "f", (n_features, KNOTS), -LARGEST, LARGEST),
        ("stretches", "f", (n_classes, n_features), 0, 1e280),
        ("means", "f", (n_classes, n_features), -LARGEST, LARGEST),
        ("factors", "f", (n_classes, n_features, rank), -LARGEST, LARGEST),
        ("residuals", "f", (n_classes, n_features), 0, LARGEST**2),
        ("noise", "f", (n_classes, n_features), 1e-6, LARGEST**2),
        ("width", "f", (), 1e-3, 10),
        ("centres", "f", (n_components, rank), -LARGEST, LARGEST),
        ("counts", "i", (n_classes,), 1, n_components),
        ("owners", "i", fitted["owners"].shape, -1, n_components - 1),
        ("normals", "f", (N_DRAWS, rank + n_features), -10, 10),
        ("kinds", "i", (n_features,), NUMBER, IN_BLOCK),
        ("cuts", "f", (n_features, KNOTS - 1), -10 * LARGEST, 10 * LARGEST),
        ("sensitivities", "f", (n_classes, n_features), 0, 1e200),
        ("sharpness", "f", (), 0, 100),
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
    whole = max(-(-n_features // RANK_STEP), 1) * RANK_STEP
    return min(whole, THEIR_RANK if n_features <= FEW_FEATURES else MAX_RANK, affordable)


def _choose_rows(classes: Indices, n_classes: int, rng: np.random.Generator) -> tuple[Indices, Indices]:
    """The rows that become components, sorted by class; and each row's place among them, or -1."""
    candidates = rng.permutation(len(classes))
    candidates = candidates[np.argsort(classes[candidates], kind="stable")]
    counts = np.bincount(classes[candidates], minlength=n_classes)
    # The same cap for every class, so that a rare one keeps all its rows.
    caps = np.arange(1, MAX_CLASS_COMPONENTS + 1)
    cap = max(1, int(np.count_nonzero(np.minimum.outer(caps, counts).sum(axis=1) <= MAX_COMPONENTS)))
    place_in_class = np.arange(len(candidates)) - np.repeat(np.cumsum(counts) - counts, counts)
    chosen = candidates[place_in_class < cap]
    places = np.full(len(classes), -1, np.intp)
    places[chosen] = np.arange(len(chosen))
    return chosen, places


def _by_class(rows: Floats, counts: Indices) -> list[Floats]:
    """A class without rows gets one, at the mean of the others."""
    parts = np.split(rows, np.cumsum(counts)[:-1])
    return [part if len(part) else rows.mean(axis=0, keepdims=True) for part in parts]


def _class_variances(members: list[Floats]) -> Floats:
    """With one row's worth of the average class, since a class may have a single row."""
    variances, counts = (
        np.array([part.var(axis=0) for part in members]),
        np.c_[[len(part) for part in members]],
    )
    return np.asarray((counts * variances + variances.mean(axis=0)) / (counts + 1))


def _fit_warp(rows: Floats, same_units: bool) -> tuple[Floats, Floats]:
    """Each feature's knots and their warped values, scaled to a mean variance of about 1."""
    if abs(rows).max(initial=0) > 1e120:
        raise InputError(
            "The model holds values too large to take variances of. Pass ", Argument("strategy", "rtbe"), "."
        )
    ordered = np.sort(rows.T, axis=1)
    reach = NORMAL.inv_cdf(1 - 0.5 / len(rows))
    knots = ordered[:, [int(NORMAL.cdf(score) * len(rows)) for score in np.linspace(-reach, reach, KNOTS)]]
    middle_ranks = [
        column.searchsorted(at, "left") + column.searchsorted(at, "right")
        for column, at in zip(ordered, knots, strict=True)
    ]
    scores = _normal_scores(np.reshape(middle_ranks, knots.shape).astype(np.intp), 2 * len(rows))

    varies = knots[:, -1:] > knots[:, :1]
    spreads = np.where(varies, ordered.std(axis=1, keepdims=True), 0)
    standard = _ratio(knots - ordered.mean(axis=1, keepdims=True), spreads)
    normal = _ratio(scores, _warp(rows, knots, scores).std(axis=0)[:, np.newaxis] * varies)
    unit = np.sqrt(np.square(spreads).sum() / max(len(spreads), 1))
    sizes = _ratio(spreads, unit) if same_units else 1
    return knots, sizes * (WARP * normal + (1 - WARP) * standard)


def _normal_scores(ranks: Indices, count: int) -> Floats:
    distinct, places = np.unique(ranks, return_inverse=True)
    return np.asarray(normal_quantiles((distinct / count).clip(1e-9, 1 - 1e-9))[places].reshape(ranks.shape))


def kinds_of(rows: Floats, blocks: Indices) -> Indices:
    """A feature is discrete if it has few values, or if most rows have the same one."""
    ordered = np.sort(rows, axis=0)
    n_values, half = 1 + np.count_nonzero(np.diff(ordered, axis=0), axis=0), len(rows) // 2
    is_sparse = (ordered[half:] == ordered[: len(rows) - half]).any(axis=0)
    kinds = np.where((n_values <= min(KNOTS, half)) | is_sparse, DISCRETE, NUMBER).astype(np.intp)
    for block in np.split(np.arange(len(kinds)), np.flatnonzero(np.diff(blocks)) + 1):
        if len(block) > 1 and (n_values[block] <= 2).all():
            n_on = (rows[:, block] > ordered[0, block]).sum(axis=1)
            if n_on.max() == 1:
                kinds[block] = IN_BLOCK
                kinds[block[0]] = ONE_HOT if n_on.all() else AT_MOST_ONE_HOT
    return kinds


def _cuts(rows: Floats, warped: Floats, knots: Floats) -> Floats:
    """The warped values at which a discrete feature's draw moves on to the next knot.

    They cut a normal distribution into the shares that the knots have among the rows.
    """
    middles = (knots[:, 1:] + knots[:, :-1]) / 2
    below = [column.searchsorted(at) for column, at in zip(np.sort(rows.T), middles, strict=True)]
    scores = _normal_scores(np.reshape(below, middles.shape).astype(np.intp), len(rows))
    return np.asarray(np.c_[warped.mean(axis=0)] + np.c_[warped.std(axis=0)] * scores)


def _warp(rows: Floats, knots: Floats, warped_knots: Floats) -> Floats:
    warped = np.empty(rows.shape[::-1])
    for feature, column in enumerate(rows.T):
        warped[feature] = np.interp(column, knots[feature], warped_knots[feature])
    return warped.T


def _ratio(numerator: Floats, denominator: Floats) -> Floats:
    """0 where the denominator is 0."""
    return numerator / np.where(denominator > 0, denominator, np.inf)


def _fit_shapes(
    deviations: list[Floats], extras: list[Floats], rank: int, rng: np.random.Generator
) -> tuple[list[_Shape], Floats]:
    """Each class's shape, and each feature's pooled variance."""
    pooled = np.concatenate(deviations)
    pooled /= np.sqrt(len(pooled))
    pooled_variances = np.einsum("ij,ij->j", pooled, pooled)
    strengths, axes = principal_axes(pooled, 2 * rank, rng)
    pooled_root = np.sqrt(POOLING * strengths)[:, np.newaxis] * axes
    shapes, directions = [], _effective_directions(deviations)
    for own, extra in zip(deviations, extras, strict=True):
        own_root = np.concatenate([own * np.sqrt((1 - POOLING) / len(own)), extra])
        variances = np.einsum("ij,ij->j", own_root, own_root) + POOLING * pooled_variances
        strengths, axes = principal_axes(np.concatenate([own_root, pooled_root]), rank, rng)
        # As in Tipping and Bishop's probabilistic PCA, what the other axes hold on average is noise.
        n_others = len(variances) - len(strengths)
        floor = max(variances.sum() - strengths.sum(), 0) / n_others if n_others else 0
        lengths = np.sqrt(np.maximum(strengths - floor, 0))
        padding = (0, 0), (0, rank - len(strengths))
        # Few rows in many directions show correlations that are not there.
        # n_rows is the effective size of the weighted sample: one over the sum of its squared weights.
        n_rows = 1 / ((1 - POOLING) ** 2 / len(own) + POOLING * (2 - POOLING) / len(pooled))
        factors = np.pad(axes.T * lengths * n_rows / (n_rows + directions), padding)
        latents = np.pad(own @ axes.T * (lengths / np.maximum(strengths, 1e-9)), padding)
        shapes.append(_Shape(factors, np.maximum(variances - np.square(factors).sum(axis=1), 0), latents))
    return shapes, pooled_variances


def _effective_directions(deviations: list[Floats]) -> float:
    """trace(S)^2 / trace(S^2) of a class's covariance S. Pairs of distinct rows give both."""
    squared_trace = trace_of_square = 0.0
    for own in deviations:
        some = own[:TRIAL_ROWS]  # they are in random order
        products = some @ some.T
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


def _choose_locality(
    localities: tuple[float, ...],
    deviations: list[Floats],
    shapes: list[_Shape],
    load: Floats,
    rng: np.random.Generator,
) -> float:
    """By how well half of a row's features predict the rest, without the row's own component."""
    errors = np.zeros(len(localities))
    for own, shape in 2 * list(zip(deviations, shapes, strict=True)):
        if len(own) < 2:
            continue
        hidden, kept = np.split(rng.permutation(len(load)), [len(load) // 2])
        tried = rng.permutation(len(own))[: max(TRIAL_ROWS // len(shapes), 2)]
        values, truth, factors = own[np.ix_(tried, kept)], own[np.ix_(tried, hidden)], shape.factors[kept]
        for i, locality in enumerate(localities):
            noise, centres = _noise(shape.residuals, load, locality)[kept], locality * shape.latents
            covariance = np.linalg.inv(np.eye(factors.shape[1]) + factors.T / noise @ factors)
            projected = values / noise @ factors
            latents = projected @ covariance
            distances = (values**2 @ (1 / noise) - (projected * latents).sum(axis=1))[:, np.newaxis]
            distances = distances + (centres * (centres - centres @ covariance)).sum(axis=1)
            distances = np.maximum(distances - 2 * latents @ centres.T, 0) + FREEDOM * _width(locality)
            distances[np.arange(len(tried)), tried] = np.inf
            weights = (distances.min(axis=1, keepdims=True) / distances) ** ((FREEDOM + len(kept)) / 2)
            latents += weights @ centres @ covariance / weights.sum(axis=1, keepdims=True)
            errors[i] += np.square(truth - latents @ shape.factors[hidden].T).sum()
    return localities[errors.argmin()]


def _normals(rank: int, n_features: int, rng: np.random.Generator) -> Floats:
    """Deviates for the draws, with exact means and variances, and all but uncorrelated among the factors."""
    normals = rng.standard_normal((2, N_DRAWS // 2, rank + n_features))
    normals -= normals.mean(axis=1, keepdims=True)  # each half may be used alone
    left, singular, right = np.linalg.svd(normals[..., :rank].reshape(N_DRAWS, rank), full_matrices=False)
    normals[..., :rank] = ((left * (singular > 1e-9)) @ right).reshape(2, -1, rank)
    return np.asarray(normals / normals.std(axis=1, keepdims=True)).reshape(N_DRAWS, -1)
