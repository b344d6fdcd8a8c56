"""All that is known of the population: what the source records, and the user's rows added to it."""

from __future__ import annotations

import numpy as np

from .._runtime.lazy import cached_property
from .._runtime.shuffling import shuffled_places
from .._runtime.types import Floats, Indices
from ..inputs.drawing import drawn, row_count
from ..inputs.sets import Data, imputer_fills
from ..scorers.head import Source
from .counted import remembered, with_given_values
from .errors import (
    drawn_classes,
    guessed_shares,
    guessed_slope,
    hinge_slope,
    is_squared_hinge,
    likeliest_moves,
    margins_of,
    matched_slope,
    moved_shares,
)
from .given import related, tamed
from .picture import Imputer, Reference, capped, softmax
from .support import with_deep_rows

MOST_VECTORS, MOST_CLASS_VECTORS = 8192, 4096
MADE_WORTH = 32  # rows that are made from moments alone count for so many real ones
COUNTED_WORTH = 200  # and those that match the counts in a tree model's nodes for so many
SHARES_WORTH = 10  # the source's word on the shares counts for at most so many rows of each class
FEW_ROWS = 50  # the farthest of n rows is taken to fall short of the population's by this over n
RECORDED_RANGE = 6  # in the standard deviations that a scaler recorded


