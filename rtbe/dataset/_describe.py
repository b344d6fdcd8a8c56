"""Measures each class of a labelled data set against the rest."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.utils import check_random_state

from .._runtime.checks import check_count
from .._runtime.progress import progress_bar
from .._runtime.types import Floats, Indices
from ..inputs.labels import find_classes
from ..inputs.mixed import read_mixed
from ..inputs.sets import check_dense_size
from ._calibration import best_of_others, calibrate, fit_sigmoids
from ._description import ClassDescription, Description
from ._detectors import ClosedFormDetectors
from ._evidence import ClassEvidence, shift_to_agree
from ._moments import Moments, moments
from ._predictor import PerformancePredictor, shipped_constants
from ._reliability import Extent, error_band, outside
from ._rows import (
    MAX_ROWS,
    MIN_NEGATIVES,
    MIN_POSITIVES,
    Features,
    row_blocks,
    sample_rows,
)
from ._similarity import mutual_similarity


def describe(
    X: Any,
    y: Any,
    *,
    missing_values: Any = None,
    max_class_size: int = 2000,
    max_negatives: int = 2000,
    random_state: int | np.random.RandomState | None = 0,
    progress: bool = False,
) -> Description:
    """Measure each class against the rest: its moments, its predicted AP and its rows' connectivity.

    Parameters
    ----------
    X : frame, array-like, list of dicts or sparse matrix of shape (n_rows, n_columns)
        Numbers on any scale, and text. A column of text or of a categorical type counts as categories:
        its 100 commonest values, if they occur twice or more. A hole gets the column's mean over all rows.
    y : array-like of shape (n_rows,)
        Labels of two or more classes. A class with one row, or with fewer than three rows outside
        it, cannot be measured: its figures are NaN and the result says why.
    missing_values : number, str, list of them, or mapping from a column to one of those, optional
        What means missing besides NaN and None, such as -9999 or "?".
    max_class_size : int
        A larger class gets the moments of a sample of this size, and the result says so. Its other
        rows get the connectivity that they have to the sample. At most 10,000.
    max_negatives : int
        Of more rows outside a class than this, a sample is used. At most 10,000.
    random_state : int, RandomState or None
        Seeds the samples.
    progress : bool
        Show a progress bar.

    Returns
    -------
    Description
        Prints as a table; ``result[label]`` is one class.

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
    random = check_random_state(random_state)
    table = read_mixed(X, "X", missing_values)
    n_rows = len(table.numbers)
    labels, codes = find_classes(y, n_rows)
    if len(labels) < 2:
        raise ValueError(f"y must have two or more classes, so that each has negatives, got {labels}.")
    sizes = np.bincount(codes)
    most_held = np.max(np.minimum(sizes, max_class_size) + np.minimum(n_rows - sizes, max_negatives))
    features = Features(table)
    check_dense_size(int(most_held), features.width)

    members = np.split(np.argsort(codes, kind="stable"), np.cumsum(sizes)[:-1])
    classes, shipped = [], shipped_constants()
    with progress_bar(progress, n_rows, "row") as advance:
        for code, (label, rows) in enumerate(zip(labels, members, strict=True)):
            if len(rows) < MIN_POSITIVES or n_rows - len(rows) < MIN_NEGATIVES:
                classes.append(_unmeasured(label, rows))
                advance(len(rows))
                continue
            sample = sample_rows(rows, max_class_size, random)
            negatives = sample_rows(np.flatnonzero(codes != code), max_negatives, random)
            measured, connectivity = measure_class(features, rows, sample, negatives, advance)
            ap = float(PerformancePredictor.default().predict([measured])[0])
            band = error_band(ap, len(sample), shipped["bands"])
            extent = Extent.of(table.numbers[np.concatenate([sample, negatives])], len(sample))
            reasons = outside(extent._asdict() | measured._asdict(), shipped["ranges"])
            counts = len(sample), len(negatives)
            classes.append(ClassDescription(label, rows, connectivity, measured, ap, band, *counts, reasons))
    description = Description(classes)
    description._text = tuple(table.text.values())
    return description


def measure_class(
    features: Features, rows: Indices, sample: Indices, negatives: Indices, advance: Callable[[int], object]
) -> tuple[Moments, Floats]:
    """The moments of `sample`, and the connectivity to it of each of `rows`."""
    evidence = ClassEvidence(features[sample], features[negatives])
    detectors = ClosedFormDetectors(features[negatives])
    exemplars = detectors.place(features[sample])
    scores = detectors.score(exemplars, exemplars)
    own, shared = calibrate(scores, detectors.score_negatives(exemplars))
    sigmoids = own.then(shared)
    log_odds = sigmoids.log_odds(scores)
    best = best_of_others(log_odds)
    shift = shift_to_agree(best, evidence.on_positives)
    log_odds += shift
    strongest = log_odds.max(axis=1, keepdims=True)
    matrix = mutual_similarity(expit(log_odds, out=log_odds))
    measured = moments(matrix)

    connectivity = np.empty(len(rows))
    in_sample = np.isin(rows, sample)
    np.fill_diagonal(matrix, 0)
    connectivity[in_sample] = matrix.max(axis=1)
    advance(len(sample))

    # Any other row is linked to the sample by one of the sample's detectors, or by its own.
    rest = np.flatnonzero(~in_sample)
    for block in row_blocks(len(rest), len(sample) + len(negatives) + features.width, entries=2**21):
        others = features[rows[rest[block]]]
        placed = detectors.place(others)
        on_block, on_sample, on_self = detectors.score_both_ways(exemplars, placed)
        on_block = sigmoids.log_odds(on_block)
        own_shift = shift_to_agree(on_block.max(axis=0), evidence.on(others))
        by_sample = np.minimum(on_block + own_shift, strongest).max(axis=0)
        own = fit_sigmoids(on_sample, detectors.score_negatives(placed)).then(shared)
        on_sample = np.minimum(own.log_odds(on_sample), best) + shift
        by_own = np.minimum(on_sample.max(axis=1), own.log_odds(on_self[:, None])[:, 0] + own_shift)
        connectivity[rest[block]] = expit(np.maximum(by_sample, by_own))
        advance(len(others))
    return measured, connectivity


def _unmeasured(label: Any, rows: Indices) -> ClassDescription:
    nan = float("nan")
    return ClassDescription(label, rows, np.full(len(rows), nan), Moments(*[nan] * 4), nan, (nan, nan), 0, 0)
