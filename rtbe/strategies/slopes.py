"""How steeply an SVM's margins turn into probabilities, judged from its support vectors alone.

The constants minimise the log loss over eighteen models at once; docs/risk.md has their calibration.
"""

from __future__ import annotations

import math

import numpy as np

from ..scorers._scorer import Scorer
from ..scorers.head import Source
from .reference import Reference

SAMPLE_ROWS = 256
SAMPLE_SCORES = 1 << 22


def hinge_loss(source: Source, scorer: Scorer, reference: Reference) -> float:
    """How far, on average, support vectors fall short of their margin: a sign that the classes overlap.

    Without a machine, the reference rows that do not clear the margin stand for them.
    """
    machine = source.machine
    rows, classes = (machine.support_vectors, machine.support_classes) if machine else reference[:2]
    if source.n_classes < 2 or not len(rows):
        return 0.0
    count = min(SAMPLE_ROWS * (1 if machine else 4), len(rows), SAMPLE_SCORES // source.n_outputs)
    sample = np.linspace(0, len(rows) - 1, count).astype(np.intp)
    sides = source.sides(classes[sample])
    with np.errstate(all="ignore"):  # the scores of a damaged model may overflow
        margins = np.where(sides != 0, sides * scorer.scores(rows[sample]), np.inf).min(axis=1)
    losses = np.nan_to_num(1 - (margins if machine else margins[margins < 1.001])).clip(0, 3)
    return float(losses.mean()) if len(losses) else 0.0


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
