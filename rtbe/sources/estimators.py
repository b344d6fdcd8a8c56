"""A fitted scikit-learn estimator, with its wrappers and pipelines, -> Source."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from sklearn.base import is_classifier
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

from ..inputs.schema import Column, Feature, Inputs
from ..scorers.head import ABOVE_ZERO, Link, Rule, Source
from ..scorers.machine import Machine
from ..scorers.trees import Trees
from . import feature_engine, maps, private, vectorisers  # noqa: F401  (three of them only register their steps)
from .ensembles import ENSEMBLES, averaged, of_decisions, of_shares, read_ensemble, side_by_side
from .graph import Graph, NoRoom, Taps
from .linear import is_linear, read_linear
from .multiclass import are_alike, joined
from .refusals import Unsupported
from .steps import Features, Trace, follow, gives_sparse, is_a, is_sampler, objects_in
from .svm import check_kernel, read_svm, svm_kind
from .trees.assembly import as_trees
from .trees.forest import Forest
from .trees.reading import derives_from, read_forest

THRESHOLDS = (FixedThresholdClassifier, TunedThresholdClassifierCV)
TREE_LIBRARIES = "sklearn.", "imblearn.", "xgboost.", "lightgbm.", "rtbe."
ANSWERING = "predict", "predict_proba", "decision_function", "score_samples"


def read_estimator(estimator: Any, room: int = 0) -> tuple[Source, Graph]:
    """Raises Unsupported where rtbe does not know a part. The graph has what the steps tell of the rows.

    `room` is for so many terms, which must come before the columns that nodes write.
    """
    trace, features = start_trace(estimator)
    graph = Graph(trace.columns + [Column()] * room, n_given=len(trace.columns))
    try:
        source = graph.finish(_read(estimator, features, graph))
    except NoRoom as lack:
        return read_estimator(estimator, lack.n_terms)
    except Unsupported:
        raise
    except (ValueError, AttributeError, LookupError) as error:
        if not graph.nodes and not any(is_a(part, *ENSEMBLES) for part in objects_in(estimator)):
            raise
        # One odd member or map must not keep the source from being called whole.
        raise Unsupported(f"rtbe cannot take a part of it apart ({error!s:.300})", "Fit it again") from error
    return source, graph


def start_trace(source: Any) -> tuple[Trace, Features]:
    """The source's own columns, each as it stands."""
    if isinstance(source, type) or not hasattr(source, "fit"):
        raise TypeError(
            "The source must be a fitted scikit-learn estimator, the path of a model file or the result "
            f"of read_model, not {source if isinstance(source, type) else type(source).__name__}. A Booster "
            "of XGBoost or LightGBM will do too."
        )
    if not isinstance(source, FixedThresholdClassifier):  # which may wrap a fitted one and not be fitted
        _check_fitted(source)
    layers = list(_layers(source))
    widths = [layer.n_features_in_ for layer in layers if hasattr(layer, "n_features_in_")]
    names = [layer.feature_names_in_ for layer in layers if hasattr(layer, "feature_names_in_")]
    if derives_from(layers[-1], "catboost.CatBoost"):  # a copy of one has lost its n_features_in_
        own = layers[-1].feature_names_
        widths, names = [len(own)], [own] * (own != list(map(str, range(len(own)))))
    if takes_documents(source):
        widths = [1]
    if not widths:
        _check_fitted(layers[-1])
        if svm_kind(layers[-1]):
            check_kernel(layers[-1])
        raise ValueError(
            f"This {type(source).__name__} has no n_features_in_: rtbe needs a table of columns."
        )
    inputs = Inputs.plain(widths[0], names[0] if names and len(names[0]) == widths[0] else None)
    return Trace(list(inputs.columns)), list(inputs.features)


def takes_documents(estimator: Any) -> bool:
    """Whether it takes a plain sequence of texts, and no table."""
    has_columns = any(hasattr(layer, "n_features_in_") for layer in _layers(estimator))
    return not has_columns and any(is_a(part, *vectorisers.NAMES) for part in objects_in(estimator))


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
        steps = [
            step for _, step in estimator.steps if step not in (None, "passthrough") and not is_sampler(step)
        ]
        yield from _layers(steps[0]) if steps else ()
    elif isinstance(estimator, THRESHOLDS):
        yield from _layers(thresholded(estimator))
    elif (inner := unwrap(estimator)) is not None:
        yield from _layers(inner)


