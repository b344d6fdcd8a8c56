"""Measures each class of a labelled data set against the rest."""

from __future__ import annotations

from math import nan
from typing import Any, Literal

import numpy as np
from sklearn.utils import check_random_state

from .._runtime.checks import check_count
from .._runtime.progress import progress_bar
from .._runtime.types import Floats, Indices
from ..inputs.labels import find_classes
from ..inputs.mixed import MixedTable, read_mixed
from ._advice import CLASSIFIERS
from ._classes import ClassDescription
from ._description import Description
from ._forecast import Extent, forecast, outside
from ._forest import N_TREES
from ._judges import Verdict, judge
from ._leaves import leaf_similarity
from ._moments import Moments, moments
from ._predictor import shipped_constants
from ._rows import GRAPH_ROWS, MAX_ROWS, MIN_NEGATIVES, MIN_POSITIVES, Features, sample_rows
from ._similarity import class_similarity


def describe(
    X: Any,
    y: Any,
    *,
    similarity: Literal["forest", "mmi"] = "forest",
    missing_values: Any = None,
    max_class_size: int = 2000,
    max_negatives: int = 2000,
    random_state: int | np.random.RandomState | None = 0,
    progress: bool = False,
) -> Description:
    """Measure each class against the rest: how hard it is, what would help, and its wrong labels.

    Parameters
    ----------
    X : frame, array-like, list of dicts or sparse matrix of shape (n_rows, n_columns)
        Numbers on any scale, and text. A column of text or of a categorical type counts as categories:
        its 100 commonest values, if they occur twice or more. A hole counts as a value of its own.
    y : array-like of shape (n_rows,)
        Labels of two or more classes. A class with one row, or with fewer than three rows outside
        it, cannot be measured: its figures are NaN and the result says why.
    similarity : {"forest", "mmi"}
        What the moments and connectivity rest on: `forest_similarity`, or the poster's K_MMI, which is
        `similarity`. That one is slower, weighs all columns alike and fills holes with the mean.
    missing_values : number, str, list of them, or mapping from a column to one of those, optional
        What means missing besides NaN and None, such as -9999 or "?".
    max_class_size : int
        A larger class gets the figures of a sample of this size, and the result says so. At most 10,000.
        The forest similarity's moments take at most 500 rows. Other rows get their connectivity to those.
    max_negatives : int
        Of more rows outside a class than this, a sample is used. At most 10,000.
    random_state : int, RandomState or None
        Seeds the samples and the trees.
    progress : bool
        Show a progress bar.

    Returns
    -------
    Description
        Prints as a table, with advice; ``result[label]`` is one class.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from rtbe import dataset
    >>> iris = load_iris(as_frame=True)
    >>> result = dataset.describe(iris.data, iris.target_names[iris.target])
    >>> max(result, key=lambda label: result[label].predicted_ap)
    'setosa'
    """
    check_count("max_class_size", max_class_size, MIN_POSITIVES, MAX_ROWS)
    check_count("max_negatives", max_negatives, MIN_NEGATIVES, MAX_ROWS)
    if similarity not in ("forest", "mmi"):
        raise ValueError(f"similarity must be 'forest' or 'mmi', got {similarity!r}.")
    table, labels, codes = _read(X, y, missing_values)
    members = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    classes = [_unmeasured(label, rows) for label, rows in zip(labels, members, strict=True)]
    measured = [code for code, rows in enumerate(members) if _can_measure(len(rows), len(codes))]
    if not measured:
        return Description(classes)

    features, shipped = Features(table) if similarity == "mmi" else None, shipped_constants()
    with progress_bar(progress, N_TREES + 2 * len(measured), "step") as advance:
        verdict = judge(table, codes, measured, max_class_size, max_negatives, random_state, advance)
        random = check_random_state(random_state)
        for code in measured:
            rows, sides, trial = members[code], verdict.sides[code], verdict.trials[code]
            if features is None:
                matrix, connectivity = _by_leaves(verdict, codes, code, min(max_class_size, GRAPH_ROWS))
            else:
                sample = sample_rows(rows, max_class_size, random)
                negatives = sample_rows(np.flatnonzero(codes != code), max_negatives, random)
                matrix, connectivity = class_similarity(features, rows, sample, negatives)
            (ap, ap_low, ap_high), (gain, gain_low, gain_high) = forecast(trial, shipped).tolist()
            doubt, probable, taken_for = verdict.second_opinion(code, rows)
            classes[code] = ClassDescription(
                labels[code],
                rows,
                connectivity,
                moments(matrix),
                ap,
                (ap_low, ap_high),
                trial.positives,
                trial.negatives,
                outside(Extent.of(table.numbers[np.concatenate(sides)], trial.positives), shipped["ranges"]),
                gain,
                (gain_low, gain_high),
                dict(
                    zip(CLASSIFIERS, (trial.forest, trial.rbf, trial.linear, trial.neighbours), strict=True)
                ),
                doubt,
                [labels[other] for other in probable],
                {labels[other]: share for other, share in taken_for.items()},
            )
            advance(1)
    description = Description(classes)
    description._text = tuple(table.text.values())
    return description


