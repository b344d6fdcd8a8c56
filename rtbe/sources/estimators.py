"""A fitted scikit-learn estimator, with its wrappers and pipelines, -> Machine."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import RFE
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import RANSACRegressor
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import Pipeline
from sklearn.semi_supervised import SelfTrainingClassifier
from sklearn.utils.validation import check_is_fitted

from .._runtime.types import Indices
from ..inputs.schema import Column, Feature, Inputs
from ..scorers.head import ABOVE_ZERO, Link, Rule
from ..scorers.machine import Machine
from . import private
from .refusals import Unsupported
from .steps import Features, Trace, follow, with_indicators
from .svm import check_kernel, read_svm, svm_kind

THRESHOLDS = (FixedThresholdClassifier, TunedThresholdClassifierCV)


def read_estimator(source: Any) -> Machine:
    """Raises Unsupported where the source is not an SVM behind steps that act on one column each."""
    trace, features = start_trace(source)
    machine = _read(source, features, trace)
    inputs = Inputs(tuple(trace.columns), tuple(with_indicators(list(machine.inputs.features), trace)))
    return replace(machine, inputs=inputs, found=_once(trace.found), bypassed=_once(trace.bypassed))


def start_trace(source: Any) -> tuple[Trace, Features]:
    """The source's own columns, each as it stands."""
    if isinstance(source, type) or not hasattr(source, "fit"):
        raise TypeError(
            "The source must be a fitted scikit-learn estimator, the path of a model file or the result "
            f"of read_model, not {source if isinstance(source, type) else type(source).__name__}."
        )
    if not isinstance(source, FixedThresholdClassifier):  # which may wrap a fitted one and not be fitted
        _check_fitted(source)
    layers = list(_layers(source))
    widths = [layer.n_features_in_ for layer in layers if hasattr(layer, "n_features_in_")]
    names = [layer.feature_names_in_ for layer in layers if hasattr(layer, "feature_names_in_")]
    if not widths:
        _check_fitted(layers[-1])
        if svm_kind(layers[-1]):
            check_kernel(layers[-1])
        raise ValueError(
            f"This {type(source).__name__} has no n_features_in_: rtbe needs a table of columns."
        )
    inputs = Inputs.plain(widths[0], names[0] if names and len(names[0]) == widths[0] else None)
    return Trace(list(inputs.columns)), list(inputs.features)


def unwrap(estimator: Any) -> Any:
    """The estimator inside a wrapper that changes none of its answers, or None."""
    if isinstance(estimator, FrozenEstimator):
        return estimator.estimator
    if isinstance(estimator, SelfTrainingClassifier | RANSACRegressor):
        return estimator.estimator_
    if hasattr(estimator, "best_params_") and not hasattr(estimator, "best_estimator_"):
        raise ValueError(f"This {type(estimator).__name__} kept no model: fit it with refit=True.")
    return getattr(estimator, "best_estimator_", None)


def threshold_rule(wrapper: Any) -> Rule:
    """What a FixedThresholdClassifier or TunedThresholdClassifierCV compares, and with what."""
    inner = thresholded(wrapper)
    if isinstance(wrapper, FixedThresholdClassifier):
        label, threshold = wrapper.pos_label, wrapper.threshold
    else:
        label, threshold = private.tuned_positive_label(wrapper), wrapper.best_threshold_
    on_probability = wrapper.response_method != "decision_function" and hasattr(inner, "predict_proba")
    return Rule(
        "probability_threshold" if on_probability else "score_threshold",
        1 if label is None else inner.classes_.tolist().index(label),
        0.5 * on_probability if threshold == "auto" else float(threshold),
    )


def thresholded(wrapper: Any) -> Any:
    return getattr(wrapper, "estimator_", wrapper.estimator)


def _check_fitted(estimator: Any) -> None:
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        raise NotFittedError(
            f"This {type(estimator).__name__} is not fitted. Fit it first, or use rtbe.RTBEClassifier."
        ) from None


def _layers(estimator: Any) -> Iterator[Any]:
    """The estimator, then each one inside it that is handed the user's rows unchanged."""
    yield estimator
    if isinstance(estimator, Pipeline):
        steps = [step for _, step in estimator.steps if step not in (None, "passthrough")]
        yield from _layers(steps[0]) if steps else ()
    elif isinstance(estimator, THRESHOLDS):
        yield from _layers(thresholded(estimator))
    elif (inner := unwrap(estimator)) is not None:
        yield from _layers(inner)


