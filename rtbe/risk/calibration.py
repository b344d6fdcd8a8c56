"""Corrects a classifier's probabilities under a mask, by how it does on held-out rows under that mask.

The correction is a multinomial logistic regression on the log probabilities, with one power for all classes
and an offset for each. The label's logit has three more terms, those of Kull, Silva Filho and Flach's beta
calibration. It starts from no correction, and a weak prior holds it there. It is fitted under each of a few
masks, the anchors, and any other mask blends their parameters.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache

import numpy as np

from .._core import Engine
from .._runtime.types import Array, Flags, Floats, Indices
from ..inputs.schema import Inputs
from .anchors import Anchors
from .held_out import HeldOut, by_mask

FLOOR = 1e-4  # so that one sure mistake cannot outweigh all the other rows
PRIOR_PRECISION = 1.0  # of each parameter
N_FOLDS = 10
MAX_STEPS = 50
LEAST_WEIGHT = 1e-6  # of an anchor, to be worth fitting again
RISKS = np.r_[0, 1 / (1 + np.exp(np.linspace(12, -6, 451))), 1]  # that a limit may be
N_SHARED = 4  # parameters before the offsets


class Calibration:
    """`rows` are labelled."""

    def __init__(self, engine: Engine, rows: HeldOut, inputs: Inputs, anchors: Anchors) -> None:
        self._engine, self._rows, self._inputs, self._anchors = engine, rows, inputs, anchors
        self._classes, self._folds = rows.targets.astype(np.intp), rows.places() % N_FOLDS
        self._left_out = cache(self._fit_without_each_fold)

    def parameters(self) -> Floats:
        return np.array([fit(*self._answers(mask), self._classes) for mask in self._anchors.masks])

    def errors_and_risks(self, holes: Flags) -> tuple[Flags, Floats]:
        """Of the held-out rows with these columns hidden too. No row helps to correct its own risk.

        Each risk is rounded up to one of RISKS, so that a file need only count the rows at each.
        """
        folds, (labels, probabilities) = self._folds, self._answers(holes)
        risks = np.empty(len(labels))
        for mask, rows in by_mask(self._rows.holes(self._inputs) | holes):
            weights = self._anchors.weights(mask)
            near = np.flatnonzero(weights > LEAST_WEIGHT).tolist()
            parameters = np.tensordot(weights[near], [self._left_out(anchor) for anchor in near], 1)
            for fold in np.unique(folds[rows]):
                mine = rows[folds[rows] == fold]
                shares = corrected(parameters[fold], labels[mine], probabilities[mine])
                risks[mine] = 1 - shares[np.arange(len(mine)), labels[mine]]
        return labels != self._classes, RISKS[RISKS.searchsorted(risks)]

    def _answers(self, mask: Flags) -> tuple[Indices, Floats]:
        return self._rows.answers(self._engine, self._inputs, mask)

    def _fit_without_each_fold(self, anchor: int) -> Floats:
        known = *self._answers(self._anchors.masks[anchor]), self._classes
        return np.array([fit(*(part[self._folds != fold] for part in known)) for fold in range(N_FOLDS)])


def checked(
    arrays: Mapping[str, Array],
    name: str,
    kind: str,
    shape: tuple[int, ...],
    low: float = -1e6,
    high: float = 1e6,
) -> Array:
    """One of a calibration's arrays, which may come from a damaged file."""
    array = arrays[name]
    if array.dtype.kind != kind or array.shape != shape or not np.all((low <= array) & (array <= high)):
        raise ValueError(f"The calibration's array {name!r} does not fit the model.")
    return array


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
