"""Corrects a classifier's probabilities under a mask, by how it does on held-out rows under that mask.

The correction is a multinomial logistic regression on the log probabilities, with one power for all classes,
an offset for each, and a bonus for the label. It starts from no correction, and a weak prior holds it there.
"""

from __future__ import annotations

import numpy as np

from .._core import Engine
from .._runtime.types import Flags, Floats, Indices
from ._correction import Correction
from .held_out import HeldOut, by_mask, labels_and_probabilities

FLOOR = 1e-4  # so that one sure mistake cannot outweigh all the other rows
PRIOR_PRECISION = 1.0  # of each parameter
N_FOLDS = 10
MAX_STEPS = 50


class Calibration:
    def __init__(self, engine: Engine, held_out: HeldOut) -> None:
        self._engine, self._rows = engine, held_out.labelled()
        self._classes = self._rows.targets.astype(np.intp)

    def corrector(self, n_classes: int, cache_bytes: int) -> Correction:
        return Correction(self._engine.encoder, n_classes, self.parameters, FLOOR, cache_bytes)

    def parameters(self, holes: Flags) -> Floats:
        return fit(*labels_and_probabilities(self._engine, self._rows.under(holes)), self._classes)

    def errors_and_risks(self, holes: Flags) -> tuple[Flags, Floats]:
        """Of the held-out rows with these columns hidden too. No row helps to correct its own risk."""
        wrong, risks = np.empty(len(self._classes), bool), np.empty(len(self._classes))
        folds = np.arange(len(risks)) % N_FOLDS
        for mask, rows in by_mask(np.isnan(self._rows.under(holes))):
            labels, probabilities = labels_and_probabilities(self._engine, self._rows.under(mask))
            wrong[rows] = labels[rows] != self._classes[rows]
            for fold in np.unique(folds[rows]):
                others, mine = folds != fold, rows[folds[rows] == fold]
                parameters = fit(labels[others], probabilities[others], self._classes[others])
                shares = corrected(parameters, labels[mine], probabilities[mine])
                risks[mine] = 1 - shares[np.arange(len(mine)), labels[mine]]
        return wrong, risks


def fit(labels: Indices, probabilities: Floats, classes: Indices) -> Floats:
    """The power, the bonus and the offsets with the least penalised log loss, by Newton's method."""
    n_rows, n_classes = probabilities.shape
    logs, rows, start = np.log(probabilities + FLOOR), np.arange(n_rows), np.eye(1, n_classes + 2)[0]
    shared = np.stack([logs, labels[:, np.newaxis] == np.arange(n_classes)])  # what the first two multiply

    def loss_and_shares(parameters: Floats) -> tuple[float, Floats]:
        log_shares = _log_corrected(parameters, labels, logs)
        penalty = PRIOR_PRECISION / 2 * np.square(parameters - start).sum()
        return penalty - log_shares[rows, classes].sum(), np.exp(log_shares)

    parameters: Floats = start
    loss, shares = loss_and_shares(parameters)
    for _ in range(MAX_STEPS):
        centred = shared - (shared * shares).sum(axis=2, keepdims=True)
        gradient = PRIOR_PRECISION * (parameters - start) + np.concatenate(
            [
                -centred[:, rows, classes].sum(axis=1),
                shares.sum(axis=0) - np.bincount(classes, None, n_classes),
            ]
        )
        hessian = PRIOR_PRECISION * np.eye(n_classes + 2)
        hessian[:2, :2] += (centred * shares).reshape(2, -1) @ centred.reshape(2, -1).T
        hessian[:2, 2:] = (centred * shares).sum(axis=1)
        hessian[2:, :2] = hessian[:2, 2:].T
        hessian[2:, 2:] += np.diag(shares.sum(axis=0)) - shares.T @ shares
        step = np.linalg.solve(hessian, gradient)
        if not step @ gradient > 1e-6:
            break
        while (tried := loss_and_shares(parameters - step))[0] > loss:
            step /= 2
        parameters, (loss, shares) = parameters - step, tried
    return parameters


def corrected(parameters: Floats, labels: Indices, probabilities: Floats) -> Floats:
    """As _correction.pyx does it for users' rows."""
    return np.exp(_log_corrected(parameters, labels, np.log(probabilities + FLOOR)))


def _log_corrected(parameters: Floats, labels: Indices, logs: Floats) -> Floats:
    logits = parameters[0] * logs + parameters[2:]
    logits[np.arange(len(labels)), labels] += parameters[1]
    logits -= logits.max(axis=1, keepdims=True)
    return np.asarray(logits - np.log(np.exp(logits).sum(axis=1, keepdims=True)))
