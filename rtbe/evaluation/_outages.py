"""Outages in a log whose rows are in time order, and the ways to get through them."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from .._runtime.checks import check_count
from .._runtime.types import Flags, Floats
from ..inputs.labels import class_indices
from ..inputs.rows import NumberRows
from ..model import AdaptedModel, predictor_of
from ..streaming.times import read_times
from ._baselines import UNKNOWN, Answered, Baseline, answer
from ._findings import TIE, Finding
from ._masks import Seed, _draws, _generator, random_masks
from ._results import Sweep, figure_text
from ._words import in_sentence

FOR_LOGS = ("stream", "last", "complete")  # the contenders that `outages` adds
SHARE_DOWN = 0.3
WARM_UP = 1000  # rows before the first outage, or a quarter of a shorter log


def outage_masks(
    n_features: int,
    n_rows: int,
    length: int,
    *,
    fraction: float = SHARE_DOWN,
    n_masks: int = 5,
    random_state: Seed = 0,
) -> Flags:
    """Return masks for a log, in which some of the columns go down together, again and again.

    At least three times as many complete rows follow each outage. The first quarter of the log, up to 1,000
    rows, has none.

    Parameters
    ----------
    n_features : int
        How many columns a row has.
    n_rows : int
        How many rows the log has.
    length : int
        How many rows each outage lasts.
    fraction : float, default 0.3
        The share of the columns that each outage takes. They are chosen anew, and there is at least one.
    n_masks : int, default 5
        How many masks to draw.
    random_state : int, RandomState or None, default 0
        The seed.

    Returns
    -------
    ndarray of bool, of shape (n_masks, n_rows, n_features)
        True where a column is present.
    """
    check_count("n_features", n_features, 1)
    check_count("length", length, 1)
    present, random = (
        np.ones((*_draws(n_masks, n_rows, n_features), n_features), bool),
        _generator(random_state),
    )
    first, period = min(n_rows // 4, WARM_UP), max(4 * length, 10)
    if first + length > n_rows:
        raise ValueError(
            f"An outage of {length:,} rows does not fit in the last {n_rows - first:,} of the log."
        )
    if 0 < fraction * n_features < 1:
        fraction = 1 / n_features
    for mask in present:
        starts = range(
            first + random.integers(min(period, n_rows - first - length + 1)), n_rows - length + 1, period
        )
        drawn = random_masks(
            n_features, fraction, n_masks=len(starts), random_state=int(random.integers(2**31))
        )
        for start, columns in zip(starts, drawn, strict=True):
            mask[start : start + length] = columns
    return present


def named_outages(
    model: AdaptedModel, n_rows: int, lengths: int | Iterable[int], n_masks: int, random_state: Seed
) -> dict[str, Flags]:
    """A set of masks for each length, over the columns that the model uses."""
    used, masks = predictor_of(model).inputs.used, {}
    for length in lengths if isinstance(lengths, Iterable) else [lengths]:
        drawn = outage_masks(int(used.sum()), n_rows, length, n_masks=n_masks, random_state=random_state)
        present = masks[f"down for {length:,} row{'s' * (length > 1)}"] = np.ones(
            (n_masks, n_rows, len(used)), bool
        )
        present[..., used] = drawn
    if not masks:
        raise ValueError("outages is empty: give at least one length, or leave it out.")
    return masks


def log_baseline(name: str, model: AdaptedModel, numbers: Floats, times: Any) -> Baseline:
    if name == "stream":
        return partial(_by_stream, model, None if times is None else read_times(times, len(numbers)))
    return partial(_by_last_reading, model) if name == "last" else partial(_as_given, model, numbers)


def last_readings(model: AdaptedModel, numbers: Floats) -> Floats:
    """Each hole filled with its column's last reading, if there has been one."""
    is_hole = np.isnan(numbers)
    for position, column in enumerate(predictor_of(model).inputs.columns):
        if column.markers and not column.is_text:
            is_hole[:, position] |= np.isin(numbers[:, position], list(column.numeric_markers()))
    rows = np.maximum.accumulate(np.where(is_hole, 0, np.arange(len(numbers))[:, np.newaxis]))
    return np.take_along_axis(numbers, rows, axis=0)


def _by_last_reading(model: AdaptedModel, numbers: Floats) -> Answered:
    return answer(model, last_readings(model, numbers))


def _as_given(model: AdaptedModel, complete: Floats, numbers: Floats) -> Answered:
    return answer(model, complete)


def _by_stream(model: AdaptedModel, times: Any, numbers: Floats) -> Answered:
    labels = predictor_of(model).labels
    predicted, risk = model.stream().answer(NumberRows(numbers), times=times)
    if labels is not None:
        predicted = class_indices(predicted, labels).astype(np.int32)
    return Answered(predicted, risk if hasattr(model, "classes_") else UNKNOWN)


def outage_finding(result: Sweep, metric: str) -> Finding:
    """Whether a stream is worth having, from a sweep with the default contenders."""
    own = result.strategies[0]
    means = {s: float(np.mean([result[name, s][metric] for name in result.masks])) for s in result.strategies}
    best = (min if metric == "rmse" else max)(("last", own), key=means.__getitem__)
    lead = 1 - means["stream"] / (means[best] or 1) if metric == "rmse" else means["stream"] - means[best]
    is_tie = abs(lead) <= TIE["share" if metric == "rmse" else "points"]
    rival = "holding the last reading" if best == "last" else "the model alone"
    verdict = f"is level with {rival}" if is_tie else "does best" if lead > 0 else f"does worse than {rival}"
    stream, last, alone, complete = (
        figure_text(metric, means[s]) for s in ("stream", "last", own, "complete")
    )
    title = in_sentence(metric)
    is_drifted = best == own and lead < 0 and (means[own] < means["complete"]) == (metric == "rmse")
    drift = " That the model gains from losing columns suggests that they have drifted since its training."
    return Finding(
        "Outages",
        f"A stream {verdict}. Averaged over the outages, the {title} is {stream} with a stream, {last} with "
        f"the last reading and {alone} with the model alone. With no outage, those rows get {complete}."
        + drift
        * (is_drifted and not is_tie),
    )
