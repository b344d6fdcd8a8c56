"""What a machine's support vectors tell of its whole training set: its classes' shares and its error rate.

The training rows that are no support vectors all lie beyond the margin, and are right even when left out.
"""

from __future__ import annotations

from collections.abc import Iterator
from statistics import NormalDist

import numpy as np

from .._runtime.lazy import cached_property
from .._runtime.types import Floats, Indices
from ..scorers.head import Head
from ..scorers.machine import Machine
from .spans import spans_by_blocks

ON_MARGIN = 0.99  # solvers stop within 0.001 of a margin of 1
MAX_SCORES = 1 << 22  # held at once
MAX_JUDGED = 8192  # support vectors
MAX_OUTPUTS = 2048  # that get a span estimate: those with the most weight
MAX_SPAN_EFFORT = 2e10  # multiplications
MIN_BLOCK, MAX_BLOCK = 64, 2048
SLOPES = 1e-3, 1e3

NORMAL = NormalDist()
normal_quantiles = np.vectorize(NORMAL.inv_cdf, otypes=[float])


class Population:
    """Each estimate is made when it is first asked for, on a seeded sample of the support vectors."""

    def __init__(self, machine: Machine) -> None:
        self.machine, self.scorer = machine, machine.make_scorer("float64")
        self.originals = originals(machine)
        distinct = np.unique(self.originals)
        self.counts = np.bincount(machine.support_classes[distinct], minlength=max(machine.n_classes, 1))
        # A LIBSVM file does not say. About half of the rows become support vectors, as a rule.
        self.n_rows = max(machine.n_training_rows or 2 * len(distinct), len(distinct), 1)
        size = min(MAX_JUDGED, max(MAX_SCORES // max(machine.n_outputs, 1), 1))
        self.judged = np.sort(np.random.default_rng(0).permutation(distinct)[:size])
        self.classes = machine.support_classes[self.judged]

    @cached_property
    def shares(self) -> Floats:
        """Of the classes among the training rows."""
        machine, counts = self.machine, np.maximum(self.counts, 1e-9)
        if machine.n_classes < 2:
            return np.ones(1)
        # class_weight="balanced" gives the counts away.
        balanced = self.n_rows / machine.n_classes / np.maximum(machine.class_weights, 1e-9)
        is_whole = np.allclose(balanced, balanced.round(), rtol=0, atol=1e-6)
        if np.ptp(balanced) > 0 and is_whole and np.isclose(balanced.sum(), self.n_rows):
            return np.asarray(balanced / balanced.sum())
        others = counts
        if (moved := as_scaled(machine, machine.support_vectors[self.judged])) is not None:
            moved_margins = margins(machine, self.scorer.scores(moved))
            sure = moved_margins.argmax(axis=1)[moved_margins.max(axis=1) > 2 - ON_MARGIN]
            found = np.bincount(sure, minlength=len(counts)) + counts / counts.sum()
            # Either count alone can be far out, and they err on opposite sides. But where nearly all the
            # rows fall in one class, they are right.
            trust = max(2 / 3, found.max() / found.sum())
            others = found**trust * counts ** (1 - trust)
        rows = counts + (self.n_rows - self.counts.sum()) * others / others.sum()
        return np.asarray(rows / rows.sum())

    @cached_property
    def support_shares(self) -> Floats:
        """The share of each class's rows that are support vectors."""
        return np.asarray(
            np.maximum(self.counts, 0.5) / np.maximum(self.shares * self.n_rows, self.counts + 1)
        )

    @cached_property
    def mean_shifts(self) -> Floats:
        """From the mean of each class's support vectors to that of its rows, as far as a scaler tells.

        What the classes' means lack of the scaler's is put down to the rows that are no support vectors.
        """
        machine, others = self.machine, 1 - self.support_shares
        weights = (self.shares / np.maximum(np.bincount(self.classes, minlength=len(others)), 1))[
            self.classes
        ]
        recorded = np.array([feature.mean for feature in machine.inputs.features])
        lacking = np.nan_to_num(recorded - weights @ machine.support_vectors[self.judged] / weights.sum())
        return np.outer(others / max(float(self.shares @ others), 0.1), lacking)

    @cached_property
    def left_out_margins(self) -> Floats:
        """Each judged vector's margins under a machine that was trained without it."""
        machine, vectors = self.machine, self.machine.support_vectors
        own_scores = self.scorer.scores(vectors[self.judged])
        scores = own_scores.copy()
        places = np.full(len(vectors), -1)
        places[self.judged] = np.arange(len(self.judged))
        outputs = list(_outputs(machine))
        # A block with b free vectors costs about b (b + features) for each of its vectors.
        effort = MAX_SPAN_EFFORT / max(sum(len(weights) for _, _, weights, _ in outputs), 1)
        block = int(np.clip(min(np.sqrt(effort), effort / max(vectors.shape[1], 1)), MIN_BLOCK, MAX_BLOCK))
        for output, members, weights, gamma in outputs:
            if (places[self.originals[members]] < 0).all():
                continue
            own = own_scores[places[self.originals[members]], output]
            if len(unjudged := np.flatnonzero(places[self.originals[members]] < 0)):
                for some in np.array_split(unjudged, len(unjudged) * machine.n_outputs // MAX_SCORES + 1):
                    own[some] = self.scorer.scores(vectors[members[some]])[:, output]
            at, own = places[self.originals[members]], np.sign(weights) * own
            free = own >= min(ON_MARGIN, own.max())
            used = free | (at >= 0)
            spans = spans_by_blocks(machine, gamma, vectors[members[used]], free[used], block)
            scores[at[at >= 0], output] -= weights[at >= 0] * spans[at[used] >= 0]
        return margins(machine, scores)

    @cached_property
    def depths(self) -> Floats:
        """Each judged vector's rank in its class by left-out margin, from 0 for the worst to 1."""
        own = self.left_out_margins[np.arange(len(self.classes)), self.classes]
        ranks = np.empty(len(own))
        for label in np.unique(self.classes):
            members = np.flatnonzero(self.classes == label)
            ranks[members[np.argsort(own[members], kind="stable")]] = (np.arange(len(members)) + 0.5) / len(
                members
            )
        return ranks

    @cached_property
    def slope(self) -> float:
        """The slope at which the training rows' mean risk is their leave-one-out error rate."""
        if self.machine.n_classes < 2 or not len(self.judged):
            return 1.0
        classes, near = self.classes, self.left_out_margins
        rows = np.arange(len(classes))
        # A class's margins are taken as normal. Its support vectors are the tail below 1, whose share and
        # mean give the rest.
        tails = self.support_shares
        cuts = normal_quantiles(tails)
        summed = np.bincount(classes, 1 - np.minimum(near[rows, classes], 1), len(tails))
        shortfalls = summed / np.maximum(np.bincount(classes, minlength=len(tails)), 1)
        spreads = shortfalls / (np.array([NORMAL.pdf(cut) for cut in cuts]) / tails + cuts)
        beyond = normal_quantiles((tails[classes] + (1 - tails[classes]) * self.depths).clip(max=1 - 1e-9))
        deep = 1 + spreads[classes] * (beyond - cuts[classes])
        far = np.minimum(near, -deep[:, np.newaxis])
        far[rows, classes] = deep
        weights = np.r_[np.ones(len(rows)), 1 / tails[classes] - 1]
        n_wrong = int(np.sum(near.argmax(axis=1) != classes))
        return matched_slope(self.machine, np.concatenate([near, far]), weights, n_wrong)


def margins(head: Head, scores: Floats) -> Floats:
    """Each class's worst pairwise score, or its one-against-rest score."""
    if head.scheme == "rest":
        return scores
    worst = np.full((head.n_classes, len(scores)), np.inf if head.n_classes > 1 else 0.0)
    stop = 0
    for first in range(head.n_classes - 1):
        start, stop = stop, stop + head.n_classes - 1 - first
        worst[first] = np.minimum(worst[first], scores[:, start:stop].min(axis=1))
        worst[first + 1 :] = np.minimum(worst[first + 1 :], -scores[:, start:stop].T)
    return worst.T


def class_offsets(head: Head) -> Floats:
    """What takes the class weights out of a model's logits, so that its risk counts every error alike."""
    return -np.log(np.where(head.class_weights > 0, head.class_weights, 1))


def log_softmax(logits: Floats) -> Floats:
    logits = logits - logits.max(axis=-1, keepdims=True)
    return np.asarray(logits - np.log(np.exp(logits).sum(axis=-1, keepdims=True)))


def matched_slope(head: Head, row_margins: Floats, weights: Floats, n_wrong: float) -> float:
    """The slope under which rows with these weights expect `n_wrong` errors, and half of one more."""
    labels, offsets = (np.arange(len(row_margins)), row_margins.argmax(axis=1)), class_offsets(head)
    low, high = SLOPES
    for _ in range(16):
        slope = float(np.sqrt(low * high))
        expected = -weights @ np.expm1(log_softmax(slope * row_margins + offsets)[labels])
        low, high = (slope, high) if expected > n_wrong + 0.5 else (low, slope)
    return slope


def as_scaled(machine: Machine, rows: Floats) -> Floats | None:
    """The rows, moved and shrunk to the means and variances that a scaler recorded; None if none did."""
    means, variances = np.reshape([(f.mean, f.variance) for f in machine.inputs.features], (-1, 2)).T
    known = np.isfinite(means)
    if not known.any() or not len(rows):
        return None
    spreads = rows.std(axis=0)
    ratios = np.sqrt(abs(variances)) / np.where(spreads > 1e-9 * np.sqrt(abs(variances)), spreads, np.inf)
    moved = (rows - rows.mean(axis=0)) * np.where(np.isfinite(ratios), ratios, 1) + means
    return np.where(known, moved, rows)


def outlier_share(machine: Machine) -> float:
    """Of a one-class model's training rows: its support vectors, which would raise an alarm if left out."""
    # The weights add up to nu times the rows' count, and a file that gives neither is taken to have nu = 0.1.
    n_rows = machine.n_training_rows or max(10 * float(machine.weights.sum()), 1)
    return min(len(machine.support_vectors) / n_rows, 1)


def inliers(machine: Machine, most: int, rng: np.random.Generator) -> Floats:
    """Rows like a one-class model's other training rows, which lie between its support vectors."""
    first, second = machine.support_vectors[rng.integers(len(machine.support_vectors), size=(2, most))]
    rows = first + rng.uniform(0.25, 0.75, (most, 1)) * (second - first)
    if (moved := as_scaled(machine, rows)) is not None:
        rows = moved
    return np.asarray(rows[machine.make_scorer("float64").scores(rows)[:, 0] > 0])


def originals(machine: Machine) -> Indices:
    """For each support vector, the first that is the same row: the SVMs of a wrapper share rows."""
    if len(machine.segment_sizes) <= max(machine.n_classes, 1):
        return np.arange(len(machine.support_vectors))
    seen: dict[tuple[int, bytes], int] = {}
    pairs = zip(machine.support_classes.tolist(), machine.support_vectors, strict=True)
    return np.array(
        [seen.setdefault((label, row.tobytes()), i) for i, (label, row) in enumerate(pairs)], np.intp
    )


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
