"""What losing each column or group costs on a test set."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from .._runtime.types import Array, Floats
from ..inputs.rows import NumberRows
from ._results import Sweep

MAX_ANSWERS = 300_000  # over all the losses; past that, they are tried on a sample of the rows


class Loss(NamedTuple):
    name: Any
    cost: float  # how much worse the metric is than on the rows as given
    log_loss: float  # how much that rises; NaN without probabilities


def measure(
    run: Callable[..., Sweep], numbers: Floats, y: Array, candidates: Mapping[Any, list[int]], metric: str
) -> tuple[list[Loss], int]:
    """The costliest first, and how many rows were tried. `run` sweeps the strategy in use."""
    rows = np.random.default_rng(0).permutation(len(numbers))[: MAX_ANSWERS // max(len(candidates), 1)]
    masks = [~np.isin(np.arange(numbers.shape[1]), columns) for columns in ([], *candidates.values())]
    given, *lost = run(NumberRows(numbers[rows]), y[rows], dict(enumerate(masks)), mask_risk=False).records()
    losses = [
        Loss(
            name,
            (record[metric] - given[metric]) * (1 if metric == "rmse" else -1),
            record.get("log_loss", np.nan) - given.get("log_loss", np.nan),
        )
        for name, record in zip(candidates, lost, strict=True)
    ]
    return sorted(losses, key=lambda own: (-round(own.cost, 12), -np.nan_to_num(own.log_loss))), len(rows)


def cost_text(metric: str, cost: float) -> str:
    return f"{cost:.3g}" if metric == "rmse" else f"{round(100 * cost, 1) + 0.0:.1f}"