def forest_similarity(
    X: Any,
    y: Any,
    label: Any,
    *,
    missing_values: Any = None,
    random_state: int | np.random.RandomState | None = 0,
) -> Floats:
    """The matrix behind one class's moments in `describe`.

    Two rows are similar if classifiers that did not see them take both for this class, and a forest's
    trees often put them in one leaf. Columns that do not tell the classes apart count for little.

    Parameters
    ----------
    X, y, missing_values, random_state
        As for `describe`.
    label : str, int or bool
        The class, which has from 2 to 10,000 rows. All of them are used.

    Returns
    -------
    ndarray of shape (n, n)
        For its rows in their order: symmetric, within [0, 1], and 1 on the diagonal.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from rtbe import dataset
    >>> dataset.forest_similarity(*load_iris(return_X_y=True), 1).shape
    (50, 50)
    """
    table, labels, codes = _read(X, y, missing_values)
    if label not in labels:
        raise ValueError(f"There is no class {label!r}; the classes are {labels}.")
    code, sizes = labels.index(label), np.bincount(codes).tolist()
    if sizes[code] > MAX_ROWS or not _can_measure(sizes[code], len(codes)):
        raise ValueError(
            f"The class must have {MIN_POSITIVES} to {MAX_ROWS:,} rows, and {MIN_NEGATIVES} or more outside "
            f"it, got {sizes[code]:,} of {len(codes):,}."
        )
    measured = [other for other, size in enumerate(sizes) if _can_measure(size, len(codes))]
    verdict = judge(table, codes, measured, random_state=random_state)
    return leaf_similarity(
        verdict.leaves, verdict.probabilities(code), np.flatnonzero(codes == code), sizes[code]
    )[0]


def _read(X: Any, y: Any, missing_values: Any) -> tuple[MixedTable, list[Any], Indices]:
    table = read_mixed(X, "X", missing_values)
    labels, codes = find_classes(y, len(table.numbers))
    if len(labels) < 2:
        raise ValueError(f"y must have two or more classes, so that each has negatives, got {labels}.")
    return table, list(labels), codes


def _can_measure(size: int, n_rows: int) -> bool:
    return size >= MIN_POSITIVES and n_rows - size >= MIN_NEGATIVES


def _by_leaves(verdict: Verdict, codes: Indices, code: int, most: int) -> tuple[Floats, Floats]:
    """The matrix of a sample of the class, and the connectivity of its rows in their own order."""
    rows = verdict.order[codes[verdict.order] == code]
    matrix, connectivity = leaf_similarity(
        verdict.leaves, verdict.probabilities(code), rows, min(most, len(rows))
    )
    return matrix, connectivity[np.argsort(rows)]


def _unmeasured(label: Any, rows: Indices) -> ClassDescription:
    return ClassDescription(label, rows, np.full(len(rows), nan), Moments(*[nan] * 4), nan, (nan, nan), 0, 0)
