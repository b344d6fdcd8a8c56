"""The variants of a user's model that are evaluated."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..adaptation import adapt
from ..inputs.schema import Feature, Inputs, abridged
from ..model import AdaptedModel, predictor_of
from ..options import settle_groups
from ..predictor import Predictor
from ..scorers.head import Link, Rule
from ..sources.refusals import NeedsData


def as_model(model: Any, train: Any = None) -> AdaptedModel:
    """A source that cannot be adapted without data gets the training set, if there is one."""
    if not isinstance(model, AdaptedModel):
        try:
            model = adapt(model)
        except NeedsData as refusal:
            if train is None:
                raise ValueError(
                    f"{refusal} Here, give the result of rtbe.adapt(source, data=(X, y))."
                ) from None
            model = adapt(model, data=train)
    adapted: AdaptedModel = model
    predictor_of(adapted, "evaluation").require("evaluation")
    return adapted


def column_groups(model: AdaptedModel, groups: Mapping[Any, Any] | None) -> dict[Any, list[int]]:
    """The positions of each group's columns. Without `groups`, the model's own, if any."""
    settled = (
        predictor_of(model).options.groups
        if groups is None
        else settle_groups(groups, predictor_of(model).inputs)
    )
    for name, columns in settled:
        if not columns:
            raise ValueError(f"The group {name!r} has no columns.")
    return {name: list(columns) for name, columns in settled}


def single_columns(model: AdaptedModel) -> dict[Any, list[int]]:
    """Each column that reaches the model, as a group of its own."""
    return {
        predictor_of(model).inputs.keys[i]: [i]
        for i in np.flatnonzero(predictor_of(model).inputs.used).tolist()
    }


def positive_position(model: AdaptedModel, pos_label: Any) -> int | None:
    """Which of two labels is the one that is accepted; None unless there are two."""
    predictor = predictor_of(model)
    labels = predictor.labels
    if labels is None or len(labels) != 2:
        if pos_label is not None:
            raise ValueError("pos_label is for models with two classes.")
        return None
    if pos_label is None:
        return predictor.recipe.source.positive_class
    if pos_label not in labels.tolist():
        raise ValueError(f"pos_label must be one of {abridged(labels.tolist())}, not {pos_label!r}.")
    return int(labels.tolist().index(pos_label))


def on_features(model: AdaptedModel, strategy: str, *, bare: bool = False) -> AdaptedModel:
    """The model without the steps in front, so that it takes rows such as its support vectors.

    A `bare` one has no threshold behind it either, and an SVM's scores are then one for each bias.
    """
    predictor, inputs = predictor_of(model), plain_inputs(predictor_of(model).inputs)
    rate = None if bare else predictor.options.false_positive_rate
    recipe = predictor.recipe.with_options(strategy=strategy, groups=(), costs=(), false_positive_rate=rate)
    source = replace(predictor.recipe.source, inputs=inputs, predicts_column=False)
    if bare and source.machine:
        rule = Rule("largest" if source.scheme == "rest" else "vote")
        source = replace(source, rule=rule, link=Link(), shows_votes=False)
    return AdaptedModel(Predictor(replace(recipe, source=source, held_out=None)))


def plain_inputs(inputs: Inputs) -> Inputs:
    """A column for each feature, which keeps what a scaler recorded of it."""
    features = tuple(Feature(i, mean=f.mean, variance=f.variance) for i, f in enumerate(inputs.features))
    return replace(Inputs.plain(len(features)), features=features, squares=inputs.squares)
