"""A Forest, and the features that reach it -> Trees."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..._runtime.types import Array, Floats, Indices
from ...inputs.schema import ABSENT, Column, Feature, Inputs
from ...scorers.head import ABOVE_ZERO, Link, Rule
from ...scorers.trees import Counts, Trees
from ..refusals import Unsupported
from .doubt import floor_of, growth_of, sureness
from .forest import CALL_IT, Forest

MAX_CATEGORIES = 4096  # of a column that splits name
MAX_SET_VALUES = 1 << 26
ROUNDING = 4 * np.finfo(float).eps  # of a scaler's arithmetic, which rtbe does in another order


def as_trees(
    forest: Forest,
    given: Sequence[Feature],
    columns: list[Column],
    classes: Array | None = None,
    make_inputs: Any = Inputs,
) -> Trees:
    """`given` has a feature for each of the forest's columns. This adds to `columns` what the trees tell.

    `classes` are an estimator's, and empty for a regressor. Without them the objective tells.
    """
    if forest.has_linear_leaves:
        raise Unsupported(f"This {forest.name} has linear leaves", CALL_IT)
    nodes, is_split = forest.nodes, forest.nodes.lefts >= 0
    slots = _Slots(forest, columns, np.where(is_split, nodes.thresholds, 0))
    for number, feature in enumerate(given):
        slots.add(number, feature)
    classes = np.arange(forest.n_classes) if classes is None else classes
    # Of two classes, the one score is positive for the first.
    sign = -1 if len(classes) == 2 else 1
    turn = 1 if forest.ending == "log_shares" else sign
    return Trees(
        inputs=make_inputs(tuple(columns), (*slots.features, *slots.flags)),
        classes=classes,
        sign=sign,
        slots=slots.table(),
        blanks=np.array(slots.blanks),
        roots=forest.roots,
        children=np.where(is_split, nodes.lefts, ~(np.cumsum(~is_split) - 1)),
        tests=np.where(is_split, 2 * nodes.columns + ~nodes.holes_go_left, 0),
        thresholds=slots.thresholds,
        sets=np.concatenate([np.empty(0, np.intp), *slots.sets]),
        leaves=turn * nodes.values[~is_split],
        leaf_sums=nodes.sums[~is_split].astype(np.intp),
        biases=turn * (forest.biases.astype(np.float32) if forest.is_single else forest.biases).astype(float),
        is_single=forest.is_single,
        takes_holes=forest.takes_holes,
        counts=Counts(nodes.counts, forest.hessian, forest.ranges),
        found=(forest.name,),
        **(_classifying(forest, len(classes)) if len(classes) else _valuing(forest)),
    )


def _valuing(forest: Forest) -> dict[str, Any]:
    if forest.ending in ("softmax", "hinge", "log_shares") or len(forest.biases) > 1:
        raise Unsupported(f"This {forest.name} gives a row no one value", "Use a regression objective")
    return {
        "scheme": "one_class" if forest.ending == "isolation" else "regression",
        "class_weights": np.empty(0),
        "ending": forest.ending,
        "scale": forest.scale * (forest.steepness if forest.ending == "sigmoid" else 1),
        "offset": forest.offset,
    }


def _classifying(forest: Forest, n_classes: int) -> dict[str, Any]:
    ending, n_sums, floor = forest.ending, len(forest.biases), 0.0
    n_columns = 1 if n_classes == 2 else n_classes
    if n_classes < 2 or n_sums != (n_classes if ending in ("log_shares", "softmax") else n_columns):
        raise Unsupported(f"This {forest.name} has no score for each of two or more classes", "Fit it again")
    growth = growth_of(forest, n_classes)
    if ending == "log_shares":
        floor = floor_of(growth)
        link = Link("temperature", (1 / (1 + (n_classes == 2)),), (floor,))
    elif ending == "softmax":
        link = Link("temperature", (1 / (1 + (n_classes == 2)),), (0.0,))
    elif ending == "sigmoid":
        link = Link("sigmoid", (-forest.steepness,) * n_columns, (0.0,) * n_columns)
    elif ending == "hinge":
        link = Link("isotonic", curves=(((0.0, 1e-30), (0.0, 1.0)),))
    else:
        raise Unsupported(f"This {forest.name} has an objective that gives no probabilities", "Use another")
    weights = forest.class_weights if len(forest.class_weights) == n_classes else np.ones(n_classes)
    return {
        "scheme": "pairs" if n_classes == 2 else "rest",
        "class_weights": np.array(weights),
        "rule": Rule("score_threshold", 1, ABOVE_ZERO) if n_classes == 2 else Rule("largest"),
        "link": link,
        # Of two classes, the margins are twice the score apart.
        "slope": sureness(growth) * forest.steepness / (1 + (n_classes == 2)),
        "ending": "log_shares" if floor else "identity",
        "scale": forest.scale,
        "offset": floor,
        "shows_sigmoids": ending == "sigmoid" and n_classes > 2,
    }


@dataclass
class _Slots:
    """Each of the forest's columns in turn becomes a slot. The flags come after all the other features."""

    forest: Forest
    columns: list[Column]
    thresholds: Floats
    features: list[Feature] = field(default_factory=list)
    flags: list[Feature] = field(default_factory=list)
    blanks: list[float] = field(default_factory=list)
    sets: list[Indices] = field(default_factory=list)
    _slots: list[tuple[int, int, int]] = field(default_factory=list)

    def __post_init__(self) -> None:
        nodes = self.forest.nodes
        splits = np.flatnonzero(nodes.lefts >= 0)
        splits = splits[np.argsort(nodes.columns[splits], kind="stable")]
        self._splits = np.split(
            splits, np.searchsorted(nodes.columns[splits], range(1, self.forest.n_columns))
        )

    def table(self) -> Indices:
        slots = np.array(self._slots, np.intp)
        slots[slots[:, 2] >= 0, 2] += len(self.features)
        return slots

    def add(self, number: int, feature: Feature) -> None:
        forest, first, blank = self.forest, len(self.features), self.forest.marker
        is_own = feature.is_affine and (feature.shift, feature.scale) == (0, 1)
        # The zeros of an encoder's sparse rows pass for holes, and say nothing of real ones.
        is_holed = number in forest.holed and not (
            feature.has_fill or (feature.kind == "table" and blank == 0)
        )
        if is_own and blank and not math.isnan(blank):  # a 0 is a value too, and keeps the source's answer
            self.columns[feature.column], blank = self.columns[feature.column].with_marker(blank), math.nan
        if is_own and forest.lacks_absent and math.isnan(blank) and number not in forest.categories:
            self.columns[feature.column], blank = (
                self.columns[feature.column]._replace(tells_absent=True),
                ABSENT,
            )
        if number in forest.categories:
            self.features += self._block(number, feature, is_own)
        else:
            if feature.kind == "table" and np.isnan([feature.other, *dict(feature.table).values()]).any():
                feature, blank = _without_nan(feature, blank)
            elif not is_own and not forest.is_single:  # a threshold may be one of the training set's values
                own = self.thresholds[self._splits[number]].clip(-1e300, 1e300)
                self.thresholds[self._splits[number]] += ROUNDING * (
                    abs(own) + abs(feature.shift * feature.scale)
                )
            self.features.append(feature)
        width = (len(self.features) - first) * (number in forest.categories)
        self._slots.append((first, width, len(self.flags) if is_holed else -1))
        self.flags += [Feature(feature.column, "indicator")] * is_holed
        self.blanks.append(blank)

    def _block(self, number: int, feature: Feature, is_own: bool) -> list[Feature]:
        """A feature for each category that a split names, and one for all the others that are known."""
        forest, nodes, splits = self.forest, self.forest.nodes, self._splits[number]
        if any(nodes.sets[split] is None for split in splits):
            raise Unsupported(
                f"This {forest.name} takes one column for numbers and for categories", "Fit it again"
            )
        named = np.unique(np.concatenate([np.empty(0, np.intp), *nodes.sets[splits]]))
        if (
            len(named) > MAX_CATEGORIES
            or sum(map(len, self.sets)) + len(splits) * len(named) > MAX_SET_VALUES
        ):
            raise Unsupported(f"This {forest.name} tells too many categories apart", "Merge the rare ones")
        listed = forest.categories[number]
        codes = self._codes(feature, is_own, listed, named)
        places = {code: place for place, code in enumerate(named.tolist())}
        groups: list[list[float]] = [[] for _ in range(len(named) + 1)]
        for key, code in codes.items():
            groups[places.get(code, -1)].append(key)
        is_kept = np.array([bool(keys) for keys in groups[:-1]] + [bool(groups[-1]) or not codes])
        start = sum(map(len, self.sets))
        sides = np.array([np.isin(named, own) for own in nodes.sets[splits]], bool).reshape(
            len(splits), len(named)
        )
        lefts = np.c_[sides, np.zeros((len(splits), 2), bool)] == forest.sets_go_left
        holes = nodes.holes_go_left[splits]
        lefts = np.c_[lefts[:, :-1][:, is_kept], holes if forest.unseen == "hole" else lefts[:, -1], holes]
        self.thresholds[splits] = start + lefts.shape[1] * np.arange(len(splits))
        self.sets.append((~lefts).astype(np.intp).ravel())
        filling = _code_of(feature.fill, listed) if feature.has_fill else None
        return [
            Feature(
                feature.column,
                "table",
                table=tuple((key, 1.0) for key in keys),
                fill=float(filling in map(codes.get, keys)) if feature.has_fill else math.nan,
            )
            for keys, keeps in zip(groups, is_kept, strict=True)
            if keeps
        ]

    def _codes(
        self, feature: Feature, is_own: bool, listed: Sequence[Any] | None, named: Indices
    ) -> dict[float, int]:
        """For each number that stands for a known category in the user's column, the trees' code."""
        forest, column = self.forest, self.columns[feature.column]
        if feature.kind == "table" and (feature.shift, feature.scale) == (0, 1):
            table = dict(feature.table)
            found = {key: _code_of(table.get(key, feature.other), listed) for key in column.codes}
            return {key: code for key, code in found.items() if code is not None}
        if listed is None:  # the lowest code that no split names stands for all such
            values: list[Any] = sorted({*named.tolist(), int(np.setdiff1d(range(len(named) + 1), named)[0])})
        else:
            values = list(listed)
        is_text = all(isinstance(value, str) for value in values)
        if not is_own or not (is_text or all(isinstance(value, int | float) for value in values)):
            raise Unsupported(
                f"This {forest.name} has categories that a step has changed, or neither text nor numbers",
                "Give it the user's own, or an OrdinalEncoder's",
            )
        categories = tuple(values if is_text else map(float, values))
        if column.categories not in ((), categories):
            raise Unsupported(
                "Two parts of the source give one column different categories", "Give both the same"
            )
        column = self.columns[feature.column] = column._replace(
            categories=categories,
            strict=column.strict or (forest.unseen == "error" and listed is not None),
            is_pandas_category=forest.needs_pandas_categories and listed is not None,
        )
        return dict(zip(column.codes, values if listed is None else range(len(values)), strict=True))


def _code_of(value: float, listed: Sequence[Any] | None) -> int | None:
    if listed is None:
        return int(value) if value >= 0 else None
    return listed.index(value) if value in listed else None


def _without_nan(feature: Feature, blank: float) -> tuple[Feature, float]:
    """An encoder may give NaN for a category. That is no hole of the user's, so it gets the slot's blank."""
    values = [feature.other, *dict(feature.table).values()]
    spare = float(np.nanmin([0, *values]) - 1 if math.isnan(blank) else blank / feature.scale + feature.shift)
    table = tuple((key, spare if math.isnan(value) else value) for key, value in feature.table)
    feature = feature._replace(table=table, other=spare if math.isnan(feature.other) else feature.other)
    return feature, (spare - feature.shift) * feature.scale