class Knowledge:
    """Each part is worked out when it is first asked for. Only here does the kind of source matter."""

    def __init__(self, source: Source, data: Data | None, impute: Imputer) -> None:
        self.source, self._data, self._impute = source, data, impute
        self.scorer, self._records = source.make_scorer("float64"), source.records()

    @property
    def has_data(self) -> bool:
        return self._data is not None

    @property
    def knows_correlations(self) -> bool:
        return self.has_data or self._records is not None

    @property
    def has_common_units(self) -> bool:
        """Whether the source compares features with each other as they stand, as a kernel does."""
        return self._records is not None and self._records.n_training_rows > 0

    @property
    def _are_from_counts(self) -> bool:
        return self._records is not None and self._records.are_from_counts

    @cached_property
    def reference(self) -> Reference:
        if self._given is None:
            return self._own
        given = self._given
        if self.source.n_classes and not given.is_labelled.all():
            margins, classes = margins_of(self.source, self.scorer, given.rows), given.classes.copy()
            margins = margins[~given.is_labelled]
            moves = self._moves(margins)
            classes[~given.is_labelled] = drawn_classes(self.source, margins + moves / self.slope, self.slope)
            # Where the shares have moved, those classes say more than the source's probabilities do.
            given = given._replace(classes=classes, is_labelled=given.is_labelled | moves.any())
        elif self.source.n_classes > 1 and len(self._own.rows) and self._are_from_counts:
            own, theirs = (margins_of(self.source, self.scorer, part.rows) for part in (self._own, given))
            error = 1 - softmax(self.slope * own + self.source.offsets).max(axis=1).mean()
            given = given._replace(advantages=remembered(theirs, given.classes, error))
        return self._own.joined(given)

    def completed_data(self) -> tuple[Floats, Indices]:
        """The user's rows in their own order, with draws in their holes; and their classes, true or drawn."""
        assert self._data is not None
        own = self.reference.only(len(self._own.rows) + self._places)
        return np.where(np.isnan(self._data.rows), own.rows, self._data.rows), own.classes

    @cached_property
    def slope(self) -> float:
        source = self.source
        if source.n_classes < 2:
            return 1.0
        known = self._own if self._given is None else self._own.joined(self._given)
        is_judged = known.is_labelled & ~np.isnan(known.advantages[:, 0])
        if is_judged.any():
            slope = matched_slope(source, self.scorer, known.only(is_judged))
            return min(slope, source.known_slope or slope) if source.knows_rows_by_heart else slope
        if self._compacted:
            return self._compacted.slope
        if self._given is not None and is_squared_hinge(source):
            return hinge_slope(margins_of(source, self.scorer, self._given.rows))
        return guessed_slope(source, margins_of(source, self.scorer, known.rows)) if len(known.rows) else 1.0

    @cached_property
    def shares(self) -> Floats:
        """Of the classes: counted in the user's labels, or else from all the evidence by its worth."""
        n_classes, shares = self.source.n_classes, self._training_shares
        if self._given is None:
            return shares
        given = self._users_part()
        worth = 0 if given.is_labelled.all() else min(self._recorded.weights.sum(), SHARES_WORTH * n_classes)
        counts = worth * shares + np.bincount(given.classes, minlength=n_classes)
        counts = np.maximum(counts, 0.5)
        return np.asarray(counts / counts.sum())

    def shares_despite_balance(self) -> Floats:
        """Those of the user's rows, for a source that takes its classes to be equally common.

        Unlabelled rows count only between two classes: among more, EM mostly magnifies the source's errors.
        """
        assert self._given is not None
        given, n_classes = self._given, self.source.n_classes
        counts = np.bincount(given.classes[given.is_labelled], minlength=n_classes) + 0.5
        if n_classes == 2 and len(others := given.rows[~given.is_labelled]):
            logits = self.slope * margins_of(self.source, self.scorer, others)
            counts += len(others) / 2 * np.exp(likeliest_moves(logits, np.full(2, 0.5)))
        return np.asarray(counts / counts.sum())

    @cached_property
    def extent(self) -> Floats:
        """A centre and a scale for each feature, in which all that is known lies within a distance of 1."""
        reference, features = self.reference, self.source.inputs.features
        if self._are_from_counts:  # those do not show how far the values go
            reference = self._users_part()
        if not len(reference.rows):
            return np.zeros((2, len(features)))
        spreads = np.nan_to_num(np.sqrt(np.abs([feature.variance for feature in features])))
        centres = reference.weights @ reference.rows / reference.weights.sum()
        ranges = np.maximum(np.ptp(reference.rows, axis=0), RECORDED_RANGE * spreads)
        scales = 1 / np.where(ranges > 1e-100, ranges, np.inf)
        farthest = np.linalg.norm((reference.rows - centres) * scales, axis=1).max()
        reach = max(farthest, 2 * float(np.linalg.norm(spreads * scales)), 1e-100)
        return np.array([centres, scales / reach / (1 + FEW_ROWS / len(np.unique(reference.families)))])

    @property
    def _recorded(self) -> Reference:
        return self._compacted._own if self._compacted else self._own

    @cached_property
    def _training_shares(self) -> Floats:
        source, recorded = self.source, self._recorded
        if self._records is None and len(recorded.rows):
            return guessed_shares(source, margins_of(source, self.scorer, recorded.rows), self.slope)
        return recorded.shares(source.n_classes)

    def _moves(self, margins: Floats) -> Floats:
        """Of the classes' log shares since training, by unlabelled rows. Zeros where that cannot be told."""
        source = self.source
        # Only counts tell the shares of training, or a scaler's moments before a plain model of two classes.
        is_plain = source.n_classes == 2 and (source.machine is not None or self._records is None)
        has_moments = any(feature.variance > 0 for feature in source.inputs.features)
        if (
            source.is_sparse
            or not len(self._own.rows)
            or not (self._are_from_counts or (is_plain and has_moments))
        ):
            return np.zeros(source.n_classes)
        # Beside the user's rows, too few of the source's own are made to count its classes in.
        alone = self if self.has_common_units else Knowledge(source, None, self._impute)
        return moved_shares(self.slope * margins + source.offsets, alone._training_shares)

    def _users_part(self) -> Reference:
        return self.reference.only(np.arange(len(self._own.rows), len(self.reference.rows)))

    @cached_property
    def _compacted(self) -> Knowledge | None:
        """A sparse SVM has room for few dense rows, but its margins can be studied in fewer features."""
        machine = self.source.compacted()
        return None if machine is None else Knowledge(machine, None, self._impute)

    @cached_property
    def _places(self) -> Indices:
        """The user's rows are taken in an order that is the same whatever order they came in."""
        assert self._data is not None
        return shuffled_places(*self._data)

    @cached_property
    def _given(self) -> Reference | None:
        """The user's rows with their holes filled. Unlabelled ones have no classes yet."""
        if self._data is None:
            return None
        source, own, order = self.source, self._own, np.argsort(self._places)
        targets = self._data.targets[order] if source.n_classes else np.full(len(order), np.nan)
        given = Reference.of(tamed(self._data.rows[order], own.rows), source.n_classes)
        given = given._replace(classes=np.nan_to_num(targets).astype(np.intp), is_labelled=~np.isnan(targets))
        if self.has_common_units:
            given = related(given, own)
        else:
            given = given._replace(families=given.families + len(own.rows))
        given = given._replace(is_private=~np.isin(given.families, own.families))
        if not given.holes.any():
            return given
        both = own._replace(holes=np.zeros_like(own.holes)).joined(given)
        both = both if given.is_labelled.all() else both._replace(classes=np.zeros_like(both.classes))
        return given._replace(rows=self._impute(both)[len(own.rows) :])

    @cached_property
    def _own(self) -> Reference:
        """What the source shows by itself, which may be no rows."""
        source, records = self.source, self._records
        if records and records.n_training_rows:
            return self._from_support_vectors(*records[:3])
        worth = COUNTED_WORTH if self._are_from_counts else MADE_WORTH
        # Beside many real rows, made ones weigh so little that a few will do.
        share = worth / (worth + (len(self._data.rows) if self._data else 0))
        count = max(round(share * row_count(len(source.inputs.features))), 2)
        if records:
            records = records._replace(rows=self._with_drawn_columns(records.rows))
            chosen = np.sort(np.random.default_rng(0).permutation(len(records.rows))[:count])
            rows, classes = records.rows[chosen], None if records.classes is None else records.classes[chosen]
            if records.are_from_counts and self._data:
                rows = with_given_values(rows, tamed(self._data.rows, rows), source.feature_thresholds())
        else:
            rows, classes = drawn(source.inputs, count, np.random.default_rng(0), source.task), None
        if np.isnan(rows).all(axis=0).any():
            return Reference.of(rows[:0], source.n_classes)
        own = Reference.of(rows, source.n_classes, classes, worth)
        own = own._replace(rows=self._impute(own))
        if classes is not None:  # they were trained on, and what that gave them is not known
            return own._replace(advantages=own.advantages + np.nan)
        if not source.n_classes:
            return own
        source.check_scores(own.rows, "float64")
        margins = margins_of(source, self.scorer, own.rows)
        return own._replace(classes=drawn_classes(source, margins, guessed_slope(source, margins)))

    def _from_support_vectors(self, rows: Floats, classes: Indices | None, n_rows: int) -> Reference:
        source = self.source
        vectors = Reference.of(self._with_drawn_columns(rows), source.n_classes, classes)
        chosen = np.sort(capped(vectors.classes, MOST_VECTORS, MOST_CLASS_VECTORS, np.random.default_rng(0)))
        counts = np.bincount(vectors.classes)
        vectors = vectors.only(chosen)
        weights = (counts / np.maximum(np.bincount(vectors.classes), 1))[vectors.classes]
        vectors = vectors._replace(rows=self._impute(vectors), weights=weights)
        own = with_deep_rows(source, self.scorer, vectors, n_rows)
        # What its imputer wrote was never measured. Rows that the user gives tell better what it was.
        stands_out = imputer_fills(vectors.rows, source.inputs)
        if self._data is not None or not stands_out.any():
            return own
        is_fill = np.isclose(own.rows, [feature.fill for feature in source.inputs.features], 1e-6, 1e-9)
        is_fill &= stands_out.any(axis=0)
        own = own._replace(rows=np.where(is_fill, np.nan, own.rows), holes=own.holes | is_fill)
        return own._replace(rows=self._impute(own))

    def _with_drawn_columns(self, rows: Floats) -> Floats:
        """A feature that none of the rows has is drawn from its moments, if the source recorded those."""
        if not (unknown := np.isnan(rows).all(axis=0)).any():
            return rows
        return np.where(
            unknown, drawn(self.source.inputs, len(rows), np.random.default_rng(0), self.source.task), rows
        )
