"""A graph's support vectors and its maps' moments, taken back to the user's features."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import replace
from typing import cast

import numpy as np

from .._runtime.types import Floats, Indices
from ..inputs._encoder import Encoder
from ..inputs.decoding import decode
from ..inputs.drawing import deviates, drawn, from_moments, row_count
from ..inputs.schema import Feature, Inputs
from ..scorers.composite import NORMS, lengths
from ..scorers.head import Records, Source
from ..scorers.machine import Machine
from .graph import Graph, Moments, Node, origin_of
from .steps import Features

MOST_MEMBERS = 32  # whose support vectors are used
MOST_VECTORS, MOST_VALUES = 8192, 1 << 22
LEANING_ROUNDS = 40
FEW_VALUES = 16  # a feature with no more is discrete
TIE = 1e-6  # of a column's spread: the rounding of a map that was fitted in float32
NOISE = 1e-13  # of the largest value: all the spread that a constant column comes back with


def with_records(source: Source, graph: Graph) -> Source:
    """`source` is what the graph came to."""
    if isinstance(source, Machine):
        return source
    rng = np.random.default_rng(0)
    inputs = replace(source.inputs, features=tuple(_guessed(f, graph) for f in source.inputs.features))
    kept = _support_vectors(source, graph, inputs, rng)
    if kept is None and any(node.moments for node in graph.nodes):
        count = row_count(len(inputs.features))
        rows = Lifting(graph, inputs, count, rng).rows([], np.empty((0, 0)))
        kept = None if np.isnan(rows).all() else Records(rows)
    if kept is None or np.isnan(kept.rows).all(axis=0).any():  # guessed moments are better than none
        return replace(source, inputs=inputs, kept=kept)
    if graph.sees_only_directions and np.isnan(drawn(inputs, 2, rng)).any() and not np.isnan(kept.rows).any():
        squares = tuple(np.square(kept.rows).mean(axis=0).tolist())
        source = replace(source, inputs=replace(source.inputs, squares=squares))
    return replace(source, kept=kept)


def _support_vectors(
    source: Source, graph: Graph, inputs: Inputs, rng: np.random.Generator
) -> Records | None:
    """Those of all its machines, each once."""
    parts = [node.part for node in graph.nodes if node.part and node.action == "scores"]
    members = [(part, own) for part in parts[:MOST_MEMBERS] if (own := part.records())]
    # A member of a bag may have met only some classes, and one against the rest knows two.
    knowing = [(part, own) for part, own in members if part.n_classes == source.n_classes]
    room = int(np.clip(MOST_VALUES // max(len(inputs.features), 1), 8, MOST_VECTORS))
    blocks: list[Floats] = []
    classes: list[Indices] = []
    seen: set[bytes] = set()
    n_fresh = 0
    for part, own in knowing or members:
        reads = list(part.inputs.features)
        # A member with steps of its own has the same rows as the others in another form, so it counts
        # only for the features that they lack.
        is_alike = reads == list((knowing or members)[0][0].inputs.features)
        if not is_alike and not np.isnan([block[0] for block in blocks]).all(axis=0).any():
            continue
        fresh = np.flatnonzero([row.tobytes() not in seen for row in own.rows])
        seen.update(row.tobytes() for row in own.rows)
        n_fresh += len(fresh) * is_alike
        count = min(len(fresh), room - sum(map(len, blocks)) if is_alike else room // 4)
        if count > bool(blocks):
            fresh = fresh[(2 * np.arange(count) + 1) * len(fresh) // (2 * count)]
            blocks.append(Lifting(graph, inputs, count, rng).rows(reads, own.rows[fresh]))
            classes.append(cast("Indices", own.classes)[fresh])
    if not blocks or np.isnan(rows := np.concatenate(blocks)).all():
        return None
    if not knowing:
        return Records(rows)
    n_rows = max(own.n_training_rows for _, own in knowing) * len(rows) / n_fresh
    return Records(rows, np.concatenate(classes), max(round(n_rows), len(rows)) if n_rows else 0)


class Lifting:
    """Goes through the nodes from last to first, and works out what each read from what it wrote."""

    def __init__(self, graph: Graph, inputs: Inputs, n_rows: int, rng: np.random.Generator) -> None:
        self.graph, self.inputs, self.n_rows, self.rng = graph, inputs, n_rows, rng
        self.known: dict[object, Floats] = {}  # by origin, before scaling

    def rows(self, features: Features, values: Floats) -> Floats:
        """Rows in which these features have these values. NaN where that and the maps tell nothing."""
        self._put(features, values)
        for node in reversed(self.graph.nodes):
            if node.moments:
                self._through_map(node, node.moments)
            elif node.action in NORMS:
                self._through_norm(node)
        features = list(self.graph.shared_features.values()) or list(self.inputs.features)
        return self._with_siblings(self._get(features))

    def _put(self, features: Features, values: Floats) -> None:
        for feature, column in zip(features, values.T, strict=True):
            if not np.isnan(column[0]):
                self.known.setdefault(origin_of(feature), column / feature.scale + feature.shift)

    def _get(self, features: Features) -> Floats:
        unknown = np.full(self.n_rows, np.nan)
        columns = [(self.known.get(origin_of(f), unknown) - f.shift) * f.scale for f in features]
        return np.column_stack(columns)

    def _through_map(self, node: Node, moments: Moments) -> None:
        matrix, offsets = node.matrix[:, :-1], node.matrix[:, -1]
        outputs = self._get([Feature(column) for column in node.writes])
        means = np.where(np.isnan(moments.input_means), [f.mean for f in node.reads], moments.input_means)
        guesses = moments.output_means + np.sqrt(moments.output_variances) * self._deviates(len(matrix))
        outputs = np.where(np.isnan(outputs), guesses, outputs)
        if not (told := ~np.isnan(outputs[0])).any():
            return
        matrix, offsets, outputs, means = matrix[told], offsets[told], outputs[:, told], np.nan_to_num(means)
        variances = np.array([feature.variance for feature in node.reads])
        if moments.loadings is None:
            # The regression of independent inputs on the outputs.
            weighted = matrix * (variances if np.isfinite(variances).all() else 1)
            loadings = np.linalg.pinv(weighted @ matrix.T, hermitian=True) @ weighted
            noise = np.nan_to_num(variances)
        else:
            loadings = moments.loadings[told]
            explained = moments.output_variances[told] @ loadings**2
            noise = np.where(np.isnan(variances), moments.noise_variances, (variances - explained).clip(0))
        # What the map does not see, so that it leaves the outputs as they are.
        unseen = np.sqrt(noise) * self._deviates(len(means))
        unseen -= unseen @ matrix.T @ loadings
        if moments.loadings is not None and (left := unseen.var(axis=0).sum()) > 1e-9 * noise.sum():
            unseen *= math.sqrt(noise.sum() / left)
        self._put(node.reads, _tied(means + (outputs - offsets - matrix @ means) @ loadings + unseen))

    def _through_norm(self, node: Node) -> None:
        """Only the directions are known. The lengths are those of rows with the recorded moments."""
        directions = self._get([Feature(column) for column in node.writes])
        features = [_guessed(feature, self.graph) for feature in node.reads]
        if all(feature.column < self.graph.n_user_columns for feature in features):
            like = drawn(replace(self.inputs, features=tuple(features)), self.n_rows, self.rng)
        else:
            centred = [f._replace(mean=0.0) if math.isnan(f.mean) else f for f in features]
            like = from_moments(centred, self._deviates(len(features)))
        sizes = np.linalg.norm(like, NORMS[node.action], axis=1, keepdims=True)
        is_free = np.isnan(sizes).any() and node.reads[0].column < self.graph.n_user_columns
        rows = directions * (1 if is_free and self.graph.sees_only_directions else sizes)
        if np.isfinite(rows + like).all() and _is_continuous(like):  # a flag cannot be stretched
            rows = _leaning(rows, like.mean(axis=0))
        self._put(node.reads, rows)

    def _with_siblings(self, rows: Floats) -> Floats:
        """Members may bend or encode one column each in its own way. One of those tells the others."""
        inputs, told = self.inputs.with_learned(()), ~np.isnan(rows[0])
        wanted = ~told & np.isin(inputs.feature_columns, inputs.feature_columns[told])
        if wanted.any():
            given, rest = (tuple(inputs.features[i] for i in np.flatnonzero(some)) for some in (told, wanted))
            with suppress(ValueError):  # a value outside another member's curve
                numbers = decode(rows[:, told], replace(inputs, features=given))
                rows[:, wanted] = Encoder(replace(inputs, features=rest)).features(numbers)
        return rows

    def _deviates(self, n_columns: int) -> Floats:
        return self.rng.permutation(deviates(self.n_rows, n_columns, self.rng))


def _is_continuous(rows: Floats) -> bool:
    return bool(((np.diff(np.sort(rows, axis=0), axis=0) > 0).sum(axis=0) >= FEW_VALUES).all())


def _tied(rows: Floats) -> Floats:
    """Values that only a map's rounding has parted, made equal again: ranks would set them far apart."""
    order = rows.argsort(axis=0)
    ordered = np.take_along_axis(rows, order, axis=0)
    is_tie = np.diff(ordered, axis=0, prepend=-np.inf) <= TIE * rows.std(axis=0) + NOISE * abs(rows).max()
    firsts = np.maximum.accumulate(np.where(is_tie, 0, np.c_[: len(rows)]), axis=0)
    np.put_along_axis(rows, order, np.take_along_axis(ordered, firsts, axis=0), axis=0)
    return rows


