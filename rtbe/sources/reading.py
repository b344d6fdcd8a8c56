"""Whatever a user gives as a source -> Source. files/formats.py tells a path's format."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from .._runtime.errors import Argument
from ..inputs.drawing import drawn
from ..inputs.schema import Inputs, abridged
from ..scorers.head import Source
from ..scorers.machine import Machine
from ..scorers.trees import Trees
from .refusals import NeedsData, Unsupported


def read_source(given: Any, X: Any, missing_values: Any, progress: bool = False) -> Source:
    """`X` is the rows of `data`, or None."""
    given = as_source(given)
    if isinstance(given, Trees) and given.kept is None:
        from .trees.records import with_matched_rows

        given = with_matched_rows(given, None, progress)
    if isinstance(given, Source):
        return _known_enough(replace(given, inputs=given.inputs.with_markers(missing_values)), X)
    return _read_fitted(given, X, missing_values, progress)


def as_source(given: Any) -> Any:
    """The Source of a file or a Booster. Anything else comes back as it is."""
    if isinstance(given, str | os.PathLike):
        from .files.formats import read_model

        return read_model(given)
    if isinstance(given, Source) or hasattr(given, "fit"):
        return given
    from .trees.reading import alone, read_booster

    try:
        forest = read_booster(given)
        return given if forest is None else alone(forest, Inputs.plain(forest.n_columns))
    except Unsupported as refusal:
        raise ValueError(f"{refusal.problem}. {refusal.remedy}.") from None


def _known_enough(source: Source, X: Any) -> Source:
    """Raises NeedsData where nothing tells the usual values of some column."""
    if X is not None or isinstance(source, Machine):
        return source
    inputs = source.inputs
    unknown = np.isnan(source.kept.rows).all(axis=0) if source.kept else np.ones(len(inputs.features), bool)
    if unknown.any():
        unknown &= np.isnan(drawn(inputs, 2, np.random.default_rng(0))).all(axis=0)
    if unknown.any():
        columns = [inputs.keys[i] for i in np.unique(inputs.feature_sources[unknown])]
        raise NeedsData(
            f"This {repr(source)[1:-1]} keeps no rows, and nothing in it tells the usual values of "
            f"{'its columns' if unknown.all() else abridged(columns)}, as a StandardScaler would. Pass ",
            Argument("data"),
            ": unlabelled rows will do, and they may have holes.",
        )
    return source


def _read_fitted(estimator: Any, X: Any, missing_values: Any, progress: bool) -> Source:
    """Taken apart if that gives its own answers; else, given rows to complete others from, called whole."""
    # These import scikit-learn, which is slow.
    from sklearn.base import clone, is_classifier, is_outlier_detector, is_regressor

    from .agreement import checked
    from .estimators import read_estimator
    from .learned import as_measured, as_trained
    from .lifting import with_records
    from .opaque import read_opaque
    from .trees.records import with_matched_rows

    try:
        source, graph = read_estimator(estimator)
        source = replace(source, inputs=as_trained(source, graph.learned).with_markers(missing_values))
        has_trees = isinstance(source, Trees) or any(isinstance(node.part, Trees) for node in graph.nodes)
        source = with_matched_rows(source, graph, progress) if has_trees else with_records(source, graph)
        source = checked(_known_enough(source, X), estimator, X)
        with suppress(Exception):  # a user's class may raise anything
            source = source if source.machine else replace(source, unfitted=clone(estimator))
        return as_measured(source, X)
    except Unsupported as refusal:
        reason = f"{refusal.problem}. {refusal.remedy}."
    answers = is_classifier(estimator) or is_regressor(estimator) or is_outlier_detector(estimator)
    if not answers or not hasattr(estimator, "predict"):
        raise ValueError(f"{reason} Nor can the source be run as it is: it gives new rows no label or value.")
    if X is None:
        advice = ", and rtbe will complete rows from that and run the source as it is. It needs no labels."
        raise NeedsData(f"{reason} Or pass ", Argument("data"), advice)
    try:
        return checked(read_opaque(estimator, X, missing_values), estimator, X)
    except Unsupported as refusal:
        raise ValueError(f"{reason} Nor can the source be run as it is: {refusal.problem}.") from None
