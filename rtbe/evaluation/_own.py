"""The baseline that every user has: the source as it is, with its own imputer."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from .._runtime.types import Array, Floats
from ..inputs.labels import class_indices
from ..model import AdaptedModel, predictor_of
from ..predictor import Predictor
from ..recipe import Recipe
from ..scorers.black_box import BlackBox
from ..strategies.reference import Data, mean_filled
from ._baselines import UNKNOWN, Baseline, answer

PROBE_ROWS = 4


def own_imputer(model: AdaptedModel, numbers: Floats) -> Baseline:
    """Raises ValueError if the source does not take a hole in every column."""
    recipe = predictor_of(model).recipe
    source, inputs = recipe.source, recipe.source.inputs
    if isinstance(source, BlackBox):
        try:
            _called(source, np.where(inputs.used, np.nan, numbers[:PROBE_ROWS]))
        except Exception as error:  # a user's class may raise anything
            raise ValueError(
                f'"own" needs a source that takes holes, and this one raised {error!r:.200}.'
            ) from None
        return partial(_called, source)
    if not all(feature.has_fill for feature in inputs.features):
        raise ValueError('"own" needs a source that puts a constant in every hole, as SimpleImputer does.')
    # No hole is left for a strategy to see.
    source = replace(source, inputs=inputs.with_learned(range(len(inputs.columns))))
    options = replace(recipe.options, strategy="zero", false_positive_rate=None)
    data = recipe.data and Data(mean_filled(recipe.data.rows, source.origin), recipe.data.targets)
    return partial(answer, AdaptedModel(Predictor(Recipe(source, options, data))))


def _called(box: BlackBox, numbers: Floats) -> tuple[Array, Floats]:
    labels = np.ravel(box.estimator.predict(box.container.table(numbers)))
    return (labels if box.labels is None else class_indices(labels, box.labels).astype(np.int32)), UNKNOWN
