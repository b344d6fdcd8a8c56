"""A model with several outputs: a predictor for each, and the groups in which they answer a row together.

Outputs with the same features have one encoder, one completer and one cache of masks. Values that one
product or one call gives come from a single engine. Any other outputs each score what a leader has completed.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import fields, replace
from functools import cache
from typing import Any

import numpy as np

from ._core import Engine
from ._runtime.types import Array, Floats
from ._strategy import Strategy
from .answers import ANSWERS, Answers
from .catalogue import AVERAGING
from .completion._rules import LinearValuesRule, ValuesRule
from .inputs.labels import target_columns
from .inputs.schema import Inputs
from .inputs.text import CalledVectoriser
from .parts import fitted_together
from .predictor import Predictor, Share
from .recipe import Recipe, Recipes
from .scorers._decision import Decision
from .scorers.stack import Stack


class Outputs:
    """It has those methods of a Predictor that answer rows, with a column for each output."""

    def __init__(self, recipes: Recipes) -> None:
        found: dict[int, Predictor] = {}
        self._groups: list[_Alone] = []
        for numbers in _alike(recipes.outputs):
            predictors = _predictors([recipes.outputs[i] for i in numbers], len(recipes.outputs))
            found.update(zip(numbers, predictors, strict=True))
            self._groups.append(_group(predictors))
        self._order = np.argsort(list(found))
        self.predictors = [found[number] for number in range(len(found))]
        self.recipe = recipes._replace(outputs=[predictor.recipe for predictor in self.predictors])

    def require(self, name: str) -> None:
        for predictor in self.predictors:
            predictor.require(name)

    def calibrated(self, X: Any, y: Any) -> Outputs:
        read = cache(lambda inputs: by_inputs[inputs].read_held_out(X))
        by_inputs = {predictor.inputs: predictor for predictor in self.predictors}
        pairs = zip(self.predictors, target_columns(y, len(self.predictors)), strict=True)
        recipes = [own.with_held_out(read(own.inputs), targets) for own, targets in pairs]
        return Outputs(self.recipe._replace(outputs=recipes))

    def predict(self, X: Any, return_std: bool = False, progress: bool = False) -> Any:
        if return_std:
            self.predictors[0].require("return_std")
            return tuple(self.answer(X, progress))
        return self._joined([group.predict(X, progress) for group in self._groups])

    def answer(self, X: Any, progress: bool = False) -> Answers:
        answers = zip(*(group.answer(X, progress) for group in self._groups), strict=True)
        return ANSWERS[self.predictors[0].source.task](*map(self._joined, answers))

    def predict_one(self, x: Any) -> Array:
        return self._joined([group.predict_one(x) for group in self._groups])

    def answer_one(self, x: Any) -> tuple[Array, Floats]:
        first, second = map(self._joined, zip(*(group.answer_one(x) for group in self._groups), strict=True))
        return first, second

    def decision_function(self, X: Any, progress: bool = False) -> Any:
        if self.predictors[0].labels is None:
            return self.predict(X, progress=progress)
        scores = self._listed([group.decision_function(X, progress) for group in self._groups])
        return np.column_stack(scores) if all(own.ndim == 1 for own in scores) else scores

    def predict_proba(self, X: Any, progress: bool = False) -> Any:
        shares = self._listed([group.predict_proba(X, progress) for group in self._groups])
        return np.column_stack([own[:, 1] for own in shares]) if self.recipe.is_multilabel else shares

    def mask_risk(self, X: Any, progress: bool = False) -> Floats:
        return np.column_stack([predictor.mask_risk(X, progress) for predictor in self.predictors])

    def _joined(self, parts: Sequence[Array]) -> Array:
        """From each group's columns."""
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)[..., self._order]

    def _listed(self, parts: Sequence[Sequence[Array]]) -> list[Array]:
        each = [array for part in parts for array in part]
        return [each[place] for place in self._order]


class _Alone:
    """An output that shares nothing. Any group gives a column or an entry for each of its outputs."""

    def __init__(self, predictors: list[Predictor]) -> None:
        self._predictors, self._first = predictors, predictors[0]

    def predict(self, X: Any, progress: bool) -> Array:
        return np.column_stack([self._first.predict(X, progress=progress)])

    def answer(self, X: Any, progress: bool) -> Sequence[Array]:
        return [part[:, np.newaxis] for part in self._first.answer(X, progress)]

    def predict_one(self, x: Any) -> Array:
        return np.array([self._first.predict_one(x)])

    def answer_one(self, x: Any) -> Sequence[Array]:
        return [np.array([part]) for part in self._first.answer_one(x)]

    def decision_function(self, X: Any, progress: bool) -> Sequence[Array]:
        return [self._first.decision_function(X, progress)]

    def predict_proba(self, X: Any, progress: bool) -> Sequence[Array]:
        return [self._first.predict_proba(X, progress)]


class _Together(_Alone):
    """Outputs whose rows are read, encoded and completed once."""

    def predict(self, X: Any, progress: bool) -> Array:
        return self._first.run(X, self._predict_chunk, progress)[0]

    def answer(self, X: Any, progress: bool) -> Sequence[Array]:
        return self._first.run(X, self._answer_chunk, progress)

    def predict_one(self, x: Any) -> Array:
        return np.asarray(self._predict_chunk(self._first.encoder.numbers(x), -1, bytearray(1))[0][0])

    def answer_one(self, x: Any) -> Sequence[Array]:
        return [part[0] for part in self._answer_chunk(self._first.encoder.numbers(x), -1, bytearray(1))]

    def _predict_chunk(self, numbers: Floats, first_row: int, stop: bytearray) -> list[Array]:
        raise NotImplementedError

    def _answer_chunk(self, numbers: Floats, first_row: int, stop: bytearray) -> list[Array]:
        raise NotImplementedError


