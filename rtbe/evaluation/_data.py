"""Users' test and training sets as numbers, in the model's own columns."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._runtime.types import Array, Floats
from ..inputs import sets
from ..inputs.grids import flattened
from ..inputs.labels import read_targets
from ..inputs.rows import NumberRows as NumberRows
from ..model import AdaptedModel, predictor_of


def read_numbers(model: AdaptedModel, X: Any, name: str) -> Floats:
    return sets.read_numbers(
        flattened(X)[0], predictor_of(model).inputs, predictor_of(model).encoder, f"the {name}"
    )


def read_labelled(model: AdaptedModel, X: Any, y: Any, name: str) -> tuple[Floats, Array]:
    """The rows, and for each the position of its label among the model's, or its value for regression."""
    X, y = flattened(X, y)
    numbers, labels = read_numbers(model, X, name), predictor_of(model).labels
    targets = read_targets(y, len(numbers), labels, f"the {name}")
    return numbers, targets if labels is None else targets.astype(np.int32)


def read_training_set(model: AdaptedModel, train: Any) -> tuple[Floats, Array]:
    if not isinstance(train, tuple | list) or len(train) != 2:
        raise TypeError(f"train must be a pair (X, y), not {type(train).__name__}.")
    return read_labelled(model, train[0], train[1], "training set")
