"""The variants of a user's model that are evaluated. Only this file takes a model apart."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .._types import Array, Floats
from ..adaptation import adapt
from ..inputs import Feature, Inputs, abridged
from ..machine import Link, Rule
from ..model import AdaptedModel
from ..options import settle_groups
from ..recipe import Recipe
from ..reference import Data, feature_means, mean_filled
from ..strategies import Predictor, positive_class


def as_model(model: Any, data: Any = None) -> AdaptedModel:
    return model if isinstance(model, AdaptedModel) else adapt(model)


def column_groups(model: AdaptedModel, groups: Mapping[Any, Any] | None) -> dict[Any, list[int]]:
    """The positions of each group's columns. Without `groups`, the model's own, if any."""
    settled = model._options.groups if groups is None else settle_groups(groups, model._inputs)
    for name, columns in settled:
        if not columns:
            raise ValueError(f"The group {name!r} has no columns.")
    return {name: list(columns) for name, columns in settled}


def single_columns(model: AdaptedModel) -> dict[Any, list[int]]:
    """Each column that reaches the model, as a group of its own."""
    return {model._inputs.keys[i]: [i] for i in np.flatnonzero(model._inputs.used).tolist()}


def positive_position(model: AdaptedModel, pos_label: Any) -> int | None:
    """Which of two labels is the one that is accepted; None unless there are two."""
    labels = model._predictor.labels
    if labels is None or len(labels) != 2:
        if pos_label is not None:
            raise ValueError("pos_label is for models with two classes.")
        return None
    if pos_label is None:
        return positive_class(labels, model._predictor.recipe.machine.rule)
    if pos_label not in labels.tolist():
        raise ValueError(f"pos_label must be one of {abridged(labels.tolist())}, not {pos_label!r}.")
    return int(labels.tolist().index(pos_label))


def on_features(model: AdaptedModel, strategy: str, *, bare: bool = False) -> AdaptedModel:
    """The model without the steps in front, so that it takes rows such as its support vectors.

    A `bare` one has nothing behind the SVM either: its scores are one for each bias, with no threshold.
    """
    recipe = model._predictor.recipe
    features = model._inputs.features
    inputs = replace(
        Inputs.plain(len(features)),
        features=tuple(Feature(i, mean=f.mean, variance=f.variance) for i, f in enumerate(features)),
    )
    machine = replace(recipe.machine, inputs=inputs)
    options = replace(recipe.options, strategy=strategy, groups=())
    if bare:
        rule = Rule("largest" if machine.scheme == "rest" else "vote")
        machine = replace(machine, rule=rule, link=Link(), shows_votes=False)
        options = replace(options, false_positive_rate=None)
    return AdaptedModel(Predictor(Recipe(machine, options, recipe.data)))


def refitting(model: AdaptedModel, numbers: Floats, targets: Array) -> AdaptedModel:
    """The model that answers each mask by training again on these rows."""
    predictor = model._predictor
    rows = mean_filled(predictor.encoder.features(numbers), feature_means(model._inputs, predictor.reference))
    classes = predictor.classes
    if absent := np.delete(classes, targets if len(classes) else []).tolist():
        raise ValueError(
            f"The training set has no row of the class {abridged(absent)}. It needs every class."
        )
    options = replace(predictor.options, strategy="retrain")
    return AdaptedModel(
        Predictor(Recipe(predictor.recipe.machine, options, Data(rows, targets.astype(float))))
    )
