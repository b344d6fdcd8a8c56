"""The source's own error rate, as the slope that turns its margins into log odds."""

from __future__ import annotations

import numpy as np

from .._runtime.types import Floats, Indices
from ..scorers._scorer import Scorer
from ..scorers.head import Source
from .picture import Reference, softmax

SLOPES = 1e-6, 1e3
# Margins of no known scale, such as an unregularised hinge's: the slope is this over the root of their usual
# lead. A wider lead means an easier task, but far from in proportion.
UNSCALED_SLOPE = 0.75
# Where terms outnumber documents, a penalty leaves new documents about half of the margins that they deserve.
MANY_TERMS = 2000
RAREST = 1e-3  # of the shares that are guessed
GOLDEN = (5**0.5 - 1) / 2


def margins_of(source: Source, scorer: Scorer, rows: Floats) -> Floats:
    return np.concatenate([source.margins(scorer.scores(rows[some])) for some in source.chunks(len(rows))])


def matched_slope(source: Source, scorer: Scorer, labelled: Reference) -> float:
    """That under which the labelled rows, each left out, expect their errors and half of one more."""
    margins = margins_of(source, scorer, labelled.rows) - labelled.advantages
    labels, weights = margins.argmax(axis=1), labelled.weights / labelled.weights.sum()
    error = weights @ (labels != labelled.classes) + 0.5 / len(labels)
    low, high = SLOPES
    for _ in range(20):
        slope = float(np.sqrt(low * high))
        beliefs = softmax(slope * margins + source.offsets)[np.arange(len(labels)), labels]
        low, high = (slope, high) if 1 - weights @ beliefs > error else (low, slope)
    return slope


def guessed_slope(source: Source, margins: Floats) -> float:
    """For want of labelled rows."""
    if source.known_slope or source.n_classes < 2:
        n_terms = source.is_sparse * len(source.inputs.features)
        return (source.known_slope or 1.0) * (1 + n_terms / (n_terms + MANY_TERMS))
    lead = np.diff(np.sort(margins, axis=1)[:, -2:]).mean()
    return float(np.clip(UNSCALED_SLOPE / np.sqrt(lead + 1e-100), *SLOPES))


def guessed_shares(source: Source, margins: Floats, slope: float) -> Floats:
    """Of the classes, from rows of independent columns: halfway between two estimates.

    Weights that cancel in real rows do not in these, so a count favours the classes with large weights. The
    other estimate takes one spread for all classes' margins.
    """
    logits = slope * (margins - margins.mean(axis=1, keepdims=True))
    variance = 2 * logits.var(axis=0).sum() / max(source.n_classes - 1, 1)  # of the gap between two classes
    at_mean = softmax(logits.mean(axis=0) / np.sqrt(1 + np.pi / 8 * variance) + source.offsets)
    shares = np.sqrt(at_mean * softmax(logits + source.offsets).mean(axis=0)) + RAREST
    return np.asarray(shares / shares.sum())


def drawn_classes(source: Source, margins: Floats, slope: float) -> Indices:
    """From the source's probabilities: its own labels would hide how the classes overlap.

    Rows of like margins take evenly spread chances, so that the classes come out in their shares.
    """
    ends = softmax(slope * margins + source.offsets).cumsum(axis=1)
    ranks = np.lexsort((margins.max(axis=1), margins.argmax(axis=1))).argsort()
    return np.asarray((ends[:, :-1] < np.c_[(ranks + 0.5) * GOLDEN % 1]).sum(axis=1))
