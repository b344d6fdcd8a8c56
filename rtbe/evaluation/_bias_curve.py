"""Risk and test accuracy as the bias moves: Figure 4 of Bendale and Boult."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._runtime.checks import check_count
from .._runtime.types import Flags, Floats
from ..bias.sample import row_weights
from ..masked import read_mask
from ..model import predictor_of
from ..risk._mask_risk import mask_risk
from ._data import read_labelled
from ._models import as_model, on_features

N_POINTS = 401


class BiasCurve(NamedTuple):
    """The result of `bias_curve`.

    Attributes
    ----------
    biases : ndarray
        The biases that were tried, rising.
    mask_risk, accuracy : ndarray
        The mask risk and the test accuracy at each. Both count rows by the source's ``class_weight``
        and by ``priors``.
    original_bias, adapted_bias : float
        The source's own bias, and the one that ``strategy="rtbe"`` picks.
    """

    biases: Floats
    mask_risk: Floats
    accuracy: Floats
    original_bias: float
    adapted_bias: float


def bias_curve(model: Any, X: Any, y: Any, present: Any, *, output: int = 0) -> BiasCurve:
    """Return what each bias would give under one mask, by the 0-1 loss.

    Parameters
    ----------
    model : AdaptedModel or source
        An SVM classifier. Its strategy does not matter, and a threshold on its scores is ignored.
    X, y : array-like
        The test rows and their labels. Only rows with no holes among the present columns are used.
    present : array-like of bool, of shape (n_columns,)
        True where a column is present.
    output : int, default 0
        With more than two classes, which bias to move, in the order of ``intercept_``. Only the rows of its
        classes count.

    Returns
    -------
    BiasCurve
        The mask risk and the test accuracy at each of about 400 biases.
    """
    model = as_model(model)
    predictor = predictor_of(model)
    predictor.require("bias_curve")
    numbers, targets = read_labelled(model, X, y, "test set")
    kept = predictor.inputs.present_features(read_mask(present, predictor.inputs))
    adapted, projected = (on_features(model, strategy, bare=True) for strategy in ("rtbe", "project"))
    machine, terms = predictor.parts.machine, predictor.parts.terms
    check_count("output", output, 0, len(machine.biases) - 1)
    original = float(machine.sign * machine.biases[output])

    def sums(features: Floats, flags: Flags) -> Floats:
        scores = projected.decision_function(np.where(flags, features, np.nan))
        return scores.reshape(len(features), -1)[:, output] - original

    first, second = machine.output_classes[output]
    features = predictor.encoder.features(numbers)
    counted = ((targets == first) | (targets == second) | (second < 0)) & ~np.isnan(features[:, kept]).any(1)
    if not counted.any():
        raise ValueError("The test set has no row of this bias's classes with all the present columns.")
    test_sums, test_above = sums(features[counted], kept), (targets[counted] == first) == (machine.sign > 0)
    test_weights = row_weights(targets, machine.class_weights, predictor.options.prior_shares)[counted]

    mine = terms.outputs == output
    rows, weights = predictor.parts.sample.rows[terms.rows[mine]], terms.weights[mine]
    above, own_sums = machine.sign * terms.targets[mine] > 0, sums(rows, kept)
    full_loss = _error(sums(rows, np.ones_like(kept)), above, weights, original)

    chosen = float(adapted.for_mask(kept).bias[output])
    turns = [original, chosen, *-np.quantile(test_sums, [0.01, 0.99]), *-np.quantile(own_sums, [0.01, 0.99])]
    margin = 0.05 * np.ptp(turns) or 1.0
    biases = np.union1d(np.linspace(min(turns) - margin, max(turns) + margin, N_POINTS), [original, chosen])
    return BiasCurve(
        biases,
        np.array([mask_risk(_error(own_sums, above, weights, bias), full_loss, 1.0) for bias in biases]),
        np.array([1 - _error(test_sums, test_above, test_weights, bias) for bias in biases]),
        original,
        chosen,
    )


def _error(sums: Floats, should_be_above: Flags, weights: Floats, bias: float) -> float:
    return float(np.average((sums + bias > 0) != should_be_above, weights=weights))
