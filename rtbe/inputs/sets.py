"""Sets of rows that are held whole: `data=`, test and training sets, and what `dataset` measures."""

from __future__ import annotations

from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from .._runtime.errors import Argument, InputError
from .._runtime.types import Array, Flags, Floats
from ._encoder import Encoder
from .grids import Pixels, flattened
from .rows import NUMERIC_KINDS, Rows, as_table, holds_cells, is_frame
from .schema import Inputs

MAX_CELLS = 1 << 28
BLOCK_CELLS = 1 << 20
FEWEST_FILLS = 5
FEW_VALUES = 16  # a feature with no more is discrete, and any of its values may be the commonest


class Data(NamedTuple):
    """The user's rows as features, with NaN in their holes."""

    rows: Floats
    targets: Floats  # class indices, or values for regression; NaN where there are none

    @property
    def is_labelled(self) -> bool:
        return not np.isnan(self.targets).all()


def check_dense_size(n_rows: int, n_columns: int) -> None:
    if n_rows * n_columns > MAX_CELLS:
        raise ValueError(
            f"{n_rows:,} rows of {n_columns:,} features are more than the limit of {MAX_CELLS:,} values that "
            "can be held at once. Pass a sample, or reduce the features first (with TruncatedSVD, say)."
        )


def whole_table(X: Any, y: Any) -> tuple[Any, Any]:
    """A grid and its labels as any estimator takes them: an array, or a frame if its columns have names."""
    X, y = flattened(X, y)
    if not isinstance(X, Pixels):
        return X, y
    check_dense_size(*X.shape)
    has_names = any(isinstance(name, str) for name in X.names or ())
    return import_module("pandas").DataFrame(X[:], columns=X.names) if has_names else X[:], y


def read_numbers(X: Any, inputs: Inputs, encoder: Encoder, name: str) -> Floats:
    """A copy of the rows in a model's columns, with codes for text and NaN in every hole, however marked."""
    rows = _not_empty(X, inputs, encoder, name)
    check_dense_size(len(rows), len(inputs.columns))
    return blanked(rows.numbers(), inputs, encoder)


def blanked(numbers: Floats, inputs: Inputs, encoder: Encoder, first_row: int = 0) -> Floats:
    """A copy of rows of numbers, with NaN in every hole and 0 in the columns that the model ignores."""
    numbers = np.array(numbers)
    encoder.features(numbers, first_row)  # a bad cell is an error even if a mask would hide it later
    for values, column in zip(numbers.T, inputs.columns, strict=True) if inputs.has_markers else ():
        if column.markers and not column.is_text:
            values[np.isin(values, list(column.numeric_markers()))] = np.nan
    numbers[:, ~inputs.used] = 0
    return numbers


def read_features(X: Any, inputs: Inputs, name: str = "data") -> Floats:
    """The rows as a model's features, with NaN in the holes."""
    encoder = Encoder(inputs)
    rows = _not_empty(X, inputs, encoder, name)
    check_dense_size(len(rows), max(len(inputs.columns), len(inputs.features)))
    return moderate_features(rows.numbers(), encoder, 0, name)


def moderate_features(numbers: Floats, encoder: Encoder, first_row: int, name: str) -> Floats:
    features = encoder.features(numbers, first_row)
    if (abs(features) > 1e100).any():
        raise InputError(
            f"There is a huge value in {name}. If such values mark missing data, pass them as ",
            Argument("missing_values"),
            ".",
        )
    return features


def _not_empty(X: Any, inputs: Inputs, encoder: Encoder, name: str) -> Rows:
    rows = X if isinstance(X, Rows) else Rows(X, inputs, encoder)
    if not len(rows):
        raise ValueError(f"{name.capitalize()} is empty: it has no rows.")
    return rows


def read_table(X: Any, name: str) -> Array:
    """Rows that come with no model, as real numbers with NaN in the holes. A numeric array is not copied."""
    try:
        table = X if is_frame(X) else as_table(np.asarray(X) if hasattr(X, "column_names") else X, 0)
        if hasattr(table, "toarray"):
            check_dense_size(*table.shape)
            table = table.toarray()
        if is_frame(table) or holds_cells(table) or table.dtype.kind not in NUMERIC_KINDS:
            table = as_numbers(table)
        if not table.shape[1]:
            raise ValueError("It has no columns.")
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{name} must be a table of numbers, with a row for each item; flatten images and encode "
            f"categories first. {error}"
        ) from error
    step = BLOCK_CELLS // table.shape[1] + 1
    for start in range(0, len(table), step):
        if (infinite := np.isinf(table[start : start + step])).any():
            row, column = np.argwhere(infinite)[0]
            raise ValueError(
                f"{name} is infinite in row {start + row}, column {column}. Use NaN for no value."
            )
    return np.asarray(table)


def as_numbers(X: Any, missing_values: object = None) -> Floats:
    """Rows with no categories and no model. In a list of dicts or Series the first row gives the order."""
    table = X if is_frame(X) else as_table(X, 0)
    if isinstance(table, list | tuple):
        names: list[Any] = list(table[0].keys()) if hasattr(table[0], "keys") else [None]
        inputs = Inputs.plain(len(table[0]), names if all(isinstance(name, str) for name in names) else None)
    else:
        inputs = Inputs.plain(table.shape[1])
    inputs = inputs.with_markers(missing_values)
    return Rows(table, inputs, Encoder(inputs)).numbers()


def imputer_fills(rows: Floats, inputs: Inputs) -> Flags:
    """Where the source's imputer seems to have filled these training rows: its value is far the commonest."""
    found = np.zeros(rows.shape, bool)
    for i, feature in enumerate(inputs.features):
        if np.isnan(feature.fill) or feature.kind == "table" or inputs.learned[i] or not len(rows):
            continue
        # The source may have scaled its rows in float32.
        at_fill = abs(rows[:, i] - feature.fill) <= 1e-6 * rows[:, i].std()
        if at_fill.sum() >= FEWEST_FILLS:
            others, counts = np.unique(rows[~at_fill, i], return_counts=True)
            # A sparse feature's zeros are its median too, but they lie at its end.
            is_inside = len(others) > FEW_VALUES and others[0] < feature.fill < others[-1]
            found[:, i] = at_fill & (is_inside and at_fill.sum() > 3 * counts.max())
    return found


def mean_filled(features: Floats, fallback: Floats) -> Floats:
    """Fill each hole with its column's mean, or with `fallback` where the column is empty."""
    holes = np.isnan(features)
    counts = len(features) - holes.sum(axis=0)
    means = np.where(counts > 0, np.nansum(features, axis=0) / np.maximum(counts, 1), fallback)
    return np.where(holes, means, features)
