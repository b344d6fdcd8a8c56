"""What a classifier was trained to be good at, which is what it should be judged by."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._runtime.types import Array, Floats
from ..model import AdaptedModel, predictor_of
from ..scorers.black_box import BlackBox
from ..sources.steps import objects_in


class Goal(NamedTuple):
    """A metric, and how much the accuracy on each class counts in it."""

    metric: str
    weights: Floats


def goal_of(model: AdaptedModel, estimator: Any, targets: Array) -> Goal | None:
    """None where every row counts alike. `estimator` is the source, if the user gave it."""
    predictor = predictor_of(model)
    classes, priors = predictor.classes, predictor.options.prior_shares
    if not len(classes):
        return None
    shares = np.bincount(targets, minlength=len(classes)) / len(targets)
    weights, is_balanced = _class_weights(model, estimator, shares)
    if priors is None and np.ptp(weights) == 0:
        return None
    weights = weights * (shares if priors is None else priors)
    if (is_balanced and priors is None) or np.allclose(weights, weights[0]):
        return Goal("balanced_accuracy", np.ones(len(classes)))
    return Goal("weighted_accuracy", weights) if weights @ shares else None


def _class_weights(model: AdaptedModel, estimator: Any, shares: Floats) -> tuple[Floats, bool]:
    """The weight of a row of each class in training, and whether those made the classes equal."""
    source = predictor_of(model).source
    if np.ptp(weights := source.class_weights):
        # "balanced" weights are the inverses of the classes' sizes, relative to the mean size.
        return weights, bool(weights.all() and np.isclose(np.mean(1 / weights), 1))
    # Not every source's weights are kept when it is adapted.
    for part in objects_in(source.estimator if isinstance(source, BlackBox) else estimator):
        given = getattr(part, "class_weight", None) if hasattr(part, "n_features_in_") else None
        if isinstance(given, str):
            return 1 / np.where(shares > 0, shares, np.inf), True
        if isinstance(given, dict):
            return np.array([given.get(label, 1) for label in source.classes.tolist()], float), False
    return weights, False
