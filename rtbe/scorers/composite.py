"""A model made of several: maps that mix features in front of one, or the members of an ensemble.

A row's features start a *tape*. Each *stage* reads some of the values on it, each scaled and clipped as a
feature is, and appends its own. The last stage writes the scores. So all members see one completion of a row.

=============  ================================================================================
action         what it writes
=============  ================================================================================
scores         the scores of one of `parts`
map            ``matrix @ values + offsets``
decisions      from a part's scores: its decision_function,
probabilities  its probabilities,
margins        each class's worst pairwise score,
label          or 1 for the class that it gives and 0 for the others
l1, l2, max    the values divided by that norm
log_odds       from probabilities, the scores whose softmax they are
elected        from members' labels, 1 for the first class with the most votes. `matrix` has a weight for
               each value, and they are added in turn in float64, since that rounding settles near ties.
won_by         from votes and then margins, the scores nearest to the margins that give the vote's label
=============  ================================================================================
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np

from .._runtime.checks import exactly
from .._runtime.lazy import cached_property
from .._runtime.types import Floats, Indices
from ._circuit import Affine, Circuit, Step
from ._decision import Decision
from ._scorer import Scorer
from .head import Adjustment, OwnMethods, Source, Stored, check_array, is_moderate, native, require

NORMS = {"l1": 1, "l2": 2, "max": np.inf}
OF_SCORES = ("decisions", "probabilities", "margins", "label")
MAX_TAPE = 1 << 23


class Stage(NamedTuple):
    action: str
    reads: Indices  # places on the tape
    scaling: Floats  # a row each for their shifts, scales, lowest and highest values
    part: int = -1
    matrix: Floats = np.empty((0, 1))  # of a map, with the offsets as its last column


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Composite(Source):
    scorer_kind = "composite"
    saved_settings = (("decisions_stage", int), ("probabilities_stage", int))
    parts: tuple[Source, ...]  # each takes what its stage reads; their `inputs` only give the width
    stages: tuple[Stage, ...]
    # The stages that write decision_function and predict_proba, where the scores do not give them.
    decisions_stage: int = -1
    probabilities_stage: int = -1

    def __post_init__(self) -> None:
        super().__post_init__()
        filled = len(self.inputs.features)
        for stage, width in zip(self.stages, self.widths, strict=True):
            check_array("reads", stage.reads, np.intp, (len(stage.reads),))
            require(
                ((stage.reads >= 0) & (stage.reads < filled)).all(), "a stage reads what none has written"
            )
            require(stage.scaling.shape == (4, len(stage.reads)), "a stage's scaling does not fit it")
            check_array("scaling", stage.scaling[:2], np.float64, (2, len(stage.reads)))
            filled += width
        require(filled <= MAX_TAPE, f"its stages write more than the limit of {MAX_TAPE:,} values")
        require(self.widths[-1:] == [self.n_outputs], "its last stage does not write its scores")
        for shown, width in (
            (self.decisions_stage, self.n_decisions),
            (self.probabilities_stage, self.n_classes),
        ):
            require(shown == -1 or self.widths[shown : shown + 1] == [width], "it shows no such stage")
        require(self.stages[-1].action == "scores", "it does not end in a model")
        scored = [stage.part for stage in self.stages if stage.action == "scores"]
        require(sorted(scored) == list(range(len(self.parts))), "a part is not scored once")

    def __repr__(self) -> str:
        parts = [repr(part)[1:-1] for part in self.parts]
        if len(parts) == 1:
            return f"<{parts[0]}, made from {len(self.inputs.features)}>"
        return f"<model of several parts, the first of which is a {parts[0]}>"

    def stored(self) -> Stored:
        stages = self.stages
        listed = [[stage.action, stage.part, len(stage.reads), len(stage.matrix)] for stage in stages]
        arrays = {
            "reads": np.concatenate([stage.reads for stage in stages]),
            "scaling": np.hstack([stage.scaling for stage in stages]),
            "matrices": np.concatenate([stage.matrix.ravel() for stage in stages]),
        }
        return Stored(super().stored().settings | {"stages": listed}, arrays, parts=self.parts)

    @classmethod
    def restored(cls, stored: Stored, **fields: Any) -> Self:
        arrays, stages, first_read, first_value = stored.arrays, [], 0, 0
        for action, part, n_reads, n_rows in stored.settings["stages"]:
            reads, size = slice(first_read, first_read + n_reads), n_rows * (n_reads + 1)
            matrix = arrays["matrices"][first_value : first_value + size].reshape(n_rows, n_reads + 1)
            taps = native(arrays["reads"][reads], np.intp), arrays["scaling"][:, reads]
            stages.append(Stage(exactly(str, action), *taps, exactly(int, part), matrix))
            first_read, first_value = reads.stop, first_value + size
        return super().restored(stored, parts=stored.parts, stages=tuple(stages), **fields)

    @cached_property
    def widths(self) -> list[int]:
        return [
            stage_width(stage.action, len(stage.reads), self._part(stage), stage.matrix)
            for stage in self.stages
        ]

    def make_scorer(self, dtype: str) -> Circuit:
        return self._circuit(len(self.stages) - 1, dtype)

    def has_maps_of(self, other: Composite) -> bool:
        """Whether each is one model behind the very same maps and norms."""
        if not (self.is_smooth and other.is_smooth and len(self.stages) == len(other.stages)):
            return False
        pairs: Any = zip(chain(*self.stages), chain(*other.stages), strict=True)
        return all(np.array_equal(*pair) for pair in pairs)

    def ending_in(self, end: Scorer, dtype: str) -> Circuit:
        """Its scorer, with another in the place of its last part."""
        steps = [
            *self._make_steps(len(self.stages) - 2, dtype),
            Step(self.stages[-1], end.n_outputs, end, None),
        ]
        return Circuit(len(self.inputs.features), steps, end.rounding)

    def check_scores(self, rows: Floats | None, dtype: str) -> None:
        for part in self.parts:
            part.check_scores(None, dtype)
        if rows is not None:
            largest = rows[np.argsort(abs(rows).max(axis=1, initial=0))[-16:]]
            require(is_moderate(self.make_scorer(dtype).scores(largest)), "its scores on its rows overflow")

    def score_bounds(self, rows: Floats | None = None) -> Floats:
        return np.full(self.n_outputs, max(part.score_bounds().max() for part in self.parts))

    @cached_property
    def own_methods(self) -> OwnMethods | None:
        shown = self.decisions_stage, self.probabilities_stage
        methods = [None if last < 0 else self._circuit(last, "float64").scores for last in shown]
        return OwnMethods(None, *methods) if any(methods) else None

    @property
    def known_slope(self) -> float | None:
        return self.parts[self.stages[-1].part].known_slope or super().known_slope

    @property
    def is_sparse(self) -> bool:
        return super().is_sparse or any(part.is_sparse for part in self.parts)

    @property
    def is_smooth(self) -> bool:
        """One model behind maps and norms. An ensemble's votes and curves are not."""
        return all(stage.action in ("map", *NORMS) for stage in self.stages[:-1]) and self.parts[0].is_smooth

    def gradients(self, rows: Floats, readouts: Floats) -> Floats:
        reads, starts = self._walk(rows, len(self.stages) - 1)[0], np.cumsum([rows.shape[1], *self.widths])
        slopes = np.zeros((len(rows), starts[-1]))
        slopes[:, starts[-2] :] = readouts
        for i, stage in reversed(list(enumerate(self.stages))):
            after, values, (_, scales, lows, highs) = (
                slopes[:, starts[i] : starts[i + 1]],
                reads[i],
                stage.scaling,
            )
            if stage.action in NORMS:
                before = _through_norm(values, after, stage.action)
            else:
                before = (
                    after @ stage.matrix[:, :-1] if stage.part < 0 else self.parts[0].gradients(values, after)
                )
            np.add.at(slopes.T, stage.reads, (before * scales * ((lows < values) & (values < highs))).T)
        return slopes[:, : rows.shape[1]]

    @property
    def knows_rows_by_heart(self) -> bool:
        return any(part.knows_rows_by_heart for part in self.parts)

    @property
    def n_machines(self) -> int:
        return len(self.parts)

    def adjusted_scores(self, rows: Floats, adjustment: Adjustment) -> Floats:
        return self._walk(rows, len(self.stages), adjustment)[1]

    def _walk(
        self, rows: Floats, n_stages: int, adjustment: Adjustment | None = None
    ) -> tuple[list[Floats], Floats]:
        """Run so many stages. Returns what each and the next one read, and what the last has written."""
        filled, reads, written = rows.shape[1], [], rows
        tape = np.empty((len(rows), filled + sum(self.widths)))
        tape[:, :filled] = rows
        for stage, step in zip(self.stages, self._make_steps(n_stages, "float64"), strict=False):
            shifts, scales, lows, highs = stage.scaling
            reads.append(values := ((tape[:, stage.reads] - shifts) * scales).clip(lows, highs))
            if len(reads) > n_stages:
                break
            written = step.apply(values)
            if adjustment and stage.action == "scores" and (machine := self.parts[stage.part].machine):
                written += adjustment(machine, values)
            tape[:, filled : (filled := filled + written.shape[1])] = written
        return reads, written

    def _part(self, stage: Stage) -> Source | None:
        require(-1 <= stage.part < len(self.parts), "a stage has no such part")
        return self.parts[stage.part] if stage.part >= 0 else None

    def _circuit(self, last: int, dtype: str) -> Circuit:
        relative = 1e-12 if dtype == "float64" else 2.5e-7
        steps = self._make_steps(last, dtype)
        return Circuit(len(self.inputs.features), steps, relative * self.score_bounds())

    def _make_steps(self, last: int, dtype: str) -> list[Step]:
        steps = []
        for stage, width in zip(self.stages[: last + 1], self.widths, strict=False):
            scorer = self.parts[stage.part].make_scorer(dtype) if stage.action == "scores" else None
            if stage.action == "map":
                scorer = Affine(stage.matrix[:, :-1], stage.matrix[:, -1], np.zeros(width))
            decision = Decision(self.parts[stage.part], 1.0) if stage.action in OF_SCORES else None
            steps.append(Step(stage, width, scorer, decision))
        return steps


