"""The variants of a user's model that are evaluated. It is an SVM, or any classifier in a `Wrapped`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..adaptation import adapt
from ..inputs.schema import Feature, Inputs, abridged
from ..model import AdaptedModel
from ..options import settle_groups
from ..predictor import Predictor, positive_class
from ..scorers.machine import Link, Rule
from ..wrapped import Wrapped


def as_model(model: Any, train: Any = None) -> AdaptedModel:
    """A source that cannot be adapted without data gets the training set, if there is one."""
    if isinstance(model, AdaptedModel):
        return model
    try:
        return adapt(model)
    except ValueError as refusal:
        if "data=" not in str(refusal):
            raise
        if train is None:
            raise ValueError(f"{refusal} Here, give the result of rtbe.adapt(source, data=(X, y)).") from None
    return adapt(model, data=train)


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
    predictor = model._predictor
    labels = predictor.labels
    if labels is None or len(labels) != 2:
        if pos_label is not None:
            raise ValueError("pos_label is for models with two classes.")
        return None
    if pos_label is None:
        source = predictor._source if isinstance(predictor, Wrapped) else predictor.recipe.machine
        return positive_class(labels, source.rule)
    if pos_label not in labels.tolist():
        raise ValueError(f"pos_label must be one of {abridged(labels.tolist())}, not {pos_label!r}.")
    return int(labels.tolist().index(pos_label))


def on_features(model: AdaptedModel, strategy: str, *, bare: bool = False) -> AdaptedModel:
    """The model without the steps in front, so that it takes rows such as its support vectors.

    A `bare` one has no threshold behind it either, and an SVM's scores are then one for each bias.
    """
    predictor, inputs = model._predictor, plain_inputs(model._inputs)
    options = replace(predictor.options, strategy=strategy, groups=())
    if bare:
        options = replace(options, false_positive_rate=None)
    if isinstance(predictor, Wrapped):
        source, _, features, classes = predictor._arguments
        return AdaptedModel(Wrapped(replace(source, inputs=inputs), options, features, classes))
    machine = replace(predictor.recipe.machine, inputs=inputs)
    if bare:
        rule = Rule("largest" if machine.scheme == "rest" else "vote")
        machine = replace(machine, rule=rule, link=Link(), shows_votes=False)
    return AdaptedModel(Predictor(replace(predictor.recipe, machine=machine, options=options)))


def plain_inputs(inputs: Inputs) -> Inputs:
    """A column for each feature, which keeps what a scaler recorded of it."""
    features = tuple(Feature(i, mean=f.mean, variance=f.variance) for i, f in enumerate(inputs.features))
    return replace(Inputs.plain(len(features)), features=features)
