"""Rows of independent columns, drawn from what a model's first steps recorded of each."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from .._runtime.types import Floats
from ._encoder import Encoder
from .decoding import decode
from .entries import Entries
from .schema import Feature, Inputs
from .text import Vectoriser

FEWEST_ROWS, MOST_ROWS, MOST_VALUES = 8, 2048, 1 << 22
MOST_SKEW = 0.68  # the mean's distance from the median, in spreads, at which one half has no width left

NORMAL = NormalDist()
normal_quantiles = np.vectorize(NORMAL.inv_cdf, otypes=[float])


def row_count(n_features: int) -> int:
    return int(np.clip(MOST_VALUES // max(n_features, 1), FEWEST_ROWS, MOST_ROWS)) // 2 * 2


def drawn(inputs: Inputs, n_rows: int, rng: np.random.Generator, task: str = "") -> Floats:
    """Rows of features, with NaN where nothing is known."""
    features = inputs.features
    rows = np.full((n_rows, len(features)), np.nan)
    is_told = any(math.isfinite(feature.mean) or feature.has_fill for feature in features)
    if not is_told and not any(vectoriser.idf for vectoriser in inputs.vectorisers):
        return rows
    numeric = np.flatnonzero([feature.kind not in ("table", "indicator") for feature in features])
    numeric = numeric[inputs.feature_columns[numeric] < inputs.n_given]
    columns, owners = np.unique(inputs.feature_columns[numeric], return_inverse=True)
    normals = deviates(n_rows, len(columns), rng)
    rows[:, numeric] = from_moments([features[i] for i in numeric], normals[:, owners])
    if len(others := np.setdiff1d(np.arange(len(features)), numeric)):
        encoded = replace(inputs, features=tuple(features[i] for i in others), squares=())
        numbers = np.hstack(
            [np.ones((n_rows, inputs.n_given)), *(_terms(v, n_rows, rng) for v in inputs.vectorisers)]
        )
        for position in np.flatnonzero(encoded.used[: inputs.n_given]).tolist():
            numbers[:, position] = _categories(encoded, position, n_rows, rng, task)
        rows[:, others] = Encoder(encoded.with_learned(())).features(numbers)
    return rows


def deviates(n_rows: int, n_columns: int, rng: np.random.Generator) -> Floats:
    """Normal deviates of exactly no mean and unit variance; with rows enough, of no correlation either."""
    half = rng.standard_normal((-(-n_rows // 2), n_columns))
    if 0 < 2 * n_columns <= len(half):
        half = np.linalg.qr(half).Q
    half /= np.sqrt(np.square(half).mean(axis=0))
    return np.concatenate([half, -half])[:n_rows]


def from_moments(features: Sequence[Feature], normals: Floats) -> Floats:
    """Values with the features' recorded means and variances. A flag, which those give away, stays one."""
    facts = [(f.mean, f.variance, f.fill, f.shift, f.scale, f.low, f.high) for f in features]
    means, variances, fills, shifts, scales, lows, highs = np.reshape(facts, (-1, 7)).T
    # An imputer's value near the mean is taken for the median: the halves of a normal then get two widths.
    spreads = np.sqrt(abs(variances))
    gaps = np.where(abs(means - fills) <= spreads, means - fills, 0).clip(
        -MOST_SKEW * spreads, MOST_SKEW * spreads
    )
    leans, sizes = gaps * math.sqrt(math.pi / 2), abs(normals)
    values = (
        means + np.sqrt(abs(variances + gaps**2 - leans**2)) * normals + leans * (sizes - sizes.mean(axis=0))
    )
    with np.errstate(all="ignore"):
        shares = means / scales + shifts
        is_flag = np.isclose(variances / scales**2, shares * (1 - shares), rtol=1e-6, atol=0)
    for i in np.flatnonzero(is_flag):
        is_on = normals[:, i].argsort().argsort() < round(shares[i] * len(normals))
        values[:, i] = (is_on - shifts[i]) * scales[i]
    return np.asarray(values.clip(lows, highs))


def _terms(vectoriser: Vectoriser, n_rows: int, rng: np.random.Generator) -> Floats:
    """Documents that have each term as often as its inverse document frequency tells."""
    if not vectoriser.idf:
        return np.full((n_rows, vectoriser.width), np.nan)
    shares, rows = np.exp(1 - np.maximum(vectoriser.idf, 1)), np.zeros((n_rows, vectoriser.width))
    # Smoothing adds one document to each count. The rarest has none of its own if hashed, and else one.
    shares -= shares.min() * (1 if vectoriser.n_hashed else 0.5)
    for row in rows:
        places = np.flatnonzero(rng.random(len(shares)) < shares)
        row[places] = vectoriser.weighed(Entries(0 * places, places, np.ones(len(places)))).values
    return rows


def _categories(inputs: Inputs, position: int, n_rows: int, rng: np.random.Generator, task: str) -> Floats:
    """By their shares where a scaler behind the encoder shows them. An imputer shows the commonest."""
    column = inputs.columns[position]
    if not column.categories:
        return np.full(n_rows, math.pi)  # any value that is no marker
    features = [f._replace(column=0) for f in inputs.features if f.column == position and f.kind == "table"]
    own, codes = (
        Inputs((column._replace(learned=False, markers=()),), tuple(features)),
        np.array(column.codes),
    )
    shares = np.full(len(codes), 1 / len(codes))
    means, fills = np.reshape([(f.mean, f.fill) for f in features], (-1, 2)).T
    if len(features) and np.isfinite(fills).all():
        # A wrong share shifts every value that a regression gives, so it stays nearer to its imputer.
        lead = 0.75 if task == "regression" else 0.5
        shares = (1 - lead) * shares + lead * (codes == decode(fills[np.newaxis], own)[0, 0])
    if len(features) >= max(len(codes) - 1, 1) and len(codes) <= 1000 and np.isfinite(means).all():
        made = np.c_[Encoder(own).features(codes[:, np.newaxis]), np.ones(len(codes))].T
        shares += np.linalg.lstsq(made, np.r_[means, 1] - made @ shares)[0]
    ends = np.cumsum(shares.clip(1e-12))
    return rng.permutation(codes[np.searchsorted(ends, (np.arange(n_rows) + 0.5) / n_rows * ends[-1])])
