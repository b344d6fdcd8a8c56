"""A machine with fewer or rounded support vectors, and the weights that bring it nearest to the whole one.

Nearest is in the kernel's own space, as in Schölkopf and others, "Input Space Versus Feature Space in
Kernel-Based Methods". That bounds the change in every row's score, and needs no rows.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from .._runtime.types import Array, Floats, Indices
from ..scorers.calculus import kernel_matrix
from ..scorers.machine import Machine
from .packing import WEIGHT_BITS, rounded

KEPT = 0.9  # of the vectors, in each round
RIDGE = 1e-4  # as a share of the kernel's diagonal. Weights that cancel each other would not survive a float.
MOST_VECTORS = 2048  # of one output, whose kernel matrix is inverted
BLOCK = 2048


class Pruning:
    """Each round drops the vectors that the others can best stand in for."""

    def __init__(self, machine: Machine) -> None:
        self.whole = machine
        self.segments = np.repeat(np.arange(len(machine.segment_sizes)), machine.segment_sizes)
        self.outputs = machine.segment_outputs[self.segments].T  # in the shape of the weights
        self.most = int(np.bincount(self.outputs.ravel()).max(initial=0))
        # A sigmoid kernel is no inner product, so it has no such space.
        self.can_refit = machine.kernel != "sigmoid" and machine.weights.any()
        self._kept = [np.arange(len(self.segments))]

    def kept(self, rounds: int) -> Indices:
        while len(self._kept) <= rounds:
            self._kept.append(self._fewer(self._kept[-1]) if self.can_refit else self._kept[-1])
        return self._kept[rounds]

    def machine(self, rounds: int, bits: int | None) -> Machine:
        whole, kept = self.whole, self.kept(rounds)
        vectors, weights = rounded(whole.support_vectors[kept], bits), whole.weights[:, kept]
        if self.can_refit and (rounds or (bits == 8 and self.most <= MOST_VECTORS)):
            for places, _, fitted in self._projections(kept, vectors):
                weights[places] = fitted
        return replace(
            whole,
            support_vectors=vectors,
            weights=np.ascontiguousarray(rounded(weights.T, bits and WEIGHT_BITS).T),
            segment_sizes=np.bincount(self.segments[kept], minlength=len(whole.segment_sizes)),
            support_classes=whole.support_classes[kept],
        )

    def _fewer(self, kept: Indices) -> Indices:
        if len(kept) == len(self.segments) and self.most > MOST_VECTORS:
            costs, share = np.random.default_rng(0).random(len(kept)), MOST_VECTORS / self.most
        else:
            costs, share = np.zeros(len(kept)), KEPT
            for (_, own), inverse, weights in self._projections(kept, self.whole.support_vectors[kept]):
                costs[own] += weights**2 / abs(inverse.diagonal())  # the squared distance that it would add
        order = np.argsort(-costs, kind="stable")
        best_of_segments = order[np.unique(self.segments[kept][order], return_index=True)[1]]
        return np.asarray(kept[np.union1d(order[: int(share * len(kept))], best_of_segments)])

    def _projections(
        self, kept: Indices, vectors: Floats
    ) -> Iterator[tuple[tuple[Indices, ...], Array, Array]]:
        """For each output: its places among the weights of `kept`, its inverse kernel matrix, its weights."""
        whole = self.whole
        for output in np.unique(self.outputs[:, kept]):
            places, old = np.nonzero(self.outputs[:, kept] == output), np.nonzero(self.outputs == output)
            own, gamma = vectors[places[1]], whole.segment_gammas[self.segments[old[1][0]]]
            scores = sum(
                kernel_matrix(whole, gamma, own, whole.support_vectors[old[1][i : i + BLOCK]])
                @ whole.weights[old][i : i + BLOCK]
                for i in range(0, len(old[1]), BLOCK)
            )
            matrix = kernel_matrix(whole, gamma, own, own)
            ridge = RIDGE * (abs(matrix.diagonal()).mean() or 1)
            inverse = np.linalg.inv(matrix + ridge * np.eye(len(own)))
            yield places, inverse, inverse @ (scores + ridge * whole.weights[:, kept][places])
