"""Whatever a user gives as a source -> Source. files/formats.py tells a path's format."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Any

from .._runtime.errors import Argument
from ..scorers.head import Source
from .refusals import NeedsData, Unsupported


def read_source(given: Any, X: Any, missing_values: Any) -> Source:
    """`X` is the rows of `data`, or None."""
    if isinstance(given, str | os.PathLike):
        from .files.formats import read_model

        given = read_model(given)
    if isinstance(given, Source):
        return replace(given, inputs=given.inputs.with_markers(missing_values))
    return _read_fitted(given, X, missing_values)


def _read_fitted(estimator: Any, X: Any, missing_values: Any) -> Source:
    """Taken apart if that gives its own answers; else, given rows to complete others from, called whole."""
    # These import scikit-learn, which is slow.
    from sklearn.base import is_classifier

    from .agreement import checked
    from .estimators import read_estimator
    from .opaque import read_opaque

    try:
        machine = read_estimator(estimator)
        return checked(replace(machine, inputs=machine.inputs.with_markers(missing_values)), estimator, X)
    except Unsupported as refusal:
        reason = f"{refusal.problem}. {refusal.remedy}."
    if not is_classifier(estimator):
        raise ValueError(reason)
    if X is None:
        advice = ", and rtbe will complete rows from that and run the source as it is."
        raise NeedsData(f"{reason} Or pass ", Argument("data"), advice)
    try:
        return checked(read_opaque(estimator, X, missing_values), estimator, X)
    except Unsupported as refusal:
        raise ValueError(f"{reason} Nor can the source be run as it is: {refusal.problem}.") from None
