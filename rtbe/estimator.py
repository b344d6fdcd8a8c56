"""The scikit-learn face: fit an estimator, then adapt it."""

from __future__ import annotations

from typing import Any, ClassVar, Self

from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, RegressorMixin
from sklearn.svm import SVC, SVR
from sklearn.utils import Tags, check_array, get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from ._runtime.types import Array, Floats
from .adaptation import adapt
from .inputs.grids import is_grid
from .inputs.rows import holds_cells, is_frame
from .inputs.sets import as_numbers, whole_table
from .model import AdaptedModel
from .options import DEFAULT_CACHE_BYTES
from .training import fit_with_holes


class _Adapting(MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """What the two estimators share. Every parameter but `estimator` and `use_data` is one of `adapt`."""

    estimator: Any
    missing_values: Any
    _default: ClassVar[type]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = get_tags(self._template()).input_tags.sparse
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        """Fit a clone of the estimator, and adapt it.

        Parameters
        ----------
        X : array-like or frame
            The training rows. They may have holes.
        y : array-like of shape (n_rows,)
            Their labels or values.

        Returns
        -------
        self
            With ``estimator_`` and ``model_`` set.
        """
        X, y = whole_table(X, y)
        if is_frame(X):
            X, y = validate_data(self, X, y, skip_check_array=True)
            y = column_or_1d(y, warn=True)
        else:
            X = as_numbers(X, self.missing_values) if holds_cells(X) else X
            X, y = validate_data(self, X, y, accept_sparse="csr", ensure_all_finite=False)
        y = self._targets(y)
        names = getattr(self, "feature_names_in_", None)
        self.estimator_ = fit_with_holes(self._template(), X, y, names, self.missing_values)
        options = self.get_params(deep=False)
        del options["estimator"]
        keeps_data = options.pop("use_data") or options.get("false_positive_rate") is not None
        self.model_ = adapt(self.estimator_, data=(X, y) if keeps_data else None, **options)
        if hasattr(self.model_, "classes_"):
            self.classes_ = self.model_.classes_
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Score the model on labelled rows.

        Parameters
        ----------
        X : array-like, frame or list of dicts
            The rows. NaN or None marks a hole.
        y : array-like
            Their labels or values.
        sample_weight : array-like of shape (n_rows,), optional
            How much each row counts.

        Returns
        -------
        float
            The accuracy, or R² for regression.
        """
        return self._model().score(self._checked(X), y, sample_weight)

    def mask_risk(self, X: Any) -> Floats:
        """Return how much each row's set of holes harms the model: equation 8 of Bendale and Boult.

        Parameters
        ----------
        X : array-like, frame or list of dicts
            The rows. NaN or None marks a hole.

        Returns
        -------
        ndarray of shape (n_rows,)
            From 0, with nothing missing, to 1, with nothing present.
        """
        return self._model().mask_risk(self._checked(X))

    def _targets(self, y: Any) -> Any:
        raise NotImplementedError

    def _template(self) -> Any:
        return self._default() if self.estimator is None else self.estimator

    def _model(self) -> AdaptedModel:
        check_is_fitted(self)
        return self.model_

    def _checked(self, X: Any) -> Any:
        """The model reads the rows. Plain arrays first get the errors that scikit-learn's users expect."""
        if is_frame(X) or holds_cells(X) or is_grid(X):
            return X
        return validate_data(self, X, reset=False, accept_sparse="csr", ensure_all_finite=False)


class RTBEClassifier(ClassifierMixin, _Adapting):  # type: ignore[misc]
    """Fit a classifier and adapt it, as one scikit-learn estimator, for pipelines and cross-validation.

    An estimator that takes holes, or has an imputer, is fitted on the rows as they are. For any other, each
    hole is filled with a draw given the row's other columns and its class.

    Parameters
    ----------
    estimator : classifier, default SVC()
        Cloned and fitted. Wrap a fitted one in ``FrozenEstimator`` to keep it as it is.
    use_data : bool, default False
        Pass the training rows to `adapt` as ``data``. A classifier that rtbe calls needs that, and
        `false_positive_rate` turns it on.
    strategy, loss, missing_values, absent, groups, costs, learned_missing, dtype, n_jobs, cache_bytes
        As in `rtbe.adapt`.
    priors, false_positive_rate
        As in `rtbe.adapt`.

    Attributes
    ----------
    estimator_ : classifier
        The fitted clone.
    model_ : AdaptedModel
        The adapted model, with all its methods.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.svm import SVC
    >>> import rtbe
    >>> X, y = load_iris(return_X_y=True)
    >>> X[::2, 0] = float("nan")
    >>> rtbe.RTBEClassifier(SVC(C=10)).fit(X, y).predict([[5.1, None, 1.4, None]])
    array([0])
    """

    _default, score = SVC, _Adapting.score  # the mixin's would take a raster's labels for several outputs
    learned_missing, absent, costs = "auto", "error", None  # for pickles from before these existed

    def __init__(
        self,
        estimator: Any = None,
        *,
        strategy: str = "auto",
        loss: str = "auto",
        missing_values: Any = None,
        absent: str = "error",
        groups: Any = None,
        costs: Any = None,
        use_data: bool = False,
        priors: Any = None,
        learned_missing: Any = "auto",
        false_positive_rate: float | None = None,
        dtype: Any = "float64",
        n_jobs: int = 1,
        cache_bytes: int = DEFAULT_CACHE_BYTES,
    ) -> None:
        self.estimator = estimator
        self.strategy = strategy
        self.loss = loss
        self.missing_values = missing_values
        self.absent = absent
        self.groups = groups
        self.costs = costs
        self.use_data = use_data
        self.priors = priors
        self.learned_missing = learned_missing
        self.false_positive_rate = false_positive_rate
        self.dtype = dtype
        self.n_jobs = n_jobs
        self.cache_bytes = cache_bytes

    def predict(self, X: Any) -> Array:
        """Return each row's label.

        Parameters
        ----------
        X : array-like, frame or list of dicts
            The rows. NaN or None marks a hole.

        Returns
        -------
        ndarray of shape (n_rows,)
            In the type of the training labels.
        """
        return self._model().predict(self._checked(X))

    def decision_function(self, X: Any) -> Floats:
        """Return each row's scores.

        Parameters
        ----------
        X : array-like, frame or list of dicts
            The rows. NaN or None marks a hole.

        Returns
        -------
        ndarray
            In the shape and signs of the estimator's own scores.
        """
        return self._model().decision_function(self._checked(X))

    def predict_proba(self, X: Any) -> Floats:
        """Return each class's probability.

        Parameters
        ----------
        X : array-like, frame or list of dicts
            The rows. NaN or None marks a hole.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            In the order of `classes_`.
        """
        return self._model().predict_proba(self._checked(X))

    def risk(self, X: Any) -> Floats:
        """Return how likely each label from `predict` is to be wrong.

        Parameters
        ----------
        X : array-like, frame or list of dicts
            The rows. NaN or None marks a hole.

        Returns
        -------
        ndarray of shape (n_rows,)
            The probability that each label is wrong.
        """
        return self._model().risk(self._checked(X))

    def _targets(self, y: Any) -> Any:
        check_classification_targets(y)
        return y


class RTBERegressor(RegressorMixin, _Adapting):  # type: ignore[misc]
    """Fit a regressor and adapt it, as `RTBEClassifier` does a classifier.

    Parameters
    ----------
    estimator : regressor, default SVR()
        Cloned and fitted. Wrap a fitted one in ``FrozenEstimator`` to keep it as it is.
    use_data : bool, default False
        Pass the training rows to `adapt` as ``data``. A regressor that rtbe calls needs that.
    strategy, loss, missing_values, absent, groups, costs, learned_missing, dtype, n_jobs, cache_bytes
        As in `rtbe.adapt`.

    Attributes
    ----------
    estimator_ : regressor
        The fitted clone.
    model_ : AdaptedModel
        The adapted model, with all its methods.
    """

    _default, score = SVR, _Adapting.score

    def __init__(
        self,
        estimator: Any = None,
        *,
        strategy: str = "auto",
        loss: str = "auto",
        missing_values: Any = None,
        absent: str = "error",
        groups: Any = None,
        costs: Any = None,
        use_data: bool = False,
        learned_missing: Any = "auto",
        dtype: Any = "float64",
        n_jobs: int = 1,
        cache_bytes: int = DEFAULT_CACHE_BYTES,
    ) -> None:
        self.estimator = estimator
        self.strategy = strategy
        self.loss = loss
        self.missing_values = missing_values
        self.absent = absent
        self.groups = groups
        self.costs = costs
        self.use_data = use_data
        self.learned_missing = learned_missing
        self.dtype = dtype
        self.n_jobs = n_jobs
        self.cache_bytes = cache_bytes

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Return each row's value.

        Parameters
        ----------
        X : array-like, frame or list of dicts
            The rows. NaN or None marks a hole.
        return_std : bool, default False
            Also return how far the holes may have moved each value from that of the
            complete row, as a standard deviation.

        Returns
        -------
        predicted : ndarray of shape (n_rows,)
            The values.
        std : ndarray of shape (n_rows,)
            Only with `return_std`.
        """
        model, rows = self._model(), self._checked(X)
        return model.predict(rows, return_std=True) if return_std else model.predict(rows)

    def _targets(self, y: Any) -> Any:
        return check_array(y, ensure_2d=False, dtype=float, input_name="y")
