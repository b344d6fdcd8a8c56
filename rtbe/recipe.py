"""All that an adapted SVM is built from, which is all that saving or pickling it keeps."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ._runtime.types import Array, Floats
from .options import Options
from .scorers.machine import LARGEST, Machine, is_moderate
from .strategies.reference import Data

LARGEST_SINGLE = 1e37


@dataclass(frozen=True, eq=False)
class Recipe:
    machine: Machine
    options: Options
    data: Data | None = None
    fitted: dict[str, Array] = field(default_factory=dict)  # what the strategy learned when adapting

    def __post_init__(self) -> None:
        # The compiled code trusts what passes here, and it may have come from a damaged file.
        machine = self.machine
        self.options.check_against(machine.inputs, machine.n_classes, self.data is not None)
        self._check_scores(machine.support_vectors)
        if self.data is None:
            return
        rows, targets = self.data
        if not (
            targets.ndim == 1
            and rows.shape == (len(targets), len(machine.inputs.features))
            and all(part.dtype == np.float64 and is_moderate(part) for part in self.data)
            and (not machine.n_classes or np.array_equal(np.unique(targets), np.arange(machine.n_classes)))
        ):
            raise ValueError("The rows or labels of data do not fit the model.")
        self._check_scores(rows)

    def _check_scores(self, rows: Floats) -> None:
        """Biases and risks come from these rows' scores, and one overflow would make them all NaN."""
        limit = LARGEST if self.options.dtype == "float64" else LARGEST_SINGLE
        with np.errstate(over="ignore", invalid="ignore"):
            bounds = self.machine.score_bounds(rows)
        if not is_moderate(bounds, limit):
            raise ValueError(
                f"The model's scores on its support vectors or data could pass {limit:g}, which is too large "
                f"for {self.options.dtype}. Scale the features before training."
            )
