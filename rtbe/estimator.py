"""The scikit-learn face: fit a classifier, then adapt it."""

from __future__ import annotations

from typing import Any, Self

from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.svm import SVC
from sklearn.utils import Tags, get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from ._runtime.types import Array, Floats
from .adaptation import adapt
from .inputs.rows import holds_cells, is_frame
from .inputs.sets import as_numbers
from .model import AdaptedModel
from .options import DEFAULT_CACHE_BYTES
from .sources.training import fit_with_holes


class RTBEClassifier(MetaEstimatorMixin, ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Fit a classifier and adapt it to missing features, for pipelines and cross-validation.

    An estimator that takes holes, or has an imputer, is fitted on the rows as they are. For any other, each
    hole is filled with a draw given the row's other columns and its class.

    Parameters
    ----------
    estimator : classifier, default SVC()
        Cloned and fitted. Wrap a fitted one in ``FrozenEstimator`` to keep it as it is.
    use_data : bool
        Pass the training rows to `adapt` as `data`. Classifiers other than SVMs need that, and
        `false_positive_rate` turns it on.
    strategy, loss, missing_values, groups, priors, learned_missing, false_positive_rate
        As in `rtbe.adapt`.
    dtype, n_jobs, cache_bytes
        The same.

    Attributes
    ----------
    estimator_ : the fitted classifier
    model_ : AdaptedModel
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        strategy: str = "auto",
        loss: str = "auto",
        missing_values: Any = None,
        groups: Any = None,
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
        self.groups = groups
        self.use_data = use_data
        self.priors = priors
        self.learned_missing = learned_missing
        self.false_positive_rate = false_positive_rate
        self.dtype = dtype
        self.n_jobs = n_jobs
        self.cache_bytes = cache_bytes

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = get_tags(self._template()).input_tags.sparse
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        """Fit a clone of the estimator, and adapt it."""
        if is_frame(X):
            X, y = validate_data(self, X, y, skip_check_array=True)
            y = column_or_1d(y, warn=True)
        else:
            X = as_numbers(X, self.missing_values) if holds_cells(X) else X
            X, y = validate_data(self, X, y, accept_sparse="csr", ensure_all_finite=False)
        check_classification_targets(y)
        names = getattr(self, "feature_names_in_", None)
        self.estimator_ = fit_with_holes(self._template(), X, y, names, self.missing_values)
        options = self.get_params(deep=False)
        del options["estimator"]
        keeps_data = options.pop("use_data") or self.false_positive_rate is not None
        self.model_ = adapt(self.estimator_, data=(X, y) if keeps_data else None, **options)
        self.classes_ = self.model_.classes_
        return self

    def predict(self, X: Any) -> Array:
        """Return each row's label."""
        return self._model().predict(self._checked(X))

    def decision_function(self, X: Any) -> Floats:
        """Return the scores, in the estimator's shape and signs."""
        return self._model().decision_function(self._checked(X))

    def predict_proba(self, X: Any) -> Floats:
        """Return each class's probability."""
        return self._model().predict_proba(self._checked(X))

    def risk(self, X: Any) -> Floats:
        """Return the probability that each row's label is wrong."""
        return self._model().risk(self._checked(X))

    def mask_risk(self, X: Any) -> Floats:
        """Return how much each row's set of holes harms the model (equation 8)."""
        return self._model().mask_risk(self._checked(X))

    def _template(self) -> Any:
        return SVC() if self.estimator is None else self.estimator

    def _model(self) -> AdaptedModel:
        check_is_fitted(self)
        return self.model_

    def _checked(self, X: Any) -> Any:
        """The model reads the rows. Plain arrays first get the errors that scikit-learn's users expect."""
        if is_frame(X) or holds_cells(X):
            return X
        return validate_data(self, X, reset=False, accept_sparse="csr", ensure_all_finite=False)
