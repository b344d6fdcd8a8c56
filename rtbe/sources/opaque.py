"""A fitted estimator that rtbe does not take apart -> BlackBox.

It is run whole, on the user's own columns. Its first steps are followed only to learn which columns it
uses, which are categories, and what it takes for a hole.
"""

from __future__ import annotations

import copy
import math
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from .._runtime.types import Floats
from ..inputs.containers import Container, column_of, is_categorical, present_cells
from ..inputs.decoding import decode
from ..inputs.rows import as_column, is_frame
from ..inputs.schema import Column, Feature, Inputs, is_missing
from ..inputs.sets import mean_filled, read_features
from ..scorers.black_box import BlackBox, Domain, Slot
from ..scorers.head import Rule
from ..scorers.relay import PLACEHOLDER
from .documents import check_documents, find_vectorisers
from .ensembles import SVM_SLOPE
from .estimators import THRESHOLDS, start_trace, takes_documents, threshold_rule, thresholded, unwrap
from .graph import term_columns
from .linear import is_linear, slope_of_loss
from .private import branch_columns
from .refusals import Unsupported
from .steps import Features, Trace, follow, is_stock, objects_in, with_indicators
from .svm import svm_kind
from .trees.reading import holed_columns

MAX_CATEGORIES = 1000  # in a column whose encoder rtbe does not see
FEW_VALUES = 16  # a feature with no more than these is discrete: guesses take values that it has had
TRIAL_ROWS = 256


def read_opaque(estimator: Any, X: Any, missing_values: Any) -> BlackBox:
    """`X` shows the container and the types that the estimator takes."""
    estimator = copy.deepcopy(estimator)  # so that fitting the source again changes nothing here
    trace, followed = outline(estimator, X)
    vocabularies = _vocabularies(estimator)
    can_rewrite_text = any(map(_runs_other_code, objects_in(estimator)))
    if takes_documents(estimator):
        X = X if is_frame(X) else as_column(X)
    marked = followed.with_markers(missing_values)
    vectorisers = find_vectorisers(estimator, X, marked)
    columns, documents = list(marked.columns), {vectoriser.column for vectoriser in vectorisers}
    terms = term_columns(columns, vectorisers)
    features = list(map(Feature, range(len(columns), len(columns) + len(terms))))
    slots = [Slot()] * len(columns)
    flagged = set(followed.feature_columns[followed.indicators].tolist())
    for position in np.flatnonzero(followed.used).tolist():
        if position in documents:
            columns[position] = columns[position]._replace(is_document=True)
            continue
        if not columns[position].categories:
            series = column_of(X, followed, position)
            columns[position] = _with_categories(columns[position], series, vocabularies, can_rewrite_text)
        slots[position] = _add_features(features, position, columns[position], position in flagged)
    inputs = Inputs((*columns, *terms), tuple(features), vectorisers=vectorisers)

    container = Container.like(X, inputs.given)
    blanks = (
        cells._replace(constant=PLACEHOLDER)
        if i in documents
        else cells._replace(blank=trace.blanks.get(i, math.nan))
        for i, cells in enumerate(container.columns)
    )
    zeros = decode(np.zeros((1, len(followed.features))), followed)[0]
    zeros = np.pad(zeros, (0, len(terms)))[inputs.feature_columns]
    inner, rows = _chain(estimator)[-1], read_features(X, inputs)
    box = black_box(
        estimator,
        inputs,
        tuple(slots),
        replace(container, columns=tuple(blanks)),
        rows,
        rule=threshold_rule(inner) if isinstance(inner, THRESHOLDS) else None,
        zeros=np.where([feature.kind == "number" for feature in features], np.nan_to_num(zeros), 0),
        found=tuple(dict.fromkeys(trace.found)),
        bypassed=tuple(dict.fromkeys(trace.bypassed)),
    )
    if vectorisers:
        check_documents(box, X, _sample(box, rows))
    return box


def outline(estimator: Any, X: Any = None) -> tuple[Trace, Inputs]:
    """What the steps that rtbe can follow tell of the estimator's columns."""
    labels = estimator.classes_ if is_classifier(estimator) else (-1, 1)
    if len(labels) < 2 or isinstance(labels[0], np.ndarray | list):
        raise ValueError(f"This {type(estimator).__name__} must give each row one of two or more labels.")
    trace, features = start_trace(estimator)
    if is_frame(X):  # LightGBM records names with underscores for their spaces
        spelled = {str(name).replace(" ", "_"): name for name in X.columns if isinstance(name, str)}
        given = set(X.columns)
        trace.columns[:] = [
            column
            if column.name in given
            else column._replace(name=spelled.get(column.name or "", column.name))
            for column in trace.columns
        ]
    rest, features = _follow_first_steps(estimator, features, trace)
    dropped, features = _dropped(rest), with_indicators(features, trace)
    return trace, Inputs(tuple(trace.columns), tuple(f for i, f in enumerate(features) if i not in dropped))


