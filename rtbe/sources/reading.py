"""Whatever a user gives as a source -> Source. files/formats.py tells a path's format."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import replace
from typing import Any

from .._runtime.errors import Argument
from ..scorers.head import Source
from .refusals import NeedsData, Unsupported
from .stand_ins import with_slope, with_stand_ins


def read_source(given: Any, X: Any, missing_values: Any) -> Source:
    """`X` is the rows of `data`, or None."""
    if isinstance(given, str | os.PathLike):
        from .files.formats import read_model

        given = read_model(given)
    if isinstance(given, Source):
        source = with_slope(replace(given, inputs=given.inputs.with_markers(missing_values)))
        return with_stand_ins(source) if X is None else source
    return _read_fitted(given, X, missing_values)


def _read_fitted(estimator: Any, X: Any, missing_values: Any) -> Source:
    """Taken apart if that gives its own answers; else, given rows to complete others from, called whole."""
    # These import scikit-learn, which is slow.
    from sklearn.base import clone, is_classifier, is_outlier_detector, is_regressor

    from .agreement import checked
    from .estimators import read_estimator
    from .learned import as_measured
    from .lifting import with_lifted_rows
    from .opaque import read_opaque

    try:
        source, graph = read_estimator(estimator)
        source = with_slope(replace(source, inputs=source.inputs.with_markers(missing_values)))
        source = checked(with_lifted_rows(source, graph) if X is None else source, estimator, X)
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
