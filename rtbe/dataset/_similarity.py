"""K_MMI: two positives are as similar as the best detector that fires on both."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np
from scipy.special import expit
from sklearn.utils import check_random_state

from .._runtime.checks import check_count
from .._runtime.progress import progress_bar
from .._runtime.types import Array, Floats, Indices
from ..inputs.sets import check_dense_size, read_table
from . import _graph
from ._calibration import best_of_others, calibrate, fit_sigmoids
from ._detectors import ClosedFormDetectors, exemplar_svms
from ._evidence import ClassEvidence, shift_to_agree
from ._rows import (
    MAX_ROWS,
    MIN_NEGATIVES,
    MIN_POSITIVES,
    Features,
    Standardiser,
    row_blocks,
    sample_rows,
)


def similarity(
    positives: Any,
    negatives: Any,
    *,
    detector: Literal["closed_form", "svm"] = "closed_form",
    max_negatives: int = 2000,
    random_state: int | np.random.RandomState | None = 0,
    progress: bool = False,
) -> Floats:
    """The K_MMI matrix of the positives: ``K[x, y] = max_i min(E_i(x), E_i(y))``.

    ``E_i`` is the calibrated score of a detector that tells positive ``i`` from the negatives.
    With the default detector and one vector for each item, all scores on an item are then raised or
    lowered together, by how well it fits the positives as a whole. So does `describe`'s "mmi".

    Parameters
    ----------
    positives : array-like of shape (n, n_features), or n array-likes of shape (n_candidates, n_features)
        From 2 to 10,000 items, as numbers. An item with several candidate vectors (crops of an image, say) is
        represented by the first as an exemplar, and scores as high as its best one. Missing values
        are filled with the feature's mean over positives and negatives.
    negatives : array-like, in either form
        At least 3 vectors. Each candidate counts as a negative of its own.
    detector : {"closed_form", "svm"}
        ``"svm"`` trains a linear SVM for each positive on half of the negatives, as in Aghazadeh and
        Carlsson's poster, and calibrates it on the other half.
    max_negatives : int
        Of more negatives than this, a sample is used. At most 10,000.
    random_state : int, RandomState or None
        Seeds that sample, and the halves.
    progress : bool
        Show a bar while exemplar SVMs are trained.

    Returns
    -------
    ndarray of shape (n, n)
        Symmetric, within [0, 1], and 1 on the diagonal.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from rtbe import dataset
    >>> X, y = load_iris(return_X_y=True)
    >>> dataset.similarity(X[y == 1], X[y != 1]).shape
    (50, 50)
    """
    if detector not in ("closed_form", "svm"):
        raise ValueError(f"detector must be 'closed_form' or 'svm', got {detector!r}.")
    check_count("max_negatives", max_negatives, MIN_NEGATIVES, MAX_ROWS)
    random = check_random_state(random_state)
    negatives = _in_column_order_of(positives, negatives)
    candidates, starts = _read_items(positives, "positives")
    negatives, _ = _read_items(negatives, "negatives")
    if not MIN_POSITIVES <= len(starts) <= MAX_ROWS:
        raise ValueError(
            f"Expected {MIN_POSITIVES} to {MAX_ROWS:,} positives, got {len(starts):,}. "
            "describe(X, y) takes classes of any size."
        )
    if len(negatives) < MIN_NEGATIVES:
        raise ValueError(
            f"Expected at least {MIN_NEGATIVES} negatives, got {len(negatives)}. Pass rows of other classes."
        )
    if candidates.shape[1] != negatives.shape[1]:
        raise ValueError(
            f"The positives have {candidates.shape[1]} features and the negatives {negatives.shape[1]}; "
            "they must have the same."
        )
    check_dense_size(len(starts) + min(len(negatives), max_negatives), negatives.shape[1])

    standardise = Standardiser(candidates, negatives)
    exemplars = standardise(candidates[starts])
    negatives = standardise(negatives[sample_rows(np.arange(len(negatives)), max_negatives, random)])
    if detector == "svm":
        training, held_out = np.array_split(random.permutation(negatives), 2)
        weights = np.empty_like(exemplars)
        with progress_bar(progress, len(exemplars), "exemplar") as advance:
            for row, fitted in zip(weights, exemplar_svms(exemplars, training), strict=True):
                row[:] = fitted
                advance(1)
        on_negatives = weights @ held_out.T

        def score(rows: Floats) -> Floats:
            return weights @ rows.T
    else:
        detectors = ClosedFormDetectors(negatives)
        placed = detectors.place(exemplars)
        on_negatives = detectors.score_negatives(placed)

        def score(rows: Floats) -> Floats:
            return detectors.score(placed, detectors.place(rows))

    on_positives = np.empty((len(starts), len(starts)))
    ends = np.append(starts[1:], len(candidates))
    for items in row_blocks(len(starts), int(np.max(ends - starts)), entries=256):
        first, last = starts[items][0], ends[items][-1]
        scores = score(standardise(candidates[first:last]))
        on_positives[:, items] = np.maximum.reduceat(scores, starts[items] - first, axis=1)
    own, shared = calibrate(on_positives, on_negatives)
    log_odds = own.then(shared).log_odds(on_positives)
    if detector == "closed_form" and len(candidates) == len(starts):
        evidence = ClassEvidence(exemplars, negatives)
        log_odds += shift_to_agree(best_of_others(log_odds), evidence.on_positives)
    return mutual_similarity(expit(log_odds, out=log_odds))


def class_similarity(
    features: Features, rows: Indices, sample: Indices, negatives: Indices
) -> tuple[Floats, Floats]:
    """The K_MMI matrix of `sample`, and the connectivity to it of each of `rows`."""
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

    connectivity = np.empty(len(rows))
    in_sample = np.isin(rows, sample)
    np.fill_diagonal(matrix, 0)
    connectivity[in_sample] = matrix.max(axis=1)
    np.fill_diagonal(matrix, 1)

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
    return matrix, connectivity


def mutual_similarity(detections: Floats) -> Floats:
    """K_MMI from calibrated scores, a row for each exemplar."""
    matrix = _graph.max_min_product(np.ascontiguousarray(detections.T))
    np.fill_diagonal(matrix, 1)
    return matrix


def _in_column_order_of(positives: Any, negatives: Any) -> Any:
    """Two frames are matched by column name."""
    if not (hasattr(positives, "columns") and hasattr(negatives, "columns")):
        return negatives
    wanted, given = list(positives.columns), list(negatives.columns)
    if unmatched := set(wanted) ^ set(given):
        raise ValueError(
            f"Both frames must have the same columns, but only one has {sorted(unmatched, key=str)}."
        )
    return negatives if wanted == given else negatives[wanted]


def _read_items(items: Any, name: str) -> tuple[Array, Indices]:
    """All candidate vectors, and where each item's begin."""
    if isinstance(items, list | tuple) and not items:
        return np.empty((0, 0)), np.arange(0)
    is_sequence = isinstance(items, list | tuple) or (isinstance(items, np.ndarray) and items.ndim in (1, 3))
    if not (is_sequence and len(items) and np.ndim(items[0]) == 2):
        rows = read_table(items, name)
        return rows, np.arange(len(rows))
    groups = [read_table(item, f"{name}[{index}]") for index, item in enumerate(items)]
    for index, group in enumerate(groups):
        if not len(group) or group.shape[1] != groups[0].shape[1]:
            raise ValueError(
                f"{name}[{index}] has shape {group.shape}; expected one or more candidates "
                f"of {groups[0].shape[1]} features."
            )
    return np.concatenate(groups), np.cumsum([0, *map(len, groups[:-1])])
