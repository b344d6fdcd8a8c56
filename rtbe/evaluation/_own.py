"""The baseline that every user has: the source as it is, with its own imputer."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._runtime.types import Array, Floats
from ..inputs.containers import Container
from ..inputs.labels import class_indices
from ..inputs.schema import Inputs
from ..inputs.sets import Data, mean_filled
from ..model import AdaptedModel, predictor_of
from ..predictor import Predictor
from ..recipe import Recipe
from ..scorers.black_box import BlackBox
from ..sources.opaque import outline
from ._baselines import UNKNOWN, Answered, Baseline, answer

PROBE_ROWS = 4


def estimator_among(source: Any, model: Any) -> Any:
    """The estimator to call for "own": the user's `source`, or else their `model` if it is not adapted."""
    if source is None:
        return model if hasattr(model, "predict") and not isinstance(model, AdaptedModel) else None
    if isinstance(source, AdaptedModel) or not hasattr(source, "predict"):
        raise TypeError(f"source must be the estimator that was adapted, not {type(source).__name__}.")
    return source


def own_imputer(model: AdaptedModel, numbers: Floats, estimator: Any = None) -> Baseline:
    """Raises ValueError if the source does not take a hole in every column.

    A model that rtbe took apart has kept only constant fills. For any other it takes the user's `estimator`.
    """
    recipe = predictor_of(model).recipe
    source, inputs = recipe.source, recipe.source.inputs
    if isinstance(source, BlackBox):
        return _probed(partial(_called, source.estimator, source.container, source.labels), inputs, numbers)
    data = recipe.data
    if (own := source.with_own_holes(range(len(inputs.columns)))) is not source:
        source, inputs, data = own, own.inputs, None
    if not all(feature.has_fill for feature in inputs.features):
        if estimator is None:
            raise ValueError(
                '"own" needs a source that puts a constant in every hole, as SimpleImputer does. If yours '
                "has another imputer, pass it as source=."
            )
        plain, blanks = Container.like(None, inputs), outline(estimator)[0].blanks
        columns = tuple(cells._replace(blank=blanks.get(i, np.nan)) for i, cells in enumerate(plain.columns))
        call = partial(_called, estimator, replace(plain, columns=columns), predictor_of(model).labels)
        return _probed(call, inputs, numbers)
    # No hole is left for a strategy to see.
    source = replace(source, inputs=inputs.with_learned(range(len(inputs.columns))))
    options = replace(recipe.options, strategy="zero", false_positive_rate=None)
    data = data and Data(mean_filled(data.rows, source.origin), data.targets)
    return partial(answer, AdaptedModel(Predictor(Recipe(source, options, data))))


def _probed(baseline: Baseline, inputs: Inputs, numbers: Floats) -> Baseline:
    try:
        baseline(np.where(inputs.used, np.nan, numbers[:PROBE_ROWS]))
    except Exception as error:  # a user's class may raise anything
        raise ValueError(
            f'"own" needs a source that takes holes, and this one raised {error!r:.200}.'
        ) from None
    return baseline


def _called(estimator: Any, container: Container, labels: Array | None, numbers: Floats) -> Answered:
    predicted = np.ravel(estimator.predict(container.table(numbers)))
    if labels is None:
        return Answered(predicted)
    has_them = hasattr(estimator, "predict_proba") and np.array_equal(
        getattr(estimator, "classes_", ()), labels
    )
    probabilities = (lambda: estimator.predict_proba(container.table(numbers))) if has_them else None
    return Answered(class_indices(predicted, labels).astype(np.int32), UNKNOWN, probabilities)
