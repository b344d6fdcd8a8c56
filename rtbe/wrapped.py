"""Any classifier, run at its own speed on completions drawn from the user's data.

This stands where strategies.Predictor does for an SVM, and is its own engine and assessor.
"""

from __future__ import annotations

import sys
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from ._runtime.types import Array, Flags, Floats, Indices
from .inputs._encoder import Encoder
from .options import Options
from .predictor import positive_class
from .risk._mask_risk import mask_risk
from .strategies.conditional.assembly import Completer, assessed_rows
from .strategies.reference import Reference, make_rate_limit, mean_filled, row_weights
from .strategies.slopes import default_slope

if TYPE_CHECKING:
    from .sources.foreign import Foreign

STRATEGIES = ("conditional", "mean", "zero")
FEW_VALUES = 16  # a feature with no more than these is discrete: its completions take values that it has had
BLOCK_BYTES = 1 << 20  # of rows, before each becomes several completions
SMALLEST = sys.float_info.epsilon  # stands for a probability of 0 under a logarithm


class Wrapped:
    def __init__(self, source: Foreign, options: Options, features: Floats, classes: Indices) -> None:
        """`features` are the rows of `data`, with their holes, and `classes` their class indices."""
        if options.strategy not in STRATEGIES or options.loss != "zero_one":
            raise ValueError(
                f'strategy="{options.strategy}" with loss="{options.loss}" needs support vectors. For '
                f'{source.found[-1]}, use "conditional", "mean" or "zero", with the default loss.'
            )
        options.check_against(source.inputs, len(source.classes), has_data=True)
        self._arguments = source, options, features, classes
        self._source, self.options, self.inputs = source, options, source.inputs
        self.classes = self.labels = source.classes
        self.rule = source.rule
        self.engine = self.assessor = self
        self.encoder = Encoder(source.inputs)

        self._levels = _discrete_levels(features, source)
        rows = self._snapped(mean_filled(features, np.zeros(features.shape[1])), np.isnan(features))
        weights = row_weights(classes, np.ones(len(self.classes)), options.prior_shares)
        self.reference = Reference(rows, classes, weights, is_support=False)
        self._positive = positive_class(self.classes, source.rule)
        rate = options.false_positive_rate
        self._held_out = np.zeros(len(classes), bool)
        for label in range(len(self.classes)):
            self._held_out[np.flatnonzero(classes == label)[1::2]] = True
        self._rate_limit = None if rate is None else make_rate_limit(classes, self._positive, rate, every=2)

        estimator = source.estimator
        self._has_scores = hasattr(estimator, "decision_function")
        self._has_probabilities = hasattr(estimator, "predict_proba")
        # A threshold on scores needs probabilities that can be turned back into scores.
        self._uses_scores = self._has_scores and (
            not self._has_probabilities or source.rule.kind == "score_threshold"
        )
        # A rate holds only if users' rows are completed just as those that set the threshold were.
        self._completer = (
            self._blind_completer if self._rate_limit else self._fit_completer(np.arange(len(rows)))
        )
        remember = lru_cache(options.cache_bytes // (2 * features.shape[1] + 600))
        self._threshold, self._loss = remember(self._find_threshold), remember(self._find_loss)

    def __reduce__(self) -> tuple[Any, ...]:
        return Wrapped, self._arguments

    def with_options(self, options: Options) -> Wrapped:
        return Wrapped(self._source, options, *self._arguments[2:])

    def facts(self) -> dict[str, object]:
        return {
            "found": ", ".join(self._source.found),
            "bypassed": ", ".join(self._source.bypassed),
            "data": f"{len(self.reference.rows)} rows",
        }

    def answer(
        self,
        numbers: Floats,
        first_row: int,
        stop: bytearray,
        *,
        decisions: bool = False,
        probabilities: bool = False,
        std: bool = False,
    ) -> tuple[Indices, Any, Any, Any]:
        features = self.encoder.features(numbers, first_row)
        labels, scores, shares = self._judge(features, self._completer, decisions or probabilities)
        if self._rate_limit is not None:
            thresholds = [self._threshold(holes.tobytes()) for holes in np.isnan(features)]
            scores[:, 0] -= thresholds
            labels = self._labels_at_rate(scores)
        return labels, scores, shares, None

    def predict_one(self, x: Any) -> Any:
        return self.classes[self.answer(self.encoder.numbers(x), -1, bytearray(1))[0][0]]

    def decide(self, x: Any) -> tuple[Any, float]:
        (label,), _, (shares,), _ = self.answer(self.encoder.numbers(x), -1, bytearray(1), probabilities=True)
        return self.classes[label], float(1 - shares[label])

    def worth(self, numbers: Floats) -> Floats:
        shares = self.answer(numbers, -1, bytearray(1), probabilities=True)[2][0]
        return self._completer.worth(self.encoder.features(numbers, -1)[0], shares)

    def adapt_to(self, present: Flags) -> Floats:
        """There are no biases; only a false-positive rate has something to work out for a mask."""
        if self._rate_limit is not None:
            self._threshold((~present).tobytes())
        return np.empty(0)

    def harms(self, features: Floats, stop: bytearray) -> Floats:
        """As Assessor.harms."""
        harms = np.zeros((len(features), 3))
        full_loss = self._loss(bytes(features.shape[1]))
        for harm, holes in zip(harms, np.isnan(features), strict=True):
            loss = self._loss(holes.tobytes())
            harm[:2] = loss, 1 if (holes | self.inputs.indicators).all() else mask_risk(loss, full_loss, 1)
        return harms

    def _judge(
        self, features: Floats, completer: Completer, beyond_labels: bool
    ) -> tuple[Indices, Floats, Floats]:
        """Labels, scores and probabilities. A complete row's are the source's own, where it has them."""
        n_rows, n_classes, rule = len(features), len(self.classes), self.rule
        labels, shares = np.zeros(n_rows, np.intp), np.zeros((n_rows, n_classes))
        scores = np.zeros((n_rows, 1 if n_classes == 2 else n_classes))
        has_holes = np.isnan(features).any(axis=1)
        partial, complete = np.flatnonzero(has_holes), np.flatnonzero(~has_holes)
        step = max(1, BLOCK_BYTES // (8 * features.shape[1]))
        for block in np.split(partial, range(step, len(partial), step)) if len(partial) else ():
            shares[block] = self._mean_probabilities(features[block], completer)
            labels[block], scores[block] = shares[block].argmax(axis=1), self._log_odds(shares[block])

        has_threshold = rule.kind != "likeliest" or self._rate_limit is not None
        if len(complete):
            table, estimator = self._source.table(features[complete]), self._source.estimator
            labels[complete] = self._class_indices(estimator.predict(table))
            if beyond_labels or has_threshold:
                own = self._has_probabilities
                shares[complete] = estimator.predict_proba(table) if own else self._probabilities(table)
                own_scores = (
                    estimator.decision_function(table)
                    if self._has_scores
                    else self._log_odds(shares[complete])
                )
                scores[complete] = np.reshape(own_scores, (len(complete), -1))
        if rule.kind != "likeliest":
            on_score = rule.kind == "score_threshold"
            reached = (
                self._towards_positive(scores) if on_score else shares[:, rule.positive]
            ) >= rule.threshold
            labels = np.where(reached, rule.positive, 1 - rule.positive)
        return labels, scores, shares

    def _mean_probabilities(self, features: Floats, completer: Completer) -> Floats:
        holes = np.isnan(features)[:, np.newaxis]
        if self.options.strategy == "conditional":
            guesses = completer.completions(features)
        else:
            guesses = self.reference.rows.mean(axis=0) * (self.options.strategy == "mean")
        filled = self._snapped(np.where(holes, guesses, features[:, np.newaxis]), holes)
        shares = self._probabilities(self._source.table(filled.reshape(-1, features.shape[1])))
        return np.asarray(shares.reshape(len(features), -1, len(self.classes)).mean(axis=1))

    def _probabilities(self, table: Any) -> Floats:
        from scipy.special import softmax

        estimator = self._source.estimator
        if self._uses_scores:
            scores = estimator.decision_function(table)
            margins = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
            return np.asarray(softmax(self._slope * margins, axis=1))
        if self._has_probabilities:
            return np.asarray(estimator.predict_proba(table))
        return np.eye(len(self.classes))[self._class_indices(estimator.predict(table))]

    @property
    def _slope(self) -> float:
        """Of the softmax that links scores and probabilities: an SVM's, or logistic regression's."""
        if not self._has_probabilities:
            return default_slope(len(self.classes), hinge=0)
        return 0.5 if len(self.classes) == 2 else 1.0

    def _log_odds(self, shares: Floats) -> Floats:
        """The scores that these probabilities stand for."""
        logs = np.log(np.maximum(shares, SMALLEST)) / self._slope
        return np.asarray(
            np.diff(logs) / 2 if len(self.classes) == 2 else logs - logs.mean(axis=1, keepdims=True)
        )

    def _towards_positive(self, scores: Floats) -> Floats:
        return scores[:, 0] if self._positive else -scores[:, 0]

    def _labels_at_rate(self, shifted_scores: Floats) -> Indices:
        """Labels from scores that have had their mask's threshold taken off."""
        return np.where(self._towards_positive(shifted_scores) > 0, self._positive, 1 - self._positive)

    def _class_indices(self, labels: Array) -> Indices:
        order = np.argsort(self.classes)
        return order[np.searchsorted(self.classes, labels, sorter=order)]

    def _snapped(self, rows: Floats, guessed: Flags) -> Floats:
        """Move each guess at a discrete feature to the nearest value that it has had."""
        for feature, levels in self._levels.items():
            nearest = levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, rows[..., feature])]
            rows[..., feature] = np.where(guessed[..., feature], nearest, rows[..., feature])
        return rows

    def _fit_completer(self, rows: Indices) -> Completer:
        reference = self.reference
        return Completer.from_data(
            reference.rows[rows], reference.classes[rows], len(self.classes), self.options.prior_shares
        )

    @cached_property
    def _blind_completer(self) -> Completer:
        """One that has not seen the held-out rows, which would otherwise help to complete themselves."""
        return self._fit_completer(np.flatnonzero(~self._held_out))

    def _judge_data(self, rows: Indices, holes: bytes) -> tuple[Indices, Floats]:
        """Labels and scores of held-out rows of the data, under a mask."""
        features = np.where(np.frombuffer(holes, bool), np.nan, self.reference.rows[rows])
        return self._judge(features, self._blind_completer, beyond_labels=False)[:2]

    def _find_threshold(self, holes: bytes) -> float:
        assert self._rate_limit is not None
        ranked = np.sort(self._towards_positive(self._judge_data(self._rate_limit.negatives, holes)[1]))
        highest = ranked[-1 - self._rate_limit.n_accepted]
        return float((highest + 1e-12 * (1 + abs(highest))) * (1 if self._positive else -1))

    def _find_loss(self, holes: bytes) -> float:
        rows = assessed_rows(self.reference)
        rows = rows[self._held_out[rows]] if self._held_out[rows].any() else rows
        labels, scores = self._judge_data(rows, holes)
        if self._rate_limit is not None:
            labels = self._labels_at_rate(scores - self._threshold(holes))
        return float(np.average(labels != self.reference.classes[rows], weights=self.reference.weights[rows]))


def _discrete_levels(features: Floats, source: Foreign) -> dict[int, Floats]:
    levels = {}
    for first, categories in filter(None, source.slots):
        values = np.unique(features[~np.isnan(features[:, first]), first])
        is_encoded = any(np.isin(values, known).all() for known in source.encoded_numbers)
        if len(values) and not categories and (len(values) <= FEW_VALUES or is_encoded):
            levels[first] = values
    return levels
