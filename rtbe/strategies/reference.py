"""The rows that biases, completions and risks are estimated on: the support vectors, or the user's data."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._runtime.types import Floats, Indices
from ..inputs.schema import Inputs
from ..scorers.head import Source

LOSSES = ("zero_one", "absolute", "squared")


class Data(NamedTuple):
    """The user's rows as features, with NaN in their holes."""

    rows: Floats
    targets: Floats  # class indices, or values for regression; NaN where there are none

    @property
    def is_labelled(self) -> bool:
        return not np.isnan(self.targets).all()


class Reference(NamedTuple):
    rows: Floats
    classes: Indices  # zeros where there are no classes
    weights: Floats  # in the loss, from class weights and priors
    is_support: bool


class LossTerms(NamedTuple):
    """The terms of equation 7: which reference rows judge which output, sorted by output."""

    outputs: Indices
    rows: Indices
    positions: Indices  # in the result of Kernel.own_scores
    targets: Floats
    weights: Floats


def make_reference(
    source: Source, rows: Floats, classes: Indices, priors: Floats | None, is_support: bool
) -> Reference:
    weights = row_weights(classes, source.class_weights, priors) if source.n_classes else np.ones(len(rows))
    return Reference(rows, classes, weights, is_support)


def row_weights(classes: Indices, class_weights: Floats, priors: Floats | None) -> Floats:
    """Each row's weight in a loss. Priors set each class's share, whatever its number of rows."""
    if priors is not None:
        counts = np.bincount(classes, minlength=len(priors))
        class_weights = class_weights * priors * len(classes) / np.maximum(counts, 1)
    return class_weights[classes]


def classifier_terms(source: Source, reference: Reference) -> LossTerms:
    """Support vectors judge the outputs that they have weight in; data, those that concern its class."""
    (positive, negative), machine = source.output_classes.T, source.machine
    if machine and reference.is_support:
        positions = np.flatnonzero(machine.weights)
        layers, rows = np.unravel_index(positions, machine.weights.shape)
        segments = np.repeat(np.arange(len(machine.segment_sizes)), machine.segment_sizes)
        outputs = machine.segment_outputs[segments[rows], layers]
    else:
        label = np.arange(source.n_classes)[:, np.newaxis]
        concerns = (label == positive) | (label == negative) | (negative < 0)
        by_class = np.nonzero(concerns)[1].reshape(source.n_classes, -1)
        outputs = by_class[reference.classes].ravel()
        rows = positions = np.repeat(np.arange(len(reference.rows)), by_class.shape[1])
    order = np.flatnonzero(reference.weights[rows] > 0)
    order = order[np.argsort(outputs[order], kind="stable")]
    outputs, rows = outputs[order], rows[order]
    targets = np.where(reference.classes[rows] == positive[outputs], 1.0, -1.0)
    return LossTerms(outputs, rows, positions[order], targets, reference.weights[rows])


def value_terms(targets: Floats) -> LossTerms:
    """For regression and one-class models every row judges the one output."""
    rows = np.arange(len(targets))
    return LossTerms(np.zeros_like(rows), rows, rows, targets, np.ones(len(rows)))


def loss_unit(terms: LossTerms, loss: str) -> float:
    """The loss of the best constant for each output, which makes a risk independent of units."""
    if loss == "zero_one":
        return 1.0
    total = np.zeros(())
    cuts = np.flatnonzero(np.diff(terms.outputs)) + 1
    for targets, weights in zip(np.split(terms.targets, cuts), np.split(terms.weights, cuts), strict=True):
        if not len(targets):
            return 0.0
        if loss == "squared":
            total += weights @ (targets - np.average(targets, weights=weights)) ** 2
        else:
            total += weights @ abs(
                targets - np.quantile(targets, 0.5, weights=weights, method="inverted_cdf")
            )
    return float(total / terms.weights.sum())


def feature_means(inputs: Inputs, reference: Reference) -> Floats:
    """The mean of the data; without data the scaler's, else the support vectors'."""
    means: Floats = reference.rows.sum(axis=0) / max(len(reference.rows), 1)
    if not reference.is_support:
        return means
    recorded = np.array([feature.mean for feature in inputs.features])
    return np.where(np.isfinite(recorded), recorded, means)


def mean_filled(features: Floats, fallback: Floats) -> Floats:
    """Fill each hole with its column's mean, or with `fallback` where the column is empty."""
    holes = np.isnan(features)
    counts = len(features) - holes.sum(axis=0)
    means = np.where(counts > 0, np.nansum(features, axis=0) / np.maximum(counts, 1), fallback)
    return np.where(holes, means, features)
