"""What strategies are built from. Each part is made when it is first asked for."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from .._runtime.types import Array, Floats
from ..scorers._decision import Decision
from ..scorers._kernel import Kernel
from ..scorers._scorer import Scorer
from ..scorers.head import Source
from ..scorers.machine import Machine
from . import slopes
from .reference import Data, LossTerms, Reference, classifier_terms, make_reference, value_terms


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
        if "slope" not in self.fitted:
            slope = self.source.known_slope or slopes.default_slope(self.source.n_classes, self.hinge)
            self.fitted["slope"] = np.array(slope)
        return Decision(self.source, self._number("slope"))

    @cached_property
    def hinge(self) -> float:
        if "hinge" not in self.fitted:
            self.fitted["hinge"] = np.array(slopes.hinge_loss(self.source, self.scorer, self.reference))
        return self._number("hinge")

    @cached_property
    def reference(self) -> Reference:
        return make_reference(self.source, self.scorer, self.data, self.priors)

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
        has_targets = self.data is not None and self.source.scheme == "regression"
        return value_terms(self.data.targets if self.data and has_targets else self.complete_values)

    @property
    def machine(self) -> Machine:
        """For what the catalogue allows only under a kernel."""
        return cast("Machine", self.source.machine)

    @property
    def kernel(self) -> Kernel:
        return cast("Kernel", self.scorer)

    def _number(self, name: str) -> float:
        value = self.fitted[name]
        if value.shape != () or not 0 <= value <= 1e6:
            raise ValueError(f"The fitted {name} is not one moderate number.")
        return float(value)
