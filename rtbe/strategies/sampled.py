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
    """Reference rows, evenly spread over the classes."""
    rows, order = parts.reference.rows, np.argsort(parts.reference.classes, kind="stable")
    return (
        rows
        if len(rows) <= N_DONORS
        else rows[order[(2 * np.arange(N_DONORS) + 1) * len(rows) // (2 * N_DONORS)]]
    )
