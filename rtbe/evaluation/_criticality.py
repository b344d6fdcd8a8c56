"""Which columns a model can least afford to lose."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .._runtime.progress import progress_bar
from ..model import AdaptedModel, predictor_of
from ._models import as_model, column_groups, on_features, single_columns

MAX_ROWS = 256  # that the change of the scores is measured on


class Harm(NamedTuple):
    """What losing one column or group does to a model.

    Attributes
    ----------
    name : str or int
        The column or group.
    mask_risk : float
        As from `rtbe.AdaptedModel.mask_risk`.
    score_change : float
        The mean squared change of the scores, on up to 256 rows.
    """

    name: Any
    mask_risk: float
    score_change: float


def criticality(model: Any, groups: Mapping[Any, Any] | None = None, *, progress: bool = False) -> list[Harm]:
    """Rank each group, and each column that is in none, by the harm of losing it. It needs no data.

    The order is by the mask risk. That is often exactly 0 for one column, so the change of the scores breaks
    ties. Both are measured on the model's support vectors or its ``data``, and under its strategy, except
    that for "conditional" the scores are those of mean fill.

    Parameters
    ----------
    model : AdaptedModel or source
        An adapted model, or anything that `rtbe.adapt` takes.
    groups : mapping from a name to columns, optional
        By default the model's groups. With none, or with ``{}``, each column that the model uses.
    progress : bool, default False
        Whether to show a progress bar.

    Returns
    -------
    list of Harm
        The worst first.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.svm import SVC
    >>> from rtbe.evaluation import criticality
    >>> X, y = load_iris(return_X_y=True)
    >>> criticality(SVC().fit(X, y), {"sepal": [0, 1], "petal": [2, 3]})[0].name
    'petal'
    """
    model = as_model(model)
    columns = column_groups(model, groups)
    return _ranked(model, columns | ungrouped_columns(model, columns), progress)


def ungrouped_columns(model: AdaptedModel, groups: dict[Any, list[int]]) -> dict[Any, list[int]]:
    """Each as a group of its own, under its name unless a group has taken that."""
    grouped = {column for columns in groups.values() for column in columns}
    alone = {name: columns for name, columns in single_columns(model).items() if columns[0] not in grouped}
    return {f"column {name!r}" if name in groups else name: columns for name, columns in alone.items()}


def _ranked(model: AdaptedModel, candidates: dict[Any, list[int]], progress: bool) -> list[Harm]:
    predictor = predictor_of(model)
    inputs = predictor.inputs
    # The scores of "conditional" gain a term as soon as anything is missing, which would drown the change.
    scorer = on_features(model, "mean" if model.strategy == "conditional" else model.strategy, bare=True)
    rows = predictor.parts.sample.rows
    rows = rows[np.random.default_rng(0).permutation(len(rows))[:MAX_ROWS]]
    complete = scorer.decision_function(rows)
    # NaN, except that an imputer's indicator takes the value that says "missing".
    when_lost = predictor.encoder.features(np.full((1, len(inputs.columns)), np.nan))

    harms = []
    with progress_bar(progress, len(candidates), "mask") as advance:
        for name, columns in candidates.items():
            present = np.ones(len(inputs.columns), bool)
            present[columns] = False
            scores = scorer.decision_function(np.where(present[inputs.feature_columns], rows, when_lost))
            change = float(np.mean((scores - complete) ** 2)) if len(rows) else 0.0
            harms.append(Harm(name, model.for_mask(present).mask_risk, change))
            advance(1)
    return sorted(harms, key=lambda harm: (harm.mask_risk, harm.score_change), reverse=True)
