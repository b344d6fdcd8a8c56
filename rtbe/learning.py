"""`learn`: more rows for a model that is adapted already."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ._runtime.checks import check_count
from ._runtime.errors import Argument, InputError
from ._runtime.progress import progress_bar
from ._runtime.types import Floats
from .inputs._encoder import Encoder
from .inputs.grids import flattened
from .inputs.labels import read_targets, target_columns
from .inputs.rows import NumberRows, Rows
from .inputs.sets import BLOCK_CELLS, Data, moderate_features
from .monitoring.baseline import Baseline
from .recipe import Recipe
from .reference.reservoir import Reservoir

LEAST_MEMORY = 500


def taught(recipes: Sequence[Recipe], X: Any, y: Any, memory: int | None, progress: bool) -> list[Recipe]:
    """For each output, a recipe with these rows among its data, and nothing fitted yet."""
    if memory is not None:
        check_count("memory", memory, LEAST_MEMORY)
    if isinstance(X, Iterator) and y is not None:
        raise TypeError("Where X yields blocks of rows, each brings its own labels, as a pair (X, y).")
    alike: dict[object, list[int]] = {}
    for number, recipe in enumerate(recipes):
        alike.setdefault((recipe.source.inputs, id(recipe.data and recipe.data.rows)), []).append(number)
    pupils = [_Pupil(recipes, numbers, memory or math.inf) for numbers in alike.values()]
    X, y = flattened(X, y)
    blocks = X if isinstance(X, Iterator) else [(X, y)]
    total = None if isinstance(X, Iterator) else len(pupils) * len(pupils[0].read(X))
    with progress_bar(progress, total, "row") as advance:
        for block in blocks:
            is_pair = isinstance(block, tuple) and len(block) == 2
            rows, labels = flattened(*block) if is_pair else flattened(block, None)
            columns = target_columns(labels, len(recipes)) if len(recipes) > 1 else [labels]
            for pupil in pupils:
                for count in pupil.learn(rows, columns):
                    advance(count)
    found = {number: recipe for pupil in pupils for number, recipe in pupil.recipes()}
    if recipes[0].calibrated and not recipes[0].held_out:
        warnings.warn(
            "This model was saved without its held-out rows, so what it learns ends its calibration. "
            "Calibrate the new model again.",
            stacklevel=3,
        )
    return [found[number] for number in range(len(recipes))]


class _Pupil:
    """Outputs that have the same features and the same rows."""

    def __init__(self, recipes: Sequence[Recipe], numbers: list[int], memory: float) -> None:
        self._own = {number: recipes[number] for number in numbers}
        first = self._first = recipes[numbers[0]]
        self._inputs, self._encoder = first.source.inputs, Encoder(first.source.inputs)
        rows = first.data.rows if first.data else np.empty((0, len(self._inputs.features)))
        targets = [own.data.targets if own.data else np.empty(0) for own in self._own.values()]
        self._reservoir = Reservoir(rows, np.column_stack(targets), first.history, memory)
        self._baseline = Baseline(self._inputs, first.baseline, memory)

    def read(self, X: Any) -> Rows:
        return Rows(X, self._inputs, self._encoder)

    def learn(self, X: Any, labels: Sequence[Any]) -> Iterator[int]:
        """Yields how many rows each step took."""
        rows, inputs = self.read(X), self._inputs
        if not len(rows):
            return
        known = {i: self._targets(own, labels[i], len(rows)) for i, own in self._own.items()}
        step = BLOCK_CELLS // max(len(inputs.columns), len(inputs.features), 8) + 1
        for start in range(0, len(rows), step):
            features = moderate_features(
                numbers := rows.numbers(start, start + step), self._encoder, start, "X"
            )
            self._baseline.add(NumberRows(np.ascontiguousarray(numbers)))
            targets = np.column_stack([own[start : start + step] for own in known.values()])
            self._reservoir.add(features, targets.astype(float))
            yield len(features)

    def recipes(self) -> Iterator[tuple[int, Recipe]]:
        reservoir = self._reservoir
        if reservoir.history.n_learned == self._first.history.n_learned:
            raise ValueError("X is empty: it has no rows.")
        for (number, recipe), targets in zip(self._own.items(), reservoir.targets.T, strict=True):
            data = Data(reservoir.rows, targets.copy())
            known = replace(recipe, data=data, history=reservoir.history, baseline=self._baseline.tallies)
            yield number, replace(known, fitted={}, calibrated={}, stored=None)

    @staticmethod
    def _targets(recipe: Recipe, y: Any, n_rows: int) -> Floats:
        source = recipe.source
        if y is not None and source.task != "one_class":
            return read_targets(y, n_rows, source.classes, "X")
        if source.n_classes and recipe.options.false_positive_rate is not None:
            raise InputError(
                Argument("false_positive_rate"), " needs to know which rows are negatives: give y."
            )
        return np.broadcast_to(np.nan, n_rows)