def _read(estimator: Any, features: Features, trace: Trace) -> Machine:
    name = type(estimator).__name__
    if isinstance(estimator, Pipeline):
        for _, step in estimator.steps[:-1]:
            features = follow(step, features, trace)
        return _read(estimator.steps[-1][1], features, trace)
    if svm_kind(estimator):
        _check_fitted(estimator)
        if len(features) != estimator.n_features_in_:
            raise ValueError(
                f"The steps give {len(features)} features, but {name} takes {estimator.n_features_in_}."
            )
        trace.found.append(name)
        return read_svm(estimator, Inputs(tuple(trace.columns), tuple(features)))
    if isinstance(estimator, RFE):
        return _read(estimator.estimator_, follow(estimator, features, trace), trace)
    if (inner := unwrap(estimator)) is not None:
        machine = _read(inner, features, trace)
    elif isinstance(estimator, THRESHOLDS):
        machine = _read(thresholded(estimator), features, trace)
        machine = replace(_plain_scores_only(machine, name), rule=threshold_rule(estimator))
    elif isinstance(estimator, CalibratedClassifierCV):
        machine = _calibrated(estimator, features, trace)
    elif isinstance(estimator, OneVsRestClassifier | OneVsOneClassifier):
        machine = _multiclass(estimator, features, trace)
    elif isinstance(estimator, TransformedTargetRegressor):
        machine = _rescaled_target(estimator, _read(estimator.regressor_, features, trace))
    else:
        raise Unsupported(f"{name} keeps no support vectors", "Use SVC, NuSVC, SVR, NuSVR or OneClassSVM")
    trace.found.append(name)
    return machine


def _plain_scores_only(machine: Machine, wrapper: str) -> Machine:
    if machine.n_classes == 2 and machine.shows_votes:
        raise Unsupported(f"{wrapper} wraps a two-class OneVsOneClassifier", "Wrap the SVM itself")
    return machine


def _calibrated(wrapper: Any, features: Features, trace: Trace) -> Machine:
    if len(wrapper.calibrated_classifiers_) > 1:
        raise Unsupported(
            f"CalibratedClassifierCV averages {len(wrapper.calibrated_classifiers_)} models",
            "Fit it with ensemble=False",
        )
    (calibrated,) = wrapper.calibrated_classifiers_
    machine = _read(calibrated.estimator, features, trace)
    is_pairs = machine.n_classes > 2 and machine.scheme == "pairs" and not machine.shows_votes
    if (
        is_pairs
        or machine.n_classes != len(wrapper.classes_)
        or not hasattr(calibrated.estimator, "decision_function")
    ):
        raise Unsupported(
            "CalibratedClassifierCV does not calibrate one score for each class",
            'Calibrate the SVM itself, with decision_function_shape="ovr"',
        )
    parts = calibrated.calibrators
    if wrapper.method == "sigmoid":
        link = Link("sigmoid", tuple(float(p.a_) for p in parts), tuple(float(p.b_) for p in parts))
    elif wrapper.method == "isotonic":
        curves = tuple((tuple(p.X_thresholds_.tolist()), tuple(p.y_thresholds_.tolist())) for p in parts)
        link = Link("isotonic", curves=curves)
    else:
        link = Link(wrapper.method, (float(parts[0].beta_),), (0.0,))
    return replace(machine, classes=np.array(wrapper.classes_), link=link, rule=Rule("likeliest"))


