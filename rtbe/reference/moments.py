"""The training set as a scaler's moments show it, for a source that keeps no rows."""

from __future__ import annotations

import numpy as np

from .._knobs import K
from .._runtime.types import Floats, Indices
from ..inputs.drawing import normal_quantiles
from ..scorers.head import Source

APART = K("apart", 0.5)  # how much further from the centre a class's mean lies than under independent columns


def clustered(rows: Floats, margins: Floats, classes: Indices, source: Source) -> Floats:
    """Rows of independent columns, with each column's values dealt again so that the classes lie apart.

    Many classes are as a rule clusters, whose columns tell of each other. Two are as often a cut through one.
    """
    if source.n_classes < 3 or source.is_sparse or not rows.size:
        return rows
    _, firsts, owners = np.unique(source.inputs.feature_columns, return_index=True, return_inverse=True)
    order = np.lexsort((np.random.default_rng(0).random((len(rows), len(firsts))), rows[:, firsts]), axis=0)
    normals = normal_quantiles((np.arange(len(rows)) + 0.5) / len(rows))[order.argsort(axis=0)]
    # A class's mean counts only as far as its margins explain it: the rest is chance.
    margins = margins - margins.mean(axis=0)
    means = np.zeros((source.n_classes,) * 2)
    np.add.at(means, classes, margins / np.c_[np.bincount(classes)[classes]])
    moved = normals + APART * (means @ np.linalg.lstsq(margins, normals, rcond=1e-6)[0])[classes]
    donors = np.take_along_axis(order, moved.argsort(axis=0).argsort(axis=0), axis=0)
    return np.take_along_axis(rows, donors[:, owners], axis=0)
