"""What a user could do with the training set at run time: impute from neighbours, or train again."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.impute import KNNImputer
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from .._runtime.types import Array, Flags, Floats
from ..adaptation import adapt
from ..inputs.containers import Container
from ..inputs.decoding import decode
from ..inputs.labels import class_indices, require_every_class
from ..inputs.rows import NumberRows, Rows
from ..inputs.sets import Data, mean_filled
from ..model import AdaptedModel, predictor_of
from ..options import Options
from ..predictor import Predictor
from ..recipe import Recipe
from ..scorers.black_box import BlackBox
from ..scorers.calculus import FOR_HISTOGRAMS
from ..scorers.head import Source
from ..scorers.machine import Machine
from ..sources.steps import objects_in
from ._models import on_features, plain_inputs

UNKNOWN = np.array([np.nan])


class Answered(NamedTuple):
    predicted: Array  # positions among the labels, or values
    risk: Floats = UNKNOWN
    probabilities: Callable[[], Floats] | None = None  # they are asked for once the clock has stopped


Baseline = Callable[[Floats], Answered]  # of rows of numbers with holes. These must pickle.


def answer(model: AdaptedModel, numbers: Floats) -> Answered:
    rows, predictor = NumberRows(numbers), predictor_of(model)
    predicted, risk = predictor.answer(rows) if len(predictor.classes) else (model.predict(rows), UNKNOWN)
    if predictor.labels is None:
        return Answered(predicted.ravel())
    positions = class_indices(predicted.ravel(), predictor.labels).astype(np.int32)
    return Answered(positions, risk, partial(model.predict_proba, rows) if len(predictor.classes) else None)


class Neighbours:
    """`KNNImputer` on an SVM's features. Another classifier's may be in any units, so they are scaled."""

    def __init__(self, model: AdaptedModel, numbers: Floats) -> None:
        self._model, self._filled_model = model, on_features(model, "mean")
        features = _training_features(model, numbers)
        self._scaler = StandardScaler(with_mean=False, with_std=not predictor_of(model).source.machine)
        self._imputer = KNNImputer().fit(self._scaler.fit_transform(features))

    def __call__(self, numbers: Floats) -> Answered:
        predictor = predictor_of(self._model)
        features = predictor.encoder.features(numbers)
        guesses = self._scaler.inverse_transform(self._imputer.transform(self._scaler.transform(features)))
        filled = np.where(holes := np.isnan(features), guesses, features)
        return answer(self._filled_model, predictor.parts.scorer.snapped(filled, holes))


def refitting(model: AdaptedModel, numbers: Floats, targets: Array) -> Baseline:
    """Answer each set of holes by training again on these rows."""
    predictor = predictor_of(model)
    if len(predictor.classes):
        require_every_class(targets, predictor.classes, "the training set")
    features = _training_features(model, numbers)
    rows = predictor.parts.scorer.snapped(mean_filled(features, predictor.source.origin), np.isnan(features))
    if not predictor.can('strategy="retrain"'):
        source, labels = predictor.recipe.source, predictor.labels
        box = cast("BlackBox", source)
        if (estimator := box.estimator if source.runs_python else source.unfitted) is None:
            raise ValueError("This model comes from a file, which does not say how to train it again.")
        if any(isinstance(part, FrozenEstimator) for part in objects_in(estimator)):
            raise ValueError("The source holds a FrozenEstimator, which cannot be trained again.")
        y = targets if labels is None else labels[targets.astype(np.intp)]
        if source.runs_python:
            return partial(_by_mask, model, partial(_fit_called, box, predictor.options, rows, targets, y))
        return partial(_by_mask, model, partial(_fit_compiled, source, predictor.options, rows, y))
    if _is_plain_svc(predictor):
        return partial(_by_mask, model, partial(_fit_svc, predictor.parts.machine, rows, targets))
    options = replace(predictor.options, strategy="retrain")
    recipe = Recipe(predictor.recipe.source, options, Data(rows, targets.astype(float)))
    return partial(answer, AdaptedModel(Predictor(recipe)))


def _by_mask(model: AdaptedModel, fit: Callable[[Flags], Baseline], numbers: Floats) -> Answered:
    """`fit` takes a set of holes, and gives what answers the features of the rows that have them."""
    features = predictor_of(model).encoder.features(numbers)
    kind = float if predictor_of(model).labels is None else np.int32
    predicted, risk = np.empty(len(features), kind), np.empty(len(features))
    patterns, pattern = np.unique(np.isnan(features), axis=0, return_inverse=True)
    n_classes = len(predictor_of(model).classes)
    probabilities = np.empty((len(features), n_classes))
    for i, holes in enumerate(patterns):
        mine = pattern.ravel() == i
        own = fit(holes)(features[mine]) if holes.any() else answer(model, numbers[mine])
        predicted[mine], risk[mine] = own[:2]
        if own.probabilities:  # now, so that the fitted models need not be kept
            probabilities[mine] = own.probabilities()
    return Answered(predicted, risk, probabilities.view if n_classes else None)


def _fit_called(
    box: BlackBox, options: Options, rows: Floats, targets: Array, y: Array, holes: Flags
) -> Baseline:
    """A pipeline may ask for a column by name, so a missing one is held constant and not dropped."""
    flattened = np.where(holes, rows[0], rows)
    estimator = clone(box.estimator).fit(box.container.table(box.numbers(flattened)), y)
    refitted = replace(box, estimator=estimator, inputs=plain_inputs(box.inputs))
    options = replace(options, strategy="mean", groups=(), costs=())
    model = AdaptedModel(Predictor(Recipe(refitted, options, Data(flattened, targets.astype(float)))))
    return lambda features: answer(model, np.where(holes, rows[0], features))


def _fit_compiled(source: Source, options: Options, rows: Floats, y: Array, holes: Flags) -> Baseline:
    """The same for a model that rtbe took apart, whose rows must first go back to the user's columns."""
    container = Container.like(None, source.inputs)

    def table(features: Floats) -> Any:
        return container.table(np.nan_to_num(decode(np.where(holes, rows[0], features), source.inputs)))

    model = adapt(
        clone(source.unfitted).fit(table(rows), y),
        data=(table(rows), y),
        strategy="mean",
        priors=options.priors,
        false_positive_rate=options.false_positive_rate,
    )
    predictor = predictor_of(model)
    return lambda features: answer(
        model, Rows(table(features), predictor.inputs, predictor.encoder).numbers()
    )


