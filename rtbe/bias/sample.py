"""The rows that biases and masks' risks are estimated on: the user's data, or else the support vectors."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._runtime.types import Floats, Indices
from ..inputs.schema import Inputs
from ..scorers.head import Source

LOSSES = ("zero_one", "absolute", "squared")


class Sample(NamedTuple):
    rows: Floats
    classes: Indices  # zeros where there are no classes
    weights: Floats  # in the loss, from class weights and priors
    is_support: bool


class LossTerms(NamedTuple):
    """The terms of equation 7: which sample rows judge which output, sorted by output."""

    outputs: Indices
    rows: Indices
    positions: Indices  # in the result of Kernel.own_scores
    targets: Floats
    weights: Floats


def make_sample(
    source: Source, rows: Floats, classes: Indices, priors: Floats | None, is_support: bool
) -> Sample:
    weights = row_weights(classes, source.class_weights, priors) if source.n_classes else np.ones(len(rows))
    return Sample(rows, classes, weights, is_support)


def row_weights(classes: Indices, class_weights: Floats, priors: Floats | None) -> Floats:
    """Each row's weight in a loss. Priors set each class's share, whatever its number of rows."""
    if priors is not None:
        counts = np.bincount(classes, minlength=len(priors))
        class_weights = class_weights * priors * len(classes) / np.maximum(counts, 1)
    return class_weights[classes]


def classifier_terms(source: Source, sample: Sample) -> LossTerms:
    """Support vectors judge the outputs that they have weight in; data, those that concern its class."""
    (positive, negative), machine = source.output_classes.T, source.machine
    if machine and sample.is_support:
        positions = np.flatnonzero(machine.weights)
        layers, rows = np.unravel_index(positions, machine.weights.shape)
        segments = np.repeat(np.arange(len(machine.segment_sizes)), machine.segment_sizes)
        outputs = machine.segment_outputs[segments[rows], layers]
    else:
        label = np.arange(source.n_classes)[:, np.newaxis]
        concerns = (label == positive) | (label == negative) | (negative < 0)
        by_class = np.nonzero(concerns)[1].reshape(source.n_classes, -1)
        outputs = by_class[sample.classes].ravel()
        rows = positions = np.repeat(np.arange(len(sample.rows)), by_class.shape[1])
    order = np.flatnonzero(sample.weights[rows] > 0)
    order = order[np.argsort(outputs[order], kind="stable")]
    outputs, rows = outputs[order], rows[order]
    targets = np.where(sample.classes[rows] == positive[outputs], 1.0, -1.0)
    return LossTerms(outputs, rows, positions[order], targets, sample.weights[rows])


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


def feature_means(inputs: Inputs, sample: Sample) -> Floats:
    """The mean of the data; without data the scaler's, else the support vectors'."""
    means: Floats = sample.rows.sum(axis=0) / max(len(sample.rows), 1)
    if not sample.is_support:
        return means
    recorded = np.array([feature.mean for feature in inputs.features])
    return np.where(np.isfinite(recorded), recorded, means)
