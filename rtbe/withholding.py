"""A model as a file or a header holds it: without the rows that the user gave."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ._runtime.errors import Argument, InputError
from ._runtime.types import Flags
from .catalogue import CATALOGUE
from .completion.method import N_DONORS
from .inputs.sets import Data
from .predictor import Predictor
from .recipe import Recipe
from .reference.crowds import CROWD
from .reference.summary import FEWEST_ROWS, stand_ins
from .risk.anchors import every_mask, leaders, widened

MOST_UNITS = 10  # columns and groups, for a file to hold results under every mask of them
OF_ROWS = "fills", "labels"  # fitted arrays with an entry for a row or a cell
KEEP = Argument("keep_rows", True)


def without_rows(predictors: Sequence[Predictor], masks: Sequence[Flags] | None) -> list[Recipe]:
    """For each output. `masks` are true where one of the user's columns is present."""
    return [
        _without_held_out(recipe, predictor, masks)
        for recipe, predictor in zip(without_data(predictors), predictors, strict=True)
    ]


def without_data(predictors: Sequence[Predictor]) -> list[Recipe]:
    """For each output. Several share their stand-ins, which therefore have no labels."""
    made: dict[bytes, Data] = {}
    recipes = []
    for predictor in predictors:
        recipe = predictor.recipe
        if (data := recipe.data) and len(data.rows) > recipe.history.n_made:
            _require_no_need(recipe, len(data.rows))
            if (own := made.get(key := data.rows.tobytes())) is None:
                own = made[key] = _summary(predictor, data, keeps_labels=len(predictors) == 1)
            fitted = {name: array for name, array in recipe.fitted.items() if name not in OF_ROWS}
            history = recipe.history._replace(n_made=len(own.rows))
            recipe = replace(recipe, data=own, fitted=fitted, history=history)
        recipes.append(recipe)
    return recipes


def _require_no_need(recipe: Recipe, n_rows: int) -> None:
    options, entry = recipe.options, CATALOGUE[recipe.options.strategy]
    if options.false_positive_rate is not None:
        reason = "A false-positive rate is set on the rows of data for each new mask"
    elif entry.needs_rows:
        reason = f'The strategy "{options.strategy}" goes through the rows of data for each new mask'
    elif n_rows < (fewest := CROWD * N_DONORS if recipe.source.is_sparse else FEWEST_ROWS):
        reason = f"It takes {fewest} rows of data to hide each among the others, and there are {n_rows}"
    else:
        return
    raise InputError(f"{reason}, so the file would give them away. To allow that, pass ", KEEP, ".")


def _summary(predictor: Predictor, data: Data, keeps_labels: bool) -> Data:
    """Rows that are made up already stay as they are, so that saving again and again blurs nothing."""
    n_made, inputs = predictor.recipe.history.n_made, predictor.inputs
    targets = data.targets if keeps_labels else np.full(len(data.rows), np.nan)
    filled = predictor.parts.sample.rows if np.isnan(data.rows[n_made:]).any() else data.rows
    columns = np.unique(inputs.feature_columns, return_inverse=True)[1]
    real = Data(data.rows[n_made:], targets[n_made:])
    new = stand_ins(real, filled[n_made:], columns, predictor.source.n_classes > 0)
    return Data(np.r_[data.rows[:n_made], new.rows], np.r_[targets[:n_made], new.targets])


def _without_held_out(recipe: Recipe, predictor: Predictor, masks: Sequence[Flags] | None) -> Recipe:
    if not recipe.calibrated:
        return recipe
    inputs = predictor.inputs
    columns = inputs.given_columns[leaders(inputs)]
    if masks is not None:
        hidden = [~present[columns] for present in masks]
    elif recipe.held_out and recipe.source.task != "one_class":
        hidden = list(_every_mask(columns.tolist(), [group for _, group in recipe.options.groups]))
    else:
        hidden = []
    distinct = np.unique([columns < 0, columns >= 0, *hidden], axis=0)
    holes = np.array([widened(mask, inputs) for mask in sorted(distinct, key=np.count_nonzero)])
    return replace(recipe, held_out=None, calibrated=predictor.guarantees("save").under(holes))


def _every_mask(columns: list[int], groups: Sequence[Sequence[int]]) -> Flags:
    alone = sorted(set(columns).difference(*groups))
    if len(groups) + len(alone) > MOST_UNITS:
        raise InputError(
            f"A file holds what the held-out rows showed under each mask, and this model has more than "
            f"{1 << MOST_UNITS:,} masks. Name those that you expect with ",
            Argument("masks"),
            ", or put the rows themselves in the file with ",
            KEEP,
            ". The risk needs no mask named.",
        )
    units = [np.isin(columns, unit) for unit in [*groups, *([column] for column in alone)]]
    return np.asarray(every_mask(len(units)) @ np.array(units, bool).reshape(len(units), len(columns)))
