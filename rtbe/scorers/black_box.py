"""Any fitted classifier, regressor or outlier detector, run as it is on completed rows."""

from __future__ import annotations

import sys
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self, cast

import numpy as np

from .._runtime.lazy import cached_property
from .._runtime.types import Array, Floats, Indices
from ..inputs.containers import Cells, Container
from ..inputs.labels import class_indices
from ..inputs.text import CalledVectoriser
from ._callback import Callback
from .head import OwnMethods, Source, Stored

TIE_BREAK = 1e-12
BOOSTERS = ("catboost", "lightgbm", "xgboost")
VECTORISER_FIELDS = ("column", "n_hashed", "steps", "frame", "takes_table", "blank")


class Slot(NamedTuple):
    """Which features make one of the estimator's columns; -1 for none."""

    value: int = -1  # the number itself
    first: int = -1  # of a one-hot block, which overrules it
    categories: tuple[float, ...] = ()  # the numbers, or codes of text, that the block stands for
    indicator: int = -1  # where it is 1 the column stays empty, since the estimator looks for that


class Domain(NamedTuple):
    """The values that a guess at a feature may take."""

    levels: tuple[float, ...] = ()
    is_whole: bool = False
    is_single: bool = False


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class BlackBox(Source):
    """`inputs` make the features that are completed, and `slots` and `container` the estimator's rows."""

    scorer_kind = "callback"
    saved_settings = (
        ("method", str),
        ("shows_scores", bool),
        ("least_probability", float),
        ("overrules_scores", bool),
    )
    saved_floats = ("zeros",)
    runs_python = True
    estimator: Any
    slots: tuple[Slot, ...]
    container: Container
    domains: tuple[Domain, ...]
    zeros: Floats
    method: str = "predict"  # the one that the scores come from
    shows_scores: bool = False  # whether its decision_function is the one to show for complete rows
    least_probability: float = sys.float_info.epsilon  # stands for 0 under a logarithm
    overrules_scores: bool = False  # whether predict can disagree with the scores
    # Where it is one target of a regressor that gives several at once: that regressor, and which of them.
    whole: Any = None
    target: int = 0

    def __repr__(self) -> str:
        return f"<{type(self.estimator).__name__}, called on completed rows>"

    def stored(self) -> Stored:
        """Its objects are of plain types and the user's own, so that a pickle outlives these classes."""
        objects = {
            "estimator": self.estimator,
            "among": (self.whole, self.target),
            "classes": self.classes,
            "slots": [slot._asdict() for slot in self.slots],
            "domains": [domain._asdict() for domain in self.domains],
            "container": (self.container.kind, self.container.names),
            "vectorisers": [{n: getattr(v, n) for n in VECTORISER_FIELDS} for v in self.inputs.vectorisers],
            "cells": [cells._asdict() for cells in self.container.columns],
        }
        return super().stored()._replace(objects=objects)

    @classmethod
    def restored(cls, stored: Stored, **fields: Any) -> Self:
        if (objects := stored.objects) is None:
            raise ValueError("it is only a part of a pickled model")
        if called := tuple(CalledVectoriser(**entry) for entry in objects.get("vectorisers", ())):
            fields["inputs"] = replace(fields["inputs"], vectorisers=called)
        kind, names = objects["container"]
        fields["whole"], fields["target"] = objects.get("among", (None, 0))
        fields |= {
            "estimator": objects["estimator"],
            "classes": objects["classes"],
            "slots": tuple(Slot(**slot) for slot in objects["slots"]),
            "domains": tuple(Domain(**domain) for domain in objects["domains"]),
            "container": Container(kind, names, tuple(Cells(**cells) for cells in objects["cells"])),
        }
        return super().restored(stored, **fields)

    def make_scorer(self, dtype: str) -> Callback:
        return Callback(self.scores, self.n_outputs, self.domains)

    @property
    def own_methods(self) -> OwnMethods | None:
        if self.scheme == "regression":
            return None
        has_probabilities = self.n_classes and hasattr(self.estimator, "predict_proba")
        return OwnMethods(
            None
            if self._predicts_likeliest
            else self.predict,  # so that one call gives the label and its risk
            partial(self.call, "decision_function") if self.shows_scores else None,
            partial(self.call, "predict_proba") if has_probabilities else None,
        )

    @property
    def _predicts_likeliest(self) -> bool:
        """Whether its `predict` is that of a library which takes the likeliest class. Other code may not."""
        last = self.estimator
        while type(last).__module__ == "sklearn.pipeline":
            last = last.steps[-1][1]
        is_known = str(getattr(last.predict, "__module__", "")).partition(".")[0] in BOOSTERS
        return is_known and self.method == "predict_proba" and not self.overrules_scores

    @property
    def known_slope(self) -> float | None:
        """Logistic regression's, so that its scores keep their meaning on rows with holes."""
        if not hasattr(self.estimator, "predict_proba"):
            return super().known_slope
        return 0.5 if self.n_classes == 2 else 1.0

    @property
    def origin(self) -> Floats:
        return self.zeros

    def predict(self, features: Floats) -> Indices:
        labels, name = self._answers("predict", features).ravel(), type(self.estimator).__name__
        return class_indices(labels, cast("Array", self.labels), f"{name}.predict")

    def call(self, method: str, features: Floats) -> Floats:
        """What a method that gives numbers says of each row, as a row."""
        return self._answers(method, features).reshape(len(features), -1).astype(float)

    def scores(self, features: Floats) -> Floats:
        if not self.n_classes:
            return self.call(self.method, features)
        if self.method == "predict":
            return self.sides(self.predict(features)).astype(float)
        scores = self.call(self.method, features)
        if self.method == "predict_proba":
            logs = np.log(np.where(scores == 0, self.least_probability, scores))
            scores = np.diff(logs) if self.n_classes == 2 else logs - logs.mean(axis=1, keepdims=True)
        scores = self.sign * scores
        if self.n_classes == 2 and not self.rule.is_threshold:
            scores[scores == 0] = TIE_BREAK  # scikit-learn gives a tie to the first class
        return self._won_by(self.predict(features), scores) if self.overrules_scores else scores

    def _won_by(self, classes: Indices, scores: Floats) -> Floats:
        """The nearest scores under which each row has that class."""
        sides = self.sides(classes)
        if self.scheme == "rest":
            return np.where(sides > 0, scores.max(axis=1, keepdims=True) + TIE_BREAK, scores)
        return np.where((sides != 0) & (sides * scores <= 0), sides * TIE_BREAK, scores)

    def numbers(self, features: Floats) -> Floats:
        """The estimator's columns, with a code for text and -1 for text that it does not know."""
        values = np.array([slot.value for slot in self.slots])
        numbers = np.where(values < 0, -1.0, features[:, values])
        for column, slot in enumerate(self.slots):
            if slot.categories:
                block = features[:, slot.first : slot.first + len(slot.categories)]
                known = block.any(axis=1) | self.container.columns[column].is_strict
                numbers[known, column] = np.take(slot.categories, block.argmax(axis=1))[known]
            if slot.indicator >= 0:
                numbers[features[:, slot.indicator] > 0.5, column] = np.nan
        return numbers

    @cached_property
    def _relayed(self) -> Any:
        from .relay import with_relays  # which imports scikit-learn

        return with_relays(self.estimator, cast("tuple[CalledVectoriser, ...]", self.inputs.vectorisers))

    def _answer(self, method: str, table: Any, features: Floats, rows: Indices) -> Array:
        if not self.inputs.vectorisers:
            return np.asarray(getattr(self.estimator, method)(table))
        from .relay import relaying

        with relaying(features[rows]):
            return np.asarray(getattr(self._relayed, method)(table))

    def _answers(self, method: str, features: Floats) -> Array:
        tables = self.container.tables(self.numbers(features))
        parts = [(rows, self._answer(method, table, features, rows)) for rows, table in tables]
        if len(parts) == 1:
            return parts[0][1]
        order = np.argsort(np.concatenate([rows for rows, _ in parts]))
        return np.concatenate([values for _, values in parts])[order]
