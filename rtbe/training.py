"""Fits a source on rows that have holes."""

from __future__ import annotations

from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import clone, is_regressor
from sklearn.utils import get_tags

from ._runtime.types import Array, Flags, Floats, Indices
from .completion.imputation import imputed
from .inputs._encoder import Encoder
from .inputs.decoding import decode
from .inputs.rows import NUMERIC_KINDS, is_frame
from .inputs.schema import Column, Feature, Inputs, is_missing
from .reference.picture import Reference
from .sources.steps import objects_in

MAX_CATEGORIES = 100  # a column with more is drawn by the order of its values


def fit_with_holes(template: Any, X: Any, y: Any, names: Any, missing_values: object) -> Any:
    """A fitted clone. One that knows what to do with holes gets them, and any other gets draws."""
    columns = Inputs.plain(X.shape[1], names).with_markers(missing_values).columns
    has_markers = any(column.markers for column in columns)
    if hasattr(X, "toarray"):
        if not has_markers and not np.isnan(X.data).any():
            return clone(template).fit(X, y)
        X = X.toarray()
    cells = [X[name].to_numpy() for name in X.columns] if is_frame(X) else list(X.T)
    holes = np.column_stack([_holes(values, c) for values, c in zip(cells, columns, strict=True)])
    if not holes.any():
        return clone(template).fit(X if is_frame(X) else X.astype(float), y)
    if not has_markers and _expects_holes(template):
        try:
            return clone(template).fit(X, y)
        except ValueError:  # its imputer is not for these columns
            pass
    kinds = y
    if is_regressor(template):  # ranges of the value stand for classes
        kinds = np.searchsorted(np.quantile(y, [0.25, 0.5, 0.75]), y)
    classes = np.unique(kinds, return_inverse=True)[1]
    return clone(template).fit(_filled(X, cells, holes, classes), y)


def _holes(values: Array, column: Column) -> Flags:
    if values.dtype.kind in NUMERIC_KINDS:
        return np.isnan(values) | np.isin(values, list(column.numeric_markers(values.dtype)))
    return np.array([is_missing(cell) or column.is_marker(cell) for cell in values], bool)


def _expects_holes(template: Any) -> bool:
    has_imputer = any(hasattr(part, "add_indicator") for part in objects_in(template))
    return has_imputer or bool(get_tags(template).input_tags.allow_nan)


def _filled(X: Any, cells: list[Array], holes: Flags, classes: Indices) -> Any:
    numbers, levels = np.full(holes.shape, np.nan), []
    for i, (values, known) in enumerate(zip(cells, ~holes.T, strict=True)):
        present = values[known].tolist()
        is_category = hasattr(X, "iloc") and X.dtypes.iloc[i] == "category"
        is_number = not is_frame(X) or all(isinstance(v, Real) and not isinstance(v, bool) for v in present)
        codes = (
            {}
            if is_number and not is_category
            else {v: code for code, v in enumerate(dict.fromkeys(present))}
        )
        numbers[known, i] = [codes[value] for value in present] if codes else present
        levels.append(list(codes))
    if np.isinf(numbers).any():
        raise ValueError("X holds infinity. Use NaN for a missing value.")
    drawn = _drawn(numbers, [len(values) for values in levels], classes)
    if not is_frame(X):
        return drawn
    filled = {}
    for name, values, hole, known in zip(X.columns, drawn.T, holes.T, levels, strict=True):
        series, column = X[name], [known[round(code)] for code in values] if known else values
        if hole.any() and hasattr(series, "iloc") and series.dtype == "category" and known:
            series = series.copy()
            series.iloc[:] = column
        elif hole.any():
            series = np.array(column)
        filled[name] = series
    return type(X)(filled)


def _drawn(numbers: Floats, n_levels: list[int], classes: Indices) -> Floats:
    """Columns with levels hold their codes."""
    columns = [Column(categories=tuple(map(float, range(n if n <= MAX_CATEGORIES else 0)))) for n in n_levels]
    features = []
    for i, column in enumerate(columns):
        features += [Feature(i, "table", table=((code, 1.0),)) for code in column.codes] or [Feature(i)]
    inputs = Inputs(tuple(columns), tuple(features))
    rows = imputed(Reference.of(Encoder(inputs).features(numbers), 0, classes), inputs)
    return np.where(np.isnan(numbers), decode(rows, inputs), numbers)
