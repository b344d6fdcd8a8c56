"""Rows that were made to match the counts in a tree model's nodes, beside the user's own."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from .._runtime.types import Floats, Indices


def with_given_values(made: Floats, given: Floats, thresholds: Mapping[int, Floats]) -> Floats:
    """A made value stands for all between two thresholds, so it becomes one of the user's there, if any."""
    rows, rng = made.copy(), np.random.default_rng(0)
    for feature, cuts in thresholds.items():
        values, edges = np.sort(given[~np.isnan(given[:, feature]), feature]), np.r_[-np.inf, cuts, np.inf]
        levels = np.searchsorted(cuts, made[:, feature])
        firsts, stops = (np.searchsorted(values, edges[levels + side], "right") for side in (0, 1))
        has_any = stops > firsts
        rows[has_any, feature] = values[rng.integers(firsts[has_any], stops[has_any])]
    return rows


def remembered(margins: Floats, classes: Indices, error: float) -> Floats:
    """The advantages of labelled rows that may be training rows: the least under which so many are wrong."""
    is_own = np.c_[classes] == np.arange(margins.shape[1])
    leads = margins[is_own] - np.where(is_own, -np.inf, margins).max(axis=1)
    return np.asarray(max(np.quantile(leads, error), 0) * is_own)
