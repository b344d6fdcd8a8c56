"""A model as a file or a header holds it: without the rows that the user gave."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ._runtime.errors import Argument, InputError
from ._runtime.types import Flags
from .catalogue import AVERAGING
from .completion.method import N_DONORS
from .inputs.sets import Data
from .monitoring.tallies import without_thin
from .predictor import Predictor
from .recipe import Recipe
from .reference.crowds import CROWD
from .reference.summary import FEWEST_ROWS, stand_ins
from .risk.anchors import every_mask
from .risk.held_out import leaders, widened
from .risk.results import grown_masks
from .risk.stored import StoredMasks, packed

MOST_UNITS = 10  # columns and groups, for a file to hold results under every mask of them
OF_ROWS = "fills", "labels", "negative_fills", "negative_places"  # fitted arrays with an entry for each
KEEP = Argument("keep_rows", True)


def for_file(predictors: Sequence[Predictor], masks: Sequence[Flags] | None) -> list[Recipe]:
    """For each output. `masks` are true where one of the user's columns is present."""
    summaries: dict[bytes, Data] = {}
    recipes = []
    for predictor in predictors:
        recipe, options = predictor.recipe, predictor.options
        is_shared = len(predictors) > 1 and options.strategy in AVERAGING and not predictor.rate_limit
        data = _summary(predictor, summaries if is_shared else None)
        has_results = recipe.held_out is not None and recipe.source.task != "one_class"
        holes = _holes(predictor, masks, has_results or _sets_masks_on_rows(predictor))
        if options.strategy == "retrain" and _has_real_data(recipe):
            # The SVMs of a mask would hold the rows themselves, so they are trained on made-up ones.
            predictor = Predictor(replace(_without_data(predictor, data, holes), calibrated={}))
        results = predictor.guarantees("save").under(holes) if recipe.calibrated else {}
        if has_results and _sets_masks_on_rows(predictor):
            holes = _in_order([*holes, *grown_masks(results, holes.shape[1])])
        recipes.append(replace(_without_data(predictor, data, holes), held_out=None, calibrated=results))
    return recipes


def for_header(predictor: Predictor, masks: Sequence[Flags] | None) -> Predictor:
    """It keeps its held-out rows, which no header reads."""
    holes = _holes(predictor, masks, _sets_masks_on_rows(predictor))
    recipe = _without_data(predictor, _summary(predictor, None), holes)
    return predictor if recipe is predictor.recipe else Predictor(recipe)


def _has_real_data(recipe: Recipe) -> bool:
    return recipe.data is not None and len(recipe.data.rows) > recipe.history.n_made


def _sets_masks_on_rows(predictor: Predictor) -> bool:
    has_biases = predictor.options.strategy == "rtbe"
    return _has_real_data(predictor.recipe) and (has_biases or predictor.rate_limit is not None)


def _summary(predictor: Predictor, shared: dict[bytes, Data] | None) -> Data | None:
    """Of the rows that the strategy learns from. Outputs that share theirs have no labels in it."""
    data, n_made = predictor.parts.data, predictor.recipe.history.n_made
    if data is None or len(data.rows) == n_made:
        return data
    fewest = CROWD * N_DONORS if predictor.source.is_sparse else FEWEST_ROWS
    if len(data.rows) < fewest:
        raise InputError(
            f"It takes {fewest} rows of data to hide each among the others, and there are {len(data.rows)}, "
            "so the file would give them away. To allow that, pass ",
            KEEP,
            ".",
        )
    if shared is None:
        return _stand_ins(predictor, data)
    if (key := data.rows.tobytes()) not in shared:
        shared[key] = _stand_ins(predictor, data._replace(targets=np.full(len(data.rows), np.nan)))
    return shared[key]


def _stand_ins(predictor: Predictor, data: Data) -> Data:
    n_made, filled = predictor.recipe.history.n_made, predictor.parts.sample.rows
    return stand_ins(data, filled, n_made, predictor.inputs, predictor.source.n_classes > 0)


def _without_data(predictor: Predictor, made: Data | None, holes: Flags) -> Recipe:
    recipe = predictor.recipe
    if not _has_real_data(recipe):
        return recipe
    recipe = replace(
        recipe,
        data=made,
        fitted={name: array for name, array in recipe.fitted.items() if name not in OF_ROWS},
        history=recipe.history._replace(n_made=len(made.rows) if made else 0),
        baseline=None if recipe.baseline is None else without_thin(recipe.baseline),
        stored=_stored(predictor, holes) if _sets_masks_on_rows(predictor) else None,
    )
    return predictor.with_rate_held(recipe)


def _stored(predictor: Predictor, holes: Flags) -> StoredMasks:
    """With no thresholds yet."""
    has_biases = predictor.options.strategy == "rtbe"
    masks, states = [], np.zeros((len(holes), 2 * predictor.source.n_outputs * has_biases))
    for mask, state in zip(holes, states, strict=True):
        masks.append(packed(present := _present(predictor, mask)))
        if has_biases and not present.all():
            state[:] = predictor.engine.mask_state(present)[0]
    return StoredMasks(np.array(masks), states, np.zeros(len(holes)))


def _holes(predictor: Predictor, masks: Sequence[Flags] | None, are_needed: bool) -> Flags:
    """The masks to store, over the leaders."""
    columns, hidden = predictor.inputs.given_columns[leaders(predictor.inputs)], []
    if masks is not None:
        hidden = [~present[columns] for present in masks]
    elif are_needed and (stored := predictor.recipe.stored):
        hidden = list(stored.holes(leaders(predictor.inputs), predictor.inputs))
    elif are_needed:
        hidden = list(_every_mask(columns.tolist(), [group for _, group in predictor.options.groups]))
    if not all(_can_store(predictor, holes) for holes in hidden):
        raise InputError(
            "This model was saved without its rows, and with no results for one of these masks. Save the "
            "original with that one among ",
            Argument("masks"),
            ".",
        )
    return _in_order([columns < 0, columns >= 0, *hidden])


def _can_store(predictor: Predictor, holes: Flags) -> bool:
    if stored := predictor.recipe.stored:
        present = _present(predictor, holes)
        if (stored.present(stored.place(present), predictor.inputs) != present).any():
            return False
    return not predictor.recipe.calibrated or predictor.guarantees("save").can_store(holes)


def _present(predictor: Predictor, holes: Flags) -> Flags:
    """Of the features."""
    return predictor.inputs.present_features(~widened(holes, predictor.inputs))


def _in_order(masks: Sequence[Flags]) -> Flags:
    return np.array(sorted(np.unique(masks, axis=0), key=np.count_nonzero))


def _every_mask(columns: list[int], groups: Sequence[Sequence[int]]) -> Flags:
    alone = sorted(set(columns).difference(*groups))
    if len(groups) + len(alone) > MOST_UNITS:
        raise InputError(
            f"In place of your rows, this model is written with their results under each mask, and it has "
            f"more than {1 << MOST_UNITS:,} masks. Name those that you expect with ",
            Argument("masks"),
            ", or write the rows themselves with ",
            KEEP,
            ". A calibrated risk needs no mask named.",
        )
    units = [np.isin(columns, unit) for unit in [*groups, *([column] for column in alone)]]
    return np.asarray(every_mask(len(units)) @ np.array(units, bool).reshape(len(units), len(columns)))
