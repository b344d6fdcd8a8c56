"""What held-out rows let a model promise: sets, intervals and a limit on the risk."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence

import numpy as np

from .._core import Engine
from .._runtime.checks import check_share
from .._runtime.errors import Argument, InputError
from .._runtime.types import Array, Flags, Floats
from ..inputs.schema import abridged
from ..scorers.head import Source
from . import anchors
from ._correction import Correction
from .calibration import FLOOR, N_SHARED, Calibration, checked
from .conformal import Conformal, Scoring, rows_needed
from .held_out import HeldOut, leaders
from .results import Results, recorded
from .selection import certified_threshold
from .stored import StoredMasks


class Guarantees:
    """From now on the engine's probabilities are corrected.

    `saved` is what was worked out before, if anything was. Without `held_out` it has results for some masks.
    """

    def __init__(
        self,
        engine: Engine,
        held_out: HeldOut | None,
        saved: Mapping[str, Array],
        source: Source,
        groups: Sequence[Sequence[int]],
        cache_bytes: int,
        stored: StoredMasks | None,
    ) -> None:
        self._source, self.arrays, inputs, n_classes = source, dict(saved), source.inputs, source.n_classes
        self._scoring: Scoring | Results
        self._calibration: Calibration | None = None
        columns = leaders(inputs)
        if held_out:
            self._scoring = Scoring(engine, inputs, rows := held_out.labelled(), n_classes, cache_bytes)
            self.arrays["class_counts"] = self._scoring.class_counts
            self.arrays["n_rows"] = np.array([len(held_out.targets), rows.holes(inputs).any(axis=1).sum()])
        else:
            self._scoring = Results(saved, len(columns), n_classes)
        self.n_rows, self._n_with_holes = checked(self.arrays, "n_rows", "i", (2,), 0, 1e12).tolist()
        self.conformal = Conformal(engine, inputs, self._scoring.class_counts, self._scoring.find)
        if not n_classes:
            return
        covers = stored.holes(columns, inputs) if stored else np.zeros((0, len(columns)), bool)
        if held_out and "anchors" not in saved:
            self.arrays["anchors"], self.arrays["worth"], _ = anchors.chosen(
                engine, rows, inputs, groups, covers
            )
        count = max(len(self.arrays["anchors"]), 1)
        own = anchors.Anchors(
            checked(self.arrays, "anchors", "b", (count, len(columns))),
            checked(self.arrays, "worth", "f", columns.shape, 0, 1),
            covers,
        )
        if held_out:
            self._calibration = Calibration(engine, rows, inputs, own)
            if "anchors" not in saved:
                self.arrays["parameters"] = self._calibration.parameters()
        parameters = checked(self.arrays, "parameters", "f", (count, N_SHARED + n_classes))
        engine.correct_by(Correction(engine.encoder, columns, own, parameters, FLOOR))

    def under(self, masks: Flags) -> dict[str, Array]:
        """The arrays that do without the held-out rows, for these holes."""
        if isinstance(self._scoring, Scoring):
            return self.arrays | recorded(self._scoring, self._calibration, masks)
        return self.arrays

    def can_store(self, holes: Flags) -> bool:
        return isinstance(self._scoring, Scoring) or self._scoring.has(holes)

    def check_coverage(self, coverage: float, by_class: bool = False) -> None:
        """Warn if the answers will be the safe ones that say nothing."""
        check_share("coverage", coverage)
        needed, counts = rows_needed(coverage), self.conformal.class_counts
        if by_class and (counts < needed).any():
            rare = abridged(self._source.classes[counts < needed].tolist())
            problem = f" of each class, and there are fewer of {rare}. Those are in every set"
        elif counts.sum() < needed:
            safe = "Every set has every class" if self._source.n_classes else "Every interval is infinite"
            problem = f", and there are {counts.sum():,}. {safe}"
        else:
            return
        warnings.warn(
            f"Coverage {coverage:g} takes at least {needed:,} held-out rows{problem}.", stacklevel=4
        )

    def risk_limit(self, error_rate: float, confidence: float, present: Flags | None) -> float:
        check_share("error_rate", error_rate)
        check_share("confidence", confidence)
        if present is None and not self._n_with_holes:
            raise InputError(
                "The held-out rows have no holes, so their limit would be too generous for rows that do. "
                "Pass the rows' mask as ",
                Argument("present"),
                ".",
            )
        columns = leaders(self._source.inputs)
        holes = np.zeros(len(columns), bool) if present is None else ~present[columns]
        judge = self._scoring if isinstance(self._scoring, Results) else self._calibration
        assert judge is not None
        wrong, risks = judge.errors_and_risks(holes)
        return certified_threshold(wrong, risks, error_rate, confidence)


def targets_from_answers(engine: Engine, rows: HeldOut, source: Source) -> Floats:
    """Without labels, a complete row's own answer is the right one. A row with holes has none."""
    inputs, targets = source.inputs, np.full(len(rows.targets), np.nan)
    if source.task == "one_class":
        return targets
    if not (is_complete := rows.are_complete(inputs)).any():
        raise ValueError(
            "Without y, a row is judged by the model's answer when it is complete, but every row of X has "
            "holes. Pass y, or complete rows."
        )
    complete = rows.only(is_complete)
    targets[is_complete] = (
        complete.answers(engine, inputs, None)[0]
        if source.n_classes
        else complete.values(engine, inputs, None)
    )
    return targets
