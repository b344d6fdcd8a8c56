"""A false-positive rate that holds under every mask, by a threshold for each.

With k of n negatives above the threshold, a fresh one passes with probability (k + 1) / (n + 1), provided
that they are exchangeable with it. So they must not have shaped the strategy, and under a mask only those
count whose own holes lie within it. Where too few do, all count, with their holes drawn.
"""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._runtime.errors import Argument, InputError
from .._runtime.shuffling import shuffled_places
from .._runtime.types import Flags, Floats, Indices
from ..inputs._encoder import Encoder
from ..inputs.schema import Inputs
from ..inputs.sets import Data
from ..parts import Parts
from ..reference.picture import Reference


class Indicator(NamedTuple):
    """An imputer's indicator, which a negative must show as a user's row with the same mask would."""

    feature: int
    watched: int  # a feature of the same column
    if_present: float
    if_missing: float


class RateLimit(NamedTuple):
    rate: float
    fewest: int  # negatives that can hold it
    positive: int
    rows: Floats
    negatives: Indices  # among `rows`
    n_unseen: int  # the first so many, which alone serve a mask with holes
    holes: Flags  # that those had
    indicators: list[Indicator]


def with_rate(
    parts: Parts, rate: float, positive: int, learns: bool, encoder_inputs: Inputs, n_made: int
) -> tuple[Parts, RateLimit]:
    """The parts for the strategy, and the limit. One that `learns` from rows sees only half the negatives.

    To a one-class model every row is a negative, and an alarm is a positive. The first `n_made` rows are made
    up, and so can hold no rate.
    """
    source, data = parts.source, parts.data
    if data is None or len(data.rows) == n_made:
        raise InputError(
            "This model was saved without its rows, so it holds its false-positive rate only as it is. "
            "Change the original, or pass ",
            Argument("data"),
            ".",
        )
    if source.n_classes and np.isnan(data.targets[n_made:]).any():
        raise ValueError("false_positive_rate needs to know which rows of data are negatives: give their y.")
    negatives = n_made + np.flatnonzero(data.targets[n_made:] != (positive if source.n_classes else np.nan))
    fewest = math.ceil(1 / rate - 1e-9)
    can_spare_all = not learns or source.machine is not None
    if len(negatives) < (needed := fewest if can_spare_all else 2 * fewest):
        raise ValueError(
            f"false_positive_rate={rate:g} needs at least {needed:,} negative rows in data, but it has "
            f"{len(negatives):,}{' beside the made-up ones of its file' if n_made else ''}. "
            "Give more data or a higher rate."
        )
    common: dict[str, Any] = {
        "rate": rate,
        "fewest": fewest,
        "positive": positive,
        "indicators": indicators(encoder_inputs),
    }
    if not learns:
        rows, holes = parts.sample.rows, np.isnan(data.rows[negatives])
        return parts, RateLimit(rows=rows, negatives=negatives, n_unseen=len(holes), holes=holes, **common)

    if len(negatives) < 2 * fewest:  # the strategy then learns from the support vectors, and any made-up rows
        made = Data(*(part[:n_made] for part in data))
        unseen, parts = negatives, replace(parts, data=made if n_made else None)
    else:
        places = parts.learned(
            "negative_places", negatives.shape, lambda: shuffled_places(data.rows[negatives])
        )
        unseen = np.sort(negatives[np.argsort(places, kind="stable")[: len(negatives) // 2]])
        classes = data.targets[~np.isnan(data.targets)].astype(np.intp)
        counts = np.maximum(np.bincount(classes, minlength=2), 0.5)
        shares = counts / counts.sum() if source.n_classes else None
        others = Data(*(np.delete(part, unseen, axis=0) for part in data))
        parts = replace(
            parts, data=others, given_shares=shares if parts.given_shares is None else parts.given_shares
        )
    rows = data.rows[np.r_[unseen, np.setdiff1d(negatives, unseen)]]
    holes = np.isnan(rows)
    if holes.any():
        shape, fill = (int(holes.sum()),), partial(parts.imputed, Reference.of(rows, 0))
        rows[holes] = parts.learned("negative_fills", shape, lambda: fill()[holes], -1e120, 1e120)
    return parts, RateLimit(
        rows=rows, negatives=np.arange(len(rows)), n_unseen=len(unseen), holes=holes, **common
    )


def indicators(inputs: Inputs) -> list[Indicator]:
    if_missing = Encoder(inputs).features(np.full((1, len(inputs.columns)), np.nan))[0]
    watched = {inputs.features[i].column: i for i in np.flatnonzero(np.isnan(if_missing)).tolist()}
    return [
        Indicator(i, watched[f.column], min(max(-f.shift * f.scale, f.low), f.high), if_missing[i])
        for i, f in enumerate(inputs.features)
        if f.kind == "indicator" and f.column in watched
    ]
