"""The source's own error rate, as the slope that turns its margins into log odds."""

from __future__ import annotations

import numpy as np

from .._runtime.types import Flags, Floats, Indices
from ..scorers._scorer import Scorer
from ..scorers.head import Source
from ..scorers.linear import squared_loss_slope
from .picture import Reference, softmax

SLOPES = 1e-6, 1e3
# Margins of no known scale, such as an unregularised hinge's: the slope is this over the root of their usual
# lead. A wider lead means an easier task, but far from in proportion.
UNSCALED_SLOPE = 0.75
# Where terms outnumber documents, a penalty leaves new documents about half of the margins that they deserve.
MANY_TERMS = 2000
RAREST = 1e-3  # of the shares that are guessed
# A class's share must have moved so far to be followed further: more than those of training are off by.
CLEAR_MOVE, EM_ROUNDS = 0.1, 100
RARE = 0.05  # a rarer class stays: any floor under its probabilities would pass for a boundless move
GOLDEN = (5**0.5 - 1) / 2


def margins_of(source: Source, scorer: Scorer, rows: Floats) -> Floats:
    return np.concatenate([source.margins(scorer.scores(rows[some])) for some in source.chunks(len(rows))])


def matched_slope(source: Source, scorer: Scorer, labelled: Reference) -> float:
    """That under which the labelled rows, each left out, expect their errors and half of one more."""
    margins = margins_of(source, scorer, labelled.rows) - labelled.advantages
    weights = labelled.weights / labelled.weights.sum()
    return _slope_for(
        weights @ (margins.argmax(axis=1) != labelled.classes), margins, weights, source.offsets
    )


def is_squared_hinge(source: Source) -> bool:
    """Of two classes, and not shrunk by a penalty on thousands of terms."""
    return source.n_classes == 2 and source.slope == squared_loss_slope(2) and not source.is_sparse


def hinge_slope(margins: Floats) -> float:
    """A squared hinge's score estimates 2p - 1. A fixed slope would leave its surest rows 7% of doubt."""
    error = np.mean((1 - margins.max(axis=1)).clip(0)) / 2
    return _slope_for(error, margins, np.full(len(margins), 1 / len(margins)), np.zeros(2))


def _slope_for(error: float, margins: Floats, weights: Floats, offsets: Floats) -> float:
    labels, error = margins.argmax(axis=1), error + 0.5 / len(margins)
    low, high = SLOPES
    for _ in range(20):
        slope = float(np.sqrt(low * high))
        beliefs = softmax(slope * margins + offsets)[np.arange(len(labels)), labels]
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


def moved_shares(logits: Floats, trained: Floats) -> Floats:
    """The log of each class's share in these rows over that in training; zeros unless one has clearly moved.

    The source's probabilities follow a move only part of the way. `likeliest_moves` goes the rest, but it
    would also magnify any small error in those probabilities.
    """
    noise = 2 * np.sqrt(trained * (1 - trained) / len(logits))
    if (abs(softmax(logits).mean(axis=0) - trained) > CLEAR_MOVE + noise).any():
        return likeliest_moves(logits, trained, stay=trained < RARE)
    return np.zeros(len(trained))


def likeliest_moves(logits: Floats, trained: Floats, stay: Flags | bool = False) -> Floats:
    """The same, by Saerens, Latinne and Decaestecker's EM."""
    chances, moves = softmax(logits), np.ones(len(trained))
    for _ in range(EM_ROUNDS):
        counts = moves * ((1 / (chances @ moves)) @ chances)
        moves = np.where(stay, 1, (counts + 1) / (len(logits) + len(trained)) / trained)
    return np.log(moves)


def drawn_classes(source: Source, margins: Floats, slope: float) -> Indices:
    """From the source's probabilities: its own labels would hide how the classes overlap.

    Rows of like margins take evenly spread chances, so that the classes come out in their shares.
    """
    ends = softmax(slope * margins + source.offsets).cumsum(axis=1)
    ranks = np.lexsort((margins.max(axis=1), margins.argmax(axis=1))).argsort()
    return np.asarray((ends[:, :-1] < np.c_[(ranks + 0.5) * GOLDEN % 1]).sum(axis=1))
