"""The training set as its support vectors show it.

They are its hardest rows. The others all lie beyond the margin and are right even when left out, so rows
like those are made: each from a support vector, with some values of another that take it deeper.
"""

from __future__ import annotations

import math

import numpy as np

from .._runtime.types import Floats, Indices
from ..scorers._scorer import Scorer
from ..scorers.head import Source
from .crossing import crossed
from .left_out import OFF_MARGIN, advantages
from .picture import Reference, evenly
from .raking import raked

FEWEST_MADE = 256
EDGE = 0.9  # the quantile of the support vectors' own margins beyond which a row would be none
ON_EDGE = 0.2  # the weight of a candidate there: it is its parent again, unless rows repeat
CROSSED = 0.1  # the weight of a regression's made rows beside those, until a scaler's moments call for more
TAIL_POWER = 0.8  # counts that are read from a tail are too far apart, so they are drawn together
TELLING_VECTORS = 150  # fewer say little of the shares, so the moments then get a second turn to move them
USUAL_VECTORS = 5  # a class's shortfall is steadied by so many of the average class's


def with_deep_rows(source: Source, scorer: Scorer, vectors: Reference, n_rows: float) -> Reference:
    """`vectors` are the support vectors of `n_rows` rows. The result is worth as much as they are."""
    vectors = vectors._replace(advantages=advantages(source, scorer, vectors.rows))
    n_deep = n_rows - vectors.weights.sum()
    if not n_deep > 0:
        return vectors
    margins = own_margins(source, scorer, vectors.rows, vectors.classes)
    deep = _candidates(source, scorer, vectors, margins)
    is_counted, counts = _deep_counts(source, vectors, margins, n_rows)
    for _ in range(1 if is_counted or len(vectors.rows) >= TELLING_VECTORS else 2):
        weights = raked(deep._replace(weights=_shared_out(counts, deep)), vectors, n_rows, source)
        if not is_counted:
            counts = np.bincount(deep.classes, weights, len(counts)).astype(float) + 1e-9
    weights = _shared_out(counts, deep._replace(weights=weights))
    # They are thinned class by class, so that each keeps its weight.
    totals, count = np.bincount(deep.classes, weights).astype(float), max(len(vectors.rows), FEWEST_MADE)
    order = np.argsort(deep.classes, kind="stable")
    firsts = order[np.unique(deep.classes[order], return_index=True)[1]]
    kept, repeats = np.unique(np.r_[order[evenly(weights[order], count)], firsts], return_counts=True)
    deep = deep.only(kept)._replace(weights=repeats.astype(float))
    both = vectors.joined(deep._replace(weights=n_deep * _shared_out(totals, deep)))
    return both._replace(weights=both.weights * vectors.weights.sum() / n_rows)


def own_margins(source: Source, scorer: Scorer, rows: Floats, classes: Indices) -> Floats:
    found = np.empty(len(rows))
    for some in source.chunks(len(rows)):
        found[some] = source.margins(scorer.scores(rows[some]))[np.arange(len(some)), classes[some]]
    return found


def _shared_out(totals: Floats, deep: Reference) -> Floats:
    """Weights that add up to 1, with each class's total in proportion to these."""
    sums = np.bincount(deep.classes, deep.weights, len(totals))
    weights = deep.weights * (totals / np.where(sums > 0, sums, 1))[deep.classes]
    return np.asarray(weights / weights.sum())


def _candidates(source: Source, scorer: Scorer, vectors: Reference, margins: Floats) -> Reference:
    """Rows beyond the margin. A regression's lie anywhere, so they are mostly the support vectors again."""
    plain = vectors._replace(advantages=np.zeros(vectors.advantages.shape))
    if not vectors.rows.size:
        return plain
    made, edge = crossed(plain, source, scorer), np.quantile(margins, EDGE)
    if source.task == "regression":
        return plain.joined(made._replace(weights=CROSSED * made.weights * len(plain.rows) / len(made.rows)))
    depths = (own_margins(source, scorer, made.rows, made.classes) - edge) / max(abs(edge), 1)
    made = made._replace(weights=made.weights * np.where(depths > OFF_MARGIN, 1, ON_EDGE))
    made = made.only(depths > -OFF_MARGIN)
    # A class that has no such candidate must do with its support vectors.
    return made.joined(plain.only(~np.isin(vectors.classes, made.classes)))


def _deep_counts(source: Source, vectors: Reference, margins: Floats, n_rows: float) -> tuple[bool, Floats]:
    """How many rows of each class are no support vectors, and whether that is exact."""
    counts = np.bincount(vectors.classes, vectors.weights, max(source.n_classes, 1)).astype(float)
    least = 1e-3 * np.maximum(counts, 1)
    if source.n_classes < 2:
        return True, np.ones(1)
    balanced = n_rows / source.n_classes / np.maximum(source.class_weights, 1e-9)
    if np.ptp(balanced) > 0 and np.isclose(balanced.sum(), n_rows):  # such weights give the counts away
        return True, np.maximum(balanced - counts, least)
    left_out = margins - vectors.advantages[np.arange(len(margins)), vectors.classes]
    is_known = ~np.isnan(left_out)
    shortfalls = np.maximum(np.quantile(margins, EDGE) - left_out[is_known], 0)
    classes, usual = vectors.classes[is_known], shortfalls.mean() + 1e-100
    summed = np.bincount(classes, shortfalls, len(counts)) + USUAL_VECTORS * usual
    means = summed / (np.bincount(classes, minlength=len(counts)) + USUAL_VECTORS) / usual
    return False, np.maximum(counts / _tail_shares(counts, means, n_rows) - counts, least) ** TAIL_POWER


def _tail_shares(counts: Floats, shortfalls: Floats, n_rows: float) -> Floats:
    """The share of each class that is support vectors, were all classes' margins normal with one spread.

    The smaller a normal tail is, the less its mean falls short of its edge. So a class whose support vectors
    only just reach the margin has many more rows beyond it.
    """
    edges = np.linspace(-5, 3, 161)
    tails = np.array([math.erfc(-edge / math.sqrt(2)) / 2 for edge in edges])
    depths = np.exp(-(edges**2) / 2) / math.sqrt(2 * math.pi) / tails + edges
    spreads = np.geomspace(0.1, 10, 400)
    shares = np.interp(shortfalls / np.c_[spreads], depths, tails)
    return np.asarray(shares[abs((counts / shares).sum(axis=1) - n_rows).argmin()])
