"""The conditional strategy for one model: its fit and its completions."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from ..._runtime.lazy import cached_property
from ..._runtime.types import Array, Floats, Indices
from .._strategy import Strategy
from ..parts import Parts
from ..population import MAX_SCORES, margins
from . import alarms, constants, imputation, mixture, regression, sensitivity, trial
from ._completion import Mixture
from ._conditional import ConditionalInlier, ConditionalLabel
from .trial import Observed, Weights

CALLBACK_DRAWS = 16
TRIAL_ANSWERS, CALLBACK_TRIAL_ANSWERS = 1920, 768
FEWEST_ROWS = 12  # for a trial; with fewer the mixture has no vote


class Fitting:
    """Learns all that the strategy needs, as the arrays that a saved file holds."""

    def __init__(self, parts: Parts) -> None:
        source, reference = parts.source, parts.reference
        self.parts, self.n_classes = parts, max(source.n_classes, 1)
        self.originals = (
            parts.population.originals if reference.is_support else np.arange(len(reference.rows))
        )
        self.distinct = np.unique(self.originals)
        self.rows, self.classes = reference.rows[self.distinct], reference.classes[self.distinct]
        if parts.data is None:
            self.holes = imputation.imputer_fills(self.rows, source.inputs)
            holed = np.where(self.holes, np.nan, self.rows)
            self.rows = imputation.imputed(holed, self.classes, source.inputs, self.rows)
            if source.machine and source.scheme == "regression":
                self.rows = regression.like_training_rows(source.machine, self.rows)
        else:
            self.holes = np.isnan(parts.data.rows)
        self.restored: list[Floats] | None = None
        self.shifts: Floats | float = 0.0
        self.measured: dict[str, Array] = {}
        if source.is_smooth and source.n_classes > 1:
            slopes = sensitivity.margin_gradients(source, parts.scorer, self.rows, self.classes)
            self.measured["sensitivities"] = sensitivity.sensitivities(slopes)
            if reference.is_support:
                self.restored = sensitivity.restored_spread(slopes, self.rows, self.classes)
                self.shifts = parts.population.mean_shifts
        elif regression.sloped_kernel(parts):
            self.measured["sensitivities"] = sensitivity.value_sensitivities(source, self.rows)

    def arrays(self) -> dict[str, Array]:
        fitted = self._mixture_arrays(np.arange(len(self.rows)))
        fitted["owners"] = fitted["owners"][np.searchsorted(self.distinct, self.originals)]
        if self.parts.source.n_classes:
            sharpness, *measured = self.trial
            corrections = constants.FROM_SUPPORT if self.parts.data is None else constants.FROM_DATA
            weights = map(corrections.of, measured) if self.parts.source.machine else measured
            fitted |= {"sharpness": np.array(sharpness), "weights": np.array(list(weights))}
        elif (kernel := regression.sloped_kernel(self.parts)) and self._can_be_tried():
            fitted |= regression.trial(self.parts, kernel, self._value_folds())
        return fitted

    def _can_be_tried(self) -> bool:
        return len(self.rows) >= FEWEST_ROWS and not self.parts.source.inputs.always_present.all()

    def _holed(self, fold: trial.Fold) -> Floats:
        return np.where(fold.hidden | self.holes[fold.tried], np.nan, self.rows[fold.tried])

    def _value_folds(self) -> Iterator[tuple[Mixture, Floats, Floats]]:
        for fold in trial.folds(self.classes, self.parts.source.inputs, regression.TRIAL_ANSWERS):
            yield self._mixture(self._mixture_arrays(fold.kept)), self.rows[fold.tried], self._holed(fold)

    @cached_property
    def trial(self) -> tuple[float, Weights, Weights]:
        """The mixture's sharpness, and the weights without and with its vote."""
        parts, source = self.parts, self.parts.source
        start = Weights(prior=1.0, spread=1.0, shrinkage=0.5) if source.is_smooth else Weights()
        unmeasured = 1.0, start._replace(prior=0.0), start
        if source.n_classes < 2 or not self._can_be_tried():
            return unmeasured
        n_answers = TRIAL_ANSWERS if source.is_smooth else CALLBACK_TRIAL_ANSWERS
        width = max(source.n_outputs, self.rows.shape[1]) * (1 if source.is_smooth else CALLBACK_DRAWS)
        folds = list(trial.folds(self.classes, source.inputs, min(n_answers, MAX_SCORES // width + 1)))
        fits = [self._mixture_arrays(fold.kept) for fold in folds]
        holed = [self._holed(fold) for fold in folds]
        tried = np.concatenate([fold.tried for fold in folds])
        classes, importance, log_shares = self.classes[tried], self._importance(tried), np.log(priors(parts))

        likelihoods = [
            self._mixture(fit).log_likelihoods(rows) for fit, rows in zip(fits, holed, strict=True)
        ]
        sharpness = trial.best_sharpness(np.concatenate(likelihoods), classes, importance, log_shares)
        observations = [
            classifier(parts, self._mixture(fit | {"sharpness": np.array(sharpness)}), start).observe(rows)
            for fit, rows in zip(fits, holed, strict=True)
        ]
        seen = Observed(*map(np.concatenate, zip(*observations, strict=True)))
        if source.is_smooth:
            complete = margins(source, parts.scorer.scores(self.rows[tried]))
            start = trial.blur(seen, complete, classes, importance)._replace(prior=1.0)
            if parts.data is None:  # a support vector helps to score itself, which no fresh row does
                left_out = complete.copy()
                places = np.searchsorted(parts.population.judged, self.distinct[tried])
                is_judged = np.isin(self.distinct[tried], parts.population.judged)
                left_out[is_judged] = parts.population.left_out_margins[places[is_judged]]
                seen = seen.moved(left_out - complete)
        terms = seen.terms(start, parts.decision.slope, log_shares)
        # A callback's draws give the exact average, and its rows may be those that it was trained on.
        most = 4 if source.machine else 1
        found = []
        for says in 0, 1:
            limits = (
                [1, 0, says * start.prior],
                [0.5 if source.machine else 0.05, 0, says * start.prior],
                [most, 2 * says, says],
            )
            gain, vote, prior = trial.best_weights(terms, classes, importance, *np.array(limits)).tolist()
            found.append(start._replace(gain=gain, vote=vote, prior=prior))
        return (sharpness, found[0], found[1]) if np.isfinite(found).all() else unmeasured

    def _importance(self, tried: Indices) -> Floats:
        """Weights that make the tried rows like the training set.

        The support vectors nearest to being none stand in for the rows that are none.
        """
        classes, weights = self.classes[tried], np.ones(len(tried))
        if self.parts.data is None:
            population, depths = self.parts.population, np.full(len(self.originals), 0.5)
            depths[population.judged] = population.depths
            tails = population.support_shares[classes]
            weights = tails + (1 - tails) * 5 * depths[self.distinct[tried]] ** 4
        weights = weights * priors(self.parts)[classes] / np.bincount(classes, weights)[classes]
        return np.asarray(weights / weights.sum())

    def _mixture_arrays(self, chosen: Indices) -> dict[str, Array]:
        source = self.parts.source
        fitted = mixture.fit(
            self.rows[chosen],
            self.classes[chosen],
            self.n_classes,
            same_units=source.machine is not None,
            loading=1 if source.n_classes else imputation.LOADING,
            blocks=imputation.blocks_of(source.inputs),
            restored=self.restored,
            shifts=self.shifts,
            may_be_plain=self.parts.has_stand_ins,
        )
        return fitted | self.measured

    def _mixture(self, fitted: Mapping[str, Array]) -> Mixture:
        return Mixture(fitted, self.rows.shape[1], priors(self.parts))


def priors(parts: Parts) -> Floats:
    """The classes' shares as the source weighs them: the real ones alone would undo its class_weight."""
    if not parts.source.n_classes:
        return np.ones(1)
    shares = np.maximum(parts.shares * parts.source.class_weights, 1e-100)
    return np.asarray(shares / shares.sum())


def make_completer(parts: Parts) -> Completer:
    """From what a saved file held, else by fitting."""
    if "centres" not in parts.fitted:
        with np.errstate(all="ignore"):  # a damaged model may overflow, and is then refused by mixture.check
            parts.fitted.update(Fitting(parts).arrays())
    return Completer(parts.fitted, parts.scorer.n_features, priors(parts))


def make_strategy(parts: Parts, votes: bool = True) -> Strategy:
    """Without `votes`, the source's average alone."""
    source, completing = parts.source, make_completer(parts).mixture
    if source.scheme == "regression":
        return regression.make_strategy(parts, completing)
    if source.scheme == "one_class":
        shape = (alarms.N_STEPS + 1 + parts.scorer.n_features,)
        drops = parts.learned("drops", shape, lambda: alarms.drops(parts, completing), -1e100)
        return ConditionalInlier(
            parts.scorer, parts.decision, completing, *np.split(drops, [alarms.N_STEPS + 1])
        )
    weights = Weights(*parts.learned("weights", (2, len(Weights._fields)))[int(votes)])
    return classifier(parts, completing, weights)


def classifier(parts: Parts, completing: Mixture, weights: Weights) -> ConditionalLabel:
    gammas, biases = parts.source.falloff(parts.reference.rows)
    n_draws = 0 if parts.source.is_smooth else CALLBACK_DRAWS
    return ConditionalLabel(parts.scorer, parts.decision, completing, n_draws, gammas, biases, weights)


class Completer:
    """Fills holes from a fitted mixture. Rows are in the space that it was fitted in, with NaN in holes."""

    def __init__(self, fitted: Mapping[str, Array], n_features: int, shares: Floats) -> None:
        self.fitted = fitted
        self.mixture = Mixture(fitted, n_features, shares)

    def completions(self, rows: Floats, count: int = 16) -> Floats:
        """Equally weighted completions of each row, in the shape (rows, count, features); `count` <= 32.

        They depend on that row alone, and lie within the range of the rows that were fitted.
        """
        by_mask = np.lexsort(np.packbits(np.isnan(rows), axis=1).T)
        completions = np.empty((len(rows), count, rows.shape[1]))
        completions[by_mask] = self.mixture.draws(rows[by_mask], count)
        return completions
