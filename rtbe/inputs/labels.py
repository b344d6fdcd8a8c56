"""Users' labels as class indices, or as values for regression."""

from __future__ import annotations

from numbers import Number
from typing import Any

import numpy as np

from .._runtime.types import Array, Floats, Indices
from .schema import abridged


def read_targets(y: Any, n_rows: int, classes: Array | None, name: str = "data") -> Array:
    """Each label's index in `classes`, or its value if there are none. `name` is the set's, for errors."""
    labels = _one_for_each_row(y, n_rows, name)
    if classes is None or not len(classes):
        return _values(labels, name)
    return class_indices(labels, classes, name)


def target_columns(y: Any, count: int) -> list[Any]:
    """The labels or values of each of several outputs; None for each if there are none."""
    if y is None:
        return [None] * count
    table = y.toarray() if hasattr(y, "toarray") else y if hasattr(y, "shape") else np.array(y, object)
    if table.shape[1:] != (count,):
        raise ValueError(
            f"y must have a column for each of the model's {count} outputs, not the shape {table.shape}."
        )
    return [np.asarray((table.iloc if hasattr(table, "iloc") else table)[:, i]) for i in range(count)]


def class_indices(labels: Array, classes: Array, name: str = "data") -> Indices:
    """Where each label stands in `classes`, which need not be sorted. As in Python, 1.0 and True name 1."""
    index = {label: i for i, label in enumerate(classes.tolist())}
    given, inverse = (labels, None) if labels.dtype == object else np.unique(labels, return_inverse=True)
    try:
        found = np.array([index.get(label, -1) for label in given.tolist()], np.intp)
    except TypeError as error:
        raise ValueError(f"The y of {name} must hold one label for each row: {error}.") from None
    if (found < 0).any():
        raise ValueError(
            f"The y of {name} has the labels {abridged(dict.fromkeys(given[found < 0].tolist()))}, which the "
            f"model does not know. Its own are {abridged(index)}. Convert them, or leave those rows out."
        )
    return found if inverse is None else found[inverse]


def require_every_class(indices: Array, classes: Array, name: str = "data") -> None:
    if absent := np.delete(classes, indices.astype(np.intp)).tolist():
        raise ValueError(f"There is no row of the class {abridged(absent)} in {name}. It needs every class.")


def find_classes(y: Any, n_rows: int, name: str = "X") -> tuple[list[Any], Indices]:
    """For labels that come with no model: the sorted classes, and each row's index among them."""
    labels = _one_for_each_row(y, n_rows, name)
    advice = "y must hold class labels, all strings or all whole numbers, with none missing"
    try:
        unique, indices = np.unique(labels, return_inverse=True)
    except TypeError as error:
        raise ValueError(f"{advice}: {error}.") from error
    classes = unique.tolist()
    for label in classes:
        if isinstance(label, float | np.floating) and not label.is_integer():
            raise ValueError(f"{advice}, got {label}.")
    return classes, indices


def _one_for_each_row(y: Any, n_rows: int, name: str) -> Array:
    # As objects, a NaN or a number among strings is not turned into one.
    labels = np.array(y, object) if isinstance(y, list | tuple) else np.asarray(y)
    if labels.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"y must have one label for each of the {n_rows} rows of {name}, not the shape {labels.shape}."
        )
    if isinstance(y, np.ndarray) and type(y) is not np.ndarray and np.ma.is_masked(y):
        raise ValueError(f"The y of {name} must have none missing, but some are masked.")
    return labels.ravel()


def _values(labels: Array, name: str) -> Floats:
    kinds = set(map(type, labels)) if labels.dtype == object else {labels.dtype.type}
    not_real = (complex, np.complexfloating, np.timedelta64)
    if all(issubclass(kind, Number | np.bool_) and not issubclass(kind, not_real) for kind in kinds):
        values = labels.astype(float)
        if np.isfinite(values).all():
            return values
    raise ValueError(f"The y of {name} must be finite numbers for a regression model.")
