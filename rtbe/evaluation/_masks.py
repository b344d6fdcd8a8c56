"""Seeded masks. As in `for_mask`, a mask is true where a column is present."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import combinations
from math import comb, prod
from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from .._runtime.checks import check_count
from .._runtime.types import Flags
from ..inputs.sets import MAX_CELLS
from ..model import AdaptedModel, predictor_of
from ._data import read_numbers
from ._models import as_model, column_groups

Seed = int | np.random.RandomState | None
DEFAULT_FRACTIONS = (0.1, 0.3, 0.5, 0.7)
AS_GIVEN = "as given"
MAX_COMBINATIONS = 10_000
MANY_MASKS = 50  # more than this, and as many as there are rows, were probably meant one for each row


def random_masks(
    n_features: int, fraction: float, *, n_masks: int = 5, n_rows: int | None = None, random_state: Seed = 0
) -> Flags:
    """Return masks that each lose ``round(fraction * n_features)`` columns, chosen at random.

    Parameters
    ----------
    n_features : int
        How many columns a row has.
    fraction : float
        The share of the columns to lose, from 0 to 1.
    n_masks : int, default 5
        How many masks to draw.
    n_rows : int, optional
        Give each of this many rows its own holes. By default all the rows share each mask.
    random_state : int, RandomState or None, default 0
        The seed.

    Returns
    -------
    ndarray of bool, of shape (n_masks, n_columns) or (n_masks, n_rows, n_columns)
        True where a column is present.

    Examples
    --------
    >>> from rtbe.evaluation import random_masks
    >>> random_masks(10, 0.3, n_masks=2).sum(axis=1)
    array([7, 7])
    """
    check_count("n_features", n_features, 1)
    if not isinstance(fraction, Real) or not 0 <= fraction <= 1:
        raise ValueError(f"fraction must be a number from 0 to 1, such as 0.3 for 30%, not {fraction!r}.")
    shape = _draws(n_masks, n_rows, n_features)
    present = np.broadcast_to(np.arange(n_features) >= round(fraction * n_features), (*shape, n_features))
    return _generator(random_state).permuted(present, axis=-1)


def patch_masks(
    image_shape: Sequence[int],
    size: int,
    *,
    n_masks: int = 5,
    n_rows: int | None = None,
    random_state: Seed = 0,
) -> Flags:
    """Return masks that each lose a square of pixels, anywhere inside an image.

    Parameters
    ----------
    image_shape : (height, width) or (height, width, channels)
        A row is such an image, flattened.
    size : int
        The side of the square, in pixels.
    n_masks : int, default 5
        How many masks to draw.
    n_rows : int, optional
        Give each of this many rows its own holes. By default all the rows share each mask.
    random_state : int, RandomState or None, default 0
        The seed.

    Returns
    -------
    ndarray of bool, of shape (n_masks, n_columns) or (n_masks, n_rows, n_columns)
        True where a column is present.
    """
    if np.ndim(image_shape) != 1 or len(image_shape) not in (2, 3):
        raise ValueError(
            f"image_shape must be (height, width) or (height, width, channels): {image_shape!r}."
        )
    for length in image_shape:
        check_count("Each length in image_shape", length, 1)
    check_count("size", size, 0, min(image_shape[:2]))
    shape, random = _draws(n_masks, n_rows, prod(image_shape)), _generator(random_state)

    def outside(length: int) -> Flags:
        offsets = np.arange(length) - random.integers(length - size + 1, size=(*shape, 1))
        return (offsets < 0) | (offsets >= size)

    pixels = outside(image_shape[0])[..., :, np.newaxis] | outside(image_shape[1])[..., np.newaxis, :]
    return np.repeat(pixels.reshape(*shape, -1), prod(image_shape[2:]), axis=-1)


def group_masks(model: Any, groups: Mapping[Any, Any] | None = None, *, n_lost: int = 1) -> dict[str, Flags]:
    """Return one mask for each way to lose some whole groups of columns.

    Parameters
    ----------
    model : AdaptedModel or source
        An adapted model, or anything that `rtbe.adapt` takes.
    groups : mapping from a name to columns, optional
        By default those given to `rtbe.adapt`.
    n_lost : int, default 1
        How many groups each mask loses.

    Returns
    -------
    dict
        The masks, under names such as "without left".
    """
    model = as_model(model)
    columns = column_groups(model, groups)
    if not columns:
        raise ValueError("There are no groups: pass groups={name: columns}, here or to rtbe.adapt.")
    check_count("n_lost", n_lost, 1, len(columns))
    if (count := comb(len(columns), n_lost)) > MAX_COMBINATIONS:
        raise ValueError(
            f"There are {count:,} ways to lose {n_lost} groups, more than the limit of {MAX_COMBINATIONS:,}."
        )
    masks = {}
    for lost in combinations(columns, n_lost):
        present = np.ones(model.n_features_in_, bool)
        present[[column for name in lost for column in columns[name]]] = False
        masks["without " + " and ".join(map(str, lost))] = present
    return masks


def observed_masks(
    model: Any, X: Any, *, n_masks: int = 5, n_rows: int | None = None, random_state: Seed = 0
) -> Flags:
    """Return the holes of rows drawn from `X`, to put on a labelled test set that lacks them.

    Parameters
    ----------
    model : AdaptedModel or source
        An adapted model, or anything that `rtbe.adapt` takes.
    X : array-like, frame or list of dicts
        Rows with real holes. They need no labels, and are read with the model's column names and
        ``missing_values``.
    n_masks : int, default 5
        How many masks to draw.
    n_rows : int, optional
        Give each of this many rows its own holes. By default all the rows share each mask.
    random_state : int, RandomState or None, default 0
        The seed.

    Returns
    -------
    ndarray of bool, of shape (n_masks, n_columns) or (n_masks, n_rows, n_columns)
        True where a column is present.
    """
    present = ~np.isnan(read_numbers(as_model(model), X, "data set"))
    shape = _draws(n_masks, n_rows, present.shape[1])
    return present[_generator(random_state).integers(len(present), size=shape)]


def default_masks(model: AdaptedModel, n_masks: int, random_state: Seed) -> dict[str, Flags]:
    """No added holes, then rising shares of the columns that the model uses, always leaving one."""
    used, random = predictor_of(model).inputs.used, check_random_state(random_state)
    n_used = int(used.sum())
    masks = {AS_GIVEN: np.ones(len(used), bool)}
    counts = {min(max(round(share * n_used), 1), n_used - 1) for share in DEFAULT_FRACTIONS}
    for count in sorted(counts - {0}):
        drawn = random_masks(n_used, count / n_used, n_masks=n_masks, random_state=random)
        present = np.ones((len(drawn), len(used)), bool)
        present[:, used] = drawn
        masks[f"{count / n_used:.0%} missing"] = np.unique(present, axis=0)
    return masks


def read_masks(masks: Any, n_rows: int, n_columns: int) -> dict[Any, Flags]:
    """Each named set as an array of shape (n_masks, 1 or n_rows, n_columns)."""
    if not isinstance(masks, Mapping):
        raise TypeError(
            f'masks must map names to masks, such as {{"30%": random_masks(...)}}, not be a '
            f"{type(masks).__name__}."
        )
    if not masks:
        raise ValueError("masks is empty: give at least one name and its masks.")
    settled = {}
    for name, given in masks.items():
        present = np.asarray(given)
        if present.shape == (n_rows, n_columns) and n_rows > MANY_MASKS:
            raise ValueError(
                f"The masks {name!r} have the shape of the test set. Pass masks[None] to give each row its "
                "own, or masks[:, None] to put each of them on all the rows."
            )
        if present.ndim in (1, 2) and present.size:
            present = present.reshape(-1, 1, present.shape[-1])
        fits = present.size and present.shape[1:] in ((1, n_columns), (n_rows, n_columns))
        if present.dtype != bool or not fits:
            raise ValueError(
                f"The masks {name!r} must be booleans of shape ({n_columns},), (n_masks, {n_columns}) or "
                f"(n_masks, {n_rows}, {n_columns}), not {present.dtype} of shape {np.shape(given)}."
            )
        settled[name] = present
    return settled


def _draws(n_masks: int, n_rows: int | None, n_features: int) -> tuple[int, ...]:
    check_count("n_masks", n_masks, 1)
    if n_rows is not None:
        check_count("n_rows", n_rows, 1)
    shape = (int(n_masks),) if n_rows is None else (int(n_masks), int(n_rows))
    if (cells := prod(shape) * int(n_features)) > MAX_CELLS:
        raise ValueError(f"These masks would have {cells:,} cells, more than the limit of {MAX_CELLS:,}.")
    return shape


def _generator(random_state: Seed) -> np.random.Generator:
    return np.random.default_rng(check_random_state(random_state).randint(2**31 - 1))
