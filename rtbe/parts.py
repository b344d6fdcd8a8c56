"""What strategies are built from. Each part is made when it is first asked for."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from types import MappingProxyType
from typing import cast

import numpy as np

from ._runtime.lazy import cached_property
from ._runtime.types import Array, Floats
from .bias.sample import LossTerms, Sample, classifier_terms, feature_means, make_sample, value_terms
from .completion import method
from .completion._completer import Completer
from .completion.imputation import imputed
from .completion.measures import Weights
from .completion.shared import SharedFitting
from .inputs.sets import Data, mean_filled
from .reference.knowledge import Knowledge
from .reference.picture import Reference
from .reference.pooled import Pooled
from .scorers._decision import Decision
from .scorers._kernel import Kernel
from .scorers._scorer import Scorer
from .scorers.head import Source
from .scorers.machine import Machine
from .scorers.stack import Stack

SAMPLE_ROWS = 512  # that are taken from the reference, where there are neither data nor support vectors


@dataclass(frozen=True, eq=False, kw_only=True)
class Parts:
    """Whatever is learned goes into `fitted`, which a saved file holds, so that loading learns nothing.

    `saved` is what was learned before, and `shared_completer` what another output has already made of it.
    `full_scores` are the loss terms' scores under a model of which this one has lost some directions.
    """

    source: Source
    data: Data | None
    saved: Mapping[str, Array] = field(default_factory=dict)
    shared_completer: Completer | None = None
    loss: str = "zero_one"
    given_shares: Floats | None = None
    dtype: str = "float64"
    cache_bytes: int = 0
    full_scores: Floats | None = None
    _learned: dict[str, Array] = field(default_factory=dict)  # a copy that `replace` makes adds to the same

    @property
    def fitted(self) -> Mapping[str, Array]:
        return MappingProxyType({**self.saved, **self._learned})

    @cached_property
    def scorer(self) -> Scorer:
        return self.source.make_scorer(self.dtype)

    @cached_property
    def knowledge(self) -> Knowledge:
        return Knowledge(self.source, self.data, self.imputed)

    @cached_property
    def decision(self) -> Decision:
        source = self.source
        slope = self.learned("slope", (), lambda: self.knowledge.slope)
        offsets = self.learned("offsets", (source.n_classes,), lambda: source.offsets, -1e6)
        return Decision(source, max(float(slope), 1e-6), offsets)

    @cached_property
    def shares(self) -> Floats:
        """The classes' real shares: those given, else those that the evidence shows. Without classes, 1."""
        if not (n_classes := self.source.n_classes):
            return np.ones(1)
        given = self.given_shares
        return self.learned(
            "shares", (n_classes,), lambda: self.knowledge.shares if given is None else given, 1e-300
        )

    @cached_property
    def priors(self) -> Floats:
        """The shares as the source weighs them: the real ones alone would undo its class weights."""
        shares = np.maximum(self.shares * (self.source.class_weights if self.source.n_classes else 1), 1e-100)
        return np.asarray(shares / shares.sum())

    @cached_property
    def extent(self) -> Floats | None:
        """As Knowledge has it. The few rows that a sparse model has room for show none."""
        if self.source.is_sparse:
            return None
        return self.learned(
            "extent", (2, self.scorer.n_features), lambda: self.knowledge.extent, -1e200, 1e200
        )

    @cached_property
    def completer(self) -> Completer:
        if self.shared_completer is not None:
            return self.shared_completer
        if "n_draws" not in self.fitted:
            with np.errstate(all="ignore"):  # a damaged model may overflow, and is then refused below
                fitting = method.Fitting(self.knowledge, self.decision, self.shares, self.priors)
                self._learned.update(fitting.arrays())
        self.learned("optimism", (), lambda: 1.0, 1)  # a damaged one is refused now, not at the first novelty
        return method.make_completer(self.fitted, self.source, self.priors)

    @property
    def spread(self) -> float:
        """That of a value's rule."""
        return float(Weights(*self.fitted["weights"][0]).spread)

    @cached_property
    def means(self) -> Floats:
        """Of each feature, for the baseline that fills holes with them."""

        def learn() -> Floats:
            means = feature_means(self.source.inputs, self.sample)
            # Of what was measured, not of what was drawn for its holes.
            return means if self.data is None else mean_filled(self.data.rows, means).mean(axis=0)

        return self.learned("feature_means", (self.scorer.n_features,), learn, -1e120, 1e120)

    @cached_property
    def sample(self) -> Sample:
        """Rows that count alike, for the paper's equations and the baselines."""
        source, data = self.source, self.data
        classes: Array
        if data is not None:
            rows, holes, classes = (
                data.rows,
                np.isnan(data.rows),
                np.nan_to_num(data.targets) * bool(source.n_classes),
            )
            if holes.any():
                rows = rows.copy()
                rows[holes] = self.learned(
                    "fills",
                    (int(holes.sum()),),
                    lambda: self.knowledge.completed_data()[0][holes],
                    -1e120,
                    1e120,
                )
            if source.n_classes and np.isnan(data.targets).any():
                classes = self.learned(
                    "labels",
                    (len(rows),),
                    lambda: self.knowledge.completed_data()[1],
                    0,
                    source.n_classes - 1,
                )
        elif machine := source.machine:
            rows, classes = machine.support_vectors, machine.support_classes
        else:
            reference = self.knowledge.reference
            chosen = reference.resampled(min(SAMPLE_ROWS, len(reference.rows)))
            rows, classes = reference.rows[chosen], reference.classes[chosen]
        is_support = data is None and source.machine is not None
        return make_sample(source, rows, classes.astype(np.intp), self.given_shares, is_support)

    @cached_property
    def complete_values(self) -> Floats:
        """A regression or one-class model's own scores on the sample."""
        if self.source.n_classes:
            return np.empty(0)
        if self.full_scores is not None:
            return self.full_scores + self.machine.biases
        return self.scorer.scores(self.sample.rows)[:, 0]

    @cached_property
    def terms(self) -> LossTerms:
        if self.source.n_classes:
            return classifier_terms(self.source, self.sample)
        if self.data is None or self.source.scheme != "regression":
            return value_terms(self.complete_values)
        return value_terms(np.where(np.isnan(self.data.targets), self.complete_values, self.data.targets))

    @property
    def machine(self) -> Machine:
        """For what the catalogue allows only under a kernel."""
        return cast("Machine", self.source.machine)

    @property
    def kernel(self) -> Kernel:
        return cast("Kernel", self.scorer)

    def imputed(self, reference: Reference) -> Floats:
        """Its rows, with draws that the source can take in their holes."""
        if not reference.holes.any():
            return reference.rows
        return self.scorer.snapped(
            imputed(reference, self.source.inputs, self.source.is_sparse), reference.holes
        )

    def learned(
        self,
        name: str,
        shape: tuple[int, ...],
        learn: Callable[[], Array | float],
        low: float = 0,
        high: float = 1e100,
    ) -> Floats:
        """What a saved file held under this name, which may be damaged; else what `learn` gives."""
        if name not in self.fitted:
            with np.errstate(all="ignore"):
                self._learned[name] = np.array(learn(), float)
        value = self.fitted[name]
        if value.dtype != float or value.shape != shape or not np.all((low <= value) & (value <= high)):
            raise ValueError(f"The fitted array {name!r} does not fit the model.")
        return value


def with_class_weights(source: Source, data: Data | None, given_shares: Floats | None) -> Source:
    """One that `hides_balance`, with the weights that would make these rows' classes equal."""
    if data is None and given_shares is None:
        return source
    plain = Parts(source=replace(source, class_weights=np.ones(source.n_classes)), data=data)
    with np.errstate(all="ignore"):
        shares = plain.knowledge.shares_despite_balance() if given_shares is None else given_shares
    return replace(source, class_weights=1 / (source.n_classes * np.maximum(shares, 1e-9)))


def fitted_together(sources: Sequence[Source], data: Data | None) -> list[dict[str, Array]]:
    """For outputs with the same features: each one's arrays, which include those of their one completer."""
    stack, rows = Stack.of(sources), data and Data(data.rows, np.full(len(data.rows), np.nan))
    with np.errstate(all="ignore"):
        return SharedFitting(
            stack, Pooled(stack, rows, Parts(source=stack, data=rows).imputed)
        ).arrays_of_each()
