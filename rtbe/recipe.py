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

    def __post_init__(self) -> None:
        # The compiled code trusts what passes here, and it may have come from a damaged file.
        source, options = self.source, self.options
        capabilities.require(f'strategy="{options.strategy}"', source, options.strategy)
        options.check_against(
            source.inputs.given,
            source.n_classes,
            self.data is not None and not self.history.n_made,  # a rate needs real rows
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
            self._check_held_out(*self.held_out)

    def with_options(self, **changes: Any) -> Recipe:
        """For changes that leave what was learned true. Under a rate, the rows to learn from may change.

        A calibration is made again if its rows are kept, and is lost otherwise.
        """
        fitted = self.fitted if self.options.false_positive_rate is None else {}
        return replace(self, options=replace(self.options, **changes), fitted=fitted, calibrated={})

    def _check_held_out(self, numbers: Array, targets: Array) -> None:
        known, n_classes = targets[~np.isnan(targets)], self.source.n_classes
        if not (
            targets.ndim == 1
            and numbers.shape == (len(targets), len(self.source.inputs.columns))
            and numbers.dtype == targets.dtype == np.float64
            and is_moderate(numbers[~np.isnan(numbers)])
            and (len(known) or self.source.task == "one_class")
            and (np.isin(known, range(n_classes)).all() if n_classes else is_moderate(known))
        ):
            raise ValueError("The held-out rows or their labels do not fit the model, or hold a huge value.")

    def _check_rows(self, data: Data) -> None:
        source, (rows, targets) = self.source, data
        present = np.where(np.isnan(rows), 0, rows)
        known = targets[~np.isnan(targets)]
        if not (
            targets.ndim == 1
            and len(targets)
            and rows.shape == (len(targets), len(source.inputs.features))
            and all(part.dtype == np.float64 and is_moderate(part) for part in (present, known))
            and (not source.n_classes or np.isin(known, range(source.n_classes)).all())
            and (self.options.false_positive_rate is None or len(known) in (0, len(targets)))
        ):
            raise ValueError("The rows or labels of data do not fit the model.")
        source.check_scores(present, self.options.dtype)


class Recipes(NamedTuple):
    """Of a model with several outputs."""

    outputs: list[Recipe]
    is_multilabel: bool