def _is_plain_svc(predictor: Predictor) -> bool:
    """Whether one SVC can stand for "retrain", which fits each pair alone and is then five times slower."""
    machine = predictor.parts.machine
    is_plain = (machine.rule.kind, machine.link.kind, predictor.options.priors) == ("vote", "default", None)
    is_stock = machine.kernel not in FOR_HISTOGRAMS
    return is_plain and is_stock and len(machine.segment_sizes) == machine.n_classes > 2


def _fit_svc(machine: Machine, rows: Floats, targets: Array, holes: Flags) -> Baseline:
    svc = SVC(
        kernel="poly" if machine.kernel == "polynomial" else machine.kernel,
        gamma=machine.segment_gammas[0],
        degree=machine.degree,
        coef0=machine.coef0,
        C=machine.cost or 1.0,
        class_weight=dict(enumerate(machine.class_weights)),
    )
    # A column of zeros adds nothing to any kernel.
    return partial(answer, adapt(svc.fit(np.where(holes, 0, rows), targets), strategy="zero"))


def _training_features(model: AdaptedModel, numbers: Floats) -> Floats:
    """With their holes, except that a feature that the training set lacks takes the model's own mean."""
    features: Floats = predictor_of(model).encoder.features(numbers)
    if (empty := np.isnan(features).all(axis=0)).any():
        features[:, empty] = predictor_of(model).parts.sample.rows[:, empty].mean(axis=0)
    return features
