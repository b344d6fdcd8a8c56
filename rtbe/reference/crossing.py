"""New rows from old ones: each takes from another of its class some values that lead deeper into it."""

from __future__ import annotations

import numpy as np

from .._runtime.types import Floats, Indices
from ..scorers._scorer import Scorer
from ..scorers.head import MAX_SCORES, Source
from .gradients import Gradients
from .picture import Reference

CHILDREN_EACH, FEWEST_CHILDREN = 2, 1024  # for each row, and in all
MOST_VALUES = 1 << 22  # of the children
CROSSING = 0.4  # the usual share that a child takes, of the values that would deepen it
KINSHIP = 4  # columns go together by this power of their correlation, so that only close ones do
MOST_RELATED = 1024  # columns; more are taken to be unrelated


def crossed(parents: Reference, source: Source, scorer: Scorer) -> Reference:
    rng, rows, classes = np.random.default_rng(0), parents.rows, parents.classes
    affordable = min(MOST_VALUES // rows.shape[1], CHILDREN_EACH * MAX_SCORES // source.n_outputs) + 1
    count = min(max(CHILDREN_EACH * len(rows), FEWEST_CHILDREN), affordable)
    chosen = np.resize(rng.permutation(len(rows)), count)
    children, mates = parents.only(chosen), parents.only(_mates(classes, chosen, rng))
    if source.task == "regression":  # its support vectors are its outermost rows, so deeper is more ordinary
        slopes = (np.median(rows, axis=0) - children.rows) / np.maximum(rows.var(axis=0), 1e-100)
    else:
        distinct, places = np.unique(chosen, return_inverse=True)
        slopes = Gradients(source, scorer, rows).of_margins(rows[distinct], classes[distinct])[places]

    # A column's features go together, so that each keeps to values that it has had.
    _, firsts, columns = np.unique(source.inputs.feature_columns, True, True)
    order = np.argsort(columns, kind="stable")
    steps = mates.rows - children.rows
    gains = np.add.reduceat(
        (steps * slopes)[:, order], np.searchsorted(columns[order], range(len(firsts))), axis=1
    )
    keys = rng.standard_normal(gains.shape)
    if len(firsts) <= MOST_RELATED:
        kinship = _kinship(rows[:, firsts], classes)
        gains, keys = gains @ kinship, keys @ kinship / np.linalg.norm(kinship, axis=0)
    chances = (CROSSING if source.n_classes else 1) * abs(rng.standard_normal((count, 1)))
    is_taken = ((gains > 0) & (keys < np.quantile(keys[:, 0], chances.clip(max=1))))[:, columns]
    made = np.where(is_taken, mates.rows, children.rows)
    return children._replace(rows=made, holes=np.where(is_taken, mates.holes, children.holes))


def _mates(classes: Indices, chosen: Indices, rng: np.random.Generator) -> Indices:
    """For each chosen row, a random one of its class."""
    by_class, sizes, own = np.argsort(classes, kind="stable"), np.bincount(classes), classes[chosen]
    places = (np.cumsum(sizes) - sizes)[own] + (rng.random(len(own)) * sizes[own]).astype(np.intp)
    return np.asarray(by_class[places])


def _kinship(rows: Floats, classes: Indices) -> Floats:
    means = np.zeros((classes.max() + 1, rows.shape[1]))
    np.add.at(means, classes, rows / np.c_[np.bincount(classes)[classes]])
    deviations = rows - means[classes]
    deviations /= np.maximum(np.linalg.norm(deviations, axis=0), 1e-100)
    return np.asarray(np.maximum((deviations.T @ deviations) ** KINSHIP, np.eye(rows.shape[1])))
