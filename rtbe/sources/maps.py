"""Pipeline steps that mix features, linearly or by a norm, as nodes of a graph."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from .._runtime.types import Floats
from ..scorers.composite import NORMS
from ..scorers.machine import MAX_VALUES
from .graph import Graph, Moments
from .refusals import Unsupported
from .steps import Features, mixes

PROBED_VALUES = 1 << 22


@mixes("Normalizer")
def _normalizer(step: Any, features: Features, graph: Graph) -> Features:
    after = graph.add(step.norm, features)
    # Roughly what it makes of the moments, from which an SVM behind it estimates its classes' shares.
    length = float(
        np.linalg.norm([math.hypot(f.mean, math.sqrt(f.variance)) for f in features], NORMS[step.norm])
    )
    if not length > 0:
        return after
    # It cuts long tails short, so the mean moves to the median. An imputer's value near it is one.
    middles = [f.fill if (f.fill - f.mean) ** 2 <= f.variance else f.mean for f in features]
    return [
        new._replace(mean=middle / length, variance=old.variance / length**2)
        for new, old, middle in zip(after, features, middles, strict=True)
    ]


@mixes("PCA", "IncrementalPCA")
def _pca(step: Any, features: Features, graph: Graph) -> Features:
    variances = step.explained_variance_.astype(float)
    least = np.finfo(step.explained_variance_.dtype).eps
    spreads = np.maximum(np.sqrt(variances), least) if step.whiten else np.ones(len(variances))
    axes, n_features = step.components_.astype(float), len(features)
    total = variances.sum() / max(step.explained_variance_ratio_.sum(), 1e-300)
    noise = np.full(n_features, max(total - variances.sum(), 0) / n_features)
    moments = Moments(step.mean_, np.zeros(len(axes)), variances / spreads**2, noise, axes * np.c_[spreads])
    return _add(step, features, graph, lambda: axes / np.c_[spreads], moments)


@mixes("TruncatedSVD")
def _svd(step: Any, features: Features, graph: Graph) -> Features:
    axes, variances = step.components_.astype(float), step.explained_variance_.astype(float)
    total = variances.sum() / max(step.explained_variance_ratio_.sum(), 1e-300)
    noise = np.full(len(features), max(total - variances.sum(), 0) / len(features))
    means = np.array([feature.mean for feature in features])
    return _add(step, features, graph, lambda: axes, Moments(means, axes @ means, variances, noise, axes))


@mixes("FactorAnalysis")
def _factors(step: Any, features: Features, graph: Graph) -> Features:
    loadings = step.components_.astype(float)
    weighted = loadings / step.noise_variance_
    unknown = np.linalg.inv(np.eye(len(loadings)) + weighted @ loadings.T)
    moments = Moments(
        step.mean_, np.zeros(len(loadings)), 1 - unknown.diagonal(), step.noise_variance_, loadings
    )
    return _add(step, features, graph, lambda: unknown @ weighted, moments)


@mixes(
    *("FastICA", "SparsePCA", "MiniBatchSparsePCA", "GaussianRandomProjection", "SparseRandomProjection"),
    *("FeatureAgglomeration", "LinearDiscriminantAnalysis", "NeighborhoodComponentsAnalysis"),
)
def _other_map(step: Any, features: Features, graph: Graph) -> Features:
    """Ask the step itself what each feature does: that covers all its options."""
    if getattr(step, "pooling_func", np.mean) not in (np.mean, np.sum):
        raise Unsupported("The step FeatureAgglomeration pools features by no linear function", "Use np.mean")
    n = len(features)

    def matrix() -> Floats:
        size, origin = max(PROBED_VALUES // n, 1), _transformed(step, np.zeros((1, n)))
        blocks = (np.eye(min(size, n - first), n, first) for first in range(0, n, size))
        return np.concatenate([_transformed(step, block) - origin for block in blocks]).T

    width = _transformed(step, np.zeros((1, n))).shape[1]
    means = getattr(step, "mean_", getattr(step, "xbar_", np.full(n, np.nan)))
    unknown = np.full(width, np.nan)
    return _add(step, features, graph, matrix, Moments(means, unknown, unknown, np.full(n, np.nan)))


def _add(
    step: Any, features: Features, graph: Graph, matrix: Callable[[], Floats], moments: Moments
) -> Features:
    if len(moments.output_means) * len(features) > MAX_VALUES:
        raise Unsupported(
            f"The step {type(step).__name__} is a matrix of more than {MAX_VALUES:,} values",
            "Keep fewer components",
        )
    offsets = _transformed(step, np.zeros((1, len(features))))[0]
    return graph.add("map", features, matrix=np.c_[matrix(), offsets], moments=moments)


def _transformed(step: Any, rows: Floats) -> Floats:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about feature names
        return np.asarray(step.transform(rows), float).reshape(len(rows), -1)
