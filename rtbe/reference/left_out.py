"""What a row gains from having been trained on. Only a support vector gains anything."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .._runtime.types import Floats, Indices
from ..scorers._scorer import Scorer
from ..scorers.head import MAX_SCORES, Source
from ..scorers.machine import Machine
from .spans import spans_by_blocks

OFF_MARGIN = 0.01  # solvers stop within a tenth of this
MAX_OUTPUTS = 2048  # that get a span estimate: those with the most weight
MAX_SPAN_EFFORT = 2e10  # multiplications, for all of a source's machines
MIN_BLOCK, MAX_BLOCK = 64, 2048
SAME_ROW = 1e-9  # a squared distance, over the vectors' variance: a map's rounding may be that of float32


def advantages(source: Source, scorer: Scorer, rows: Floats) -> Floats:
    """How much lower each row's margins would be had the source been trained without it.

    NaN for the rows past those whose scores can be held at once.
    """
    found = np.full((len(rows), max(source.n_classes, 1)), np.nan)
    if source.task == "regression" or source.n_classes == 1:
        return np.zeros(found.shape)
    judged = np.sort(np.random.default_rng(0).permutation(len(rows))[: MAX_SCORES // source.n_outputs + 1])
    effort = MAX_SPAN_EFFORT / source.n_machines

    def adjustment(machine: Machine, values: Floats) -> Floats:
        return score_changes(machine, matches(values, machine.support_vectors), effort)

    left_out = source.adjusted_scores(rows[judged], adjustment)
    found[judged] = source.margins(scorer.scores(rows[judged])) - source.margins(left_out)
    return found


def matches(rows: Floats, vectors: Floats) -> Indices:
    """For each row, the first vector that it agrees with wherever it is not NaN; -1 for none."""
    found = np.full(len(rows), -1)
    if not vectors.size:
        return found
    centre = vectors.mean(axis=0)
    vectors = vectors - centre
    tolerance = SAME_ROW * np.square(vectors).sum(axis=1).mean()
    for some in np.array_split(np.arange(len(rows)), len(rows) * len(vectors) // MAX_SCORES + 1):
        present = ~np.isnan(rows[some])
        own = np.where(present, rows[some] - centre, 0)
        squares = np.square(vectors).sum(axis=1) if present.all() else present @ np.square(vectors).T
        is_same = np.c_[np.square(own).sum(axis=1)] + squares - 2 * own @ vectors.T <= tolerance
        found[some] = np.where(is_same.any(axis=1) & present.any(axis=1), is_same.argmax(axis=1), -1)
    return found


def score_changes(machine: Machine, chosen: Indices, effort: float) -> Floats:
    """How the scores of these support vectors change when each is left out. -1 stands for another row."""
    vectors, scorer, outputs = (
        machine.support_vectors,
        machine.make_scorer("float64"),
        list(_outputs(machine)),
    )
    if machine.task == "regression" or not len(vectors):
        return np.zeros((len(chosen), machine.n_outputs))
    wanted, places = np.unique(np.where(chosen < 0, -1, machine.originals[chosen]), return_inverse=True)
    lines = np.full(len(vectors), -1)  # of `changes`
    lines[wanted[wanted >= 0]] = np.flatnonzero(wanted >= 0)
    changes = np.zeros((len(wanted), machine.n_outputs))
    # A block with b free vectors costs about b (b + features) for each of its vectors.
    effort /= max(sum(len(weights) for _, _, weights, _ in outputs), 1)
    block = int(np.clip(min(np.sqrt(effort), effort / max(vectors.shape[1], 1)), MIN_BLOCK, MAX_BLOCK))
    tried = [output for output, *_ in outputs]
    scores = np.concatenate([scorer.scores(vectors[some])[:, tried] for some in machine.chunks(len(vectors))])
    for own_scores, (output, members, weights, gamma) in zip(scores.T, outputs, strict=True):
        at, margins = lines[machine.originals[members]], np.sign(weights) * own_scores[members]
        if (at >= 0).any():
            free = margins >= min((machine.n_classes > 0) - OFF_MARGIN, margins.max())
            used = free | (at >= 0)
            spans = spans_by_blocks(machine, gamma, vectors[members[used]], free[used], block)
            changes[at[at >= 0], output] -= weights[at >= 0] * spans[at[used] >= 0]
    return changes[places]


def _outputs(machine: Machine) -> Iterator[tuple[int, Indices, Floats, float]]:
    """Each output, with the vectors that have weight in it, their weights, and its gamma."""
    layers, vectors = np.nonzero(machine.weights)
    segments = np.repeat(np.arange(len(machine.segment_sizes)), machine.segment_sizes)[vectors]
    outputs, weights = machine.segment_outputs[segments, layers], machine.weights[layers, vectors]
    order = np.argsort(outputs, kind="stable")
    starts = np.searchsorted(outputs[order], np.arange(machine.n_outputs + 1))
    for output in np.argsort(-np.bincount(outputs, abs(weights), machine.n_outputs))[:MAX_OUTPUTS]:
        if len(terms := order[starts[output] : starts[output + 1]]):
            yield output, vectors[terms], weights[terms], machine.segment_gammas[segments[terms[0]]]
