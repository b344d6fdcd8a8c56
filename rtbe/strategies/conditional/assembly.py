"""The conditional strategy for one model: its fit and its completions."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ..._runtime.types import Array, Floats
from .. import slopes
from .._strategy import Strategy
from ..parts import Parts
from . import mixture
from ._completion import Mixture
from ._conditional import ConditionalInlier, ConditionalLabel, ConditionalValue

VARIANCE_KEPT = 0.5  # support vectors are outlying rows, and overstate how much a class varies
SEPARATION = 1.2  # and those of two classes lie closer together than the classes do
MAJORITY_LEAN = 0.5  # the most log odds for the class that the training set's mean falls in
VALUE_LOADING = 0.2  # a value needs precise completions more than it needs robust likelihoods


def fit(parts: Parts) -> dict[str, Array]:
    """All that the strategy learns when adapting, as the arrays that a saved file holds."""
    source, machine, reference = parts.source, parts.source.machine, parts.reference
    n_classes = max(source.n_classes, 1)
    return mixture.fit(
        reference.rows,
        reference.classes,
        n_classes,
        same_units=machine is not None,
        # The SVMs of a wrapper share rows.
        merge_repeats=reference.is_support and len(parts.machine.segment_sizes) > n_classes,
        loading=1 if source.n_classes else VALUE_LOADING,
        separation=SEPARATION if reference.is_support and n_classes == 2 else 0,
    )


def make_completer(parts: Parts) -> Completer:
    """From what a saved file held, else by fitting."""
    source, reference = parts.source, parts.reference
    if "centres" not in parts.fitted:
        parts.fitted.update(fit(parts))
    if parts.priors is None and reference.is_support:
        shares = _likely_shares(parts)
    else:
        shares = np.bincount(reference.classes).astype(float) if parts.priors is None else parts.priors
        if source.n_classes:
            # The real shares alone would undo the user's class_weight.
            shares = np.maximum(shares * source.class_weights, 1e-300)
    return Completer(parts.fitted, parts.scorer.n_features, shares / shares.sum())


def _likely_shares(parts: Parts) -> Floats:
    """Support vectors hide the classes' shares. A scaler's mean hints at which of two is the commoner."""
    odds = np.ones(max(parts.source.n_classes, 1))
    mean = np.array([[feature.mean for feature in parts.source.inputs.features]])
    if parts.source.n_classes == 2 and np.isfinite(mean).all():
        score = np.nan_to_num(parts.scorer.scores(mean)[0, 0])
        odds[0] = np.exp(MAJORITY_LEAN * np.clip(score, -1, 1))
    return odds


def make_strategy(parts: Parts) -> Strategy:
    source, machine = parts.source, parts.source.machine
    common = parts.scorer, parts.decision, make_completer(parts).mixture
    if source.scheme == "regression":
        return ConditionalValue(*common)
    if source.scheme == "one_class":
        return ConditionalInlier(*common)
    gammas, biases = np.zeros((2, source.n_outputs))
    if machine and machine.kernel == "rbf":
        gammas[machine.segment_outputs] = VARIANCE_KEPT * machine.segment_gammas[:, np.newaxis]
        biases = machine.biases
    # Margins that are not an SVM's get the same share of their own slope.
    slope = slopes.completed_slope(parts.hinge) * parts.decision.slope
    slope /= slopes.default_slope(source.n_classes, parts.hinge)
    trust = slopes.likelihood_trust(source.n_classes, not parts.reference.is_support)
    return ConditionalLabel(*common, gammas, biases, slope, trust)


class Completer:
    """Fills holes from a fitted mixture. Rows are in the space that it was fitted in, with NaN in holes."""

    def __init__(self, fitted: Mapping[str, Array], n_features: int, shares: Floats) -> None:
        self.fitted = fitted
        self.mixture = Mixture(fitted, n_features, shares)

    def completions(self, rows: Floats, count: int = 16) -> Floats:
        """Equally weighted completions of each row, in the shape (rows, count, features); `count` <= 32.

        They depend on that row alone, and lie within the range of the rows that were fitted.
        """
        by_mask = np.lexsort(np.packbits(np.isnan(rows), axis=1).T)
        completions = np.empty((len(rows), count, rows.shape[1]))
        completions[by_mask] = self.mixture.draws(rows[by_mask], count)
        return completions
