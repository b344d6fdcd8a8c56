"""A trace that also follows what mixes features, and the Composite that it comes to.

Each value that a *node* writes is one more column, past the user's own. Later steps scale, clip and select
those as they would any other, so steps.py need not know of nodes.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple

import numpy as np

from .._runtime.types import Floats
from ..inputs.schema import Column, Feature, Inputs
from ..inputs.text import Vectoriser
from ..scorers.composite import MAX_TAPE, NORMS, Composite, Stage, stage_width
from ..scorers.head import Head, Source
from .refusals import Unsupported
from .steps import Features, Trace, with_indicators

NO_MATRIX = np.empty((0, 1))


class Moments(NamedTuple):
    """What a map recorded of the values that it was fitted on; NaN where it did not."""

    input_means: Floats
    output_means: Floats
    output_variances: Floats
    noise_variances: Floats  # of what the outputs leave unexplained in each input
    loadings: Floats | None = None  # how far each input moves with each output: (outputs, inputs)


class Node(NamedTuple):
    action: str
    reads: Features
    writes: range  # columns
    part: Source | None = None
    matrix: Floats = NO_MATRIX
    moments: Moments | None = None


class Taps(Inputs):
    """What a part reads. The columns that nodes write are on the tape, and count against its limit."""

    most_columns = MAX_TAPE


class NoRoom(Exception):
    """A vectoriser was met after a node, so the walk must start again with room for its terms."""

    def __init__(self, n_terms: int) -> None:
        self.n_terms = n_terms


@dataclass
class Graph(Trace):
    follows_mixing = True
    n_given: int = 0  # the user's columns, which those of the terms follow
    vectorisers: list[Vectoriser] = field(default_factory=list)
    is_sparse: bool = False  # whether the last step gave sparse rows
    nodes: list[Node] = field(default_factory=list)
    # A source's own answers that its scores do not give, by the column of its first feature and the action.
    shown: dict[tuple[int, str], Features] = field(default_factory=dict)
    # From scalers that record no mean: the lowest, middle and highest value and the spread, before scaling.
    extents: dict[Any, tuple[float, float, float, float]] = field(default_factory=dict)

    @property
    def n_user_columns(self) -> int:
        return self.nodes[0].writes.start if self.nodes else len(self.columns)

    @property
    def n_filled(self) -> int:
        return self.n_given + sum(vectoriser.width for vectoriser in self.vectorisers)

    def add_terms(self, vectoriser: Vectoriser) -> Features:
        terms = range(self.n_filled, self.n_filled + vectoriser.width)
        if self.nodes and terms.stop > self.n_user_columns:
            raise NoRoom(terms.stop - self.n_given)
        self.columns += [Column()] * (terms.stop - len(self.columns))
        self.vectorisers.append(vectoriser)
        return list(map(Feature, terms))

    def inputs(self, features: Features) -> Inputs:
        return Taps(tuple(self.columns), tuple(features))

    def note_extents(self, features: Features, *extents: Any) -> None:
        for f, (low, middle, high, spread) in zip(features, np.broadcast(*extents), strict=True):
            low, middle, high = (float(value / f.scale + f.shift) for value in (low, middle, high))
            self.extents.setdefault(origin_of(f), (low, middle, high, float(spread / f.scale)))

    def add(
        self,
        action: str,
        reads: Features,
        part: Source | None = None,
        matrix: Floats = NO_MATRIX,
        moments: Moments | None = None,
    ) -> Features:
        """One more node. Returns the values that it writes."""
        width = stage_width(action, len(reads), part, matrix)
        writes = range(len(self.columns), len(self.columns) + width)
        self.nodes.append(Node(action, list(reads), writes, part, matrix, moments))
        self.columns += [Column()] * width
        if moments is None:
            return [Feature(column) for column in writes]
        known = zip(writes, moments.output_means.tolist(), moments.output_variances.tolist(), strict=True)
        return [Feature(column, mean=mean, variance=variance) for column, mean, variance in known]

    def answers(self, source: Source, action: str) -> Features:
        """One kind of answer of a source that was read into this graph. It is scored once for all kinds."""
        if own := self.own_answers(source, action):
            return own
        scored = next((node for node in self.nodes if node.part is source), None)
        if scored:
            scores = [Feature(column) for column in scored.writes]
        else:
            scores = self.add("scores", list(source.inputs.features), source)
        return scores if action == "scores" else self.add(action, scores, source)

    def own_answers(self, source: Source, action: str) -> Features | None:
        return self.shown.get((source.inputs.features[0].column, action)) if self.shown else None

    def finish(self, last: Source) -> Source:
        """The whole source, of which `last` is the end."""
        names = {"found": _once(self.found), "bypassed": _once(self.bypassed)}
        if not self.nodes:
            inputs = self._whole_inputs(list(last.inputs.features))
            return replace(last, inputs=inputs, **names)  # type: ignore[arg-type]
        self.add("scores", list(last.inputs.features), last)
        shared = self.shared_features
        places = {origin: place for place, origin in enumerate(shared)}
        parts = [node.part for node in self.nodes if node.part and node.action == "scores"]
        numbers = {id(part): number for number, part in enumerate(parts)}
        stages = [
            Stage(n.action, *self._taps(n.reads, shared, places), numbers.get(id(n.part), -1), n.matrix)
            for n in self.nodes
        ]
        stage_at = {node.writes.start: number for number, node in enumerate(self.nodes)}
        shown = {
            f"{action}_stage": stage_at[own[0].column]
            for action in ("decisions", "probabilities")
            if (own := self.own_answers(last, action))
        }
        head = {entry.name: getattr(last, entry.name) for entry in fields(Head)}
        head.update(names, **shown)
        plain = {width: Inputs.plain(width) for width in {len(part.inputs.features) for part in parts}}
        return Composite(
            inputs=self._whole_inputs(list(shared.values())),
            parts=tuple(replace(part, inputs=plain[len(part.inputs.features)], slope=0.0) for part in parts),
            stages=tuple(stages),
            slope=last.known_slope or 0.0,
            **head,
        )

    @property
    def shared_features(self) -> dict[Any, Feature]:
        """The features that are completed, by origin: one for all that differ only in their scaling."""
        shared: dict[Any, Feature] = {}
        limit = self.n_user_columns
        for feature in (f for node in self.nodes for f in node.reads if f.column < limit):
            first = shared.setdefault(origin := origin_of(feature), feature)
            if first is feature:
                continue
            if (first.shift, first.scale, first.low, first.high) != _scaling(feature):
                first = first._replace(low=-math.inf, high=math.inf)
            known = feature.rescaled(
                (first.shift - feature.shift) * feature.scale, first.scale / feature.scale
            )
            unknown = [name for name in ("mean", "variance", "fill") if math.isnan(getattr(first, name))]
            shared[origin] = first._replace(**{name: getattr(known, name) for name in unknown})
        return dict(sorted(shared.items(), key=lambda pair: pair[1].column))

    def _whole_inputs(self, features: Features) -> Inputs:
        columns = self.columns[: self.n_given]
        for vectoriser in self.vectorisers:
            own = columns[vectoriser.column] = columns[vectoriser.column]._replace(is_document=True)
            if own.categories or any(
                f.column == vectoriser.column and f.kind != "indicator" for f in features
            ):
                raise Unsupported("A column of text goes both to a vectoriser and to another step", "Copy it")
        columns += term_columns(columns, self.vectorisers)
        features = with_indicators(features, self)
        return Inputs(tuple(columns), tuple(features), vectorisers=tuple(self.vectorisers))

    @property
    def sees_only_directions(self) -> bool:
        """Whether a norm takes all the features, as they are, before anything else does."""
        firsts = [node for node in self.nodes if any(f.column < self.n_user_columns for f in node.reads)]
        if len(firsts) != 1 or firsts[0].action not in NORMS or self.vectorisers:
            return False
        return firsts[0].reads == list(self.shared_features.values())

    def _taps(
        self, reads: Features, shared: dict[Any, Feature], places: dict[Any, int]
    ) -> tuple[Any, Floats]:
        """Where each feature's value is on the tape, and what is still to be done to it."""
        limit, positions, scalings = self.n_user_columns, [], []
        for feature in reads:
            if feature.column < limit:
                place, base = places[origin := origin_of(feature)], shared[origin]
            elif feature.kind == "number":
                place, base = len(shared) + feature.column - limit, Feature(0)
            else:
                raise Unsupported(
                    "A step bends or encodes features that an earlier one has mixed", "Put it before that one"
                )
            positions.append(place)
            shift, scale = (feature.shift - base.shift) * base.scale, feature.scale / base.scale
            scalings.append((shift, scale, feature.low, feature.high))
        return np.array(positions, np.intp), np.array(scalings).reshape(-1, 4).T.copy()


def term_columns(given: Sequence[Column], vectorisers: Sequence[Vectoriser]) -> list[Column]:
    """The columns that follow the user's own."""
    terms = []
    for number, vectoriser in enumerate(vectorisers):
        if (name := given[vectoriser.column].name) is None:
            terms += [Column()] * vectoriser.width
        else:
            terms += [Column(f"{name}[{number}, {term}]") for term in range(vectoriser.width)]
    return terms


def origin_of(feature: Feature) -> Any:
    """All that makes a feature but its last scaling and clipping."""
    if feature.kind == "number":
        return feature.column
    curve = feature.curve_shift, feature.curve_scale, feature.power
    return feature.column, feature.kind, curve, repr((feature.table, feature.other))


def _scaling(feature: Feature) -> tuple[float, float, float, float]:
    return feature.shift, feature.scale, feature.low, feature.high


def _once(names: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names))
