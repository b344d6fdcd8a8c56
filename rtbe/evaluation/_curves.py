"""How well a risk foretells errors. A row is answered when its risk is at most the threshold."""

from __future__ import annotations

import warnings
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import UndefinedMetricWarning

from .._runtime.checks import check_count
from .._runtime.types import Array, Flags, Floats, Indices
from ..risk.selection import certified_threshold


class OperatingPoint(NamedTuple):
    """The result of `risk_threshold`.

    Attributes
    ----------
    threshold : float
        The highest risk to answer at.
    coverage : float
        The share of the rows that it answers.
    error_rate : float
        The share of those that are wrong.
    """

    threshold: float
    coverage: float
    error_rate: float


def mret_curve(wrong: Any, risk: Any) -> tuple[Floats, Floats, Floats]:
    """Return the meta-recognition error trade-off: equation 10 of Bendale and Boult.

    Parameters
    ----------
    wrong : array-like of bool, of shape (n,)
        Whether each answer was wrong.
    risk : array-like of shape (n,)
        Any number that should be higher for the wrong ones.

    Returns
    -------
    mrfar : ndarray
        The share of wrong answers whose risk is at most the threshold. It rises from 0 to 1.
    mrmdr : ndarray
        The share of right answers whose risk is above it. It falls from 1 to 0.
    thresholds : ndarray
        Minus infinity, then each distinct risk, rising. With no wrong answers `mrfar` is NaN, and with no
        right ones `mrmdr` is; both come with a warning.
    """
    n_wrong, n_right, thresholds = _answered(wrong, risk)
    if not n_wrong[-1] or not n_right[-1]:
        warnings.warn(
            "An MRET curve needs both right and wrong answers.", UndefinedMetricWarning, stacklevel=2
        )
    return n_wrong / (n_wrong[-1] or np.nan), 1 - n_right / (n_right[-1] or np.nan), thresholds


def mret_area(wrong: Any, risk: Any) -> float:
    """Return the area under `mret_curve`, which says how well a risk finds the errors.

    Parameters
    ----------
    wrong : array-like of bool, of shape (n,)
        Whether each answer was wrong.
    risk : array-like of shape (n,)
        Any number that should be higher for the wrong ones.

    Returns
    -------
    float
        One minus the AUROC: 0 is perfect, and 0.5 is chance.
    """
    mrfar, mrmdr, _ = mret_curve(wrong, risk)
    return float(np.trapezoid(mrmdr, mrfar))


def risk_threshold(
    wrong: Any, risk: Any, error_rate: float, *, confidence: float | None = None
) -> OperatingPoint:
    """Return the highest threshold at which at most `error_rate` of the answered rows are wrong.

    Parameters
    ----------
    wrong : array-like of bool, of shape (n,)
        Whether each answer was wrong.
    risk : array-like of shape (n,)
        Any number that should be higher for the wrong ones.
    error_rate : float
        The most that the rows with ``risk <= threshold`` may err.
    confidence : float, optional
        Without it, the rate is that of these rows, and other rows exceed it about half the time. With one
        such as 0.9, the threshold is lower, and holds for new rows like these that often.

    Returns
    -------
    OperatingPoint
        Where there is no such threshold it is minus infinity, which answers no row, and the error rate is
        NaN.

    Examples
    --------
    >>> from rtbe.evaluation import risk_threshold
    >>> risk_threshold([False, False, False, True], [0.01, 0.02, 0.1, 0.4], error_rate=0.05)
    OperatingPoint(threshold=0.1, coverage=0.75, error_rate=0.0)
    """
    check_error_rate(error_rate)
    n_wrong, n_right, thresholds = _answered(wrong, risk)
    counts = n_wrong + n_right
    rates = n_wrong / np.maximum(counts, 1)
    if confidence is None:
        last = np.flatnonzero(rates <= error_rate)[-1]
    else:
        last = thresholds.searchsorted(certified_threshold(*_checked(wrong, risk), error_rate, confidence))
    return OperatingPoint(
        float(thresholds[last]), float(counts[last] / counts[-1]), float(rates[last]) if last else np.nan
    )


def reliability_curve(wrong: Any, risk: Any, *, n_bins: int = 10) -> tuple[Floats, Floats, Indices]:
    """Compare the stated risk with the observed error rate, in bins of rising risk.

    Parameters
    ----------
    wrong : array-like of bool, of shape (n,)
        Whether each answer was wrong.
    risk : array-like of shape (n,)
        The stated probability that each was wrong.
    n_bins : int, default 10
        How many equally full bins to make. Equal risks share a bin, so there may be fewer.

    Returns
    -------
    stated : ndarray
        Each bin's mean risk.
    observed : ndarray
        The share of its answers that were wrong.
    counts : ndarray
        How many answers it holds.
    """
    check_count("n_bins", n_bins, 1)
    wrong, risk = _checked(wrong, risk)
    if risk.min() < 0 or risk.max() > 1:
        raise ValueError(f"risk must be probabilities, but it runs from {risk.min():g} to {risk.max():g}.")
    n_lower = np.searchsorted(np.sort(risk), risk)
    _, bins, counts = np.unique(
        n_lower * min(n_bins, len(risk)) // len(risk), return_inverse=True, return_counts=True
    )
    return np.bincount(bins, risk) / counts, np.bincount(bins, wrong) / counts, counts


def calibration_error(stated: Floats, observed: Floats, counts: Indices) -> float:
    """The mean gap in a reliability curve."""
    return float(np.average(abs(stated - observed), weights=counts))


def check_error_rate(error_rate: float) -> None:
    if not isinstance(error_rate, Real) or not 0 <= error_rate <= 1:
        raise ValueError(f"error_rate must be a number from 0 to 1, such as 0.01 for 1%, not {error_rate!r}.")


def _answered(wrong: Any, risk: Any) -> tuple[Array, Array, Floats]:
    """How many wrong and right rows each threshold answers, and the thresholds."""
    wrong, risk = _checked(wrong, risk)
    levels, level = np.unique(risk, return_inverse=True)
    n_wrong, n_right = (np.cumsum(np.bincount(level + 1, flags)) for flags in (wrong, ~wrong))
    return n_wrong, n_right, np.concatenate([[-np.inf], levels])


def _checked(wrong: Any, risk: Any) -> tuple[Flags, Floats]:
    wrong, risk = np.asarray(wrong), np.asarray(risk, float)
    if wrong.ndim != 1 or wrong.shape != risk.shape or not len(wrong):
        raise ValueError(
            f"wrong and risk must hold one value for each of one or more rows, but their shapes are "
            f"{wrong.shape} and {risk.shape}."
        )
    if wrong.dtype != bool and not np.isin(wrong, (0, 1)).all():
        raise ValueError("wrong must hold booleans, such as predicted != y. It comes first, then risk.")
    if not np.isfinite(risk).all():
        raise ValueError("risk must be finite, but it holds NaN or infinity.")
    return wrong.astype(bool), risk
