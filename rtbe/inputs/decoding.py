"""A model's features back into the user's columns and units."""

from __future__ import annotations

from operator import attrgetter

import numpy as np

from .._runtime.types import Floats, Indices
from .schema import Column, Feature, Inputs


def decode(features: Floats, inputs: Inputs) -> Floats:
    """The rows of numbers whose features are nearest to these. NaN where no feature tells a column."""
    decoder = Decoder(inputs)
    numbers = decoder.numbers(features)
    for position, categories in decoder.categories.items():
        numbers[:, position] = categories.codes[categories.nearest(features)]
    return numbers


class Decoder:
    """What `decode` works out once, for those who decode again and again."""

    def __init__(self, inputs: Inputs) -> None:
        features, n_columns = inputs.features, len(inputs.columns)
        kinds = np.array(list(map(attrgetter("kind"), features)), object)
        scales, shifts, lows, highs = (
            np.fromiter(map(attrgetter(name), features), float) for name in ("scale", "shift", "low", "high")
        )
        telling = np.flatnonzero((kinds != "table") & (kinds != "indicator") & (scales != 0))
        # Of several features from one column the last is kept, and a clipped one tells the least.
        worth = (np.isinf(lows) & np.isinf(highs)) * (1 + (kinds == "number"))
        telling = telling[np.argsort(worth[telling], kind="stable")]
        self._chosen = np.full(n_columns, -1)
        self._chosen[inputs.feature_columns[telling]] = telling
        # In the shape of one row, which then needs no broadcasting.
        self._scales, self._shifts = (
            np.append(own, np.nan)[np.newaxis, self._chosen] for own in (scales, shifts)
        )
        is_bent = np.append(kinds != "number", False)[self._chosen]
        self._bent = {column: features[self._chosen[column]] for column in np.flatnonzero(is_bent).tolist()}
        tables: dict[int, dict[int, Feature]] = {}
        for i in np.flatnonzero(kinds == "table").tolist():
            tables.setdefault(features[i].column, {})[i] = features[i]
        self.categories = {
            position: Categories(inputs.columns[position], block)
            for position, block in tables.items()
            if inputs.columns[position].categories
        }

    def numbers(self, features: Floats) -> Floats:
        """Of the columns that are not among `categories`."""
        if not features.shape[1]:
            return np.full((len(features), len(self._chosen)), np.nan)
        numbers = np.asarray(features, float).take(self._chosen, 1)
        numbers /= self._scales
        numbers += self._shifts
        for column, feature in self._bent.items():
            numbers[:, column] = _unbent(numbers[:, column], feature)
        return numbers


class Categories:
    """Of one column. A table lists only its exceptions, so a search takes as long as they are many.

    From a value x, an exception e lies further than the usual u by (u - e) (2 x - u - e), in squares.
    """

    def __init__(self, column: Column, block: dict[int, Feature]) -> None:
        self.codes = np.array(column.codes)
        terms: dict[float, list[tuple[int, float, float]]] = {code: [] for code in column.codes}
        for i, feature in block.items():
            usual = np.nan_to_num(_made(feature.other, feature))
            for key, entry in feature.table:
                made = _made(entry, feature)
                terms.get(key, []).append((i, 2 * (usual - made), made**2 - usual**2))
        each = [terms[code] or [(next(iter(block)), 0.0, 0.0)] for code in column.codes]
        self.are_alike = len(each) > 1 and all(own == each[0] for own in each)  # to the model
        self._starts = np.cumsum([0, *map(len, each[:-1])])
        self._features, self._slopes, self._offsets = map(
            np.array, zip(*(term for own in each for term in own), strict=True)
        )

    def nearest(self, features: Floats) -> Indices:
        """For each row of all the model's features, a position among the `codes`."""
        terms = features.take(self._features, axis=-1) * self._slopes + self._offsets
        distances = np.add.reduceat(terms, self._starts, axis=-1)
        return np.asarray(np.fmin(distances, np.inf).argmin(axis=-1))


def _made(entry: float, feature: Feature) -> float:
    return min(max((entry - feature.shift) * feature.scale, feature.low), feature.high)


def _unbent(values: Floats, feature: Feature) -> Floats:
    with np.errstate(all="ignore"):  # a value that the curve never reaches becomes NaN
        if feature.kind == "box_cox":
            values = np.exp(_log_from_power(values, feature.power))
        else:
            above = np.expm1(_log_from_power(values, feature.power))
            values = np.where(values >= 0, above, -np.expm1(_log_from_power(-values, 2 - feature.power)))
        values = values / feature.curve_scale + feature.curve_shift
    return np.where(np.isfinite(values), values, np.nan)


def _log_from_power(values: Floats, power: float) -> Floats:
    return np.log1p(power * values) / power if power else values
