"""Several outputs with the same features, side by side: one source of all their scores, and of no classes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._runtime.lazy import cached_property
from .._runtime.types import Floats
from ._callback import Callback
from ._circuit import Affine
from ._scorer import Scorer
from .black_box import BlackBox, Domain
from .composite import Composite
from .head import Source
from .linear import Linear


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Stack(Source):
    """It is made whenever it is needed, and never saved."""

    members: tuple[Source, ...]

    @classmethod
    def of(cls, members: Sequence[Source]) -> Stack:
        none, inputs = np.empty(0), members[0].inputs
        return cls(
            members=tuple(members), inputs=inputs, scheme="regression", classes=none, class_weights=none
        )

    @cached_property
    def n_outputs(self) -> int:
        return sum(member.n_outputs for member in self.members)

    @property
    def is_sparse(self) -> bool:
        return self.members[0].is_sparse

    @cached_property
    def weights(self) -> Floats | None:
        """If all its members are linear."""
        linear = [member.weights for member in self.members if isinstance(member, Linear)]
        return np.vstack(linear) if len(linear) == len(self.members) else None

    def own_means(self, count: int) -> Floats | None:
        return self.members[0].own_means(count)

    def make_scorer(self, dtype: str) -> Scorer:
        if (fused := self.fused_scorer(dtype)) is not None:
            return fused
        first, scorers = self.members[0], [member.make_scorer(dtype) for member in self.members]
        domains = first.domains if isinstance(first, BlackBox) else (Domain(),) * len(self.inputs.features)
        return Callback(
            lambda rows: np.hstack([own.scores(rows) for own in scorers]), self.n_outputs, domains
        )

    def fused_scorer(self, dtype: str) -> Scorer | None:
        """One that gives all the scores for little more than the work of one member, if there is such."""
        first = self.members[0]
        if self.weights is not None:
            biases = np.concatenate([member.biases for member in self.members if isinstance(member, Linear)])
            return Affine(self.weights, biases, np.zeros(self.n_outputs))
        if isinstance(first, BlackBox) and first.whole is not None:
            targets = [m.target for m in self.members if isinstance(m, BlackBox) and m.whole is first.whole]
            if len(targets) == len(self.members):
                whole = replace(first, estimator=first.whole)
                return Callback(lambda rows: whole.scores(rows)[:, targets], len(targets), first.domains)
        if isinstance(first, Composite):
            ends = [m.parts[0] for m in self.members if isinstance(m, Composite) and m.has_maps_of(first)]
            if len(ends) == len(self.members) and (end := Stack.of(ends).fused_scorer(dtype)) is not None:
                return first.ending_in(end, dtype)
        return None
