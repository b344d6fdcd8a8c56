"""A sweep's answers in plain words, for the top of the report."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..options import STRATEGIES
from ._curves import risk_threshold
from ._losses import Loss, cost_text
from ._masks import AS_GIVEN
from ._results import Outcomes, Sweep, figure_text
from ._words import in_sentence, joined, strategy_title

IMBALANCE = 3  # the largest class over the smallest, past which plain accuracy misleads
# What a failure may cost and still count as survived, and the least gap between strategies worth acting on:
# points of accuracy, or shares of the RMSE.
SURVIVAL = {"points": 0.02, "share": 0.1}
TIE = {"points": 0.005, "share": 0.02}


class Finding(NamedTuple):
    topic: str
    text: str


class Findings:
    """Reads a sweep whose first strategy is the one in use. `random` and `named` are its sets of masks."""

    def __init__(self, sweep: Sweep, random: Sequence[Any], named: Sequence[Any]) -> None:
        self.sweep, self.random, self.named = sweep, list(random), list(named)
        self.strategy = sweep.strategies[0]
        self.damaged = [*random, *named] or [AS_GIVEN]
        self.metric = sweep.metrics[0]
        if sweep.classes is not None:
            tested, counts = np.unique(sweep._targets, return_counts=True)
            sizes = counts.astype(float)
            if sweep._goal:
                self.metric, sizes = sweep._goal.metric, sweep._goal.weights[tested]
            elif sizes.max() > IMBALANCE * sizes.min():
                self.metric, sizes = "balanced_accuracy", np.ones(len(sizes))
            self._guess = sizes.max() / sizes.sum()
        self._is_rmse = self.metric == "rmse"
        self._title = in_sentence(self.metric)

    def all(
        self, losses: Sequence[Loss], groups: Container[Any], has_all: bool, error_rate: float
    ) -> Iterator[Finding]:
        yield Finding("Starting point", self._start())
        if self.random:
            yield Finding("Random holes", self._random_holes())
        if self.named:
            yield Finding("Named failures", self._named_failures())
        if "false_accept_rate" in self.sweep.metrics and (text := self._mistakes()):
            yield Finding("Which mistakes", text)
        if len(self.sweep.strategies) > 1:
            yield Finding("Strategy", self._best_strategy())
        if "own" in self.sweep.strategies[1:]:
            yield Finding("Without rtbe", self._own_imputer())
        if len(losses) > 1:
            yield Finding("Most critical", self._most_critical(losses, groups, has_all))
        if (outcomes := self.risky_outcomes()) is not None:
            yield Finding("When to abstain", _abstention(outcomes, error_rate))
            yield Finding("Trust in the risk", _trust(outcomes))

    def risky_outcomes(self) -> Outcomes | None:
        """The rows under all the masks, if they have risks."""
        outcomes = self.sweep.outcomes(self.strategy, self.damaged)
        return None if np.isnan(outcomes.risk).any() else outcomes

    def _value(self, masks: Any, strategy: str | None = None) -> float:
        return float(self.sweep[masks, strategy or self.strategy][self.metric])

    def _text(self, value: float) -> str:
        return figure_text(self.metric, value)

    def _within(self, value: float, goal: float, margin: dict[str, float]) -> bool:
        return value <= goal * (1 + margin["share"]) if self._is_rmse else value >= goal - margin["points"]

    def _survives(self, masks: Any) -> bool:
        return self._within(self._value(masks), self._value(AS_GIVEN), SURVIVAL)

    @property
    def _margin(self) -> str:
        return f"{SURVIVAL['share']:.0%}" if self._is_rmse else f"{100 * SURVIVAL['points']:g} points"

    def _start(self) -> str:
        missing = self.sweep[AS_GIVEN, self.strategy]["fraction_missing"]
        text = f"On the {len(self.sweep._targets):,} test rows as given"
        text += f", with {missing:.1%} of their values missing," if missing else ","
        text += f" the {self._title} is {self._text(self._value(AS_GIVEN))}."
        if np.isfinite((given := self.sweep[AS_GIVEN, self.strategy]).get("roc_auc", np.nan)):
            text += f" The ROC AUC is {given['roc_auc']:.3f}, and the log loss {given['log_loss']:.3f}."
        if self.sweep._goal:
            text += " This summary weighs the classes as the model does, by its class_weight or priors."
        elif self.metric == "balanced_accuracy":
            text += " The classes differ much in size, so this summary counts each class equally."
        if not self._is_rmse and self._value(AS_GIVEN) <= self._guess < 1:
            text += " That is no better than always giving the same answer."
        return text

    def _random_holes(self) -> str:
        failed = [name for name in self.random if not self._survives(name)]
        survived = self.random[: self.random.index(failed[0])] if failed else self.random
        text = f"With {strategy_title(self.strategy)} the {self._title} "
        if survived:
            text += f"stays within {self._margin} up to {survived[-1]}."
        else:
            text += f"is already more than {self._margin} worse with {failed[0]}."
        figures = [f"{self._text(self._value(name))} with {name}" for name in self.random]
        return f"{text} It is {joined(figures)}."

    def _named_failures(self) -> str:
        ranked = sorted(self.named, key=self._value, reverse=self._is_rmse)
        failed = [
            f"“{name}” ({self._text(self._value(name))})" for name in ranked if not self._survives(name)
        ]
        survived = [name for name in ranked if self._survives(name)]
        sentences = [f"It stays within {self._margin} under {_listed(survived)}."] if survived else []
        if failed:
            sentences.append(f"The {self._title} is more than {self._margin} worse under {joined(failed)}.")
        return " ".join(sentences)

    def _mistakes(self) -> str:
        """Each of the two kinds of error, as given and at its worst."""
        sentences = []
        for metric in "false_accept_rate", "false_reject_rate":
            rates = {name: self.sweep[name, self.strategy][metric] for name in (AS_GIVEN, *self.damaged)}
            if np.isnan(rates[AS_GIVEN]):
                continue
            worst = max(rates, key=rates.__getitem__)
            text = f"{self.sweep._titles[metric]}: {figure_text(metric, rates[AS_GIVEN])} as given, and "
            after = f"at worst {figure_text(metric, rates[worst])}, under “{worst}”."
            sentences.append(text + ("no more under any failure." if worst == AS_GIVEN else after))
            if metric == "false_accept_rate" and rates[worst] > 2 * rates[AS_GIVEN]:
                sentences.append("To hold that under any failure, adapt with data= and false_positive_rate=.")
        return " ".join(sentences)

    def _best_strategy(self) -> str:
        means = {s: float(np.mean([self._value(m, s) for m in self.damaged])) for s in self.sweep.strategies}
        ranked = sorted(means, key=means.__getitem__, reverse=not self._is_rmse)
        best = next(strategy for strategy in ranked if strategy in STRATEGIES)
        text = f"Averaged over the failures, the {self._title} is "
        text += joined([f"{self._text(means[s])} with {strategy_title(s)}" for s in ranked], 8)
        if self._within(means[self.strategy], means[best], TIE):
            return f"Keep {strategy_title(self.strategy)}. {text}."
        return f'Try strategy="{best}", which is {strategy_title(best)}. {text}.'

    def _most_critical(self, losses: Sequence[Loss], groups: Container[Any], has_all: bool) -> str:
        among = "On these rows" + ("" if has_all else ", and among the groups only,")
        worst = [loss for loss in losses[: min(3, len(losses) - 1)] if loss.cost > 0]
        if not worst:
            return f"{among} no one loss makes the {self._title} worse."
        names = [
            f"“{name}”" if isinstance(name, str) else f"{'group' if name in groups else 'column'} {name}"
            for name, _, _ in worst
        ]
        costs = joined([cost_text(self.metric, loss.cost) for loss in worst])
        effect = f"adds {costs} to the RMSE" if self._is_rmse else f"costs {costs} points of {self._title}"
        return f"{among} it can least afford to lose {joined(names)}, which {effect}."

    def _own_imputer(self) -> str:
        names = dict.fromkeys([AS_GIVEN, *self.damaged])
        better = [
            f"“{name}” ({self._text(self._value(name, 'own'))} against {self._text(self._value(name))})"
            for name in names
            if not self._within(self._value(name), self._value(name, "own"), TIE)
        ]
        if not better:
            return "The model with its own imputer does no better under any failure."
        text = f"The model with its own imputer has a better {self._title} under {joined(better)}."
        if self.metric == "balanced_accuracy" and not self.sweep._goal:
            text += " If each class should count equally, give equal priors=."
        return f"{text} To leave a column's holes to it, name the column in learned_missing=."


def _abstention(outcomes: Outcomes, error_rate: float) -> str:
    point, wanted = risk_threshold(outcomes.wrong, outcomes.risk, error_rate), f"{100 * error_rate:.3g}%"
    overall = f"Over the failures, {outcomes.wrong.mean():.2%} of answers are wrong"
    if point.coverage == 1:
        return f"{overall}, so an error rate of {wanted} needs no abstention."
    if not point.coverage:
        return f"{overall}, and no threshold on the risk brings that down to {wanted}."
    return (
        f"{overall}. To bring that down to {wanted}, abstain when the risk is above {point.threshold:.3g}. "
        f"The model then answers {point.coverage:.1%} of the rows."
    )


def _trust(outcomes: Outcomes) -> str:
    stated, observed = outcomes.risk.mean(), outcomes.wrong.mean()
    text = f"The mean stated risk is {stated:.2%}, against the observed {observed:.2%}"
    if stated < observed / 1.25:
        return f"{text}: the risk is too low, so choose a threshold from measurements such as these."
    return f"{text}: the risk is on the cautious side." if stated > 1.25 * observed else f"{text}."


def _listed(names: Sequence[Any]) -> str:
    return joined([f"“{name}”" for name in names])
