"""A machine's kernel and its derivatives, in NumPy, for what is measured once and not for each row."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from .._runtime.types import Floats, Indices

FOR_HISTOGRAMS = ("chi_square", "intersection")


class KernelSums(Protocol):
    """What this needs of a machine."""

    @property
    def kernel(self) -> str: ...
    @property
    def degree(self) -> int: ...
    @property
    def coef0(self) -> float: ...
    @property
    def support_vectors(self) -> Floats: ...
    @property
    def weights(self) -> Floats: ...
    @property
    def segment_gammas(self) -> Floats: ...
    def segments(self) -> Iterator[tuple[slice, Indices]]: ...


def kernel_matrix(machine: KernelSums, gamma: float, rows: Floats, vectors: Floats) -> Floats:
    if machine.kernel in FOR_HISTOGRAMS:
        values = [_histogram_terms(machine, gamma, row, vectors)[0] for row in rows]
        return np.reshape(values, (len(rows), len(vectors)))
    if machine.kernel == "rbf":
        # Centred, since features with a large offset would lose their digits.
        rows, vectors = rows - rows[:1], vectors - rows[:1]
        squares = np.c_[np.einsum("ij,ij->i", rows, rows)] + np.einsum("ij,ij->i", vectors, vectors)
        return np.asarray(np.exp(-gamma * np.maximum(squares - 2 * rows @ vectors.T, 0)))
    if machine.kernel == "linear":
        return rows @ vectors.T
    inner = gamma * rows @ vectors.T + machine.coef0
    return np.asarray(np.tanh(inner) if machine.kernel == "sigmoid" else inner**machine.degree)


def gradients(machine: KernelSums, rows: Floats, readouts: Floats) -> Floats:
    """At each row, the gradient of the sum of its scores times its own row of `readouts`."""
    total = np.zeros(rows.shape)
    for (part, outputs), gamma in zip(machine.segments(), machine.segment_gammas, strict=True):
        chosen = np.flatnonzero(readouts[:, outputs].any(axis=1))
        if not len(chosen):
            continue
        at, vectors = rows[chosen], machine.support_vectors[part]
        slopes = readouts[np.ix_(chosen, outputs)] @ machine.weights[:, part]
        if machine.kernel in FOR_HISTOGRAMS:
            for i, row, weights in zip(chosen, at, slopes, strict=True):
                total[i] += weights @ _histogram_terms(machine, gamma, row, vectors)[1]
            continue
        slopes *= _slopes(machine, gamma, at, vectors)
        if machine.kernel == "rbf":
            total[chosen] += slopes @ (vectors - at[0]) - np.c_[slopes.sum(axis=1)] * (at - at[0])
        else:
            total[chosen] += slopes @ vectors
    return total


def _slopes(machine: KernelSums, gamma: float, rows: Floats, vectors: Floats) -> Floats | float:
    """The kernel's derivative by x . s, or under RBF by -|x - s|^2 / 2."""
    if machine.kernel == "linear":
        return 1.0
    if machine.kernel == "polynomial":
        inner = gamma * rows @ vectors.T + machine.coef0
        return np.asarray(gamma * machine.degree * inner ** max(machine.degree - 1, 0))
    values = kernel_matrix(machine, gamma, rows, vectors)
    return 2 * gamma * values if machine.kernel == "rbf" else gamma * (1 - values**2)


def _histogram_terms(
    machine: KernelSums, gamma: float, row: Floats, vectors: Floats
) -> tuple[Floats, Floats]:
    """One row's kernel value with each vector, and its gradient."""
    if machine.kernel == "intersection":
        return gamma * np.minimum(row, vectors).sum(axis=1), np.where(row < vectors, gamma, 0.0)
    ratios = (row - vectors) / np.where(row + vectors != 0, row + vectors, np.inf)
    values = np.exp(-gamma * np.maximum((ratios * (row - vectors)).sum(axis=1), 0))
    return values, np.asarray(-gamma * np.c_[values] * ratios * (2 - ratios), np.float64)
