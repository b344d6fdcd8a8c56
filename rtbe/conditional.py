"""The conditional strategy for one machine: its fit, its completions, and what is worth fetching."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from . import mixture
from ._completion import Mixture
from ._conditional import Conditional
from ._decision import Decision
from ._kernel import Kernel
from ._types import Array, Floats, Indices
from .machine import Machine
from .reference import Reference

# The link's constants minimise the log loss over eighteen models at once; see docs/conditional.md.
SLOPE = 0.9
SLOPE_PER_HINGE = 0.6
TRUST_TWO_CLASSES = 1.4  # lower, since all their support vectors line the one boundary
TRUST_MORE_CLASSES = 3.6
HINGE_ROWS = 512
ASSESSED_ROWS = 512


def fit(machine: Machine, reference: Reference) -> dict[str, Array]:
    """All that the strategy learns when adapting, as the arrays that a saved file holds."""
    n_classes = max(machine.n_classes, 1)
    return mixture.fit(
        reference.rows,
        reference.classes,
        n_classes,
        # The SVMs of a wrapper share rows.
        merge_repeats=reference.is_support and len(machine.segment_sizes) > n_classes,
    )


def class_shares(classes: Indices | None, n_classes: int, priors: Floats | None) -> Floats:
    """The user's priors, else the shares in their data. Support vectors show none, so then they are equal."""
    if priors is not None:
        return priors
    counts = np.ones(max(n_classes, 1)) if classes is None else np.bincount(classes, minlength=n_classes)
    return np.asarray(counts / counts.sum())


def assessed_rows(reference: Reference) -> Indices:
    """The seeded sample that equation 8 is measured on."""
    return np.sort(np.random.default_rng(0).permutation(len(reference.rows))[:ASSESSED_ROWS])


def make_strategy(machine: Machine, kernel: Kernel, decision: Decision, completer: Completer) -> Conditional:
    gammas = np.zeros(len(machine.biases))
    if machine.kernel == "rbf":
        gammas[machine.segment_outputs] = machine.segment_gammas[:, np.newaxis]
    slope = SLOPE * np.exp(-SLOPE_PER_HINGE * _hinge_loss(machine, kernel))
    trust = TRUST_TWO_CLASSES if machine.n_classes == 2 else TRUST_MORE_CLASSES
    return Conditional(kernel, decision, machine.biases, completer.mixture, gammas, slope, trust)


def _hinge_loss(machine: Machine, kernel: Kernel) -> float:
    """How far, on average, support vectors fall short of their margin: a sign that the classes overlap."""
    if machine.n_classes < 2 or not len(machine.support_vectors):
        return 0.0
    count = min(HINGE_ROWS, len(machine.support_vectors), (1 << 22) // len(machine.biases))
    rows = np.linspace(0, len(machine.support_vectors) - 1, count).astype(np.intp)
    scores = kernel.scores(machine.support_vectors[rows]) + machine.biases
    own, (positive, negative) = machine.support_classes[rows, np.newaxis], machine.output_classes.T
    sides = np.where(own == positive, 1, np.where((own == negative) | (negative < 0), -1, 0))
    margins = np.where(sides != 0, sides * scores, np.inf).min(axis=1)
    return float(np.nan_to_num(1 - margins).clip(0, 3).mean())


class Completer:
    """Fills holes from a fitted mixture. Rows are in the space that it was fitted in, with NaN in holes."""

    def __init__(self, fitted: Mapping[str, Array], n_features: int, shares: Floats) -> None:
        self.fitted = fitted
        self.mixture = Mixture(fitted, n_features, shares)

    @classmethod
    def from_data(cls, rows: Floats, classes: Indices, n_classes: int, priors: Floats | None) -> Completer:
        """For a classifier that is no SVM. The rows are complete, and their columns may be in any units."""
        fitted = mixture.fit(rows, classes, n_classes, same_units=False)
        return cls(fitted, rows.shape[1], class_shares(classes, n_classes, priors))

    def completions(self, rows: Floats, count: int = 16) -> Floats:
        """Equally weighted completions of each row, in the shape (rows, count, features); `count` <= 32.

        They depend on that row alone, and lie within the range of the rows that were fitted.
        """
        by_mask = np.lexsort(np.packbits(np.isnan(rows), axis=1).T)
        completions = np.empty((len(rows), count, rows.shape[1]))
        completions[by_mask] = self.mixture.complete(rows[by_mask], count)[0][:, 1:]
        return completions

    def worth(self, row: Floats, probabilities: Floats | None, machine: Machine | None = None) -> Floats:
        """How much fetching each feature of one row should settle; 0 for those present.

        `probabilities` are the model's own for the row, or None where it has no classes. Without a
        machine, only how far apart the plausible classes expect a feature to be counts.
        """
        missing = np.isnan(row)
        weights = np.ones(1) if probabilities is None else probabilities + 1e-12
        means, covariances = self.mixture.by_class(row)
        means, factors = means[:, missing], self.fitted["factors"][:, missing]
        variances = (
            np.einsum("cfr,cfr->cf", factors @ covariances, factors) + self.fitted["residuals"][:, missing]
        )
        deviations = (means - weights @ means / weights.sum()) / np.maximum(self.fitted["unit"], 1e-300)
        between = weights @ deviations**2
        worth = np.zeros(len(row))
        worth[missing] = between / (between + weights @ variances + 1e-12)
        return worth