def _read(estimator: Any, features: Features, trace: Graph) -> Source:
    name = type(estimator).__name__
    if isinstance(estimator, Pipeline):
        was_sparse = trace.is_sparse
        for _, step in estimator.steps[:-1]:
            features, trace.is_sparse = follow(step, features, trace), gives_sparse(step, trace.is_sparse)
        source = _read(estimator.steps[-1][1], features, trace)
        trace.is_sparse = was_sparse  # for the next member of an ensemble
        return source
    if (forest := read_forest(estimator)) is not None:
        # Rows that are made from thresholds are too unlike real ones to show what such code changes.
        own_code = [
            kind for kind in type(estimator).__mro__ if not kind.__module__.startswith(TREE_LIBRARIES)
        ]
        if any(method in vars(kind) for kind in own_code for method in ANSWERING):
            raise Unsupported(f"{name} answers by code of its own", "Fit the library's own class")
        return _of_trees(forest, estimator, features, trace)
    if svm_kind(estimator) or is_linear(estimator):
        _check_fitted(estimator)
        if len(features) != estimator.n_features_in_:
            raise ValueError(
                f"The steps give {len(features)} features, but {name} takes {estimator.n_features_in_}."
            )
        trace.found.append(name)
        return (read_svm if svm_kind(estimator) else read_linear)(estimator, trace.inputs(features))
    if isinstance(estimator, RFE):
        return _read(estimator.estimator_, follow(estimator, features, trace), trace)
    if (inner := unwrap(estimator)) is not None:
        source = _read(inner, features, trace)
    elif isinstance(estimator, THRESHOLDS):
        source = _plain_scores_only(_read(thresholded(estimator), features, trace), name, trace)
        source = replace(source, rule=threshold_rule(estimator))
    elif isinstance(estimator, CalibratedClassifierCV):
        folds = [_calibrated(estimator, fold, features, trace) for fold in estimator.calibrated_classifiers_]
        places = [np.arange(folds[0].n_classes)] * len(folds)
        source = (
            averaged(trace, folds, folds[0].classes, places, np.ones(len(folds))) if folds[1:] else folds[0]
        )
    elif isinstance(estimator, OneVsRestClassifier | OneVsOneClassifier):
        source = _multiclass(estimator, features, trace)
    elif isinstance(estimator, TransformedTargetRegressor):
        source = _rescaled_target(estimator, _read(estimator.regressor_, features, trace))
    elif is_a(estimator, *ENSEMBLES):
        source = read_ensemble(estimator, features, trace, _read)
    else:
        raise Unsupported(
            f"{name} keeps no support vectors, and is no linear model, booster or forest", "Use one of those"
        )
    trace.found.append(name)
    return source


def _of_trees(forest: Forest, estimator: Any, features: Features, trace: Graph) -> Source:
    if trace.vectorisers:
        raise Unsupported(f"{forest.name} comes after a vectoriser of text", "Use an SVM or a linear model")
    if len(features) != forest.n_columns:
        raise ValueError(
            f"The steps give {len(features)} features, but {forest.name} takes {forest.n_columns}."
        )
    if forest.lacks_absent and trace.is_sparse:
        forest = replace(forest, marker=0.0)
    # No hole gets past an imputer, and no sparse row of the user's past most steps.
    is_first = not trace.found and not trace.bypassed
    forest = replace(
        forest,
        takes_holes=forest.takes_holes and not any("Imputer" in name for name in trace.bypassed),
        lacks_absent=forest.lacks_absent and is_first,
    )
    trace.found.append(forest.name)
    classes = np.array(estimator.classes_) if is_classifier(estimator) else np.empty(0)
    return as_trees(forest, features, trace.columns, classes, Taps)


def _plain_scores_only(source: Source, wrapper: str, graph: Graph) -> Source:
    if source.n_classes == 2 and source.shows_votes:
        raise Unsupported(f"{wrapper} wraps a two-class OneVsOneClassifier", "Wrap the SVM itself")
    if graph.own_answers(source, "decisions") or graph.own_answers(source, "probabilities"):
        raise Unsupported(f"{wrapper} wraps an ensemble with several kinds of score", "Wrap the SVM itself")
    return source


