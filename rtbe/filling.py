"""`complete`: the likeliest value of each hole, in the user's own columns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ._runtime.types import Array, Flags, Floats, Indices
from .completion._completer import Conditioner
from .inputs.batch import CHUNK_BYTES
from .inputs.decoding import Decoder
from .inputs.rows import Rows, is_one_row
from .inputs.sets import blanked
from .inputs.writing import copy_of, rounded
from .predictor import Predictor

ROUNDING = 1e-5  # of a column's range: what scaling in float32 may have done to a whole number


def fillers_of(predictors: Sequence[Predictor]) -> list[Filler]:
    """Of a model's outputs, as few as read all the columns between them."""
    fillers, covered = list[Filler](), np.zeros(predictors[0].inputs.n_given, bool)
    for predictor in predictors:
        predictor.require("complete")
        if not fillers or (predictor.inputs.given.used & ~covered).any():
            fillers.append(Filler(predictor))
            covered |= predictor.inputs.given.used
    return fillers


def ignored_columns(predictor: Predictor) -> Indices:
    """Those that reach the model, and of which it yet knows nothing, since its trees never ask for them."""
    inputs = predictor.inputs
    tells = ~inputs.indicators
    if predictor.recipe.data is None:
        tells[[i for i, own in predictor.source.feature_thresholds().items() if not len(own)]] = False
    is_told = np.bincount(inputs.feature_columns[tells], minlength=len(inputs.columns)) > 0
    is_told[[i for i, own in Decoder(inputs).categories.items() if own.are_alike]] = False
    return np.flatnonzero(inputs.used & ~is_told)


class Filler:
    """A number gets the completer's mean, and a category the commonest of its draws."""

    def __init__(self, predictor: Predictor) -> None:
        self._predictor, self._inputs = predictor, predictor.inputs
        self._encoder, self._completer = predictor.open_encoder, predictor.parts.completer
        self._decoder, self._ignored = Decoder(predictor.inputs), ignored_columns(predictor)
        self._is_whole = self._are_whole(predictor.parts.fitted.get("knots"))
        self._has_whole, self._columns = self._is_whole.any(), np.arange(len(self._is_whole))
        self._idle: list[Conditioner] = []
        self._is_plain = not (self._inputs.has_text or self._inputs.has_markers)

    def __call__(self, X: Any, progress: bool) -> Any:
        inputs = self._inputs
        if self._is_plain and _is_small_and_plain(X) and not progress:  # a batch's set-up would cost more
            return self._completed(X) if X.ndim == 2 else self._completed(X[np.newaxis])[0]
        if is_one_row(X, inputs) and hasattr(X, "tocsr"):
            return self(X.reshape(1, -1), progress).reshape(-1)
        if is_one_row(X, inputs):
            return self([X], progress)[0]
        rows, copy = Rows(X, inputs, self._encoder), copy_of(X, inputs.given)

        def task(numbers: Floats, first_row: int, stop: bytearray) -> list[Array]:
            numbers = blanked(numbers, inputs, self._encoder, first_row)
            holed = np.flatnonzero(np.isnan(numbers[:, : inputs.n_given]).any(axis=1))
            # The completer is quickest where rows of one mask follow each other.
            holed = holed[np.lexsort(np.packbits(np.isnan(numbers[holed, : inputs.n_given]), axis=1).T)]
            numbers = numbers[holed]
            values = self._completed(numbers)[:, : inputs.n_given]
            places, columns = np.nonzero(np.isnan(numbers[:, : inputs.n_given]) & ~np.isnan(values))
            copy.put(first_row + holed[places], columns, values[places, columns])
            return []

        self._predictor.run(rows, task, progress)
        return copy.result()

    def _completed(self, numbers: Floats) -> Floats:
        """A hole stays NaN if the model knows nothing of its column."""
        features = self._encoder.features(numbers)
        try:
            conditioner = self._idle.pop()
        except IndexError:  # all are with other threads
            conditioner = Conditioner(self._completer)
        values = self._decoder.numbers(self._completer.means(features, conditioner))
        self._idle.append(conditioner)
        if self._has_whole:
            np.copyto(values, rounded(values, self._columns, self._inputs), where=self._is_whole)
        if self._decoder.categories:
            self._choose_categories(features, np.isnan(numbers), values)
        if len(self._ignored):
            values[:, self._ignored] = np.nan
        np.putmask(values, numbers == numbers, numbers)
        return values

    def _choose_categories(self, features: Floats, holes: Flags, values: Floats) -> None:
        """The mean of several codes would be a category between them, which may be an unlikely one."""
        completer, categorical = self._completer, self._decoder.categories
        holed = np.flatnonzero(holes[:, list(categorical)].any(axis=1))
        step = CHUNK_BYTES // (8 * completer.n_draws * completer.n_features) + 1
        for start in range(0, len(holed), step):
            some = holed[start : start + step]
            draws, lacks = completer.draws(features[some], completer.n_draws), holes[some]
            for column in categorical.keys() & np.flatnonzero(lacks.any(axis=0)).tolist():
                drawn = categorical[column].nearest(draws[lacks[:, column]])
                votes = (drawn[:, :, np.newaxis] == drawn[:, np.newaxis]).sum(axis=2)
                commonest = drawn[np.arange(len(drawn)), votes.argmax(axis=1)]
                values[some[lacks[:, column]], column] = categorical[column].codes[commonest]

    def _are_whole(self, knots: Floats | None) -> Flags:
        """The columns, such as flags and grades, in which the completer knows only whole numbers."""
        if knots is None:
            return np.zeros(0, bool)
        known = self._decoder.numbers(knots.T)
        allowed = np.minimum(ROUNDING * np.ptp(known, axis=0), 0.001)
        return np.asarray((abs(known - np.rint(known)) <= allowed).all(axis=0))


def _is_small_and_plain(X: Any) -> bool:
    return type(X) is np.ndarray and X.dtype == float and 0 < X.ndim <= 2 and 0 < X.size <= 1024
