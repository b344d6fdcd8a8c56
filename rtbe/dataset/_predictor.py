"""The sigmoid regression from moments to average precision."""

from __future__ import annotations

import json
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any, Self

import numpy as np
from scipy.optimize import least_squares
from scipy.special import expit
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted, validate_data

from .._runtime.types import Floats
from ._moments import Moments

# Keeps the weights finite and unique: semi_global and path_cost often add up to 1.
PENALTY = 1e-4


class PerformancePredictor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Predicts average precision as ``sigmoid(coef_ @ v + intercept_)``, fitted by least squares.

    Parameters
    ----------
    moments : name or sequence of names, optional
        The fields of `Moments` that make up ``v``. `X` then holds all four in their order, as a list of
        `Moments` does, or is a frame with columns of these names. By default ``v`` is every column
        of `X`, whatever it holds.

    Attributes
    ----------
    coef_ : ndarray
        A weight for each entry of ``v``.
    intercept_ : float
        The constant term.

    Examples
    --------
    >>> from rtbe.dataset import Moments, PerformancePredictor
    >>> tasks = [Moments(local, 0.2, 0.8, 1.0) for local in (0.2, 0.5, 0.8)]
    >>> predictor = PerformancePredictor("local").fit(tasks, [0.2, 0.5, 0.8])
    >>> predictor.predict([Moments(0.7, 0.2, 0.8, 1.0)]).round(1)
    array([0.7])
    """

    def __init__(self, moments: str | Sequence[str] | None = None) -> None:
        self.moments = moments

    @classmethod
    def default(cls) -> Self:
        """The predictor behind ``predicted_ap``: AP where 10% of the test rows are positive.

        Returns
        -------
        PerformancePredictor
            Fitted, for the moments of `similarity` with its default detector and one vector for each item.
        """
        shipped = _shipped()
        predictor = cls(tuple(shipped["moments"]))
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
        X, y = validate_data(self, X, y, dtype=float, multi_output=True, y_numeric=True)
        if y.min() < 0 or y.max() > 1:
            raise ValueError(
                f"y must be within [0, 1], got {y.min()} to {y.max()}. Divide percentages by 100."
            )
        self._columns = self._find_columns()
        chosen, target = X[:, self._columns], _mean_over_classifiers(y)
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
        check_is_fitted(self)
        X = validate_data(self, X, dtype=float, reset=False)
        predicted: Floats = expit(X[:, self._columns] @ self.coef_ + self.intercept_)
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

    def _find_columns(self) -> list[int]:
        if self.moments is None:
            return list(range(self.n_features_in_))
        wanted = [self.moments] if isinstance(self.moments, str) else list(self.moments)
        if not set(wanted) <= set(Moments._fields):
            raise ValueError(f"moments must be among {Moments._fields}, got {self.moments!r}.")
        names = list(getattr(self, "feature_names_in_", Moments._fields))
        if len(names) != self.n_features_in_ or not set(wanted) <= set(names):
            raise ValueError(
                f"Cannot find {wanted} in the {self.n_features_in_} columns of X. Pass all of "
                f"{Moments._fields} in this order, or a frame with these names, or moments=None."
            )
        return [names.index(name) for name in wanted]


def error_band(predicted_ap: float, n_positives: int) -> tuple[float, float]:
    """Where 90% of measured APs fell, on data sets that the default predictor was not fitted to."""
    band = [band for band in _shipped()["bands"] if n_positives >= band["fewest_positives"]][-1]
    low, high = (predicted_ap + np.interp(predicted_ap, band["at"], band[side]) for side in ("low", "high"))
    return max(float(low), 0.0), min(float(high), 1.0)


def _mean_over_classifiers(y: Any) -> Floats:
    mean: Floats = np.asarray(y, float).reshape(len(y), -1).mean(axis=1)
    return mean


@cache
def _shipped() -> Any:
    """What `python -m bench.moments_fit` wrote."""
    return json.loads((files("rtbe.dataset") / "default_predictor.json").read_text())