def _multiclass(wrapper: Any, features: Features, trace: Trace) -> Machine:
    """Two-class SVMs side by side: each brings two segments and one output."""
    name, classes = type(wrapper).__name__, np.array(wrapper.classes_)
    is_rest = isinstance(wrapper, OneVsRestClassifier)
    if is_rest and wrapper.multilabel_:
        raise ValueError(f"This {name} gives several labels to a row. Adapt each of its estimators_.")
    parts = [_read(estimator, features, trace) for estimator in wrapper.estimators_]
    first = parts[0]
    for part in parts:
        if part.rule.kind != "vote" or part.n_classes != 2 or part.shows_votes:
            raise Unsupported(f"{name} holds more than plain SVM classifiers", "Wrap the SVM itself")
        shape = part.kernel, part.degree, part.coef0, part.link.kind, repr(part.inputs.features)
        if shape != (first.kernel, first.degree, first.coef0, first.link.kind, repr(first.inputs.features)):
            raise Unsupported(
                f"The SVMs in {name} differ in their kernels or in the steps before them",
                f"Put the steps in front of {name}",
            )
    if len(classes) == 2:
        if is_rest:  # a score of 0 goes to the first class
            return replace(first, classes=classes, rule=Rule("score_threshold", 1, ABOVE_ZERO))
        return replace(first, classes=classes, shows_votes=True, link=Link())

    direction = -1 if is_rest else 1  # each part is positive for its own first class, which is "the rest"
    sides = (
        [(-1, i) for i in range(len(classes))]
        if is_rest
        else zip(*np.triu_indices(len(classes), 1), strict=True)
    )
    labels = np.concatenate(
        [np.array(side)[part.support_classes] for side, part in zip(sides, parts, strict=True)]
    )
    link = Link()
    if is_rest and first.link.kind == "coupled":
        link = Link(
            "coupled_rest", tuple(p.link.slopes[0] for p in parts), tuple(p.link.offsets[0] for p in parts)
        )
    machine = replace(
        first,
        scheme="rest" if is_rest else "pairs",
        support_vectors=np.concatenate([part.support_vectors for part in parts]),
        weights=direction * np.concatenate([part.weights for part in parts], axis=1),
        biases=direction * np.concatenate([part.biases for part in parts]),
        segment_sizes=np.concatenate([part.segment_sizes for part in parts]),
        segment_outputs=np.repeat(np.arange(len(parts)), 2)[:, np.newaxis],
        segment_gammas=np.concatenate([part.segment_gammas for part in parts]),
        classes=classes,
        support_classes=np.maximum(labels, 0).astype(np.intp),
        class_weights=np.ones(len(classes)),
        # Against the rest each SVM has every row; in pairs, each row is in one SVM for each other class.
        n_training_rows=sum(part.n_training_rows for part in parts) // (len(classes) - (not is_rest)),
        rule=Rule(_rest_rule() if is_rest else "confident_vote"),
        link=link,
        sign=-direction,
        shows_votes=not is_rest,
    )
    return replace(machine, support_classes=_name_the_rest(machine, labels)) if is_rest else machine


@cache
def _rest_rule() -> str:
    """Which of several equal scores wins depends on scikit-learn's version."""
    undecided = OneVsRestClassifier(DummyClassifier()).fit(np.eye(3), [0, 1, 2])
    return "last_largest" if undecided.predict(np.eye(3))[0] == 2 else "largest"


def _name_the_rest(machine: Machine, labels: Indices) -> Indices:
    """Classes for the support vectors known only as "not this class" (-1).

    Most are a support vector of their own class too. The others get the model's best other guess.
    """
    vectors = machine.support_vectors
    known = {vector.tobytes(): label for vector, label in zip(vectors, labels, strict=True) if label >= 0}
    excluded = np.repeat(machine.segment_outputs[:, 0], machine.segment_sizes)
    named = np.where(labels >= 0, labels, [known.get(vector.tobytes(), -1) for vector in vectors])
    unnamed = np.flatnonzero((labels < 0) & ((named < 0) | (named == excluded)))
    machine.check_scores(None, "float64")
    scorer = machine.make_scorer("float64")
    for start in range(0, len(unnamed), 256):
        rows = unnamed[start : start + 256]
        scores = scorer.scores(vectors[rows])
        scores[np.arange(len(rows)), excluded[rows]] = -np.inf
        named[rows] = scores.argmax(axis=1)
    return named.astype(np.intp)


def _rescaled_target(wrapper: Any, machine: Machine) -> Machine:
    """Fold the inverse of a plain scaler on the target into the weights."""
    problem = Unsupported(
        "TransformedTargetRegressor changes the target by more than a shift and a scale",
        "Adapt its regressor_, and transform the predictions back yourself",
    )
    try:
        (target,) = follow(wrapper.transformer_, [Feature(0)], Trace([Column()]))
    except Unsupported:
        raise problem from None
    if target.kind != "number":
        raise problem
    return replace(
        machine,
        weights=machine.weights / target.scale,
        biases=machine.biases / target.scale + target.shift,
        cost=machine.cost / target.scale,
    )


def _once(names: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names))
