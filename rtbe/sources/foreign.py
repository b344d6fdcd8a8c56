"""A scikit-learn classifier that is not an SVM: the steps that rtbe can follow, and a black box behind."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from .._runtime.types import Array, Floats
from ..inputs.schema import Column, Feature, Inputs, is_missing
from ..scorers.machine import Machine, Rule
from .estimators import THRESHOLDS, read_estimator, start_trace, threshold_rule, thresholded, unwrap
from .private import branch_columns
from .steps import Features, Trace, Unsupported, follow, is_untouched

MAX_TEXT_CATEGORIES = 1000
Slot = tuple[int, tuple[str, ...]]


@dataclass(frozen=True, eq=False)
class Foreign:
    """`inputs` make the features that are completed, and `table` turns those into what `estimator` takes.

    Each of `slots` is one of the estimator's columns: its first feature, and for text the categories that
    its one-hot features stand for. It is None for a column that the estimator drops.
    """

    inputs: Inputs
    classes: Array
    estimator: Any
    rule: Rule
    slots: tuple[Slot | None, ...]
    names: tuple[str, ...] | None
    encoded_numbers: tuple[Floats, ...]  # the numeric categories of each encoder inside the estimator
    found: tuple[str, ...]
    bypassed: tuple[str, ...]

    def table(self, features: Floats) -> Any:
        if self.names is None and all(slot and not slot[1] for slot in self.slots):
            return features
        columns = [_decoded(features, *slot) if slot else np.zeros(len(features)) for slot in self.slots]
        if self.names is None:
            return np.array(columns, object).T
        frames = import_module("pandas" if find_spec("pandas") else "polars")
        return frames.DataFrame(dict(zip(self.names, columns, strict=True)))


def read_any(source: Any, X: Any, missing_values: Any) -> Machine | Foreign:
    """A machine if the source can be taken apart; else, given the rows `X` of data, a black box."""
    try:
        return read_estimator(source)
    except Unsupported as refusal:
        if not is_classifier(source):
            raise ValueError(f"{refusal.problem}. {refusal.remedy}.") from None
        if X is None:
            raise ValueError(
                f"{refusal.problem}. {refusal.remedy}. Or pass data=(X, y), and rtbe will complete rows "
                "from that and run the source as it is."
            ) from None
    return _read_foreign(source, X, missing_values)


def _read_foreign(source: Any, X: Any, missing_values: Any) -> Foreign:
    """`X` shows which of the columns that reach the black box hold text."""
    classes = (
        np.array(source.classes_, object) if isinstance(source.classes_, list) else np.array(source.classes_)
    )
    if classes.ndim != 1 or len(classes) < 2 or isinstance(source.classes_[0], np.ndarray):
        raise ValueError(f"This {type(source).__name__} must give each row one of two or more labels.")
    trace, features = start_trace(source)
    estimator, features, rule = _peel(source, features, trace)
    names = getattr(estimator, "feature_names_in_", None)
    estimator = copy.deepcopy(estimator)  # so that fitting the source again changes nothing here
    vocabularies = []
    for part in _parts(estimator, set()):
        if hasattr(part, "decision_function_shape"):
            part.decision_function_shape = "ovr"
        for values in getattr(part, "categories_", ()):
            vocabularies.append([value for value in np.ravel(values).tolist() if not is_missing(value)])

    inputs = Inputs(tuple(trace.columns), tuple(features)).with_markers(missing_values)
    columns, expanded, slots = list(inputs.columns), list[Feature](), list[Slot | None]()
    dropped = _dropped(estimator)
    for position, feature in enumerate(features):
        if position in dropped:
            slots.append(None)
            continue
        column = columns[feature.column]
        if is_untouched(feature) and not column.categories:
            column = columns[feature.column] = _with_text(
                column, _cells(X, inputs, feature.column), vocabularies
            )
        texts = tuple(map(str, column.categories)) if is_untouched(feature) and column.is_text else ()
        slots.append((len(expanded), texts))
        one_hot = [
            Feature(feature.column, "table", table=((float(code), 1.0),)) for code in range(len(texts))
        ]
        expanded += one_hot or [feature]
    return Foreign(
        inputs=Inputs(tuple(columns), tuple(expanded)),
        classes=classes,
        estimator=estimator,
        rule=rule,
        slots=tuple(slots),
        names=None if names is None else tuple(names),
        encoded_numbers=tuple(
            np.array(v, float) for v in vocabularies if v and isinstance(v[0], int | float)
        ),
        found=tuple(dict.fromkeys(trace.found)),
        bypassed=tuple(dict.fromkeys(trace.bypassed)),
    )


def _peel(estimator: Any, features: Features, trace: Trace) -> tuple[Any, Features, Rule]:
    """Follow what can be followed. Returns the rest, the features that it takes, and the rule for labels."""
    if (inner := unwrap(estimator)) is not None:
        return _peel(inner, features, trace)
    if isinstance(estimator, THRESHOLDS):
        rest, features, _ = _peel(thresholded(estimator), features, trace)
        trace.found.append(type(estimator).__name__)
        return rest, features, threshold_rule(estimator)
    if not isinstance(estimator, Pipeline):
        trace.found.append(type(estimator).__name__)
        return estimator, features, Rule("likeliest")
    for i, (_, step) in enumerate(estimator.steps[:-1]):
        attempt = copy.deepcopy(trace)
        try:
            features = follow(step, features, attempt)
        except Unsupported:
            trace.found += [type(later).__name__ for _, later in estimator.steps[i:]]
            return estimator[i:], features, Rule("likeliest")
        vars(trace).update(vars(attempt))
    return _peel(estimator.steps[-1][1], features, trace)


def _dropped(estimator: Any) -> set[int]:
    """The columns that the estimator throws away at once, such as an id."""
    if isinstance(estimator, ColumnTransformer):
        branches = [name for name, branch, _ in estimator.transformers_ if branch != "drop"]
        return set(range(estimator.n_features_in_)).difference(
            *(branch_columns(estimator, b) for b in branches)
        )
    if isinstance(estimator, Pipeline):
        return _dropped(estimator[0])
    if isinstance(estimator, CalibratedClassifierCV):
        return set.intersection(*(_dropped(part.estimator) for part in estimator.calibrated_classifiers_))
    inner = unwrap(estimator)
    return set() if inner is None else _dropped(inner)


def _parts(value: Any, seen: set[int]) -> Iterator[Any]:
    """Every scikit-learn object inside an estimator."""
    if isinstance(value, list | tuple):
        for item in value:
            yield from _parts(item, seen)
    elif (
        type(value).__module__.startswith("sklearn.") and hasattr(value, "__dict__") and id(value) not in seen
    ):
        seen.add(id(value))
        yield value
        yield from _parts(list(vars(value).values()), seen)


def _cells(X: Any, inputs: Inputs, column: int) -> list[Any]:
    """One column of the user's data, unless it is plainly numeric or absent (which is reported later)."""
    if hasattr(X, "columns"):
        names = list(X.columns)
        name = inputs.keys[column] if inputs.has_names else names[column] if column < len(names) else None
        values = np.asarray(X[name]) if name in names else np.empty(0)
    else:
        table = (
            np.asarray(X, object if isinstance(X, list | tuple) else None) if not hasattr(X, "toarray") else X
        )
        is_readable = table.dtype.kind in "OUT" and table.ndim == 2 and column < table.shape[1]
        values = table[:, column] if is_readable else np.empty(0)
    return list(values.ravel().tolist()) if values.dtype.kind in "OUT" else []


def _with_text(column: Column, cells: list[Any], vocabularies: list[list[Any]]) -> Column:
    """The column with the text in the data as its categories, and whatever its encoder knows besides."""
    seen = {cell for cell in cells if isinstance(cell, str) and not column.is_marker(cell)}
    known = {text for values in vocabularies if seen.intersection(values) for text in values}
    categories = sorted(text for text in seen | known if isinstance(text, str) and not column.is_marker(text))
    if len(categories) > MAX_TEXT_CATEGORIES:
        raise ValueError(
            f"The column {column.name or ''!r} has {len(categories):,} different texts, past the limit of "
            f"{MAX_TEXT_CATEGORIES:,} categories. Drop it in front of the model."
        )
    # Without an encoder to ask, there is no telling what the estimator would make of other text.
    return column._replace(categories=tuple(categories), strict=bool(categories) and not known)


def _decoded(features: Floats, first: int, categories: tuple[str, ...]) -> Array:
    if not categories:
        return features[:, first]
    block = features[:, first : first + len(categories)]
    texts = np.array([*categories, "(unknown) " + max(categories, key=len)], object)
    return texts.take(np.where(block.any(axis=1), block.argmax(axis=1), len(categories)))
