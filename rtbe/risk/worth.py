"""What fetching a column is worth: how much of the doubt about a row's scores it would explain."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .._runtime.types import Floats, Indices
from ..reference.gradients import Gradients
from ..scorers._scorer import Scorer
from ..scorers.head import MAX_SCORES, Source

PLAUSIBLE_CLASSES = 5
MOST_PROBES = 1024  # rows that a source with no gradients is asked for, unless it has more holes than that


def of_columns(draws: Floats, probabilities: Floats | None, source: Source, scorer: Scorer) -> Floats:
    """For each column, the variance of the scores over one row's completions that it explains; 0 if present.

    That is what it moves them by itself, or what it tells of them through the other holes, if that is more.
    `probabilities` are the model's own for the row, or None where it has no classes.
    """
    readouts, columns = _readouts(source, probabilities), source.inputs.feature_columns
    worth, told = np.zeros((2, len(source.inputs.columns)))
    with np.errstate(all="ignore"):  # a huge present value may overflow, and then ranks nothing
        holes = np.flatnonzero((draws != draws[0]).any(axis=0))
        holes = holes[np.argsort(columns[holes], kind="stable")]
        if not len(holes):
            return worth
        scores = scorer.scores(draws) @ readouts.T
        distinct, starts = np.unique(columns[holes], return_index=True)
        if source.is_smooth:
            changes = _by_gradients(draws, holes, starts, readouts, Gradients(source, scorer, draws))
        else:
            changes = _by_probes(draws, np.split(holes, starts[1:]), readouts, scorer)
        # The gap between two draws has twice the variance of one.
        worth[distinct] = sum(np.square(change).mean(axis=0) for change in changes) / 2
        np.maximum.at(told, columns[holes], _told(draws[:, holes], scores))
        worth = np.maximum(worth, told)
    return np.where(np.isfinite(worth), worth, 0)


def _readouts(source: Source, probabilities: Floats | None) -> Floats:
    """The combinations of outputs that matter: each plausible class against each other, by their chances."""
    if probabilities is None:
        return np.eye(source.n_outputs)
    labels = np.argsort(-np.nan_to_num(probabilities), kind="stable")[:PLAUSIBLE_CLASSES]
    first, second = (labels[side, np.newaxis] for side in np.triu_indices(len(labels), 1))
    positive, negative = source.output_classes.T
    if source.scheme == "rest":
        pairs = 0.5 * (positive == first) - 0.5 * (positive == second)
    else:
        pairs = 1.0 * ((positive == first) & (negative == second)) - (
            (positive == second) & (negative == first)
        )
    return np.asarray(pairs * np.sqrt(probabilities[first] * probabilities[second] + 1e-12))


def _others(draws: Floats) -> Floats:
    """A partner for each draw. They come in the order of their components, so neighbours are too alike."""
    return np.roll(draws, len(draws) // 2 - 1, axis=0)


def _by_gradients(
    draws: Floats, holes: Indices, starts: Indices, readouts: Floats, gradients: Gradients
) -> Iterator[Floats]:
    """For each readout, its change when a draw takes one column from another: (draws, columns)."""
    steps = (_others(draws) - draws)[:, holes]
    for readout in readouts:
        slopes = gradients.of_readouts(draws, np.tile(readout, (len(draws), 1)))
        yield np.add.reduceat(slopes[:, holes] * steps, starts, axis=1)


def _by_probes(draws: Floats, blocks: list[Indices], readouts: Floats, scorer: Scorer) -> Iterator[Floats]:
    """The same, by trying it on as many draws as can be afforded. `blocks` has each column's features."""
    stride = min(len(draws) * len(blocks) // MOST_PROBES + 1, len(draws))
    own, others = draws[::stride], _others(draws)[::stride]
    step, changes = MAX_SCORES // (len(own) * max(own.shape[1], scorer.n_outputs)) + 1, []
    for first in range(0, len(blocks), step):
        probes = np.tile(own, (len(some := blocks[first : first + step]), 1, 1))
        for probe, block in zip(probes, some, strict=True):
            probe[:, block] = others[:, block]
        changes.append(scorer.scores(np.concatenate(probes)) @ readouts.T)
    before = scorer.scores(own) @ readouts.T
    return iter((np.concatenate(changes).reshape(len(blocks), *before.shape) - before).T)


def _told(values: Floats, scores: Floats) -> Floats:
    """The scores' variance that a line through each feature explains, beyond what chance would in so few."""
    values, scores = values - values.mean(axis=0), scores - scores.mean(axis=0)
    explained = np.square(values.T @ scores) / np.c_[np.square(values).sum(axis=0)] / len(values)
    chance = 2 * np.log(len(values)) / len(values)
    return np.asarray(np.maximum(explained - chance * scores.var(axis=0), 0).sum(axis=1) / (1 - chance))
