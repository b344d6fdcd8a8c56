"""Corrects a classifier's probabilities under a mask, by how it does on held-out rows under that mask.

The correction is a multinomial logistic regression on the log probabilities, with one power for all classes
and an offset for each. The label's logit has three more terms, those of Kull, Silva Filho and Flach's beta
calibration. It starts from no correction, and a weak prior holds it there.
"""

from __future__ import annotations

import numpy as np

from .._core import Engine
from .._runtime.shuffling import shuffled_places
from .._runtime.types import Flags, Floats, Indices
from ._correction import Correction
from .held_out import HeldOut, by_mask, labels_and_probabilities

FLOOR = 1e-4  # so that one sure mistake cannot outweigh all the other rows
PRIOR_PRECISION = 1.0  # of each parameter
N_FOLDS = 10
MAX_STEPS = 50
N_SHARED = 4  # parameters before the offsets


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
        folds = shuffled_places(*self._rows) % N_FOLDS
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
    """The parameters with the least penalised log loss, by Newton's method."""
    n_rows, n_classes = probabilities.shape
    terms, rows, start = _terms(labels, probabilities), np.arange(n_rows), np.eye(1, N_SHARED + n_classes)[0]
    counts = np.bincount(classes, minlength=n_classes)

    def loss_and_shares(parameters: Floats) -> tuple[float, Floats]:
        log_shares = _log_corrected(parameters, terms)
        penalty = PRIOR_PRECISION / 2 * np.square(parameters - start).sum()
        return penalty - log_shares[rows, classes].sum(), np.exp(log_shares)

    parameters: Floats = start
    loss, shares = loss_and_shares(parameters)
    for _ in range(MAX_STEPS):
        centred = terms - (terms * shares).sum(axis=2, keepdims=True)
        gradient = np.concatenate([-centred[:, rows, classes].sum(axis=1), shares.sum(axis=0) - counts])
        gradient += PRIOR_PRECISION * (parameters - start)
        weighted, hessian = centred * shares, PRIOR_PRECISION * np.eye(len(start))
        hessian[:N_SHARED, :N_SHARED] += weighted.reshape(N_SHARED, -1) @ centred.reshape(N_SHARED, -1).T
        hessian[:N_SHARED, N_SHARED:] = weighted.sum(axis=1)
        hessian[N_SHARED:, :N_SHARED] = hessian[:N_SHARED, N_SHARED:].T
        hessian[N_SHARED:, N_SHARED:] += np.diag(shares.sum(axis=0)) - shares.T @ shares
        step = np.linalg.solve(hessian, gradient)
        if not step @ gradient > 1e-6:
            break
        while (tried := loss_and_shares(parameters - step))[0] > loss:
            step /= 2
        parameters, (loss, shares) = parameters - step, tried
    return parameters


def corrected(parameters: Floats, labels: Indices, probabilities: Floats) -> Floats:
    """As _correction.pyx does it for users' rows."""
    return np.exp(_log_corrected(parameters, _terms(labels, probabilities)))


def _terms(labels: Indices, probabilities: Floats) -> Floats:
    """What the shared parameters multiply: (N_SHARED, rows, classes)."""
    is_label, logs = labels[:, np.newaxis] == np.arange(probabilities.shape[1]), np.log(probabilities + FLOOR)
    return np.stack([logs, is_label, is_label * logs, is_label * np.log(1 + FLOOR - probabilities)])


def _log_corrected(parameters: Floats, terms: Floats) -> Floats:
    logits = np.tensordot(parameters[:N_SHARED], terms, 1) + parameters[N_SHARED:]
    logits -= logits.max(axis=1, keepdims=True)
    return np.asarray(logits - np.log(np.exp(logits).sum(axis=1, keepdims=True)))
