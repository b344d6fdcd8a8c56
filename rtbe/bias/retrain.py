"""The "retrain" baseline: for each mask, new SVMs on the present columns of the reference rows."""

from __future__ import annotations

from functools import lru_cache, partial
from typing import Any

import numpy as np
from sklearn.svm import SVC, SVR

from .._runtime.types import Floats
from ..scorers.calculus import FOR_HISTOGRAMS, kernel_matrix
from ..scorers.machine import Machine
from .sample import LossTerms

TUBE = 0.01  # an SVR's epsilon, as a share of the targets' spread: they are a model's own, with no noise
MAX_ITERATIONS = 1_000_000  # with a huge C the solver never ends, and Ctrl-C cannot stop it


class Retrainer:
    def __init__(self, machine: Machine, rows: Floats, terms: LossTerms, cache_bytes: int) -> None:
        self._machine, self._rows, self._terms = machine, rows, terms
        largest_fit = 8 * (len(terms.rows) + 1) * (rows.shape[1] + 4)
        self._fits = lru_cache(max(1, cache_bytes // largest_fit))(self._fit)

    def scores(self, rows: Floats, columns: tuple[int, ...]) -> Floats:
        scores = np.empty((len(rows), len(self._machine.biases)))
        for output, fit in enumerate(self._fits(columns)):
            scores[:, output] = fit(rows) if callable(fit) else fit
        return scores

    def _fit(self, columns: tuple[int, ...]) -> list[Any]:
        """For each output a function of the rows, or a constant where there is nothing to learn."""
        machine, terms, projected = self._machine, self._terms, self._rows[:, list(columns)]
        fits: list[Any] = []
        for output, bias in enumerate(machine.biases):
            mine = terms.outputs == output
            rows, targets, weights = (
                projected[terms.rows[mine]],
                terms.targets[mine],
                terms.weights[mine],
            )
            if not len(targets):
                fits.append(bias)
            elif not columns or np.ptp(targets) == 0:
                fits.append(np.average(targets, weights=weights))
            elif machine.n_classes:
                fits.append(SVC(**self._parameters(output)).fit(rows, targets, weights).decision_function)
            else:
                fits.append(
                    SVR(epsilon=TUBE * targets.std(), **self._parameters(output)).fit(rows, targets).predict
                )
        return fits

    def _parameters(self, output: int) -> dict[str, Any]:
        machine = self._machine
        gamma = machine.segment_gammas[(machine.segment_outputs == output).any(axis=1)][0]
        kernel: Any = "poly" if machine.kernel == "polynomial" else machine.kernel
        return {
            "kernel": partial(kernel_matrix, machine, gamma) if kernel in FOR_HISTOGRAMS else kernel,
            "gamma": gamma,
            "degree": machine.degree,
            "coef0": machine.coef0,
            "C": machine.cost or 1.0,
            "max_iter": max(MAX_ITERATIONS, 100 * len(self._rows)),
        }