class _Fused(_Together):
    """Values that one scorer gives."""

    def __init__(self, predictors: list[Predictor], engine: Engine) -> None:
        super().__init__(predictors)
        self._engine = engine

    def _predict_chunk(self, numbers: Floats, first_row: int, stop: bytearray) -> list[Array]:
        return [self._engine.answer(numbers, first_row, stop, decisions=True)[1]]

    def _answer_chunk(self, numbers: Floats, first_row: int, stop: bytearray) -> list[Array]:
        _, values, _, stds = self._engine.answer(numbers, first_row, stop, std=True)
        return [values, stds]


class _Led(_Together):
    """Outputs with scorers of their own."""

    def __init__(self, predictors: list[Predictor]) -> None:
        super().__init__(predictors)
        self._answer_each = Engine.leading([predictor.engine for predictor in predictors]).answer_each

    def decision_function(self, X: Any, progress: bool) -> Sequence[Array]:
        def task(*chunk: Any) -> list[Array]:
            scores = [own[1] for own in self._answer_each(*chunk, decisions=True)]
            return [own[:, 0] if own.shape[1] == 1 else own for own in scores]

        return self._first.run(X, task, progress)

    def predict_proba(self, X: Any, progress: bool) -> Sequence[Array]:
        shows_own = [predictor.shows_own_probabilities for predictor in self._predictors]

        def task(*chunk: Any) -> list[Array]:
            return [own[2] for own in self._answer_each(*chunk, probabilities=True, shows_own=shows_own)]

        return self._first.run(X, task, progress)

    def _predict_chunk(self, numbers: Floats, first_row: int, stop: bytearray) -> list[Array]:
        each = self._answer_each(numbers, first_row, stop, decisions=self._first.labels is None)
        columns = [
            values if predictor.labels is None else predictor.labels.take(indices)
            for predictor, (indices, values, _, _) in zip(self._predictors, each, strict=True)
        ]
        return [np.column_stack(columns)]

    def _answer_chunk(self, numbers: Floats, first_row: int, stop: bytearray) -> list[Array]:
        has_labels = self._first.labels is not None
        each = self._answer_each(numbers, first_row, stop, probabilities=has_labels, std=not has_labels)
        pairs = [
            predictor.labels_and_risks(indices, probabilities) if has_labels else [values, stds]
            for predictor, (indices, values, probabilities, stds) in zip(self._predictors, each, strict=True)
        ]
        return [np.column_stack(columns) for columns in zip(*pairs, strict=True)]


def _alike(recipes: Sequence[Recipe]) -> list[list[int]]:
    """The outputs' numbers, in groups that can share a completer.

    Under a rate each output must keep its own negatives from its completer, and so shares none.
    """
    kinds: dict[str, int] = {}
    kind_of = cache(lambda inputs: kinds.setdefault(_described(inputs), len(kinds)))
    groups: dict[object, list[int]] = {}
    for number, recipe in enumerate(recipes):
        source, options = recipe.source, recipe.options
        shares = options.strategy in AVERAGING and options.false_positive_rate is None
        key = kind_of(source.inputs), source.is_sparse, getattr(source, "domains", None), options
        groups.setdefault(key if shares else number, []).append(number)
    return list(groups.values())


def _described(inputs: Inputs) -> str:
    """As text, since NaN is not equal to itself. What a called step does shows only in which step it is."""
    vectorisers = [
        id(own.steps[-1])
        if isinstance(own, CalledVectoriser)
        else [getattr(own, f.name) for f in fields(own)]
        for own in inputs.vectorisers
    ]
    return repr((inputs.columns, inputs.features, inputs.squares, vectorisers))


def _predictors(recipes: list[Recipe], n_outputs: int) -> list[Predictor]:
    if len(recipes) > 1 and "n_draws" not in recipes[0].fitted:
        each = fitted_together([recipe.source for recipe in recipes], recipes[0].data)
        recipes = [replace(r, fitted=r.fitted | own) for r, own in zip(recipes, each, strict=True)]
    share = Share(n_outputs, len(recipes))
    first = Predictor(recipes[0], share=share)
    return [first, *(Predictor(recipe, share=share._replace(first=first)) for recipe in recipes[1:])]


def _group(predictors: list[Predictor]) -> _Alone:
    first, stack = predictors[0], Stack.of([predictor.source for predictor in predictors])
    if len(predictors) == 1:
        return _Alone(predictors)
    if first.labels is not None or (scorer := stack.fused_scorer(first.options.dtype)) is None:
        return _Led(predictors)
    decision, spreads = Decision(stack, 1.0), np.array([own.parts.spread for own in predictors])
    common = scorer, decision, first.parts.completer, int(first.recipe.fitted["n_draws"]), spreads
    rule = ValuesRule(*common) if stack.weights is None else LinearValuesRule(*common, stack.weights)
    return _Fused(predictors, first.make_engine(rule, Strategy(scorer, decision), first.engine.cache))
