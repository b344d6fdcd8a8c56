"""One mixture for all the outputs that have the same features, so that they complete a row alike."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from .._runtime.types import Array
from ..options import Options
from ..predictor import Predictor
from ..recipe import Recipe
from ..scorers.linear import Linear
from ..sources.stand_ins import row_count
from ..strategies.catalogue import AVERAGING
from ..strategies.reference import Data
from ..strategies.sampled import SHARED


def sharing(recipes: list[Recipe]) -> list[Recipe]:
    kinds = [repr((recipe.source.inputs.columns, recipe.source.inputs.features)) for recipe in recipes]
    mixtures = {
        kind: _mixture([recipe for recipe, own in zip(recipes, kinds, strict=True) if own == kind])
        for kind in set(kinds)
    }
    return [replace(recipe, fitted=mixtures[kind]) for recipe, kind in zip(recipes, kinds, strict=True)]


def _mixture(recipes: list[Recipe]) -> dict[str, Array]:
    """That of a regression on the data, else on all the outputs' own rows: it knows no classes."""
    first, inputs = recipes[0], recipes[0].source.inputs
    if first.options.strategy not in AVERAGING or any(recipe.source.is_sparse for recipe in recipes):
        return {}
    if first.rows is not None:
        rows = first.rows.rows
    else:
        count = 4 * row_count(len(inputs.features)) // len(recipes) + 1
        rows = np.unique(np.concatenate([recipe.source.own_rows(count) for recipe in recipes]), axis=0)
    if not len(rows):
        return {}
    flat = Linear(
        inputs=inputs,
        scheme="regression",
        classes=np.empty(0),
        class_weights=np.empty(0),
        weights=np.zeros((1, rows.shape[1])),
        biases=np.zeros(1),
    )
    recipe = Recipe(flat, Options(strategy="average", loss="squared"), Data(rows, np.full(len(rows), np.nan)))
    return {SHARED + name: array for name, array in Predictor(recipe).recipe.fitted.items()}
