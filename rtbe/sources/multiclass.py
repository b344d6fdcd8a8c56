"""Two-class SVMs side by side as one machine: each brings two segments and one output."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._runtime.types import Array, Indices
from ..scorers.head import Link, Rule
from ..scorers.machine import Machine


def are_alike(parts: Sequence[Machine]) -> bool:
    return len({(p.kernel, p.degree, p.coef0, p.link.kind) for p in parts}) == 1


def joined(parts: Sequence[Machine], classes: Array, is_rest: bool, rule: Rule) -> Machine:
    """Of alike parts with the same features: one for each class against the rest, or for each pair."""
    first = parts[0]
    direction = -1 if is_rest else 1  # each part is positive for its own first class, which is "the rest"
    sides = (
        [(-1, i) for i in range(len(classes))]
        if is_rest
        else zip(*np.triu_indices(len(classes), 1), strict=True)
    )
    labels = np.concatenate(
        [np.array(side)[part.support_classes] for side, part in zip(sides, parts, strict=True)]
    )
    link = Link()
    if is_rest and first.link.kind == "coupled":
        link = Link(
            "coupled_rest", tuple(p.link.slopes[0] for p in parts), tuple(p.link.offsets[0] for p in parts)
        )
    machine = replace(
        first,
        scheme="rest" if is_rest else "pairs",
        support_vectors=np.concatenate([part.support_vectors for part in parts]),
        weights=direction * np.concatenate([part.weights for part in parts], axis=1),
        biases=direction * np.concatenate([part.biases for part in parts]),
        segment_sizes=np.concatenate([part.segment_sizes for part in parts]),
        segment_outputs=np.repeat(np.arange(len(parts)), 2)[:, np.newaxis],
        segment_gammas=np.concatenate([part.segment_gammas for part in parts]),
        classes=classes,
        support_classes=np.maximum(labels, 0).astype(np.intp),
        class_weights=np.ones(len(classes)),
        # Against the rest each SVM has every row; in pairs, each row is in one SVM for each other class.
        n_training_rows=sum(part.n_training_rows for part in parts) // (len(classes) - (not is_rest)),
        rule=rule,
        link=link,
        sign=-direction,
        shows_votes=not is_rest,
    )
    return replace(machine, support_classes=_name_the_rest(machine, labels)) if is_rest else machine


def _name_the_rest(machine: Machine, labels: Indices) -> Indices:
    """Classes for the support vectors known only as "not this class" (-1).

    Most are a support vector of their own class too. The others get the model's best other guess.
    """
    vectors = machine.support_vectors
    known = {vector.tobytes(): label for vector, label in zip(vectors, labels, strict=True) if label >= 0}
    excluded = np.repeat(machine.segment_outputs[:, 0], machine.segment_sizes)
    named = np.where(labels >= 0, labels, [known.get(vector.tobytes(), -1) for vector in vectors])
    unnamed = np.flatnonzero((labels < 0) & ((named < 0) | (named == excluded)))
    machine.check_scores(None, "float64")
    scorer = machine.make_scorer("float64")
    for start in range(0, len(unnamed), 256):
        rows = unnamed[start : start + 256]
        scores = scorer.scores(vectors[rows])
        scores[np.arange(len(rows)), excluded[rows]] = -np.inf
        named[rows] = scores.argmax(axis=1)
    return named.astype(np.intp)