def lengths(rows: Floats, norm: str) -> Floats:
    """As a column; 1 for a row of zeros."""
    found = np.linalg.norm(rows, NORMS[norm], axis=1, keepdims=True)
    return np.where(found == 0, 1, found)


def _through_norm(rows: Floats, slopes: Floats, norm: str) -> Floats:
    """From the gradient by the normalised rows, that by the rows."""
    units = rows / (length := lengths(rows, norm))
    growth = units if norm == "l2" else np.sign(units) * (norm == "l1" or abs(units) == 1)  # of the length
    return np.asarray((slopes - growth * (slopes * units).sum(axis=1, keepdims=True)) / length)


def stage_width(action: str, n_reads: int, part: Source | None, matrix: Floats) -> int:
    """How many values a stage writes. The compiled code trusts what passes here."""
    takes, writes = -1, 0
    if action in NORMS:
        takes = writes = n_reads
    elif action == "map":
        check_array("matrix", matrix, np.float64, (len(matrix), n_reads + 1))
        takes, writes = n_reads, len(matrix)
    elif action in ("log_odds", "won_by"):
        n_classes = n_reads // 2 if action == "won_by" else n_reads
        takes, writes = n_classes * (1 + (action == "won_by")), n_classes - (n_classes <= 2)
    elif part and part.n_classes and action == "elected":
        check_array("matrix", matrix, np.float64, (1, n_reads + 1))
        takes, writes = n_reads - n_reads % part.n_classes, part.n_classes
    elif part and action == "scores":
        takes, writes = len(part.inputs.features), part.n_outputs
    elif part and action in OF_SCORES:
        takes, writes = part.n_outputs, part.n_decisions if action == "decisions" else part.n_classes
    require(takes == n_reads and writes > 0, f"a stage {action!r:.30} does not fit what it reads")
    return writes
