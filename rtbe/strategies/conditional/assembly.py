"""The conditional strategy for one machine: its fit, its completions, and what is worth fetching."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ..._runtime.types import Array, Floats, Indices
from ...risk import worth
from ...scorers._decision import Decision
from ...scorers._kernel import Kernel
from ...scorers.machine import Machine
from .. import slopes
from .._strategy import Strategy
from ..reference import Reference
from . import mixture
from ._completion import Mixture
from ._conditional import ConditionalInlier, ConditionalLabel, ConditionalValue

VARIANCE_KEPT = 0.5  # support vectors are outlying rows, and overstate how much a class varies
SEPARATION = 1.2  # and those of two classes lie closer together than the classes do
MAJORITY_LEAN = 0.5  # the most log odds for the class that the training set's mean falls in
VALUE_LOADING = 0.2  # a value needs precise completions more than it needs robust likelihoods
ASSESSED_ROWS = 512
PLAUSIBLE_CLASSES = 5


def fit(machine: Machine, reference: Reference) -> dict[str, Array]:
    """All that the strategy learns when adapting, as the arrays that a saved file holds."""
    n_classes = max(machine.n_classes, 1)
    return mixture.fit(
        reference.rows,
        reference.classes,
        n_classes,
        # The SVMs of a wrapper share rows.
        merge_repeats=reference.is_support and len(machine.segment_sizes) > n_classes,
        loading=1 if machine.n_classes else VALUE_LOADING,
        separation=SEPARATION if reference.is_support and n_classes == 2 else 0,
    )


def make_completer(
    machine: Machine, kernel: Kernel, reference: Reference, priors: Floats | None, fitted: Mapping[str, Array]
) -> Completer:
    """From `fitted` if a saved file had it, else by fitting."""
    if priors is None and reference.is_support:
        shares = _likely_shares(machine, kernel)
    else:
        shares = _shares(reference.classes) if priors is None else priors
        if machine.n_classes:
            # The real shares alone would undo the user's class_weight.
            shares = np.maximum(shares * machine.class_weights, 1e-300)
    return Completer(fitted or fit(machine, reference), kernel.n_features, shares / shares.sum())


def _shares(classes: Indices) -> Floats:
    return np.asarray(np.bincount(classes) / len(classes))


def _likely_shares(machine: Machine, kernel: Kernel) -> Floats:
    """Support vectors hide the classes' shares. A scaler's mean hints at which of two is the commoner."""
    odds = np.ones(max(machine.n_classes, 1))
    mean = np.array([[feature.mean for feature in machine.inputs.features]])
    if machine.n_classes == 2 and np.isfinite(mean).all():
        score = np.nan_to_num(kernel.scores(mean)[0, 0] + machine.biases[0])
        odds[0] = np.exp(MAJORITY_LEAN * np.clip(score, -1, 1))
    return odds


def assessed_rows(reference: Reference) -> Indices:
    """The seeded sample that equation 8 is measured on."""
    return np.sort(np.random.default_rng(0).permutation(len(reference.rows))[:ASSESSED_ROWS])


def make_strategy(
    machine: Machine, kernel: Kernel, decision: Decision, completer: Completer, hinge: float, from_data: bool
) -> Strategy:
    parts = kernel, decision, machine.biases, completer.mixture
    if machine.scheme == "regression":
        return ConditionalValue(*parts)
    if machine.scheme == "one_class":
        return ConditionalInlier(*parts)
    gammas = np.zeros(len(machine.biases))
    if machine.kernel == "rbf":
        gammas[machine.segment_outputs] = VARIANCE_KEPT * machine.segment_gammas[:, np.newaxis]
    slope, trust = slopes.completed_slope(hinge), slopes.likelihood_trust(machine.n_classes, from_data)
    return ConditionalLabel(*parts, gammas, slope, trust)


class Completer:
    """Fills holes from a fitted mixture. Rows are in the space that it was fitted in, with NaN in holes."""

    def __init__(self, fitted: Mapping[str, Array], n_features: int, shares: Floats) -> None:
        self.fitted = fitted
        self.mixture = Mixture(fitted, n_features, shares)

    @classmethod
    def from_data(cls, rows: Floats, classes: Indices, n_classes: int, priors: Floats | None) -> Completer:
        """For a classifier that is no SVM. The rows are complete, and their columns may be in any units."""
        fitted = mixture.fit(rows, classes, n_classes, same_units=False)
        return cls(fitted, rows.shape[1], _shares(classes) if priors is None else priors)

    def completions(self, rows: Floats, count: int = 16) -> Floats:
        """Equally weighted completions of each row, in the shape (rows, count, features); `count` <= 32.

        They depend on that row alone, and lie within the range of the rows that were fitted.
        """
        by_mask = np.lexsort(np.packbits(np.isnan(rows), axis=1).T)
        completions = np.empty((len(rows), count, rows.shape[1]))
        completions[by_mask] = self.mixture.draws(rows[by_mask], count)
        return completions

    def worth(self, row: Floats, probabilities: Floats | None, machine: Machine | None = None) -> Floats:
        """How much fetching each feature of one row should settle; 0 for those present.

        `probabilities` are the model's own for the row, or None where it has no classes. Without a
        machine, only how far apart the plausible classes expect a feature to be counts.
        """
        shares = np.ones(1) if probabilities is None else np.nan_to_num(probabilities) + 1e-12
        labels = np.argsort(-shares, kind="stable")[:PLAUSIBLE_CLASSES]
        means, covariances = (part[labels] for part in self.mixture.by_class(row))
        factors, residuals, stretches = (
            self.fitted[n][labels] for n in ("factors", "residuals", "stretches")
        )
        guesses = worth.Guesses(
            labels,
            shares[labels] / shares[labels].sum(),
            means,
            ((factors @ covariances * factors).sum(axis=2) + residuals) * stretches * np.isnan(row),
            self.mixture.draws(row[np.newaxis], self.mixture.n_draws)[0],
        )
        return worth.explained_variance(guesses, machine)
