"""All that an adapted model is built from, which is all that saving or pickling it keeps."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from . import capabilities
from ._runtime.types import Array
from .inputs.sets import Data
from .options import Options
from .risk.held_out import HeldOut
from .scorers.head import Source, is_moderate


@dataclass(frozen=True, eq=False)
class Recipe:
    source: Source
    options: Options
    data: Data | None = None
    fitted: dict[str, Array] = field(default_factory=dict)  # what was learned when adapting
    held_out: HeldOut | None = None

    def __post_init__(self) -> None:
        # The compiled code trusts what passes here, and it may have come from a damaged file.
        source, options = self.source, self.options
        capabilities.require(f'strategy="{options.strategy}"', source, options.strategy)
        options.check_against(
            source.inputs.given,
            source.n_classes,
            self.data is not None,
            source.task == "one_class",
        )
        source.check_scores(None, options.dtype)
        if self.data is not None:
            self._check_rows(self.data)
        if self.held_out is not None:
            self._check_held_out(*self.held_out)

    def with_options(self, **changes: Any) -> Recipe:
        """For changes that leave what was learned true. Under a rate, the rows to learn from may change."""
        fitted = self.fitted if self.options.false_positive_rate is None else {}
        return replace(self, options=replace(self.options, **changes), fitted=fitted)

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
        if targets.dtype == np.float64 and not data.is_labelled:
            targets = np.zeros(targets.shape)
        if not (
            targets.ndim == 1
            and rows.shape == (len(targets), len(source.inputs.features))
            and all(part.dtype == np.float64 and is_moderate(part) for part in (present, targets))
            and (
                not source.n_classes
                or not data.is_labelled
                or np.array_equal(np.unique(targets), np.arange(source.n_classes))
            )
        ):
            raise ValueError("The rows or labels of data do not fit the model.")
        source.check_scores(present, self.options.dtype)


class Recipes(NamedTuple):
    """Of a model with several outputs."""

    outputs: list[Recipe]
    is_multilabel: bool
