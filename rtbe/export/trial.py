"""The rows that a header's model is tried on before it is written."""

from __future__ import annotations

import math

import numpy as np

from .._runtime.types import Floats
from ..inputs.decoding import decode
from ..predictor import Predictor
from .footprint import HOLE_SHARE

N_MASKS, ROWS_PER_MASK = 12, 80
MOST_VALUES = 1 << 22  # in those rows


def trial_rows(whole: Predictor, given: Floats | None, seed: int) -> tuple[Floats, Floats, str]:
    """Rows of numbers as they are, the same with holes, and what they are in words."""
    rng, width = np.random.default_rng(seed), max(len(whole.inputs.columns), len(whole.inputs.features))
    per_mask = min(ROWS_PER_MASK, MOST_VALUES // (N_MASKS * width) + 1)
    rows, origin = _sample(whole, given, N_MASKS * per_mask, rng)
    used = np.flatnonzero(whole.inputs.used)
    holed = rows.reshape(N_MASKS, per_mask, -1).copy()
    for some in holed:
        some[:, rng.permutation(used)[: math.ceil(HOLE_SHARE * len(used))]] = np.nan
    return rows, holed.reshape(rows.shape), origin


def _sample(
    whole: Predictor, given: Floats | None, count: int, rng: np.random.Generator
) -> tuple[Floats, str]:
    """The most real rows at hand, as numbers, and what they are in words."""
    reference, held_out = whole.parts.sample, whole.recipe.held_out
    for rows, origin in (given, "your rows"), (held_out.numbers if held_out else None, "the held-out rows"):
        if rows is not None:
            return rows[np.resize(rng.permutation(len(rows)), count)], origin
    if not len(reference.rows):
        return decode(np.tile(whole.source.origin, (count, 1)), whole.inputs), "the one row that it implies"
    chosen = np.resize(rng.permutation(len(reference.rows)), count)
    own = decode(reference.rows[chosen], whole.inputs)
    # The model remembers these very rows, so each row takes half its columns from another of its class.
    partners = np.empty(count, np.intp)
    for label in np.unique(classes := reference.classes[chosen]):
        partners[classes == label] = rng.permutation(np.flatnonzero(classes == label))
    return np.where(rng.random(own.shape) < 0.5, own, own[partners]), "rows made up from the model's own"
