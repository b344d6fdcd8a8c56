"""The coordinates that a header holds a mixture's factors in."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from .._runtime.types import Array


def rank_of(fitted: Mapping[str, Array]) -> int:
    """The factors in use. Python pads them with zeros for its vector loops."""
    return int(np.flatnonzero(fitted["factors"].any(axis=(0, 1))).max(initial=0)) + 1


def has_plain_axes(fitted: Mapping[str, Array]) -> bool:
    """Whether each of the score's axes lies along one factor."""
    axes = fitted["score_axes"]
    return not axes[:, ~np.eye(axes.shape[1], dtype=bool)].any()


def turned(fitted: Mapping[str, Array]) -> dict[str, Array]:
    """The same mixture with each class's factors along its score's axes, which then take one value each.

    That moves no likelihood, mean or variance. It would move draws, so one that draws stays as it is.
    """
    if fitted["n_draws"] or has_plain_axes(fitted):
        return dict(fitted)
    rank, axes = rank_of(fitted), np.zeros_like(fitted["score_axes"])
    factors, centres = fitted["factors"].copy(), fitted["centres"].copy()
    for label, own in enumerate(np.split(centres, np.cumsum(fitted["counts"])[:-1])):
        _, lengths, turn = np.linalg.svd(fitted["score_axes"][label, :, :rank])
        axes[label, :rank, :rank] = np.diag(lengths[::-1])
        for values in factors[label], own:
            values[:, :rank] = values[:, :rank] @ turn[::-1].T
    return {**fitted, "factors": factors, "centres": centres, "score_axes": axes}