def _calibrated(wrapper: Any, calibrated: Any, features: Features, trace: Graph) -> Source:
    machine = _read(calibrated.estimator, features, trace)
    has_scores = hasattr(calibrated.estimator, "decision_function")
    if not has_scores and isinstance(machine, Trees):
        machine, has_scores = of_shares(machine, trace), True
    elif trace.own_answers(machine, "decisions") or trace.own_answers(machine, "probabilities"):
        machine = of_decisions(machine, trace)
    is_pairs = machine.n_classes > 2 and machine.scheme == "pairs" and not machine.shows_votes
    if is_pairs or machine.n_classes != len(wrapper.classes_) or not has_scores:
        raise Unsupported(
            "CalibratedClassifierCV does not calibrate one score for each class",
            'Calibrate the SVM itself, with decision_function_shape="ovr"',
        )
    if isinstance(machine, Machine) and (n_folds := len(wrapper.calibrated_classifiers_)) > 1:
        # The folds' support vectors together are those of all the rows.
        machine = replace(machine, n_training_rows=machine.n_training_rows * n_folds // (n_folds - 1))
    parts = calibrated.calibrators
    if wrapper.method == "sigmoid":
        link = Link("sigmoid", tuple(float(p.a_) for p in parts), tuple(float(p.b_) for p in parts))
    elif wrapper.method == "isotonic":
        curves = tuple((tuple(p.X_thresholds_.tolist()), tuple(p.y_thresholds_.tolist())) for p in parts)
        link = Link("isotonic", curves=curves)
    else:
        link = Link(wrapper.method, (float(parts[0].beta_),), (0.0,))
    return replace(machine, classes=np.array(wrapper.classes_), link=link, rule=Rule("likeliest"))


def _multiclass(wrapper: Any, features: Features, trace: Graph) -> Source:
    name, classes = type(wrapper).__name__, np.array(wrapper.classes_)
    is_rest = isinstance(wrapper, OneVsRestClassifier)
    if is_rest and wrapper.multilabel_:
        raise Unsupported(f"This {name} gives several labels to a row", "Put it last, outside other wrappers")
    members = [_read(estimator, features, trace) for estimator in wrapper.estimators_]
    if any(member.n_classes != 2 or member.shows_votes or member.rule.is_threshold for member in members):
        raise Unsupported(f"{name} holds more than plain classifiers", "Wrap the SVM itself")
    if len(classes) == 2:
        only = _plain_scores_only(members[0], name, trace)
        if only.rule.kind == "likeliest":
            raise Unsupported(f"{name} wraps a calibrated model of two classes", "Leave it out")
        if is_rest:  # a score of 0 goes to the first class
            return replace(only, classes=classes, rule=Rule("score_threshold", 1, ABOVE_ZERO))
        return replace(only, classes=classes, shows_votes=True, link=Link())
    rule = Rule(_rest_rule() if is_rest else "confident_vote")
    parts = [member.machine for member in members if member.machine and member.rule.kind == "vote"]
    if len(parts) < len(members) or not are_alike(parts) or len({repr(p.inputs.features) for p in parts}) > 1:
        return side_by_side(wrapper, members, trace, is_rest, rule)
    return joined(parts, classes, is_rest, rule)


@cache
def _rest_rule() -> str:
    """Which of several equal scores wins depends on scikit-learn's version."""
    undecided = OneVsRestClassifier(DummyClassifier()).fit(np.eye(3), [0, 1, 2])
    return "last_largest" if undecided.predict(np.eye(3))[0] == 2 else "largest"


def _rescaled_target(wrapper: Any, source: Any) -> Any:
    """Fold the inverse of a plain scaler on the target into the weights, which every last part has."""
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
    if isinstance(source, Trees):
        if source.ending != "identity":
            raise problem
        return source.rescaled(1 / target.scale, target.shift)
    source = replace(
        source, weights=source.weights / target.scale, biases=source.biases / target.scale + target.shift
    )
    return replace(source, cost=source.cost / target.scale) if source.machine else source
