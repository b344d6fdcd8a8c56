"""A copy of an estimator whose steps for text hand on terms that rtbe gives them."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
from joblib import parallel_config
from sklearn.base import BaseEstimator

from .._runtime.types import Floats
from ..inputs.text import CalledVectoriser

PLACEHOLDER = "text"  # stands in the place of each document in the rows of such a copy
_features: ContextVar[Floats] = ContextVar("features")


class Relay(BaseEstimator):  # type: ignore[misc]
    """In the place of a vectoriser's last step. It gives the same container and type."""

    def __init__(self, blank: Any, terms: slice) -> None:
        self.blank, self.terms = blank, terms

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def fit(self, *_: Any) -> Relay:
        """A pipeline asks that its steps have this."""
        return self

    def transform(self, _: Any) -> Any:
        blank, terms = self.blank, _features.get()[:, self.terms]
        if hasattr(blank, "columns"):
            return type(blank)(dict(zip(blank.columns, terms.T, strict=True)))
        terms = terms.astype(blank.dtype if blank.dtype.kind == "f" else float)  # a guess may be a fraction
        return terms if isinstance(blank, np.ndarray) else type(blank)(terms)


def with_relays(estimator: Any, vectorisers: Sequence[CalledVectoriser]) -> Any:
    """The vectorisers' terms must be the first features."""
    relays, stop = {}, 0
    for vectoriser in vectorisers:
        terms = slice(stop, stop := stop + vectoriser.width)
        relays[id(vectoriser.steps[-1])] = Relay(vectoriser.blank, terms)
    return copy.deepcopy(estimator, relays)


@contextmanager
def relaying(features: Floats) -> Iterator[None]:
    """The relays that are called inside, on this thread, give these rows' terms."""
    token = _features.set(features)
    try:
        with parallel_config("sequential"):  # scikit-learn's workers would not see them
            yield
    finally:
        _features.reset(token)
