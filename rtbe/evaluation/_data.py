"""Users' test and training sets as numbers, in the model's own columns."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._runtime.types import Array, Floats
from ..inputs.labels import read_targets
from ..inputs.rows import Rows
from ..model import AdaptedModel

MAX_CELLS = 1 << 28


class NumberRows(Rows):
    """Rows that have been read already, so that text categories are not read as numbers twice."""

    def __init__(self, numbers: Floats) -> None:
        self._table = numbers

    def numbers(self, start: int = 0, stop: int | None = None) -> Floats:
        chunk: Floats = self._table[start:stop]
        return chunk


def read_numbers(model: AdaptedModel, X: Any, name: str) -> Floats:
    """A copy of the rows, with codes for text and NaN in every hole, however it was marked."""
    inputs, encoder = model._inputs, model._predictor.encoder
    rows = X if isinstance(X, Rows) else Rows(X, inputs, encoder)
    if not len(rows):
        raise ValueError(f"The {name} is empty: it needs at least one row.")
    if len(rows) * len(inputs.columns) > MAX_CELLS:
        raise ValueError(
            f"The {name} has {len(rows):,} rows of {len(inputs.columns):,} columns, more than the limit of "
            f"{MAX_CELLS:,} cells. Pass a sample."
        )
    numbers = np.array(rows.numbers())
    encoder.features(numbers)  # a bad cell is an error even if every mask would hide it
    for values, column in zip(numbers.T, inputs.columns, strict=True):
        if column.markers and not column.is_text:
            values[np.isin(values, list(column.numeric_markers()))] = np.nan
    numbers[:, ~inputs.used] = 0
    return numbers


def read_labelled(model: AdaptedModel, X: Any, y: Any, name: str) -> tuple[Floats, Array]:
    """The rows, and for each the position of its label among the model's, or its value for regression."""
    numbers, labels = read_numbers(model, X, name), model._predictor.labels
    targets = read_targets(y, len(numbers), labels, f"the {name}")
    return numbers, targets if labels is None else targets.astype(np.int32)


def read_training_set(model: AdaptedModel, train: Any) -> tuple[Floats, Array]:
    if not isinstance(train, tuple | list) or len(train) != 2:
        raise TypeError(f"train must be a pair (X, y), not {type(train).__name__}.")
    return read_labelled(model, train[0], train[1], "training set")
