"""All that an adapted model is built from, which is all that saving or pickling it keeps."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from . import capabilities
from ._runtime.types import Array
from .inputs.sets import Data
from .options import Options
from .reference.reservoir import History
from .risk.held_out import HeldOut
from .risk.stored import StoredMasks
from .scorers.head import Source, is_moderate


@dataclass(frozen=True, eq=False)
class Recipe:
    source: Source
    options: Options
    data: Data | None = None
    fitted: dict[str, Array] = field(default_factory=dict)  # what was learned when adapting
    held_out: HeldOut | None = None
    calibrated: dict[str, Array] = field(default_factory=dict)  # what held-out rows showed, kept or not
    history: History = field(default_factory=History)
    stored: StoredMasks | None = None
    baseline: Array | None = None  # a monitor's tallies of all the rows of data, even those that are gone

    def __post_init__(self) -> None:
        # The compiled code trusts what passes here, and it may have come from a damaged file.
        source, options = self.source, self.options
        capabilities.require(f'strategy="{options.strategy}"', source, options.strategy)
        options.check_against(
            source.inputs.given,
            source.n_classes,
            self.data is not None or self.stored is not None,
            source.task == "one_class",
        )
        source.check_scores(None, options.dtype)
        n_made, n_learned, chance = self.history
        if not (
            0 <= n_made <= (len(self.data.rows) if self.data else 0)
            and n_learned >= 0
            and 1e-30 < chance <= 1
        ):
            raise ValueError("The counts of rows do not fit the data.")
        if self.data is not None:
            self._check_rows(self.data)
        if self.held_out is not None:
            self._check_held_out(self.held_out)
        if self.baseline is not None and self.baseline.shape[1:] != (3,):
            raise ValueError("The tallies of the rows do not fit the model.")
        if self.stored is not None:
            self.stored.check(source, options.strategy == "rtbe")

    def with_options(self, **changes: Any) -> Recipe:
        """For changes that leave what was learned true. Under a rate, the rows to learn from may change.

        A calibration is made again if its rows are kept, and is lost otherwise.
        """
        old, new = self.options, replace(self.options, **changes)
        is_same = (old.strategy, old.false_positive_rate) == (new.strategy, new.false_positive_rate)
        fitted = self.fitted if is_same or old.false_positive_rate is None else {}
        stored = self.stored if is_same else None
        return replace(self, options=new, fitted=fitted, calibrated={}, stored=stored)

    def _check_held_out(self, held_out: HeldOut) -> None:
        inputs, (numbers, terms, targets) = self.source.inputs, held_out
        terms.check(len(numbers), len(inputs.columns) - inputs.n_given)
        known, n_classes = targets[~np.isnan(targets)], self.source.n_classes
        if not (
            targets.ndim == 1
            and numbers.shape == (len(targets), inputs.n_given)
            and numbers.dtype == targets.dtype == np.float64
            and is_moderate(numbers[~np.isnan(numbers)])
            and is_moderate(terms.values)
            and (len(known) or self.source.task == "one_class")
            and (np.isin(known, range(n_classes)).all() if n_classes else is_moderate(known))
        ):
            raise ValueError("The held-out rows or their labels do not fit the model, or hold a huge value.")

    def _check_rows(self, data: Data) -> None:
        source, (rows, targets) = self.source, data
        present = np.where(np.isnan(rows), 0, rows)
        known, lacks_label = targets[~np.isnan(targets)], np.isnan(targets.ravel()[self.history.n_made :])
        if not (
            targets.ndim == 1
            and len(targets)
            and rows.shape == (len(targets), len(source.inputs.features))
            and all(part.dtype == np.float64 and is_moderate(part) for part in (present, known))
            and (not source.n_classes or np.isin(known, range(source.n_classes)).all())
            and (self.options.false_positive_rate is None or lacks_label.all() or not lacks_label.any())
        ):
            raise ValueError("The rows or labels of data do not fit the model.")
        source.check_scores(present, self.options.dtype)


class Recipes(NamedTuple):
    """Of a model with several outputs."""

    outputs: list[Recipe]
    is_multilabel: bool
