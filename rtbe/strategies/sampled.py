"""The averaging strategies for the models that get no mixture of their own classes."""

from __future__ import annotations

import numpy as np

from .._runtime.types import Floats
from ._sampled import Donated, Drawn
from ._strategy import Strategy
from .conditional import assembly
from .parts import Parts

N_DONORS = 16
SHARED = "shared."  # before the names of a mixture's arrays, when several outputs share it


def make_strategy(parts: Parts, votes: bool = True) -> Strategy:
    if parts.source.is_sparse:
        return Donated(parts.scorer, parts.decision, donors(parts))
    if shared := shared_completer(parts):
        return Drawn(parts.scorer, parts.decision, shared.mixture)
    return assembly.make_strategy(parts, votes)


def shared_completer(parts: Parts) -> assembly.Completer | None:
    arrays = {name.removeprefix(SHARED): a for name, a in parts.fitted.items() if name.startswith(SHARED)}
    return assembly.Completer(arrays, parts.scorer.n_features, np.ones(1)) if arrays else None


def donors(parts: Parts) -> Floats:
    """Reference rows. For a classifier, the means of equal groups of them, in the order of their classes.

    Another document's own terms would take a row further from every support vector, and so drown what its
    present terms say. A value's spread and a detector's alarms need just those terms.
    """
    source, rows = parts.source, parts.reference.rows
    count = min(N_DONORS, len(rows))
    if not source.n_classes:
        return rows if count == len(rows) else rows[(2 * np.arange(count) + 1) * len(rows) // (2 * count)]
    if parts.has_stand_ins and (means := source.own_means(count)) is not None:
        return means  # a wide model has room for too few stand-ins to take means of
    groups = np.array_split(np.argsort(parts.reference.classes, kind="stable"), count)
    return np.array([rows[group].mean(axis=0) for group in groups])
