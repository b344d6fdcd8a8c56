"""What strategies are built from. Each part is made when it is first asked for."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

import numpy as np

from .._runtime.lazy import cached_property
from .._runtime.types import Array, Floats, Indices
from ..scorers._decision import Decision
from ..scorers._kernel import Kernel
from ..scorers._scorer import Scorer
from ..scorers.head import Source
from ..scorers.machine import Machine
from .conditional.imputation import imputed
from .population import MAX_SCORES, Population, class_offsets, margins, matched_slope
from .reference import Data, LossTerms, Reference, classifier_terms, make_reference, value_terms

SLOPE_ROWS = 2048


@dataclass(frozen=True, eq=False, kw_only=True)
class Parts:
    """Whatever is learned goes into `fitted`, which a saved file holds, so that loading learns nothing.

    `full_scores` are the loss terms' scores under a model of which this one has lost some directions.
    """

    source: Source
    data: Data | None
    fitted: dict[str, Array]
    loss: str = "zero_one"
    priors: Floats | None = None
    dtype: str = "float64"
    cache_bytes: int = 0
    full_scores: Floats | None = None

    @cached_property
    def scorer(self) -> Scorer:
        return self.source.make_scorer(self.dtype)

    @cached_property
    def decision(self) -> Decision:
        source = self.source
        slope = self.learned("slope", (), self._slope)
        offsets = self.learned(
            "offsets", (source.n_classes,), lambda: class_offsets(source) * (not source.known_slope), -1e6
        )
        return Decision(source, max(float(slope), 1e-6), offsets)

    @cached_property
    def population(self) -> Population:
        return Population(self.machine)

    @cached_property
    def shares(self) -> Floats:
        """The classes' real shares: those given, else those of the data, else those that the model shows."""
        return self.learned("shares", (self.source.n_classes,), self._shares)

    @cached_property
    def reference(self) -> Reference:
        source, data = self.source, self.data
        if data is None:
            if not source.machine:
                raise ValueError("A model with no rows of its own needs data.")
            rows, classes = source.machine.support_vectors, source.machine.support_classes
        else:
            classes = np.zeros(len(data.rows), np.intp)
            if source.n_classes and data.is_labelled:
                classes = data.targets.astype(np.intp)
            rows, holes = data.rows, np.isnan(data.rows)
            if n_holes := int(holes.sum()):
                rows = rows.copy()
                rows[holes] = self.learned("fills", (n_holes,), lambda: self._fills(classes), -1e120, 1e120)
            if source.n_classes and not data.is_labelled:
                last = source.n_classes - 1
                classes = self.learned("labels", (len(rows),), lambda: self._labels(rows), 0, last).astype(
                    np.intp
                )
        return make_reference(source, rows, classes, self.priors, is_support=data is None)

    @cached_property
    def complete_values(self) -> Floats:
        """A regression or one-class model's own scores on the reference rows."""
        if self.source.n_classes:
            return np.empty(0)
        if self.full_scores is not None:
            return self.full_scores + self.machine.biases
        return self.scorer.scores(self.reference.rows)[:, 0]

    @cached_property
    def terms(self) -> LossTerms:
        if self.source.n_classes:
            return classifier_terms(self.source, self.reference)
        has_targets = self.data is not None and self.data.is_labelled and self.source.scheme == "regression"
        return value_terms(self.data.targets if self.data and has_targets else self.complete_values)

    @property
    def has_stand_ins(self) -> bool:
        """Whether the reference rows were made up."""
        return self.data is not None and self.data.rows is self.source.stand_ins

    @property
    def machine(self) -> Machine:
        """For what the catalogue allows only under a kernel."""
        return cast("Machine", self.source.machine)

    @property
    def kernel(self) -> Kernel:
        return cast("Kernel", self.scorer)

    def learned(
        self,
        name: str,
        shape: tuple[int, ...],
        learn: Callable[[], Array | float] | None = None,
        low: float = 0,
        high: float = 1e100,
    ) -> Floats:
        """What a saved file held under this name, which may be damaged; else what `learn` gives."""
        if name not in self.fitted and learn:
            with np.errstate(all="ignore"):
                self.fitted[name] = np.array(learn(), float)
        value = self.fitted.get(name)
        if (
            value is None
            or value.dtype != float
            or value.shape != shape
            or not np.all((low <= value) & (value <= high))
        ):
            raise ValueError(f"The fitted array {name!r} does not fit the model.")
        return value

    def _slope(self) -> float:
        source = self.source
        if source.known_slope or source.n_classes < 2:
            return source.known_slope or 1.0
        if source.machine:
            return self.population.slope
        rows, classes = self.reference.rows, self.reference.classes
        sample = np.random.default_rng(0).permutation(len(rows))[
            : min(SLOPE_ROWS, MAX_SCORES // source.n_outputs)
        ]
        found = margins(source, self.scorer.scores(rows[sample]))
        n_wrong = int(np.sum(found.argmax(axis=1) != classes[sample]))
        return matched_slope(source, found, np.ones(len(sample)), n_wrong)

    def _shares(self) -> Floats:
        if self.priors is not None:
            return self.priors
        if self.data is None:
            return self.population.shares
        counts = np.maximum(np.bincount(self.reference.classes, minlength=self.source.n_classes), 0.5)
        return np.asarray(counts / counts.sum())

    def _fills(self, classes: Indices) -> Floats:
        rows, machine = cast("Data", self.data).rows, self.source.machine
        spare = (
            machine.support_vectors
            if machine and len(machine.support_vectors)
            else self.source.origin[np.newaxis]
        )
        holes = np.isnan(rows)
        return self.scorer.snapped(imputed(rows, classes, self.source.inputs, spare), holes)[holes]

    def _labels(self, rows: Floats) -> Indices:
        """Drawn from the source's probabilities: its own labels would hide how the classes overlap."""
        source, rng = self.source, np.random.default_rng(0)
        labels = []
        for some in np.array_split(rows, len(rows) * source.n_outputs // MAX_SCORES + 1):
            logits = margins(source, self.scorer.scores(some))
            if source.machine or source.known_slope:
                logits = self.decision.slope * logits + self.fitted["offsets"] + rng.gumbel(size=logits.shape)
            labels.append(logits.argmax(axis=1))
        return np.concatenate(labels)
