"""A fitted estimator with several outputs -> one estimator for each."""

from __future__ import annotations

import copy
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier, is_regressor
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.pipeline import Pipeline

from .._runtime.types import Array, Floats
from ..scorers.black_box import BlackBox
from ..scorers.composite import Composite
from ..scorers.head import Source
from ..scorers.linear import Linear
from .estimators import unwrap
from .linear import is_linear
from .steps import is_stock
from .trees.reading import count_targets


class Split(NamedTuple):
    estimators: list[Any]
    is_multilabel: bool = False
    regressor: Any = None  # the last step, if it gives all the targets at once


class OneValue(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """One column of a fitted regressor's values. Pickles name this class: it must keep its name and place."""

    def __init__(self, regressor: Any, output: int) -> None:
        self.regressor, self.output = regressor, output
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(regressor, name):
                setattr(self, name, getattr(regressor, name))

    def fit(self, X: Any, y: Any) -> Self:
        raise ValueError("One of a regressor's several outputs cannot be trained again by itself.")

    def predict(self, X: Any) -> Floats:
        return np.asarray(self.regressor.predict(X))[:, self.output]


class OneLabel(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """One column of a fitted classifier's labels. Pickles name this class too."""

    def __init__(self, classifier: Any, output: int) -> None:
        self.classifier, self.output = classifier, output
        self.classes_ = classifier.classes_[output] if isinstance(classifier.classes_, list) else np.arange(2)
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(classifier, name):
                setattr(self, name, getattr(classifier, name))

    def fit(self, X: Any, y: Any) -> Self:
        raise ValueError("One of a classifier's several outputs cannot be trained again by itself.")

    def predict(self, X: Any) -> Array:
        return np.asarray(self.classifier.predict(X))[:, self.output]

    def predict_proba(self, X: Any) -> Floats:
        if isinstance(shares := self.classifier.predict_proba(X), list):
            return np.asarray(shares[self.output])
        return np.column_stack([1 - shares[:, self.output], shares[:, self.output]])


def split_outputs(estimator: Any, y: Any) -> Split | None:
    """None if it has one output. The width of `data`'s `y` counts for a regressor that does not tell."""
    if isinstance(estimator, Pipeline):
        *steps, (name, last) = estimator.steps
        split = split_outputs(last, y)
        return split and split._replace(
            estimators=[type(estimator)([*steps, (name, e)]) for e in split.estimators]
        )
    if (inner := unwrap(estimator)) is not None:
        return split_outputs(inner, y)
    is_multilabel = isinstance(estimator, OneVsRestClassifier) and getattr(estimator, "multilabel_", False)
    if is_multilabel or isinstance(estimator, MultiOutputRegressor | MultiOutputClassifier):
        for label, member in enumerate(members := getattr(estimator, "estimators_", [])):
            if is_multilabel and not is_classifier(member):
                raise ValueError(
                    f"Label {label} of this OneVsRestClassifier was the same in every training row, so it "
                    "has no model. Fit it without that label."
                )
        return Split(list(members), is_multilabel) if members else None
    if (count := count_targets(estimator)) > 1 and is_classifier(estimator):
        return Split([OneLabel(estimator, i) for i in range(count)], not isinstance(estimator.classes_, list))
    if not isinstance(estimator, BaseEstimator) or not is_regressor(estimator):
        return None
    if is_linear(estimator) and len(shape := np.shape(getattr(estimator, "coef_", ()))) == 2 and shape[0] > 1:
        return Split([_one_row(estimator, output) for output in range(shape[0])], regressor=estimator)
    n_targets = np.shape(y)[1] if np.ndim(y) == 2 else count
    count = getattr(estimator, "n_outputs_", None) or len(getattr(estimator, "order_", ())) or n_targets
    is_known_single = is_linear(estimator) or hasattr(estimator, "support_vectors_")
    if count == 1 or is_known_single:
        return None
    return Split([OneValue(estimator, i) for i in range(count)], regressor=estimator)


def siblings(last: Source, split: Split, y: Any) -> list[Source] | None:
    """Every output's source from that of the last, where they differ only in a row of weights or a column."""
    if split.regressor is None:
        return None
    if isinstance(last, BlackBox):
        regressor = copy.deepcopy(split.regressor)  # so that fitting the source again changes nothing here
        whole, ends = _ending_in(last.estimator, regressor), (split_outputs(regressor, y) or split).estimators
        return [
            replace(last, estimator=_ending_in(last.estimator, end), whole=whole, target=target)
            for target, end in enumerate(ends)
        ]
    end = last.parts[-1] if isinstance(last, Composite) else last
    if not isinstance(end, Linear) or not is_stock(split.regressor):  # a subclass may differ in any target
        return None
    weights = np.array(split.regressor.coef_, float)
    biases = np.zeros(len(weights)) + split.regressor.intercept_
    sources: list[Source] = []
    for row, bias in zip(weights[:, np.newaxis], biases[:, np.newaxis], strict=True):
        own = replace(end, weights=row, biases=bias)
        sources.append(replace(last, parts=(*last.parts[:-1], own)) if isinstance(last, Composite) else own)
    return sources


def _ending_in(estimator: Any, end: Any) -> Any:
    if not isinstance(estimator, Pipeline):
        return end
    *steps, (name, last) = estimator.steps
    return type(estimator)([*steps, (name, _ending_in(last, end))])


def _one_row(estimator: Any, output: int) -> Any:
    own = copy.copy(estimator)
    own.coef_ = estimator.coef_[output]
    own.intercept_ = np.broadcast_to(estimator.intercept_, len(estimator.coef_))[output]
    return own
