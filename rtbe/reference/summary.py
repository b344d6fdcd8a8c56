"""Made-up rows that stand in for the user's in a file, so that more rows can be learned on top of them.

Each is a secret blend of a crowd: one of the user's rows and its nearest neighbours. Those may be rows that
were made up before, so a small block is blurred little more than if it had come with all the earlier ones.
And those stay as they are, so saving again and again blurs nothing twice. Holes stay holes.
"""

from __future__ import annotations

from hashlib import sha256

import numpy as np

from .._runtime.types import Flags, Floats, Indices
from ..inputs.schema import Inputs
from ..inputs.sets import FEW_VALUES, Data, mean_filled
from .crowds import CROWD, blurred
from .given import tamed

FEWEST_ROWS = 2 * CROWD  # to blend
BLOCK_ROWS = 2048  # new rows, and as many others, that neighbours are sought among
EVENNESS = 4  # of a blend's Dirichlet weights: the doubt about them then hides about half of a row's variance
RARE = 0.1  # the covariance of values that are rarer would put a row's own together again


def stand_ins(data: Data, filled: Floats, n_made: int, inputs: Inputs, has_classes: bool) -> Data:
    """For all the rows, of which the first `n_made` are made up already. `filled` has draws in their holes.

    A class with too few new rows loses its labels, and too few unlabelled rows are left out.
    """
    # Whoever knew the blend could undo it, so it is seeded by what only the rows' owner has.
    rng = np.random.default_rng(np.frombuffer(sha256(filled.tobytes()).digest(), np.uint32))
    kinds = np.nan_to_num(data.targets * has_classes, nan=-1)
    _, places, counts = np.unique(kinds[n_made:], return_inverse=True, return_counts=True)
    kinds[n_made:][counts[places] < FEWEST_ROWS] = -1
    # Most of a sparse model's features are 0 in every row. A regression's target is one more column.
    is_used = np.nan_to_num(data.rows).any(axis=0)
    rows = data.rows[:, is_used]
    values: Floats = np.c_[tamed(rows, rows[:0]), np.where(has_classes, np.nan, data.targets)]
    draws = np.c_[np.where(np.isnan(rows), filled[:, is_used], np.nan), values[:, -1]]
    points = mean_filled(np.where(np.isnan(values), draws, values), np.zeros(1))
    is_few = _have_few_values(values)
    points = (points - points.mean(axis=0)) / (points.std(axis=0) + 1e-100)
    parts = [np.c_[data.rows[:n_made], data.targets[:n_made]]]
    for kind in np.unique(kinds[n_made:]):
        new = rng.permutation(n_made + np.flatnonzero(kinds[n_made:] == kind))
        alike = np.flatnonzero((kinds == kind) | (kind < 0))
        for some in np.array_split(new, -(-len(new) // BLOCK_ROWS)) if len(new) >= FEWEST_ROWS else ():
            crowds = _crowds(points, some, rng.permutation(np.setdiff1d(alike, some))[:BLOCK_ROWS])
            made, blends = np.c_[data.rows[some], data.targets[some]], _blended(points, crowds, rng)
            made[:, np.r_[is_used, True]] = _with_values_of(blends, values[some], is_few, rng)
            _take_categories(made, data.rows, crowds, inputs, rng)
            if has_classes and kind >= 0:
                made[:, -1] = kind
            parts.append(made)
    made = np.concatenate(parts)
    return Data(made[:, :-1].copy(), made[:, -1].copy())


def _have_few_values(values: Floats) -> Flags:
    n_values = 1 + (np.diff(np.sort(values, axis=0), axis=0) > 0).sum(axis=0)
    return np.asarray(n_values <= np.minimum(FEW_VALUES, (~np.isnan(values)).sum(axis=0) // CROWD))


def _crowds(points: Floats, some: Indices, others: Indices) -> Indices:
    """Each of some rows, and then the nearest to it among those and the others."""
    pool = np.r_[some, others]
    distances = np.square(points[pool]).sum(axis=1) - 2 * points[some] @ points[pool].T
    np.fill_diagonal(distances, np.inf)
    return np.column_stack([some, pool[np.argpartition(distances, CROWD - 2, axis=1)[:, : CROWD - 1]]])


def _blended(points: Floats, crowds: Indices, rng: np.random.Generator) -> Floats:
    """A row for each crowd, in which all five count alike on average.

    The weights differ from cell to cell, or else the others would give away the first. Where the others
    agree, its value would stand out under any weight, so there it has all or none.
    """
    own, second = points[crowds[:, 0]], points[crowds[:, 1]]
    sums, totals = np.zeros((2, *own.shape))
    for member in crowds.T:
        weights = rng.gamma(EVENNESS, size=own.shape)
        sums, totals = sums + weights * points[member], totals + weights
    is_alone = np.all([points[member] == second for member in crowds.T[2:]], axis=0)
    made = np.where(is_alone & (rng.random(own.shape) > 1 / CROWD), second, sums / totals)
    varies = np.mean(own != np.median(own, axis=0), axis=0) > RARE
    made[:, varies] = _stretched(made[:, varies], own[:, varies])
    return made


def _stretched(blends: Floats, real: Floats) -> Floats:
    """By the least linear map that gives them the real covariance, since blending flattens thin directions.

    The covariance of few rows would draw each blend back to its own, so the map then fades.
    """
    count, width = real.shape
    if not 0 < width < count:
        return blends
    found, wanted = (np.cov(own.T) + (width / count) ** 2 * np.eye(width) for own in (blends, real))
    root, inverse_root = _power(found, 0.5), _power(found, -0.5)
    return np.asarray(blends @ inverse_root @ _power(root @ wanted @ root, 0.5) @ inverse_root)


def _power(matrix: Floats, exponent: float) -> Floats:
    strengths, axes = np.linalg.eigh(matrix)
    return np.asarray(axes * strengths.clip(1e-30) ** exponent @ axes.T)


def _with_values_of(blends: Floats, real: Floats, is_few: Flags, rng: np.random.Generator) -> Floats:
    """Each column's real values, blurred unless they are few in kind, in the order of the blends.

    So it keeps its spread, its bounds and its legal values. Too few values for a crowd are left out.
    """
    values, counts = np.sort(real, axis=0), (~np.isnan(real)).sum(axis=0)
    for count in np.unique(counts[~is_few & (counts >= CROWD)]):
        columns = ~is_few & (counts == count)
        values[:count, columns] = blurred(values[:count, columns])
    values[:, counts < CROWD] = np.nan
    ranks = np.lexsort((rng.random(np.shape(real)), blends, np.isnan(real)), axis=0).argsort(axis=0)
    return np.take_along_axis(values, ranks, axis=0)


def _take_categories(
    made: Floats, rows: Floats, crowds: Indices, inputs: Inputs, rng: np.random.Generator
) -> None:
    """Categories have no order to blend by, so each such column comes whole from one row of the crowd."""
    are_coded = [f.kind == "table" or bool(inputs.columns[f.column].categories) for f in inputs.features]
    features = np.flatnonzero(are_coded)
    columns, places = np.unique(inputs.feature_columns[features], return_inverse=True)
    donors = np.take_along_axis(crowds, rng.integers(CROWD, size=(len(crowds), len(columns))), axis=1)
    made[:, features] = np.where(
        np.isnan(rows[crowds[:, :1], features]), np.nan, rows[donors[:, places], features]
    )
