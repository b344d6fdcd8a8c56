"""One fitted linear model of scikit-learn's -> Linear."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from .._runtime.types import Floats
from ..inputs.schema import Inputs
from ..scorers.head import ABOVE_ZERO, Link, Rule
from ..scorers.linear import Linear, squared_loss_slope
from .refusals import Unsupported
from .steps import is_a

# By name, since the bases are private. Whatever derives from one of them scores coef_ . x + intercept_.
BASES = ("LinearModel", "LinearClassifierMixin", "BaseSGD")


def is_linear(estimator: Any) -> bool:
    return is_a(estimator, *BASES)


def read_linear(estimator: Any, inputs: Inputs) -> Linear:
    name, coefficients = type(estimator).__name__, estimator.coef_
    weights = np.array(coefficients.toarray() if hasattr(coefficients, "toarray") else coefficients, float)
    weights = weights.reshape(-1, estimator.n_features_in_)
    is_detector = not hasattr(estimator, "intercept_")
    biases = np.zeros(len(weights)) + (-estimator.offset_ if is_detector else estimator.intercept_)
    classes = np.array(estimator.classes_) if is_classifier(estimator) else np.empty(0)
    n_classes = len(classes)
    if len(weights) != (n_classes if n_classes > 2 else 1) or n_classes == 1:
        raise Unsupported(f"This {name} does not give each row one label or value", "Fit one for each")
    sign = -1 if n_classes == 2 else 1
    scheme = "one_class" if is_detector else {0: "regression", 2: "pairs"}.get(n_classes, "rest")
    # A score of 0 goes to the first of two classes, and is an inlier.
    rules = {"pairs": Rule("score_threshold", 1, ABOVE_ZERO), "rest": Rule("largest")}
    class_weight = getattr(estimator, "class_weight", None) if n_classes else None
    by_label = class_weight if isinstance(class_weight, dict) else {}
    return Linear(
        inputs=inputs,
        scheme=scheme,
        classes=classes,
        class_weights=np.array([by_label.get(label, 1) for label in classes.tolist()], float),
        hides_balance=isinstance(class_weight, str),
        rule=rules.get(scheme, Rule()),
        link=_link(estimator, weights, biases) if hasattr(estimator, "predict_proba") else Link(),
        sign=sign,
        slope=slope_of_loss(estimator),
        weights=sign * weights,
        biases=sign * biases + (ABOVE_ZERO if is_detector else 0),
        found=(name,),
    )


def slope_of_loss(estimator: Any) -> float:
    """0 where the loss gives its scores no scale, as an unregularised hinge does not."""
    loss, n_classes = getattr(estimator, "loss", None), len(getattr(estimator, "classes_", ()))
    if loss in ("squared_hinge", "modified_huber"):
        return squared_loss_slope(n_classes)
    is_least_squares = loss == "squared_error" or is_a(estimator, "RidgeClassifier", "RidgeClassifierCV")
    return squared_loss_slope(n_classes, is_hinged=False) if is_least_squares else 0.0


def _link(estimator: Any, weights: Floats, biases: Floats) -> Link:
    count = len(weights)
    if getattr(estimator, "loss", None) == "modified_huber":
        return Link("isotonic", curves=(((-1.0, 1.0), (0.0, 1.0)),) * count)
    # Whether it is one softmax or a sigmoid for each class depends on the solver and the version: ask it.
    wanted = np.linspace(1, -1, count)
    row = np.linalg.lstsq(weights, wanted - biases)[0]
    scores = weights @ row + biases
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about feature names
        theirs = estimator.predict_proba(row[np.newaxis])[0, -count:]
    with np.errstate(all="ignore"):
        sigmoids = 1 / (1 + np.exp(-scores))
        softmax = np.exp(scores - np.logaddexp.reduce(scores if count > 1 else [scores[0], -scores[0]]))
        sigmoids /= sigmoids.sum() if count > 1 else 1
    if abs(theirs - sigmoids).max() <= abs(theirs - softmax).max():
        return Link("sigmoid", (-1.0,) * count, (0.0,) * count)
    return Link("temperature", (1.0,), (0.0,))
