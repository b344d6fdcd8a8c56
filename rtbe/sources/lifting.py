"""Stand-ins for a graph: its support vectors and its maps' moments, taken back to the user's features."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from .._runtime.types import Floats
from ..inputs._encoder import Encoder
from ..inputs.decoding import decode
from ..inputs.schema import Feature, Inputs
from ..scorers.composite import NORMS, lengths
from ..scorers.head import Source
from .graph import Graph, Moments, Node, origin_of
from .stand_ins import clustered, deviates, drawn, from_moments, known_enough, row_count, with_stand_ins
from .steps import Features
from .typical import is_discrete, typical_rows

MOST_MEMBERS = 32  # whose support vectors are used
LEANING_ROUNDS = 40
TIE = 1e-6  # of a column's spread: the rounding of a map that was fitted in float32
NOISE = 1e-13  # of the largest value: all the spread that a constant column comes back with


def with_lifted_rows(source: Source, graph: Graph) -> Source:
    """`source` is what the graph came to. Raises NeedsData where too little is known."""
    if source.machine or (source.is_sparse and not graph.nodes and len(source.own_rows(1))):
        return with_stand_ins(source)
    rng = np.random.default_rng(0)
    inputs = replace(source.inputs, features=tuple(_guessed(f, graph) for f in source.inputs.features))
    n_rows = row_count(len(inputs.features))
    parts = [node.part for node in graph.nodes if node.part and node.action == "scores"]
    blocks: list[Floats] = []
    first_reads: Features = []
    seen: set[bytes] = set()
    known_classes = None
    for part in parts[:MOST_MEMBERS]:
        reads = list(part.inputs.features)
        # A member with steps of its own has the same rows as the others in another form, so it counts
        # only for the features that they lack.
        is_alike = not blocks or reads == first_reads
        is_lacking = np.isnan([block[0] for block in blocks]).all(axis=0)
        room = n_rows - sum(map(len, blocks)) if is_alike else n_rows // 4 * bool(is_lacking.any())
        if room <= 0:
            continue
        vectors, classes = typical_rows(part, room, seen, rng)
        if len(vectors) > bool(blocks):
            if len(parts) == 1:  # an ensemble's members may each know the classes in their own way
                known_classes = classes
            first_reads = first_reads if blocks else reads
            blocks.append(Lifting(graph, inputs, len(vectors), rng).rows(reads, vectors))
    rows = (
        np.concatenate(blocks) if blocks else Lifting(graph, inputs, n_rows, rng).rows([], np.empty((0, 0)))
    )
    if (unknown := np.isnan(rows).all(axis=0)).any():
        rows[:, unknown] = drawn(inputs, len(rows), rng, source.task)[:, unknown]
    # Support vectors lie off to one side, and a scaler tells by how much. They are moved back, except behind
    # a linear map, where that does more harm than good, and for a classifier, whose rows it would carry into
    # another class. Behind a norm they are always moved, since their lengths are guesses.
    is_mapped = any(node.moments for node in graph.nodes)
    is_normed = any(node.action in NORMS for node in graph.nodes)
    if blocks and not source.is_sparse and (is_normed or not (is_mapped or source.n_classes)):
        known_classes = None  # the source labels the moved rows
        means = np.array([feature.mean for feature in source.inputs.features])
        moved = np.isfinite(means) & ~is_discrete(rows) & ~np.isnan(rows).all(axis=0)
        rows[:, moved] += means[moved] - np.nanmean(rows[:, moved], axis=0)
    if graph.sees_only_directions and np.isnan(drawn(inputs, 2, rng)).any() and not np.isnan(rows).any():
        source = replace(
            source, inputs=replace(source.inputs, squares=tuple(np.square(rows).mean(axis=0).tolist()))
        )
    rows = known_enough(rows, source)
    if not blocks and not is_mapped:
        rows = clustered(rows, source, rng)
    return replace(source, stand_ins=rows, stand_in_classes=known_classes)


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
        if np.isfinite(rows + like).all() and not is_discrete(like).any():  # a flag cannot be stretched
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
