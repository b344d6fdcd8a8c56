"""From a machine's support vectors, which are its hardest rows, to rows more like its whole training set."""

from __future__ import annotations

import math

import numpy as np

from .._runtime.types import Flags, Floats, Indices
from ..scorers.calculus import gradients
from ..scorers.head import Source
from ..scorers.machine import Machine
from ..strategies.population import MAX_SCORES, Population, inliers, outlier_share

FEW_VALUES = 16  # a feature with no more than these is discrete, and is not moved


def typical_rows(
    part: Source, most: int, seen: set[bytes], rng: np.random.Generator
) -> tuple[Floats, Indices | None]:
    """Rows, and their classes if known. They hold no more vectors than are not yet `seen`, since a mixture
    would take repeats for clusters.
    """
    if not (machine := part.machine):
        return part.own_rows(most), None
    vectors, classes = machine.support_vectors, machine.support_classes
    places = {vector.tobytes(): i for i, vector in enumerate(vectors)}
    fresh = np.array(sorted(i for key, i in places.items() if key not in seen), np.intp)
    seen.update(places)
    if not (count := min(most, len(fresh))):
        return vectors[:0], None
    if machine.scheme == "one_class":
        total = min(most, round(count / outlier_share(machine)))
        inside = inliers(machine, 2 * total, rng)[: total - math.ceil(total * outlier_share(machine))]
        return np.concatenate([rng.permutation(vectors[fresh])[: total - len(inside)], inside]), None
    weights, population = np.ones(len(fresh)), Population(machine)
    if machine.n_classes:
        weights = population.shares[classes[fresh]] / np.bincount(classes[fresh])[classes[fresh]]
    ends = np.cumsum(weights)
    chosen = fresh[np.searchsorted(ends[:-1], (np.arange(count) + 0.5) / count * ends[-1])]
    if machine.n_classes < 2:
        return vectors[chosen], None
    # The rows that are no support vectors lie deeper in their classes.
    rows, is_deep = vectors[chosen], rng.random(count) > population.support_shares[classes[chosen]]
    steps = _steps_inward(machine, rows, classes[chosen])
    return rows + np.c_[is_deep * abs(rng.standard_normal(count))] * steps, classes[chosen]


def _steps_inward(machine: Machine, rows: Floats, classes: Indices) -> Floats:
    """For each row, a step up its worst score, as long as the spread that the rows lack in that direction."""
    scorer, spreads = machine.make_scorer("float64"), rows.std(axis=0)
    slopes = np.zeros(rows.shape)
    for some in np.array_split(np.arange(len(rows)), len(rows) * machine.n_outputs // MAX_SCORES + 1):
        sides = machine.sides(classes[some])
        worst = np.where(sides != 0, sides * scorer.scores(rows[some]), np.inf).argmin(axis=1)
        slopes[some] = gradients(machine, rows[some], sides * (np.c_[worst] == np.arange(machine.n_outputs)))
    directions = np.nan_to_num(slopes).clip(-1e90, 1e90) * spreads * ~is_discrete(machine.support_vectors)
    directions /= np.maximum(np.linalg.norm(directions, axis=1, keepdims=True), 1e-300)
    standard = (rows - rows.mean(axis=0)) / np.where(spreads > 0, spreads, np.inf)
    found = np.square(standard[:: len(rows) // 256 + 1] @ directions.T).mean(axis=0)
    return np.asarray(np.c_[np.sqrt(np.maximum(1 - found, 0))] * directions * spreads)


def is_discrete(vectors: Floats) -> Flags:
    return np.asarray((np.diff(np.sort(vectors, axis=0), axis=0) > 0).sum(axis=0) < FEW_VALUES)
