"""From tallies to words. An alert needs a change that is both beyond chance and large enough to act on."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._runtime.types import Floats
from .evidence import deviations, errors_exceed, mean_moved, share_rose
from .tallies import CHANGE, ERROR, HOLE, LEVEL, LOG_LEVEL, RISK, STEP, UNKNOWN, Layout

Alert = dict[str, Any]

# How often each test may raise a false alert in a window. The columns divide it among them. Holes get the
# most, since a few rare ones are the weakest evidence. With eight other tests, the sum is below 5%.
HOLES_CHANCE = 0.03
OTHER_CHANCE = 0.002
# The smallest changes that are worth an alert.
LEAST_SHIFT = 0.25  # in the baseline's standard deviations
LEAST_FACTOR = 1.5  # for a share, and for a spread
LEAST_SHARE_GAIN = 0.05  # for a category
LEAST_ERROR_FACTOR = 1.25
LEAST_ERROR_GAIN = 0.01  # for a classifier


def column_alerts(layout: Layout, baseline: Floats, latest: Floats) -> list[Alert]:
    """A column that is stuck has also drifted, so only the first finding about its values is told."""
    if not layout.keys:
        return []
    before, now = layout.measures(baseline), layout.measures(latest)
    chance, about_values = OTHER_CHANCE / len(layout.keys), dict[int, tuple[str, str]]()
    for kind, findings in (
        ("new_category", _unknown(before, now, chance)),
        ("stuck", _stuck(before, now, chance)),
        ("drift", _shifted(before, now, chance, LEVEL)),
        ("drift", _spread(before, now, chance)),
        ("drift", _shifted(before, now, chance, LOG_LEVEL)),
        ("drift", _remixed(layout, baseline, latest)),
    ):
        for column, words in findings:
            about_values.setdefault(column, (kind, words))
    holes = [(column, ("missing", words)) for column, words in _missing(before, now)]
    return [
        _alert(kind, f"Column {layout.keys[column]!r} {words}", layout.keys[column])
        for column, (kind, words) in [*holes, *about_values.items()]
    ]


def _missing(before: Floats, now: Floats) -> Iterator[tuple[int, str]]:
    old, new = before[HOLE], now[HOLE]
    for i in np.flatnonzero(share_rose(old, new, LEAST_FACTOR, HOLES_CHANCE / len(old))).tolist():
        yield i, f"is missing in {new[i, 1]:.1%} of rows, up from {old[i, 1]:.1%}. Check what supplies it."


def _unknown(before: Floats, now: Floats, chance: float) -> Iterator[tuple[int, str]]:
    old, new = before[UNKNOWN], now[UNKNOWN]
    for i in np.flatnonzero(share_rose(old, new, LEAST_FACTOR, chance)).tolist():
        found = f"has a category that the model does not know in {new[i, 1]:.1%} of its values"
        yield i, f"{found}, up from {old[i, 1]:.1%}. Check for a new spelling, or retrain with the category."


def _stuck(before: Floats, now: Floats, chance: float) -> Iterator[tuple[int, str]]:
    old, new = before[CHANGE], now[CHANGE]
    for i in np.flatnonzero(share_rose(new, old, LEAST_FACTOR, chance)).tolist():
        found = f"repeats its last value in {1 - new[i, 1]:.1%} of rows, up from {1 - old[i, 1]:.1%}"
        yield i, f"{found}. Check for a stuck sensor or a default value, and send a hole in its place."


def _shifted(before: Floats, now: Floats, chance: float, measure: int) -> Iterator[tuple[int, str]]:
    old, new = before[measure], now[measure]
    is_large = abs(new[:, 1] - old[:, 1]) > LEAST_SHIFT * deviations(old)
    for i in np.flatnonzero(is_large & mean_moved(old, new, chance)).tolist():
        was, is_now = old[i, 1], new[i, 1]
        if measure == LOG_LEVEL:
            was, is_now = (np.copysign(np.expm1(abs(mean)), mean) for mean in (was, is_now))
        name = "mean" if measure == LEVEL else "typical value"
        yield i, f"has drifted: its {name} went {_from_to(was, is_now)}. Check its units and its source."


def _spread(before: Floats, now: Floats, chance: float) -> Iterator[tuple[int, str]]:
    """Steps are also short where rows are sorted, so the standard deviation must agree."""
    old, new, was, is_now = before[STEP], now[STEP], deviations(before[LEVEL]), deviations(now[LEVEL])
    is_large = np.maximum(old[:, 1], new[:, 1]) > LEAST_FACTOR * np.minimum(old[:, 1], new[:, 1])
    is_large &= np.where(
        new[:, 1] > old[:, 1], is_now > LEAST_FACTOR**0.5 * was, was > LEAST_FACTOR**0.5 * is_now
    )
    for i in np.flatnonzero(is_large & mean_moved(old, new, chance)).tolist():
        found = f"its mean step between rows went {_from_to(old[i, 1], new[i, 1])}"
        yield i, f"has changed its spread: {found}. Check its units and its source."


def _remixed(layout: Layout, baseline: Floats, latest: Floats) -> Iterator[tuple[int, str]]:
    for i, rule in enumerate(layout.rules):
        if not rule.categories:
            continue
        old, new = layout.categories(baseline, i), layout.categories(latest, i)
        gains, chance = abs(new[:, 1] - old[:, 1]), OTHER_CHANCE / (2 * len(layout.codes))
        large = np.flatnonzero(gains > LEAST_SHARE_GAIN)
        moved = share_rose(old[large], new[large], 1, chance) | share_rose(new[large], old[large], 1, chance)
        if moved.any():
            k = large[moved][gains[large[moved]].argmax()]
            found = f"the share of {rule.categories[k]!r} went from {old[k, 1]:.1%} to {new[k, 1]:.1%}"
            yield i, f"has drifted: {found}. Check whether the rows come from somewhere new."


def doubt_alerts(task: str, before: Floats, now: Floats) -> list[Alert]:
    """From the tallies of the risk, or of a regressor's std."""
    if not _error_rose(task, before, now):
        return []
    found = f"The expected error rose from {error_text(task, before[1])} to {error_text(task, now[1])}"
    return [
        _alert("expected_error", f"{found}. Mend any columns with alerts, or review more of the answers.")
    ]


