"""How often sets or intervals hold the truth, and how large they are, as features go missing."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .._runtime.types import Array, Flags, Floats
from ..inputs.rows import NumberRows
from ..model import AdaptedModel, predictor_of
from ..risk.conformal import rows_needed

COVERAGE = 0.9
MAX_HELD_OUT, MAX_TESTED = 500, 1000
MAX_OWN_MASKS = 60  # among the tested rows: each is worked out again under every added mask


class Coverage(NamedTuple):
    names: list[Any]  # of the masks
    covered: Floats
    sizes: Floats  # classes in a set, or the width of an interval
    n_tested: int
    n_set_aside: int  # to calibrate a model that was not


def measure(
    model: AdaptedModel, numbers: Floats, targets: Array, masks: Mapping[Any, Flags]
) -> Coverage | None:
    """None for a model that has neither, or with too few rows. The rows take each name's masks in turn."""
    predictor, order = predictor_of(model), np.random.default_rng(0).permutation(len(numbers))
    has_sets, calibrated = predictor.can("predict_set"), predictor.recipe.calibrated
    n_set_aside = 0 if calibrated else min(len(order) // 2, MAX_HELD_OUT)
    n_held_out = calibrated["class_counts"].sum() if calibrated else n_set_aside
    if not (has_sets or predictor.can("predict_interval")) or n_held_out < 2 * rows_needed(COVERAGE):
        return None
    held, tested = order[:n_set_aside], order[n_set_aside:][:MAX_TESTED]
    if n_set_aside:
        truth = model.classes_[targets[held]] if has_sets else targets[held]
        model = model.calibrate(NumberRows(numbers[held]), truth)
    firsts = np.sort(np.unique(np.isnan(numbers[tested]), axis=0, return_index=True)[1])
    tested = tested[: firsts[MAX_OWN_MASKS]] if len(firsts) > MAX_OWN_MASKS else tested

    found, truth = [], targets[tested]
    for present in map(np.atleast_2d, masks.values()):
        rows = NumberRows(np.where(present[np.arange(len(tested)) % len(present)], numbers[tested], np.nan))
        if has_sets:
            sets = model.predict_set(rows, COVERAGE)
            found.append((sets[np.arange(len(truth)), truth].mean(), sets.sum(axis=1).mean()))
        else:
            low, high = model.predict_interval(rows, COVERAGE).T
            found.append((np.mean((low <= truth) & (truth <= high)), np.mean(high - low)))
    covered, sizes = np.array(found).T
    return Coverage(list(masks), covered, sizes, len(tested), n_set_aside)
