"""The options of `adapt`, checked and put in one form."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._runtime.errors import Argument, InputError
from ._runtime.types import Array, Floats
from .bias.sample import LOSSES
from .catalogue import CATALOGUE
from .inputs.schema import Inputs, abridged

STRATEGIES = tuple(CATALOGUE)
DEFAULT_CACHE_BYTES = 16 << 20
MAX_CACHE_BYTES = 1 << 34


@dataclass(frozen=True, kw_only=True)
class Options:
    """Settled options: nothing is "auto", and columns and classes are indices."""

    strategy: str
    loss: str
    groups: tuple[tuple[str | int, tuple[int, ...]], ...] = ()
    priors: tuple[float, ...] | None = None
    costs: tuple[tuple[str | int, float], ...] = ()  # by the names of groups and columns
    false_positive_rate: float | None = None
    doubts_learned: bool = True  # unless the user named the columns whose holes go to the source
    trusts_source: bool = False  # risks come from its own probabilities, as in files of versions 1 and 2
    dtype: str = "float64"
    n_jobs: int = 1
    cache_bytes: int = DEFAULT_CACHE_BYTES

    def __post_init__(self) -> None:
        for name, value, choices in (
            ("strategy", self.strategy, ("auto", *STRATEGIES)),
            ("loss", self.loss, ("auto", *LOSSES)),
            ("dtype", self.dtype, ("float64", "float32")),
        ):
            if not isinstance(value, str) or value not in choices or value == "auto":
                raise ValueError(f"{name} must be one of {abridged(choices)}, not {value!r}.")
        if not _is_integer(self.n_jobs) or not self.n_jobs:
            raise ValueError(f"n_jobs must be a number of threads, or -1 for all cores, not {self.n_jobs!r}.")
        if not _is_integer(self.cache_bytes) or not 0 <= self.cache_bytes <= MAX_CACHE_BYTES:
            raise ValueError(
                f"cache_bytes must be an integer from 0 to {MAX_CACHE_BYTES:,}, not {self.cache_bytes!r}."
            )
        rate = self.false_positive_rate
        if rate is not None and not (isinstance(rate, float | np.floating) and 1e-12 < rate < 1):
            raise ValueError(f"false_positive_rate must be a number between 0 and 1, not {rate!r}.")

    @property
    def n_threads(self) -> int:
        return int(self.n_jobs if self.n_jobs > 0 else max(1, (os.cpu_count() or 1) + 1 + self.n_jobs))

    @property
    def prior_shares(self) -> Floats | None:
        return None if self.priors is None else np.array(self.priors, float)

    def check_against(self, inputs: Inputs, n_classes: int, has_data: bool, is_one_class: bool) -> None:
        """Refuse options that do not suit the model."""
        if self.loss == "zero_one" and not n_classes:
            raise InputError(
                Argument("loss", "zero_one"), ' is for classifiers: use "squared" or "absolute".'
            )
        if self.false_positive_rate is not None and n_classes != 2 and not is_one_class:
            raise ValueError(f"false_positive_rate is for two classes or one, but the model has {n_classes}.")
        if self.false_positive_rate is not None and not has_data:
            raise InputError(
                Argument("false_positive_rate"),
                " needs negatives to set its threshold on: pass ",
                Argument("data"),
                ".",
            )
        shares = self.prior_shares
        if shares is not None and (
            shares.shape != (n_classes,) or not (np.isfinite(shares) & (shares > 0)).all()
        ):
            raise ValueError(f"priors must be {n_classes} positive shares, one for each class, not {shares}.")
        for key, price in self.costs:
            if key not in dict(self.groups):
                inputs.position(key, "costs")
            if not 0 <= price < np.inf:
                raise ValueError(f"costs gives {key!r} the price {price}. A price is 0 or more, and finite.")
        for name, columns in self.groups:
            if not columns:
                raise ValueError(f"The group {name!r} has no columns.")
            for column in columns:
                inputs.position(column, f"The group {name!r}")


def settle_groups(groups: object, inputs: Inputs) -> tuple[tuple[str | int, tuple[int, ...]], ...]:
    if groups is None:
        return ()
    if not isinstance(groups, Mapping):
        raise TypeError(f"groups must map each name to its columns, but it is a {type(groups).__name__}.")
    settled = []
    for name, keys in groups.items():
        if isinstance(keys, slice):
            keys = range(len(inputs.columns))[keys]
        elif isinstance(keys, str) or not isinstance(keys, Iterable):
            keys = [keys]
        elif isinstance(keys, np.ndarray) and keys.dtype == bool and keys.shape == (len(inputs.columns),):
            keys = np.flatnonzero(keys)
        columns = dict.fromkeys(inputs.position(key, f"The group {name!r}") for key in keys)
        settled.append((int(name) if _is_integer(name) else str(name), tuple(columns)))
    return tuple(settled)


def settle_costs(costs: Any) -> tuple[tuple[str | int, float], ...]:
    if costs is None:
        return ()
    try:
        return tuple((int(key) if _is_integer(key) else str(key), float(costs[key])) for key in costs.keys())  # noqa: SIM118
    except (AttributeError, TypeError, ValueError):
        raise TypeError(f"costs must map each column or group to a number, not {costs!r:.100}.") from None


def settle_priors(priors: Any, classes: Array) -> tuple[float, ...] | None:
    """Shares in the order of the classes, adding up to 1, from a sequence or a mapping."""
    if priors is None:
        return None
    if not len(classes):
        raise ValueError("priors are for classifiers, and this model has no classes.")
    if hasattr(priors, "keys"):
        labels = classes.tolist()
        if set(priors.keys()) != set(labels):
            raise ValueError(
                f"priors names {abridged(list(priors.keys()))}, not the classes {abridged(labels)}."
            )
        priors = [priors[label] for label in labels]
    try:
        shares = np.array(priors, float, ndmin=1)
    except (TypeError, ValueError):
        raise TypeError(f"priors must be the classes' shares, as numbers, not {priors!r}.") from None
    return tuple((shares / shares.sum() if 0 < shares.sum() < np.inf else shares).tolist())


def _is_integer(value: object) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool)
