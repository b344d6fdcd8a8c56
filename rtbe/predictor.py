"""From a machine and options to a compiled predictor."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np

from ._core import Engine
from ._runtime.types import Array, Flags, Floats, Indices
from .inputs._encoder import Encoder
from .options import Options
from .recipe import Recipe
from .risk._mask_risk import Assessor
from .scorers._decision import Decision
from .scorers._kernel import Kernel
from .scorers.machine import Rule
from .strategies import slopes
from .strategies._strategy import Callback, Fill, Strategy
from .strategies.bias._bias import BiasEstimator
from .strategies.conditional import assembly as conditional
from .strategies.reference import (
    LossTerms,
    RateLimit,
    classifier_terms,
    feature_means,
    loss_unit,
    make_rate_limit,
    make_reference,
    value_terms,
)

BEST_STRATEGY = "conditional"  # what "auto" means
RISK_CACHE_SHARE = 8  # an eighth of cache_bytes holds masks' risks


def positive_class(classes: Array, rule: Rule) -> int:
    """The class whose false positives are limited: the one that a threshold names, else the larger label."""
    return rule.positive if rule.kind.endswith("threshold") else int(classes[1] > classes[0])


class Predictor:
    """The compiled parts of one adapted SVM.

    A strategy plugs in at `_make_strategy`. One that learns something costly when adapting puts it in
    `Recipe.fitted`, as plain arrays, so that loading need not learn it again. `_assessed_rows` are the
    reference rows that equation 8 is measured on.

    `whole` is for a machine that has lost some directions of another: the full model's scores and loss
    are then that one's.
    """

    def __init__(self, recipe: Recipe, whole: Predictor | None = None) -> None:
        machine, options = recipe.machine, recipe.options
        self.recipe, self.options, self._whole = recipe, options, whole
        self.inputs, self.classes, self.rule = machine.inputs, machine.classes, machine.rule
        self.reference = make_reference(machine, recipe.data, options.prior_shares)
        self.rate_limit: RateLimit | None = None
        if options.false_positive_rate is not None:
            positive = positive_class(machine.classes, machine.rule)
            self.rate_limit = make_rate_limit(self.reference.classes, positive, options.false_positive_rate)
            machine = replace(machine, rule=Rule())  # the rate replaces the source's own threshold
        self.machine = machine
        self.encoder = Encoder(machine.inputs)
        self.kernel = Kernel(machine, options.dtype)
        self._hinge = slopes.hinge_loss(machine, self.kernel)
        self.decision = Decision(machine, slopes.default_slope(machine.n_classes, self._hinge))
        self.engine = Engine(
            self.encoder,
            self._make_strategy(),
            Strategy(self.kernel, self.decision, machine.biases),
            self.labels,
            self.reference.rows,
            self.rate_limit,
            options.cache_bytes - options.cache_bytes // RISK_CACHE_SHARE,
        )

    def _make_strategy(self) -> Strategy:
        machine, options = self.machine, self.options
        parts = self.kernel, self.decision, machine.biases
        if options.strategy == "conditional":
            self.recipe = replace(self.recipe, fitted=dict(self.completer.fitted))
            return conditional.make_strategy(
                machine,
                self.kernel,
                self.decision,
                self.completer,
                self._hinge,
                not self.reference.is_support,
            )
        if options.strategy == "rtbe":
            complete = self._whole.engine.strategy.complete if self._whole else None
            return BiasEstimator(*parts, self.reference, self.terms, options.loss, complete)
        if options.strategy == "project":
            return Strategy(*parts)
        if options.strategy == "zero":
            return Fill(*parts, np.zeros(self.kernel.n_features))
        if options.strategy == "mean":
            return Fill(*parts, feature_means(machine.inputs, self.reference))
        if options.strategy == "retrain":
            from .strategies.retrain import Retrainer  # the one strategy that needs scikit-learn

            retrainer = Retrainer(machine, self.reference.rows, self.terms, options.cache_bytes)
            return Callback(self.kernel, self.decision, retrainer.scores)
        raise ValueError(f"The strategy {options.strategy!r} is not available.")

    def _assessed_rows(self) -> Indices:
        if self.options.strategy == "conditional":
            return conditional.assessed_rows(self.reference)
        return np.arange(len(self.reference.rows))

    @cached_property
    def completer(self) -> conditional.Completer:
        """Under other strategies it is fitted on first use."""
        priors, fitted = self.options.prior_shares, self.recipe.fitted
        return conditional.make_completer(self.machine, self.kernel, self.reference, priors, fitted)

    @cached_property
    def labels(self) -> Array | None:
        """What a class index stands for; None for regression."""
        if self.machine.scheme == "one_class":
            return np.array([-1, 1], np.intp)
        return self.machine.classes if self.machine.n_classes else None

    @cached_property
    def complete_values(self) -> Floats:
        """A regression or one-class model's own scores on the reference rows."""
        if self._whole:
            return self._whole.complete_values
        if self.machine.n_classes:
            return np.empty(0)
        values: Floats = self.kernel.scores(self.reference.rows)[:, 0] + self.machine.biases[0]
        return values

    @cached_property
    def terms(self) -> LossTerms:
        if self.machine.n_classes:
            return classifier_terms(self.machine, self.reference)
        data = self.recipe.data
        has_targets = data is not None and self.machine.scheme == "regression"
        return value_terms(data.targets if data and has_targets else self.complete_values)

    @cached_property
    def assessor(self) -> Assessor:
        """Built on first use: most callers never ask for a mask's risk."""
        options = self.options
        return Assessor(
            self.engine,
            self.reference,
            self.terms,
            self._assessed_rows(),
            self.complete_values,
            options.loss,
            loss_unit(self.terms, options.loss),
            options.cache_bytes // RISK_CACHE_SHARE,
            self._whole.assessor.full_loss if self._whole else None,
        )

    def with_options(self, options: Options) -> Predictor:
        return Predictor(Recipe(self.recipe.machine, options, self.recipe.data))

    def adapt_to(self, present: Flags) -> Floats:
        """Work out a mask over the features now. Returns the biases then in force, in the source's signs."""
        state, threshold = self.engine.mask_state(present)
        biases = self.machine.biases
        if self.options.strategy == "rtbe" and not present.all():
            biases = state[: len(biases)]
        return self.machine.sign * (biases - threshold)

    def values_with_std(self, numbers: Floats, first_row: int, stop: bytearray) -> list[Floats]:
        gives_std = self.engine.strategy.gives_std
        _, values, _, std = self.engine.answer(numbers, first_row, stop, decisions=True, std=gives_std)
        if not gives_std:
            std = self.assessor.harms(self.encoder.features(numbers, first_row), stop)[:, 2].copy()
        return [values[:, 0], std]

    def worth(self, numbers: Floats) -> Floats:
        """For one row of numbers, how much fetching each feature should settle."""
        shares = (
            self.engine.answer(numbers, -1, bytearray(1), probabilities=True)[2][0]
            if len(self.classes)
            else None
        )
        return self.completer.worth(self.encoder.features(numbers, -1)[0], shares, self.machine)

    def facts(self) -> dict[str, object]:
        """What printing the model shows of its source."""
        machine, data = self.recipe.machine, self.recipe.data
        return {
            "found": ", ".join(machine.found),
            "bypassed": ", ".join(machine.bypassed),
            "machine": f"{repr(machine)[1:-1]}, {self.options.dtype}",
            "threshold": machine.rule.kind.endswith("threshold")
            and not self.rate_limit
            and f"{machine.rule.threshold:g}",
            "data": data and f"{len(data.rows)} rows",
        }
