"""How far the default prediction can be trusted: its band, and the range of what it was fitted on."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._runtime.types import Array

WORDS = {
    "positives": "{} rows in the class",
    "negatives": "{} rows outside the class",
    "columns": "{} columns that vary",
    "holes": "{} of the cells missing",
}


class Extent(NamedTuple):
    """What the moments of one class rest on."""

    positives: int
    negatives: int
    columns: int  # those that vary
    holes: float  # as a share of their cells

    @classmethod
    def of(cls, rows: Array, n_positives: int) -> Extent:
        varying = rows[:, np.fmax.reduce(rows) > np.fmin.reduce(rows)]
        holes = float(np.isnan(varying).mean()) if varying.size else 0.0
        return cls(n_positives, len(rows) - n_positives, varying.shape[1], holes)


def error_band(predicted_ap: float, n_positives: int, bands: Sequence[Any]) -> tuple[float, float]:
    """Where 90% of measured APs fell, on data sets that the predictor was not fitted to."""
    band = [band for band in bands if n_positives >= band["fewest_positives"]][-1]
    low, high = (predicted_ap + np.interp(predicted_ap, band["at"], band[side]) for side in ("low", "high"))
    return max(float(low), 0.0), min(float(high), 1.0)


def outside(figures: Mapping[str, float], ranges: Mapping[str, Sequence[float]]) -> tuple[str, ...]:
    """A phrase for each field of `Extent` or `Moments` that is beyond its range."""
    reasons = []
    for name, (low, high) in ranges.items():
        if not low <= figures[name] <= high:
            side, limit = ("under", low) if figures[name] < low else ("over", high)
            amount = f"{side} {limit:{'.0%' if name == 'holes' else ',g'}}"
            reasons.append(WORDS.get(name, name + " {}").format(amount))
    return tuple(reasons)
