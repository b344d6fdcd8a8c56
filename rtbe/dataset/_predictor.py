"""The sigmoid regression from moments to average precision."""

from __future__ import annotations

import json
import warnings
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any, Literal, Self

import numpy as np
from scipy.optimize import least_squares
from scipy.special import expit, logit
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted, validate_data

from .._runtime.types import Floats
from ._moments import ForestMoments, Moments

# Keeps the weights finite and unique: semi_global and path_cost often add up to 1.
PENALTY = 1e-4
EDGE = 1e-6  # how near a moment may come to 0 or 1 on the log scale


class PerformancePredictor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Predicts average precision as ``sigmoid(coef_ @ v + intercept_)``, fitted by least squares.

    Parameters
    ----------
    moments : name or sequence of names, optional
        The fields of `Moments` that make up ``v``. `X` then holds all four in their order, as a list of
        `Moments` does, or is a frame with columns of these names. By default ``v`` is every column
        of `X`, whatever it holds.
    scale : {"linear", "log"}
        With ``"log"``, ``v`` holds the logarithm of ``path_length`` and the log-odds of the other
        moments, which lie between 0 and 1. It needs `moments`.

    Attributes
    ----------
    coef_ : ndarray
        A weight for each entry of ``v``.
    intercept_ : float
        The constant term.
    similarity_ : {"forest", "mmi", "other"}
        Whose moments it was fitted to, as far as their type told. Any but the first refuses `ForestMoments`,
        unless it was fitted to bare numbers, which make this None.

    Examples
    --------
    >>> from rtbe.dataset import Moments, PerformancePredictor
    >>> tasks = [Moments(local, 0.2, 0.8, 1.0) for local in (0.2, 0.5, 0.8)]
    >>> predictor = PerformancePredictor("local", scale="log").fit(tasks, [0.2, 0.5, 0.8])
    >>> predictor.predict([Moments(0.7, 0.2, 0.8, 1.0)]).round(2)
    array([0.7])
    """

    scale: Literal["linear", "log"] = "linear"  # for pickles of the first release
    similarity_: str | None = "mmi"  # for pickles from when there was no other
    _for_forest: PerformancePredictor | None = None

    def __init__(
        self, moments: str | Sequence[str] | None = None, *, scale: Literal["linear", "log"] = "linear"
    ) -> None:
        self.moments = moments
        self.scale = scale

    @classmethod
    def default(cls) -> Self:
        """Predicts AP, where 10% of the test rows are positive, from the four moments alone.

        ``predicted_ap`` is more accurate, since it also rests on classifiers' scores.

        Returns
        -------
        PerformancePredictor
            Fitted, for the moments of `similarity` with its default detector and one vector for each item.
            It has a second set of weights, which it applies to `ForestMoments`.
        """
        predictor = cls._shipped("mmi")
        predictor._for_forest = cls._shipped("forest")
        return predictor

    @classmethod
    def _shipped(cls, similarity: str) -> Self:
        shipped = shipped_constants()[similarity]
        predictor = cls(Moments._fields, scale="log")
        predictor.similarity_ = similarity
        predictor.n_features_in_ = len(Moments._fields)
        predictor._columns = predictor._find_columns()
        predictor.coef_, predictor.intercept_ = np.array(shipped["coef"]), shipped["intercept"]
        return predictor

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to measured performance.

        Parameters
        ----------
        X : list of Moments, or array-like of shape (n_tasks, n_columns)
            The moments of each task, which is one class against the rest.
        y : array-like of shape (n_tasks,) or (n_tasks, n_classifiers)
            AP within [0, 1], of one classifier or of several. One curve is fitted to all of them.

        Returns
        -------
        PerformancePredictor
            This predictor.
        """
        self.similarity_, self._for_forest = _similarity_of(X), None
        X, y = validate_data(self, X, y, dtype=float, multi_output=True, y_numeric=True)
        if y.min() < 0 or y.max() > 1:
            raise ValueError(
                f"y must be within [0, 1], got {y.min()} to {y.max()}. Divide percentages by 100."
            )
        self._columns = self._find_columns()
        chosen, target = self._inputs(X), _mean_over_classifiers(y)
        centre = chosen.mean(axis=0)
        spread = np.where(np.ptp(chosen, axis=0) > 0, chosen.std(axis=0), 1)
        design = np.column_stack([(chosen - centre) / spread, np.ones(len(chosen))])
        penalty = PENALTY * np.eye(design.shape[1])

        def residuals(weights: Floats) -> Floats:
            return np.concatenate([expit(design @ weights) - target, penalty @ weights])

        def jacobian(weights: Floats) -> Floats:
            fitted = expit(design @ weights)
            return np.vstack([design * (fitted * (1 - fitted))[:, None], penalty])

        weights = least_squares(residuals, np.zeros(design.shape[1]), jacobian).x
        self.coef_ = weights[:-1] / spread
        self.intercept_ = float(weights[-1] - self.coef_ @ centre)
        return self

    def predict(self, X: Any) -> Floats:
        """Predict the AP of tasks from their moments.

        Parameters
        ----------
        X : list of Moments, or array-like of shape (n_tasks, n_columns)
            With the columns that `fit` got.

        Returns
        -------
        ndarray of shape (n_tasks,)
            Between 0 and 1.
        """
        check_is_fitted(self, "coef_")
        given = _similarity_of(X)
        if given == "forest" and self._for_forest:
            return self._for_forest.predict(X)
        self._check_similarity(given)
        X = validate_data(self, X, dtype=float, reset=False)
        predicted: Floats = expit(self._inputs(X) @ self.coef_ + self.intercept_)
        return predicted

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Compare the predictions with measured performance.

        Parameters
        ----------
        X : list of Moments, or array-like of shape (n_tasks, n_columns)
            With the columns that `fit` got.
        y : array-like of shape (n_tasks,) or (n_tasks, n_classifiers)
            Measured AP. Of several classifiers, the mean counts.
        sample_weight : array-like of shape (n_tasks,), optional
            How much each task counts.

        Returns
        -------
        float
            R^2, which is 1 for perfect predictions.
        """
        return float(r2_score(_mean_over_classifiers(y), self.predict(X), sample_weight=sample_weight))

    def _check_similarity(self, given: str | None) -> None:
        """Only `ForestMoments` are sure of their origin. Other input gets a warning where it may not fit."""
        if given == "forest" and self.similarity_ in ("mmi", "other"):
            raise ValueError(
                "These are moments of the forest similarity, and this predictor was fitted to another's. "
                "Fit it again, or pass similarity='mmi' to describe."
            )
        if (given, self.similarity_) == ("other", "forest"):
            doubt = (
                "the forest similarity, which describe and forest_similarity use, and these seem not to be"
            )
        elif (given, self.similarity_) == (None, "mmi"):
            doubt = (
                "K_MMI, which describe no longer uses by default. Pass a list of Moments to have that checked"
            )
        else:
            return
        warnings.warn(f"This predictor holds only for moments of {doubt}.", stacklevel=3)

    def _inputs(self, X: Floats) -> Floats:
        chosen: Floats = X[:, self._columns]
        if self.scale == "linear":
            return chosen
        for name, values in zip(self._wanted(), chosen.T, strict=True):
            is_share = name != "path_length"
            if (wrong := values[(values < -EDGE) | (is_share & (values > 1 + EDGE))]).size:
                raise ValueError(f"{name} cannot be {wrong[0]}. Pass the moments themselves, not their logs.")
            values[:] = logit(values.clip(EDGE, 1 - EDGE)) if is_share else np.log(values.clip(EDGE))
        return chosen

    def _wanted(self) -> list[str]:
        if self.moments is None:
            return []
        return [self.moments] if isinstance(self.moments, str) else list(self.moments)

    def _find_columns(self) -> list[int]:
        if self.scale not in ("linear", "log"):
            raise ValueError(f"scale must be 'linear' or 'log', got {self.scale!r}.")
        if self.moments is None:
            if self.scale == "log":
                raise ValueError(f"scale='log' needs the names of the moments, among {Moments._fields}.")
            return list(range(self.n_features_in_))
        wanted = self._wanted()
        if not set(wanted) <= set(Moments._fields):
            raise ValueError(f"moments must be among {Moments._fields}, got {self.moments!r}.")
        names = list(getattr(self, "feature_names_in_", Moments._fields))
        if len(names) != self.n_features_in_ or not set(wanted) <= set(names):
            raise ValueError(
                f"Cannot find {wanted} in the {self.n_features_in_} columns of X. Pass all of "
                f"{Moments._fields} in this order, or a frame with these names, or moments=None."
            )
        return [names.index(name) for name in wanted]


def _similarity_of(X: Any) -> str | None:
    rows = X if isinstance(X, list | tuple) else ()
    kinds = {isinstance(row, ForestMoments) for row in rows if isinstance(row, Moments)}
    if len(kinds) > 1:
        raise ValueError("X mixes moments of the forest similarity with others. Measure all tasks alike.")
    return None if not kinds else "forest" if kinds.pop() else "other"


def _mean_over_classifiers(y: Any) -> Floats:
    mean: Floats = np.asarray(y, float).reshape(len(y), -1).mean(axis=1)
    return mean


@cache
def shipped_constants() -> Any:
    """What `python -m bench.moments_fit` wrote."""
    return json.loads((files("rtbe.dataset") / "default_predictor.json").read_text())