def _leaning(rows: Floats, means: Floats) -> Floats:
    """The rows, each stretched so that they come nearer to these means.

    Where few rows point one way and many the other, the few must be the longer: so skewed columns show.
    """
    size = np.linalg.norm(rows)
    for _ in range(LEANING_ROUNDS if size else 0):
        norms = lengths(rows, "l2")
        pulls = (rows / norms) @ (means - rows.mean(axis=0)) / norms.mean()
        rows = rows * np.c_[np.exp(pulls.clip(-1, 1))]
        rows *= size / np.linalg.norm(rows)
    return rows


def _guessed(feature: Feature, graph: Graph) -> Feature:
    """With a mean and a variance, from a median or an imputer's value, and from a spread or a range."""
    if math.isfinite(feature.mean) or (extent := graph.extents.get(origin_of(feature))) is None:
        return feature
    low, middle, high = ((value - feature.shift) * feature.scale for value in extent[:3])
    if math.isnan(middle) and feature.column not in graph.learned:
        middle = feature.fill
    # A third of the most that a range allows, which is what an even spread over it has.
    variance = (
        (extent[3] * feature.scale) ** 2 if math.isfinite(extent[3]) else (high - middle) * (middle - low) / 3
    )
    return feature._replace(mean=middle, variance=variance)
