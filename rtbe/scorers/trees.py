"""A booster or a forest: one flat table of nodes, whatever library it came from.

A *slot* is one of the trees' own columns: a feature, or a block of one-hot features that stand for a
category. A *split* sends a row right if its slot's value is above a threshold, or if its category is in a
set. A slot whose flag is on, or whose value is its blank, holds a hole, which goes the split's default way.

Each leaf adds its values to some of the *sums*. The *ending* makes a score of x, a sum times `scale`:

========================================================  ================================================
identity, exp, sigmoid, softplus, signed_square           that function of x
log_shares                                                the log of x + `offset`, less its mean over the
                                                          classes; of two classes, the first less the second
isolation                                                 `offset` - 2^-x
========================================================  ================================================
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from .._runtime.lazy import cached_property
from .._runtime.types import Array, Flags, Floats, Indices
from ..inputs.schema import Feature
from ._trees import ENDINGS, TreeScorer
from .head import OwnMethods, Source, check_array, is_moderate, require

MAX_NODES = 1 << 26
# As the structure of _trees.pyx.
READ = np.dtype(
    [(name, np.intp) for name in ("feature", "width", "flag", "first_cut", "stop_cut")]
    + [("blank", float), ("hole", float)],
    align=True,
)


class Counts(NamedTuple):
    """What the nodes recorded of the training rows."""

    weights: Floats  # of the rows that reached each node: a column for each class, or one for all
    hessian: str = ""  # the loss, "logistic" or "poisson", by whose hessian each row counts; else as 1
    ranges: Floats | None = None  # each slot's least and greatest value; NaN where unknown


class Layout(NamedTuple):
    """The trees as the compiled code walks them. A *read* is a slot with the way that its holes go."""

    reads: Array
    keys: Array  # these three are _trees.pyx's Nodes
    node_reads: Array
    lefts: Array
    cuts: Floats  # each read's distinct thresholds, ascending, after one that stands for a leaf
    forks: Array  # each node's cut and its left child


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Trees(Source):
    scorer_kind = "trees"
    saved_settings = (
        *(("ending", str), ("scale", float), ("offset", float)),
        *(("is_single", bool), ("takes_holes", bool), ("shows_sigmoids", bool)),
    )
    saved_floats = ("blanks", "thresholds", "leaves", "biases")
    saved_indices = ("slots", "roots", "children", "tests", "sets", "leaf_sums")
    slots: Indices  # for each: its first feature, its width if it is a block, and its flag or -1
    blanks: Floats  # NaN for none
    roots: Indices
    children: Indices  # of a split, its left child, which the right one follows; of a leaf, ~ its number
    tests: Indices  # twice a split's slot, and one more if holes go right
    thresholds: Floats  # for a block, where the split's set starts in `sets`
    sets: Indices  # 1 for right: for each feature of the block, then for none of them, then for a hole
    leaves: Floats
    leaf_sums: Indices  # the first that each leaf adds to
    biases: Floats  # what the sums start from
    ending: str = "identity"
    scale: float = 1.0
    offset: float = 0.0
    is_single: bool = False  # whether the sums are rounded to float32 after each tree
    takes_holes: bool = False  # whether the source lets a hole reach its trees
    shows_sigmoids: bool = False  # whether its own probabilities are not made to add up to 1
    counts: Counts | None = None  # not saved: the rows that were made from them are
    outputs: tuple[Trees, ...] = ()  # of a file or a Booster with several, of which this is then the first

    def __post_init__(self) -> None:
        super().__post_init__()
        n_nodes, n_slots, n_sums = len(self.children), len(self.slots), len(self.biases)
        require(0 < len(self.roots) <= n_nodes <= MAX_NODES, f"it has no trees, or over {MAX_NODES:,} nodes")
        require(self.leaves.ndim == 2 and self.leaves.size, "its leaves have no values")
        for name, kind, shape in (
            ("slots", np.intp, (n_slots, 3)),
            ("roots", np.intp, (len(self.roots),)),
            ("children", np.intp, (n_nodes,)),
            ("tests", np.intp, (n_nodes,)),
            ("sets", np.intp, (len(self.sets),)),
            ("leaves", np.float64, self.leaves.shape),
            ("leaf_sums", np.intp, (len(self.leaves),)),
            ("biases", np.float64, (n_sums,)),
        ):
            check_array(name, getattr(self, name), kind, shape)
        require(self.blanks.shape == (n_slots,) and self.thresholds.shape == (n_nodes,), "its splits differ")
        self._check_nodes()
        is_shares = self.ending == "log_shares"
        require(
            self.ending in ENDINGS
            and n_sums == (self.n_classes if is_shares else self.n_outputs)
            and _within(self.leaf_sums, 0, n_sums - self.leaves.shape[1])
            and is_moderate([self.scale, self.offset])
            and (not is_shares or min(self.scale, self.offset) > 0 <= min(self.leaves.min(), *self.biases)),
            "its leaves do not fit its classes",
        )

    def _check_nodes(self) -> None:
        (firsts, widths, flags), n_features = self.slots.T, len(self.inputs.features)
        require(
            _within(self.slots[:, :2], 0, n_features)
            and _within(firsts + np.maximum(widths, 1), 1, n_features)
            and _within(flags, -1, n_features - 1),
            "a split reads no feature",
        )
        splits = np.flatnonzero(self.children >= 0)
        require(
            _within(self.roots, 0, len(self.children) - 1)
            and _within(self.children, -len(self.leaves), len(self.children) - 2)
            and (self.children[splits] > splits).all()
            and _within(self.tests, 0, 2 * len(self.slots) - 1),
            "its nodes do not form trees",
        )
        widths, starts = widths[self.tests[splits] // 2], self.thresholds[splits]
        require(
            not np.isnan(starts).any()
            and _within(self.sets, 0, 1)
            and _within(np.r_[starts[widths > 0], (starts + widths + 1)[widths > 0]], 0, len(self.sets) - 1)
            and not (starts[widths > 0] % 1).any(),
            "a split has no threshold or no set",
        )

    def __repr__(self) -> str:
        trees = "1 tree" if len(self.roots) == 1 else f"{len(self.roots):,} trees"
        return f"<model of {trees} with {len(self.leaves):,} leaves in {len(self.slots)} features>"

    def make_scorer(self, dtype: str) -> TreeScorer:
        return TreeScorer(self, self._layout)

    def score_bounds(self, rows: Floats | None = None) -> Floats:
        terms = abs(self.biases).max() + len(self.roots) / len(self.biases) * abs(self.leaves).max()
        # The agreement with the source allows a billionth of this, and a float32 has seven digits.
        return np.full(self.n_outputs, abs(self.scale) * terms * (200 if self.is_single else 1))

    @property
    def knows_rows_by_heart(self) -> bool:
        return True

    @property
    def is_quick(self) -> bool:
        return True

    @property
    def own_methods(self) -> OwnMethods | None:
        return OwnMethods(None, None, self._sigmoids) if self.shows_sigmoids else None

    def _sigmoids(self, rows: Floats) -> Floats:
        logits = -np.array(self.link.slopes) * self.make_scorer("float64").scores(rows)
        return np.asarray(np.exp(-np.logaddexp(0, -logits)))

    def feature_thresholds(self) -> dict[int, Floats]:
        layout, found = self._layout, dict[int, Floats]()
        numbers = {i for i in self.slots[:, 0].tolist() if self.inputs.features[i].kind != "table"}
        for read in layout.reads:
            cuts = layout.cuts[read["first_cut"] : read["stop_cut"]]
            found[read["feature"]] = np.union1d(found.get(read["feature"], cuts), cuts)
        return {i: found.get(i, np.empty(0)) for i in numbers if not self.inputs.indicators[i]}

    def with_own_holes(self, columns: Collection[int]) -> Self:
        """Each of those columns gets a flag. What stands in its holes is then seen only by the mixture."""
        inputs = self.inputs
        lacking = {f.column for f in inputs.features if not f.has_fill}.intersection(columns)
        if not lacking or not self.takes_holes or self.kept is None:
            return self
        features, slots, rows = list(inputs.features), self.slots.copy(), self.kept.rows
        usual = np.quantile(rows, 0.5, axis=0, method="lower")
        for column in sorted(lacking):
            own = inputs.feature_columns == column
            slots[own[slots[:, 0]], 2] = len(features)
            features.append(Feature(column, "indicator"))
            for i in np.flatnonzero(own).tolist():
                features[i] = features[i]._replace(fill=float(usual[i]))
        kept = self.kept._replace(rows=np.pad(rows, ((0, 0), (0, len(lacking)))))
        return replace(self, inputs=replace(inputs, features=tuple(features)), slots=slots, kept=kept)

    def rescaled(self, scale: float, shift: float) -> Self:
        """The regression whose values are this one's times `scale`, plus `shift`."""
        require(self.ending == "identity", "its objective bends its values, so they cannot be scaled back")
        biases = self.biases * scale + shift / self.scale
        outputs = tuple(output.rescaled(scale, shift) for output in self.outputs)
        return replace(self, leaves=self.leaves * scale, biases=biases, is_single=False, outputs=outputs)

    @cached_property
    def _layout(self) -> Layout:
        splits, (firsts, widths, flags) = np.flatnonzero(self.children >= 0), self.slots.T
        # Where no hole can come, or a set says where it goes, one read serves both ways.
        has_two_ways = ((flags >= 0) | ~np.isnan(self.blanks)) & (widths == 0)
        # A hole that goes right must pass any threshold.
        tests, thresholds = self.tests[splits], np.nan_to_num(self.thresholds[splits])
        used, owners = np.unique(np.where(has_two_ways[tests // 2], tests, tests & ~1), return_inverse=True)
        order = np.lexsort((thresholds, owners))
        is_new = np.ones(len(order), bool)
        is_new[1:] = (np.diff(owners[order]) > 0) | (thresholds[order][1:] > thresholds[order][:-1])
        starts, slots = 1 + np.searchsorted(owners[order][is_new], np.arange(len(used) + 1)), used // 2
        holes = np.where(widths[slots] > 0, widths[slots] + 1, np.where(used % 2, np.inf, -np.inf))
        fields = (
            firsts[slots],
            widths[slots],
            flags[slots],
            starts[:-1],
            starts[1:],
            self.blanks[slots],
            holes,
        )
        # The last read is the leaves'. It is a number, and has no cuts.
        reads = np.array([*zip(*fields, strict=True), (0, 0, -1, 1, 1, np.nan, 0.0)], READ)
        n_nodes = len(self.children)
        keys, node_reads = np.full(n_nodes, ~np.uint64(0)), np.full(n_nodes, len(used), np.uint32)
        lefts, forks = np.arange(n_nodes, dtype=np.uint32), np.c_[0 * self.children, self.children]
        keys[splits] = _keys(thresholds, widths[tests // 2] > 0)
        node_reads[splits], lefts[splits] = owners, self.children[splits]
        forks[splits[order], 0] = np.cumsum(is_new)
        cuts = np.r_[0.0, thresholds[order][is_new]]
        return Layout(reads, keys, node_reads, lefts, cuts, forks.astype(np.intc))


def _keys(thresholds: Floats, are_places: Flags) -> Array:
    """Whole numbers in the order of the thresholds. A place in the sets stays as it is."""
    bits = (thresholds + 0.0).view(np.uint64)
    ordered = np.where(thresholds < 0, ~bits, bits | np.uint64(1 << 63))
    return np.where(are_places, (thresholds * are_places).astype(np.uint64), ordered)


def _within(values: Array, low: int, high: int) -> bool:
    return bool(((low <= values) & (values <= high)).all())