def label_alerts(task: str, before: Floats, now: Floats) -> list[Alert]:
    """A risk is a promise that labels can break. Other models are held to their first labels."""
    count, error, _ = now[ERROR]
    found = f"The error on {count:,.0f} labelled rows is {error_text(task, error)}"
    if task != "classification":
        text = f"{found}, up from {error_text(task, before[ERROR, 1])}. Retrain on recent rows."
        return [_alert("observed_error", text)] if _error_rose(task, before[ERROR], now[ERROR]) else []
    risk = now[RISK, 1]
    if not (_is_worse(task, risk, error) and errors_exceed(error, risk, count, OTHER_CHANCE)):
        return []
    advice = "Do not rely on the risk until you calibrate or retrain on recent rows."
    return [_alert("observed_error", f"{found}, but their mean risk is {risk:.1%}. {advice}")]


def _error_rose(task: str, before: Floats, now: Floats) -> bool:
    return _is_worse(task, before[1], now[1]) and bool(mean_moved(before, now, OTHER_CHANCE))


def _is_worse(task: str, before: float, now: float) -> bool:
    return now > max(LEAST_ERROR_FACTOR * before, 0 if task == "regression" else before + LEAST_ERROR_GAIN)


def error_text(task: str, error: float) -> str:
    return f"{error:.3g}" if task == "regression" else f"{error:.1%}"


def _from_to(before: float, now: float) -> str:
    """With enough digits to tell them apart."""
    digits = next((n for n in range(2, 16) if f"{before:.{n}g}" != f"{now:.{n}g}"), 15) + 2
    return f"from {before:.{digits}g} to {now:.{digits}g}"


def _alert(kind: str, text: str, column: Any = None) -> Alert:
    return {"kind": kind, "column": column, "text": text}