def holed_in_training(estimator: Any) -> set[int]:
    """The user's columns that had holes, as the splits of a tree model at the end of it tell.

    Behind a step that rtbe cannot follow, they are known only if the trees take as many columns as that step.
    """
    last = _chain(estimator)[-1]
    holed, width = holed_columns(last)
    if not holed:
        return set()
    trace, features = start_trace(estimator)
    features = _follow_first_steps(estimator, features, trace)[1]
    return {features[i].column for i in holed} if len(features) == width else set()


def black_box(
    estimator: Any,
    inputs: Inputs,
    slots: tuple[Slot, ...],
    container: Container,
    rows: Floats,
    *,
    rule: Rule | None,
    zeros: Floats | None = None,
    found: tuple[str, ...],
    bypassed: tuple[str, ...],
) -> BlackBox:
    """Try the estimator, which this may change, on rows of features, to learn where its scores are."""
    labels = estimator.classes_ if is_classifier(estimator) else np.empty(0)
    classes = np.array(labels, object if isinstance(labels, list) else None)
    n_classes, has_probabilities = len(classes), hasattr(estimator, "predict_proba")
    chain = _chain(estimator)
    last = chain[-1]
    shape = getattr(last, "decision_function_shape", None) if n_classes > 2 else None
    # Votes say little of how sure an SVM is, so rtbe counts them itself, from the scores of the pairs.
    is_plain = svm_kind(last) is not None and all(map(is_stock, chain))
    counts_votes = shape == "ovr" and is_plain and not (has_probabilities or last.break_ties)
    if counts_votes:
        last.decision_function_shape = "ovo"
    is_pairs = n_classes == 2 or counts_votes or shape == "ovo"
    scheme = (
        "pairs"
        if is_pairs
        else "rest"
        if n_classes
        else "regression"
        if is_regressor(estimator)
        else "one_class"
    )
    box = BlackBox(
        inputs=inputs,
        scheme=scheme,
        classes=classes,
        class_weights=np.ones(n_classes),
        rule=rule or Rule("largest" if scheme == "rest" else "vote"),
        sign=-1 if n_classes == 2 else 1,
        shows_votes=counts_votes,
        slope=SVM_SLOPE if svm_kind(last) else slope_of_loss(last) if is_linear(last) else 0.0,
        estimator=estimator,
        slots=slots,
        container=container,
        domains=_domains(rows, slots, container, _vocabularies(estimator)),
        zeros=np.zeros(len(inputs.features)) if zeros is None else zeros,
        found=found,
        bypassed=bypassed,
    )
    return _with_method(box, _sample(box, rows))


def _sample(box: BlackBox, rows: Floats) -> Floats:
    """Some of the rows, with legal values in their holes."""
    sample = rows[np.random.default_rng(0).permutation(len(rows)) < TRIAL_ROWS]
    return box.make_scorer("float64").snapped(mean_filled(sample, box.zeros), np.isnan(sample))


def _with_method(box: BlackBox, sample: Floats) -> BlackBox:
    estimator = box.estimator
    if box.scheme == "regression":
        if (width := box.call("predict", sample).shape[1]) != 1:
            raise ValueError(
                f"This {type(estimator).__name__} gives each row {width} values: give data a y with as many."
            )
        return box
    has_scores = (
        hasattr(estimator, "decision_function")
        and box.call("decision_function", sample).shape[1] == box.n_outputs
    )
    box = replace(box, shows_scores=has_scores and not box.shows_votes)
    if box.scheme == "one_class":
        return replace(box, method="decision_function") if has_scores else box
    needs_scores = box.rule.kind == "score_threshold" or (box.scheme == "pairs" and box.n_classes > 2)
    if hasattr(estimator, "predict_proba") and not needs_scores:
        shares = box.call("predict_proba", sample)
        # A forest's 0 means less than one tree's vote.
        least = shares[shares > 0].min() / 2 if (shares == 0).any() else 0
        box = replace(box, method="predict_proba", least_probability=float(np.clip(least, 2e-16, 0.01)))
    elif has_scores:
        box = replace(box, method="decision_function")
    if box.rule.is_threshold or box.method == "predict":
        return box
    scores, labels = box.scores(sample), box.predict(sample)
    if box.scheme == "rest":
        return replace(box, overrules_scores=bool((scores.argmax(axis=1) != labels).any()))
    votes = np.where(scores > 0, *box.output_classes.T)
    winners = np.array([np.bincount(row).argmax() for row in votes])
    return replace(box, overrules_scores=bool((winners != labels).any()))


def _add_features(features: Features, position: int, column: Column, has_indicator: bool) -> Slot:
    """A number keeps its own feature beside its one-hot block, so that an unknown one arrives as it is."""
    slot = Slot()
    if not column.is_text:
        slot = slot._replace(value=len(features))
        features.append(Feature(position))
    if column.categories:
        slot = slot._replace(first=len(features), categories=tuple(column.codes))
        features += [Feature(position, "table", table=((code, 1.0),)) for code in column.codes]
    if has_indicator:
        slot = slot._replace(indicator=len(features))
        features.append(Feature(position, "indicator"))
    return slot


