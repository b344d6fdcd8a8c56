"""What held-out rows let a model promise: sets, intervals and a limit on the risk."""

from __future__ import annotations

import warnings

import numpy as np

from .._core import Engine
from .._runtime.checks import check_share
from .._runtime.types import Flags, Floats
from ..inputs.schema import abridged
from ..scorers.head import Source
from .calibration import Calibration
from .conformal import Conformal, rows_needed
from .held_out import HeldOut
from .selection import certified_threshold


class Guarantees:
    """From now on the engine's probabilities are corrected. Half of `cache_bytes` goes to that."""

    def __init__(self, engine: Engine, held_out: HeldOut, source: Source, cache_bytes: int) -> None:
        self._source = source
        self.conformal = Conformal(engine, held_out, source.n_classes, cache_bytes // 2)
        self._calibration = Calibration(engine, held_out)
        if source.n_classes:
            engine.correct_by(self._calibration.corrector(source.n_classes, cache_bytes // 2))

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
            f"Coverage {coverage:g} takes at least {needed:,} held-out rows{problem}.", stacklevel=3
        )

    def risk_limit(self, error_rate: float, confidence: float, present: Flags | None) -> float:
        check_share("error_rate", error_rate)
        holes = np.zeros(len(self._source.inputs.columns), bool) if present is None else ~present
        wrong, risks = self._calibration.errors_and_risks(holes & self._source.inputs.used)
        return certified_threshold(wrong, risks, error_rate, confidence)


def targets_from_answers(engine: Engine, numbers: Floats, source: Source) -> Floats:
    """Without labels, a complete row's own answer is the right one. A row with holes has none."""
    targets, is_complete = np.full(len(numbers), np.nan), ~np.isnan(numbers).any(axis=1)
    if source.task == "one_class":
        return targets
    if not is_complete.any():
        raise ValueError(
            "Without y, a row is judged by the model's answer when it is complete, but every row of X has "
            "holes. Pass y, or complete rows."
        )
    labels, scores, _, _ = engine.answer(numbers[is_complete], 0, bytearray(1), decisions=True)
    targets[is_complete] = labels if source.n_classes else scores[:, 0]
    return targets
