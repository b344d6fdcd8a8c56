"""What a row's holes could have been, and what it would gain to fetch them.

A choice is judged by trying it: its columns take their values from each of the row's completions in turn,
and the model answers with the other holes left open. So what a group's columns share counts once.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._core import Engine
from .._runtime.lazy import cached_property
from .._runtime.types import Floats, Indices
from ..completion._completer import Completer
from ..inputs._encoder import Encoder
from ..inputs.decoding import decode
from ..inputs.schema import Inputs
from ..scorers.head import Source
from . import worth
from .held_out import labels_and_probabilities, values

MAX_TRIED = 24  # the best by their linear worth; each costs a mask and a block of rows
MAX_HEARD = 64  # present columns that are each tried alone
Groups = Sequence[tuple[Any, Sequence[int]]]


class Choice(NamedTuple):
    """A missing column, or a group with its missing columns."""

    name: Any
    columns: list[int]
    price: float


class Gain(NamedTuple):
    variance: float  # of the probabilities, the value or the score, over what could be fetched
    share: float  # that it is of all the doubt about a label, or of what the holes add to a value or score
    errors: float  # the chance of a wrong label that it removes; for regression, the std


def choices_of(
    numbers: Floats, inputs: Inputs, groups: Groups, costs: Sequence[tuple[Any, float]]
) -> list[Choice]:
    """Of one row. A group has its own price, else that of its missing columns. What has no price is free."""
    missing, given = set(np.flatnonzero(np.isnan(numbers[0])).tolist()), dict(costs)
    prices = {inputs.position(key, "costs"): price for key, price in costs if key not in dict(groups)}
    grouped = [(name, sorted(missing.intersection(columns))) for name, columns in groups]
    alone = sorted(missing.difference(*(columns for _, columns in groups)))
    return [
        *(Choice(n, c, given.get(n, sum(prices.get(i, 0) for i in c))) for n, c in grouped if c),
        *(Choice(inputs.keys[i], [i], prices.get(i, 0)) for i in alone),
    ]


def by_worth(choices: list[Choice], of_features: Floats, inputs: Inputs) -> list[Choice]:
    """The best for its price first, where a choice is worth the sum of what its features are."""
    of_columns = np.bincount(inputs.feature_columns, of_features, len(inputs.columns))
    return _best_first(choices, of_columns.astype(float))


def _best_first(choices: list[Choice], of_columns: Floats) -> list[Choice]:
    return sorted(choices, key=lambda choice: rank(of_columns[choice.columns].sum(), choice.price))


class Fetching:
    """For one row of numbers, with NaN in every hole. `open_encoder` leaves all of them holes."""

    def __init__(
        self, numbers: Floats, engine: Engine, open_encoder: Encoder, completer: Completer, source: Source
    ) -> None:
        self.numbers, self.holes = numbers, np.isnan(numbers[0])
        self._engine, self._completer, self._source = engine, completer, source
        self._features = open_encoder.features(numbers, -1)

    @cached_property
    def _feature_draws(self) -> Floats:
        features = self._completer.draws(self._features, self._completer.n_draws)[0]
        return self._engine.strategy.scorer.snapped(features, np.isnan(self._features))

    @cached_property
    def draws(self) -> Floats:
        """Equally likely completions of the row, in its own columns."""
        return np.where(self.holes, decode(self._feature_draws, self._source.inputs), self.numbers)

    def by_linear_worth(self, choices: list[Choice]) -> list[Choice]:
        """Quickly: by how the score moves with each column, with no account of what a group's share."""
        shares = None
        if self._source.n_classes:
            answered = self._engine.answer(
                self.numbers, -1, bytearray(1), probabilities=True, corrected=False
            )
            shares = answered[2][0]
        scorer = self._engine.strategy.scorer
        return _best_first(choices, worth.of_columns(self._feature_draws, shares, self._source, scorer))

    def tried(self, choices: list[Choice]) -> list[tuple[Choice, Gain | None]]:
        """The best for its price first. Past MAX_TRIED, the rest follow untried."""
        if len(choices) > MAX_TRIED:
            choices = self.by_linear_worth(choices)
        gains = [(choice, self.gain(choice.columns)) for choice in choices[:MAX_TRIED]]
        gains.sort(key=lambda pair: rank(pair[1].variance, pair[0].price))
        return [*gains, *((choice, None) for choice in choices[MAX_TRIED:])]

    def gain(self, columns: list[int]) -> Gain:
        rows = np.repeat(self.numbers, len(self.draws), axis=0)
        rows[:, columns] = self.draws[:, columns]
        outcomes = self._outcomes(rows)
        variance = float(outcomes.var(axis=0).sum())
        if self._source.n_classes:
            mean = outcomes.mean(axis=0)
            share = min(variance / max(1 - float(mean @ mean), 1e-12), 1.0)
            return Gain(variance, share, float(outcomes.max(axis=1).mean() - mean.max()))
        whole = max(self.whole_variance, variance, 1e-300)
        if self._source.task == "one_class":
            return Gain(variance, variance / whole, float(min(np.mean(outcomes > 0), np.mean(outcomes <= 0))))
        return Gain(variance, variance / whole, whole**0.5 - (whole - variance) ** 0.5)

    @cached_property
    def whole_variance(self) -> float:
        """What fetching every hole would settle."""
        return float(self._outcomes(self.draws).var(axis=0).sum())

    @cached_property
    def change(self) -> float:
        """The share of the completions that get another label than the row does."""
        labels: Indices = self._engine.answer(np.vstack([self.numbers, self.draws]), 0, bytearray(1))[0]
        return float(np.mean(labels[1:] != labels[0]))

    def said_alone(self) -> tuple[dict[int, float], float]:
        """The chance of the row's label, or its value or score, from each column alone and from none."""
        inputs, completer = self._source.inputs, self._completer
        usual = completer.draws(np.full_like(self._features, np.nan), completer.n_draws)[0]
        oddities = np.nan_to_num(abs(self._features[0] - usual.mean(axis=0))) / (usual.std(axis=0) + 1e-100)
        order = np.argsort(-np.bincount(inputs.feature_columns, oddities, len(inputs.columns)), kind="stable")
        columns = order[(inputs.used & ~self.holes)[order]][:MAX_HEARD].tolist()
        rows = np.where(np.c_[[*columns, -1]] == np.arange(len(self.holes)), self.numbers, np.nan)
        label = self._engine.answer(self.numbers, -1, bytearray(1))[0][0] if self._source.n_classes else 0
        *said, baseline = self._outcomes(rows)[:, label].tolist()
        return dict(zip(columns, said, strict=True)), baseline

    def worth_the_price(self, choices: list[Choice], error_cost: float | None) -> list[Choice]:
        """Without the cost of an error, all of them, unless no completion would change the answer."""
        if error_cost is not None:
            return [c for c, gain in self.tried(choices) if gain and gain.errors * error_cost > c.price]
        is_settled = self.whole_variance < 1e-24 if self._source.labels is None else not self.change
        return [] if is_settled else [choice for choice, _ in self.tried(choices)]

    def _outcomes(self, rows: Floats) -> Floats:
        if self._source.n_classes:
            return labels_and_probabilities(self._engine, rows)[1]
        return values(self._engine, rows)[:, np.newaxis]


def rank(worth: float, price: float) -> tuple[bool, float]:
    """What is free comes first, unless it tells nothing."""
    return (price > 0 or not worth > 0), -worth / (price or 1)
