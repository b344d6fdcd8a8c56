"""How steeply an SVM's margins turn into probabilities, judged from its support vectors alone.

The constants minimise the log loss over eighteen models at once; docs/risk.md has their calibration.
"""

from __future__ import annotations

import math

import numpy as np

from ..scorers._kernel import Kernel
from ..scorers.machine import Machine

SAMPLE_ROWS = 256
SAMPLE_SCORES = 1 << 22


def hinge_loss(machine: Machine, kernel: Kernel) -> float:
    """How far, on average, support vectors fall short of their margin: a sign that the classes overlap."""
    if machine.n_classes < 2 or not len(machine.support_vectors):
        return 0.0
    count = min(SAMPLE_ROWS, len(machine.support_vectors), SAMPLE_SCORES // len(machine.biases))
    rows = np.linspace(0, len(machine.support_vectors) - 1, count).astype(np.intp)
    own, (positive, negative) = machine.support_classes[rows, np.newaxis], machine.output_classes.T
    sides = np.where(own == positive, 1, np.where((own == negative) | (negative < 0), -1, 0))
    with np.errstate(all="ignore"):  # the scores of a damaged model may overflow
        scores = kernel.scores(machine.support_vectors[rows]) + machine.biases
        margins = np.where(sides != 0, sides * scores, np.inf).min(axis=1)
    return float(np.nan_to_num(1 - margins).clip(0, 3).mean())


def default_slope(n_classes: int, hinge: float) -> float:
    """Of the softmax over margins, for a source with no probabilities of its own."""
    return (1.5 if n_classes == 2 else 3.5) * math.exp(-0.8 * hinge)


def completed_slope(hinge: float) -> float:
    """The same beside the conditional strategy's likelihoods, when all the variance is unknown."""
    return 0.68 * math.exp(-0.45 * hinge)


def likelihood_trust(n_classes: int, from_data: bool) -> float:
    """The weight of those likelihoods.

    It is less for two classes, whose support vectors all line one boundary. It is also less with data,
    whose classes overlap less than support vectors do, and so give larger ratios.
    """
    return (2.3 if n_classes == 2 else 3.6) * (0.7 if from_data else 1)
