"""Made-up rows that stand in for the user's in a file.

Each is the mean of a crowd of neighbours, and a random blend of how all the rows differ from their crowds.
So they have the real rows' means and covariances, and more rows can be learned on top of them.
"""

from __future__ import annotations

from hashlib import sha256

import numpy as np

from .._runtime.types import Floats, Indices
from ..inputs.sets import FEW_VALUES, Data
from .crowds import CROWD, crowd_means, crowds
from .picture import are_discrete

BLOCK_ROWS = 1024  # that are blended together, at a cost that grows as their square
FEWEST_ROWS = 2 * CROWD  # to blend


def stand_ins(data: Data, filled: Floats, columns: Indices, has_classes: bool) -> Data:
    """`filled` has draws in the rows' holes, and `columns` tells which features come from one column.

    A class with too few rows loses its labels, and too few unlabelled rows are left out.
    """
    # Whoever knew the blend could undo it, so it is seeded by what only the rows' owner has.
    rng = np.random.default_rng(np.frombuffer(sha256(filled.tobytes()).digest(), np.uint32))
    kinds = np.nan_to_num(data.targets * has_classes, nan=-1)
    _, places, counts = np.unique(kinds, return_inverse=True, return_counts=True)
    kinds[counts[places] < FEWEST_ROWS] = -1
    is_discrete = np.isin(columns, columns[are_discrete(filled, min(FEW_VALUES, len(filled) // CROWD))])
    parts = [Data(data.rows[:0], data.targets[:0])]
    for kind in np.unique(kinds):
        members = rng.permutation(np.flatnonzero(kinds == kind))
        if len(members) < FEWEST_ROWS:
            continue
        for some in np.array_split(members, -(-len(members) // BLOCK_ROWS)):
            has_values = kind >= 0 and not has_classes
            values = np.c_[filled[some], data.targets[some] if has_values else np.zeros(len(some))]
            numbers = crowds((values - values.mean(axis=0)) / (values.std(axis=0) + 1e-100))
            made = _blended(values, numbers, rng)
            # Holes, and values that cannot be blended, change places within a crowd, column by column.
            shuffles = np.argsort(numbers + rng.random((columns.max(initial=0) + 1, len(some))), axis=1)
            dealt = np.take_along_axis(data.rows[some], shuffles[columns].T, axis=0)
            rows = np.where(is_discrete | np.isnan(dealt), dealt, made[:, :-1])
            labels = np.full(len(some), np.nan if kind < 0 else kind)
            parts.append(Data(rows, made[:, -1] if has_values else labels))
    return Data(*map(np.concatenate, zip(*parts, strict=True)))


def _blended(values: Floats, numbers: Indices, rng: np.random.Generator) -> Floats:
    """In the order of their crowds. The deviations are turned at random, which keeps their covariance."""
    order, sizes = np.argsort(numbers, kind="stable"), np.bincount(numbers)
    centres = crowd_means(values[order], sizes)
    _, lengths, axes = np.linalg.svd(values[order] - centres, full_matrices=False)
    rank = min(len(lengths), len(values) - len(sizes))
    noise = rng.standard_normal((len(values), rank))
    made = centres + np.linalg.qr(noise - crowd_means(noise, sizes)).Q * lengths[:rank] @ axes[:rank]
    never_negative = (values >= 0).all(axis=0)  # as a histogram's kernel needs
    return np.asarray(np.where(never_negative, made.clip(0), made))
