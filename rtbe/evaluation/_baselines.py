"""What a user could do with the training set at run time: impute from neighbours, or train again."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.impute import KNNImputer
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from .._runtime.types import Array, Flags, Floats
from ..adaptation import adapt
from ..inputs.schema import abridged
from ..model import AdaptedModel
from ..predictor import Predictor
from ..recipe import Recipe
from ..scorers.machine import Machine
from ..strategies.reference import Data, mean_filled
from ..wrapped import Wrapped
from ._data import NumberRows
from ._models import on_features, plain_inputs

# Rows of numbers with holes -> positions among the labels (or values), and risks. These must pickle.
Baseline = Callable[[Floats], tuple[Array, Floats]]
UNKNOWN = np.array([np.nan])


def answer(model: AdaptedModel, numbers: Floats) -> tuple[Array, Floats]:
    rows, labels = NumberRows(numbers), model._predictor.labels
    predicted, risk = (
        model._labels_and_risks(rows) if hasattr(model, "classes_") else (model.predict(rows), UNKNOWN)
    )
    if labels is None:
        return predicted, risk
    order = np.argsort(labels)
    return order[np.searchsorted(labels[order], predicted)].astype(np.int32), risk


class Neighbours:
    """`KNNImputer` on an SVM's features. Another classifier's may be in any units, so they are scaled."""

    def __init__(self, model: AdaptedModel, numbers: Floats) -> None:
        self._model, self._filled_model = model, on_features(model, "mean")
        features = _training_features(model, numbers)
        self._scaler = StandardScaler(with_mean=False, with_std=isinstance(model._predictor, Wrapped))
        self._imputer = KNNImputer().fit(self._scaler.fit_transform(features))

    def __call__(self, numbers: Floats) -> tuple[Array, Floats]:
        predictor = self._model._predictor
        features = predictor.encoder.features(numbers)
        guesses = self._scaler.inverse_transform(self._imputer.transform(self._scaler.transform(features)))
        filled = np.where(holes := np.isnan(features), guesses, features)
        return answer(
            self._filled_model,
            predictor._snapped(filled, holes) if isinstance(predictor, Wrapped) else filled,
        )


def refitting(model: AdaptedModel, numbers: Floats, targets: Array) -> Baseline:
    """Answer each set of holes by training again on these rows."""
    predictor = model._predictor
    if absent := np.delete(predictor.classes, targets if len(predictor.classes) else []).tolist():
        raise ValueError(
            f"The training set has no row of the class {abridged(absent)}. It needs every class."
        )
    features = _training_features(model, numbers)
    rows = mean_filled(features, np.zeros(features.shape[1]))
    if isinstance(predictor, Wrapped):
        parts = predictor._source.estimator.get_params().values()
        if any(isinstance(part, FrozenEstimator) for part in parts):
            raise ValueError("The source holds a FrozenEstimator, which cannot be trained again.")
        rows = predictor._snapped(rows, np.isnan(features))
        return partial(_by_mask, model, partial(_fit_classifier, predictor, rows, targets))
    if _is_plain_svc(predictor):
        return partial(_by_mask, model, partial(_fit_svc, predictor.machine, rows, targets))
    options = replace(predictor.options, strategy="retrain")
    recipe = Recipe(predictor.recipe.machine, options, Data(rows, targets.astype(float)))
    return partial(answer, AdaptedModel(Predictor(recipe)))


def _by_mask(model: AdaptedModel, fit: Callable[[Flags], Baseline], numbers: Floats) -> tuple[Array, Floats]:
    """`fit` takes a set of holes, and gives what answers the features of the rows that have them."""
    features = model._predictor.encoder.features(numbers)
    predicted, risk = np.empty(len(features), np.int32), np.empty(len(features))
    patterns, pattern = np.unique(np.isnan(features), axis=0, return_inverse=True)
    for i, holes in enumerate(patterns):
        mine = pattern.ravel() == i
        predicted[mine], risk[mine] = (
            fit(holes)(features[mine]) if holes.any() else answer(model, numbers[mine])
        )
    return predicted, risk


def _fit_classifier(predictor: Wrapped, rows: Floats, targets: Array, holes: Flags) -> Baseline:
    """A pipeline may ask for a column by name, so a missing one is held constant and not dropped."""
    source, flattened = predictor._source, np.where(holes, rows[0], rows)
    estimator = clone(source.estimator).fit(source.table(flattened), source.classes[targets])
    refitted = replace(source, estimator=estimator, inputs=plain_inputs(source.inputs))
    options = replace(predictor.options, strategy="mean", groups=())
    model = AdaptedModel(Wrapped(refitted, options, flattened, targets.astype(np.intp)))
    return lambda features: answer(model, np.where(holes, rows[0], features))


def _is_plain_svc(predictor: Predictor) -> bool:
    """Whether one SVC can stand for "retrain", which fits each pair alone and is then five times slower."""
    machine = predictor.machine
    is_plain = (machine.rule.kind, machine.link.kind, predictor.options.priors) == ("vote", "default", None)
    return is_plain and len(machine.segment_sizes) == machine.n_classes > 2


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
    features: Floats = model._predictor.encoder.features(numbers)
    if (empty := np.isnan(features).all(axis=0)).any():
        features[:, empty] = model._predictor.reference.rows[:, empty].mean(axis=0)
    return features
