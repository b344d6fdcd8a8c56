"""The method for one model: the arrays that are fitted, and the completer and the rule made of them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import cast

import numpy as np

from .._runtime.lazy import cached_property
from .._runtime.types import Array, Flags, Floats
from ..reference.crowds import spliced
from ..reference.gradients import Gradients
from ..reference.knowledge import Knowledge
from ..reference.picture import softmax
from ..scorers._decision import Decision
from ..scorers._scorer import Scorer
from ..scorers.head import MAX_SCORES, Source
from ..scorers.sparse import SparseRows
from . import measures, mixture, trial
from ._completer import Completer, Donors
from ._mixture import Mixture
from ._rules import InlierRule, LabelRule, Rule, ValueRule
from .measures import Tried, Weights
from .trial import Observed, Plan

N_DONORS = 16
LABEL_DRAWS = 16
PLANS = {
    "classification": Plan(n_masks=48, n_answers=1920, most_hidden=0.8),
    "regression": Plan(n_masks=48, n_answers=960, most_hidden=0.8),
    "one_class": Plan(n_masks=96, n_answers=96 * 480, most_hidden=1.0),  # for a small quantile under each
}
TOLERATED_LOSS = 0.02  # the R² that a regression's mean completion may cost, beside its draws
TOLERATED_LOG_LOSS = 0.01  # that half a classifier's draws may add
UNSEEN_CORRELATION = 1.5  # holes that move a value together do so with more variance than independent ones

Fitted = Mapping[str, Array]


def make_completer(fitted: Fitted, source: Source, priors: Floats, is_trial: bool = False) -> Completer:
    """`priors` are the classes' shares as the source weighs them.

    A mean completion moves only as far as rounding does, so float32 serves it. A draw can jump to another
    component or category, and a trial must measure the same on every machine.
    """
    n_features = len(source.inputs.features)
    if not source.is_sparse:
        knows_classes = len(fitted.get("counts", ())) == len(priors)
        is_for_means = not is_trial and not np.any(fitted["n_draws"])
        return Mixture(fitted, n_features, priors if knows_classes else np.ones(1), is_for_means)
    donors = SparseRows(fitted["donor_starts"], fitted["donor_indices"], fitted["donor_values"], n_features)
    donors.check(int(np.clip(donors.n_rows, 1, N_DONORS)), n_features)
    return Donors(donors.dense())


def make_rule(
    fitted: Fitted,
    scorer: Scorer,
    decision: Decision,
    completer: Completer,
    task: str,
    priors: Floats,
    votes: bool,
) -> Rule:
    def read(name: str, shape: tuple[int, ...], low: float = -1e200, high: float = 1e200) -> Floats:
        if (
            (value := fitted.get(name)) is None
            or value.shape != shape
            or not np.all((low <= value) & (value <= high))
        ):
            raise ValueError(f"The fitted array {name!r} does not fit the model.")
        return value

    common = scorer, decision, completer, int(read("n_draws", (), 0, completer.n_draws))
    if task == "one_class":
        drops = read("drops", (fitted["drops"].size,))
        masks = read("tried_masks", (len(drops), scorer.n_features), 0, 1)
        overlaps = _overlaps(masks, read("hole_weights", (scorer.n_features,), 0, 1))
        return InlierRule(
            *common, overlaps, drops, read("repeated", (len(fitted["repeated"]), scorer.n_features))
        )
    weights = Weights(*read("weights", (2, len(Weights._fields)), 0, 1e100)[int(votes)])
    drift = read("drift", (scorer.n_outputs,))
    return (
        LabelRule(*common, weights, drift, priors)
        if task == "classification"
        else ValueRule(*common, weights, drift[0])
    )


def _overlaps(masks: Array, hole_weights: Floats) -> Floats:
    return np.asarray(measures.INTERACTION * np.c_[hole_weights] * masks.T)


class Fitting:
    """Learns all that the method needs. `shares` are the classes' real ones, and `priors` the completer's."""

    def __init__(self, knowledge: Knowledge, decision: Decision, shares: Floats, priors: Floats) -> None:
        self._source, self._scorer, self._decision = knowledge.source, knowledge.scorer, decision
        self._knowledge, self._shares, self._priors = knowledge, shares, priors
        self._has_classes = knowledge.source.n_classes > 0
        self._reference = knowledge.reference.only(mixture.affordable(knowledge.reference))

    def arrays(self) -> dict[str, Array]:
        measure = {"classification": self._labels, "regression": self._values, "one_class": self._inliers}
        return self._whole_completer() | measure[self._source.task]()

    def _whole_completer(self) -> dict[str, Array]:
        whole = self._completer_arrays(None)
        return whole | {"optimism": np.array(self._optimism(whole))}

    def _optimism(self, whole: Fitted) -> float:
        """How many times as far from a completer new rows lie as those that it has learned from."""
        if not self._folds:
            return 1.0
        fold, arrays = self._folds[0]
        rows = self._reference.rows[np.unique(fold.tried)]
        new, known = (
            np.sqrt(
                make_completer(own, self._source, self._priors, True).distances(rows, own is whole)
            ).mean()
            for own in (arrays, whole)
        )
        return float(np.clip(new / (known + 1e-100), 1, 1e6))

    @cached_property
    def _slopes(self) -> Floats:
        """The gradient of each row's own margin. A family shares that of its first row, a real one."""
        reference = self._reference
        _, firsts, families = np.unique(reference.families, True, True)
        gradients = Gradients(self._source, self._scorer, reference.rows)
        return gradients.of_margins(reference.rows[firsts], reference.classes[firsts])[families]

    @cached_property
    def _telling(self) -> Floats:
        """The share of the score's variance that each feature would make, were they independent."""
        rows = self._reference.rows
        sizes = np.square(self._slopes).sum(axis=0) ** 0.5 * (rows.std(axis=0) if len(rows) else 0)
        sizes = np.square(sizes / sizes.max()) if 0 < sizes.max(initial=0) < np.inf else np.ones(len(sizes))
        return np.asarray(sizes / sizes.sum())

    @cached_property
    def _completer_arrays(self) -> Callable[[Flags | None], dict[str, Array]]:
        """Of a completer that learns from just those rows, or from all."""
        source = self._source
        if source.is_sparse:
            return self._donor_arrays
        has_common_units = self._knowledge.has_common_units
        return mixture.Fitter(
            self._reference, len(self._priors), source.inputs, has_common_units, self._slopes
        ).arrays

    def _donor_arrays(self, kept: Flags | None) -> dict[str, Array]:
        """Rows of the reference. For a classifier, the means of equal groups of them, class by class.

        Another document's own terms would take a row further from every support vector, and so drown what its
        present terms say. A value's spread and a detector's alarms need just those terms.
        """
        source, reference = self._source, self._reference if kept is None else self._reference.only(kept)
        count = min(N_DONORS, len(reference.rows))
        if not count:
            donors = source.origin[np.newaxis]
        elif not self._has_classes:
            chosen = reference.resampled(count)
            donors, is_private = reference.rows[chosen], reference.is_private[chosen]
            if n_private := int(is_private.sum()):
                donors[is_private] = spliced(reference.rows[reference.is_private], n_private, source.inputs)
        elif not self._knowledge.has_data and (means := source.own_means(count)) is not None:
            donors = means  # a wide model has room for too few rows to take means of
        else:
            groups = np.array_split(reference.resampled(len(reference.rows)), count)
            donors = np.array([reference.rows[group].mean(axis=0) for group in groups])
        starts, indices, values, _ = SparseRows.of(donors)
        return {"donor_starts": starts, "donor_indices": indices, "donor_values": values}

    @cached_property
    def _masks(self) -> Flags:
        source, plan = self._source, PLANS[self._source.task]
        if len(self._reference.rows) < trial.FEWEST_FAMILIES or source.n_classes == 1:
            return np.zeros((0, len(source.inputs.features)), bool)
        return trial.masks(self._reference, source.inputs, self._telling, plan)

    @cached_property
    def _folds(self) -> list[tuple[trial.Fold, dict[str, Array]]]:
        source = self._source
        affordable = (
            (4 if source.task == "one_class" else 1)
            * MAX_SCORES
            // max(source.n_outputs, len(source.inputs.features), 1)
        )
        n_answers = min(PLANS[source.task].n_answers, affordable)
        n_masks = min(len(self._masks), n_answers // trial.FOLDS)
        folds = trial.folds(self._reference, self._shares, n_masks, n_answers)
        return [(fold, self._completer_arrays(fold.kept)) for fold in folds]

    @cached_property
    def _tried(self) -> Tried:
        source, folds = self._source, [fold for fold, _ in self._folds]
        _, tried, weights, masks = map(np.concatenate, zip(*folds, strict=True))
        distinct, places = np.unique(tried, return_inverse=True)
        reference = self._reference.only(distinct)
        scores, targets = self._scorer.scores(reference.rows), np.eye(len(self._shares))[reference.classes]
        if source.n_classes:  # a class that was drawn from the source's probabilities only adds noise to them
            logits = self._decision.slope * (source.margins(scores) - reference.advantages) + source.offsets
            targets = np.where(np.c_[reference.is_labelled], targets, softmax(logits))
        classes = reference.classes[places]
        weights = weights * self._shares[classes] / np.bincount(classes, weights)[classes]
        return Tried(
            weights / weights.sum(), scores[places], reference.advantages[places], targets[places], masks
        )

    def _rounds(self, changes: Fitted) -> Iterator[tuple[Completer, Floats]]:
        """Each fold's completer, and its rows with their holes."""
        reference = self._reference
        for fold, arrays in self._folds:
            hidden = self._masks[fold.masks] | reference.holes[fold.tried]
            completer = make_completer(arrays | dict(changes), self._source, self._priors, is_trial=True)
            yield completer, np.where(hidden, np.nan, reference.rows[fold.tried])

    def _observe(self, n_draws: int, changes: Fitted) -> Observed:
        parts = [
            Rule(self._scorer, self._decision, completer, min(n_draws, completer.n_draws)).observe(rows)
            for completer, rows in self._rounds(changes)
        ]
        return Observed(*map(np.concatenate, zip(*parts, strict=True)))

    def _n_draws(self, most: int) -> int:
        return min(most, N_DONORS, max(len(self._reference.rows), 1)) if self._source.is_sparse else most

    def _labels(self) -> dict[str, Array]:
        source = self._source
        n_draws = 0 if source.is_smooth and not source.is_sparse else self._n_draws(LABEL_DRAWS)
        drift, found = np.zeros(source.n_outputs), {"n_draws": np.array(n_draws)}
        weights = [Weights() if n_draws else measures.START._replace(vote=vote) for vote in (0, 1)]
        if self._folds:
            tried = self._tried
            if not source.is_sparse:
                likelihoods = [
                    cast("Mixture", own).log_likelihoods(rows, measures.SHARPNESSES)
                    for own, rows in self._rounds({})
                ]
                found["sharpness"] = np.array(
                    measures.best_sharpness(np.hstack(likelihoods), tried, self._shares)
                )
            seen = self._observe(n_draws, found)
            drift = measures.drift(seen, tried) * (not n_draws)
            rule = LabelRule(
                self._scorer, self._decision, next(self._rounds({}))[0], 0, weights[0], drift, self._priors
            )
            weights = [
                measures.label_weights(rule, source, seen, tried, drift, votes) for votes in (False, True)
            ]
            if source.is_quick:
                few = self._observe(n_draws // 2, found)
                losses = [measures.label_loss(rule, source, own, tried, weights[1]) for own in (seen, few)]
                if losses[1] <= losses[0] + TOLERATED_LOG_LOSS:
                    found["n_draws"] //= 2
        return found | {"drift": drift, "weights": np.array(weights, float)}

    def _values(self) -> dict[str, Array]:
        """By draws, unless the mean completion is as good: that is many times as quick."""
        source, n_draws = self._source, self._n_draws(mixture.N_DRAWS)
        weights, drift = Weights(spread=1.0), np.zeros(1)
        if self._folds:
            weights, drift, error = measures.value_weights(self._observe(n_draws, {}), self._tried)
            if source.is_smooth and not source.is_sparse:
                quick = measures.value_weights(self._observe(0, {}), self._tried)
                if quick[2] <= error + TOLERATED_LOSS * np.cov(
                    self._tried.scores[:, 0], aweights=self._tried.weights
                ):
                    (weights, drift, _), n_draws = quick, 0
        if not self._knowledge.knows_correlations:
            weights = weights._replace(spread=UNSEEN_CORRELATION * weights.spread)
        return {"n_draws": np.array(n_draws), "drift": drift, "weights": np.array([weights] * 2, float)}

    def _inliers(self) -> dict[str, Array]:
        """Without a trial to measure its drops, a mean completion would raise too few alarms."""
        masks, drops, n_draws = self._masks[:0], np.empty(0), self._n_draws(LABEL_DRAWS)
        repeated, is_repeat = self._reference.repeated()
        if self._folds:
            masks, n_draws = self._masks[: self._tried.masks.max() + 1], 0
            is_tried_repeat = is_repeat[np.concatenate([fold.tried for fold, _ in self._folds])]
            tried = self._tried._replace(weights=self._tried.weights * np.where(is_tried_repeat, 1e-9, 1))
            drops = measures.drops(self._observe(0, {}), tried, _overlaps(masks, self._telling), masks)
        return {
            "n_draws": np.array(n_draws),
            "tried_masks": masks,
            "hole_weights": self._telling,
            "drops": drops,
            "repeated": repeated,
        }
