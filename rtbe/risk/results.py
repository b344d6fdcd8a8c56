"""What held-out rows showed under some masks, which a file holds in place of those rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np

from .._runtime.types import Array, Flags, Floats, Indices
from ..inputs.sets import MAX_CELLS
from .calibration import N_SHARED, Calibration, checked
from .conformal import Scores, Scoring, demands

USUAL_COVERAGE = 0.9  # a mask grows until enough rows fit it for this
TALLY = "sizes", "values", "kinds", "counts"


def recorded(scoring: Scoring, calibration: Calibration | None, masks: Flags) -> dict[str, Array]:
    """`masks` are true for a hole. The smallest come first, and the last hides everything."""
    ways = (False, True) if calibration and scoring.depends_on_by_class else (False,)
    found = [
        scoring.find(mask.tobytes(), *demands(USUAL_COVERAGE, by_class, int(scoring.class_counts.sum())))
        for by_class in ways
        for mask in masks
    ]
    width = N_SHARED + len(scoring.class_counts)
    arrays = {
        "masks": np.packbits(masks, axis=1),
        "grown": np.packbits([own.holes for own in found], axis=1),
        "corrections": np.array([np.zeros(width) if s.correction is None else s.correction for s in found]),
    } | _tallied("misfit", [(own.misfits, own.classes) for own in found])
    if calibration:
        arrays |= _tallied("risk", [calibration.errors_and_risks(mask)[::-1] for mask in masks])
    return arrays


def grown_masks(arrays: Mapping[str, Array], n_columns: int) -> Flags:
    """Those that rows are reduced to for their sets."""
    return np.unpackbits(arrays["grown"], axis=1, count=n_columns) > 0


class Results:
    """Stands in for Scoring and Calibration. The arrays may come from a damaged file."""

    def __init__(self, arrays: Mapping[str, Array], n_columns: int, n_classes: int) -> None:
        self.class_counts = checked(arrays, "class_counts", "i", (max(n_classes, 1),), 0, MAX_CELLS)
        n_masks, n_scores, n_rows = len(arrays["masks"]), len(arrays["grown"]), int(self.class_counts.sum())
        self._masks, self._grown = (
            np.unpackbits(checked(arrays, name, "u", (n, -(-n_columns // 8))), axis=1, count=n_columns) > 0
            for name, n in (("masks", n_masks), ("grown", n_scores))
        )
        if not n_masks or n_scores not in (n_masks, 2 * n_masks) or not self._masks[-1].all():
            raise ValueError("The masks of the calibration do not fit each other.")
        self._corrections = checked(arrays, "corrections", "f", (n_scores, N_SHARED + len(self.class_counts)))
        self._misfits = _Tally(arrays, "misfit", n_scores, len(self.class_counts), n_rows)
        self._risks = _Tally(arrays, "risk", n_masks, 2, n_rows) if n_classes else None
        self._scores = lru_cache(64)(self._scores_at)

    def find(self, mask: bytes, fewest: int, fewest_of_a_class: int) -> Scores:
        """Those of the smallest mask that hides as much, and that enough rows fit."""
        first = len(self._grown) - len(self._masks) if fewest_of_a_class else 0
        can_have = self.class_counts >= fewest_of_a_class
        for place in np.flatnonzero(self._masks[:, np.frombuffer(mask, bool)].all(axis=1)).tolist():
            counts = np.bincount((scores := self._scores(first + place)).classes, minlength=len(can_have))
            if counts.sum() >= fewest and (counts[can_have] >= fewest_of_a_class).all():
                return scores
        return self._scores(len(self._grown) - 1)

    def errors_and_risks(self, holes: Flags) -> tuple[Flags, Floats]:
        """Those of the smallest mask that hides as much."""
        assert self._risks is not None
        risks, wrong = self._risks[int(self._masks[:, holes].all(axis=1).argmax())]
        return wrong > 0, risks

    def has(self, holes: Flags) -> bool:
        return bool((self._masks == holes).all(axis=1).any())

    def _scores_at(self, place: int) -> Scores:
        correction = self._corrections[place]
        return Scores(self._grown[place], *self._misfits[place], correction if correction.any() else None)


def _tallied(name: str, lists: Sequence[tuple[Floats, Array]]) -> dict[str, Array]:
    """Each list's distinct pairs of a value and a kind, in order, so that none is linked to a row."""
    found = [np.unique(np.column_stack(own), axis=0, return_counts=True) for own in lists]
    pairs, counts = (np.concatenate(parts) for parts in zip(*found, strict=True))
    sizes = np.array([len(own) for own, _ in found], np.int32)
    arrays = sizes, pairs[:, 0], pairs[:, 1].astype(np.int32), counts.astype(np.int32)
    return {f"{name}_{part}": array for part, array in zip(TALLY, arrays, strict=True)}


class _Tally:
    def __init__(self, arrays: Mapping[str, Array], name: str, count: int, n_kinds: int, n_rows: int) -> None:
        self._starts = np.r_[0, checked(arrays, f"{name}_sizes", "i", (count,), 0, n_rows).cumsum()]
        shape = (int(self._starts[-1]),)
        self._values = checked(arrays, f"{name}_values", "f", shape, -2, 1e300)
        self._kinds = checked(arrays, f"{name}_kinds", "i", shape, 0, n_kinds - 1)
        self._counts = checked(arrays, f"{name}_counts", "i", shape, 1, n_rows)
        if not np.diff(np.r_[0, self._counts.cumsum()][self._starts]).max() <= n_rows <= MAX_CELLS:
            raise ValueError("The calibration counts more rows than it had.")

    def __getitem__(self, place: int) -> tuple[Floats, Indices]:
        own = slice(*self._starts[place : place + 2])
        return self._values[own].repeat(self._counts[own]), self._kinds[own].repeat(self._counts[own])