def _domains(
    rows: Floats, slots: tuple[Slot, ...], container: Container, vocabularies: list[list[Any]]
) -> tuple[Domain, ...]:
    domains = [Domain()] * rows.shape[1]
    encoded = [np.array(v, float) for v in vocabularies if v and isinstance(v[0], int | float)]
    for slot, cells in zip(slots, container.columns, strict=True):
        if slot.value >= 0:
            values = np.unique(rows[~np.isnan(rows[:, slot.value]), slot.value])
            is_discrete = len(values) <= FEW_VALUES or any(np.isin(values, known).all() for known in encoded)
            domains[slot.value] = Domain(
                tuple(values.tolist()) if is_discrete or slot.categories else (),
                np.dtype(cells.number_type).kind != "f",
                cells.number_type == "float32",
            )
    return tuple(domains)


def _with_categories(column: Column, series: Any, vocabularies: list[list[Any]], is_unsure: bool) -> Column:
    """The column with the categories that the data has, and whatever its encoder knows besides."""
    declared = list(series.cat.categories) if hasattr(series, "iloc") and is_categorical(series) else []
    is_numeric = getattr(getattr(series, "dtype", None), "kind", "O") in "fiub"
    cells = [
        c for c in (*declared, *(() if is_numeric else present_cells(series))) if not column.is_marker(c)
    ]
    seen = {cell for cell in cells if isinstance(cell, str)}
    if not seen:
        return (
            column._replace(categories=tuple(map(float, declared)))
            if len(declared) <= MAX_CATEGORIES
            else column
        )
    known = {text for values in vocabularies if seen.intersection(values) for text in values}
    categories = sorted(text for text in seen | known if isinstance(text, str) and not column.is_marker(text))
    if len(categories) > MAX_CATEGORIES:
        raise ValueError(
            f"The column {column.name or ''!r} has {len(categories):,} different texts, past the limit of "
            f"{MAX_CATEGORIES:,} categories. Drop it in front of the model."
        )
    # Other text reaches the estimator as one stand-in, which is right only if it is looked up as it is.
    is_looked_up = (bool(known) or is_categorical(series)) and not is_unsure
    return column._replace(categories=tuple(categories), strict=not is_looked_up)


def _runs_other_code(part: Any) -> bool:
    if isinstance(part, FunctionTransformer):
        return part.func is not None and not isinstance(part.func, np.ufunc)
    return hasattr(part, "transform") and not is_stock(part)


def _vocabularies(estimator: Any) -> list[list[Any]]:
    """The categories of every encoder inside."""
    return [
        [value for value in np.ravel(values).tolist() if not is_missing(value)]
        for part in objects_in(estimator)
        for values in getattr(part, "categories_", ())
    ]


def _follow_first_steps(estimator: Any, features: Features, trace: Trace) -> tuple[Any, Features]:
    """Returns the rest of the estimator, and the features that it takes."""
    if (inner := unwrap(estimator)) is not None:
        return _follow_first_steps(inner, features, trace)
    if isinstance(estimator, THRESHOLDS):
        rest, features = _follow_first_steps(thresholded(estimator), features, trace)
        trace.found.append(type(estimator).__name__)
        return rest, features
    if not isinstance(estimator, Pipeline):
        trace.found.append(type(estimator).__name__)
        return estimator, features
    for i, (_, step) in enumerate(estimator.steps[:-1]):
        attempt = copy.deepcopy(trace)
        try:
            features = follow(step, features, attempt)
        except Unsupported:
            trace.found += [type(later).__name__ for _, later in estimator.steps[i:]]
            return step, features
        vars(trace).update(vars(attempt))
    return _follow_first_steps(estimator.steps[-1][1], features, trace)


def _dropped(estimator: Any) -> set[int]:
    """The columns that the estimator throws away at once, such as an id."""
    if isinstance(estimator, ColumnTransformer):
        branches = [name for name, branch, _ in estimator.transformers_ if branch != "drop"]
        return set(range(estimator.n_features_in_)).difference(
            *(branch_columns(estimator, b) for b in branches)
        )
    if isinstance(estimator, Pipeline):
        return _dropped(estimator[0])
    if isinstance(estimator, CalibratedClassifierCV):
        return set.intersection(*(_dropped(part.estimator) for part in estimator.calibrated_classifiers_))
    inner = unwrap(estimator)
    return set() if inner is None else _dropped(inner)


def _chain(estimator: Any) -> list[Any]:
    """The estimator, and each one inside it whose answers it passes on as they are."""
    inner = estimator.steps[-1][1] if isinstance(estimator, Pipeline) else unwrap(estimator)
    return [estimator] if inner is None else [estimator, *_chain(inner)]
