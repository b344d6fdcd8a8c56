"""Which of a model's columns a stream follows, which share a filter, and how their holes are drawn."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._runtime.types import Floats
from ..scorers.head import Source

BLOCK_SIZE = 32  # a filter's time for a row is the square of its sensors, and its refits the cube
MAX_SENSORS = 4096
MAX_SAMPLE_ROWS = 1000


class Layout(NamedTuple):
    """All but `width` are positions among the model's columns."""

    width: int
    blocks: list[list[int]]  # numeric columns that share a filter
    categories: list[int]
    bent: dict[int, int]  # each with the feature whose power transform it is followed under
    unfilled: list[int]  # followed, but not bridged: documents, and holes that the source has learned
    snapped: dict[int, int]  # each with the feature that it is, where the scorer takes only some values


def lay_out(source: Source, reference_rows: Floats) -> Layout:
    inputs = source.inputs
    feature_of = _followed(source, reference_rows)
    documents = sorted({vectoriser.column for vectoriser in inputs.vectorisers})
    tables = {feature.column for feature in inputs.features if feature.kind == "table"}
    categories = [i for i in sorted(feature_of) if inputs.columns[i].categories or i in tables]
    numeric = sorted(feature_of.keys() - categories)
    is_sampled = np.random.default_rng(0).permutation(len(reference_rows)) < MAX_SAMPLE_ROWS
    sample = reference_rows[is_sampled][:, [feature_of[i] for i in numeric]]
    return Layout(
        len(inputs.columns),
        [[numeric[i] for i in block] for block in group_columns(sample)],
        categories + documents,
        {i: feature_of[i] for i in numeric if inputs.features[feature_of[i]].kind != "number"},
        [i for i, column in enumerate(inputs.columns) if column.learned or column.is_document],
        {i: feature_of[i] for i in numeric if source.scorer_kind == "callback"},
    )


def _followed(source: Source, reference_rows: Floats) -> dict[int, int]:
    """Each column of readings, with one of its features. Of too many, those that count most."""
    inputs = source.inputs
    features = np.flatnonzero(~inputs.indicators & (inputs.feature_columns < inputs.n_given))
    if len(np.unique(inputs.feature_columns[features])) > MAX_SENSORS:
        uses = np.count_nonzero(reference_rows, axis=0)[features]
        ranked = inputs.feature_columns[features[np.lexsort((-uses, -source.feature_weights[features]))]]
        chosen = ranked[np.sort(np.unique(ranked, return_index=True)[1])[:MAX_SENSORS]]
        features = features[np.isin(inputs.feature_columns[features], chosen)]
    return dict(zip(inputs.feature_columns[features].tolist(), features.tolist(), strict=True))


def group_columns(rows: Floats) -> list[list[int]]:
    """Blocks of about equal size, each grown by the column most correlated with one of its members."""
    n = rows.shape[1]
    if n <= BLOCK_SIZE:
        return [list(range(n))] if n else []
    with np.errstate(all="ignore"):
        centred = np.nan_to_num(rows - np.nansum(rows, axis=0) / (~np.isnan(rows)).sum(axis=0))
        unit = np.nan_to_num(centred / np.linalg.norm(centred, axis=0)).astype(np.float32)
    likeness = abs(unit.T @ unit)
    blocks, free = [], np.ones(n, bool)
    for places in np.array_split(np.arange(n), -(-n // BLOCK_SIZE)):
        block, pull = [], np.zeros(n)
        for _ in places:
            block.append(column := int(np.where(free, pull, -1).argmax()))
            free[column], pull = False, np.maximum(pull, likeness[column])
        blocks.append(sorted(block))
    return blocks


def draw_design(n_pairs: int, n_sensors: int) -> Floats:
    """Stand-ins for standard normal numbers: a row for each pair of draws, a column for each hole.

    Every column has a mean square of 1, and the first `n_pairs` are orthogonal: so many holes are drawn with
    exactly their covariance. Later columns repeat them with scrambled signs.
    """
    angles = np.outer(np.arange(n_pairs) + 0.5, np.arange(n_sensors) % n_pairs + 0.5) * np.pi / n_pairs
    random = np.random.RandomState(0)  # whose numbers NumPy promises never to change
    signs = random.choice([-1, 1], (n_sensors // n_pairs + 1, n_pairs))[np.arange(n_sensors) // n_pairs].T
    design: Floats = np.sqrt(2) * np.cos(angles) * signs * random.choice([-1, 1], n_sensors)
    return design
