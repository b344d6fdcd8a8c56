"""A model's features back into the user's columns and units."""

from __future__ import annotations

from operator import attrgetter

import numpy as np

from .._runtime.types import Floats
from .schema import Column, Feature, Inputs


def decode(features: Floats, inputs: Inputs) -> Floats:
    """The rows of numbers whose features are nearest to these. NaN where no feature tells a column."""
    numbers = np.full((len(features), len(inputs.columns)), np.nan)
    tables: dict[int, list[int]] = {}
    scales, shifts = (np.array(list(map(attrgetter(name), inputs.features))) for name in ("scale", "shift"))
    is_plain = np.array([feature.is_affine for feature in inputs.features], bool) & (scales != 0)
    # Of several features from one column the last is kept, and a clipped one tells the least.
    others = [(i, inputs.features[i]) for i in np.flatnonzero(~is_plain).tolist()]
    for i, feature in sorted(others, key=lambda pair: not pair[1].is_clipped):
        if feature.kind == "table":
            tables.setdefault(feature.column, []).append(i)
        elif feature.kind != "indicator" and feature.scale:
            numbers[:, feature.column] = _unbent(features[:, i] / feature.scale + feature.shift, feature)
    plain = np.flatnonzero(is_plain)
    for row, own in zip(numbers, features, strict=True):  # a row at a time, since they may be very wide
        row[inputs.feature_columns[plain]] = own[plain] / scales[plain] + shifts[plain]
    for position, block in tables.items():
        if (column := inputs.columns[position]).categories:
            made = [inputs.features[i] for i in block]
            numbers[:, position] = _nearest_category(features[:, block], made, column)
    return numbers


def _unbent(values: Floats, feature: Feature) -> Floats:
    if feature.kind == "number":
        return values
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


def _nearest_category(block: Floats, features: list[Feature], column: Column) -> Floats:
    """A table lists only its exceptions, so this takes as long as they are many."""
    keys = column.codes
    place = {key: i for i, key in enumerate(keys)}
    distances = np.zeros((len(block), len(keys)))
    for values, feature in zip(block.T, features, strict=True):
        usual = np.nan_to_num(_squared_gap(values, feature.other, feature))
        for key, value in feature.table:
            if key in place:
                distances[:, place[key]] += _squared_gap(values, value, feature) - usual
    return np.asarray(np.take(keys, np.nan_to_num(distances, nan=np.inf).argmin(axis=1)))


def _squared_gap(values: Floats, entry: float, feature: Feature) -> Floats:
    made = min(max((entry - feature.shift) * feature.scale, feature.low), feature.high)
    return (values - made) ** 2
