"""Which columns' holes go to the source, since it has learned what they mean."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from .._runtime.errors import Argument, InputError
from ..inputs.schema import Feature, Inputs, abridged
from ..inputs.sets import imputer_fills, read_features
from ..scorers.black_box import BlackBox, Domain
from ..scorers.head import Source

PROBE_ROWS = 8
OFTEN = 0.05  # of a column's cells: fewer holes teach a model too little


def with_learned_missing(source: Source, X: Any, choice: Any, is_averaging: bool, holds_rate: bool) -> Source:
    """`X` is the rows of `data`, or None.

    "auto" leaves holes to the source only under a strategy that averages, and with no rate to hold.
    """
    inputs, is_auto = source.inputs, isinstance(choice, str) and choice == "auto"
    is_averaging &= not holds_rate
    if is_auto:
        wanted = {i for i, column in enumerate(inputs.columns) if column.learned and is_averaging}
    elif choice is False:
        wanted = set()
    elif isinstance(choice, str) or not isinstance(choice, Iterable):
        raise TypeError(f'learned_missing must be "auto", False or a list of columns, not {choice!r}.')
    else:
        wanted = {inputs.given.position(key, "learned_missing") for key in choice}
    if wanted and holds_rate:
        raise InputError(
            Argument("false_positive_rate"),
            " cannot be held under the holes of ",
            Argument("learned_missing"),
            ".",
        )
    if isinstance(source, BlackBox) and X is not None and (wanted or (is_auto and is_averaging)):
        return _for_black_box(source, X, None if is_auto else wanted)
    if wanted:
        source = source.with_own_holes(wanted)
        _refuse(wanted - with_fills(source.inputs), inputs)
    return replace(source, inputs=source.inputs.with_learned(wanted))


def with_fills(inputs: Inputs) -> set[int]:
    """The columns whose holes the source's steps turn into constants."""
    return set(inputs.feature_columns.tolist()) - {f.column for f in inputs.features if not f.has_fill}


def as_trained(source: Source, candidates: Collection[int]) -> Inputs:
    """The source's inputs, with those candidates marked that had holes in training, as far as it shows."""
    inputs, machine = source.inputs, source.machine
    if not any(feature.has_fill for feature in inputs.features):
        return inputs
    found = set(candidates).union(inputs.feature_columns[inputs.indicators].tolist()) & with_fills(inputs)
    if machine:  # a mean or a median too, where it stands out among the support vectors
        spikes = imputer_fills(machine.support_vectors, inputs).sum(axis=0)
        often = inputs.feature_columns[spikes > OFTEN * len(machine.support_vectors)]
        found |= set(often.tolist()) & with_fills(inputs)
    for column in sorted(found) if machine else ():
        block = np.flatnonzero(inputs.feature_columns == column)
        features = [inputs.features[i] for i in block]
        if machine and not any(
            feature.kind == "table" for feature in features
        ):  # an encoder's word is enough
            values = machine.support_vectors[:, block]
            holed = [f.fill if f.kind != "indicator" else _when_on(f) for f in features]
            if not np.isclose(values, holed, rtol=1e-6, atol=1e-6).all(axis=1).any():
                found.remove(column)
    return inputs.with_learned(found)


def as_measured(source: Source, X: Any) -> Source:
    """Unmarks each column in which `X` has no hole and yet the same spike: a set point, say, and no fill."""
    inputs = source.inputs
    if X is None or not inputs.learned.any() or source.is_sparse:
        return source
    plain = inputs.with_learned(())
    rows, columns = read_features(X, plain), inputs.feature_columns
    usual = columns[(imputer_fills(rows, plain).mean(axis=0) > OFTEN) & ~np.isnan(rows).any(axis=0)]
    mistaken = np.setdiff1d(usual, columns[inputs.indicators])
    return replace(
        source, inputs=inputs.with_learned(np.setdiff1d(columns[inputs.learned], mistaken).tolist())
    )


def _when_on(indicator: Feature) -> float:
    return min(max((1 - indicator.shift) * indicator.scale, indicator.low), indicator.high)


def _refuse(columns: Collection[int], inputs: Inputs) -> None:
    if columns:
        names = abridged([inputs.keys[i] for i in sorted(columns)])
        raise InputError(
            f"The source has no value of its own for a hole in {names}. Leave that out of ",
            Argument("learned_missing"),
            ".",
        )


def _for_black_box(box: BlackBox, X: Any, wanted: set[int] | None) -> BlackBox:
    """By default: the columns that its steps or its splits show. Holes in `X` may only be an outage."""
    from .opaque import holed_in_training, outline  # which imports scikit-learn

    inputs, rows = box.inputs, read_features(X, box.inputs)
    tried = wanted
    if tried is None:
        trace, followed = outline(box.estimator, X)
        tried = trace.learned | set(followed.feature_columns[followed.indicators].tolist())
        tried |= holed_in_training(box.estimator)
    tried = {column for column in tried if column < inputs.n_given and inputs.used[column]}
    # What stands in a hole is seen only by the mixture, so an ordinary value serves best.
    typical = [np.sort(known)[len(known) // 2] if len(known := v[~np.isnan(v)]) else 0.0 for v in rows.T]
    sample = rows[np.random.default_rng(0).permutation(len(rows)) < PROBE_ROWS]
    probes = np.where(np.isnan(sample), typical, sample)
    taken = (
        tried if _takes_holes(box, probes, tried) else {c for c in tried if _takes_holes(box, probes, {c})}
    )
    _refuse(tried - taken if wanted else (), inputs)

    features = [
        f._replace(fill=float(value) * (f.kind != "table"))
        if f.column in taken and f.kind != "indicator"
        else f
        for f, value in zip(inputs.features, typical, strict=True)
    ]
    slots = list(box.slots)
    for column in sorted(taken):
        if slots[column].indicator < 0:
            slots[column] = slots[column]._replace(indicator=len(features))
            features.append(Feature(column, "indicator"))
    n_added = len(features) - len(inputs.features)
    return replace(
        box,
        inputs=replace(inputs, features=tuple(features)).with_learned(taken),
        slots=tuple(slots),
        domains=box.domains + (Domain(),) * n_added,
        zeros=np.pad(box.zeros, (0, n_added)),
    )


def _takes_holes(box: BlackBox, probes: Any, columns: Collection[int]) -> bool:
    if not columns:
        return True
    numbers = box.numbers(probes)
    numbers[:, sorted(columns)] = np.nan
    try:
        box.estimator.predict(box.container.table(numbers))
    except Exception:  # a user's class may raise anything
        return False
    return True
